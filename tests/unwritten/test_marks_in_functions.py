"""Unwritten data in vector and SIMT functions, as an index, and on its way through global memory."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros

import jumar
import jumar.language as pl
from jumar import codegen
from jumar.language import Vf as vf

Row = pl.Tensor[[1, 64], pl.DT_FP32]
Indices = pl.Tensor[[1, 64], pl.DT_INT32]
ROW, INDICES = vec(1, 64), vec(1, 64, pl.DT_INT32)


def slot(kind, mutex):
    return pl.make_tile_group(type=kind, addrs=mutex * 0x4000, mutex_ids=[mutex]).current()


@pl.vector_function
def scale_and_sum(values, weights, count):
    every, live = vf.create_mask(), vf.update_mask(40)
    scales = vf.load_align(weights, 0)
    terms = vf.load_align(values, 0)
    total = vf.full(vf.reduce_sum(terms, vf.update_mask(count)), every)
    vf.store_align(values, vf.mul(total, scales, live), live)


def test_a_wrong_tail_mask_blames_its_own_load():
    @pl.jit
    def kernel(x: Row, out: pl.Tensor[[1, 40], pl.DT_FP32], count: pl.DT_INT32):
        with pl.section_vector():
            values, weights = slot(ROW, 0), slot(ROW, 1)
            pl.load(values[:, :40], x, [0, 0])
            pl.load(weights[:, :40], x, [0, 0])
            scale_and_sum(values, weights, count)
            pl.store(out, values[:, :40], [0, 0])

    x, out = ramp(1, 64), zeros(1, 40)
    expect(found(kernel, x, out, 41), "uninitialized error", "terms = ", "pl.store", fix="`values`")
    assert_clean(kernel, x, out, 40)
    assert (out == x[:, :40] * x[:, :40].sum()).all()


@pl.vector_function
def doubled_in_part(values, count, stored):
    kept = vf.move(vf.load_align(values, 0), vf.update_mask(count))
    vf.store_align(values, vf.add(kept, kept, vf.create_mask()), vf.update_mask(stored))


def test_the_lanes_that_a_move_leaves_in_a_new_register():
    @pl.jit
    def kernel(x: Row, count: pl.DT_INT32, stored: pl.DT_INT32):
        with pl.section_vector():
            values = slot(ROW, 0)
            pl.load(values, x, [0, 0])
            doubled_in_part(values, count, stored)
            pl.store(x, values, [0, 0])

    captured = found(kernel, ramp(1, 64), 40, 43)
    expect(captured, "uninitialized warning", "vf.move", "pl.store", says="3 elements", fix="vf.full")
    x = ramp(1, 64)
    assert_clean(kernel, x, 40, 40)
    assert (x == ramp(1, 64) * np.where(np.arange(64) < 40, 2, 1)).all()


@pl.vector_function
def through_scratch(values, scratch):
    every = vf.create_mask()
    vf.store_align(scratch, vf.adds(vf.load_align(values, 0), 1.0, every), every)
    vf.mem_bar()
    vf.store_align(values, vf.load_align(scratch, 0), every)


@pl.vector_function(mode="simt", max_threads=64)
def reverse(values, scratch):
    lane = pl.simt.thread_idx().x
    scratch[0, lane] = values[0, lane]
    pl.simt.syncthreads()
    values[0, lane] = scratch[0, 63 - lane]


def test_only_marked_data_costs_a_twin(monkeypatch):
    @pl.jit
    def kernel(x: Row, out: Row, count: pl.DT_INT32):
        with pl.section_vector():
            values = slot(ROW, 0)
            pl.load(values[:, :count], x, [0, 0])
            through_scratch(values, slot(ROW, 1))
            reverse[64](values, slot(ROW, 2))
            pl.store(out, values, [0, 0])

    twins, derive = [], codegen.twin_module
    monkeypatch.setattr(codegen, "twin_module", lambda name, *rest: twins.append(name) or derive(name, *rest))
    x, out = ramp(1, 64), zeros(1, 64)
    assert_clean(kernel, x, out, 64)
    assert not twins and (out == x[:, ::-1] + 1).all()
    says = ["3 elements", "`out[0, 0]`"]
    expect(found(kernel, x, out, 61), "uninitialized warning", "load_align(values", "pl.store", says=says)
    assert len(twins) == 3 and (out[:, 3:] == x[:, 60::-1] + 1).all()


def by_tile_op(out, values, indices):
    pl.gather(out, values, indices)


@pl.vector_function
def by_vector_function(out, values, indices):
    every = vf.create_mask()
    vf.store_align(
        out, vf.gather(values, vf.bit_cast(vf.load_align(indices, 0), dtype=pl.DT_UINT32), every), every
    )


@pl.vector_function(mode="simt", max_threads=64)
def looked_up(out, values, indices):
    index = indices[0, pl.simt.thread_idx().x]
    out[0, pl.simt.thread_idx().x] = values[0, index]


@pl.vector_function(mode="simt", max_threads=64)
def searched(out, values, indices):
    index = indices[0, pl.simt.thread_idx().x]
    for position in pl.range(index + 1):
        out[0, pl.simt.thread_idx().x] = values[0, position]


@pl.vector_function(mode="simt", max_threads=64)
def branched(out, values, indices):
    index = indices[0, pl.simt.thread_idx().x]
    out[0, pl.simt.thread_idx().x] = 0.0
    if index >= 0:
        out[0, pl.simt.thread_idx().x] = values[0, pl.simt.thread_idx().x]


def in_threads(function):
    def run(out, values, indices):
        function[64](out, values, indices)

    return run


@pytest.mark.parametrize(
    ("pick", "lines", "role"),
    [
        (by_tile_op, ["pl.gather"], "an index"),
        (by_vector_function, ["vf.gather"], "an index"),
        (in_threads(looked_up), ["index = ", "values[0, index]"], "an index"),
        (in_threads(searched), ["index = ", "pl.range"], "branch or loop"),
        (in_threads(branched), ["index = ", "if index"], "branch or loop"),
    ],
)
def test_it_must_not_steer(pick, lines, role):
    @pl.jit
    def kernel(x: Row, order: Indices, out: Row, count: pl.DT_INT32):
        with pl.section_vector():
            values, indices, result = slot(ROW, 0), slot(INDICES, 1), slot(ROW, 2)
            pl.load(values, x, [0, 0])
            pl.expands(result, 0.0)
            pl.load(indices[:, :count], order, [0, 0])
            pick(result, values, indices)
            pl.store(out, result, [0, 0])

    x, order, out = ramp(1, 64), ramp(1, 64, dtype=np.int32) - 1, zeros(1, 64)
    expect(found(kernel, x, order, out, 60), "uninitialized error", *lines, says=role, fix="`indices`")
    assert_clean(kernel, x, order, out, 64)
    assert (out == x).all()


@pl.vector_function(mode="simt", max_threads=64)
def clipped(out, values):
    lane = pl.simt.thread_idx().x
    out[0, lane] = 1.0 if values[0, lane] > 2.0 and values[0, lane] < 9.0 else 0.0


@pl.vector_function(mode="simt", max_threads=64)
def summed_by_warps(out, values):
    lane = pl.simt.thread_idx().x
    out[0, lane] = pl.simt.warp_reduce_add(values[0, lane])


@pytest.mark.parametrize(
    ("function", "verdict", "says"),
    [
        (clipped, "uninitialized warning", "24 elements"),
        (summed_by_warps, "uninitialized error", "32 elements"),
    ],
)
def test_a_choice_lets_padding_ride_along_and_a_warp_sum_does_not(function, verdict, says):
    @pl.jit
    def kernel(x: Row, out: Row, count: pl.DT_INT32):
        with pl.section_vector():
            values, result = slot(ROW, 0), slot(ROW, 1)
            pl.load(values[:, :count], x, [0, 0])
            function[64](result, values)
            pl.store(out, result, [0, 0])

    x, out = ramp(1, 64), zeros(1, 64)
    expect(found(kernel, x, out, 40), verdict, "values[0, lane]", "pl.store", says=says)
    assert_clean(kernel, x, out, 64)
    assert out.sum() == (6 if function is clipped else 32 * x.sum())


def test_padding_keeps_its_marks_through_global_memory():
    @pl.jit
    def accumulate(x: Row, workspace: Row):
        with pl.section_vector():
            tile = slot(ROW, 0)
            pl.load(tile[:, :40], x, [0, 0])
            pl.store(workspace, tile, [0, 0])
            pl.system.bar_mte3()
            pl.store(workspace, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)

    @pl.jit
    def peek(workspace: Row, out: Row, column: pl.DT_INT32):
        with pl.section_vector():
            tile = slot(ROW, 0)
            pl.load(tile, workspace, [0, 0])
            out[0, 0] = tile[0, column]

    workspace, out = jumar.empty((1, 64), np.float32), zeros(1, 64)
    assert_clean(accumulate, ramp(1, 64), workspace)
    assert_clean(peek, workspace, out, 39)
    assert out[0, 0] == 80
    expect(
        found(peek, workspace, out, 40),
        "uninitialized error",
        "pl.store(workspace",
        "pl.load",
        "tile[0, column]",
    )


def test_why_follows_threads_that_have_met_unwritten_data(capsys):
    @pl.jit(mode="simt", max_threads=64)
    def reverse(x: Row, out: Row):
        lane = pl.simt.thread_idx().x
        out[0, lane] = x[0, 63 - lane] * 2.0

    x = jumar.empty((1, 64), np.float32)
    x[0, :60] = 3
    with jumar.options(why=["out[0,9]"]):
        [finding] = found(reverse, x, zeros(1, 64), blocks=(1, 64))
    assert "4 elements" in finding.message and "x[0, 54] = 3.0" in capsys.readouterr().err


def test_a_scalar_from_new_global_memory():
    @pl.jit
    def peek(workspace: Row, out: Row, is_written: pl.DT_INT32):
        with pl.section_vector():
            if is_written:
                workspace[0, 3] = 7.0
            out[0, 0] = workspace[0, 3]

    workspace, out = jumar.empty((1, 64), np.float32), zeros(1, 64)
    captured = found(peek, workspace, out, 0)
    expect(captured, "uninitialized error", "jumar.empty", "= workspace[0, 3]", says="`workspace[0, 3]`")
    assert_clean(peek, workspace, out, 1)
    assert out[0, 0] == 7


def add_by_store(out, values):
    pl.store(out, values, [0, 0], atomic=pl.AtomicType.AtomicAdd)


@pl.vector_function(mode="simt", max_threads=64)
def add_by_threads(out, values):
    lane = pl.simt.thread_idx().x
    pl.simt.atomic_add(out, [0, lane], values[0, lane])


def add_in_threads(out, values):
    add_by_threads[64](out, values)


@pytest.mark.parametrize("add", [add_by_store, add_in_threads])
def test_atomic_sums_are_reductions_in_any_order(add):
    @pl.jit
    def kernel(x: Row, out: Row, first: pl.DT_INT32, second: pl.DT_INT32):
        with pl.section_vector():
            values = slot(ROW, 0)
            pl.load(values[:, : second if pl.get_block_idx() else first], x, [0, 0])
            add(out, values)

    x = ramp(1, 64)
    for counts in (40, 64), (64, 40):
        [finding] = found(kernel, x, zeros(1, 64), *counts, blocks=2)
        assert finding.is_error and "24 elements" in finding.message and "reduction" in finding.message
    [padding] = found(kernel, x, zeros(1, 64), 40, 40, blocks=2)
    assert not padding.is_error
    assert_clean(kernel, x, zeros(1, 64), 64, 64, blocks=2)
