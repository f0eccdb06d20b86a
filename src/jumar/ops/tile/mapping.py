"""The access pattern of most tile ops: one formula for each element of the result's valid shape."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import DataType
from jumar.base.enums import Layout, PipeType
from jumar.emit import Emitter, Region, TileRef, Value
from jumar.emit.prefetch import prefetch_line
from jumar.ir.builder import current
from jumar.ir.expr import Expr
from jumar.ir.records import PIECE_BYTES, Access, CopyFlag, RegionFlag
from jumar.ir.values import Tile
from jumar.ops import formulas, loaded, undefined
from jumar.ops.formulas import Formula
from jumar.ops.tile import placement
from jumar.ops.tile.constraints import scalar_word
from jumar.ops.tile.control import compute_as_set
from jumar.ops.tile.grid import Area, Grid, lanes_for, open_flat, open_grid, row_major

RowReader = Callable[[Value, Value | None], Value]  # (first column, mask of the tail) to a vector
Reader = Callable[[Value], RowReader]  # of a row number
# Opens an operand for an area and a number of lanes.
Pattern = Callable[[Emitter, Any, Area, int], Reader]


# On integers `x - x` and `x ^ x` clear unwritten data, which shows only if x is read once.
_CANCELLING = {formulas.sub, formulas.xor}
_LONG = {formulas.exp, formulas.exp_sub, formulas.log}  # chains of steps that wait for each other
_SIDE_BY_SIDE, _STRETCH_BYTES = 4, 256  # so that the CPU waits for several rows at once


def elements(e: Emitter, tile: TileRef, area: Area, lanes: int) -> Reader:
    return _elements_of(_open_elements(e, tile, area), lanes)


def _open_elements(e: Emitter, tile: TileRef, area: Area, anywhere: Value | None = None) -> Grid:
    placement.check_aligned(e, tile)
    return open_grid(e, row_major(tile), Access.READ, area, anywhere=anywhere)


def _elements_of(grid: Grid, lanes: int) -> Reader:
    return lambda row: lambda column, mask: grid.load(row, column, lanes, mask)


def per_column(e: Emitter, tile: TileRef, area: Area, lanes: int) -> Reader:
    placement.check_aligned(e, tile)
    grid = open_grid(e, tile, Access.READ, area.first_row)
    return lambda _row: lambda column, mask: grid.load(0, column, lanes, mask)


def per_row(e: Emitter, tile: TileRef, area: Area, lanes: int) -> Reader:
    grid = open_grid(e, tile, Access.READ, area.first_column)
    return lambda row: _repeated(grid.load(row).splat(lanes))


def per_row_packed(e: Emitter, tile: TileRef, area: Area, lanes: int) -> Reader:
    """One value for each row, from consecutive elements of a tile of any shape."""
    start = open_flat(e, tile, Access.READ, area.rows)
    return lambda row: _repeated((start + row * tile.dtype.size).load(tile.dtype).splat(lanes))


def per_row_block(e: Emitter, tile: TileRef, area: Area, lanes: int) -> Reader:
    """Each row has a 32-byte block, which repeats along it."""
    start = e.read(tile, Region(0, area.rows * BLOCK_BYTES))
    count = BLOCK_BYTES // tile.dtype.size
    order = [lane % count for lane in range(lanes)]
    return lambda row: _repeated((start + row * BLOCK_BYTES).load(tile.dtype, count).shuffle(order))


@dataclass(frozen=True)
class Uniform:
    """The pattern of a word from `constraints.scalar_word`."""

    dtype: DataType

    def __call__(self, _e: Emitter, word: Value, _area: Area, lanes: int) -> Reader:
        reader = _repeated(word.from_word(self.dtype).splat(lanes))
        return lambda _row: reader


def uniform(value: Any, parameter: str, dtype: DataType) -> tuple[Pattern, Expr]:
    """A scalar argument as a source."""
    return Uniform(dtype), scalar_word(value, parameter, dtype)


def issue_map(
    formula: Formula, out: Tile, *sources: tuple[Pattern, Any], unused: Sequence[Tile] = (), cycles: int = 1
) -> None:
    """`out = formula(*sources)`, each source being a pattern and its operand.

    It locks `unused` too, and takes `cycles` for each register.
    """
    patterns, operands = tuple(pattern for pattern, _ in sources), [operand for _, operand in sources]
    tiles = [tile for tile in (out, *operands, *unused) if isinstance(tile, Tile)]
    cancels = formula in _CANCELLING and operands[0] is operands[1]
    current().issue(
        PipeType.V,
        _map,
        out,
        operands,
        lock=tiles,
        formula=formula,
        patterns=patterns,
        cancels=cancels,
        cycles=cycles,
        are_loaded=tuple(
            pattern is elements and loaded.may_hold_a_load(operand) for pattern, operand in sources
        ),
    )


def _map(
    e: Emitter,
    out: TileRef,
    operands: list[Any],
    *,
    formula: Formula,
    patterns: Sequence[Pattern],
    cancels: bool,
    cycles: int,
    are_loaded: Sequence[bool],
) -> Value:
    out = row_major(out)
    area = Area.valid(out)
    dtypes = [out.dtype, *(operand.dtype for operand in operands if isinstance(operand, TileRef))]
    lanes = _lanes_per_step(formula, out, lanes_for(e, *dtypes))
    if per_row_block in patterns:
        lanes = max(lanes, BLOCK_BYTES // out.dtype.size)
    anywhere = _may_read_anywhere(e, formula, (out, area), operands, patterns) if any(are_loaded) else None
    readers, found = [], []
    for pattern, operand, is_loaded in zip(patterns, operands, are_loaded, strict=True):
        if pattern is elements:
            placement.check_not_ahead(e, (out, area), (operand, area))
            placement.check_covers(e, operand, area)
        elif pattern is per_column:
            with e.when(area.rows > 1):
                placement.check_apart(e, (out, area), (operand, area.first_row))
        if is_loaded and anywhere is not None:
            found.append(_open_elements(e, operand, area, anywhere))
            readers.append(_elements_of(found[-1], lanes))
        else:
            readers.append(pattern(e, operand, area, lanes))
    placement.check_aligned(e, out)
    may_wait = None
    if found and len(found) == sum(isinstance(operand, TileRef) for operand in operands):
        may_wait = functools.reduce(operator.and_, (e.index(grid.is_deferred).ne(0) for grid in found))
    flags = CopyFlag.FILLS if found else RegionFlag.NONE
    target = open_grid(e, out, Access.WRITE, area, flags=flags, anywhere=may_wait)
    moved = found if may_wait is None else [*found, target]
    steps = _joined(area, out, moved) if _lie_alike(out, operands, patterns) else area
    if may_wait is not None:
        steps = _needed_now(steps, target, lanes)
    with _stretches(e, steps, found, target, lanes) as (row, first, count):
        in_row = [reader(row) for reader in readers]

        def step(offset: Value, mask: Value | None) -> None:
            column = first + offset
            for grid in found:  # the CPU's own prefetching starts anew with each far-apart row
                prefetch_line(grid.at(row + 1, column))
            values = [read(column, mask) for read in in_row]
            if not isinstance(patterns[-1], Uniform):
                undefined.check_lanes(e, formula, values[-1], mask)
            result = compute_as_set(e, formula, *(values[:1] * 2 if cancels else values))
            target.store(row, column, result.splat(lanes), mask)

        e.chunks(count, lanes, step)
    return area.cycles(max(dtypes, key=DataType.get_bit), cycles)


def _lanes_per_step(formula: Formula, out: TileRef, lanes: int) -> int:
    """A long chain of arithmetic keeps the CPU busy only beside several others."""
    is_long = formula in _LONG and out.shape[0] > 1 and out.shape[1] % (4 * lanes) == 0
    return (4 if is_long else 2) * lanes


def _may_read_anywhere(
    e: Emitter, formula: Formula, result: placement.Operand, operands: list[Any], patterns: Sequence[Pattern]
) -> Value | None:
    """Whether nothing depends on where the sources are read, or in which order. None if that is never so."""
    out, area = result
    areas: dict[Pattern, Area] = {elements: area, per_column: area.first_row, per_row: area.first_column}
    tiles = [(tile, how) for tile, how in zip(operands, patterns, strict=True) if isinstance(tile, TileRef)]
    if e.tables.has_breakpoints or undefined.can_be_undefined(formula, out.dtype):
        return None
    if any(pattern not in areas or tile.dtype.bits < 8 for tile, pattern in [*tiles, (out, elements)]):
        return None
    may = area.columns <= out.shape[1]
    for tile, pattern in tiles:
        is_down = pattern is per_row and tile.type.layout is Layout.DN
        source = tile, areas[pattern].transposed if is_down else areas[pattern]
        may &= placement.allows_any_order(result, source, is_elementwise=pattern is elements)
    return may


@contextmanager
def _stretches(
    e: Emitter, area: Area, found: Sequence[Grid], target: Grid, lanes: int
) -> Iterator[tuple[Value, Value, Value]]:
    """Loops over a row, a first column and a count. Far-apart rows in global memory go side by side."""
    rows = (area.columns > 0).select(area.rows, 0)
    if not found:
        with e.loop(0, rows) as row:
            yield row, e.index(0), area.columns
        return
    is_far = functools.reduce(operator.or_, (e.index(grid.is_deferred) for grid in found)) & (rows > 1)
    if target.streams is not None:
        is_far &= ~target.streams  # several streams at once are slow to write
    band = is_far.select(_SIDE_BY_SIDE, 1)
    width = is_far.select(max(lanes, _STRETCH_BYTES // found[0].dtype.size), area.columns)
    with (
        e.loop(0, rows, band) as top,
        e.loop(0, area.columns, width) as first,
        e.loop(top, (top + band).min(rows)) as row,
    ):
        yield row, first, (area.columns - first).min(width)


def _lie_alike(out: TileRef, operands: list[Any], patterns: Sequence[Pattern]) -> bool:
    return all(
        isinstance(pattern, Uniform) or (pattern is elements and row_major(operand).shape[1] == out.shape[1])
        for pattern, operand in zip(patterns, operands, strict=True)
    )


def _joined(area: Area, out: TileRef, moved: Sequence[Grid]) -> Area:
    """Rows with no gap between them are one long row."""
    dense = area.columns.eq(out.shape[1])
    for grid in moved:
        dense &= (area.columns * grid.dtype.size).eq(grid.pitch)
    return Area(dense.select(1, area.rows), dense.select(area.rows * area.columns, area.columns))


def _needed_now(area: Area, target: Grid, lanes: int) -> Area:
    """Of a deferred result, the first piece."""
    waits = area.rows.of(target.is_deferred).ne(0)
    piece = area.columns.min(max(lanes, PIECE_BYTES // target.dtype.size))
    return Area(waits.select(1, area.rows), waits.select(piece, area.columns))


def _repeated(value: Value) -> RowReader:
    return lambda _column, _mask: value
