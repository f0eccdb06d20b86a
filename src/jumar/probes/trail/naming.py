"""What the frontend calls as the text binds its names."""

from __future__ import annotations

from jumar.base.dtypes import BOOL
from jumar.base.locations import Location
from jumar.ir.builder import current
from jumar.ir.expr import Var
from jumar.ir.values import Tile
from jumar.ops.resources.groups import TileGroup
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.values import Register, TilePointer
from jumar.probes.trail import tiles
from jumar.probes.trail.notes import Name, Notes
from jumar.probes.views import tiles_of


def begin() -> None:
    current().tables.probed.setdefault(Notes, Notes()).builders.append(current())


def name_tile(name: str, value: object) -> None:
    builder = current()
    value = value.argument.tile if isinstance(value, TilePointer) else value
    if name in builder.settings.probes.watches | builder.settings.probes.questions:
        for tile in tiles_of(value) if isinstance(value, TileGroup) else [value]:
            if isinstance(tile, Tile):
                with builder.aside():
                    tiles.add_binding(name, tile)


def name_value(name: str, value: object, location: Location) -> None:
    """The first name counts. A mask has one only if it is the plain result of a comparison."""
    if isinstance(value, Mask) and len(value.parts) == 1 and value.parts[0].source.dtype is BOOL:
        value = value.parts[0].source
    value = value.value if isinstance(value, Register) else value
    if isinstance(value, Var) and not value.mutable:
        current().tables.probed[Notes].names.setdefault(value, Name(name, value.dtype, location))
