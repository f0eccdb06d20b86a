"""The estimate of one launch, in the user's terms. Trace files store it, so its fields are a format."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from jumar.base.enums import CoreKind
from jumar.ir import rates
from jumar.ir.outcome import Place, Trace
from jumar.ir.sites import Site, Tables

PIPE_JOBS = {  # in the order in which data flows
    "S": "scalar work",
    "MTE2": "loading from global memory",
    "MTE1": "moving from L1 to the cube",
    "M": "matrix multiplication",
    "FIX": "moving results out of the cube",
    "V": "vector arithmetic",
    "MTE3": "storing from UB",
}
PIPE_ORDER = tuple(PIPE_JOBS)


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
        return place_name(self.file, self.line)


class Part(NamedTuple):
    """What a line inside a vector function costs in the calls that one site makes. Times are cycles."""

    call: int  # that site
    site: int  # `call` again for the time to start and drain the function
    port: str
    op: str
    file: str
    line: int
    text: str
    busy: int
    critical: int

    @property
    def place(self) -> str:
        return place_name(self.file, self.line)


class Culprit(NamedTuple):
    """A line that a cause lies on."""

    site: int
    file: str
    line: int
    text: str
    note: str


class Cause(NamedTuple):
    """A reason for a launch's time. `cycles` is the most that the launch gains by being rid of it alone."""

    kind: str  # short-rows, single-buffer, wide-barrier, loaded-twice, evicted, idle-cores, unbalanced-cores
    name: str
    advice: str
    cycles: int
    lines: Sequence[Culprit]

    @property
    def microseconds(self) -> float:
        return microseconds(self.cycles)


@dataclass
class Estimate:
    """What `jumar.capture_estimates` gives for a launch. `str()` is its summary."""

    kernel: str
    arguments: list[Argument]
    blocks: int
    cycles: int
    is_complete: bool  # False: only the start of the launch was timed
    width: dict[str, int]  # how many cores of each kind run at once
    cores: list[Core]
    costs: list[Cost]
    has_race: bool = False  # a kernel that lacks a sync is faster than its fixed twin
    # The rest is missing from the traces of Jumar 0.1.0, and the reasons if the launch is not complete.
    ending: str = ""  # why it is not, such as "hangs"
    bound_cycles: int | None = None
    bound_by: str = ""
    bottleneck: str = ""
    causes: list[Cause] = field(default_factory=list)  # the dearest first
    parts: list[Part] = field(default_factory=list)

    @cached_property
    def identity(self) -> str:
        """Equal for the repeats of a launch."""
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()[:16]

    @property
    def microseconds(self) -> float:
        return microseconds(self.cycles)

    @property
    def bound_microseconds(self) -> float | None:
        return None if self.bound_cycles is None else microseconds(self.bound_cycles)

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

    @property
    def critical_path(self) -> list[Cost]:
        """The lines on it, by their share."""
        return sorted((cost for cost in self._by_line() if cost.critical), key=lambda cost: -cost.critical)

    @property
    def stalls(self) -> list[Cost]:
        """The lines that stall, by how long they do on an average core."""
        stalled = (cost for cost in self._by_line() if cost.stall)
        return sorted(stalled, key=lambda cost: -self.share(cost.stall, cost.kind))

    def inside(self, line: Cost) -> list[Part]:
        """The lines of the vector function that this line calls, the dearest first."""
        calls = {cost.site for cost in self.costs if _line_of(cost) == _line_of(line)}
        lines: dict[tuple[str, int], Part] = {}
        for part in self.parts:
            if part.call in calls:
                if first := lines.get((part.file, part.line)):
                    part = first._replace(
                        busy=first.busy + part.busy, critical=first.critical + part.critical
                    )
                lines[part.file, part.line] = part
        return sorted(lines.values(), key=lambda part: -part.busy)

    def _by_line(self) -> list[Cost]:
        """Adds up the copies of a helper's line, which keep the words of the one that stalls longest."""
        lines: dict[tuple[str, str, str, int], Cost] = {}
        for cost in sorted(self.costs, key=lambda cost: -cost.stall):
            key = _line_of(cost)
            if first := lines.get(key):
                cost = first._replace(**{name: getattr(first, name) + getattr(cost, name) for name in _SUMS})
            lines[key] = cost
        return list(lines.values())

    def to_json(self) -> dict[str, Any]:
        tables = {name: [row._asdict() for row in getattr(self, name)] for name in _TABLES}
        scalars = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {**scalars, **tables}

    @staticmethod
    def from_json(entry: dict[str, Any]) -> Estimate:
        tables = {name: [row(**each) for each in entry.get(name, ())] for name, row in _TABLES.items()}
        causes = [each._replace(lines=[Culprit(*line) for line in each.lines]) for each in tables["causes"]]
        return Estimate(**{**entry, **tables, "causes": causes})

    def __repr__(self) -> str:
        return f"<Estimate for {self.kernel}: {self.microseconds:,.2f} us>"

    def __str__(self) -> str:
        from jumar.timeline.summary import summary

        return summary(self)


_TABLES: dict[str, Any] = {
    "arguments": Argument,
    "cores": Core,
    "costs": Cost,
    "causes": Cause,
    "parts": Part,
}
_SUMS = ("runs", "busy", "stall", "critical", "gm_bytes", "cached_bytes")


class Notice(NamedTuple):
    """A finding, as the page shows it."""

    finding: Mapping[str, object]  # as a report stores it
    instructions: Sequence[Place | None]  # for each of its sites, the very instruction, if that is known
    shares_fix: bool  # with the notice before it


@dataclass
class Recording:
    """All that is known of a timed launch."""

    estimate: Estimate
    trace: Trace
    tables: Tables
    kinds: Collection[CoreKind]
    notices: list[Notice] = field(default_factory=list)


def _line_of(cost: Cost) -> tuple[str, str, str, int]:
    return cost.kind, cost.pipe, cost.file, cost.line


def microseconds(cycles: float) -> float:
    return cycles / rates.CLOCK_MHZ


def place_name(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def site_label(site: Site) -> str:
    return f"{site.op} at {place_name(site.location.file, site.location.line)}"
