"""The estimate of one launch, in the user's terms. Trace files store it, so its fields are a format."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from jumar.base.enums import CoreKind
from jumar.ir import rates
from jumar.ir.outcome import SiteTime, Trace
from jumar.ir.sites import Site, Tables

PIPE_ORDER = ("S", "MTE2", "MTE1", "M", "FIX", "V", "MTE3")  # as data flows


class Argument(NamedTuple):
    name: str
    shape: Sequence[int]
    dtype: str


class Core(NamedTuple):
    name: str
    block: int
    end: int
    instructions: int
    busy: dict[str, int]  # by pipe

    @property
    def kind(self) -> str:
        return self.name[:3]


class Cost(NamedTuple):
    """What one call in the source costs, summed over all cores of one kind. Times are cycles."""

    site: int
    kind: str  # AIC or AIV
    pipe: str
    op: str
    file: str
    line: int
    text: str
    runs: int
    busy: int
    stall: int
    critical: int
    gm_bytes: int
    cached_bytes: int
    waits_for: str

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"


@dataclass
class Estimate:
    kernel: str
    arguments: list[Argument]
    blocks: int
    cycles: int
    is_complete: bool  # False: only the start of the launch was timed
    width: dict[str, int]  # how many cores of each kind run at once
    cores: list[Core]
    costs: list[Cost]
    has_race: bool = False  # a kernel that lacks a sync is faster than its fixed twin

    @cached_property
    def identity(self) -> str:
        """Equal for the repeats of a launch."""
        return hashlib.sha256(ascii(self).encode()).hexdigest()[:16]

    @property
    def instructions(self) -> int:
        return sum(cost.runs for cost in self.costs)

    @property
    def gm_bytes(self) -> int:
        return sum(cost.gm_bytes for cost in self.costs)

    @property
    def cached_bytes(self) -> int:
        return sum(cost.cached_bytes for cost in self.costs)

    def share(self, cycles: int, kind: str | None = None) -> float:
        """The part of the launch that these cycles are; with `kind`, as the mean over such cores."""
        return cycles / max(1, self.cycles * (self.width[kind] if kind else 1))

    def loads(self) -> dict[tuple[str, str], float]:
        """The part of the launch for which each kind of pipe is busy."""
        busy: Counter[tuple[str, str]] = Counter()
        for cost in sorted(self.costs, key=lambda cost: (cost.kind, PIPE_ORDER.index(cost.pipe))):
            busy[cost.kind, cost.pipe] += cost.busy
        return {(kind, pipe): self.share(cycles, kind) for (kind, pipe), cycles in busy.items()}

    def to_json(self) -> dict[str, Any]:
        tables = {name: [row._asdict() for row in getattr(self, name)] for name in _TABLES}
        scalars = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {**scalars, **tables}

    @staticmethod
    def from_json(entry: dict[str, Any]) -> Estimate:
        tables = {name: [row(**fields) for fields in entry[name]] for name, row in _TABLES.items()}
        return Estimate(**{**entry, **tables})


_TABLES: dict[str, Any] = {"arguments": Argument, "cores": Core, "costs": Cost}


class Notice(NamedTuple):
    """A finding, as the page shows it."""

    severity: str
    text: str
    places: Sequence[tuple[str, int]] = ()


@dataclass
class Recording:
    """All that is known of a timed launch."""

    estimate: Estimate
    trace: Trace
    tables: Tables
    kinds: Collection[CoreKind]
    notices: list[Notice] = field(default_factory=list)


def microseconds(cycles: float) -> float:
    return cycles / rates.CLOCK_MHZ


def site_label(site: Site) -> str:
    return f"{site.op} at {os.path.basename(site.location.file)}:{site.location.line}"


def list_cores(trace: Trace, kinds: Collection[CoreKind], blocks: int) -> list[Core]:
    """Every core of the launch, idle ones too."""
    totals: dict[str, list[SiteTime]] = {}
    for total in trace.totals:
        totals.setdefault(total.place.core, []).append(total)
    cores = []
    for block in range(blocks):
        for name in core_names(block, kinds):
            own = totals.get(name, [])
            busy: Counter[str] = Counter()
            for total in own:
                busy[total.place.pipe.name] += total.busy
            end = max((total.end for total in own), default=0)
            cores.append(Core(name, block, end, sum(total.count for total in own), dict(busy)))
    return cores


def core_names(block: int, kinds: Collection[CoreKind]) -> Iterator[str]:
    if CoreKind.CUBE in kinds:
        yield f"AIC{block}"
    if CoreKind.VECTOR in kinds:
        yield from (f"AIV{block * len(kinds) + half}" for half in range(len(kinds)))


def list_costs(trace: Trace, tables: Tables) -> list[Cost]:
    groups: dict[tuple[str, int, str], list[SiteTime]] = {}
    for total in trace.totals:
        groups.setdefault((total.place.core[:3], total.place.site, total.place.pipe.name), []).append(total)
    return [_cost(*key, totals, tables) for key, totals in sorted(groups.items())]


def _cost(kind: str, number: int, pipe: str, totals: list[SiteTime], tables: Tables) -> Cost:
    site = tables.sites[number]
    causes: Counter[int] = Counter()
    for total in totals:
        causes[total.cause_site] += total.stall
    cause = causes.most_common(1)[0][0]
    return Cost(
        number,
        kind,
        pipe,
        site.op,
        site.location.file,
        site.location.line,
        site.location.text.strip(),
        runs=sum(total.count for total in totals),
        busy=sum(total.busy for total in totals),
        stall=sum(total.stall for total in totals),
        critical=sum(total.critical for total in totals),
        gm_bytes=sum(total.gm_bytes for total in totals),
        cached_bytes=sum(total.cached_bytes for total in totals),
        waits_for=site_label(tables.sites[cause]) if cause >= 0 else "being issued",
    )


def estimate_launch(
    kernel: str,
    arguments: list[Argument],
    blocks: int,
    resident_blocks: int,
    kinds: Collection[CoreKind],
    trace: Trace,
    tables: Tables,
) -> Estimate:
    per_block = Counter(name[:3] for name in core_names(0, kinds))
    width = {kind: count * min(blocks, resident_blocks) for kind, count in per_block.items()}
    cores, costs = list_cores(trace, kinds, blocks), list_costs(trace, tables)
    return Estimate(kernel, arguments, blocks, trace.cycles, trace.is_complete, width, cores, costs)
