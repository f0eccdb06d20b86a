"""One formula for each element. The result's valid shape says which elements, and it may be an operand."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from jumar.base.dtypes import BF16, INT8, INT16, INT32, DataType
from jumar.ir.builder import current
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile
from jumar.ops import formulas
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile import reductions
from jumar.ops.tile.constraints import (
    FROM_16_BITS,
    IEEE,
    INTEGERS,
    NUMBERS,
    Scalar,
    alike,
    flat_layout,
    workspace,
)
from jumar.ops.tile.mapping import elements, issue_map, uniform

_FAMILY = "Element-wise"
_DIVISIBLE = FROM_16_BITS - {BF16}
_BY_ZERO = Diagnostic(
    "misuse",
    "warning",
    "This divides integers by zero, which the chip leaves undefined.",
    "Test the divisor first.",
)
_SHIFT_TOO_FAR = Diagnostic(
    "misuse",
    "warning",
    "The shift count is outside 0 to {0}, where the language defines it.",
    "Keep the count below the width of the tile's type.",
)


def unary(formula: Formula, allowed: Collection[DataType], out: Any, src: Any) -> None:
    alike(allowed, out=out, src=src)
    issue_map(formula, out, (elements, src))


def binary(
    formula: Formula, allowed: Collection[DataType], out: Any, lhs: Any, rhs: Any, unused: Sequence[Tile] = ()
) -> None:
    if isinstance(rhs, Tile):
        alike(allowed, out=out, lhs=lhs, rhs=rhs)
        issue_map(formula, out, (elements, lhs), (elements, rhs), unused=unused)
    else:
        _with_scalar(formula, allowed, out, lhs, rhs, unused)


def _with_scalar(
    formula: Formula, allowed: Collection[DataType], out: Any, lhs: Any, rhs: Any, unused: Sequence[Tile] = ()
) -> None:
    alike(allowed, flat_layout(out, lhs), out=out, lhs=lhs)
    scalar = uniform(rhs, "rhs", out.dtype)
    if out.dtype.integer and formula in (formulas.div, formulas.rem):
        current().report_if(scalar[1].eq(0), _BY_ZERO)
    if formula in (formulas.shift_left, formulas.shift_right):
        current().report_if((scalar[1] & -out.dtype.bits).ne(0), _SHIFT_TOO_FAR, out.dtype.bits - 1)
    issue_map(formula, out, (elements, lhs), scalar, unused=unused)


@op(_FAMILY)
def add(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs + rhs`, for 8- to 64-bit integers, FP16, BF16 and FP32."""
    binary(formulas.add, NUMBERS, out, lhs, rhs)


@op(_FAMILY)
def sub(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs - rhs`, for 8- to 64-bit integers, FP16, BF16 and FP32."""
    binary(formulas.sub, NUMBERS, out, lhs, rhs)


@op(_FAMILY)
def mul(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs * rhs`, for 16- to 64-bit integers, FP16, BF16 and FP32."""
    binary(formulas.mul, FROM_16_BITS, out, lhs, rhs)


@op(_FAMILY)
def div(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs / rhs`, for 16- to 64-bit integers, which round toward zero, FP16 and FP32."""
    binary(formulas.div, _DIVISIBLE, out, lhs, rhs)


@op(_FAMILY)
def rem(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """The remainder, for the types of `div`. It has the sign of `rhs`, or in INT64 of `lhs`."""
    binary(formulas.rem, _DIVISIBLE, out, lhs, rhs)


@op(_FAMILY)
def adds(out: Tile, lhs: Tile, rhs: Scalar, /) -> None:
    """`add` with a scalar."""
    _with_scalar(formulas.add, NUMBERS, out, lhs, rhs)


@op(_FAMILY)
def subs(out: Tile, lhs: Tile, rhs: Scalar, /) -> None:
    """`sub` with a scalar."""
    _with_scalar(formulas.sub, NUMBERS, out, lhs, rhs)


@op(_FAMILY)
def muls(out: Tile, lhs: Tile, rhs: Scalar, /) -> None:
    """`mul` with a scalar."""
    _with_scalar(formulas.mul, FROM_16_BITS, out, lhs, rhs)


@op(_FAMILY)
def maximum(out: Tile, lhs: Tile, rhs: Tile | Scalar, *, dim: int | None = None) -> None:
    """The greater of `lhs` and `rhs`, or NaN. With `dim` it reduces `lhs` like `sum`, `rhs` being `tmp`."""
    _extreme(formulas.maximum, out, lhs, rhs, dim)


@op(_FAMILY)
def minimum(out: Tile, lhs: Tile, rhs: Tile | Scalar, *, dim: int | None = None) -> None:
    """The lesser of `lhs` and `rhs`, or NaN. With `dim` it reduces `lhs` like `sum`, `rhs` being `tmp`."""
    _extreme(formulas.minimum, out, lhs, rhs, dim)


def _extreme(formula: Formula, out: Any, lhs: Any, rhs: Any, dim: Any) -> None:
    if dim is None:
        binary(formula, NUMBERS, out, lhs, rhs)
    else:
        reductions.reduce(formula, out, lhs, rhs, dim)


@op(_FAMILY)
def and_(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs & rhs`, for integers."""
    binary(formulas.and_, INTEGERS, out, lhs, rhs)


@op(_FAMILY)
def or_(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs | rhs`, for integers."""
    binary(formulas.or_, INTEGERS, out, lhs, rhs)


@op(_FAMILY)
def xor(out: Tile, lhs: Tile, rhs: Tile | Scalar, tmp: Tile) -> None:
    """`out = lhs ^ rhs`, for integers."""
    binary(formulas.xor, INTEGERS, out, lhs, rhs, [workspace(tmp)])


@op(_FAMILY)
def not_(out: Tile, src: Tile) -> None:
    """`out = ~src`, for integers."""
    unary(formulas.not_, INTEGERS, out, src)


@op(_FAMILY)
def shl(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs << rhs`, for integers. Keep `rhs` below the type's width."""
    binary(formulas.shift_left, INTEGERS, out, lhs, rhs)


@op(_FAMILY)
def shr(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs >> rhs`, for integers; a signed one keeps its sign. Keep `rhs` below the type's width."""
    binary(formulas.shift_right, INTEGERS, out, lhs, rhs)


@op(_FAMILY)
def neg(out: Tile, src: Tile) -> None:
    """`out = -src`, for 16- to 64-bit integers, FP16, BF16 and FP32."""
    unary(formulas.neg, FROM_16_BITS, out, src)


@op(_FAMILY)
def abs(out: Tile, src: Tile) -> None:
    """`out = |src|`, for 8- to 32-bit signed integers, FP16 and FP32."""
    unary(formulas.absolute, IEEE | {INT8, INT16, INT32}, out, src)


@op(_FAMILY)
def relu(out: Tile, src: Tile) -> None:
    """`out = max(src, 0)`, for INT32, FP16 and FP32."""
    unary(formulas.relu, IEEE | {INT32}, out, src)


@op(_FAMILY)
def exp(out: Tile, src: Tile) -> None:
    """`out = e ** src`, for FP16 and FP32."""
    unary(formulas.exp, IEEE, out, src)


@op(_FAMILY)
def log(out: Tile, src: Tile) -> None:
    """The natural logarithm, for FP16 and FP32."""
    unary(formulas.log, IEEE, out, src)


@op(_FAMILY)
def sqrt(out: Tile, src: Tile) -> None:
    """The square root, for FP16 and FP32."""
    unary(formulas.sqrt, IEEE, out, src)


@op(_FAMILY)
def rsqrt(out: Tile, src: Tile) -> None:
    """`out = 1 / sqrt(src)`, for FP16 and FP32."""
    unary(formulas.rsqrt, IEEE, out, src)


@op(_FAMILY)
def recip(out: Tile, src: Tile) -> None:
    """`out = 1 / src`, for INT16, INT32, FP16 and FP32."""
    unary(formulas.recip, IEEE | {INT16, INT32}, out, src)
