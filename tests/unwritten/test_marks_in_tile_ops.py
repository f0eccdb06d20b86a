"""Unwritten data is followed through ops that hide its poison, and true NaN and -1 are left alone."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros

import jumar.language as pl

Floats = pl.Tensor[[8, 64], pl.DT_FP32]
Integers = pl.Tensor[[8, 64], pl.DT_INT32]
FLOATS, INTEGERS = vec(8, 64), vec(8, 64, pl.DT_INT32)


def slot(kind, mutex):
    return pl.make_tile_group(type=kind, addrs=mutex * 0x4000, mutex_ids=[mutex]).current()


def test_an_integer_accumulator_that_is_only_partly_cleared():
    @pl.jit
    def accumulate(x: Integers, out: Integers, columns: pl.DT_INT32):
        with pl.section_vector():
            tile, total = slot(INTEGERS, 0), slot(INTEGERS, 1)
            pl.expands(total[:, :columns], 0)
            pl.load(tile, x, [0, 0])
            pl.add(total, total, tile)
            pl.mul(tile, tile, 2)
            pl.add(total, total, tile)
            pl.store(out, total, [0, 0])

    x, out = ramp(8, 64, dtype=np.int32), zeros(8, 64, dtype=np.int32)
    says = ["24 elements", "`out[0, 61]`"]
    finding = expect(found(accumulate, x, out, 61), "uninitialized warning", "pl.add", "pl.store", says=says)
    assert finding.sites[0].line == finding.sites[1].line - 3
    assert_clean(accumulate, x, out, 64)
    assert out.tolist() == (3 * x).tolist()


def test_true_nan_and_minus_one_beside_padding():
    @pl.jit
    def spoil(floats: Floats, integers: Integers):
        with pl.section_vector():
            a, b = slot(FLOATS, 0), slot(INTEGERS, 1)
            pl.load(a[:3, :5], floats, [0, 0])
            pl.load(b[:3, :5], integers, [0, 0])
            pl.div(a, a, a)
            pl.sub(b, b, 1)
            pl.store(floats, a[:3, :5], [0, 0])
            pl.store(integers, b[:3, :5], [0, 0])

    floats, integers = zeros(8, 64), zeros(8, 64, dtype=np.int32)
    assert_clean(spoil, floats, integers)
    assert np.isnan(floats).sum() == -integers.sum() == 15


def converted(out, source, spare):
    pl.cast(out, source)


def located(out, source, spare):
    pl.argmax(out[:1, :], source, spare, dim=1)  # jumar: ignore[portability]


def summed(out, source, spare):
    pl.sum(spare[:1, :], source, spare, dim=1)
    pl.cast(out[:1, :], spare[:1, :])


def chosen(out, source, spare):
    mask = pl.reinterpret(spare, dtype=pl.DT_UINT8, shape=[8, 32])
    pl.gt(mask, source, 0.0)
    pl.select(out, mask, out, 1, spare)


@pytest.mark.parametrize(
    ("compute", "severity"),
    [(converted, "error"), (located, "warning"), (summed, "warning"), (chosen, "error")],
)
def test_ops_whose_results_do_not_look_like_poison(compute, severity):
    """It is an error if all of the output is unwritten."""

    @pl.jit
    def kernel(out: Integers, is_filled: pl.DT_INT32):
        with pl.section_vector():
            source, result = slot(FLOATS, 0), slot(INTEGERS, 1)
            pl.expands(result, 0)
            if is_filled:
                pl.expands(source, 1.0)
            compute(result, source, slot(FLOATS, 2))
            pl.store(out, result, [0, 0])

    [finding] = found(kernel, zeros(8, 64, dtype=np.int32), 0)
    assert (finding.kind, finding.severity) == ("uninitialized", severity) and "`source`" in finding.hint
    assert_clean(kernel, zeros(8, 64, dtype=np.int32), 1)


def test_integers_may_be_cleared_by_arithmetic():
    @pl.jit
    def clear(out: Integers):
        with pl.section_vector():
            a, b, c = slot(INTEGERS, 0), slot(INTEGERS, 1), slot(INTEGERS, 2)
            pl.and_(a, a, 0)
            pl.mul(b, b, 0)
            pl.sub(c, c, c)
            pl.add(a, a, b)
            pl.add(a, a, c)
            pl.store(out, a, [0, 0])

    out = ramp(8, 64, dtype=np.int32)
    assert_clean(clear, out)
    assert not out.any()


def test_a_scalar_that_was_summed_from_padding():
    @pl.jit
    def total(out: Floats, columns: pl.DT_INT32):
        with pl.section_vector():
            tile, sums = slot(FLOATS, 0), slot(vec(8, 1), 1)
            pl.expands(tile[:, :columns], 1.0)
            pl.sum(sums, tile, slot(FLOATS, 2))
            out[0, 0] = sums[0, 0]

    out = zeros(8, 64)
    expect(found(total, out, 60), "uninitialized error", "pl.sum", "sums[0, 0]", says="computed from")
    assert_clean(total, out, 64)
    assert out[0, 0] == 64


def cube_slot(memory, dtype, mutex, address=0):
    kind = pl.TileType(shape=[32, 32], dtype=dtype, target_memory=memory)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[mutex]).current()


def test_an_int8_operand_that_is_short_or_never_loaded():
    @pl.jit
    def multiply(x: pl.Tensor[[32, 32], pl.DT_INT8], out: pl.Tensor[[5, 32], pl.DT_INT32], rows: pl.DT_INT32):
        with pl.section_cube():
            a, b = cube_slot(pl.MemorySpace.Mat, x.dtype, 0), cube_slot(pl.MemorySpace.Mat, x.dtype, 1, 0x400)
            left = cube_slot(pl.MemorySpace.Left, x.dtype, 2)
            right = cube_slot(pl.MemorySpace.Right, x.dtype, 3)
            sums = cube_slot(pl.MemorySpace.Acc, out.dtype, 4)
            pl.load(a[:rows, :], x, [0, 0])
            pl.load(b, x, [0, 0])
            pl.move(left, a)
            pl.move(right, b)
            pl.matmul(sums, left, right)
            pl.store(out, sums[:5, :], [0, 0])

    x, out = np.eye(32, dtype=np.int8), zeros(5, 32, dtype=np.int32)
    x[0, 1], x[1, 0] = 1, -2
    expect(found(multiply, x, out, 0), "uninitialized error", "pl.move(left", "pl.store", fix="`a`")
    assert_clean(multiply, x, out, 5)
    assert out[0, 0] == -1 and (out == (x @ x)[:5]).all()


def test_an_int8_product_that_is_added_to_nothing():
    @pl.jit
    def square(
        x: pl.Tensor[[32, 32], pl.DT_INT8], out: pl.Tensor[[32, 32], pl.DT_INT32], starts: pl.DT_INT32
    ):
        with pl.section_cube():
            buffer, sums = (
                cube_slot(pl.MemorySpace.Mat, x.dtype, 0),
                cube_slot(pl.MemorySpace.Acc, out.dtype, 1),
            )
            left, right = (
                cube_slot(pl.MemorySpace.Left, x.dtype, 2),
                cube_slot(pl.MemorySpace.Right, x.dtype, 3),
            )
            pl.load(buffer, x, [0, 0])
            pl.move(left, buffer)
            pl.move(right, buffer)
            if starts:
                pl.matmul(sums, left, right)
            else:
                pl.matmul_acc(sums, sums, left, right)
            pl.store(out, sums, [0, 0])

    x, out = np.ones((32, 32), np.int8), zeros(32, 32, dtype=np.int32)
    captured, fix = found(square, x, out, 0), "Start `sums` with pl.matmul"
    expect(captured, "uninitialized error", "pl.matmul_acc", "pl.store", says="1,024 elements", fix=fix)
    assert_clean(square, x, out, 1)
    assert (out == 32).all()


def test_a_bias_does_not_taint_rows_of_padding():
    Square = pl.Tensor[[32, 32], pl.DT_FP32]

    def row(memory, mutex, address):
        kind = pl.TileType(shape=[1, 32], dtype=pl.DT_FP32, target_memory=memory)
        return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[mutex]).current()

    @pl.jit
    def affine(x: Square, out: Square, rows: pl.DT_INT32):
        with pl.section_cube():
            a, b = (
                cube_slot(pl.MemorySpace.Mat, x.dtype, 0),
                cube_slot(pl.MemorySpace.Mat, x.dtype, 1, 0x1000),
            )
            left = cube_slot(pl.MemorySpace.Left, x.dtype, 2)
            right = cube_slot(pl.MemorySpace.Right, x.dtype, 3)
            sums = cube_slot(pl.MemorySpace.Acc, out.dtype, 4)
            staged, bias = row(pl.MemorySpace.Mat, 5, 0x2000), row(pl.MemorySpace.Bias, 6, 0)
            pl.load(a[:rows, :], x, [0, 0])
            pl.load(b, x, [0, 0])
            pl.load(staged, x, [0, 0])
            pl.move(left, a)
            pl.move(right, b)
            pl.move(bias, staged)
            pl.matmul(sums, left, right, bias)
            pl.store(out, sums, [0, 0])

    x, out = ramp(32, 32) % 7, zeros(32, 32)
    expect(found(affine, x, out, 30), "uninitialized warning", "pl.move(left", "pl.store", says="rows 30-31")
    assert (out[:30] == (x @ x + x[0])[:30]).all()


def reduced(kind, dim):
    def compute(out, source, spare):
        kind(out[:1, :] if dim else out[:, :1], source, spare, dim=dim)  # jumar: ignore[portability]

    return compute


def spread(dim):
    def compute(out, source, spare):
        pl.expands(spare, 5)
        pl.expand_sub(out, spare, source if dim else slot(vec(8, 1, pl.DT_INT32, layout=pl.DN), 0), dim=dim)

    return compute


def moved(out, source, spare):
    pl.move(spare, source)
    pl.partadd(out, spare, spare)


@pytest.mark.parametrize(
    ("compute", "written", "spoiled", "first", "is_tainted"),
    [
        (reduced(pl.sum, 0), (5, 64), 3, "[5, 0]", False),
        (reduced(pl.sum, 0), (8, 63), 8, "[0, 0]", True),
        (reduced(pl.minimum, 1), (8, 61), 3, "[0, 61]", False),
        (reduced(pl.argmax, 1), (7, 64), 64, "[0, 0]", True),
        (spread(0), (1, 6), 2 * 64, "[6, 0]", False),
        (spread(1), (8, 61), 8 * 3, "[0, 61]", False),
        (moved, (7, 61), 512 - 7 * 61, "[0, 61]", False),
    ],
)
def test_padding_spoils_just_the_results_that_it_enters(compute, written, spoiled, first, is_tainted):
    @pl.jit
    def kernel(x: Integers, out: Integers, rows: pl.DT_INT32, columns: pl.DT_INT32):
        with pl.section_vector():
            source, result = slot(INTEGERS, 0), slot(INTEGERS, 1)
            pl.expands(result, -1)
            pl.load(source[:rows, :columns], x, [0, 0])
            compute(result, source, slot(INTEGERS, 2))
            pl.store(out, result, [0, 0])

    arguments = ramp(8, 64, dtype=np.int32), zeros(8, 64, dtype=np.int32)
    [finding] = found(kernel, *arguments, *written)
    assert f"with {spoiled} elements" in finding.message and f"`out{first}`" in finding.message
    assert finding.is_error == is_tainted
    assert_clean(kernel, *arguments, 8, 64)


def test_a_threshold_that_was_never_loaded():
    @pl.jit
    def clip(x: Floats, is_loaded: pl.DT_INT32):
        with pl.section_vector():
            values, limits, mask = slot(FLOATS, 0), slot(FLOATS, 1), slot(vec(8, 32, pl.DT_UINT8), 2)
            pl.load(values, x, [0, 0])
            if is_loaded:
                pl.load(limits, x, [0, 0])
            pl.lt(mask, values, limits)
            pl.select(values, mask, values, 0.0, limits)
            pl.store(x, values, [0, 0])

    expect(found(clip, ramp(8, 64), 0), "uninitialized error", "pl.lt", "pl.store", fix="`limits`")
    assert_clean(clip, ramp(8, 64), 1)
