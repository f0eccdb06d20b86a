"""Float functions that are exact, or that share their formula with the tile ops."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

from jumar.base.dtypes import BOOL, FP16, FP32, FP64, INT32, INT64, DataType
from jumar.base.enums import RoundMode
from jumar.base.errors import NotSupported
from jumar.emit import Value
from jumar.emit import math as elementary
from jumar.emit.convert import convert, round_to_integral
from jumar.ir.expr import Apply, Expr
from jumar.ops import formulas
from jumar.ops.access.elements import INTEGER_TYPES
from jumar.ops.formulas import widen
from jumar.ops.simt.operands import FLOATS, HALVES, formula_op, math_op, math_operands

_NUMBERS = (*FLOATS, *(dtype for dtype in DataType if dtype in INTEGER_TYPES))
_PAIR, _TRIPLE = "lhs rhs", "lhs rhs addend"


def _is_nan(x: Value) -> Value:
    return formulas.ne(x, x)


def _magnitude(x: Value) -> Value:
    return widen(formulas.absolute(x))


def _skipping_nan(formula: formulas.Formula) -> formulas.Formula:
    return lambda a, b: _is_nan(a).select(b, _is_nan(b).select(a, formula(a, b)))


def _unless(opposite: Callable[[Value, Value], Value]) -> formulas.Formula:
    return lambda a, b: ~opposite(widen(a), widen(b))


def _rounding(mode: RoundMode) -> formulas.Formula:
    return partial(round_to_integral, rounding=mode)


def _exponent(x: Value) -> Value:
    """A double holds every FP32 denormal as a normal number."""
    field = (_magnitude(x).cast(FP64).bits() >> 52).cast(INT32)
    special = _magnitude(x).eq(math.inf).select(field.of(INT32.bounds[1]), INT32.bounds[0])
    return ((_magnitude(x) > 0.0) & (_magnitude(x) < math.inf)).select(field - 1023, special)


def _scaled(x: Value, exponent: Value) -> Value:
    factor = ((exponent.cast(INT64).clamp(-400, 400) + 1023) << 52).bitcast(FP64)
    return (x.cast(FP64) * factor).cast(FP32)


greater, lesser = _skipping_nan(formulas.maximum), _skipping_nan(formulas.minimum)

abs = formula_op("abs", "The absolute value.", formulas.absolute, (*FLOATS, INT32, INT64))
max = formula_op("max", "The greater operand; a NaN loses to a number.", greater, _NUMBERS, _PAIR)
min = formula_op("min", "The lesser operand; a NaN loses to a number.", lesser, _NUMBERS, _PAIR)
max_nan = formula_op("max_nan", "The greater operand, or NaN if either is.", formulas.maximum, HALVES, _PAIR)
min_nan = formula_op("min_nan", "The lesser operand, or NaN if either is.", formulas.minimum, HALVES, _PAIR)
sqrt = formula_op("sqrt", "The square root.", formulas.sqrt, FLOATS)
rsqrt = formula_op(
    "rsqrt", "One over the square root.", lambda x: convert(formulas.rsqrt(widen(x)), x.dtype), FLOATS
)
rcp = formula_op("rcp", "One over the value.", formulas.recip, HALVES)
exp = formula_op("exp", "e to the power of the value.", formulas.exp, FLOATS)
exp2 = formula_op(
    "exp2", "2 to the power of the value.", lambda x: convert(elementary.exp2(widen(x)), x.dtype), FLOATS
)
log = formula_op("log", "The natural logarithm.", formulas.log, FLOATS)
log2 = formula_op("log2", "The logarithm to base 2.", formulas.log2, FLOATS)
log10 = formula_op("log10", "The logarithm to base 10.", formulas.log10, FLOATS)
fma = formula_op("fma", "`lhs * rhs + addend`, rounded once.", formulas.fma, FLOATS, _TRIPLE)
fma_relu = formula_op(
    "fma_relu",
    "`fma`, or 0 where that is negative.",
    lambda *x: formulas.relu(formulas.fma(*x)),
    HALVES,
    _TRIPLE,
)
fdim = formula_op(
    "fdim",
    "`lhs - rhs`, or 0 where that is negative.",
    lambda a, b: (a <= b).select(0.0, a - b),
    parameters=_PAIR,
)
saturate = formula_op("saturate", "The value within [0, 1]; NaN gives 0.", lambda x: x.max(0.0).min(1.0))
copysign = formula_op(
    "copysign", "`magnitude` with the sign bit of `sign`.", lambda a, b: a.intrinsic("copysign", b),
    parameters="magnitude sign",
)  # fmt: skip
floor = formula_op("floor", "Rounds down to a whole number.", _rounding(RoundMode.CAST_FLOOR), FLOATS)
ceil = formula_op("ceil", "Rounds up to a whole number.", _rounding(RoundMode.CAST_CEIL), FLOATS)
trunc = formula_op("trunc", "Rounds toward zero to a whole number.", _rounding(RoundMode.CAST_TRUNC), FLOATS)
ilogb = formula_op(
    "ilogb", "The binary exponent as INT32: the least for 0 and NaN, the greatest for infinity.", _exponent,
    result=INT32,
)  # fmt: skip
signbit = formula_op(
    "signbit", "The sign bit, as INT32.", lambda x: (x.bits() >> 31).cast(INT32), result=INT32
)

_test = partial(formula_op, allowed=FLOATS, result=BOOL)
isnan = _test("isnan", "Whether the value is NaN.", _is_nan)
isinf = _test("isinf", "Whether the value is infinite.", lambda x: _magnitude(x).eq(math.inf))
isfinite = _test(
    "isfinite",
    "Whether it is neither NaN nor infinite.",
    lambda x: _magnitude(x) < math.inf,
    allowed=(FP32, FP16),
)

_unordered = partial(formula_op, allowed=HALVES, parameters=_PAIR, result=BOOL)
equ = _unordered("equ", "Whether `lhs == rhs` or either is NaN.", _unless(lambda a, b: (a < b) | (a > b)))
leu = _unordered("leu", "Whether `lhs <= rhs` or either is NaN.", _unless(operator.gt))
geu = _unordered("geu", "Whether `lhs >= rhs` or either is NaN.", _unless(operator.lt))
ltu = _unordered("ltu", "Whether `lhs < rhs` or either is NaN.", _unless(operator.ge))
gtu = _unordered("gtu", "Whether `lhs > rhs` or either is NaN.", _unless(operator.le))


@math_op
def rint(value: object, *, dtype: DataType | None = None) -> Expr:
    """The nearest whole number, ties to even. With `dtype=pl.DT_INT64`, an FP32 value saturates into that."""
    return _nearest(value, dtype, RoundMode.CAST_RINT)


@math_op
def round(value: object, *, dtype: DataType | None = None) -> Expr:
    """Like `rint`, with ties away from zero."""
    return _nearest(value, dtype, RoundMode.CAST_ROUND)


@math_op
def ldexp(value: object, exponent: object) -> Expr:
    """An FP32 value times 2 to the power of an INT32 `exponent`."""
    return Apply(
        FP32, _scaled, (*math_operands([FP32], value=value), *math_operands([INT32], exponent=exponent))
    )


@math_op
def scalbn(value: object, exponent: object) -> Expr:
    """Like `ldexp`, with an INT32 or INT64 `exponent`."""
    return Apply(
        FP32,
        _scaled,
        (*math_operands([FP32], value=value), *math_operands([INT32, INT64], exponent=exponent)),
    )


def _nearest(value: object, dtype: DataType | None, mode: RoundMode) -> Expr:
    (operand,) = math_operands(FLOATS, value=value)
    if dtype in (None, operand.dtype):
        return Apply(operand.dtype, _rounding(mode), (operand,))
    if dtype is not INT64 or operand.dtype is not FP32:
        raise NotSupported(
            f"a {operand.dtype} value cannot be rounded into dtype={dtype}",
            hint="only DT_FP32 into DT_INT64 is; use pl.simt.cast with a mode for the others",
        )
    return Apply(INT64, partial(convert, dtype=INT64, rounding=mode, saturate=True), (operand,))
