"""Threads note their first touches of global memory by themselves. That loses no race, and adds none."""

import random
from itertools import combinations

import pytest
from machine_script import GM, MTE2, MTE3, barrier, data, read, run_vectors, sync_all, update, write, zeros

from jumar.ir.outcome import Outcome
from jumar.ir.records import Access

BLOCKS, TILES, PITCH, ROWS, WIDTH = 6, 40, 64 * 40, 4, 64
SIZE = BLOCKS * ROWS * PITCH


def tile(access, block, number, shift=0):
    return access(GM, block * ROWS * PITCH + number * WIDTH + shift, WIDTH, (ROWS, PITCH))


def pairs(outcome):
    return {frozenset({race.first.place.site, race.second.place.site}) for race in outcome.races}


@pytest.mark.parametrize("threads", [2, 5])
def test_a_few_strays_among_tiles_that_are_touched_once(threads):
    found = 0
    for seed in range(60):
        rng = random.Random(seed)
        regions = [[tile(rng.choice([read, update]), b, n) for n in range(TILES)] for b in range(BLOCKS)]
        for block in rng.sample(range(BLOCKS), seed % 3):
            other = rng.choice([each for each in range(BLOCKS) if each != block])
            stray = tile(rng.choice([read, update]), other, rng.randrange(TILES - 1), rng.choice([0, 1, 63]))
            regions[block].insert(rng.randrange(TILES + 1), stray)
        sites = {100 * b + n: region for b, own in enumerate(regions) for n, region in enumerate(own)}
        scripts = [
            [data(MTE3, sites[site], site=site) for site in sites if site // 100 == b] for b in range(BLOCKS)
        ]
        touched = {site: region.offsets() for site, region in sites.items()}
        expected = {
            frozenset(pair)
            for pair in combinations(sites, 2)
            if Access.UPDATE in (sites[pair[0]].access, sites[pair[1]].access)
            and not touched[pair[0]].isdisjoint(touched[pair[1]])
        }
        assert pairs(run_vectors(scripts, zeros(SIZE), threads=threads)) == expected, seed
        found += len(expected)
    assert found > 30


@pytest.mark.parametrize("last_value", [5, 6])
def test_a_write_waits_for_the_first_one_to_compare_values(last_value):
    """The second region of each instruction is the shared one, so its first must become a claim."""
    size = 1 << 18
    for _ in range(20):
        scripts = [
            [data(MTE3, write(GM, size * (block + 1), size), write(GM, 0, size), value=value, site=block)]
            for block, value in enumerate([5, 5, 5, last_value])
        ]
        outcome = run_vectors(scripts, zeros(5 * size), threads=4)
        assert pairs(outcome) == {frozenset({block, 3}) for block in range(3) if last_value != 5}


@pytest.mark.parametrize("is_ordered", [True, False])
def test_many_notes_reach_the_history_across_a_sync_all(is_ordered):
    rows = [
        [data(MTE3, write(GM, 64 * (700 * block + n), 64), site=0) for n in range(700)] for block in (0, 1)
    ]
    late, meet = data(MTE2, read(GM, 64 * 699 + 63, 1), site=1), sync_all()
    tail = [meet, late] if is_ordered else [late, meet]
    outcome = run_vectors([[*rows[0], meet], [*rows[1], *tail]], zeros(64 * 1400), threads=2)
    assert pairs(outcome) == (set() if is_ordered else {frozenset({0, 1})})


@pytest.mark.parametrize("is_ordered", [True, False])
def test_a_block_meets_its_own_first_touch(is_ordered):
    def script(block):
        between = [barrier(MTE3)] * is_ordered
        return [
            data(MTE3, tile(write, block, 0), site=0),
            *between,
            data(MTE3, tile(update, block, 0), site=1),
        ]

    outcome = run_vectors([*map(script, range(BLOCKS))], zeros(SIZE), threads=3)
    assert pairs(outcome) == (set() if is_ordered else {frozenset({0, 1})})


def test_notes_count_against_the_memory_of_the_checks():
    rows = random.Random(0).sample(range(6000), 6000)
    scripts = [[data(MTE3, write(GM, 64 * row, 8), site=0) for row in rows[block::2]] for block in (0, 1)]
    assert run_vectors(scripts, zeros(400_000), threads=2, check_memory=150_000).gave_up
    assert run_vectors(scripts, zeros(400_000), threads=2) == Outcome()
