"""Reductions of a tile's valid shape. Floats are added in the order that the chip adds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from jumar.base.chip import REGISTER_BYTES
from jumar.base.dtypes import BF16, INT16, INT32, UINT16, UINT32
from jumar.base.enums import Layout, PipeType
from jumar.base.errors import InvalidShape
from jumar.emit import Emitter, TileRef, Value, tiles
from jumar.emit.convert import constant, convert
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.records import Access
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops import checks, formulas
from jumar.ops.checks import Narrowed
from jumar.ops.formulas import Formula
from jumar.ops.registry import Types, op
from jumar.ops.tile import placement
from jumar.ops.tile.constraints import (
    IEEE,
    NUMBERS,
    UP_TO_32_BITS,
    dimension,
    integers,
    vector_tile,
    workspace,
)
from jumar.ops.tile.control import compute_floats_as_set
from jumar.ops.tile.grid import Area, Grid, lanes_for, open_grid

_op = partial(op, "Reductions", traits=Trait.COMPUTES)

_ROW_SUMS = IEEE | {INT16, INT32} | integers(64)
# With dim=0, and with dim=1.
_SUMMABLE = _ROW_SUMS, Narrowed(_ROW_SUMS, before=NUMBERS)
_MULTIPLIABLE = IEEE | {INT16, INT32}, UP_TO_32_BITS - integers(8)
_SEARCHABLE = IEEE, Narrowed(IEEE, before=UP_TO_32_BITS)
ORDERED = Narrowed(NUMBERS - {BF16, UINT16, UINT32}, before=NUMBERS - {BF16}), NUMBERS
_POSITIONS = integers(32)


def _by_dim(types: tuple[Types, Types]) -> dict[str, Types]:
    return {f"src with dim={dim}": allowed for dim, allowed in enumerate(types)}


@_op(dtypes=_by_dim(_SUMMABLE))
def sum(out: Tile, src: Tile, tmp: Tile, *, dim: int = 0) -> None:
    """With `dim=0`, each row's sum into a [rows, 1] tile; with `dim=1`, each column's into [1, columns]."""
    reduce(formulas.add, out, src, tmp, dim, _SUMMABLE)


@_op(dtypes=_by_dim(_MULTIPLIABLE))
def prod(out: Tile, src: Tile, tmp: Tile, *, dim: int = 0) -> None:
    """Like `sum`, for the product."""
    reduce(formulas.mul, out, src, tmp, dim, _MULTIPLIABLE)


@_op(dtypes={"out": _POSITIONS, **_by_dim(_SEARCHABLE)})
def argmax(out: Tile, src: Tile, *, dim: int = 0) -> None:
    """Like `sum`, for the position of the first greatest element, or first NaN."""
    locate(formulas.gt, out, src, dim)


@_op(dtypes={"out": _POSITIONS, **_by_dim(_SEARCHABLE)})
def argmin(out: Tile, src: Tile, *, dim: int = 0) -> None:
    """Like `sum`, for the position of the first least element, or first NaN."""
    locate(formulas.lt, out, src, dim)


def reduce(formula: Formula, out: Tile, src: Tile, tmp: object, dim: int, types: tuple[Types, Types]) -> None:
    dim = dimension(dim)
    vector_tile(src, "src", types[dim])
    checks.same_dtype(src=src, out=_result(out, dim))
    body = _reduce_columns if dim else _reduce_rows
    current().issue(PipeType.V, body, out, src, lock=[out, src, workspace(tmp)], formula=formula)


def locate(beats: Formula, out: Tile, src: Tile, dim: int, unused: Sequence[Tile] = ()) -> None:
    dim = dimension(dim)
    vector_tile(src, "src", _SEARCHABLE[dim])
    checks.dtype(_result(out, dim), "out", _POSITIONS)
    current().issue(PipeType.V, _find, out, src, lock=[out, src, *unused], beats=beats, dim=dim)


def _result(out: Tile, dim: int) -> Tile:
    tile = vector_tile(out, "out", None, *([Layout.ND] if dim else [Layout.DN, Layout.ND]))
    if tile.type.layout is Layout.DN and tile.shape[1] != 1:
        raise InvalidShape(
            f"{checks.subject('out', tile)} is a DN tile, so it must have one column, got {list(tile.shape)}",
            hint=f"declare it with shape=[{tile.shape[0]}, 1]",
        )
    return tile


def _open_source(e: Emitter, src: TileRef) -> Grid:
    placement.check_aligned(e, src)
    return open_grid(e, src, Access.READ, Area.valid(src))


def _reduce_rows(e: Emitter, out: TileRef, src: TileRef, *, formula: Formula) -> Value:
    """The chip reduces one register at a time, as a tree, and joins the results in turn."""
    area, dtype = Area.valid(src), src.dtype
    source = _open_source(e, src)
    target = open_grid(e, out, Access.WRITE, Area(area.rows, e.index(1), (src.shape[0], 1)))
    lanes = REGISTER_BYTES // dtype.size
    order_matters = dtype.floating and formula in (formulas.add, formulas.mul)
    neutral = constant(e.index(0), formulas.identity(formula, dtype), dtype)
    join = partial(compute_floats_as_set, e, formula)
    padded = e.scratch(REGISTER_BYTES)
    padded.store(neutral.splat(lanes))
    with e.combining(), e.loop(0, area.rows) as row:
        total = e.variable(neutral if order_matters else formulas.widen(neutral).splat(lanes_for(e, dtype)))
        with e.loop(0, area.columns, lanes) as column:
            place, left = source.at(row, column), area.columns - column
            with e.when(left < lanes, rarely=True):
                padded.copy_from(place, tiles.bytes_of(left, dtype))
            register = e.pointer_at((left < lanes).select(padded.address, place.address)).load(dtype, lanes)
            if order_matters:
                total.set(join(total.get(), formulas.reduce_lanes(join, register)))
            else:
                total.set(formula(total.get(), formulas.fold(formula, formulas.widen(register), total.lanes)))
        result = total.get() if order_matters else formulas.reduce_halves(formula, total.get())
        target.store(row, 0, convert(result, dtype))
    return area.cycles(dtype, rates.TILE_REDUCE)


def _reduce_columns(e: Emitter, out: TileRef, src: TileRef, *, formula: Formula) -> Value:
    """The chip starts from the first row, and joins the others two at a time."""
    area = Area.valid(src)
    source = _open_source(e, src)
    target = open_grid(e, out, Access.WRITE, area.first_row)
    lanes, join = 2 * lanes_for(e, src.dtype), partial(compute_floats_as_set, e, formula)

    def step(column: Value, mask: Value | None) -> None:
        total = e.variable(source.load(0, column, lanes, mask))
        with e.loop(1, area.rows - 1, 2) as row:
            pair = join(source.load(row, column, lanes, mask), source.load(row + 1, column, lanes, mask))
            total.set(join(total.get(), pair))
        with e.when((area.rows % 2).eq(0)):
            total.set(join(total.get(), source.load(area.rows - 1, column, lanes, mask)))
        target.store(0, column, total.get(), mask)

    with e.combining(), e.when(area.rows > 0):
        e.chunks(area.columns, lanes, step)
    return area.cycles(src.dtype)


def _find(e: Emitter, out: TileRef, src: TileRef, *, beats: Formula, dim: int) -> Value:
    area = Area.valid(src)
    source = _open_source(e, src)
    results = area.first_row if dim else area.first_column
    target = open_grid(e, out, Access.WRITE, results)
    with e.loop(0, results.rows) as row, e.loop(0, results.columns) as column:
        if dim:
            position = _first_best(e, beats, area.rows, lambda index: source.load(index, column))
        else:
            position = _first_best(e, beats, area.columns, lambda index: source.load(row, index))
        target.store(row, column, position.cast(out.dtype))
    return area.cycles(src.dtype, 3)


def _first_best(e: Emitter, beats: Formula, count: Value, element: Callable[[Value], Value]) -> Value:
    best, position = e.variable(formulas.widen(element(e.index(0)))), e.variable(0)
    with e.combining(), e.loop(1, count) as index:
        value, held = formulas.widen(element(index)), best.get()
        better = beats(value, held) | (value.ne(value) & held.eq(held))
        best.set(better.select(value, held))
        position.set(better.select(index, position.get()))
    return position.get()
