"""What the probes of one launch share, and what is said when a request never applied to any launch."""

from __future__ import annotations

import atexit
import ctypes
import functools
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from jumar.base.dtypes import INT64
from jumar.base.locations import Location
from jumar.emit import Pointer, Value
from jumar.ir.builder import Probes
from jumar.ir.expr import Expr, Slot
from jumar.ir.records import FrameSlot
from jumar.ops.debug.arrays import Place

_current: ContextVar[Session] = ContextVar("debugger_session")


class Word(IntEnum):
    """The addresses that follow the arguments of a kernel with probes."""

    WATCHED = 0  # of a count, which that many host addresses follow
    THRESHOLDS = 1  # of a byte for each site. A probe with less urgent news than that calls no hook
    STEPPING = 2  # of the address of the core that the debugger steps through
    REACHED = 3  # of a byte for each point that coverage measures


def word(probes: Probes, which: Word) -> Expr:
    return Slot(INT64, FrameSlot.FIRST_ARGUMENT + probes.first_word + which)


@dataclass(frozen=True, eq=False)
class Context:
    """What a probe's code can use beside its op's operands."""

    watched: Pointer
    thresholds: Pointer
    loop_names: tuple[str, ...]
    loop_indices: Sequence[Value]


@dataclass
class Session:
    kernel: str
    buffers: Sequence[tuple[int, int]]  # the address and size of each
    thresholds: ctypes.Array[ctypes.c_uint8]
    trail: int  # the address of this thread's `jumar_trail`
    has_strays: bool = False  # whether an access went out of bounds
    notes: dict[Any, Any] = field(default_factory=dict)  # what each kind of probe remembers
    endings: ExitStack = field(default_factory=ExitStack)

    @contextmanager
    def activated(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with self.endings:
                yield
        finally:
            _current.reset(token)

    def place(self, buffer: int, address: int) -> Place:
        """A buffer of -1 is whichever holds the address."""
        holding = (each for each in self.buffers if 0 <= address - each[0] < each[1])
        start, size = self.buffers[buffer] if 0 <= buffer < len(self.buffers) else next(holding, (0, 0))
        return Place(address, start, start + size)


def current() -> Session:
    """A launch with probes has one thread, so its hooks run in its caller's context."""
    return _current.get()


def say(text: str) -> None:
    sys.stdout.flush()
    print(f"jumar: {text}", file=sys.stderr, flush=True)


def quoted(location: Location) -> list[str]:
    """Indented lines that show the place, and the calls that led there."""
    calls = [f"  called from {call}: {call.text.strip()}" for call in location.callers]
    return [f"  {location}: {location.text.strip()}", *calls]


def actor(core: str, loop_names: Sequence[str], words: Iterator[int]) -> str:
    """Such as "AIV3 (i=2, j=0)". It takes one word for each loop."""
    indices = ", ".join(f"{name}={next(words)}" for name in loop_names)
    return f"{core} ({indices})" if indices else core


def spelled(number: Any) -> str:
    """With the fewest digits that tell it from its neighbours, in float32 if its type is narrower."""
    is_exact = isinstance(number, int | np.integer | np.bool_ | np.float16)
    return str(number if is_exact else np.float32(number))


class Requests:
    """How far each `--break` and `--watch` got. A later launch may yet use one, so it speaks at exit."""

    def __init__(self) -> None:
        self._complaints: dict[str, tuple[int, str]] = {}
        atexit.register(self._complain)

    def reach(self, request: str, stage: int, complaint: str = "") -> None:
        self._complaints[request] = max(self._complaints.get(request, (0, "")), (stage, complaint))

    def _complain(self) -> None:
        for request, (_, complaint) in self._complaints.items():
            if complaint:
                say(f"{request} {complaint}")


@functools.cache
def requests() -> Requests:
    return Requests()
