"""The machine's part in global memory between launches: the functions of native/device/."""

from __future__ import annotations

import ctypes
import functools
from array import array
from collections.abc import Callable, Mapping
from ctypes import c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from jumar.ir.outcome import Footprint
from jumar.ir.records import SPAN_WORDS
from jumar.machine.binding import library

ORIGIN_BITS = 29
# Takes the address, whether it was a write (-1: not known), and the addresses of the calls that led there.
FaultJudge = ctypes.CFUNCTYPE(c_int64, c_uint64, c_int64, ctypes.POINTER(c_uint64), c_int64)

_FOOTPRINT = (c_int64, c_int64, c_void_p, c_int64)
_ROWS = (c_void_p, c_void_p, c_int64, c_int64, c_int64, c_void_p)
_ARGUMENTS = {
    "marks_new": (c_int64, c_int64, c_uint32),
    "marks_delete": (c_void_p,),
    "marks_clean": (c_void_p,),
    "marks_fill": (c_void_p, *_FOOTPRINT, c_uint32),
    "marks_survey": (c_void_p, *_FOOTPRINT, c_void_p),
    "marks_load": _ROWS,
    "marks_store": _ROWS,
    "marks_copy": (c_void_p, c_int64, c_void_p, c_int64, c_int64),
    "marks_rename": (c_void_p, c_int64, c_int64, c_void_p, c_int64),
    "marks_forget_changed": (c_void_p, c_void_p, c_void_p, c_int64, c_int64),
    "spans_overlap": (*_FOOTPRINT, *_FOOTPRINT),
    "fill_words": (c_void_p, c_int64, c_uint64),
    "watch_faults": (FaultJudge,),
}


class MarkKind(IntEnum):
    """From best to worst. A mark is its kind above the number of its origin, and 0 is written."""

    WRITTEN = 0
    STALE = 1
    UNWRITTEN = 2
    TAINTED = 3


@functools.cache
def _native(name: str) -> Callable[..., int]:
    return ctypes.CFUNCTYPE(c_int64, *_ARGUMENTS[name])((f"jumar_{name}", library()))


def _placed(footprint: Footprint, address: int) -> tuple[int, int, bytes, int]:
    low, high, spans = footprint
    return address + low, address + high, spans, len(spans) // (8 * SPAN_WORDS)


class Survey(NamedTuple):
    """The marks of some bytes. Those from `low` to `high` take in all that are marked."""

    worst: int
    least: int
    low: int
    high: int


class Marks:
    """Which bytes of one allocation are unwritten. Footprints and offsets count from its start."""

    def __init__(self, address: int, size: int, initial: int) -> None:
        self._address, self._size = address, size
        self._delete = _native("marks_delete")
        self.handle = _native("marks_new")(address, size, initial)

    def __del__(self) -> None:
        self._delete(self.handle)

    @property
    def is_clean(self) -> bool:
        return bool(_native("marks_clean")(self.handle))

    def fill(self, footprint: Footprint, mark: int) -> None:
        _native("marks_fill")(self.handle, *_placed(footprint, self._address), mark)

    def survey(self, footprint: Footprint) -> Survey:
        found = (c_int64 * 4)()
        _native("marks_survey")(self.handle, *_placed(footprint, self._address), found)
        return Survey(found[0], found[1], found[2] - self._address, found[3] - self._address)

    def load(self, starts: int, rows: int, length: int, element: int, values: int) -> None:
        """`starts` points to the rows' host addresses, and `values` to a zeroed uint32 for each element."""
        _native("marks_load")(self.handle, starts, rows, length, element, values)

    def store(self, starts: int, rows: int, length: int, element: int, values: int) -> None:
        _native("marks_store")(self.handle, starts, rows, length, element, values)

    def copy(self, start: int, source: Marks, source_start: int, size: int) -> None:
        to, origin = self._address + start, source._address + source_start
        _native("marks_copy")(self.handle, to, source.handle, origin, size)

    def rename(self, footprint: Footprint, origins: Mapping[int, int]) -> None:
        """Gives marks other origins. An origin of 0 drops them."""
        pairs = array("q", chain.from_iterable(origins.items())).tobytes()
        _native("marks_rename")(self.handle, *_placed(footprint, self._address)[:2], pairs, len(origins))

    def forget_changed(self, copy: int, grain: int) -> None:
        """Counts as written each `grain` bytes that differ from those of the copy at that address."""
        _native("marks_forget_changed")(self.handle, self._address, copy, self._size, grain)


def overlap(first: Footprint, second: Footprint) -> bool:
    if first.low >= second.high or second.low >= first.high:
        return False
    if not first.spans and not second.spans:
        return True
    return bool(_native("spans_overlap")(*_placed(first, 0), *_placed(second, 0)))


def fill_words(address: int, count: int, word: int) -> None:
    _native("fill_words")(address, count, word)


def watch_faults(judge: object) -> None:
    """`judge` is a `FaultJudge` that lives for ever."""
    _native("watch_faults")(judge)
