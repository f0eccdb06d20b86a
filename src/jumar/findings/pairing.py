"""Remedies for a set and a wait that do not pair up: one has the wrong id, or is missing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from jumar.base.enums import CoreKind, CrossCoreSyncMode, PipeType
from jumar.base.locations import Location
from jumar.findings import remedies, statements
from jumar.findings.edits import Edit, Remedy
from jumar.findings.naming import Names, core_kind
from jumar.findings.statements import text_order
from jumar.ir.outcome import Misuse, MisuseKind, Stuck
from jumar.ir.records import Opcode
from jumar.ir.sites import SyncUse

_ACROSS_KINDS = (CrossCoreSyncMode.INTRA_BLOCK, CrossCoreSyncMode.UNICAST_BLOCK)


def for_flag(stuck: Stuck, names: Names) -> Remedy:
    """For a wait whose flag is never set."""
    setter, waiter, wait = PipeType(stuck.peer), stuck.place.pipe, names.site(stuck.place).location
    sets, waits = _flag_ends(core_kind(stuck.place), setter, waiter, names)
    if corrected := _corrected_id(sets, waits, wait, names):
        return corrected
    call = remedies.flag_pair(setter, waiter, stuck.id)[0]
    opening = f"Each wait consumes one set.{_last_signal(stuck, names)} "
    loops = [block for block in statements.blocks_around(wait) if block.is_loop]
    later = [
        use for use in sets if use.id in (stuck.id, None) and text_order(use.location) > text_order(wait)
    ]
    is_renewed = any(loop.holds(use.location) for loop in loops for use in later)
    if is_renewed and stuck.sets == 0:
        return names.remedy(opening, "The first pass waits too, so ", Edit.at("before", loops[0].start, call))
    own = _id(_use_at(wait, waits))
    edit = Edit.at("before", wait, remedies.flag_pair(setter, waiter, own)[0])
    # A set that stands since the last such wait is in a branch or loop that did not run.
    earlier = [
        use for use in (*sets, *waits) if _id(use) == own and text_order(use.location) < text_order(wait)
    ]
    if not earlier or earlier[-1].opcode is Opcode.WAIT_FLAG:
        return names.remedy(opening, edit)
    return Remedy(
        f"{opening}Set it on every path to {names.line(stuck.place)}: the set on "
        f"{names.line_at(earlier[-1].location)} runs less often than the wait. "
        f"Where it does not, add:\n  {call}"
    )


def for_event(stuck: Stuck, names: Names) -> Remedy:
    """For a wait whose cross-core event is never set."""
    core, uses = core_kind(stuck.place), [use for use in names.tables.sync_uses if use.peer == stuck.peer]
    is_across = stuck.peer in _ACROSS_KINDS
    sets = [use for use in uses if use.opcode is Opcode.SET_EVENT and (use.core is not core) == is_across]
    waits = [use for use in uses if use.opcode is Opcode.WAIT_EVENT and use.core is core]
    return _corrected_id(sets, waits, names.site(stuck.place).location, names) or Remedy(
        f"Each wait consumes one set_cross_core with event_id={stuck.id} and the same sync_mode."
        f"{_last_signal(stuck, names)} Set it as often as {names.line(stuck.place)} waits, on every path: "
        "look for a set inside a branch, or inside a loop that can have no passes."
    )


def for_unawaited(misuse: Misuse, hint: str, names: Names) -> Remedy:
    """For a flag that is left set, or set twice."""
    setter, waiter, place = misuse.place.pipe, PipeType(misuse.peer), names.site(misuse.place).location
    sets, waits = _flag_ends(core_kind(misuse.place), setter, waiter, names)
    for wait in waits:
        if corrected := _corrected_id(sets, waits, wait.location, names):
            return corrected
    call = remedies.flag_pair(setter, waiter, misuse.id)[1]
    signal = _use_at(place, sets)
    if signal.id is not None and not any(use.id in (signal.id, None) for use in waits):
        return names.remedy(f"{hint} ", Edit.at("after", place, call))
    end = statements.end_of_section(place)
    if misuse.kind is MisuseKind.FLAG_LEFT_SET and end:
        return names.remedy(f"{hint} Consume it at the end of the section: ", Edit.at("after", end, call))
    return Remedy(hint)


def _last_signal(stuck: Stuck, names: Names) -> str:
    return f" The last set was on {names.line(stuck.previous)}." if stuck.previous else ""


def _flag_ends(
    core: CoreKind, setter: PipeType, waiter: PipeType, names: Names
) -> tuple[list[SyncUse], list[SyncUse]]:
    def ends(opcode: Opcode, pipe: PipeType, peer: PipeType) -> list[SyncUse]:
        wanted = core, opcode, pipe, peer
        return [use for use in names.tables.sync_uses if (use.core, use.opcode, use.pipe, use.peer) == wanted]

    return ends(Opcode.SET_FLAG, setter, waiter), ends(Opcode.WAIT_FLAG, waiter, setter)


def _use_at(location: Location, uses: Sequence[SyncUse]) -> SyncUse:
    return next(use for use in uses if use.location == location)


def _id(use: SyncUse) -> str:
    """The number, or the expression that gives it at run time."""
    keyword = statements.keyword_at(use.location, "event_id")
    return keyword[1] if use.id is None and keyword else str(use.id)


def _corrected_id(
    sets: Sequence[SyncUse], waits: Sequence[SyncUse], stuck: Location, names: Names
) -> Remedy | None:
    """If the text has a wait too many for one id and a set too many for another, the two belong together."""
    wait = _use_at(stuck, waits)
    set_ids, wait_ids = Counter(map(_id, sets)), Counter(map(_id, waits))
    spare = [use for use in sets if set_ids[_id(use)] > wait_ids[_id(use)]]
    if wait_ids[_id(wait)] <= set_ids[_id(wait)] or not spare:
        return None
    earlier = [use for use in spare if text_order(use.location) < text_order(stuck)]
    signal = max(earlier or spare, key=lambda use: text_order(use.location))
    is_set_stray = wait_ids[_id(signal)] == 0 and (set_ids[_id(wait)] > 0 or wait.id is None)
    wrong, right = (signal, wait) if is_set_stray else (wait, signal)
    opening = (
        f"The ids do not match: the wait on {names.line_at(stuck)} has event_id={_id(wait)}, and the set on "
        f"{names.line_at(signal.location)} has event_id={_id(signal)}. "
    )
    keyword = statements.keyword_at(wrong.location, "event_id")
    place = wrong.location.file, wrong.location.line
    inlined = {use.id for use in (*sets, *waits) if (use.location.file, use.location.line) == place}
    is_in_scope = right.id is not None or right.location.caller == wrong.location.caller
    if keyword is None or len(inlined) > 1 or not is_in_scope:
        return Remedy(f"{opening}Give {names.line_at(wrong.location)} the other's id.")
    return names.remedy(opening, Edit.at("replace", keyword[0], f"event_id={_id(right)}"))
