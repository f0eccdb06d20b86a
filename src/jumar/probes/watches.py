"""`--watch`. Generated code picks out the writes that come near a watched element, and Python the exact."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jumar.base.dtypes import BOOL, INT64, DataType
from jumar.base.enums import Layout
from jumar.base.errors import InvalidArgument
from jumar.emit import Emitter, PtrRef, Region, Value, Window
from jumar.emit.emitter import WORD
from jumar.emit.operands import MemoryRef
from jumar.ir.records import Access
from jumar.ir.sites import HookCall
from jumar.ir.traits import Trait
from jumar.ops.debug.arrays import Place, gather, tensor_offsets
from jumar.probes import session


class Argument(NamedTuple):
    """A tensor or pointer, with the shape that the host gave it."""

    name: str
    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    dtype: DataType
    layout: Layout


@dataclass
class _Element:
    name: str
    dtype: DataType
    address: int
    half: int  # of a byte that holds two elements
    writes: int = 0

    def read_at(self, address: int) -> str:
        place = Place(address, address, address + self.dtype.size)
        return session.spelled(gather([self.half], self.dtype, place)[0])


class Watches:
    """The watched elements of one launch."""

    def __init__(self, kernel: str, texts: Sequence[str], arguments: Sequence[Argument]) -> None:
        self.kernel = kernel
        self.elements = [element for text in texts if (element := _find(text, kernel, arguments))]
        addresses = [element.address for element in self.elements]
        self.addresses = (ctypes.c_int64 * (1 + len(addresses)))(len(addresses), *addresses)
        self.open: dict[int, tuple[int, str]] = {}  # by element: where the op writes it, and what it held

    def conclude(self) -> None:
        for element in self.elements:
            if not element.writes:
                session.say(f"{element.name} was not written by this launch of {self.kernel}")


def _find(text: str, kernel: str, arguments: Sequence[Argument]) -> _Element | None:
    name, _, subscript = text.removesuffix("]").partition("[")
    wanted_kernel, _, name = name.strip().rpartition(".")
    argument = next((each for each in arguments if each.name == name and each.address), None)
    if argument is None or wanted_kernel not in ("", kernel):
        known = ", ".join(each.name for each in arguments) or "none"
        complaint = f"names no argument of any kernel that was launched; {kernel} has {known}"
        session.requests().reach(f"--watch '{text}'", 0, complaint)
        return None
    session.requests().reach(f"--watch '{text}'", 1)
    indices, shape = [int(index) for index in subscript.split(",")], list(argument.shape)
    if len(indices) != len(shape) or not all(-n <= i < n for i, n in zip(indices, shape, strict=True)):
        raise InvalidArgument(
            f"--watch '{text}' is not an element of `{name}`, which has the shape {shape} in {kernel}",
            hint=f"give one index per dimension; to watch another kernel's, write KERNEL.{name}[...]",
        )
    indices = [index % size for index, size in zip(indices, shape, strict=True)]
    offset = tensor_offsets(argument.dtype, argument.layout, shape, argument.strides, indices)
    byte, bit = divmod(offset * argument.dtype.bits, 8)
    return _Element(f"{name}{indices}", argument.dtype, argument.address + byte, bit // 4)


@contextmanager
def probe(e: Emitter, _operands: Sequence[Any], context: session.Context) -> Iterator[None]:
    came_near = e.variable(e.constant(BOOL, 0))
    accesses: list[Access] = []

    def observe(memory: MemoryRef, access: Access, region: Region, window: Window) -> None:
        if access is Access.READ or not isinstance(memory, PtrRef):
            return
        accesses.append(access)
        start, run = memory.address + region.start, e.index(region.run)
        repeats = [(e.index(count), e.index(stride)) for count, stride in region.repeats]
        low, high = _hull(start, run, repeats)
        levels = [word for pair, step in zip(repeats, window.strides, strict=True) for word in (*pair, step)]
        with e.loop(0, context.watched.load(INT64)) as number:
            address = (context.watched + (number + 1) * WORD).load(INT64)
            with e.when((address >= low) & (address < high), rarely=True):
                e.hook(_before_write, number, start, window.pointer.address, run, *levels)
                came_near.set(1)

    e.observers.append(observe)
    yield
    if accesses:
        with e.when(came_near.get(), rarely=True):
            e.hook(_AfterWrite(context.loop_names, Access.ATOMIC in accesses), *context.loop_indices)


def _hull(start: Value, run: Value, repeats: Sequence[tuple[Value, Value]]) -> tuple[Value, Value]:
    low, high = start, start + run
    for count, stride in repeats:
        reach = (count - 1).max(0) * stride
        low, high = low + reach.min(0), high + reach.max(0)
    return low, high


def _before_write(call: HookCall) -> None:
    """A region that leaves its buffer is written to a copy first, so the element is sought in the window."""
    number, start, pointer, run, *levels = call.values
    watches: Watches = session.current().notes[Watches]
    element = watches.elements[number]
    starts, pointers = np.array([start]), np.array([pointer])
    for count, stride, window_stride in zip(levels[::3], levels[1::3], levels[2::3], strict=True):
        starts = np.add.outer(starts, np.arange(count) * stride).ravel()
        pointers = np.add.outer(pointers, np.arange(count) * window_stride).ravel()
    distances = element.address - starts
    hits = np.flatnonzero((distances > -element.dtype.size) & (distances < run))
    if hits.size:
        place = int(pointers[hits[-1]] + distances[hits[-1]])
        is_whole = 0 <= distances[hits[-1]] <= run - element.dtype.size
        place = place if is_whole else element.address
        watches.open[number] = place, element.read_at(place)


@dataclass(frozen=True)
class _AfterWrite:
    loop_names: tuple[str, ...]
    is_atomic: bool

    def __call__(self, call: HookCall) -> None:
        watches: Watches = session.current().notes[Watches]
        written, watches.open = watches.open, {}
        for number, (place, old) in sorted(written.items()):
            element, actor = (
                watches.elements[number],
                session.actor(call.core, self.loop_names, iter(call.values)),
            )
            element.writes += 1
            op = ("atomic " if self.is_atomic and Trait.ATOMIC not in call.site.traits else "") + call.site.op
            change = f"{element.name} = {element.read_at(place)} (was {old})"
            lines = [f"{change}, by {op} in {watches.kernel} on {actor}", *session.quoted(call.site.location)]
            session.say("\n".join(lines))
