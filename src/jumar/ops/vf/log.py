"""How a vector function reaches UB: each access is confined and logged, for native/check/address_log.cpp."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from jumar.base.chip import CAPACITY
from jumar.base.dtypes import INT32, INT64
from jumar.base.enums import Layout, Space
from jumar.emit import Emitter, Number, Pointer, TileRef, Value
from jumar.ir.marks import Use
from jumar.ir.records import GUARD_BYTES
from jumar.ops.vf.plan import LOG_WORDS, RESERVE_WORDS, Order, Plan, Point

# In the guard after UB: where accesses that must have no effect go, and the AR register.
NOWHERE = CAPACITY[Space.UB] + GUARD_BYTES // 4
AR_ADDRESS = CAPACITY[Space.UB] + GUARD_BYTES - INT64.size
_SKIPPED = INT32.bounds[0]
_FAR = 1 << 27


def narrowed(address: Value) -> Value:
    """As an INT32. One that is far outside UB stays outside, also after the offsets of lanes are added."""
    return address.clamp(-_FAR, _FAR).cast(INT32)


class Log:
    def __init__(self, e: Emitter, plan: Plan, tiles: list[TileRef]) -> None:
        self.e = e
        self.plan = plan
        self.site = e.site
        self.memory = e.memory(Space.UB)
        self.table = e.table(INT32, plan.encoded(e.tables, len(tiles), checks=e.checks))
        self.start = e.pointer(e.call_text("jumar_log_start", "ptr"))
        self.end = e.variable(0)
        for tile in tiles:
            pitch = tile.shape[1] * tile.dtype.size
            valid = tile.columns * tile.dtype.size if tile.type.layout is Layout.ND else pitch
            self._append(tile.address, tile.address + tile.type.size, pitch, valid)
        self.heading = self.end.get()
        if e.checks:
            e.call_void("jumar_log_begin", e.core, self.table, self.start, e.index(int(plan.has_junk)))

    def run(self, point: Point, address: Value, size: Number) -> Pointer:
        """Logs `size` bytes. Two registers' worth can be read and written at the result."""
        self._append(self.e.index(size) + (self.plan.numbers[point] << 16), narrowed(address))
        return self.at(address)

    def pieces(self, point: Point, addresses: Value, active: Value) -> Value:
        """Logs the active lanes of INT32 addresses, and gives offsets into `memory` for all of them."""
        self.e.use(active.as_written().select(addresses, 0), Use.INDEX)
        self._append(self.plan.numbers[point] << 16 | addresses.lanes, active.select(addresses, _SKIPPED))
        return active.select(addresses.bits().min(NOWHERE).bitcast(INT32), NOWHERE)

    def barrier(self, point: Point, order: Order) -> None:
        if self.e.checks:
            self._append(self.plan.numbers[point] << 16 | int(order))

    def at(self, address: Value) -> Pointer:
        return self.memory + address.bits().min(NOWHERE)

    def review(self, *, is_last: bool) -> None:
        end, last = self.start + self.end.get(), self.e.index(int(is_last))
        self.e.call_void("jumar_log_review", self.e.core, self.site, self.table, end, last)
        self.end.set(self.heading)

    def _append(self, *items: Number) -> None:
        end = self.end.get()
        place, size = self.start + end, 0
        for item in items:
            words = self.e.index(item).cast(INT32)
            (place + size).store(words)
            size += INT32.size * max(1, words.lanes)
        self.end.set(end + size)


@contextmanager
def kept(e: Emitter, plan: Plan, tiles: list[TileRef]) -> Iterator[None]:
    e.notes[Log] = log = Log(e, plan, tiles)
    yield
    log.review(is_last=True)


def log_of(e: Emitter) -> Log:
    return e.notes[Log]


def make_room(e: Emitter) -> None:
    """A full log is reviewed and begun afresh."""
    log = log_of(e)
    with e.when(log.end.get() > INT32.size * (LOG_WORDS - RESERVE_WORDS)):
        log.review(is_last=False)
