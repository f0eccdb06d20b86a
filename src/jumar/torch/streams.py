"""Streams, events, core limits and graphs, as `torch.npu` offers them."""

from __future__ import annotations

import contextlib
import ctypes
import time
from collections.abc import Iterator
from typing import Any

import torch

from jumar.device import streams
from jumar.device.streams import DEVICE
from jumar.runtime import platform


def _refuse_in_capture(stream: streams.Stream, what: str) -> None:
    if stream.capture is not None:
        raise RuntimeError(
            f"{what} is not allowed on a stream that is being captured: do it after the capture"
        )


class Stream(streams.Stream):
    """A queue of device work. Jumar runs work as it is submitted, so a stream is always drained."""

    def __init__(self, device: object = None, priority: int = 0) -> None:
        super().__init__()
        self.priority = priority

    @property
    def device(self) -> torch.device:
        return torch.device("npu", torch.get_device_module("npu").current_device())

    @property
    def npu_stream(self) -> int:
        return self.handle

    stream_id = npu_stream

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.handle)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        _refuse_in_capture(self, "synchronize()")

    def is_capturing(self) -> bool:
        return self.capture is not None

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        self.wait_event(stream.record_event())

    def __repr__(self) -> str:
        return f"<torch.npu.Stream {self.handle}>"


class Event:
    """A point in a stream. Times are those of the host, and say nothing about the chip."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self._timed = enable_timing
        self._seconds: float | None = None
        self._capture: streams.Capture | None = None

    def _stamp(self) -> None:
        self._seconds = time.perf_counter()

    def record(self, stream: Stream | None = None) -> None:
        self._capture = streams.resolve(stream).capture
        streams.submit(stream, self._stamp)

    def wait(self, stream: Stream | None = None) -> None:
        # Waiting for a captured event is how a second stream joins a capture.
        if self._capture is not None and self._capture.streams:
            self._capture.join(streams.resolve(stream))

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        """Return at once: the work before the event has run."""

    def elapsed_time(self, end_event: Event) -> float:
        """Milliseconds from this event to `end_event`."""
        if not (self._timed and end_event._timed):
            raise RuntimeError("elapsed_time needs two events created with enable_timing=True")
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("elapsed_time needs two events that have been recorded")
        return (end_event._seconds - self._seconds) * 1000


def synchronize(device: object = None) -> None:
    """Wait for the device, whose work has in fact run already."""
    _refuse_in_capture(DEVICE.current_stream, "torch.npu.synchronize()")


def current_stream(device: object = None) -> Any:
    return DEVICE.current_stream


def default_stream(device: object = None) -> Any:
    return DEVICE.default_stream


def set_stream(stream: Stream | None) -> None:
    DEVICE.current_stream = streams.resolve(stream)


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Make a stream current inside a `with` block."""
    before = DEVICE.current_stream
    set_stream(stream)
    try:
        yield
    finally:
        DEVICE.current_stream = before


def _new_limits(old: streams.CoreLimits, cube: int, vector: int) -> streams.CoreLimits:
    chip = platform.get_platform_info()
    for kind, count, most in (("cube", cube, chip.cube_core_num), ("vector", vector, chip.vector_core_num)):
        if not isinstance(count, int) or not (count == -1 or 1 <= count <= most):
            raise ValueError(f"the limit on {kind} cores must be from 1 to {most}, or -1, not {count!r}")
    return old[0] if cube == -1 else cube, old[1] if vector == -1 else vector


def _describe_limits(limits: tuple[int, int]) -> dict[str, int]:
    return {"cube_core_num": limits[0], "vector_core_num": limits[1]}


def set_stream_limit(stream: Stream, cube_num: int = -1, vector_num: int = -1) -> None:
    """Limit the cores that launches on a stream may use. -1 leaves a limit as it is."""
    target = streams.resolve(stream)
    target.limits = _new_limits(target.limits, cube_num, vector_num)


def reset_stream_limit(stream: Stream) -> None:
    streams.resolve(stream).limits = (None, None)


def get_stream_limit(stream: Stream) -> dict[str, int]:
    return _describe_limits(streams.core_limits(stream))


def set_device_limit(device: object, cube_num: int = -1, vector_num: int = -1) -> None:
    """Limit the cores of the streams that have no limit of their own."""
    DEVICE.limits = _new_limits(DEVICE.limits, cube_num, vector_num)


def get_device_limit(device: object) -> dict[str, int]:
    return _describe_limits(DEVICE.core_limits())


@contextlib.contextmanager
def limit_core_num(
    op_aicore_num: int, op_vectorcore_num: int, stream: Stream | None = None
) -> Iterator[None]:
    """Limit a stream's cores inside a `with` block."""
    target = streams.resolve(stream)
    before = target.limits
    target.limits = _new_limits(before, op_aicore_num, op_vectorcore_num)
    try:
        yield
    finally:
        target.limits = before


class NPUGraph:
    """Launches and torch ops, recorded without running, to be replayed on the same tensors."""

    def __init__(self) -> None:
        self._capture: streams.Capture | None = None
        self._scope = contextlib.ExitStack()

    def capture_begin(self, pool: object = None, capture_error_mode: str = "global") -> None:
        current = DEVICE.current_stream
        _refuse_in_capture(current, "capture_begin()")
        if current is DEVICE.default_stream:
            raise RuntimeError("the default stream cannot be captured: use `with torch.npu.graph(g):`")
        self._capture = streams.Capture()
        self._capture.join(current)
        self._scope.callback(self._capture.end)
        # Streams are current per thread, so a backward pass has to stay on this one.
        self._scope.enter_context(torch.autograd.set_multithreading_enabled(False))

    def capture_end(self) -> None:
        if self._capture is None or not self._capture.streams:
            raise RuntimeError("capture_end() needs a capture_begin() before it")
        self._scope.close()

    def replay(self) -> None:
        if self._capture is None or self._capture.streams:
            raise RuntimeError("replay() needs a finished capture: use `with torch.npu.graph(g):` first")
        with torch.no_grad():
            for work in self._capture.work:
                streams.submit(None, work)

    def reset(self) -> None:
        self._scope.close()
        self._capture = None

    def pool(self) -> tuple[int, int]:
        return graph_pool_handle()


def graph_pool_handle() -> tuple[int, int]:
    """A token for graphs that may share memory. Here each keeps its own."""
    return (0, 0)


@contextlib.contextmanager
def graph(
    npu_graph: NPUGraph, pool: object = None, stream: Stream | None = None, capture_error_mode: str = "global"
) -> Iterator[None]:
    """Capture the work of a `with` block into a graph. A block that raises leaves the graph empty."""
    with _switch_to(stream or Stream()):
        npu_graph.capture_begin()
        try:
            yield
        except BaseException:
            npu_graph.reset()
            raise
        npu_graph.capture_end()


_switch_to = stream  # `graph` has a parameter of that name.


def is_current_stream_capturing() -> bool:
    return DEVICE.current_stream.capture is not None
