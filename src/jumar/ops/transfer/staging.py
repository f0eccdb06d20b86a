"""From L1 to the cube's own buffers: L0A, L0B, their MX scales, the bias table and the fixpipe's scales."""

from __future__ import annotations

from jumar.base.dtypes import BF16, FP8E8M0, FP16, FP32, INT8, INT32, INT64, UINT64
from jumar.base.enums import Layout, PipeType, Space
from jumar.base.errors import InvalidShape
from jumar.base.layouts import FRACTAL_LINES, block_elements
from jumar.emit import Emitter, Region, TileRef, Value
from jumar.emit.convert import convert
from jumar.emit.tiles import SCALE_LAYOUTS, aligned, along_lines, in_pairs, plane_of
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.expr import Expr
from jumar.ir.records import Access
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.transfer import pitch, rules
from jumar.ops.transfer.matrix import transfer, valid_shape
from jumar.ops.transfer.timing import transfer_cycles

_OPERAND_DTYPES = rules.FLOATS | {INT8}
_BIAS_SOURCES = {FP32: {FP32, FP16, BF16}, INT32: {INT32}}
_TABLE_BYTES = 4096
_TABLE_UNITS = {Space.BIAS: 64, Space.SCALING: 128}

_SPLIT_FRACTAL = Diagnostic(
    "misuse",
    "error",
    "The offset [{0}, {1}] lies inside a fractal of `{names[1]}`, and the move starts at [{2}, {3}] instead.",
    "Move from offsets that are multiples of the fractal's shape.",
)


def to_operand(target: Tile, source: Tile, origin: list[Expr], source_lines: Expr | None = None) -> None:
    """`source_lines` is the pitch of a source that is packed to its valid shape."""
    checks.same_dtype(dst_tile=target, src_tile=source)
    if target.type.layout in SCALE_LAYOUTS:
        checks.dtype(target, "dst_tile", {FP8E8M0})
        rules.layout_in(source, "src_tile", target.type.layout)
    else:
        checks.dtype(target, "dst_tile", _OPERAND_DTYPES)
        hint = "this move takes the bytes for fractals: declare the source with layout=pl.NZ"
        rules.layout_in(source, "src_tile", Layout.NZ, Layout.ZN, hint=hint)
    # Transposing elements of 8 bits or fewer always packs the result.
    narrow_transpose = target.dtype.bits <= 8 and target.type.layout is not source.type.layout
    packs = bool(target.type.compact) or narrow_transpose or source_lines is not None
    lines = current().let(pitch.packed(target) if packs else pitch.declared(target))
    pitch.note_write(target, lines)
    current().issue(PipeType.MTE1, _to_operand, target, source, origin, lines, source_lines, packs=packs)


def _to_operand(
    e: Emitter,
    target: TileRef,
    source: TileRef,
    origin: list[Value],
    lines: Value,
    source_lines: Value | None,
    packs: bool,
) -> Value:
    layout = target.type.layout
    into, out_of = plane_of(target, lines), plane_of(source, source_lines)
    line_unit = 1 if layout in SCALE_LAYOUTS else FRACTAL_LINES
    valid = valid_shape(target)
    rules.check_window(e, source, origin, valid)
    asked = in_pairs(layout, *origin)
    start = [
        at // unit * unit for at, unit in zip(asked, out_of.oriented(line_unit, out_of.strip), strict=True)
    ]
    e.report_if(start[0].ne(asked[0]) | start[1].ne(asked[1]), _SPLIT_FRACTAL, *asked, *start)
    # A packing move skips the source's lines beyond the valid shape: never written, they would count as
    # uninitialised data in every product, though they reach none.
    whole = not packs or target.dtype.bits < 8
    units = out_of.oriented(FRACTAL_LINES if whole else 1, min(out_of.strip, FRACTAL_LINES))
    sizes = []
    for axis, needed in enumerate(in_pairs(layout, *valid)):
        room = in_pairs(layout, *source.shape)[axis] - start[axis]
        moved = aligned(needed, units[axis])
        if not packs:
            moved = (needed > room).select(moved, room.min(in_pairs(layout, *target.shape)[axis]))
        sizes.append(moved)
    rows, columns = sizes
    filled = [aligned(size, unit) for size, unit in zip(sizes, into.oriented(line_unit, 1), strict=True)]
    transfer(e, (target, into), (source, out_of.from_element(*start)), sizes, filled, whole=whole)
    return transfer_cycles(rows * columns, into.dtype, rates.L0_BUS_BYTES)


def to_table(target: Tile, source: Tile, origin: list[Expr]) -> None:
    if target.space is Space.BIAS:
        checks.dtype(source, "src_tile", _BIAS_SOURCES[checks.dtype(target, "dst_tile", _BIAS_SOURCES)])
    else:
        checks.dtype(target, "dst_tile", {INT64, UINT64})
    unit = _TABLE_UNITS[target.space]
    if source.shape[0] != 1 or target.type.size % unit or target.type.size > _TABLE_BYTES:
        raise InvalidShape(
            f"{checks.subject('dst_tile', target)} and its source must each be one row, [1, N], of a "
            f"multiple of {unit} bytes up to {_TABLE_BYTES}, got {checks.describe(target)}"
        )
    if along_lines(source.type.layout, *source.shape)[0] != 1:
        rules.layout_in(source, "src_tile", Layout.NZ, Layout.ND)
    pipe = PipeType.MTE1 if target.space is Space.BIAS else PipeType.FIX
    current().issue(pipe, _to_table, target, source, origin[1])


def _to_table(e: Emitter, target: TileRef, source: TileRef, first: Value) -> Value:
    step = block_elements(source.dtype)
    count = aligned(target.columns.max(source.columns - first).clamp(0, target.shape[1]), step)
    size = count * source.dtype.size
    origin = e.access(source, Access.READ, Region(first * source.dtype.size, size)).pointer
    if target.space is Space.SCALING:
        e.write(target, Region(0, size)).copy_from(origin, size)
    else:
        destination = e.write(target, Region(0, aligned(count, FRACTAL_LINES) * target.dtype.size))
        with e.loop(0, count, step) as column:
            values = (origin + column * source.dtype.size).load(source.dtype, step)
            (destination + column * target.dtype.size).store(convert(values, target.dtype))
    return transfer_cycles(count, source.dtype)
