"""Elementary functions of FP32 values, as code that gives the same bits on every CPU.

The polynomials are minimax fits. docs/numbers.md has the measured errors.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from jumar.base.dtypes import FP32, INT32
from jumar.emit.formats import decode, encode
from jumar.emit.value import Number, Value

_EXP = (0.001381457, 0.008368738, 0.04166839, 0.16666521, 0.49999994, 1.0, 1.0)
# (log(1 + f) - f + f**2 / 2) / f**3
_LOG = (
    0.067466855, -0.11675736, 0.11888188, -0.12405578, 0.14219548, -0.16667996, 0.20002119, -0.2500001,
    0.33333313,
)  # fmt: skip
_LN2 = math.log(2)
# Added to a number, they round it to an integer n and leave n, or n + 254, in the low bits.
_PLAIN_ROUNDER = 1.5 * 2.0**23
_ROUNDER = _PLAIN_ROUNDER + 254
_LEAST_NORMAL = 2.0**-126
_MODERATE = 86.0  # e**x is a normal number for any x up to this size


def fma(a: Value, b: Number, c: Number) -> Value:
    """a * b + c, rounded once."""
    return a.intrinsic("fma", b, c)


def sqrt(x: Value) -> Value:
    return x.intrinsic("sqrt")


def exp(x: Value, *, flushes: bool = False) -> Value:
    """With `flushes`, a result that would be a denormal is 0."""

    def of_any() -> Value:
        result = _scaled(*_exp_parts(_within(x, -176.0, 89.0), _ROUNDER))
        return (result < _LEAST_NORMAL).select(0.0, result) if flushes else result

    def of_moderate() -> Value:
        """The same bits in two thirds of the time: the power of two is simply added to the exponent."""
        fraction, shifted = _exp_parts(x, _PLAIN_ROUNDER)
        return (fraction.bits() + (shifted.bits() << 23)).bitcast(FP32)

    function, lanes = x.function, x.function.lanes(FP32)
    if x.lanes <= lanes:
        return of_any()
    sizes, result = x.bitcast(INT32) & INT32.bounds[1], function.unset_variable(FP32, x.lanes)
    largest = functools.reduce(Value.max, (sizes.part(first, lanes) for first in range(0, x.lanes, lanes)))
    is_extreme = (largest > encode(_MODERATE, FP32)).reduce("or")
    function.branch(is_extreme, lambda: result.set(of_any()), lambda: result.set(of_moderate()), rarely=True)
    return result.get()


def _exp_parts(x: Value, rounder: float) -> tuple[Value, Value]:
    """f and n + `rounder`, where e**x is f * 2**n."""
    shifted = fma(x, 1 / _LN2, rounder)
    power = shifted - rounder
    head, tail = _split(-_LN2)
    return _polynomial(fma(power, tail, fma(power, head, x)), _EXP), shifted


def exp2(x: Value) -> Value:
    x = _within(x, -254.0, 129.0)
    shifted = x + _ROUNDER
    rest = x - (shifted - _ROUNDER)
    head, tail = _split(_LN2)
    return _scaled(_polynomial(fma(rest, head, rest * tail), _EXP), shifted)


def log(x: Value) -> Value:
    return _logarithm(x, math.e)


def log2(x: Value) -> Value:
    return _logarithm(x, 2)


def log10(x: Value) -> Value:
    return _logarithm(x, 10)


def _within(x: Value, low: float, high: float) -> Value:
    """NaN stays."""
    return x.of(high).min(x.of(low).max(x))


def _split(number: float) -> tuple[float, float]:
    head = decode(encode(number, FP32), FP32)
    return head, number - head


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.of(coefficients[0])
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


def _scaled(x: Value, shifted: Value) -> Value:
    """x * 2**n in two steps, which reach the denormals and infinity. The least n gives a factor of zero."""
    power = shifted.bits()
    half = power >> 1
    return x * (half << 23).bitcast(FP32) * ((power - half) << 23).bitcast(FP32)


def _logarithm(x: Value, base: float) -> Value:
    denormal = x < _LEAST_NORMAL
    root_half = encode(math.sqrt(0.5), FP32)
    bits = denormal.select(x * 2.0**23, x).bitcast(INT32) - root_half
    power = ((bits >> 23) - denormal.select(bits.of(23), 0)).cast(FP32)
    f = ((bits & 0x7FFFFF) + root_half).bitcast(FP32) - 1.0
    rest = f * f * fma(f, _polynomial(f, _LOG), -0.5)
    step, step_tail = _split(math.log(2, base))
    if base == math.e:
        fraction = f + fma(power, step_tail, rest)
    else:
        scale, scale_tail = _split(1 / math.log(base))
        fraction = fma(f, scale, fma(rest, scale, fma(f, scale_tail, power * step_tail)))
    special = x.eq(0.0).select(-math.inf, (x < 0.0).select(math.nan, x))
    return ((x > 0.0) & (x < math.inf)).select(fma(power, step, fraction), special)
