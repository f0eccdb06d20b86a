"""The operators, as kernels write them on scalars. Constants fold by Python's arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from jumar.base.dtypes import BOOL, FP32, INT64, DataType
from jumar.base.enums import RoundMode
from jumar.base.errors import InvalidType, InvalidVal, NotSupported, OutOfRange
from jumar.emit import Value
from jumar.emit.convert import round_to_integral
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr, constant_of
from jumar.ops import undefined
from jumar.ops.scalar.types import Scalar, dtype_of, promoted, to_dtype

Operator = Callable[..., Any]

MAX_CONSTANT_BITS = 4096


def _truncated_remainder(value: Value, divisor: Value) -> tuple[Value, Value]:
    """C's `fmod`, and whether rounding down gives a quotient one lower than its own."""
    rest = value.like(f"frem {value}, {divisor.text}")
    return rest, rest.ne(0.0) & ((rest < 0.0) ^ (divisor < 0.0))


def _float_remainder(value: Value, divisor: Value) -> Value:
    rest, lower = _truncated_remainder(value, divisor)
    return lower.select(rest + divisor, rest).intrinsic("copysign", divisor)


def _float_quotient(value: Value, divisor: Value) -> Value:
    """Taken from the remainder, as Python's is: flooring `value / divisor` is wrong where that rounds up."""
    rest, lower = _truncated_remainder(value, divisor)
    whole = round_to_integral((value - rest) / divisor, RoundMode.CAST_RINT)
    return lower.select(whole - 1.0, whole).intrinsic("copysign", value / divisor)


_COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_BITWISE = {operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift}
_DIVISIONS = {operator.truediv, operator.floordiv, operator.mod}
_COMPILE_TIME_ONLY = {operator.pow, operator.matmul}
_FORMULAS: dict[Operator, Operator] = {
    operator.eq: lambda left, right: left.eq(right),
    operator.ne: lambda left, right: left.ne(right),
    min: lambda left, right: left.min(right),
    max: lambda left, right: left.max(right),
}
_FLOAT_FORMULAS = _FORMULAS | {operator.floordiv: _float_quotient, operator.mod: _float_remainder}


def binary(function: Operator, left: Scalar, right: Scalar) -> Scalar:
    """`function` is one of the `operator` module's, `min` or `max`."""
    if function in _DIVISIONS and constant_of(right) == 0:
        raise InvalidVal("division by a constant zero", hint="check the constants that give the divisor")
    if not isinstance(left, Expr) and not isinstance(right, Expr):
        return _fold(function, left, right)
    dtype = promoted(dtype_of(left), dtype_of(right))
    if function is operator.truediv and not dtype.floating:
        dtype = FP32
    if function in _BITWISE and dtype.floating:
        raise InvalidType(
            f"a bitwise operator takes integers, got {dtype_of(left)} and {dtype_of(right)}",
            hint="convert the float with pl.astype first",
        )
    first, second = to_dtype(left, dtype, wrap=True), to_dtype(right, dtype, wrap=True)
    _require_representable(left, right)
    if isinstance(first, Const) and isinstance(second, Const):
        folded = _fold(function, first.value, second.value)
        return folded if function in _COMPARISONS else to_dtype(folded, dtype)
    return _at_run_time(function, dtype, first, second)


def _require_representable(*values: Scalar) -> None:
    for value in values:
        if isinstance(value, int):
            to_dtype(value, dtype_of(value))


def _fold(function: Operator, left: object, right: object) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        growth = {operator.lshift: right, operator.pow: (left.bit_length() - 1) * right}.get(function, 0)
        if max(growth, left.bit_length(), right.bit_length()) > MAX_CONSTANT_BITS:
            raise OutOfRange(f"this constant has more than {MAX_CONSTANT_BITS} bits")
    result = function(left, right)
    mixed = function in (min, max) and (isinstance(left, float) or isinstance(right, float))
    return float(result) if mixed else result


def _at_run_time(function: Operator, dtype: DataType, left: Expr, right: Expr) -> Expr:
    if function in _COMPILE_TIME_ONLY:
        raise NotSupported(
            "this operator works only on compile-time constants", hint="write the product out, or use `<<`"
        )
    if dtype.floating:
        operands = (to_dtype(left, FP32), to_dtype(right, FP32))
        formula = _FLOAT_FORMULAS.get(function, function)
        if function in _COMPARISONS:
            return Apply(BOOL, formula, operands)
        return to_dtype(Apply(FP32, formula, operands), dtype)
    if function in _DIVISIONS and not isinstance(right, Const):
        right = current().let(right)
        undefined.check_divisor(right)
    return Apply(
        BOOL if function in _COMPARISONS else dtype, _FORMULAS.get(function, function), (left, right)
    )


def unary(function: Operator, value: Scalar) -> Scalar:
    """`function` is `operator.neg`, `pos` or `invert`."""
    dtype = INT64 if dtype_of(value) is BOOL else dtype_of(value)
    if function is operator.invert and dtype.floating:
        raise InvalidType(f"`~` takes an integer, got {dtype}")
    if not isinstance(value, Expr):
        return function(+value)
    if isinstance(value, Const):
        return to_dtype(function(value.value), dtype, wrap=function is operator.invert)
    if function is operator.pos:
        return value
    working = FP32 if dtype.floating else dtype
    return to_dtype(Apply(working, function, (to_dtype(value, working),)), dtype)


def truth(value: Scalar) -> Expr | bool:
    """Whether the scalar is not zero."""
    number = constant_of(value)
    return to_dtype(value, BOOL) if number is None else bool(number)


def negation(condition: Expr | bool) -> Expr | bool:
    if isinstance(condition, bool):
        return not condition
    return Apply(BOOL, _is_false, (condition,))


def _is_false(condition: Value) -> Value:
    return condition.eq(0)
