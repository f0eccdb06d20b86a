"""Atomic operations on one element of global memory. They run on S and bypass its cache."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection

from jumar.base.dtypes import FP32, INT32, INT64, UINT32, UINT64, DataType
from jumar.base.enums import PipeType
from jumar.base.errors import InvalidType
from jumar.emit import Emitter, PtrRef, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index
from jumar.ir.records import Access, RegionFlag
from jumar.ir.traits import Trait
from jumar.ir.values import Tensor
from jumar.ops import checks
from jumar.ops.access.elements import element
from jumar.ops.access.extent import check_offset
from jumar.ops.registry import op
from jumar.ops.scalar import to_dtype

_UNSIGNED = (UINT32, UINT64)
_INTEGERS = (*_UNSIGNED, INT32, INT64)
_NUMBERS = (*_INTEGERS, FP32)
_atomic = op("Scalar atomics", traits=Trait.ATOMIC)


@_atomic
def atomic_add(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Adds `value` to the element at a linear `offset`, and returns the old element."""
    return _update(tensor, offset, _NUMBERS, operator.add, value)


@_atomic
def atomic_sub(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Subtracts `value` from the element, and returns the old element."""
    return _update(tensor, offset, _NUMBERS, operator.sub, value)


@_atomic
def atomic_max(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Keeps the greater of the element and `value`, and returns the old element."""
    return _update(tensor, offset, _NUMBERS, Value.max, value)


@_atomic
def atomic_min(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Keeps the lesser of the element and `value`, and returns the old element."""
    return _update(tensor, offset, _NUMBERS, Value.min, value)


@_atomic
def atomic_and(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Clears the element's bits that are clear in `value`, and returns the old element."""
    return _update(tensor, offset, _INTEGERS, operator.and_, value)


@_atomic
def atomic_or(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Sets the element's bits that are set in `value`, and returns the old element."""
    return _update(tensor, offset, _INTEGERS, operator.or_, value)


@_atomic
def atomic_xor(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Flips the element's bits that are set in `value`, and returns the old element."""
    return _update(tensor, offset, _INTEGERS, operator.xor, value)


@_atomic
def atomic_inc(tensor: Tensor, offset: Index, limit: object) -> Expr:
    """Counts the unsigned element up, from `limit` or above round to 0, and returns the old element."""
    return _update(tensor, offset, _UNSIGNED, increment, limit)


@_atomic
def atomic_dec(tensor: Tensor, offset: Index, limit: object) -> Expr:
    """Counts the unsigned element down, from 0 or above `limit` to `limit`, and returns the old element."""
    return _update(tensor, offset, _UNSIGNED, decrement, limit)


@_atomic
def atomic_exch(tensor: Tensor, offset: Index, value: object) -> Expr:
    """Writes `value`, and returns the old element."""
    return _update(tensor, offset, _NUMBERS, exchange, value)


@_atomic
def atomic_cas(tensor: Tensor, offset: Index, compare: object, value: object) -> Expr:
    """Writes `value` if the element has the bits of `compare`, and returns the old element."""
    return _update(tensor, offset, _NUMBERS, compare_and_swap, compare, value)


@_atomic
def atomic_store(tensor: Tensor, offset: Index, value: object) -> None:
    """Writes `value`, where other cores' atomic operations see it."""
    _update(tensor, offset, _NUMBERS, exchange, value)


@op("Scalar atomics", traits=Trait.ATOMIC | Trait.ONLY_READS)
def atomic_load(tensor: Tensor, offset: Index) -> Expr:
    """The element, as other cores' atomic operations have left it."""
    return _update(tensor, offset, _NUMBERS, None)


def increment(old: Value, limit: Value) -> Value:
    return (old >= limit).select(0, old + 1)


def decrement(old: Value, limit: Value) -> Value:
    return (old.eq(0) | (old > limit)).select(limit, old - 1)


def exchange(_: Value, value: Value) -> Value:
    return value


def compare_and_swap(old: Value, compare: Value, value: Value) -> Value:
    return old.bits().eq(compare.bits()).select(value, old)


def _update(
    tensor: Tensor,
    offset: Index,
    types: Collection[DataType],
    formula: Callable[..., Value] | None,
    *values: object,
) -> Expr:
    dtype = checks.dtype(checks.tensor(tensor, "tensor"), "tensor", types)
    position = checks.integer(offset, "offset")
    check_offset(tensor, position)
    operands = [_operand(value, dtype) for value in values]
    return current().issue(PipeType.S, _apply, tensor, position, operands, returns=[dtype], formula=formula)[
        0
    ]


def _operand(value: object, dtype: DataType) -> Expr:
    if isinstance(value, Expr) and value.dtype is not dtype or isinstance(value, float) and dtype.integer:
        raise InvalidType(
            f"{current().call.op} needs a value of the tensor's dtype {dtype}, got {checks.describe(value)}",
            hint=f"convert it with pl.astype(value, pl.{dtype})",
        )
    return to_dtype(value, dtype)


def _apply(
    e: Emitter, tensor: PtrRef, offset: Value, operands: list[Value], *, formula: Callable[..., Value] | None
) -> Value:
    flags = RegionFlag.REPLACES if formula is exchange else RegionFlag.NONE
    place = element(e, tensor, offset, Access.ATOMIC, flags)
    old = place.load(tensor.dtype)
    if formula:
        place.store(formula(old, *operands))
    return old
