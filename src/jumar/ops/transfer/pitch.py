"""How many lines each strip of a fractal tile holds, and whether its writer and its reader agree.

A matmul packs its operands and its result to their valid shapes. Transfers do so only for `compact` tiles.
"""

from __future__ import annotations

from jumar.base.dtypes import INT64
from jumar.base.enums import Space
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit.tiles import SCALE_LAYOUTS, aligned, along_lines, strip_of
from jumar.ir.builder import current
from jumar.ir.expr import Array, Element, Expr, as_index, choose
from jumar.ir.sites import Diagnostic, Excess
from jumar.ir.values import Tile, TileField
from jumar.ops.versions import NEWEST, OLDER

ROW_PLUS_ONE = 2
_SLOTS = 61  # a prime, so that tiles at round addresses get slots of their own
_SLOT_BYTES = 1024
_PITCH_LIMIT = 1 << 20

_MISMATCH = Diagnostic(
    "misuse",
    "error",
    "`{names[0]}` was written with a pitch of {0} lines per fractal strip and is read with a pitch of {1}, "
    "so its elements are taken from the wrong places.",
    "Declare a tile that is narrowed before it is written with compact=1, and one that is narrowed only "
    "afterwards with compact=0.",
    is_check=True,
    excess=Excess.PITCH,
)
_OLDER_DEFAULT = Diagnostic(
    "portability",
    "warning",
    "`{names[0]}` was filled at its full size and narrowed afterwards. That needs compact=0, the default "
    f"of {OLDER} and not of {NEWEST}. It is read as if it were.",
    "Declare its type with compact=0.",
    is_check=True,
)


def packed(tile: Tile) -> Expr:
    """The pitch that just holds the valid shape. A slice has that of the tile it was cut from."""
    if tile.type.keeps_pitch:
        return tile.field(TileField.PITCH)
    lines = along_lines(tile.type.layout, *tile.valid_shape)[0]
    if tile.type.layout in SCALE_LAYOUTS:
        return lines // 2
    return aligned(lines, FRACTAL_LINES) + int(tile.type.compact == ROW_PLUS_ONE)


def declared(tile: Tile) -> Expr:
    if tile.type.keeps_pitch:
        return tile.field(TileField.PITCH)
    lines = along_lines(tile.type.layout, *tile.shape)[0]
    return as_index(lines // 2 if tile.type.layout in SCALE_LAYOUTS else lines)


def by_type(tile: Tile) -> Expr:
    """The pitch that the tile's `compact` asks for."""
    if not tile.type.compact:
        return declared(tile)
    return choose(packed(tile) < declared(tile), packed(tile), declared(tile))


def note_write(tile: Tile, pitch: Expr) -> None:
    """Remembers the pitch in the scalar program, whose order is that of the tile's uses."""
    current().assign(_last_write(tile), _signature(tile) + pitch % _PITCH_LIMIT)


def to_read(tile: Tile) -> Expr:
    """The pitch that a transfer reads the tile with.

    The default of `compact` used to be 0. A tile that leaves it out may still count on that.
    """
    builder = current()
    pitch = builder.let(by_type(tile))
    if not tile.type.compact_stated and not builder.settings.strict:
        written = builder.let(_last_write(tile) - _signature(tile))
        if tile.space is Space.UB:  # what a vector function writes has no record
            pitch = builder.let(choose(written.eq(pitch), pitch, declared(tile)))
        else:
            older = written.eq(declared(tile)) & written.ne(pitch)
            builder.report_if(older & _has_several_strips(tile), _OLDER_DEFAULT, about=[tile])
            pitch = builder.let(choose(older, written, pitch))
    check_read(tile, pitch)
    return pitch


def as_written(tile: Tile) -> Expr:
    """The pitch that the tile's elements have now. Loads and vector functions leave no record of theirs."""
    written = _last_write(tile) - _signature(tile)
    assumed = declared(tile) if tile.space in (Space.UB, Space.L1) else by_type(tile)
    return choose((written > 0) & (written < _PITCH_LIMIT), written, assumed)


def check_read(tile: Tile, pitch: Expr, mismatch: Diagnostic = _MISMATCH) -> None:
    """Bytes that were last written through another tile may be reinterpreted freely."""
    builder = current()
    if builder.settings.checks:
        written = builder.let(_last_write(tile) - _signature(tile))
        differs = (written > 0) & (written < _PITCH_LIMIT) & written.ne(pitch) & _has_several_strips(tile)
        builder.report_if(differs, mismatch, written, pitch, about=[tile])


def _has_several_strips(tile: Tile) -> Expr:
    return along_lines(tile.type.layout, *tile.valid_shape)[1] > strip_of(tile.type)


def _signature(tile: Tile) -> Expr:
    return (tile.handle + 1) * _PITCH_LIMIT


class _LastWrites(dict[Space, Array]):
    """For each memory, the signature and pitch of the latest write near each address."""


def _last_write(tile: Tile) -> Element:
    table = current().state(_LastWrites).setdefault(tile.space, Array([0] * _SLOTS))
    return Element(INT64, table, tile.field(TileField.ADDRESS) // _SLOT_BYTES % _SLOTS)
