"""Opens ND and DN tiles as rows and columns, declaring exactly the elements that an op uses."""

from __future__ import annotations

from dataclasses import dataclass, replace

from jumar.base.chip import REGISTER_BYTES
from jumar.base.dtypes import UINT8, DataType
from jumar.base.enums import Layout
from jumar.emit import Emitter, Number, Pointer, TileRef, Value, tiles
from jumar.emit.streaming import can_stream, stream
from jumar.ir import rates
from jumar.ir.records import Access, CopyFlag, RegionFlag
from jumar.ir.sites import Diagnostic

_SIZE_LIMIT = 1 << 20  # beyond any memory, and small enough that no product of sizes overflows


@dataclass(frozen=True, eq=False)
class Area:
    """The first rows and columns of a tile. `bound` is the shape that they are known to lie in."""

    rows: Value
    columns: Value
    bound: tuple[int, int] = (_SIZE_LIMIT, _SIZE_LIMIT)

    @staticmethod
    def valid(tile: TileRef) -> Area:
        return Area(tile.rows.clamp(0, _SIZE_LIMIT), tile.columns.clamp(0, _SIZE_LIMIT), tile.shape)

    @property
    def first_row(self) -> Area:
        return Area(self.rows.min(1), self.columns, (1, self.bound[1]))

    @property
    def first_column(self) -> Area:
        return Area(self.rows, self.columns.min(1), (self.bound[0], 1))

    @property
    def transposed(self) -> Area:
        return Area(self.columns, self.rows, (self.bound[1], self.bound[0]))

    def cycles(self, dtype: DataType, per_register: int = 1) -> Value:
        registers = self.rows * tiles.bytes_of(self.columns, dtype).ceildiv(REGISTER_BYTES)
        return registers * per_register + rates.VECTOR_START


@dataclass(frozen=True, eq=False)
class Grid:
    """An opened tile. Vectors run along its rows."""

    start: Pointer
    dtype: DataType
    pitch: Number
    is_deferred: Number = 0  # a source lies in global memory; a result needs only its first piece for now
    streams: Value | None = None  # whether a result's whole vectors bypass the host's caches

    def at(self, row: Number, column: Number = 0) -> Pointer:
        index = self.start.function.index
        return self.start + index(row) * self.pitch + tiles.bytes_of(index(column), self.dtype)

    def load(self, row: Number, column: Number = 0, lanes: int = 0, mask: Value | None = None) -> Value:
        if self.dtype.bits > 4:
            return self.at(row, column).load(self.dtype, lanes, mask)
        pairs = self.at(row, column).load(UINT8, lanes // 2, _every_other(mask))
        order = [lane // 2 + lane % 2 * pairs.lanes for lane in range(lanes)]
        return (pairs & 0xF).shuffle(order, pairs >> 4).bitcast(self.dtype)

    def store(self, row: Number, column: Number, value: Value, mask: Value | None = None) -> None:
        if self.dtype.bits == 4:
            low, high = (value.bits().shuffle(range(first, value.lanes, 2)) for first in (0, 1))
            value, mask = low | high << 4, _every_other(mask)
        place = self.at(row, column)
        if self.streams is None or mask is not None or not can_stream(value):
            place.store(value, mask)
        else:
            place.function.branch(self.streams, lambda: stream(place, value), lambda: place.store(value))


def open_grid(
    e: Emitter,
    tile: TileRef,
    access: Access,
    area: Area,
    severity: str = "",
    flags: int = RegionFlag.NONE,
    anywhere: Value | None = None,
) -> Grid:
    """A DN tile must be used one column wide. What is read beyond the tile may be unused, so only warns.

    Where `anywhere` holds, a read of an ND tile may find the rows that a load was to copy, and a write may
    be put off until a store says where its rows go.
    """
    height, width = tile.shape
    if area.bound[0] > height or area.bound[1] > width:
        beyond = ((area.rows > height) | (area.columns > width)) & (area.rows > 0) & (area.columns > 0)
        severity = severity or ("warning" if access is Access.READ else "error")
        e.report_if(beyond, _overrun(tile, access, severity), area.rows, area.columns)
    region = tiles.footprint(tile, area.rows, area.columns)
    if anywhere is not None:
        window = e.access(tile, access, region, flags=flags | CopyFlag.BY_LINES, anywhere=anywhere)
        streams = e.answered(CopyFlag.STREAMS) if access is Access.WRITE else None
        return Grid(window.pointer, tile.dtype, window.strides[0], e.answered(CopyFlag.DEFERRED), streams)
    start = e.open(tile, access, region, flags=flags)
    return Grid(
        start, tile.dtype, tile.dtype.size if tile.type.layout is Layout.DN else tiles.line_pitch(tile)
    )


def open_flat(
    e: Emitter,
    tile: TileRef,
    access: Access,
    count: Value,
    severity: str = "",
    flags: RegionFlag = RegionFlag.NONE,
) -> Pointer:
    """The tile's first `count` elements, whatever its shape."""
    flat = replace(tile, type=replace(tile.type, shape=(1, tile.shape[0] * tile.shape[1]), layout=Layout.ND))
    return open_grid(e, flat, access, Area(e.index(1), count), severity, flags).start


def row_major(tile: TileRef) -> TileRef:
    """A DN tile as the ND tile that has the same bytes."""
    if tile.type.layout is not Layout.DN:
        return tile
    flipped = replace(tile.type, shape=(tile.shape[1], tile.shape[0]), layout=Layout.ND)
    return replace(tile, type=flipped, rows=tile.columns, columns=tile.rows)


def lanes_for(e: Emitter, *dtypes: DataType) -> int:
    """As many as fill a register with the widest type that is computed in, and a whole byte of mask."""
    widest = max(4 if dtype.floating else dtype.size for dtype in dtypes)
    return max(8, e.target.vector_bytes // widest)


def _every_other(mask: Value | None) -> Value | None:
    return None if mask is None else mask.shuffle(range(0, mask.lanes, 2))


def _overrun(tile: TileRef, access: Access, severity: str) -> Diagnostic:
    verb, name = "reads" if access is Access.READ else "writes", f"`{{names[{tile.operand}]}}`"
    return Diagnostic(
        "out-of-bounds",
        severity,
        f"this op {verb} [{{0}}, {{1}}] elements of {name}, which holds {list(tile.shape)}",
        f"declare {name} with a larger shape, or narrow the other operands with pl.set_validshape",
    )
