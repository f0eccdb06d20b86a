"""Attention for inference, on paged caches too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from jumar.torch.fused.aclnn import aclnn
from jumar.torch.fused.caches import slots_of
from jumar.torch.fused.layers import HALVES
from jumar.torch.fused.library import kernel, require, require_shape, require_tensor
from jumar.torch.fused.sequences import (
    Scores,
    Span,
    by_head,
    new_in_layout,
    packed_spans,
    padded_spans,
    require_matching,
)
from jumar.torch.fused.steering import peek, steered

_LAYOUTS = (
    "BSH BSND BNSD TND NTD BNSD_BSND BSH_BNSD BSND_BNSD BSH_NBSD BSND_NBSD BNSD_NBSD TND_NTD NTD_TND".split()
)
_MOST_HEADS, _WIDEST_HEAD, _PAGE_GRAIN = 256, 512, 16


def _tensors(names: str) -> str:
    return "".join(f"Tensor? {name}=None, " for name in names.split())


_ARGUMENTS = (
    "Tensor query, Tensor key, Tensor value, *, Tensor? pse_shift=None, Tensor? atten_mask=None, "
    "SymInt[]? actual_seq_lengths=None, SymInt[]? actual_seq_lengths_kv=None, "
    + _tensors("dequant_scale1 quant_scale1 dequant_scale2 quant_scale2 quant_offset2 antiquant_scale")
    + _tensors("antiquant_offset key_antiquant_scale key_antiquant_offset value_antiquant_scale")
    + _tensors("value_antiquant_offset block_table query_padding_size kv_padding_size key_shared_prefix")
    + "Tensor? value_shared_prefix=None, SymInt[]? actual_shared_prefix_len=None, "
    + _tensors("query_rope key_rope key_rope_antiquant_scale")
    + "int num_heads=1, float scale=1.0, int pre_tokens=2147483647, int next_tokens=2147483647, "
    "str input_layout='BSH', int num_key_value_heads=0, int sparse_mode=0, int inner_precise=0, "
    "int block_size=0, int antiquant_mode=0, int key_antiquant_mode=0, int value_antiquant_mode=0, "
    "bool softmax_lse_flag=False"
)


def _pages(name: str, cache: Tensor, heads: int, size: int) -> Tensor:
    """As [page, head, place, ...]. In the NZ form a head's width takes two axes."""
    require_tensor(name, cache, (3, 4, 5))
    pages = by_head(name, cache, "BSH", heads) if cache.dim() == 3 else cache
    pages = pages.transpose(2, 3) if cache.dim() == 5 else pages
    if pages.shape[1:3] != (heads, size):
        raise RuntimeError(
            f"{name} {list(cache.shape)} is no cache with {heads} head(s) and pages of {size}."
        )
    return pages


def _outline(cache: Tensor) -> Tensor:
    """Its shape by head."""
    return torch.empty_like(cache, device="meta", memory_format=torch.contiguous_format).flatten(3)


def _sequence(source: Tensor, span: Span, table: Tensor | None) -> Tensor:
    if table is None:
        return source[span.batch, :, span.tokens]
    pages = source.transpose(1, 2)
    return pages[slots_of(table, span.length, pages)].flatten(2).transpose(0, 1)


@steered
def _attend(
    y: Tensor,
    lse: Tensor | None,
    operands: list[list[Tensor]],
    table: Tensor | None,
    spans: list[tuple[Span, Span]],
    settings: list[Any],
) -> None:
    """A query and a key are each joined from the parts that `operands` lists."""
    scores, (queries, keys, (values,)) = Scores(*settings), operands
    y.zero_()
    if lse is not None:
        lse.fill_(torch.inf)
    for number, (rows, columns) in enumerate(spans):
        if not rows.length or not columns.length:
            continue
        used = None
        if table is not None:
            used = peek("attention", table[number, : -(-columns.length // values.shape[2])])
        query = torch.cat([_sequence(part, rows, None) for part in queries], -1)
        key = torch.cat([_sequence(part, columns, used) for part in keys], -1)
        value, shape = _sequence(values, columns, used), (len(query), rows.length, columns.length)
        peak, total = query.new_empty((2, *shape[:2], 1), dtype=torch.float32)
        for one, own, rest in scores.groups(number, shape, len(key)):
            out = y[rows.batch, own, rows.tokens]
            aclnn("Attend", query[own], key[one], value[one], *rest, out, peak[own], total[own])
        if lse is not None:
            lse[rows.batch, :, rows.tokens] = torch.where(peak == -torch.inf, torch.inf, peak + total.log())


def _spans(
    query: Tensor, key: Tensor, table: Tensor | None, is_packed: bool, *lengths: Sequence[int] | None
) -> list[tuple[Span, Span]]:
    batch, _, rows, _ = query.shape
    if is_packed:
        queries = packed_spans("actual_seq_lengths", lengths[0], rows)
    else:
        queries = padded_spans("actual_seq_lengths", lengths[0] if rows > 1 else None, batch, rows)
    name, count = "actual_seq_lengths_kv", len(queries)
    if table is not None:
        require_tensor("block_table", table, [2], torch.int32)
        fits = (lengths[1] or not count) and len(table) >= count
        require(fits, f"block_table needs {name}, and {count} rows.")
        keys = padded_spans(name, lengths[1], count, table.shape[1] * key.shape[2])
    elif is_packed:
        keys = packed_spans(name, lengths[1], key.shape[2])
    else:
        keys = padded_spans(name, lengths[1], len(key), key.shape[2])
    require(len(keys) == count, f"query has {count} sequence(s), and key {len(keys)}.")
    return list(zip(queries, keys, strict=True))


def _scores(scores: Scores, mask: Tensor | None, mode: int, is_step: bool, *band: int) -> Scores:
    if mask is None:
        require(is_step or mode == 0, f"sparse_mode {mode} needs atten_mask.")
        return scores
    if is_step and not (mode > 1 and mask.shape[-2:] == (2048, 2048)):
        return scores.masked(mask[:, None] if mask.dim() == 2 else mask, 1, *band)
    return scores.masked(mask, mode, *band)


@kernel(f"npu_fused_infer_attention_score({_ARGUMENTS}) -> (Tensor, Tensor)")
def infer_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    pse_shift: Tensor | None,
    atten_mask: Tensor | None,
    actual_seq_lengths: Sequence[int] | None,
    actual_seq_lengths_kv: Sequence[int] | None,
    block_table: Tensor | None,
    query_rope: Tensor | None,
    key_rope: Tensor | None,
    num_heads: int,
    scale: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    num_key_value_heads: int,
    sparse_mode: int,
    inner_precise: int,
    block_size: int,
    softmax_lse_flag: bool,
    workspace: Tensor | None = None,
    out: Sequence[Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    require(input_layout in _LAYOUTS, f"input_layout is {input_layout!r}, not one of {', '.join(_LAYOUTS)}.")
    require(inner_precise in range(4), f"inner_precise is {inner_precise}, but it must be 0 to 3.")
    require((query_rope is None) == (key_rope is None), "query_rope and key_rope come together.")
    require_tensor("query", query, (3, 4), *HALVES)
    layout, result_layout = input_layout.split("_")[0], input_layout.split("_")[-1]
    is_packed, shared = "T" in layout, num_key_value_heads or num_heads

    def cached(name: str, x: Tensor) -> Tensor:
        if block_table is None:
            return by_head(name, x, layout, shared)
        fits = block_size > 0 and block_size % _PAGE_GRAIN == 0
        require(fits, f"block_size is {block_size}, but it must be a multiple of {_PAGE_GRAIN}.")
        return _pages(name, x, shared, block_size)

    queries, keys = [by_head("query", query, layout, num_heads)], [cached("key", key)]
    values, (batch, heads, rows, width) = cached("value", value), queries[0].shape
    if query_rope is not None and key_rope is not None:
        queries.append(by_head("query_rope", query_rope, layout, num_heads))
        keys.append(cached("key_rope", key_rope))
    for part, other in zip(queries, keys, strict=True):
        require_matching(part, _outline(other), _outline(values))
    require(
        heads <= _MOST_HEADS and width <= _WIDEST_HEAD, "query has over 256 heads, or heads over 512 wide."
    )
    y = new_in_layout(query, result_layout, (batch, heads, rows, _outline(values).shape[3]))
    lse_shape = [0] if not softmax_lse_flag else [rows, heads, 1] if is_packed else [batch, heads, rows, 1]
    lse = query.new_empty(lse_shape, dtype=torch.float32)
    if out is not None:
        require(len(out) == 2, "out must hold the result and the log-sum-exp.")
        for number, (given, made) in enumerate(zip(out, (y, lse)[: 1 + softmax_lse_flag], strict=False)):
            require_tensor(f"out[{number}]", given, [made.dim()], made.dtype)
            require_shape(f"out[{number}]", given, made.shape)
        y, lse = out
    if not query.is_meta:
        is_step = rows == 1 and not is_packed and query_rope is None
        _attend(
            by_head("The result", y, result_layout, heads),
            by_head("lse", lse, "TND" if is_packed else "BNSD", heads) if softmax_lse_flag else None,
            [queries, keys, [values]],
            block_table,
            _spans(queries[0], values, block_table, is_packed, actual_seq_lengths, actual_seq_lengths_kv),
            list(
                _scores(Scores(scale, pse_shift), atten_mask, sparse_mode, is_step, pre_tokens, next_tokens)
            ),
        )
    return y, lse


kernel(
    f"npu_fused_infer_attention_score.out({_ARGUMENTS}, Tensor? workspace=None, Tensor(a!)[] out)"
    " -> (Tensor, Tensor)"
)(infer_attention)


@kernel(f"_npu_fused_infer_attention_score_get_max_workspace({_ARGUMENTS}) -> Tensor")
def infer_attention_workspace(query: Tensor, **rest: object) -> Tensor:
    """Jumar's attention needs none."""
    return query.new_empty(0, dtype=torch.uint8)


@kernel(
    "_npu_paged_attention(Tensor query, Tensor key_cache, Tensor value_cache, int num_kv_heads, "
    "int num_heads, float scale_value, Tensor block_table, Tensor context_lens, Tensor(a!) out, *, "
    "Tensor? workspace=None) -> ()",
    on_host="context_lens",
)
def paged_attention(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    num_kv_heads: int,
    num_heads: int,
    scale_value: float,
    block_table: Tensor,
    context_lens: Tensor,
    out: Tensor,
    workspace: Tensor | None,
) -> None:
    """One token of each sequence. The host reads the lengths at the call, so a graph keeps those."""
    require_tensor("query", query, [3], *HALVES)
    require_tensor("out", out, [3], query.dtype)
    require_shape("context_lens", context_lens, query.shape[:1])
    queries, y = (
        by_head(name, x[:, None], "BSND", num_heads) for name, x in (("query", query), ("out", out))
    )
    keys, values = (by_head("A cache", x, "BSND", num_kv_heads) for x in (key_cache, value_cache))
    require_matching(queries, keys, values)
    require_shape("out", out, (*query.shape[:2], values.shape[3]))
    if not query.is_meta:
        spans = _spans(queries, values, block_table, False, None, context_lens.tolist())
        _attend(y, None, [[queries], [keys], [values]], block_table, spans, list(Scores(scale_value)))
