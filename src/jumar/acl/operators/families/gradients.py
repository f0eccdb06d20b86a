"""The backward passes of activations. The first argument is the gradient of the forward result."""

from __future__ import annotations

import math

import numpy as np

from jumar.acl.descriptors.views import Array
from jumar.acl.operators.families import activations as forward
from jumar.acl.operators.families.activations import halves, sigmoid
from jumar.acl.operators.shapes import axes_of, require, require_shape
from jumar.acl.operators.table import combines, each

each(
    "SigmoidBackward",
    "gradOutput: floats f64 complex, output: ~gradOutput, out gradInput: ~gradOutput",
    lambda grad, y: grad * np.conj(y * (1 - y)),
)
each(
    "TanhBackward",
    "gradOutput: floats f64, output: =gradOutput, out gradInput: =gradOutput",
    lambda grad, y: grad * (1 - y * y),
)
each(
    "LogSigmoidBackward",
    "gradOutput: floats, self: =gradOutput @gradOutput, unused buffer?: floats, out gradInput: =gradOutput",
    lambda grad, x: grad * sigmoid(-x),
    header="logsigmoid_backward",
)


@each(
    "ThresholdBackward",
    "gradOutput: floats i8 u8 i32 i64, self: =gradOutput, threshold: Number, out: =gradOutput",
)
def threshold(grad: Array, x: Array, limit: float) -> Array:
    """INT64 needs a threshold of 0."""
    require(x.dtype != np.int64 or not limit, f"threshold is {limit}; for ACL_INT64 it must be 0.")
    return np.where(x <= limit, 0, grad)


each(
    "HardshrinkBackward",
    "gradOutput: floats, self: floats, lambd: Number, out gradInput: floats",
    lambda grad, x, limit: np.where(abs(x) <= limit, 0, grad),
)
each(
    "SoftshrinkBackward",
    "gradOutput: floats, self: floats, lambda: Number, out gradInput: floats",
    lambda grad, x, limit: np.where(abs(x) <= limit, 0, grad),
)
each(
    "HardsigmoidBackward",
    "gradOutput: floats, self: floats @gradOutput, out: floats",
    lambda grad, x: np.where(abs(x) < 3, grad / 6, 0),
)
each(
    "HardswishBackward",
    "gradOutput: floats, self: =gradOutput @gradOutput, out: =gradOutput",
    lambda grad, x: grad * np.where(abs(x) <= 3, x / 3 + 0.5, x > 0),
)
each(
    "HardswishBackwardV2",
    "gradOutput: floats, self: =gradOutput @gradOutput, out: =gradOutput",
    lambda grad, x: grad * np.where(abs(x) < 3, x / 3 + 0.5, x > 0),
)
each(
    "HardtanhBackward",
    "gradOutput: floats, self: =gradOutput @gradOutput, min: Scalar, max: Scalar, out: =gradOutput",
    lambda grad, x, low, high: np.where((x <= low) | (x >= high), 0, grad),
)


@each(
    "LeakyReluBackward",
    "gradOutput: floats f64, self: ~gradOutput, negativeSlope: Number, selfIsResult: bool, out: ~gradOutput",
)
def leaky_relu(grad: Array, x: Array, slope: float, is_result: bool) -> Array:
    require(slope >= 0 or not is_result, "With selfIsResult, negativeSlope must not be negative.")
    return np.where(x > 0, grad, grad * slope)


@each("SiluBackward", "gradOutput: floats, self: =gradOutput, out gradInput: =gradOutput")
@each(
    "SwishBackward",
    "gradOutput: floats, self: =gradOutput @gradOutput, betaOptional?: Number, out gradInput: =gradOutput",
)
def swish(grad: Array, x: Array, beta: float | None = None) -> Array:
    x = x if beta is None else beta * x
    return grad * sigmoid(x) * (1 + x * sigmoid(-x))


each(
    "FastGeluBackward",
    "gradOutput: floats, self: =gradOutput @gradOutput %gradOutput, out gradInput: =gradOutput %gradOutput",
    lambda grad, x: swish(grad, x, forward.FAST_GELU_SLOPE),
)


@each("GeluBackward", "gradOutput: floats, self: floats, const out gradInput: floats")
@each("GeluBackwardV2", "gradOutput: floats, self: floats, mutable approximate: str, out gradInput: floats")
def gelu(grad: Array, x: Array, approximate: str = "tanh") -> Array:
    share = forward.normal_share(x, approximate)
    if forward.is_tanh(approximate):
        density = share * (1 - share) * 2 * forward.GELU_SCALE * (1 + 3 * forward.GELU_CUBIC * x * x)
    else:
        density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return grad * (share + x * density)


@each(
    "EluBackward",
    "gradOutput: floats, alpha: Number, scale: Number, inputScale: Number, isResult: bool, "
    "selfOrResult: =gradOutput @gradOutput, out gradInput: floats",
)
def elu(grad: Array, alpha: float, scale: float, input_scale: float, is_result: bool, x: Array) -> Array:
    require(alpha >= 0 or not is_result, "With isResult, alpha must not be negative.")
    below = x + alpha * scale if is_result else alpha * scale * np.exp(x * input_scale)
    return grad * np.where(x > 0, scale, input_scale * below)


@each(
    "SeluBackward", "gradOutput: floats i8 i32, result: =gradOutput @gradOutput, out gradInput: =gradOutput"
)
def selu(grad: Array, y: Array) -> Array:
    return elu(grad, forward.SELU_ALPHA, forward.SELU_SCALE, 1, True, y).astype(grad.dtype)


@each("MishBackward", "gradOutput: floats, self: floats, out gradInput: floats")
def mish(grad: Array, x: Array) -> Array:
    gate = np.tanh(forward.softplus(x))
    return grad * (gate + x * sigmoid(x) * (1 - gate * gate))


@each(
    "SoftplusBackward",
    "gradOutput: floats f64, self: reals bool @gradOutput, beta: Number, threshold: Number, "
    "out gradInput: ~gradOutput",
)
def softplus(grad: Array, x: Array, beta: float, threshold: float) -> Array:
    return np.where(x * beta > threshold, grad, grad * sigmoid(x * beta))


@each("LogitGrad", "x: floats, dy: =x @x, eps: double, const out: =x")
def logit(x: Array, grad: Array, eps: float) -> Array:
    low = max(eps, 0)
    return np.where((x < low) | (x > 1 - low), np.nan if eps < 0 else 0, grad / (x * (1 - x)))


@combines("SoftmaxBackward", "gradOutput: floats, output: =gradOutput @gradOutput, dim: int64_t, out: floats")
def softmax(grad: Array, y: Array, dim: int) -> Array:
    return y * (grad - (grad * y).sum(axes_of([dim], y), keepdims=True))


@combines(
    "LogSoftmaxBackward",
    "gradOutput: floats, output: =gradOutput @gradOutput, dim: int64_t, out: floats",
    header="logsoftmax_backward",
)
def log_softmax(grad: Array, y: Array, dim: int) -> Array:
    return grad - np.exp(y) * grad.sum(axes_of([dim], y), keepdims=True)


@combines("GluBackward", "in gradOut: floats f64, self: =gradOut, dim: int64_t, const out: =self")
def glu(grad: Array, x: Array, dim: int) -> Array:
    left, right = halves(x, dim)
    require_shape("gradOut", grad, left.shape)
    return np.concatenate([grad * sigmoid(right), grad * left * sigmoid(right) * sigmoid(-right)], dim)


@combines("SwiGluGrad", "yGrad: floats, x: floats, dim: int64_t, const out: =yGrad")
def swiglu(grad: Array, x: Array, dim: int) -> Array:
    left, right = halves(x, dim)
    require_shape("yGrad", grad, left.shape)
    return np.concatenate([swish(grad * right, left), grad * forward.swish(left)], dim)


@combines(
    "PreluBackward",
    "gradOutput: floats, self: =gradOutput, weight: =gradOutput, out gradInput: =self, "
    "out gradWeight: =weight",
)
def prelu(grad: Array, x: Array, weight: Array) -> tuple[Array, Array]:
    slope = forward.per_channel(weight, x)
    others = tuple(axis for axis in range(x.ndim) if axis != 1 or weight.size == 1)
    return np.where(x > 0, grad, grad * slope), (grad * np.minimum(x, 0)).sum(others).reshape(weight.shape)
