"""Atomics hand data from block to block, where the writer has drained its pipes first."""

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
