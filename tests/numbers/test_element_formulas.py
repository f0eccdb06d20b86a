import operator
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from error_bounds import FUNCTIONS, worst_error
from lanewise import apply, assert_same_numbers, every_value

from jumar.base.dtypes import BF16, FP16
from jumar.emit import math
from jumar.emit.convert import constant
from jumar.ops import formulas

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BOUNDS = {"exp": 0.90, "exp2": 0.92, "log": 0.86, "log2": 1.11, "log10": 0.97}  # as in docs/numbers.md
SPECIAL = np.array([0.0, -0.0, 1, -1, 2, 10, np.inf, -np.inf, np.nan, 2.0**-149, 200, -200], np.float32)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_documented_error_bound_holds(name):
    assert worst_error(name, step=4099) <= BOUNDS[name]


@pytest.mark.parametrize("flushes", [False, True])
def test_exp_of_a_lane_does_not_depend_on_the_others(flushes):
    """A vector with no extreme lane takes a shorter way, and a scalar never does."""
    rng, formula = np.random.default_rng(0), partial(math.exp, flushes=flushes)
    rising = np.linspace(-110, 95, 1 << 16, dtype=np.float32)
    mixed = rng.normal(scale=20, size=1 << 12).astype(np.float32)
    mixed[rng.choice(len(mixed), 3 * len(SPECIAL), replace=False)] = np.tile(SPECIAL, 3)
    x = np.concatenate([rising, mixed])
    found = apply(formula, x, lanes=64)
    assert_same_numbers(found, apply(formula, x, lanes=0), x)
    exact = np.exp(x.astype(np.float64)).astype(np.float32)
    expected = np.where(flushes & (exact < 2.0**-126), 0, exact)
    np.testing.assert_allclose(found, expected, rtol=2e-7, atol=0 if flushes else 2.0**-149)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_that_need_no_rounding_are_exact(name):
    formula, reference = FUNCTIONS[name]
    exact = reference(SPECIAL.astype(np.float64))
    expected = exact.astype(np.float32)
    plain = ~np.isfinite(expected) | (expected == 0) | (expected == exact)
    assert_same_numbers(apply(formula, SPECIAL)[plain], expected[plain], SPECIAL[plain])


@pytest.mark.parametrize("name", ["exp", "log", "log2", "log10", "sqrt"])
def test_every_fp16_result_is_within_half_a_unit_and_a_little(name):
    x = every_value(FP16)
    found, exact = apply(getattr(formulas, name), x), getattr(np, name)(x.astype(np.float64))
    finite = np.isfinite(exact.astype(np.float16))
    assert_same_numbers(found[~finite], exact.astype(np.float16)[~finite], x[~finite])
    assert (abs(found - exact)[finite] <= 0.501 * np.spacing(abs(found[finite])).astype(np.float64)).all()


@pytest.mark.parametrize("dtype", [FP16, BF16])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv"])
def test_16_bit_arithmetic_is_correctly_rounded(name, dtype):
    formula, reference = getattr(formulas, name.removeprefix("true")), getattr(operator, name)
    a = every_value(dtype)
    b = np.random.default_rng(0).permutation(a)
    assert_same_numbers(apply(formula, a, b), reference(a, b), a)


def test_a_fused_multiply_add_rounds_once():
    a, b, c = (np.random.default_rng(seed).permutation(every_value(FP16)) for seed in range(3))
    exact = a.astype(np.float64) * b + c
    assert_same_numbers(apply(formulas.fma, a, b, c), exact.astype(np.float16), a)
    # The product is a tie, which the tiny addend breaks although FP32 cannot hold the sum.
    a, b, c = np.array([[3, 3], [683, 683], [2.0**-24, -(2.0**-24)]], np.float16)
    assert apply(formulas.fma, a, b, c).tolist() == [2050, 2048]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_maximum_and_minimum_keep_nan_and_order_the_zeros(dtype):
    a = np.array([np.nan, 1, -0.0, 0.0, -0.0, -3, -np.inf, -np.nan], dtype)
    b = np.array([1, np.nan, 0.0, -0.0, -0.0, -2, 5, 1], dtype)
    greater, lesser = (
        [np.nan, np.nan, 0.0, 0.0, -0.0, -2, 5, np.nan],
        [np.nan, np.nan, -0.0, -0.0, -0.0, -3, -np.inf, np.nan],
    )
    assert_same_numbers(apply(formulas.maximum, a, b), np.array(greater), a)
    assert_same_numbers(apply(formulas.minimum, a, b), np.array(lesser), a)
    for zero in 0.0, -0.0:
        found = apply(lambda x, zero=zero: formulas.maximum(x, constant(x, zero)), a)
        assert_same_numbers(found, np.array([np.nan, 1, zero, 0, zero, zero, zero, np.nan]), a)
    assert_same_numbers(apply(formulas.relu, a), np.array([np.nan, 1, 0, 0, 0, 0, 0, np.nan]), a)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_bf16_compares_as_numbers(name):
    a, b = (grid.ravel().astype(ml_dtypes.bfloat16) for grid in np.meshgrid(SPECIAL, SPECIAL))
    assert np.array_equal(apply(getattr(formulas, name), a, b), getattr(operator, name)(a, b))


def test_integer_division_truncates_and_never_traps():
    a, b = np.array([[7, -7, 7, -128, 5], [2, 2, -2, -1, 0]], np.int8)
    assert apply(formulas.div, a, b).tolist() == [3, -3, -3, -128, 0]
    assert apply(formulas.rem, a, b).tolist() == [1, 1, -1, 0, 0]


def test_a_shift_by_the_width_or_more_empties_the_number():
    x, count = np.array([-5, -5, 5, 5, -5], np.int8), np.array([1, 8, 256, -1, 7], np.int16)
    assert apply(formulas.shift_left, x, count).tolist() == [-10, 0, 0, 0, -128]
    assert apply(formulas.shift_right, x, count).tolist() == [-3, -1, 0, 0, -1]
