"""Other ways to see a tile's bytes: a valid shape, a slice, or another type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jumar.base.dtypes import DataType
from jumar.base.enums import CoreKind, Layout, MemorySpace
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidShape, InvalidType
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr, Index, as_index, choose
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile, TileField, TileType
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.resources import convolution_tiles
from jumar.ops.resources.groups import TileGroup
from jumar.ops.resources.tile_types import check_declarable, checked_layout, tile_shape
from jumar.ops.resources.tiles import reset_valid_shape
from jumar.ops.versions import older_only

_AXES = ("rows", "columns")
_TOO_LARGE = Diagnostic(
    "out-of-bounds",
    "error",
    "The valid shape [{0}, {1}] does not fit in the shape [{2}, {3}] of `{names[0]}`.",
    "Keep each size from 0 to the tile's, for instance with pl.min(size, tile_size).",
)


@op("Resources")
def set_validshape(tile: Tile | TileGroup, /, shape: Sequence[Index]) -> None:
    """Sets the rows and columns that later ops work on, in one tile or in every tile of a group."""
    builder = current()
    tiles = tile.slots() if isinstance(tile, TileGroup) else [checks.tile(tile, "tile")]
    if tiles[0].type.extents:
        convolution_tiles.set_valid_extents(tiles, shape)
        return
    if max(tiles[0].type.valid_shape or (-1,)) > 0:
        what = "set_validshape on a tile whose type fixes its valid_shape"
        older_only(InvalidOperation, what, "leave valid_shape out of the type, or make it [-1, -1]")
    full = tiles[0].shape
    builder.call.names[id(tiles[0])] = builder.name_of(tile)
    sizes = [builder.let(size) for size in checks.integers(shape, "shape", 2, checks.proper_integer)]
    # A cube core may give a Vec tile the shape of both halves of a move that it splits between vector cores.
    splits = builder.core is CoreKind.CUBE and tiles[0].type.target_memory is MemorySpace.Vec
    limits = [2 * size if splits else size for size in full]
    for size, limit, axis in zip(sizes, limits, _AXES, strict=True):
        if isinstance(size, Const) and not 0 <= size.value <= limit:
            raise InvalidShape(
                f"set_validshape: the {axis} must be from 0 to the tile's {limit}, got {size.value}"
            )
    outside = [is_outside(size, limit) for size, limit in zip(sizes, limits, strict=True)]
    builder.report_if(_either(*outside), _TOO_LARGE, *sizes, *full, about=tiles[:1])
    for field, size, limit in zip((TileField.ROWS, TileField.COLUMNS), sizes, full, strict=True):
        clamped = builder.let(clamp(size, limit))
        for each in tiles:
            builder.assign(each.field(field), clamped)


@op("Resources")
def reinterpret(
    tile: object,
    /,
    *,
    dtype: DataType | None = None,
    shape: Sequence[int] | None = None,
    layout: Layout | None = None,
) -> Any:
    """The bytes of a tile, or of each tile in a group, under another type. The valid shape starts full.

    A group and its reinterpretation take their turns together.
    """
    source = tile if isinstance(tile, TileGroup) else checks.tile(tile, "tile")
    new_type = _reinterpreted(source.type, dtype, shape, layout)
    views = [
        alias(each, new_type) for each in (source.slots() if isinstance(source, TileGroup) else [source])
    ]
    if current().loop_depth:
        for view in views:
            reset_valid_shape(view)
    return (
        replace(source, type=new_type, first=views[0].handle) if isinstance(source, TileGroup) else views[0]
    )


def alias(tile: Tile, new_type: TileType, offset: Index = 0) -> Tile:
    builder = current()
    fresh = builder.new_tile(new_type, 0)
    view = replace(tile, type=new_type, handle=fresh.handle, family=fresh.family)
    builder.assign(view.field(TileField.ADDRESS), tile.field(TileField.ADDRESS) + offset)
    builder.assign(view.field(TileField.LOCKS), tile.field(TileField.LOCKS))
    return view


def _reinterpreted(old: TileType, dtype: object, shape: object, layout: object) -> TileType:
    if dtype is None and shape is None and layout is None:
        raise InvalidArgument("reinterpret needs at least one of dtype, shape and layout")
    if dtype is not None and not isinstance(dtype, DataType):
        raise InvalidType(
            f"reinterpret: dtype must be a type such as pl.DT_INT32, got {checks.describe(dtype)}"
        )
    if dtype is not None and shape is None:
        raise InvalidArgument("reinterpret: a new dtype needs shape too", hint=f"add shape={list(old.shape)}")
    new = replace(old, dtype=dtype or old.dtype, valid_shape=None, keeps_pitch=False)
    new = replace(
        new,
        shape=old.shape if shape is None else tile_shape(shape),
        layout=old.layout if layout is None else checked_layout(layout, old.target_memory, new.dtype),
    )
    if new.size > old.size:
        raise InvalidShape(
            f"reinterpret: {list(new.shape)} of {new.dtype} takes {new.size} bytes, which exceeds the "
            f"tile's {old.size}"
        )
    check_declarable(new, "reinterpret")
    return new


def is_outside(value: Expr, limit: int) -> Expr:
    return _either(value < 0, value > limit)


def _either(first: Expr, second: Expr) -> Expr:
    if isinstance(first, Const):
        return first if first.value else second
    return _either(second, first) if isinstance(second, Const) else first | second


def clamp(value: Expr, limit: int) -> Expr:
    return as_index(choose(value < 0, 0, choose(value > limit, limit, value)))
