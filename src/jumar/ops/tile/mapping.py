"""The access pattern of most tile ops: one formula for each element of the result's valid shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import DataType
from jumar.base.enums import PipeType
from jumar.emit import Emitter, Region, TileRef, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr
from jumar.ir.records import Access
from jumar.ir.values import Tile
from jumar.ops import formulas, undefined
from jumar.ops.formulas import Formula
from jumar.ops.tile import placement
from jumar.ops.tile.constraints import scalar_word
from jumar.ops.tile.control import compute_as_set
from jumar.ops.tile.grid import Area, lanes_for, open_flat, open_grid, row_major

RowReader = Callable[[Value, Value | None], Value]  # (first column, mask of the tail) to a vector
Reader = Callable[[Value], RowReader]  # of a row number
# Opens an operand for an area and a number of lanes.
Pattern = Callable[[Emitter, Any, Area, int], Reader]


# On integers `x - x` and `x ^ x` clear unwritten data, which shows only if x is read once.
_CANCELLING = {formulas.sub, formulas.xor}


def elements(e: Emitter, tile: TileRef, area: Area, lanes: int) -> Reader:
    placement.check_aligned(e, tile)
    grid = open_grid(e, row_major(tile), Access.READ, area)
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
) -> Value:
    out = row_major(out)
    area = Area.valid(out)
    dtypes = [out.dtype, *(operand.dtype for operand in operands if isinstance(operand, TileRef))]
    lanes = 2 * lanes_for(e, *dtypes)
    if per_row_block in patterns:
        lanes = max(lanes, BLOCK_BYTES // out.dtype.size)
    readers = []
    for pattern, operand in zip(patterns, operands, strict=True):
        if pattern is elements:
            placement.check_not_ahead(e, (out, area), (operand, area))
            placement.check_covers(e, operand, area)
        elif pattern is per_column:
            with e.when(area.rows > 1):
                placement.check_apart(e, (out, area), (operand, area.first_row))
        readers.append(pattern(e, operand, area, lanes))
    placement.check_aligned(e, out)
    target = open_grid(e, out, Access.WRITE, area)
    steps = _joined(area, out) if _lie_alike(out, operands, patterns) else area
    with e.loop(0, (steps.columns > 0).select(steps.rows, 0)) as row:
        in_row = [reader(row) for reader in readers]

        def step(column: Value, mask: Value | None) -> None:
            values = [read(column, mask) for read in in_row]
            if not isinstance(patterns[-1], Uniform):
                undefined.check_lanes(e, formula, values[-1], mask)
            result = compute_as_set(e, formula, *(values[:1] * 2 if cancels else values))
            target.store(row, column, result.splat(lanes), mask)

        e.chunks(steps.columns, lanes, step)
    return area.cycles(max(dtypes, key=DataType.get_bit), cycles)


def _lie_alike(out: TileRef, operands: list[Any], patterns: Sequence[Pattern]) -> bool:
    return all(
        isinstance(pattern, Uniform) or (pattern is elements and row_major(operand).shape[1] == out.shape[1])
        for pattern, operand in zip(patterns, operands, strict=True)
    )


def _joined(area: Area, out: TileRef) -> Area:
    """Rows with no gap between them are one long row."""
    dense = area.columns.eq(out.shape[1])
    return Area(dense.select(1, area.rows), dense.select(area.rows * area.columns, area.columns))


def _repeated(value: Value) -> RowReader:
    return lambda _column, _mask: value
