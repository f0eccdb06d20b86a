"""printf, pto_assert, trap and dump_data."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros

import jumar.language as pl
from jumar import findings
from jumar.base import errors

Integers = pl.Tensor[[4, 8], pl.DT_INT32]
FORMAT = "%d|%-5i|%u|%#08x|%#x|%+08.3f|%d {行}\n"


def test_printf_formats_as_c_does(capsys):
    @pl.jit
    def show(small: pl.DT_INT8, wide: pl.DT_UINT64, real: pl.DT_FP32):
        with pl.section_vector():
            pl.printf(FORMAT, small, 7, wide, 0x1234, 0, real, small < 0)  # jumar: ignore[portability]
            pl.printf("here\n", loc=True)

    assert_clean(show, -5, 2**64 - 1, 3.14)
    first, second = capsys.readouterr().out.splitlines()
    assert first == "-5|7    |18446744073709551615|0x001234|0|+003.140|1 {行}"
    assert second.startswith(f"[{__file__}:") and second.endswith("] here")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("%s", errors.InvalidArgument),
        ("%lld", errors.InvalidArgument),
        ("%d%%", errors.InvalidArgument),
        ("%d %d", errors.InvalidArgument),
        ("%999999999d", errors.InvalidArgument),
        ("%f", errors.InvalidType),
        ("%u", errors.InvalidType),
        ("%p", errors.InvalidType),
    ],
)
def test_bad_formats_are_rejected(text, error):
    @pl.jit
    def show(value: pl.DT_INT32):
        pl.printf(text, value)

    with pytest.raises(error):
        show[1](1)


def test_a_failed_assertion_prints_and_goes_on(capsys):
    @pl.jit
    def checked(out: Integers, count: pl.DT_INT32):
        with pl.section_vector():
            pl.pto_assert(count % 2 == 0, "count=%d", count)
            out[0, 0] = count

    out = zeros(4, 8, dtype=np.int32)
    assert_clean(checked, out, 2)
    expect(found(checked, out, 3), "misuse warning", "pto_assert", says="assertion fails")
    assert capsys.readouterr().out == "Assertion failed: count % 2 == 0\ncount=3\n"
    assert out[0, 0] == 3


def test_a_trap_ends_the_launch():
    @pl.jit
    def guarded(out: Integers, stop: pl.DT_INT32):
        with pl.section_vector():
            if stop == 1:
                pl.trap()
            out[0, 0] = 1

    out = zeros(4, 8, dtype=np.int32)
    with findings.capture(), pytest.raises(RuntimeError, match=r"pl\.trap\(\)"):
        guarded[1](out, 1)
    assert not out.any()
    assert_clean(guarded, out, 0)
    assert out[0, 0] == 1


def test_dumps_of_a_tile_and_a_tensor(capsys):
    tile_type = vec(4, 8, pl.DT_INT32)

    @pl.jit
    def show(x: Integers, row: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile(tile_type, addr=0x40)
            pl.load(tile, x, [0, 0])
            pl.dump_data(tile, offsets=[row, 6], shapes=[2, 4], flag="corner")  # jumar: ignore[portability]
            pl.dump_data(x, [1, 0], [2, 3])

    assert_clean(show, ramp(4, 8, dtype=np.int32), 2)
    assert capsys.readouterr().out.splitlines() == [
        "=== [flag] corner ===",
        "=== [dump_tile] dtype: int32, shape=[4,8], valid=[4,8], Layout: ND ===",
        "23 24",
        "31 32",
        "=== [dump_tensor] dtype: int32, Layout: ND, shape=[1,1,1,2,3] ===",
        "  Batch [0, 0, 0]:",
        "9 10 11",
        "17 18 19",
    ]
    assert_clean(show, ramp(4, 8, dtype=np.int32), 2**63 - 1)


def test_dumps_of_the_cubes_buffers_and_of_four_bit_elements(capsys):
    spaces = pl.MemorySpace

    @pl.jit
    def show(x: pl.Tensor[[16, 64], pl.DT_FP4E2M1], row: pl.Tensor[[1, 16], pl.DT_INT32]):
        with pl.section_cube():
            packed = pl.make_tile(
                pl.TileType(shape=[16, 64], dtype=x.dtype, target_memory=spaces.Mat), addr=0
            )
            staged = pl.make_tile(
                pl.TileType(shape=[1, 16], dtype=row.dtype, target_memory=spaces.Mat), addr=512
            )
            bias = pl.make_tile(
                pl.TileType(shape=[1, 16], dtype=row.dtype, target_memory=spaces.Bias), addr=0
            )
            pl.load(packed, x, [0, 0])
            pl.load(staged, row, [0, 0])
            pl.dump_data(packed, [1, 3], [1, 3])
            pl.move(bias, staged)
            pl.dump_data(bias, [0, 7], [1, 3])

    x = zeros(16, 32, dtype=np.uint8)
    x[1, 1:3] = 0x10, 0xF5
    assert_clean(show, x, ramp(1, 16, dtype=np.int32))
    assert capsys.readouterr().out.splitlines()[1::2] == ["0.500000 3.000000 -6.000000", "8 9 10"]


def test_an_accumulator_is_dumped_in_logical_order(capsys):
    spaces = pl.MemorySpace
    mat, left_type, right_type, acc_type = (
        pl.TileType(shape=[32, 32], dtype=pl.DT_FP32, target_memory=space)
        for space in (spaces.Mat, spaces.Left, spaces.Right, spaces.Acc)
    )

    @pl.jit
    def show(a: pl.Tensor[[32, 32], pl.DT_FP32], workspace: pl.Tensor[[32, 32], pl.DT_FP32]):
        with pl.section_cube():
            staged, acc = pl.make_tile(mat, addr=0), pl.make_tile(acc_type, addr=0)
            left, right = pl.make_tile(left_type, addr=0), pl.make_tile(right_type, addr=0)
            pl.load(staged, a, [0, 0])
            pl.system.bar_all()
            pl.move(left, staged)
            pl.move(right, staged)
            pl.system.bar_all()
            pl.matmul(acc, left, right)
            pl.dump_data(acc, workspace=workspace)

    a = ramp(32, 32) % 11
    assert_clean(show, a, zeros(32, 32))
    np.testing.assert_array_equal(np.loadtxt(capsys.readouterr().out.splitlines()[1:]), a @ a)
