"""Streams, events, core limits and graphs, as `torch.npu` offers them."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _device

from jumar.device import streams, waits
from jumar.device.graphs import Graph
from jumar.runtime import platform
from jumar.torch import memory

Device = torch.device | str | int | None

_AnyStream = torch._C.Stream
_DEVICE_TYPE = int(torch._C._autograd.DeviceType.PrivateUse1)  # type: ignore[call-overload]


def card_named(device: Device) -> streams.Card:
    if device is None:
        return streams.current_card()
    named = torch.device("npu", device) if isinstance(device, int) else torch.device(device)
    if named.type != "npu":
        raise ValueError(f"expected an npu device, such as 'npu:0', not {str(named)!r}")
    return memory.card_of(named)


def set_card(card: streams.Card) -> None:
    streams.current.card = card
    if card.index:
        _follow_current_card()


@functools.cache
def _follow_current_card() -> None:
    """These take "npu" for npu:0 before the device is asked. A program on that card does not pay for this."""
    torch.Tensor.to = _on_current_card(torch.Tensor.to, is_factory=False)  # type: ignore[method-assign]
    for name in ("tensor", "as_tensor", "asarray"):
        setattr(torch, name, _on_current_card(getattr(torch, name), is_factory=True))


def _on_current_card(function: Callable[..., torch.Tensor], is_factory: bool) -> Callable[..., torch.Tensor]:
    def placed(value: object) -> object:
        is_bare = isinstance(value, str | torch.device) and str(value) == "npu"
        return memory.device_of(streams.current_card()) if is_bare else value

    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> torch.Tensor:
        if is_factory and kwargs.get("device") is None and _device.CURRENT_DEVICE:
            kwargs["device"] = _device.CURRENT_DEVICE
        return function(*map(placed, args), **{name: placed(value) for name, value in kwargs.items()})

    return call


def _refuse_in_capture(stream: streams.Stream, what: str) -> None:
    if stream.capture is not None:
        raise RuntimeError(
            f"{what} is not allowed on a stream that is being captured: do it after the capture"
        )


class Stream(_AnyStream):
    """A queue of device work."""

    device_stream: streams.Stream
    priority = 0
    _scopes: tuple[contextlib.AbstractContextManager[None], ...] = ()

    def __new__(cls, device: Device = None, priority: int = 0) -> Stream:
        made = _facade(streams.Stream(card_named(device)), cls)
        made.priority = priority
        return made

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __enter__(self) -> Stream:
        self._scopes += (stream(self),)
        self._scopes[-1].__enter__()
        return self

    def __exit__(self, *failure: Any) -> None:
        *outer, scope = self._scopes
        self._scopes = tuple(outer)
        scope.__exit__(*failure)

    @property
    def npu_stream(self) -> int:
        return self.device_stream.handle

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.npu_stream)

    def query(self) -> bool:
        """Its work has run, and whoever is told so has waited for it."""
        self.synchronize()
        return True

    def synchronize(self) -> None:
        _refuse_in_capture(self.device_stream, "synchronize()")
        self.device_stream.synchronize()

    def is_capturing(self) -> bool:
        return self.device_stream.capture is not None

    def record_event(self, event: Event | None = None) -> Event:  # type: ignore[override]
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:  # type: ignore[override]
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:  # type: ignore[override]
        self.wait_event(stream.record_event())

    def __repr__(self) -> str:
        return f"<torch.npu.Stream {self.npu_stream} on {self.device}>"


def _facade(stream: streams.Stream, kind: type[Stream] = Stream) -> Stream:
    if not isinstance(stream.facade, Stream):
        stream.facade = _AnyStream.__new__(kind, stream.handle, stream.card.index, _DEVICE_TYPE)  # type: ignore[call-arg]
        stream.facade.device_stream = stream
    return stream.facade


class Event(streams.Event):
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        super().__init__()
        self._timed = enable_timing

    def record(self, stream: Stream | None = None) -> None:
        self.record_on(streams.resolve(stream))

    def wait(self, stream: Stream | None = None) -> None:
        self.hold_up(streams.resolve(stream))

    def synchronize(self) -> None:
        if self.is_captured:
            raise RuntimeError("the host cannot wait for an event of a capture: do it after the replay")
        super().synchronize()

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end_event: Event) -> float:
        """Milliseconds from this event to `end_event`. As in torch_npu, it waits for both."""
        if not (self._timed and end_event._timed):
            raise RuntimeError("elapsed_time needs two events created with enable_timing=True")
        if self.seconds is None or end_event.seconds is None:
            raise RuntimeError("elapsed_time needs two events that have been recorded")
        self.synchronize()
        end_event.synchronize()
        return (end_event.seconds - self.seconds) * 1000


def synchronize(device: Device = None) -> None:
    """Wait for all the streams of a card."""
    _refuse_in_capture(streams.resolve(None), "torch.npu.synchronize()")
    card_named(device).synchronize()


def current_stream(device: Device = None) -> Stream:
    return _facade(streams.current.streams[card_named(device).index])


def default_stream(device: Device = None) -> Stream:
    return _facade(card_named(device).default_stream)


def set_stream(stream: Stream | None) -> None:
    """Its card becomes current too."""
    chosen = streams.resolve(stream)
    set_card(chosen.card)
    streams.current.streams[chosen.card.index] = chosen


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Make a stream current inside a `with` block."""
    with streams.made_current(streams.resolve(stream)):
        set_stream(stream)
        yield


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


def set_device_limit(device: Device, cube_num: int = -1, vector_num: int = -1) -> None:
    """Limit the cores of the streams that have no limit of their own."""
    card = card_named(device)
    card.limits = _new_limits(card.limits, cube_num, vector_num)


def get_device_limit(device: Device) -> dict[str, int]:
    return _describe_limits(card_named(device).core_limits())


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
        self._graph: Graph | None = None
        self._scope = contextlib.ExitStack()

    def capture_begin(self, pool: object = None, capture_error_mode: str = "global") -> None:
        current = streams.resolve(None)
        _refuse_in_capture(current, "capture_begin()")
        if current is current.card.default_stream:
            raise RuntimeError("the default stream cannot be captured: use `with torch.npu.graph(g):`")
        self._graph = Graph(current)
        self._scope.callback(self._graph.end)
        self._scope.callback(setattr, streams.current, "capture", streams.current.capture)
        streams.current.capture = self._graph
        # Streams are current per thread, so a backward pass has to stay on this one.
        self._scope.enter_context(torch.autograd.set_multithreading_enabled(False))

    def capture_end(self) -> None:
        if self._graph is None or not self._graph.is_capturing:
            raise RuntimeError("capture_end() needs a capture_begin() before it")
        self._scope.close()
        if unjoined := self._graph.unjoined:
            self._graph = None
            raise RuntimeError(
                f"The capture fails with error code 107025: {waits.describe(unjoined[0])} has work in it "
                "that the capturing stream has not waited for. Add that wait before the capture ends."
            )

    def replay(self) -> None:
        if self._graph is None or self._graph.is_capturing:
            raise RuntimeError("replay() needs a finished capture: use `with torch.npu.graph(g):` first")
        with torch.no_grad():
            self._graph.replay(streams.current.streams[self._graph.card.index])

    def reset(self) -> None:
        self._scope.close()
        self._graph = None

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
    synchronize()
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
    return streams.resolve(None).capture is not None
