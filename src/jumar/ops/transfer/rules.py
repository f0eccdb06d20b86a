"""What the transfers ask of their tiles."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BF16, FP4E1M2, FP4E2M1, FP8E4M3FN, FP8E5M2, FP8E8M0, FP16, FP32, HF8, DataType
from jumar.base.enums import Layout, MemorySpace
from jumar.base.errors import InvalidFormat, InvalidShape, InvalidType
from jumar.base.layouts import FRACTAL_LINES, block_elements
from jumar.emit import Emitter, Number, TileRef, Value
from jumar.emit.tiles import SCALE_LAYOUTS, along_lines, strip_of
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, constant_of
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks

FLOATS = frozenset({FP32, FP16, BF16, HF8, FP8E4M3FN, FP8E5M2, FP8E8M0, FP4E2M1, FP4E1M2})
MOVABLE = FLOATS | {dtype for dtype in DataType if dtype.integer and dtype.bits >= 8}


def movable_tile(value: object, parameter: str, *spaces: MemorySpace) -> Tile:
    """The argument, if it is a tile whose lines are whole 32-byte blocks or whole fractals."""
    tile = checks.tile(value, parameter, *spaces)
    checks.dtype(tile, parameter, MOVABLE)
    if tile.type.extents:
        return tile
    layout, memory = tile.type.layout, tile.type.target_memory
    lines, positions = along_lines(layout, *tile.shape)
    strip = strip_of(tile.type)
    if layout in SCALE_LAYOUTS:
        line_unit = 2
    elif strip and memory is not MemorySpace.Vec and (lines > 1 or memory is not MemorySpace.Mat):
        line_unit = FRACTAL_LINES
    else:
        line_unit = 1
    position_unit = strip or block_elements(tile.dtype)
    if lines % line_unit or positions % position_unit:
        rows, columns = along_lines(layout, line_unit, position_unit)
        unit = "fractals" if strip else f"{BLOCK_BYTES}-byte blocks"
        raise InvalidShape(
            f"{checks.subject(parameter, tile)} is {checks.describe(tile)} with layout {layout.name}, "
            f"which is not aligned to whole {unit}",
            hint=f"round it up to multiples of [{rows}, {columns}], and narrow it with pl.set_validshape",
        )
    return tile


def layout_in(tile: Tile, parameter: str, *layouts: Layout, hint: str = "") -> None:
    if tile.type.layout not in layouts:
        raise InvalidFormat(
            f"{checks.subject(parameter, tile)} must have layout "
            f"{' or '.join(layout.name for layout in layouts)} here, got {tile.type.layout.name}",
            hint=hint or f"declare it with layout=pl.{layouts[0].name}",
        )


def same_width(tile: Tile, tensor: Tensor, parameter: str) -> None:
    if tile.dtype.bits != tensor.dtype.bits:
        raise InvalidType(
            f"{checks.subject(parameter, tile)} has dtype {tile.dtype}, but the tensor has {tensor.dtype}",
            hint="this transfer copies bits: give them one dtype, and convert between tiles with pl.cast",
        )
    # Bytes are the usual carriers of types that array libraries lack, and a sign changes no bit.
    integers = [dtype for dtype in (tile.dtype, tensor.dtype) if dtype.integer]
    if tile.dtype is not tensor.dtype and not (len(integers) == 2 or (integers and tile.dtype.bits <= 8)):
        current().report(_other_dtype(tile.dtype, tensor.dtype), about=[tile, tensor])


def _other_dtype(tile: DataType, tensor: DataType) -> Diagnostic:
    return Diagnostic(
        "misuse",
        "warning",
        f"`{{names[0]}}` holds {tile} and `{{names[1]}}` holds {tensor}. The {{op}} copies bits and converts "
        "nothing, so the numbers change.",
        f"Declare the tile with {tensor}, and convert between tiles with pl.cast. If the bits are what is "
        "meant, say so with pl.reinterpret or pl.make_tensor(..., dtype=).",
    )


def offsets_within(offsets: list[Expr], shape: Sequence[Index | None], parameter: str, whose: str) -> None:
    """Constant offsets must lie inside a constant shape."""
    for axis, (offset, size) in enumerate(
        zip(map(constant_of, offsets), map(constant_of, shape), strict=True)
    ):
        if offset is not None and offset < 0:
            raise InvalidShape(f"{checks.subject(parameter)}[{axis}] is {offset}, and must not be negative")
        if offset is not None and size is not None and offset >= size:
            raise InvalidShape(
                f"{checks.subject(parameter)}[{axis}] is element {offset}, which exceeds the {whose}'s "
                f"size {size} on that axis",
                hint=f"start at an element from 0 to {size - 1}",
            )


def check_window(e: Emitter, tile: TileRef, origin: Sequence[Number], shape: Sequence[Value]) -> None:
    """Reports, at run time, a window that is not inside the tile's declared shape."""
    (row, column), (rows, columns) = map(e.index, origin), shape
    outside = (row < 0) | (column < 0) | (row > tile.shape[0] - rows) | (column > tile.shape[1] - columns)
    diagnostic = Diagnostic(
        "out-of-bounds",
        "error",
        f"A window of {{2}} rows and {{3}} columns at [{{0}}, {{1}}] overruns `{{names[{tile.operand}]}}`, "
        f"whose shape is {list(tile.shape)}.",
        "Enlarge that tile, or narrow the other one with pl.set_validshape: its valid shape sets the window.",
    )
    e.report_if(outside & (rows > 0) & (columns > 0), diagnostic, row, column, rows, columns)
