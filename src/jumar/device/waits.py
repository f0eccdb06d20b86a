"""The wait that ends a race, in the program's own words: its interface, and its names for the streams."""

from __future__ import annotations

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from jumar.base.locations import Location
from jumar.device import sites, streams
from jumar.device.history import Work
from jumar.device.sites import Dialect
from jumar.device.streams import Stream
from jumar.findings import statements
from jumar.findings.edits import Edit, Remedy, remedy

_MOST_MEMBERS = 64
_C_CREATION = re.compile(r"aclrtCreateStream\w*\s*\(\s*(&?)([^,()]+?)\s*[,)]")


class _Words(NamedTuple):
    default_stream: str
    wait_for_stream: tuple[str, ...]
    wait_for_host: str
    wait_for_card: str


_WORDS = {
    Dialect.TORCH: _Words(
        "torch.npu.default_stream({card})",
        ("{later}.wait_stream({earlier})",),
        "{earlier}.synchronize()",
        "torch.npu.synchronize({card})",
    ),
    Dialect.C: _Words(
        "NULL",
        (
            "aclrtEvent done; aclrtCreateEvent(&done);",
            "aclrtRecordEvent(done, {earlier});",
            "aclrtStreamWaitEvent({later}, done);",
        ),
        "aclrtSynchronizeStream({earlier});",
        "aclrtSynchronizeDevice();",
    ),
    Dialect.PYACL: _Words(
        "0",
        (
            "done, _ = acl.rt.create_event()",
            "acl.rt.record_event(done, {earlier})",
            "acl.rt.stream_wait_event({later}, done)  # aclrtStreamWaitEvent",
            "acl.rt.destroy_event(done)",
        ),
        "acl.rt.synchronize_stream({earlier})",
        "acl.rt.synchronize_device()",
    ),
    Dialect.OBJECTS: _Words(
        "",
        ("done = acl.Event()", "done.record({earlier})", "{later}.wait(done)  # aclrtStreamWaitEvent"),
        "{earlier}.synchronize()",
        "acl.Device({card}).synchronize()",
    ),
}


def describe(stream: Stream | None) -> str:
    if stream is None or stream is stream.card.default_stream:
        return f"the default stream{f' of {stream.card}' if stream and stream.card.index else ''}"
    if stream.ending:
        return "the process group's stream"
    name = _variable(stream)
    return f"`{name[0]}`" if name else f"the stream from {sites.describe(stream.site)}"


def for_stream(work: Work, earlier: Work) -> Remedy:
    """Makes the stream of `work` wait for that of the earlier work."""
    assert work.stream and earlier.stream
    if earlier.stream.ending:
        return Remedy(earlier.stream.ending)
    if work.captured and earlier.captured and work.site == earlier.site:
        return Remedy("Order the two streams with wait_stream inside the capture.")
    # A collective comes after what its caller's stream has waited for.
    waiter = streams.current.streams[work.stream.card.index] if work.stream.ending else work.stream
    dialect = _dialect(waiter, earlier.stream)
    if _is_called_by(earlier, work):
        return _after_call(work, earlier, waiter, dialect)
    later, first = _spelled(waiter, dialect), _spelled(earlier.stream, dialect)
    if not later or not first:
        call = "wait_stream" if dialect is Dialect.TORCH else "aclrtStreamWaitEvent"
        opening = f"Make {describe(waiter)} wait for {describe(earlier.stream)}, with {call}. Or "
        return _before(work, opening, [_card_wait(earlier.stream, dialect)])
    lines = [line.format(later=later, earlier=first) for line in _WORDS[dialect].wait_for_stream]
    return _before(work, f"Make {describe(waiter)} wait. ", lines)


def for_host(work: Work, earlier: Work) -> Remedy:
    assert earlier.stream
    if earlier.stream.ending:
        return Remedy(earlier.stream.ending)
    dialect = _dialect(earlier.stream)
    if _is_called_by(earlier, work):
        return _after_call(work, earlier, None, dialect)
    name = _spelled(earlier.stream, dialect)
    wait = _WORDS[dialect].wait_for_host.format(earlier=name) if name else _card_wait(earlier.stream, dialect)
    return _before(work, "Make the host wait. ", [wait])


def for_reuse(work: Work, earlier: Work) -> Remedy:
    assert earlier.stream
    name = _spelled(earlier.stream, Dialect.TORCH) or "..."
    advice = (
        f"Call record_stream({name}) on that tensor where {sites.describe(earlier.site)} uses it, or keep it "
        f"alive until its own stream has waited for {describe(earlier.stream)}."
    )
    wait = for_stream(work, earlier) if work.stream and not work.captured else Remedy("")
    return remedy(advice, " Or ", *wait.edits) if wait.edits else Remedy(advice)


def _is_called_by(earlier: Work, work: Work) -> bool:
    """Whether the later statement may itself start the earlier work, so that a wait before it is too soon."""
    if not (isinstance(earlier.site, tuple) and isinstance(work.site, tuple)):
        return False
    first, second = (statements.holders(Location(*site)) for site in (earlier.site, work.site))
    functions = [each for each in first if isinstance(each, ast.FunctionDef)][-1:]
    if not functions or not second or functions[0] in second:
        return False
    parts = (part for part in ast.iter_child_nodes(second[-1]) if not isinstance(part, ast.stmt))
    calls = (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Call))
    called = {ast.unparse(call.func).rpartition(".")[2] for call in calls}
    if functions[0].name.strip("_") in called:
        return True
    before = statements.siblings(
        second[-1], [statements.parsed(statements.text_of(work.site[0]))[0], *second]
    )
    previous = before[: before.index(second[-1])][-1:]
    return bool(called) and any(_is_wait_for(each, earlier) for each in previous)


def _is_wait_for(statement: ast.stmt, earlier: Work) -> bool:
    """Whether it is a wait for that stream, which has then not helped."""
    assert earlier.stream
    text, name = ast.unparse(statement), _spelled(earlier.stream, Dialect.TORCH)
    waits = f".wait_stream({name})", f"{name}.synchronize()", "npu.synchronize()"
    return isinstance(statement, ast.Expr) and text.endswith(waits)


def _after_call(work: Work, earlier: Work, waiter: Stream | None, dialect: Dialect) -> Remedy:
    """The earlier line has other names in scope, so the wait names no stream of the program's."""
    assert earlier.stream and isinstance(earlier.site, tuple)
    opening = f"A wait before {sites.describe(work.site)} comes too soon, as that line calls the other. "
    statement = statements.holders(Location(*earlier.site))[-1]
    if isinstance(statement, ast.Return) or hasattr(statement, "body"):
        return Remedy(opening + "Assign the call's result to a name, then wait, and then use it.")
    wait = _card_wait(earlier.stream, dialect)
    is_default = waiter is not None and waiter is waiter.card.default_stream and not waiter.card.index
    if dialect is Dialect.TORCH and is_default and "](" not in ast.unparse(statement):  # as a launch has
        wait = "torch.npu.default_stream().wait_stream(torch.npu.current_stream())"
    return remedy(opening, Edit.at("after", statements.span_of(statement, earlier.site[0]), wait))


def _card_wait(stream: Stream, dialect: Dialect) -> str:
    return _WORDS[dialect].wait_for_card.format(card=stream.card.index or "")


def _before(work: Work, opening: str, lines: list[str]) -> Remedy:
    """Only Python is edited."""
    if isinstance(work.site, tuple):
        text = linecache.getline(*work.site)
        place = Location(*work.site, column=len(text) - len(text.lstrip()))
        return remedy(opening, Edit.at("before", place, *lines))
    where = f"{'B' if opening.endswith('. ') else 'b'}efore {sites.describe(work.site)}, add:"
    return Remedy(opening + "\n  ".join([where, *lines]))


def _dialect(*involved: Stream) -> Dialect:
    if sites.call.return_address or all(isinstance(each.site, int) and each.site for each in involved):
        return Dialect.C
    named = [found[1] for stream in involved if (found := _variable(stream))]
    return named[0] if named else involved[-1].dialect


def _spelled(stream: Stream, dialect: Dialect) -> str:
    """An expression for the stream at the user's line, or "" if none is known."""
    found = _variable(stream)
    if found and found[1] is dialect:
        return found[0]
    if found and dialect is Dialect.PYACL:
        return f"{found[0]}.{'npu_stream' if found[1] is Dialect.TORCH else 'handle'}"
    card = "" if stream.card is streams.current_card() else stream.card.index
    if stream is stream.card.default_stream:
        return _WORDS[dialect].default_stream.format(card=card)
    is_current = dialect is Dialect.TORCH and stream is streams.current.streams[stream.card.index]
    return f"torch.npu.current_stream({card})" if is_current else ""


def _variable(stream: Stream) -> tuple[str, Dialect] | None:
    if isinstance(stream.site, int) and (made := stream.site and sites.locate(stream.site)):
        match = _C_CREATION.search(linecache.getline(*made))
        return (match[2] if match[1] else f"*{match[2]}", Dialect.C) if match else None
    for name, value in _variables():
        attributes = _attributes(value)
        if attributes.get("device_stream") is stream:
            return name, Dialect.TORCH
        if stream.dialect is not Dialect.TORCH and stream.handle:
            if type(value) is int and value == stream.handle:
                return name, Dialect.PYACL
            if type(handle := attributes.get("handle")) is int and handle == stream.handle:
                return name, Dialect.OBJECTS
    return None


def _variables() -> Iterator[tuple[str, object]]:
    """Those that the user's line can name, and their members. None of the user's code is run."""
    frame = next(sites.user_frames(sys._getframe()), None)
    own = frame.f_locals if frame else {}
    scope = {
        **own,
        **{name: value for name, value in (frame.f_globals if frame else {}).items() if name not in own},
    }
    yield from scope.items()
    for name, value in scope.items():
        if type(value) in (list, tuple):
            yield from ((f"{name}[{index}]", item) for index, item in enumerate(value[:_MOST_MEMBERS]))
        elif not isinstance(value, type(sys)):
            yield from ((f"{name}.{key}", item) for key, item in _attributes(value).items())


def _attributes(value: object) -> dict[str, object]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}
