"""The bit layouts of the floating-point types, and the encoding of constants."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from jumar.base.dtypes import (
    BF16,
    FP4,
    FP4E1M2,
    FP4E2M1,
    FP8E4M3FN,
    FP8E5M2,
    FP8E8M0,
    FP16,
    FP32,
    FP64,
    HF8,
    DataType,
)
from jumar.base.errors import NotSupported


@dataclass(frozen=True)
class Format:
    """A sign, an exponent and a mantissa, with denormals. The codes are those of positive values."""

    mantissa: int
    bias: int
    largest: int
    infinity: int | None = None
    nan: int | None = None

    @property
    def overflow(self) -> int:
        """What a value that is too large becomes, unless it saturates."""
        return self.infinity or self.nan or self.largest


_FORMATS = {
    FP64: Format(52, 1023, 0x7FEFFFFFFFFFFFFF, 0x7FF0000000000000, 0x7FF8000000000000),
    FP32: Format(23, 127, 0x7F7FFFFF, 0x7F800000, 0x7FC00000),
    BF16: Format(7, 127, 0x7F7F, 0x7F80, 0x7FC0),
    FP16: Format(10, 15, 0x7BFF, 0x7C00, 0x7E00),
    FP8E5M2: Format(2, 15, 0x7B, 0x7C, 0x7E),
    FP8E4M3FN: Format(3, 7, 0x7E, nan=0x7F),
    FP4E2M1: Format(1, 1, 0x7),
    FP4: Format(1, 1, 0x7),
    FP4E1M2: Format(2, 1, 0x7),
}

E8M0_LARGEST, E8M0_NAN = 0xFE, 0xFF
HF8_LARGEST, HF8_INFINITY, HF8_NAN = 0x6E, 0x6F, 0x80
HF8_DENORMAL_BIAS = 23  # the codes 1 to 7 are powers of two
# HiFloat8 trades mantissa for exponent. Each band is (first code, exponent bits, mantissa bits); the
# exponent is a sign followed by a magnitude whose leading one is hidden.
HF8_BANDS = ((0x08, 0, 3), (0x10, 1, 3), (0x20, 2, 3), (0x40, 3, 2), (0x60, 4, 1))


def format_of(dtype: DataType) -> Format:
    if dtype not in _FORMATS:
        raise NotSupported(f"{dtype} values can be moved but not converted: their encoding is not published")
    return _FORMATS[dtype]


def decode(bits: int, dtype: DataType) -> int | float:
    """The number that a bit pattern stands for."""
    bits &= (1 << dtype.bits) - 1
    if not dtype.floating:
        return dtype.wrap(bits)
    if dtype is FP8E8M0:
        return math.nan if bits == E8M0_NAN else 2.0 ** (bits - 127)
    negative, code = divmod(bits, 1 << (dtype.bits - 1))
    if dtype is HF8:
        size = math.nan if bits == HF8_NAN else _decode_hif8(code)
    else:
        size = _decode_plain(code, format_of(dtype))
    return -size if negative else size


def encode(number: int | float, dtype: DataType) -> int:
    """The bit pattern of the nearest value, ties to even. Integer types truncate, then wrap."""
    if not dtype.floating:
        return _encode_integer(number, dtype)
    if dtype in (HF8, FP8E8M0):
        return _encode_by_search(number, dtype)
    layout = format_of(dtype)
    if number != number:
        return layout.nan or 0
    negative = number < 0 or (number == 0 and math.copysign(1, number) < 0)
    return negative << (dtype.bits - 1) | _encode_size(abs(number), layout)


def largest(dtype: DataType) -> int | float:
    """The greatest finite value."""
    if not dtype.floating:
        return dtype.bounds[1]
    code = {HF8: HF8_LARGEST, FP8E8M0: E8M0_LARGEST}.get(dtype) or format_of(dtype).largest
    return decode(code, dtype)


def lowest(dtype: DataType) -> int | float:
    """The least finite value."""
    if not dtype.floating:
        return dtype.bounds[0]
    return decode(0, dtype) if dtype is FP8E8M0 else -largest(dtype)


def _decode_plain(code: int, layout: Format) -> float:
    if code > layout.largest:
        return math.inf if code == layout.infinity else math.nan
    exponent = max(code >> layout.mantissa, 1)
    significand = code - ((exponent - 1) << layout.mantissa)
    return math.ldexp(significand, exponent - layout.bias - layout.mantissa)


def _decode_hif8(code: int) -> float:
    if code == HF8_INFINITY:
        return math.inf
    if code < HF8_BANDS[0][0]:
        return 2.0 ** (code - HF8_DENORMAL_BIAS) if code else 0.0
    first, exponent_bits, mantissa_bits = max(band for band in HF8_BANDS if band[0] <= code)
    field, mantissa = divmod(code - first, 1 << mantissa_bits)
    hidden = (1 << exponent_bits) >> 1
    exponent = -field if field & hidden else field + hidden
    return math.ldexp(1 + mantissa / (1 << mantissa_bits), exponent)


def _encode_integer(number: int | float, dtype: DataType) -> int:
    if isinstance(number, float) and not math.isfinite(number):
        number = 0 if number != number else dtype.bounds[number > 0]
    return int(number) & ((1 << dtype.bits) - 1)


def _encode_size(size: int | float, layout: Format) -> int:
    if size == 0:
        return 0
    if size == math.inf:
        return layout.overflow
    leading = size.bit_length() if isinstance(size, int) else math.frexp(size)[1]
    exponent = max(leading - 1 + layout.bias, 1)
    significand = round(Fraction(size) * Fraction(2) ** (layout.bias + layout.mantissa - exponent))
    code = ((exponent - 1) << layout.mantissa) + significand
    return layout.overflow if code > layout.largest else code


def _encode_by_search(number: int | float, dtype: DataType) -> int:
    """These two types have no even neighbour to prefer, so ties go away from zero."""
    if number != number:
        return HF8_NAN if dtype is HF8 else E8M0_NAN
    size = min(abs(number), 2 * largest(dtype))
    code = min(_ladder(dtype), key=lambda step: (abs(step[0] - size), -step[0]))[1]
    return code | 0x80 if dtype is HF8 and code and number < 0 else code


@cache
def _ladder(dtype: DataType) -> list[tuple[float, int]]:
    """The positive values with their codes. Infinity stands where the next finite value would."""
    codes = range(0x80 if dtype is HF8 else E8M0_NAN)
    return [(min(decode(code, dtype), 1.5 * largest(dtype)), code) for code in codes]
