"""What a launch of a `sanitizer=True` kernel raises: Jumar's findings, under PyPTO Pro's names for them."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from jumar.base.enums import Space
from jumar.base.errors import SanitizerReplayError
from jumar.findings import faults, misuses
from jumar.findings.finding import MISUSE, OUT_OF_BOUNDS, WARNING, Finding, SourceLine, merge
from jumar.findings.naming import Names, memory_name
from jumar.ir.outcome import MisuseKind, Outcome, Report
from jumar.ir.sites import Allocation

_MISUSES = {
    MisuseKind.FLAG_LEFT_SET: "SYNC_UNPAIRED_SRC",
    MisuseKind.FLAG_SET_TWICE: "SYNC_EVENT_REUSE",
    MisuseKind.MUTEX_NESTED: "MUTEX_DOUBLE_LOCK",
    MisuseKind.MUTEX_NOT_LOCKED: "MUTEX_UNLOCK_BEFORE_LOCK",
    MisuseKind.MUTEX_OTHER_PIPE: "MUTEX_UNLOCK_BEFORE_LOCK",
    MisuseKind.MUTEX_LEFT_LOCKED: "UNPAIRED_MUTEX_LOCK",
    MisuseKind.UNPHASED_DRAIN: "PHASE_MISMATCH",
}
_OUTSIDE = {True: "GM_OUT_OF_BOUNDS", False: "TILE_OUT_OF_BOUNDS"}  # by whether it is global memory
_NAMED_OPERAND = re.compile(r"\{names\[(\d+)\]")


@dataclass(frozen=True)
class SanitizerFinding:
    """An item of `SanitizerReplayError.findings`, with the attributes that PyPTO Pro's have."""

    kind: str
    message: str
    location: str
    hint: str
    level: str
    hits: int

    def __str__(self) -> str:
        return f"{self.kind}: {self.message} at {self.location}\nHint: {self.hint}"


class Review:
    """`kinds` holds the findings that PyPTO Pro's own sanitizer also looks for. `extra` are made for it."""

    def __init__(self, outcome: Outcome, names: Names) -> None:
        self.extra = list(_overlaps(names))
        self.kinds: dict[Hashable, str] = {finding.identity: "TILE_OVERLAP" for finding in self.extra}
        self._subscripts: dict[Hashable, dict[tuple[str, int], list[Finding]]] = {}  # by line, kind and axis
        for report in outcome.reports:
            if kind := _kind_of(report, names):
                finding = faults.describe_report(report, names)
                self.kinds.setdefault(finding.identity, kind)
                if (axis := names.tables.diagnostics[report.diagnostic].axis) is not None:
                    self._subscripts.setdefault(finding.identity, {}).setdefault((kind, axis), []).append(
                        finding
                    )
        for outside in outcome.outside:
            kind = _OUTSIDE[outside.touch.region.space is Space.GM]
            self.kinds.setdefault(faults.describe_outside(outside, names).identity, kind)
        for misuse in outcome.misuses:
            if misuse.kind in _MISUSES:
                self.kinds.setdefault(misuses.describe(misuse, names).identity, _MISUSES[misuse.kind])

    def to_raise(self, findings: Sequence[Finding], *, any_error: bool) -> list[Finding]:
        return [f for f in findings if f.identity in self.kinds or (any_error and f.is_error)]

    def error(self, findings: Sequence[Finding]) -> SanitizerReplayError:
        error = SanitizerReplayError("\n\n".join(map(str, findings)))
        error.findings = [item for finding in findings for item in self._items(finding)]
        return error

    def _items(self, finding: Finding) -> list[SanitizerFinding]:
        """Jumar has one finding for a line, and PyPTO Pro one for each axis that a subscript leaves."""
        if axes := self._subscripts.get(finding.identity):
            return [_renamed(merge(repeats)[0], kind) for (kind, _), repeats in sorted(axes.items())]
        return [_renamed(finding, self.kinds.get(finding.identity) or finding.kind.upper().replace("-", "_"))]


def _renamed(finding: Finding, kind: str) -> SanitizerFinding:
    location = next((f"{site.file}:{site.line}" for site in reversed(finding.sites)), "<unknown>")
    level = finding.severity.upper()
    return SanitizerFinding(kind, finding.message, location, finding.hint, level, finding.count)


def _kind_of(report: Report, names: Names) -> str:
    diagnostic = names.tables.diagnostics[report.diagnostic]
    named = _NAMED_OPERAND.search(diagnostic.message)
    if diagnostic.kind != OUT_OF_BOUNDS or diagnostic.severity == WARNING or not named:
        return diagnostic.sanitizer_kind
    return _OUTSIDE[names.site(report.place).operands[int(named[1])].tile_type is None]


def _overlaps(names: Names) -> Iterator[Finding]:
    for first, second in combinations(names.tables.allocations, 2):
        if first.location != second.location and first.overlaps(second):
            message = f"{_placed(second)} overlaps {_placed(first)}, in {memory_name(first.space)}."
            hint = "If they are meant to share bytes, make one with pl.reinterpret. Otherwise move one."
            sites = SourceLine.at(first.location), SourceLine.at(second.location)
            yield Finding(MISUSE, WARNING, names.kernel, 1, message, hint, sites)


def _placed(tile: Allocation) -> str:
    return f"`{tile.name}` ({tile.address:#x}-{tile.address + tile.size - 1:#x})"
