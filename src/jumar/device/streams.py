"""Cards, streams and events: what is known to happen before what.

Work runs when it is submitted, which is one of the orders that a card may choose. It still counts as pending
until the host has waited for it. A stream's work is numbered by epochs, and an epoch ends whenever the
stream is recorded or waited for. So if `a` is in epoch 3 and `b.wait(a.record())` follows, `b.clock[a]` is 3
and `a` goes on in epoch 4: what `b` does next comes after a's epochs up to 3, and may overtake the rest.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from jumar.base import chip, errors, options
from jumar.device import sites
from jumar.device.sites import Dialect

if TYPE_CHECKING:
    from jumar.device.graphs import Graph
    from jumar.device.history import History, Leftover

CARD_COUNT = 16
Clock = dict["Stream", int]
CoreLimits = tuple[int | None, int | None]  # cube, vector; None leaves the wider limit in force

# Guards clocks, histories and the allocator. No work runs under it.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
# Each is called whenever the host has waited for some work.
after_waits: list[Callable[[], None]] = []

_MOST_LEFTOVERS = 256
_numbers = itertools.count(1)
_by_handle: weakref.WeakValueDictionary[int, Stream] = weakref.WeakValueDictionary()


class Stream:
    def __init__(self, card: Card, handle: int | None = None, dialect: Dialect = Dialect.TORCH) -> None:
        self.card = card
        self.dialect = dialect  # of the interface that made it, or for a default stream last named it
        self.facade: object = None  # what torch shows of it
        self.ending = ""  # if the program cannot name this stream: how it waits for work there
        self.handle = next(_numbers) if handle is None else handle
        self.site = sites.here()
        self.limits: CoreLimits = (None, None)
        self.capture: Graph | None = None
        self.epoch = 1
        self.finished = 0  # the last epoch that the host has waited for
        self.clock: Clock = {}
        # Freed blocks that this stream may hand out again, though another stream is not done with them.
        self.leftovers: deque[Leftover] = deque(maxlen=_MOST_LEFTOVERS)
        # By size, the last freed block that this stream itself may not be done with.
        self.spent: dict[int, tuple[sites.Site, History]] = {}
        if self.handle:
            _by_handle[self.handle] = self

    def has_seen(self, other: Stream) -> int:
        """The last epoch of `other` that comes before this stream's next work."""
        return self.epoch if other is self else max(other.finished, self.clock.get(other, 0))

    def record(self) -> Clock:
        with lock:
            self.clock = {stream: epoch for stream, epoch in self.clock.items() if epoch > stream.finished}
            self.epoch += 1
            return {**self.clock, self: self.epoch - 1}

    def wait(self, clock: Clock) -> None:
        with lock:
            self.card.busy.add(self)
            for stream, epoch in clock.items():
                if epoch > self.has_seen(stream):
                    self.clock[stream] = epoch

    def synchronize(self) -> None:
        with lock:
            self.card.busy.discard(self)
            self.spent.clear()
            finish(self.record())

    def core_limits(self, chosen: options.Options | None = None) -> tuple[int, int]:
        """The most cube cores and vector cores that a launch on it may use."""
        cube, vector = self.card.core_limits(chosen)
        return self.limits[0] or cube, self.limits[1] or vector


class Event:
    """A point in a stream. Its time is the host's, and says nothing about the chip."""

    def __init__(self) -> None:
        self.clock: Clock = {}
        self.seconds: float | None = None
        self._capture: Graph | None = None
        self._captured_tasks: Clock = {}

    @property
    def is_captured(self) -> bool:
        """Whether its latest recording is part of a capture that is still under way."""
        return self._capture is not None and self._capture.is_capturing

    @property
    def is_finished(self) -> bool:
        """Whether the host has waited for it."""
        return all(epoch <= stream.finished for stream, epoch in self.clock.items())

    def record_on(self, stream: Stream) -> None:
        self._capture = stream.capture
        if stream.capture:
            stream.capture.add_step(stream, self.record_on)
            self._captured_tasks = stream.capture.tasks_before(stream)
        else:
            self.clock, self.seconds = stream.record(), time.perf_counter()

    def hold_up(self, stream: Stream) -> None:
        """Makes the stream's later work wait for the latest recording."""
        if folder := os.environ.get(options.FIXING_VARIABLE):
            _note_wait(folder)
        if self._capture and self.is_captured:
            self._capture.join(stream, self._captured_tasks)
        if stream.capture:
            stream.capture.add_step(stream, self.hold_up)
        else:
            stream.wait(self.clock)

    def synchronize(self) -> None:
        finish(self.clock)


def _note_wait(folder: str) -> None:
    """`jumar fix --minimize` may drop a wait if it would hear of the race."""
    from jumar.findings import journal

    if journal.is_reported(options.current()):
        with open(os.path.join(folder, options.FIXING_WAITS), "a") as waits:
            print(json.dumps(sites.here()), file=waits)


class Card:
    def __init__(self, index: int) -> None:
        self.index = index
        self.limits: CoreLimits = (None, None)
        self.busy: set[Stream] = set()  # those with work that the host may not have waited for
        self.bytes_in_use = self.peak_bytes = 0
        self.default_stream = Stream(self, handle=0)
        self.default_stream.site = 0

    def __str__(self) -> str:
        return f"npu:{self.index}"

    def synchronize(self) -> None:
        with lock:
            for stream in list(self.busy):
                stream.synchronize()

    def core_limits(self, chosen: options.Options | None = None) -> tuple[int, int]:
        model = chip.CHIPS[(chosen or options.current()).chip]
        return self.limits[0] or model.cube_cores, self.limits[1] or model.vector_cores


CARDS = tuple(map(Card, range(CARD_COUNT)))


class _Current(threading.local):
    """The card that this thread has set, if any, and its current stream on each."""

    def __init__(self) -> None:
        self.card: Card | None = None
        self.capture: Graph | None = None  # the one that the program has begun in this thread
        self.streams = [card.default_stream for card in CARDS]


class _Framework:
    sets_cards = False  # whether torch's device is there, which sets a card in every thread


current, framework = _Current(), _Framework()


def current_card() -> Card:
    return current.card or CARDS[0]


@contextlib.contextmanager
def made_current(stream: Stream) -> Iterator[None]:
    """With its card."""
    card, index = current.card, stream.card.index
    before, current.card, current.streams[index] = current.streams[index], stream.card, stream
    try:
        yield
    finally:
        current.card, current.streams[index] = card, before


def finish(clock: Clock) -> None:
    """The host has waited for everything up to `clock`."""
    with lock:
        for stream, epoch in clock.items():
            stream.finished = max(stream.finished, epoch)
        for react in after_waits:
            react()


def by_handle(handle: int) -> Stream | None:
    return _by_handle.get(handle)


def resolve(stream: object) -> Stream:
    """The stream that a launch's first bracket item stands for."""
    if stream is None:
        return current.streams[current_card().index]
    found = getattr(stream, "device_stream", stream)
    if not isinstance(found, Stream):
        raise errors.InvalidType(
            "expected a torch.npu.Stream, a jumar.acl.Stream, or None for the current stream, "
            f"not {type(stream).__name__}"
        )
    return found


def core_limits(stream: object, chosen: options.Options | None = None) -> tuple[int, int]:
    return resolve(stream).core_limits(chosen)
