"""What each stream has done to one allocation, as far as later work could still race with it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from jumar.device.sites import Site
from jumar.device.streams import Stream
from jumar.ir.outcome import Footprint
from jumar.machine.memory import overlap

# Gives the bytes that an indexing op reaches within its operand. That takes time, and is seldom needed.
Narrowing = Callable[[], Footprint]

_MOST_NARROWINGS = 16  # each keeps its indices alive
_LOW, _HIGH = itemgetter(0), itemgetter(1)


@dataclass(slots=True)
class Work:
    """A launch, op or copy. In a replayed graph `site` is the replay's, and `captured` its own."""

    name: str
    site: Site
    stream: Stream | None  # None: the host's own
    epoch: int
    captured: Site | None = None


class Access(NamedTuple):
    work: Work
    footprint: Footprint
    writes: bool


class Lane:
    """One stream's reads, or its writes. Of two on the same bytes the later is enough: it is ordered less."""

    __slots__ = ("_dense", "_narrowed", "_strided", "epoch")

    def __init__(self) -> None:
        self.epoch = 0
        self._dense: list[tuple[int, int, Work]] = []  # disjoint and in order
        self._strided: dict[Footprint, Work] = {}  # oldest first
        self._narrowed: list[tuple[Footprint, Narrowing, Work]] = []

    def add(self, work: Work, footprint: Footprint, narrow: Narrowing | None) -> None:
        self.epoch = work.epoch
        if narrow:
            self._narrowed.append((footprint, narrow, work))
            if len(self._narrowed) > _MOST_NARROWINGS:
                _, narrow, work = self._narrowed.pop(0)
                self._add_strided(narrow(), work)
        elif footprint.spans:
            self._add_strided(footprint, work)
        elif not self._dense or (footprint.low <= self._dense[0][0] and self._dense[-1][1] <= footprint.high):
            self._dense = [(footprint.low, footprint.high, work)]
        else:
            self._add_dense(footprint.low, footprint.high, work)

    def _add_strided(self, footprint: Footprint, work: Work) -> None:
        earlier = self._strided.get(footprint)
        if earlier is None or earlier.epoch <= work.epoch:
            self._strided.pop(footprint, None)
            self._strided[footprint] = work
        oldest, first = next(iter(self._strided.items()))
        if first.stream and first.epoch <= first.stream.finished:
            del self._strided[oldest]

    def _add_dense(self, low: int, high: int, work: Work) -> None:
        dense = self._dense
        first, end = bisect_left(dense, low, key=_HIGH), bisect_right(dense, high, key=_LOW)
        before, after = [], []
        if first < end and dense[first][0] < low:
            if dense[first][2] == work:
                low = dense[first][0]
            else:
                before = [(dense[first][0], low, dense[first][2])]
        if first < end and dense[end - 1][1] > high:
            if dense[end - 1][2] == work:
                high = dense[end - 1][1]
            else:
                after = [(high, *dense[end - 1][1:])]
        dense[first:end] = [*before, (low, high, work), *after]

    def after(self, epoch: int, low: int, high: int) -> Iterator[tuple[Footprint, Work]]:
        """The accesses since `epoch` that may reach into the bytes from `low` to `high`."""
        dense = self._dense
        for start, end, work in dense[
            bisect_right(dense, low, key=_HIGH) : bisect_left(dense, high, key=_LOW)
        ]:
            if work.epoch > epoch:
                yield Footprint(start, end), work
        for footprint, work in reversed(self._strided.items()):
            if work.epoch > epoch:
                yield footprint, work
            elif not self._narrowed:  # those come in late, out of order
                break
        for footprint, narrow, work in self._narrowed:
            if work.epoch > epoch and footprint.low < high and low < footprint.high:
                yield narrow(), work


class Sole:
    """A lane in which all accesses were to the same bytes, as most are."""

    __slots__ = ("epoch", "footprint", "work")

    def __init__(self, work: Work, footprint: Footprint) -> None:
        self.epoch, self.footprint, self.work = work.epoch, footprint, work

    def after(self, epoch: int, low: int, high: int) -> Iterator[tuple[Footprint, Work]]:
        if self.epoch > epoch and self.footprint.low < high and low < self.footprint.high:
            yield self.footprint, self.work


class History(dict[tuple[Stream, bool], Lane | Sole]):
    """By stream, and by whether they write."""

    __slots__ = ()

    def add(
        self, stream: Stream, work: Work, footprint: Footprint, writes: bool, narrow: Narrowing | None
    ) -> None:
        lane = self.get((stream, writes))
        if lane is None or lane.epoch <= stream.finished:
            if not narrow:
                self[stream, writes] = Sole(work, footprint)
                return
            lane = self[stream, writes] = Lane()
        elif isinstance(lane, Sole):
            if lane.footprint == footprint and not narrow:
                lane.epoch, lane.work = work.epoch, work
                return
            sole, lane = lane, Lane()
            lane.add(sole.work, sole.footprint, None)
            self[stream, writes] = lane
        lane.add(work, footprint, narrow)

    def is_pending_for(self, viewer: Stream | None) -> bool:
        return any(lane.epoch > _seen(viewer, stream) for (stream, _), lane in self.items())

    def pending(self, viewer: Stream | None, low: int, high: int, reads_too: bool = True) -> Iterator[Access]:
        """The accesses near those bytes that the next work of `viewer`, or of the host, may overtake."""
        for (stream, writes), lane in list(self.items()):
            if lane.epoch <= stream.finished:
                del self[stream, writes]
            elif (writes or reads_too) and lane.epoch > (seen := _seen(viewer, stream)):
                yield from (Access(work, found, writes) for found, work in lane.after(seen, low, high))

    def rivals(
        self, viewer: Stream | None, footprint: Footprint, writes: bool, narrow: Narrowing | None = None
    ) -> list[Access]:
        """One for each line that an access races with."""
        found: dict[tuple[Site, Site | None], Access] = {}
        for access in self.pending(viewer, footprint.low, footprint.high, reads_too=writes):
            line = access.work.site, access.work.captured
            if line not in found and overlap(access.footprint, narrow() if narrow else footprint):
                found[line] = access
        return list(found.values())


def _seen(viewer: Stream | None, stream: Stream) -> int:
    return viewer.has_seen(stream) if viewer else stream.finished


class Leftover(NamedTuple):
    """The block of a tensor that died while other streams than its own still had work on it."""

    size: int
    site: Site
    history: History
