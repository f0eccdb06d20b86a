"""The logs that `recorder`'s code fills, launch after launch, and searches backwards in them."""

from __future__ import annotations

import bisect
import ctypes
import mmap
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jumar.ir.sites import Tables
from jumar.ops.debug.arrays import host_bytes
from jumar.probes.elements import Argument
from jumar.probes.trail.notes import Note, Notes, Start
from jumar.probes.trail.recorder import PASS, STORE, Field, Line, Log

MOST_BYTES = 1 << 30  # of each log
_SPARE_BYTES = 1 << 24
_LOW_HALF = (1 << 32) - 1
_LONGEST_STRETCH = 1 << 18  # of a log, that a search takes at once

Range = tuple[int, int]  # an address and a size


class Event(NamedTuple):
    """One run of a line."""

    time: int  # the number of the pass
    line: Line


@dataclass(eq=False)
class Launch:
    kernel: str
    tables: Tables
    arguments: Sequence[Argument]
    buffers: Sequence[Range]
    begin: int
    end: int = 0
    changed: list[Range] = field(default_factory=list)  # the buffers that differ since a launch last had them
    starts: list[Start] = field(default_factory=list)
    has_strays: bool = False  # accesses out of bounds, which the machine serves from copies

    @cached_property
    def notes(self) -> Notes:
        return self.tables.probed[Notes]

    @cached_property
    def noted(self) -> dict[Line, Note]:
        return {line: self.notes.table[number] for number, line in self.notes.code.notes}


class Record:
    """Its memory is taken only as it fills."""

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.has_forgotten = False
        self._clear()

    def _clear(self) -> None:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        logs = [np.frombuffer(mmap.mmap(-1, MOST_BYTES + _SPARE_BYTES, flags), np.uint8) for _ in Log]
        self._bases = [log.ctypes.data for log in logs]
        self._used = [0] * len(Log)
        self._passes, self._stores = (
            log[: MOST_BYTES // kind.itemsize * kind.itemsize].view(kind)
            for log, kind in zip(logs, (PASS, STORE), strict=False)
        )
        self._fields = logs[Log.FIELDS].data
        self._digests: dict[Range, int] = {}
        self._wanted: dict[tuple[Launch, object], tuple[NDArray[np.bool_], dict[int, Line]]] = {}
        self.launches.clear()

    @property
    def is_full(self) -> bool:
        return max(self._used) == MOST_BYTES

    @contextmanager
    def recording(
        self,
        words: int,
        kernel: str,
        tables: Tables,
        arguments: Sequence[Argument],
        buffers: Sequence[Range],
        *,
        keeps: bool,
    ) -> Iterator[Launch]:
        """`words` is what `jumar_trail` gives. Even if it `keeps` launches, a new one gets half the room."""
        if self.launches and (not keeps or max(self._used) > MOST_BYTES // 2):
            self.has_forgotten = keeps
            self._clear()
        launch = Launch(kernel, tables, arguments, buffers, self._used[Log.PASSES] // PASS.itemsize)
        launch.changed = [each for each in buffers if keeps and self._digests.get(each) != _digest(each)]
        cursors = (ctypes.c_int64 * (2 * len(Log))).from_address(words)
        cursors[:] = [
            *map(sum, zip(self._bases, self._used, strict=True)),
            *(base + MOST_BYTES for base in self._bases),
        ]
        self.launches.append(launch)
        try:
            yield launch
        finally:
            self._used = [cursor - base for cursor, base in zip(cursors, self._bases, strict=False)]
            cursors[:] = [0] * len(cursors)
            launch.end = self._used[Log.PASSES] // PASS.itemsize
            self._digests.update((each, _digest(each)) for each in buffers if keeps)

    def launch_at(self, time: int) -> Launch:
        return self.launches[bisect.bisect_right(self.launches, time, key=lambda each: each.begin) - 1]

    def time_before(self, position: int) -> int:
        """The pass in which `recorder.position` gave that."""
        return self._offset(Log.PASSES, position) // PASS.itemsize - 1

    def _offset(self, log: Log, cursor: int) -> int:
        return (int(cursor) - self._bases[log]) & _LOW_HALF

    def field(self, event: Event, key: Field | int | str) -> int:
        """Its bits, with the first lane lowest."""
        offset, bits = event.line.fields[key]
        start = self._offset(Log.FIELDS, self._passes[event.time]["fields"]) + offset
        return int.from_bytes(self._fields[start : start + -(-bits // 8)], "little") & ((1 << bits) - 1)

    def words(self, event: Event, first: int = 0) -> list[int]:
        """A note's, as signed integers."""
        return [ctypes.c_int64(self.field(event, key)).value for key in range(first, len(event.line.fields))]

    def copied(self, event: Event, offset: int) -> int:
        """A byte that a memmove moved."""
        return self._fields[self._offset(Log.FIELDS, self.field(event, Field.COPY)) + offset]

    def runs(self, time: int, key: object, lines: Callable[[], Iterable[Line]]) -> Iterator[Event]:
        """Of those lines, backwards from that pass to the start of its launch. `key` stands for them."""
        launch = self.launch_at(time)
        if (launch, key) not in self._wanted:
            last = {line.segment.number: line for line in sorted(lines(), key=lambda line: line.index)}
            wanted = np.zeros(len(launch.notes.code.segments), np.bool_)
            wanted[list(last)] = True
            self._wanted[launch, key] = wanted, last
        wanted, last = self._wanted[launch, key]
        segments = self._passes["segment"]
        for found in _backwards(launch.begin, time + 1, lambda part: wanted[segments[part]]):
            yield Event(found, last[int(segments[found])])

    def segment_at(self, time: int) -> int:
        return int(self._passes[time]["segment"])

    def stores(self, address: int, size: int, before: Event | None, since: int) -> Iterator[Event]:
        """Backwards, those whose range meets this one, as far as the pass `since`."""
        end = self._used[Log.STORES] // STORE.itemsize
        if before:
            earlier = sum(each.index < before.line.index for each in before.line.segment.stores)
            end = self._first_store(before.time) + earlier
        addresses, sizes = self._stores["address"], self._stores["size"]

        def meet(part: slice) -> NDArray[np.bool_]:
            return np.uint64(address + size - 1) - addresses[part] < sizes[part] + np.uint64(size - 1)

        for found in _backwards(self._first_store(since), end, meet):
            time = self._offset(Log.PASSES, self._stores[found]["owner"]) // PASS.itemsize
            segment = self.launch_at(time).notes.code.segments[self.segment_at(time)]
            yield Event(time, segment.stores[found - self._first_store(time)])

    def _first_store(self, time: int) -> int:
        return self._offset(Log.STORES, self._passes[time]["stores"]) // STORE.itemsize


def _backwards(begin: int, end: int, test: Callable[[slice], NDArray[np.bool_]]) -> Iterator[int]:
    """Most of what is sought lies near."""
    stretch = 64
    while end > begin:
        start = max(begin, end - stretch)
        for found in test(slice(start, end)).nonzero()[0][::-1]:
            yield start + int(found)
        end, stretch = start, min(8 * stretch, _LONGEST_STRETCH)


def _digest(buffer: Range) -> int:
    return zlib.crc32(host_bytes(*buffer)) if buffer[1] else 0
