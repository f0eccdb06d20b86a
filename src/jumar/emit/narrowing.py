"""Rounds an FP32, or an FP64, to a float type with fewer bits."""

from __future__ import annotations

from jumar.base.dtypes import BF16, FP8E8M0, FP16, FP32, HF8, INT32, UINT16, DataType, integer_type
from jumar.base.enums import RoundMode
from jumar.emit.formats import (
    E8M0_LARGEST,
    E8M0_NAN,
    HF8_BANDS,
    HF8_DENORMAL_BIAS,
    HF8_INFINITY,
    HF8_LARGEST,
    HF8_NAN,
    format_of,
)
from jumar.emit.value import Number, Value

_NEAREST = (RoundMode.CAST_RINT, RoundMode.CAST_ROUND)
_INFINITY = 0x7F800000
_HYBRID_BITS = 14


def narrow(value: Value, dtype: DataType, rounding: RoundMode) -> Value:
    if rounding is RoundMode.CAST_HYBRID and dtype is not HF8:
        rounding = RoundMode.CAST_ROUND
    if dtype is FP16 and rounding in _NEAREST:
        return _nearest_half(value, rounding)
    if dtype is BF16 and rounding in _NEAREST:
        return _nearest_bfloat(value, rounding)
    bits = value.bitcast(integer_type(value.dtype.bits, signed=True))
    size, negative = bits & bits.dtype.bounds[1], bits < 0
    if dtype is HF8:
        code = _hif8(size, negative, rounding)
    elif dtype is FP8E8M0:
        code = _e8m0(size, rounding)
    else:
        code = _plain(size, negative, value.dtype, dtype, rounding)
    return code.cast(integer_type(8 * dtype.size)).bitcast(dtype)


def _nearest_half(value: Value, rounding: RoundMode) -> Value:
    if rounding is RoundMode.CAST_ROUND:
        # With its last bit set no number is a tie, and only the ties have moved past one.
        nudged = (value.bits() | 1).bitcast(FP32)
        value = nudged.eq(nudged).select(nudged, value)
    return value.cast(FP16)


def _nearest_bfloat(value: Value, rounding: RoundMode) -> Value:
    bits = value.bits()
    rounded = bits + (0x8000 if rounding is RoundMode.CAST_ROUND else ((bits >> 16) & 1) + 0x7FFF)
    return (value.eq(value).select(rounded, bits | 1 << 22) >> 16).cast(UINT16).bitcast(BF16)


def _shifted(size: Value, count: Number, negative: Value, rounding: RoundMode) -> Value:
    """A magnitude without its last `count` bits, rounded."""
    unit = size.of(1) << count
    if rounding is RoundMode.CAST_RINT:
        return (size + ((unit >> 1) - 1) + ((size >> count) & 1)) >> count
    if rounding is RoundMode.CAST_ROUND:
        return (size + (unit >> 1)) >> count
    if rounding is RoundMode.CAST_ODD:
        return size >> count | (size & (unit - 1)).ne(0).cast(size.dtype)
    return (size + _inward(negative, rounding).select(0, unit - 1)) >> count


def _inward(negative: Value, rounding: RoundMode) -> Value:
    """Whether the mode never rounds this number away from zero, so that it cannot overflow."""
    if rounding in (RoundMode.CAST_FLOOR, RoundMode.CAST_CEIL):
        return negative if rounding is RoundMode.CAST_CEIL else ~negative
    return negative.of(rounding in (RoundMode.CAST_TRUNC, RoundMode.CAST_ODD))


def _plain(size: Value, negative: Value, source: DataType, dtype: DataType, rounding: RoundMode) -> Value:
    wide, layout = format_of(source), format_of(dtype)
    least_normal = wide.bias + 1 - layout.bias
    exponent = (size >> wide.mantissa).clamp(1, least_normal)
    dropped = (least_normal + wide.mantissa - layout.mantissa - exponent).min(wide.mantissa + 2)
    infinity = wide.overflow
    code = _shifted(size.min(infinity) - ((exponent - 1) << wide.mantissa), dropped, negative, rounding)
    bounded = _inward(negative, rounding) & (size < infinity)
    code = (code > layout.largest).select(bounded.select(code.of(layout.largest), layout.overflow), code)
    sign = negative.select(code.of(1 << (dtype.bits - 1)), 0)
    return (size > infinity).select(sign | layout.nan if layout.nan else 0, sign | code)


def _e8m0(size: Value, rounding: RoundMode) -> Value:
    """The sign is dropped. The least value, 2**-127, is halfway through FP32's denormals."""
    even = (size < 1 << 23).select((size - (1 << 22)).max(0) << 1, size.min(_INFINITY))
    code = _shifted(even, 23, size.of(0).ne(0), rounding).min(E8M0_LARGEST)
    return (size > _INFINITY).select(E8M0_NAN, code)


def _hif8(size: Value, negative: Value, rounding: RoundMode) -> Value:
    exponent = (size >> 23) - 127
    distance = exponent.max(-exponent)
    dropped = size.of(23)
    for _, exponent_bits, mantissa_bits in reversed(HF8_BANDS[2:]):
        dropped = (distance < 1 << exponent_bits).select(23 - mantissa_bits, dropped)
    finite = size.min(_INFINITY)
    if rounding is RoundMode.CAST_HYBRID:
        nearest = _shifted(finite, dropped, negative, RoundMode.CAST_ROUND)
        kept = (distance < 4).select(nearest, _stochastic(finite, dropped))
        rounding = RoundMode.CAST_ROUND
    else:
        kept = _shifted(finite, dropped, negative, rounding)
    code = _hif8_code(kept << dropped)
    least = 127 + 1 - HF8_DENORMAL_BIAS
    tiny_exponent = (size >> 23).clamp(least - 2, least)
    tiny = size.ne(0).select((size & 0x7FFFFF | 1 << 23), 0)
    underflow = _shifted(tiny, 23 + least - tiny_exponent, negative, rounding)
    code = (size < least << 23).select(underflow, code)
    bounded = _inward(negative, rounding) & (size < _INFINITY)
    code = (bounded & code.eq(HF8_INFINITY)).select(HF8_LARGEST, code)
    return (size > _INFINITY).select(HF8_NAN, (negative & code.ne(0)).select(code | 0x80, code))


def _stochastic(size: Value, dropped: Value) -> Value:
    """Rounds up if the first dropped bits reach a threshold: the number's own last bits."""
    rest = size & ((size.of(1) << dropped) - 1)
    up = rest.ne(0) & (rest >> (dropped - _HYBRID_BITS) >= size & ((1 << _HYBRID_BITS) - 1))
    return (size >> dropped) + up.cast(INT32)


def _hif8_code(size: Value) -> Value:
    """The code of an FP32 magnitude that needs no more rounding, and is not below the least denormal."""
    exponent = (size >> 23) - 127
    distance = exponent.max(-exponent)
    code = exponent + HF8_DENORMAL_BIAS
    for first, exponent_bits, mantissa_bits in reversed(HF8_BANDS):
        field = (exponent < 0).select(distance, distance - ((1 << exponent_bits) >> 1))
        banded = first + (field << mantissa_bits) + ((size & 0x7FFFFF) >> (23 - mantissa_bits))
        code = (distance < 1 << exponent_bits).select(banded, code)
    return (exponent > 15).select(HF8_INFINITY, code)
