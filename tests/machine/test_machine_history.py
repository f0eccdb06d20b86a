"""The history of global memory shrinks, and loses no race by it."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from machine_script import (
    GM,
    MTE2,
    MTE3,
    S,
    atomic,
    barrier,
    data,
    flush,
    read,
    repeat,
    run_vector,
    run_vectors,
    set_event,
    sync,
    sync_all,
    update,
    wait_event,
    write,
    zeros,
)
from ordering_oracle import Oracle

from jumar.base.enums import CrossCoreSyncMode as Mode
from jumar.ir.outcome import Outcome, RaceKind

SCHEDULES = [{}, {"threads": 2}, *({"seed": seed} for seed in range(24))]


def pairs(outcome):
    return {frozenset({race.first.place.site, race.second.place.site}) for race in outcome.races}


def walks(rng, block):
    """Loops that step through memory, with a sync somewhere among their passes, and a few single accesses."""
    ops = []
    for _ in range(rng.randint(1, 3)):
        site, (access, pipe) = rng.choice(list(enumerate([(read, MTE2), (update, MTE3), (atomic, MTE3)])))
        start, step = rng.randrange(0, 24, 4), rng.choice([4, 8, 12])
        passes = range(rng.choice([3, 7, 7, 20, 70]))
        ops += [data(pipe, access(GM, start + n * step, 4), site=10 * block + site) for n in passes]
    for site in range(100 * block + 100, 100 * block + 106):
        access, pipe = rng.choice([(read, MTE2), (update, MTE3)])
        single = data(pipe, access(GM, rng.randrange(120), rng.randint(1, 6)), site=site)
        for extra in [single], sync(*rng.sample([MTE2, MTE3], 2)) * (site % 2):
            at = rng.randrange(len(ops) + 1)
            ops[at:at] = extra
    ops.insert(rng.randrange(len(ops) + 1), sync_all())
    return ops


def test_walks_and_their_repeats_race_as_the_oracle_says():
    for seed in range(12):
        rng = random.Random(seed)
        scripts = [walks(rng, block) for block in range(2)]
        cores = {(block, 1): ops for block, ops in enumerate(scripts)}
        must, _ = Oracle(SimpleNamespace(cores=cores, passes=1)).races()
        for options in SCHEDULES[:4]:
            assert pairs(run_vectors(scripts, zeros(1024), **options)) == {sites for sites, *_ in must}, seed


def scattered(count, access=write, pipe=MTE3, first=0):
    rows = random.Random(first).sample(range(first, first + count), count)
    return [data(pipe, access(GM, 64 * row, 8), site=0) for row in rows]


SMALL = {"check_memory": 150_000}


def test_running_out_of_memory_is_said():
    assert run_vector(scattered(3000), zeros(200_000), **SMALL).gave_up
    assert run_vector(scattered(3000), zeros(200_000)) == Outcome()


def test_even_steps_take_little_room():
    rows = [data(MTE3, write(GM, 64 * row, 8), site=0) for row in range(3000)]
    late = [data(MTE2, read(GM, 64 * 2345 + 7, 50), site=1)]
    (race,) = (outcome := run_vectors([rows, late], zeros(200_000), **SMALL)).races
    assert (race.overlap_start, race.overlap_bytes, outcome.gave_up) == (64 * 2345 + 7, 1, False)


def test_repeats_take_no_room():
    ops = [*scattered(50, atomic), *(data(MTE3, atomic(GM, n, 1), site=1) for n in range(0, 64, 1))]
    random.Random(0).shuffle(ops)
    assert run_vector([*ops, repeat(300)], zeros(4096), **SMALL) == Outcome()


def test_what_lies_before_a_sync_all_is_forgotten():
    phases = [op for first in range(0, 12_000, 400) for op in (*scattered(400, first=first), sync_all())]
    last = [data(MTE3, update(GM, 0, 8), site=1)]
    outcome = run_vectors([phases + last, [sync_all()] * 30 + last], zeros(800_000), check_memory=400_000)
    assert (pairs(outcome), outcome.gave_up) == ({frozenset({1})}, False)


def test_a_pipe_that_lags_thousands_of_rounds_behind():
    def meeting(waiter):
        return [set_event(MTE3, 3, Mode.INTER_BLOCK), wait_event(waiter, 3, Mode.INTER_BLOCK)]

    store, load = data(MTE3, write(GM, 0, 8), site=1), data(MTE2, read(GM, 0, 8), site=2)
    later = meeting(MTE3) * 1500
    for writer, races in ([*meeting(MTE2), store], 1), ([store, *meeting(MTE2)], 0):
        assert len(run_vectors([writer + later, [*meeting(MTE2), *later, load]], zeros()).races) == races


def test_equal_values_are_compared_however_many_there_are():
    size = 1 << 20
    stores = [data(MTE3, write(GM, n * size, size), value=n, site=0) for n in range(100)]
    shifted = [replace(op, regions=(write(GM, n * size + 1, 9),), site=1) for n, op in enumerate(stores)]
    assert run_vectors([stores, shifted], zeros(100 * size)) == Outcome()


def test_stores_of_zeros_are_excused_beside_another_race_under_every_schedule():
    ops = [data(MTE3, write(GM, 0, 64)), barrier(MTE3), data(MTE3, atomic(GM, 16, 32), value=3)]
    for options in SCHEDULES:
        assert pairs(run_vector(ops, zeros(), blocks=3, **options)) == {frozenset({0, 2})}, options


POKE, BESIDE = data(S, write(GM, 0, 4), value=1, site=1), data(MTE3, write(GM, 32, 64), value=2, site=2)


@pytest.mark.parametrize(
    ("scripts", "is_lost"),
    [
        ([[POKE], [BESIDE]], True),
        ([[POKE, sync_all()], [sync_all(), BESIDE]], True),
        ([[POKE, flush(), sync_all()], [sync_all(), BESIDE]], False),
        ([[sync_all(), POKE], [BESIDE, sync_all()]], False),
        ([[data(S, read(GM, 8, 4)), sync_all(), POKE], [BESIDE, sync_all()]], True),
        ([[POKE], [data(MTE3, write(GM, 64, 64))]], False),
        ([[POKE, *sync(S, MTE3), BESIDE]], True),
        ([[POKE, flush(0), BESIDE]], False),
        ([[BESIDE, POKE]], True),
        ([[BESIDE, *sync(MTE3, S), POKE]], False),
    ],
)
def test_a_store_beside_a_scalar_write_in_its_cache_line(scripts, is_lost):
    for options in SCHEDULES[:8]:
        found = [(race.kind, race.is_error) for race in run_vectors(scripts, zeros(), **options).races]
        assert found == [(RaceKind.CACHE_LINE, True)] * is_lost, options
