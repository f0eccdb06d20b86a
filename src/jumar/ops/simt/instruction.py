"""A block of threads as one instruction on V."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jumar.base.dtypes import INT64
from jumar.base.enums import CoreKind, PipeType, Space, SyncCoreType
from jumar.base.errors import NotSupported
from jumar.emit import Emitter, SubprogramRef, Value
from jumar.emit.emitter import WORD
from jumar.ir import rates
from jumar.ir.builder import current, memory_operands
from jumar.ir.expr import Element, as_index
from jumar.ir.program import Assign, Break, Inline, Loop, Statement, walk
from jumar.ir.records import Opcode, RegionFlag
from jumar.ir.sites import Diagnostic
from jumar.ir.threads import WARP, Kind, Meet, SharedSlot, Status, Stop
from jumar.ops.simt.fences import UNKNOWN_BUFFERS, Fences
from jumar.ops.simt.state import Point, ThreadFunction

_VERBS = {Kind.READ: "reads", Kind.WRITE: "writes", Kind.ATOMIC: "atomically updates"}
_SYNC_BETWEEN = (
    "Put pl.simt.syncthreads() between the two accesses, where every thread of the block reaches it."
)
_ALL_MUST_ARRIVE = (
    "Every thread of the block must reach the same barrier, equally often. Move it out of the branch, or "
    "let idle threads skip the work instead of returning."
)
_LEFT_EARLY = Diagnostic(
    "misuse",
    "error",
    "Thread {2} waits at this barrier, and thread {1} ends without reaching it. The chip may hang here.",
    _ALL_MUST_ARRIVE,
)
_OTHER_BARRIER = Diagnostic(
    "misuse",
    "error",
    "Threads {2} and {1} of one block wait at different barriers. The chip may hang here.",
    _ALL_MUST_ARRIVE,
    other_site=0,
)


def _race(earlier: Kind, later: Kind) -> Diagnostic:
    hint = f"{_SYNC_BETWEEN} If several threads update one element, use an atomic such as pl.simt.atomic_add."
    if earlier is later:
        hint = "Give each thread its own element, or put pl.simt.syncthreads() between the two writes."
    elif Kind.ATOMIC in (earlier, later):
        hint = f"{_SYNC_BETWEEN} Or make both accesses atomic."
    return Diagnostic(
        "race",
        "error",
        f"Thread {{2}} {_VERBS[later]} element {{3}} of `{{names[0]}}`, which thread {{1}} of the same block "
        f"{_VERBS[earlier]}, and nothing orders the two threads.",
        hint,
        other_site=0,
        is_check=True,
    )


def _race_between_blocks(earlier: Kind, later: Kind) -> Diagnostic:
    return Diagnostic(
        "race",
        "error",
        f"Thread {{2}} of block {{block}} {_VERBS[later]} element {{3}} of `{{names[0]}}`, which thread "
        f"{{1}} of another block {_VERBS[earlier]}, and no fence and atomic come between the two.",
        "After the first access, call pl.simt.threadfence() and then an atomic. Make the second only once an "
        "atomic on the same element has seen that one. Where other threads make these calls, put "
        "pl.simt.syncthreads() between them and the accesses.",
        other_site=0,
        on_other_core=True,
        is_check=True,
    )


class _Siblings(list[ThreadFunction]):
    """The SIMT functions of one kernel."""


@contextmanager
def threads(function: ThreadFunction, arguments: Sequence[Any]) -> Iterator[None]:
    """The statements that are added inside become the program of each thread."""
    builder = current()
    call = builder.call
    builder.require_core(CoreKind.VECTOR)
    builder.require_pipe(PipeType.V)
    with builder.subprogram("simt") as program:
        builder.threads = function
        yield
        builder.threads = None
    builder.call = call
    statements = list(walk(program.body))
    if any(isinstance(each, Assign) and isinstance(each.target, Element) for each in statements):
        raise NotSupported(
            f"{call.op} changes a struct, an array or a tile's shape, and a thread has none of its own",
            hint="keep a thread's values in plain names; slice tiles and step through groups in the kernel",
        )
    program.is_threaded = True
    function.body, function.siblings = program.body, builder.state(_Siblings)
    function.siblings.append(function)
    operands = program, math.prod(function.block, start=as_index(1)), list(memory_operands(arguments))
    if any(isinstance(each, Meet) and each.scope is Stop.GRID for each in statements):
        _issue_in_phases(function, operands)
    else:
        builder.issue(PipeType.V, _run, *operands, function=function)


def _issue_in_phases(function: ThreadFunction, operands: tuple[Any, ...]) -> None:
    """At a barrier of the whole grid the instruction ends, and the next one takes up its threads."""
    builder, loop = current(), Loop()
    loop.site = builder.site(PipeType.V, Opcode.DATA)
    builder.add(loop)
    with builder.inside(loop.body):
        (status,) = builder.issue(PipeType.V, _run, *operands, returns=[INT64], function=function)
        builder.synchronise(Opcode.BARRIER, PipeType.ALL)
        with builder.when(status.eq(int(Status.FINISHED))):
            builder.add(Break(loop))
        builder.synchronise(Opcode.SYNC_ALL, PipeType.S, 0, SyncCoreType.AIV_ONLY)


def _run(e: Emitter, body: SubprogramRef, count: Value, _locked: Any, *, function: ThreadFunction) -> Value:
    code, program = body.emit(), body.subprogram
    diagnostics = [
        race(first, then) for race in (_race, _race_between_blocks) for first in Kind for then in Kind
    ]
    numbers = map(e.tables.diagnostics.number, [*diagnostics, _LEFT_EARLY, _OTHER_BARRIER])
    fences = Fences(function.siblings)
    header = code.frame_slots, len(function.points), int(fences.in_use and e.checks), fences.grain, *numbers
    table = e.table(INT64, [*header, *_points(function, fences)])
    status = e.call("jumar_threads_run", INT64, 0, e.core, table, code.program, code.shared, count)
    with e.when(status.ne(int(Status.PAUSED))):
        e.call_void("jumar_threads_review", e.core)
    statements = list(walk(program.body))
    if any(isinstance(each, Meet) and each.scope is Stop.GRID for each in statements):
        return status
    passes = (code.shared + WORD * SharedSlot.PASSES).load(INT64)
    per_pass = min((_size(each.body) for each in statements if isinstance(each, Loop)), default=0)
    return (count * _size(program.body) + passes * per_pass).ceildiv(
        WARP
    ) * rates.SIMT_STATEMENT + rates.SIMT_START


def _size(statements: list[Statement]) -> int:
    """A warp is taken to run one simple statement per cycle."""
    return sum(isinstance(each, Assign | Inline | Meet) for each in walk(statements))


def _points(function: ThreadFunction, fences: Fences) -> Iterator[int]:
    written = {point.space for point in function.points if point.kind is not Kind.READ}
    statements = set(walk(function.body))  # an atomic may have taken a read back
    made = [point for point in function.points if point.statement in statements]
    only_atomic = _only_atomic(made) if function.is_kernel else set()
    for point in function.points:
        flags = fences.flags(point)
        if point.space is Space.GM and point.kind is Kind.WRITE and RegionFlag.PUBLISHED not in flags:
            flags |= RegionFlag.KEPT
        if point.kind is Kind.ATOMIC and not point.needs_old:
            flags |= RegionFlag.REPLACES
        if point.space is Space.GM and point.buffer in only_atomic:
            flags |= RegionFlag.HULL  # nothing in the launch can race with it
        yield from map(int, (point.statement.site, point.kind, point.space, flags, point.dtype.size))
        yield from map(int, (point.space in written, fences.handed(point)))


def _only_atomic(points: list[Point]) -> set[int | None]:
    """The buffers of a SIMT kernel that it touches with nothing but atomics, such as a histogram's bins."""
    buffers = {point.buffer for point in points}
    if not buffers.isdisjoint(UNKNOWN_BUFFERS):
        return set()
    return buffers - {point.buffer for point in points if point.kind is not Kind.ATOMIC}
