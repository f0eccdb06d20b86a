"""Elements of tiles that an option names. A name stands for every tile that the kernel binds to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from jumar.base.dtypes import INT64
from jumar.emit import Emitter, Value
from jumar.emit.tiles import FRACTAL_LINES
from jumar.ir.builder import current
from jumar.ir.expr import Slot
from jumar.ir.records import POISON_BYTE, FrameSlot
from jumar.ir.sites import HookCall
from jumar.ir.values import Tile, TileField, TileType
from jumar.ops.transfer import pitch
from jumar.probes import elements, session
from jumar.probes.elements import Element, Request
from jumar.probes.trail.history import History
from jumar.probes.trail.record import Event, Launch


@dataclass(frozen=True)
class Binding:
    name: str
    type: TileType

    def __call__(self, call: HookCall) -> None:
        session.current().notes[Binding][(self, *call.values)] = None


def add_binding(name: str, tile: Tile) -> None:
    builder, binding = current(), Binding(name, tile.type)
    builder.tables.probed.setdefault(Binding, set()).add(binding)
    words = Slot(INT64, FrameSlot.BLOCK), tile.field(TileField.ADDRESS), pitch.declared(tile)
    builder.inline(_bind, *words, binding=binding)


def _bind(e: Emitter, block: Value, offset: Value, lines: Value, *, binding: Binding) -> None:
    e.hook(binding, block, e.memory(binding.type.space).address + offset, lines)


def shape_of(tile: TileType) -> tuple[int, ...]:
    return tile.extents or tile.shape


class Write(NamedTuple):
    """All that one op did to the element. A code holds its bytes."""

    element: Element
    store: Event  # the last
    code: int
    old: int | None


def writes(
    history: History, launch: Launch, request: Request, bound: dict[tuple[Binding, int, int, int], None]
) -> list[Write]:
    found: dict[tuple[Event, int], Write] = {}
    for binding, block, address, declared in bound:
        if binding.name == request.name_in(launch.kernel) and request.fits(shape_of(binding.type)):
            index = request.index_in(shape_of(binding.type), launch.kernel)
            stores = sorted(
                _stores(history, launch, binding, index, block, address, declared),
                key=lambda pair: (pair[0].time, pair[0].line.index),
            )
            code: int | None = None
            for _, run in groupby(stores, lambda pair: history.op(pair[0].time)):
                old = code
                for store, element in run:
                    code = _after(history, store, element, code)
                found.setdefault((store, element.bit), Write(element, store, code or 0, old))
    return sorted(found.values(), key=lambda each: each.store.time)


def _stores(
    history: History,
    launch: Launch,
    binding: Binding,
    index: tuple[int, ...],
    block: int,
    address: int,
    declared: int,
) -> Iterator[tuple[Event, Element]]:
    """Where an element of a fractal tile lies depends on the pitch that each op writes the tile with."""
    record, tile = history.record, binding.type
    pitches = {
        declared,
        *range(FRACTAL_LINES, declared, FRACTAL_LINES),
        *range(FRACTAL_LINES + 1, declared + 2, FRACTAL_LINES),
    }
    places = {each: elements.of_tile(binding.name, tile, address, each, index) for each in pitches}
    begin = record.time_before(next(each for each in launch.starts if each.block == block).position)
    for element in set(places.values()):
        for store in record.stores(element.address, element.dtype.size, None, begin):
            touches = any(
                history.offset_in(store, element.address + n) is not None for n in range(element.dtype.size)
            )
            if touches and history.core(store.time).block == block:
                operands = history.instruction(store.time).tiles
                used = next(
                    (each.pitch for each in operands if (each.address, each.type) == (address, tile)),
                    declared,
                )
                if places.get(used, places[declared]) == element:
                    yield store, element


def _after(history: History, store: Event, element: Element, code: int | None) -> int:
    data = bytearray(
        [POISON_BYTE] * element.dtype.size if code is None else code.to_bytes(element.dtype.size, "little")
    )
    for number in range(len(data)):
        if (offset := history.offset_in(store, element.address + number)) is not None:
            data[number] = history.byte(store, offset)
    return int.from_bytes(data, "little")
