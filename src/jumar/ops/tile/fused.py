"""Ops of several steps. The chip runs most as several instructions, which leave a step's result in `lhs`."""

from __future__ import annotations

from functools import partial

from jumar.base.dtypes import FP16, FP32, INT32, DataType
from jumar.base.enums import RoundMode
from jumar.base.errors import InvalidType
from jumar.emit import Value
from jumar.emit.convert import convert
from jumar.ir.expr import Expr, constant_of
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops import checks, formulas
from jumar.ops.checks import Narrowed
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile.casts import cast
from jumar.ops.tile.constraints import FROM_16_BITS, IEEE, Scalar, alike, vector_tile
from jumar.ops.tile.elementwise import add, binary, mul, relu
from jumar.ops.tile.mapping import elements, issue_map, uniform
from jumar.ops.versions import older_only

_op = partial(op, "Fused", traits=Trait.COMPUTES)
_FUSABLE = Narrowed(IEEE, before=FROM_16_BITS)
_RECTIFIABLE = IEEE | {INT32}


@_op(dtypes={"lhs": _RECTIFIABLE})
def add_relu(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`out = relu(lhs + rhs)`. It overwrites `lhs` with the sum."""
    _in_place(formulas.add, lhs, rhs)
    relu(out, lhs)


@_op(dtypes={"lhs": _RECTIFIABLE})
def sub_relu(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`out = relu(lhs - rhs)`. It overwrites `lhs` with the difference."""
    _in_place(formulas.sub, lhs, rhs)
    relu(out, lhs)


@_op(dtypes={"lhs": _RECTIFIABLE})
def add_relu_cast(
    out: Tile, lhs: Tile, rhs: Tile, *, target_type: DataType, mode: RoundMode = RoundMode.CAST_ROUND
) -> None:
    """`add_relu` into `lhs`, and then `cast`."""
    add_relu(lhs, lhs, rhs)
    _cast_to(target_type, out, lhs, mode)


@_op(dtypes={"lhs": _RECTIFIABLE})
def sub_relu_cast(
    out: Tile, lhs: Tile, rhs: Tile, *, target_type: DataType, mode: RoundMode = RoundMode.CAST_ROUND
) -> None:
    """`sub_relu` into `lhs`, and then `cast`."""
    sub_relu(lhs, lhs, rhs)
    _cast_to(target_type, out, lhs, mode)


@_op(dtypes={"lhs": FROM_16_BITS})
def mul_cast(
    out: Tile, lhs: Tile, rhs: Tile, *, target_type: DataType, mode: RoundMode = RoundMode.CAST_ROUND
) -> None:
    """`mul` into `lhs`, and then `cast`."""
    _in_place(formulas.mul, lhs, rhs)
    _cast_to(target_type, out, lhs, mode)


@_op(dtypes=_FUSABLE)
def mul_add_dst(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`out = lhs * rhs + out`, rounded twice. It overwrites `lhs` with the product."""
    alike(out=out, lhs=lhs, rhs=rhs)
    mul(lhs, lhs, rhs)
    add(out, lhs, out)


@_op(dtypes=_FUSABLE)
def fused_mul_add(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`out = lhs * out + rhs`, rounded twice. It overwrites `lhs` with the product."""
    alike(out=out, lhs=lhs, rhs=rhs)
    mul(lhs, lhs, out)
    add(out, lhs, rhs)


@_op(dtypes=Narrowed(IEEE, before=_RECTIFIABLE))
def fused_mul_add_relu(out: Tile, a: Tile, b: Tile) -> None:
    """`out = relu(out * a + b)`, rounded twice. It overwrites `a` with the sum."""
    alike(out=out, a=a, b=b)
    mul(a, a, out)
    add_relu(out, a, b)


@_op(dtypes=IEEE)
def axpy(out: Tile, src: Tile, alpha: Scalar, /) -> None:
    """`out = alpha * src + out`, rounded once. `src` may be FP16 where `out` is FP32."""
    vector_tile(out, "out")
    vector_tile(src, "src", {out.dtype, FP16})
    if isinstance(alpha, Expr) and constant_of(alpha) is None and alpha.dtype is not src.dtype:
        what = f"axpy of {src.dtype} with a run-time alpha of {alpha.dtype}"
        older_only(InvalidType, what, f"convert it with pl.astype(alpha, pl.{src.dtype})")
    issue_map(_axpy, out, (elements, src), uniform(alpha, "alpha", src.dtype), (elements, out))


def _in_place(formula: Formula, lhs: Tile, rhs: Tile) -> None:
    alike(lhs=lhs, rhs=rhs)
    binary(formula, lhs, lhs, rhs)


def _cast_to(target_type: DataType, out: Tile, src: Tile, mode: RoundMode) -> None:
    if vector_tile(out, "out").dtype is not checks.member(target_type, "target_type", DataType):
        raise InvalidType(
            f"{checks.subject('out', out)} has dtype {out.dtype}, but target_type is {target_type}",
            hint="give them one dtype",
        )
    if out.dtype is src.dtype is not FP32:
        issue_map(formulas.copy, out, (elements, src))
    else:
        cast(out, src, mode=None if mode is RoundMode.CAST_ROUND else mode)  # the default suits FP8 too


@formulas.arithmetic
def _axpy(value: Value, factor: Value, total: Value) -> Value:
    return formulas.fma(convert(value, total.dtype), convert(factor, total.dtype), total)
