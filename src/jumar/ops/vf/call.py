"""Calls of vector functions. The frontend walks the function's text inside `vector_function`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from jumar.base.enums import CoreKind, PipeType
from jumar.emit import Emitter, SubprogramRef, TileRef, Value
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.program import If, Inline, Loop, Scope, Statement, walk
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops.vf import log, plan, state, unaligned

_PORTS = {None: rates.COMPUTE_PORTS, plan.Kind.LOAD: rates.LOAD_PORTS, plan.Kind.STORE: rates.STORE_PORTS}
_CYCLES = "cycles"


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
    accesses = plan.Plan.of(subprogram)
    _add_cycle_counts(subprogram.body)
    subprogram.passes_between_polls = accesses.passes_between_checks
    with builder.inside(subprogram.on_poll):
        builder.inline(log.make_room)
    builder.issue(PipeType.V, _run, subprogram, list(function.pointers), accesses=accesses)
    accesses.site = builder.statements[-1].site  # type: ignore[union-attr]


def _entered(value: object, function: state.VectorFunction) -> Any:
    if isinstance(value, Tile):
        # A copy, so that each parameter has its own cursors.
        return replace(function.pointer_to(value, current().name_of(value)), cursors={})
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([_entered(item, function) for item in value])
    return value


def _add_cycle_counts(body: list[Statement]) -> None:
    nested = list(walk(body))
    branches = [side for each in nested if isinstance(each, If) for side in (each.then, each.otherwise)]
    for block in [body, *branches, *(each.body for each in nested if isinstance(each, Loop | Scope))]:
        inlines = [statement for statement in block if isinstance(statement, Inline)]
        if inlines:
            cycles = _cycles_of(inlines)
            block.insert(block.index(inlines[0]), Inline(inlines[0].site, _count_cycles, (cycles,), {}))


def _cycles_of(inlines: list[Inline]) -> int:
    """A block takes as long as its busiest kind of port, plus the ops that hold up all the ports."""
    uses: Counter[plan.Kind | None] = Counter()  # None: arithmetic
    holdups = 0
    for inline in inlines:
        traits, point = current().tables.sites[inline.site].traits, plan.point_of(inline)
        if point is None:
            uses[None] += rates.SPECIAL_PORT_CYCLES if Trait.SPECIAL_PORT in traits else 1
        elif point.kind is plan.Kind.BARRIER:
            holdups += rates.MEMORY_BARRIER
        elif Trait.INDEXED in traits:
            holdups += rates.GATHER
        else:
            uses[point.kind] += 1
    return holdups + max((-(-count // _PORTS[kind]) for kind, count in uses.items()), default=0)


def _count_cycles(e: Emitter, cycles: int) -> None:
    total = e.notes[_CYCLES]
    total.set(total.get() + cycles)


def _run(e: Emitter, body: SubprogramRef, tiles: list[TileRef], *, accesses: plan.Plan) -> Value:
    e.notes[_CYCLES] = cycles = e.variable(rates.VECTOR_START)
    with log.kept(e, accesses, tiles):
        body.emit()
    return cycles.get()
