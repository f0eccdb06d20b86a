"""One formula for each element. The result's valid shape says which elements, and it may be an operand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from jumar.base.dtypes import BF16, INT8, INT16, INT32
from jumar.base.errors import InvalidType
from jumar.ir import rates
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops import formulas, undefined
from jumar.ops.checks import Narrowed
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
    integers,
    workspace,
)
from jumar.ops.tile.mapping import elements, issue_map, uniform
from jumar.ops.versions import older_only

__all__ = [
    "abs", "add", "adds", "and_", "div", "exp", "log", "maximum", "minimum", "mul", "muls", "neg", "not_",
    "or_", "recip", "relu", "rem", "rsqrt", "shl", "shr", "sqrt", "sub", "subs", "xor",
]  # fmt: skip

_op = partial(op, "Element-wise", traits=Trait.COMPUTES)
_DIVISIBLE = FROM_16_BITS - {BF16}


def unary(formula: Formula, out: Tile, src: Tile, cycles: int = 1) -> None:
    alike(out=out, src=src)
    issue_map(formula, out, (elements, src), cycles=cycles)


def binary(
    formula: Formula, out: Tile, lhs: Tile, rhs: Tile | Scalar, unused: Sequence[Tile] = (), cycles: int = 1
) -> None:
    if isinstance(rhs, Tile):
        alike(out=out, lhs=lhs, rhs=rhs)
        issue_map(formula, out, (elements, lhs), (elements, rhs), unused=unused, cycles=cycles)
    else:
        _with_scalar(formula, out, lhs, rhs, unused, cycles)


def _with_scalar(
    formula: Formula, out: Tile, lhs: Tile, rhs: Tile | Scalar, unused: Sequence[Tile] = (), cycles: int = 1
) -> None:
    alike(flat_layout(out, lhs), out=out, lhs=lhs)
    scalar = uniform(rhs, "rhs", out.dtype)
    undefined.check_scalar(formula, out.dtype, scalar[1])
    issue_map(formula, out, (elements, lhs), scalar, unused=unused, cycles=cycles)


@_op(dtypes=NUMBERS)
def add(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs + rhs`."""
    binary(formulas.add, out, lhs, rhs)


@_op(dtypes=NUMBERS)
def sub(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs - rhs`."""
    binary(formulas.sub, out, lhs, rhs)


@_op(dtypes=FROM_16_BITS)
def mul(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs * rhs`."""
    binary(formulas.mul, out, lhs, rhs)


@_op(dtypes=_DIVISIBLE)
def div(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs / rhs`. Integers round toward zero."""
    binary(formulas.div, out, lhs, rhs, cycles=rates.TILE_DIVIDE)


@_op(dtypes=_DIVISIBLE)
def rem(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """The remainder. It has the sign of `rhs`, or in INT64 of `lhs`."""
    binary(formulas.rem, out, lhs, rhs, cycles=2 * rates.TILE_DIVIDE)


@_op(dtypes=NUMBERS)
def adds(out: Tile, lhs: Tile, rhs: Scalar, /) -> None:
    """`add` with a scalar."""
    _with_scalar(formulas.add, out, lhs, rhs)


@_op(dtypes=NUMBERS)
def subs(out: Tile, lhs: Tile, rhs: Scalar, /) -> None:
    """`sub` with a scalar."""
    _with_scalar(formulas.sub, out, lhs, rhs)


@_op(dtypes=FROM_16_BITS)
def muls(out: Tile, lhs: Tile, rhs: Scalar, /) -> None:
    """`mul` with a scalar."""
    _with_scalar(formulas.mul, out, lhs, rhs)


@_op(dtypes={"lhs": NUMBERS, "lhs with dim=0": reductions.ORDERED[0]})
def maximum(out: Tile, lhs: Tile, rhs: Tile | Scalar, *, dim: int | None = None) -> None:
    """The greater of `lhs` and `rhs`, or NaN. With `dim` it reduces `lhs` like `sum`, `rhs` being `tmp`."""
    _extreme(formulas.maximum, out, lhs, rhs, dim)


@_op(dtypes={"lhs": NUMBERS, "lhs with dim=0": reductions.ORDERED[0]})
def minimum(out: Tile, lhs: Tile, rhs: Tile | Scalar, *, dim: int | None = None) -> None:
    """The lesser of `lhs` and `rhs`, or NaN. With `dim` it reduces `lhs` like `sum`, `rhs` being `tmp`."""
    _extreme(formulas.minimum, out, lhs, rhs, dim)


def _extreme(formula: Formula, out: Tile, lhs: Tile, rhs: Tile | Scalar, dim: int | None) -> None:
    if dim is None:
        binary(formula, out, lhs, rhs)
        return
    reductions.reduce(formula, out, lhs, rhs, dim, reductions.ORDERED)
    if (spare := workspace(rhs).dtype) is not lhs.dtype:
        older_only(InvalidType, f"a workspace of {spare} beside {lhs.dtype}", "give them one dtype")


@_op(dtypes=INTEGERS)
def and_(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs & rhs`."""
    binary(formulas.and_, out, lhs, rhs)


@_op(dtypes=INTEGERS)
def or_(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs | rhs`."""
    binary(formulas.or_, out, lhs, rhs)


@_op(dtypes=INTEGERS)
def xor(out: Tile, lhs: Tile, rhs: Tile | Scalar, tmp: Tile) -> None:
    """`out = lhs ^ rhs`."""
    binary(formulas.xor, out, lhs, rhs, [workspace(tmp)])


@_op(dtypes=INTEGERS)
def not_(out: Tile, src: Tile) -> None:
    """`out = ~src`."""
    unary(formulas.not_, out, src)


@_op(dtypes=INTEGERS)
def shl(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs << rhs`. Keep `rhs` below the type's width."""
    binary(formulas.shift_left, out, lhs, rhs)


@_op(dtypes=INTEGERS)
def shr(out: Tile, lhs: Tile, rhs: Tile | Scalar) -> None:
    """`out = lhs >> rhs`. A signed one keeps its sign. Keep `rhs` below the type's width."""
    binary(formulas.shift_right, out, lhs, rhs)


@_op(dtypes=Narrowed(FROM_16_BITS - integers(64), before=FROM_16_BITS))
def neg(out: Tile, src: Tile) -> None:
    """`out = -src`."""
    unary(formulas.neg, out, src)


@_op(dtypes=IEEE | {INT8, INT16, INT32})
def abs(out: Tile, src: Tile) -> None:
    """`out = |src|`."""
    unary(formulas.absolute, out, src)


@_op(dtypes=IEEE | {INT32})
def relu(out: Tile, src: Tile) -> None:
    """`out = max(src, 0)`."""
    unary(formulas.relu, out, src)


@_op(dtypes=IEEE)
def exp(out: Tile, src: Tile) -> None:
    """`out = e ** src`."""
    unary(formulas.exp, out, src, cycles=rates.TILE_EXP)


@_op(dtypes=IEEE)
def log(out: Tile, src: Tile) -> None:
    """The natural logarithm."""
    unary(formulas.log, out, src, cycles=rates.TILE_EXP)


@_op(dtypes=IEEE)
def sqrt(out: Tile, src: Tile) -> None:
    """The square root."""
    unary(formulas.sqrt, out, src, cycles=rates.TILE_DIVIDE)


@_op(dtypes=IEEE)
def rsqrt(out: Tile, src: Tile) -> None:
    """`out = 1 / sqrt(src)`."""
    unary(formulas.rsqrt, out, src, cycles=2 * rates.TILE_DIVIDE)


@_op(dtypes=IEEE | {INT16, INT32})
def recip(out: Tile, src: Tile) -> None:
    """`out = 1 / src`."""
    unary(formulas.recip, out, src, cycles=rates.TILE_DIVIDE)
