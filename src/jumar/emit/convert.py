"""Conversions between element types, exact in every rounding mode.

A 4-bit value is the low nibble of its byte: the high one is ignored on the way in and zero on the way out.
"""

from __future__ import annotations

import math

from jumar.base.dtypes import (
    BF16,
    BOOL,
    FP8E8M0,
    FP16,
    FP32,
    FP64,
    HF8,
    INT8,
    INT32,
    UINT16,
    UINT32,
    UINT64,
    DataType,
    integer_type,
)
from jumar.base.enums import RoundMode
from jumar.emit import narrowing
from jumar.emit.formats import (
    E8M0_NAN,
    HF8_BANDS,
    HF8_DENORMAL_BIAS,
    HF8_INFINITY,
    HF8_NAN,
    decode,
    encode,
    format_of,
    largest,
)
from jumar.emit.value import NATIVE_FLOATS, Value

_TO_INTEGRAL = {RoundMode.CAST_FLOOR: "floor", RoundMode.CAST_CEIL: "ceil", RoundMode.CAST_TRUNC: "trunc"}
_NAN_FP32 = 0x7FC00000


def constant(like: Value, number: int | float, dtype: DataType | None = None) -> Value:
    """The number in the lanes of `like`, and by default in its type."""
    dtype = dtype or like.dtype
    bits = encode(number, dtype)
    return like.function.constant(dtype, decode(bits, dtype) if dtype in NATIVE_FLOATS else bits, like.lanes)


def convert(
    value: Value,
    dtype: DataType,
    rounding: RoundMode = RoundMode.CAST_RINT,
    saturate: bool = False,
    *,
    keep_nan: bool = False,
) -> Value:
    """Without `saturate`, integers keep their low bits and floats overflow to infinity.

    With it, both stop at the type's bounds, and NaN becomes zero unless `keep_nan`. FP32 and FP64 results
    never saturate. CAST_NONE truncates into an integer, and otherwise rounds to nearest even.
    """
    source = value.dtype
    if dtype is source:
        return value
    if rounding is RoundMode.CAST_NONE:
        rounding = RoundMode.CAST_RINT if dtype.floating else RoundMode.CAST_TRUNC
    value = _widened(value)
    if dtype is BOOL:
        return value.ne(0)
    if dtype.floating:
        return _to_float(value, dtype, rounding, saturate and dtype.bits < 32, keep_nan)
    if source.floating:
        result = _float_to_integer(round_to_integral(value, rounding), dtype, saturate)
    else:
        result = (_clamped(value, dtype) if saturate else value).cast(dtype)
    return result & 0xF if dtype.bits == 4 else result


def round_to_integral(value: Value, rounding: RoundMode) -> Value:
    """A whole number of the same float type."""
    if value.dtype.bits < 32:
        return convert(round_to_integral(_widened(value), rounding), value.dtype)
    if rounding is RoundMode.CAST_ROUND:
        # Half itself would carry the number just below one half up to one.
        below_half = value.of(0.5 - 2.0 ** -(format_of(value.dtype).mantissa + 2))
        return (value + below_half.intrinsic("copysign", value)).intrinsic("trunc")
    if rounding is RoundMode.CAST_ODD:
        odd = (value * 0.5).intrinsic("trunc") * 2.0 + value.of(1.0).intrinsic("copysign", value)
        return value.intrinsic("trunc").eq(value).select(value, odd)
    return value.intrinsic(_TO_INTEGRAL.get(rounding, "roundeven"))


def _widened(value: Value) -> Value:
    """The same number in a type that LLVM computes with: FP32 for the small floats, INT8 for nibbles."""
    dtype = value.dtype
    if not dtype.floating:
        if dtype.bits != 4:
            return value
        return (value.bitcast(INT8) << 4) >> 4 if dtype.signed else value.bitcast(INT8) & 0xF
    if dtype in NATIVE_FLOATS:
        return value.cast(FP32) if dtype is FP16 else value
    if dtype is BF16:
        return (value.bits().cast(UINT32) << 16).bitcast(FP32)
    if dtype is FP8E8M0:
        code = value.bits().cast(UINT32)
        return code.eq(E8M0_NAN).select(_NAN_FP32, (code << 23).max(1 << 22)).bitcast(FP32)
    return _widened_hif8(value) if dtype is HF8 else _widened_through_half(value)


def _widened_through_half(value: Value) -> Value:
    """Placed in an FP16's bits, denormals too are right but for the exponent's bias."""
    layout, sign_bit = format_of(value.dtype), value.dtype.bits - 1
    code = value.bits().cast(UINT16)
    if layout.infinity:
        return (code << 8).bitcast(FP16).cast(FP32)
    size = code & ((1 << sign_bit) - 1)
    half = size << (10 - layout.mantissa)
    if layout.nan:
        half = size.eq(layout.nan).select(encode(math.nan, FP16), half)
    return (half | (code >> sign_bit) << 15).bitcast(FP16).cast(FP32) * 2.0 ** (15 - layout.bias)


def _widened_hif8(value: Value) -> Value:
    code = value.bits().cast(INT32)
    size = code & 0x7F
    bits = size.eq(0).select(0, (size + (127 - HF8_DENORMAL_BIAS)) << 23)
    for first, exponent_bits, mantissa_bits in HF8_BANDS:
        field, hidden = (size - first) >> mantissa_bits, (1 << exponent_bits) >> 1
        exponent = (field & hidden).ne(0).select(-field, field + hidden)
        mantissa = (size & ((1 << mantissa_bits) - 1)) << (23 - mantissa_bits)
        bits = (size >= first).select((exponent + 127) << 23 | mantissa, bits)
    bits = size.eq(HF8_INFINITY).select(encode(math.inf, FP32), bits) | (code >> 7) << 31
    return code.eq(HF8_NAN).select(_NAN_FP32, bits).bitcast(FP32)


def _clamped(value: Value, dtype: DataType) -> Value:
    (least, greatest), (low, high) = value.dtype.bounds, dtype.bounds
    value = value.min(high) if high < greatest else value
    return value.max(low) if low > least else value


def _float_to_integer(whole: Value, dtype: DataType, saturate: bool) -> Value:
    """LLVM's conversion is undefined out of range, so it is given only numbers that fit."""
    low, high = dtype.bounds
    carrier = integer_type(max(32, dtype.bits), signed=True)
    limit = float(high + 1)
    if saturate:
        fitting = (whole.eq(whole) & (whole < limit)).select(whole.max(float(low)), 0.0)
        carrier = dtype if dtype.unsigned and dtype.bits >= 32 else carrier
        return (whole >= limit).select(high, _exact_integer(fitting, carrier)).cast(dtype)
    period = 2.0**carrier.bits
    rest = whole - (whole * (1 / period)).intrinsic("roundeven") * period  # exact; NaN for an infinity
    rest = rest.eq(rest).select((rest < period / 2).select(rest, -period / 2), 0.0)
    wrapped = _exact_integer(rest, carrier)
    return whole.eq(math.inf).select(high, whole.eq(-math.inf).select(low, wrapped)).cast(dtype)


def _exact_integer(whole: Value, dtype: DataType) -> Value:
    target = whole.function.constant(dtype, 0, whole.lanes).type
    return whole.like(f"fpto{'s' if dtype.signed else 'u'}i {whole} to {target}", dtype)


def _to_float(value: Value, dtype: DataType, rounding: RoundMode, saturate: bool, keep_nan: bool) -> Value:
    if not value.dtype.floating:
        if dtype is FP64 or (dtype is FP32 and rounding is RoundMode.CAST_RINT):
            return value.cast(dtype)
        value = _integer_as_float(value)
    if dtype.bits >= value.dtype.bits or (dtype is FP32 and rounding is RoundMode.CAST_RINT):
        return value.cast(dtype)
    if value.dtype is FP64 and dtype is not FP32:
        value = narrowing.narrow(value, FP32, RoundMode.CAST_ODD)  # keeps what a second rounding needs
    if saturate:
        nan, top = value.ne(value), float(largest(dtype))
        value = nan.select(value if keep_nan or dtype is FP8E8M0 else 0.0, value.clamp(-top, top))
    return narrowing.narrow(value, dtype, rounding)


def _integer_as_float(value: Value) -> Value:
    """Exact, or for a huge integer with its dropped bits gathered in one, so that it rounds the same."""
    if value.dtype.bits <= 16:
        return value.cast(INT32).cast(FP32)
    if value.dtype.bits == 64:
        size = (value.intrinsic("smax", -value) if value.dtype.signed else value).bitcast(UINT64)
        gathered = (value & ~0xFFF) | (value & 0xFFF).ne(0).select(value.of(0x800), 0)
        value = (size >= 1 << 53).select(gathered, value)
    return value.cast(FP64)
