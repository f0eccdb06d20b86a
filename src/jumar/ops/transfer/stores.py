"""From UB and the accumulator to global memory."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.dtypes import BF16, FP16, FP32, INT8, INT16, INT32
from jumar.base.enums import CoreKind, Layout, MemorySpace, PipeType, Space
from jumar.base.errors import InvalidArgument
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit import Emitter, TensorRef, TileRef, Value
from jumar.emit.tiles import aligned, plane_of
from jumar.ir.builder import current
from jumar.ir.expr import Index, constant_of
from jumar.ir.records import Access
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.tile import placement
from jumar.ops.transfer import fixpipe, pitch, rules, window
from jumar.ops.transfer.enums import AtomicType, ReluPreMode, STPhase, TStoreL2Hint
from jumar.ops.transfer.matrix import copy, open_matrix, transfer, valid_shape
from jumar.ops.transfer.timing import transfer_cycles

_ATOMIC_DTYPES = frozenset({FP32, FP16, BF16, INT32, INT16, INT8})

_SHORT_STRIPS = Diagnostic(
    "misuse",
    "error",
    "The store covers {0} of the {1} rows of the NZ tensor `{names[0]}` in several fractal strips. Out of an "
    "accumulator, the chip misplaces every strip but the first.",
    "Store one strip at a time, or move the tile to UB and store it from there.",
)
_PACKED = Diagnostic(
    "misuse",
    "error",
    "`{names[0]}` was written with a pitch of {0} rows per fractal strip, but a store from UB takes the "
    "declared {1}, so its elements come from the wrong places.",
    "Move to it at its full valid shape, and narrow it only for the store.",
    is_check=True,
)
_PHASE_IGNORED = Diagnostic(
    "misuse",
    "warning",
    "`{names[0]}` is in UB, where a phase has no effect: it neither waits for a matmul nor frees its "
    "accumulator.",
    "Leave phase= out here, and pass it to the move that drains the accumulator.",
)


@op("Data movement")
def store(
    dst_tensor: Tensor,
    src_tile: Tile,
    /,
    offsets: Sequence[Index],
    *,
    relu_pre_mode: ReluPreMode | None = None,
    scale: float | Tile | None = None,
    order: Sequence[int] | None = None,
    atomic: AtomicType = AtomicType.AtomicNone,
    phase: STPhase | None = None,
    l2_cache_mode: TStoreL2Hint | None = None,
) -> None:
    """Copies a UB or Acc tile's valid shape into the tensor, starting at the element `offsets`.

    `order` names the tensor axes of the tile's rows and columns, ascending; by default the last two.
    `atomic=AtomicAdd` adds to what the tensor holds. `l2_cache_mode` changes no result.

    An Acc tile is converted to the tensor's dtype, after `relu_pre_mode` and `scale`: a number, a run-time
    FP32, an integer with an FP32's bits, or a Scaling tile with one word per column. A scale keeps 10 bits
    of its mantissa. With `phase` the store waits for the matmul of `AccPhase.Final`, not for a mutex.
    """
    tensor = checks.tensor(dst_tensor, "dst_tensor")
    tile = rules.movable_tile(src_tile, "src_tile", MemorySpace.Vec, MemorySpace.Acc)
    access = Access.WRITE
    if checks.member(atomic, "atomic", AtomicType) is AtomicType.AtomicAdd:
        checks.dtype(tensor, "dst_tensor", _ATOMIC_DTYPES)
        access = Access.ATOMIC
    if l2_cache_mode is not None:
        checks.member(l2_cache_mode, "l2_cache_mode", TStoreL2Hint)
    axes = window.axes_of(tensor, tile, order)
    if axes.transposed:
        raise InvalidArgument(
            f"{checks.subject('order')} must be ascending, got {[constant_of(axis) for axis in order or ()]}",
            hint="a store cannot transpose: transpose the tile first",
        )
    builder, place = current(), window.place_in(tensor, offsets, axes)
    if tile.space is Space.UB:
        builder.require_pipe(PipeType.MTE3)
        builder.require_core(CoreKind.VECTOR)
        fixpipe.reject_options(relu_pre_mode=relu_pre_mode, scale=scale)
        if phase is not None and checks.member(phase, "phase", STPhase) is not STPhase.Unspecified:
            builder.report(_PHASE_IGNORED, about=[tile])
        _check_ub_source(tile, tensor, axes)
        if tile.type.layout is Layout.NZ:
            pitch.check_read(tile, pitch.declared(tile), _PACKED)
        builder.issue(
            PipeType.MTE3, _store, tensor, tile, place, pitch.declared(tile), axes=axes, access=access
        )
        return
    drain = fixpipe.drain_of(tile, tensor, relu_pre_mode, scale, phase)
    if isinstance(scale, Tile) and access is Access.ATOMIC:
        raise InvalidArgument(f"{checks.subject('scale')} per channel cannot be combined with atomic")
    lines = pitch.to_read(tile)
    builder.issue(
        PipeType.FIX,
        _store,
        *(tensor, tile, place, lines, drain.scale),
        lock=drain.locks(tile),
        unit_flags=drain.unit_flags(tile, lines, tile.valid_shape),
        relu=drain.relu,
        axes=axes,
        access=access,
    )


@op("Data movement")
def store_tile(
    dst_tensor: Tensor,
    src_tile: Tile,
    /,
    tile_offsets: Sequence[Index],
    *,
    relu_pre_mode: ReluPreMode | None = None,
    scale: float | Tile | None = None,
    order: Sequence[int] | None = None,
    atomic: AtomicType = AtomicType.AtomicNone,
    phase: STPhase | None = None,
    l2_cache_mode: TStoreL2Hint | None = None,
) -> None:
    """Like `store`, but the offsets on the tile's two axes count whole tiles."""
    tensor, tile = checks.tensor(dst_tensor, "dst_tensor"), checks.tile(src_tile, "src_tile")
    store(
        tensor,
        tile,
        window.tile_origin(tensor, tile, tile_offsets, order),
        relu_pre_mode=relu_pre_mode,
        scale=scale,
        order=order,
        atomic=atomic,
        phase=phase,
        l2_cache_mode=l2_cache_mode,
    )


def _check_ub_source(tile: Tile, tensor: Tensor, axes: window.Axes) -> None:
    rules.same_width(tile, tensor, "src_tile")
    flat = Layout.DN if axes.by_columns else Layout.ND
    hint = "a store from UB keeps the tile's layout, which must be the tensor's"
    rules.layout_in(tile, "src_tile", Layout.NZ if tensor.layout is Layout.NZ else flat, hint=hint)


def _store(
    e: Emitter,
    tensor: TensorRef,
    tile: TileRef,
    place: list[list[Value]],
    lines: Value,
    scale: TileRef | Value | None = None,
    *,
    relu: bool = False,
    axes: window.Axes,
    access: Access,
) -> Value:
    rows, columns = valid_shape(tile)
    destination = window.window_plane(e, tensor, place, axes, rows, columns)
    if tile.space is Space.L0C and destination.strip:
        partial = aligned(rows, FRACTAL_LINES) < aligned(tensor.shape[-2], FRACTAL_LINES)
        e.report_if(
            partial & (rows > 0) & (columns > destination.strip), _SHORT_STRIPS, rows, tensor.shape[-2]
        )
    is_plain = tile.space is Space.UB and not destination.strip and tile.dtype.bits >= 8
    if is_plain:
        placement.check_aligned(e, tile)
    if is_plain and access is Access.WRITE:
        transfer(e, (tensor, destination), (tile, plane_of(tile, lines)), (rows, columns), (rows, columns))
        return transfer_cycles(rows * columns, tile.dtype)
    source = open_matrix(e, tile, Access.READ, plane_of(tile, lines), rows, columns)
    transform = fixpipe.epilogue(e, tensor.dtype, scale, relu, columns) if tile.space is Space.L0C else None
    copy(e, open_matrix(e, tensor, access, destination, rows, columns), source, rows, columns, transform)
    return transfer_cycles(rows * columns, tile.dtype)
