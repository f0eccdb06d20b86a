"""The places in a kernel's text where a sync can stand."""

from __future__ import annotations

from typing import Literal, NamedTuple

from jumar.base.enums import CoreKind
from jumar.base.locations import Location

Side = Literal["before", "after"]
Way = Literal["then", "otherwise"]


class Point(NamedTuple):
    """One side of a statement, or one way of a branch. All the inlined copies of a helper's share it."""

    side: Side | Way
    statement: Location  # with no caller


class Mark(NamedTuple):
    """One copy of a point in one core's program, which tells the recorder whenever it passes."""

    site: int
    core: CoreKind
    point: Point
