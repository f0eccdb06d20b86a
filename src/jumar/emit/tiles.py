"""Where a matrix's elements lie in its bytes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

from jumar.base.dtypes import UINT16, DataType
from jumar.base.enums import Layout
from jumar.base.layouts import FRACTAL_LINES, block_elements
from jumar.emit.operands import Region, TileRef
from jumar.emit.value import Number, Value
from jumar.ir.expr import Expr
from jumar.ir.values import TileType

ACCUMULATOR_FRACTAL = 1024  # bytes: 16 by 16 elements of 32 bits
SCALE_LAYOUTS = (Layout.ZZ, Layout.NN)
_BY_COLUMNS = (Layout.DN, Layout.ZN, Layout.ZZ)

Count = TypeVar("Count", int, Value, Expr)
Item = TypeVar("Item")


def aligned(count: Count, multiple: int) -> Count:
    return (count + (multiple - 1)) // multiple * multiple


def bytes_of(count: Count, dtype: DataType) -> Count:
    """The bytes that `count` elements take."""
    return (count * dtype.bits + 7) // 8 if dtype.bits < 8 else count * dtype.size


def byte_offset(index: Count, dtype: DataType) -> Count:
    """The byte that holds an element. Counting in bits would wrap a far offset back into range."""
    return index // (8 // dtype.bits) if dtype.bits < 8 else index * dtype.size


def along_lines(layout: Layout, row: Item, column: Item) -> tuple[Item, Item]:
    """What belongs to rows and to columns, as what belongs to lines and to positions in a line."""
    return (column, row) if layout in _BY_COLUMNS else (row, column)


def strip_of(tile_type: TileType) -> int:
    """The width of the tile's fractals, in elements of a line; 0 for ND and DN."""
    if tile_type.layout in (Layout.ND, Layout.DN):
        return 0
    as_accumulator = tile_type.fractal == ACCUMULATOR_FRACTAL and tile_type.dtype.size == 4
    if tile_type.layout in SCALE_LAYOUTS or as_accumulator:
        return FRACTAL_LINES
    return block_elements(tile_type.dtype)


@dataclass(frozen=True, eq=False)
class Plane:
    """A matrix as lines, which are its rows or its columns. All distances count bytes.

    A flat plane (`strip` 0) keeps each line whole, `stride` after the one before. A fractal plane cuts the
    lines every `strip` elements: it holds the first piece of every line, and `stride` later the second.
    """

    dtype: DataType
    by_columns: bool
    strip: int
    stride: Value
    start: Value
    piece_stride: Value | None = None  # from line to line, if a strip has gaps

    def oriented(self, row: Item, column: Item) -> tuple[Item, Item]:
        """(row, column) as (line, position), and back."""
        return (column, row) if self.by_columns else (row, column)

    @property
    def piece_bytes(self) -> int:
        return self.strip * self.dtype.bits // 8

    @property
    def line_step(self) -> Number:
        return self.piece_bytes or self.stride if self.piece_stride is None else self.piece_stride

    def offset(self, line: Number, position: Number) -> Value:
        line, position = self.start.of(line), self.start.of(position)
        if self.strip:
            outer = position // self.strip * self.stride + line * self.line_step
            position = position % self.strip
        else:
            outer = line * self.stride
        return self.start + outer + (position // 2 if self.dtype.bits < 8 else position * self.dtype.size)

    def from_element(self, row: Number, column: Number) -> Plane:
        """The part that begins there. In a fractal plane, that should be at the start of a strip."""
        return replace(self, start=self.offset(*self.oriented(row, column)))

    def transposed(self) -> Plane:
        return replace(self, by_columns=not self.by_columns)

    def region(self, rows: Number, columns: Number) -> Region:
        """The bytes of the first rows and columns. A strip counts whole."""
        lines, positions = self.oriented(self.start.of(rows), self.start.of(columns))
        if self.strip:
            strips = positions.ceildiv(self.strip)
            return Region(self.start, lines * self.piece_bytes, ((strips, self.stride),))
        return Region(self.start, bytes_of(positions, self.dtype), ((lines, self.stride),))


def line_pitch(tile: TileRef) -> int:
    """Bytes from one row of an ND tile, or one column of a DN tile, to the next."""
    return along_lines(tile.type.layout, *tile.shape)[1] * tile.dtype.bits // 8


def plane_of(tile: TileRef, pitch: Number | None = None) -> Plane:
    """`pitch` is the number of lines in each strip of a fractal tile; by default, as it is declared.

    The elements of a ZZ or NN plane are pairs of scales that follow each other along K.
    """
    index, layout, strip = tile.address.function.index, tile.type.layout, strip_of(tile.type)
    by_columns, dtype, lines = layout in _BY_COLUMNS, tile.dtype, along_lines(layout, *tile.shape)[0]
    if not strip:
        return Plane(dtype, by_columns, 0, index(line_pitch(tile)), index(0))
    if layout in SCALE_LAYOUTS:
        dtype, lines = UINT16, lines // 2
    stride = index(lines if pitch is None else pitch) * (strip * dtype.bits // 8)
    return Plane(dtype, by_columns, strip, stride, index(0))


def in_pairs(layout: Layout, rows: Count, columns: Count) -> tuple[Count, Count]:
    """A shape or place in a tile, in the elements of its plane."""
    if layout is Layout.ZZ:
        return rows, columns // 2
    return (rows // 2, columns) if layout is Layout.NN else (rows, columns)


def footprint(tile: TileRef, rows: Number | None = None, columns: Number | None = None) -> Region:
    """The bytes of the tile's first rows and columns; by default, of its valid shape."""
    height = tile.rows.of(tile.rows if rows is None else rows)
    width = tile.columns.of(tile.columns if columns is None else columns)
    return plane_of(tile).region(*in_pairs(tile.type.layout, height, width))
