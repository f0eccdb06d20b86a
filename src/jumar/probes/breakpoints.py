"""`breakpoint()` and `--break`."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

from jumar.base.dtypes import INT64
from jumar.base.enums import PipeType
from jumar.base.locations import Location
from jumar.emit import Emitter
from jumar.ir.builder import current
from jumar.ir.records import Opcode
from jumar.ir.sites import HookCall
from jumar.probes import session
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


def add_stop(levels: Sequence[Level], requests: Sequence[Request] = ()) -> None:
    """`levels` begins with the innermost. Without requests, it is a call of `breakpoint()`."""
    builder, views = current(), Views()
    builder.tables.has_breakpoints = True
    for request in requests:
        who = request.core or "any core"
        request.reach(1, f"that line was compiled for a {builder.core.value} core, but never ran on {who}")
    readers = [{name: views.reader(value) for name, value in level.names.items()} for level in levels]
    if not builder.function_mode:  # a vector function already runs in its turn
        builder.synchronise(Opcode.SETTLE, PipeType.S)
    stop = _Stop(levels, readers, requests, settles=not builder.function_mode)
    builder.inline(_call, views.items, stop=stop)


def _call(e: Emitter, items: list[Any], *, stop: _Stop) -> None:
    e.hook(stop, e.call("jumar_backlog", INT64, 0, e.core), *words_of(e, items))


@dataclass(frozen=True, eq=False)
class _Stop:
    levels: Sequence[Level]
    readers: list[dict[str, Reader]]
    requests: Sequence[Request]
    settles: bool

    def __call__(self, call: HookCall) -> None:
        from jumar.probes import console  # pdb is slow to import

        launch, location = session.current(), self.levels[0].location
        filters = launch.notes.setdefault((location.file, location.line), console.Filters())
        if not self._is_wanted(call.core) or filters.disabled or filters.core not in (None, call.core):
            return
        backlog, *rest = call.values
        words = iter(rest)
        frames = [
            console.Frame(level.function, level.location, {name: read(words) for name, read in names.items()})
            for level, names in zip(self.levels, self.readers, strict=True)
        ]
        heading = f"Stopped in kernel {launch.kernel}, on {call.core}."
        if self.settles and backlog:
            heading += (
                f" Earlier instructions of this core are still waiting ({backlog} of them), "
                "so their results do not show yet."
            )
        console.interact(heading, frames, filters)

    def _is_wanted(self, core: str) -> bool:
        if not self.requests:
            return os.environ.get("PYTHONBREAKPOINT") != "0"
        wanted = [request for request in self.requests if request.core in (None, core)]
        for request in wanted:
            request.reach(2)
        return bool(wanted)
