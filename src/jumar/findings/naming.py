"""Says, in the user's terms, what the machine's numbers stand for."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from jumar.base.dtypes import DataType
from jumar.base.enums import CoreKind, Layout, PipeType, Space
from jumar.base.locations import Location
from jumar.findings.edits import Edit, Remedy, remedy
from jumar.findings.finding import SourceLine, counted
from jumar.ir.outcome import Bytes, Place, Touch
from jumar.ir.records import Access
from jumar.ir.sites import Allocation, Operand, Site, Tables
from jumar.ir.traits import Trait

VERBS = {
    Access.READ: "reads",
    Access.WRITE: "writes",
    Access.UPDATE: "updates",
    Access.ATOMIC: "atomically updates",
}


@dataclass(frozen=True)
class Argument:
    """The kernel argument that a buffer belongs to. Strides count elements."""

    name: str
    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    dtype: DataType | None
    storage: int | None = None  # where the buffer starts, if that is before `address`

    def index_of(self, byte: int) -> list[int] | None:
        """The element that holds this byte of the buffer, if any does."""
        if self.dtype is None:
            return None
        ahead = 0 if self.storage is None else self.address - self.storage
        rest, index = (byte - ahead) // self.dtype.size, [0] * len(self.shape)
        for axis in sorted(range(len(index)), key=lambda axis: -self.strides[axis]):
            if self.shape[axis] > 1 and self.strides[axis] > 0:
                index[axis], rest = divmod(rest, self.strides[axis])
        inside = all(0 <= position < size for position, size in zip(index, self.shape, strict=True))
        return index if inside and rest == 0 else None


def core_kind(place: Place) -> CoreKind:
    return CoreKind.CUBE if place.core.startswith("AIC") else CoreKind.VECTOR


def end_of(region: Bytes) -> int:
    """One past the region's last byte."""
    levels = zip(region.counts, region.strides, strict=True)
    return region.start + region.run + sum((count - 1) * stride for count, stride in levels)


def span(noun: str, first: int, last: int) -> str:
    return f"{noun} {first}" if first == last else f"{noun}s {first}-{last}"


def memory_name(space: Space) -> str:
    return {Space.SCALE_LEFT: "ScaleLeft", Space.SCALE_RIGHT: "ScaleRight"}.get(space, space.name)


def outermost(location: Location) -> Location:
    """The line of the kernel itself that leads here."""
    return [location, *location.callers][-1]


def free_id(taken: set[int | None], count: int) -> int | None:
    """None among `taken` stands for ids that are computed at run time, and those are mostly low ones."""
    return (max if None in taken else min)((id for id in range(count) if id not in taken), default=None)


class Names:
    """The tables of one launch."""

    def __init__(
        self, kernel: str, tables: Tables, arguments: Sequence[Argument] | Callable[[], Sequence[Argument]]
    ) -> None:
        self.kernel = kernel
        self.tables = tables
        self._arguments = arguments
        self.notes: dict[Hashable, Any] = {}  # what several findings need, and is slow to work out

    @functools.cached_property
    def arguments(self) -> Sequence[Argument]:
        return self._arguments() if callable(self._arguments) else self._arguments

    def site(self, place: Place) -> Site:
        return self.tables.sites[place.site]

    def op(self, place: Place) -> str:
        return self.site(place).op.removeprefix("system.")

    def line(self, place: Place) -> str:
        return self.line_at(self.site(place).location)

    def line_at(self, location: Location) -> str:
        """Such as "line 12", with the file's name if that is not the kernel's own."""
        if location.file != outermost(self.tables.sites[0].location).file:
            return f"line {location.line} of {os.path.basename(location.file)}"
        return f"line {location.line}"

    def statement(self, place: Place) -> Location:
        """Where a sync can stand for this access: at the call of the vector function, if it is in one."""
        location = self.site(place).location
        return next((call for call in reversed(location.callers) if call in self._issued_on_v), location)

    @functools.cached_property
    def _issued_on_v(self) -> set[Location]:
        return {site.location for site in self.tables.sites.entries if site.pipe is PipeType.V}

    def remedy(self, *parts: str | Edit | Remedy) -> Remedy:
        return remedy(*parts, line_at=self.line_at)

    def call(self, place: Place) -> str:
        return f"{self.op(place)} on {self.line(place)}"

    def source(self, place: Place, note: str = "") -> SourceLine:
        return SourceLine.at(self.site(place).location, place.core, place.pipe.name, note)

    def touching(self, touch: Touch) -> SourceLine:
        return self.source(touch.place, f"{VERBS[touch.access]} {self.name(touch)}")

    def operand(self, touch: Touch) -> Operand | None:
        operands = self.site(touch.place).operands
        return operands[touch.operand] if 0 <= touch.operand < len(operands) else None

    def argument(self, region: Bytes) -> Argument | None:
        is_known = region.space is Space.GM and 0 <= region.owner < len(self.arguments)
        return self.arguments[region.owner] if is_known else None

    def fills_output(self, place: Place) -> bool:
        return Trait.FILLS_OUTPUT in self.site(place).traits

    def is_staging(self, touch: Touch) -> bool:
        """Whether this is init_output's use of UB, which no line of the kernel shows."""
        return touch.region.space is Space.UB and self.fills_output(touch.place)

    def name(self, touch: Touch) -> str:
        if self.is_staging(touch):
            return "init_output's buffer"
        operand = self.operand(touch)
        if operand is None or touch.region.space is Space.SSBUF:
            return memory_name(touch.region.space)
        return operand.name if operand.name.startswith("the ") else f"`{operand.name}`"

    def declared(self, operand: Operand) -> list[Allocation]:
        """The tiles that the operand is known to be one of."""
        return [tile for tile in self.tables.allocations if tile.location in (operand.declared_at or ())]

    def allocation(self, touch: Touch) -> Allocation | None:
        """The declared tile that the access starts in: of several, the one most like its operand."""
        operand, region = self.operand(touch), touch.region
        if operand is None or operand.tile_type is None or self.is_staging(touch):
            return None
        holders = [
            tile
            for tile in self.declared(operand) or self.tables.allocations
            if tile.space is region.space and tile.address <= region.start < tile.address + tile.size
        ]
        return max(
            holders,
            key=lambda tile: (tile.name == operand.name, tile.tile_type == operand.tile_type, tile.address),
            default=None,
        )

    def extent(self, touch: Touch, start: int, end: int, size: int | None = None) -> str:
        """The bytes from `start` to `end` of the memory that `touch` is in, of which `size` are meant."""
        size = end - start if size is None else size
        space = touch.region.space
        if space is Space.GM:
            amount = f" ({counted(size, 'byte')})" if size > touch.element else ""
            return self._elements(touch, start, end) + amount
        addresses = f"{counted(size, 'byte')} of {memory_name(space)} at {start:#x}-{end - 1:#x}"
        tile = self.allocation(touch)
        if tile is None or end > tile.address + tile.size:
            return addresses
        if tile.tile_type.layout is not Layout.ND:
            return f"{self.name(touch)} ({addresses})"
        pitch = max(1, tile.size // tile.tile_type.shape[0])
        rows = span("row", max(0, start - tile.address) // pitch, (end - 1 - tile.address) // pitch)
        return f"{rows} of {self.name(touch)} ({addresses})"

    def _elements(self, touch: Touch, start: int, end: int) -> str:
        argument = self.argument(touch.region)
        if argument is None:
            return f"{span('byte', start, end - 1)} of {self.name(touch)}"
        first, last, name = argument.index_of(start), argument.index_of(end - 1), argument.name
        if first is None or last is None:
            return f"{span('byte', start, end - 1)} of the storage of `{name}`"
        if first == last:
            return f"`{name}{first}`"
        if len(first) == 1:
            return f"{span('element', first[0], last[0])} of `{name}`"
        if len(first) == 2 and first[1] == 0 and last[1] == argument.shape[1] - 1:
            return f"{span('row', first[0], last[0])} of `{name}`"
        return f"`{name}{first}` to `{name}{last}`"
