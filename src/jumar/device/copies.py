"""Copies and fills of plain bytes, between device memory and the host's."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import NamedTuple

from jumar.device.history import Work
from jumar.device.memory import Allocation
from jumar.device.streams import Stream
from jumar.device.work import Task, Use, submit
from jumar.ir.outcome import Footprint


class Place(NamedTuple):
    """An offset into an allocation, or without one an address in the program's own memory."""

    allocation: Allocation | None
    start: int

    @property
    def address(self) -> int:
        return self.start + (self.allocation.address if self.allocation else 0)

    @property
    def is_on_device(self) -> bool:
        return self.allocation is not None and not self.allocation.is_pinned

    def use(self, size: int, writes: bool) -> Iterator[Use]:
        if self.allocation:
            yield Use(self.allocation, Footprint(self.start, self.start + size), writes)


def copy(name: str, stream: Stream | None, target: Place, source: Place, size: int) -> None:
    """One that involves the program's own, pageable memory returns only when its stream has done it."""

    def run(work: Work) -> list[Use]:
        _copy_marks(work, target, source, size)
        ctypes.memmove(target.address, source.address, size)
        return [*source.use(size, False), *target.use(size, True)]

    given = [place.allocation for place in (target, source) if place.allocation]
    submit(stream, Task(name, given, run, blocks_host=len(given) < 2))


def fill(name: str, stream: Stream | None, target: Place, value: int, size: int) -> None:
    def run(work: Work) -> Iterator[Use]:
        _copy_marks(work, target, Place(None, 0), size)
        ctypes.memset(target.address, value, size)
        return target.use(size, True)

    submit(stream, Task(name, [target.allocation] if target.allocation else [], run))


def _copy_marks(work: Work, target: Place, source: Place, size: int) -> None:
    to, origin = target.allocation, source.allocation
    if not (origin and origin.has_marks()):
        if to and to.marks:
            to.marks.fill(Footprint(target.start, target.start + size), 0)
    elif to and target.is_on_device:
        to.open_marks().copy(target.start, origin.open_marks(), source.start, size)
        to.was_given |= origin.was_given
    else:
        from jumar.device import unwritten

        unwritten.report_on_host(work, origin, Footprint(source.start, source.start + size))
