"""`breakpoint()` and `--break`."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

from jumar.base.dtypes import BOOL, INT64
from jumar.base.enums import PipeType
from jumar.base.locations import Location
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Const, as_index
from jumar.ir.records import Opcode
from jumar.ir.sites import HookCall
from jumar.ir.threads import ThreadNumber
from jumar.probes import session, stepping
from jumar.probes.frames import Frames, View
from jumar.probes.stepping import Runner, Stepper
from jumar.probes.views import Reader, Views, words_of


@dataclass(frozen=True)
class Request:
    """One `--break`. Its file may be given by the last parts of its path."""

    text: str
    file: Path
    line: int
    core: str | None

    def names(self, file: str) -> bool:
        parts = self.file.parts
        return Path(file).parts[-len(parts) :] == parts or Path(file).resolve() == self.file.resolve()

    def reach(self, stage: int, complaint: str = "") -> None:
        session.requests().reach(f"--break {self.text}", stage, complaint and f"never stopped: {complaint}")


@functools.cache
def _request(text: str) -> Request:
    rest, _, last = text.rpartition(":")
    place, core = (text, None) if last.isdecimal() else (rest, last.upper())
    file, _, line = place.rpartition(":")
    return Request(text, Path(file), int(line), core)


def expect(texts: Sequence[str]) -> None:
    for request in map(_request, texts):
        request.reach(0, "no kernel that was launched has a statement on that line")


def requests_at(file: str, first_line: int, last_line: int) -> list[Request]:
    requests = map(_request, current().settings.probes.breakpoints)
    return [each for each in requests if first_line <= each.line <= last_line and each.names(file)]


@dataclass(frozen=True, eq=False)
class Level:
    """The kernel, or a function that it has called, and the line that it has come to."""

    function: FunctionType
    location: Location
    names: dict[str, Any]
    is_scalar: bool  # whether it is part of the scalar program


def add_stop(
    levels: Sequence[Level],
    requests: Sequence[Request] = (),
    *,
    is_call: bool = False,
    returns: bool = False,
    at_end: bool = False,
) -> None:
    """`levels` begins with the innermost. Without a request or `breakpoint()`, only steps stop here."""
    builder, views = current(), Views()
    for request in requests:
        who = request.core or "any core"
        request.reach(1, f"that line was compiled for a {builder.core.value} core, but never ran on {who}")
    # A vector function's breakpoint can come when the scalar program has moved on. A step holds that back.
    is_paused = not (builder.function_mode and (is_call or requests))
    readers = []
    for level in levels:
        reader = builder.state(Frames).view if level.is_scalar and is_paused else views.reader
        readers.append({name: reader(value) for name, value in level.names.items()})
    places = [(level.function, level.location) for level in levels]
    stop = _Stop(places, readers, requests, is_call, returns, at_end, settles=not builder.function_mode)
    thread = ThreadNumber() if builder.function_mode == "simt" else as_index(-1)
    with builder.when(Const(BOOL, 1) if is_call or requests else stepping.is_stepping()):
        if stop.settles:  # a vector function already runs in its turn
            settle()
        builder.inline(_call, thread, views.items, stop=stop)


def add_start() -> None:
    current().state(Frames).add_start()


def settle() -> None:
    current().synchronise(Opcode.SETTLE, PipeType.S)


def _call(e: Emitter, thread: Value, items: list[Any], *, stop: _Stop) -> None:
    e.hook(stop, e.core.address, thread, e.call("jumar_backlog", INT64, 0, e.core), *words_of(e, items))


@dataclass(frozen=True, eq=False)
class _Stop:
    places: Sequence[tuple[FunctionType, Location]]
    readers: list[dict[str, Reader | View]]
    requests: Sequence[Request]
    is_call: bool
    returns: bool
    at_end: bool  # of a function, which has no line of its own
    settles: bool

    def __call__(self, call: HookCall) -> None:
        from jumar.probes import console  # pdb is slow to import

        launch, depth, location = session.current(), len(self.places), self.places[0][1]
        stepper: Stepper = launch.notes[Stepper]
        address, thread, backlog = call.values[:3]
        runner = Runner(call.core, thread)
        is_followed = stepper.follows(runner)
        if is_followed:
            location = stepper.lines[depth] = stepper.lines.get(depth, location) if self.at_end else location
        arrives = is_followed and stepper.goal and stepper.goal.is_met(depth, location.line, self.returns)
        filters = launch.notes.setdefault((location.file, location.line), console.Filters(location.line))
        is_wanted = self._is_wanted(call.core) and not filters.disabled and filters.core in (None, call.core)
        if not (arrives or is_wanted):
            return
        words, locations = iter(call.values[3:]), [location, *(place for _, place in self.places[1:])]

        def read(reader: Reader | View) -> Any:
            return reader.read(call.core) if isinstance(reader, View) else reader(words)

        shown = [
            console.Frame(function, place, {name: read(each) for name, each in names.items()})
            for (function, _), place, names in zip(self.places, locations, self.readers, strict=True)
        ]
        remarks = ["--Return--"] if self.returns else []
        if not arrives:
            holds, failure = filters.judge(shown[0])
            if not holds:
                return
            if stepper.goal and not is_followed:
                return stepper.passed.add(runner)
            remarks = [f"Stopped in kernel {launch.kernel}, on {runner}.", *failure]
        if self.settles and backlog:
            remarks.append(
                f"Earlier instructions of this core are still waiting ({backlog} of them), "
                "so their results do not show yet."
            )
        goal = console.current().interact(
            [*remarks, *stepper.remarks()], shown, filters if is_wanted else None, self.returns
        )
        stepper.go_on(goal, runner, address, locations)

    def _is_wanted(self, core: str) -> bool:
        wanted = [request for request in self.requests if request.core in (None, core)]
        for request in wanted:
            request.reach(2)
        return bool(wanted) or (self.is_call and os.environ.get("PYTHONBREAKPOINT") != "0")
