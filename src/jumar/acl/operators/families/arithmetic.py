"""Element-wise arithmetic."""

from __future__ import annotations

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.status import null_error
from jumar.acl.descriptors.views import Array
from jumar.acl.operators.promotion import can_cast, convert, type_of
from jumar.acl.operators.shapes import require
from jumar.acl.operators.table import CONST, MUTABLE, Tensors, each, each_exact, each_real


def _keeps_type(tensors: Tensors) -> None:
    """out must have self's type, or that of its real part."""
    (x,), (out,) = tensors.values()
    needed = DataType.FLOAT if x.dtype is DataType.COMPLEX64 else x.dtype
    require(out.dtype is needed, f"out is {out.dtype.c_name}, but must be {needed.c_name}.")


each("Abs", "self: reals bool c64, out: reals bool %self", np.abs, check=_keeps_type)
each("Neg", "self: floats f64 i8 i32 i64 complex, out: ~self", np.negative, in_place=MUTABLE)
each("Square", "self: floats i32 i64, out: =self %self", np.square)
each("Mul", "self: reals bool complex, other: ~self, out: ~self", np.multiply, in_place=MUTABLE)
each(
    "Muls", "self: reals bool complex, other: Scalar, out: ~self", np.multiply, header="mul", in_place=MUTABLE
)
each_real("Div", "self: reals bool complex, other: ~self, out: ~self", np.divide, in_place=MUTABLE)
each_real(
    "Divs", "self: reals bool complex, other: Scalar, out: ~self", np.divide, header="div", in_place=MUTABLE
)
each_real(
    "Reciprocal", "self: reals bool complex, out: floats f64 complex %self", np.reciprocal, in_place=CONST
)
each_exact(
    "FmodScalar", "self: floats f64 i8 u8 i32 i64, other: Scalar, out: ~self", np.fmod, in_place=MUTABLE
)
each("FmodTensor", "self: floats f64 i8 u8 i32 i64, other: ~self, out: ~self", np.fmod, in_place=MUTABLE)
each_exact(
    "RemainderScalarTensor",
    "self: Scalar, other: floats f64 i32 i64, out: ~other",
    np.remainder,
    header="remainder",
)
each_exact(
    "RemainderTensorScalar",
    "self: floats f64 i32 i64, other: Scalar, out: reals complex",
    np.remainder,
    header="remainder",
    in_place=MUTABLE,
)
each(
    "RemainderTensorTensor",
    "self: floats f64 i32 i64, other: ~self, out: reals complex",
    np.remainder,
    header="remainder",
    in_place=MUTABLE,
)
each("Gcd", "self: ints, other: ints, out: ints unsigned", np.gcd)
each("Maximum", "self: reals bool, other: ~self, out: ~self", np.maximum, by_rank=True)
each("Minimum", "self: reals bool, other: ~self, out: ~self", np.minimum, by_rank=True)
each_exact("ClampMin", "self: reals, clipValueMin: Scalar, out: reals", np.maximum, header="clamp")
each_exact(
    "ClampMax", "self: reals, clipValueMax: Scalar, out: reals", np.minimum, header="clamp", in_place=CONST
)
each(
    "ClampMinTensor",
    "self: reals, clipValueMin: reals bool, out: reals",
    np.maximum,
    header="clamp",
    in_place=MUTABLE,
)
each(
    "ClampMaxTensor", "self: reals, max: reals bool, out: reals", np.minimum, header="clamp", in_place=MUTABLE
)


def scaled(x: Array, alpha: complex, name: str = "alpha") -> Array:
    """`alpha * x`, where alpha may not be of a higher category than x."""
    dtype, given = type_of(x), type_of(alpha)
    fits = can_cast(given, dtype) or isinstance(alpha, int)
    require(fits, f"{name} is {given.c_name}, which does not convert to the {dtype.c_name} result.")
    return x if alpha == 1 else convert(alpha, dtype) * x


@each("Add", "self: reals bool complex, other: ~self, alpha: Number, out: ~self", in_place=CONST)
@each(
    "Adds", "self: reals bool complex, other: Scalar, alpha: Number, out: ~self", header="add", in_place=CONST
)
def add(x: Array, other: Array, alpha: complex) -> Array:
    return x + scaled(other, alpha)


@each("Sub", "self: reals bool complex, other: ~self, alpha: Number, out: ~self", in_place=MUTABLE)
@each(
    "Subs",
    "self: reals bool complex, other: Scalar, alpha: Number, out: ~self",
    header="sub",
    in_place=MUTABLE,
)
def sub(x: Array, other: Array, alpha: complex) -> Array:
    return x ^ scaled(other, alpha) if x.dtype == bool else x - scaled(other, alpha)


@each("Rsub", "self: reals complex, other: ~self, alpha: Number, out: ~self")
@each("Rsubs", "self: reals complex, other: Scalar, alpha: Number, out: ~self", header="rsub")
def rsub(x: Array, other: Array, alpha: complex) -> Array:
    return sub(other, x, alpha)


@each("AddRelu", "self: floats ints, other: ~self, mutable alpha: Number, out: ~self", in_place=MUTABLE)
def add_relu(x: Array, other: Array, alpha: float) -> Array:
    return np.maximum(add(x, other, alpha), 0)


@each(
    "Addcmul",
    "self: floats f64 i8 u8 i32 i64, tensor1: ~self, tensor2: ~self, value: Number, out: ~self",
    in_place=CONST,
)
def addcmul(x: Array, first: Array, second: Array, value: float) -> Array:
    return x + convert(value, type_of(x)) * first * second


@each(
    "Addcdiv",
    "self: floats f64 i64, tensor1: ~self, tensor2: ~self, value: Number, const out: ~self",
    in_place=CONST,
)
def addcdiv(x: Array, first: Array, second: Array, value: float) -> Array:
    return x + convert(value * first / second, type_of(x))


@each("FloorDivide", "self: reals bool, other: ~self, out: reals complex", in_place=MUTABLE)
@each("FloorDivides", "self: reals bool, other: Scalar, out: ~self", header="floor_divide", in_place=MUTABLE)
def floor_divide(x: Array, other: Array) -> Array:
    return np.floor_divide(x, other).astype(x.dtype)


@each(
    "DivMod", "self: reals bool complex, other: ~self, mode: int, out: ~self", header="div", in_place=MUTABLE
)
@each(
    "DivMods",
    "self: reals bool complex, other: Scalar, mode: int, out: ~self",
    header="div",
    in_place=MUTABLE,
)
def div_mod(x: Array, other: Array, mode: int) -> Array:
    """Mode 0 divides, 1 rounds the quotient towards zero and 2 rounds it down."""
    require(mode in range(3), f"mode is {mode}; it must be 0, 1 or 2.")
    require(not mode or x.dtype.kind != "c", "Complex numbers can only be divided with mode 0.")
    if mode == 1:
        return np.trunc(x / other) if x.dtype.kind == "f" else floor_divide(x - np.fmod(x, other), other)
    return floor_divide(x, other) if mode else x / other


@each(
    "PowTensorTensor",
    "self: reals bool complex, exponent: ~self, out: reals unsigned bool complex",
    in_place=CONST,
)
@each(
    "PowScalarTensor",
    "self: Scalar, exponent: reals complex, const out: reals unsigned complex",
    header="pow",
)
def power(x: Array, exponent: Array) -> Array:
    require(x.dtype != bool, "The base and the exponent cannot both be bool.")
    if x.dtype.kind != "i":
        return np.power(x, exponent)
    # A negative power of an integer is a fraction, unless the integer is 1 or -1.
    return np.where(exponent < 0, np.where(abs(x) == 1, x ** (exponent & 1), 0), x ** np.maximum(exponent, 0))


@each(
    "PowTensorScalar",
    "self: reals bool complex, exponent: Scalar, const out: reals unsigned bool complex",
    header="pow",
    in_place=CONST,
)
def power_of_scalar(x: Array, exponent: Array) -> Array:
    require(
        x.dtype.kind != "i" or exponent >= 0, "An integer tensor cannot take a negative integer exponent."
    )
    return np.power(x, exponent)


@each("Lerp", "self: floats, end: =self, weight: =self, out: =self", header="lerp_tensor", in_place=MUTABLE)
@each(
    "Lerps",
    "self: floats, end: =self, weight: Number, out: floats f64",
    header="lerp_scalar",
    in_place=MUTABLE,
)
def lerp(start: Array, end: Array, weight: Array | float) -> Array:
    return np.where(np.abs(weight) < 0.5, start + weight * (end - start), end - (end - start) * (1 - weight))


@each_exact("Clamp", "self: reals, clipValueMin?: Scalar, clipValueMax?: Scalar, out: reals")
@each(
    "ClampTensor",
    "self: reals, clipValueMin?: reals bool, clipValueMax?: reals bool, out: reals",
    header="clamp",
)
def clamp(x: Array, low: Array | None, high: Array | None) -> Array:
    """One of the bounds may be null."""
    if low is None and high is None:
        raise null_error("Each of clipValueMin and clipValueMax")
    return np.clip(x, low, high)


@each("MaskedScale", "self: floats, mask: f16 f32 i8 u8 @self, scale: float, out: =self %self")
def masked_scale(x: Array, mask: Array, scale: float) -> Array:
    return x * mask * scale


@each("Sign", "self: floats f64 i32 i64 bool complex, out result: =self")
def sign(x: Array) -> Array:
    return x if x.dtype == bool else np.where(x != x, 0, np.sign(x)).astype(x.dtype)


def _twice_as_wide(tensors: Tensors) -> None:
    """out must be twice as wide as real. Jumar has no COMPLEX32."""
    (real,), _, (out,) = tensors.values()
    require(
        out.dtype.bits == 2 * real.dtype.bits, f"{out.dtype.c_name} is not a pair of {real.dtype.c_name}."
    )


@each("Complex", "real: f32 f64, imag: =real %real, out: complex %real", check=_twice_as_wide)
def make_complex(real: Array, imaginary: Array) -> Array:
    return np.stack(np.broadcast_arrays(real, imaginary), -1).view(f"c{2 * real.itemsize}")[..., 0]


@each("Polar", "input: f32, angle: =input %input, out: c64 %input")
def polar(size: Array, angle: Array) -> Array:
    return make_complex(size * np.cos(angle), size * np.sin(angle))


each("Real", "self: f16 f32 complex, out: f16 f32 f64", np.real)
each_real("AngleV2", "x: floats ints bool c64, const out: floats", np.angle)
