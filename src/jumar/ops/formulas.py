"""What each op does to one element. Tile ops, vector functions and SIMT share these.

Operands have one dtype, and so has the result. The small floats compute in FP32 and round once.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

from jumar.base.dtypes import FP32, INT32, DataType
from jumar.base.enums import RoundMode
from jumar.emit import Value
from jumar.emit import math as elementary
from jumar.emit.convert import constant, convert
from jumar.emit.formats import largest
from jumar.emit.function import QUICK_SHUFFLE_BYTES

Formula = Callable[..., Value]


def widen(x: Value) -> Value:
    """A small float as FP32. Anything else stays."""
    return convert(x, FP32) if x.dtype.floating and x.dtype.bits < 32 else x


def _in_fp32(formula: Formula) -> Formula:
    @functools.wraps(formula)
    def widened(*operands: Value) -> Value:
        return convert(formula(*map(widen, operands)), operands[0].dtype)

    return widened


def _comparison(compare: Callable[[Value, Value], Value]) -> Formula:
    return lambda a, b: compare(widen(a), widen(b))


add, sub, mul = _in_fp32(operator.add), _in_fp32(operator.sub), _in_fp32(operator.mul)
eq, ne = _comparison(Value.eq), _comparison(Value.ne)
lt, le = _comparison(operator.lt), _comparison(operator.le)
gt, ge = _comparison(operator.gt), _comparison(operator.ge)
exp, sqrt = _in_fp32(elementary.exp), _in_fp32(elementary.sqrt)
log, log2, log10 = _in_fp32(elementary.log), _in_fp32(elementary.log2), _in_fp32(elementary.log10)


@_in_fp32
def div(a: Value, b: Value) -> Value:
    """Integers round toward zero, and give 0 for a zero divisor."""
    return a / b if a.dtype.floating else a.truncated_divmod(b)[0]


def rem(a: Value, b: Value) -> Value:
    """With the sign of `b`, or for INT64 of `a`. Floats round at each step, as the chip's do."""
    if not a.dtype.floating:
        return b.eq(0).select(0, a.truncated_divmod(b)[1] if a.dtype.bits == 64 else a % b)
    dividend, divisor = widen(a), widen(b)
    rest = convert(
        dividend - (dividend / divisor).intrinsic("floor") * divisor, a.dtype, RoundMode.CAST_TRUNC
    )
    return (widen(mul(b, rest)) < 0.0).select(add(rest, b), rest)


@_in_fp32
def maximum(a: Value, b: Value) -> Value:
    """NaN if either is; +0 is greater than -0."""
    if not a.dtype.floating:
        return a.max(b)
    if b.constant == 0 and math.copysign(1, b.constant) > 0:
        return absolute(relu(a))
    # The two orders differ only for NaN and for zeros, and cost less than llvm.maximum does on x86.
    first, second = a.max(b).bits(), b.max(a).bits()
    size = (1 << (a.dtype.bits - 1)) - 1
    return ((first | second) & (first & second | size)).bitcast(a.dtype)


@_in_fp32
def minimum(a: Value, b: Value) -> Value:
    return (a.min(b).bits() | b.min(a).bits()).bitcast(a.dtype) if a.dtype.floating else a.min(b)


def copy(x: Value) -> Value:
    return x


def neg(x: Value) -> Value:
    return (x.bits() ^ 1 << (x.dtype.bits - 1)).bitcast(x.dtype) if x.dtype.floating else -x


def absolute(x: Value) -> Value:
    if x.dtype.floating:
        return (x.bits() & (1 << (x.dtype.bits - 1)) - 1).bitcast(x.dtype)
    return x.max(-x) if x.dtype.signed else x


@_in_fp32
def relu(x: Value) -> Value:
    """NaN stays."""
    return (x <= 0).select(0, x)


def abs_sub(a: Value, b: Value) -> Value:
    return absolute(sub(a, b))


@_in_fp32
def exp_sub(a: Value, b: Value) -> Value:
    return elementary.exp(a - b)


def recip(x: Value) -> Value:
    return div(constant(x, 1), x)


def rsqrt(x: Value) -> Value:
    """A square root and then a division, each rounded, as on the chip."""
    return recip(sqrt(x))


def fma(a: Value, b: Value, c: Value) -> Value:
    """a * b + c, rounded once."""
    if not a.dtype.floating:
        return a * b + c
    if a.dtype.bits >= 32:
        return elementary.fma(a, b, c)
    return convert(_sum_rounded_to_odd(widen(a) * widen(b), widen(c)), a.dtype)


def _sum_rounded_to_odd(a: Value, b: Value) -> Value:
    """An inexact sum gets an odd last bit, so that rounding it again is as good as rounding once."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    bits = total.bitcast(INT32)
    odd = (bits + ((bits ^ error.bitcast(INT32)) >> 31)) | 1
    return (absolute(error) > 0.0).select(odd, bits).bitcast(FP32)


def and_(a: Value, b: Value) -> Value:
    return _on_bits(operator.and_, a, b)


def or_(a: Value, b: Value) -> Value:
    return _on_bits(operator.or_, a, b)


def xor(a: Value, b: Value) -> Value:
    return _on_bits(operator.xor, a, b)


def not_(x: Value) -> Value:
    return _on_bits(operator.invert, x)


def _on_bits(formula: Formula, *operands: Value) -> Value:
    dtype = operands[0].dtype
    return formula(*(x.bits() for x in operands)).bitcast(dtype) if dtype.floating else formula(*operands)


def shift_left(x: Value, count: Value) -> Value:
    """The count may be of any integer type. One that is negative or too large shifts every bit out."""
    return (count.bits() < x.dtype.bits).select(x << count.cast(x.dtype), 0)


def shift_right(x: Value, count: Value) -> Value:
    """Arithmetic for a signed type."""
    emptied = x >> (x.dtype.bits - 1) if x.dtype.signed else 0
    return (count.bits() < x.dtype.bits).select(x >> count.cast(x.dtype), emptied)


# Those that make new numbers, which may overflow. Formulas defined elsewhere join through `arithmetic`.
ARITHMETIC: set[Formula] = {add, sub, mul, div, rem, fma, abs_sub, recip, sqrt, rsqrt}
ARITHMETIC |= {exp, exp_sub, log, log2, log10}


def arithmetic(formula: Formula) -> Formula:
    ARITHMETIC.add(formula)
    return formula


def finite(x: Value) -> Value:
    """A float with an infinity as the largest number of its sign, and NaN as 0."""
    bound, wide = largest(x.dtype), widen(x)
    return convert(wide.eq(wide).select(wide.clamp(-bound, bound), 0.0), x.dtype)


def identity(formula: Formula, dtype: DataType) -> int | float:
    """The number that leaves the other operand of `add`, `mul`, `maximum` or `minimum` as it is."""
    low, high = (-math.inf, math.inf) if dtype.floating else dtype.bounds
    return {add: 0, mul: 1, maximum: low, minimum: high}[formula]


def reduce_lanes(formula: Formula, x: Value) -> Value:
    """Joins neighbouring lanes, and then neighbouring results, down to a scalar."""
    group = QUICK_SHUFFLE_BYTES // x.dtype.size
    per_vector = max(group, x.function.lanes(x.dtype))
    terms = list(range(x.lanes))  # which term of this level of the tree each lane holds
    while x.lanes > 1:
        lane_of = {term: lane for lane, term in enumerate(terms)}
        firsts = [lane for lane, term in enumerate(terms) if term % 2 == 0]
        if x.lanes >= 2 * per_vector:  # two vectors become one, and no lane leaves its group
            firsts.sort(key=lambda lane: (lane // (2 * per_vector), lane % per_vector // group))
        x = formula(x.shuffle(firsts), x.shuffle([lane_of[terms[lane] + 1] for lane in firsts]))
        terms = [terms[lane] // 2 for lane in firsts]
    return x.lane(0)


def reduce_halves(formula: Formula, x: Value) -> Value:
    """Faster than `reduce_lanes`, for the formulas whose result does not depend on the order."""
    if formula is maximum and x.dtype.floating:
        return convert(neg(reduce_halves(minimum, neg(widen(x)))), x.dtype)
    wide = widen(x)
    wide = fold(formula, wide, QUICK_SHUFFLE_BYTES // wide.dtype.size)
    for bit in reversed(range(wide.lanes.bit_length() - 1)):
        wide = formula(wide, wide.shuffle([lane ^ 1 << bit for lane in range(wide.lanes)]))
    return convert(wide.lane(0), x.dtype)


def fold(formula: Formula, x: Value, lanes: int) -> Value:
    """Joins the two halves of a vector, until it has no more than `lanes` lanes."""
    if formula is maximum and x.dtype.floating and x.lanes > 2 * lanes:  # `minimum` takes half the steps
        return neg(fold(minimum, neg(x), lanes))
    while x.lanes > lanes:
        half = x.lanes // 2
        x = formula(x.part(0, half), x.part(half, half))
    return x
