"""The timing estimate, on schedules worked by hand. A data op's `value` is its cycles."""

from machine_script import (
    ALL,
    FIX,
    GM,
    L0C,
    MTE2,
    MTE3,
    M,
    S,
    V,
    barrier,
    data,
    read,
    repeat,
    run_cube,
    run_vector,
    run_vectors,
    sync,
    sync_all,
    write,
    zeros,
)

from jumar.base.chip import Chip
from jumar.ir.records import UnitFlag
from jumar.machine import Timing


def timing(**changes):
    free = {"issue_cycles": 0, "memory_latency": 0, "sync_latency": 0, "cache_size": 0, "cache_line": 0}
    return Timing(**{"core_bandwidth": 10, "chip_bandwidth": 10, **free, **changes})


def load(size, **more):
    return data(MTE2, read(GM, 0, size), **more)


def spans(outcome):
    events = sorted(
        outcome.trace.events, key=lambda event: (event.place.block, event.place.site, event.start)
    )
    return [(event.start, event.end) for event in events]


def test_no_trace_unless_asked():
    assert run_vector([data(V)]).trace is None


def test_a_chain_with_latencies():
    ops = [load(200), load(100), *sync(MTE2, V), data(V, value=7), barrier(ALL), data(S, value=2)]
    outcome = run_vector(ops, zeros(), timing=timing(memory_latency=50, sync_latency=3))
    assert spans(outcome) == [(0, 20), (20, 30), (83, 90), (93, 95)]
    assert [(event.cause, event.stall, event.gm_bytes) for event in outcome.trace.events] == [
        (-1, 0, 200),
        (0, 0, 100),
        (1, 83, 0),
        (2, 93, 0),
    ]
    assert outcome.trace.cycles == 95


def test_issuing_takes_time():
    ops = [data(V, value=1), data(MTE3, value=1), data(S, value=10), data(V, value=1)]
    assert spans(run_vector(ops, timing=timing(issue_cycles=4))) == [(0, 1), (4, 5), (8, 18), (18, 19)]


def test_double_buffering():
    def cycles(mutexes):
        ops = [
            op for mutex in mutexes for op in (load(100, locks=(mutex,)), data(V, value=10, locks=(mutex,)))
        ]
        return run_vector(ops, zeros(), timing=timing()).trace.cycles

    assert (cycles([0, 0, 0, 0]), cycles([0, 1, 0, 1])) == (80, 50)


def test_cores_share_the_bandwidth():
    scripts = [[load(100)], [load(200)], [data(MTE2, value=10), load(10)]]
    outcome = run_vectors(scripts, zeros(), timing=timing(chip_bandwidth=12), threads=2)
    # Two share it at 6 bytes a cycle, apart from 2.5 cycles of three at 4. The last runs alone at 10.
    assert spans(outcome) == [(0, 18), (0, 28), (0, 10), (10, 13)]


def test_blocks_beyond_the_chip_take_the_first_free_core():
    scripts = [[data(V, value=cycles)] for cycles in (50, 10, 10, 10)]
    assert spans(run_vectors(scripts, chip=Chip(1, 2), timing=timing())) == [
        (0, 50),
        (0, 10),
        (10, 20),
        (20, 30),
    ]


def test_sync_all_waits_for_the_slowest():
    scripts = [[data(V, value=cycles), sync_all(), data(V, value=1)] for cycles in (5, 30)]
    outcome = run_vectors(scripts, timing=timing())
    assert spans(outcome) == [(0, 5), (30, 31), (0, 30), (30, 31)]
    events = outcome.trace.events
    assert {events[event.cause].place.core for event in events if event.start == 30} == {"AIV1"}


def test_unit_flags_are_edges_too():
    matmul = data(M, write(L0C, 0, 512), value=9, phase=UnitFlag.FILL_FINAL)
    drain = data(FIX, read(L0C, 0, 512), value=4, phase=UnitFlag.DRAIN_FINAL)
    assert run_cube([matmul, drain, repeat(3)], timing=timing()).trace.cycles == 39


def test_totals_cover_the_events_beyond_the_cap():
    trace = run_vector([load(50), repeat(100)], zeros(), timing=timing(max_events=8)).trace
    assert (len(trace.events), trace.dropped, trace.cycles, trace.is_complete) == (8, 92, 500, True)
    assert [(total.count, total.busy, total.gm_bytes) for total in trace.totals] == [(100, 500, 5000)]
