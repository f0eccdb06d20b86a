"""One cause gives one finding: a tile that is too small for its data makes every later use of it go wrong."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from jumar.base.locations import Location
from jumar.findings import faults, journal
from jumar.findings.finding import ERROR, OUT_OF_BOUNDS, RACE, Finding
from jumar.findings.journal import Policy
from jumar.findings.naming import Names
from jumar.ir.outcome import Outcome, Report


def without_effects(
    findings: Sequence[Finding], outcome: Outcome, names: Names, policy: Policy
) -> list[Finding]:
    """Folds into each overrun of a tile the findings that may follow from it, unless that one is silenced."""
    overruns = [report for report in outcome.reports if _is_overrun(report, names)]
    if not overruns:
        return list(findings)
    overruns.sort(key=lambda report: report.place.site)
    heard = {finding.identity for finding in journal.sift(findings, policy, launches=0).findings}
    # A race on one tile, or in global memory, is a missing sync whatever the sizes are.
    unsynchronised = {
        frozenset(_line(names.site(touch.place).location) for touch in (race.first, race.second))
        for race in outcome.races
        if names.allocation(race.first) == names.allocation(race.second)
    }

    def is_apart(finding: Finding) -> bool:
        lines = frozenset((site.file, site.line) for site in finding.sites)
        return finding.identity not in heard or (finding.kind == RACE and lines in unsynchronised)

    remaining, causes = list(findings), []
    for report in overruns:
        identity = faults.describe_report(report, names).identity
        cause = next((each for each in remaining if each.identity == identity and each.is_error), None)
        if cause is None or is_apart(cause):
            continue
        # The size that does not fit is the largest of its numbers. Other tiles may be too small for it too.
        alike = [each for each in overruns if max(each.values, default=0) == max(report.values, default=0)]
        lines = _lines_using(alike, names)
        effects = [
            each
            for each in remaining
            if not is_apart(each) and any((site.file, site.line) in lines for site in each.sites)
        ]
        remaining = [each for each in remaining if each not in effects]
        causes.append(_noting(cause, [each for each in effects if each.identity != identity]))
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


def _noting(cause: Finding, effects: Sequence[Finding]) -> Finding:
    lines = sorted({each.sites[-1].line for each in effects})
    if not lines:
        return cause
    listed = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    note = f"What goes wrong on {listed} may follow from this, and is not listed until this is fixed."
    return replace(cause, hint=f"{cause.hint}\n{note}")
