"""Gathering and scattering. An index out of range fails the second phase; on a card it is undefined."""

from __future__ import annotations

from functools import partial

import numpy as np

from jumar.acl.abi.status import Fault
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.families.reductions import renorm
from jumar.acl.operators.promotion import widen
from jumar.acl.operators.selections import Key, Selection
from jumar.acl.operators.shapes import axis_of, blank, require, require_shape
from jumar.acl.operators.table import MUTABLE, combines, moves

# Their tensor arrives as it is, to be updated in place.
_scatters = partial(combines, raw=True)


def in_range(index: Array, size: int, wraps: bool = False) -> Array:
    """With `wraps`, a negative index counts from the end."""
    wrong = (index >= size) | (index < (-size if wraps else 0))
    if wrong.any():
        raise Fault(
            f"The index {index[wrong].flat[0]} is outside an axis of {size}.",
            f"Keep each index from {-size if wraps else 0} to {size - 1}.",
            kind="out-of-bounds",
        )
    return index


def _along(x: Array, dim: int, index: Array, wraps: bool = False) -> Key:
    """The key of whole slices of x, which has at least one axis."""
    axis = axis_of(dim, x)
    return *[slice(None)] * axis, in_range(index, x.shape[axis], wraps)


def _flat(x: Array, index: Array) -> Key:
    """The key of single elements, counted row by row."""
    return np.unravel_index(in_range(index, x.size, True) % max(x.size, 1), x.shape or (1,))


@moves("GatherV2", "self: reals bool complex, dim: int64_t, index index: i32 i64, out: =self")
def gather_slices(x: Array, dim: int, index: Array, wraps: bool = True) -> Selection:
    return Selection(x, _along(np.atleast_1d(x), dim, index, wraps))


moves(
    "IndexSelect",
    "self: reals unsigned bool complex, dim: int64_t, index index: i32 i64 @0-1, out: =self",
    lambda x, dim, index: gather_slices(x, dim, index.reshape(-1 if x.ndim else ()), False),
)
moves(
    "Embedding",
    "weight: reals bool complex @2, index indices: i32 i64, const out: =weight",
    lambda weight, indices: gather_slices(weight, 0, indices, False),
)
moves(
    "Take",
    "self: reals unsigned bool complex, index index: i32 i64, out: =self",
    lambda x, index: Selection(x, _flat(x, index)),
)


@moves(
    "GatherV3",
    "self: reals bool complex, dim: int64_t, index index: i32 i64, batchDims: int64_t, mode: int64_t, "
    "out: =self",
)
def gather_batches(x: Array, dim: int, index: Array, batch_dims: int, mode: int) -> Array:
    axis = axis_of(dim, x)
    fits = 0 <= batch_dims <= axis and x.shape[:batch_dims] == index.shape[:batch_dims]
    require(fits, f"batchDims is {batch_dims}, for the shapes {list(x.shape)} and {list(index.shape)}.")
    if not batch_dims:
        return np.asarray(gather_slices(x, axis, index, False))
    return np.stack(
        [gather_batches(a, axis - 1, i, batch_dims - 1, mode) for a, i in zip(x, index, strict=True)]
    )


def _elements(x: Array, dim: int, index: Array, wraps: bool = False) -> tuple[Array, ...]:
    """The key of single elements: each at its index's own position, but for the axis `dim`."""
    axis, index = axis_of(dim, x), np.atleast_1d(index)
    fits = x.ndim == index.ndim and all(n <= x.shape[a] for a, n in enumerate(index.shape) if a != axis)
    require(fits, f"index has the shape {list(index.shape)}, which does not fit {list(x.shape)}.")
    key: list[Array] = list(np.indices(index.shape, sparse=True))
    key[axis] = in_range(index, x.shape[axis], wraps)
    return tuple(key)


@moves("Gather", "self: reals unsigned bool fp8 e8m0, dim: int64_t, index index: i32 i64, out: =self")
def gather(x: Array, dim: int, index: Array) -> Selection:
    return Selection(x, _elements(np.atleast_1d(x), dim, index, True))


def _points(x: Array, indices: Array, wraps: bool = False) -> tuple[Array, ...]:
    """The key of slices whose coordinates lie along the last axis of `indices`."""
    fits = indices.ndim and 0 < indices.shape[-1] <= x.ndim
    require(fits, f"indices has the shape {list(indices.shape)}, which does not fit {list(x.shape)}.")
    return tuple(in_range(indices[..., axis], x.shape[axis], wraps) for axis in range(indices.shape[-1]))


moves(
    "GatherNd",
    "self: reals unsigned bool, index indices: i32 i64, negativeIndexSupport: bool, out: =self",
    lambda x, indices, wraps: Selection(x, _points(x, indices, wraps)),
)


def _advanced(indices: list[Array]) -> Key:
    """As torch_npu passes it, an index of shape [0] before a later one stands for a whole axis."""
    last = max((position for position, index in enumerate(indices) if index.shape != (0,)), default=0)
    return tuple(slice(None) if i.shape == (0,) and p < last else i for p, i in enumerate(indices))


def _index_outline(x: Array, indices: list[Array], *, out: TensorInfo) -> Array:
    selected = x[_advanced(indices)]
    return blank(out.shape, x.dtype) if any(index.dtype == bool for index in indices) else selected


moves(
    "Index",
    "self: reals bool c64, index indices[]: i32 i64 bool, out: =self",
    lambda x, indices, *, out: Selection(x, _advanced(indices)),
    outline=_index_outline,
)


@moves("MaskedSelect", "self: reals unsigned bool, index mask: u8 bool, out: ~self @1", resizes=True)
def masked_select(x: Array, mask: Array, *, out: TensorInfo) -> Array:
    """out must have room for every element."""
    x, mask = np.broadcast_arrays(x, mask)
    require(out.size == x.size, f"out has {out.size} elements; it must have {x.size}.")
    return x[mask != 0]


moves("Nonzero", "index self: reals unsigned bool, out: i64", np.argwhere, resizes=True)
moves("NonzeroV2", "index self: reals unsigned bool, out: i64", lambda x: np.argwhere(x).T, resizes=True)


def _repeat_outline(x: Array, repeats: Array | int, dim: int, size: int) -> Array:
    x, axis = np.atleast_1d(x), axis_of(dim, x)
    require(np.size(repeats) in (1, x.shape[axis]), f"repeats does not fit an axis of {x.shape[axis]}.")
    return blank((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)


@moves(
    "RepeatInterleaveWithDim",
    "self: floats ints unsigned bool, index repeats: i32 i64 @0-1, dim: int64_t, outputSize: int64_t, "
    "out: =self",
    header="repeat_interleave",
    outline=_repeat_outline,
)
@moves(
    "RepeatInterleaveIntWithDim",
    "self: floats ints unsigned bool, repeats: int64_t, dim: int64_t, outputSize: int64_t, out: =self",
    header="repeat_interleave",
)
def repeat_interleave(x: Array, repeats: Array | int, dim: int, size: int) -> Array:
    return np.repeat(x, repeats, axis_of(dim, x))


moves(
    "RepeatInterleaveInt",
    "self: floats ints unsigned bool, repeats: int64_t, outputSize: int64_t, out: =self",
    lambda x, repeats, size: np.repeat(x, repeats),
    header="repeat_interleave",
)
moves(
    "RepeatInterleave",
    "self: floats ints unsigned bool, index repeats: i32 i64 @0-1, outputSize: int64_t, out: =self",
    lambda x, repeats, size: np.repeat(x, repeats),
    outline=lambda x, repeats, size: _repeat_outline(x.reshape(-1), repeats, 0, size),
)
moves(
    "RepeatInterleaveTensor",
    "index repeats: i32 i64 @1, outputSize: int64_t, out: =repeats",
    lambda repeats, size: np.repeat(np.arange(repeats.size), repeats),
    header="repeat_interleave",
    outline=lambda repeats, size: blank([size], bool),
)


@_scatters(
    "Scatter",
    "self: reals bool complex, dim: int64_t, index index: i32 i64, src: =self, reduce: int64_t, out: =self",
    in_place=MUTABLE,
)
@_scatters(
    "ScatterValue",
    "self: reals bool complex, dim: int64_t, index index: i32 i64, value: Number, reduce: int64_t, "
    "out: =self",
    header="scatter",
    in_place=MUTABLE,
)
@_scatters(
    "ScatterAdd", "self: reals bool complex, dim: int64_t, index index: i32 i64, src: =self, out: =self"
)
def scatter(x: Array, dim: int, index: Array, source: Array | float, reduce: int = 1) -> Selection:
    """`reduce` 0 replaces, 1 adds and 2 multiplies."""
    require(reduce in range(3), f"reduce is {reduce}; it must be 0, 1 or 2.")
    if not index.size:
        return Selection(x, (slice(0),), 0)
    if isinstance(source, np.ndarray):
        fits = source.ndim == index.ndim and all(np.less_equal(index.shape, source.shape))
        require(fits, f"src has the shape {list(source.shape)}, but index has {list(index.shape)}.")
        source = source[tuple(map(slice, index.shape))]
    return Selection(x, _elements(np.atleast_1d(x), dim, index), source, (None, np.add, np.multiply)[reduce])


@moves(
    "ScatterNd",
    "data: floats bool, index indices: i32 i64, updates: =data, out: =data",
    idle_if_empty="data indices updates",
)
@moves(
    "ScatterNdUpdate",
    "varRef: floats i8 u8 i32 i64 bool fp8 hif8, index indices: i32 i64, updates: =varRef",
    idle_if_empty="varRef indices updates",
)
def scatter_points(x: Array, indices: Array, updates: Array) -> Selection:
    key = _points(x, indices)
    require_shape("updates", updates, indices.shape[:-1] + x.shape[len(key) :])
    return Selection(x, key, updates)


def _scatter_rows(
    combine: np.ufunc, x: Array, indices: Array, updates: Array, locks: bool = False
) -> Selection:
    require_shape("updates", updates, indices.shape + x.shape[1:])
    return Selection(x, _along(x, 0, indices), updates, combine)


_ROWS = "varRef: f16 f32 i8 u8 i32 @1-8, index indices: i32 i64 @1-8, updates: =varRef, useLocking: bool"
_scatters("ScatterMax", _ROWS, partial(_scatter_rows, np.maximum), tiled=True)
_scatters("ScatterMin", _ROWS, partial(_scatter_rows, np.minimum), tiled=True)
_scatters("ScatterMul", _ROWS, partial(_scatter_rows, np.multiply), tiled=True)


@_scatters("TfScatterAdd", "varRef: floats i8 u8 i32 @1-8, index indices: i32 i64 @1-8, updates: =varRef")
def scatter_sums(x: Array, indices: Array, updates: Array) -> Selection:
    """The shape of updates says whether indices holds rows or points."""
    if updates.shape == indices.shape + x.shape[1:]:
        return _scatter_rows(np.add, x, indices, updates)
    key = _points(x, indices)
    require_shape("updates", updates, indices.shape[:-1] + x.shape[len(key) :])
    return Selection(x, key, updates, np.add)


@_scatters(
    "EmbeddingRenorm",
    "selfRef: floats @2, index indices: i32 i64, maxNorm: double, normType: double",
    idle_if_empty="selfRef indices",
)
def embedding_renorm(weight: Array, indices: Array, most: float, p: float) -> Selection:
    rows = in_range(indices.reshape(-1), len(weight))
    return Selection(weight, (rows,), renorm(widen(weight[rows]), p, 0, most))


def _slices(x: Array, dim: int, index: Array, source: Array) -> Key:
    x, axis = np.atleast_1d(x), axis_of(dim, x)
    require_shape("source", np.atleast_1d(source), (*x.shape[:axis], index.size, *x.shape[axis + 1 :]))
    return _along(x, dim, index.reshape(-1))


@moves(
    "IndexCopy",
    "in selfRef: reals u32 u64 bool complex, dim: int64_t, index index: i32 i64, source: =selfRef, "
    "out outRef: =selfRef %selfRef",
)
@moves(
    "InplaceIndexCopy",
    "selfRef: reals u32 u64 bool complex, dim: int64_t, index index: i32 i64, source: =selfRef",
    header="index_copy",
)
def index_copy(x: Array, dim: int, index: Array, source: Array) -> Selection:
    return Selection(x, _slices(x, dim, index, source), source)


@combines(
    "IndexAdd",
    "self: reals bool, dim: int64_t, index index: i32 i64 @0-1, source: =self, alpha: Number, out: =self",
    idle_if_empty="self source",
)
def index_add(x: Array, dim: int, index: Array, source: Array, alpha: float) -> Selection:
    return Selection(x, _slices(x, dim, index, source), source * alpha, np.add)


@moves(
    "IndexFill",
    "self: reals bool, dim: int64_t, index index: i32 i64, value: Number, out: =self",
    in_place=MUTABLE,
)
@moves(
    "IndexFillTensor",
    "self: reals bool, dim: int64_t, index: IntArray, value: Number, out: =self",
    in_place=MUTABLE,
    idle_if_empty="self",
)
def index_fill(x: Array, dim: int, index: Array | list[int], value: float) -> Selection:
    """An index in a tensor is skipped if it is out of range."""
    rows, chosen = np.atleast_1d(x), np.array(index, np.int64, ndmin=1)
    if isinstance(index, np.ndarray):
        size = rows.shape[axis_of(dim, x)]
        chosen = chosen[(-size <= chosen) & (chosen < size)]
    return Selection(x, _along(rows, dim, chosen, True), value)


@_scatters(
    "IndexPutImpl",
    "selfRef: reals bool, index indices[]: i32 i64 bool, values: =selfRef, accumulate: bool, unsafe: bool",
    outline=lambda x, *arguments: x,
)
def index_put(x: Array, indices: list[Array], values: Array, accumulate: bool, unsafe: bool) -> Selection:
    return Selection(x, _advanced(indices), values, np.add if accumulate else None)


@_scatters(
    "InplacePut",
    "selfRef: reals bool complex, index index: i32 i64, source: =selfRef, accumulate: bool",
    header="put",
)
def put(x: Array, index: Array, source: Array, accumulate: bool) -> Selection:
    require(index.size == source.size, f"index has {index.size} elements, but source has {source.size}.")
    return Selection(x, _flat(x, index.reshape(-1)), source.reshape(-1), np.add if accumulate else None)


@moves(
    "InplaceMaskedScatter",
    "selfRef: reals bool, index mask: u8 bool, source: =selfRef",
    header="masked_scatter",
)
def masked_scatter(x: Array, mask: Array, source: Array) -> Selection:
    chosen = np.atleast_1d(np.broadcast_to(mask, x.shape) != 0)
    require(chosen.sum() <= source.size, f"mask chooses {chosen.sum()} elements; source has {source.size}.")
    return Selection(x, (chosen,), source.reshape(-1)[: chosen.sum()])


@moves(
    "InplaceScatterUpdate",
    "inout data: floats i8 u8 i32 fp8 hif8 @2-8, index indices: i32 i64 @0-2, updates: =data @2-8, "
    "axis: int64_t",
    header="scatter_update",
)
def scatter_runs(x: Array, indices: Array, updates: Array, dim: int) -> Selection:
    """Each update goes to its own batch at its index, or to the batch and index that a pair names."""
    axis, starts = axis_of(dim, x), np.atleast_1d(indices)
    require(axis, "axis must not be the batch's.")
    require_shape("indices", starts, (len(updates),), (len(updates), 2))
    batches, starts = starts.T if starts.ndim == 2 else (np.arange(len(starts)), starts)
    length = updates.shape[axis]
    require_shape("updates", updates, (len(updates), *x.shape[1:axis], length, *x.shape[axis + 1 :]))
    places = in_range(starts[:, None] + np.arange(length), x.shape[axis])
    key: Key = (in_range(batches, len(x))[:, None], *(slice(None),) * (axis - 1), places)
    return Selection(x, key, np.moveaxis(updates, axis, 1))


@combines(
    "EmbeddingDenseBackward",
    "grad: floats, index indices: f16 f32 f64 ints bool, numWeights: uint64_t, paddingIdx: uint64_t, "
    "scaleGradByFreq: bool, const out: floats",
)
def embedding_backward(grad: Array, indices: Array, rows: int, padding: int, by_frequency: bool) -> Selection:
    indices, grad = (
        in_range(indices.reshape(-1).astype(np.int64), rows),
        grad.reshape(indices.size, grad.shape[-1]),
    )
    if by_frequency:
        grad = grad / np.bincount(indices)[indices, None].astype(grad.dtype)
    kept = indices != padding
    return Selection(blank((rows, grad.shape[-1]), grad.dtype), (indices[kept],), grad[kept], np.add)
