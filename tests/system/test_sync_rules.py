"""What `pl.system` rejects, and its misuse at run time."""

import numpy as np
import pytest
from helpers.verdicts import (
    MTE1,
    MTE2,
    MTE3,
    M,
    S,
    V,
    assert_clean,
    assert_only_older,
    expect,
    found,
    found_in_hang,
    ramp,
    vec,
    zeros,
)

import jumar.language as pl
from jumar.base import errors

Integers = pl.Tensor[[pl.DYNAMIC, 16], pl.DT_INT32]
ROW = vec(1, 16, pl.DT_INT32)
VECTORS = pl.SyncCoreType.AIV_ONLY
Mode = pl.CrossCoreSyncMode


@pytest.mark.parametrize(
    ("on_cube", "setter", "waiter", "id", "error", "words"),
    [
        (False, MTE2, V, 8, errors.OutOfRange, r"\[0, 7\]"),
        (False, MTE2, V, 0.5, errors.InvalidType, "integer"),
        (False, MTE2, MTE2, 0, errors.InvalidOperation, "bar_mte2"),
        (False, pl.PipeType.ALL, V, 0, errors.InvalidArgument, "concrete pipe"),
        (False, MTE2, MTE1, 0, errors.InvalidOperation, "section_cube"),
        (False, "V", MTE3, 0, errors.InvalidArgument, "PipeType"),
        (True, S, M, 0, errors.NotSupported, "from S to M"),
    ],
)
def test_bad_flags_are_rejected(on_cube, setter, waiter, id, error, words):
    @pl.jit
    def vector():
        with pl.section_vector():
            pl.system.sync_src(set_pipe=setter, wait_pipe=waiter, event_id=id)

    @pl.jit
    def cube():
        with pl.section_cube():
            pl.system.sync_src(set_pipe=setter, wait_pipe=waiter, event_id=id)

    with pytest.raises(error, match=words):
        (cube if on_cube else vector)[1]()


@pytest.mark.parametrize(
    ("pipe", "id", "mode", "error"),
    [(V, 16, Mode.INTRA_BLOCK, errors.OutOfRange), (S, 0, Mode.INTER_BLOCK, errors.NotSupported)],
)
def test_bad_events_are_rejected(pipe, id, mode, error):
    @pl.jit
    def kernel():
        with pl.section_vector():
            pl.system.set_cross_core(pipe=pipe, event_id=id, sync_mode=mode)

    with pytest.raises(error):
        kernel[1]()


@pl.jit
def flags(sets: pl.DT_INT32, waits: pl.DT_INT32, id: pl.DT_INT32):
    with pl.section_vector():
        for _ in pl.range(sets):
            pl.system.sync_src(set_pipe=MTE2, wait_pipe=V, event_id=id)
        for _ in pl.range(waits):
            pl.system.sync_dst(set_pipe=MTE2, wait_pipe=V, event_id=id)


def test_sets_and_waits_must_pair_up():
    assert_clean(flags, 1, 1, 7)
    expect(found(flags, 1, 0, 3), "misuse warning", "sync_src", says="still set", fix="V, event_id=3)")
    expect(found(flags, 2, 2, 3), "misuse error", "sync_src", says="set twice")
    expect(
        found_in_hang(flags, 1, 2, 3),
        "deadlock error",
        "sync_dst",
        says="1 set against 2 waits",
        fix="sync_src",
    )
    expect(found(flags, 1, 0, 8), "misuse error", "sync_src", says="id 8", fix="0 to 7")


def test_locks_and_unlocks_must_pair_up():
    @pl.jit
    def locking(locks: pl.DT_INT32, unlocks: pl.DT_INT32, id: pl.DT_INT32):
        with pl.section_vector():
            for _ in pl.range(locks):
                pl.system.mutex_lock(pipe=V, mutex_id=id)
            for _ in pl.range(unlocks):
                pl.system.mutex_unlock(pipe=V, mutex_id=id)

    assert_clean(locking, 1, 1, 31)
    expect(found(locking, 1, 0, 2), "misuse error", "mutex_lock", says="never unlocked", fix="mutex_unlock")
    expect(found(locking, 0, 1, 2), "misuse error", "mutex_unlock", says="not locked", fix="mutex_lock")
    expect(found(locking, 1, 0, 32), "misuse error", "mutex_lock", says="id 32")
    expect(found_in_hang(locking, 2, 2, 2), "misuse error", "mutex_lock", says="locked again", alone=False)


def test_manual_mutexes_order_two_pipes():
    @pl.jit(auto_mutex=False)
    def copy(x: Integers, out: Integers):
        with pl.section_vector():
            tile = pl.make_tile(ROW, addr=0)
            for row in pl.range(x.shape[0]):
                pl.system.mutex_lock(pipe=MTE2, mutex_id=4)
                pl.load(tile, x, [row, 0])
                pl.system.mutex_unlock(pipe=MTE2, mutex_id=4)
                pl.system.mutex_lock(pipe=MTE3, mutex_id=4)
                pl.store(out, tile, [row, 0])
                pl.system.mutex_unlock(pipe=MTE3, mutex_id=4)

    x, out = ramp(5, 16, dtype=np.int32), zeros(5, 16, dtype=np.int32)
    assert_clean(copy, x, out)
    np.testing.assert_array_equal(out, x)


def test_sync_all_needs_every_core():
    @pl.jit
    def meet(absent: pl.DT_INT32):
        with pl.section_vector():
            if pl.get_block_idx() != absent:
                pl.system.sync_all(core_type=VECTORS)

    assert_clean(meet, -1, blocks=4)
    says = ["AIV2", "3 of 4 cores"]
    expect(found_in_hang(meet, 2, blocks=4), "deadlock error", "sync_all", says=says, fix="equally often")
    expect(
        found_in_hang(meet, -1, blocks=65), "deadlock error", "sync_all", fix="no more blocks", alone=False
    )


def test_a_soft_sync_all_takes_only_the_cores_in_use():
    @pl.jit
    def meet(workspace: Integers):
        with pl.section_vector():
            if pl.get_block_idx() < 2:
                pl.system.sync_all(
                    [workspace, pl.make_tile(ROW, addr=0), 2], core_type=VECTORS, mode=pl.SyncAllMode.SOFT
                )

    assert_only_older(found(meet, zeros(4, 16, dtype=np.int32), blocks=4), "sync_all")


def test_a_scalar_write_needs_dcci_before_another_core_reads_it():
    def make(flushed_row):
        @pl.jit
        def hand_over(shared: Integers, out: Integers):
            with pl.section_vector():
                if pl.get_block_idx() == 0:
                    shared[1, 0] = 42
                    pl.system.dcci(shared, [flushed_row, 0], cache_line=pl.CacheLine.SINGLE_CACHE_LINE)
                pl.system.sync_all(core_type=VECTORS)
                if pl.get_block_idx() == 1:
                    out[0, 0] = shared[1, 0]

        return hand_over

    shared, out = zeros(4, 16, dtype=np.int32), zeros(1, 16, dtype=np.int32)
    captured = found(make(3), shared, out, blocks=2)
    expect(captured, "race error", "= 42", "out[0, 0]", says="`shared[1, 0]`", fix="pl.system.dcci(shared)")
    assert_clean(make(1), shared, out, blocks=2)
    assert out[0, 0] == 42


def test_a_delay_shows_on_the_clock_and_hints_change_nothing():
    @pl.jit
    def timed(out: Integers):
        with pl.section_vector():
            pl.system.wait_pre_task_end()
            pl.system.icache_preload(7)
            start = pl.get_cycle()
            pl.system.nop(5000)
            pl.mark_stamp(V, 1)
            out[0, 0] = pl.get_cycle() - start
            pl.system.dsb(scope=pl.MemDsb.DDR)
            pl.system.set_next_task_start()

    out = zeros(1, 16, dtype=np.int32)
    assert_clean(timed, out)
    assert 5000 <= out[0, 0] < 6000
