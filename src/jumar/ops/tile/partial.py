"""Element-wise ops of which one operand may have a smaller valid shape."""

from __future__ import annotations

from functools import partial

from jumar.base.enums import PipeType
from jumar.emit import Emitter, TileRef, Value
from jumar.ir.builder import current
from jumar.ir.records import Access
from jumar.ir.sites import Diagnostic
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops import formulas
from jumar.ops.checks import Narrowed
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile.constraints import FROM_16_BITS, NUMBERS, UP_TO_32_BITS, alike
from jumar.ops.tile.control import compute_as_set
from jumar.ops.tile.grid import Area, lanes_for, open_grid

_op = partial(op, "Partial", traits=Trait.COMPUTES)
_UNCOVERED = Diagnostic(
    "misuse",
    "error",
    "neither `{names[1]}` nor `{names[2]}` covers the valid shape of `{names[0]}`, which is [{0}, {1}]",
    "give one of the two sources the valid shape of the result, with pl.set_validshape",
)


@_op(dtypes=NUMBERS)
def partadd(out: Tile, src0: Tile, src1: Tile) -> None:
    """`src0 + src1` where both are valid, and elsewhere the one that is. One must cover `out`."""
    _issue(formulas.add, out, src0, src1)


@_op(dtypes=Narrowed(FROM_16_BITS & UP_TO_32_BITS, before=UP_TO_32_BITS))
def partmul(out: Tile, src0: Tile, src1: Tile) -> None:
    """Like `partadd`, for the product."""
    _issue(formulas.mul, out, src0, src1)


@_op(dtypes=NUMBERS)
def partmax(out: Tile, src0: Tile, src1: Tile) -> None:
    """Like `partadd`, for the greater of the two."""
    _issue(formulas.maximum, out, src0, src1)


@_op(dtypes=NUMBERS)
def partmin(out: Tile, src0: Tile, src1: Tile) -> None:
    """Like `partadd`, for the lesser of the two."""
    _issue(formulas.minimum, out, src0, src1)


def _issue(formula: Formula, out: Tile, src0: Tile, src1: Tile) -> None:
    current().issue(PipeType.V, _combine, *alike(out=out, src0=src0, src1=src1), formula=formula)


def _combine(e: Emitter, out: TileRef, first: TileRef, second: TileRef, *, formula: Formula) -> Value:
    area, lanes = Area.valid(out), lanes_for(e, out.dtype)
    parts = [_within(Area.valid(source), area) for source in (first, second)]
    short = [part.rows * part.columns < area.rows * area.columns for part in parts]
    e.report_if(short[0] & short[1], _UNCOVERED, area.rows, area.columns)
    grids = [open_grid(e, tile, Access.READ, part) for tile, part in zip((first, second), parts, strict=True)]
    target = open_grid(e, out, Access.WRITE, area)
    with e.loop(0, area.rows) as row:
        widths = [(row < part.rows).select(part.columns, 0) for part in parts]
        with e.loop(0, area.columns, lanes) as column:
            valid = [e.first_lanes(width - column, lanes) for width in widths]
            a, b = (grid.load(row, column, lanes, mask) for grid, mask in zip(grids, valid, strict=True))
            result = valid[0].select(valid[1].select(compute_as_set(e, formula, a, b), a), b)
            target.store(row, column, result, e.first_lanes(area.columns - column, lanes))
    return area.cycles(out.dtype, 2)


def _within(part: Area, area: Area) -> Area:
    return Area(part.rows.min(area.rows), part.columns.min(area.columns), part.bound)
