"""`pl.TileType`: checks a tile's description and fills in its defaults."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import FP8E8M0, FP32, INT32, DataType
from jumar.base.enums import Layout, MemorySpace, TilePad
from jumar.base.errors import InvalidFormat, InvalidShape, InvalidTile, InvalidType, InvalidVal
from jumar.base.layouts import FRACTAL_LINES
from jumar.ir import values
from jumar.ir.expr import constant_of
from jumar.ops.checks import describe
from jumar.ops.registry import op
from jumar.ops.resources import convolution_tiles

# The first of each is the default.
LAYOUTS = {
    MemorySpace.Vec: (Layout.ND, Layout.DN, Layout.NZ, Layout.ZN, Layout.ZZ, Layout.NN),
    MemorySpace.Mat: (Layout.NZ, Layout.ZN, Layout.ND, Layout.DN, Layout.ZZ, Layout.NN),
    MemorySpace.Left: (Layout.NZ,),
    MemorySpace.Right: (Layout.ZN,),
    MemorySpace.Acc: (Layout.NZ,),
    MemorySpace.Bias: (Layout.ND,),
    MemorySpace.Scaling: (Layout.ND,),
    MemorySpace.ScaleLeft: (Layout.ZZ,),
    MemorySpace.ScaleRight: (Layout.NN,),
}
_SCALE_FRACTAL, _OPERAND_FRACTAL, _ACCUMULATOR_FRACTAL = 32, 512, 1024

Kind = TypeVar("Kind")


class _Default(int):
    """Tells a default from the same number written out."""


_DEFAULT_COMPACT = _Default(1)


@op("Resources")
def TileType(  # noqa: N802
    *,
    shape: Sequence[int],
    dtype: DataType,
    target_memory: MemorySpace = MemorySpace.Vec,
    valid_shape: Sequence[int] | None = None,
    layout: Layout | None = None,
    fractal: int | None = None,
    pad: TilePad | int | None = None,
    compact: int | None = _DEFAULT_COMPACT,
) -> values.TileType:
    """Describes a two-dimensional tile in one on-chip memory. It reserves nothing.

    `valid_shape` is the part that ops work on; -1 stands for the full size until `pl.set_validshape`.
    """
    _require(dtype, DataType, "dtype", "pl.DT_FP16")
    _require(target_memory, MemorySpace, "target_memory", "pl.MemorySpace.Vec")
    if target_memory not in LAYOUTS:
        raise InvalidTile("TileType: a tile lives on the chip, not in DDR", hint="use a Tensor for DDR")
    if isinstance(layout, Layout) and layout in convolution_tiles.RANKS:
        for name, value in (
            ("fractal", fractal),
            ("pad", pad),
            ("compact", None if constant_of(compact) == 1 else compact),
        ):
            if value is not None:
                raise InvalidVal(f"TileType: a {layout.name} tile takes no {name}", hint="leave it out")
        return convolution_tiles.tile_type(shape, dtype, target_memory, valid_shape, layout)
    size = tile_shape(shape)
    if layout is None and target_memory is MemorySpace.Vec and size[1] == 1 and size[0] > 1:
        layout = Layout.DN
    layout = checked_layout(layout, target_memory, dtype)
    return values.TileType(
        size,
        dtype,
        target_memory,
        None if valid_shape is None else _valid_shape(valid_shape, size),
        layout,
        _default_fractal(target_memory, dtype, layout)
        if fractal is None
        else _fractal(fractal, target_memory, layout),
        _pad(pad),
        _compact(compact),
        compact_stated=compact is not _DEFAULT_COMPACT,
    )


def tile_shape(shape: object) -> tuple[int, int]:
    rows, columns = _pair(shape, "shape")
    if rows <= 0 or columns <= 0:
        raise InvalidShape(f"TileType: the sizes in shape must be positive, got {[rows, columns]}")
    return rows, columns


def checked_layout(layout: object, memory: MemorySpace, dtype: DataType) -> Layout:
    allowed = LAYOUTS[memory]
    if layout is None:
        return allowed[0]
    layout = _require(layout, Layout, "layout", "pl.NZ")
    if memory is MemorySpace.Mat and dtype is not FP8E8M0:
        allowed = tuple(member for member in allowed if member not in (Layout.ZZ, Layout.NN))
    if layout not in allowed:
        raise InvalidFormat(
            f"TileType: {memory.name} tiles of {dtype} do not support the {layout.name} layout",
            hint=f"leave layout out, or use pl.{allowed[0].name}",
        )
    return layout


def check_declarable(kind: values.TileType, name: str) -> None:
    """A tile is whole 32-byte blocks or whole fractals, whatever uses it. Tile ops and transfers ask more."""
    if kind.extents:
        return
    rows, columns = kind.shape
    block = BLOCK_BYTES // kind.dtype.size
    if kind.target_memory is MemorySpace.Bias and rows != 1:
        raise InvalidShape(f"{name}: a Bias tile must have shape [1, N], got {list(kind.shape)}")
    is_flat = kind.layout in (Layout.ND, Layout.DN)
    if is_flat:
        units = (block, 1) if kind.layout is Layout.DN or columns == 1 else (1, block)
    else:
        across = {_SCALE_FRACTAL: 2, _ACCUMULATOR_FRACTAL: FRACTAL_LINES}.get(kind.fractal or 0, block)
        units = (FRACTAL_LINES, across) if kind.layout in (Layout.NZ, Layout.ZZ) else (across, FRACTAL_LINES)
        if kind.target_memory is MemorySpace.Vec or kind.fractal == _SCALE_FRACTAL or rows == 1:
            units = 1, units[1]
    if kind.dtype.bits == 4:
        units = units[0], max(units[1], 2)
    if rows % units[0] or columns % units[1]:
        raise InvalidShape(
            f"{name}: a {list(kind.shape)} {kind.dtype} tile with layout {kind.layout.name} is not "
            f"aligned to whole {f'{BLOCK_BYTES}-byte blocks' if is_flat else 'fractals'}",
            hint=f"round it up to multiples of {list(units)}, and narrow it with pl.set_validshape",
        )


def _require(value: object, kind: type[Kind], parameter: str, example: str) -> Kind:
    if not isinstance(value, kind):
        raise InvalidType(f"TileType: {parameter} must be a value such as {example}, got {describe(value)}")
    return value


def _integer(value: object, parameter: str) -> int:
    number = constant_of(value)
    if not isinstance(number, int) or isinstance(number, bool):
        raise InvalidType(
            f"TileType: {parameter} must be made of compile-time integers, got {describe(value)}",
            hint="declare the largest size, and narrow it at run time with pl.set_validshape",
        )
    return number


def _pair(sizes: object, parameter: str) -> tuple[int, int]:
    if not isinstance(sizes, list | tuple):
        raise InvalidType(f"TileType: {parameter} must be a list of two integers, got {describe(sizes)}")
    if len(sizes) != 2:
        raise InvalidShape(
            f"TileType: a data or scale tile must be 2D, but {parameter} has {len(sizes)} sizes",
            hint="write one row of n elements as [1, n]",
        )
    return _integer(sizes[0], parameter), _integer(sizes[1], parameter)


def _valid_shape(sizes: object, shape: tuple[int, int]) -> tuple[int, int]:
    valid = _pair(sizes, "valid_shape")
    if any(size != -1 and not 0 < size <= full for size, full in zip(valid, shape, strict=True)):
        raise InvalidShape(
            f"TileType: valid_shape {list(valid)} does not fit the shape {list(shape)}",
            hint="each size is -1, or from 1 to the tile's",
        )
    return valid


def _default_fractal(memory: MemorySpace, dtype: DataType, layout: Layout) -> int | None:
    if memory is MemorySpace.Acc and dtype in (FP32, INT32):
        return _ACCUMULATOR_FRACTAL
    if memory is not MemorySpace.Vec and layout in (Layout.ZZ, Layout.NN):
        return _SCALE_FRACTAL
    return None


def _fractal(fractal: object, memory: MemorySpace, layout: Layout) -> int:
    size = _integer(fractal, "fractal")
    if size not in (_SCALE_FRACTAL, _OPERAND_FRACTAL, _ACCUMULATOR_FRACTAL):
        raise InvalidVal(
            f"TileType: fractal counts bytes, and must be 32, 512 or 1024, got {size}",
            hint="leave it out: it follows from the memory and the layout",
        )
    if size == _ACCUMULATOR_FRACTAL and memory in (MemorySpace.Left, MemorySpace.Right):
        raise InvalidVal(
            f"TileType: the fractals of a {memory.name} tile have {_OPERAND_FRACTAL} bytes, got {size}",
            hint="leave fractal out",
        )
    if size != _SCALE_FRACTAL and memory is not MemorySpace.Vec and layout in (Layout.ZZ, Layout.NN):
        raise InvalidFormat(
            f"TileType: the fractals of MX scales have {_SCALE_FRACTAL} bytes, got {size}",
            hint="leave fractal out",
        )
    return size


def _pad(pad: object) -> TilePad:
    if pad is None or isinstance(pad, TilePad):
        return pad or TilePad.null
    if type(pad) is not int:
        raise InvalidType(f"TileType: pad must be a pl.TilePad, got {describe(pad)}")
    if not 0 <= pad < len(TilePad):
        raise InvalidVal(f"TileType: pad must be a pl.TilePad or its number, 0 to 3, got {pad}")
    return TilePad(pad)


def _compact(compact: object) -> int:
    mode = 0 if compact is None else _integer(compact, "compact")
    if mode not in (0, 1, 2):
        raise InvalidVal(f"TileType: compact must be 0, 1 or 2, got {mode}")
    return int(mode)
