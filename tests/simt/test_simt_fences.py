"""Blocks that hand data to each other through threadfence() and atomics."""

import numpy as np
import pytest
from helpers.verdicts import expect, found, vec
from thread_runner import findings_of, tensor

import jumar
import jumar.language as pl
from jumar.base import options

simt = pl.simt
BLOCKS, THREADS = 6, 64
COUNT = BLOCKS * THREADS
pytestmark = pytest.mark.unaudited
twins = pytest.mark.parametrize("faulty", [True, False])


@pytest.fixture(autouse=True, params=[{"threads": 1}, {"threads": 2}, {"schedule": "random:3"}], ids=str)
def schedule(request):
    with options.override(**request.param):
        yield


def ints(*shape):
    return np.zeros(shape, np.int32)


def judge(faulty, captured, *lines, **words):
    if faulty:
        expect(captured, "race error", *lines, alone=False, **words)
    else:
        assert not captured, "\n\n".join(map(str, captured))


@pytest.mark.parametrize("who_fences", ["all", "first"])
@pytest.mark.parametrize("fault", [None, "no barrier", "wrong ticket", "no fence", "fence too early"])
def test_the_last_block_sums_what_all_threads_wrote(who_fences, fault):
    last = 1 if fault == "wrong ticket" else BLOCKS - 1

    @pl.jit(mode="simt", max_threads=THREADS)
    def kernel(parts: tensor(COUNT), done: tensor(1), tickets: tensor(BLOCKS), out: tensor(1)):
        i, block = simt.thread_idx().x, simt.block_idx().x
        if fault == "fence too early":
            simt.threadfence()
        parts[block * THREADS + i] = block * THREADS + i
        if who_fences == "all" and fault not in ("no fence", "fence too early"):
            simt.threadfence()
        if fault != "no barrier":
            simt.syncthreads()
        if i == 0:
            if who_fences == "first" and fault not in ("no fence", "fence too early"):
                simt.threadfence()
            tickets[block] = simt.atomic_add(done, [0], 1)
        simt.syncthreads()
        if tickets[block] == last:
            for n in pl.range(i, COUNT, THREADS):
                simt.atomic_add(out, [0], parts[n])
            if i == 0 and not fault:
                done[0] = 0

    out = ints(1)
    captured = findings_of(kernel, BLOCKS, THREADS, ints(COUNT), ints(1), ints(BLOCKS), out)
    judge(fault, captured, "parts[block", "parts[n]")
    assert fault or out[0] == sum(range(COUNT))


@twins
def test_any_thread_that_has_fenced_may_signal(faulty):
    @pl.jit(mode="simt", max_threads=THREADS)
    def kernel(parts: tensor(COUNT), done: tensor(1), out: tensor(1)):
        i = simt.thread_idx().x
        parts[simt.block_idx().x * THREADS + i] = 2
        simt.syncthreads()
        if not faulty or i < 40:
            simt.threadfence()
        if i == 40 and simt.atomic_add(done, [0], 1) == BLOCKS - 1:
            for n in pl.range(COUNT):
                out[0] += parts[n]

    out = ints(1)
    judge(faulty, findings_of(kernel, BLOCKS, THREADS, ints(COUNT), ints(1), out), "= 2", "parts[n]")
    assert out[0] == 2 * COUNT


@twins
def test_a_flag_speaks_only_for_what_was_written_before_it(faulty):
    @pl.jit(mode="simt", max_threads=1)
    def kernel(data: tensor(4), ready: tensor(1), out: tensor(4)):
        for step in pl.range(4):
            if simt.block_idx().x == 0:
                if not faulty:
                    data[step] = step + 5
                simt.threadfence()
                simt.atomic_add(ready, [0], 1)
                if faulty:
                    data[step] = step + 7
            else:
                while simt.atomic_add(ready, [0], 0) <= step:
                    simt.nop(16)
                out[step] = data[step]

    out = ints(4)
    captured = findings_of(kernel, 2, 1, ints(4), ints(1), out)
    judge(faulty, captured, "step + 7", "out[step]", says="of block 1", fix="threadfence")
    assert faulty or out.tolist() == [5, 6, 7, 8]


@twins
def test_a_chain_of_blocks_must_each_wait_on_the_right_flag(faulty):
    @pl.jit(mode="simt", max_threads=1)
    def kernel(sums: tensor(BLOCKS), ready: tensor(BLOCKS)):
        block, before = simt.block_idx().x, simt.cast(0, pl.DT_INT32)
        if block > 0:
            while simt.atomic_add(ready, [0 if faulty else block - 1], 0) == 0:
                pass
            before = sums[block - 1]
        sums[block] = before + block
        simt.threadfence()
        simt.atomic_exch(ready, [block], 1)

    sums = ints(BLOCKS)
    judge(faulty, findings_of(kernel, BLOCKS, 1, sums, ints(BLOCKS)), "sums[block - 1]", "before + block")
    assert faulty or sums.tolist() == np.cumsum(range(BLOCKS)).tolist()


@twins
def test_a_lock_guards_a_plain_update(faulty):
    @pl.jit(mode="simt", max_threads=1)
    def kernel(locks: tensor(2), total: tensor(1)):
        lock = simt.block_idx().x % 2 if faulty else 0
        while simt.atomic_cas(locks, [lock], 0, 1) != 0:
            pass
        total[0] += 1
        simt.threadfence()
        simt.atomic_exch(locks, [lock], 0)

    total = ints(1)
    judge(faulty, findings_of(kernel, BLOCKS, 1, ints(2), total), "+= 1")
    assert faulty or total[0] == BLOCKS


@twins
def test_one_block_clears_what_the_others_add_to(faulty):
    @pl.jit(mode="simt", max_threads=THREADS)
    def kernel(bins: tensor(THREADS), ready: tensor(1)):
        i = simt.thread_idx().x
        if simt.block_idx().x == 0:
            bins[i] = 0
            simt.syncthreads()
            if i == 0:
                simt.threadfence()
                simt.atomic_exch(ready, [0], 1)
        if i == 0:
            while simt.atomic_add(ready, [0], 0) == 0:
                pass
        if not faulty:
            simt.syncthreads()
        simt.atomic_add(bins, [i], 1)

    bins = ints(THREADS) + 9
    judge(faulty, findings_of(kernel, BLOCKS, THREADS, bins, ints(1)), "bins[i] = 0", "atomic_add(bins")
    assert faulty or (bins == BLOCKS).all()


@twins
def test_the_last_block_reads_a_histogram(faulty):
    @pl.jit(mode="simt", max_threads=THREADS)
    def kernel(x: tensor(COUNT), bins: tensor(8), done: tensor(1), out: tensor(8)):
        i = simt.thread_idx().x
        simt.atomic_add(bins, [x[simt.block_idx().x * THREADS + i]], 1)
        if not faulty:
            simt.syncthreads()
        if i < 32:
            ticket = simt.cast(0, pl.DT_INT32)
            if i == 0:
                simt.threadfence()
                ticket = simt.atomic_add(done, [0], 1)
            if simt.warp_shfl(ticket, 0) == BLOCKS - 1 and i < 8:
                out[i] = bins[i]

    x, out = np.random.default_rng(0).integers(8, size=COUNT, dtype=np.int32), ints(8)
    judge(faulty, findings_of(kernel, BLOCKS, THREADS, x, ints(8), ints(1), out), "atomic_add(bins", "out[i]")
    assert faulty or out.tolist() == np.bincount(x).tolist()


@twins
def test_writing_signalling_and_reading_in_functions_of_their_own(faulty):
    @pl.vector_function(mode="simt", max_threads=8)
    def write(parts):
        parts[simt.block_idx().x, simt.thread_idx().x] = simt.block_idx().x

    @pl.vector_function(mode="simt", max_threads=1)
    def signal(done, ticket):
        simt.threadfence()
        ticket[0, 0] = simt.atomic_add(done, [0], 1)

    @pl.vector_function(mode="simt", max_threads=8)
    def gather(parts, ticket, out):
        if ticket[0, 0] == (0 if faulty else BLOCKS - 1):
            for block in pl.range(BLOCKS):
                simt.atomic_add(out, [0], parts[block, simt.thread_idx().x])

    @pl.jit
    def kernel(parts: tensor(BLOCKS, 8), done: tensor(1), out: tensor(1)):
        with pl.section_vector():
            ticket = pl.make_tile(vec(1, 8, pl.DT_INT32), addr=0)
            write[8](parts)
            signal[1](done, ticket)
            gather[8](parts, ticket, out)

    out = ints(1)
    captured = found(kernel, ints(BLOCKS, 8), ints(1), out, blocks=BLOCKS)
    judge(faulty, captured, "= simt.block_idx().x", "atomic_add(out")
    assert faulty or out[0] == 8 * sum(range(BLOCKS))


def test_too_much_to_follow_is_an_error():
    size = 2**15

    @pl.jit(mode="simt", max_threads=1)
    def kernel(x: tensor(size), done: tensor(1)):
        for n in pl.range(simt.block_idx().x * size // 2, (simt.block_idx().x + 1) * size // 2):
            x[n] = 1
        simt.threadfence()
        if simt.atomic_add(done, [0], 1) == 1:
            done[0] = x[0]

    assert not findings_of(kernel, 2, 1, ints(size), ints(1))
    with jumar.options(check_memory=1):
        (finding,) = findings_of(kernel, 2, 1, ints(size), ints(1))
    assert finding.is_error and "--check-memory" in finding.hint


@twins
def test_a_grid_barrier_orders_what_no_fence_does(faulty):
    @pl.jit(mode="simt", max_threads=1)
    def kernel(x: tensor(BLOCKS), count: tensor(1), out: tensor(BLOCKS)):
        block = simt.block_idx().x
        for turn in pl.range(2):
            simt.threadfence()
            simt.atomic_add(count, [0], 1)
            x[block] = block + turn
            if not faulty:
                simt.this_grid().sync()
            out[block] = x[BLOCKS - 1 - block]
            simt.this_grid().sync()

    out = ints(BLOCKS)
    judge(faulty, findings_of(kernel, BLOCKS, 1, ints(BLOCKS), ints(1), out), "block + turn", "out[block]")
    assert faulty or out.tolist() == list(range(BLOCKS, 0, -1))


@twins
def test_a_handover_between_arguments_that_share_memory_in_different_widths(faulty):
    @pl.jit(mode="simt", max_threads=1)
    def kernel(words: tensor(2), parts: tensor(8, dtype=pl.DT_UINT8), ready: tensor(1), out: tensor(1)):
        if simt.block_idx().x == 0:
            if not faulty:
                words[1] = 0x0700
        for step in pl.range(1):
            if simt.block_idx().x == 0:
                simt.threadfence()
                simt.atomic_add(ready, [0], 1)
                if faulty:
                    words[1] = 0x0900
            else:
                while simt.atomic_add(ready, [0], 0) <= step:
                    simt.nop(16)
                out[0] = simt.cast(parts[5], pl.DT_INT32)

    words, out = ints(2), ints(1)
    judge(faulty, findings_of(kernel, 2, 1, words, words.view(np.uint8), ints(1), out), "0x0900", "parts[5]")
    assert faulty or out[0] == 7
