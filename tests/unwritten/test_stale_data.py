"""What a load leaves in a tile counts as unwritten once a narrower load has followed it."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros

import jumar.language as pl
from jumar.language import Vf as vf

Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


def slot(kind, mutex, address=None):
    address = mutex * 0x4000 if address is None else address
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[mutex]).current()


def nothing(tile, spare):
    pass


def doubled(tile, spare):
    pl.add(tile, tile, tile)


def filled(tile, spare):
    pl.expands(tile, 0.0)


def filled_below(tile, spare):
    pl.expands(tile[3:, :], 0.0)


def multiplied_away(tile, spare):
    pl.mul(tile, tile, 0.0)


def masked_by_zeros(tile, spare):
    pl.expands(spare, 0.0)
    pl.expands(spare[:3, :], 1.0)
    pl.mul(tile, tile, spare)


def masked_by_adding(tile, spare):
    pl.expands(spare, -1e30)
    pl.expands(spare[:3, :], 0.0)
    pl.add(tile, tile, spare)
    pl.relu(tile, tile)


def tail_sum(between, after):
    @pl.jit
    def kernel(x: Rows, out: Rows, rows: pl.DT_INT32):
        with pl.section_vector():
            tile, spare, total = slot(vec(8, 64), 0), slot(vec(8, 64), 1), slot(vec(1, 64), 2)
            pl.load(tile, x, [0, 0])
            between(tile, spare)
            pl.system.bar_mte2()
            pl.load(tile[:rows, :], x, [8, 0])
            after(tile, spare)
            pl.sum(total, tile, spare, dim=1)
            pl.store(out, total, [0, 0])

    return kernel


@pytest.mark.parametrize(("between", "rows"), [(nothing, 3), (nothing, 0), (doubled, 3)])
def test_a_sum_of_rows_from_the_earlier_load(between, rows):
    kernel, x, out = tail_sum(between, nothing), ramp(16, 64), zeros(1, 64)
    captured = found(kernel, x, out, rows)
    expect(captured, "uninitialized error", "pl.sum", "pl.store", fix="`tile`")
    assert (out[0] == x[8 : 8 + rows].sum(0) + x[rows:8].sum(0) * (2 if between is doubled else 1)).all()
    assert_clean(kernel, x, out, 8)


@pytest.mark.parametrize(
    ("between", "after"),
    [
        (filled, nothing),
        (filled_below, nothing),
        (multiplied_away, nothing),
        (nothing, masked_by_zeros),
        (nothing, masked_by_adding),
    ],
)
def test_fills_and_masks_end_it(between, after):
    x, out = ramp(16, 64), zeros(1, 64)
    assert_clean(tail_sum(between, after), x, out, 3)
    assert (out[0] == x[8:11].sum(0)).all()


def test_a_zero_does_not_hide_stale_infinity():
    x = ramp(16, 64)
    x[5, 7] = np.inf
    captured = found(tail_sum(nothing, masked_by_zeros), x, zeros(1, 64), 3)
    expect(captured, "uninitialized error", "pl.mul", "pl.store", says=["1 element", "`out[0, 7]`"])


def test_a_tile_that_is_put_together_from_pieces():
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tile = slot(vec(8, 64), 0)
            pl.load(tile, x, [0, 0])
            pl.store(out, tile, [0, 0])
            pl.load(tile[5:, :], x, [13, 0])
            pl.load(tile[:5, :], x, [8, 0])
            pl.store(out, tile, [8, 0])

    x, out = ramp(16, 64), zeros(16, 64)
    assert_clean(kernel, x, out)
    assert (out == x).all()


def test_a_product_with_a_stale_tail_of_k():
    def square(memory, mutex, address=0, dtype=pl.DT_FP16):
        return slot(pl.TileType(shape=[32, 32], dtype=dtype, target_memory=memory), mutex, address)

    @pl.jit
    def kernel(x: pl.Tensor[[32, 32], pl.DT_FP16], out: pl.Tensor[[32, 32], pl.DT_FP32], pads: pl.DT_INT32):
        with pl.section_cube():
            a, b = square(pl.MemorySpace.Mat, 0), square(pl.MemorySpace.Mat, 1, 0x800)
            left, right = square(pl.MemorySpace.Left, 2), square(pl.MemorySpace.Right, 3)
            sums = square(pl.MemorySpace.Acc, 4, 0, pl.DT_FP32)
            pl.load(a, x, [0, 0])
            pl.load(b, x, [0, 0])
            if pads:
                pl.system.bar_mte2()
                pl.expands(b, 0.0)
            pl.system.bar_mte2()
            pl.load(a[:, :16], x, [0, 0])
            pl.load(b[:16, :], x, [0, 0])
            pl.move(left, a)
            pl.move(right, b)
            pl.matmul(sums, left, right)
            pl.store(out, sums, [0, 0])

    x, out = (ramp(32, 32) % 5 + 1).astype(np.float16), zeros(32, 32)
    expect(
        found(kernel, x, out, 0), "uninitialized error", "pl.move(right", "pl.store", says="matrix product"
    )
    assert_clean(kernel, x, out, 1)
    assert (out == x[:, :16] @ x[:16]).all()


@pl.vector_function
def doubled_lanes(out, values, rows):
    every = vf.create_mask()
    for row in pl.range(rows):
        vf.store_align(out + row * 64, vf.muls(vf.load_align(values, row * 64), 2.0, every), every)


def by_ops(result, tile, spare, rows):
    pl.move(spare[:rows, :], tile[:rows, :])
    pl.add(result[:rows, :], spare[:rows, :], tile[:rows, :])


def by_function(result, tile, spare, rows):
    doubled_lanes(result, tile, rows)


@pytest.mark.parametrize("compute", [by_ops, by_function])
def test_results_go_stale_with_the_load_that_they_are_made_from(compute):
    @pl.jit
    def kernel(x: Rows, out: Rows, fills: pl.DT_INT32):
        with pl.section_vector():
            tile, result, spare = slot(vec(8, 64), 0), slot(vec(8, 64), 1), slot(vec(8, 64), 2)
            part, total = slot(vec(1, 64), 3), slot(vec(1, 64), 4)
            pl.expands(total, 0.0)
            for row in pl.range(0, x.shape[0], 8):
                rows = pl.min(8, x.shape[0] - row)
                if fills:
                    pl.expands(result, 0.0)
                pl.load(tile[:rows, :], x, [row, 0])
                compute(result, tile, spare, rows)
                pl.sum(part, result, spare, dim=1)
                pl.add(total, total, part)
            pl.store(out, total, [0, 0])

    x, out = ramp(19, 64), zeros(1, 64)
    finding = expect(found(kernel, x, out, 0), "uninitialized error", "pl.sum", "pl.store", fix="`result`")
    assert "stale bytes of `result`" in finding.sites[0].note
    assert_clean(kernel, x[:16], out, 0)
    assert_clean(kernel, x, out, 1)
    assert (out == 2 * x.sum(0)).all()


@pl.vector_function
def twice_in_a_row(out, values, rows):
    every = vf.create_mask()
    for row in pl.range(rows):
        lanes = vf.load_align(values, row * 64)
        vf.store_align(out + row * 64, lanes, every)
        vf.store_align(out + (rows + row) * 64, lanes, every)


def test_what_one_store_of_a_function_leaves_another_may_write():
    @pl.jit
    def kernel(x: Rows, out: Rows, summed: pl.DT_INT32):
        with pl.section_vector():
            tile, result, total = slot(vec(8, 64), 0), slot(vec(8, 64), 1), slot(vec(1, 64), 2)
            for row in pl.range(0, x.shape[0], 4):
                rows = pl.min(4, x.shape[0] - row)
                pl.load(tile[:rows, :], x, [row, 0])
                twice_in_a_row(result, tile, rows)
            pl.sum(total, result[:summed, :], tile, dim=1)
            pl.store(out, total, [0, 0])

    x, out = ramp(5, 64), zeros(1, 64)
    assert [each.kind for each in found(kernel, x, out, 3)] == ["uninitialized"]
    assert_clean(kernel, x, out, 2)
    assert (out == 2 * x[4:].sum(0)).all()


def test_a_running_sum_keeps_the_rows_that_a_tail_leaves_alone():
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tile, sums, spare = slot(vec(8, 64), 0), slot(vec(8, 64), 1), slot(vec(8, 64), 2)
            pl.load(sums, x, [0, 0])
            for row in pl.range(8, x.shape[0], 8):
                rows = pl.min(8, x.shape[0] - row)
                pl.load(tile[:rows, :], x, [row, 0])
                pl.add(spare[:rows, :], sums[:rows, :], tile[:rows, :])
                pl.move(sums[:rows, :], spare[:rows, :])
            pl.sum(tile[:1, :], sums, spare, dim=1)
            pl.store(out, tile[:1, :], [0, 0])

    x, out = ramp(27, 64), zeros(1, 64)
    assert_clean(kernel, x, out)
    assert (out == x.sum(0)).all()


def weighted(result, tile, other, rows):
    pl.mul(result[:rows, :], tile[:rows, :], other[:rows, :])


def in_two_steps(result, tile, other, rows):
    pl.neg(result[:rows, :], tile[:rows, :])
    pl.add(result[:rows, :], tile[:rows, :], tile[:rows, :])


@pytest.mark.parametrize("compute", [by_ops, by_function, weighted, in_two_steps])
@pytest.mark.parametrize("peels", [False, True])
def test_results_go_stale_whichever_line_made_them(compute, peels):
    @pl.jit
    def kernel(x: Rows, out: Rows, fills: pl.DT_INT32):
        with pl.section_vector():
            tiles = pl.make_tile_group(type=vec(8, 64), addrs=0, mutex_ids=[0, 5])
            result, other = slot(vec(8, 64), 1), slot(vec(8, 64), 2)
            part, total = slot(vec(1, 64), 3), slot(vec(1, 64), 4)
            pl.expands(total, 0.0)
            pl.expands(other, 2.0)
            if peels:
                tile = tiles.next()
                pl.load(tile, x, [0, 0])
                compute(result, tile, other, 8)
                pl.sum(total, result, other, dim=1)
            for row in pl.range(8 * peels, x.shape[0], 8):
                tile, rows = tiles.next(), pl.min(8, x.shape[0] - row)
                if fills:
                    pl.expands(result, 0.0)
                pl.load(tile[:rows, :], x, [row, 0])
                compute(result, tile, other, rows)
                pl.sum(part, result, other, dim=1)
                pl.add(total, total, part)
            pl.store(out, total, [0, 0])

    x, out = ramp(11, 64), zeros(1, 64)
    expect(found(kernel, x, out, 0), "uninitialized error", "pl.sum(part", "pl.store", fix="`result`")
    assert (out == 2 * (x.sum(0) + x[3:8].sum(0))).all()
    assert_clean(kernel, x, out, 1)
    assert (out == 2 * x.sum(0)).all()


@pytest.mark.parametrize("rest", ["halves", "other tensor", "constant", "zeros"])
def test_a_result_that_is_meant_to_outlast_a_narrower_one(rest):
    @pl.jit
    def kernel(x: Rows, bias: Rows, out: Rows):
        with pl.section_vector():
            first, tail, result = slot(vec(8, 64), 0), slot(vec(8, 64), 1), slot(vec(8, 64), 2)
            total = slot(vec(1, 64), 3)
            if rest == "constant":
                pl.expands(first, 5.0)
            else:
                pl.load(first, bias if rest == "other tensor" else x, [0, 0])
            pl.mul(result, first, 0.0 if rest == "zeros" else 1.0)
            pl.load(tail[:3, :], x, [8, 0])
            if rest == "zeros":
                pl.move(result[:3, :], tail[:3, :])
            else:
                pl.add(result[:3, :], first[:3, :], tail[:3, :])
            pl.sum(total, result, first, dim=1)
            pl.store(out, total, [0, 0])

    x, bias, out = ramp(11, 64), -ramp(8, 64), zeros(1, 64)
    assert_clean(kernel, x, bias, out)
    kept = {"halves": x[:8].sum(0), "other tensor": bias.sum(0), "constant": 40, "zeros": 0}[rest]
    assert (out == kept + x[8:].sum(0)).all()
