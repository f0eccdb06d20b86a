"""Attention for training, with its backward pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from jumar.torch.fused.aclnn import aclnn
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

_LAYOUTS = ("BSH", "SBH", "BSND", "BNSD", "TND")
_STATISTICS = 8  # how often a row's maximum and its sum are repeated
_TOKENS = "float keep_prob=1., int pre_tockens=2147483647, int next_tockens=2147483647, int inner_precise=0"
_SPARSITY = (
    "int[]? prefix=None, int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, int sparse_mode=0, "
    "bool gen_mask_parallel=True, bool sync=False, str softmax_layout='', Tensor? sink=None"
)
Index = tuple[int, slice, slice]


class _Batch(NamedTuple):
    """The operands by head."""

    layout: str
    query: Tensor
    key: Tensor
    value: Tensor

    def spans(self, *ends: Sequence[int] | None) -> list[tuple[Span, Span]]:
        if self.layout != "TND":
            queries, keys = (padded_spans("", None, len(x), x.shape[2]) for x in (self.query, self.key))
        else:
            count = len(ends[0] or ())
            while count > 1 and ends[0] and not ends[0][count - 1]:  # zeros at the end stand for no sequence
                count -= 1
            queries = packed_spans("actual_seq_qlen", (ends[0] or ())[:count], self.query.shape[2])
            keys = packed_spans("actual_seq_kvlen", (ends[1] or ())[:count], self.key.shape[2])
        require(len(queries) == len(keys), f"query has {len(queries)} sequence(s), and key {len(keys)}.")
        return list(zip(queries, keys, strict=True))

    def pieces(
        self, spans: list[tuple[Span, Span]], scores: Scores
    ) -> Iterator[tuple[Index, Index, list[object]]]:
        """For each sequence and key head: where its queries and its keys lie, and a step's inputs."""
        if self.layout == "TND" and scores.shift is not None:
            raise NotImplementedError("Jumar does not implement pse in the layout TND.")
        for number, (rows, columns) in enumerate(spans):
            shape = (self.query.shape[1], rows.length, columns.length)
            for one, own, rest in scores.groups(number, shape, self.key.shape[1]) if all(shape) else ():
                at, other = (rows.batch, own, rows.tokens), (columns.batch, one, columns.tokens)
                yield at, other, [self.query[at], self.key[other], self.value[other], *rest]


def _batch(query: Tensor, key: Tensor, value: Tensor, heads: int, layout: str) -> _Batch:
    require(layout.upper() in _LAYOUTS, f"input_layout is {layout!r}, not one of {', '.join(_LAYOUTS)}.")
    layout = layout.upper()
    require_tensor("query", query, (3, 4), *HALVES, torch.float32)
    require_tensor("key", key, [query.dim()])
    queries = by_head("query", query, layout, heads)
    shared = key.shape[2] // max(queries.shape[3], 1) if "H" in layout else key.shape[layout.index("N")]
    batch = _Batch(
        layout, queries, by_head("key", key, layout, shared), by_head("value", value, layout, shared)
    )
    require_matching(*batch[1:])
    return batch


def _statistics(whole: Tensor, at: Index, is_by_sequence: bool) -> Tensor:
    """With TND, torch_npu's default is to keep each sequence's [head, row] together."""
    batch, heads, rows = at
    if whole.dim() == 4:
        return whole[batch, heads, rows]
    part = whole[rows]
    return (part.view(part.shape[1], len(part), -1) if is_by_sequence else part.transpose(0, 1))[heads]


def _derivative(dy: Tensor, results: Sequence[Tensor], *inputs: Any) -> Sequence[Tensor]:
    names = (each.name for each in torch.ops.npu.npu_fusion_attention.default._schema.arguments)
    given = dict(zip(names, inputs, strict=True))
    if given["pse"] is not None and given["pse"].requires_grad:
        raise NotImplementedError("Jumar's npu_fusion_attention has no gradient for pse.")
    given |= {"dy": dy, "scale_value": given.pop("scale")}
    given |= zip(("attention_in", "softmax_max", "softmax_sum"), results, strict=False)
    del given["dropout_mask"]
    gradients: Sequence[Tensor] = torch.ops.npu.npu_fusion_attention_grad(**given)
    return gradients[:3]


@kernel(
    "npu_fusion_attention(Tensor query, Tensor key, Tensor value, int head_num, str input_layout, "
    f"Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None, float scale=1., {_TOKENS}, "
    f"{_SPARSITY}, Tensor? dropout_mask=None, int seed=0, int offset=0)"
    " -> (Tensor, Tensor, Tensor, Tensor, SymInt, SymInt, SymInt)",
    _derivative,
)
def fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None,
    atten_mask: Tensor | None,
    scale: float,
    pre_tockens: int,
    next_tockens: int,
    actual_seq_qlen: Sequence[int] | None,
    actual_seq_kvlen: Sequence[int] | None,
    sparse_mode: int,
    softmax_layout: str,
    inner_precise: int,
    gen_mask_parallel: bool,
    sync: bool,
    seed: int,
    offset: int,
) -> tuple[Tensor | int, ...]:
    batch = _batch(query, key, value, head_num, input_layout)
    require(softmax_layout in ("", "TND"), f"softmax_layout is {softmax_layout!r}, not '' or 'TND'.")
    (count, heads, rows, _), is_packed = batch.query.shape, batch.layout == "TND"
    y = new_in_layout(query, batch.layout, (count, heads, rows, batch.value.shape[3]))
    shape = (rows, heads) if is_packed else (count, heads, rows)
    statistics = [query.new_empty((*shape, _STATISTICS), dtype=torch.float32) for _ in range(2)]
    scored = count * heads * rows * batch.key.shape[2]
    if is_packed:
        spans = batch.spans(actual_seq_qlen, actual_seq_kvlen)
        scored = heads * sum(rows.length * columns.length for rows, columns in spans)
    if not query.is_meta:
        out = by_head("The result", y.zero_(), batch.layout, heads)
        scores = Scores(scale, pse, scale).masked(atten_mask, sparse_mode, pre_tockens, next_tockens)
        for at, _, inputs in batch.pieces(batch.spans(actual_seq_qlen, actual_seq_kvlen), scores):
            found = query.new_empty((2, *out[at].shape[:2], 1), dtype=torch.float32)
            aclnn("Attend", *inputs, out[at], *found)
            for whole, part in zip(statistics, found, strict=True):
                _statistics(whole, at, not softmax_layout).copy_(part)
    return y, *statistics, query.new_empty(0), seed, offset, scored


@kernel(
    "npu_fusion_attention_grad(Tensor query, Tensor key, Tensor value, Tensor dy, int head_num, "
    "str input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None, "
    "Tensor? softmax_max=None, Tensor? softmax_sum=None, Tensor? softmax_in=None, Tensor? attention_in=None, "
    f"float scale_value=1., {_TOKENS}, int seed=0, int offset=0, int numels=0, {_SPARSITY})"
    " -> (Tensor, Tensor, Tensor, Tensor, Tensor)"
)
def fusion_attention_grad(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dy: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None,
    atten_mask: Tensor | None,
    softmax_max: Tensor | None,
    softmax_sum: Tensor | None,
    attention_in: Tensor | None,
    scale_value: float,
    pre_tockens: int,
    next_tockens: int,
    actual_seq_qlen: Sequence[int] | None,
    actual_seq_kvlen: Sequence[int] | None,
    sparse_mode: int,
    softmax_layout: str,
    inner_precise: int,
    gen_mask_parallel: bool,
    sync: bool,
    seed: int,
    offset: int,
    numels: int,
) -> tuple[Tensor, ...]:
    """Like the real one, it trusts the forward pass's results that it is given."""
    batch = _batch(query, key, value, head_num, input_layout)
    if softmax_max is None or softmax_sum is None or attention_in is None:
        raise RuntimeError("It needs softmax_max, softmax_sum and attention_in, from the forward pass.")
    require_shape("softmax_sum", softmax_sum, softmax_max.shape)
    results = [x.new_zeros(x.shape) for x in (query, key, value)]
    if not query.is_meta:
        dq, dk, dv = _batch(results[0], results[1], results[2], head_num, input_layout)[1:]
        gradient, y = (by_head("dy or attention_in", x, batch.layout, head_num) for x in (dy, attention_in))
        scores = Scores(scale_value, pse, scale_value).masked(
            atten_mask, sparse_mode, pre_tockens, next_tockens
        )
        for at, other, inputs in batch.pieces(batch.spans(actual_seq_qlen, actual_seq_kvlen), scores):
            found = (_statistics(x, at, not softmax_layout)[..., :1] for x in (softmax_max, softmax_sum))
            aclnn("AttendBackward", gradient[at], y[at], *found, *inputs, dq[at], dk[other], dv[other])
    return *results, query.new_empty(0), query.new_empty(0)
