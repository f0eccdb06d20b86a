"""Rearranging, joining, cutting and padding tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from math import prod
from types import EllipsisType

import numpy as np

from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.promotion import common_type, convert, type_of
from jumar.acl.operators.shapes import axes_of, axis_of, keeps_format, last_axes, require, require_shape
from jumar.acl.operators.table import CONST, INNER_NULL, MUTABLE, combines, moves

moves(
    "Permute",
    "self: reals unsigned bool complex fp8 hif8, dims: IntArray, out: =self",
    lambda x, dims: x.transpose(dims),
)
moves(
    "Flip",
    "self: reals unsigned bool complex, dims: IntArray, out: =self",
    lambda x, dims: np.flip(x, axes_of(dims, x)) if dims else x,
)
moves(
    "Tril",
    "self: reals unsigned bool c64 @2-8, diagonal: int64_t, out: =self %self",
    np.tril,
    in_place=CONST,
)
moves(
    "Triu",
    "self: reals unsigned bool c64 @2-8, diagonal: int64_t, out: =self %self",
    np.triu,
    in_place=MUTABLE,
)
moves("Diag", "self: reals bool c64 @1-2, diagonal: int64_t, out: =self", np.diag)
moves("DiagFlat", "self: reals bool c64, diagonal: int64_t, out: ~self", np.diagflat, null_status=INNER_NULL)


@moves("Flatten", "self: floats ints unsigned bool, axis: int64_t, out: =self")
def flatten(x: Array, axis: int) -> Array:
    axis = axis_of(axis, x)
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


@moves("Expand", "self: floats i8 u8 i32 i64 bool, size: IntArray, out: =self")
def expand(x: Array, size: list[int]) -> Array:
    require(len(size) >= x.ndim, f"size is {size}, which has fewer dimensions than {list(x.shape)}.")
    own = (-1,) * (len(size) - x.ndim) + x.shape
    return np.broadcast_to(x, [old if new == -1 else new for old, new in zip(own, size, strict=True)])


@moves("Repeat", "self: reals unsigned bool complex fp8 hif8, repeats: IntArray, out: =self")
def repeat(x: Array, repeats: list[int], *, out: TensorInfo) -> Array:
    require(len(repeats) >= x.ndim, f"repeats is {repeats}, which has fewer dimensions than {list(x.shape)}.")
    require(x.size * prod(repeats) == out.size, f"repeats is {repeats}, but out is {list(out.shape)}.")
    return np.tile(x, repeats)


@moves("Roll", "x: floats ints u32 bool c64, shifts: IntArray, dims: IntArray, out: =x")
def roll(x: Array, shifts: list[int], dims: list[int]) -> Array:
    require(len(shifts) == (len(dims) or 1), f"shifts is {shifts}, but dims is {dims}.")
    require(x.ndim or not dims, f"dims is {dims}, but x has no axes.")
    return np.roll(x, shifts, dims or None) if x.ndim else x


@moves("ChannelShuffle", "self: reals bool complex @3-7, groups: int64_t, out: =self")
def channel_shuffle(x: Array, groups: int) -> Array:
    require(groups > 0 and x.shape[1] % groups == 0, f"{x.shape[1]} channels do not make {groups} groups.")
    return x.reshape(len(x), groups, x.shape[1] // groups, *x.shape[2:]).swapaxes(1, 2).reshape(x.shape)


def _promoted(tensors: list[Array]) -> list[Array]:
    require(tensors, "tensors must hold at least one tensor.")
    dtype = common_type(tensors)
    return [convert(tensor, dtype) for tensor in tensors]


@moves(
    "Cat",
    "tensors[]: reals unsigned bool c64 fp8 e8m0 hif8 fp4 %tensors, dim: int64_t, out: ~tensors %tensors",
)
def cat(tensors: list[Array], dim: int) -> Array:
    # As in torch, a tensor of shape [0] joins any others.
    parts = [tensor for tensor in _promoted(tensors) if tensor.shape != (0,)] or tensors
    require(all(part.ndim for part in parts), "tensors must hold none of rank 0.")
    axis, shapes = axis_of(dim, parts[0]), [list(part.shape) for part in parts]
    others = {(len(shape), *shape[:axis], *shape[axis + 1 :]) for shape in shapes}
    require(len(others) == 1, f"The shapes {shapes} differ outside dim {dim}.")
    return np.concatenate(parts, axis)


moves(
    "Stack",
    "tensors[]: reals unsigned bool complex @0-7, dim: int64_t, out: ~tensors",
    lambda tensors, dim: np.stack(_promoted(tensors), dim),
    null_status=INNER_NULL,
)


@moves("SplitWithSize", "self: reals unsigned bool complex, splitSize: IntArray, dim: int64_t, out[]: ~self")
def split_with_size(x: Array, sizes: list[int], dim: int) -> list[Array]:
    length = x.shape[axis_of(dim, x)]
    require(sum(sizes) == length and min(sizes) >= 0, f"splitSize is {sizes}, for an axis of {length}.")
    return np.split(x, list(accumulate(sizes[:-1])), dim)


@moves(
    "SplitTensor", "self: reals unsigned bool complex, splitSections: uint64_t, dim: int64_t, out[]: ~self"
)
def split(x: Array, size: int, dim: int) -> list[Array]:
    length = x.shape[axis_of(dim, x)]
    require(size or not length, "splitSections must not be 0.")
    return np.split(x, range(size, length, size or 1), dim)


@moves(
    "SliceV2",
    "self: floats i8 u8 i32 i64 bool, starts: IntArray, ends: IntArray, axes: IntArray, steps: IntArray, "
    "out: =self",
)
def slices(x: Array, starts: list[int], ends: list[int], dims: list[int], steps: list[int]) -> Array:
    require(min(steps, default=1) > 0, f"The steps, {steps}, must be positive.")
    cuts = dict(zip(axes_of(dims, x), zip(starts, ends, steps, strict=True), strict=True))
    return x[tuple(slice(*cuts.get(axis, [None])) for axis in range(x.ndim))]


moves(
    "Slice",
    "self: floats i8 u8 i32 i64 bool, dim: int64_t, start: int64_t, end: int64_t, step: int64_t, out: =self",
    lambda x, dim, start, end, step: slices(x, [start], [end], [dim], [step]),
)


@moves(
    "StridedSlice",
    "self: floats ints unsigned bool c64 fp8 hif8, begin: IntArray, end: IntArray, strides: IntArray, "
    "beginMask: int64_t, endMask: int64_t, ellipsisMask: int64_t, newAxisMask: int64_t, "
    "shrinkAxisMask: int64_t, out: =self",
)
def strided_slice(x: Array, begin: list[int], end: list[int], strides: list[int], *masks: int) -> Array:
    key: list[slice | int | EllipsisType | None] = []
    for bit, (first, last, step) in enumerate(zip(begin, end, strides, strict=True)):
        no_first, no_last, is_ellipsis, is_new, shrinks = (mask >> bit & 1 for mask in masks)
        cut = slice(None if no_first else first, None if no_last else last, step)
        key.append(... if is_ellipsis else None if is_new else first if shrinks else cut)
    return x[tuple(key)]


def _margins(x: Array, padding: Sequence[int]) -> tuple[Array, list[tuple[int, int]]]:
    """Pairs count from the last axis. The tensor without what negative ones cut off, and what to add."""
    require(len(padding) % 2 == 0 and len(padding) <= 2 * x.ndim, f"{padding} cannot pad {list(x.shape)}.")
    pairs = [(0, 0)] * (x.ndim - len(padding) // 2) + [*zip(padding[::2], padding[1::2], strict=True)][::-1]
    kept = [slice(max(-a, 0), size + min(b, 0)) for size, (a, b) in zip(x.shape, pairs, strict=True)]
    require(all(cut.start <= cut.stop for cut in kept), f"{padding} cuts off more than {list(x.shape)} has.")
    return x[last_axes(kept)], [(max(a, 0), max(b, 0)) for a, b in pairs]


@moves(
    "ConstantPadNd",
    "self: reals unsigned bool complex fp8 e8m0 hif8 fp4, pad: IntArray, value: Number, out: =self",
    check=keeps_format,
)
def constant_pad(x: Array, padding: list[int], value: float) -> Array:
    x, margins = _margins(x, padding)
    sizes = [size + sum(pair) for size, pair in zip(x.shape, margins, strict=True)]
    covered = sizes[x.ndim - len(padding) // 2 :]
    require(all(covered) or max(padding) <= 0, f"pad is {padding}, which adds to an empty result.")
    padded = np.full(sizes, convert(value, type_of(x)))
    padded[tuple(slice(a, a + size) for size, (a, _) in zip(x.shape, margins, strict=True))] = x
    return padded


def _pad(mode: str, axes: int, x: Array, padding: list[int]) -> Array:
    require(len(padding) == 2 * axes, f"padding is {padding}; it must have {2 * axes} values.")
    require(all(x.shape[-axes - 1 :]), f"The shape {list(x.shape)} may be empty only in its batch axis.")
    for axis, before, after in zip(range(-1, -axes - 1, -1), padding[::2], padding[1::2], strict=True):
        size = x.shape[axis]
        most = {"reflect": size - 1, "wrap": size}.get(mode, np.inf)
        fits = max(before, after) <= most and size + before + after > 0
        require(fits, f"padding is {padding}, which is too much for the shape {list(x.shape)}.")
        at = np.arange(-before, size + after)
        if mode == "reflect":
            at = size - 1 - abs(size - 1 - abs(at))
        x = x.take(at, axis, mode="wrap" if mode == "wrap" else "clip")
    return x


def _pad_backward(mode: str, axes: int, grad: Array, x: Array, padding: list[int]) -> Array:
    sources = _pad(mode, axes, np.arange(x.size).reshape(x.shape), padding)
    require_shape("gradOutput", grad, sources.shape)
    summed = np.zeros(x.size, grad.dtype)
    np.add.at(summed, sources, grad)
    return summed.reshape(x.shape)


moves(
    "ReflectionPad1d",
    "self: reals unsigned bool complex fp8 e8m0 hif8 @2-3, padding: IntArray, out: =self %self",
    partial(_pad, "reflect", 1),
)
moves(
    "ReflectionPad2d",
    "self: reals unsigned bool complex fp8 e8m0 hif8 @3-4, padding: IntArray, out: =self %self",
    partial(_pad, "reflect", 2),
)
moves(
    "ReflectionPad3d",
    "self: reals unsigned bool complex fp8 e8m0 hif8 @4-5, padding: IntArray, out: =self %self",
    partial(_pad, "reflect", 3),
)
moves(
    "ReplicationPad1d",
    "self: reals unsigned bool complex fp8 e8m0 hif8 @2-3, padding: IntArray, out: =self %self",
    partial(_pad, "edge", 1),
)
moves(
    "ReplicationPad2d",
    "self: reals unsigned bool complex fp8 e8m0 hif8 @3-4, padding: IntArray, out: =self %self",
    partial(_pad, "edge", 2),
)
moves(
    "ReplicationPad3d",
    "self: reals unsigned bool complex fp8 e8m0 hif8 @4-5, padding: IntArray, out: =self %self",
    partial(_pad, "edge", 3),
)
combines(
    "ReflectionPad1dBackward",
    "gradOutput: floats f64 complex, self: =gradOutput @2-3 %gradOutput, padding: IntArray, "
    "out gradInput: =gradOutput %gradOutput",
    partial(_pad_backward, "reflect", 1),
)
combines(
    "ReflectionPad2dBackward",
    "gradOutput: floats f64 complex, self: =gradOutput @3-4 %gradOutput, padding: IntArray, "
    "out gradInput: =self %gradOutput",
    partial(_pad_backward, "reflect", 2),
    header="pad2d_backward",
)
combines(
    "ReflectionPad3dBackward",
    "gradOutput: floats f64 complex, self: =gradOutput @4-5 %gradOutput, padding: IntArray, "
    "out gradInput: =self %gradOutput",
    partial(_pad_backward, "reflect", 3),
)
combines(
    "ReplicationPad1dBackward",
    "gradOutput: floats f64 complex, self: =gradOutput @2-3 %gradOutput, padding: IntArray, "
    "out gradInput: =gradOutput %gradOutput",
    partial(_pad_backward, "edge", 1),
)
combines(
    "ReplicationPad2dBackward",
    "gradOutput: floats f64 complex, self: =gradOutput @3-4 %gradOutput, padding: IntArray, "
    "out gradInput: =self %gradOutput",
    partial(_pad_backward, "edge", 2),
    header="pad2d_backward",
)
combines(
    "ReplicationPad3dBackward",
    "gradOutput: floats f64 complex, self: =gradOutput @4-5 %gradOutput, padding: IntArray, "
    "out gradInput: =self %gradOutput",
    partial(_pad_backward, "edge", 3),
)
combines(
    "CircularPad2dBackward",
    "gradOutput: floats, self: =gradOutput @3-4 %gradOutput, padding: IntArray, "
    "out gradInput: =gradOutput %gradOutput",
    partial(_pad_backward, "wrap", 2),
)
combines(
    "CircularPad3dBackward",
    "gradOutput: floats, self: =gradOutput @4-5 %gradOutput, padding: IntArray, "
    "out gradInput: =gradOutput %gradOutput",
    partial(_pad_backward, "wrap", 3),
    null_status=INNER_NULL,
)
