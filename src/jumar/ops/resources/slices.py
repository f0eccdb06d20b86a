"""`tile[a:b, c:d]`: a view that keeps the tile's shape and pitch, and has its own address and valid shape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jumar.base.enums import Layout, MemorySpace
from jumar.base.errors import InvalidFormat, InvalidOperation, InvalidShape, InvalidVal, NotSupported
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit.tiles import along_lines, byte_offset, strip_of
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr, as_index, choose, constant_of
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile, TileField
from jumar.ops import checks
from jumar.ops.resources.views import alias, clamp, is_outside
from jumar.ops.transfer import pitch

_LAYOUTS = {
    MemorySpace.Vec: (Layout.ND, Layout.DN, Layout.NZ),
    MemorySpace.Mat: (Layout.ND, Layout.NZ, Layout.ZN),
    MemorySpace.Acc: (Layout.NZ,),
}
_START_OUTSIDE = Diagnostic(
    "out-of-bounds",
    "error",
    "The slice starts at {0}, outside the {1} rows or columns of `{names[0]}`.",
    "Keep the start of the slice inside the tile.",
)
_END_OUTSIDE = Diagnostic(
    "out-of-bounds",
    "error",
    "The slice ends at {0}, beyond the {1} valid rows or columns of `{names[0]}`.",
    "Keep the end of the slice inside the tile's valid shape.",
)
_SPLIT_FRACTAL = Diagnostic(
    "misuse",
    "error",
    "The slice of `{names[0]}` starts at [{0}, {1}], inside a fractal of {2} by {3}.",
    "Start it at multiples of the fractal's shape.",
    sanitizer_kind="TILE_SLICE_UNALIGNED",
)


def slice_tile(tile: Tile, slices: Sequence[Any]) -> Tile:
    builder, kind = current(), tile.type
    if builder.function_mode:
        raise NotSupported(
            "a tile cannot be sliced inside a vector function or a SIMT function",
            hint="slice it in the kernel and pass the slice, or give the access a [row, column] offset",
        )
    if kind.layout not in _LAYOUTS.get(kind.target_memory, ()):
        allowed = "; ".join(f"{at.name} in {', '.join(x.name for x in _LAYOUTS[at])}" for at in _LAYOUTS)
        raise InvalidFormat(
            f"a {kind.target_memory.name} tile in the {kind.layout.name} layout cannot be sliced",
            hint=f"these can: {allowed}",
        )
    if len(slices) != 2 or not all(isinstance(part, slice) for part in slices):
        raise InvalidShape("a tile slice takes two ranges", hint="write tile[i : i + 1, j : j + width]")
    (row, rows), (column, columns) = map(_extent, [tile, tile], slices, tile.shape, tile.valid_shape)
    line, position = along_lines(kind.layout, row, column)
    view_type, strip = replace(kind, valid_shape=(-1, -1)), strip_of(kind)
    if strip:
        _check_fractal_start(tile, row, column)
        lines = builder.let(pitch.as_written(tile))
        offset = position * lines + line * strip
        if kind.target_memory is not MemorySpace.Mat:  # where the pitch is always the declared one
            view_type = replace(view_type, keeps_pitch=True, compact_stated=True)
    else:
        offset, lines = line * along_lines(kind.layout, *tile.shape)[1] + position, as_index(0)
    view = alias(tile, view_type, byte_offset(offset, tile.dtype))
    for field, value in {TileField.ROWS: rows, TileField.COLUMNS: columns, TileField.PITCH: lines}.items():
        builder.assign(view.field(field), value)
    return view


def _extent(tile: Tile, part: slice, full: int, valid: Expr) -> tuple[Expr, Expr]:
    """The start, and the size once it is cut to the valid shape."""
    if part.step is not None and constant_of(part.step) != 1:
        raise InvalidShape("a tile slice takes no step")
    builder = current()
    start = builder.let(checks.integer(0 if part.start is None else part.start, "the start of a slice"))
    stop = builder.let(checks.integer(full if part.stop is None else part.stop, "the end of a slice"))
    if any(isinstance(bound, Const) and bound.value < 0 for bound in (start, stop)):
        raise InvalidVal("the bounds of a tile slice must be non-negative", hint="count from the start")
    if isinstance(start, Const) and start.value >= full:
        raise InvalidOperation(
            f"the slice starts at {start.value}, outside the tile's {full} rows or columns"
        )
    if isinstance(stop, Const) and stop.value <= (constant_of(start) or 0):
        raise InvalidOperation(f"the slice ends at {stop.value}, which is not after its start")
    builder.report_if(is_outside(start, full), _START_OUTSIDE, start, full, about=[tile])
    if builder.settings.sanitizer and part.stop is not None:
        builder.report_if(stop > valid, _END_OUTSIDE, stop, valid, about=[tile])
    start = builder.let(clamp(start, full))
    return start, builder.let(clamp(builder.let(choose(stop < valid, stop, valid) - start), full))


def _check_fractal_start(tile: Tile, row: Expr, column: Expr) -> None:
    height, width = along_lines(tile.type.layout, FRACTAL_LINES, strip_of(tile.type))
    rests = row % height, column % width
    if any(isinstance(rest, Const) and rest.value for rest in rests):
        raise InvalidShape(
            f"the start of a slice of an {tile.type.layout.name} tile must align to [{height}, {width}]"
        )
    current().report_if(sum(rests, as_index(0)) > 0, _SPLIT_FRACTAL, row, column, height, width, about=[tile])
