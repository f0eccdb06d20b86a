"""Which UB tiles a kernel loads into, so that their readers can be made to find the rows in global memory.

It decides only speed: for any other reader, the machine makes the copy.
"""

from __future__ import annotations

from jumar.base.locations import Location
from jumar.ir.builder import current
from jumar.ir.values import Tile

LEAST_MACHINE_COPY = 2048  # bytes of whole lines. An op copies fewer itself


class _Declarations(set[Location]):
    pass


def note_load(tile: Tile) -> None:
    if tile.type.size >= LEAST_MACHINE_COPY:
        current().state(_Declarations).update(tile.declared_at or ())


def may_hold_a_load(tile: Tile) -> bool:
    """Judging by the loads that come earlier in the kernel's text."""
    is_large = tile.type.size >= LEAST_MACHINE_COPY
    return is_large and not current().state(_Declarations).isdisjoint(tile.declared_at or ())
