"""Finds the races within a core that one missing flag explains."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from jumar.base.chip import FLAG_PATHS
from jumar.findings import remedies, statements
from jumar.findings.finding import Finding
from jumar.findings.naming import Names, core_kind
from jumar.findings.paths import Flag, Paths
from jumar.ir.outcome import Race, RaceKind

IN_CORE = (RaceKind.BETWEEN_PIPES, RaceKind.SAME_PIPE, RaceKind.SAME_PIPE_MUTEX)


class _Cure(NamedTuple):
    cause: Finding
    flags: tuple[Flag, ...]
    is_hinted: bool  # whether the cause's hint already asks for these


def groups(
    findings: Sequence[Finding], races: Mapping[Hashable, Sequence[Race]], names: Names
) -> Iterator[tuple[Finding, list[Finding]]]:
    """Causes, each with a hint that ends its effects too. `races` are those of each finding's identity."""
    plain = [each for each in findings if all(_is_plain(race, names) for race in races[each.identity])]
    if len(plain) > 1:
        yield from _Search(plain, races, names).groups()


def _is_plain(race: Race, names: Names) -> bool:
    """Not between overlapping tiles, nor with init_output or a loop's condition. Those keep their hints."""
    first, second = race.first, race.second
    return (
        race.kind in IN_CORE
        and names.allocation(first) == names.allocation(second)
        and not (names.fills_output(first.place) or names.fills_output(second.place))
        and not statements.is_repeated_after(names.statement(second.place), names.statement(first.place))
    )


class _Search:
    """Takes the errors in turn, and for each the flag that ends it and the most others."""

    def __init__(
        self, findings: Sequence[Finding], races: Mapping[Hashable, Sequence[Race]], names: Names
    ) -> None:
        self._names, self._races = names, races
        self._paths = Paths((race for each in findings for race in races[each.identity]), names)
        self._leaders = remedies.leaders([race for each in races.values() for race in each], names)
        # Where the text seems to order what the run found racing, it cannot be trusted.
        self._open = [
            each
            for each in findings
            if not any(self._paths.orders(race, ()) for race in races[each.identity])
        ]
        self._added: list[Flag] = []

    def groups(self) -> Iterator[tuple[Finding, list[Finding]]]:
        hinted = [cure for each in self._open if (cure := self._hinted(each))]
        cures = hinted + [wider for cure in hinted for wider in self._wider(cure.cause, hinted)]
        for own in sorted(hinted, key=lambda cure: not cure.cause.held_back):
            if not self._is_open(own.cause):
                continue
            rivals: dict[tuple[Flag, ...], _Cure] = {}
            for cure in () if own.cause.held_back else cures:
                if self._is_open(cure.cause) and cure.flags not in rivals:
                    rivals[cure.flags] = cure
            fitting = [cure for cure in rivals.values() if self._ends(cure, own.cause)]
            best = max([own, *fitting], key=lambda cure: len(self._effects(cure)))
            effects = self._effects(best)
            self._open = [each for each in self._open if each is not best.cause and each not in effects]
            self._added += best.flags
            if effects:
                yield self._worded(best), effects

    def _is_open(self, finding: Finding) -> bool:
        return any(each is finding for each in self._open)

    def _effects(self, cure: _Cure) -> list[Finding]:
        return [each for each in self._open if each is not cure.cause and self._ends(cure, each)]

    def _ends(self, cure: _Cure, finding: Finding) -> bool:
        flags = [*self._added, *cure.flags]
        return all(self._paths.orders(race, flags) for race in self._races[finding.identity])

    def _hinted(self, finding: Finding) -> _Cure | None:
        crossing = [race for race in self._races[finding.identity] if race.kind is RaceKind.BETWEEN_PIPES]
        flags = tuple(dict.fromkeys(self._flag(self._leaders[race]) for race in crossing))
        return _Cure(finding, flags, is_hinted=True) if flags and finding.is_error and finding.edits else None

    def _flag(self, race: Race) -> Flag:
        first, second = race.first.place, race.second.place
        return Flag(core_kind(first), first.pipe, second.pipe, self._names.statement(second))

    def _wider(self, finding: Finding, hinted: Sequence[_Cure]) -> Iterator[_Cure]:
        """A flag that stands before a whole branch, or that the last pipe of a loop's pass sets."""
        race, *other_ways = self._races[finding.identity]
        if other_ways or finding.held_back:
            return
        flag, first = self._flag(race), self._names.statement(race.first.place)
        places = [flag.before]
        for block in reversed(statements.blocks_around(flag.before)):
            if block.is_loop or block.holds(first):
                break
            places.append(block.start)
        setters = [flag.setter]
        # With several slots, a flag from the end of the pass before would undo their overlap.
        operand = self._names.operand(race.second)
        if self._paths.is_backward(race) and operand and len(self._names.declared(operand)) == 1:
            others = (other for cure in hinted for other in self._races[cure.cause.identity])
            setters += (other.first.place.pipe for other in others if self._paths.is_backward(other))
        for setter in dict.fromkeys(setters):
            for place in places if flag.waiter in FLAG_PATHS[flag.core].get(setter, ()) else ():
                wider = flag._replace(setter=setter, before=place)
                if wider != flag and self._paths.orders(race, [wider], surely=True):
                    yield _Cure(finding, (wider,), is_hinted=False)

    def _worded(self, cure: _Cure) -> Finding:
        if cure.is_hinted:
            return cure.cause
        [race], [flag] = self._races[cure.cause.identity], cure.flags
        remedy = remedies.by_flag(race, flag.setter, flag.before, self._names)
        return replace(cure.cause, hint=remedy.hint, edits=remedy.edits)
