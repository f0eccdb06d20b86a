"""The data path of a convolution. Its L1 tiles are always packed to their valid shapes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BF16, FP16, UINT16
from jumar.base.enums import Layout, MemorySpace, PipeType
from jumar.base.errors import InvalidArgument, InvalidShape, InvalidType
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit import Emitter, Region, TensorRef, TileRef, Value, formats
from jumar.emit.tiles import Plane, aligned, plane_of
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, constant_of
from jumar.ir.records import Access
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.resources.convolution_tiles import FEATURE_MAPS, WEIGHTS, valid_extents
from jumar.ops.transfer import pitch, rules, window
from jumar.ops.transfer.matrix import Matrix, copy, open_matrix, valid_shape
from jumar.ops.transfer.timing import transfer_cycles

_MOST_PADDING = 255
_MOST_CHANNELS = 65535

_BEYOND_DEPTH = Diagnostic(
    "out-of-bounds",
    "error",
    "Columns {0} to {1} are asked of `{names[1]}`, whose expansion has {2}.",
    "Narrow the destination with pl.set_validshape, or lower the offset.",
)
_PARTIAL_KERNEL = Diagnostic(
    "misuse",
    "error",
    "`{names[0]}` has {0} blocks along K, which is not a multiple of the {1} positions of the kernel.",
    "Make its first size C1 * Kh * Kw: weights are loaded a whole kernel at a time.",
)


@op("Data movement")
@dataclass(frozen=True, eq=False, kw_only=True)
class Img2ColConfig:
    """A convolution's window: `kernel`, `stride` and `dilation` are [height, width] constants.

    `padding` is [top, bottom, left, right], and may hold run-time integers. It reads as `pad_value`.
    """

    kernel: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    padding: Sequence[Index]
    pad_value: int = 0

    def __post_init__(self) -> None:
        for name, most in (("kernel", 255), ("stride", 63), ("dilation", 63)):
            for size in checks.integers(getattr(self, name), name, 2, _not_a_bool):
                checks.constant_integer(size, name, 1, most)
        for size in checks.integers(self.padding, "padding", 4, _not_a_bool):
            if constant_of(size) is not None:
                checks.constant_integer(size, "padding", 0, _MOST_PADDING)
        checks.constant_integer(_not_a_bool(self.pad_value, "pad_value"), "pad_value")


def _not_a_bool(value: object, parameter: str) -> Expr:
    checks.refuse_bool(value, parameter)
    return checks.integer(value, parameter)


@op("Data movement")
def img2col(dst_tile: Tile, src_tile: Tile, /, *, config: Img2ColConfig, pos_m: Index, pos_k: Index) -> None:
    """Fills an L0A tile's valid shape with part of the matrix that a feature map in L1 expands to.

    That matrix has a row for each output position (Ho, Wo), and a column for each (C1, Kh, Kw, C0).
    The part begins at row `pos_m` and column `pos_k`. The source holds one image, or one depth of one.
    """
    target = rules.movable_tile(dst_tile, "dst_tile", MemorySpace.Left)
    source = checks.tile(src_tile, "src_tile", MemorySpace.Mat)
    rules.layout_in(source, "src_tile", *FEATURE_MAPS)
    checks.dtype(source, "src_tile", {FP16, BF16})
    checks.same_dtype(dst_tile=target, src_tile=source)
    if not isinstance(config, Img2ColConfig):
        raise InvalidType(
            f"{checks.subject('config')} must be a pl.Img2ColConfig, got {checks.describe(config)}"
        )
    if set(source.type.extents[:-4]) != {1}:
        raise InvalidShape(
            f"{checks.subject('src_tile', source)} must have size 1 before C1, "
            f"got {list(source.type.extents)}",
            hint="loop over the batch and the depth in the kernel",
        )
    channels = source.type.extents[-4] * source.type.extents[-1]
    checks.constant_integer(channels, "the source's C1 * C0", 1, _MOST_CHANNELS)
    origin = [_not_a_bool(pos_m, "pos_m"), _not_a_bool(pos_k, "pos_k")]
    rules.offsets_within(origin, (None, None), "[pos_m, pos_k]", "")
    lines = current().let(pitch.packed(target))
    pitch.note_write(target, lines)
    padding = [size & _MOST_PADDING for size in checks.integers(config.padding, "padding")]
    current().issue(
        PipeType.MTE1,
        _expand,
        *(target, source, valid_extents(source)[-4:-1], padding, origin, lines),
        geometry=tuple(
            tuple(map(constant_of, pair)) for pair in (config.kernel, config.stride, config.dilation)
        ),
        pad_bits=formats.encode(constant_of(config.pad_value), source.dtype),
    )


def _expand(
    e: Emitter,
    target: TileRef,
    source: TileRef,
    extents: list[Value],
    padding: list[Value],
    origin: list[Value],
    lines: Value,
    *,
    geometry: tuple[tuple[int, int], ...],
    pad_bits: int,
) -> Value:
    (blocks, height, width), (top, _, left, right), (kernel, stride, dilation) = extents, padding, geometry
    rows, columns = valid_shape(target)
    rows, taps, strip = aligned(rows, FRACTAL_LINES), kernel[0] * kernel[1], source.shape[1]
    depth = blocks * taps * strip
    e.report_if(
        (origin[1] < 0) | (origin[1] + columns > depth),
        _BEYOND_DEPTH,
        origin[1],
        origin[1] + columns - 1,
        depth,
    )
    across = ((width + left + right - (kernel[1] - 1) * dilation[1] - 1) // stride[1] + 1).max(1)
    image = e.read(source, Region(0, blocks * height * width * BLOCK_BYTES))
    matrix = open_matrix(e, target, Access.WRITE, plane_of(target, lines), rows, columns)
    filler = e.constant(UINT16, pad_bits, strip)
    with e.loop(0, rows) as row:
        out_y = (origin[0] + row) // across
        out_x = origin[0] + row - out_y * across
        with e.loop(0, columns, strip) as column:
            index = (origin[1] + column) // strip
            block, tap = index // taps, index % taps
            y = out_y * stride[0] + tap // kernel[1] * dilation[0] - top
            x = out_x * stride[1] + tap % kernel[1] * dilation[1] - left
            place = matrix.at(row, column)
            place.store(filler)
            with e.when((y >= 0) & (y < height) & (x >= 0) & (x < width) & (block >= 0) & (block < blocks)):
                place.store((image + ((block * height + y) * width + x) * BLOCK_BYTES).load(UINT16, strip))
    return transfer_cycles(rows * columns, target.dtype, rates.L0_BUS_BYTES)


def load(tile: Tile, tensor: Tensor, offsets: object, order: object) -> None:
    """From NCHW or NCDHW. Channels and filters that the tensor lacks are zero."""
    rank = 5 if tile.type.layout in (Layout.NDC1HWC0, Layout.FRACTAL_Z_3D) else 4
    if tensor.rank != rank or tensor.layout is Layout.NZ or order is not None:
        raise InvalidArgument(
            f"{checks.subject('dst_tile', tile)} has layout {tile.type.layout.name}, so it is loaded from an "
            f"{'NCDHW' if rank == 5 else 'NCHW'} tensor, without `order`"
        )
    body = _load_image if tile.type.layout in FEATURE_MAPS else _load_weights
    current().issue(PipeType.MTE2, body, tile, tensor, window.origin_in(tensor, offsets), valid_extents(tile))


def _load_image(
    e: Emitter, tile: TileRef, tensor: TensorRef, origin: list[Value], extents: list[Value]
) -> Value:
    images, *deep, blocks, height, width, _ = extents
    depths, size, last = deep[0] if deep else e.index(1), tile.dtype.size, len(origin) - 1
    channels = (blocks * tile.shape[1]).min((tensor.shape[1] - origin[1]).max(1))
    spans = {2: depths, 0: images, 1: channels, last - 1: height, last: width}
    window.check_bounds(e, tensor, origin, spans, tensor.shape)
    block_bytes, start = height * width * BLOCK_BYTES, window.start_of(tensor, origin)
    total = images * depths * blocks * block_bytes
    place = e.write(tile, Region(0, total))
    place.fill(0, total)
    with e.loop(0, images * depths) as slab:
        first = start + (slab // depths * tensor.strides[0] + slab % depths * tensor.strides[2]) * size
        repeats = (height, tensor.strides[-2] * size), (channels, tensor.strides[1] * size)
        opened = e.access(tensor, Access.READ, Region(first, width * size, repeats))
        pixels = Plane(tile.dtype, False, tile.shape[1], block_bytes, e.index(0))
        with e.loop(0, height) as y:
            source = Matrix(
                opened.pointer + y * opened.strides[0],
                Plane(tile.dtype, True, 0, opened.strides[1], e.index(0)),
            )
            target = Matrix(place + slab * blocks * block_bytes + y * width * BLOCK_BYTES, pixels)
            copy(e, target, source, width, channels)
    return transfer_cycles(total // size, tile.dtype)


def _weight_sizes(extents: Sequence[Any]) -> tuple[Any, Any]:
    """The 32-byte blocks along K, and the filters."""
    if len(extents) == 4:
        return extents[0], extents[1] * FRACTAL_LINES
    return extents[0] * extents[1] * extents[2], extents[3]


def _load_weights(
    e: Emitter, tile: TileRef, tensor: TensorRef, origin: list[Value], extents: list[Value]
) -> Value:
    (blocks, pitch_lines), size, strip, last = (
        _weight_sizes(extents),
        tile.dtype.size,
        tile.shape[1],
        len(origin) - 1,
    )
    taps = (tensor.shape[-2] * tensor.shape[-1]).max(1)
    e.report_if((blocks % taps).ne(0), _PARTIAL_KERNEL, blocks, taps)
    filters = pitch_lines.min((tensor.shape[0] - origin[0]).max(1))
    channels = (blocks // taps * strip).min((tensor.shape[1] - origin[1]).max(1))
    spans = {0: filters, 1: channels, last - 1: tensor.shape[-2], last: tensor.shape[-1]}
    window.check_bounds(e, tensor, origin, spans, tensor.shape)
    total = blocks * pitch_lines * BLOCK_BYTES
    place = e.write(tile, Region(0, total))
    place.fill(0, total)
    repeats = (channels, tensor.strides[1] * size), (filters, tensor.strides[0] * size)
    opened = e.access(tensor, Access.READ, Region(window.start_of(tensor, origin), taps * size, repeats))
    with e.loop(0, filters) as line, e.loop(0, channels) as channel, e.loop(0, taps) as tap:
        value = (opened.pointer + (line * opened.strides[1] + channel * opened.strides[0] + tap * size)).load(
            tile.dtype
        )
        block = channel // strip * taps + tap
        (place + ((block * pitch_lines + line) * BLOCK_BYTES + channel % strip * size)).store(value)
    return transfer_cycles(total // size, tile.dtype)


def weights_as_matrix(tile: Tile) -> tuple[Tile, Expr]:
    """The weights as the ZN matrix [K, N] that they are, and its pitch."""
    rules.layout_in(tile, "src_tile", *WEIGHTS, hint="expand a feature map with pl.img2col")
    if len(tile.type.extents) != 4:
        raise InvalidShape(
            f"{checks.subject('src_tile', tile)} must have four sizes, got {list(tile.type.extents)}",
            hint="declare the weights as [C1 * Kh * Kw, N // 16, 16, C0]",
        )
    blocks, filters = _weight_sizes(tile.type.extents)
    matrix_type = replace(tile.type, shape=(blocks * tile.shape[1], filters), layout=Layout.ZN, extents=())
    matrix, builder = replace(tile, type=matrix_type), current()
    builder.call.names[id(matrix)] = builder.name_of(tile)
    return matrix, _weight_sizes(valid_extents(tile))[1]
