"""Element-wise ops whose second operand has one value for each row, or for each column."""

from __future__ import annotations

from functools import partial

from jumar.base.dtypes import BF16
from jumar.base.enums import Layout
from jumar.base.errors import InvalidShape
from jumar.ir import rates
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops import checks, formulas
from jumar.ops.checks import Narrowed
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile.constraints import FROM_16_BITS, IEEE, NUMBERS, alike, dimension, vector_tile
from jumar.ops.tile.mapping import Pattern, elements, issue_map, per_column, per_row, per_row_block

_op = partial(op, "Broadcasts", traits=Trait.COMPUTES)


@_op(dtypes=NUMBERS)
def expand_add(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """`out = src + scalar`. With `dim=0` that is a [rows, 1] DN tile; with `dim=1`, a [1, columns] tile."""
    _expand(formulas.add, out, src, scalar, dim)


@_op(dtypes=NUMBERS)
def expand_sub(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `src - scalar`."""
    _expand(formulas.sub, out, src, scalar, dim)


@_op(dtypes=Narrowed(FROM_16_BITS, before=NUMBERS))
def expand_mul(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `src * scalar`."""
    _expand(formulas.mul, out, src, scalar, dim)


@_op(dtypes=Narrowed(FROM_16_BITS - {BF16}, before=NUMBERS))
def expand_div(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `src / scalar`."""
    _expand(formulas.div, out, src, scalar, dim, rates.TILE_DIVIDE)


@_op(dtypes=NUMBERS)
def expand_max(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for the greater of the two."""
    _expand(formulas.maximum, out, src, scalar, dim)


@_op(dtypes=NUMBERS)
def expand_min(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for the lesser of the two."""
    _expand(formulas.minimum, out, src, scalar, dim)


@_op(dtypes=IEEE)
def expand_expdif(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `exp(src - scalar)`."""
    _expand(formulas.exp_sub, out, src, scalar, dim, rates.TILE_EXP)


def _expand(formula: Formula, out: Tile, src: Tile, scalar: Tile, dim: int, cycles: int = 1) -> None:
    alike(out=out, src=src)
    pattern = _pattern(scalar, "scalar", dimension(dim))
    checks.same_dtype(out=out, scalar=scalar)
    issue_map(formula, out, (elements, src), (pattern, scalar), cycles=cycles)


def _pattern(value: Tile, parameter: str, dim: int) -> Pattern:
    if dim:
        vector_tile(value, parameter)
        return per_column
    tile = vector_tile(value, parameter, None, Layout.DN, Layout.ND)
    if tile.type.layout is Layout.ND:
        return per_row_block
    if tile.shape[1] != 1:
        raise InvalidShape(
            f"{checks.subject(parameter, tile)} must have one column, got {checks.describe(tile)}",
            hint="give it one value for each row, or pass dim=1 and a [1, columns] tile",
        )
    return per_row
