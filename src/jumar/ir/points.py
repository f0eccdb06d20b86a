"""The places in a kernel's text where a sync can stand."""

from __future__ import annotations

from typing import Literal, NamedTuple

from jumar.base.enums import CoreKind
from jumar.base.locations import Location

Side = Literal["before", "after"]


class Point(NamedTuple):
    """One side of a statement. All the inlined copies of a helper's statement share it."""

    side: Side
    statement: Location  # with no caller


class Mark(NamedTuple):
    """One copy of a point in one core's program, which tells the recorder whenever it passes."""

    site: int
    core: CoreKind
    point: Point
