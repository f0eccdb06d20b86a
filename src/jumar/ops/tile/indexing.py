"""Ops whose addresses are data. An index outside its tile is reported, and one outside UB dropped."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from jumar.base.chip import BLOCK_BYTES, CAPACITY
from jumar.base.dtypes import BF16, FP16, FP32, INT16, INT32, INT64, UINT16, UINT32
from jumar.base.enums import Layout, PipeType, Space
from jumar.base.errors import InvalidArgument, NotSupported
from jumar.emit import Emitter, Pointer, Region, TileRef, Value
from jumar.emit.convert import convert
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.expr import as_index
from jumar.ir.marks import Use
from jumar.ir.records import POISON_BYTE, Access
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile
from jumar.ops import checks, formulas
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile import placement
from jumar.ops.tile.constraints import (
    NUMBERS,
    UP_TO_32_BITS,
    alike,
    integers,
    of_width,
    vector_tile,
    workspace,
)
from jumar.ops.tile.grid import Area, Grid, open_flat, open_grid

_FAMILY = "Gather and scatter"
_COMPARISONS = {0: formulas.eq, 4: formulas.gt}
_OFFSET_IGNORED = Diagnostic(
    "misuse",
    "warning",
    "offset={0} has no effect on a gather by indices: PyPTO Pro's compiler drops it, and so does Jumar.",
    "Add it to the indices first, with pl.add.",
)
_COLLISION = Diagnostic(
    "misuse",
    "warning",
    "Different values are scattered to element {0} of `{names[0]}`, and the chip may keep any of them.",
    "Give each element its own index, or narrow `{names[2]}` with pl.set_validshape.",
    is_check=True,
)


@op(_FAMILY, dtypes={"src": of_width(8, 16, 32, 64)})
def gather(
    out: Tile,
    src: Tile,
    indices_or_k_value: Tile,
    tmp_or_cdst: Tile | None = None,
    tmp: Tile | None = None,
    *,
    cmp_mode: int = 0,
    offset: int = 0,
) -> None:
    """`gather(out, src, indices)` is `out[i, j] = src.flat[indices[i, j]]`.

    `gather(out, src, k_value, cdst, tmp, cmp_mode=...)` lists in each row of `out` the positions, plus
    `offset`, where that row of `src` equals (0) or exceeds (4) its element of `k_value`. `cdst` gets the
    bytes that each list takes.
    """
    cmp_mode = checks.constant_integer(cmp_mode, "cmp_mode")
    offset = checks.constant_integer(offset, "offset", *INT32.bounds)
    if tmp is not None and tmp_or_cdst is not None:
        _gather_matches(out, src, indices_or_k_value, tmp_or_cdst, workspace(tmp), cmp_mode, offset)
        return
    if cmp_mode:
        raise InvalidArgument(
            "gather: cmp_mode needs five tiles",
            hint="call gather(out, src, k_value, cdst, tmp, cmp_mode=...)",
        )
    current().report_if(as_index(offset).ne(0), _OFFSET_IGNORED, offset)
    alike(out=out, src=src)
    widths = {1: (16,), 2: (16, 32)}.get(src.dtype.size, (32,))
    indices = vector_tile(indices_or_k_value, "indices", integers(*widths))
    unused = [workspace(tile) for tile in (tmp_or_cdst, tmp) if tile is not None]
    current().issue(PipeType.V, _gather, out, src, indices, lock=[out, src, indices, *unused], blocks=False)


@op(_FAMILY, dtypes={"src": of_width(8, 16, 32), "offsets": integers(32)})
def gatherb(out: Tile, src: Tile, offsets: Tile) -> None:
    """Fills each 32-byte block of `out` from the byte offset in `src` that `offsets` holds for it."""
    alike(out=out, src=src)
    current().issue(PipeType.V, _gather, out, src, vector_tile(offsets, "offsets"), blocks=True)


@op(_FAMILY, dtypes=NUMBERS)
def scatter(out: Tile, src: Tile, idx: Tile) -> None:
    """Zeroes the whole of `out`, and then `out.flat[idx[i, j]] = src[i, j]` over the valid shape of `idx`."""
    alike(out=out, src=src)
    vector_tile(idx, "idx", integers(32 if src.dtype.size > 2 else 16))
    current().issue(PipeType.V, _scatter, out, src, idx)


@dataclass(frozen=True, eq=False)
class _Span:
    """The bytes of a tile from its least index to its greatest."""

    start: Pointer
    first: Value
    end: Value

    def holds(self, offset: Value, size: Value | int) -> Value:
        return (offset >= self.first) & (offset + size <= self.end)


def _each(e: Emitter, area: Area, body: Callable[[Value, Value], object]) -> None:
    with e.loop(0, area.rows) as row, e.loop(0, area.columns) as column:
        body(row, column)


def _unsigned(grid: Grid, row: Value, column: Value) -> Value:
    return grid.load(row, column).bits().cast(INT64)


def _survey(
    e: Emitter, tile: TileRef, indices: Grid, area: Area, unit: int, size: Callable[[Value], Value | int]
) -> tuple[Value, Value]:
    """The least and the one-past-last byte that is reached inside UB. It reports the first stray index."""
    room = CAPACITY[Space.UB] - tile.address
    first, end, stray = e.variable(room), e.variable(0), e.variable(-1)

    def look(row: Value, column: Value) -> None:
        offset = _unsigned(indices, row, column) * unit
        e.use(offset, Use.INDEX)
        stop = offset + size(column)
        first.set(first.get().min(offset))
        end.set((stop <= room).select(end.get().max(stop), end.get()))
        stray.set(((stop > tile.type.size) & (stray.get() < 0)).select(row << 32 | column, stray.get()))

    _each(e, area, look)
    with e.when(stray.get() >= 0):
        row, column = stray.get() >> 32, stray.get() & 0xFFFFFFFF
        e.report(_stray_index(tile, unit), indices.load(row, column).cast(INT64), row, column)
    return first.get().min(end.get()), end.get()


def _stray_index(tile: TileRef, unit: int) -> Diagnostic:
    units = "elements" if unit == tile.dtype.size else "bytes"
    return Diagnostic(
        "out-of-bounds",
        "error",
        f"`{{names[2]}}[{{1}}, {{2}}]` is {{0}}, which reaches outside the {tile.type.size // unit} {units} "
        f"of `{{names[{tile.operand}]}}`",
        "keep each index inside the tile, and give every one in the valid shape a value",
    )


def _gather(e: Emitter, out: TileRef, src: TileRef, indices: TileRef, *, blocks: bool) -> Value:
    area, element = Area.valid(out), out.dtype.size
    per_index = BLOCK_BYTES // element if blocks else 1
    listed = Area(area.rows, area.columns.ceildiv(per_index))
    unit = 1 if blocks else element

    def size(column: Value) -> Value | int:
        return (area.columns - column * per_index).min(per_index) * element if blocks else element

    positions = open_grid(e, indices, Access.READ, listed)
    first, end = _survey(e, src, positions, listed, unit, size)
    reached = Area(e.index(1), (end - first).ceildiv(element))
    placement.check_apart(e, (out, area), (replace(src, address=src.address + first), reached))
    span = _Span(e.read(src, Region(first, end - first)), first, end)
    target = open_grid(e, out, Access.WRITE, area)

    def copy(row: Value, column: Value) -> None:
        offset, place = _unsigned(positions, row, column) * unit, target.at(row, column * per_index)
        e.branch(
            span.holds(offset, size(column)),
            lambda: place.copy_from(span.start + offset, size(column)),
            lambda: place.fill(POISON_BYTE, size(column)),
        )

    _each(e, listed, copy)
    return area.cycles(out.dtype, 2 if blocks else rates.GATHER)


def _scatter(e: Emitter, out: TileRef, src: TileRef, idx: TileRef) -> Value:
    area, size = Area.valid(idx), out.dtype.size
    source, positions = open_grid(e, src, Access.READ, area), open_grid(e, idx, Access.READ, area)
    end = _survey(e, out, positions, area, size, lambda _column: size)[1].max(out.type.size)
    placement.check_apart(e, (out, Area(e.index(out.shape[0]), e.index(out.shape[1]))), (src, area))
    span = _Span(e.write(out, Region(0, end)), e.index(0), end)
    span.start.fill(0, out.type.size)

    def copy(row: Value, column: Value) -> None:
        offset = _unsigned(positions, row, column) * size
        with e.when(span.holds(offset, size)):
            (span.start + offset).store(source.load(row, column))

    _each(e, area, copy)
    if e.checks:
        lost = e.variable(-1)

        def compare(row: Value, column: Value) -> None:
            index = _unsigned(positions, row, column)
            with e.when(span.holds(index * size, size)):
                kept = (span.start + index * size).load(out.dtype).bits()
                lost.set(kept.ne(source.load(row, column).bits()).select(index, lost.get()))

        _each(e, area, compare)
        e.report_if(lost.get() >= 0, _COLLISION, lost.get())
    return area.cycles(out.dtype, rates.GATHER)


def _gather_matches(
    out: Tile, src: Tile, k_value: Tile, cdst: Tile, tmp: Tile, cmp_mode: int, offset: int
) -> None:
    if cmp_mode not in _COMPARISONS:
        raise InvalidArgument(f"gather: cmp_mode is {cmp_mode}", hint="use 0 for equal, or 4 for greater")
    tiles = [
        vector_tile(out, "out", integers(32)),
        vector_tile(src, "src", UP_TO_32_BITS - {BF16}),
        vector_tile(k_value, "k_value", [UINT16, UINT32], Layout.ND, Layout.DN),
        vector_tile(cdst, "cdst", integers(32), Layout.ND, Layout.DN),
    ]
    if src.dtype is UINT16 and cmp_mode:
        raise NotSupported("gather: the chip compares DT_UINT16 only for equality", hint="use DT_INT16")
    formula = _COMPARISONS[cmp_mode]
    current().issue(PipeType.V, _list_matches, *tiles, lock=[*tiles, tmp], formula=formula, offset=offset)


def _comparable(value: Value, threshold: Value) -> tuple[Value, Value]:
    """The chip compares integers as unsigned, and rounds an FP32 to one first."""
    if value.dtype is FP16:
        return value.cast(FP32), threshold.cast(INT16).cast(FP32)
    whole = convert(value, INT32, saturate=True) if value.dtype is FP32 else value
    return whole.bits().cast(UINT32), threshold.cast(UINT32)


def _list_matches(
    e: Emitter, out: TileRef, src: TileRef, k_value: TileRef, cdst: TileRef, *, formula: Formula, offset: int
) -> Value:
    """The chip's position runs on from row to row, in whole registers of 64."""
    area, size = Area.valid(src), out.dtype.size
    source, thresholds = open_grid(e, src, Access.READ, area), open_flat(e, k_value, Access.READ, area.rows)
    counts = open_flat(e, cdst, Access.WRITE, area.rows)
    matches = e.scratch(CAPACITY[Space.UB] + size)
    with e.loop(0, area.rows) as row:
        threshold, used = (thresholds + row * k_value.dtype.size).load(k_value.dtype), e.variable(0)
        base = row * (area.columns.ceildiv(64) * 64) + offset
        with e.loop(0, area.columns) as column:
            with e.combining():
                (matches + used.get()).store((base + column).cast(out.dtype))
            found = formula(*_comparable(source.load(row, column), threshold))
            used.set((used.get() + found.select(size, 0)).min(CAPACITY[Space.UB]))
        start = row * (out.shape[1] * size)
        beyond = (used.get() > out.shape[1] * size) | ((row >= out.shape[0]) & (used.get() > 0))
        e.report_if(beyond, _TOO_MANY, row, used.get() // size)
        (e.write(out, Region(start, used.get())) + start).copy_from(matches, used.get())
        (counts + row * cdst.dtype.size).store(used.get().cast(cdst.dtype))
    return area.cycles(UINT32, 4)


_TOO_MANY = Diagnostic(
    "out-of-bounds",
    "error",
    "row {0} of `{names[1]}` has {1} matches, more than that row of `{names[0]}` holds",
    "give `{names[0]}` room for every element that may match",
)
