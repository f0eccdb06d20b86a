"""From the accumulator to UB and L1."""

from __future__ import annotations

from jumar.base.dtypes import FP32
from jumar.base.enums import Layout, PipeType, Space
from jumar.base.errors import InvalidArgument, InvalidFormat, InvalidType, NotSupported
from jumar.emit import Emitter, TileRef, Value
from jumar.emit.tiles import aligned, plane_of
from jumar.ir.builder import current
from jumar.ir.expr import Expr, as_index
from jumar.ir.records import Access
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.transfer import fixpipe, pitch, rules
from jumar.ops.transfer.enums import AccToVecMode
from jumar.ops.transfer.matrix import LONGEST_SIDE, copy, open_matrix
from jumar.ops.transfer.timing import transfer_cycles
from jumar.ops.versions import older_only

# What a split rounds the rows and the columns up to.
_SPLIT_UNITS = {AccToVecMode.DualModeSplitM: (2, 1), AccToVecMode.DualModeSplitN: (1, 32)}


def drain(
    target: Tile,
    source: Tile,
    options: fixpipe.Drain,
    mode: AccToVecMode,
    *,
    read_at: list[Expr] | None = None,
    write_at: list[Expr] | None = None,
) -> None:
    rules.layout_in(target, "dst_tile", Layout.ND, Layout.NZ, Layout.DN)
    if mode in _SPLIT_UNITS:
        _check_split(target, source, options)
    elif read_at and target.space is Space.UB and options.flag:
        raise InvalidArgument(f"{checks.subject('phase')} cannot be combined with an offset on the way to UB")
    _check_route(target, options, extracts=bool(read_at), inserts=bool(write_at))
    builder = current()
    shape = target.valid_shape if read_at and mode not in _SPLIT_UNITS else source.valid_shape
    rows, columns = (
        aligned(size, unit) for size, unit in zip(shape, _SPLIT_UNITS.get(mode, (1, 1)), strict=True)
    )
    if read_at or write_at or _fixed(source, target):
        lines = pitch.to_read(source)
    else:
        lines = builder.let(pitch.packed(source))
        pitch.check_read(source, lines)
    first, second = (origin or [as_index(0)] * 2 for origin in (read_at, write_at))
    builder.issue(
        PipeType.FIX,
        _drain,
        *(target, source, options.scale, [rows, columns], first, second, lines),
        lock=options.locks(source, target),
        unit_flags=options.unit_flags(source, lines, (rows, columns), (first[0], first[1])),
        relu=options.relu,
        mode=mode,
    )


def _check_route(target: Tile, options: fixpipe.Drain, *, extracts: bool, inserts: bool) -> None:
    op, layout = current().call.op, target.type.layout
    if target.space is Space.L1:
        layouts = [Layout.NZ] if extracts or inserts else list(Layout)
        if options.scale is not None and target.dtype is FP32:
            raise InvalidType(f"{op}: a scale cannot give {FP32} in L1", hint="scale into FP16 or BF16")
    else:
        layouts = [Layout.ND, Layout.NZ] if extracts else list(Layout)
        scaled = options.scale is not None
        if (extracts and scaled) or (inserts and (scaled or options.relu or options.flag)):
            what = f"{op} from the accumulator to UB with an offset and these options"
            older_only(NotSupported, what, "move the whole tile, or leave out scale, relu_pre_mode and phase")
    if layout not in layouts:
        what = f"{op} with an offset from the accumulator to {layout.name} in {target.space.name}"
        older_only(InvalidFormat, what, f"declare the destination with layout=pl.{layouts[0].name}")


def _fixed(source: Tile, target: Tile) -> bool:
    """Whether a whole-tile move heeds `compact`. Otherwise it takes the accumulator as packed."""
    declared_rows = (source.type.valid_shape or (-1, -1))[0]
    return target.type.layout is Layout.NZ or 0 < declared_rows < source.shape[0]


def _check_split(target: Tile, source: Tile, options: fixpipe.Drain) -> None:
    if options.scale is not None or target.dtype is not source.dtype:
        raise InvalidArgument(
            f"{current().call.op}: a scale or a conversion only supports single-mode acc_to_vec_mode",
            hint=f"split into a {source.dtype} tile, and convert on the vector cores",
        )
    rules.layout_in(target, "dst_tile", Layout.ND, Layout.NZ)


def _drain(
    e: Emitter,
    target: TileRef,
    source: TileRef,
    scale: TileRef | Value | None,
    shape: list[Value],
    read_at: list[Value],
    write_at: list[Value],
    lines: Value,
    *,
    relu: bool,
    mode: AccToVecMode,
) -> Value:
    total_rows, total_columns = (size.clamp(0, LONGEST_SIDE) for size in shape)
    by_rows, by_columns = mode is AccToVecMode.DualModeSplitM, mode is AccToVecMode.DualModeSplitN
    rows, columns = total_rows // (1 + by_rows), total_columns // (1 + by_columns)
    rules.check_window(e, target, write_at, (rows, columns))
    if not (by_rows or by_columns):
        rules.check_window(e, source, read_at, (rows, columns))
    transform = fixpipe.epilogue(e, target.dtype, scale, relu, columns, read_at[1])
    destination = plane_of(target).from_element(*write_at)
    first_core = int(mode is AccToVecMode.SingleModeVec1)
    with e.loop(0, 2 if by_rows or by_columns else 1) as half:
        origin = plane_of(source, lines).from_element(
            read_at[0] + half * rows * by_rows, read_at[1] + half * columns * by_columns
        )
        part = open_matrix(e, source, Access.READ, origin, rows, columns)
        owner = half + first_core if target.space is Space.UB else -1
        written = open_matrix(e, target, Access.WRITE, destination, rows, columns, vector_core=owner)
        copy(e, written, part, rows, columns, transform)
    return transfer_cycles(rows * columns, source.dtype)
