"""Conversions of one scalar."""

from __future__ import annotations

from functools import partial

from jumar.base.dtypes import FP16, FP32, INT16, INT32, UINT16, UINT32, DataType
from jumar.base.enums import RoundMode
from jumar.base.errors import InvalidType, NotSupported
from jumar.emit.convert import convert
from jumar.ir.expr import Apply, Expr
from jumar.ops import checks
from jumar.ops.access.elements import NUMBER_TYPES
from jumar.ops.scalar import to_dtype
from jumar.ops.simt.operands import FLOATS, MATH, alike, math_op
from jumar.ops.simt.state import simt_op

_PLAIN = (RoundMode.CAST_NONE,)
_FOUR = (RoundMode.CAST_RINT, RoundMode.CAST_FLOOR, RoundMode.CAST_CEIL, RoundMode.CAST_TRUNC)
_FIVE = (*_FOUR, RoundMode.CAST_ROUND)


@math_op
def cast(value: object, dtype: DataType, *, mode: RoundMode = RoundMode.CAST_NONE) -> Expr:
    """The value as `dtype`. A float saturates into an integer, and an integer keeps its low bits.

    CAST_NONE truncates into an integer and rounds to nearest even into a float. Conversions from and to
    FP16 and BF16 need a mode, except those with FP32.
    """
    (operand,) = alike(NUMBER_TYPES, value=value)
    _require(mode, "mode", RoundMode)
    _require(dtype, "dtype", DataType)
    source, allowed = operand.dtype, _modes(operand.dtype, dtype)
    if mode not in allowed:
        names = ", ".join(each.name for each in allowed)
        raise NotSupported(
            f"simt.cast does not support {source} to {dtype} with mode {mode.name}",
            hint=f"use one of {names}" if allowed else "convert in two steps, through DT_INT32 or DT_FP32",
        )
    if source is dtype or (source.integer and dtype.integer):
        return to_dtype(operand, dtype)
    return Apply(dtype, partial(convert, dtype=dtype, rounding=mode, saturate=dtype.integer), (operand,))


@simt_op(MATH)
def bitcast(value: object, dtype: DataType) -> Expr:
    """The same bits, between a float type and an integer type of its width."""
    (operand,) = alike((*FLOATS, INT16, UINT16, INT32, UINT32), value=value)
    _require(dtype, "dtype", DataType)
    if dtype.bits != operand.dtype.bits:
        raise InvalidType(f"simt.bitcast needs types of the same bit width, got {operand.dtype} and {dtype}")
    if dtype.floating == operand.dtype.floating:
        raise NotSupported(
            f"simt.bitcast does not support {operand.dtype} to {dtype}",
            hint="use pl.simt.cast between integers, and go through an integer between floats",
        )
    return Apply(dtype, lambda x: x.bitcast(dtype), (operand,))


def _require(value: object, name: str, kind: type) -> None:
    if not isinstance(value, kind):
        raise InvalidType(f"{checks.subject(name)} must be a {kind.__name__}, got {checks.describe(value)}")


def _modes(source: DataType, target: DataType) -> tuple[RoundMode, ...]:
    if target not in NUMBER_TYPES:
        return ()
    if source is target or (source.integer and target.integer) or (source.floating and target is FP32):
        return _PLAIN
    other = target if source is FP32 else source if target is FP32 else None
    if other is FP16:
        return *_PLAIN, *_FIVE, RoundMode.CAST_ODD
    if other is not None:
        return (*_PLAIN, *_FIVE) if other.floating or other.bits >= 32 else ()
    integer_bits = min((side.bits for side in (source, target) if side.integer), default=32)
    if integer_bits == 8:
        return (RoundMode.CAST_TRUNC,) if target.integer else ()
    return _FOUR if integer_bits == 16 else _FIVE
