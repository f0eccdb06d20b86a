"""Element-wise operators on lists of tensors, as optimisers use them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jumar.acl.descriptors.views import Array
from jumar.acl.operators import table
from jumar.acl.operators.families.reductions import norm
from jumar.acl.operators.shapes import require
from jumar.acl.operators.table import combines, moves

for _family in ("arithmetic", "functions", "activations"):
    table.load(_family)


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


combines("ForeachAbs", "x[]: floats, const out[]: =x @flat", _mapped("Abs"))
combines("ForeachNeg", "x[]: floats i8 u8 i16 i32, const out[]: =x @flat", _mapped("Neg"))
combines("ForeachSign", "x[]: floats i8 i32 i64, const out[]: =x @flat", _mapped("Sign"))
combines("ForeachReciprocal", "x[]: floats, const out[]: =x @flat", _mapped("Reciprocal"))
combines("ForeachSqrt", "x[]: floats, out[]: =x @flat", _mapped("Sqrt"))
combines("ForeachExp", "x[]: floats i8 u8 i16, const out[]: floats @flat", _mapped("Exp"))
combines("ForeachExpm1", "x[]: floats i8 u8 i16, const out[]: floats @flat", _mapped("Expm1"))
combines("ForeachLog", "x[]: floats, const out[]: =x @flat", _mapped("Log"))
combines("ForeachLog2", "x[]: floats, const out[]: =x @flat", _mapped("Log2"))
combines("ForeachLog10", "x[]: floats, const out[]: =x @flat", _mapped("Log10"))
combines("ForeachLog1p", "x[]: floats, const out[]: =x @flat", _mapped("Log1p"))
combines("ForeachSin", "x[]: floats, const out[]: =x @flat", _mapped("Sin"))
combines("ForeachCos", "x[]: floats, const out[]: =x @flat", _mapped("Cos"))
combines("ForeachTan", "x[]: floats, const out[]: =x @flat", _mapped("Tan"))
combines("ForeachAsin", "x[]: floats, const out[]: =x @flat", _mapped("Asin"))
combines("ForeachAcos", "x[]: floats, const out[]: =x @flat", _mapped("Acos"))
combines("ForeachAtan", "x[]: floats, const out[]: =x @flat", _mapped("Atan"))
combines("ForeachSinh", "x[]: floats, const out[]: =x @flat", _mapped("Sinh"))
combines("ForeachCosh", "x[]: floats, const out[]: =x @flat", _mapped("Cosh"))
combines("ForeachTanh", "x[]: floats, const out[]: =x @flat", _mapped("Tanh"))
combines("ForeachErf", "x[]: floats, const out[]: =x @flat", _mapped("Erf"))
combines("ForeachErfc", "x[]: floats, const out[]: =x @flat", _mapped("Erfc"))
combines("ForeachSigmoid", "x[]: floats, const out[]: =x @flat", _mapped("Sigmoid"))
combines("ForeachLogInplace", "const inout x[]: floats", _mapped("Log"))
combines("ForeachACosInplace", "const inout x[]: floats", _mapped("Acos"), header="foreach_a_cos_inplace")
combines(
    "ForeachAddList", "x1[]: floats i32, x2[]: =x1 @x1, alpha: floats i32, out[]: =x1 @flat", _mapped("Add")
)
combines(
    "ForeachAddListV2",
    "x1[]: floats i8 u8 i16 i32, x2[]: =x1 @x1, alpha: Number, out[]: =x1 @flat",
    _mapped("Add"),
)
combines(
    "ForeachAddListInplace", "const inout x1[]: floats i32, x2[]: =x1 @x1, alpha: floats i32", _mapped("Add")
)
combines(
    "ForeachAddScalar",
    "x[]: floats i8 u8 i16 i32, scalar: floats i32, const out[]: =x @flat",
    _mapped("Add", 1),
)
combines(
    "ForeachAddScalarV2", "x[]: floats i8 u8 i16 i32, scalar: Number, out[]: =x @flat", _mapped("Add", 1)
)
combines(
    "ForeachAddScalarList", "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat", _mapped("Add", 1)
)
combines(
    "ForeachSubListV2",
    "x1[]: floats i8 u8 i16 i32, x2[]: =x1 @x1, alpha: Number, out[]: =x1 @flat",
    _mapped("Sub"),
)
combines(
    "ForeachSubListInplace", "const inout x1[]: floats i32, x2[]: =x1 @x1, alpha: floats i32", _mapped("Sub")
)
combines("ForeachSubScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("Sub", 1))
combines(
    "ForeachSubScalarList", "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat", _mapped("Sub", 1)
)
combines("ForeachSubScalarInplace", "const inout x[]: floats i32, scalar: floats i32", _mapped("Sub", 1))
combines("ForeachMulList", "x1[]: floats i8 u8 i16 i32, x2[]: =x1 @x1, out[]: =x1 @flat", _mapped("Mul"))
combines("ForeachMulListInplace", "const inout x1[]: floats i32, x2[]: =x1 @x1", _mapped("Mul"))
combines("ForeachMulScalar", "x[]: floats i32, scalar: floats i32, const out[]: =x @flat", _mapped("Mul"))
combines("ForeachMulScalarV2", "x[]: floats f64, scalar: Number, out[]: =x @flat", _mapped("Mul"))
combines(
    "ForeachMulScalarList", "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat", _mapped("Mul")
)
combines("ForeachMulScalarInplace", "const inout x[]: floats i32, scalar: floats i32", _mapped("Mul"))
combines("ForeachDivList", "x1[]: floats, x2[]: =x1 @x1, out[]: =x1 @flat", _mapped("Div"))
combines("ForeachDivListInplace", "const inout x1[]: floats, x2[]: =x1 @x1", _mapped("Div"))
combines("ForeachDivScalar", "x[]: floats, scalar: floats i32, out[]: =x @flat", _mapped("Div"))
combines("ForeachDivScalarV2", "x[]: floats, scalar: Number, out[]: =x @flat", _mapped("Div"))
combines("ForeachDivScalarList", "x[]: floats, scalars: ScalarList, const out[]: =x @flat", _mapped("Div"))
combines("ForeachMaximumList", "x1[]: floats i32, x2[]: =x1 @x1, const out[]: =x1 @flat", _mapped("Maximum"))
combines("ForeachMaximumScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("Maximum"))
combines(
    "ForeachMaximumScalarList",
    "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat",
    _mapped("Maximum"),
)
combines("ForeachMinimumList", "x1[]: floats i32, x2[]: =x1 @x1, const out[]: =x1 @flat", _mapped("Minimum"))
combines("ForeachMinimumScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("Minimum"))
combines(
    "ForeachMinimumScalarList",
    "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat",
    _mapped("Minimum"),
)
combines(
    "ForeachPowList", "x1[]: floats i32, x2[]: =x1 @x1, const out[]: =x1 @flat", _mapped("PowTensorTensor")
)
combines("ForeachPowScalarV2", "x[]: floats i32, scalar: Number, out[]: =x @flat", _mapped("PowTensorTensor"))
combines(
    "ForeachPowScalarList",
    "x[]: floats i32, scalars: ScalarList, const out[]: =x @flat",
    _mapped("PowTensorTensor"),
)
combines(
    "ForeachPowScalarAndTensor",
    "scalar: Number, x[]: floats i32, const out[]: =x @flat",
    _mapped("PowTensorTensor"),
)
combines(
    "ForeachAddcmulList",
    "x1[]: floats i32, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, const out[]: =x1 @flat",
    _mapped("Addcmul"),
)
combines(
    "ForeachAddcmulScalar",
    "x1[]: floats i32, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: floats i32, const out[]: =x1 @flat",
    _mapped("Addcmul"),
)
combines(
    "ForeachAddcmulScalarV2",
    "x1[]: floats f64, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: Number, out[]: =x1 @flat",
    _mapped("Addcmul"),
)
combines(
    "ForeachAddcmulScalarList",
    "x1[]: floats i32, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, const out[]: =x1 @flat",
    _mapped("Addcmul"),
)
combines(
    "ForeachAddcdivList",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, const out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
combines(
    "ForeachAddcdivScalar",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: floats i32, out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
combines(
    "ForeachAddcdivScalarV2",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalar: Number, out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
combines(
    "ForeachAddcdivScalarList",
    "x1[]: floats, x2[]: =x1 @x1, x3[]: =x1 @x1, scalars: floats i32, out[]: =x1 @flat",
    _mapped("Addcdiv"),
)
combines(
    "ForeachLerpList", "x1[]: floats, x2[]: =x1 @x1, weight[]: =x1 @x1, out[]: =x1 @flat", _mapped("Lerp")
)
combines(
    "ForeachLerpScalar", "x1[]: floats, x2[]: =x1 @x1, weight: Number, out[]: =x1 @flat", _mapped("Lerp")
)
moves("ForeachCopy", "x[]: reals u16 u32 bool, out[]: ~x @flat", lambda members: members)
moves(
    "ForeachZeroInplace",
    "const inout x[]: floats i16 i32",
    lambda members: [np.zeros_like(x) for x in members],
)


@combines(
    "ForeachNonFiniteCheckAndUnscale",
    "const inout scaledGrads[]: floats, const inout foundInf: f32, invScale: f32",
)
def unscale(grads: list[Array], found: Array, scale: Array) -> tuple[list[Array], Array]:
    is_finite = all(np.isfinite(grad).all() for grad in grads)
    return [grad * scale.reshape(()) for grad in grads], found if is_finite else np.ones_like(found)


@combines("ForeachNorm", "x[]: floats, scalar: Number, const out[]: =x @flat")
def norms(members: list[Array], p: float) -> list[Array]:
    """As on a 950, any order but 1 and infinity is taken as 2."""
    order = p if p == np.inf else 1 if 1 <= p < 2 else 2
    return [norm(x, order, None, False) for x in members]
