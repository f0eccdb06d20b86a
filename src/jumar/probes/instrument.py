"""Puts probes round the instructions of a program that is already built."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from jumar.emit import Emitter
from jumar.ir.builder import Probes, memory_operands
from jumar.ir.program import Inline, Issue, KernelProgram, Statement
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.probes import nan_lanes, nan_tiles, session, watches
from jumar.probes.loops import Counters, blocks_of, functions_of
from jumar.probes.trail.notes import Notes
from jumar.probes.trail.tiles import Binding

# Given the emitter, the op's operands and the context, it may emit code before, in and after the op's.
Probe = Callable[[Emitter, Sequence[Any], session.Context], AbstractContextManager[None]]


def instrument(program: KernelProgram, probes: Probes) -> None:
    program.argument_words += len(session.Word)
    program.tables.probed[Probes] = probes
    program.tables.has_breakpoints = True
    tables = session.word(probes, session.Word.WATCHED), session.word(probes, session.Word.THRESHOLDS)
    for core in program.cores.values():
        for work, counters in list(_works(core.body)):
            chosen = tuple(_probes_for(work, program, probes))
            if chosen:
                work.body = _Probed(work.body, chosen, tuple(name for name, _ in counters))
                work.operands = *work.operands, [*tables, *(value for _, value in counters)]
    if probes.questions or Binding in program.tables.probed:
        program.tables.probed[Notes].add_to(program)
    else:
        program.tables.probed.pop(Notes, None)


def _probes_for(work: Inline, program: KernelProgram, probes: Probes) -> Iterator[Probe]:
    site = program.tables.sites[work.site]
    has_global_operand = any(not isinstance(each, Tile) for each in memory_operands(work.operands))
    if probes.watches and has_global_operand and Trait.ONLY_READS not in site.traits:
        yield watches.probe
    if isinstance(work.body, nan_lanes.Check):
        yield work.body.probe
    elif probes.first_nan and (probe := nan_tiles.probe_for(work, site)):
        yield probe


def _works(statements: list[Statement]) -> Iterator[tuple[Inline, Counters]]:
    """Each op's code, with the variables of the user's `for` loops round it."""
    for block, counters in blocks_of(statements):
        for statement in block:
            work = statement.work if isinstance(statement, Issue) else statement
            if isinstance(work, Inline) and not functions_of(work):
                yield work, counters


@dataclass(frozen=True)
class _Probed:
    body: Callable[..., Any]
    probes: tuple[Probe, ...]
    loop_names: tuple[str, ...]

    def __call__(self, e: Emitter, *operands: Any, **options: Any) -> Any:
        *own, (watched, thresholds, *indices) = operands
        context = session.Context(e.pointer_at(watched), e.pointer_at(thresholds), self.loop_names, indices)
        with ExitStack() as stack:
            stack.callback(e.observers.clear)
            for probe in self.probes:
                stack.enter_context(probe(e, own, context))
            return self.body(e, *own, **options)
