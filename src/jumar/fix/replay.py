"""Judges and times a recorded launch as it would be after a change, on the machine itself."""

from __future__ import annotations

import functools
import mmap
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jumar import machine
from jumar.base.enums import CoreKind, Space
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.fix.syncs import Change, Line
from jumar.ir.outcome import Ending, Race
from jumar.ir.points import Point, Side
from jumar.machine import recording
from jumar.machine.recording import (
    CORES,
    END,
    FIRST_REACH,
    ID,
    MARK,
    OPCODE,
    PEER,
    PIPE,
    REACH_COUNT,
    SITE,
    SPACE,
    START,
    STEP,
    STEP_WORDS,
    Recording,
    Rows,
)

HANG = "hang"


class Verdict(NamedTuple):
    faults: dict[Hashable, Race | None]  # a race's key is its two sites
    cycles: int


def in_text(location: Location) -> Location:
    """The place, whichever call inlined it."""
    return replace(location, caller=None)


def holds(statement: Location, place: Location) -> bool:
    start, end = (statement.line, statement.column), (statement.end_line, statement.end_column)
    return statement.file == place.file and start <= (place.line, place.column) < end


class Replay:
    """The steps of all the cores stand in one table, one core after another. A row number is a moment."""

    def __init__(self, sample: Recording) -> None:
        self.sample = sample
        tapes = [tape for block in sample.blocks for tape in block]
        end = np.full((1, STEP_WORDS), END)
        self.steps: Rows = np.concatenate([part for tape in tapes for part in (tape.steps, end)])
        lengths = [len(tape.steps) + 1 for tape in tapes]
        self.core_of: Rows = np.repeat(np.arange(len(tapes)), lengths)
        self.reaches: Rows = np.concatenate([tape.reaches for tape in tapes])
        self.reaches[:, STEP] += np.repeat(
            np.cumsum([0, *lengths[:-1]]), [len(tape.reaches) for tape in tapes]
        )
        self.steps[:, REACH_COUNT] = np.bincount(self.reaches[:, STEP], minlength=len(self.steps))
        self.steps[:, FIRST_REACH] = np.cumsum(self.steps[:, REACH_COUNT]) - self.steps[:, REACH_COUNT]
        self.point_at = {mark.site: mark.point for mark in sample.marks}
        self._sites: dict[Point, list[int]] = defaultdict(list)
        for site, point in self.point_at.items():
            self._sites[point].append(site)
        self.statements = [in_text(site.location) for site in sample.sites]
        self._places = frozenset(self.statements)
        self._verdicts: dict[Hashable, Verdict] = {}
        self.rows_of = functools.cache(self._rows_of)
        self.around = functools.cache(self._around)
        self.nesting = functools.cache(self._nesting)
        self.plan = self._plan()

    def _plan(self) -> machine.Plan:
        """Global memory is scratch memory here, of which only the written pages ever exist."""
        size = max((buffer.address + buffer.size for buffer in self.sample.buffers), default=0)
        self._memory = np.frombuffer(mmap.mmap(-1, size + 1, flags=mmap.MAP_PRIVATE), np.uint8)
        base = self._memory.ctypes.data
        self.reaches[self.reaches[:, SPACE] == Space.GM, START] += base
        buffers = [buffer._replace(address=buffer.address + base) for buffer in self.sample.buffers]
        return machine.Plan({}, buffers=buffers, chip=self.sample.chip, timing=machine.Timing(max_events=0))

    def _rows_of(self, point: Point) -> Rows:
        """When the cores pass the point."""
        return np.flatnonzero(
            (self.steps[:, OPCODE] == MARK) & np.isin(self.steps[:, SITE], self._sites.get(point, []))
        )

    def rows_at(self, points: Iterable[Point]) -> Rows:
        return np.sort(np.concatenate([self.rows_of(point) for point in points]))

    def counts(self, points: Iterable[Point]) -> Rows:
        """How often each core of each block passes the points."""
        counts = np.bincount(self.core_of[self.rows_at(points)], minlength=CORES * len(self.sample.blocks))
        return counts.reshape(-1, CORES)

    def kind_at(self, row: int) -> CoreKind:
        return CoreKind.VECTOR if self.core_of[row] % CORES else CoreKind.CUBE

    def _around(self, site: int, side: Side) -> list[Point]:
        """That side of each statement that holds the site, from the innermost to the kernel's own."""
        location, points = self.sample.sites[site].location, []
        for place in (location, *location.callers):
            holders = [point for point in self._sites if point.side == side and holds(point.statement, place)]
            points += sorted(holders, key=lambda point: (-point.statement.line, -point.statement.column))
        return points

    def _nesting(self, point: Point) -> tuple[int, int]:
        """The most loops, and branches, that stand around any copy of the point."""
        nests = [
            statements.blocks_around(self.sample.sites[site].location) for site in self._sites.get(point, [])
        ]
        loops = max((sum(block.is_loop for block in nest) for nest in nests), default=0)
        return loops, max((sum(not block.is_loop for block in nest) for nest in nests), default=0)

    def judge(self, change: Change) -> Verdict:
        key = tuple(line for line in change.lines if line.point in self._sites), change.removed & self._places
        if key not in self._verdicts:
            outcome = recording.play(self._changed(*key), self.reaches, self.sample.kinds, self.plan)
            faults: dict[Hashable, Race | None] = {sites_of(race): race for race in outcome.races}
            faults |= {(misuse.kind.name, misuse.place.site): None for misuse in outcome.misuses}
            if outcome.ending is not Ending.FINISHED or outcome.dropped:
                faults[HANG] = None
            self._verdicts[key] = Verdict(faults, outcome.trace.cycles if outcome.trace else 0)
        return self._verdicts[key]

    def _changed(self, lines: Iterable[Line], removed: frozenset[Location]) -> Rows:
        gone = [site for site, statement in enumerate(self.statements) if statement in removed]
        kept = np.flatnonzero((self.steps[:, OPCODE] != MARK) & ~np.isin(self.steps[:, SITE], gone))
        moments, parts = [kept], [self.steps[kept]]
        for line in lines:
            rows = self.rows_of(line.point)
            steps = self.steps[rows]
            steps[:, [OPCODE, PIPE, PEER]] = line.opcode, line.pipe, line.peer
            steps[:, ID] = line.id + np.arange(len(rows)) % line.slots
            moments.append(rows)
            parts.append(steps)
        return np.concatenate(parts)[np.concatenate(moments).argsort(kind="stable")]


def sites_of(race: Race) -> tuple[int, int]:
    return race.first.place.site, race.second.place.site
