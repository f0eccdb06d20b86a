"""Remedies for a set and a wait that do not pair up: one has the wrong id or pipes, or is missing."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.findings import remedies, statements
from jumar.findings.edits import Edit, Remedy
from jumar.findings.naming import Names, core_kind
from jumar.findings.signals import End, Signals
from jumar.findings.statements import text_order
from jumar.ir.outcome import Misuse, MisuseKind, Place, Race, RaceKind, Stuck, Wait

UNAWAITED = (MisuseKind.FLAG_LEFT_SET, MisuseKind.FLAG_SET_TWICE)
_ONE_EACH = "Each wait consumes one set."


def for_flag(stuck: Stuck, names: Names) -> Remedy:
    """For a wait whose flag is never set."""
    if remedy := _corrected_or_primed(stuck, names, is_failure_sure=True):
        return remedy
    flags, wait = _flag_at(stuck.place, names)
    opening = f"{_ONE_EACH}{_last_signal(stuck, names)} "
    # A set that stands since the last such wait is in a branch or loop that did not run.
    earlier = [
        end
        for end in (*flags.sets, *flags.waits)
        if (end.route, end.id) == (wait.route, wait.id) and end.precedes(wait.location)
    ]
    if not earlier or earlier[-1] in flags.waits:
        return names.remedy(opening, Edit.at("before", wait.location, _calls(wait, wait.id)[0]))
    return Remedy(
        f"{opening}Set it on every path to {names.line(stuck.place)}: the set on "
        f"{names.line_at(earlier[-1].location)} runs less often than the wait. "
        f"Where it does not, add:\n  {_calls(wait, stuck.id)[0]}"
    )


def for_cycle(chain: Sequence[Stuck], misuses: Sequence[Misuse], names: Names) -> Remedy | None:
    """In a loop, a wait that lacks its set takes that of a later pass, which is queued behind it."""
    unawaited = {(each.place.pipe, each.peer) for each in misuses if each.kind in UNAWAITED}
    found = (
        _corrected_or_primed(stuck, names, is_failure_sure=(stuck.peer, stuck.place.pipe) in unawaited)
        for stuck in chain
        if stuck.wait is Wait.FLAG
    )
    return next(filter(None, found), None)


def _corrected_or_primed(stuck: Stuck, names: Names, *, is_failure_sure: bool) -> Remedy | None:
    flags, wait = _flag_at(stuck.place, names)
    slip = flags.slip(wait)
    loops = [block for block in statements.blocks_around(wait.location) if block.is_loop]
    is_unprimed = stuck.sets == 0 and any(
        signal.route == wait.route
        and (signal.id == str(stuck.id) or not signal.is_constant)
        and wait.precedes(signal.location)
        and any(loop.holds(signal.location) for loop in loops)
        for signal in flags.sets
    )
    if slip and (slip.is_certain or (is_failure_sure and (wait.is_constant or not is_unprimed))):
        return flags.correction(slip, wait)
    if is_unprimed:
        edit = Edit.at("before", loops[0].start, _calls(wait, stuck.id)[0])
        return names.remedy(f"{_ONE_EACH} The first pass waits too, so ", edit)
    return None


def for_event(stuck: Stuck, names: Names) -> Remedy:
    """For a wait whose cross-core event is never set."""
    events = Signals.of_events(core_kind(stuck.place), stuck.peer, names)
    wait = events.at(names.site(stuck.place).location)
    if slip := events.slip(wait):
        return events.correction(slip, wait)
    return Remedy(
        f"Each wait consumes one set_cross_core with event_id={stuck.id} and the same sync_mode."
        f"{_last_signal(stuck, names)} Set it as often as {names.line(stuck.place)} waits, on every path: "
        "look for a set inside a branch, or inside a loop that can have no passes."
    )


def for_unawaited(misuse: Misuse, hint: str, names: Names) -> Remedy:
    """For a flag that is left set, or set twice."""
    flags, signal = _flag_at(misuse.place, names)
    if slip := flags.slip(signal):
        return flags.correction(slip, signal)
    call = _calls(signal, misuse.id)[1]
    waits = [wait for wait in flags.waits if wait.route == signal.route]
    if signal.is_constant and all(wait.is_constant and wait.id != signal.id for wait in waits):
        return names.remedy(f"{hint} ", Edit.at("after", signal.location, call))
    end = statements.end_of_section(signal.location)
    if misuse.kind is MisuseKind.FLAG_LEFT_SET and end:
        return names.remedy(f"{hint} Consume it at the end of the section: ", Edit.at("after", end, call))
    return Remedy(hint)


def for_race(race: Race, misuse: Misuse, names: Names) -> Remedy | None:
    """For a race that an unconsumed set would end, if it had its wait."""
    flags, signal = _flag_at(misuse.place, names)
    first, second = (names.statement(touch.place) for touch in (race.first, race.second))
    is_its_route = (
        race.kind is RaceKind.BETWEEN_PIPES
        and core_kind(race.first.place) is core_kind(misuse.place)
        and (race.first.place.pipe, race.second.place.pipe) == signal.route
    )
    is_carried = text_order(second) <= text_order(first)
    is_between = not signal.precedes(first) and (is_carried or signal.precedes(second))
    if not is_its_route or not is_between or signal not in flags.spare_sets:
        return None
    if slip := flags.slip(signal):
        return flags.correction(slip, signal)
    is_beside = statements.blocks_around(second) == statements.blocks_around(signal.location)
    may_wait_late = is_beside and second.caller == signal.location.caller
    call = _calls(signal, signal.id)[1]
    if may_wait_late and (not is_carried or flags.primed_ids(signal)):
        edit = Edit.at("before", second, call)
    else:
        edit = Edit.at("after", signal.location, call)
    return names.remedy(f"The set on {names.line_at(signal.location)} has no wait. ", edit)


def _flag_at(place: Place, names: Names) -> tuple[Signals, End]:
    key = Signals, core_kind(place)
    if key not in names.notes:
        names.notes[key] = Signals.of_flags(core_kind(place), names)
    flags = names.notes[key]
    return flags, flags.at(names.site(place).location)


def _calls(end: End, id: int | str) -> tuple[str, str]:
    return remedies.flag_pair(end.route[0], end.route[1], id)


def _last_signal(stuck: Stuck, names: Names) -> str:
    return f" The last set was on {names.line(stuck.previous)}." if stuck.previous else ""
