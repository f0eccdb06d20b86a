"""Findings that come from two declared tiles lying on the same bytes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from jumar.base.chip import ALIGNMENT, CAPACITY
from jumar.findings.finding import MISUSE, RACE, WARNING, Finding
from jumar.findings.naming import Names, memory_name
from jumar.ir.outcome import Overlay, Race, Report
from jumar.ir.sites import Allocation


class Overlaps:
    """Those of one launch. An overlay shows that an overlap destroys data, which no sync can mend."""

    def __init__(self, overlays: Sequence[Overlay], names: Names) -> None:
        self._overlays = overlays
        self._names = names
        self._harmful = {frozenset(self._tiles(overlay)) for overlay in overlays}

    def findings(self, others: Sequence[Finding]) -> Iterator[Finding]:
        """One for each pair of declarations, unless a race between the same lines says it all."""
        names, seen = self._names, set()
        racing = {finding.identity for finding in others if finding.kind == RACE}
        for overlay in sorted(self._overlays, key=lambda overlay: overlay.read.place.site):
            writer, reader = self._tiles(overlay)
            if (pair := frozenset([writer.location, reader.location])) in seen:
                continue
            seen.add(pair)
            read, write = overlay.read, overlay.write
            effect = f"after the {names.call(write.place)} has overwritten what was written through it"
            if read.place.site == write.place.site:
                effect = f"while it overwrites that with {names.name(write)}"
            story = f"The {names.call(read.place)} reads {names.name(read)} {effect}."
            message = f"{self._overlap(writer, reader)} {story}"
            hint = f"{self._move(writer, reader)} If they are meant to be one, make one with pl.reinterpret."
            sites = names.touching(write), names.touching(read)
            finding = Finding(MISUSE, WARNING, names.kernel, overlay.count, message, hint, sites)
            if replace(finding, kind=RACE).identity not in racing:
                yield finding

    def in_race(self, finding: Finding, race: Race) -> Finding:
        first, second = (self._names.allocation(touch) for touch in (race.first, race.second))
        return self._named_first(finding, first, second) if first and second and first != second else finding

    def in_report(self, finding: Finding, report: Report) -> Finding:
        """Of a race inside a vector or SIMT function, only the two sites are known."""
        tables = self._names.tables
        other = tables.diagnostics[report.diagnostic].other_site
        if finding.kind != RACE or other is None:
            return finding
        first, second = (
            [tile for operand in tables.sites[site].operands[:1] for tile in self._names.declared(operand)]
            for site in (report.values[other], report.place.site)
        )
        pairs = [pair for pair in product(first, second) if pair[0].overlaps(pair[1])]
        if not pairs or not set(first).isdisjoint(second):
            return finding
        return self._named_first(finding, *max(pairs, key=lambda pair: frozenset(pair) in self._harmful))

    def _named_first(self, finding: Finding, first: Allocation, second: Allocation) -> Finding:
        if not first.overlaps(second):
            return finding
        finding = replace(finding, message=f"{self._overlap(first, second)} {finding.message}")
        move = self._move(first, second)
        if frozenset([first, second]) in self._harmful:
            hint = f"{move} No sync helps: one overwrites what is then read through the other."
            return replace(finding, hint=hint, edits=())
        # Tiles that take turns mostly lie one inside the other. Any other overlap is more likely a slip.
        ends = (first.address + first.size) - (second.address + second.size)
        is_nested = (first.address - second.address) * ends <= 0
        hint = f"{move}\nIf they are meant to share bytes, order them instead. {finding.hint}"
        return replace(finding, hint=hint, edits=finding.edits if is_nested else ())

    def _tiles(self, overlay: Overlay) -> tuple[Allocation, Allocation]:
        allocations = self._names.tables.allocations
        return allocations[overlay.writer], allocations[overlay.reader]

    def _overlap(self, *tiles: Allocation) -> str:
        first, second = (
            f"`{tile.name}` ({tile.address:#x}-{tile.address + tile.size - 1:#x}, declared on "
            f"{self._names.line_at(tile.location)})"
            for tile in sorted(tiles, key=self._names.tables.allocations.index)
        )
        return f"{first} and {second} overlap in {memory_name(tiles[0].space)}."

    def _move(self, *tiles: Allocation) -> str:
        """Advice to move the one that is declared later, to the lowest place that has room."""
        allocations = self._names.tables.allocations
        moved = max(tiles, key=allocations.index)
        others = [tile for tile in allocations if tile.space is moved.space and tile != moved]
        alignment = ALIGNMENT.get(moved.space, 1)
        ends = sorted(tile.address + tile.size for tile in others)
        for start in (end + -end % alignment for end in [0, *ends]):
            placed = replace(moved, address=start)
            if start + moved.size <= CAPACITY[moved.space] and not any(map(placed.overlaps, others)):
                return f"Move `{moved.name}` to bytes of its own, such as at {start:#x}."
        return f"Make room for `{moved.name}`, and move it to bytes of its own."
