"""The finding for a launch that did not finish: a deadlock, a trap or a timeout."""

from __future__ import annotations

from collections.abc import Callable

from jumar.base.enums import CrossCoreSyncMode, PipeType, SyncCoreType
from jumar.findings import pairing
from jumar.findings.edits import Edit, Remedy, system_call
from jumar.findings.finding import DEADLOCK, ERROR, MISUSE, Finding, counted
from jumar.findings.naming import Names
from jumar.ir.outcome import Ending, Outcome, Place, Stuck, Wait

_MAX_POSITIONS = 8
_UNIT_WAITS = (Wait.UNIT_FILLED, Wait.UNIT_DRAINED)


def describe(outcome: Outcome, names: Names) -> Finding:
    if outcome.ending is Ending.DEADLOCK:
        return _deadlock(outcome, names)
    if outcome.trap:
        message = (
            f"{outcome.trap.core} reached the trap on {names.line(outcome.trap)}, which ends the launch."
        )
        hint = "Print the values that led here with pl.printf before the trap."
        return Finding(MISUSE, ERROR, names.kernel, 1, message, hint, (names.source(outcome.trap),))
    return _timeout(outcome.positions, names)


def _timeout(positions: list[Place], names: Names) -> Finding:
    cores: dict[int, list[Place]] = {}
    for place in positions:
        if place.site >= 0:
            cores.setdefault(place.site, []).append(place)
    sites = tuple(
        names.source(places[0], f"the latest instruction of {counted(len(places), 'core')}")
        for places in list(cores.values())[:_MAX_POSITIONS]
    )
    message = f"The launch ran past its timeout, with {counted(len(positions), 'core')} unfinished."
    hint = "Look for a loop whose condition never changes, or allow more time with --timeout."
    return Finding(DEADLOCK, ERROR, names.kernel, 1, message, hint, sites)


def _deadlock(outcome: Outcome, names: Names) -> Finding:
    chain, is_cycle = _longest_chain(outcome.stuck)
    cause = chain[-1]
    story, remedy = _cycle(chain, outcome, names) if is_cycle else _dead_end(chain, names)
    if outcome.waiting_blocks:
        story += f" {counted(outcome.waiting_blocks, 'block')} cannot start, because every core is taken."
        if (cause.wait, cause.peer) == (
            Wait.EVENT,
            CrossCoreSyncMode.INTER_BLOCK,
        ) or cause.wait is Wait.SYNC_ALL:
            remedy = Remedy(
                "A sync of all blocks needs them to run at once: launch no more blocks than there are cores."
            )
    by_site: dict[int, Stuck] = {}  # one core stands for those that are stuck at the same place
    for stuck in *chain, *outcome.stuck:
        by_site.setdefault(stuck.place.site, stuck)
    sites = [names.source(stuck.place, _note(stuck, names)) for stuck in by_site.values()]
    if cause.previous and cause.previous.site not in by_site and cause.wait in _UNIT_WAITS:
        sites.append(names.source(cause.previous, "is the accumulator's latest user"))
    message = f"The kernel hangs. {story}"
    return Finding(DEADLOCK, ERROR, names.kernel, cause.count, message, remedy.hint, (*sites,), remedy.edits)


def _cycle(chain: list[Stuck], outcome: Outcome, names: Names) -> tuple[str, Remedy]:
    first, *others = (_pipe(stuck.place) for stuck in chain)
    link = next(
        (stuck for stuck in chain if stuck.wait in (Wait.FLAG, Wait.EVENT) and stuck.holder), chain[-1]
    )
    if not others and link.wait is Wait.MUTEX:
        return f"{first} waits for mutex {link.id}, which it holds itself.", _unlock(link, names)
    story = f"{first} waits for {', which waits for '.join([*others, first])}: a cycle."
    remedy = pairing.for_cycle(chain, outcome.misuses, names)
    return story, remedy or Remedy(_untie(link, link.holder or link.place, names))


def _dead_end(chain: list[Stuck], names: Names) -> tuple[str, Remedy]:
    *behind, cause = chain
    story = f"At the {names.call(cause.place)}, {_pipe(cause.place)} {_awaited(cause)}, and that never comes."
    if behind:
        story += f" Stuck behind it: {', then '.join(_pipe(stuck.place) for stuck in reversed(behind))}."
    return story, _REMEDIES[cause.wait](cause, names)


def _longest_chain(pipes: list[Stuck]) -> tuple[list[Stuck], bool]:
    """Pipes that each wait for the next, and whether the last waits for the first."""
    by_pipe = {_pipe(stuck.place): stuck for stuck in pipes}

    def follow(stuck: Stuck) -> tuple[list[Stuck], bool]:
        chain = [stuck]
        while blocker := _blocker(chain[-1], by_pipe):
            if blocker in chain:
                return chain[chain.index(blocker) :], True
            chain.append(blocker)
        return chain, False

    return max(map(follow, pipes), key=lambda found: (found[0][-1].wait is not Wait.OWN_PIPES, len(found[0])))


def _blocker(stuck: Stuck, by_pipe: dict[str, Stuck]) -> Stuck | None:
    if stuck.holder:
        return by_pipe.get(_pipe(stuck.holder))
    if stuck.wait is Wait.OWN_PIPES:
        own = (other for other in by_pipe.values() if other.place.core == stuck.place.core)
        return next((other for other in own if other is not stuck), None)
    return None


def _pipe(place: Place) -> str:
    return f"{place.core} {place.pipe.name}"


def _awaited(stuck: Stuck) -> str:
    if stuck.wait is Wait.FLAG:
        return f"waits for flag {stuck.id} from {PipeType(stuck.peer).name} ({_balance(stuck)})"
    if stuck.wait is Wait.EVENT:
        senders = f" from {', '.join(stuck.silent_cores)}" if stuck.silent_cores else ""
        return f"waits for cross-core event {stuck.id}{senders} ({_balance(stuck)})"
    if stuck.wait is Wait.SYNC_ALL:
        missing = ", ".join(stuck.silent_cores) or "the other cores"
        return f"waits for {missing} ({stuck.sets} of {counted(stuck.waits, 'core')} arrived)"
    return {
        Wait.MUTEX: f"waits for the unlock of mutex {stuck.id}",
        Wait.UNIT_FILLED: f"waits for a Final matmul to set the unit flag of L0C {stuck.id:#x}",
        Wait.UNIT_DRAINED: f"waits for a Final store or move to clear the unit flag of L0C {stuck.id:#x}",
        Wait.OWN_PIPES: "waits for the core's other pipes",
    }[stuck.wait]


def _balance(stuck: Stuck) -> str:
    return f"{counted(stuck.sets, 'set')} against {counted(stuck.waits, 'wait')}"


def _note(stuck: Stuck, names: Names) -> str:
    if stuck.holder is None or stuck.holder.site < 0:
        return _awaited(stuck)
    return f"{_awaited(stuck)}, held up at the {names.call(stuck.holder)} ({_pipe(stuck.holder)})"


def _untie(stuck: Stuck, holder: Place, names: Names) -> str:
    if stuck.wait is Wait.MUTEX:
        return (
            f"Mutex {stuck.id} goes to its users in program order, and the {names.call(holder)} has it or is "
            "next. Unlock it before the wait, or move the wait before the lock."
        )
    return (
        f"The {names.call(holder)} would release the {names.call(stuck.place)}, but is queued behind a wait "
        "itself. Move one signal of the cycle ahead of its pipe's wait, or set it once before the loop."
    )


def _unlock(stuck: Stuck, names: Names) -> Remedy:
    if stuck.holder is None:
        return Remedy(f"Unlock mutex {stuck.id} before {names.line(stuck.place)}.")
    call = system_call("mutex_unlock", pipe=stuck.holder.pipe, mutex_id=stuck.id)
    edit = Edit.at("before", names.statement(stuck.place), call)
    return names.remedy(f"The {names.call(stuck.holder)} still holds it. ", edit)


def _arrive(stuck: Stuck, _: Names) -> Remedy:
    if stuck.peer == SyncCoreType.MIX:
        return Remedy(
            "Every cube and vector core must call sync_all equally often, so MIX needs the call in both "
            "sections. For one kind of core, pass core_type=pl.SyncCoreType.AIV_ONLY or AIC_ONLY."
        )
    return Remedy(
        "Every core must call sync_all equally often: move it out of branches and loops that differ by core."
    )


def _fill(stuck: Stuck, names: Names) -> Remedy:
    matmul = f"the {names.call(stuck.previous)}" if stuck.previous else "the last matmul"
    return Remedy(f"Give {matmul} phase=pl.AccPhase.Final in its last pass, or take phase= off both sides.")


def _drain(_: Stuck, __: Names) -> Remedy:
    return Remedy(
        "Give the earlier result's last store or move phase=pl.STPhase.Final, or take phase= off both sides."
    )


_REMEDIES: dict[Wait, Callable[[Stuck, Names], Remedy]] = {
    Wait.FLAG: pairing.for_flag,
    Wait.EVENT: pairing.for_event,
    Wait.MUTEX: _unlock,
    Wait.SYNC_ALL: _arrive,
    Wait.UNIT_FILLED: _fill,
    Wait.UNIT_DRAINED: _drain,
    Wait.OWN_PIPES: lambda stuck, names: Remedy("Release the core's other pipes before the barrier."),
}
