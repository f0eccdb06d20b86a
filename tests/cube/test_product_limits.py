"""Products that overflow, and products of nothing."""

import numpy as np
import pypto_pro.language as pl
import pytest
from cube_kit import ANY, Space, product, stage, tile
from helpers.verdicts import assert_clean, expect, found

Floats = pl.Tensor[ANY, pl.DT_FP32]
GREATEST = float(np.finfo(np.float32).max)


@pytest.mark.parametrize(
    ("saturate", "expected"), [(True, [GREATEST, -GREATEST, 0, 2]), (False, [np.inf, -np.inf, np.nan, 2])]
)
def test_the_float_flag_makes_results_finite(saturate, expected):
    @pl.jit
    def kernel(a: Floats, b: Floats, out: Floats):
        with pl.section_cube():
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=saturate)
            pl.store(out, product(a, b), [0, 0])

    out = np.ones((1, 4), np.float32)
    assert_clean(kernel, np.float32([[2]]), np.float32([[3e38, -3e38, np.nan, 1]]), out)
    np.testing.assert_array_equal(out[0], np.float32(expected))


def test_integer_sums_saturate():
    Bytes, Words = pl.Tensor[ANY, pl.DT_INT8], pl.Tensor[ANY, pl.DT_INT32]

    @pl.jit
    def kernel(a: Bytes, b: Bytes, out: Words):
        with pl.section_cube():
            left = stage(tile(Space.Left, [64, 64], a.dtype, 0), a, 1, 0)
            right = stage(tile(Space.Right, [64, 64], b.dtype, 2), b, 3, 0x8000)
            sums = tile(Space.Acc, [64, 64], out.dtype, 4)
            pl.matmul(sums, left, right)
            for _ in pl.range(2099):
                pl.matmul_acc(sums, sums, left, right)
            pl.store(out, sums, [0, 0])

    a, b, out = np.full((64, 64), 127, np.int8), np.ones((64, 64), np.int8), np.zeros((64, 64), np.int32)
    b[:, :2] = 127, -128
    assert_clean(kernel, a, b, out)
    assert out[5, :3].tolist() == [2**31 - 1, -(2**31), 2100 * 64 * 127]


def test_a_product_with_no_depth_does_not_clear_its_result():
    @pl.jit
    def kernel(a: Floats, out: Floats, depth: pl.DT_INT32):
        with pl.section_cube():
            left = stage(tile(Space.Left, [16, 16], a.dtype, 0), a, 1, 0)
            right = stage(tile(Space.Right, [16, 16], a.dtype, 2), a, 3, 0x8000)
            sums = tile(Space.Acc, [16, 16], a.dtype, 4)
            pl.set_validshape(left, [16, depth])
            pl.matmul(sums, left, right)
            pl.store(out, sums, [0, 0])

    a, out = np.ones((2, 16, 16), np.float32)
    expect(found(kernel, a, out, 0), "uninitialized error", "pl.store", says="256 elements")
    assert_clean(kernel, a, out, 3)
    assert (out == 3).all()


@pytest.mark.parametrize(("saturate", "expected"), [(True, 65504), (False, np.inf)])
def test_an_atomic_store_of_fp16_follows_the_float_flag(saturate, expected):
    @pl.jit
    def kernel(a: Floats, out: pl.Tensor[ANY, pl.DT_FP16]):
        with pl.section_cube():
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=saturate)
            pl.store(out, product(a, a), [0, 0], atomic=pl.AtomicType.AtomicAdd)

    out = np.float16([[60000]])
    assert_clean(kernel, np.float32([[100]]), out)
    assert out[0, 0] == expected
