"""The memory map of a kernel: its tiles and sync ids, for `jumar check --map` and for the page."""

from __future__ import annotations

from typing import NamedTuple

from jumar.base.chip import CAPACITY
from jumar.base.enums import CoreKind, CrossCoreSyncMode, PipeType, Space
from jumar.base.locations import Location
from jumar.ir.records import Opcode
from jumar.ir.sites import Allocation, SyncUse, Tables


class Stretch(NamedTuple):
    start: int
    size: int
    tile: Allocation | None  # None: free
    description: str


def spaces(tables: Tables, core: CoreKind) -> dict[Space, list[Stretch]]:
    """The tiles and the gaps between them, by address, for each memory that holds a tile."""
    tiles = [tile for tile in dict.fromkeys(tables.allocations) if tile.core is core]
    used = sorted({tile.space for tile in tiles})
    return {space: _stretches(space, [tile for tile in tiles if tile.space is space]) for space in used}


def free_bytes(stretches: list[Stretch]) -> int:
    return sum(stretch.size for stretch in stretches if stretch.tile is None)


def sync_ids(tables: Tables, core: CoreKind) -> list[str]:
    """A line for each kind of id in use."""
    mutexes: set[int | None] = {
        id for tile in tables.allocations if tile.core is core for id in tile.mutex_ids
    }
    ids = {"mutex ids": mutexes}
    for use in tables.sync_uses:
        if use.core is core:
            ids.setdefault(_heading(use), set()).add(use.id)
    lines = []
    for heading, used in ids.items():
        known = [str(id) for id in sorted(id for id in used if id is not None)]
        if used:
            lines.append(f"{heading}: {', '.join(known + ['chosen at run time'] * (None in used))}")
    return lines


def _stretches(space: Space, tiles: list[Allocation]) -> list[Stretch]:
    stretches, reached = [], 0
    for tile in [*sorted(tiles, key=lambda tile: tile.address), None]:
        start = tile.address if tile else CAPACITY[space]
        if start > reached:
            stretches.append(Stretch(reached, start - reached, None, "free"))
        if tile:
            stretches.append(Stretch(start, tile.size, tile, _describe(tile, tiles)))
            reached = max(reached, start + tile.size)
    return stretches


def _describe(tile: Allocation, neighbours: list[Allocation]) -> str:
    kind = tile.tile_type
    parts = [f"{tile.name} {list(kind.shape)} {kind.dtype} {kind.layout.name}", _origin(tile.location)]
    if tile.mutex_ids:
        parts.append(f"mutex {' '.join(map(str, tile.mutex_ids))}")
    aliases = [
        other.name
        for other in neighbours
        if other is not tile
        and other.address < tile.address + tile.size
        and tile.address < other.address + other.size
    ]
    return ", ".join(parts + [f"aliases {' '.join(aliases)}"] * bool(aliases))


def _origin(location: Location) -> str:
    """The kernel's own line first, since all the tiles of a helper share the helper's."""
    *inner, outermost = (place.line for place in (location, *location.callers))
    return f"line {outermost}" + "".join(f" via {line}" for line in reversed(inner))


def _heading(use: SyncUse) -> str:
    if use.opcode is Opcode.SET_FLAG:
        return f"flag ids {use.pipe.name}->{PipeType(use.peer).name}"
    if use.opcode is Opcode.WAIT_FLAG:
        return f"flag ids {PipeType(use.peer).name}->{use.pipe.name}"
    if use.opcode in (Opcode.SET_EVENT, Opcode.WAIT_EVENT):
        action = "set" if use.opcode is Opcode.SET_EVENT else "awaited"
        return f"{CrossCoreSyncMode(use.peer).name} event ids {action}"
    return "mutex ids"
