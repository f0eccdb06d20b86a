"""Turns the machine's records, which native/abi/outcome.h writes, into an `Outcome`."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import islice

from jumar.base.chip import MUTEX_COUNT
from jumar.base.enums import PipeType, Space
from jumar.ir.marks import Tag, Use
from jumar.ir.outcome import (
    Accumulation,
    Blame,
    Bytes,
    CauseKind,
    Ending,
    Event,
    Footprint,
    MarkedStore,
    Misuse,
    MisuseKind,
    Outcome,
    Outside,
    Overlay,
    Passes,
    Place,
    Race,
    RaceKind,
    Report,
    Saving,
    SiteTime,
    Stuck,
    Touch,
    Trace,
    Unwritten,
    Wait,
)
from jumar.ir.records import SPAN_WORDS, Access, RegionFlag


def core_name(block: int, core: int, mixed: bool) -> str:
    """`core` is 0 for a block's cube core, and 1 or 2 for its vector cores."""
    if core == 0:
        return f"AIC{block}"
    return f"AIV{2 * block + core - 1 if mixed else block}"


def decode(words: Sequence[int], mixed: bool) -> Outcome:
    return _Reader(words, mixed).read()


class _Reader:
    def __init__(self, words: Sequence[int], mixed: bool) -> None:
        self._words = iter(words)
        self._next = self._words.__next__
        self._mixed = mixed
        self._outcome = Outcome()
        self._timeline = Trace()

    def read(self) -> Outcome:
        outcome, word, place = self._outcome, self._next, self._place
        records = (  # in the order of `Record`
            self._summary,
            lambda: outcome.races.append(self._race()),
            lambda: outcome.stuck.append(self._stuck()),
            lambda: outcome.misuses.append(self._misuse()),
            lambda: outcome.outside.append(Outside(self._touch(), word(), bool(word()), word())),
            lambda: outcome.unwritten.append(self._unwritten()),
            lambda: outcome.overlays.append(Overlay(self._touch(), self._touch(), *self._take(3))),
            lambda: outcome.reports.append(Report(place(), word(), self._list(), word())),
            lambda: setattr(outcome, "trap", place()),
            lambda: outcome.positions.append(place()),
            self._trace,
            lambda: self._timeline.events.append(Event(place(), *self._take(10))),
            lambda: self._timeline.totals.append(SiteTime(place(), *self._take(9))),
            self._saving,
            lambda: self._timeline.passes.append(Passes(*self._take(3))),
            self._footprint,
            lambda: outcome.marked_stores.append(MarkedStore(word(), self._touch(), self._source(), word())),
            lambda: outcome.accumulations.append(Accumulation(self._touch(), *self._take(4))),
        )
        for record in self._words:
            records[record]()
        return outcome

    def _take(self, count: int) -> list[int]:
        return list(islice(self._words, count))

    def _list(self) -> tuple[int, ...]:
        return tuple(self._take(self._next()))

    def _place(self) -> Place:
        site, block, core, pipe, order = self._take(5)
        return Place(site, block, core_name(block, core, self._mixed), PipeType(pipe), order)

    def _optional_place(self) -> Place | None:
        place = self._place()
        return place if place.site >= 0 else None

    def _touch(self) -> Touch:
        place = self._place()
        operand, access, flags, element, held, space, owner, start, run, rank = self._take(10)
        levels = self._take(2 * rank)
        region = Bytes(Space(space), owner, start, run, tuple(levels[::2]), tuple(levels[1::2]))
        mutexes = tuple(mutex for mutex in range(MUTEX_COUNT) if held >> mutex & 1)
        return Touch(place, operand, Access(access), RegionFlag(flags), element, mutexes, region)

    def _summary(self) -> None:
        self._outcome.ending = Ending(self._next())
        self._outcome.waiting_blocks, self._outcome.dropped = self._take(2)
        self._outcome.gave_up = bool(self._next())

    def _race(self) -> Race:
        return Race(RaceKind(self._next()), bool(self._next()), self._touch(), self._touch(), *self._take(4))

    def _stuck(self) -> Stuck:
        place = self._place()
        wait, number, peer, sets, waits = self._take(5)
        holder, previous, pairs = self._optional_place(), self._optional_place(), self._list()
        silent = tuple(core_name(pairs[at], pairs[at + 1], self._mixed) for at in range(0, len(pairs), 2))
        return Stuck(place, Wait(wait), number, peer, sets, waits, holder, previous, silent, self._next())

    def _misuse(self) -> Misuse:
        return Misuse(MisuseKind(self._next()), self._place(), self._optional_place(), *self._take(3))

    def _unwritten(self) -> Unwritten:
        return Unwritten(Use(self._next()), Tag(self._next()), self._touch(), self._source(), *self._take(4))

    def _source(self) -> Touch | None:
        touch = self._touch()
        return touch if touch.place.site >= 0 else None

    def _footprint(self) -> None:
        buffer, writes, low, high, count = self._take(5)
        spans = array("q", self._take(count * SPAN_WORDS)).tobytes() if count else b""
        self._outcome.footprints.append((buffer, bool(writes), Footprint(low, high, spans)))

    def _saving(self) -> None:
        kind, cycles, words = CauseKind(self._next()), self._next(), self._list()
        blames = [Blame(*words[at : at + 3]) for at in range(0, len(words), 3)]
        self._timeline.savings.append(Saving(kind, cycles, blames))

    def _trace(self) -> None:
        self._timeline.cycles, self._timeline.dropped = self._take(2)
        self._timeline.is_complete = bool(self._next()) and self._outcome.ending is Ending.FINISHED
        self._outcome.trace = self._timeline
