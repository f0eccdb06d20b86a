"""What the chip cannot do is refused when the kernel is compiled."""

import re

import numpy as np
import pypto_pro.language as pl
import pytest

from jumar.base import errors

Vec, Mat, Left, Right, Acc, Bias, Scaling = (
    pl.MemorySpace[name] for name in ("Vec", "Mat", "Left", "Right", "Acc", "Bias", "Scaling")
)
F16, F32 = pl.DT_FP16, pl.DT_FP32
SPLIT = pl.AccToVecMode.DualModeSplitM


def tile(memory, dtype=F16, shape=(32, 32), layout=None):
    return pl.make_tile(pl.TileType(shape=shape, dtype=dtype, target_memory=memory, layout=layout), addr=0)


CASES = []


def refused(section, error, words):
    return lambda fault: CASES.append(pytest.param(fault, section, error, words, id=fault.__name__)) or fault


@refused("vector", errors.InvalidType, "has dtype")
def load_of_another_width(x):
    pl.load(tile(Vec, F32), x, [0, 0])


@refused("vector", errors.InvalidShape, "32-byte blocks")
def unaligned_rows(x):
    pl.load(tile(Vec, F16, (4, 20)), x, [0, 0])


@refused("vector", errors.InvalidShape, "exceeds")
def offset_beyond_the_tensor(x):
    pl.load_tile(tile(Vec), x, [2, 0])


@refused("vector", errors.InvalidShape, "negative")
def negative_offset(x):
    pl.store(x, tile(Vec), [0, -1])


@refused("vector", errors.InvalidShape, "2 elements")
def too_few_offsets(x):
    pl.load(tile(Vec), x, [0])


@refused("vector", errors.InvalidFormat, "layout DN")
def transposing_load_into_ub(x):
    pl.load(tile(Vec), x, [0, 0], order=[1, 0])


@refused("vector", errors.InvalidArgument, "ascending")
def transposing_store(x):
    pl.store(x, tile(Vec), [0, 0], order=[1, 0])


@refused("vector", errors.InvalidArgument, "does not apply")
def scale_out_of_ub(x):
    pl.store(x, tile(Vec), [0, 0], scale=2.0)


@refused("vector", errors.InvalidOperation, "cube core")
def l1_load_on_a_vector_core(x):
    pl.load(tile(Mat), x, [0, 0])


@refused("vector", errors.InvalidFormat, "layout NZ")
def fractals_back_to_rows(x):
    pl.move(tile(Vec), tile(Vec, F16, (32, 32), pl.NZ))


@refused("cube", errors.InvalidOperation, "Vec or Mat")
def load_into_l0(x):
    pl.load(tile(Left), x, [0, 0])


@refused("cube", errors.InvalidFormat, "layout NZ")
def plain_load_into_zn(x):
    pl.load(tile(Mat, F16, (32, 32), pl.ZN), x, [0, 0])


@refused("cube", errors.InvalidArgument, "only for loads into UB")
def ub_cache_mode_into_l1(x):
    pl.load(tile(Mat), x, [0, 0], l2_cache_mode=pl.TLoadL2Hint.NotAllocDrop)


@refused("cube", errors.InvalidOperation, "unsupported data path")
def move_between_operands(x):
    pl.move(tile(Right), tile(Left))


@refused("cube", errors.InvalidShape, "its source has")
def move_of_another_shape(x):
    pl.move(tile(Left), tile(Mat, F16, (32, 64)))


@refused("cube", errors.InvalidShape, "whole fractals")
def ragged_fractals(x):
    pl.move(tile(Left, F16, (24, 32)), tile(Mat))


@refused("cube", errors.InvalidShape, "one row")
def bias_from_many_rows(x):
    pl.move(tile(Bias, F32, (1, 32)), tile(Mat, F32, (16, 32)), [0, 0])


@refused("cube", errors.InvalidArgument, "single-mode")
def split_with_a_conversion(x):
    pl.move(tile(Vec), tile(Acc, F32), acc_to_vec_mode=SPLIT)


@refused("cube", errors.InvalidType, "without a scale")
def integers_without_a_scale(x):
    pl.move(tile(Vec, pl.DT_INT8), tile(Acc, F32))


@refused("cube", errors.InvalidShape, r"\[1, N\]")
def scales_per_row(x):
    pl.store(x, tile(Acc, F32), [0, 0], scale=tile(Scaling, pl.DT_INT64, (32, 1)))


@refused("cube", errors.InvalidType, "rhs_tile")
def product_of_two_dtypes(x):
    pl.matmul(tile(Acc, F32), tile(Left), tile(Right, pl.DT_BF16))


@refused("cube", errors.InvalidType, "operands give DT_FP32")
def half_precision_sums(x):
    pl.matmul(tile(Acc), tile(Left), tile(Right))


@refused("cube", errors.InvalidArgument, "init=True")
def bias_on_running_sums(x):
    pl.gemm(tile(Acc, F32), tile(Mat), tile(Mat), l0a=tile(Left), l0b=tile(Right), init=False, bias=x)


@pytest.mark.parametrize(("fault", "section", "error", "words"), CASES)
def test_refused(fault, section, error, words):
    @pl.jit
    def vector(x: pl.Tensor[[64, 64], F16]):
        with pl.section_vector():
            fault(x)

    @pl.jit
    def cube(x: pl.Tensor[[64, 64], F16]):
        with pl.section_cube():
            fault(x)

    with pytest.raises(error) as caught:
        {"vector": vector, "cube": cube}[section](np.zeros((64, 64), np.float16))
    assert re.search(words, caught.value.message)
    assert any(call in caught.value.location.text for call in ("    pl.", "return pl.make_tile"))
