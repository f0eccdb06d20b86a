"""Mixtures of experts: sorting tokens by expert, one product for each, and merging the results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from jumar.torch.fused.aclnn import aclnn
from jumar.torch.fused.layers import HALVES
from jumar.torch.fused.library import composite, kernel, require, require_shape, require_tensor
from jumar.torch.fused.steering import peek, placed, steered
from jumar.torch.numbering import NUMBERS

_PLAIN, _STATIC, _DYNAMIC, _MX_E5M2, _MX_E4M3 = range(-1, 4)
_CODES = {_STATIC: "int8", _DYNAMIC: "int8", _MX_E5M2: "float8_e5m2", _MX_E4M3: "float8_e4m3fn"}
_SUMS, _COUNTS, _PAIRS = range(3)
_MX_PAIR = 64


def _token_counts(counts: Tensor, first: int, kind: int, rows: int) -> Tensor:
    if kind != _PAIRS:
        return counts if kind == _COUNTS else counts.cumsum(0)
    used = counts.nonzero()[:, 0]
    return functional.pad(torch.stack([used + first, counts[used]], 1), (0, 0, 0, rows - len(used)))


def _quantised(
    rows: Tensor, tokens: Tensor, experts: Tensor, scale: Tensor | None, offset: Tensor | None, mode: int
) -> tuple[Tensor, Tensor | None]:
    if mode == _PLAIN:
        return rows, None if scale is None else scale[tokens]
    if mode == _STATIC:
        return torch.ops.npu.npu_quantize(rows.float(), scale, offset, torch.int8, -1, False), None
    if mode == _DYNAMIC:
        smoothed = rows.float() if scale is None else rows * (scale if len(scale) == 1 else scale[experts])
        codes, scales = torch.empty_like(rows, dtype=torch.int8), smoothed.new_empty(len(rows))
        aclnn("QuantiseRows", smoothed, None, codes, scales)
        return codes, scales
    codes, scales = torch.ops.npu.npu_dynamic_mx_quant(rows, dst_type=NUMBERS[_CODES[mode]])
    return codes, scales.flatten(1).view(torch.float8_e8m0fnu)


@steered
def _route(inputs: list[Any], outputs: list[Any], active: range, capacity: int, *modes: int) -> None:
    (x, choices, scale, offset), (expanded, row_index, counted, expanded_scale) = inputs, outputs
    quant_mode, count_kind, index_kind = modes
    experts = peek("npu_moe_init_routing_v2", choices).flatten() - active.start
    experts, order = experts.where(experts >= 0, torch.iinfo(torch.int64).max).sort(stable=True)
    experts = experts.clamp(max=len(active))
    counts = experts.bincount(minlength=len(active) + 1)
    places, kept = torch.arange(len(order), device="cpu"), experts < len(active)
    if capacity:
        ranks = places - (counts.cumsum(0) - counts)[experts]
        places, kept = experts * capacity + ranks, kept & (ranks < capacity)
        expanded.zero_()
        expanded_scale.zero_()
    index = order if index_kind else torch.empty_like(order).index_copy_(0, order, places.where(kept, -1))
    row_index.copy_(placed(index, x))
    if counted is not None:
        counted.copy_(placed(_token_counts(counts[:-1], active.start, count_kind, len(counted)), x))
    kept &= places < len(expanded)
    if not x.numel():
        return
    tokens, owners, targets = (placed(each[kept], x) for each in (order // choices.shape[1], experts, places))
    rows, scales = _quantised(x[tokens], tokens, owners, scale, offset, quant_mode)
    for target, values in (expanded, rows), (expanded_scale, scales):
        if values is not None:
            torch.ops.npu._put_rows(target, targets[:, None], values, False)


@kernel(
    "npu_moe_init_routing_v2(Tensor x, Tensor expert_idx, *, Tensor? scale=None, Tensor? offset=None, "
    "int active_num=-1, int expert_capacity=-1, int expert_num=-1, int drop_pad_mode=0, "
    "int expert_tokens_num_type=0, bool expert_tokens_num_flag=False, int quant_mode=-1, "
    "int[2] active_expert_range=[], int row_idx_type=0, int? x_dtype=None)"
    " -> (Tensor, Tensor, Tensor, Tensor)"
)
def init_routing(
    x: Tensor,
    expert_idx: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    active_num: int,
    expert_capacity: int,
    expert_num: int,
    drop_pad_mode: int,
    expert_tokens_num_type: int,
    expert_tokens_num_flag: bool,
    quant_mode: int,
    active_expert_range: Sequence[int],
    row_idx_type: int,
) -> tuple[Tensor, ...]:
    if quant_mode != _PLAIN and quant_mode not in _CODES:
        raise NotImplementedError(f"Jumar has quant_mode -1 to 3, and not {quant_mode}.")
    require_tensor("x", x, [2], *HALVES, torch.float32, *[torch.int8] * (quant_mode == _PLAIN))
    require_tensor("expert_idx", expert_idx, [2], torch.int32)
    require_shape("expert_idx", expert_idx, (x.shape[0], expert_idx.shape[1]))
    active, width = range(*(active_expert_range or [0, expert_num])), x.shape[1]
    fits = 0 <= active.start < active.stop and (active.stop <= expert_num or expert_num < 0)
    require(fits, f"The active experts are {active.start} to {active.stop}, of expert_num {expert_num}.")
    fits = drop_pad_mode in (0, 1) and row_idx_type in (0, 1) and expert_tokens_num_type in range(3)
    require(fits, "drop_pad_mode and row_idx_type must be 0 or 1, and expert_tokens_num_type 0 to 2.")
    if scale is not None and x.numel():
        require_tensor("scale", scale, (1, 2), torch.float32)
        shapes: dict[int, list[tuple[int, ...]]]
        shapes = {_PLAIN: [x.shape[:1]], _STATIC: [(1,)], _DYNAMIC: [(1, width), (len(active), width)]}
        require_shape("scale", scale, *shapes.get(quant_mode, [scale.shape]))
    require(quant_mode != _STATIC or (scale is not None and offset is not None), "It needs scale and offset.")
    rows = expert_idx.numel() if active_num <= 0 else torch.sym_min(active_num, expert_idx.numel())
    if drop_pad_mode:
        fits = (
            expert_capacity > 0 and len(active) == expert_num and not row_idx_type and quant_mode <= _DYNAMIC
        )
        require(
            fits, "drop_pad_mode 1 needs a capacity, all experts, row_idx_type 0 and a quant_mode below 2."
        )
        rows = expert_num * expert_capacity
    expanded = x.new_empty((rows, width), dtype=getattr(torch, _CODES.get(quant_mode, ""), x.dtype))
    scales = x.new_empty(rows, dtype=torch.float32)
    if quant_mode > _DYNAMIC:
        scales = x.new_empty((rows, (width + _MX_PAIR - 1) // _MX_PAIR * 2), dtype=torch.float8_e8m0fnu)
    row_index = expert_idx.new_empty(expert_idx.numel())
    counts = x.new_empty(
        (expert_num, 2) if expert_tokens_num_type == _PAIRS else len(active), dtype=torch.int64
    )
    outputs = [expanded, row_index, counts if expert_tokens_num_flag else None, scales]
    modes = quant_mode, _COUNTS if drop_pad_mode else expert_tokens_num_type, row_idx_type
    _route([x, expert_idx, scale, offset], outputs, active, expert_capacity * drop_pad_mode, *modes)
    return expanded.view(expert_num, -1, width) if drop_pad_mode else expanded, row_index, counts, scales


@composite(
    "npu_moe_token_unpermute(Tensor permuted_tokens, Tensor sorted_indices, Tensor? probs=None, "
    "bool padded_mode=False, int[]? restore_shape=None) -> Tensor"
)
def unpermute(
    permuted_tokens: Tensor, sorted_indices: Tensor, probs: Tensor | None, restore_shape: Sequence[int] | None
) -> Tensor:
    """`restore_shape` counts only in the padded mode."""
    require_tensor("permuted_tokens", permuted_tokens, [2], *HALVES, torch.float32)
    require_tensor("sorted_indices", sorted_indices, [1], torch.int32)
    rows = permuted_tokens.index_select(0, sorted_indices)
    if probs is None:
        return rows
    require_tensor("probs", probs, [2], *HALVES, torch.float32)
    require_shape("sorted_indices", sorted_indices, [probs.numel()])
    weights = probs.float()[..., None]
    terms = rows.unflatten(0, probs.shape).float()
    return (terms * weights).sum(1).to(permuted_tokens.dtype)
