"""Work that is recorded without running, to be replayed on the same memory."""

from __future__ import annotations

import functools
from collections.abc import Callable

from jumar.device import memory, sites, work
from jumar.device.memory import Allocation
from jumar.device.sites import Site
from jumar.device.streams import Stream

Step = Callable[[Stream], None]


class Graph:
    """Captured from the stream that began it, and from those that joined by waiting for one of its events."""

    def __init__(self, stream: Stream) -> None:
        self.pool: set[Allocation] = set()  # made during the capture, so the graph's for as long as it lives
        self.card = stream.card
        self.is_capturing = True
        self._steps: list[tuple[int, Step]] = []
        self._streams: list[Stream] = []
        self._branches: list[Stream] = []
        self.join(stream)

    @property
    def is_empty(self) -> bool:
        return not self._steps

    def join(self, stream: Stream) -> None:
        if stream.capture is None:
            stream.capture = self
            self._streams.append(stream)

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
        self.add_step(stream, functools.partial(self._replay_task, task, sites.here()))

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

    def _replay_task(self, task: work.Task, captured: Site, stream: Stream) -> None:
        for allocation in task.given:
            if allocation.is_freed and allocation not in self.pool:
                from jumar.device import verdicts

                verdicts.report_dead_tensor(task.name, captured, allocation)
        work.submit(stream, task, captured)
