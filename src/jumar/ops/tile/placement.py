"""What the vector unit asks of its operands' addresses, which slices and groups settle only at run time."""

from __future__ import annotations

from jumar.base.chip import BLOCK_BYTES, REGISTER_BYTES
from jumar.emit import Emitter, TileRef, Value, tiles
from jumar.ir.sites import Diagnostic, Excess
from jumar.ops.tile.grid import Area, row_major

Operand = tuple[TileRef, Area]


def check_aligned(e: Emitter, tile: TileRef) -> None:
    """Whole registers and bursts start at a multiple of 32 bytes. Only a slice can lie elsewhere."""
    name = f"`{{names[{tile.operand}]}}`"
    diagnostic = Diagnostic(
        "misuse",
        "error",
        f"{name} starts at {{0:#x}} in UB, and this op needs a multiple of {BLOCK_BYTES} bytes.",
        f"Start the slice at a multiple of {tiles.block_elements(tile.dtype)} elements, or load that part "
        "into a tile of its own.",
    )
    e.report_if(
        (tile.address & (BLOCK_BYTES - 1)).ne(0) & (tile.rows * tile.columns > 0), diagnostic, tile.address
    )


def check_apart(e: Emitter, result: Operand, source: Operand) -> None:
    """For ops that take the source's elements in another order than they write the result's."""
    e.report_if(_share_bytes(result, source), _clobbered("warning", result[0], source[0], ""))


def check_not_ahead(e: Emitter, result: Operand, source: Operand) -> None:
    """Element by element, a result may take the place of its source or trail it, but not overtake it."""
    ahead = (result[0].address > source[0].address) | (_end(*result) > _end(*source))
    hint, (tile, area) = ", or exactly in its place with elements no wider", result
    with e.when(ahead & _share_bytes(result, source), rarely=True):
        # A register is read whole before any of it is written, so a short row may overtake itself.
        width = tiles.bytes_of(area.columns, tile.dtype)
        reaches_next_row = _end(tile, area.first_row) > source[0].address + _pitch(source[0])
        is_long = (width > REGISTER_BYTES) | ((area.rows > 1) & reaches_next_row)
        e.report_if(is_long, _clobbered("error", tile, source[0], hint))
        e.report_if(~is_long, _clobbered("warning", tile, source[0], hint))


def allows_any_order(result: Operand, source: Operand, *, is_elementwise: bool) -> Value:
    """Whether the source is apart from the result, or element for element in its place."""
    (out, _), (tile, _) = result, source
    apart = ~_share_bytes(result, source)
    is_alike = is_elementwise and out.dtype.bits == tile.dtype.bits and _pitch(out) == _pitch(tile)
    return apart | out.address.eq(tile.address) if is_alike else apart


def check_covers(e: Emitter, source: TileRef, area: Area) -> None:
    name, valid = f"`{{names[{source.operand}]}}`", Area.valid(row_major(source))
    diagnostic = Diagnostic(
        "misuse",
        "warning",
        f"This op works on [{{0}}, {{1}}] elements, but the valid shape of {name} is [{{2}}, {{3}}]. "
        "The rest is whatever lay there before.",
        "Give the result and its sources one valid shape, with pl.set_validshape.",
        excess=Excess.RESULT,
    )
    height, width = row_major(source).shape
    short = (valid.rows < area.rows.min(height)) | (valid.columns < area.columns.min(width))
    e.report_if(
        short & (area.rows * area.columns > 0), diagnostic, area.rows, area.columns, valid.rows, valid.columns
    )


def _clobbered(severity: str, result: TileRef, source: TileRef, alternative: str) -> Diagnostic:
    written, read = (f"`{{names[{tile.operand}]}}`" for tile in (result, source))
    return Diagnostic(
        "misuse",
        severity,
        f"This op writes {written} over elements of {read} that it may not have read yet, so the chip's "
        "result can differ from this one.",
        f"Put the result in a tile apart from {read}{alternative}.",
    )


def _share_bytes(first: Operand, second: Operand) -> Value:
    (one, one_area), (other, other_area) = first, second
    widths = tiles.bytes_of(one_area.columns, one.dtype), tiles.bytes_of(other_area.columns, other.dtype)
    shared = (one.address < _end(*second)) & (other.address < _end(*first))
    shared &= (widths[0] * one_area.rows > 0) & (widths[1] * other_area.rows > 0)
    pitch = _pitch(one)
    if pitch != _pitch(other):
        return shared
    shift = (other.address - one.address) % pitch  # the rows of two slices may interleave
    return shared & ((shift < widths[0]) | (shift + widths[1] > pitch))


def _pitch(tile: TileRef) -> int:
    return tiles.line_pitch(row_major(tile))


def _end(tile: TileRef, area: Area) -> Value:
    return tile.address + (area.rows - 1) * _pitch(tile) + tiles.bytes_of(area.columns, tile.dtype)
