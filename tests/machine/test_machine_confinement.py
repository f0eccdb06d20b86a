"""No region reaches outside its buffer or on-chip memory."""

import os
import random

import pytest
from machine_script import AFTERWARDS, GM, MTE2, MTE3, UB, S, V, atomic, data, read, run_vector, write, zeros

from jumar.base.chip import CAPACITY
from jumar.ir.outcome import Ending, Outcome

PROGRAMS = int(os.environ.get("JUMAR_TEST_PROGRAMS", 300))
EXTREMES = [0, 1, -1, 2**31, -(2**31), 2**40, 2**62, -(2**62), 2**63 - 1, -(2**63)]


def test_only_the_inside_bytes_of_a_store_are_written():
    for seed in range(PROGRAMS):
        rng = random.Random(seed)
        levels = [(rng.randint(1, 4), rng.randint(-50, 50)) for _ in range(rng.randrange(4))]
        region = write(GM, rng.randint(-60, 160), rng.randint(1, 40), *levels)
        memory = zeros(900)
        outcome = run_vector([data(MTE3, region, value=1)], memory[400:500])
        inside = {offset for offset in region.offsets() if 0 <= offset < 100}
        assert set(memory.nonzero()[0] - 400) == inside, seed
        assert bool(outcome.outside) == (inside != region.offsets()), seed


def test_outside_bytes_read_as_poison():
    source, out = zeros(4), zeros(1)
    (found,) = run_vector([data(MTE2, read(GM, 2, 3), write(GM, 0, 1, owner=1))], source, out).outside
    assert (found.touch.operand, found.touch.region.start, found.size, found.skipped, out[0]) == (
        0,
        2,
        4,
        False,
        0xFF,
    )


def test_the_end_of_an_on_chip_memory():
    end, out = CAPACITY[UB], zeros(2)
    ops = [
        data(S, write(UB, end - 1, 1, (2, 64)), value=9),
        data(S, read(UB, end - 1, 1), write(GM, 0, 1)),
        data(S, read(UB, end + 63, 1), write(GM, 1, 1)),
    ]
    assert [found.touch.place.site for found in run_vector(ops, out).outside] == [0, 2]
    assert list(out) == [9, 0xFF]


def test_the_inside_of_a_staged_region_still_races():
    outcome = run_vector([data(MTE3, write(GM, -8, 16)), data(MTE2, read(GM, 0, 4))], zeros())
    assert [race.overlap_bytes for race in outcome.races] == [4]


def test_a_read_only_buffer_is_never_written():
    memory = zeros()
    memory.flags.writeable = False
    assert run_vector([data(MTE3, write(GM, 0, 8), value=1)], memory).outside
    assert not memory.any()


def test_empty_regions_and_buffers():
    assert run_vector([data(MTE3, write(GM, 99, 0), write(UB, -5, 8, (0, 2**62)))], zeros(0)) == Outcome()


@pytest.mark.parametrize("extra", [0, AFTERWARDS])
def test_extreme_numbers(extra):
    for seed in range(PROGRAMS):
        rng = random.Random(seed)

        def number(rng=rng):
            return rng.choice(EXTREMES) if rng.random() < 0.3 else rng.randint(1, 9)

        levels = [(number(), number()) for _ in range(rng.randrange(4))]
        region = rng.choice([read, write, atomic])(rng.choice([GM, UB]), number(), number(), *levels)
        memory = zeros(3000)
        outcome = run_vector([data(V, region, value=1, extra=extra)], memory[1000:2000], blocks=2)
        assert outcome.ending == Ending.FINISHED
        assert not memory[:1000].any() and not memory[2000:].any(), seed
