"""The checks' short way with regions that repeat changes no outcome, whatever breaks the routine."""

import random
from dataclasses import replace

import pytest
from machine_script import (
    AFTERWARDS,
    MTE2,
    MTE3,
    UB,
    S,
    V,
    data,
    read,
    repeat,
    run_blocks,
    run_vector,
    run_vectors,
    sync,
    write,
    zeros,
)
from ordering_oracle import MEMORY_BYTES, Program

from jumar.ir.outcome import Outcome
from jumar.ir.records import Opcode

PASSES = 30
LOAD, COMPUTE, STORE = 0, 1, 2  # sites


def both_ways(run):
    with_habits, without = run(habits=True), run(habits=False)
    assert with_habits == without
    return with_habits


def pairs(outcome):
    return {(race.first.place.site, race.second.place.site) for race in outcome.races}


def one_pass(without=None, extra=0):
    steps = [
        (data(MTE2, write(UB, 0, 64), site=LOAD), (MTE2, V)),
        (data(V, read(UB, 0, 64), write(UB, 64, 64), site=COMPUTE, extra=extra), (V, MTE3)),
        (data(MTE3, read(UB, 64, 64), site=STORE), (MTE3, MTE2)),
    ]
    return [op for step, pipes in steps for op in (step, *([] if pipes == without else sync(*pipes)))]


@pytest.mark.parametrize("extra", [0, AFTERWARDS])
@pytest.mark.parametrize(
    ("without", "expected"),
    [
        (None, None),
        ((MTE2, V), (LOAD, COMPUTE)),
        ((V, MTE3), (COMPUTE, STORE)),
        ((MTE3, MTE2), (COMPUTE, LOAD)),
    ],
)
def test_a_sync_that_only_a_late_pass_lacks(without, expected, extra):
    ops = one_pass(None, extra) * PASSES + one_pass(without, extra) + one_pass(None, extra)
    outcome = both_ways(lambda **way: run_vector(ops, **way))
    assert expected in pairs(outcome) if expected else outcome == Outcome()


def test_a_rival_that_comes_late():
    stranger = data(MTE3, read(UB, 32, 8), site=7)
    ops = [*one_pass() * PASSES, stranger, *one_pass()]
    assert pairs(both_ways(lambda **way: run_vector(ops, **way))) == {(7, LOAD)}


@pytest.mark.parametrize("rivals", [3, 7, 8, 200])
def test_the_last_of_many_rivals(rivals):
    """A whole tile is loaded, and stored a byte at a time."""
    load = data(MTE2, write(UB, 0, rivals), site=LOAD)
    stores = [data(MTE3, read(UB, at, 1), site=1 + at) for at in range(rivals)]
    ordered = [load, *sync(MTE2, MTE3), *stores, *sync(MTE3, MTE2)]
    ops = [*ordered * 12, stores[-1], load]
    assert pairs(both_ways(lambda **way: run_vector(ops, **way))) == {(rivals, LOAD)}


def test_a_block_inherits_no_access_and_no_written_byte():
    clean = [*one_pass(), repeat(PASSES)]
    unloaded = [replace(op, regions=()) if op.site == LOAD else op for op in clean]
    assert both_ways(lambda **way: run_vectors([clean] * 3, **way)) == Outcome()
    checked = [*unloaded[:-1], data(S, read(UB, 0, 1), site=9)]
    outcome = both_ways(lambda **way: run_vectors([clean, checked], **way))
    assert not outcome.races
    assert [entry.touch.place.site for entry in outcome.unwritten] == [9]


def test_a_race_in_a_later_block_names_that_block():
    clean, racy = [*one_pass(), repeat(PASSES)], one_pass((MTE2, V))
    [race] = both_ways(lambda **way: run_vectors([clean, clean, racy], **way)).races
    assert race.first.place.core == race.second.place.core == "AIV2"


def with_lapses(ops, rng):
    """Many passes, some of which leave out an instruction, a barrier or an instruction's mutexes."""

    def lapsed(op):
        if op.opcode not in (Opcode.DATA, Opcode.BARRIER) or rng.random() > 0.02:
            return [op]
        return [replace(op, locks=())] if op.locks else []

    return [each for _ in range(PASSES) for op in ops[:-1] for each in lapsed(op)]


def test_random_programs_give_the_same_outcome_and_bytes():
    racy = 0
    for seed in range(60):
        rng = random.Random(seed)
        scripts = [[ops and with_lapses(ops, rng) for ops in block] for block in Program(seed).scripts()]
        memory, schedule = zeros(MEMORY_BYTES), {"seed": seed} if seed % 2 else {}

        def run(scripts=scripts, memory=memory, schedule=schedule, **way):
            memory[:] = 0
            return run_blocks(scripts, [memory], **schedule, **way), memory.tobytes()

        racy += bool(both_ways(run)[0].races)
    assert 10 < racy < 60
