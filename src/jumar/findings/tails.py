"""Finds what goes wrong because one tile was not narrowed for a tail."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from jumar.base.enums import Space
from jumar.base.layouts import FRACTAL_LINES
from jumar.findings import statements
from jumar.findings.naming import Names
from jumar.ir.outcome import Race, Report
from jumar.ir.sites import Excess


def groups(reports: Sequence[Report], names: Names) -> Iterator[list[Report]]:
    """Reports of one tile, in one loop, that agree on how much of it would fit. A window comes first."""
    rest = [report for report in reports if _excess(report, names) and _tile(report, names)]
    rest.sort(key=lambda report: (_excess(report, names), report.place.site))
    while rest:
        first, *others = rest
        alike = [other for other in others if _agree(first, other, names)]
        rest = [other for other in others if other not in alike]
        yield [first, *alike]


def is_spill(race: Race, report: Report, names: Names) -> bool:
    """Whether a store races with itself only in part, because its rows run on into the next ones."""
    region = race.second.region
    return (
        _excess(report, names) is Excess.WINDOW
        and report.values[0] > 0
        and region.space is Space.GM
        and race.first.place.site == race.second.place.site == report.place.site
        and race.overlap_bytes < region.run * math.prod(region.counts)
        and race.first.region.start != region.start
    )


def _excess(report: Report, names: Names) -> Excess:
    return names.tables.diagnostics[report.diagnostic].excess


def _tile(report: Report, names: Names) -> object:
    return next((each.declared_at for each in names.site(report.place).operands if each.tile_type), None)


def _agree(first: Report, second: Report, names: Names) -> bool:
    loops = [
        [block.start for block in statements.blocks_around(names.statement(each.place)) if block.is_loop][:1]
        for each in (first, second)
    ]
    return (
        _tile(first, names) == _tile(second, names)
        and loops[0] == loops[1]
        and not _fitting(first, names).isdisjoint(_fitting(second, names))
    )


def _fitting(report: Report, names: Names) -> set[int]:
    """The lengths that the tile may have been meant to have."""
    values = report.values
    if _excess(report, names) is Excess.WINDOW:
        return {values[3] - values[1]}
    if _excess(report, names) is Excess.RESULT:
        return {valid for used, valid in zip(values[:2], values[2:4], strict=True) if valid < used}
    return {values[0] - spare for spare in range(FRACTAL_LINES)}
