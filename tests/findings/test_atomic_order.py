"""Atomics hand data from block to block, where the writer has drained its pipes first."""

from itertools import product

import numpy as np
import pytest
from helpers.verdicts import MTE3, S, assert_clean, expect, found, order, ramp, vec, zeros

import jumar
import jumar.language as pl

ROW = vec(1, 64)
Rows, Words = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32], pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]
BLOCKS = 6
SCHEDULES = [{"threads": 1}, {"threads": 2}, *({"schedule_seed": seed} for seed in range(6))]


def summing(drain, signal):
    """Each block stores its row, and one sums them all."""

    @pl.jit
    def kernel(x: Rows, parts: Rows, words: Words, out: Rows):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            total = pl.make_tile_group(type=ROW, addrs=0x1000, mutex_ids=[1]).current()
            block, count = pl.get_block_idx(), pl.get_block_num()
            pl.load(row, x, [block, 0])
            pl.store(parts, row, [block, 0])
            if drain == "barrier":
                pl.system.bar_all()
            elif drain == "flag":
                order(MTE3, S)
            elif drain == "own pipe":
                pl.system.bar_mte3()
            sums = block == count - 1
            if signal == "ticket":
                sums = pl.atomic_add(words, 0, 1) == count - 1
            elif signal == "ignored ticket":
                ticket = pl.atomic_add(words, 0, 1)  # noqa: F841
            elif signal == "one flag":
                pl.atomic_store(words, 0, 1)
                while sums and pl.atomic_load(words, 0) == 0:
                    pass
            elif signal == "chain":
                while block > 0 and pl.atomic_load(words, block - 1) == 0:
                    pass
                pl.atomic_store(words, block, 1)
            else:
                if signal == "counter":
                    pl.atomic_add(words, 0, 1)
                else:
                    ones = pl.make_tile_group(
                        type=vec(1, 8, pl.DT_INT32), addrs=0x2000, mutex_ids=[2]
                    ).current()
                    pl.expands(ones, 1)
                    pl.store(pl.make_tensor(words, [1, 8]), ones, [0, 0], atomic=pl.AtomicType.AtomicAdd)
                sums = block == 0
                while sums and pl.atomic_load(words, 0) < count:
                    pass
            if sums:
                pl.expands(total, 0.0)
                for other in pl.range(count):
                    pl.load(row, parts, [other, 0])
                    pl.add(total, total, row)
                pl.store(out, total, [0, 0])

    return kernel


def arguments(blocks=BLOCKS):
    return ramp(blocks, 64), zeros(blocks, 64), zeros(16, dtype=np.int32), zeros(1, 64)


@pytest.mark.parametrize(
    ("drain", "signal"),
    [("barrier", "ticket"), ("flag", "counter"), ("barrier", "chain"), ("own pipe", "atomic store")],
)
def test_a_drained_store_is_handed_over(drain, signal):
    kernel = summing(drain, signal)
    for options in SCHEDULES:
        x, *_, out = given = arguments()
        with jumar.options(**options):
            assert_clean(kernel, *given, blocks=BLOCKS)
        np.testing.assert_array_equal(out[0], x.sum(0))


@pytest.mark.parametrize(
    ("drain", "signal"),
    [
        (None, "ticket"),
        ("own pipe", "counter"),
        (None, "atomic store"),
        ("barrier", "ignored ticket"),
        ("barrier", "one flag"),
    ],
)
def test_nothing_else_is(drain, signal):
    kernel = summing(drain, signal)
    for options in SCHEDULES:
        with jumar.options(**options):
            captured = found(kernel, *arguments(), blocks=BLOCKS)
        expect(captured, "race error", "pl.store(parts", "pl.load(row, parts")


def test_the_hint_for_a_ticket_is_to_drain_before_it():
    captured = found(summing(None, "ticket"), *arguments(), blocks=BLOCKS)
    expect(captured, "race error", "pl.store(parts", "pl.load(row, parts", fix=["atomic_add", "bar_all()"])


@pytest.mark.parametrize("is_flushed", [True, False])
def test_a_lock_guards_scalar_updates_that_are_flushed(is_flushed):
    @pl.jit
    def count(lock: Words, total: Words):
        with pl.section_vector():
            for _ in pl.range(3):
                while pl.atomic_cas(lock, 0, 0, 1) != 0:
                    pass
                total[0] = total[0] + 1
                if is_flushed:
                    pl.system.dcci(total)
                pl.atomic_store(lock, 0, 0)

    total = zeros(1, dtype=np.int32)
    captured = found(count, zeros(1, dtype=np.int32), total, blocks=BLOCKS)
    assert total == 3 * BLOCKS
    assert [finding.is_error and "dcci" in finding.hint for finding in captured] == [True] * (not is_flushed)


@pytest.mark.parametrize("is_flushed", [True, False])
def test_a_transfer_of_the_same_core_needs_dcci_too(is_flushed):
    @pl.jit
    def relay(x: Rows, out: Rows):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            x[0, 3] = 0.5
            if is_flushed:
                pl.system.dcci(x)
                order(S, pl.PipeType.MTE2)
            pl.load(row, x, [0, 0])
            pl.store(out, row, [0, 0])

    if is_flushed:
        assert_clean(relay, ramp(1, 64), zeros(1, 64))
    else:
        expect(found(relay, ramp(1, 64), zeros(1, 64)), "race error", "x[0, 3]", "pl.load", fix="dcci(x)")


def relaying(poll, signal, drains=True):
    """Each block waits for the one before it, and adds 1 to that one's row."""

    @pl.jit
    def kernel(rows: Rows, words: pl.Tensor[[BLOCKS, 16], pl.DT_INT32]):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            word = pl.make_tile_group(type=vec(1, 16, pl.DT_INT32), addrs=0x1000, mutex_ids=[1]).current()
            block = pl.get_block_idx()
            if block > 0:
                if poll == "atomic":
                    while pl.atomic_load(words, block * 16 - 16) == 0:
                        pass
                elif poll == "load":
                    pl.load(word, words, [block - 1, 0])
                    while word[0, 0] == 0:
                        pl.load(word, words, [block - 1, 0])
                else:
                    while words[block - 1, 0] == 0:
                        if poll == "scalar":
                            pl.system.dcci(words)
                pl.load(row, rows, [block - 1, 0])
            else:
                pl.expands(row, 0.0)
            pl.add(row, row, 1.0)
            pl.store(rows, row, [block, 0])
            if drains:
                pl.system.bar_all()
            if signal == "atomic":
                pl.atomic_add(words, block * 16, 1)
            elif signal == "store":
                pl.expands(word, 1)
                pl.store(words, word, [block, 0])
            else:
                words[block, 0] = 1
                if signal == "scalar":
                    pl.system.dcci(words)

    return kernel


def relayed(kernel, options):
    rows = zeros(BLOCKS, 64)
    with jumar.options(**options):
        return found(kernel, rows, zeros(BLOCKS, 16, dtype=np.int32), blocks=BLOCKS), rows


@pytest.mark.parametrize(
    ("poll", "signal"), [("atomic", "atomic"), ("scalar", "scalar"), ("scalar", "atomic"), ("load", "store")]
)
def test_polling_orders_what_was_drained(poll, signal):
    right, hasty = relaying(poll, signal), relaying(poll, signal, drains=False)
    for options in SCHEDULES:
        captured, rows = relayed(right, options)
        assert not captured and rows[:, 0].tolist() == list(range(1, BLOCKS + 1)), captured[0]
        calls = "pl.store(rows", "pl.load(row, rows"
        expect(relayed(hasty, options)[0], "race error", *calls, fix=["only what has finished", "bar_all()"])


@pytest.mark.parametrize(
    ("poll", "signal"), [("atomic", "atomic"), *product(["scalar", "load"], ["atomic", "scalar", "store"])]
)
def test_a_poll_hears_what_it_sees_while_threads_really_overlap(poll, signal):
    right, hasty = relaying(poll, signal), relaying(poll, signal, drains=False)
    for _ in range(25):
        captured, rows = relayed(right, {"threads": 6})
        assert not captured and rows[:, 0].tolist() == list(range(1, BLOCKS + 1)), captured[0]
        assert [each.kind for each in relayed(hasty, {"threads": 6})[0]] == ["race"]


@pytest.mark.parametrize(
    ("poll", "signal", "words"),
    [("cached", "scalar", "never see"), ("scalar", "cached", "Write the cache back")],
)
def test_both_ends_of_a_scalar_flag_need_dcci(poll, signal, words):
    kernel = relaying(poll, signal)
    for options in SCHEDULES:
        expect(
            relayed(kernel, options)[0], "race error", "[block, 0] = 1", "while words", fix=[words, "dcci"]
        )


def test_a_loop_that_walks_on_is_no_poll():
    @pl.jit
    def kernel(words: Words):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                words[3] = 1
                pl.system.dcci(words)
            else:
                index = 0
                while index < 8 and words[index] == 0:
                    pl.system.dcci(words)
                    index += 1

    expect(found(kernel, zeros(16, dtype=np.int32), blocks=2), "race error", "words[3]", "while index")


@pytest.mark.parametrize("blocks", [2, BLOCKS])
@pytest.mark.parametrize("waits_twice", [False, True])
def test_a_poll_does_not_learn_of_the_next_round(blocks, waits_twice):
    def meet(words, word, count):
        pl.system.bar_all()
        pl.atomic_add(words, word, 1)
        while pl.atomic_load(words, word) < count:
            pass

    @pl.jit
    def kernel(rows: Rows, words: Words):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            for step in pl.range(1, 4):
                pl.expands(row, step)
                pl.store(rows, row, [pl.get_block_idx(), 0])
                meet(words, 0, step * blocks)
                pl.load(row, rows, [(pl.get_block_idx() + 1) % blocks, 0])
                if waits_twice:
                    meet(words, 1, step * blocks)

    with jumar.options(threads=1):
        captured = found(kernel, zeros(blocks, 64), zeros(16, dtype=np.int32), blocks=blocks)
    assert [each.kind for each in captured] == ["race"] * (not waits_twice)


def test_a_ticket_that_only_picks_a_slot_orders_nothing():
    @pl.jit
    def kernel(rows: Rows, words: Words):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0x4000, mutex_ids=[1]).current()
            if pl.get_block_idx() == 0:
                pl.init_output(rows, size=BLOCKS * 64)
            pl.expands(row, 1.0)
            pl.system.bar_all()
            pl.store(rows, row, [pl.atomic_add(words, 0, 1), 0])

    captured = found(kernel, zeros(BLOCKS, 64), zeros(16, dtype=np.int32), blocks=BLOCKS)
    expect(captured, "race error", "init_output", "pl.store", fix="sync_all")


@pytest.mark.parametrize("slip", ["last block", "first block", "first waits", "last waits"])
def test_the_default_schedule_does_not_draw_tickets_in_the_blocks_order(slip):
    @pl.jit
    def kernel(parts: Rows, words: Words, slips: pl.DT_INT32):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            whole = pl.make_tile_group(type=vec(BLOCKS, 64), addrs=0x1000, mutex_ids=[1]).current()
            block, chosen = pl.get_block_idx(), 0 if "first" in slip else BLOCKS - 1
            pl.expands(row, 1.0)
            pl.store(parts, row, [block, 0])
            pl.system.bar_all()
            if "waits" in slip:
                pl.atomic_add(words, 0, 1)
                sums = block == chosen
                while sums and pl.atomic_load(words, 0) < BLOCKS - slips:
                    pass
            else:
                ticket = pl.atomic_add(words, 0, 1)
                sums = block == chosen if slips else ticket == BLOCKS - 1
            if sums:
                pl.load(whole, parts, [0, 0])

    with jumar.options(threads=1):
        captured = found(kernel, zeros(BLOCKS, 64), zeros(16, dtype=np.int32), 1, blocks=BLOCKS)
    expect(captured, "race error", "pl.store", "pl.load")
    for options in SCHEDULES[:3]:
        with jumar.options(**options):
            assert_clean(kernel, zeros(BLOCKS, 64), zeros(16, dtype=np.int32), 0, blocks=BLOCKS)


def test_a_work_queue_is_shared_out():
    @pl.jit
    def kernel(rows: Rows, words: Words, share: pl.DT_INT32):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            item = pl.atomic_add(words, 0, 1)
            while item < 8:
                pl.expands(row, item)
                pl.store(rows, row, [item // share, 0])
                pl.system.bar_all()
                item = pl.atomic_add(words, 0, 1)

    rows = zeros(8, 64)
    with jumar.options(threads=1):
        expect(found(kernel, rows, zeros(16, dtype=np.int32), 2, blocks=4), "race error", "pl.store")
        assert_clean(kernel, rows, zeros(16, dtype=np.int32), 1, blocks=4)
    assert rows[:, 0].tolist() == list(range(8))


def wait_and_compute(words, flags, sums):
    for block in pl.range(BLOCKS):
        while words[block, 0] == 0:
            pl.system.dcci(words)
            pl.system.nop(10)
            pl.expands(sums, 0)


def wait_for_their_sum(words, flags, sums):
    arrived = 0
    while arrived < BLOCKS:
        pl.load(flags, words, [0, 0])
        pl.sum(sums, flags, flags, dim=1)
        arrived = sums[0, 0]


def wait_in_turn(words, flags, sums):
    block = 0
    while block < BLOCKS:
        pl.system.dcci(words)
        if words[block, 0] != 0:
            block += 1


def wait_until_done(words, flags, sums):
    for block in pl.range(BLOCKS):
        done = False
        while not done:
            pl.system.dcci(words)
            if words[block, 0] == 1:
                done = True


@pytest.mark.parametrize("wait", [wait_and_compute, wait_for_their_sum, wait_in_turn, wait_until_done])
def test_other_forms_of_polling(wait):
    @pl.jit
    def kernel(parts: Rows, words: pl.Tensor[[BLOCKS, 16], pl.DT_INT32], drains: pl.DT_INT32):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            whole = pl.make_tile_group(type=vec(BLOCKS, 64), addrs=0x1000, mutex_ids=[1]).current()
            flags = pl.make_tile_group(type=vec(BLOCKS, 16, pl.DT_INT32), addrs=0x2000, mutex_ids=[2])
            sums = pl.make_tile_group(type=vec(1, 16, pl.DT_INT32), addrs=0x3000, mutex_ids=[3])
            pl.expands(row, 1.0)
            pl.store(parts, row, [pl.get_block_idx(), 0])
            if drains:
                pl.system.bar_all()
            words[pl.get_block_idx(), 0] = 1
            pl.system.dcci(words)
            if pl.get_block_idx() == 0:
                wait(words, flags.current(), sums.current())
                pl.load(whole, parts, [0, 0])

    for options in SCHEDULES[:4]:
        with jumar.options(**options):
            assert_clean(kernel, zeros(BLOCKS, 64), zeros(BLOCKS, 16, dtype=np.int32), 1, blocks=BLOCKS)
            captured = found(kernel, zeros(BLOCKS, 64), zeros(BLOCKS, 16, dtype=np.int32), 0, blocks=BLOCKS)
        expect(captured, "race error", "pl.store(parts", "pl.load(whole")


def announce_by_scalar(words, tile, me):
    while words[1 - me, 0] == 0:
        words[me, 0] = 1
        pl.system.dcci(words)


def announce_by_store(words, tile, me):
    pl.expands(tile, 1)
    while words[(me + 1) % 2, 0] == 0:
        pl.store(words, tile, [me, 0])
        pl.system.dcci(words)


def count_the_tries(words, tile, me):
    while words[1 - me, 0] == 0:
        words[me, 1] = words[me, 1] + 1
        pl.system.dcci(words)


def take_the_flag(words, tile, me):
    while True:
        pl.system.dcci(words)
        if words[1 - me, 0] != 0:
            words[1 - me, 0] = 0
            pl.system.dcci(words)
            break


@pytest.mark.parametrize("wait", [announce_by_scalar, announce_by_store, count_the_tries, take_the_flag])
def test_a_poll_may_write_other_flags(wait):
    @pl.jit
    def kernel(rows: Rows, words: pl.Tensor[[2, 16], pl.DT_INT32], drains: pl.DT_INT32):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            word = pl.make_tile_group(type=vec(1, 16, pl.DT_INT32), addrs=0x1000, mutex_ids=[1]).current()
            me = pl.get_block_idx()
            if me == 1:
                pl.expands(row, 1.0)
                pl.store(rows, row, [0, 0])
                if drains:
                    pl.system.bar_all()
                words[me, 0] = 1
                pl.system.dcci(words)
            elif me == 0:
                wait(words, word, me)
                pl.load(row, rows, [0, 0])
                pl.store(rows, row, [1, 0])

    def races(drains):
        captured = found(kernel, rows, zeros(2, 16, dtype=np.int32), drains, blocks=2)
        return [each for each in captured if drains or "rows" in each.sites[0].text]

    for options in SCHEDULES[:4]:
        rows = zeros(2, 64)
        with jumar.options(**options, timeout=10):
            assert not races(1) and (rows == 1).all(), str(races(1)[0])
            expect(races(0), "race error", "pl.store(rows", "pl.load(row")


def count_in_place(x, words):
    while words[0] < 5:
        words[0] = words[0] + 1
        pl.system.dcci(words)


def count_in_a_row(x, words):
    tile = pl.make_tile_group(type=vec(1, 16, pl.DT_INT32), addrs=0, mutex_ids=[0]).current()
    pl.expands(tile, 5)
    while words[0] < 5:
        pl.store(pl.make_tensor(words, [1, 16]), tile, [0, 0])
        pl.system.bar_all()
        pl.system.dcci(words)


def count_up(x, words):
    index = 0
    while index < words[0]:
        index += 1


def count_up_and_flush(x, words):
    index = 0
    while index < words[0]:
        pl.system.dcci(words)
        index += 1


def search(x, words):
    for index in pl.range(8):
        if x[index] == words[0]:
            break


def sum_unless_told(x, words):
    total = 0
    for index in pl.range(8):
        if words[0] == 9:
            break
        total += x[index]


def draw_up_to(x, words):
    while pl.atomic_add(x, 0, 1) < words[0]:
        pass


@pytest.mark.parametrize(
    "loop",
    [count_up, count_up_and_flush, search, sum_unless_told, draw_up_to, count_in_place, count_in_a_row],
)
def test_a_bound_or_key_that_a_loop_reads_again_is_no_poll(loop):
    @pl.jit
    def kernel(x: Words, words: Words, meets: pl.DT_INT32):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                words[0] = 5
                pl.system.dcci(words)
            if meets:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            if pl.get_block_idx() == 1:
                loop(x, words)

    assert_clean(kernel, ramp(8, dtype=np.int32), zeros(16, dtype=np.int32), 1, blocks=2)
    captured = found(kernel, ramp(8, dtype=np.int32), zeros(16, dtype=np.int32), 0, blocks=2)
    if loop in (count_in_place, count_in_a_row):  # their writes may race too
        captured = [each for each in captured if any(site.text.startswith("while") for site in each.sites)]
    expect(captured, "race error", "words[0]", says="nothing orders the two blocks")


def test_a_load_that_feeds_an_iteration_is_no_poll():
    @pl.jit
    def kernel(x: Rows, meets: pl.DT_INT32):
        with pl.section_vector():
            row = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
            total = pl.make_tile_group(type=ROW, addrs=0x1000, mutex_ids=[1]).current()
            pl.expands(total, 1.0)
            if pl.get_block_idx() == 0:
                pl.store(x, total, [0, 0])
            if meets:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            while pl.get_block_idx() == 1 and total[0, 0] < 4:
                pl.load(row, x, [0, 0])
                pl.add(total, total, row)

    assert_clean(kernel, ramp(1, 64), 1, blocks=2)
    expect(found(kernel, ramp(1, 64), 0, blocks=2), "race error", "pl.store", "pl.load")
