"""Calls of vector functions. The frontend walks the function's text inside `vector_function`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from jumar.base.enums import CoreKind, PipeType
from jumar.emit import Emitter, SubprogramRef, TileRef, Value
from jumar.emit.prefetch import prefetch_chunk
from jumar.ir.builder import current
from jumar.ir.program import Aside, Inline, Loop, Statement, walk
from jumar.ir.values import Tile
from jumar.ops.vf import log, plan, state, timing, unaligned


@contextmanager
def vector_function(arguments: Sequence[object]) -> Iterator[list[Any]]:
    """Gives the arguments as the function sees them. The outermost call becomes one instruction on V."""
    builder = current()
    if builder.function_mode == "simd":
        yield list(arguments)
        return
    call = builder.call
    builder.require_core(CoreKind.VECTOR)
    builder.require_pipe(PipeType.V)
    with builder.subprogram("simd") as subprogram:
        function = state.VectorFunction(subprogram.body, len(builder.turns))
        builder.state(state.Entered).append(function)
        yield [_entered(argument, function) for argument in arguments]
        unaligned.report_held_bytes(function)
    builder.call = call
    accesses = plan.Plan.of(subprogram, function.has_junk)
    meter = timing.Meter(subprogram.body)
    _add_prefetches(subprogram.body)
    subprogram.passes_between_polls = accesses.passes_between_checks
    with builder.inside(subprogram.on_poll):
        builder.inline(log.make_room)
    builder.issue(PipeType.V, _run, subprogram, list(function.pointers), accesses=accesses, meter=meter)
    accesses.site = builder.statements[-1].site  # type: ignore[union-attr]


def _entered(value: object, function: state.VectorFunction) -> Any:
    if isinstance(value, Tile):
        # A copy, so that each parameter has its own cursors.
        return replace(function.pointer_to(value, current().name_of(value)), cursors={})
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([_entered(item, function) for item in value])
    return value


def _add_prefetches(body: list[Statement]) -> None:
    for loop in [each for each in walk(body) if isinstance(each, Loop)]:
        if not any(isinstance(each, Loop) for each in walk(loop.body)):
            loop.body.insert(loop.start, Aside([Inline(0, prefetch_chunk, (), {})]))


def _run(
    e: Emitter, body: SubprogramRef, tiles: list[TileRef], *, accesses: plan.Plan, meter: timing.Meter
) -> Value:
    meter.start(e)
    with log.kept(e, accesses, tiles):
        body.emit()
    return meter.read(e, accesses.site)
