"""What the record says of one moment: who ran, in which op, and who had last written some bytes."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from jumar.base.chip import CAPACITY
from jumar.base.dtypes import DataType
from jumar.emit.listing import lanes_of
from jumar.ir.sites import Site
from jumar.ir.values import TileType
from jumar.probes import elements, session
from jumar.probes.elements import Element
from jumar.probes.trail.lanes import lane_of, split
from jumar.probes.trail.notes import Instruction, Op, Start
from jumar.probes.trail.record import Event, Launch, Record
from jumar.probes.trail.recorder import Field, bits_of, width_of


class Written(NamedTuple):
    """Some bits of the byte at `offset` in what a store stored."""

    event: Event
    offset: int
    bits: int


@dataclass(frozen=True)
class TileOperand:
    name: str
    type: TileType
    memory: int
    address: int  # on the host
    pitch: int
    valid: tuple[int, int]


@dataclass(frozen=True)
class Issued:
    """An instruction that ran."""

    time: int
    issued: int  # the pass of the scalar program that issued it
    tiles: tuple[TileOperand, ...]
    tensors: tuple[tuple[str, DataType, int], ...]  # with their addresses


class History:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.entry = functools.cache(self.entry)  # type: ignore[method-assign]
        self._issued = functools.cache(self._issued)  # type: ignore[method-assign]

    def entry(self, time: int) -> Event:
        """Of the call of the function that ran then."""
        segment = self.record.launch_at(time).notes.code.segments[self.record.segment_at(time)]
        line = segment.routine.entry
        return next(self.record.runs(time, line, lambda: [line]))

    def parameter(self, time: int, name: str) -> int | None:
        entry = self.entry(time)
        return self.record.field(entry, name) if name in entry.line.fields else None

    def core(self, time: int) -> Start:
        """A core's place is taken over by a later block's."""
        record, address = self.record, self.parameter(time, "%core")
        starts = [each for each in record.launch_at(time).starts if each.address == address]
        return next(
            (each for each in reversed(starts) if record.time_before(each.position) <= time), starts[-1]
        )

    def block_begin(self, time: int) -> int:
        block = self.core(time).block
        first = next(each for each in self.record.launch_at(time).starts if each.block == block)
        return self.record.time_before(first.position)

    def notes(self, time: int, kind: type) -> Iterator[Event]:
        """Backwards."""
        noted = self.record.launch_at(time).noted
        return self.record.runs(time, kind, lambda: (line for line in noted if isinstance(noted[line], kind)))

    def op(self, time: int) -> Event:
        """The note of the instruction, or of the access in a vector function, that ran then."""
        return next(self.notes(time, Op))

    def site(self, op: Event) -> Site:
        return self.record.launch_at(op.time).tables.sites[self.record.field(op, 0)]

    def actor(self, note: Event) -> str:
        """Of an op or a name."""
        loop_names = getattr(self.record.launch_at(note.time).noted[note.line], "loop_names")  # noqa: B009
        return session.actor(self.core(note.time).name, loop_names, iter(self.record.words(note, 1)))

    def instruction(self, time: int) -> Issued:
        return self._issued(next(self.notes(time, Instruction)))

    def _issued(self, event: Event) -> Issued:
        record, launch = self.record, self.record.launch_at(event.time)
        note, words = launch.noted[event.line], iter(record.words(event))
        assert isinstance(note, Instruction)
        issued, tiles, tensors = record.time_before(next(words)), [], []
        for operand, kind in zip(self.site(self.op(event.time + 1)).operands, note.operands, strict=True):
            if isinstance(kind, TileType):
                memory, offset, pitch, rows, columns = (next(words) for _ in range(5))
                tiles.append(TileOperand(operand.name, kind, memory, memory + offset, pitch, (rows, columns)))
            else:
                tensors.append((operand.name, kind, next(words)))
        return Issued(event.time, issued, tuple(tiles), tuple(tensors))

    def element(self, time: int, bit: int) -> Element | None:
        """The one that holds this bit of the host's memory, as the instruction of that time sees it."""
        instruction, launch, address = self.instruction(time), self.record.launch_at(time), bit // 8
        near = [each for each in instruction.tiles if 0 <= address - each.memory < CAPACITY[each.type.space]]
        found = [
            (all(map(int.__lt__, element.index, tile.valid)), element)
            for tile in reversed(near)  # the result comes first
            if (element := elements.in_tile(tile.name, tile.type, tile.address, tile.pitch, bit))
        ]
        if found:
            return max(found, key=lambda pair: pair[0])[1]
        if near:
            tile = min(near, key=lambda each: (each.address > address, abs(address - each.address)))
            return elements.counted(f"{tile.name}.flat", tile.type.dtype, tile.address, bit, is_global=False)
        if not (instruction.tensors and is_global(launch, address)):
            return None
        name, dtype, start = min(
            instruction.tensors, key=lambda each: (each[2] > address, abs(address - each[2]))
        )
        return elements.in_arguments(launch.arguments, dtype, bit) or elements.counted(
            f"{name}.flat", dtype, start, bit
        )

    def writers(self, address: int, bits: int, before: Event | None, since: int) -> dict[int, Written]:
        """By the address of each byte that has some of the bits, unless nothing has written it since then."""
        left, found = {address + byte: own for byte, own in split(bits, 8)}, {}
        for event in self.record.stores(min(left), max(left) - min(left) + 1, before, since):
            for byte in list(left):
                if (offset := self.offset_in(event, byte)) is not None:
                    found[byte] = Written(event, offset, left.pop(byte))
            if not left:
                break
        return found

    def offset_in(self, event: Event, address: int, end: Field = Field.TARGET) -> int | None:
        """Where in the value of a store, or of a load, the byte at this address is. The last lane wins."""
        record, line = self.record, event.line
        start = record.field(event, end)
        if Field.SIZE in line.fields:
            return address - start if 0 <= address - start < record.field(event, Field.SIZE) else None
        type_ = line.stored.type if line.stored else line.statement.type
        mask, size = record.field(event, Field.MASK) if line.mask else -1, max(width_of(type_) // 8, 1)
        if line.fields[end][1] == width_of("ptr"):
            is_inside = 0 <= 8 * (address - start) < bits_of(type_)
            return address - start if is_inside and mask >> (address - start) // size & 1 else None
        for lane in reversed(range(lanes_of(type_))):
            if mask >> lane & 1 and 0 <= (offset := address - lane_of(start, lane, width_of("ptr"))) < size:
                return lane * size + offset
        return None

    def byte(self, event: Event, offset: int) -> int:
        """Of what a load from a tile or tensor, or a store into one, moved."""
        fields = event.line.fields
        if Field.COPY in fields:
            return self.record.copied(event, offset)
        return lane_of(self.record.field(event, Field.VALUE), 0 if Field.SIZE in fields else offset, 8)


def is_global(launch: Launch, address: int) -> bool:
    return any(0 <= address - start < size for start, size in launch.buffers)
