"""Steps of fused operators that are no aclnn operator themselves, made from the table's formulas."""

from __future__ import annotations

from typing import Any

import numpy as np

from jumar.acl.descriptors.views import Array
from jumar.acl.operators.executors import Flow
from jumar.acl.operators.families.attention import outside_band, weigh
from jumar.acl.operators.families.quantisation import dynamic_quantize, pack_scales
from jumar.acl.operators.shapes import blank
from jumar.acl.operators.table import Entry

# One sequence: the query heads that share a key head, as [head, position, width].
_SCORES = (
    "query: floats @3, key: =query @3, value: =query @3, pse?: floats @3, mask?: bool i8 u8 @3, "
    "scale: double, pseScale: double, sparseMode: int64_t, preTokens: int64_t, nextTokens: int64_t"
)


def _weights(
    query: Array, key: Array, shift: Array | None, mask: Array | None, scale: float, factor: float, *band: int
) -> tuple[Array, Array, Array]:
    hidden = outside_band(query.shape[1], key.shape[1], *band)
    hidden = hidden if mask is None else hidden | (mask != 0)
    return weigh(query * scale, key, 0.0 if shift is None else shift * factor, hidden)


def _attend(query: Array, key: Array, value: Array, *rest: Any) -> tuple[Array, ...]:
    weights, peak, total = _weights(query, key, *rest)
    return weights @ value / total, peak, total


def _attend_outline(query: Array, key: Array, value: Array, *rest: Any) -> tuple[Array, ...]:
    return tuple(blank((*query.shape[:2], width)) for width in (value.shape[2], 1, 1))


def _attend_backward(
    gradient: Array,
    y: Array,
    given_peak: Array,
    total: Array,
    query: Array,
    key: Array,
    value: Array,
    *rest: Any,
) -> tuple[Array, ...]:
    weights, peak, _ = _weights(query, key, *rest)
    weights = weights * np.where(peak == -np.inf, 0, np.exp(peak - given_peak) / total)
    by_score = weights * (gradient @ value.swapaxes(1, 2) - (gradient * y).sum(-1, keepdims=True)) * rest[2]
    shared = (by_score.swapaxes(1, 2) @ query, weights.swapaxes(1, 2) @ gradient)
    return by_score @ key, *(each.sum(0, keepdims=True) for each in shared)


ENTRIES = {
    "Attend": Entry(
        "attention",
        f"{_SCORES}, out: =query, maxOut: f32, sumOut: f32",
        _attend,
        Flow.COMBINE,
        outline=_attend_outline,
    ),
    "AttendBackward": Entry(
        "attention's backward pass",
        f"dy: floats @3, y: =dy @dy, max: f32, sum: f32, {_SCORES}, "
        "dqOut: =query, dkOut: =query, dvOut: =query",
        _attend_backward,
        Flow.COMBINE,
        outline=lambda *operands: operands[4:7],
    ),
    "QuantiseRows": Entry(
        "dynamic quantisation",
        "x: f32 @2, smooth?: f32, yOut: i8, scaleOut: f32",
        dynamic_quantize,
        Flow.COMBINE,
    ),
    "PackScales": Entry(
        "npu_trans_quant_param",
        "scale: f32, offset?: f32, round: int64_t, out: i64",
        pack_scales,
        Flow.EACH,
        raw=True,
    ),
    "Recode": Entry("npu_dtype_cast", "x: f32 hif8, out: f32 hif8", np.asarray, Flow.EACH, raw=True),
}
