"""Pointers into global memory, and tensors over them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace

from jumar.base.dtypes import DataType
from jumar.base.enums import Layout, Space
from jumar.base.errors import InvalidOperation, InvalidShape, InvalidType, InvalidVal
from jumar.emit.tiles import bytes_of
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr, Index, as_index, choose
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Ptr, Tensor
from jumar.ops import checks
from jumar.ops.access.extent import reach
from jumar.ops.registry import op
from jumar.ops.resources.groups import MAX_DEPTH, Buffer, checked_events
from jumar.ops.resources.tiles import declared_name

MAX_RANK = 16
_BEYOND_SOURCE = Diagnostic(
    "out-of-bounds",
    "error",
    "This make_tensor view spans {0} bytes, and its source tensor `{names[0]}` has {1}.",
    "Give the view a shape and strides that stay inside the source.",
)


@op("Resources")
def make_ptr(ptr: Tensor | Ptr, dtype: DataType | None = None) -> Ptr:
    """The address of a tensor or pointer, as a pointer to `dtype` (by default, to its own type)."""
    if not isinstance(ptr, Tensor | Ptr):
        raise InvalidType(f"{checks.subject('ptr')} must be a Ptr or a Tensor, got {checks.describe(ptr)}")
    if dtype is not None and not isinstance(dtype, DataType):
        raise InvalidType(
            f"{checks.subject('dtype')} must be a type such as pl.DT_FP16, got {checks.describe(dtype)}"
        )
    return Ptr(dtype or ptr.dtype, ptr.buffer, ptr.address)


@op("Resources")
def addptr(ptr: Ptr, offset: Index) -> Ptr:
    """The pointer moved on by `offset` elements. `ptr + offset` means the same."""
    if not isinstance(ptr, Ptr):
        raise InvalidType(
            f"{checks.subject('ptr', ptr)} must be a Ptr, got {checks.describe(ptr)}",
            hint="pl.make_ptr gives a tensor's address",
        )
    if ptr.dtype.bits < 8:
        raise InvalidType(
            f"a pointer to the sub-byte type {ptr.dtype} cannot be moved",
            hint="move pl.make_ptr(ptr, dtype=pl.DT_UINT8) instead",
        )
    distance = checks.integer(offset, "offset") * ptr.dtype.size
    return replace(ptr, address=current().let(ptr.address + distance))


@op("Resources")
def make_tensor(
    ptr: Ptr | Tensor,
    shape: Sequence[Index],
    stride: Sequence[Index] | None = None,
    dtype: DataType | None = None,
    *,
    depth: int | None = None,
    fwd_ids: Sequence[int] | None = None,
    bwd_ids: Sequence[int] | None = None,
) -> Tensor:
    """A tensor at the address of a pointer or tensor. Strides count elements; by default, rows are packed.

    With `depth`, it is the first of that many slots, and each iteration's pipeline stages get the next one.
    `fwd_ids` and `bwd_ids` are then as in `make_tile_group`.
    """
    base, sizes = make_ptr(ptr, dtype), _shape(shape)
    if stride is None:
        strides = [as_index(1)]
        for size in reversed(sizes[1:]):
            strides.insert(0, current().let(size * strides[0]))
    else:
        strides = _settled(stride, "stride", len(sizes))
    tensor = Tensor(base.dtype, Layout.ND, base.buffer, base.address, tuple(sizes), tuple(strides))
    if current().settings.sanitizer:
        _check_within_source(tensor, ptr)
    if depth is None and fwd_ids is None and bwd_ids is None:
        return replace(tensor, rings=ptr.rings) if isinstance(ptr, Tensor) else tensor
    slots = tuple(range(checks.constant_integer(depth, "depth", 1, MAX_DEPTH)))
    events = checked_events(fwd_ids, "fwd_ids"), checked_events(bwd_ids, "bwd_ids")
    ring = Buffer(declared_name(), current().call.location, Space.GM, slots, 0, *events)
    return replace(tensor, rings=frozenset([ring]), rotates=True)


class _Roots(dict[Expr, Ptr | Tensor]):
    """What was first viewed at each address."""


def _check_within_source(view: Tensor, source: Ptr | Tensor) -> None:
    """A view of a view is measured against the first tensor at that address. A pointer has no size."""
    builder = current()
    root = builder.state(_Roots).setdefault(source.address, source)
    if isinstance(root, Tensor):
        needed, held = (builder.let(bytes_of(reach(t), t.dtype)) for t in (view, root))
        builder.report_if(needed > held, _BEYOND_SOURCE, needed, held, about=[source])


def slot_of(tensor: Tensor, turn: Expr) -> Tensor:
    """The slot of a ring that iteration `turn` uses."""
    if not tensor.rotates:
        raise InvalidOperation(
            "a stage was given a view of a tensor with `depth`",
            hint="pass the tensor, and take the view inside",
        )
    (ring,), size = tensor.rings, as_index(0)
    for extent in map(operator.mul, tensor.shape, tensor.strides):
        size = current().let(choose(extent > size, extent, size))
    return replace(tensor, address=addptr(make_ptr(tensor), turn % ring.depth * size).address, rotates=False)


@op("Resources")
def tensor_view(tensor: Tensor, offset: Sequence[Index] | Index, shape: Sequence[Index]) -> Tensor:
    """The part of a tensor that has the given shape, and starts at indices or at one linear `offset`."""
    checks.tensor(tensor, "tensor")
    if tensor.layout is not Layout.ND:
        raise InvalidVal(f"tensor_view takes an ND tensor, got one in the {tensor.layout.name} layout")
    sizes = _shape(shape, tensor.rank)
    distance = _distance_to(tensor, offset, sizes) if isinstance(offset, Sequence) else offset
    return replace(
        tensor, address=addptr(make_ptr(tensor), distance).address, shape=tuple(sizes), rotates=False
    )


def _distance_to(tensor: Tensor, offset: Sequence[Index], sizes: Sequence[Expr]) -> Expr:
    distance = as_index(0)
    for axis, start in enumerate(_settled(offset, "offset", tensor.rank)):
        for fault in (start < 0, start + sizes[axis] > tensor.shape[axis]):
            if isinstance(fault, Const) and fault.value:
                raise InvalidShape(f"tensor_view: the view reaches outside the tensor on axis {axis}")
        distance = start * tensor.strides[axis] + distance
    return distance


def _settled(values: object, parameter: str, count: int | None) -> list[Expr]:
    return [current().let(value) for value in checks.integers(values, parameter, count)]


def _shape(shape: object, rank: int | None = None) -> list[Expr]:
    sizes = _settled(shape, "shape", rank)
    if not 1 <= len(sizes) <= MAX_RANK:
        raise InvalidShape(f"{checks.subject('shape')} must have 1 to {MAX_RANK} sizes, got {len(sizes)}")
    if any(isinstance(size, Const) and size.value < 0 for size in sizes):
        raise InvalidShape(f"{checks.subject('shape')} must not hold a negative size")
    return sizes
