"""Streams. Work runs as soon as it is submitted, unless its stream is being captured into a graph."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable

from jumar.base import chip, errors, options

Work = Callable[[], None]
CoreLimits = tuple[int | None, int | None]  # cube, vector; None leaves the wider limit in force

_handles = itertools.count(1)


class Capture:
    """The work recorded for one graph, from the stream that began it and those that joined it."""

    def __init__(self) -> None:
        self.work: list[Work] = []
        self.streams: list[Stream] = []

    def join(self, stream: Stream) -> None:
        if stream.capture is None:
            stream.capture = self
            self.streams.append(stream)

    def end(self) -> None:
        while self.streams:
            self.streams.pop().capture = None


class Stream:
    """What a launch needs of a stream. `torch.npu.Stream` adds torch's methods."""

    def __init__(self) -> None:
        self.handle = next(_handles)
        self.limits: CoreLimits = (None, None)
        self.capture: Capture | None = None


class Device:
    """The one simulated card: its core limits, its default stream, and each thread's current stream."""

    def __init__(self) -> None:
        self.limits: CoreLimits = (None, None)
        self.default_stream = Stream()
        self._thread = threading.local()

    @property
    def current_stream(self) -> Stream:
        return getattr(self._thread, "stream", self.default_stream)

    @current_stream.setter
    def current_stream(self, stream: Stream) -> None:
        self._thread.stream = stream

    def core_limits(self, chosen: options.Options | None = None) -> tuple[int, int]:
        model = chip.CHIPS[(chosen or options.current()).chip]
        return self.limits[0] or model.cube_cores, self.limits[1] or model.vector_cores


DEVICE = Device()


def resolve(stream: object) -> Stream:
    """The stream that a launch's first bracket item stands for."""
    if stream is None:
        return DEVICE.current_stream
    if not isinstance(stream, Stream):
        raise errors.InvalidType(
            f"expected a torch.npu.Stream, or None for the current stream, not {type(stream).__name__}"
        )
    return stream


def submit(stream: object, run: Work) -> None:
    """Run `run` now, or record it for replay if the stream is being captured."""
    capture = resolve(stream).capture
    if capture is None:
        run()
    else:
        capture.work.append(run)


def core_limits(stream: object, chosen: options.Options | None = None) -> tuple[int, int]:
    """The most cube cores and vector cores that a launch on the stream may use."""
    cube, vector = resolve(stream).limits
    device_cube, device_vector = DEVICE.core_limits(chosen)
    return cube or device_cube, vector or device_vector
