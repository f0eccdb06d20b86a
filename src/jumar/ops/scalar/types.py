"""The type of a scalar, promotion, and conversion."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from jumar.base.dtypes import BOOL, FP32, INT16, INT32, INT64, UINT64, DataType
from jumar.base.enums import RoundMode
from jumar.base.errors import InvalidType, OutOfRange
from jumar.emit import Value, formats
from jumar.emit.convert import convert
from jumar.ir.expr import Apply, Const, Expr
from jumar.ops.checks import describe

Scalar = Expr | int | float


def is_scalar(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, Expr) and not value.lanes)


def is_storage_only(dtype: DataType) -> bool:
    """Whether only tiles, tensors and registers can have the type."""
    return dtype.bits < 8 or (dtype.floating and dtype.bits == 8)


def dtype_of(value: Any) -> DataType:
    """A literal is BOOL, INT64 (UINT64 if it is too large for that) or FP32."""
    if not is_scalar(value):
        raise InvalidType(f"expected a number or a run-time scalar, got {describe(value)}")
    if isinstance(value, Expr):
        return value.dtype
    if isinstance(value, bool):
        return BOOL
    if isinstance(value, float):
        return FP32
    return INT64 if value <= INT64.bounds[1] else UINT64


def promoted(left: DataType, right: DataType) -> DataType:
    """The type in which an operation on the two is carried out."""
    left, right = (INT64 if dtype is BOOL else dtype for dtype in (left, right))
    if left.floating != right.floating:
        return FP32
    return right if right.bits > left.bits else left


def merged(first: DataType, second: DataType) -> DataType:
    """The type of a value that has either, by the path taken. It holds the values of both, if any can."""
    if first is second:
        return first
    if not first.floating:
        for dtype in (first, second, INT16, INT32, INT64):
            if all(dtype.bounds[0] <= limit <= dtype.bounds[1] for limit in (*first.bounds, *second.bounds)):
                return dtype
    return promoted(first, second)


def to_dtype(value: Any, dtype: DataType, *, wrap: bool = False) -> Expr:
    """The number or scalar as `dtype`. A float becomes an integer by truncation toward zero.

    A typed value wraps, as in C. A Python number that does not fit an integer type raises `OutOfRange`,
    unless `wrap` is set.
    """
    source = dtype_of(value)
    if not isinstance(value, Expr):
        return _constant(value, dtype, wrap)
    if source is dtype:
        return value
    if isinstance(value, Const) and not (source.floating and dtype.integer):
        return _constant(value.value, dtype, wrap=True)
    if isinstance(value, Const) and dtype.bounds[0] <= value.value <= dtype.bounds[1]:
        return Const(dtype, int(value.value))
    return Apply(dtype, _conversion(dtype), (value,))


def _constant(number: int | float, dtype: DataType, wrap: bool) -> Const:
    if dtype is BOOL:
        return Const(BOOL, int(bool(number)))
    if dtype.floating:
        return Const(dtype, float(formats.decode(formats.encode(number, dtype), dtype)))
    low, high = dtype.bounds
    finite = isinstance(number, int) or math.isfinite(number)
    if not finite or not (wrap or low <= int(number) <= high):
        raise OutOfRange(
            f"{number} is out of range for {dtype}, which holds [{low}, {high}]",
            hint="use a value in that range, or a wider type",
        )
    return Const(dtype, dtype.wrap(int(number)))


@cache
def _conversion(dtype: DataType) -> Callable[[Value], Value]:
    def formula(value: Value) -> Value:
        if value.dtype.floating and value.dtype is not FP32:
            value = convert(value, FP32)
        if not dtype.floating:
            return value.cast(dtype)
        if value.dtype is BOOL:
            value = value.cast(FP32)
        return convert(value, dtype, rounding=RoundMode.CAST_RINT)

    return formula
