"""Loads and stores through a register of indices."""

from __future__ import annotations

from typing import Any

from jumar.base.chip import REGISTER_BYTES
from jumar.base.dtypes import INT32, INT64, UINT32, DataType, integer_type
from jumar.base.errors import InvalidArgument
from jumar.emit import Value
from jumar.ir.expr import Apply, Expr
from jumar.ir.marks import Use
from jumar.ir.traits import Trait
from jumar.ops.vf.aligned import active_blocks, load_blocks
from jumar.ops.vf.distributions import BLOCKS
from jumar.ops.vf.enums import DataCopyMode
from jumar.ops.vf.log import Log, narrowed
from jumar.ops.vf.memory import FAMILY, access, pointer
from jumar.ops.vf.operands import (
    INTEGERS,
    as_wide,
    compute,
    element_type,
    mask,
    new_register,
    option,
    register,
    vf_op,
)
from jumar.ops.vf.plan import Kind, Point
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.values import Register, TilePointer

_INDEX_BITS = {1: (16,), 2: (16,), 4: (32,), 8: (32, 64)}  # by the size of an element
_FAR = 1 << 24  # an index beyond UB, whose address still fits an INT32


def _indices(index: Register, widths: tuple[int, ...]) -> Register:
    return register(index, "index", {integer_type(bits, signed=False) for bits in widths})


def _addresses(place: TilePointer, index: Register, lanes: int, size: int) -> Expr:
    def scaled(start: Value, indices: Value) -> Value:
        first = indices.bits().part(0, lanes)
        near = first.min(_FAR) if first.dtype.bits > 16 else first
        return near.cast(INT32) * size + narrowed(start)

    return Apply(INT32, scaled, (place.address, index.value), lanes)


def _picked(source: Any, offsets: Value, element: DataType) -> Value:
    """CPUs gather only wide elements, and LLVM would unroll the loop for the others."""
    f = offsets.function
    if element.bits >= 32 and f.target.has("avx512f"):
        return source.gather(element, offsets)
    places, found = f.scratch(INT32.size * offsets.lanes), f.scratch(element.size * offsets.lanes)
    places.store(offsets)
    with f.loop(0, offsets.lanes) as lane:
        offset = (places + lane * INT32.size).load(INT32).cast(INT64)
        (found + lane * element.size).store((source + offset).load(element))
    return found.load(element, offsets.lanes)


@vf_op(FAMILY, traits=Trait.INDEXED)
def gather(
    src: TilePointer | Register,
    index: Register,
    preg: Mask | None = None,
    /,
    *,
    data_copy_mode: DataCopyMode | None = None,
    dtype: DataType | None = None,
) -> Register:
    """Each active lane gets element `index` of a tile. One that is narrower than its index gets zeros on top.

    With DATA_BLOCK_LOAD, the first eight indices are the byte offsets of 32-byte blocks. From a register
    it takes no mask, and indices wrap around.
    """
    if isinstance(src, Register):
        if preg is not None or data_copy_mode is not None:
            raise InvalidArgument("vf.gather from a register takes neither a mask nor a data_copy_mode")
        return compute(
            src.dtype, _from_register, src, as_wide(register(index, "index", INTEGERS), "index", src)
        )
    place = pointer(src, "src")
    size = place.dtype.size
    if option(data_copy_mode, "data_copy_mode", DataCopyMode.NORM) is not DataCopyMode.NORM:
        starts = _addresses(place, _indices(index, (32,)), BLOCKS, 1)
        return load_blocks(place, element_type(dtype, place.dtype), starts, active_blocks(mask(preg)))
    indices = _indices(index, (16, 32) if size == 2 else _INDEX_BITS[size])
    holder = integer_type(max(8 * size, indices.dtype.bits))
    lanes = REGISTER_BYTES // holder.size

    def body(log: Log, point: Point, addresses: Value, active: Value) -> Value:
        found = _picked(log.memory, log.pieces(point, addresses, active), integer_type(8 * size))
        return active.select(found.cast(holder), 0)

    widened = integer_type(16, signed=place.dtype.signed) if size == 1 else place.dtype
    result = new_register(element_type(dtype, widened))
    operands = _addresses(place, indices, lanes, size), mask(preg).at(lanes)
    access(Kind.LOAD, place, body, *operands, results=[result.value], piece=size, pieces=lanes)
    return result


def _from_register(data: Value, indices: Value) -> Value:
    table = data.function.scratch(REGISTER_BYTES)
    table.store(data)
    offsets = (indices.bits().cast(UINT32) % data.lanes).cast(INT32) * data.dtype.size
    return _picked(table, offsets, data.bits().dtype)


@vf_op(FAMILY, traits=Trait.INDEXED)
def scatter(tile: TilePointer, src: Register, index: Register, preg: Mask, /) -> None:
    """Stores each active lane at element `index` of the tile. Of 8-bit lanes it takes the even ones."""
    place, source = pointer(tile), register(src, "src")
    size = source.dtype.size
    lanes, element = REGISTER_BYTES // max(2, size), integer_type(8 * size)

    def body(log: Log, point: Point, addresses: Value, active: Value, data: Value) -> None:
        e = log.e
        e.use(active, Use.INDEX)
        places, values = e.scratch(INT32.size * lanes), e.scratch(REGISTER_BYTES)
        places.store(log.pieces(point, addresses, active))
        values.store(data)
        with e.loop(0, lanes) as lane:
            offset = (places + lane * INT32.size).load(INT32).cast(INT64)
            (log.memory + offset).store((values + lane * max(2, size)).load(element))

    addresses = _addresses(place, _indices(index, _INDEX_BITS[size]), lanes, size)
    access(Kind.STORE, place, body, addresses, mask(preg).at(lanes), source, piece=size, pieces=lanes)
