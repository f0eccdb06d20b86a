"""Chooses the syncs that end a model's races, and cost the least estimated time."""

from __future__ import annotations

from collections.abc import Callable

from jumar.findings.naming import core_kind
from jumar.fix import events, flags
from jumar.fix.model import NOISE, Fault, Model
from jumar.fix.syncs import EVENTS, Change
from jumar.ir.outcome import Race, RaceKind

_WITHIN_CORE = (
    RaceKind.BETWEEN_PIPES,
    RaceKind.AFTER_SCALAR,
    RaceKind.ONLY_MUTEX,
    RaceKind.SAME_PIPE,
    RaceKind.SAME_PIPE_MUTEX,
)


def is_within_core(race: Race) -> bool:
    return race.kind in _WITHIN_CORE


def _is_handover(race: Race) -> bool:
    return race.kind is RaceKind.BETWEEN_CORES and core_kind(race.first.place) is not core_kind(
        race.second.place
    )


def synchronise(model: Model, change: Change) -> Change:
    """Adds to the change. Races that no sync of its kinds ends are left."""
    change = _end_races(model, change, is_within_core, _with_flag)
    change = _end_races(model, change, _is_handover, _with_events)
    return _improved(model, _pruned(model, change))


def _end_races(
    model: Model,
    change: Change,
    is_chosen: Callable[[Race], bool],
    end: Callable[[Model, Change, Fault, Race], Change],
) -> Change:
    """The closest accesses go first, as their syncs often order others too."""

    def distance(fault: Fault, race: Race) -> tuple[bool, int]:
        spans = flags.stretches(fault.replay, race) if is_within_core(race) else []
        is_one_pipe = race.first.place.pipe is race.second.place.pipe
        return is_one_pipe, min((second - first for first, second in spans), default=0)

    races = [(fault, race) for fault, race in model.judge(change).faults.items() if race and is_chosen(race)]
    for fault, _ in sorted(races, key=lambda pair: distance(*pair)):
        if race := model.judge(change).faults.get(fault):
            change = end(model, change, fault, race)
    return change


def _with_flag(model: Model, change: Change, fault: Fault, race: Race) -> Change:
    before = model.judge(change)
    tried = [
        (sync, model.judge(change.adding(sync)))
        for sync in flags.candidates(model, change, fault.replay, race)
    ]
    ending = [(sync, after) for sync, after in tried if fault not in after.faults and after.is_within(before)]
    if not ending:
        return change
    limit = min(after.time for _, after in ending) * (1 + NOISE)
    fast = [(sync, after) for sync, after in ending if after.time <= limit]
    return change.adding(min(fast, key=lambda pair: len(pair[0]))[0])


def _with_events(model: Model, change: Change, fault: Fault, race: Race) -> Change:
    before = model.judge(change)
    for tried in events.candidates(model, change, fault.replay, race):
        after = model.judge(tried)
        if fault not in after.faults and after.is_within(before):
            return _pruned(model, tried, first=len(change.added))
    return change


def _pruned(model: Model, change: Change, first: int = 0) -> Change:
    """Fewer syncs order fewer accesses, and never the other way round: so this keeps the meaning."""
    for sync in reversed(change.added[first:]):
        if model.judge(change.dropping(sync)).is_within(model.judge(change)):
            change = change.dropping(sync)
    return change


def _improved(model: Model, change: Change) -> Change:
    """A sync that was chosen early was timed without the later ones, so each is chosen again."""
    for sync in [sync for sync in change.added if sync[0].opcode not in EVENTS]:
        if sync in change.added:
            before = model.judge(change)
            tried = _end_races(model, change.dropping(sync), is_within_core, _with_flag)
            after = model.judge(tried)
            is_plainer = len(tried.lines) < len(change.lines) and after.time <= before.time * (1 + NOISE)
            if after.is_within(before) and (is_plainer or after.time < before.time * (1 - NOISE)):
                change = _pruned(model, tried)
    return change
