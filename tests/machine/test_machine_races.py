"""The checker's verdicts, one rule at a time."""

import pytest
from machine_script import (
    AFTERWARDS,
    ALL,
    FIX,
    GM,
    L0C,
    L1,
    MTE2,
    MTE3,
    UB,
    M,
    S,
    V,
    atomic,
    barrier,
    data,
    flush,
    read,
    repeat,
    run_blocks,
    run_cube,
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

from jumar.base.enums import CrossCoreSyncMode as Mode
from jumar.ir.outcome import Bytes, Outcome, RaceKind
from jumar.ir.records import RegionFlag, UnitFlag

LOAD, COMPUTE = data(MTE2, write(UB, 0, 64)), data(V, update(UB, 0, 64))


def verdicts(outcome):
    return [
        (race.kind, race.is_error, race.first.place.site, race.second.place.site) for race in outcome.races
    ]


def store(start, size, value=0, pipe=MTE3, site=None, **more):
    return data(pipe, write(GM, start, size, **more), value=value, site=site)


def test_a_race_gives_both_accesses_and_the_bytes():
    ops = [data(MTE2, write(UB, 0, 16, (4, 32))), data(V, read(UB, 40, 32), locks=(5,)), repeat(3)]
    race = run_vector(ops, blocks=2).races[0]
    assert (race.kind, race.is_error, race.first.place.pipe) == (RaceKind.BETWEEN_PIPES, True, MTE2)
    assert race.first.region == Bytes(UB, 0, 0, 16, (4,), (32,))
    assert (race.overlap_start, race.overlap_end, race.overlap_bytes) == (40, 72, 16)
    assert (race.first.place.core, race.second.mutexes) == ("AIV0", (5,))


@pytest.mark.parametrize(
    "between", [sync(MTE2, V), [barrier(ALL)], sync(MTE2, S), sync(MTE2, MTE3) + sync(MTE3, V)]
)
def test_what_orders_two_pipes(between):
    assert run_vector([LOAD, *between, COMPUTE]) == Outcome()


@pytest.mark.parametrize("between", [[], [barrier(MTE2)], sync(V, MTE2), sync(S, V)])
def test_what_does_not(between):
    assert verdicts(run_vector([LOAD, *between, COMPUTE])) == [
        (RaceKind.BETWEEN_PIPES, True, 0, len(between) + 1)
    ]


def test_checks_off():
    assert run_vector([LOAD, COMPUTE, data(S, read(UB, 99, 1))], checks=False) == Outcome()


def test_one_pipe():
    locked = data(MTE2, write(UB, 0, 64), locks=(1,))
    assert verdicts(run_vector([LOAD, LOAD])) == [(RaceKind.SAME_PIPE, True, 0, 1)]
    assert verdicts(run_vector([locked, locked])) == [(RaceKind.SAME_PIPE_MUTEX, False, 0, 1)]
    used = data(V, read(UB, 0, 8), locks=(1,))
    assert (RaceKind.SAME_PIPE_MUTEX, True, 0, 1) in verdicts(run_vector([locked, locked, used]))
    assert run_vector([LOAD, barrier(MTE2), LOAD]) == Outcome()
    small, large = (data(M, write(L0C, 0, 64, flags=flags)) for flags in (0, RegionFlag.ORDERED))
    assert verdicts(run_cube([small, small])) == [(RaceKind.SAME_PIPE, False, 0, 1)]
    assert run_cube([large, large]) == Outcome()


def test_the_fix_pipe_is_warned_of_only_when_its_writes_differ():
    first, second = (data(FIX, write(L1, 0, 64), value=value) for value in (1, 2))
    assert run_cube([first, first]) == Outcome()
    assert verdicts(run_cube([first, second])) == [(RaceKind.SAME_PIPE, False, 0, 1)]


def test_the_scalar_unit():
    poke = data(S, write(UB, 0, 64))
    assert verdicts(run_vector([poke, COMPUTE])) == [(RaceKind.AFTER_SCALAR, False, 0, 1)]
    assert verdicts(run_vector([LOAD, poke])) == [(RaceKind.BETWEEN_PIPES, True, 0, 1)]


def test_unit_flags_order_only_the_accumulator():
    matmul = data(M, read(L1, 0, 8), write(L0C, 0, 512), phase=UnitFlag.FILL_FINAL)
    drain = data(FIX, read(L0C, 0, 512), write(L1, 0, 8), phase=UnitFlag.DRAIN_FINAL)
    assert [race.first.region.space for race in run_cube([matmul, drain]).races] == [L1]


def fill(value):
    flags = RegionFlag.UNPROMISED
    return [
        data(V, write(UB, 0, 64, flags=flags), value=value, locks=(0,)),
        data(MTE3, read(UB, 0, 64, flags=flags), locks=(0,)),
    ]


def test_a_mutex_that_nobody_promised():
    load, compute = data(MTE2, write(UB, 0, 64), locks=(0,)), data(V, update(UB, 0, 64), locks=(0,))
    assert verdicts(run_vector([*fill(1), load, compute])) == [(RaceKind.ONLY_MUTEX, False, 1, 2)]
    assert verdicts(run_vector(fill(1) + fill(2))) == [(RaceKind.ONLY_MUTEX, False, 1, 2)]
    assert (RaceKind.BETWEEN_PIPES, True, 1, 2) in verdicts(run_vector([*fill(1), LOAD]))
    assert run_vector(fill(1) + fill(1)) == Outcome()
    assert run_vector(fill(1) + sync(MTE3, V) + fill(2) + sync(MTE3, MTE2) + [LOAD]) == Outcome()


def test_cores_of_a_block():
    produce, consume = data(FIX, write(UB, 0, 64, owner=1)), data(V, read(UB, 0, 64))
    assert verdicts(run_blocks([([produce], [], [consume])])) == [(RaceKind.BETWEEN_CORES, True, 0, 0)]
    assert run_blocks([([produce], [consume], [])]) == Outcome()
    assert (
        run_blocks([([produce, set_event(FIX, 0)], [wait_event(V, 0)], [wait_event(V, 0), consume])])
        == Outcome()
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_blocks(threads):
    load = data(MTE2, read(GM, 0, 8))
    (race,) = run_vectors([[store(0, 64)], [load], [load]], zeros(), threads=threads).races
    assert (race.kind, race.first.place.core, race.second.place.core, race.count) == (
        RaceKind.BETWEEN_BLOCKS,
        "AIV0",
        "AIV1",
        3,
    )
    assert (
        run_vectors([[store(0, 64), sync_all()], [sync_all(), load]], zeros(), threads=threads) == Outcome()
    )


def test_an_inter_block_event_orders_only_its_own_pipes():
    def meeting(source, target):
        return [set_event(source, 3, Mode.INTER_BLOCK), wait_event(target, 3, Mode.INTER_BLOCK)]

    for source, target, races in [(MTE3, MTE2, 0), (V, MTE2, 1), (MTE3, V, 1)]:
        scripts = [
            [store(0, 64), *meeting(source, target)],
            [*meeting(source, target), data(MTE2, read(GM, 0, 8))],
        ]
        assert len(run_vectors(scripts, zeros()).races) == races


def test_thousands_of_rounds():
    load = data(MTE2, read(GM, 0, 8))
    writer, reader = (
        [store(0, 64), sync_all(), sync_all(), repeat(1500)],
        [sync_all(), load, sync_all(), repeat(1500)],
    )
    assert run_vectors([writer, reader], zeros(), threads=2) == Outcome()
    late = run_vectors([[*writer, store(0, 4)], [*reader, load]], zeros(), threads=2)
    assert verdicts(late) == [(RaceKind.BETWEEN_BLOCKS, True, 4, 4)]


def test_aliased_arguments():
    memory = zeros()
    view = memory[32:]
    view.flags.writeable = False
    (race,) = run_vectors([[store(30, 4)], [data(MTE2, read(GM, 0, 8, owner=1))]], memory, view).races
    assert (race.overlap_start, race.overlap_bytes, race.second.region.owner) == (32, 2, 1)


def test_tiles_side_by_side_do_not_race():
    scripts = [[data(MTE3, write(GM, 7 * block, 7, (8, 28)), value=block)] for block in range(4)]
    assert run_vectors(scripts, zeros()) == Outcome()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("first", "second", "is_race"),
    [
        ([store(0, 64, 5)], [store(0, 64, 5)], False),
        ([store(0, 64, 5)], [store(0, 64, 6)], True),
        ([store(0, 64, 5)], [store(48, 64, 5)], False),
        ([store(0, 64, 5, flags=RegionFlag.UNIFORM)], [store(48, 64, 5)], False),
        ([store(0, 64, 5, flags=RegionFlag.UNIFORM)], [store(63, 64, 6)], True),
        ([store(0, 64, 1), barrier(MTE3), store(0, 64, 5)], [store(0, 64, 5)], False),
        ([store(0, 64, 1), barrier(MTE3), store(0, 63, 5)], [store(0, 64, 5)], True),
        ([store(0, 64, 5), barrier(MTE3), store(0, 64, 1)], [store(0, 64, 5)], True),
        ([store(0, 64, 5)], [data(MTE3, atomic(GM, 0, 64))], True),
        ([store(0, 64)], [data(V, write(GM, 0, 64), extra=AFTERWARDS)], True),
        ([data(MTE3, atomic(GM, 0, 64), value=1)] * 2, [data(MTE3, atomic(GM, 0, 64), value=2)], False),
    ],
)
def test_equal_last_values_excuse_racing_writes(first, second, is_race, threads):
    for scripts in ([first, second], [second, first]):
        assert bool(run_vectors(scripts, zeros(), threads=threads).races) == is_race


@pytest.mark.parametrize("odd_value", [5, 6])
def test_equal_values_while_threads_really_overlap(odd_value):
    def rounds(block):
        last = store(64 * (block % 3), 8192, odd_value if block == 11 else 5)
        return [store(64 * (block % 3), 8192, block), barrier(MTE3), last, barrier(MTE3), repeat(10)]

    outcome = run_vectors([rounds(block) for block in range(24)], zeros(9000), threads=4)
    assert {(race.first.place.site, race.second.place.site) for race in outcome.races} == (
        set() if odd_value == 5 else {(2, 2)}
    )


@pytest.mark.parametrize("space", [GM, UB])
def test_a_scalar_walk_keeps_what_was_synchronised_apart(space):
    def walk(*starts):
        return [data(S, write(space, start, 4), site=99) for start in starts]

    ops = [*walk(0, 4), *sync(S, MTE3), *walk(8, 12), data(MTE3, read(space, 0, 12))]
    (race,) = [race for race in run_vector(ops, zeros()).races if race.kind == RaceKind.AFTER_SCALAR]
    assert (race.overlap_start, race.overlap_end) == (8, 12)


def test_stores_of_one_pipe():
    assert run_vector([store(0, 64, 5), store(32, 64, 5)], zeros()) == Outcome()
    assert verdicts(run_vector([store(0, 64, 5), store(32, 64, 6)], zeros())) == [
        (RaceKind.SAME_PIPE, True, 0, 1)
    ]


def test_thousands_of_blocks_on_one_address():
    assert run_vector([store(0, 64, 5)], zeros(), blocks=3000) == Outcome()


def test_scalar_writes_that_share_a_cache_line():
    def pokes(*starts):
        return [store(start, 4, pipe=S) for start in starts]

    (race,) = run_vectors([pokes(64), pokes(124)], zeros()).races
    assert (race.kind, race.is_error, race.overlap_start, race.overlap_end) == (
        RaceKind.CACHE_LINE,
        True,
        64,
        128,
    )
    assert run_vectors([pokes(60), pokes(64)], zeros()) == Outcome()
    assert run_vectors([pokes(0, 4, 16)] * 3, zeros()) == Outcome()
    assert run_vectors([[*pokes(0), flush(0), sync_all()], [sync_all(), *pokes(4)]], zeros()) == Outcome()
    assert (
        run_vectors([[*pokes(0), sync_all()], [sync_all(), *pokes(4)]], zeros()).races[0].kind
        == RaceKind.CACHE_LINE
    )


def test_missing_dcci():
    poke, peek = store(0, 4, pipe=S), data(S, read(GM, 0, 4))

    def kinds(writer, reader):
        return [(race.kind, race.is_error) for race in run_vectors([writer, reader], zeros()).races]

    assert kinds([poke, sync_all()], [sync_all(), peek]) == [(RaceKind.UNFLUSHED_WRITE, True)]
    assert kinds([poke, flush(64), sync_all(), flush()], [sync_all(), peek]) == [
        (RaceKind.UNFLUSHED_WRITE, True)
    ]
    assert kinds([poke, flush(8), sync_all(), flush()], [sync_all(), peek]) == []
    nearby = data(S, read(GM, 32, 4))
    assert kinds([store(0, 4), sync_all()], [nearby, sync_all(), peek]) == [(RaceKind.STALE_READ, True)]
    assert kinds([store(0, 4), sync_all()], [nearby, sync_all(), flush(0), peek]) == []


def test_a_scalar_read_of_unwritten_bytes():
    (found,) = run_vector(
        [data(S, write(UB, 0, 5, (4, 10))), data(S, read(UB, 30, 5)), data(S, read(UB, 12, 4))]
    ).unwritten
    assert (found.touch.place.site, found.offset, found.elements, found.source) == (2, 15, 1, None)
