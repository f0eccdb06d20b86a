"""Slices of tiles in L1, the accumulator and UB's NZ layout."""

import numpy as np
import pypto_pro.language as pl
import pytest
from cube_kit import ANY, Space, integers, product, stage, tile, times
from helpers.verdicts import assert_clean, expect, found
from pypto_pro._errors import InvalidFormat, InvalidShape

Half, Single = pl.Tensor[ANY, pl.DT_FP16], pl.Tensor[ANY, pl.DT_FP32]


@pytest.mark.parametrize("rows", [64, 40])
def test_a_slice_of_the_accumulator_keeps_its_pitch(rows):
    @pl.jit
    def kernel(a: Half, b: Half, out: Single, column: pl.DT_INT64):
        with pl.section_cube():
            pl.store(out, product(a, b)[16:36, column:], [0, 0])

    a, b, out = integers((rows, 32), pl.DT_FP16), integers((32, 64), pl.DT_FP16), np.zeros((20, 48), "f")
    assert_clean(kernel, a, b, out, 16)
    np.testing.assert_array_equal(out, times(a, b)[16:36, 16:])
    expect(found(kernel, a, b, out, 24), "misuse error", "column:", says="inside a fractal", alone=False)


@pytest.mark.parametrize(("layout", "order"), [(pl.NZ, [0, 1]), (pl.ZN, [1, 0])])
def test_l1_is_filled_and_read_by_slices(layout, order):
    @pl.jit
    def kernel(a: Half, b: Half, out: Single):
        with pl.section_cube():
            wide = tile(Space.Mat, [64, 128], pl.DT_FP16, 0, 0, layout)
            pl.load(wide[32:64, 64:128], a, [0, 0], order=order)
            left, result = tile(Space.Left, [16, 32], pl.DT_FP16, 1), tile(Space.Acc, [16, 16], pl.DT_FP32, 4)
            pl.move(left, wide[48:64, 96:], [0, 0])
            pl.matmul(result, left, stage(tile(Space.Right, [32, 16], pl.DT_FP16, 2), b, 3, 0x8000))
            pl.store(out, result, [0, 0])

    a, b, out = integers((32, 64), pl.DT_FP16), integers((32, 16), pl.DT_FP16), np.zeros((16, 16), "f")
    assert_clean(kernel, a.transpose(order).copy(), b, out)
    np.testing.assert_array_equal(out, times(a[16:, 32:], b))


def test_a_slice_of_an_nz_tile_in_ub_goes_to_l1():
    @pl.jit
    def kernel(a: Half, b: Half, out: Single):
        shared = tile(Space.Mat, [16, 32], pl.DT_FP16, 0)
        with pl.section_vector():
            if pl.get_subblock_idx() == 0:
                flat = tile(Space.Vec, [64, 64], pl.DT_FP16, 1)
                packed = tile(Space.Vec, [64, 64], pl.DT_FP16, 2, 0x2000, pl.NZ)
                pl.set_validshape(flat, [48, 64])
                pl.set_validshape(packed, [48, 64])
                pl.load(flat, a, [0, 0])
                pl.move(packed, flat)
                pl.move(shared, packed[32:48, 16:48], [0, 0])
            pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
        with pl.section_cube():
            left, result = tile(Space.Left, [16, 32], pl.DT_FP16, 1), tile(Space.Acc, [16, 16], pl.DT_FP32, 4)
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE1, event_id=0)
            pl.move(left, shared)
            pl.matmul(result, left, stage(tile(Space.Right, [32, 16], pl.DT_FP16, 2), b, 3, 0x8000))
            pl.store(out, result, [0, 0])

    a, b, out = integers((48, 64), pl.DT_FP16), integers((32, 16), pl.DT_FP16), np.zeros((16, 16), "f")
    assert_clean(kernel, a, b, out)
    np.testing.assert_array_equal(out, times(a[32:, 16:48], b))


def test_a_matmul_writes_a_slice_only_if_it_has_all_the_rows():
    @pl.jit
    def kernel(a: Half, b: Half, out: Single):
        with pl.section_cube():
            left = stage(tile(Space.Left, [32, 32], pl.DT_FP16, 0), a, 1, 0)
            right = stage(tile(Space.Right, [32, 32], pl.DT_FP16, 2), b, 3, 0x8000)
            result = tile(Space.Acc, [32, 64], pl.DT_FP32, 4)
            for column in pl.range(0, 64, 32):
                pl.matmul(result[: a.shape[0], column : column + 32], left, right)
            pl.store(out, result, [0, 0])

    a, b, out = integers((32, 32), pl.DT_FP16), integers((32, 32), pl.DT_FP16, 1), np.zeros((32, 64), "f")
    assert_clean(kernel, a, b, out)
    np.testing.assert_array_equal(out, np.tile(times(a, b), 2))
    expect(found(kernel, a[:16], b, out), "misuse error", "pl.matmul", fix="by columns", alone=False)


@pytest.mark.parametrize(("memory", "error"), [(Space.Left, InvalidFormat), (Space.Mat, InvalidShape)])
def test_slices_that_the_chip_cannot_address(memory, error):
    @pl.jit
    def kernel():
        with pl.section_cube():
            tile(memory, [32, 32], pl.DT_FP16, 0)[8:, :]

    with pytest.raises(error, match="slice"):
        kernel[1]()
