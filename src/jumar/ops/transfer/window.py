"""The part of a tensor that a load or a store touches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BOOL, INT64, UINT16
from jumar.base.enums import Layout, MemorySpace
from jumar.base.errors import InvalidArgument, InvalidFormat, InvalidShape, InvalidType
from jumar.base.layouts import block_elements, matrix_start, padded_matrix
from jumar.emit import Emitter, TensorRef, Value
from jumar.emit.tiles import SCALE_LAYOUTS, Plane, byte_offset, bytes_of
from jumar.ir.builder import current
from jumar.ir.expr import Array, Element, Expr, as_index, choose, constant_of
from jumar.ir.sites import Diagnostic, Excess
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.transfer import rules
from jumar.ops.versions import older_only

_IMAGES = {Layout.NCHW: 4, Layout.NCDHW: 5}

Spans = Mapping[Any, Value]  # by axis


@dataclass(frozen=True)
class Axes:
    """The tensor axes that a tile's rows and columns run along. A 1-D tensor has no row axis."""

    row: int | None
    column: int
    by_columns: bool = False  # whether a column, rather than a row, is consecutive in memory
    scales: bool = False  # whether the last axis holds a pair of MX scales
    image: bool = False  # whether the rows are pixels, which run on from one row of an image to the next

    @property
    def transposed(self) -> bool:
        return self.row is not None and self.row > self.column and not self.image


class _GivenStrides(dict[Tensor, Array]):
    """For each tensor, whether `set_stride` has run, and its two strides."""


def set_stride(tensor: Tensor, stride: Sequence[int]) -> None:
    """Sets the strides, in elements, by which later transfers step along a tile's rows and columns.

    Offsets still count in the tensor's own strides. For a 4-bit tensor they then count bytes.
    """
    builder = current()
    strides = checks.integers(stride, "stride", 2)
    builder.restrided.add(checks.tensor(tensor, "tensor"))
    slots = builder.state(_GivenStrides).setdefault(checks.tensor(tensor, "tensor"), Array([0, 0, 0]))
    for slot, value in enumerate([as_index(1), *strides]):
        builder.assign(Element(INT64, slots, as_index(slot)), value)


def axes_of(tensor: Tensor, tile: Tile, order: object) -> Axes:
    scales = tile.type.layout in SCALE_LAYOUTS
    rank = tensor.rank - scales
    if scales and (rank < 2 or constant_of(tensor.shape[-1]) != 2):
        raise InvalidShape(
            f"{checks.subject('src_tensor', tensor)} holds MX scales, so it needs two matrix axes and a last "
            "(phase) axis of constant size 2",
            hint="declare A's scales as [M, K // 64, 2] and B's as [K // 64, N, 2]",
        )
    if tensor.layout in _IMAGES and tile.type.target_memory is MemorySpace.Acc:
        if order is not None or rank != _IMAGES[tensor.layout]:
            raise InvalidArgument(
                f"{current().call.op}: an {tensor.layout.name} tensor has {_IMAGES[tensor.layout]} axes, and "
                "takes no `order`"
            )
        return Axes(rank - 1, 1, by_columns=True, image=True)
    if rank == 0 or (rank == 1 and order is not None):
        raise InvalidArgument(f"{checks.subject('order')} needs a tensor with at least two axes")
    if rank == 1 and 1 not in tile.shape:
        what = f"a transfer between a tensor of one axis and a {list(tile.shape)} tile"
        older_only(
            InvalidShape, what, "use a [1, n] tile, or view the tensor in two axes with pl.make_tensor"
        )
    row, column = (rank - 2, rank - 1) if order is None else axis_list(order, rank, 2)
    if tensor.layout is Layout.NZ and (row, column) != (max(rank - 2, 0), rank - 1):
        raise InvalidFormat(f"{checks.subject('order')} must be the last two axes of an NZ tensor, ascending")
    by_columns = row > column or (tile.type.layout is Layout.DN and tile.shape[1] == 1)
    return Axes(row if rank > 1 else None, column, by_columns, scales)


def axis_list(order: Any, rank: int, count: int) -> list[int]:
    checks.integers(order, "order", count)
    if any(map(checks.is_bool, order)):
        raise InvalidType(f"{checks.subject('order')} must hold the numbers of axes, not bools")
    axes = [checks.constant_integer(axis, "order's axis", 0, rank - 1) for axis in order]
    if len(set(axes)) != count:
        raise InvalidArgument(f"{checks.subject('order')} must name different axes, got {axes}")
    return axes


def tile_origin(tensor: Tensor, tile: Tile, tile_offsets: object, order: object) -> list[Expr]:
    """Offsets that count tiles, as offsets that count elements."""
    axes = axes_of(tensor, tile, order)
    sizes = {axes.row: tile.shape[0], axes.column: tile.shape[1]}
    indices = checks.integers(tile_offsets, "tile_offsets", tensor.rank, checks.proper_integer)
    return [index * sizes.get(axis, 1) for axis, index in enumerate(indices)]


def origin_in(tensor: Tensor, offsets: object) -> list[Expr]:
    checks.dtype(tensor, "the tensor", rules.MOVABLE)
    origin = checks.integers(offsets, "offsets", tensor.rank, checks.proper_integer)
    rules.offsets_within(origin, tensor.shape, "offsets", "tensor")
    return origin


def place_in(tensor: Tensor, offsets: object, axes: Axes) -> list[list[Expr]]:
    """The operands of `window_plane`: the offsets, and the strides along the tile's rows and columns."""
    origin = origin_in(tensor, offsets)
    if axes.scales and constant_of(origin[-1]) != 0:
        older_only(InvalidArgument, "MX scales from an offset on their last axis", "write a constant 0 there")
    strides = [as_index(0) if axes.row is None else tensor.strides[axes.row], tensor.strides[axes.column]]
    slots = current().state(_GivenStrides).get(tensor)
    if slots is not None:
        is_set, *given = (Element(INT64, slots, as_index(slot)) for slot in range(3))
        strides = [choose(is_set.ne(0), new, old) for new, old in zip(given, strides, strict=True)]
        if tensor.dtype.bits < 8:
            origin[-1] = origin[-1] * (is_set + 1)
    return [origin, strides]


def window_plane(
    e: Emitter, tensor: TensorRef, place: list[list[Value]], axes: Axes, rows: Value, columns: Value
) -> Plane:
    """Reports what is amiss with this window, and tells where it lies."""
    origin, strides = place
    if tensor.layout is Layout.NZ:
        return _fractal_window(e, tensor, origin, rows, columns)
    if axes.image:
        return _image_window(e, tensor, origin, rows, columns)
    unit = 2 if axes.scales else 1
    spans = {axes.row: rows, axes.column: columns}
    if axes.by_columns and not axes.transposed:
        # A column tile is one burst. Where the tensor's column is not consecutive, it lands in a row.
        in_row = strides[0].ne(1) & columns.eq(1)
        spans = {axes.row: in_row.select(1, rows), axes.column: in_row.select(rows, columns)}
    if axes.scales:
        spans[len(origin) - 1] = e.index(2)
    check_bounds(e, tensor, origin, spans, tensor.shape)
    line_stride, step = reversed(strides) if axes.by_columns else strides
    scattered = step.ne(unit) & ((rows if axes.by_columns else columns) > 1)
    if axes.by_columns and not axes.transposed:
        scattered &= e.index(1) < (1 if axes.row is None else tensor.shape[axes.row])
    e.report_if(scattered, _stride_ignored(tensor.operand), step)
    dtype = UINT16 if axes.scales else tensor.dtype
    return Plane(dtype, axes.by_columns, 0, bytes_of(line_stride, tensor.dtype), start_of(tensor, origin))


def start_of(tensor: TensorRef, origin: list[Value]) -> Value:
    elements = tensor.address.of(0)
    for offset, stride in zip(origin, tensor.strides, strict=True):
        elements += offset * stride
    return byte_offset(elements, tensor.dtype)


def _image_window(e: Emitter, tensor: TensorRef, origin: list[Value], rows: Value, columns: Value) -> Plane:
    width = tensor.shape[-1].max(1)
    spans = {1: columns, len(origin) - 2: (origin[-1] + rows + width - 1) // width}
    check_bounds(e, tensor, [*origin[:-1], origin[-1].min(0)], spans, tensor.shape)
    return Plane(tensor.dtype, True, 0, bytes_of(tensor.strides[1], tensor.dtype), start_of(tensor, origin))


def _fractal_window(e: Emitter, tensor: TensorRef, origin: list[Value], rows: Value, columns: Value) -> Plane:
    strip = block_elements(tensor.dtype)
    *batches, height, width = tensor.shape
    height, width = padded_matrix(height, width, strip)
    spans = {len(batches): rows, len(batches) + 1: columns}
    check_bounds(e, tensor, origin, spans, [*batches, height, width])
    e.report_if((origin[-1] % strip).ne(0), _SPLIT_FRACTAL, origin[-1], strip)
    start = bytes_of(matrix_start(tensor.shape, origin, strip), tensor.dtype)
    return Plane(tensor.dtype, False, strip, height * BLOCK_BYTES, start).from_element(*origin[-2:])


def check_bounds(
    e: Emitter, tensor: TensorRef, origin: list[Value], spans: Spans, shape: Sequence[Value]
) -> None:
    """`spans` tells how many elements the window has on each axis where that is not 1."""
    sides = [
        (e.index(axis), origin[axis], spans.get(axis, e.index(1)), size) for axis, size in enumerate(shape)
    ]
    if None in spans:
        sides.append(
            (e.index(0), origin[0], spans[None] * shape[0] * (spans[None] > 1).cast(INT64), shape[0])
        )
    outside, filled = e.constant(BOOL, 0), e.constant(BOOL, 1)
    faults = [(first < 0) | (first > size - count) for _, first, count, size in sides]
    for fault in faults:
        outside |= fault
    for count in spans.values():
        filled &= count > 0
    with e.when(outside & filled):
        worst = list(sides[-1])
        for fault, side in zip(faults[-2::-1], sides[-2::-1], strict=True):
            worst = [fault.select(new, old) for new, old in zip(side, worst, strict=True)]
        axis, first, count, size = worst
        e.report(_outside_shape(tensor.operand), axis, first, first + count - 1, size)


def _outside_shape(operand: int) -> Diagnostic:
    return Diagnostic(
        "out-of-bounds",
        "error",
        f"The window covers elements {{1}} to {{2}} on axis {{0}} of `{{names[{operand}]}}`, "
        "whose size is {3}.",
        "Check the offsets and the block count, and narrow a tail tile with pl.set_validshape first.",
        excess=Excess.WINDOW,
    )


def _stride_ignored(operand: int) -> Diagnostic:
    return Diagnostic(
        "misuse",
        "error",
        f"The tile's lines run along an axis of `{{names[{operand}]}}` with stride {{0}}, but a "
        "transfer takes consecutive elements whatever that stride is.",
        "Let the tile's lines run along the innermost axis; for one column, use an ND tile of valid width 1.",
    )


_SPLIT_FRACTAL = Diagnostic(
    "misuse",
    "error",
    "The window starts at column {0} of an NZ tensor, inside a fractal of {1} columns.",
    "Make the last offset a multiple of {1}.",
)
