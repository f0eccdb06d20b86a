"""Float functions that are computed in double precision, mostly by the C library, and rounded after."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

from jumar.base.dtypes import FP32, FP64, INT32
from jumar.emit import Value
from jumar.emit.convert import convert
from jumar.ir.expr import Apply, Expr
from jumar.ops.formulas import Formula, widen
from jumar.ops.simt.operands import FLOATS, ScalarOp, formula_op, math_op, math_operands

_PAIR, _XYZ, _XYZW = "lhs rhs", "x y z", "x y z w"
_ROOT_PI = math.sqrt(math.pi)
_BESSEL_TERMS = 90  # enough for 10 digits at 92, where FP32 overflows


def _c(name: str) -> Formula:
    return lambda *operands: operands[-1].function.call(name, FP64, 0, *operands)


def _op(name: str, meaning: str, formula: Formula | None = None, **options: Any) -> ScalarOp:
    """With no formula, it is the C library's function of that name."""
    exact = formula or _c(name)

    def rounded(*operands: Value) -> Value:
        return convert(exact(*(widen(x).cast(FP64) for x in operands)).cast(FP32), operands[0].dtype)

    return formula_op(name, meaning, rounded, **options)


def _sinpi(x: Value) -> Value:
    """The argument is reduced exactly, so that whole numbers give zero."""
    turn = _c("remainder")(x, x.of(2.0))
    size = turn.intrinsic("fabs")
    sine = _c("sin")(size.min(1.0 - size) * math.pi)
    return sine.intrinsic("copysign", sine.eq(0.0).select(x, turn))


def _cospi(x: Value) -> Value:
    return _c("sin")((0.5 - _c("remainder")(x, x.of(2.0)).intrinsic("fabs")) * math.pi)


def _tanpi(x: Value) -> Value:
    sine = _sinpi(x)
    return sine.eq(0.0).select(sine, sine / _cospi(x))


def _norm(*operands: Value) -> Value:
    return reduce(_c("hypot"), operands)


def _inverse(formula: Formula) -> Formula:
    return lambda *operands: 1.0 / formula(*operands)


def _unsigned_zero(name: str) -> Formula:
    return lambda x: _c(name)(x) + 0.0


def _erfcx(x: Value) -> Value:
    """The asymptotic series takes over before `erfc` underflows."""
    t = 0.5 / (x * x)
    series = (1.0 - t * (1.0 - t * 3.0 * (1.0 - t * 5.0))) / (x * _ROOT_PI)
    return (x > 25.0).select(series, _c("exp")(x * x) * _c("erfc")(x))


def _error_root(erf: Value, erfc: Value) -> Value:
    """The x >= 0 with these values of `erf` and `erfc`, of which only the smaller need be exact.

    Halley's method refines Winitzki's closed form, which is right to two digits.
    """
    log = _c("log")(erfc * (1.0 + erf)).min(0.0) / 0.147
    shift = log * (0.147 / 2) + 2 / (math.pi * 0.147)
    x = ((shift * shift - log).intrinsic("sqrt") - shift).intrinsic("sqrt")
    for _ in range(4):
        miss = (erf < 0.5).select(_c("erf")(x) - erf, erfc - _c("erfc")(x))
        step = miss * _c("exp")(x * x) * (_ROOT_PI / 2)
        x = x - step / (1.0 + x * step)
    return (erfc > 0.0).select(x, erfc.eq(0.0).select(x.of(math.inf), math.nan))


def _erfinv(x: Value) -> Value:
    size = x.intrinsic("fabs")
    return _error_root(size, 1.0 - size).intrinsic("copysign", x)


def _erfcinv(x: Value) -> Value:
    tail = (x > 1.0).select(2.0 - x, x)
    return _error_root(1.0 - tail, tail).intrinsic("copysign", 1.0 - x)


def _modified_bessel(order: int) -> Formula:
    """The power series, whose terms all have one sign."""

    def formula(x: Value) -> Value:
        square, total = x * x * 0.25, x.of(1.0)
        for k in range(_BESSEL_TERMS, 0, -1):
            total = 1.0 + total * square * (1 / (k * (k + order)))
        return total * x * 0.5 if order else total

    return formula


sin = _op("sin", "The sine.", allowed=FLOATS)
cos = _op("cos", "The cosine.", allowed=FLOATS)
tan = _op("tan", "The tangent.")
sinpi = _op("sinpi", "The sine of pi times the value.", _sinpi)
cospi = _op("cospi", "The cosine of pi times the value.", _cospi)
tanpi = _op("tanpi", "The tangent of pi times the value.", _tanpi)
asin = _op("asin", "The inverse sine.")
acos = _op("acos", "The inverse cosine.")
atan = _op("atan", "The inverse tangent.")
atan2 = _op("atan2", "The angle of the point (x, y).", parameters="y x")
sinh = _op("sinh", "The hyperbolic sine.")
cosh = _op("cosh", "The hyperbolic cosine.")
tanh = _op("tanh", "The hyperbolic tangent; +0 for -0.", _unsigned_zero("tanh"), allowed=FLOATS)
asinh = _op("asinh", "The inverse hyperbolic sine.")
acosh = _op("acosh", "The inverse hyperbolic cosine.")
atanh = _op("atanh", "The inverse hyperbolic tangent.")

exp10 = _op("exp10", "10 to the power of the value.", lambda x: _c("pow")(x.of(10.0), x), allowed=FLOATS)
expm1 = _op("expm1", "`exp(value) - 1`, accurate near zero.")
log1p = _op("log1p", "`log(1 + value)`, accurate near zero; +0 for -0.", _unsigned_zero("log1p"))
logb = _op("logb", "The binary exponent, as a float.")
pow = _op("pow", "`lhs` to the power of `rhs`.", parameters=_PAIR)
cbrt = _op("cbrt", "The cube root.")
rcbrt = _op("rcbrt", "One over the cube root.", _inverse(_c("cbrt")))
fmod = _op("fmod", "The remainder with the sign of `lhs`.", parameters=_PAIR)
remainder = _op("remainder", "The remainder from the nearest multiple of `rhs`.", parameters=_PAIR)
nextafter = formula_op(
    "nextafter",
    "The next number after `value` toward `direction`.",
    lambda x, toward: x.eq(toward).select(x, x.function.call("nextafterf", FP32, 0, x, toward)),
    parameters="value direction",
)

hypot = _op("hypot", "The length of a vector of two.", parameters=_PAIR)
norm3d = _op("norm3d", "The length of a vector of three.", _norm, parameters=_XYZ)
norm4d = _op("norm4d", "The length of a vector of four.", _norm, parameters=_XYZW)
rhypot = _op("rhypot", "One over `hypot`.", _inverse(_norm), parameters=_PAIR)
rnorm3d = _op("rnorm3d", "One over `norm3d`.", _inverse(_norm), parameters=_XYZ)
rnorm4d = _op("rnorm4d", "One over `norm4d`.", _inverse(_norm), parameters=_XYZW)

erf = _op("erf", "The error function.")
erfc = _op("erfc", "`1 - erf(value)`.")
erfcx = _op("erfcx", "`exp(value ** 2) * erfc(value)`.", _erfcx)
erfinv = _op("erfinv", "The inverse of `erf`.", _erfinv)
erfcinv = _op("erfcinv", "The inverse of `erfc`.", _erfcinv)
normcdf = _op("normcdf", "The standard normal distribution.", lambda x: _c("erfc")(x * -math.sqrt(0.5)) * 0.5)
normcdfinv = _op(
    "normcdfinv", "The inverse of `normcdf`.", lambda x: 0.0 - _erfcinv(x * 2.0) * math.sqrt(2.0)
)
tgamma = _op("tgamma", "The gamma function.")
lgamma = _op("lgamma", "The logarithm of the gamma function's magnitude.")

j0 = _op("j0", "The Bessel function of the first kind, of order 0.")
j1 = _op("j1", "The Bessel function of the first kind, of order 1.")
y0 = _op("y0", "The Bessel function of the second kind, of order 0.")
y1 = _op("y1", "The Bessel function of the second kind, of order 1.")
cyl_bessel_i0 = _op("cyl_bessel_i0", "The modified Bessel function of order 0.", _modified_bessel(0))
cyl_bessel_i1 = _op("cyl_bessel_i1", "The modified Bessel function of order 1.", _modified_bessel(1))


@math_op
def jn(order: Any, value: Any) -> Expr:
    """The first kind of Bessel function, of an INT32 `order` (NaN if negative) and an FP32 value."""
    return _bessel("jn", order, value)


@math_op
def yn(order: Any, value: Any) -> Expr:
    """Like `jn`, of the second kind."""
    return _bessel("yn", order, value)


def _bessel(name: str, order: Any, value: Any) -> Expr:
    def formula(n: Value, x: Value) -> Value:
        size = x.intrinsic("fabs")
        # The C library's time grows with the order. Beyond this one, FP32 holds only 0 or infinity.
        result = _c(name)(n.clamp(0, (size * 2.0 + 400.0).cast(INT32)), x.cast(FP64)).cast(FP32)
        is_plain_zero = (n >= 2) & result.eq(0.0) & (size.eq(0.0) | size.eq(math.inf))
        return (n < 0).select(math.nan, is_plain_zero.select(0.0, result))

    return Apply(FP32, formula, (*math_operands([INT32], order=order), *math_operands([FP32], value=value)))
