"""Follows bits backwards through the code that ran, as far as the nearest elements and names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from jumar.emit.emitter import WORD
from jumar.emit.listing import SHARED, Operand, lanes_of
from jumar.ir.records import FIRST_OPERAND
from jumar.ir.threads import WARP, SharedSlot
from jumar.probes.elements import Element
from jumar.probes.trail import lanes
from jumar.probes.trail.history import History, Written
from jumar.probes.trail.lanes import lane_of, ones, split, whole
from jumar.probes.trail.notes import Meeting, Name
from jumar.probes.trail.record import Event, Record
from jumar.probes.trail.recorder import Field, Line, bits_of, width_of


class Role(IntEnum):
    """Along a path the greatest counts. Only an operand is of interest if no element lies behind it."""

    OPERAND = 0
    CONDITION = 1  # of a select
    STEERING = 2  # an address, or the condition of a branch


class Result(NamedTuple):
    """Some bits of what a line defined."""

    event: Event
    bits: int


class Read(NamedTuple):
    """Some bits of an element, counted from its first byte, that a line loaded."""

    event: Event
    element: Element
    bits: int


class Named(NamedTuple):
    """Some bits of a scalar or a register. The event is that of its note."""

    event: Event
    name: Name
    bits: int


class Lost(NamedTuple):
    """Bytes that the machine itself put there."""

    op: Event


Source = Read | Named | Lost
Node = Result | Written | Source
Edges = Iterator[tuple[Node, Role]]


class Flow(History):
    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self._fertile: dict[Node, bool] = {}
        self._names: dict[Line, Line] = {}
        for launch in self.record.launches:
            for line, note in launch.noted.items():
                if isinstance(note, Name):
                    self._names[line.segment.routine.definitions[line.statement.operands[1].text]] = line

    def sources(self, starts: Iterable[Written | Named]) -> dict[Source, Role]:
        best: dict[Node, Role] = {}
        waiting = [edge for start in starts for edge in self._edges(start)]
        while waiting:
            node, role = waiting.pop()
            if best.get(node, role + 1) > role and (role is Role.OPERAND or self._is_fertile(node)):
                best[node] = role
                if not isinstance(node, Source):
                    waiting += [(other, max(role, own)) for other, own in self._edges(node)]
        return {node: role for node, role in best.items() if isinstance(node, Source)}

    def _is_fertile(self, start: Node) -> bool:
        """Whether an element lies behind it. Counters and sizes have none."""
        known = self._fertile
        path = [] if start in known else [(start, self._edges(start))]
        while path:
            node, edges = path[-1]
            other = node if isinstance(node, Read | Lost) else next(edges, (None,))[0]
            if other is None:
                known[path.pop()[0]] = False
            elif other is node or known.get(other):
                known.update((each, True) for each, _ in path)
                break
            elif other not in known:
                path.append((other, self._edges(other)))
        return known[start]

    def _edges(self, node: Node) -> Edges:
        if isinstance(node, Written):
            yield from self._stored(node)
        elif isinstance(node, Named):
            copy = self._definition(node.event, node.event.line.statement.operands[1].text)
            assert copy is not None
            yield from self._operand(copy, copy.line.statement.operands[0], node.bits)
            yield from self._guards(copy)
        elif isinstance(node, Result):
            yield from self._computed(*node)

    def _definition(self, event: Event, name: str) -> Event | None:
        line = event.line.segment.routine.definitions.get(name)
        if line is None or line.segment is event.line.segment:
            return Event(event.time, line) if line else None
        runs = self.record.runs(event.time, line.segment, lambda: [line])
        # A branch's condition can outlast a pause, in which others run the same code.
        frame = self.parameter(event.time, "%frame")
        time = next(
            each.time for each in runs if frame is None or self.parameter(each.time, "%frame") == frame
        )
        return Event(time, line)

    def _operand(self, event: Event, operand: Operand, bits: int, role: Role = Role.OPERAND) -> Edges:
        if bits and (defined := self._definition(event, operand.text)):
            if note := self._names.get(defined.line):
                name = self.record.launch_at(event.time).noted[note]
                assert isinstance(name, Name)
                for lane, own in split(bits, width := width_of(operand.type)):
                    yield Named(Event(defined.time + 1, note), name, own << lane * width), role
            else:
                yield Result(defined, bits), role

    def _guards(self, event: Event) -> Edges:
        for condition in event.line.guards:
            yield from self._operand(event, Operand("i1", condition), 1, Role.STEERING)

    def _computed(self, event: Event, bits: int) -> Edges:
        line, statement = event.line, event.line.statement
        if line.source:
            yield from self._loaded(event, line.source, bits)
        elif statement.source:
            yield from self._assigned(event, statement.source.text, bits)
        else:
            for operand, own in lanes.uses(statement, bits, lambda: self.record.field(event, Field.CHOICE)):
                is_condition = statement.opcode == "select" and operand is statement.operands[0]
                yield from self._operand(event, operand, own, Role(is_condition))

    def _assigned(self, event: Event, variable: str, bits: int) -> Edges:
        segment, lines = event.line.segment, event.line.segment.routine.assignments.get(variable, [])
        here = [
            Event(event.time, each)
            for each in lines
            if each.segment is segment and each.index < event.line.index
        ]
        store = (
            here[-1]
            if here
            else next(self.record.runs(event.time - 1, (segment.routine, variable), lambda: lines), None)
        )
        if store and store.time >= self.entry(event.time).time:
            yield from self._operand(store, store.line.statement.operands[0], bits)
            yield from self._guards(store)

    def _stored(self, written: Written) -> Edges:
        (event, offset, bits), line = written, written.event.line
        assert line.target is not None
        lane = 0
        if line.source:
            yield from self._read(event, self.record.field(event, Field.SOURCE) + offset, bits)
            yield from self._operand(event, *whole(line.source, 0), Role.STEERING)
        elif line.stored:
            offset *= Field.SIZE not in line.fields
            lane = 8 * offset // width_of(line.stored.type)
            yield from self._operand(event, line.stored, bits << 8 * offset & ones(bits_of(line.stored.type)))
        for operand in filter(None, (line.target, line.mask)):
            yield from self._operand(event, *whole(operand, lane), Role.STEERING)
        yield from self._guards(event)

    def _loaded(self, event: Event, pointer: Operand, bits: int) -> Edges:
        line, width = event.line, width_of(event.line.statement.type)
        start, mask = (
            self.record.field(event, Field.SOURCE),
            self.record.field(event, Field.MASK) if line.mask else -1,
        )
        for lane, own in split(bits, width):
            if line.mask:
                yield from self._operand(event, *whole(line.mask, lane), Role.STEERING)
            if not mask >> lane & 1:
                yield from self._operand(event, line.statement.operands[-1], own << lane * width)
                continue
            if lanes_of(pointer.type):
                yield from self._read(event, lane_of(start, lane, width_of("ptr")), own)
            else:
                yield from self._read(event, start + lane * width // 8, own << lane * width % 8)
            yield from self._operand(event, *whole(pointer, lane), Role.STEERING)

    def _read(self, event: Event, address: int, bits: int) -> Edges:
        line, time = event.line, event.time
        assert line.source is not None
        shared = self.parameter(time, SHARED)
        if shared and 0 <= (lane := (address - shared) // WORD - SharedSlot.OFFERS) < WARP:
            yield from self._offered(event, lane, bits << 8 * (address % WORD))
        elif line.source.text in line.segment.routine.exposed:
            yield from self._elements(event, address, bits)
        else:
            before: Event = event
            if line.source.text.startswith("%w"):  # an operand, which the machine has copied
                before = self._issue(self.instruction(time + 1).issued)  # its note follows these loads
                record = self.record.field(before, Field.TARGET)
                address += record + WORD * FIRST_OPERAND - (self.parameter(time, "%operands") or 0)
            is_lasting = before is not event or self.parameter(time, "%frame")
            since = self.record.time_before(self.core(time).position) if is_lasting else self.entry(time).time
            yield from ((each, Role.OPERAND) for each in self.writers(address, bits, before, since).values())

    def _issue(self, time: int) -> Event:
        issues = {line.segment.number: line for line in self.record.launch_at(time).notes.code.issues}
        while self.record.segment_at(time) not in issues:
            time += 1
        return Event(time, issues[self.record.segment_at(time)])

    def _elements(self, event: Event, address: int, bits: int) -> Edges:
        """What the same op has just put there is only a step of its own work."""
        op = self.op(event.time)
        own = self.writers(address, bits, event, op.time)
        for byte, written in own.items():
            yield written, Role.OPERAND
            bits &= ~(0xFF << 8 * (byte - address))
        while bits:
            element = self.element(event.time, 8 * address + (bits & -bits).bit_length() - 1)
            if element is None:
                yield from self._outside(event, op, address, bits)
                return
            shift, covered = 8 * (element.address - address), ones(element.dtype.bits) << element.bit % 8
            inside = (bits >> shift if shift >= 0 else bits << -shift) & covered
            yield Read(event, element, inside), Role.OPERAND
            bits &= ~(covered << shift if shift >= 0 else covered >> -shift)

    def _outside(self, event: Event, op: Event, address: int, bits: int) -> Edges:
        """A register that is kept behind UB, or else a copy that the machine has made."""
        found = self.writers(address, bits, event, self.block_begin(event.time))
        if self.record.launch_at(event.time).has_strays or not found:
            yield Lost(op), Role.OPERAND
        else:
            yield from ((each, Role.OPERAND) for each in found.values())

    def _offered(self, event: Event, lane: int, bits: int) -> Edges:
        """The lanes go on one by one, so an earlier one may have made its next offer already."""
        record, noted = self.record, self.record.launch_at(event.time).noted
        meetings = self.notes(event.time, Meeting)
        own = next(meetings)
        thread, over = record.field(own, 0), noted[own.line]
        assert isinstance(over, Meeting)
        other, offer = thread - thread % WARP + lane, Meeting(over.meet, False)
        begin, latest, has_met, has_offered = self.instruction(event.time).time, None, False, False
        for each in meetings:
            who, note = record.field(each, 0), noted[each.line]
            if each.time < begin or (latest and has_offered):
                break
            has_offered = has_offered or (who == thread and note == offer)
            if who == other and note == over and not has_met and not has_offered:
                latest, has_met = None, True
            elif who == other and note == offer and not latest:
                latest = each
        loaded = self.offset_in(
            event, (self.parameter(event.time, SHARED) or 0) + WORD * (SharedSlot.OFFERS + lane), Field.SOURCE
        )
        if latest and loaded is not None:
            value = latest.line.statement.operands[2]
            bits &= ones(bits_of(value.type))
            if (
                not (record.field(latest, 1) ^ record.field(event, Field.VALUE) >> 8 * loaded) & bits
            ):  # an idle lane has no offer
                yield from self._operand(latest, value, bits)
