"""The cycles of a vector function, and the lines that they go to."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from jumar.emit import Emitter, Value
from jumar.emit.emitter import WORD
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.program import If, Inline, Loop, Scope, Statement, walk
from jumar.ir.sites import Charge
from jumar.ir.traits import Trait
from jumar.ops.vf import plan

_PORTS = {"arithmetic": rates.COMPUTE_PORTS, "load": rates.LOAD_PORTS, "store": rates.STORE_PORTS}


class _Use(NamedTuple):
    site: int
    port: str  # one that `_PORTS` lacks holds up all of them
    cycles: float


class Meter:
    """Counts the passes of each stretch of a function: its body, and each loop body and branch in it."""

    def __init__(self, body: list[Statement]) -> None:
        self.stretches: list[list[_Use]] = []
        nested = list(walk(body))
        branches = [side for each in nested if isinstance(each, If) for side in (each.then, each.otherwise)]
        for block in [body, *branches, *(each.body for each in nested if isinstance(each, Loop | Scope))]:
            inlines = [statement for statement in block if isinstance(statement, Inline)]
            if inlines:
                count = Inline(inlines[0].site, _count_pass, (len(self.stretches),), {})
                block.insert(block.index(inlines[0]), count)
                self.stretches.append(_deciding_uses(inlines))

    def start(self, e: Emitter) -> None:
        e.notes[Meter] = [e.variable(0) for _ in self.stretches]

    def read(self, e: Emitter, call_site: int) -> Value:
        """Gives the function's cycles, and tells the timeline of the passes."""
        cycles, words = e.index(rates.VECTOR_START), []
        for uses, counter in zip(self.stretches, e.notes[Meter], strict=True):
            charges = tuple(Charge(site - call_site, port, part) for site, port, part in uses)
            passes = counter.get()
            cycles += passes * round(sum(use.cycles for use in uses))
            words += [e.tables.stretches.number(charges), passes]
        place = e.scratch(WORD * len(words))
        e.store_words(place, words)
        e.call_void("jumar_passes", e.core, place, e.index(len(words)))
        return cycles


def _count_pass(e: Emitter, stretch: int) -> None:
    counter = e.notes[Meter][stretch]
    counter.set(counter.get() + 1)


def _deciding_uses(inlines: list[Inline]) -> list[_Use]:
    """A stretch takes as long as its busiest kind of port, plus the ops that hold up all the ports."""
    uses = [_use(inline) for inline in inlines]
    totals: Counter[str] = Counter()
    for use in uses:
        totals[use.port] += int(use.cycles)
    busiest = max(_PORTS, key=lambda port: totals[port] / _PORTS[port])
    total, cycles = totals[busiest], -(-totals[busiest] // _PORTS[busiest])
    shares = [use._replace(cycles=use.cycles * cycles / total) for use in uses if use.port == busiest]
    return shares + [use for use in uses if use.port not in _PORTS]


def _use(inline: Inline) -> _Use:
    traits, point = current().tables.sites[inline.site].traits, plan.point_of(inline)
    if point is None:
        return _Use(
            inline.site, "arithmetic", rates.SPECIAL_PORT_CYCLES if Trait.SPECIAL_PORT in traits else 1
        )
    if point.kind is plan.Kind.BARRIER:
        return _Use(inline.site, "barrier", rates.MEMORY_BARRIER)
    if Trait.INDEXED in traits:
        return _Use(inline.site, "by element", rates.GATHER)
    return _Use(inline.site, "load" if point.kind is plan.Kind.LOAD else "store", 1)
