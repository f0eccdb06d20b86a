"""Comparisons, logic, bits and selection."""

from __future__ import annotations

import numpy as np

from jumar.acl.descriptors.views import Array
from jumar.acl.operators.promotion import common_type, convert, type_of
from jumar.acl.operators.table import CONST, INNER_NULL, MUTABLE, combines, each, each_exact, moves

each_exact(
    "EqScalar",
    "self: reals u64 bool complex, other: Scalar, out: reals unsigned bool complex",
    np.equal,
    in_place=CONST,
)
each(
    "EqTensor",
    "self: reals u64 bool complex, other: ~self, out: reals unsigned bool complex",
    np.equal,
    in_place=CONST,
    by_rank=True,
)
each_exact(
    "NeScalar",
    "self: reals u64 bool complex, other: Scalar, out: reals unsigned bool complex",
    np.not_equal,
    in_place=MUTABLE,
)
each(
    "NeTensor",
    "self: reals u64 bool complex, other: ~self, out: reals unsigned bool complex",
    np.not_equal,
    in_place=MUTABLE,
    by_rank=True,
)
each_exact(
    "LtScalar",
    "self: reals unsigned bool, other: Scalar, out: reals unsigned bool complex",
    np.less,
    in_place=CONST,
)
each(
    "LtTensor",
    "self: reals unsigned bool, other: ~self, out: reals unsigned bool complex",
    np.less,
    in_place=CONST,
    by_rank=True,
)
each_exact(
    "LeScalar",
    "self: reals u16 u64 bool, other: Scalar, out: reals unsigned bool complex",
    np.less_equal,
    in_place=MUTABLE,
)
each(
    "LeTensor",
    "self: reals u16 u64 bool, other: ~self, out: reals unsigned bool complex",
    np.less_equal,
    in_place=MUTABLE,
    by_rank=True,
)
each_exact(
    "GtScalar",
    "self: reals unsigned bool, other: Scalar, out: reals unsigned bool complex",
    np.greater,
    in_place=MUTABLE,
)
each(
    "GtTensor",
    "self: reals unsigned bool, other: ~self, out: reals unsigned bool complex",
    np.greater,
    in_place=CONST,
    by_rank=True,
)
each_exact(
    "GeScalar",
    "self: reals unsigned bool, other: Scalar, out: reals unsigned bool complex",
    np.greater_equal,
    in_place=MUTABLE,
)
each(
    "GeTensor",
    "self: reals unsigned, other: ~self, out: reals unsigned bool complex",
    np.greater_equal,
    in_place=MUTABLE,
    by_rank=True,
)
each(
    "IsClose",
    "self: reals bool, other: =self, rtol: double, atol: double, equalNan: bool, out: bools",
    np.isclose,
    header="isclose",
)
each("IsFinite", "self: reals bool, out: bools", np.isfinite, header="isfinite")
each("IsInf", "x: reals bool, const out: bools", np.isinf)
each("IsNegInf", "self: floats ints bool, out: bools", np.isneginf, header="isneginf")
each("IsPosInf", "self: floats ints bool, out: bools", np.isposinf, header="isposinf")
each("Signbit", "self: reals unsigned bool, out: ~self", np.signbit)
each_exact(
    "IsInTensorScalar",
    "element: reals, testElement: Scalar, assumeUnique: bool, invert: bool, out: bools",
    lambda x, value, unique, invert: (x == value) != invert,
    header="isin_tensor_scalar",
)
combines("Equal", "self: reals unsigned bool, other: ~self, out: bools", np.array_equal)

each("LogicalAnd", "self: reals bool complex, other: ~self, out: ~self", np.logical_and, in_place=MUTABLE)
each(
    "LogicalOr",
    "self: reals bool complex, other: ~self, out: reals unsigned bool complex",
    np.logical_or,
    in_place=MUTABLE,
)
each("LogicalXor", "self: reals bool complex, other: ~self, out: ~self", np.logical_xor)
each("LogicalNot", "self: reals bool, out: ~self", np.logical_not, in_place=MUTABLE)
each(
    "BitwiseAndScalar",
    "self: ints u16 bool, other: Scalar, out: reals u16 bool",
    np.bitwise_and,
    in_place=CONST,
)
each(
    "BitwiseAndTensor",
    "self: ints u16 bool, other: ~self, out: ints unsigned bool",
    np.bitwise_and,
    in_place=CONST,
)
each(
    "BitwiseOrScalar",
    "self: ints unsigned bool, other: Scalar, out: reals unsigned bool complex",
    np.bitwise_or,
    in_place=MUTABLE,
)
each("BitwiseOrTensor", "self: ints unsigned bool, other: ~self, out: ~self", np.bitwise_or, in_place=MUTABLE)
each(
    "BitwiseXorScalar",
    "self: ints unsigned bool, other: Scalar, out: reals unsigned bool complex",
    np.bitwise_xor,
    in_place=MUTABLE,
)
each(
    "BitwiseXorTensor",
    "self: ints unsigned bool, other: ~self, out: reals unsigned bool complex",
    np.bitwise_xor,
    in_place=MUTABLE,
)
each("BitwiseNot", "self: ints unsigned bool, out: =self", np.invert, null_status=INNER_NULL)
each("LeftShift", "self: ints unsigned, shiftBits: ~self, out: ~self", np.left_shift)
each("LeftShifts", "self: ints unsigned, shiftBits: Scalar, out: ~self", np.left_shift, header="left_shift")
each("RightShift", "input: ints unsigned, shiftBits: ~input, out: ~input", np.right_shift)


@moves("SWhere", "condition: u8 bool, self: reals bool complex, other: ~self, out: ~self", header="s_where")
def where(condition: Array, x: Array, other: Array) -> Array:
    dtype = common_type([x, other])
    return np.where(condition, convert(x, dtype), convert(other, dtype))


@moves(
    "InplaceMaskedFillScalar",
    "selfRef: floats i8 i32 i64 bool, mask: bools, value: Number",
    header="masked_fill_scalar",
)
@moves(
    "InplaceMaskedFillTensor",
    "selfRef: floats i8 i32 i64 bool, mask: bools, value: ~selfRef @0",
    header="masked_fill_tensor",
)
def masked_fill(x: Array, mask: Array, value: Array | float) -> Array:
    return np.where(mask, convert(value, type_of(x)), x)
