"""From global memory to UB and L1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BF16, FP8E8M0, FP16, FP32, DataType, integer_type
from jumar.base.enums import CoreKind, Layout, MemorySpace, PipeType, Space, TilePad
from jumar.base.errors import InvalidArgument, InvalidFormat, InvalidType
from jumar.base.layouts import FRACTAL_LINES, block_elements
from jumar.emit import Emitter, TensorRef, TileRef, Value, formats
from jumar.emit.tiles import SCALE_LAYOUTS, Plane, aligned, bytes_of, in_pairs, plane_of
from jumar.ir.builder import current
from jumar.ir.expr import Index, constant_of
from jumar.ir.records import Access, RegionFlag
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks, loaded
from jumar.ops.registry import op
from jumar.ops.tile import placement
from jumar.ops.transfer import convolution, pitch, rules, window
from jumar.ops.transfer.enums import TLoadL2Hint
from jumar.ops.transfer.matrix import Matrix, copy, open_matrix, transfer, valid_shape
from jumar.ops.transfer.timing import transfer_cycles
from jumar.ops.versions import older_only

_FRACTAL_BYTES = FRACTAL_LINES * BLOCK_BYTES
_UB_ONLY_HINTS = (TLoadL2Hint.NotAllocClean, TLoadL2Hint.NotAllocDrop)


@op("Data movement")
def load(
    dst_tile: Tile,
    src_tensor: Tensor,
    /,
    offsets: Sequence[Index],
    *,
    order: Sequence[int] | None = None,
    l2_cache_mode: TLoadL2Hint | None = None,
) -> None:
    """Copies the tile's valid shape from the tensor, starting at the element `offsets`, into UB or L1.

    `order` names the tensor axes of the tile's rows and columns, by default the last two; descending, it
    transposes. Into L1 it may name three: the first two of `[1, 3, 4]` merge into an NZ tile's rows, and
    `[4, 3, 1]` gives the same bytes as a ZN tile. `l2_cache_mode` changes no result.
    """
    tile = rules.movable_tile(dst_tile, "dst_tile", MemorySpace.Vec, MemorySpace.Mat)
    tensor = checks.tensor(src_tensor, "src_tensor")
    to_l1 = tile.type.target_memory is MemorySpace.Mat
    current().require_pipe(PipeType.MTE2)
    current().require_core(CoreKind.CUBE if to_l1 else CoreKind.VECTOR)
    rules.same_width(tile, tensor, "dst_tile")
    if l2_cache_mode is not None:
        hint = checks.member(l2_cache_mode, "l2_cache_mode", TLoadL2Hint)
        if to_l1 and hint in _UB_ONLY_HINTS:
            raise InvalidArgument(f"{checks.subject('l2_cache_mode')} {hint.name} is only for loads into UB")
    if tile.type.extents:
        convolution.load(tile, tensor, offsets, order)
        return
    if to_l1 and isinstance(order, Sequence) and len(order) == 3:
        _load_merged(tile, tensor, offsets, order)
        return
    axes = window.axes_of(tensor, tile, order)
    _check_layouts(tile, tensor, axes)
    if not to_l1 and tile.type.layout is Layout.NZ:
        pitch.note_write(tile, pitch.declared(tile))
    elif not to_l1:
        loaded.note_load(tile)
    current().issue(PipeType.MTE2, _load, tile, tensor, window.place_in(tensor, offsets, axes), axes=axes)


@op("Data movement")
def load_tile(
    dst_tile: Tile,
    src_tensor: Tensor,
    /,
    tile_offsets: Sequence[Index],
    *,
    order: Sequence[int] | None = None,
    l2_cache_mode: TLoadL2Hint | None = None,
) -> None:
    """Like `load`, but the offsets on the tile's two axes count whole tiles."""
    tile, tensor = checks.tile(dst_tile, "dst_tile"), checks.tensor(src_tensor, "src_tensor")
    offsets = window.tile_origin(tensor, tile, tile_offsets, order)
    load(tile, tensor, offsets, order=order, l2_cache_mode=l2_cache_mode)


def _check_layouts(tile: Tile, tensor: Tensor, axes: window.Axes) -> None:
    layout = tile.type.layout
    if layout in SCALE_LAYOUTS:
        checks.dtype(tensor, "src_tensor", {FP8E8M0})
    elif tensor.layout is Layout.NZ:
        rules.layout_in(tile, "dst_tile", Layout.NZ)
    elif tile.type.target_memory is MemorySpace.Vec:
        hint = "a load into UB keeps the tensor's layout: change it afterwards with pl.move or pl.transpose"
        rules.layout_in(tile, "dst_tile", Layout.DN if axes.by_columns else Layout.ND, hint=hint)
    elif axes.transposed:
        rules.layout_in(tile, "dst_tile", Layout.ZN, *([Layout.NZ] if tile.dtype.bits >= 8 else []))
    else:
        hint = "use layout=pl.NZ, or load the transpose of the tensor with a descending `order`"
        rules.layout_in(tile, "dst_tile", Layout.NZ, Layout.ND, hint=hint)
        if layout is Layout.ND and not (tile.dtype.bits == 64 and tile.dtype is tensor.dtype):
            older_only(InvalidType, f"a load of {tile.dtype} into an ND tile in L1", "use layout=pl.NZ")
    if tile.dtype.bits == 64 and layout is Layout.NZ and tensor.layout is not Layout.NZ:
        raise InvalidFormat(
            f"{checks.subject('dst_tile', tile)} has 64-bit elements, which a load cannot arrange as NZ",
            hint="declare it with layout=pl.ND",
        )


def _load_flags(tile: TileRef) -> Value:
    is_narrow = (tile.rows < tile.shape[0]) | (tile.columns < tile.shape[1])
    return is_narrow.select(int(RegionFlag.LOAD | RegionFlag.NARROW), int(RegionFlag.LOAD))


def _load(e: Emitter, tile: TileRef, tensor: TensorRef, place: list[list[Value]], axes: window.Axes) -> Value:
    rows, columns = in_pairs(tile.type.layout, *valid_shape(tile))
    plane = plane_of(tile)
    if tile.space is Space.UB:
        placement.check_aligned(e, tile)
    lines, positions = plane.oriented(rows, columns)
    padded = tile.type.pad is not TilePad.null and not plane.strip and tile.dtype.bits >= 8
    written = aligned(positions, block_elements(tile.dtype)) if padded else positions
    origin = window.window_plane(e, tensor, place, axes, rows, columns)
    filled = plane.oriented(lines, written)
    target = transfer(e, (tile, plane), (tensor, origin), (rows, columns), filled, flags=_load_flags(tile))
    if padded:
        pattern = e.constant(integer_type(tile.dtype.bits), _pad_pattern(tile.type.pad, tile.dtype))
        with e.loop(0, lines) as line, e.loop(positions, written) as position:
            target.at(line, position).store(pattern)
    return transfer_cycles(rows * columns, plane.dtype)


def _pad_pattern(pad: TilePad, dtype: DataType) -> int:
    if pad is TilePad.zero:
        return 0
    if dtype in (FP32, FP16, BF16):
        return formats.encode(math.inf if pad is TilePad.max else -math.inf, dtype)
    low, high = (dtype if dtype.integer else integer_type(dtype.bits)).bounds
    return high if pad is TilePad.max else low


def _load_merged(tile: Tile, tensor: Tensor, offsets: Sequence[Index], order: Sequence[int]) -> None:
    given = window.axis_list(order, tensor.rank, 3)
    outer, inner, column = ascending = sorted(given)
    origin = window.origin_in(tensor, offsets)
    if given not in (ascending, ascending[::-1]) or column != tensor.rank - 1:
        raise InvalidArgument(
            f"{checks.subject('order')} with three axes must ascend to the tensor's last axis, or be the "
            f"reverse of that, got {given}"
        )
    if constant_of(origin[inner]) != 0 or constant_of(tensor.strides[column]) != 1:
        raise InvalidArgument(
            f"{checks.subject('order')} with three axes needs a constant 0 as the offset on axis {inner}, "
            "and a constant 1 as the last stride"
        )
    if tensor.layout is Layout.NZ or tile.dtype is not tensor.dtype or tile.dtype.bits not in (8, 16, 32):
        raise InvalidType(
            f"{checks.subject('order')} with three axes needs an ND tensor and a tile of one 8-, 16- or "
            "32-bit dtype"
        )
    if tile.type.fractal not in (None, _FRACTAL_BYTES):
        raise InvalidFormat(f"{checks.subject('order')} with three axes needs {_FRACTAL_BYTES}-byte fractals")
    rules.layout_in(tile, "dst_tile", Layout.NZ if given == ascending else Layout.ZN)
    current().issue(PipeType.MTE2, _merge_rows, tile, tensor, origin, outer=outer, inner=inner)


def _merge_rows(
    e: Emitter, tile: TileRef, tensor: TensorRef, origin: list[Value], outer: int, inner: int
) -> Value:
    plane = plane_of(tile)
    lines, positions = plane.oriented(*valid_shape(tile))
    group = tensor.shape[inner].max(1)
    spans = {outer: (lines + group - 1) // group, inner: lines.min(group), len(origin) - 1: positions}
    window.check_bounds(e, tensor, origin, spans, tensor.shape)
    target = open_matrix(
        e, tile, Access.WRITE, replace(plane, by_columns=False), lines, positions, flags=_load_flags(tile)
    )
    start = window.start_of(tensor, origin)
    outer_stride, inner_stride = (bytes_of(tensor.strides[axis], tensor.dtype) for axis in (outer, inner))
    with e.loop(0, spans[outer]) as index:
        count = (lines - index * group).min(group)
        part = Plane(tensor.dtype, False, 0, inner_stride, start + index * outer_stride)
        source = open_matrix(e, tensor, Access.READ, part, count, positions)
        copy(e, Matrix(target.at(index * group, 0), target.plane), source, count, positions)
    return transfer_cycles(lines * positions, tile.dtype)
