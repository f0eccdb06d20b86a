"""From UB to UB and L1."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from jumar.base.dtypes import FP8E8M0, INT8, INT32, INT64, UINT8, UINT64
from jumar.base.enums import CoreKind, Layout, PipeType, Space
from jumar.base.errors import InvalidFormat, InvalidVal
from jumar.base.layouts import block_elements
from jumar.emit import Emitter, TileRef, Value
from jumar.emit.tiles import along_lines, plane_of, strip_of
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.expr import Expr, as_index, choose, constant_of
from jumar.ir.records import Access
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.transfer import pitch, rules
from jumar.ops.transfer.matrix import LONGEST_SIDE, copy, open_matrix
from jumar.ops.transfer.timing import transfer_cycles
from jumar.ops.versions import older_only

_FRACTALS = (Layout.NZ, Layout.ZN)

# Older versions leave the types to the chip's library. The newest lists them for each route.
_route = partial(checks.Narrowed, before=rules.MOVABLE)
_COPIED = _route(rules.MOVABLE - {INT64, UINT64})
_AT_AN_OFFSET = _route(rules.FLOATS | {INT8, INT32})
_TO_L1 = _route(rules.FLOATS | {INT8})
_TO_FRACTALS = _route(rules.FLOATS - {FP8E8M0} | {INT8, UINT8, INT32})
_NOT_REARRANGED = Diagnostic(
    "misuse",
    "warning",
    "`{names[1]}` is ND and `{names[0]}` holds fractals, but a transfer from UB to L1 only copies bytes.",
    "First move the data to a UB tile with layout=pl.NZ.",
)


def spread(
    target: Tile, source: Tile, *, read_at: list[Expr] | None = None, write_at: list[Expr] | None = None
) -> None:
    builder = current()
    builder.require_pipe(PipeType.V)
    builder.require_core(CoreKind.VECTOR)
    checks.same_dtype(dst_tile=target, src_tile=source)
    to_l1, layout = target.space is Space.L1, source.type.layout
    rearranges = (
        not (to_l1 or read_at or write_at) and layout is Layout.ND and target.type.layout in _FRACTALS
    )
    if to_l1:
        rules.layout_in(source, "src_tile", Layout.NZ, Layout.ND, Layout.ZN)
    elif not rearranges:
        hint = "between UB tiles, a move keeps the layout or turns ND into NZ"
        rules.layout_in(source, "src_tile", Layout.ND, Layout.DN, *_FRACTALS)
        rules.layout_in(target, "dst_tile", layout, hint=hint)
    _check_route(target, source, read_at, write_at)
    if write_at:
        shape = list(source.valid_shape)
    elif read_at or to_l1:
        shape = list(target.valid_shape)
    elif rearranges:
        shape = [source.valid_shape[0], target.valid_shape[1]]
    else:
        shape = [choose(a < b, a, b) for a, b in zip(target.valid_shape, source.valid_shape, strict=True)]
    read_lines = pitch.to_read(source) if strip_of(source.type) else as_index(0)
    written_lines = builder.let(pitch.packed(target) if rearranges else pitch.declared(target))
    if strip_of(target.type) and not to_l1:
        if not (rearranges or write_at):
            written_lines = builder.let(pitch.by_type(target))
        pitch.note_write(target, written_lines)
    origins = [origin or [as_index(0)] * 2 for origin in (read_at, write_at)]
    pipe = PipeType.MTE3 if to_l1 else PipeType.V
    builder.issue(pipe, _spread, target, source, shape, *origins, read_lines, written_lines)


def _as_layout(e: Emitter, target: TileRef, layout: Layout, shape: list[Value]) -> TileRef:
    """An L1 tile as a transfer sees it, which copies the bytes of a source with this layout."""
    if layout is not Layout.ND:
        lines_first = along_lines(target.type.layout, *target.shape)
        return replace(
            target, type=replace(target.type, shape=along_lines(layout, *lines_first), layout=layout)
        )
    strip = strip_of(target.type)
    if strip and target.shape[0] > 1 and target.shape[1] > strip:
        e.report_if(shape[0] > 0, _NOT_REARRANGED)
    return replace(target, type=replace(target.type, layout=layout))


def _check_route(target: Tile, source: Tile, read_at: list[Expr] | None, write_at: list[Expr] | None) -> None:
    to_l1, layouts, origin = (
        target.space is Space.L1,
        (source.type.layout, target.type.layout),
        read_at or write_at,
    )
    if to_l1:
        types = _AT_AN_OFFSET if write_at else _TO_L1
    else:
        types = _AT_AN_OFFSET if origin else _COPIED if layouts[0] is layouts[1] else _TO_FRACTALS
    checks.dtype(source, "src_tile", types)
    op = current().call.op
    if not {*layouts[: 1 if to_l1 else 2]} <= {Layout.ND, Layout.NZ}:
        what = f"{op} from {layouts[0].name} in UB to {layouts[1].name} in {target.space.name}"
        older_only(InvalidFormat, what, "keep the tiles in UB as ND or NZ, and view them with pl.reinterpret")
    column, unit = constant_of(origin[1]) if origin else 0, block_elements(source.dtype)
    by_blocks = to_l1 or layouts[0] is Layout.NZ or (read_at and source.dtype.bits == 4)
    if by_blocks and (column or 0) % unit:
        older_only(InvalidVal, f"{op} at column {column}", f"start at a multiple of {unit}")


def _spread(
    e: Emitter,
    target: TileRef,
    source: TileRef,
    shape: list[Value],
    read_at: list[Value],
    write_at: list[Value],
    read_lines: Value,
    written_lines: Value,
) -> Value:
    rows, columns = shape = [size.clamp(0, LONGEST_SIDE) for size in shape]
    if target.space is Space.L1:
        target = _as_layout(e, target, source.type.layout, shape)
    rules.check_window(e, source, read_at, shape)
    rules.check_window(e, target, write_at, shape)
    origin = plane_of(source, read_lines).from_element(*read_at)
    destination = plane_of(target, written_lines).from_element(*write_at)
    matrix = open_matrix(e, source, Access.READ, origin, rows, columns)
    copy(e, open_matrix(e, target, Access.WRITE, destination, rows, columns), matrix, rows, columns)
    return transfer_cycles(
        rows * columns, source.dtype, rates.BUS_BYTES if target.space is Space.L1 else rates.L0_BUS_BYTES
    )
