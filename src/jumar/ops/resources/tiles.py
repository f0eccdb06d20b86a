"""Placing tiles in on-chip memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from jumar.base.chip import ALIGNMENT, CAPACITY
from jumar.base.enums import CoreKind, MemorySpace
from jumar.base.errors import InvalidTile, InvalidType, OutOfRange
from jumar.ir.builder import current
from jumar.ir.expr import as_index
from jumar.ir.sites import Allocation
from jumar.ir.values import Tile, TileField, TileType
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.resources.tile_types import check_declarable


@op("Resources")
def make_tile(tile_type: TileType, /, *, addr: int) -> Tile:
    """A tile at byte `addr` of its memory. Nothing locks it: order its uses with `pl.system`."""
    checks.refuse_bool(addr, "addr")
    address = checks.constant_integer(addr, "addr", 0)
    return place(checked_type(tile_type, "tile_type"), address, declared_name())


def checked_type(value: object, parameter: str) -> TileType:
    if not isinstance(value, TileType):
        raise InvalidType(f"{checks.subject(parameter)} must be a pl.TileType, got {checks.describe(value)}")
    return value


def declared_name() -> str:
    call, names = current().call, current().assigned_names
    starts = [(place.file, place.line, place.column) for place in (call.location, *call.location.callers)]
    known = [*call.targets, *(names[start] for start in starts if start in names)]
    return known[0] if known else f"the {call.op} of line {call.location.line}"


def is_own(tile_type: TileType) -> bool:
    """Whether the memory is that of the core being compiled. Either core may name the other's tiles."""
    return (tile_type.target_memory is MemorySpace.Vec) == (current().core is CoreKind.VECTOR)


def place(tile_type: TileType, address: int, name: str, mutex_ids: Iterable[int] = ()) -> Tile:
    builder = current()
    check_declarable(tile_type, name)
    _check_place(tile_type, address, name)
    ids = tuple(mutex_ids)
    tile = replace(builder.new_tile(tile_type, address, ids), declared_at=frozenset([builder.call.location]))
    if builder.loop_depth:
        reset_valid_shape(tile)
    if is_own(tile_type):
        where = builder.call.location
        builder.tables.allocations.append(
            Allocation(name, builder.core, tile_type.space, address, tile_type.size, tile_type, ids, where)
        )
    return tile


def reset_valid_shape(tile: Tile) -> None:
    """A declaration in a loop gives a fresh tile each time round."""
    declared = tile.type.valid_shape or tile.shape
    for field, size, full in zip((TileField.ROWS, TileField.COLUMNS), declared, tile.shape, strict=True):
        current().assign(tile.field(field), as_index(full if size < 0 else size))


def _check_place(tile_type: TileType, address: int, name: str) -> None:
    space, memory = tile_type.space, tile_type.target_memory.name
    alignment = ALIGNMENT.get(space, 1)
    if address % alignment:
        raise InvalidTile(
            f"{name}: address {address:#x} in {memory} memory is not aligned to {alignment} bytes",
            hint=f"use {address + -address % alignment:#x}",
        )
    if address + tile_type.size > CAPACITY[space]:
        raise OutOfRange(
            f"{name}: {tile_type.size} bytes at {address:#x} end outside {memory} memory ({space.name}), "
            f"which has {CAPACITY[space]} bytes",
            hint="use a lower address or a smaller tile",
        )
