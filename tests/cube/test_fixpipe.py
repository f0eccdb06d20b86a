"""The ways out of the accumulator, and from the vector cores back to the cube."""

import numpy as np
import pypto_pro.language as pl
import pytest
from cube_kit import ANY, HOST, Space, integers, product, stage, tile, times
from helpers.expected import take

F16, F32, I8, I32 = pl.DT_FP16, pl.DT_FP32, pl.DT_INT8, pl.DT_INT32
Mode = pl.AccToVecMode
RELU = pl.ReluPreMode.NormalRelu


def converted(values, dtype):
    if dtype.is_int():
        return np.clip(np.rint(values), np.iinfo(HOST[dtype]).min, np.iinfo(HOST[dtype]).max)
    return values.astype(np.float32).astype(HOST[dtype]).astype(np.float64)


@pytest.mark.parametrize(
    ("operands", "dtype", "scale", "relu"),
    [
        (F16, F16, None, RELU),
        (F16, pl.DT_BF16, None, None),
        (F16, I8, 0.25, None),
        (F16, pl.DT_UINT8, 0.5, None),
        (F16, pl.DT_FP8E4M3FN, 0.125, None),
        (F16, F32, -3, RELU),
        (I8, F16, 0.375, None),
        (I8, I8, 0.5, RELU),
        (I8, I32, None, RELU),
    ],
)
def test_relu_scale_and_conversion(operands, dtype, scale, relu):
    sums = I32 if operands is I8 else F32

    @pl.jit
    def kernel(a: pl.Tensor[ANY, operands], b: pl.Tensor[ANY, operands], out: pl.Tensor[ANY, dtype]):
        with pl.section_cube():
            pl.store(out, product(a, b, sums), [0, 0], scale=scale, relu_pre_mode=relu)

    a, b, out = (
        integers((37, 50), operands, 0, 12),
        integers((50, 41), operands, 1, 12),
        np.zeros((37, 41), HOST[dtype]),
    )
    kernel[1](a, b, out)
    values = np.maximum(times(a, b), 0) if relu else times(a, b)
    np.testing.assert_array_equal(out.astype(np.float64), converted(values * (scale or 1), dtype))


@pytest.mark.parametrize(("dtype", "given"), [(F32, 0.5), (I32, 0x3F000000)])
def test_a_scale_known_at_run_time_and_atomic_sums(dtype, given):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, F16], b: pl.Tensor[ANY, F16], out: pl.Tensor[ANY, F16], scale: dtype):
        with pl.section_cube():
            pl.store(out, product(a, b), [0, 0], scale=scale, atomic=pl.AtomicType.AtomicAdd)

    a, b, out = integers((20, 8), F16), integers((8, 21), F16), np.ones((20, 21), np.float16)
    kernel[4](a, b, out, given)
    np.testing.assert_array_equal(out, 1 + 2 * times(a, b))


def test_each_column_has_its_own_scale_and_offset():
    @pl.jit
    def kernel(
        a: pl.Tensor[ANY, F16],
        b: pl.Tensor[ANY, F16],
        words: pl.Tensor[[1, 64], pl.DT_INT64],
        out: pl.Tensor[ANY, I8],
    ):
        with pl.section_cube():
            buffer = tile(Space.Mat, [1, 64], pl.DT_INT64, 5, 0x10000, pl.ND)
            scales = tile(Space.Scaling, [1, 64], pl.DT_INT64, 6)
            pl.load(buffer, words, [0, 0])
            pl.move(scales, buffer)
            pl.store(out, product(a, b), [0, 0], scale=scales)

    scales, offsets = np.arange(1, 65, dtype=np.float32) / 8, np.arange(64) - 30
    words = scales.view(np.uint32).astype(np.int64) | (offsets & 0x1FF) << 37 | 1 << 46
    a, b, out = integers((20, 30), F16), integers((30, 53), F16), np.zeros((20, 53), np.int8)
    kernel[1](a, b, words[None], out)
    np.testing.assert_array_equal(out, converted(np.rint(times(a, b) * scales[:53]) + offsets[:53], I8))


def test_a_window_of_the_accumulator_takes_the_scales_of_its_own_columns():
    @pl.jit
    def kernel(
        a: pl.Tensor[ANY, F16],
        b: pl.Tensor[ANY, F16],
        words: pl.Tensor[[1, 64], pl.DT_INT64],
        out: pl.Tensor[[32, 32], F32],
    ):
        with pl.section_cube():
            buffer = tile(Space.Mat, [1, 64], pl.DT_INT64, 5, 0x10000, pl.ND)
            scales = tile(Space.Scaling, [1, 64], pl.DT_INT64, 6)
            window = tile(Space.Mat, [32, 32], F16, 7, 0x20000)
            left, right = (
                tile(Space.Left, [32, 32], F16, 8, 0x8000),
                tile(Space.Right, [32, 32], F16, 9, 0x8000),
            )
            square = tile(Space.Acc, [32, 32], F32, 10, 0x8000)
            pl.load(buffer, words, [0, 0])
            pl.move(scales, buffer)
            pl.move(window, product(a, b), [32, 16], scale=scales)
            pl.move(left, window)
            pl.move(right, window)
            pl.matmul(square, left, right)
            pl.store(out, square, [0, 0])

    scales = np.arange(1, 65, dtype=np.float32)
    a, b, out = integers((64, 2), F16, 0, 2), integers((2, 64), F16, 1, 2), np.zeros((32, 32), np.float32)
    kernel[1](a, b, scales.view(np.uint32).astype(np.int64)[None], out)
    expected = (times(a, b) * scales)[32:, 16:48]
    np.testing.assert_array_equal(out, expected @ expected)


@pytest.mark.parametrize(("dtype", "scale"), [(F32, None), (F16, None), (I8, 1.0)])
def test_an_nz_tensor_gets_fractals_of_its_own_dtype(dtype, scale):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, F16], b: pl.Tensor[ANY, F16], out: pl.Tensor[[48, 64], dtype, pl.NZ]):
        with pl.section_cube():
            pl.store(out, product(a, b), [0, 0], scale=scale)

    a, b, out = integers((48, 4), F16), integers((4, 64), F16), np.zeros((48, 64), HOST[dtype])
    kernel[1](a, b, out)
    np.testing.assert_array_equal(
        out.reshape(-1, 48, 32 // out.itemsize).swapaxes(0, 1).reshape(48, 64), times(a, b)
    )


def shared_out(mode, shape, valid, layout=None):
    """What each vector core finds in its tile after the move of a 33 by 50 product."""
    raw = shape[::-1] if layout is pl.DN else shape

    @pl.jit
    def kernel(a: pl.Tensor[ANY, F16], b: pl.Tensor[ANY, F16], out: pl.Tensor[[2, 64, 64], F32]):
        part = tile(Space.Vec, shape, F32, 5, 0, layout)
        with pl.section_cube():
            result = product(a, b, F32, pl.AccPhase.Final)
            pl.move(part, result, acc_to_vec_mode=mode, phase=pl.STPhase.Final)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            core, view = pl.get_subblock_idx(), pl.reinterpret(part, shape=raw, layout=pl.ND)
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
            pl.set_validshape(view, [valid[core][0], valid[core][1]])
            pl.store(out, view, [core, 0, 0])

    a, b, out = integers((33, 20), F16), integers((20, 50), F16), np.zeros((2, 64, 64), np.float32)
    kernel[1](a, b, out)
    return [out[core, :rows, :columns] for core, (rows, columns) in enumerate(valid)], times(a, b)


def test_split_by_rows():
    parts, expected = shared_out(Mode.DualModeSplitM, [32, 64], [[17, 50], [16, 50]])
    np.testing.assert_array_equal(np.vstack(parts), expected)


def test_split_by_columns():
    parts, expected = shared_out(Mode.DualModeSplitN, [64, 32], [[33, 32], [33, 18]])
    np.testing.assert_array_equal(np.hstack(parts), expected)


def test_to_the_second_core_by_columns():
    parts, expected = shared_out(Mode.SingleModeVec1, [64, 64], [[0, 0], [50, 33]], pl.DN)
    np.testing.assert_array_equal(parts[1], expected.T)


def test_a_split_that_overruns_its_tile_is_reported(found):
    shared_out(Mode.DualModeSplitM, [7, 64], [[7, 50], [7, 50]])
    assert "[7, 64]" in take(found, "out-of-bounds", "17 rows").message


def test_a_product_goes_to_l1_by_columns():
    @pl.jit
    def kernel(a: pl.Tensor[[16, 16], F16], b: pl.Tensor[[16, 16], F16], out: pl.Tensor[[16, 16], F32]):
        with pl.section_cube():
            by_columns = tile(Space.Mat, [16, 16], F16, 5, 0x10000, pl.DN)
            left, right = tile(Space.Left, [16, 16], F16, 6), tile(Space.Right, [16, 16], F16, 7)
            result = tile(Space.Acc, [16, 16], F32, 8)
            pl.matmul(result, stage(left, a, 1, 0), stage(right, b, 3, 0x8000))
            pl.move(by_columns, result)
            pl.move(left, pl.reinterpret(by_columns, layout=pl.NZ))  # one fractal, whose rows were columns
            pl.matmul(result, left, right)
            pl.store(out, result, [0, 0])

    a, b, out = integers((16, 16), F16), integers((16, 16), F16, 1), np.zeros((16, 16), np.float32)
    kernel[1](a, b, out)
    np.testing.assert_array_equal(out, times(a, b).T @ b)


def test_a_product_goes_back_to_l1_and_is_multiplied_again():
    @pl.jit
    def kernel(
        a: pl.Tensor[[32, 16], F16],
        b: pl.Tensor[[16, 32], F16],
        c: pl.Tensor[[48, 16], F16],
        out: pl.Tensor[[32, 16], F32],
    ):
        with pl.section_cube():
            first, wide = product(a, b), tile(Space.Mat, [32, 96], F16, 5, 0x10000)
            corner = tile(Space.Mat, [32, 16], F16, 5, 0x10000)
            pl.insert(wide, first, [0, 16], relu_pre_mode=RELU)
            pl.move(corner, first, [0, 16], scale=2.0)
            left, result = tile(Space.Left, [32, 48], F16, 0), tile(Space.Acc, [32, 16], F32, 4)
            pl.move(left, wide, [0, 0])
            pl.matmul(result, left, stage(tile(Space.Right, [48, 16], F16, 2), c, 3, 0x8000))
            pl.store(out, result, [0, 0])

    a, b, c, out = (
        integers((32, 16), F16),
        integers((16, 32), F16),
        integers((48, 16), F16),
        np.zeros((32, 16), np.float32),
    )
    kernel[1](a, b, c, out)
    first = times(a, b)
    np.testing.assert_array_equal(out, np.hstack([2 * first[:, 16:], np.maximum(first, 0)]) @ c)


@pytest.mark.parametrize("layout", [pl.NZ, pl.ZN])
def test_both_vector_cores_insert_an_operand(layout):
    @pl.jit
    def kernel(x: pl.Tensor[[64, 64], F16], b: pl.Tensor[[64, 16], F16], out: pl.Tensor[[64, 16], F32]):
        joined = tile(Space.Mat, [64, 64], F16, 2, 0, layout)
        with pl.section_vector():
            flat, fractals = (
                tile(Space.Vec, [33, 64], F16, 0),
                tile(Space.Vec, [33, 64], F16, 1, 0x2000, pl.NZ, 2),
            )
            top = pl.get_subblock_idx() * 32
            pl.set_validshape(fractals, [32, 64])
            pl.set_validshape(flat, [32, 64])
            pl.load(flat, x, [top, 0])
            pl.move(fractals, flat)
            pl.insert(joined, fractals, [top, 0])
            pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
        with pl.section_cube():
            left, result = tile(Space.Left, [64, 64], F16, 3), tile(Space.Acc, [64, 16], F32, 4)
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE1, event_id=0)
            pl.move(left, joined)
            pl.matmul(result, left, stage(tile(Space.Right, [64, 16], F16, 5), b, 6, 0x8000))
            pl.store(out, result, [0, 0])

    x, b, out = integers((64, 64), F16), integers((64, 16), F16), np.zeros((64, 16), np.float32)
    kernel[1](x, b, out)
    np.testing.assert_array_equal(out, times(x if layout is pl.NZ else x.T, b))


def test_some_rows_of_several_strips_cannot_go_to_an_nz_tensor(found):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, F16], b: pl.Tensor[ANY, F16], out: pl.Tensor[[48, 64], F16, pl.NZ]):
        with pl.section_cube():
            pl.store(out, product(a, b), [16, 16])

    a, out = integers((16, 4), F16), np.zeros((48, 64), np.float16)
    kernel[1](a, integers((4, 16), F16), out)
    assert not found
    kernel[1](a, integers((4, 32), F16), out)
    take(found, "misuse", "16 of the 48 rows")


@pytest.mark.parametrize(("saturate", "expected"), [(False, np.inf), (True, 65504)])
def test_the_saturation_flag_decides_an_overflow(saturate, expected):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, F16], out: pl.Tensor[ANY, F16]):
        with pl.section_cube():
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=saturate)
            pl.store(out, product(a, a), [0, 0])

    out = np.zeros((1, 1), np.float16)
    kernel[1](np.full((1, 1), 300, np.float16), out)
    assert out[0, 0] == expected


def test_rows_sent_to_l1_as_they_are_get_a_warning(found):
    @pl.jit
    def kernel(x: pl.Tensor[[16, 32], F16]):
        with pl.section_vector():
            flat = tile(Space.Vec, [16, 32], F16, 0)
            pl.load(flat, x, [0, 0])
            pl.move(tile(Space.Mat, [16, 32], F16, 1), flat)

    kernel[1](integers((16, 32), F16))
    assert take(found, "misuse", "only copies bytes").severity == "warning"
