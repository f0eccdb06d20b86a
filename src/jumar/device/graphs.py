"""Work that is recorded without running, to be replayed on the same memory."""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from collections.abc import Callable

from jumar.device import memory, sites, work
from jumar.device.history import Leftover
from jumar.device.memory import Allocation
from jumar.device.sites import Site
from jumar.device.streams import Clock, Stream

Step = Callable[[Stream], None]


class Graph:
    """Captured from the stream that began it, and from those that joined by waiting for one of its events."""

    def __init__(self, stream: Stream) -> None:
        self.card = stream.card
        self.site = sites.here()
        self.is_capturing = True
        self.users: dict[Allocation, set[Stream]] = {}
        # Blocks of its own that died during the capture, after another stream than theirs had used them.
        self.leftovers: defaultdict[Stream, deque[Leftover]] = defaultdict(deque)
        self._tasks: dict[Stream, Clock] = {}  # how many of each stream's come before a stream's next
        self._steps: list[tuple[int, Step]] = []
        self._streams: list[Stream] = []
        self._branches: list[Stream] = []
        self.join(stream, {})

    @property
    def is_empty(self) -> bool:
        return not self._steps

    @property
    def unjoined(self) -> list[Stream]:
        """The streams with work that the first one has not waited for."""
        seen = self._tasks[self._streams[0]]
        return [stream for stream, tasks in self._tasks.items() if tasks[stream] > seen.get(stream, 0)]

    def tasks_before(self, stream: Stream) -> Clock:
        return dict(self._tasks[stream])

    def join(self, stream: Stream, awaited: Clock) -> None:
        if stream.capture is None:
            stream.capture = self
            self._streams.append(stream)
            self._tasks[stream] = {stream: 0}
        if seen := self._tasks.get(stream):
            seen |= {other: max(count, seen.get(other, 0)) for other, count in awaited.items()}

    def end(self) -> None:
        for stream in self._streams:
            stream.capture = None
        self._branches = [Stream(stream.card) for stream in self._streams[1:]]
        for branch, stream in zip(self._branches, self._streams[1:], strict=True):
            branch.site = stream.site
        self.is_capturing = False

    def add_step(self, stream: Stream, step: Step) -> None:
        self._steps.append((self._streams.index(stream), step))

    def add_task(self, stream: Stream, task: work.Task) -> None:
        self.add_step(stream, functools.partial(_replay_task, task, sites.here()))
        self._tasks[stream][stream] += 1
        for allocation in task.given:
            self.users.setdefault(allocation, set()).add(stream)

    def replay(self, stream: Stream) -> None:
        """What follows on `stream` waits for all of it."""
        if stream.capture:
            return stream.capture.add_step(stream, self.replay)
        memory.collect()
        for branch in self._branches:
            branch.wait(stream.record())
        for number, step in self._steps:
            step(self._branches[number - 1] if number else stream)
        for branch in self._branches:
            stream.wait(branch.record())


def _replay_task(task: work.Task, captured: Site, stream: Stream) -> None:
    for allocation in task.given:
        if allocation.is_freed and not (allocation.graph and allocation.graph()):
            from jumar.device import verdicts

            verdicts.report_dead_tensor(task.name, captured, allocation)
    work.submit(stream, task, captured)
