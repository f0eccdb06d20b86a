import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from lanewise import apply, array_type, assert_same_numbers, bits_of, every_value

from jumar.base.dtypes import (
    BF16,
    FP4E1M2,
    FP4E2M1,
    FP8E4M3FN,
    FP8E5M2,
    FP8E8M0,
    FP16,
    FP32,
    FP64,
    HF4,
    HF8,
    INT4,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT4,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
)
from jumar.base.enums import RoundMode
from jumar.base.errors import NotSupported
from jumar.emit import formats
from jumar.emit.convert import convert, round_to_integral

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RINT, ROUND, FLOOR, CEIL, TRUNC, ODD = MODES = list(RoundMode)[1:7]
SMALL_FLOATS = [FP16, BF16, FP8E4M3FN, FP8E5M2, FP4E2M1]
INTEGERS = [INT4, UINT4, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64]


def hif8_value(code):
    """From the format's definition: a prefix says how many exponent bits follow."""
    sign, text = -1 if code >> 7 else 1, f"{code & 0x7F:07b}"
    if text.startswith("0000"):
        return sign * 2.0 ** (code % 8 - 23) if code % 8 else (0.0 if sign > 0 else math.nan)
    if text == "1101111":
        return sign * math.inf
    prefix, width = next(
        p for p in {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}.items() if text.startswith(p[0])
    )
    exponent, mantissa = text[len(prefix) :][:width], text[len(prefix) + width :]
    power = int("1" + exponent[1:], 2) * (-1 if exponent[0] == "1" else 1) if width else 0
    return sign * 2.0**power * int("1" + mantissa, 2) / 2 ** len(mantissa)


@functools.cache
def values_of(dtype):
    """What each bit pattern means."""
    if dtype is HF8:
        return np.array([hif8_value(code) for code in range(256)])
    if dtype is FP4E1M2:
        return np.array([sign * step / 4 for sign in (1.0, -1.0) for step in range(8)])
    return every_value(dtype).astype(np.float64)


def numbers(array, dtype):
    return values_of(dtype)[bits_of(array)] if dtype.bits < 32 else array


def ladder_of(dtype):
    values = values_of(dtype)
    return np.unique(np.abs(values[np.isfinite(values)]))


def rounded(x, dtype, mode):
    """Picks one of the two neighbours, in a ladder that ends with the first value that overflows."""
    ladder, size = ladder_of(dtype), np.abs(x)
    top, beyond = ladder[-1], 49152.0 if dtype is HF8 else 2 * ladder[-1] - ladder[-2]
    ladder = np.append(ladder, beyond)
    index = np.minimum(np.searchsorted(ladder, size, "right"), len(ladder) - 1) - 1
    low, high, odd = ladder[index], ladder[index + 1], index % 2 == 1
    middle, inexact = (low + high) / 2, size > low
    up = {
        RINT: (size > middle) | ((size == middle) & odd),
        ROUND: size >= middle,
        FLOOR: inexact & (x < 0),
        CEIL: inexact & (x > 0),
        TRUNC: False,
        ODD: inexact & ~odd & (low < top),
    }[mode]
    overflow = {FP8E4M3FN: math.nan, FP4E2M1: top, FP4E1M2: top}.get(dtype, math.inf)
    result = np.where(up | np.isinf(x), high, low)
    result = np.copysign(np.where(result == beyond, overflow, result), x)
    return np.where(
        np.isnan(x), 0.0 if dtype.bits == 4 else math.nan, result + 0.0 if dtype is HF8 else result
    )


def hard_fp32(dtype):
    """Every value of the type, every tie, their FP32 neighbours, and random bit patterns."""
    ladder = ladder_of(dtype)
    ladder = np.append(ladder, [2 * ladder[-1] - ladder[-2], 1.5 * ladder[-1], np.inf])
    marks = bits_of(np.concatenate([ladder, (ladder[1:] + ladder[:-1]) / 2]).astype(np.float32))
    noise = np.random.default_rng(0).integers(0, 1 << 31, 20000).astype(np.uint32)
    sizes = np.concatenate([marks - 1, marks, marks + 1, noise])
    return np.concatenate([sizes, sizes | 1 << 31]).view(np.float32)


def converted(array, source, dtype, *options, **keywords):
    return apply(lambda x: convert(x, dtype, *options, **keywords), array, dtype=source)


@pytest.mark.parametrize("dtype", [*SMALL_FLOATS, FP8E8M0, HF8, FP4E1M2])
def test_every_small_float_widens_exactly(dtype):
    codes = every_value(dtype)
    assert_same_numbers(converted(codes, dtype, FP32), values_of(dtype), codes)


@pytest.mark.parametrize("dtype", SMALL_FLOATS)
@pytest.mark.parametrize("source", [FP32, *SMALL_FLOATS, INT8, UINT8, INT16, UINT16])
def test_nearest_even_agrees_with_ml_dtypes(source, dtype):
    x = hard_fp32(dtype) if source is FP32 else every_value(source)
    x = x[~np.isnan(x.astype(np.float32))] if dtype.bits == 4 else x
    assert_same_numbers(converted(x, source, dtype), x.astype(np.float32).astype(array_type(dtype)), x)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [*SMALL_FLOATS, FP4E1M2, HF8])
def test_each_mode_picks_the_right_neighbour(dtype, mode):
    if dtype is HF8 and mode in (RINT, ODD):
        mode = ROUND  # its ladder has no even and odd rungs
    x = np.concatenate([hard_fp32(dtype), *(values_of(d).astype(np.float32) for d in (FP16, BF16))])
    found = numbers(converted(x, FP32, dtype, mode), dtype)
    assert_same_numbers(found, rounded(x.astype(np.float64), dtype, mode), x)


@pytest.mark.parametrize("dtype", [*SMALL_FLOATS, HF8])
def test_saturation_stops_at_the_largest_value_and_zeroes_nan(dtype):
    x, top = np.array([3.4e38, -3.4e38, np.inf, -np.inf, np.nan, 1.5], np.float32), ladder_of(dtype)[-1]
    found = numbers(converted(x, FP32, dtype, ROUND, True), dtype)
    assert found.tolist() == [top, -top, top, -top, 0, 1.5]
    kept = numbers(converted(x, FP32, dtype, ROUND, True, keep_nan=True), dtype)
    assert np.isnan(kept[4]) == (dtype.bits > 4)


def test_e8m0_takes_the_exponent():
    x = np.array([0, 2.0**-127, 2.0**-126, 1, 1.9, -4, 3.4e38, np.inf, np.nan], np.float32)
    assert bits_of(converted(x, FP32, FP8E8M0, TRUNC)).tolist() == [0, 0, 1, 127, 127, 129, 254, 254, 255]
    assert bits_of(converted(x, FP32, FP8E8M0, CEIL)).tolist() == [0, 0, 1, 127, 128, 129, 254, 254, 255]


def test_hybrid_rounding_is_nearest_around_one_and_unbiased_elsewhere():
    near = np.random.default_rng(1).uniform(0.125, 15, 5000).astype(np.float32)
    far = np.random.default_rng(2).uniform(16.9, 17.1, 5000).astype(np.float32)
    found = numbers(converted(np.concatenate([near, far]), FP32, HF8, RoundMode.CAST_HYBRID), HF8)
    assert_same_numbers(found[:5000], rounded(near.astype(np.float64), HF8, ROUND), near)
    assert set(found[5000:]) == {16, 20}
    assert found[5000:].mean() == pytest.approx(17, abs=0.1)


def whole(number, mode):
    exact = Fraction(number)
    away = math.floor(abs(exact) + Fraction(1, 2)) * (1 if exact > 0 else -1)
    odd = math.floor(exact) | (exact.denominator > 1)
    return {
        RINT: round(exact),
        ROUND: away,
        FLOOR: math.floor(exact),
        CEIL: math.ceil(exact),
        TRUNC: int(exact),
        ODD: odd,
    }[mode]


def as_integer(number, dtype, mode, saturate):
    low, high = dtype.bounds
    if not math.isfinite(number):
        return 0 if math.isnan(number) else (high if number > 0 else low)
    return min(max(whole(number, mode), low), high) if saturate else dtype.wrap(whole(number, mode))


def interesting_floats():
    powers = [2.0**n for n in (-149, -1, 0, 3, 4, 7, 8, 15, 16, 22, 23, 24, 31, 32, 33, 63, 64, 70, 127)]
    marks = bits_of(np.array([0, 1.5, 2.5, 127.5, 257, 32767.5, np.inf, *powers], np.float32))
    sizes = np.concatenate([marks - 1, marks, marks + 1])
    return np.concatenate([sizes, sizes | 1 << 31]).view(np.float32)


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize(
    ("dtype", "mode"), [*((d, RINT) for d in INTEGERS), *((INT16, m) for m in MODES[1:])]
)
def test_floats_become_integers(dtype, mode, saturate):
    x = interesting_floats()
    expected = [as_integer(number, dtype, mode, saturate) for number in x.tolist()]
    assert converted(x, FP32, dtype, mode, saturate).tolist() == expected


@pytest.mark.parametrize("source", [FP16, BF16])
def test_every_16_bit_float_becomes_an_integer(source):
    x = np.nan_to_num(np.rint(values_of(source)), nan=0).clip(-128, 127)
    assert np.array_equal(converted(every_value(source), source, INT8, RINT, True), x)


@pytest.mark.parametrize("mode", MODES)
def test_rounding_to_a_whole_float(mode):
    x = interesting_floats()
    x = x[np.isfinite(x)]
    assert apply(lambda v: round_to_integral(v, mode), x).tolist() == [whole(n, mode) for n in x.tolist()]


def edges_of(dtype):
    marks = [sign * (1 << n) + step for n in range(65) for sign in (1, -1) for step in (-1, 0, 1)]
    return sorted({dtype.wrap(mark) for mark in marks})


@pytest.mark.parametrize("source", [INT4, UINT8, INT16, UINT32, INT64, UINT64])
@pytest.mark.parametrize("dtype", [INT4, UINT4, INT8, UINT16, INT32, UINT64])
def test_integers_wrap_or_saturate(source, dtype):
    x = np.array(edges_of(source), array_type(source))
    for saturate in (False, True):
        expected = [as_integer(number, dtype, RINT, saturate) for number in edges_of(source)]
        assert converted(x, source, dtype, RINT, saturate).tolist() == expected


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("source", "dtype", "digits"), [(INT32, FP32, 24), (INT64, FP32, 24), (UINT64, BF16, 8)]
)
def test_wide_integers_round_once(source, dtype, digits, mode):
    ties = [
        ((1 << digits) + odd << shift) + step for odd in (1, 3) for shift in range(56) for step in (-1, 0, 1)
    ]
    integers = [*edges_of(source), *(source.wrap(sign * tie) for tie in ties for sign in (1, -1))]
    units = [1 << max(abs(number).bit_length() - digits, 0) for number in integers]
    expected = [whole(Fraction(n, unit), mode) * unit for n, unit in zip(integers, units, strict=True)]
    found = converted(np.array(integers, array_type(source)), source, dtype, mode)
    assert found.astype(np.float64).tolist() == expected


def test_fp64_is_not_rounded_twice():
    x = np.array([1 + 2.0**-11 + 2.0**-40, 1e-300, 1e300, np.nan])
    assert_same_numbers(converted(x, FP64, FP16), x.astype(np.float16), x)


@pytest.mark.parametrize("dtype", [*SMALL_FLOATS, HF8, FP8E8M0, INT4, UINT64])
def test_scalars_convert_as_vectors_do(dtype):
    x = interesting_floats()

    def there_and_back(value):
        return convert(convert(value, dtype, ROUND), FP32)

    assert_same_numbers(apply(there_and_back, x, lanes=0), apply(there_and_back, x), x)


@pytest.mark.parametrize("dtype", [*SMALL_FLOATS, HF8, FP4E1M2])
def test_constants_are_encoded_as_values_are_converted(dtype):
    x = np.random.default_rng(3).choice(hard_fp32(dtype), 400)
    codes = [formats.encode(number, dtype) for number in x.tolist()]
    expected = rounded(x.astype(np.float64), dtype, ROUND if dtype is HF8 else RINT)
    assert_same_numbers(values_of(dtype)[codes], expected, x)
    assert_same_numbers(np.array([formats.decode(code, dtype) for code in codes]), expected, x)
    assert formats.largest(dtype) == -formats.lowest(dtype) == ladder_of(dtype)[-1]


def test_a_type_with_no_published_encoding_is_refused():
    with pytest.raises(NotSupported, match="HF4"):
        formats.encode(1.0, HF4)
