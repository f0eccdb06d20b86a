"""Norms, activations and products that are fused with what follows them, and the filter for sampling."""

from __future__ import annotations

from math import prod

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.abi.status import AclError, Status, null_error
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.families.activations import gelu, halves, relu, softmax, swish
from jumar.acl.operators.families.norms import add_rms_norm, layer_norm
from jumar.acl.operators.families.products import matmul
from jumar.acl.operators.families.quantisation import dynamic_quantize, quantised
from jumar.acl.operators.promotion import widen
from jumar.acl.operators.shapes import axis_of, require, require_shape
from jumar.acl.operators.table import combines, multiplies

_USE_HF32, _WIDEST_GATE = 3, 5120


@combines(
    "AddRmsNormQuant",
    "x1: floats @1-8, x2: =x1 @x1, gamma: =x1, scales1: floats @gamma, scales2Optional?: =scales1 @gamma, "
    "zeroPoints1Optional?: floats i32 @gamma, zeroPoints2Optional?: =zeroPoints1Optional @gamma, "
    "axis: int64_t, epsilon: double, divMode: bool, y1Out: i8 fp8 hif8, y2Out: =y1Out, xOut: =x1",
)
def add_norm_quantize(
    first: Array,
    second: Array,
    gamma: Array,
    scale: Array,
    other_scale: Array | None,
    zero: Array | None,
    other_zero: Array | None,
    axis: int,
    eps: float,
    divides: bool,
    *,
    y1Out: TensorInfo,
) -> tuple[Array | None, ...]:
    """Without scales2Optional, it does not write y2Out."""
    y, _, x = add_rms_norm(first, second, gamma, eps)

    def rounded(scale: Array, zero: Array | None) -> Array:
        return quantised((y / scale if divides else y * scale) + (0 if zero is None else zero), y1Out)

    return rounded(scale, zero), None if other_scale is None else rounded(other_scale, other_zero), x


@combines(
    "AddRmsNormDynamicQuant",
    "x1: f16 bf16 @2-8, x2: =x1 @x1, gamma: =x1 @1, smoothScale1Optional?: =x1 @gamma, "
    "smoothScale2Optional?: =x1 @gamma, epsilon: double, y1Out: i8 fp8 hif8 @flat, y2Out: =y1Out @flat, "
    "xOut: =x1, scale1Out: f32 @flat, scale2Out: f32 @flat",
)
def add_norm_dynamic_quantize(
    first: Array,
    second: Array,
    gamma: Array,
    smoothing: Array | None,
    other_smoothing: Array | None,
    eps: float,
    *,
    y1Out: TensorInfo,
) -> tuple[Array | None, ...]:
    """The second smoothing needs the first. Without it, y2Out and scale2Out are not written."""
    y, _, x = add_rms_norm(first, second, gamma, eps)
    codes, scale = dynamic_quantize(y, smoothing, yOut=y1Out)
    if other_smoothing is None:
        return codes, None, x, scale, None
    require(smoothing is not None, "smoothScale2Optional needs smoothScale1Optional.")
    other_codes, other_scale = dynamic_quantize(y, other_smoothing, yOut=y1Out)
    return codes, other_codes, x, scale, other_scale


@combines("Modulate", "self: floats @3, scaleOptional?: =self @2-3, shiftOptional?: =self @2-3, out: =self")
def modulate(x: Array, scale: Array | None, shift: Array | None) -> Array:
    """x (1 + scale) + shift, with one scale and shift for each sequence."""
    shape = (*x.shape[:-2], 1, x.shape[-1])
    for vector in (scale, shift):
        require_shape("A scale or shift", vector, shape, shape[:-2] + shape[-1:])
    x = x if scale is None else x * (1 + scale.reshape(shape))
    return x if shift is None else x + shift.reshape(shape)


@combines(
    "AdaLayerNormV2",
    "x: floats @2-8, scale: =x, shift: =x, weightOptional?: floats @1, biasOptional?: =weightOptional @1, "
    "epsilon: double, out: =x, meanOutOptional?: =x, rstdOutOptional?: =x",
)
def modulated_norm(
    x: Array, scale: Array, shift: Array, weight: Array | None, bias: Array | None, eps: float
) -> tuple[Array, Array, Array]:
    y, mean, rstd = layer_norm(x, [x.shape[-1]], weight, bias, eps)
    return modulate(y, scale, shift), mean, rstd


def _grouped_rows(counts: Array, rows: int) -> int:
    require(counts.min(initial=0) >= 0, f"groupIndexOptional is {counts.tolist()}, with a negative count.")
    return min(int(counts.sum()), rows)


@combines(
    "ClippedSwiglu",
    "x: floats @1-8, index groupIndexOptional?: i64 @1, dim: int64_t, alpha: double, limit: double, "
    "bias: double, interleaved: bool, const inout out: =x",
    tiled=True,
)
def clipped_swiglu(
    x: Array, counts: Array | None, dim: int, alpha: float, limit: float, bias: float, pairs: bool, out: Array
) -> Array:
    """The axes from dim on are cut as one. Rows beyond the groups' counts stay as they were."""
    require(limit > 0, f"limit is {limit}; it must be positive.")
    require_shape("out", out, halves(x, dim)[0].shape)
    rows = x.reshape(prod(x.shape[: axis_of(dim, x)]), prod(x.shape[dim:]))
    rows = rows if counts is None else rows[: _grouped_rows(counts, len(rows))]
    gate, value = (rows[:, ::2], rows[:, 1::2]) if pairs else halves(rows, 1)
    y = swish(np.minimum(gate, limit), alpha) * (np.clip(value, -limit, limit) + bias)
    return np.concatenate([y.ravel(), out.ravel()[y.size :]]).reshape(out.shape)


@combines(
    "DequantSwigluQuant",
    "x: f16 bf16 i32 @2-8, weightScaleOptional?: f32 @1-2, activationScaleOptional?: f32, "
    "biasOptional?: floats i32 @1-2, quantScaleOptional?: f32 @1-2, lacking quantOffsetOptional?: any, "
    "index groupIndexOptional?: i64 @1, activateLeft: bool, mutable quantModeOptional?: str, "
    "const inout yOut: i8, const inout scaleOut: f32",
    tiled=True,
)
def dequantized_swiglu(
    x: Array,
    column_scale: Array | None,
    row_scale: Array | None,
    bias: Array | None,
    smoothing: Array | None,
    counts: Array | None,
    gates_left: bool,
    mode: str | None,
    codes: Array,
    scales: Array,
    *,
    yOut: TensorInfo,
) -> tuple[Array, Array]:
    """The mode must be dynamic. Only INT32 is dequantised, and needs weightScaleOptional. An integer bias is
    added before the scales, and any other after them. Rows beyond the groups' counts stay as they were.
    """
    require(mode == "dynamic", f"quantModeOptional is {mode!r}; a 950 has only 'dynamic'.")
    plain = all(each is None for each in (column_scale, row_scale, bias))
    fits = column_scale is not None if x.dtype == np.int32 else plain
    require(fits, "INT32 needs weightScaleOptional, and floats take no scales or bias to dequantise.")
    require(x.shape[-1] <= 2 * _WIDEST_GATE, f"The last axis of x is over {2 * _WIDEST_GATE}.")
    require_shape("yOut", codes, halves(x, -1)[0].shape)
    require_shape("scaleOut", scales, x.shape[:-1])
    require_shape("activationScaleOptional", row_scale, x.shape[:-1], (*x.shape[:-1], 1))
    counts = np.array([scales.size]) if counts is None else counts
    groups = np.searchsorted(counts.cumsum(), np.arange(_grouped_rows(counts, scales.size)), "right")

    def by_row(vectors: Array, width: int) -> Array:
        require(
            vectors.size == len(counts) * width, f"{vectors.size} values are not {len(counts)} x {width}."
        )
        return vectors.reshape(len(counts), width)[groups]

    y, width = x.reshape(scales.size, x.shape[-1])[: len(groups)], x.shape[-1]
    if column_scale is not None:
        added = np.zeros(1) if bias is None else by_row(bias, width)
        early, late = (added, 0) if added.dtype.kind == "i" else (0, added)
        factors = by_row(column_scale, width) * (
            1 if row_scale is None else row_scale.reshape(-1, 1)[: len(y)]
        )
        y = ((y + early) * factors + late).astype(np.float32)
    gate, value = halves(y, 1)[:: 1 if gates_left else -1]
    y = swish(gate) * value * (1 if smoothing is None else by_row(smoothing, width // 2))
    new, codes, scales = dynamic_quantize(y, None, yOut=yOut), codes.copy(), scales.copy()
    codes.flat[: y.size], scales.flat[: len(y)] = new
    return codes, scales


@multiplies(
    "FusedMatmul",
    "x1: floats @2-6, x2: =x1 @2-6, bias?: floats @1-2, x3?: =x1 @2-3, fusedOpType: str, "
    "cubeMathType: int8_t, const out y: floats",
)
def fused_product(
    a: Array, b: Array, bias: Array | None, other: Array | None, kind: str, math_type: int, *, y: TensorInfo
) -> Array:
    """The types are the empty one and relu (up to 6D), add and mul (3D), 16cast32, gelu_erf and gelu_tanh.
    Batches do not broadcast, f32 needs cubeMathType 3, GELU takes no bias (161001), and no operand is empty.
    """
    ranks = {"": 6, "relu": 6, "add": 3, "mul": 3, "16cast32": 2, "gelu_erf": 2, "gelu_tanh": 2}
    require(kind in ranks, f"fusedOpType is {kind!r}; it must be one of {list(ranks)}.")
    require(a.ndim <= ranks[kind] and a.shape[:-2] == b.shape[:-2], f"{kind!r} cannot take these batches.")
    fits = a.dtype != np.float32 or math_type == _USE_HF32 and ranks[kind] > 2
    require(fits, f"{kind!r} does not take ACL_FLOAT with cubeMathType {math_type}.")
    needed = DataType.FLOAT if kind == "16cast32" else DataType.of(a.dtype)
    require(y.dtype is needed, f"y is {y.dtype.c_name}, but must be {needed.c_name}.")
    if bias is not None and kind.startswith("gelu"):
        raise AclError(f"{kind!r} takes no bias.", Status.ACLNN_ERR_PARAM_NULLPTR)
    require(a.size and b.size, "x1 or x2 is empty, which Jumar does not implement here.")
    require_shape("bias", bias, b.shape[-1:], (1, b.shape[-1]))
    product = matmul(a, b, math_type) + (0 if bias is None else widen(bias))
    if kind in ("add", "mul"):
        if other is None:
            raise null_error("x3")
        require_shape("x3", other, product.shape, product.shape[-2:], (1, *product.shape[-2:]))
        return product + widen(other) if kind == "add" else product * widen(other)
    if kind.startswith("gelu"):
        return gelu(product, kind == "gelu_tanh")
    return relu(product) if kind == "relu" else product


@combines("ApplyTopKTopP", "logits: floats @2, p?: =logits @1, index k?: i32 @1, out: =logits")
def keep_likeliest(logits: Array, p: Array | None, k: Array | None) -> Array:
    """Logits below the k-th largest, and then those in the last 1 - p of the probability, become -inf."""
    for name, vector in (("p", p), ("k", k)):
        require_shape(name, vector, logits.shape[:1])
    order, count = logits.argsort(1, kind="stable"), logits.shape[1]
    rising = np.take_along_axis(logits, order, 1)
    if k is not None and count:
        least = np.take_along_axis(rising, np.where((k > 0) & (k < count), count - k, 0)[:, None], 1)
        rising[rising < least] = -np.inf
    if p is not None:
        rising[:, :-1][(softmax(rising, 1).cumsum(1) <= 1 - p[:, None])[:, :-1]] = -np.inf
    return np.take_along_axis(rising, order.argsort(1), 1)
