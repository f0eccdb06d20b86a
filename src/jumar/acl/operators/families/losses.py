"""Losses and their backward passes. `reduction` is 0 for none, 1 for the mean and 2 for the sum."""

from __future__ import annotations

import numpy as np

from jumar.acl.descriptors.views import Array
from jumar.acl.operators.families.activations import log_sigmoid, log_softmax, sigmoid, softplus
from jumar.acl.operators.families.functions import x_log_y
from jumar.acl.operators.families.indexing import in_range
from jumar.acl.operators.shapes import require, require_shape
from jumar.acl.operators.table import INNER_NULL, combines

_NONE, _MEAN, _BATCH_MEAN = 0, 1, 3
_LEAST_LOG, _LEAST_VARIANCE = -100, 1e-12


def _share(reduction: int, count: float) -> float:
    """What each of `count` terms is multiplied by."""
    require(reduction in range(3), f"reduction is {reduction}; it must be 0, 1 or 2.")
    return np.divide(1, count).item() if reduction == _MEAN else 1


def _reduced(terms: Array, reduction: int) -> Array:
    share = _share(reduction, terms.size)
    return terms if reduction == _NONE else (terms.sum(dtype=np.float64) * share).astype(terms.dtype)


def _spread(grad: Array, slopes: Array, reduction: int) -> Array:
    return grad * slopes * _share(reduction, slopes.size)


def _weighted(terms: Array, weight: Array | None) -> Array:
    return terms if weight is None else terms * weight


combines(
    "L1Loss",
    "self: floats i64, target: ~self, reduction: int64_t, out: ~self",
    lambda x, target, reduction: _reduced(abs(x - target), reduction),
)
combines(
    "L1LossBackward",
    "gradOutput: floats, self: floats, target: floats, reduction: int64_t, out gradInput: floats",
    lambda grad, x, target, reduction: _spread(grad, np.sign(x - target), reduction),
)
combines(
    "MseLossBackward",
    "gradOutput: floats, self: =gradOutput, target: =self, reduction: int64_t, out: floats",
    lambda grad, x, target, reduction: _spread(grad, 2 * (x - target), reduction),
)
combines(
    "SoftMarginLoss",
    "self: floats, target: floats, reduction: int64_t, out: floats",
    lambda x, target, reduction: _reduced(softplus(-x * target), reduction),
)
combines(
    "SoftMarginLossBackward",
    "gradOutput: floats, self: floats, target: floats, reduction: int64_t, out: floats",
    lambda grad, x, target, reduction: _spread(grad, -target * sigmoid(-x * target), reduction),
)


@combines("MseLoss", "self: floats, target: floats, reduction: int64_t, out: floats")
def squared_error(x: Array, target: Array, reduction: int) -> Array:
    return _reduced((x - target) ** 2, reduction)


@combines("MseLossOut", "self: floats, target: floats, reduction: int64_t, out: floats")
def squared_error_of_rows(x: Array, target: Array, reduction: int) -> Array:
    """It reduces only the first axis."""
    terms = (x - target) ** 2
    return terms if reduction == _NONE else terms.sum(0) * _share(reduction, len(np.atleast_1d(terms)))


@combines("SmoothL1Loss", "self: floats, target: floats, reduction: int64_t, beta: float, out result: floats")
def smooth_l1(x: Array, target: Array, reduction: int, beta: float) -> Array:
    require(beta >= 0, f"beta is {beta}; it must not be negative.")
    gap = abs(x - target)
    return _reduced(np.where(gap < beta, gap * gap / (2 * beta), gap - beta / 2), reduction)


@combines(
    "SmoothL1LossBackward",
    "in gradOut: floats, self: floats, target: floats, reduction: int64_t, beta: float, "
    "out gradInput: floats",
)
def smooth_l1_backward(grad: Array, x: Array, target: Array, reduction: int, beta: float) -> Array:
    gap = x - target
    return _spread(grad, np.where(abs(gap) < beta, gap / beta, np.sign(gap)), reduction)


@combines("KlDiv", "self: floats, target: floats, reduction: int64_t, logTarget: bool, out: floats")
def divergence(x: Array, target: Array, reduction: int, is_log: bool) -> Array:
    """A reduction of 3 is the sum over the batch's size."""
    terms = np.exp(target) * (target - x) if is_log else x_log_y(target, target) - target * x
    return (
        _reduced(terms, 2) / len(np.atleast_1d(x)) if reduction == _BATCH_MEAN else _reduced(terms, reduction)
    )


@combines(
    "KlDivBackward",
    "gradOutput: floats, self: floats, target: floats, reduction: int64_t, logTarget: bool, out: floats",
)
def divergence_backward(grad: Array, x: Array, target: Array, reduction: int, is_log: bool) -> Array:
    slopes = np.broadcast_to(-np.exp(target) if is_log else -target, x.shape)
    return (
        grad * slopes / len(np.atleast_1d(x))
        if reduction == _BATCH_MEAN
        else _spread(grad, slopes, reduction)
    )


@combines(
    "BinaryCrossEntropy",
    "self: floats, target: =self @self, weight?: =self, reduction: int64_t, out: =self",
    null_status=INNER_NULL,
)
def binary_entropy(x: Array, target: Array, weight: Array | None, reduction: int) -> Array:
    hit, miss = np.maximum(np.log(x), _LEAST_LOG), np.maximum(np.log1p(-x), _LEAST_LOG)
    return _reduced(_weighted(-target * hit - (1 - target) * miss, weight), reduction)


@combines(
    "BinaryCrossEntropyBackward",
    "gradOutput: floats, self: floats, target: floats %self, weightOptional?: floats %self, "
    "reduction: int64_t, out: floats",
)
def binary_entropy_backward(
    grad: Array, x: Array, target: Array, weight: Array | None, reduction: int
) -> Array:
    return _spread(
        grad, _weighted((x - target) / np.maximum(x * (1 - x), _LEAST_VARIANCE), weight), reduction
    )


@combines(
    "BinaryCrossEntropyWithLogits",
    "self: floats, target: =self @self, weightOptional?: =self, posWeightOptional?: =self, "
    "reduction: int64_t, out: =target",
)
def logit_entropy(
    x: Array, target: Array, weight: Array | None, positive: Array | None, reduction: int
) -> Array:
    terms = -_weighted(target, positive) * log_sigmoid(x) - (1 - target) * log_sigmoid(-x)
    return _reduced(_weighted(terms, weight), reduction)


@combines(
    "BinaryCrossEntropyWithLogitsBackward",
    "gradOutput: floats, self: floats, target: floats @self %self, weightOptional?: floats, "
    "posWeightOptional?: floats, reduction: int64_t, out: =target %self",
)
def logit_entropy_backward(
    grad: Array, x: Array, target: Array, weight: Array | None, positive: Array | None, reduction: int
) -> Array:
    slopes = (1 - target) * sigmoid(x) - _weighted(target, positive) * sigmoid(-x)
    return _spread(grad, _weighted(slopes, weight), reduction)


def _chosen(x: Array, target: Array, weight: Array, ignored: int) -> tuple[Array, Array, Array]:
    """The scores with the classes last, where each target's class lies in them, and its weight."""
    scores = np.moveaxis(x, min(1, x.ndim - 1), -1)
    require_shape("target", target, scores.shape[:-1], scores.shape[:-1] or (1,))
    require_shape("weight", weight, scores.shape[-1:])
    target = target.reshape(scores.shape[:-1]).astype(np.int64)
    classes = in_range(np.where(target == ignored, 0, target), len(weight))
    return scores, classes[..., None], np.where(target == ignored, 0, weight[classes])


@combines(
    "NLLLoss",
    "self: floats @1-2, index target: u8 i32 i64, weight: =self, reduction: int64_t, ignoreIndex: int64_t, "
    "out: floats, totalWeightOut: floats",
    header="nll_loss",
)
@combines(
    "NLLLoss2d",
    "self: floats @4, index target: u8 i32 i64 @3, weight: =self, reduction: int64_t, "
    "ignoreIndex: int64_t, out: floats, totalWeightOut: floats",
    header="nll_loss2d",
)
def likelihood(x: Array, target: Array, weight: Array, reduction: int, ignored: int) -> tuple[Array, Array]:
    scores, classes, weights = _chosen(x, target, weight, ignored)
    terms = np.where(weights == 0, 0, -weights * np.take_along_axis(scores, classes, -1)[..., 0])
    share = _share(reduction, weights.sum())
    return terms if reduction == _NONE else terms.sum() * share, weights.sum()


@combines(
    "NLLLossBackward",
    "gradOutput: floats, self: =gradOutput @1-2, index target: u8 i32 i64, weight: =self, "
    "reduction: int64_t, ignoreIndex: int64_t, totalWeight: =weight, out: =self",
    header="nll_loss_backward",
)
@combines(
    "NLLLoss2dBackward",
    "gradOutput: floats, self: =gradOutput @4, index target: u8 i32 i64 @3, weight: =self, "
    "reduction: int64_t, ignoreIndex: int64_t, mutable totalWeight: =weight, out: =self",
    header="nll_loss2d_backward",
)
def likelihood_backward(
    grad: Array, x: Array, target: Array, weight: Array, reduction: int, ignored: int, weight_sum: Array
) -> Array:
    scores, classes, weights = _chosen(x, target, weight, ignored)
    grad = grad.reshape(weights.shape if reduction == _NONE else ())
    slopes = np.where(weights == 0, 0, -weights * grad * _share(reduction, weight_sum.flat[0]))
    result = np.zeros(scores.shape, x.dtype)
    np.put_along_axis(result, classes, slopes[..., None], -1)
    return np.moveaxis(result, -1, min(1, x.ndim - 1))


@combines(
    "SoftmaxCrossEntropyWithLogits",
    "features: floats @2, mutable labels: =features @2, out loss: =features, out backprop: =features",
)
def softmax_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    logs = log_softmax(logits, -1)
    return -(labels * logs).sum(-1), np.exp(logs) - labels


@combines(
    "CrossEntropyLoss",
    "input: floats @2, index target: i32 i64 @1, weightOptional?: f32 @1, mutable reductionOptional?: str, "
    "ignoreIndex: int64_t, labelSmoothing: double, lseSquareScaleForZloss: double, returnZloss: bool, "
    "const lossOut: =input, const logProbOut: =input, const zlossOut: =input, const lseForZlossOut: =input",
    tiled=True,
)
def cross_entropy(
    x: Array,
    target: Array,
    weight: Array | None,
    name: str | None,
    ignored: int,
    smoothing: float,
    *zloss: float,
) -> tuple[Array | None, ...]:
    """The reduction is none, mean or sum. As in the real operator, the settings of zloss do nothing."""
    names = ["none", "mean", "sum"]
    require(name in (*names, None), f"reductionOptional is {name!r}; it must be none, mean or sum.")
    require(0 <= smoothing <= 1, f"labelSmoothing is {smoothing}; it must be 0 to 1.")
    logs, weight = log_softmax(x, 1), np.ones(x.shape[1], x.dtype) if weight is None else weight
    terms, count = likelihood(logs, target, weight, _NONE, ignored)
    if smoothing:
        terms = (1 - smoothing) * terms - smoothing * np.where(target == ignored, 0, (logs * weight).mean(1))
    reduction = names.index(name or "mean")
    return terms if reduction == _NONE else terms.sum() * _share(reduction, float(count)), logs, None, None
