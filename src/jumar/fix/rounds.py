"""Decides what to edit after a run: as much as it can at once, since each run is slow."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from jumar.base.locations import Location
from jumar.findings import statements
from jumar.findings.edits import Edit
from jumar.findings.finding import RACE, Finding, SourceLine
from jumar.fix import doubts, minimize, search
from jumar.fix.model import Model, related
from jumar.fix.runs import Run
from jumar.fix.sources import real_path
from jumar.fix.syncs import Change
from jumar.ir.outcome import Race, RaceKind
from jumar.machine.recording import Recording

Lines = frozenset[tuple[str, int]]
_UNRECORDED = "a launch has its checks off or its findings captured, or is too long to record"


class Kept(NamedTuple):
    statement: Location
    reason: str


def _lines(places: Iterable[SourceLine | Location]) -> Lines:
    return frozenset((place.file, place.line) for place in places)


def _places(sample: Recording, race: Race) -> list[Location]:
    return [sample.sites[touch.place.site].location for touch in (race.first, race.second)]


def attempt(finding: Finding) -> Hashable:
    """Equal if a hint was followed and has not helped. One line of host code can race on many streams."""
    is_hosts = not any(site.core for site in finding.sites)
    return finding.fingerprint, is_hosts and tuple(edit.code for edit in finding.edits)


def repairs(run: Run, given_up: Collection[Hashable]) -> tuple[list[Edit], list[Finding]]:
    """The edits, and the findings whose own hints are among them."""
    run.show_sources()
    edits: list[Edit] = []
    hinted: list[Finding] = []
    rest = [finding for finding in run.findings if attempt(finding) not in given_up and _has_text(finding)]
    for samples in related(run.samples):
        lines = _lines(site.location for sample in samples for site in sample.sites)
        own = [finding for finding in rest if _lines(finding.sites) & lines]
        rest = [finding for finding in rest if finding not in own]
        change, followed = _for_kernels(samples, own, run.baselined)
        edits += change.edits()
        hinted += followed
    hinted += _independent([finding for finding in rest if finding.edits])
    return [*edits, *dict.fromkeys(edit for finding in hinted for edit in finding.edits)], hinted


def _has_text(finding: Finding) -> bool:
    """The text of `python -c`, or of a file that the program has deleted, may be gone."""
    return all(statements.statement_at(edit.location) for edit in finding.edits)


def _independent(findings: Sequence[Finding]) -> list[Finding]:
    """A wait often ends the later races too, so those whose lines it stands between are left for now."""
    chosen: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: finding.edits[0].line):
        others = [Location(site.file, site.line) for site in finding.sites[:-1]]
        waits = (each.edits[0].location for each in chosen)
        end = finding.edits[0].location
        if not any(statements.stands_between(wait, start, end) for wait in waits for start in others[-1:]):
            chosen.append(finding)
    return chosen


def _for_kernels(
    samples: Sequence[Recording], findings: Sequence[Finding], baselined: Sequence[Finding]
) -> tuple[Change, list[Finding]]:
    if any(finding.kind == RACE and finding.is_error and not finding.edits for finding in findings):
        return Change(), []  # that race has another cause than a missing sync, and one could hide it
    races = {_lines(_places(sample, race)): race for sample in samples for race in sample.races}
    findings = [finding for finding in findings if finding.edits]
    recorded = [finding for finding in findings if finding.kind == RACE and _lines(finding.sites) in races]
    inner = [finding for finding in findings if finding.kind == RACE and finding not in recorded]
    # Ends that do not pair up, and a barrier of all blocks, change what else is needed.
    unpaired = [finding for finding in findings if finding.kind != RACE]
    wide = [finding for finding in recorded if races[_lines(finding.sites)].kind is RaceKind.BETWEEN_BLOCKS]
    if unpaired or wide or not recorded:
        hangs = [finding for finding in unpaired if finding.is_error]
        return Change(), _compatible(hangs or unpaired or wide) + inner
    reported, accepted = ({_lines(each.sites) for each in some} for some in (recorded, baselined))

    def is_wanted(sample: Recording, race: Race) -> bool:
        places = _places(sample, race)
        is_silenced = _lines(places) in accepted or any(
            SourceLine.at(place).ignores(RACE) for place in places
        )
        return not is_silenced and any(_lines(_places(sample, each)) in reported for each in sample.races)

    model = Model(samples, is_wanted)
    change = search.synchronise(model, Change())
    left = [
        finding
        for finding in recorded
        if finding.is_error or not model.is_whole or not search.is_within_core(races[_lines(finding.sites)])
    ]
    return change, inner + ([] if change.added else _compatible(left))


def _compatible(findings: Sequence[Finding]) -> list[Finding]:
    """Hints that have two ends were each worded as if for the only fault, so one of them is taken a time."""
    spread = [finding for finding in findings if len(finding.edits) > 1]
    return [finding for finding in findings if finding not in spread[1:]]


def _models(run: Run, spared: Collection[str | None]) -> Iterator[Model]:
    run.show_sources()
    for samples in related(run.samples):
        if not any(sample.kernel in spared for sample in samples):
            yield Model(samples, lambda _sample, _race: False)


def tidying(run: Run, spared: Collection[str | None]) -> tuple[list[Edit], list[Kept]]:
    """Takes back the lines of earlier rounds that those of later ones have made needless."""
    added = {source.path: source.added_lines() for source in run.drafts.changed}
    edits: list[Edit] = []
    for model in (model for model in _models(run, spared) if model.is_whole):
        ours = [
            group
            for group in minimize.groups(model)
            if all(each.line in added.get(real_path(each.file), ()) for each in group.statements)
        ]
        edits += minimize.without_needless(model, ours, Change()).edits()
    return edits, []


def blind_spots(run: Run) -> list[Kept]:
    """Where the kernels that got flags or events may need more of them in another launch."""
    added = {source.path: source.added_lines() for source in run.drafts.changed}
    return [
        Kept(doubt.statement, doubt.reason)
        for model in _models(run, ())
        if any(
            use.location.line in added.get(real_path(use.location.file), ())
            for sample in model.samples
            for use in sample.sync_uses
        )
        for doubt in doubts.unseen(model)
    ]


def savings(run: Run, spared: Collection[str | None]) -> tuple[list[Edit], list[Kept]]:
    """Also gives the syncs that the run did not need, but that it says too little about."""
    edits: list[Edit] = []
    kept: list[Kept] = []
    for model in _models(run, spared):
        if not model.is_whole:
            kept += (Kept(statement, _UNRECORDED) for statement in minimize.written(model))
            continue
        groups = minimize.groups(model)
        reasons, walls = doubts.of(model, groups)
        free = [group for group in groups if group not in reasons]
        change = minimize.without_needless(model, free, minimize.narrowed(model, free, Change(walls=walls)))
        if not change.removed or model.judge(change).faults:
            change = Change()
        edits += change.edits()
        for group, reason in reasons.items():
            if group.is_wide or not model.judge(change.removing(group.statements)).faults:
                kept += (
                    Kept(statement, reason) for statement in sorted(group.statements, key=minimize.position)
                )
    return edits, kept
