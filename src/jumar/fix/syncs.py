"""Syncs that may be added to a kernel, as instructions for the machine and as lines for the user."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from jumar.base.enums import CoreKind, CrossCoreSyncMode, PipeType
from jumar.base.locations import Location
from jumar.findings import handovers, remedies
from jumar.findings.edits import Edit
from jumar.ir.points import Point, Side
from jumar.ir.records import Opcode

FLAGS = Opcode.SET_FLAG, Opcode.WAIT_FLAG
EVENTS = Opcode.SET_EVENT, Opcode.WAIT_EVENT
WAITS = Opcode.WAIT_FLAG, Opcode.WAIT_EVENT


class Path(NamedTuple):
    """What a flag leads along."""

    core: CoreKind
    setter: PipeType
    waiter: PipeType


class Line(NamedTuple):
    """One call. With several `slots` its id goes round, from `id` on, as `counter` counts the passes."""

    point: Point
    opcode: Opcode
    pipe: PipeType
    peer: int = 0
    id: int = 0
    slots: int = 1
    counter: str = ""

    @property
    def code(self) -> str:
        if self.opcode is Opcode.BARRIER:
            return remedies.barrier(self.pipe)
        if self.opcode in EVENTS:
            return handovers.event_call(self.opcode, self.pipe, self.id)
        id = self.id if self.slots == 1 else f"{self.id} + {self.counter} % {self.slots}".removeprefix("0 + ")
        if self.opcode is Opcode.SET_FLAG:
            return remedies.flag_pair(self.pipe, PipeType(self.peer), id)[0]
        return remedies.flag_pair(PipeType(self.peer), self.pipe, id)[1]


Sync = tuple[Line, ...]  # the calls that must be added or left out together


def set_flag(point: Point, path: Path, id: int, slots: int = 1, counter: str = "") -> Line:
    return Line(point, Opcode.SET_FLAG, path.setter, path.waiter, id, slots, counter)


def wait_flag(point: Point, path: Path, id: int, slots: int = 1, counter: str = "") -> Line:
    return Line(point, Opcode.WAIT_FLAG, path.waiter, path.setter, id, slots, counter)


def event(point: Point, opcode: Opcode, pipe: PipeType, id: int) -> Line:
    return Line(point, opcode, pipe, CrossCoreSyncMode.INTRA_BLOCK, id)


def is_in_one_place(sync: Sync) -> bool:
    return len({line.point for line in sync}) == 1


@dataclass(frozen=True)
class Change:
    """What is added to the text, and which of its statements are deleted."""

    added: tuple[Sync, ...] = ()
    removed: frozenset[Location] = frozenset()
    walls: tuple[Line, ...] = ()  # added for passes that no recording has, so the search must keep them

    def adding(self, *syncs: Sync) -> Change:
        return replace(self, added=self.added + syncs)

    def dropping(self, sync: Sync) -> Change:
        return replace(self, added=tuple(each for each in self.added if each != sync))

    def removing(self, statements: frozenset[Location]) -> Change:
        return replace(self, removed=self.removed | statements)

    @property
    def lines(self) -> list[Line]:
        """In the order that they take at one point: nothing is held up by a wait that it need not follow."""

        def rank(sync: Sync, line: Line) -> int:
            return 1 if is_in_one_place(sync) else 2 if line.opcode in WAITS else 0

        ranked = [(rank(sync, line), line) for sync in self.added for line in sync]
        return [*(line for _, line in sorted(ranked, key=lambda pair: pair[0])), *self.walls]

    def edits(self) -> Iterator[Edit]:
        for line in self.lines:
            yield Edit.at(cast("Side", line.point.side), line.point.statement, line.code)
        yield from (Edit.at("delete", statement) for statement in self.removed)
