"""Where marked data stems from. A mark holds the number of its origin, and there are only so many lines."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from jumar.base.enums import Space
from jumar.device.sites import Site
from jumar.device.streams import lock
from jumar.machine.memory import ORIGIN_BITS, MarkKind

if TYPE_CHECKING:
    from jumar.findings import SourceLine

    Line = Site | SourceLine | None  # of the host program, or of a kernel


class Origin(NamedTuple):
    allocated: Site | None = None  # None: the unwritten bytes were on the chip
    first_read: Line = None
    stored: Line = None
    tile: str = ""  # that held them
    is_stale: bool = False
    space: Space = Space.UB  # of that tile


_origins = [Origin()]
_numbers = {Origin(): 0}


def number_of(origin: Origin) -> int:
    if origin not in _numbers:
        with lock:
            _origins.append(origin)
            _numbers.setdefault(origin, len(_origins) - 1)
    return _numbers[origin]


def origin_of(mark: int) -> Origin:
    """A launch that was interrupted leaves numbers that stand for nothing."""
    number = mark & (1 << ORIGIN_BITS) - 1
    return _origins[number if number < len(_origins) else 0]


def kind_of(mark: int) -> MarkKind:
    return MarkKind(mark >> ORIGIN_BITS)


def make_mark(kind: MarkKind, origin: Origin) -> int:
    return kind << ORIGIN_BITS | number_of(origin)


def fresh_mark(site: Site) -> int:
    return make_mark(MarkKind.UNWRITTEN, Origin(site))


def passed_on(mark: int, read: Line, stored: Line) -> Origin:
    """The origin of what is computed from data with this mark."""
    origin = origin_of(mark)
    return origin._replace(first_read=origin.first_read or read, stored=stored)
