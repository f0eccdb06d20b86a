"""Activations, their gated forms, and softmax."""

from __future__ import annotations

import math

import numpy as np

from jumar.acl.descriptors.views import Array
from jumar.acl.operators.families.functions import erfc
from jumar.acl.operators.promotion import convert, type_of
from jumar.acl.operators.shapes import axes_of, axis_of, keeps_format, require
from jumar.acl.operators.table import CONST, MUTABLE, combines, each, each_real

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
GELU_SCALE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715
FAST_GELU_SLOPE = 1.702


@each("Relu", "self: floats i8 u8 i32 i64, const out: =self", in_place=MUTABLE, check=keeps_format)
def relu(x: Array) -> Array:
    return np.maximum(x, 0)


@each_real("Sigmoid", "self: reals bool complex, out: ~self", in_place=MUTABLE)
def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


@each("Silu", "self: floats, out: =self")
@each("Swish", "self: floats, betaOptional?: Number, out: =self")
def swish(x: Array, beta: float | None = None) -> Array:
    return x * sigmoid(x if beta is None else beta * x)


def is_tanh(approximate: int | str | None) -> bool:
    modes = {0: False, 1: True, None: False, "none": False, "tanh": True}
    require(approximate in modes, f"approximate is {approximate!r}; it must be none (0) or tanh (1).")
    return modes[approximate]


def normal_share(x: Array, approximate: int | str | None) -> Array:
    """The share of a normal distribution that lies below x."""
    if is_tanh(approximate):
        return sigmoid(2 * GELU_SCALE * x * (1 + GELU_CUBIC * x * x))
    return erfc(np.asarray(-x * math.sqrt(0.5))) / 2


@each("Gelu", "self: floats, out: =self")
@each("GeluV2", "x: floats, approximate: int64_t, out y: =x")
def gelu(x: Array, approximate: int | str | None = "tanh") -> Array:
    return x * normal_share(x, approximate)


@each(
    "Elu", "self: floats f64, alpha: Number, scale: Number, inputScale: Number, out: ~self", in_place=MUTABLE
)
def elu(x: Array, alpha: float, scale: float, input_scale: float) -> Array:
    return scale * np.where(x > 0, x, alpha * np.expm1(x * input_scale))


@each("Celu", "self: floats, alpha: Number, out: floats", in_place=MUTABLE)
def celu(x: Array, alpha: float) -> Array:
    require(alpha, "alpha must not be 0.")
    return elu(x, alpha, 1, 1 / alpha)


@each("Softplus", "self: floats, beta: Number, threshold: Number, out: floats")
def softplus(x: Array, beta: float = 1, threshold: float = math.inf) -> Array:
    return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)


@each("LogSigmoid", "self: floats, out: =self", header="logsigmoid")
def log_sigmoid(x: Array) -> Array:
    return -softplus(-x)


def hard_sigmoid(x: Array) -> Array:
    return np.clip(x / 6 + 0.5, 0, 1)


each("Hardsigmoid", "self: floats i32, out: =self", lambda x: hard_sigmoid(x).astype(x.dtype), in_place=CONST)
each("Hardswish", "self: floats, const out: floats", lambda x: x * hard_sigmoid(x), in_place=CONST)
each(
    "Selu",
    "self: floats i8 i32, out: ~self",
    lambda x: elu(x, SELU_ALPHA, SELU_SCALE, 1).astype(x.dtype),
    in_place=MUTABLE,
)
each("FastGelu", "self: floats, out: =self %self", lambda x: swish(x, FAST_GELU_SLOPE))
each("Mish", "self: floats, out: =self", lambda x: x * np.tanh(softplus(x)), in_place=MUTABLE)
each("SquaredRelu", "input: floats, const out: =input", lambda x: relu(x) ** 2)
each(
    "LeakyRelu",
    "self: floats f64, negativeSlope: Number, out: ~self",
    lambda x, slope: np.where(x > 0, x, x * slope),
    in_place=MUTABLE,
)
each(
    "Hardshrink", "self: floats, lambd: Number, out: floats", lambda x, limit: np.where(abs(x) <= limit, 0, x)
)
each("Heaviside", "input: floats, values: =input, out: =input", np.heaviside)
each(
    "Threshold",
    "self: floats ints, threshold: Number, value: Number, out: ~self",
    lambda x, limit, value: np.where(x <= limit, convert(value, type_of(x)), x),
    in_place=MUTABLE,
)
# The real operator has no use for `buffer` yet.
each(
    "LogSigmoidForward",
    "self: floats, out: =self, out buffer: floats",
    lambda x: (log_sigmoid(x), None),
    header="logsigmoid",
)


@each("Softshrink", "self: floats, lambd: Number, out: floats")
@each("Shrink", "self: f16 f32, lambd: Number, bias: Number, out: f16 f32")
def shrink(x: Array, limit: float, bias: float | None = None) -> Array:
    require(limit >= 0, f"lambd is {limit}; it must not be negative.")
    return np.where(abs(x) <= limit, 0, x - np.sign(x) * (limit if bias is None else bias))


@each("Hardtanh", "self: reals, clipValueMin: Number, clipValueMax: Number, out: =self", in_place=MUTABLE)
def hardtanh(x: Array, low: float, high: float) -> Array:
    require(not low > high, f"clipValueMin, {low}, is above clipValueMax, {high}.")
    return convert(np.clip(x, low, high), type_of(x))


def per_channel(weight: Array, x: Array) -> Array:
    """One value, or one for each channel of x, shaped to broadcast."""
    channels = x.shape[1] if x.ndim > 1 else 1
    require(weight.size in (1, channels), f"weight has {weight.size} elements, for {channels} channel(s).")
    return weight.reshape((-1,) + (1,) * (x.ndim - 2) if x.ndim else ())


@combines("Prelu", "self: floats, weight: floats, out: floats")
def prelu(x: Array, weight: Array) -> Array:
    return np.where(x > 0, x, x * per_channel(weight, x))


def halves(x: Array, dim: int) -> list[Array]:
    axis = axis_of(dim, x)
    require(x.ndim and x.shape[axis] % 2 == 0, f"The shape {list(x.shape)} cannot be halved along dim {dim}.")
    return np.split(x, 2, axis)


@combines("Glu", "self: floats f64, dim: int64_t, const out: ~self")
def glu(x: Array, dim: int) -> Array:
    left, right = halves(x, dim)
    return left * sigmoid(right)


@combines("SwiGlu", "x: floats, dim: int64_t, const out: =x")
def swiglu(x: Array, dim: int) -> Array:
    left, right = halves(x, dim)
    return swish(left) * right


@combines(
    "GeGlu",
    "self: floats, dim: int64_t, approximate: int64_t, out: =self, out outGelu: =self",
    header="geglu",
)
@combines(
    "GeGluV3",
    "self: floats, dim: int64_t, approximate: int64_t, activateLeft: bool, out: =self, out outGelu: =self",
    header="geglu",
)
def geglu(x: Array, dim: int, approximate: int | str | None, gates_left: bool = False) -> tuple[Array, Array]:
    gate, value = halves(x, dim)[:: 1 if gates_left else -1]
    gate = gelu(gate, approximate)
    return gate * value, gate


combines(
    "GeluMul",
    "input: floats @2-8, mutable approximateOptional?: str, const out: =input",
    lambda x, approximate: geglu(x, -1, approximate, True)[0],
)


def _shifted(x: Array, dim: int) -> tuple[Array, tuple[int, ...]]:
    axis = axes_of([dim], x)
    return x - x.max(axis, keepdims=True, initial=-np.inf), axis


@combines("Softmax", "self: floats f64, dim: int64_t, out: ~self")
def softmax(x: Array, dim: int) -> Array:
    shifted, axis = _shifted(x, dim)
    weights = np.exp(shifted)
    return weights / weights.sum(axis, keepdims=True)


@combines("LogSoftmax", "self: floats f64, dim: int64_t, out: ~self", header="logsoftmax")
def log_softmax(x: Array, dim: int) -> Array:
    shifted, axis = _shifted(x, dim)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
