"""The sets and waits in a kernel's text, which of them pair up, and which two were meant to."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import product

from jumar.base.enums import CoreKind, CrossCoreSyncMode, PipeType
from jumar.base.locations import Location
from jumar.findings import statements
from jumar.findings.edits import Edit, Remedy
from jumar.findings.naming import Names
from jumar.findings.statements import text_order
from jumar.ir.records import Opcode
from jumar.ir.sites import SyncUse

Route = tuple[PipeType, ...]  # a flag's setter and waiter; empty for a cross-core event
_ACROSS_KINDS = (CrossCoreSyncMode.INTRA_BLOCK, CrossCoreSyncMode.UNICAST_BLOCK)


@dataclass(frozen=True, eq=False)
class End:
    """A set or a wait."""

    location: Location
    route: Route
    id: str  # the number, or the expression that gives it at run time
    loops: tuple[Location, ...]

    @staticmethod
    def of(use: SyncUse, *route: PipeType) -> End:
        keyword = statements.keyword_at(use.location, "event_id")
        id = keyword[1] if use.id is None and keyword else str(use.id)
        loops = tuple(block.start for block in statements.blocks_around(use.location) if block.is_loop)
        return End(use.location, route, id, loops)

    @property
    def is_constant(self) -> bool:
        return self.id.isdecimal()

    def precedes(self, place: Location) -> bool:
        return text_order(self.location) < text_order(place)


@dataclass(frozen=True)
class Slip:
    """A set and a wait that would pair up, but for their ids or their pipes."""

    signal: End
    wait: End

    @property
    def is_certain(self) -> bool:
        """Two different expressions may still give the same ids."""
        return self.signal.id == self.wait.id or (self.signal.is_constant and self.wait.is_constant)


class Signals:
    """The flags of one kind of core, or the events of one mode that it waits for."""

    def __init__(self, sets: Sequence[End], waits: Sequence[End], names: Names) -> None:
        self.sets, self.waits, self._names = sets, waits, names
        self.spare_sets, self.spare_waits = list(sets), list(waits)
        self._cancel(lambda end: (end.route, end.id, end.loops))
        self._cancel(lambda end: (end.route, end.id))

    @staticmethod
    def of_flags(core: CoreKind, names: Names) -> Signals:
        uses = [use for use in names.tables.sync_uses if use.core is core]
        return Signals(
            [End.of(use, use.pipe, PipeType(use.peer)) for use in uses if use.opcode is Opcode.SET_FLAG],
            [End.of(use, PipeType(use.peer), use.pipe) for use in uses if use.opcode is Opcode.WAIT_FLAG],
            names,
        )

    @staticmethod
    def of_events(core: CoreKind, mode: int, names: Names) -> Signals:
        uses = [use for use in names.tables.sync_uses if use.peer == mode]
        senders = [use for use in uses if (use.core is not core) == (mode in _ACROSS_KINDS)]
        return Signals(
            [End.of(use) for use in senders if use.opcode is Opcode.SET_EVENT],
            [End.of(use) for use in uses if use.opcode is Opcode.WAIT_EVENT and use.core is core],
            names,
        )

    def _cancel(self, key: Callable[[End], Hashable]) -> None:
        for wait in list(self.spare_waits):
            if alike := [signal for signal in self.spare_sets if key(signal) == key(wait)]:
                self.spare_sets.remove(min(alike, key=lambda signal: self._distance(signal, wait)))
                self.spare_waits.remove(wait)

    def _distance(self, signal: End, wait: End) -> tuple[bool, int]:
        """Least for the last set before the wait."""
        is_later = not signal.precedes(wait.location)
        return is_later, self.sets.index(signal) * (1 if is_later else -1)

    def at(self, location: Location) -> End:
        return next(end for end in (*self.sets, *self.waits) if end.location == location)

    def slip(self, failed: End) -> Slip | None:
        """The likeliest reason why a wait is never released, or a set never consumed."""

        def is_slip(signal: End, wait: End) -> bool:
            if signal.route != wait.route:
                shares_a_pipe = not set(signal.route).isdisjoint(wait.route)
                return shares_a_pipe and (signal.id, signal.loops) == (wait.id, wait.loops)
            return Slip(signal, wait).is_certain or len(signal.loops) == len(wait.loops)

        def rank(slip: Slip) -> tuple[object, ...]:
            signal, wait = slip.signal, slip.wait
            is_apart = signal.loops != wait.loops, signal.route != wait.route
            return failed not in (signal, wait), not slip.is_certain, is_apart, self._distance(signal, wait)

        slips = [
            Slip(signal, wait)
            for signal, wait in product(self.spare_sets, self.spare_waits)
            if failed.route in (signal.route, wait.route) and is_slip(signal, wait)
        ]
        return min(slips, key=rank, default=None)

    def correction(self, slip: Slip, failed: End) -> Remedy:
        signal, wait, line_at = slip.signal, slip.wait, self._names.line_at
        is_of_ids = signal.route == wait.route
        is_set_wrong = self._has_wrong_id(slip, failed) if is_of_ids else self._has_wrong_pipes(slip)
        wrong, right = (signal, wait) if is_set_wrong else (wait, signal)
        noun, spell = ("ids", _id_keywords) if is_of_ids else ("pipes", _pipe_keywords)
        opening = (
            f"The {noun} do not match: the wait on {line_at(wait.location)} has {', '.join(spell(wait))}, "
            f"and the set on {line_at(signal.location)} has {', '.join(spell(signal))}. "
        )
        changes = [new for old, new in zip(spell(wrong), spell(right), strict=True) if old != new]
        keywords = [statements.keyword_at(wrong.location, change.partition("=")[0]) for change in changes]
        place = wrong.location.file, wrong.location.line
        inlined = {
            (end.route, end.id)
            for end in (*self.sets, *self.waits)
            if (end.location.file, end.location.line) == place
        }
        is_in_scope = right.is_constant or not is_of_ids or right.location.caller == wrong.location.caller
        if None in keywords or len(inlined) > 1 or not is_in_scope:
            return Remedy(
                f"{opening}Give {line_at(wrong.location)} the other's {'id' if is_of_ids else noun}."
            )
        edits = [Edit.at("replace", at[0], new) for at, new in zip(keywords, changes, strict=True) if at]
        return Remedy(f"{opening}On {line_at(wrong.location)}, write:\n  {', '.join(changes)}", tuple(edits))

    def primed_ids(self, end: End) -> set[str]:
        """The ids that are set on its route before the loop around it starts."""
        return {
            signal.id
            for signal in self.sets
            if signal.route == end.route and signal.loops != end.loops and signal.precedes(end.location)
        }

    def _has_wrong_id(self, slip: Slip, failed: End) -> bool:
        """Whether it is the set that has."""
        signal, wait = slip.signal, slip.wait
        repeated = self._is_repeated(signal, self.sets), self._is_repeated(wait, self.waits)
        if repeated[0] != repeated[1]:
            return repeated[0]
        if signal.is_constant != wait.is_constant:
            constant = signal if signal.is_constant else wait
            is_single = wait.precedes(signal.location) and self.primed_ids(wait) == {constant.id}
            return signal.is_constant != is_single
        is_awaited = any((end.route, end.id) == (signal.route, signal.id) for end in self.waits)
        is_set = any((end.route, end.id) == (wait.route, wait.id) for end in self.sets)
        is_stuck_elsewhere = failed in self.waits and failed is not wait
        return not is_awaited and (is_set or not wait.is_constant or is_stuck_elsewhere)

    def _is_repeated(self, end: End, kind: Sequence[End]) -> bool:
        """Whether its neighbour in the text is a copy of it."""
        alike = [each for each in (*self.sets, *self.waits) if (each.route, each.id) == (end.route, end.id)]
        alike.sort(key=lambda each: text_order(each.location))
        index = alike.index(end)
        neighbours = alike[max(0, index - 1) : index] + alike[index + 1 : index + 2]
        return any(each in kind and each.loops == end.loops for each in neighbours)

    def _has_wrong_pipes(self, slip: Slip) -> bool:
        """Whether it is the set that has. The right route is used elsewhere, or joins the ops around it."""
        work = [site for site in self._names.tables.sites.entries if site.opcode is Opcode.DATA]
        work.sort(key=lambda site: text_order(site.location))
        before = [site.pipe for site in work if not slip.signal.precedes(site.location)][-1:]
        after = [site.pipe for site in work if slip.wait.precedes(site.location)][:1]

        def fit(end: End) -> tuple[int, int]:
            uses = sum(each.route == end.route for each in (*self.sets, *self.waits))
            return (before == [end.route[0]]) + (after == [end.route[1]]), uses

        return fit(slip.signal) < fit(slip.wait)


def _id_keywords(end: End) -> list[str]:
    return [f"event_id={end.id}"]


def _pipe_keywords(end: End) -> list[str]:
    return [f"set_pipe=pl.PipeType.{end.route[0].name}", f"wait_pipe=pl.PipeType.{end.route[1].name}"]
