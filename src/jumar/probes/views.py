"""A kernel's values as Python objects. At compile time each becomes words to pass, and a reader of those."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, singledispatchmethod
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from jumar.base.chip import CAPACITY
from jumar.base.dtypes import BOOL, DataType
from jumar.base.enums import Layout, Space
from jumar.emit import Emitter, Value
from jumar.emit.formats import decode
from jumar.ir.expr import Expr
from jumar.ir.values import Composite, Ptr, Tensor, Tile, TileField, TileType, family_of
from jumar.ops.debug.arrays import Place, as_numbers, gather, host_bytes, tensor_offsets, tile_offsets
from jumar.ops.resources.convolution_tiles import valid_extents
from jumar.ops.resources.groups import TileGroup
from jumar.ops.resources.structs import ArrayKind, Kind, Stored, like
from jumar.ops.transfer import pitch
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.values import AddressRegister, Register, TilePointer, lanes_of
from jumar.probes import session

Words = Iterator[int]
Reader = Callable[[Words], Any]

_MOST_ITEMS = 2048  # of an array of scalars, or a group
_MOST_GATHERED = 1 << 26


@dataclass(frozen=True)
class Unavailable:
    reason: str

    def __repr__(self) -> str:
        return f"<not available: {self.reason}>"


def words_of(e: Emitter, items: Sequence[Value | Space]) -> list[Value]:
    """A memory passes its host address, and a vector that of a copy."""
    return [e.memory(item).address if isinstance(item, Space) else _word(e, item) for item in items]


def _word(e: Emitter, value: Value) -> Value:
    if not value.lanes:
        return value.to_word()
    copy = e.scratch(value.lanes * value.dtype.size)
    copy.store(value)
    return copy.address


def from_word(word: int, dtype: DataType, lanes: int = 0) -> Any:
    """What `words_of` passed."""
    if lanes:
        return as_numbers(host_bytes(word, lanes * dtype.size).view(f"u{dtype.size}").copy(), dtype)
    return bool(word) if dtype is BOOL else decode(word, dtype)


class Views:
    """Call the readers in the order in which they were made, on the words of `items`."""

    def __init__(self) -> None:
        self.items: list[Expr | Space] = []

    @singledispatchmethod
    def reader(self, value: Any) -> Reader:
        if hasattr(value, "first") and isinstance(value.first, Expr):  # an array in a tiling class
            return self.reader([value[index] for index in range(len(value))])
        shown = Unavailable(f"a {type(value).__name__}") if isinstance(value, Composite) else value
        return lambda _words: shown

    @reader.register(Expr)
    def _expression(self, value: Expr) -> Reader:
        self.items.append(value)
        return lambda words: from_word(next(words), value.dtype, value.lanes)

    @reader.register(list)
    @reader.register(tuple)
    def _sequence(self, value: Sequence[Any]) -> Reader:
        if names := getattr(value, "names", None):
            return self.reader(SimpleNamespace(**dict(zip(names, value, strict=True))))
        readers = [self.reader(item) for item in value]
        return lambda words: like(value, [read(words) for read in readers])

    @reader.register(SimpleNamespace)
    def _namespace(self, value: SimpleNamespace) -> Reader:
        readers = {name: self.reader(item) for name, item in vars(value).items()}
        return lambda words: SimpleNamespace(**{name: read(words) for name, read in readers.items()})

    @reader.register(Stored)
    def _stored(self, value: Stored) -> Reader:
        if len(value.kind.dtypes) > _MOST_ITEMS:
            return self.reader(Unavailable(f"more than {_MOST_ITEMS} scalars"))
        return self.reader(_nested(value.kind, iter(value.elements())))

    @reader.register(Tile)
    def _tile(self, tile: Tile) -> Reader:
        sizes = valid_extents(tile) if tile.type.extents else [pitch.as_written(tile), *tile.valid_shape]
        self.items += [tile.space, tile.field(TileField.ADDRESS), *sizes]
        return partial(_read_image if tile.type.extents else _read_tile, tile.type)

    @reader.register(TileGroup)
    def _group(self, group: TileGroup) -> Reader:
        return self.reader(tiles_of(group))

    @reader.register(Tensor)
    def _tensor(self, tensor: Tensor) -> Reader:
        self.items += tensor.leaves
        return partial(_read_tensor, tensor.dtype, tensor.layout, tensor.rank)

    @reader.register(Ptr)
    def _pointer(self, pointer: Ptr) -> Reader:
        self.items += pointer.leaves
        return partial(_read_pointer, pointer.dtype)

    @reader.register(TilePointer)
    def _tile_pointer(self, pointer: TilePointer) -> Reader:
        tile = pointer.argument.tile
        self.items += [Space.UB, tile.field(TileField.ADDRESS), pointer.address]
        return partial(_read_tile_pointer, tile.type, self.reader(tile))

    @reader.register(Register)
    def _register(self, register: Register) -> Reader:
        return self.reader(register.value)

    @reader.register(AddressRegister)
    def _address_register(self, register: AddressRegister) -> Reader:
        return self.reader(register.offset)

    @reader.register(Mask)
    def _mask(self, mask: Mask) -> Reader:
        return self.reader(mask.at(lanes_of(mask.dtype)))


def tiles_of(group: TileGroup) -> list[Tile]:
    handles = (group.first + index * len(TileField) for index in range(min(group.depth, _MOST_ITEMS)))
    return [Tile(group.type, group.descriptors, handle, family_of(group.type)) for handle in handles]


def _nested(kind: Kind, elements: Iterator[Expr]) -> Any:
    if isinstance(kind, DataType):
        return next(elements)
    if isinstance(kind, ArrayKind):
        return [_nested(kind.item, elements) for _ in range(kind.length)]
    return SimpleNamespace(**{name: _nested(field, elements) for name, field in kind.fields})


def _on_chip(space: Space, memory: int, offset: int) -> Place:
    return Place(memory + offset, memory, memory + CAPACITY[space])


def _indices(sizes: Sequence[int]) -> Sequence[Any]:
    return np.ix_(*map(np.arange, sizes))


def _read_tile(tile: TileType, words: Words) -> Any:
    memory, offset, lines, *valid = islice(words, 5)
    offsets = tile_offsets(tile, lines, *_indices(valid))
    return gather(offsets, tile.dtype, _on_chip(tile.space, memory, offset))


def _read_image(tile: TileType, words: Words) -> Any:
    """A convolution tile is packed to its valid sizes."""
    memory, offset, *valid = islice(words, 2 + len(tile.extents))
    offsets = np.arange(math.prod(valid)).reshape(valid)
    return gather(offsets, tile.dtype, _on_chip(tile.space, memory, offset))


def _read_tile_pointer(tile: TileType, read_whole: Reader, words: Words) -> Any:
    """One that has been moved shows the elements from there to the end of the tile."""
    memory, start, address = islice(words, 3)
    whole = read_whole(words)
    if address == start:
        return whole
    count = min(max(start + tile.size - address, 0), CAPACITY[Space.UB]) * 8 // tile.dtype.bits
    return gather(np.arange(count), tile.dtype, _on_chip(Space.UB, memory, address))


def _read_tensor(dtype: DataType, layout: Layout, rank: int, words: Words) -> Any:
    buffer, address, *sizes = islice(words, 2 + 2 * rank)
    shape = [max(size, 0) for size in sizes[:rank]]
    return _in_global_memory(dtype, layout, shape, sizes[rank:], session.current().place(buffer, address))


def _read_pointer(dtype: DataType, words: Words) -> Any:
    """The elements from there to the end of the argument's storage."""
    place = session.current().place(*islice(words, 2))
    count = (place.high - place.address) * 8 // dtype.bits if place.low <= place.address <= place.high else 0
    return _in_global_memory(dtype, Layout.ND, [count], [1], place)


def _in_global_memory(
    dtype: DataType, layout: Layout, shape: list[int], strides: list[int], place: Place
) -> Any:
    if not place.address:
        return None
    count = math.prod(shape)
    dense = strides == [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    inside = place.low <= place.address <= place.high - count * dtype.size
    if dense and inside and layout is not Layout.NZ and dtype.bits >= 8:  # no offsets, at any size
        codes = host_bytes(place.address, count * dtype.size).view(f"u{dtype.size}")
        return as_numbers(codes.reshape(shape).copy(), dtype)
    if max([count, *shape]) > _MOST_GATHERED:
        return Unavailable(f"a view of shape {shape} is too large to rearrange")
    return gather(tensor_offsets(dtype, layout, shape, strides, _indices(shape)), dtype, place)
