"""Normalisation of layers, groups and batches."""

from __future__ import annotations

from typing import Any

import numpy as np

from jumar.acl.abi.enums import DataType, Format
from jumar.acl.abi.status import Status, null_error
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.families.activations import swish
from jumar.acl.operators.families.reductions import average, moments, total
from jumar.acl.operators.shapes import channels_first, require, require_shape
from jumar.acl.operators.table import Tensors, combines

Axes = tuple[int, ...]
Triple = tuple[Array, Array, Array]


def _trailing(x: Array, shape: tuple[int, ...] | list[int], name: str) -> Axes:
    """The last axes of x, which must have this shape."""
    fits = 0 < len(shape) <= x.ndim and x.shape[x.ndim - len(shape) :] == tuple(shape)
    require(fits, f"{name} is {list(shape)}, which is not the end of the shape {list(x.shape)}.")
    return tuple(range(x.ndim - len(shape), x.ndim))


def _leading(x: Array, axes: Axes) -> Axes:
    return tuple(axis for axis in range(x.ndim) if axis not in axes)


def _own_type_or_float(tensors: Tensors) -> None:
    """The weight must have the input's type, or be f32."""
    (x,), weights, *_ = tensors.values()
    for weight in weights:
        fits = weight.dtype in (x.dtype, DataType.FLOAT)
        require(fits, f"{weight.name} is {weight.dtype.c_name}, but must be {x.dtype.c_name} or ACL_FLOAT.")


def _affine(x: Array, weight: Array | None, bias: Array | None) -> Array:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _standardised(x: Array, axes: Axes, eps: float) -> Triple:
    """x with a mean of 0 and a variance of 1, its mean, and the reciprocal of its deviation."""
    mean = average(x, axes, True)
    rstd = 1 / np.sqrt(average((x - mean) ** 2, axes, True) + eps)
    return (x - mean) * rstd, mean, rstd


@combines(
    "RmsNorm",
    "x: floats, gamma: floats, epsilon: double, const yOut: =x, const rstdOut: f32 @flat",
    tiled=True,
)
def rms_norm(x: Array, gamma: Array, eps: float) -> tuple[Array, Array]:
    rstd = 1 / np.sqrt(average(x * x, _trailing(x, gamma.shape, "The shape of gamma"), True) + eps)
    return x * rstd * gamma, rstd


combines(
    "GemmaRmsNorm",
    "x: floats, gamma: =x, epsilon: double, const yOut: =x, const rstdOut: f32",
    lambda x, gamma, eps: rms_norm(x, 1 + gamma, eps),
    tiled=True,
)


@combines(
    "AddRmsNorm",
    "x1: floats, x2: =x1 @x1, gamma: =x1, epsilon: double, yOut: =x1, rstdOut?: f32 @flat, xOut?: =x1",
)
def add_rms_norm(first: Array, second: Array, gamma: Array, eps: float) -> Triple:
    return *rms_norm(first + second, gamma, eps), first + second


@combines(
    "InplaceAddRmsNorm",
    "x1Ref: floats, x2Ref: =x1Ref @x1Ref, gamma: floats, epsilon: double, const rstdOut: f32",
)
def add_rms_norm_in_place(first: Array, second: Array, gamma: Array, eps: float) -> Triple:
    y, rstd, x = add_rms_norm(first, second, gamma, eps)
    return y, x, rstd


@combines(
    "AddRmsNormCast",
    "x1: f16 bf16, x2: =x1 @x1, gamma: =x1, epsilon: double, const y1Out: f32, const y2Out: =x1, "
    "const rstdOut: f32, const xOut: =x1",
    tiled=True,
)
def add_rms_norm_twice(first: Array, second: Array, gamma: Array, eps: float) -> tuple[Array, ...]:
    y, rstd, x = add_rms_norm(first, second, gamma, eps)
    return y, y, rstd, x


@combines(
    "RmsNormGrad",
    "dy: floats @2-8, x: floats @dy, rstd: f32, gamma: floats @0-7, const dxOut: =dy, const dgammaOut: f32",
    tiled=True,
)
def rms_norm_backward(grad: Array, x: Array, rstd: Array, gamma: Array) -> tuple[Array, Array]:
    axes = _trailing(x, gamma.shape, "The shape of gamma")
    rstd = rstd.reshape(x.shape[: axes[0]] + (1,) * len(axes))
    unit, scaled = x * rstd, grad * gamma
    return rstd * (scaled - unit * average(scaled * unit, axes, True)), total(grad * unit, _leading(x, axes))


@combines(
    "LayerNorm",
    "input: floats, normalizedShape: IntArray, weightOptional?: floats, biasOptional?: =weightOptional, "
    "eps: double, out: =input, meanOutOptional?: floats @flat, rstdOutOptional?: floats @flat",
    check=_own_type_or_float,
)
@combines(
    "LayerNormWithImplMode",
    "input: floats, normalizedShape: IntArray, weightOptional?: floats, biasOptional?: =weightOptional, "
    "eps: double, out: =input, meanOutOptional?: floats @flat, rstdOutOptional?: floats @flat, "
    "implMode: int32_t",
    header="layer_norm",
    check=_own_type_or_float,
)
def layer_norm(
    x: Array, shape: list[int], weight: Array | None, bias: Array | None, eps: float, mode: int = 0
) -> Triple:
    require_shape("The weight", weight, shape)
    require_shape("The bias", bias, shape)
    unit, mean, rstd = _standardised(x, _trailing(x, shape, "normalizedShape"), eps)
    return _affine(unit, weight, bias), mean, rstd


@combines(
    "AddLayerNorm",
    "x1: floats, x2: floats @x1, gamma: floats, beta: floats, biasOptional?: floats, epsilon: double, "
    "additionalOutput: bool, const yOut: =x1, const meanOut: f32, const rstdOut: f32, const xOut: =x1",
    tiled=True,
)
def add_layer_norm(
    first: Array, second: Array, gamma: Array, beta: Array, bias: Array | None, eps: float, gives_sum: bool
) -> tuple[Array | None, ...]:
    x = _affine(first + second, None, bias)
    return *layer_norm(x, list(gamma.shape), gamma, beta, eps), x if gives_sum else None


@combines(
    "DeepNorm",
    "x: floats @2-8, gx: =x @x, beta: =x @0-7, gamma: =x @0-7, alpha: double, epsilon: double, "
    "const meanOut: f32, const rstdOut: f32, const yOut: =x",
)
def deep_norm(x: Array, other: Array, beta: Array, gamma: Array, alpha: float, eps: float) -> Triple:
    y, mean, rstd = layer_norm(alpha * x + other, list(gamma.shape), gamma, beta, eps)
    return mean, rstd, y


def _standardised_backward(grad: Array, unit: Array, rstd: Array, axes: Axes) -> Array:
    return rstd * (grad - average(grad, axes, True) - unit * average(grad * unit, axes, True))


def wanted(mask: list[bool], *results: Array) -> tuple[Array | None, ...]:
    require(len(mask) == len(results), f"outputMask has {len(mask)} values; it must have {len(results)}.")
    return tuple(result if chosen else None for chosen, result in zip(mask, results, strict=True))


@combines(
    "LayerNormBackward",
    "in gradOut: floats, input: =gradOut @gradOut, normalizedShape: IntArray, mean: floats, "
    "rstd: =mean @mean, weightOptional?: floats, biasOptional?: floats, outputMask: BoolArray, "
    "gradInputOut?: floats, gradWeightOut?: floats, gradBiasOut?: floats",
)
def layer_norm_backward(
    grad: Array,
    x: Array,
    shape: list[int],
    mean: Array,
    rstd: Array,
    weight: Array | None,
    bias: Array | None,
    mask: list[bool],
) -> tuple[Array | None, ...]:
    axes = _trailing(x, shape, "normalizedShape")
    mean, rstd = (moment.reshape(x.shape[: axes[0]] + (1,) * len(axes)) for moment in (mean, rstd))
    unit, rows = (x - mean) * rstd, _leading(x, axes)
    of_input = _standardised_backward(_affine(grad, weight, None), unit, rstd, axes)
    return wanted(mask, of_input, total(grad * unit, rows), total(grad, rows))


def _by_channel(x: Array, *vectors: Array | None) -> list[Array | None]:
    for vector in vectors:
        require_shape("A tensor of one value per channel", vector, x.shape[1:2])
    return [None if vector is None else vector.reshape(-1, *[1] * (x.ndim - 2)) for vector in vectors]


def _group_norm(x: Array, gamma: Array | None, beta: Array | None, groups: int, eps: float) -> Triple:
    require(groups > 0 and x.shape[1] % groups == 0, f"{x.shape[1]} channels do not make {groups} groups.")
    grouped = x.reshape(len(x), groups, x.shape[1] // groups, *x.shape[2:])
    unit, mean, rstd = _standardised(grouped, tuple(range(2, grouped.ndim)), eps)
    y = _affine(unit.reshape(x.shape), *_by_channel(x, gamma, beta))
    return y, mean.reshape(len(x), groups), rstd.reshape(len(x), groups)


@combines(
    "GroupNorm",
    "self: floats @2-8, gamma?: =self @1, beta?: =self @1, N: int64_t, C: int64_t, HxW: int64_t, "
    "group: int64_t, eps: double, out: =self %self, meanOut: =self, rstdOut: =self",
    check=channels_first,
)
def group_norm(
    x: Array, gamma: Array | None, beta: Array | None, n: int, c: int, rest: int, groups: int, eps: float
) -> Triple:
    fits = x.shape[:2] == (n, c) and x.size == n * c * rest
    require(fits, f"N, C and HxW are {n}, {c} and {rest}, but the shape is {list(x.shape)}.")
    return _group_norm(x, gamma, beta, groups, eps)


@combines(
    "GroupNormSilu",
    "self: floats @2-8 %ND|NCL|NCHW|NCDHW|NC, gamma?: floats @1, beta?: =gamma @1, group: int64_t, "
    "eps: double, out: =self, meanOut: floats, rstdOut: floats",
    check=_own_type_or_float,
)
@combines(
    "GroupNormSiluV2",
    "self: floats @2-8 %ND|NCL|NCHW|NCDHW|NC, gamma?: floats @1, beta?: =gamma @1, group: int64_t, "
    "eps: double, activateSilu: bool, out: =self, meanOut: floats, rstdOut: floats",
    header="group_norm_silu",
    check=_own_type_or_float,
)
def group_norm_silu(
    x: Array, gamma: Array | None, beta: Array | None, groups: int, eps: float, activates: bool = True
) -> Triple:
    y, mean, rstd = _group_norm(x, gamma, beta, groups, eps)
    return swish(y) if activates else y, mean, rstd


@combines(
    "GroupNormSwish",
    "x: floats @2-8, gamma: floats @1, beta: =gamma @1, numGroups: int64_t, "
    "mutable dataFormatOptional?: str, eps: double, activateSwish: bool, swishScale: double, "
    "const yOut: =x, const meanOut: =gamma, const rstdOut: =gamma",
    check=_own_type_or_float,
    tiled=True,
)
def group_norm_swish(
    x: Array,
    gamma: Array,
    beta: Array,
    groups: int,
    layout: str | None,
    eps: float,
    activates: bool,
    slope: float,
) -> Triple:
    require(layout in (None, "NCHW"), f"dataFormatOptional is {layout!r}; Jumar implements only NCHW.")
    y, mean, rstd = _group_norm(x, gamma, beta, groups, eps)
    return swish(y, slope) if activates else y, mean, rstd


@combines(
    "GroupNormBackward",
    "in gradOut: floats, input: =gradOut, mean: floats, rstd: =mean, gamma?: =mean, N: int64_t, C: int64_t, "
    "HxW: int64_t, group: int64_t, outputMask: BoolArray, out gradInput?: =gradOut, "
    "gradGammaOut?: =mean @flat, gradBetaOut?: =mean @flat",
    check=channels_first,
)
def group_norm_backward(
    grad: Array, x: Array, mean: Array, rstd: Array, gamma: Array | None, *settings: Any
) -> tuple[Array | None, ...]:
    n, c, rest, groups, mask = settings
    require(groups > 0 and c % groups == 0, f"{c} channels do not make {groups} groups.")
    shape = n, groups, c // groups, rest
    grad, mean, rstd = grad.reshape(shape), mean.reshape(n, groups, 1, 1), rstd.reshape(n, groups, 1, 1)
    unit, scaled = (
        (x.reshape(shape) - mean) * rstd,
        grad if gamma is None else grad * gamma.reshape(groups, -1, 1),
    )
    of_gamma, of_beta = (total(terms, (0, 3)).reshape(c) for terms in (grad * unit, grad))
    return wanted(
        mask, _standardised_backward(scaled, unit, rstd, (2, 3)).reshape(x.shape), of_gamma, of_beta
    )


@combines(
    "BatchNormStats", "input: floats @2-8, eps: double, out mean: f32, out invstd: f32", check=channels_first
)
def batch_moments(x: Array, eps: float) -> tuple[Array, Array]:
    _, mean, rstd = _standardised(x, _leading(x, (1,)), eps)
    return mean.reshape(-1), rstd.reshape(-1)


@combines(
    "BatchNormElemt",
    "input: floats @2-8, weight?: floats @1, bias?: floats @1, mutable mean: floats @1, "
    "mutable invstd: floats @1, eps: double, out output: =input %input",
    check=channels_first,
    null_status=Status.ACLNN_ERR_PARAM_INVALID,
)
def batch_apply(
    x: Array, weight: Array | None, bias: Array | None, mean: Array, rstd: Array, eps: float
) -> Array:
    shift, scale, weight, bias = _by_channel(x, -mean, rstd, weight, bias)
    return _affine(_affine(_affine(x, None, shift), scale, None), weight, bias)


def _batch_format(tensors: Tensors) -> None:
    """An input of five dimensions must be in NCDHW. Jumar does not implement channels last."""
    channels_first(tensors)
    (x,) = tensors["input"]
    require(len(x.shape) != 5 or x.format is Format.NCDHW, f"input is in {x.format.c_name}, not NCDHW.")


@combines(
    "BatchNorm",
    "input: floats @2-8, weight?: floats @1, bias?: floats @1, inout runningMean?: floats @1, "
    "inout runningVar?: floats @1, training: bool, momentum: double, eps: double, "
    "out output: =input %input, out saveMean?: floats, out saveInvstd?: floats",
    check=_batch_format,
)
def batch_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    mean: Array | None,
    variance: Array | None,
    training: bool,
    momentum: float,
    eps: float,
    *,
    saveMean: TensorInfo | None,
    saveInvstd: TensorInfo | None,
) -> tuple[Array | None, ...]:
    """Training needs saveMean and saveInvstd, and moves the running statistics towards the batch's."""
    mean = np.zeros(x.shape[1], np.float32) if mean is None else mean
    variance = np.ones(x.shape[1], np.float32) if variance is None else variance
    if not training:
        return None, None, batch_apply(x, weight, bias, mean, 1 / np.sqrt(variance + eps), eps), None, None
    if not saveMean or not saveInvstd:
        raise null_error("In training, saveMean or saveInvstd")
    own_mean, own_rstd = batch_moments(x, eps)
    own_variance = moments(x, [0, *range(2, x.ndim)], x.size > x.shape[1], False)[0]
    moved = (old + momentum * (new - old) for old, new in ((mean, own_mean), (variance, own_variance)))
    return *moved, batch_apply(x, weight, bias, own_mean, own_rstd, eps), own_mean, own_rstd


@combines(
    "BatchNormElemtBackward",
    "in gradOut: floats, input: floats @gradOut, mean: floats @1, invstd: floats @1, weight?: floats @1, "
    "sumDy: floats @1, sumDyXmu: floats @1, mutable counter: floats i32, out gradInput: floats",
    check=channels_first,
)
def batch_apply_backward(
    grad: Array,
    x: Array,
    mean: Array,
    rstd: Array,
    weight: Array | None,
    sums: Array,
    products: Array,
    counts: Array,
) -> Array:
    count = float(counts.sum())
    spread = batch_apply(x, None, sums / count, mean, rstd * rstd * products / count, 0)
    return batch_apply(grad - spread, weight, None, np.zeros_like(mean), rstd, 0)


@combines(
    "BatchNormBackward",
    "in gradOut: floats @2-8, input: =gradOut @gradOut %gradOut, weight?: floats @1, "
    "runningMean?: floats @1, runningVar?: floats @1, saveMean?: floats @1, saveInvstd?: floats @1, "
    "training: bool, eps: double, outputMask: BoolArray, out gradInput?: =gradOut %gradOut, "
    "out gradWeight?: floats, out gradBias?: floats",
    check=_batch_format,
)
def batch_norm_backward(grad: Array, x: Array, weight: Array | None, *rest: Any) -> tuple[Array | None, ...]:
    """It needs the saved statistics in training, and the running ones otherwise."""
    *statistics, training, eps, mask = rest
    mean, spread = statistics[2:] if training else statistics[:2]
    if mean is None or spread is None:
        raise null_error("A mean or deviation")
    rstd, axes = spread if training else 1 / np.sqrt(spread + eps), _leading(x, (1,))
    unit = batch_apply(x, None, None, mean, rstd, eps)
    of_unit = _standardised_backward(grad, unit, np.ones((), x.dtype), axes) if training else grad
    of_input = batch_apply(of_unit, weight, None, np.zeros_like(mean), rstd, eps)
    return wanted(mask, of_input, total(grad * unit, axes), total(grad, axes))
