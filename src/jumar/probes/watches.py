"""`--watch` of an argument. Generated code picks out the writes that come near, and Python the exact."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar.base.dtypes import BOOL, INT64
from jumar.emit import Emitter, PtrRef, Region, Value, Window
from jumar.emit.emitter import WORD
from jumar.emit.operands import MemoryRef
from jumar.ir.records import Access
from jumar.ir.sites import HookCall, Site
from jumar.ir.traits import Trait
from jumar.probes import session
from jumar.probes.elements import Argument, Element, Request


class Watches:
    """The watched elements of one launch's arguments."""

    def __init__(self, kernel: str, texts: Sequence[str], arguments: Sequence[Argument]) -> None:
        self.kernel = kernel
        self.elements: list[Element] = []
        for request in (Request("--watch", text) for text in texts):
            element = request.among(arguments, kernel)
            note_request(request, kernel, arguments, is_found=bool(element))
            self.elements += [element] if element else []
        addresses = [element.address for element in self.elements]
        self.addresses = (ctypes.c_int64 * (1 + len(addresses)))(len(addresses), *addresses)
        self.open: dict[int, tuple[int, int]] = {}  # by element: where the op writes it, and what it held
        self.written: set[Element] = set()

    def conclude(self) -> None:
        for element in self.elements:
            if element not in self.written:
                session.say(f"{element} was not written by this launch of {self.kernel}")


def note_request(request: Request, kernel: str, arguments: Sequence[Argument], *, is_found: bool) -> None:
    known = ", ".join(each.name for each in arguments) or "none"
    complaint = f"names no argument or tile of any kernel that was launched; {kernel} has {known}"
    session.requests().reach(str(request), int(is_found), "" if is_found else complaint)


def tell_write(
    element: Element, code: int, old: str, site: Site, actor: str, *, is_atomic: bool = False
) -> None:
    op = ("atomic " if is_atomic and Trait.ATOMIC not in site.traits else "") + site.op
    change = f"{element} = {session.spelled(element.number(code))} (was {old})"
    heading = f"{change}, by {op} in {session.current().kernel} on {actor}"
    session.say("\n".join([heading, *session.quoted(site.location)]))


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
        watches.open[number] = place, element.code_at(place)


@dataclass(frozen=True)
class _AfterWrite:
    loop_names: tuple[str, ...]
    is_atomic: bool

    def __call__(self, call: HookCall) -> None:
        watches: Watches = session.current().notes[Watches]
        written, watches.open = watches.open, {}
        actor = session.actor(call.core, self.loop_names, iter(call.values))
        for number, (place, old) in sorted(written.items()):
            element = watches.elements[number]
            watches.written.add(element)
            was = session.spelled(element.number(old))
            tell_write(element, element.code_at(place), was, call.site, actor, is_atomic=self.is_atomic)
