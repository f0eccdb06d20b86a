"""Ops that fill a tile, or the part of one that lies outside its valid shape."""

from __future__ import annotations

import math
from dataclasses import replace
from enum import Enum

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import UINT8, DataType, integer_type
from jumar.base.enums import CoreKind, Layout, MemorySpace, PipeType, TilePad
from jumar.base.errors import InvalidArgument, InvalidFormat, InvalidShape
from jumar.emit import Emitter, Number, Pointer, Region, TileRef, Value, tiles
from jumar.emit.formats import encode
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.expr import Index
from jumar.ir.records import Access
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile
from jumar.ops import checks, formulas
from jumar.ops.registry import op
from jumar.ops.tile.constraints import (
    NUMBERS,
    UP_TO_32_BITS,
    Scalar,
    integers,
    of_width,
    scalar_word,
    single_row,
    vector_tile,
)
from jumar.ops.tile.grid import Area, open_grid
from jumar.ops.tile.mapping import issue_map, uniform

_FAMILY = "Filling"
_APART = Diagnostic(
    "misuse",
    "error",
    "this fillpad copies nothing, but `{names[0]}` is at {0:#x} and `{names[1]}` at {1:#x}",
    "declare both tiles at one address; in UB, FillPadMode.NORMAL copies from one to the other",
)


class FillPadMode(Enum):
    NORMAL = 0
    EXPAND = 1
    INPLACE = 2


@op(_FAMILY, dtypes={"out": NUMBERS, "out in L1": UP_TO_32_BITS})
def expands(out: Tile, scalar: Scalar) -> None:
    """Fills the valid shape of a UB tile with a scalar. It fills the whole of an L1 tile, on MTE2."""
    if checks.tile(out, "out", MemorySpace.Vec, MemorySpace.Mat).type.target_memory is MemorySpace.Mat:
        current().require_core(CoreKind.CUBE)
        word = scalar_word(scalar, "scalar", checks.dtype(out, "out", UP_TO_32_BITS))
        current().issue(PipeType.MTE2, _fill_l1, out, word)
    else:
        vector_tile(out, "out", None, Layout.ND, Layout.DN)
        issue_map(formulas.copy, out, uniform(scalar, "scalar", out.dtype))


@op(_FAMILY, dtypes=integers(16, 32))
def fill_index(out: Tile, start: Index) -> None:
    """`out[0, j] = start + j`, for one row."""
    single_row(out=vector_tile(out, "out"))
    current().issue(PipeType.V, _count_up, out, checks.integer(start, "start"))


@op(_FAMILY)
def fillpad(out: Tile, src: Tile, *, mode: FillPadMode = FillPadMode.NORMAL) -> None:
    """Copies the valid shape of `src`, and fills the rest of the valid rows of `out` with its `pad` value.

    With EXPAND, `out` may have a larger shape. With INPLACE both have one address, and nothing is copied.
    In L1 it zeroes, on MTE2, what lies outside the valid shape of an NZ tile.
    """
    checks.member(mode, "mode", FillPadMode)
    space = checks.tile(out, "out", MemorySpace.Vec, MemorySpace.Mat).type.target_memory
    _require_paddable(out, checks.tile(src, "src", space), mode)
    if space is MemorySpace.Mat:
        _require_zero_padded_nz(out)
        current().require_core(CoreKind.CUBE)
        current().issue(PipeType.MTE2, _pad_l1, out, src)
        return
    if vector_tile(out, "out", of_width(4, 8, 16, 32)).type.pad is TilePad.null:
        raise InvalidArgument(
            f"{checks.subject('out', out)} has no pad value: its pad must not be TilePad.null",
            hint="declare its type with pad=pl.TilePad.zero, min or max",
        )
    current().issue(PipeType.V, _pad, out, vector_tile(src, "src"), in_place=mode is FillPadMode.INPLACE)


def _require_paddable(out: Tile, src: Tile, mode: FillPadMode) -> None:
    checks.same_width(out=out, src=src)
    fits = all(size >= other for size, other in zip(out.shape, src.shape, strict=True))
    if not fits or (out.shape != src.shape and mode is not FillPadMode.EXPAND):
        raise InvalidShape(
            f"{checks.subject('out', out)} has shape {list(out.shape)}, but src has {list(src.shape)}",
            hint="give them one shape, or pad into a larger tile with mode=pl.FillPadMode.EXPAND",
        )


def _require_zero_padded_nz(out: Tile) -> None:
    if out.type.layout is not Layout.NZ or out.type.pad not in (TilePad.null, TilePad.zero):
        raise InvalidFormat(
            f"{checks.subject('out', out)} is in L1, where only NZ tiles are padded, and only with zeros",
            hint="declare its type with layout=pl.NZ and pad=pl.TilePad.zero",
        )


def _pad_bits(pad: TilePad, dtype: DataType) -> int:
    if pad is TilePad.zero or (dtype.floating and dtype.bits == 8):
        return 0
    low, high = (-math.inf, math.inf) if dtype.floating else dtype.bounds
    return encode(high if pad is TilePad.max else low, dtype)


def _fill(e: Emitter, start: Pointer, count: Number, element: Value) -> None:
    lanes, size = e.lanes(element.dtype), element.dtype.size
    e.chunks(count, lanes, lambda first, mask: (start + first * size).store(element.splat(lanes), mask))


def _fill_l1(e: Emitter, out: TileRef, word: Value) -> int:
    size = out.type.size
    _fill(e, e.write(out, Region(0, size)), size // out.dtype.size, word.from_word(out.dtype).bits())
    return size // rates.BUS_BYTES + rates.TRANSFER_START


def _count_up(e: Emitter, out: TileRef, start: Value) -> Value:
    area = Area.valid(out).first_row
    target = open_grid(e, out, Access.WRITE, area)
    with e.loop(0, area.rows * area.columns) as column:
        target.store(0, column, (start + column).cast(out.dtype))
    return area.cycles(out.dtype)


def _in_whole_bytes(tile: TileRef) -> TileRef:
    """A tile of nibbles as one of their pairs. Nibbles are padded only with zeros."""
    if tile.dtype.bits > 4:
        return tile
    pairs = replace(tile.type, shape=(tile.shape[0], tile.shape[1] // 2), dtype=UINT8, pad=TilePad.zero)
    return replace(tile, type=pairs, columns=tile.columns.ceildiv(2))


def _pad(e: Emitter, out: TileRef, src: TileRef, *, in_place: bool) -> Value:
    out, src = _in_whole_bytes(out), _in_whole_bytes(src)
    given, width, size = Area.valid(src), out.shape[1], out.dtype.size
    kept = Area(given.rows, given.columns.min(width), src.shape)
    whole = Area(Area.valid(out).rows.max(kept.rows), e.index(width), out.shape)
    pitch = tiles.line_pitch(out)
    element = e.constant(integer_type(out.dtype.bits), _pad_bits(out.type.pad, out.dtype))
    if in_place:
        e.report_if(out.address.ne(src.address), _APART, out.address, src.address)
    else:
        source, target = open_grid(e, src, Access.READ, kept), open_grid(e, out, Access.WRITE, kept)
        with e.loop(0, kept.rows) as row:
            target.at(row).copy_from(source.at(row), kept.columns * size)
    right = e.write(out, Region(kept.columns * size, (width - kept.columns) * size, ((kept.rows, pitch),)))
    with e.loop(0, kept.rows) as row:
        _fill(e, right + row * pitch + kept.columns * size, width - kept.columns, element)
    below = e.write(out, Region(kept.rows * pitch, (whole.rows - kept.rows) * pitch))
    _fill(e, below + kept.rows * pitch, (whole.rows - kept.rows) * width, element)
    return whole.cycles(out.dtype)


def _pad_l1(e: Emitter, out: TileRef, src: TileRef) -> int:
    """The load that filled the tile has already zeroed the rest of each row's last block."""
    e.report_if(out.address.ne(src.address), _APART, out.address, src.address)
    area, strip = Area.valid(out), out.shape[0] * BLOCK_BYTES
    rows = area.rows.min(out.shape[0])
    strips = tiles.bytes_of(area.columns.min(out.shape[1]), out.dtype).ceildiv(BLOCK_BYTES)
    run = (out.shape[0] - rows) * BLOCK_BYTES
    below = e.write(out, Region(rows * BLOCK_BYTES, run, ((strips, strip),)))
    with e.loop(0, strips) as number:
        (below + number * strip + rows * BLOCK_BYTES).fill(0, run)
    rest = (out.type.size - strips * strip).max(0)
    (e.write(out, Region(strips * strip, rest)) + strips * strip).fill(0, rest)
    return out.type.size // rates.BUS_BYTES + rates.TRANSFER_START
