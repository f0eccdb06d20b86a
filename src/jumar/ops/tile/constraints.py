"""What the tile ops require of their operands."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection

from jumar.base import dtypes
from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BF16, FP16, FP32, INT64, DataType
from jumar.base.enums import Layout, MemorySpace, RoundMode
from jumar.base.errors import InvalidFormat, InvalidShape, InvalidType, OutOfRange
from jumar.base.layouts import block_elements
from jumar.emit import Value
from jumar.emit.convert import convert
from jumar.emit.formats import decode, encode, largest, lowest
from jumar.ir.expr import Apply, Expr, as_index, constant_of
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.versions import older_only

Scalar = int | float | Expr


def integers(*widths: int) -> frozenset[DataType]:
    return frozenset(dtype for dtype in DataType if dtype.integer and dtype.bits in widths)


def of_width(*widths: int) -> frozenset[DataType]:
    return frozenset(dtype for dtype in DataType if dtype.bits in widths and dtype is not dtypes.FP64)


IEEE = frozenset({FP16, FP32})
FLOATS = IEEE | {BF16}
INTEGERS = integers(8, 16, 32, 64)
NUMBERS = INTEGERS | FLOATS
UP_TO_32_BITS = integers(8, 16, 32) | FLOATS
FROM_16_BITS = integers(16, 32, 64) | FLOATS


def vector_tile(
    value: object, parameter: str, allowed: Collection[DataType] | None = None, *layouts: Layout
) -> Tile:
    """The argument, if it is a UB tile of an allowed dtype and layout (by default ND)."""
    tile = checks.tile(value, parameter, MemorySpace.Vec)
    if allowed is not None:
        checks.dtype(tile, parameter, allowed)
    layouts = layouts or (Layout.ND,)
    if tile.type.layout not in layouts:
        hint = f"declare it with layout=pl.{layouts[0].name}"
        if tile.shape[1] == 1 and layouts[0] is Layout.ND:
            hint = f"declare a [1, {tile.shape[0]}] tile at the same address, and pass that"
        raise InvalidFormat(
            f"{checks.subject(parameter, tile)} must have layout "
            f"{' or '.join(layout.name for layout in layouts)}, got {tile.type.layout.name}",
            hint=hint,
        )
    _require_whole_blocks(tile, parameter)
    return tile


def _require_whole_blocks(tile: Tile, parameter: str) -> None:
    axis, unit = int(tile.type.layout is not Layout.DN), block_elements(tile.dtype)
    if tile.shape[axis] % unit:
        raise InvalidShape(
            f"{checks.subject(parameter, tile)} is {checks.describe(tile)} with layout "
            f"{tile.type.layout.name}, which is not aligned to whole {BLOCK_BYTES}-byte blocks",
            hint=f"round its {('rows', 'columns')[axis]} up to a multiple of {unit}, and narrow it with "
            "pl.set_validshape",
        )


def alike(layout: Layout = Layout.ND, /, **operands: object) -> list[Tile]:
    """UB tiles of one dtype and one layout."""
    tiles = [vector_tile(value, name, None, layout) for name, value in operands.items()]
    checks.same_dtype(**operands)
    return tiles


def flat_layout(*operands: object) -> Layout:
    """The layout that casts and ops with a scalar take. The chip faults on a DN tile, unless its type
    fixes the valid columns at all of them, which makes it one run of elements."""
    types = [tile.type for tile in operands if isinstance(tile, Tile)]
    flat = all(t.layout is Layout.DN and t.valid_shape and t.valid_shape[1] == t.shape[1] for t in types)
    return Layout.DN if flat else Layout.ND


def workspace(value: object, parameter: str = "tmp") -> Tile:
    """A tile that the call must name, and that the 950 locks but leaves alone."""
    return checks.tile(value, parameter, MemorySpace.Vec)


def single_row(**operands: Tile) -> None:
    for name, tile in operands.items():
        if tile.shape[0] != 1:
            raise InvalidShape(
                f"{checks.subject(name, tile)} must have one row, got {checks.describe(tile)}",
                hint=f"declare it with shape=[1, {tile.shape[0] * tile.shape[1]}]",
            )


def dimension(dim: object) -> int:
    return checks.constant_integer(checks.proper_integer(dim, "dim"), "dim", 0, 1)


def flag(value: object, parameter: str) -> bool:
    number = checks.constant_integer(value, parameter, 0, 1)
    if not checks.is_bool(value):
        older_only(InvalidType, f"a number as {parameter}", f"write {bool(number)}")
    return bool(number)


def scalar_word(value: object, parameter: str, dtype: DataType) -> Expr:
    """A scalar operand, converted as C does, as the INT64 word that `Value.from_word` reads."""
    number = constant_of(value)
    if number is not None:
        _require_representable(number, parameter, dtype)
        literal = decode(encode(number, FP32), FP32) if dtype.floating else number
        return as_index(encode(literal, dtype))
    if not isinstance(value, Expr) or value.lanes:
        raise InvalidType(f"{checks.subject(parameter)} must be a scalar, got {checks.describe(value)}")
    return Apply(INT64, _word_formula(dtype), (value,))


@functools.cache
def _word_formula(dtype: DataType) -> Callable[[Value], Value]:
    def word(value: Value) -> Value:
        return convert(value, dtype, RoundMode.CAST_NONE).to_word()

    return word


def _require_representable(number: int | float, parameter: str, dtype: DataType) -> None:
    low, high = lowest(dtype), largest(dtype)
    checks.float_range(number, dtype)
    if not dtype.floating and not (math.isfinite(number) and low <= int(number) <= high):
        raise OutOfRange(
            f"{checks.subject(parameter)} must be representable in {dtype.array_name}, "
            f"that is in [{low}, {high}], got {number}",
            hint="use a tile of a wider type, or write the bit pattern as a number in that range",
        )
