"""Tiles of more than two axes, which hold a convolution's feature map or weights in L1."""

from __future__ import annotations

import math

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BF16, FP8E4M3FN, FP8E5M2, FP16, FP32, INT64, DataType
from jumar.base.enums import Layout, MemorySpace
from jumar.base.errors import InvalidFormat, InvalidShape, InvalidType
from jumar.ir.builder import current
from jumar.ir.expr import Array, Element, Expr, choose, constant_of
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile, TileType
from jumar.ops import checks

FEATURE_MAPS = (Layout.NC1HWC0, Layout.NDC1HWC0)
WEIGHTS = (Layout.FRACTAL_Z, Layout.FRACTAL_Z_3D)
RANKS = {Layout.NC1HWC0: (5,), Layout.NDC1HWC0: (6,), Layout.FRACTAL_Z: (4, 5), Layout.FRACTAL_Z_3D: (4,)}
_DTYPES = {FP32, FP16, BF16, FP8E4M3FN, FP8E5M2} | {
    dtype for dtype in DataType if dtype.integer and dtype.bits in (8, 16, 32)
}
_FILTERS_PER_FRACTAL = 16
_SLOTS_PER_HANDLE = 2  # handles lie four apart, so each tile gets eight slots

_TOO_LARGE = Diagnostic(
    "out-of-bounds",
    "error",
    "The valid size {1} does not fit in the tile's {2} on axis {0}.",
    "Keep each size from 0 to the tile's, for instance with pl.min(size, tile_size).",
)


def tile_type(
    shape: object, dtype: DataType, memory: MemorySpace, valid_shape: object, layout: Layout
) -> TileType:
    """Its two-dimensional `shape` only gives its size: a row for each 32-byte block."""
    if memory is not MemorySpace.Mat:
        raise InvalidFormat(f"TileType: a {layout.name} tile must be in Mat memory, got {memory.name}")
    if dtype not in _DTYPES:
        hint = "use one of " + ", ".join(str(member) for member in DataType if member in _DTYPES)
        raise InvalidType(f"TileType: a {layout.name} tile cannot hold {dtype}", hint=hint)
    extents = tuple(checks.constant_integer(size, "shape", 1) for size in checks.integers(shape, "shape"))
    tail = [BLOCK_BYTES // dtype.size]
    if len(extents) == 4:
        tail.insert(0, _FILTERS_PER_FRACTAL)
    if len(extents) not in RANKS[layout] or list(extents[-len(tail) :]) != tail:
        ranks = " or ".join(map(str, RANKS[layout]))
        raise InvalidShape(
            f"TileType: a {layout.name} tile of {dtype} has {ranks} sizes, ending in {tail}, "
            f"got {list(extents)}"
        )
    if layout in WEIGHTS and extents[-2] % _FILTERS_PER_FRACTAL:
        raise InvalidShape(
            f"TileType: a {layout.name} tile holds a multiple of {_FILTERS_PER_FRACTAL} filters, "
            f"got {extents[-2]}"
        )
    valid = extents
    if valid_shape is not None:
        given = checks.integers(valid_shape, "valid_shape", len(extents))
        valid = tuple(
            full if constant_of(size) == -1 else checks.constant_integer(size, "valid_shape", 1, full)
            for size, full in zip(given, extents, strict=True)
        )
    flat = math.prod(extents[:-1]), extents[-1]
    return TileType(flat, dtype, memory, layout=layout, extents=extents, valid_extents=valid)


def set_valid_extents(tiles: list[Tile], shape: object) -> None:
    builder, extents = current(), tiles[0].type.extents
    for axis, (size, full) in enumerate(
        zip(checks.integers(shape, "shape", len(extents)), extents, strict=True)
    ):
        if constant_of(size) is not None:
            checks.constant_integer(size, f"shape[{axis}]", 1, full)
        else:
            builder.report_if((size < 0) | (size > full), _TOO_LARGE, axis, size, full)
        clamped = builder.let(choose(size < 0, 0, choose(size > full, full, size)))
        for tile in tiles:
            builder.assign(_change(tile, axis), clamped - tile.type.valid_extents[axis])


def valid_extents(tile: Tile) -> list[Expr]:
    return [_change(tile, axis) + size for axis, size in enumerate(tile.type.valid_extents)]


class _Changes(Array):
    """The slots of `_change`."""


def _change(tile: Tile, axis: int) -> Element:
    """How far the valid size is from the declared one."""
    slots = current().state(_Changes)
    slots.extend([0] * (_SLOTS_PER_HANDLE * len(tile.descriptors.initial) - len(slots.initial)))
    return Element(INT64, slots, tile.handle * _SLOTS_PER_HANDLE + axis)
