"""Element-wise ops whose second operand has one value for each row, or for each column."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from jumar.base.dtypes import DataType
from jumar.base.enums import Layout
from jumar.base.errors import InvalidShape
from jumar.ir.values import Tile
from jumar.ops import checks, formulas
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile.constraints import IEEE, NUMBERS, alike, dimension, vector_tile
from jumar.ops.tile.mapping import Pattern, elements, issue_map, per_column, per_row, per_row_block

_FAMILY = "Broadcasts"


@op(_FAMILY)
def expand_add(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """`out = src + scalar`. With `dim=0` that is a [rows, 1] DN tile; with `dim=1`, a [1, columns] tile."""
    _expand(formulas.add, NUMBERS, out, src, scalar, dim)


@op(_FAMILY)
def expand_sub(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `src - scalar`."""
    _expand(formulas.sub, NUMBERS, out, src, scalar, dim)


@op(_FAMILY)
def expand_mul(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `src * scalar`."""
    _expand(formulas.mul, NUMBERS, out, src, scalar, dim)


@op(_FAMILY)
def expand_div(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `src / scalar`."""
    _expand(formulas.div, NUMBERS, out, src, scalar, dim)


@op(_FAMILY)
def expand_max(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for the greater of the two."""
    _expand(formulas.maximum, NUMBERS, out, src, scalar, dim)


@op(_FAMILY)
def expand_min(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for the lesser of the two."""
    _expand(formulas.minimum, NUMBERS, out, src, scalar, dim)


@op(_FAMILY)
def expand_expdif(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """Like `expand_add`, for `exp(src - scalar)` in FP16 or FP32."""
    _expand(formulas.exp_sub, IEEE, out, src, scalar, dim)


def spread(out: Any, src: Any, *, dim: int) -> None:
    """Copies the first column, or with `dim=1` the first row, of `src` across `out`."""
    vector_tile(out, "out", NUMBERS)
    pattern = _pattern(src, "src", dim)
    checks.same_dtype(out=out, src=src)
    issue_map(formulas.copy, out, (per_column if pattern is per_column else per_row, src))


def _expand(
    formula: Formula, allowed: Collection[DataType], out: Any, src: Any, scalar: Any, dim: Any
) -> None:
    alike(allowed, out=out, src=src)
    pattern = _pattern(scalar, "scalar", dimension(dim))
    checks.same_dtype(out=out, scalar=scalar)
    issue_map(formula, out, (elements, src), (pattern, scalar))


def _pattern(value: Any, parameter: str, dim: int) -> Pattern:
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
