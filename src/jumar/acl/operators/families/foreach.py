"""Optimisers, and the element-wise operators on lists of tensors that they use. A list holds one type."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.status import null_error
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators import table
from jumar.acl.operators.families.reductions import norm
from jumar.acl.operators.promotion import type_of
from jumar.acl.operators.shapes import require
from jumar.acl.operators.table import Tensors, combines, moves

for _family in ("arithmetic", "functions", "activations"):
    table.load(_family)


def _one_type(tensors: Tensors) -> None:
    for name, members in tensors.items():
        require(len({member.dtype for member in members}) <= 1, f"{name} holds tensors of several types.")


_checked_early = partial(combines, check=_one_type)
_on_lists = partial(_checked_early, tiled=True)


def _per_member(value: Any, members: list[Array]) -> list[Any]:
    """A list's own members, or numbers: one for each member, or the same for all."""
    values = value if isinstance(value, list) else np.ravel(value).tolist()
    values = values * len(members) if len(values) == 1 and values is not value else values
    require(len(values) == len(members), f"There are {len(members)} tensors, but {len(values)} partners.")
    pairs = zip(values, members, strict=True)
    return [v if isinstance(v, np.ndarray) else x.dtype.type(v).item() for v, x in pairs]


def _mapped(name: str, *settings: int) -> Callable[..., list[Array]]:
    """The operator `name`, for each member of the first list."""

    def meaning(*arguments: Any) -> list[Array]:
        members = next(argument for argument in arguments if isinstance(argument, list))
        require(members, "The list of tensors is empty.")
        rows = zip(*(_per_member(argument, members) for argument in arguments), strict=True)
        return [table.entries[f"aclnn{name}"].compute([*row, *settings], {})[0] for row in rows]

    return meaning


_on_lists("ForeachAbs", "x[]: floats, const out[]: =x @flat", _mapped("Abs"))
_on_lists("ForeachNeg", "x[]: floats i8 u8 i16 i32, const out[]: =x @flat", _mapped("Neg"))
_on_lists("ForeachSign", "x[]: floats i8 i32 i64, const out[]: =x @flat", _mapped("Sign"))
_on_lists("ForeachReciprocal", "x[]: floats, const out[]: =x @flat", _mapped("Reciprocal"))
_on_lists("ForeachSqrt", "x[]: floats, out[]: =x @flat", _mapped("Sqrt"))
_on_lists("ForeachExp", "x[]: floats i8 u8 i16, const out[]: floats @flat", _mapped("Exp"))
_on_lists("ForeachExpm1", "x[]: floats i8 u8 i16, const out[]: floats @flat", _mapped("Expm1"))
_on_lists("ForeachLog", "x[]: floats, const out[]: =x @flat", _mapped("Log"))
_on_lists("ForeachLog2", "x[]: floats, const out[]: =x @flat", _mapped("Log2"))
_on_lists("ForeachLog10", "x[]: floats, const out[]: =x @flat", _mapped("Log10"))
_on_lists("ForeachLog1p", "x[]: floats, const out[]: =x @flat", _mapped("Log1p"))
_on_lists("ForeachSin", "x[]: floats, const out[]: =x @flat", _mapped("Sin"))
_on_lists("ForeachCos", "x[]: floats, const out[]: =x @flat", _mapped("Cos"))
_on_lists("ForeachTan", "x[]: floats, const out[]: =x @flat", _mapped("Tan"))
_on_lists("ForeachAsin", "x[]: floats, const out[]: =x @flat", _mapped("Asin"))
_on_lists("ForeachAcos", "x[]: floats, const out[]: =x @flat", _mapped("Acos"))
_on_lists("ForeachAtan", "x[]: floats, const out[]: =x @flat", _mapped("Atan"))
_on_lists("ForeachSinh", "x[]: floats, const out[]: =x @flat", _mapped("Sinh"))
_on_lists("ForeachCosh", "x[]: floats, const out[]: =x @flat", _mapped("Cosh"))
_on_lists("ForeachTanh", "x[]: floats, const out[]: =x @flat", _mapped("Tanh"))
_on_lists("ForeachErf", "x[]: floats, const out[]: =x @flat", _mapped("Erf"))
_on_lists("ForeachErfc", "x[]: floats, const out[]: =x @flat", _mapped("Erfc"))
_on_lists("ForeachSigmoid", "x[]: floats, const out[]: =x @flat", _mapped("Sigmoid"))
_on_lists("ForeachLogInplace", "const inout x[]: floats", _mapped("Log"))
_on_lists("ForeachACosInplace", "const inout x[]: floats", _mapped("Acos"), header="foreach_a_cos_inplace")
_on_lists(
    "ForeachAddList", "x1[]: floats i32, x2[]: =x1 @x1, alpha: floats i32, out[]: =x1 @flat", _mapped("Add")
)
_checked_early(
    "ForeachAddListV2",
    "x1[]: floats i8 u8 i16 i32, x2[]: =x1 @x1, alpha: Number, out[]: =x1 @flat",
    _mapped("Add"),
)
_on_lists(
    "ForeachAddListInplace", "const inout x1[]: floats i32, x2[]: =x1 @x1, alpha: floats i32", _mapped("Add")
)
_on_lists(
    "ForeachAddScalar",
    "x[]: floats i8 u8 i16 i32, scalar: floats i32, const out[]: =x @flat",
    _mapped("Add", 1),
)
_checked_early(
    "ForeachAddScalarV2", "x[]: floats i8 u8 i16 i32, scalar: Number, out[]: =x @flat", _mapped("Add", 1)
)
_on_lists(
    "ForeachAddScalarList", "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat", _mapped("Add", 1)
)
_checked_early(
    "ForeachSubListV2",
    "x1[]: floats i8 u8 i16 i32, x2[]: =x1 @x1, alpha: Number, out[]: =x1 @flat",
    _mapped("Sub"),
)
_on_lists(
    "ForeachSubListInplace", "const inout x1[]: floats i32, x2[]: =x1 @x1, alpha: floats i32", _mapped("Sub")
)
_checked_early("ForeachSubScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("Sub", 1))
_on_lists(
    "ForeachSubScalarList", "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat", _mapped("Sub", 1)
)
_on_lists("ForeachSubScalarInplace", "const inout x[]: floats i32, scalar: floats i32", _mapped("Sub", 1))
_on_lists("ForeachMulList", "x1[]: floats i8 u8 i16 i32, x2[]: =x1 @x1, out[]: =x1 @flat", _mapped("Mul"))
_on_lists("ForeachMulListInplace", "const inout x1[]: floats i32, x2[]: =x1 @x1", _mapped("Mul"))
_on_lists("ForeachMulScalar", "x[]: floats i32, scalar: floats i32, const out[]: =x @flat", _mapped("Mul"))
_checked_early("ForeachMulScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("Mul"))
_on_lists(
    "ForeachMulScalarList", "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat", _mapped("Mul")
)
_on_lists("ForeachMulScalarInplace", "const inout x[]: floats i32, scalar: floats i32", _mapped("Mul"))
_on_lists("ForeachDivList", "x1[]: floats, x2[]: =x1 @x1, out[]: =x1 @flat", _mapped("Div"))
_on_lists("ForeachDivListInplace", "const inout x1[]: floats, x2[]: =x1 @x1", _mapped("Div"))
_on_lists("ForeachDivScalar", "x[]: floats, scalar: floats i32, out[]: =x @flat", _mapped("Div"))
_checked_early("ForeachDivScalarV2", "x[]: floats, scalar: Number, out[]: =x @flat", _mapped("Div"))
_on_lists("ForeachDivScalarList", "x[]: floats, scalars: ScalarList, const out[]: =x @flat", _mapped("Div"))
_on_lists("ForeachMaximumList", "x1[]: floats i32, x2[]: =x1 @x1, const out[]: =x1 @flat", _mapped("Maximum"))
_checked_early(
    "ForeachMaximumScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("Maximum")
)
_on_lists(
    "ForeachMaximumScalarList",
    "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat",
    _mapped("Maximum"),
)
_on_lists("ForeachMinimumList", "x1[]: floats i32, x2[]: =x1 @x1, const out[]: =x1 @flat", _mapped("Minimum"))
_checked_early(
    "ForeachMinimumScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("Minimum")
)
_on_lists(
    "ForeachMinimumScalarList",
    "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat",
    _mapped("Minimum"),
)
_on_lists(
    "ForeachPowList", "x1[]: floats i32, x2[]: =x1 @x1, const out[]: =x1 @flat", _mapped("PowTensorTensor")
)
_checked_early(
    "ForeachPowScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("PowTensorTensor")
)
_on_lists(
    "ForeachPowScalarList",
    "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat",
    _mapped("PowTensorTensor"),
)
_on_lists(
    "ForeachPowScalarAndTensor",
    "scalar: Number, x[]: floats i32, const out[]: =x @flat",
    _mapped("PowTensorTensor"),
)
_on_lists(
    "ForeachAddcmulList",
    "x1[]: floats i32, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, const out[]: =x1 @flat",
    _mapped("Addcmul"),
)
_on_lists(
    "ForeachAddcmulScalar",
    "x1[]: floats i32, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: floats i32, const out[]: =x1 @flat",
    _mapped("Addcmul"),
)
_checked_early(
    "ForeachAddcmulScalarV2",
    "x1[]: floats i32, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: Number, out[]: =x1 @flat",
    _mapped("Addcmul"),
)
_on_lists(
    "ForeachAddcmulScalarList",
    "x1[]: floats i32, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, const out[]: =x1 @flat",
    _mapped("Addcmul"),
)
_on_lists(
    "ForeachAddcdivList",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, const out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
_on_lists(
    "ForeachAddcdivScalar",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: floats i32, out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
_checked_early(
    "ForeachAddcdivScalarV2",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: Number, out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
_on_lists(
    "ForeachAddcdivScalarList",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
_on_lists(
    "ForeachLerpList", "x1[]: floats, x2[]: =x1 @x1, weight[]: =x1 @x1, out[]: =x1 @flat", _mapped("Lerp")
)
_on_lists(
    "ForeachLerpScalar", "x1[]: floats, x2[]: =x1 @x1, weight: Number, out[]: =x1 @flat", _mapped("Lerp")
)
_on_lists(
    "ForeachZeroInplace",
    "const inout x[]: floats i16 i32",
    lambda members: [np.zeros_like(x) for x in members],
)


@_on_lists(
    "ForeachNonFiniteCheckAndUnscale",
    "const inout scaledGrads[]: floats, const inout foundInf: f32, invScale: f32",
)
def unscale(grads: list[Array], found: Array, scale: Array) -> tuple[list[Array], Array]:
    is_finite = all(np.isfinite(grad).all() for grad in grads)
    return [grad * scale.reshape(()) for grad in grads], found if is_finite else np.ones_like(found)


@_on_lists("ForeachNorm", "x[]: floats, scalar: Number, const out[]: =x @flat")
def norms(members: list[Array], p: float) -> list[Array]:
    """As on a 950, any order but 1 and infinity is taken as 2."""
    order = p if p == np.inf else 1 if 1 <= p < 2 else 2
    return [norm(x, order, None, False) for x in members]


@moves("ForeachCopy", "x[]: reals u16 u32 bool, out[]: ~x @flat", check=_one_type)
def copies(members: list[Array], *, out: TensorInfo | None) -> list[Array]:
    """It converts only between f32 and the 16-bit floats."""
    pair = {type_of(x) for x in members} | ({out.dtype} if out else set())
    converts = pair - {DataType.FLOAT} in ({DataType.FLOAT16}, {DataType.BF16})
    require(
        len(pair) < 2 or converts,
        f"It cannot convert between {' and '.join(t.c_name for t in sorted(pair))}.",
    )
    return members


@combines(
    "ApplyAdamW",
    "varRef: floats, mRef: =varRef @varRef, vRef: =varRef @varRef, beta1Power: =varRef, beta2Power: =varRef, "
    "lr: =varRef, weightDecay: =varRef, beta1: =varRef, beta2: =varRef, eps: =varRef, grad: =varRef @varRef, "
    "maxGradNormOptional?: =varRef @varRef, amsgrad: bool, maximize: bool",
)
def adam_w(weight: Array, mean: Array, square: Array, *rest: Any) -> tuple[Array, Array, Array]:
    """The powers are those of the step before. amsgrad needs maxGradNormOptional, which is not updated."""
    *settings, grad, peak, uses_peak, maximises = rest
    require(all(each.size == 1 for each in settings), "Each power, rate, beta and eps must be one element.")
    if uses_peak and peak is None:
        raise null_error("With amsgrad, maxGradNormOptional")
    power1, power2, rate, decay, beta1, beta2, eps = (each.reshape(()) for each in settings)
    mean = beta1 * mean + (1 - beta1) * (-grad if maximises else grad)
    square = beta2 * square + (1 - beta2) * grad * grad
    size = np.sqrt((np.maximum(peak, square) if uses_peak else square) / (1 - power2 * beta2)) + eps
    return weight * (1 - rate * decay) - rate * mean / (1 - power1 * beta1) / size, mean, square
