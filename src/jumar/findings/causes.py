"""One cause gives one finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import replace

from jumar.base.locations import Location
from jumar.findings import endings, faults, journal, missing_flags, misuses, pairing, tails
from jumar.findings.finding import ERROR, MISUSE, OUT_OF_BOUNDS, RACE, UNINITIALIZED, Finding
from jumar.findings.journal import Policy
from jumar.findings.naming import Names, core_kind
from jumar.findings.statements import text_order
from jumar.ir.outcome import Ending, Misuse, Outcome, Race, RaceKind, Report
from jumar.ir.records import Access

_BETWEEN_CORES = (RaceKind.BETWEEN_CORES, RaceKind.BETWEEN_BLOCKS)


def without_effects(
    findings: Sequence[Finding], outcome: Outcome, names: Names, policy: Policy
) -> list[Finding]:
    """Folds into each cause the findings that may follow from it, unless that one is silenced."""
    if len(findings) + (outcome.ending is Ending.DEADLOCK) < 2:
        return list(findings)
    heard = {finding.identity for finding in journal.sift(findings, policy, launches=0).findings}
    findings = _after_overruns(_after_unpaired_flags(findings, outcome, names, heard), outcome, names, heard)
    for fold in _after_tails, _after_overlaps, _after_shared_updates, _after_missing_flags:
        findings = fold(findings, outcome, names, heard)
    return findings


def _after_missing_flags(
    findings: Sequence[Finding], outcome: Outcome, names: Names, heard: Set[Hashable]
) -> list[Finding]:
    """A flag orders all that lies before it, and through other flags whole passes of a loop."""
    by_lines: dict[Hashable, list[Race]] = defaultdict(list)
    for race in outcome.races:
        by_lines[_lines_of(race, names)].append(race)
    racing = [
        each
        for each in findings
        if each.kind == RACE and each.identity in heard and _lines_in(each) in by_lines
    ]
    races = {each.identity: by_lines[_lines_in(each)] for each in racing}
    for cause, effects in missing_flags.groups(racing, races, names):
        kept = [each for each in findings if each not in effects]
        findings = [_noting(cause, effects) if each.identity == cause.identity else each for each in kept]
    return list(findings)


def _after_tails(
    findings: Sequence[Finding], outcome: Outcome, names: Names, heard: Set[Hashable]
) -> list[Finding]:
    """A tile that keeps its whole shape in a tail is too large for each op that takes it."""
    for reports in tails.groups(outcome.reports, names):
        identities = [faults.describe_report(report, names).identity for report in reports]
        spills = {
            _lines_of(race, names)
            for race in outcome.races
            if any(tails.is_spill(race, report, names) for report in reports)
        }
        audible = [each for each in findings if each.identity in heard]
        alike = [each for identity in identities for each in audible if each.identity == identity]
        if alike:
            cause = max(alike, key=lambda each: each.is_error)
            lines = frozenset[tuple[str, int]]().union(*map(_lines_in, alike))
            for each in audible if cause.is_error else ():
                is_rest = each.kind == UNINITIALIZED and each.sites and _lines_in(each) <= lines
                if is_rest or (each.kind == RACE and _lines_in(each) in spills):
                    alike.append(each)
            effects = [each for each in alike if each.identity != cause.identity]
            findings = _folded(findings, cause, effects)
    return list(findings)


def _after_overlaps(
    findings: Sequence[Finding], outcome: Outcome, names: Names, heard: Set[Hashable]
) -> list[Finding]:
    """A tile at a wrong address races wherever it and its neighbour are used."""
    tiles: dict[Hashable, set[frozenset[Location]]] = defaultdict(set)
    for race in outcome.races:
        first, second = (names.allocation(touch) for touch in (race.first, race.second))
        is_overlap = first and second and first != second and first.overlaps(second)
        pair = (
            frozenset([first.location, second.location]) if first and second and is_overlap else frozenset()
        )
        tiles[_lines_of(race, names)].add(pair)
    by_tiles: dict[frozenset[Location], list[Finding]] = defaultdict(list)
    for finding in findings:
        pairs = tiles[_lines_in(finding)]
        # One with edits is between tiles that take turns, and needs its own sync.
        is_slip = finding.kind == RACE and not finding.edits and len(pairs) == 1 and all(pairs)
        if is_slip and finding.identity in heard:
            by_tiles[next(iter(pairs))].append(finding)
    telling = {
        frozenset(_line(names.site(touch.place).location) for touch in (overlay.write, overlay.read))
        for overlay in outcome.overlays
    }
    for report in outcome.reports:
        places = {place for each in names.site(report.place).operands for place in each.declared_at or ()}
        clobbering = faults.describe_report(report, names)
        for pair, alike in by_tiles.items():
            if clobbering.kind == MISUSE and not clobbering.is_error and len(pair) == 2 and pair <= places:
                alike += [each for each in findings if each.identity == clobbering.identity]
    for alike in by_tiles.values():
        cause = max(alike, key=lambda each: (each.kind == RACE, each.is_error, _lines_in(each) in telling))
        findings = _folded(findings, cause, alike)
    return list(findings)


def _after_shared_updates(
    findings: Sequence[Finding], outcome: Outcome, names: Names, heard: Set[Hashable]
) -> list[Finding]:
    """Cores that all load and store the same bytes race twice. The load's finding has both lines."""
    racing = {_lines_in(each): each for each in findings if each.kind == RACE and each.identity in heard}
    between = [race for race in outcome.races if race.kind in _BETWEEN_CORES]
    for race in between:
        read, write = sorted((race.first, race.second), key=lambda touch: touch.access is not Access.READ)
        if read.access is not Access.READ or read.region != write.region:
            continue
        cause = racing.get(_lines_of(race, names))
        stores = {
            _lines_of(other, names)
            for other in between
            if other.first.place.site == other.second.place.site == write.place.site
        }
        if cause and cause.is_error:
            effects = [each for each in findings if each in map(racing.get, stores)]
            kept = [each for each in findings if each.identity == cause.identity or each not in effects]
            findings = [each.holding(effects) if each.identity == cause.identity else each for each in kept]
    return list(findings)


def _folded(findings: Sequence[Finding], cause: Finding, effects: Sequence[Finding]) -> list[Finding]:
    kept = [each for each in findings if each is cause or each not in effects]
    return [_noting(cause, effects) if each is cause else each for each in kept]


def _after_unpaired_flags(
    findings: Sequence[Finding], outcome: Outcome, names: Names, heard: Set[Hashable]
) -> list[Finding]:
    """A set without its wait is made again in each pass, and lets the pipes overtake each other."""
    unawaited = {
        misuses.describe(misuse, names).identity: misuse
        for misuse in outcome.misuses
        if misuse.kind in pairing.UNAWAITED
    }
    in_core = {_lines_of(race, names) for race in outcome.races if race.kind in missing_flags.IN_CORE}
    racing = [each for each in findings if each.kind == RACE and _lines_in(each) in in_core]
    hang = endings.describe(outcome, names) if outcome.ending is Ending.DEADLOCK else None
    if hang and any(edit.action == "replace" for edit in hang.edits):
        return [each for each in findings if each not in racing and each.identity not in unawaited]

    def route(finding: Finding) -> Hashable:
        misuse = unawaited.get(finding.identity)
        return misuse and (core_kind(misuse.place), misuse.place.pipe, misuse.peer)

    remaining = list(findings)
    for symptom in findings:
        if symptom not in remaining or symptom.identity not in unawaited.keys() & heard:
            continue
        alike = [each for each in remaining if route(each) == route(symptom) and each.hint == symptom.hint]
        race = _race_for_want_of_a_wait(unawaited[symptom.identity], racing, outcome, names)
        original = next((each for each in remaining if race and each.identity == race.identity), None)
        if race and original and race.identity in heard:
            overtaking = [_lines_in(each) for each in racing if _lines_in(each) & _lines_in(race)]
            lines = frozenset[tuple[str, int]]().union(*overtaking)
            effects = [each for each in racing if each in remaining and _lines_in(each) <= lines]
            remaining.insert(remaining.index(original), _noting(race, effects).holding(alike))
            remaining = [each for each in remaining if each not in (*alike, *effects)]
        else:
            cause = max(alike, key=lambda each: (each.identity in heard, each.is_error))
            kept = [each for each in remaining if each is cause or each not in alike]
            remaining = [each.holding(alike) if each is cause else each for each in kept]
    return remaining


def _race_for_want_of_a_wait(
    misuse: Misuse, racing: Sequence[Finding], outcome: Outcome, names: Names
) -> Finding | None:
    by_lines = {_lines_in(each): each for each in racing if each.is_error}
    for race in sorted(outcome.races, key=lambda race: text_order(names.statement(race.second.place))):
        finding = by_lines.get(_lines_of(race, names))
        if finding and (remedy := pairing.for_race(race, misuse, names)):
            return replace(finding, hint=remedy.hint, edits=remedy.edits)
    return None


def _after_overruns(
    findings: Sequence[Finding], outcome: Outcome, names: Names, heard: Set[Hashable]
) -> list[Finding]:
    """A tile that is too small for its data makes every later use of it go wrong."""
    overruns = [report for report in outcome.reports if _is_overrun(report, names)]
    if not overruns:
        return list(findings)
    overruns.sort(key=lambda report: report.place.site)
    # A race on one tile, or in global memory, is a missing sync whatever the sizes are.
    unsynchronised = {
        _lines_of(race, names)
        for race in outcome.races
        if names.allocation(race.first) == names.allocation(race.second)
    }

    def is_apart(finding: Finding) -> bool:
        is_unsynchronised = finding.kind == RACE and _lines_in(finding) in unsynchronised
        return is_unsynchronised or finding.identity not in heard

    remaining, causes = list(findings), []
    for report in overruns:
        identity = faults.describe_report(report, names).identity
        cause = next((each for each in remaining if each.identity == identity and each.is_error), None)
        if cause is None or is_apart(cause):
            continue
        # The size that does not fit is the largest of its numbers. Other tiles may be too small for it too.
        alike = [each for each in overruns if max(each.values, default=0) == max(report.values, default=0)]
        lines = _lines_using(alike, names)
        effects = [each for each in remaining if not is_apart(each) and lines & _lines_in(each)]
        remaining = [each for each in remaining if each not in effects]
        causes.append(_noting(cause, effects))
    return causes + remaining


def _is_overrun(report: Report, names: Names) -> bool:
    diagnostic, operands = names.tables.diagnostics[report.diagnostic], names.site(report.place).operands
    is_about_tiles = bool(operands) and all(operand.tile_type for operand in operands)
    return (diagnostic.kind, diagnostic.severity) == (OUT_OF_BOUNDS, ERROR) and is_about_tiles


def _lines_using(overruns: Iterable[Report], names: Names) -> set[tuple[str, int]]:
    """The lines that take one of the overrun tiles, and all those of a function that is given one."""
    sites = [names.site(report.place) for report in overruns]
    tiles = {place for site in sites for operand in site.operands for place in operand.declared_at or ()}
    users: set[Location] = {site.location for site in sites}
    for site in names.tables.sites.entries:
        if any(not tiles.isdisjoint(operand.declared_at or ()) for operand in site.operands):
            users.add(site.location)
    inside = {site.location for site in names.tables.sites.entries if users & {*site.location.callers}}
    return set(map(_line, users | inside))


def _line(location: Location) -> tuple[str, int]:
    return location.file, location.line


def _lines_of(race: Race, names: Names) -> frozenset[tuple[str, int]]:
    return frozenset(_line(names.site(touch.place).location) for touch in (race.first, race.second))


def _lines_in(finding: Finding) -> frozenset[tuple[str, int]]:
    return frozenset((site.file, site.line) for site in finding.sites)


def _noting(cause: Finding, effects: Sequence[Finding]) -> Finding:
    lines = sorted({each.sites[-1].line for each in effects if each.identity != cause.identity})
    if not lines:
        return cause
    listed = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    note = f"What goes wrong on {listed} may follow from this, and is not listed until this is fixed."
    return replace(cause, hint=f"{cause.hint}\n{note}").holding(effects)
