"""The record's part in a launch, and the answers that are read from it afterwards."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jumar.base.options import Options
from jumar.ir.sites import Tables
from jumar.probes import session, watches
from jumar.probes.elements import Argument, Request
from jumar.probes.trail import record, steps, tiles
from jumar.probes.trail.flow import Flow
from jumar.probes.trail.notes import Start
from jumar.probes.trail.record import Launch, Record
from jumar.probes.trail.story import Story
from jumar.probes.trail.tiles import Binding

_lock = threading.RLock()


@functools.cache
def the_record() -> Record:
    return Record()


@contextmanager
def recorded(tables: Tables, arguments: Sequence[Argument], options: Options) -> Iterator[None]:
    running = session.current()
    kernel, bound = running.kernel, running.notes.setdefault(Binding, {})
    questions = [Request("--why", text) for text in options.why]
    watched = [Request("--watch", text) for text in options.watches]
    asked = {each: each.among(arguments, kernel) for each in questions}
    of_tiles = [each for each in (*watched, *questions) if _names_tile(each, tables, kernel)]
    for each in questions:
        watches.note_request(each, kernel, arguments, is_found=bool(asked[each]) or each in of_tiles)
    with _lock:
        with the_record().recording(
            running.trail, kernel, tables, arguments, running.buffers, keeps=bool(questions)
        ) as launch:
            running.notes[Start] = launch.starts
            yield
        launch.has_strays = running.has_strays
        flow = Flow(the_record())
        for request in [*of_tiles, *filter(asked.get, questions)]:
            if the_record().is_full:
                cause = f"this launch of {kernel} fills a log of {record.MOST_BYTES >> 20} MB"
                session.say(f"{request} has no answer: {cause}. Try a smaller problem")
            elif element := asked.get(request):
                _explain(request, launch, steps.asked(flow, element, element.code_at(element.address)))
            else:
                _tell_of_tile(request, flow, launch, tiles.writes(flow, launch, request, bound))


def _names_tile(request: Request, tables: Tables, kernel: str) -> bool:
    shapes = [
        tiles.shape_of(each.type)
        for each in tables.probed.get(Binding, ())
        if each.name == request.name_in(kernel)
    ]
    if shapes:
        session.requests().reach(str(request), 1)
        request.index_in(max(sorted(shapes), key=request.fits), kernel)
    return bool(shapes)


def _explain(request: Request, launch: Launch, step: steps.Step) -> None:
    if step.origin.launch is launch or launch.has_strays:
        session.say(
            "\n".join([f"why {step} has its value in this launch of {launch.kernel}", *Story(step).lines])
        )
    else:
        session.say(f"{step} was not written by this launch of {launch.kernel}")


def _tell_of_tile(request: Request, flow: Flow, launch: Launch, writes: Sequence[tiles.Write]) -> None:
    if not writes:
        session.say(f"{request.text} was not written by this launch of {launch.kernel}")
    elif request.option == "--why":
        _explain(request, launch, steps.asked(flow, writes[-1].element, writes[-1].code, writes[-1].store))
    else:
        for element, store, code, old in writes:
            op = flow.op(store.time)
            was = "unwritten" if old is None else session.spelled(element.number(old))
            watches.tell_write(element, code, was, flow.site(op), flow.actor(op))
    if launch.has_strays and request.option == "--watch":
        session.say(f"{request} does not show the writes of ops that go out of bounds")
