"""Says what a race is. `remedies` says what to do about it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import permutations

from jumar.base.enums import PipeType, Space
from jumar.findings import remedies
from jumar.findings.finding import ERROR, RACE, WARNING, Finding
from jumar.findings.naming import VERBS, Names
from jumar.findings.overlaps import Overlaps
from jumar.ir.outcome import Race, RaceKind
from jumar.ir.records import RegionFlag

_ONE_PIPE = (RaceKind.SAME_PIPE, RaceKind.SAME_PIPE_MUTEX)
_MAY_FOLLOW = "But first fix this line's race with another pipe or core, which may end this one too."
_CLASH = "The {second} {does} {where}, which the {first}"
_MESSAGES = {
    RaceKind.BETWEEN_PIPES: _CLASH + " may still be {doing}: nothing makes {pipe2} wait for {pipe1}.",
    RaceKind.SAME_PIPE: _CLASH + " may still be {doing}: instructions on {pipe1} start in order, but "
    "can end in any order.",
    RaceKind.SAME_PIPE_MUTEX: _CLASH + " may still be {doing}: a mutex orders two pipes, but not two "
    "instructions that are both on {pipe1}.",
    RaceKind.AFTER_SCALAR: _CLASH + " {did} from the scalar unit, with no flag from S to {pipe2}. The "
    "order of issue probably covers it, but the language asks for the flag.",
    RaceKind.ONLY_MUTEX: _CLASH + " may still be {doing}. Only a mutex that today's compiler happens to take "
    "makes {pipe2} wait for {pipe1}, and the language does not promise it.",
    RaceKind.BETWEEN_CORES: "The {second} ({core2}) {does} {where}, which the {first} ({core1}) {did}, and "
    "nothing orders the two cores.",
    RaceKind.BETWEEN_BLOCKS: "The {second} ({core2}, block {block2}) {does} {where}, which the {first} "
    "({core1}, block {block1}) {did}, and nothing orders the two blocks.",
    RaceKind.CACHE_LINE: "{core1} and {core2} make scalar writes to one 64-byte cache line, {where}. Each "
    "core writes the whole line back, so one undoes the other's write, with or without dcci.",
    RaceKind.UNFLUSHED_WRITE: "The {second} ({core2}) {does} {where}, but what the {first} ({core1}) wrote "
    "there may still be in that core's scalar cache.",
    RaceKind.STALE_READ: "The {second} ({core2}) reads {where} through its scalar cache, which may hold the "
    "line from before the {first} ({core1}) wrote it.",
}
_WRITTEN_BACK_OVER = (
    "The {first} ({core1}) goes through the scalar cache, and the {second} ({core2}) {does} other bytes of "
    "that 64-byte line, {where}. The line is written back whole, which can undo the other write."
)


def describe(races: Sequence[Race], names: Names, overlaps: Overlaps) -> list[Finding]:
    """A loop can make two lines race both ways, and each way needs a sync: one finding gives both."""
    findings: dict[Hashable, Finding] = {}
    firsts: dict[Hashable, Race] = {}
    ways: set[Hashable] = set()
    crossing = {site for race in races if race.kind not in _ONE_PIPE for site in _sites(race)}
    overtaken = _overtaken(races)
    leaders = remedies.leaders(races, names)
    ordered = sorted(
        _without_chains(races, names),
        key=lambda race: (*_precedence(race, names, race in overtaken), leaders[race] is not race),
    )
    for race in ordered:
        finding = _finding(race, leaders[race], names)
        is_secondary = race in overtaken and not _is_implied(race, names)
        if is_secondary or (race.kind in _ONE_PIPE and crossing & _sites(race)):
            finding = replace(finding, hint=f"{finding.hint}\n{_MAY_FOLLOW}")
        way = finding.identity, remedies.sync_needed(race, names)
        earlier = findings.get(finding.identity)
        if earlier:
            finding = replace(earlier, count=earlier.count + finding.count)
            is_ended = _drains_for(earlier, race, names)
            if way not in ways and not _is_implied(race, names) and not is_ended:
                finding = _with_second_way(finding, leaders[race], names)
        findings[finding.identity] = finding
        firsts.setdefault(finding.identity, race)
        ways.add(way)
    return [overlaps.in_race(finding, firsts[identity]) for identity, finding in findings.items()]


def _drains_for(finding: Finding, race: Race, names: Names) -> bool:
    """A sync_all or bar_all between two lines also orders them within each core."""
    is_within = race.first.place.core == race.second.place.core and not _is_backward(race, names)
    start, end = (names.statement(touch.place) for touch in (race.first, race.second))
    between = (start.file, start.line, "after"), (end.file, end.line, "before")
    edits = [edit for edit in finding.edits if (edit.file, edit.line, edit.action) in between]
    return is_within and any(
        "sync_all(" in line or "bar_all(" in line for edit in edits for line in edit.code
    )


def _sites(race: Race) -> set[int]:
    return {race.first.place.site, race.second.place.site}


def _overtaken(races: Sequence[Race]) -> set[Race]:
    """Races of A with C where B, which lies between them and is ordered after A, races with C too."""
    pairs = {(race.first.place.site, race.second.place.site): race for race in races}
    forward = [race for (a, c), race in pairs.items() if race.kind is RaceKind.BETWEEN_PIPES and a < c]
    return {
        race
        for race, later in permutations(forward, 2)
        if race.second.place.site == later.second.place.site
        and race.first.place.site < later.first.place.site
        and race.first.place.pipe is not later.first.place.pipe
        and (race.first.place.site, later.first.place.site) not in pairs
    }


def _without_chains(races: Sequence[Race], names: Names) -> list[Race]:
    """In a row of init_output calls each conflicts with all before it. The nearest stands for those."""
    chained = [race for race in races if race.kind is RaceKind.ONLY_MUTEX]
    chained.sort(
        key=lambda race: (not _is_implied(race, names), not _is_backward(race, names), race.first.place.site)
    )
    nearest = {names.site(race.second.place).location: race for race in chained}
    return [*(race for race in races if race.kind is not RaceKind.ONLY_MUTEX), *nearest.values()]


def _precedence(race: Race, names: Names, is_overtaken: bool) -> tuple[bool, ...]:
    """Races whose remedy ends others too come first."""
    is_local = race.kind is not RaceKind.BETWEEN_BLOCKS
    return (
        not race.is_error,
        is_local,
        race.kind in _ONE_PIPE,
        is_overtaken,
        _is_implied(race, names),
        _is_backward(race, names),
    )


def _is_implied(race: Race, names: Names) -> bool:
    """init_output starts on V and ends on MTE3, so a sync at its outer ends covers its other step."""
    steps = (race.first.place, PipeType.V), (race.second.place, PipeType.MTE3)
    return any(names.fills_output(place) and place.pipe is pipe for place, pipe in steps)


def _is_backward(race: Race, names: Names) -> bool:
    return names.site(race.first.place).location.line > names.site(race.second.place).location.line


def _with_second_way(finding: Finding, race: Race, names: Names) -> Finding:
    remedy = remedies.sync_for(race, names)
    hint = f"{finding.hint}\nThese lines race in a second way too. {remedy.hint}"
    return replace(finding, hint=hint, edits=finding.edits + remedy.edits)


def _finding(race: Race, leader: Race, names: Names) -> Finding:
    message = " ".join(filter(None, [_message(race, names), _aliasing(race, names)]))
    sites = names.touching(race.first), names.touching(race.second)
    severity = ERROR if race.is_error else WARNING
    remedy = remedies.remedy(race, leader, names)
    return Finding(RACE, severity, names.kernel, race.count, message, remedy.hint, sites, remedy.edits)


def _message(race: Race, names: Names) -> str:
    first, second = race.first, race.second
    shown = first if names.is_staging(second) else second
    earlier = names.call(first.place)
    if first.place.core == second.place.core and earlier == names.call(second.place):
        earlier = "earlier instruction of the same line"
    elif first.place.core == second.place.core and _is_backward(race, names):
        earlier = f"earlier {earlier}"
    template = _MESSAGES[race.kind]
    if race.kind is RaceKind.CACHE_LINE and not first.flags & second.flags & RegionFlag.SCALAR:
        template = _WRITTEN_BACK_OVER
        first, second = (first, second) if first.flags & RegionFlag.SCALAR else (second, first)
        earlier = names.call(first.place)
    return template.format(
        first=earlier,
        second=names.call(second.place),
        did=VERBS[first.access],
        doing=VERBS[first.access].removesuffix("s").removesuffix("e") + "ing",
        does=VERBS[second.access],
        where=names.extent(shown, race.overlap_start, race.overlap_end, race.overlap_bytes),
        pipe1=first.place.pipe.name,
        pipe2=second.place.pipe.name,
        core1=first.place.core,
        core2=second.place.core,
        block1=first.place.block,
        block2=second.place.block,
    )


def _aliasing(race: Race, names: Names) -> str:
    """Why two things with different names are the same bytes."""
    first, second = race.first, race.second
    if names.is_staging(first) or names.is_staging(second):
        return "init_output fills a buffer at UB address 0 on V, and stores it from there on MTE3."
    if names.name(first) == names.name(second) or first.region.space is Space.SSBUF:
        return ""
    if first.region.space is Space.GM:
        return f"{names.name(first)} and {names.name(second)} share this memory."
    if names.allocation(first) == names.allocation(second):
        return f"Here {names.name(first)} and {names.name(second)} are the same tile."
    return ""
