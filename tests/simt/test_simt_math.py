"""Every scalar function of pl.simt against NumPy, SciPy or Python's integers."""

import itertools
import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy import special
from thread_runner import BF16, dtype_of, per_thread

import jumar.language as pl
from jumar.base.errors import InvalidType, NotSupported
from jumar.ops.registry import OPS

simt, Mode = pl.simt, pl.RoundMode
SINGLE, HALVES, FLOATS = [np.float32], [np.float16, BF16], [np.float32, np.float16, BF16]
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 2.0, 1e-40, 1e-6, 30000.0, np.inf, -np.inf, np.nan]


def floats(dtype, arity):
    random = np.random.default_rng(arity)
    pairs = np.array(list(itertools.product(EDGES, EDGES))).T
    return [
        np.concatenate([pairs[n % 2], random.uniform(-1, 1, 200), random.uniform(-20, 20, 200)]).astype(dtype)
        for n in range(arity)
    ]


def degrees(x):
    return 180 * np.fmod(x, 2)


def norm(*parts):
    return np.hypot.reduce(parts)


def at_infinity(function, low, high):
    return lambda x: np.where(np.isinf(x), np.where(x < 0, low, high), function(x))


def exponent(x):
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.where(x == 0, -np.inf, np.abs(x)))


def ieee_remainder(a, b):
    return math.nan if b == 0 or math.isinf(a) else math.remainder(a, b)


# name: reference in double precision, types, operands
EXACT = {
    "abs": (np.abs, FLOATS, 1),
    "max": (np.fmax, FLOATS, 2),
    "min": (np.fmin, FLOATS, 2),
    "max_nan": (np.maximum, HALVES, 2),
    "min_nan": (np.minimum, HALVES, 2),
    "sqrt": (np.sqrt, FLOATS, 1),
    "rcp": (np.reciprocal, HALVES, 1),
    "fma": (lambda a, b, c: a * b + c, FLOATS, 3),
    "fma_relu": (lambda a, b, c: np.maximum(a * b + c, 0), HALVES, 3),
    "fdim": (lambda a, b: np.where(a <= b, 0, a - b), SINGLE, 2),
    "saturate": (lambda x: np.clip(np.nan_to_num(x), 0, 1), SINGLE, 1),
    "copysign": (np.copysign, SINGLE, 2),
    "floor": (np.floor, FLOATS, 1),
    "ceil": (np.ceil, FLOATS, 1),
    "trunc": (np.trunc, FLOATS, 1),
    "rint": (np.rint, FLOATS, 1),
    "round": (lambda x: np.trunc(x + np.copysign(0.5, x)), FLOATS, 1),
    "logb": (exponent, SINGLE, 1),
    "fmod": (np.fmod, SINGLE, 2),
    "remainder": (np.vectorize(ieee_remainder), SINGLE, 2),
    "nextafter": (lambda a, b: np.nextafter(np.float32(a), np.float32(b)), SINGLE, 2),
}
ROUNDED = {
    **{name: (getattr(np, name), FLOATS, 1) for name in "exp exp2 log log2 log10 sin cos tanh".split()},
    **{name: (getattr(np, name), SINGLE, 1) for name in "tan sinh cosh expm1 log1p cbrt".split()},
    **{f"a{n}": (getattr(np, f"arc{n}"), SINGLE, 1) for n in "sin cos tan sinh cosh tanh".split()},
    **{name: (getattr(special, name), SINGLE, 1) for name in "erf erfc erfcx erfinv erfcinv".split()},
    **{name: (at_infinity(getattr(special, name), 0, 0), SINGLE, 1) for name in ("j0", "j1")},
    **{name: (at_infinity(getattr(special, name), np.nan, 0), SINGLE, 1) for name in ("y0", "y1")},
    "rsqrt": (lambda x: 1 / np.sqrt(x), FLOATS, 1),
    "exp10": (special.exp10, FLOATS, 1),
    "rcbrt": (lambda x: 1 / np.cbrt(x), SINGLE, 1),
    "sinpi": (lambda x: np.where(abs(x) < 1e-9, np.pi * x, special.sindg(degrees(x))), SINGLE, 1),
    "cospi": (lambda x: special.cosdg(degrees(x)), SINGLE, 1),
    "tanpi": (
        lambda x: np.where(x % 1 == 0, 0, np.sin(np.pi * x) / (special.cosdg(degrees(x)) + 0)),
        SINGLE,
        1,
    ),
    "atan2": (np.arctan2, SINGLE, 2),
    "pow": (np.power, SINGLE, 2),
    "hypot": (norm, SINGLE, 2),
    "norm3d": (norm, SINGLE, 3),
    "norm4d": (norm, SINGLE, 4),
    "rhypot": (lambda *x: 1 / norm(*x), SINGLE, 2),
    "rnorm3d": (lambda *x: 1 / norm(*x), SINGLE, 3),
    "rnorm4d": (lambda *x: 1 / norm(*x), SINGLE, 4),
    "normcdf": (special.ndtr, SINGLE, 1),
    "normcdfinv": (special.ndtri, SINGLE, 1),
    "tgamma": (lambda x: np.where((x < 0) & (x == np.floor(x)), np.nan, 1 / special.rgamma(x)), SINGLE, 1),
    "lgamma": (at_infinity(special.gammaln, np.inf, np.inf), SINGLE, 1),
    "cyl_bessel_i0": (at_infinity(lambda x: special.iv(0, x), np.inf, np.inf), SINGLE, 1),
    "cyl_bessel_i1": (at_infinity(lambda x: special.iv(1, x), -np.inf, np.inf), SINGLE, 1),
}
TESTS = {
    "isnan": (np.isnan, FLOATS, 1),
    "isinf": (np.isinf, FLOATS, 1),
    "isfinite": (np.isfinite, [np.float32, np.float16], 1),
    **{
        name: (lambda a, b, compare=compare: compare(a, b) | np.isnan(a) | np.isnan(b), HALVES, 2)
        for name, compare in {
            "equ": np.equal,
            "leu": np.less_equal,
            "geu": np.greater_equal,
            "ltu": np.less,
            "gtu": np.greater,
        }.items()
    },
}


def cases(table):
    return [
        pytest.param(name, dtype, id=f"{name}-{dtype.__name__}") for name in table for dtype in table[name][1]
    ]


def both(table, name, dtype, result=None):
    reference, _, arity = table[name]
    columns = floats(dtype, arity)
    with np.errstate(all="ignore"):
        expected = reference(*(column.astype(np.float64) for column in columns)).astype(result or dtype)
    return per_thread(getattr(simt, name), *columns, result=result), expected


@pytest.mark.parametrize(("name", "dtype"), cases(EXACT))
def test_exact_functions(name, dtype):
    np.testing.assert_array_equal(*(side.astype(np.float64) for side in both(EXACT, name, dtype)))


@pytest.mark.parametrize(("name", "dtype"), cases(ROUNDED))
def test_other_functions_are_within_one_unit_in_the_last_place(name, dtype):
    assert_within_one_unit(*both(ROUNDED, name, dtype))


@pytest.mark.parametrize("name", "erfcx erfinv erfcinv normcdfinv cyl_bessel_i0 cyl_bessel_i1".split())
def test_the_functions_that_the_c_library_lacks_over_their_whole_range(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", None)  # users do not have it
    sizes = np.concatenate([np.geomspace(1e-45, 3e38, 300), np.linspace(0, 95, 150)])
    gaps = np.geomspace(6e-8, 0.5, 30)
    x = np.float32([*sizes, *-sizes, *(edge + gap for edge in (0.5, 1, 2) for gap in (*gaps, *-gaps))])
    with np.errstate(all="ignore"):
        # SciPy's Bessel functions give NaN far beyond where they overflow.
        wide = np.float64(x.clip(-200, 200) if "bessel" in name else x)
        assert_within_one_unit(per_thread(getattr(simt, name), x), np.float32(ROUNDED[name][0](wide)))


def assert_within_one_unit(actual, expected):
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.float32(actual[~finite]), np.float32(expected[~finite]))
    sizes = (np.abs(side[finite]).view(f"i{side.itemsize}").astype(int) for side in (actual, expected))
    assert np.abs(np.subtract(*sizes)).max() <= 1
    np.testing.assert_array_equal(np.sign(actual[finite]), np.sign(expected[finite]))


@pytest.mark.parametrize(("name", "dtype"), cases(TESTS))
def test_predicates(name, dtype):
    np.testing.assert_array_equal(*both(TESTS, name, dtype, np.bool_))


@pytest.mark.parametrize("function", [simt.sinpi, simt.tanpi])
def test_whole_turns_give_a_zero_of_their_sign(function):
    x = np.float32([1, -1, 2, -3, -0.0, 2**30])
    assert per_thread(function, x).tobytes() == (x * 0).tobytes()


def test_sign_and_exponent():
    x = np.float32([0, -0.0, 1, -6, 2.0**-149, np.inf, -np.inf, np.nan])
    assert per_thread(simt.signbit, x, result=np.int32).tolist() == [0, 1, 0, 1, 0, 0, 1, 0]
    least, most = -(2**31), 2**31 - 1
    assert per_thread(simt.ilogb, x, result=np.int32).tolist() == [
        least,
        least,
        0,
        2,
        -149,
        most,
        most,
        least,
    ]


@pytest.mark.parametrize(
    ("name", "integer"), [("ldexp", np.int32), ("scalbn", np.int32), ("scalbn", np.int64)]
)
def test_scaling(name, integer):
    x, n = (
        np.float32([1.5, 1.5, 3e38, 1e-45, -1, 0, 1]),
        np.array([3, -149, -260, 270, 2**30, 999, -(2**30)], integer),
    )
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            per_thread(getattr(simt, name), x, n, result=np.float32), np.ldexp(x, n)
        )


@pytest.mark.parametrize(("name", "reference"), [("jn", special.jv), ("yn", special.yv)])
def test_bessel_functions_of_any_order(name, reference):
    order, x = np.int32([-1, 0, 1, 2, 5, 12]), np.float32([1, 0.5, 3, 8, 11, 20])
    expected = np.where(order < 0, np.nan, reference(order, x.astype(np.float64)))
    np.testing.assert_allclose(per_thread(getattr(simt, name), order, x), expected, rtol=2e-7)


def test_documented_special_values():
    order, x = np.int32([1, 3, 3, 2**31 - 1]), np.float32([-0.0, -0.0, -np.inf, 5])
    assert per_thread(simt.jn, order, x).tobytes() == np.float32([-0.0, 0, 0, 0]).tobytes()
    assert per_thread(simt.yn, order[3:], x[3:]) == -np.inf
    zeros = np.float32([0, -0.0])
    assert per_thread(simt.nextafter, zeros, -zeros).tobytes() == zeros.tobytes()


@pytest.mark.parametrize(
    ("names", "x", "expected"),
    [
        ("asin asinh atan atanh cbrt cyl_bessel_i1 erf erfinv expm1 j1 sin sinh sqrt tan", -0.0, -0.0),
        ("ceil rint round trunc", -0.25, -0.0),
        ("abs log1p saturate tanh", -0.0, 0.0),
        ("acos acosh log log2 log10 lgamma", 1, 0.0),
        ("j1 rcbrt", -np.inf, -0.0),
        ("erfcx j0 j1 rcbrt rsqrt y0 y1", np.inf, 0.0),
        ("exp exp2 exp10 j0 normcdf", -np.inf, 0.0),
        ("log log2 log10 logb rcbrt rsqrt tgamma y0 y1", -0.0, -np.inf),
    ],
)
def test_the_signs_of_zeros_and_poles(names, x, expected):
    for name in names.split():
        assert per_thread(getattr(simt, name), np.float32([x])).tobytes() == np.float32(expected).tobytes(), (
            name
        )


@pytest.mark.parametrize("dtype", HALVES)
def test_the_signs_of_zeros_and_nans_in_half_precision(dtype):
    zeros = np.array([0, -0.0], dtype)
    assert not np.signbit(per_thread(simt.max_nan, zeros, -zeros)).any()
    assert np.signbit(per_thread(simt.min_nan, zeros, -zeros)).all()
    assert per_thread(simt.abs, np.uint16([0xFFC5]).view(dtype)).view(np.uint16) == 0x7FC5


def test_second_kind_bessel_functions_at_their_ends():
    order, x = np.int32([0, 3, 3, 3, 3]), np.float32([-0.0, -0.0, np.inf, -2, np.nan])
    np.testing.assert_array_equal(per_thread(simt.yn, order, x), [-np.inf, -np.inf, 0, np.nan, np.nan])


def test_rounding_into_int64_saturates():
    x = np.float32([2.5, -2.5, 3.5, 1e30, -1e30, np.nan])
    ends = [2**63 - 1, -(2**63), 0]
    assert per_thread(simt.rint, x, result=np.int64, dtype=pl.DT_INT64).tolist() == [2, -2, 4, *ends]
    assert per_thread(simt.round, x, result=np.int64, dtype=pl.DT_INT64).tolist() == [3, -3, 4, *ends]


def low_24(number, signed):
    return (number + 2**23 * signed) % 2**24 - 2**23 * signed


def picked_bytes(a, b, selector):
    source = (a | b << 32).to_bytes(8, "little")
    return int.from_bytes(bytes(source[selector >> 4 * n & 7] for n in range(4)), "little")


# name: reference taking the type's bits and sign, types, operands, result type
INTEGERS = {
    "abs": (lambda t, a: abs(a), "i4 i8", 1, None),
    "max": (lambda t, a, b: max(a, b), "i1 u2 u4 i8 u8", 2, None),
    "min": (lambda t, a, b: min(a, b), "u1 i2 i4 u8", 2, None),
    "popcount": (lambda t, a: a.bit_count(), "u4 u8", 1, "i4"),
    "brev": (lambda t, a: int(f"{a:0{t.bits}b}"[::-1], 2), "u4 u8", 1, None),
    "clz": (lambda t, a: t.bits - (a % 2**t.bits).bit_length(), "i4 i8", 1, "i4"),
    "ffs": (lambda t, a: (a & -a).bit_length(), "i4 i8", 1, "i4"),
    "byte_perm": (lambda t, *x: picked_bytes(*x), "u4", 3, None),
    "mul_hi": (lambda t, a, b: a * b >> t.bits, "i4 u4 i8 u8", 2, None),
    "mul24": (lambda t, a, b: low_24(a, t.min < 0) * low_24(b, t.min < 0), "i4 u4", 2, None),
    "hadd": (lambda t, a, b: (a + b) // 2, "i4 u4", 2, None),
    "rhadd": (lambda t, a, b: math.ceil(Fraction(a + b, 2)), "i4 u4", 2, None),
    "mul_i32_to_i64": (lambda t, a, b: a * b, "i4 u4", 2, "wide"),
    "sad": (lambda t, a, b, c: abs(a - b) + c, "i4 u4", 3, "u4"),
}


@pytest.mark.parametrize(
    ("name", "code"), [(name, code) for name in INTEGERS for code in INTEGERS[name][1].split()]
)
def test_integer_functions(name, code):
    reference, _, arity, result = INTEGERS[name]
    limits, random = np.iinfo(code), np.random.default_rng(0)
    ends = np.array([0, 1, limits.min, limits.max], code)
    columns = [
        np.concatenate([np.roll(ends, n), ends, random.integers(limits.min, limits.max, 56, code)])
        for n in range(arity)
    ]
    if name == "sad":
        columns[2] = columns[2].astype(np.uint32)
    result = code[0] + "8" if result == "wide" else result or code
    numbers = [reference(limits, *row) % 2**64 for row in zip(*(c.tolist() for c in columns), strict=True)]
    expected = np.array(numbers, np.uint64).astype(result)
    np.testing.assert_array_equal(per_thread(getattr(simt, name), *columns, result=result), expected)


def cast(values, source, target, mode=Mode.CAST_NONE):
    dtype = dtype_of(np.zeros(0, target))
    return per_thread(simt.cast, np.array(values, source), result=target, dtype=dtype, mode=mode).tolist()


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (Mode.CAST_RINT, [2, -2, 2, 0]),
        (Mode.CAST_ROUND, [3, -3, 2, 0]),
        (Mode.CAST_FLOOR, [2, -3, 1, -1]),
        (Mode.CAST_CEIL, [3, -2, 2, 0]),
        (Mode.CAST_TRUNC, [2, -2, 1, 0]),
    ],
)
def test_casts_into_integers_round_and_saturate(source, mode, expected):
    values = [2.5, -2.5, 1.75, -0.25, np.inf, np.nan]
    assert cast(values, source, np.int32, mode) == [*expected, 2**31 - 1, 0]


def test_other_casts():
    assert cast([1.9, -1.9], np.float32, np.int64) == [1, -1]
    assert cast([300, -3], np.float16, np.uint8, Mode.CAST_TRUNC) == [255, 0]
    assert cast([300, -1], np.int32, np.uint8) == [44, 255]
    assert cast([2049, 2051], np.int32, np.float16, Mode.CAST_CEIL) == [2050, 2052]
    assert cast([2048.5, 2050.5, 1e6], np.float32, np.float16, Mode.CAST_ODD) == [2050, 2050, 65504]
    assert cast([257, 1e6], np.float32, BF16) == [256, 999424]
    assert cast([2**24 + 1], np.int64, np.float32, Mode.CAST_CEIL) == [2**24 + 2]


@pytest.mark.parametrize(("source", "target"), [("f4", "u4"), ("i4", "f4"), ("f2", "i2"), ("u2", BF16)])
def test_bitcast(source, target):
    x = np.array([1, 2, 100], source)
    assert per_thread(simt.bitcast, x, result=target, dtype=dtype_of(x.view(target))).tobytes() == x.tobytes()


@pytest.mark.parametrize(
    ("function", "types", "options", "error", "words"),
    [
        (simt.tan, ["f2"], {}, NotSupported, "unsupported dtype DT_FP16"),
        (simt.max, ["f2", "f4"], {}, InvalidType, "has dtype DT_FP32"),
        (simt.max, ["i4"], {"rhs": 0.5}, InvalidType, "must be an integer"),
        (simt.cast, ["i4"], {"dtype": pl.DT_FP16}, NotSupported, "CAST_RINT"),
        (simt.cast, ["f4"], {"dtype": pl.DT_INT8}, NotSupported, "two steps"),
        (simt.cast, ["f4"], {"dtype": pl.DT_FP16, "mode": 1}, InvalidType, "must be a RoundMode"),
        (simt.bitcast, ["f4"], {"dtype": pl.DT_INT16}, InvalidType, "same bit width"),
        (simt.rint, ["f2"], {"dtype": pl.DT_INT64}, NotSupported, "cannot be rounded"),
    ],
)
def test_what_the_chip_lacks_is_rejected(function, types, options, error, words):
    with pytest.raises(error, match=words):
        per_thread(function, *(np.ones(1, code) for code in types), **options)


def test_no_function_is_left_out():
    singly = "signbit ilogb ldexp scalbn jn yn cast bitcast".split()
    defined = {name.removeprefix("simt.") for name, op in OPS.items() if op.family == "SIMT math"}
    assert defined == {*EXACT, *ROUNDED, *TESTS, *INTEGERS, *singly} and defined <= set(vars(simt))
