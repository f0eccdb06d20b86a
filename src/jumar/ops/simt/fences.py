"""Which accesses to global memory `threadfence()` and atomics may order between cores.

The text only picks the candidates. The machine then follows which fence and which atomic really came between.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from jumar.base.enums import Space
from jumar.ir.program import Loop, Statement, walk
from jumar.ir.records import RegionFlag
from jumar.ir.threads import Handed, Kind
from jumar.ops.simt.state import Point, ThreadFunction

UNKNOWN_BUFFERS = (None, -1)


class Fences:
    """Of all the SIMT functions that one kernel starts, in the order of its text."""

    def __init__(self, functions: Sequence[ThreadFunction]) -> None:
        spans = dict(_spans([each for function in functions for each in function.body]))
        made = [p for function in functions for p in function.points if p.statement in spans]
        points = {point: spans[point.statement] for point in made if point.space is Space.GM}
        atomics = [span for point, span in points.items() if point.kind is Kind.ATOMIC]
        first_atomic = min((start for start, _ in atomics), default=math.inf)
        last_atomic = max((end for _, end in atomics), default=-1)
        fences = (spans[each] for function in functions for each in function.device_fences if each in spans)
        last_fence = max((end for start, end in fences if start <= last_atomic), default=-1)
        self.in_use = last_fence >= 0
        if not self.in_use:
            points = {}
        published = {p for p, (start, _) in points.items() if start <= last_fence or p.kind is Kind.ATOMIC}
        acquired = {p for p, (_, end) in points.items() if end >= first_atomic}
        self._published, self._acquired = published, acquired
        # The points whose flags excuse them from a conflict, which the machine must then judge.
        self._handed, self._handed_if_aliased = (
            _in_conflict(published, acquired, aliased) | _in_conflict(acquired, published, aliased)
            for aliased in (False, True)
        )
        # The machine judges an element in pieces of the narrowest type that may be handed over.
        self.grain = min((point.dtype.size for point in self._handed_if_aliased), default=1)

    def handed(self, point: Point) -> Handed:
        if point in self._handed:
            return Handed.ALWAYS
        return Handed.IF_ALIASED if point in self._handed_if_aliased else Handed.NEVER

    def flags(self, point: Point) -> RegionFlag:
        flags = RegionFlag.PUBLISHED if point in self._published else RegionFlag.NONE
        return flags | RegionFlag.ACQUIRED if point in self._acquired else flags


def _in_conflict(points: set[Point], others: set[Point], aliased: bool) -> set[Point]:
    uses = {(other.kind, None if aliased else other.buffer) for other in others}
    return {point for point in points if any(_conflicts(point, *use) for use in uses)}


def _conflicts(point: Point, kind: Kind, buffer: int | None) -> bool:
    may_overlap = point.buffer == buffer or point.buffer in UNKNOWN_BUFFERS or buffer in UNKNOWN_BUFFERS
    return may_overlap and (kind is Kind.WRITE or kind is not point.kind)


def _spans(body: list[Statement]) -> Iterator[tuple[Statement, tuple[int, int]]]:
    """Where in the text each statement may run: all of an outermost loop counts as one stretch."""
    span = -1, -1
    for position, statement in enumerate(walk(body)):
        if position > span[1]:
            inside = list(walk([statement])) if isinstance(statement, Loop) else [statement]
            span = position, position + len(inside) - 1
        yield statement, span
