"""Faulty SIMT code beside its fixed twin."""

import _thread
import threading

import numpy as np
import pytest
from helpers.verdicts import MTE2, MTE3, V, expect, flag, found, order, vec
from thread_runner import findings_of, run_clean, tensor

import jumar.language as pl
from jumar.base import options
from jumar.base.errors import RuntimeFailure

simt = pl.simt
twins = pytest.mark.parametrize("faulty", [True, False])


def ints(*shape):
    return np.zeros(shape, np.int32)


def judge(faulty, captured, *verdict, **words):
    if faulty:
        expect(captured, *verdict, **words)
    else:
        assert not captured, "\n\n".join(map(str, captured))


@twins
@pytest.mark.parametrize("shift", [1, 63])
def test_reading_what_a_neighbour_writes(faulty, shift):
    @pl.vector_function(mode="simt", max_threads=64)
    def rotate(shared, out):
        i = simt.linear_thread_idx()
        shared[0, i] = i - 1
        if not faulty:
            simt.syncthreads()
        out[i] = shared[0, (i + shift) % 64]

    @pl.jit
    def kernel(out: tensor(64)):
        with pl.section_vector():
            rotate[64](pl.make_tile(vec(1, 64, pl.DT_INT32), addr=0), out)

    out = ints(64)
    captured = found(kernel, out)
    if faulty:
        words = {"says": ["`shared`", "of the same block"], "fix": "pl.simt.syncthreads()", "alone": False}
        expect(captured, "race error", "= i - 1", "out[i] =", **words)
    else:
        assert not captured and out.tolist() == [(i + shift) % 64 - 1 for i in range(64)]


@twins
def test_a_counter_that_is_not_atomic(faulty):
    @pl.jit(mode="simt", max_threads=8)
    def kernel(count: tensor(4)):
        if faulty:
            count[3] += 1
        else:
            simt.atomic_add(count, [3], 1)

    says = "Thread 1 reads element 3 of `count`, which thread 0 of the same block writes"
    judge(faulty, findings_of(kernel, 1, 8, ints(4)), "race error", "+= 1", says=says, fix="atomic_add")


@twins
def test_clearing_a_counter_while_others_add_to_it(faulty):
    @pl.jit(mode="simt", max_threads=64)
    def kernel(count: tensor(1)):
        if simt.linear_thread_idx() == 0:
            count[0] = 0
        if not faulty:
            simt.syncthreads()
        simt.atomic_add(count, [0], 1)

    judge(faulty, findings_of(kernel, 1, 64, ints(1)), "race error", "= 0", "atomic_add", says="atomically")


@twins
@pytest.mark.parametrize(("grid", "block", "who"), [(1, 64, "same block"), (8, 1, "two blocks")])
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.unaudited
def test_only_equal_writes_to_one_element_are_excused(faulty, grid, block, who, threads):
    @pl.jit(mode="simt", max_threads=64)
    def kernel(out: tensor(1)):
        out[0] = simt.this_grid().thread_rank() // 4 if faulty else 7

    with options.override(threads=threads):
        judge(faulty, findings_of(kernel, grid, block, ints(1)), "race error", "out[0]", says=who)


@twins
def test_a_loop_needs_a_barrier_after_its_reads_too(faulty):
    @pl.jit(mode="simt", max_threads=64)
    def prefix_sums(x: tensor(64)):
        i, step = simt.linear_thread_idx(), 1
        while step < 64:
            left = x[i - step] if i >= step else simt.cast(0, pl.DT_INT32)
            if not faulty:
                simt.syncthreads()
            x[i] += left
            simt.syncthreads()
            step *= 2

    x = np.arange(64, dtype=np.int32)
    judge(faulty, findings_of(prefix_sums, 1, 64, x), "race error", "left =", "+= left")
    assert faulty or x.tolist() == np.cumsum(np.arange(64)).tolist()


@twins
def test_a_warp_orders_only_its_own_lanes(faulty):
    @pl.jit(mode="simt", max_threads=64)
    def kernel(x: tensor(64), out: tensor(64)):
        i = simt.linear_thread_idx()
        x[i] = i
        simt.tiled_partition(simt.this_thread_block(), 32).sync()
        out[i] = x[i ^ (32 if faulty else 31)]

    judge(faulty, findings_of(kernel, 1, 64, ints(64), ints(64)), "race error", "x[i] =", "out[i]")


@twins
def test_views_of_different_widths(faulty):
    @pl.vector_function(mode="simt", max_threads=2)
    def mixed(words, raw):
        if simt.linear_thread_idx() == 0:
            words[0] = 0x01020304
        else:
            raw[3 if faulty else 4] = 9

    @pl.jit
    def kernel(x: pl.Ptr[pl.DT_INT32]):
        with pl.section_vector():
            mixed[2](pl.make_tensor(x, [2], [1]), pl.make_tensor(x, [8], [1], dtype=pl.DT_UINT8))

    judge(faulty, found(kernel, ints(2)), "race error", "words[0]", "raw[3")


@twins
@pytest.mark.parametrize(("grid", "block"), [(1, 100), (6, 1)])
def test_the_last_to_finish_may_read_what_was_fenced(faulty, grid, block):
    count, fence = grid * block, simt.threadfence if grid > 1 else simt.threadfence_block

    @pl.jit(mode="simt", max_threads=100)
    def kernel(parts: tensor(count), done: tensor(1), out: tensor(1)):
        i = simt.this_grid().thread_rank()
        parts[i] = i
        simt.nop(4)
        if not faulty:
            fence()
        if simt.atomic_add(done, [0], 1) == count - 1:
            for n in pl.range(count):
                out[0] += parts[n]
            if not faulty:
                done[0] = 0

    out = ints(1)
    judge(
        faulty,
        findings_of(kernel, grid, block, ints(count), ints(1), out),
        "race error",
        "parts[i]",
        "parts[n]",
    )
    assert out[0] == sum(range(count))


def test_a_block_fence_does_not_reach_other_blocks():
    @pl.jit(mode="simt", max_threads=1)
    def kernel(x: tensor(2), done: tensor(1), out: tensor(1)):
        i = simt.block_idx().x
        x[i] = 1
        simt.threadfence_block()
        if simt.atomic_add(done, [0], 1) == 1:
            out[0] = x[1 - i]

    expect(
        findings_of(kernel, 2, 1, ints(2), ints(1), ints(1)),
        "race error",
        "x[i]",
        "out[0]",
        says="two blocks",
    )


@pytest.mark.parametrize(("grid", "block"), [(1, 40), (3, 1)])
def test_threads_may_wait_for_later_ones(grid, block):
    count = grid * block

    @pl.jit(mode="simt", max_threads=40)
    def backward(turn: tensor(1), log: tensor(1)):
        i = simt.this_grid().thread_rank()
        while simt.atomic_add(turn, [0], 0) + i != count - 1:
            pass
        log[0] = log[0] * 3 % 1000 + i
        simt.threadfence()
        simt.atomic_add(turn, [0], 1)

    log, expected = ints(1), 0
    run_clean(backward, grid, block, ints(1), log)
    for i in reversed(range(count)):
        expected = expected * 3 % 1000 + i
    assert log[0] == expected


@twins
def test_a_barrier_of_the_whole_grid(faulty):
    @pl.jit(mode="simt", max_threads=8)
    def kernel(x: tensor(32), out: tensor(32)):
        grid = simt.this_grid()
        i = grid.thread_rank()
        x[i] = i
        (simt.this_thread_block() if faulty else grid).sync()
        out[i] = x[31 - i]

    out = ints(32)
    judge(
        faulty, findings_of(kernel, 4, 8, ints(32), out), "race error", "x[i] =", "out[i]", says="two blocks"
    )
    assert faulty or out.tolist() == list(range(31, -1, -1))


def test_a_grid_barrier_of_more_blocks_than_cores_hangs():
    @pl.jit(mode="simt", max_threads=1)
    def kernel():
        simt.this_grid().sync()

    with pytest.raises(RuntimeFailure, match="hangs"):
        findings_of(kernel, 65, 1)


@twins
def test_a_thread_that_returns_before_a_barrier(faulty):
    @pl.jit(mode="simt", max_threads=64)
    def kernel():
        if faulty and simt.linear_thread_idx() >= 40:
            return
        simt.syncthreads()

    judge(faulty, findings_of(kernel, 1, 64), "misuse error", "syncthreads", says="thread 40 ends")


def test_threads_at_different_barriers():
    @pl.jit(mode="simt", max_threads=64)
    def kernel():
        if simt.linear_thread_idx() < 32:
            simt.syncthreads()
        else:
            simt.this_thread_block().sync()

    expect(findings_of(kernel, 1, 64), "misuse error", "syncthreads", ".sync()", says="Threads 0 and 32")


@twins
@pytest.mark.parametrize("missing", [(MTE2, V), (V, MTE3)])
def test_a_transfer_must_be_ordered_with_the_threads(faulty, missing):
    @pl.vector_function(mode="simt", max_threads=64)
    def double(tile):
        i = simt.linear_thread_idx()
        tile[0, i] = tile[0, i] * 2

    @pl.jit
    def kernel(x: tensor(1, 64), out: tensor(1, 64)):
        tile = pl.make_tile(vec(1, 64, pl.DT_INT32), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            if not faulty or missing != (MTE2, V):
                order(MTE2, V)
            double[64](tile)
            if not faulty or missing != (V, MTE3):
                order(V, MTE3)
            pl.store(out, tile, [0, 0])

    transfer = "pl.load" if missing == (MTE2, V) else "pl.store"
    captured = found(kernel, ints(1, 64), ints(1, 64))
    judge(faulty, captured, "race error", transfer, "* 2", fix=flag(*missing), alone=False)


@twins
def test_blocks_may_interleave_their_elements(faulty):
    @pl.jit(mode="simt", max_threads=16)
    def kernel(out: tensor(4096)):
        for i in pl.range(simt.thread_idx().x * 4 + simt.block_idx().x, 4096, 63 if faulty else 64):
            out[i] = simt.block_idx().x

    judge(faulty, findings_of(kernel, 4, 16, ints(4096)), "race error", "out[i]", says="two blocks")


@pytest.mark.parametrize("column", [8, -1, 10**9, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("check", ["error", pytest.param("off", marks=pytest.mark.unaudited)])
def test_an_index_outside_its_dimension_is_found_and_confined(column, check):
    @pl.vector_function(mode="simt", max_threads=1)
    def poke(target, column):
        target[0, column] = 5
        simt.atomic_add(target, [0, column], target[0, column])

    @pl.jit
    def kernel(x: tensor(1, 8), column: pl.DT_INT64):
        with pl.section_vector():
            poke[1](x, column)
            poke[1](pl.make_tile(vec(1, 8, pl.DT_INT32), addr=0), column)

    backing = bytearray(96)
    x = np.frombuffer(memoryview(backing)[32:64], np.int32).reshape(1, 8)
    with options.override(check=check):
        captured = found(kernel, x, column)
    assert {finding.kind for finding in captured} == {"out-of-bounds"}
    assert f"The index {column} is outside dimension 1 of `target`" in captured[0].message
    assert not any(backing)


@twins
def test_storing_what_nothing_wrote(faulty):
    @pl.vector_function(mode="simt", max_threads=8)
    def copy(tile, out):
        i = simt.linear_thread_idx()
        if i < (4 if faulty else 8):
            tile[0, i] = -1 if i == 0 else 3
        out[i] = tile[0, i]

    @pl.jit
    def kernel(out: tensor(8)):
        with pl.section_vector():
            copy[8](pl.make_tile(vec(1, 8, pl.DT_INT32), addr=0), out)

    judge(faulty, found(kernel, ints(8)), "uninitialized warning", "out[i]")


@pytest.mark.parametrize("cleared_by", [None, "threads", "exchange", "tile op"])
def test_atomics_on_bins_that_nothing_cleared(cleared_by):
    @pl.vector_function(mode="simt", max_threads=64)
    def count(bins, out):
        i = simt.linear_thread_idx()
        if i < 8 and cleared_by == "threads":
            bins[0, i] = 0
        if i < 8 and cleared_by == "exchange":
            simt.atomic_exch(bins, [0, i], 0)
        simt.syncthreads()
        simt.atomic_add(bins, [0, i % 8], 1)
        simt.syncthreads()
        if i < 8:
            out[i] = bins[0, i]

    @pl.jit
    def kernel(out: tensor(8)):
        with pl.section_vector():
            bins = pl.make_tile(vec(1, 8, pl.DT_INT32), addr=0)
            if cleared_by == "tile op":
                pl.expands(bins, 0)
            count[64](bins, out)

    out = ints(8)
    judge(not cleared_by, found(kernel, out), "uninitialized error", "atomic_add", fix="make V wait")
    assert not cleared_by or (out == 8).all()


@pl.jit(mode="simt", max_threads=64)
def endless(x: tensor(1)):
    while x[0] == 0:
        simt.syncthreads()
        simt.warp_active_mask()


@pytest.mark.unaudited
def test_a_timeout_ends_an_endless_thread_and_names_its_loop():
    with options.override(timeout=0.1), pytest.raises(RuntimeFailure, match=r"while x\[0\] == 0"):
        findings_of(endless, 2, 64, ints(1))
    run_clean(endless, 2, 64, ints(1) + 1)


@pytest.mark.unaudited
def test_ctrl_c_ends_an_endless_thread():
    run_clean(endless, 1, 1, ints(1) + 1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        endless[2, 64](ints(1))
