"""What a run-time branch may choose between. The newest compiler merges only integers of different types."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.errors import InvalidType
from jumar.base.locations import Location
from jumar.ir.expr import Expr
from jumar.ir.values import Tile
from jumar.ops.resources.groups import TileGroup
from jumar.ops.versions import older_only


def check(values: Sequence[object], where: Location) -> None:
    """Of values that could be joined. A Python number is not judged: its type follows its use."""
    types = sorted({str(value.dtype) for value in values if isinstance(value, Expr) and value.dtype.floating})
    tiles = [value for value in values if isinstance(value, Tile)]
    if len(types) > 1:
        what, hint = f"scalars of {' and '.join(types)}", "give them one type with pl.astype"
    elif isinstance(values[0], TileGroup) and any(value is not values[0] for value in values):
        what, hint = "tile groups", "take a tile from each group inside the branch"
    elif any(map(_is_locked, tiles)) and any(not (tile.buffers or tile.mutex_ids) for tile in tiles):
        what, hint = "a tile with mutex ids and one without", "take both from tile groups"
    else:
        return
    older_only(InvalidType, f"a run-time choice between {what}", hint, where)


def _is_locked(tile: Tile) -> bool:
    return bool(tile.buffers and tile.mutex_ids)
