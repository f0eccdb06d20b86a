"""Comparisons into bit masks, and selection by them. Element j of a row is bit j % 8 of its byte j // 8."""

from __future__ import annotations

from typing import Any

from jumar.base.dtypes import BOOL, UINT8
from jumar.base.enums import PipeType
from jumar.emit import Emitter, TileRef, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr
from jumar.ir.records import Access
from jumar.ir.values import Tile
from jumar.ops import formulas
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile.constraints import INTEGERS, NUMBERS, Scalar, alike, vector_tile, workspace
from jumar.ops.tile.grid import Area, Grid, lanes_for, open_grid
from jumar.ops.tile.mapping import Pattern, Reader, elements, issue_map, uniform

_FAMILY = "Comparisons"
_MASK_TYPES = INTEGERS | {BOOL}
_COMPARABLE = {"out": _MASK_TYPES, "lhs": NUMBERS}
_MASK_BYTES = 16  # the chip moves masks in pieces of this size


@op(_FAMILY, dtypes=_COMPARABLE)
def eq(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`lhs == rhs` over the valid shape of `lhs`, as a mask for `select`: a UINT8 tile, a bit per element."""
    _compare(formulas.eq, out, lhs, rhs)


@op(_FAMILY, dtypes=_COMPARABLE)
def ne(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """Like `eq`, for `lhs != rhs`."""
    _compare(formulas.ne, out, lhs, rhs)


@op(_FAMILY, dtypes=_COMPARABLE)
def lt(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """Like `eq`, for `lhs < rhs`."""
    _compare(formulas.lt, out, lhs, rhs)


@op(_FAMILY, dtypes=_COMPARABLE)
def le(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """Like `eq`, for `lhs <= rhs`."""
    _compare(formulas.le, out, lhs, rhs)


@op(_FAMILY, dtypes=_COMPARABLE)
def gt(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """Like `eq`, for `lhs > rhs`."""
    _compare(formulas.gt, out, lhs, rhs)


@op(_FAMILY, dtypes=_COMPARABLE)
def ge(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """Like `eq`, for `lhs >= rhs`."""
    _compare(formulas.ge, out, lhs, rhs)


@op(_FAMILY, dtypes={"out": NUMBERS | {BOOL}, "mask": _MASK_TYPES})
def select(out: Tile, mask: Tile, lhs: Tile, rhs: Tile | Scalar, tmp: Tile) -> None:
    """`lhs` where the bit of `mask` is set, and `rhs` elsewhere."""
    alike(out=out, lhs=lhs)
    sources = (_mask_bits, vector_tile(mask, "mask")), (elements, lhs), _right_side(lhs, rhs)
    issue_map(Value.select, out, *sources, unused=[workspace(tmp)])


def _right_side(lhs: Tile, rhs: Tile | Scalar) -> tuple[Pattern, Tile | Expr]:
    if not isinstance(rhs, Tile):
        return uniform(rhs, "rhs", lhs.dtype)
    alike(lhs=lhs, rhs=rhs)
    return elements, rhs


def _compare(formula: Formula, out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    vector_tile(out, "out")
    pattern, operand = _right_side(vector_tile(lhs, "lhs"), rhs)
    current().issue(PipeType.V, _write_mask, out, lhs, operand, formula=formula, pattern=pattern)


def _open_mask(e: Emitter, mask: TileRef, access: Access, area: Area, piece: int) -> tuple[Grid, Value]:
    """The mask as bytes, and how many of them each row has."""
    size = area.columns.ceildiv(8 * piece) * piece
    grid = open_grid(e, mask, access, Area(area.rows, size // mask.dtype.size))
    return Grid(grid.start, UINT8, grid.pitch), size


def _mask_bits(e: Emitter, mask: TileRef, area: Area, lanes: int) -> Reader:
    grid, _ = _open_mask(e, mask, Access.READ, area, _MASK_BYTES)
    return lambda row: lambda column, _tail: grid.load(row, column // 8, lanes // 8).bitcast(BOOL, lanes)


def _write_mask(
    e: Emitter, out: TileRef, lhs: TileRef, rhs: Any, *, formula: Formula, pattern: Pattern
) -> Value:
    area, lanes = Area.valid(lhs), lanes_for(e, lhs.dtype)
    readers = [read(e, side, area, lanes) for read, side in ((elements, lhs), (pattern, rhs))]
    target, size = _open_mask(e, out, Access.WRITE, area, _MASK_BYTES * (2 if lhs.dtype.size == 1 else 1))
    written = area.columns.ceildiv(lanes) * (lanes // 8)
    with e.loop(0, area.rows) as row:
        left, right = (reader(row) for reader in readers)

        def step(column: Value, tail: Value | None) -> None:
            bits = formula(left(column, tail), right(column, tail))
            target.store(row, column // 8, (bits if tail is None else bits & tail).bitcast(UINT8, lanes // 8))

        e.chunks(area.columns, lanes, step)
        with e.when(written < size):
            target.at(row, written).fill(0, size - written)
    return area.cycles(lhs.dtype)
