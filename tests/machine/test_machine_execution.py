"""Order of execution, sync objects, deadlocks and misuse."""

import pytest
from machine_script import (
    ALL,
    FIX,
    GM,
    HOOK,
    L0C,
    MTE2,
    MTE3,
    UB,
    M,
    Op,
    S,
    V,
    atomic,
    barrier,
    data,
    lock,
    poll,
    read,
    repeat,
    run_blocks,
    run_cube,
    run_vector,
    run_vectors,
    set_event,
    set_flag,
    sync,
    sync_all,
    unlock,
    wait_event,
    wait_flag,
    write,
    zeros,
)

from jumar.base.enums import CrossCoreSyncMode as Mode
from jumar.base.enums import SyncCoreType
from jumar.ir.outcome import Ending, MisuseKind, Outcome, Wait
from jumar.ir.records import Opcode, UnitFlag


def note(pipe, **more):
    return data(pipe, extra=HOOK, **more)


def order_of(scripts, **options):
    seen = []
    outcome = run_blocks(scripts, hook=lambda site, _, core, values: seen.append((core, site)), **options)
    assert outcome == Outcome()
    return seen


def test_a_wait_stalls_only_its_pipe():
    ops = [wait_flag(MTE2, V), note(V), note(MTE3), note(MTE2), set_flag(MTE2, V)]
    assert [site for _, site in order_of([(None, ops, None)])] == [2, 3, 1]


def test_cores_of_a_block_take_turns():
    seen = order_of([([note(M), note(M)], [note(V), note(V)], [note(V)])] * 2)
    assert [core for core, _ in seen] == "AIC0 AIV0 AIV1 AIC0 AIV0 AIC1 AIV2 AIV3 AIC1 AIV2".split()


def test_the_queue_limit_lifts_when_nothing_else_can_run():
    assert run_vector([wait_flag(MTE2, V), *[data(V)] * 500, set_flag(MTE2, V)]) == Outcome()


def test_a_hook_may_change_its_values():
    out = zeros(1)

    def hook(site, number, core, values):
        values[0] += number

    run_vector([data(S, write(GM, 0, 1), value=5, extra=HOOK)], out, hook=hook)
    assert out[0] == 12


def test_mutexes_are_granted_in_program_order():
    ops = [wait_flag(S, V), note(V, locks=(3,)), note(MTE2, locks=(3, 4)), note(MTE3), set_flag(S, V)]
    assert [site for _, site in order_of([(None, ops, None)])] == [3, 1, 2]


def test_a_cube_wait_needs_both_vector_cores_unless_unicast():
    signal = [set_event(MTE3, 2)]
    (stuck,) = run_blocks([([wait_event(M, 2)], signal, [])]).stuck
    assert (stuck.wait, stuck.id, stuck.silent_cores, stuck.sets, stuck.waits) == (
        Wait.EVENT,
        2,
        ("AIV1",),
        0,
        1,
    )
    assert run_blocks([([wait_event(M, 18, Mode.UNICAST_BLOCK)], [], signal)]) == Outcome()


@pytest.mark.parametrize("threads", [1, 3])
def test_sync_all_holds_every_block(threads):
    memory = zeros(40)
    scripts = [
        [
            data(MTE3, atomic(GM, 0, 1), value=1),
            sync_all(),
            data(MTE3, read(GM, 0, 1), write(GM, 1 + block, 1)),
        ]
        for block in range(39)
    ]
    assert run_vectors(scripts, memory, threads=threads) == Outcome()
    assert (memory == 39).all()


def test_atomics_lose_nothing_on_many_threads():
    total = zeros(4096)
    run_vector(
        [data(MTE3, atomic(GM, 0, 4096), value=1), repeat(25)], total, blocks=10, threads=4, checks=False
    )
    assert (total == 250).all()


def test_sync_all_beyond_the_chip_names_the_blocks_that_never_start():
    outcome = run_vector([sync_all()], blocks=70, threads=2)
    (stuck,) = outcome.stuck
    assert (outcome.ending, outcome.waiting_blocks) == (Ending.DEADLOCK, 6)
    assert (stuck.wait, stuck.sets, stuck.waits, stuck.count) == (Wait.SYNC_ALL, 64, 70, 64)
    assert stuck.silent_cores[0] == "AIV64"


def test_sync_all_of_some_cores_or_of_the_other_kind():
    assert run_vectors([[sync_all(used=2)]] * 2 + [[]]) == Outcome()
    assert run_blocks([([sync_all()], [sync_all()], [sync_all()])] * 2) == Outcome()
    assert run_vector([sync_all(SyncCoreType.MIX)]).ending == Ending.DEADLOCK


def test_a_deadlock_gives_the_chain_of_holders():
    ops = [
        *sync(MTE3, MTE2),
        wait_flag(MTE3, MTE2),
        data(MTE2, locks=(1,)),
        data(V, locks=(1,)),
        barrier(ALL),
    ]
    outcome = run_vector(ops, blocks=5, threads=2)
    by_pipe = {stuck.place.pipe: stuck for stuck in outcome.stuck}
    flag, mutex = by_pipe[MTE2], by_pipe[V]
    assert (flag.wait, flag.peer, flag.sets, flag.waits, flag.previous.site) == (Wait.FLAG, MTE3, 1, 2, 0)
    assert (flag.holder, flag.place.core, flag.count) == (None, "AIV0", 5)
    assert (mutex.wait, mutex.id, mutex.holder.site) == (Wait.MUTEX, 1, 3)
    assert by_pipe[S].wait == Wait.OWN_PIPES


def test_a_deadlock_is_found_while_another_block_polls_for_ever():
    outcome = run_vectors([[poll(0)], [wait_flag(V, S)]], zeros())
    assert [stuck.place.block for stuck in outcome.stuck] == [1]


def test_a_polling_core_lets_others_run():
    outcome = run_vectors([[poll(0)], [data(S, write(GM, 0, 1), value=1)]], zeros(), timeout=20)
    assert outcome == Outcome()


def test_so_does_a_long_loop_that_writes():
    seen = []
    scripts = [[data(V, write(UB, 0, 1)), repeat(2**62)], [note(V), Op(Opcode.TRAP)]]
    assert run_vectors(scripts, timeout=20, hook=lambda *call: seen.append(call[2])).ending == Ending.TRAP
    assert seen == ["AIV1"]


def test_unit_flags():
    def matmul(phase):
        return data(M, write(L0C, 0, 1024), phase=phase)

    def drain(phase):
        return data(FIX, read(L0C, 0, 1024), phase=phase)

    fill, empty = matmul(UnitFlag.FILL_FINAL), drain(UnitFlag.DRAIN_FINAL)
    assert run_cube([fill, empty, barrier(M), fill, empty]) == Outcome()
    (stuck,) = run_cube([matmul(UnitFlag.FILL_PARTIAL), empty]).stuck
    assert (stuck.wait, stuck.previous.site) == (Wait.UNIT_FILLED, 0)
    outcome = run_cube([fill, drain(UnitFlag.NONE), fill])
    assert [stuck.wait for stuck in outcome.stuck] == [Wait.UNIT_DRAINED]
    assert [misuse.kind for misuse in outcome.misuses] == [MisuseKind.UNPHASED_DRAIN]


def test_a_trap_ends_the_launch():
    out = zeros(1)
    outcome = run_vector([Op(Opcode.TRAP), data(S, write(GM, 0, 1), value=1)], out)
    assert (outcome.ending, outcome.trap.site, out[0]) == (Ending.TRAP, 0, 0)


@pytest.mark.parametrize(
    ("ops", "kind", "site"),
    [
        ([set_flag(V, MTE2)], MisuseKind.FLAG_LEFT_SET, 0),
        ([set_flag(V, S), *sync(V, S), wait_flag(V, S)], MisuseKind.FLAG_SET_TWICE, 1),
        ([set_event(V, 1)], MisuseKind.EVENT_LEFT_SET, 0),
        (
            [*[set_event(V, 1, Mode.INTER_SUBBLOCK)] * 16, *[wait_event(V, 1, Mode.INTER_SUBBLOCK)] * 16],
            MisuseKind.EVENT_OVERFLOW,
            15,
        ),
        (
            [set_event(V, 14, Mode.INTER_BLOCK), sync_all(), wait_event(V, 14, Mode.INTER_BLOCK)],
            MisuseKind.EVENT_CLASH,
            1,
        ),
        ([lock(V, 1), lock(V, 1)], MisuseKind.MUTEX_NESTED, 1),
        ([unlock(V, 1)], MisuseKind.MUTEX_NOT_LOCKED, 0),
        ([lock(V, 1)], MisuseKind.MUTEX_LEFT_LOCKED, 0),
        ([lock(V, 1), unlock(MTE2, 1)], MisuseKind.MUTEX_OTHER_PIPE, 1),
        ([wait_flag(V, S, 8)], MisuseKind.BAD_ID, 0),
        ([lock(V, -1)], MisuseKind.BAD_ID, 0),
    ],
)
def test_misuse(ops, kind, site):
    assert [(misuse.kind, misuse.place.site) for misuse in run_vector(ops).misuses] == [(kind, site)]


def test_every_block_starts_with_poison():
    out = zeros(2)
    scripts = [
        [data(S, read(UB, 99_999, 1), write(GM, block, 1), write(UB, 99_000, 5000), value=3)]
        for block in (0, 1)
    ]
    run_vectors(scripts, out, checks=False)
    assert list(out) == [(0xFF + 3) % 256] * 2
