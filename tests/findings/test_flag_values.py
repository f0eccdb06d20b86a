"""A poll hears of a write only if the flag's value tells it that the write has happened."""

from itertools import product

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, vec, zeros

import jumar
import jumar.language as pl

Rows, Flags = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32], pl.Tensor[[2, 16], pl.DT_INT32]
SCHEDULES = [{"threads": 1}, {"threads": 2}, *({"schedule_seed": seed} for seed in range(4))]
POLLS, SIGNALS = ["scalar", "load", "atomic"], ["scalar", "store", "atomic"]
# Where atomics change a tensor, an atomic load races with plain writes to it.
CLEARINGS = [
    (poll, clear, signal)
    for poll, clear, signal in product(POLLS, [*SIGNALS, "fill"], SIGNALS)
    if not poll == clear == "atomic" != signal
]


def row_and_word():
    """Above the row that init_output uses."""
    row = pl.make_tile_group(type=vec(1, 64), addrs=0x4000, mutex_ids=[0]).current()
    word = pl.make_tile_group(type=vec(1, 16, pl.DT_INT32), addrs=0x5000, mutex_ids=[1]).current()
    return row, word


def put(how, flags, word, line, value):
    if how == "store":
        pl.expands(word, value)
        pl.store(flags, word, [line, 0])
    elif how == "atomic":
        pl.atomic_store(flags, 16 * line, pl.astype(value, pl.DT_INT32))
    elif how == "fill":
        pl.init_output(flags, size=32, value=0)
    else:
        flags[line, 0] = value
        pl.system.dcci(flags)
    pl.system.bar_all()


def wait(how, flags, word, line, value):
    if how == "atomic":
        while pl.atomic_load(flags, 16 * line) != value:
            pl.system.nop(16)
    elif how == "load":
        pl.load(word, flags, [line, 0])
        while word[0, 0] != value:
            pl.load(word, flags, [line, 0])
    else:
        pl.system.dcci(flags)
        while flags[line, 0] != value:
            pl.system.dcci(flags)


def handing_over(poll, signal, clear=None, meets=False):
    @pl.jit
    def kernel(rows: Rows, flags: Flags):
        with pl.section_vector():
            row, word = row_and_word()
            if clear is not None and pl.get_block_idx() == 0:
                put(clear, flags, word, 0, 0)
            if meets:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            if pl.get_block_idx() == 0:
                pl.expands(row, 7.0)
                pl.store(rows, row, [0, 0])
                pl.system.bar_all()
                put(signal, flags, word, 0, 1)
            else:
                wait(poll, flags, word, 0, 1)
                pl.load(row, rows, [0, 0])
                pl.store(rows, row, [1, 0])

    return kernel


def launch(kernel, flag, options):
    rows = zeros(2, 64)
    with jumar.options(**options):
        return found(kernel, rows, np.full((2, 16), flag, np.int32), blocks=2), rows[1, 0]


@pytest.mark.parametrize(("poll", "signal"), list(product(POLLS, SIGNALS)))
def test_a_flag_that_the_last_launch_left_set(poll, signal):
    kernel = handing_over(poll, signal)
    for options in SCHEDULES:
        assert launch(kernel, 0, options) == ([], 7)
        assert launch(kernel, 5, options) == ([], 7)
        expect(
            launch(kernel, 1, options)[0],
            "race error",
            "pl.store(rows, row, [0",
            "pl.load(row",
            fix="each launch",
        )


@pytest.mark.parametrize(("poll", "clear", "signal"), CLEARINGS)
def test_clearing_it_helps_only_before_a_barrier(poll, clear, signal):
    right, hasty = (handing_over(poll, signal, clear, meets) for meets in (True, False))
    for options, left in product(SCHEDULES, (1, -1)):
        assert launch(right, left, options) == ([], 7)
    left = zeros(2, 16, dtype=np.int32)
    assert_clean(right, zeros(2, 64), left, blocks=2)
    for options in SCHEDULES:
        assert {each.kind for each in launch(hasty, left, options)[0] if each.is_error} == {"race"}


@pytest.mark.parametrize("meets", [True, False])
def test_a_counter_is_reset_only_when_nobody_polls_it(meets):
    @pl.jit
    def kernel(rows: Rows, flags: Flags):
        with pl.section_vector():
            pl.atomic_add(flags, 0, 1)
            while pl.atomic_load(flags, 0) < 2:
                pass
            if meets:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            if pl.get_block_idx() == 0:
                put("scalar", flags, None, 0, 0)

    captured = launch(kernel, 0, {"threads": 1})[0]
    assert [each.kind for each in captured] == ["race"] * (not meets)


@pytest.mark.parametrize(("poll", "signal"), list(product(POLLS, SIGNALS)))
def test_a_flag_may_come_back_to_its_first_value(poll, signal):
    @pl.jit
    def kernel(rows: Rows, flags: Flags):
        with pl.section_vector():
            row, word = row_and_word()
            for step in pl.range(1, 3):
                if pl.get_block_idx() == 0:
                    pl.expands(row, step)
                    pl.store(rows, row, [0, 0])
                    pl.system.bar_all()
                    put(signal, flags, word, 0, step)
                    wait(poll, flags, word, 1, step)
                else:
                    wait(poll, flags, word, 0, step)
                    pl.load(row, rows, [0, 0])
                    pl.store(rows, row, [1, 0])
                    pl.system.bar_all()
                    put(signal, flags, word, 1, step)

    for options in SCHEDULES:
        assert launch(kernel, 2, options) == ([], 2)


@pytest.mark.parametrize("blocks", [2, 5])
@pytest.mark.parametrize("signal", ["add", "scalar", "store"])
def test_any_old_value_that_ends_the_wait(signal, blocks):
    @pl.jit
    def kernel(rows: Rows, flags: Flags):
        with pl.section_vector():
            row, word = row_and_word()
            if pl.get_block_idx() == 0:
                pl.expands(row, 7.0)
                pl.store(rows, row, [0, 0])
                pl.system.bar_all()
                if signal == "add":
                    pl.atomic_add(flags, 0, 1)
                else:
                    put(signal, flags, word, 0, 1)
            else:
                while pl.atomic_load(flags, 0) == 0:
                    pass
                pl.load(row, rows, [0, 0])

    for threads, old in product((1, 2), (0, 3)):
        with jumar.options(threads=threads):
            captured = found(kernel, zeros(2, 64), np.full((2, 16), old, np.int32), blocks=blocks)
        assert [each.kind for each in captured] == ["race"] * bool(old)


@pytest.mark.parametrize(("poll", "signal"), list(product(POLLS, SIGNALS)))
@pytest.mark.parametrize("start", [0, -1])
@pytest.mark.parametrize("takes_turns", [True, False])
def test_three_blocks_write_one_flag(poll, signal, start, takes_turns):
    @pl.jit
    def kernel(flags: Flags):
        with pl.section_vector():
            word = pl.make_tile_group(type=vec(1, 16, pl.DT_INT32), addrs=0, mutex_ids=[1]).current()
            for turn in pl.range(pl.get_block_idx(), 6, 3):
                if takes_turns:
                    wait(poll, flags, word, 0, start + turn)
                else:
                    wait(poll, flags, word, 1, start)
                put(signal, flags, word, 0, start + turn + 1)

    for options in SCHEDULES:
        flags = np.full((2, 16), start, np.int32)
        with jumar.options(**options):
            kinds = {each.kind for each in found(kernel, flags, blocks=3)}
        assert kinds == (set() if takes_turns or signal == "atomic" else {"race"})
        assert flags[0, 0] == start + 6 or not takes_turns


@pytest.mark.parametrize("is_atomic", [True, False])
@pytest.mark.parametrize("meets", [True, False])
def test_reading_the_awaited_value_is_no_poll(is_atomic, meets):
    @pl.jit
    def kernel(rows: Rows, flags: Flags):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                put("scalar", flags, None, 1, 1)
            if meets:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            if pl.get_block_idx() == 0:
                put("scalar", flags, None, 0, 1)
            elif is_atomic:
                goal = pl.atomic_load(flags, 16)
                while pl.atomic_load(flags, 0) < goal:
                    pass
            else:
                goal = flags[1, 0]
                while flags[0, 0] < goal:
                    pl.system.dcci(flags)

    assert [each.kind for each in launch(kernel, 0, {"threads": 1})[0]] == ["race"] * (not meets)
