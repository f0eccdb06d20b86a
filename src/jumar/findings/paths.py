"""Reads from a kernel's text whether flags would order two accesses of one core.

The run has already judged each race. This only tells which of them one more flag would end together.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from jumar.base.enums import CoreKind, PipeType
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.findings.naming import Names, core_kind
from jumar.findings.statements import Arm
from jumar.ir.outcome import Race
from jumar.ir.records import Opcode


class Flag(NamedTuple):
    """A set and its wait, to be added before a statement."""

    core: CoreKind
    setter: PipeType
    waiter: PipeType
    before: Location


class _Step(NamedTuple):
    order: list[float]
    arms: frozenset[Arm]
    opcode: Opcode
    setter: PipeType
    waiter: int
    id: int | None  # None: chosen at run time


class _Stretch(NamedTuple):
    """Text that lies between a race's two accesses. There are two if a loop's end does."""

    low: list[float]
    high: list[float]
    arms: frozenset[Arm]  # those that it is sure to pass through
    steps: list[_Step]


_ADDED = -1  # an id that no flag of the kernel has


class Paths:
    def __init__(self, races: Iterable[Race], names: Names) -> None:
        self._names = names
        self._added: dict[Flag, list[_Step]] = {}
        self._steps = {core: self._steps_of(core) for core in CoreKind}
        self._paths = {race: self._path(race) for race in races}

    def is_backward(self, race: Race) -> bool:
        return len(self._paths[race]) > 1

    def orders(self, race: Race, flags: Iterable[Flag], *, surely: bool = False) -> bool:
        """Unless `surely`, the kernel's flags count even in a branch, or with an id chosen at run time."""
        start, core = race.first.place.pipe, core_kind(race.first.place)
        added = [step for flag in flags if flag.core is core for step in self._adding(flag)]
        waiting: set[int] = set()  # the pipes that have waited for the first access
        signals: set[tuple[PipeType, int, int | None]] = set()
        for low, high, arms, own in self._paths[race]:
            new = [step for step in added if low < step.order < high and step.arms <= arms]
            for step in sorted(own + new, key=lambda step: step.order) if new else own:
                if surely and (step.id is None or not step.arms <= arms):
                    continue
                if step.opcode is Opcode.WAIT_FLAG:
                    if any(_is_awaited(signal, step) for signal in signals):
                        waiting.add(step.waiter)
                elif step.setter in (start, PipeType.ALL) or waiting & {step.setter, PipeType.S}:
                    if step.opcode is Opcode.SET_FLAG:
                        signals.add((step.setter, step.waiter, step.id))
                    else:
                        waiting.add(step.setter)
        return bool(waiting & {race.second.place.pipe, PipeType.S, PipeType.ALL})

    def _adding(self, flag: Flag) -> list[_Step]:
        if flag not in self._added:
            *callers, line = statements.text_order(statements.start_of(flag.before))
            self._added[flag] = [
                _Step([*callers, line - 0.5], statements.arms(flag.before), opcode, *flag[1:3], _ADDED)
                for opcode in (Opcode.SET_FLAG, Opcode.WAIT_FLAG)
            ]
        return self._added[flag]

    def _steps_of(self, core: CoreKind) -> list[_Step]:
        tables = self._names.tables
        steps = [
            _step(use.location, use.opcode, *_pipes(use.opcode, use.pipe, use.peer), use.id)
            for use in dict.fromkeys(tables.sync_uses)
            if use.core is core and use.opcode in (Opcode.SET_FLAG, Opcode.WAIT_FLAG)
        ]
        steps += [
            _step(site.location, site.opcode, site.pipe, site.pipe, 0)
            for site in tables.sites.entries
            if site.opcode is Opcode.BARRIER
        ]
        return sorted(steps, key=lambda step: step.order)

    def _path(self, race: Race) -> list[_Stretch]:
        first, second = (self._names.statement(touch.place) for touch in (race.first, race.second))
        start, end = _order(first), _order(second)
        loops = [each for each in statements.blocks_around(second) if each.is_loop and each.holds(first)]
        leaving, entering = statements.arms(first), statements.arms(second)
        is_either_or = any(arm._replace(is_else=not arm.is_else) in entering for arm in leaving)
        spans = [(start, end, leaving | entering)]
        if (start >= end or is_either_or) and loops:
            top = _order(loops[-1].start)
            spans = [(start, [*top[:-1], loops[-1].lines.stop], leaving), (top, end, entering)]
        steps = self._steps[core_kind(race.first.place)]
        return [
            _Stretch(low, high, arms, [step for step in steps if low < step.order < high])
            for low, high, arms in spans
        ]


def _order(location: Location) -> list[float]:
    return [*statements.text_order(location)]


def _step(location: Location, opcode: Opcode, setter: PipeType, waiter: int, id: int | None) -> _Step:
    return _Step(_order(location), statements.arms(location), opcode, setter, waiter, id)


def _pipes(opcode: Opcode, pipe: PipeType, peer: int) -> tuple[PipeType, int]:
    return (pipe, peer) if opcode is Opcode.SET_FLAG else (PipeType(peer), pipe)


def _is_awaited(signal: tuple[PipeType, int, int | None], wait: _Step) -> bool:
    setter, waiter, id = signal
    may_match = id == wait.id or (None in (id, wait.id) and _ADDED not in (id, wait.id))
    return (setter, waiter) == (wait.setter, wait.waiter) and may_match
