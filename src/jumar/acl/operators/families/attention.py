"""Attention, its rotary positions, and the gated delta rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jumar.acl.descriptors.views import Array
from jumar.acl.operators.shapes import blank, require, require_shape
from jumar.acl.operators.table import combines

_LAYOUTS = ("BSH", "BSND", "BNSD", "BNSD_BSND")
_MOST_HEADS, _MOST_SHARED, _WIDEST_HEAD, _TRIANGLE = 256, 64, 512, 2048
_DEFAULT_MASK, _WHOLE_MASK, _TOP_LEFT, _BOTTOM_RIGHT, _BAND = range(5)


@combines(
    "RotaryPositionEmbedding", "x: floats @4, cos: =x @4, sin: =x @cos, mode: int64_t, out: =x", tiled=True
)
def rotate(x: Array, cos: Array, sin: Array, mode: int) -> Array:
    """Modes 0 to 3 are half, interleave, quarter and interleave-half. The last axis is at most 1024."""
    if not x.size:
        return x
    width, parts = x.shape[-1], 4 if mode == 2 else 2
    fits = cos.shape[-1] == width and all(n in (1, m) for n, m in zip(cos.shape, x.shape, strict=True))
    fits = fits and mode in range(4) and width % parts == 0 and width <= 1024
    require(fits, f"Mode {mode} cannot rotate the shape {list(x.shape)} by {list(cos.shape)}.")
    if mode == 3:
        x = np.concatenate([x[..., ::2], x[..., 1::2]], -1)
    pairs = x.reshape(*x.shape[:-1], -1, 2, 1 if mode == 1 else width // parts)
    return x * cos + np.stack([-pairs[..., 1, :], pairs[..., 0, :]], -2).reshape(x.shape) * sin


class _Attention(NamedTuple):
    """The arguments of FusedInferAttentionScoreV2."""

    query: Array
    keys: list[Array]
    values: list[Array]
    shift: Array | None
    mask: Array | None
    query_lengths: list[int] | None
    key_lengths: list[int] | None
    pages: Array | None
    heads: int
    scale: float
    before: int
    after: int
    layout: str
    key_heads: int
    sparse_mode: int
    precision: int
    page_size: int
    dequantisation: int
    gives_lse: bool
    key_dequantisation: int
    value_dequantisation: int

    def by_head(self, x: Array, heads: int, is_paged: bool = False) -> Array:
        """As [batch, head, position, width]."""
        if x.ndim == 3 and (self.layout == "BSH" or is_paged):
            require(x.shape[2] % heads == 0, f"The shape {list(x.shape)} does not hold {heads} heads.")
            return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2)
        turned = x.swapaxes(1, 2) if self.layout == "BSND" and not is_paged else x
        fits = x.ndim == 4 and self.layout != "BSH" and turned.shape[1] == heads
        require(fits, f"The shape {list(x.shape)} is not {self.layout} with {heads} head(s).")
        return turned

    def in_layout(self, y: Array) -> Array:
        y = y if self.layout == "BNSD" else y.swapaxes(1, 2)
        return y.reshape(*y.shape[:2], y.shape[2] * y.shape[3]) if self.layout == "BSH" else y

    def operands(self) -> tuple[Array, list[Array], list[Array]]:
        """The query by head, and the keys and values of each sequence, or of each page."""
        shared = self.key_heads or self.heads
        require(self.layout in _LAYOUTS, f"inputLayout is {self.layout!r}, not one of {', '.join(_LAYOUTS)}.")
        fits = (
            0 < shared <= self.heads <= min(_MOST_HEADS, _MOST_SHARED * shared) and self.heads % shared == 0
        )
        require(fits, f"{self.heads} query heads cannot share {shared} key heads.")
        require(self.precision in range(4), f"innerPrecise is {self.precision}; it must be 0 to 3.")
        require(0 < len(self.keys) == len(self.values), "key and value must be lists of one length.")
        query, is_paged = self.by_head(self.query, self.heads), self.pages is not None
        keys, values = (
            [each for x in listed for each in self.by_head(x, shared, is_paged)]
            for listed in (self.keys, self.values)
        )
        require(query.shape[3] <= _WIDEST_HEAD, f"A head has {query.shape[3]} elements, over {_WIDEST_HEAD}.")
        require(is_paged or len(keys) == len(query), f"query has {len(query)} sequences, key {len(keys)}.")
        for key, value in zip(keys, values, strict=True):
            require_shape("A sequence of key", key, (*value.shape[:2], query.shape[3]))
        return query, keys, values

    def lengths(self, query: Array, keys: list[Array]) -> list[tuple[int, int]]:
        """The numbers of queries and of keys in each sequence."""
        batch, _, rows, _ = query.shape
        room = [key.shape[1] for key in keys]
        if self.pages is not None:
            fits = self.key_lengths and len(self.pages) == batch and set(room) == {self.page_size}
            require(fits, "blockTable needs a row for each sequence, their lengths, and pages of blockSize.")
            require(rows == 1 or self.page_size % 128 == 0, "blockSize must be a multiple of 128.")
            room = [self.pages.shape[1] * self.page_size] * batch
        of_queries = _lengths("actualSeqLengths", self.query_lengths if rows > 1 else None, [rows] * batch)
        return list(zip(of_queries, _lengths("actualSeqLengthsKv", self.key_lengths, room), strict=True))

    def masks(self, query: Array, longest: int) -> Array | None:
        """The mask of each sequence, where the sparse mode reads one."""
        (batch, _, rows, _), mask, mode = query.shape, self.mask, self.sparse_mode
        require(rows == 1 or mode in range(5), f"sparseMode is {mode}; it must be 0 to 4.")
        if mask is None:
            require(rows == 1 or mode == _DEFAULT_MASK, f"sparseMode {mode} needs attenMask.")
            return None
        if rows > 1 and mode > _WHOLE_MASK:
            require_shape("attenMask", mask, *((1,) * ones + (_TRIANGLE, _TRIANGLE) for ones in range(3)))
            return None
        masks = mask[:, None] if rows == 1 and mask.ndim == 2 else mask.reshape(-1, *mask.shape[-2:])
        fits = len(masks) in (1, batch) and masks.shape[1] >= rows and masks.shape[2] >= longest
        require(fits, f"attenMask {list(mask.shape)} does not cover {batch} x {rows} x {longest} scores.")
        return masks


def outside_band(rows: int, columns: int, mode: int, before: int, after: int) -> Array:
    """The scores that a sparse mode leaves out."""
    ahead = np.arange(columns) - np.arange(rows)[:, None] - (columns - rows) * (mode >= _BOTTOM_RIGHT)
    if mode in (_TOP_LEFT, _BOTTOM_RIGHT):
        return ahead > 0
    return (mode != _WHOLE_MASK) & ((ahead > after) | (-ahead > before))


def _lengths(name: str, given: Sequence[int] | None, room: list[int]) -> list[int]:
    if not given:
        return room
    lengths = list(given) * len(room) if len(given) == 1 else list(given[: len(room)])
    fits = len(lengths) == len(room) and all(0 <= n <= most for n, most in zip(lengths, room, strict=True))
    require(fits, f"{name} is {list(given)}, but the sequences have room for {room}.")
    return lengths


def weigh(query: Array, key: Array, shift: Array | float, hidden: Array) -> tuple[Array, Array, Array]:
    """By head: one sequence's exp(score - peak), and each row's peak and total, 1 if it sees nothing."""
    heads, rows, width = query.shape
    scores = query.reshape(len(key), -1, width) @ key.swapaxes(1, 2)
    scores = np.where(hidden, -np.inf, scores.reshape(heads, rows, -1) + shift)
    peak = scores.max(-1, keepdims=True)
    is_blind = peak == -np.inf
    weights = np.exp(scores - np.where(is_blind, 0, peak))
    return weights, peak, np.where(is_blind, 1, weights.sum(-1, keepdims=True))


def attend(
    query: Array, key: Array, value: Array, shift: Array | float, hidden: Array
) -> tuple[Array, Array]:
    """One sequence's result and log-sum-exp, by head. A row that sees nothing gives zeros and infinity."""
    weights, peak, total = weigh(query, key, shift, hidden)
    y = (weights.reshape(len(key), -1, key.shape[1]) @ value).reshape(*query.shape[:2], -1)
    return y / total, np.where(peak == -np.inf, np.inf, peak + np.log(total))


def _attention_outline(*arguments: Any) -> tuple[Array, Array | None]:
    call = _Attention(*arguments)
    query, keys, values = call.operands()
    batch, heads, rows, width = query.shape
    longest = max((columns for _, columns in call.lengths(query, keys)), default=0)
    call.masks(query, longest)
    if call.shift is not None:
        shape = call.shift.shape
        fits = shape[0] in (1, batch) and shape[1] == heads and shape[2] >= rows and shape[3] >= longest
        require(fits, f"pseShift {list(shape)} does not cover the scores, {[batch, heads, rows, longest]}.")
    y = call.in_layout(blank((batch, heads, rows, values[0].shape[2] if values else width)))
    return y, blank((batch, heads, rows, 1)) if call.gives_lse else None


def _lacking(names: str) -> str:
    return "".join(f"lacking {name}Optional?: any, " for name in names.split())


@combines(
    "FusedInferAttentionScoreV2",
    "query: f16 bf16 @3-4, key[]: =query @3-4, value[]: =key @3-4, pseShiftOptional?: =query @4, "
    "attenMaskOptional?: bool i8 u8 @2-4, actualSeqLengthsOptional?: IntArray, "
    "actualSeqLengthsKvOptional?: IntArray, "
    + _lacking("deqScale1 quantScale1 deqScale2 quantScale2 quantOffset2 antiquantScale antiquantOffset")
    + "index blockTableOptional?: i32 @2, "
    + _lacking("queryPaddingSize kvPaddingSize keyAntiquantScale keyAntiquantOffset valueAntiquantScale")
    + _lacking("valueAntiquantOffset keySharedPrefix valueSharedPrefix")
    + "lacking actualSharedPrefixLenOptional?: IntArray, numHeads: int64_t, scaleValue: double, "
    "preTokens: int64_t, nextTokens: int64_t, mutable inputLayout: str, numKeyValueHeads: int64_t, "
    "sparseMode: int64_t, innerPrecise: int64_t, blockSize: int64_t, antiquantMode: int64_t, "
    "softmaxLseFlag: bool, keyAntiquantMode: int64_t, valueAntiquantMode: int64_t, "
    "const attentionOut: =query, const out softmaxLse?: f32",
    outline=_attention_outline,
)
def fused_attention(*arguments: Any) -> tuple[Array, Array | None]:
    """softmax(scale q k + pseShift) v, in BSH, BSND, BNSD or BNSD_BSND. Jumar has no quantised attention."""
    call = _Attention(*arguments)
    query, keys, values = call.operands()
    lengths = call.lengths(query, keys)
    masks = call.masks(query, max(columns for _, columns in lengths))
    y = np.zeros((*query.shape[:3], values[0].shape[2]), np.float32)
    lse = np.full((*query.shape[:3], 1), np.inf, np.float32)
    for n, (rows, columns) in enumerate(lengths):
        if not rows or not columns:
            continue
        used = [n] if call.pages is None else call.pages[n, : -(-columns // call.page_size)].tolist()
        require(0 <= min(used) and max(used) < len(keys), f"blockTable names {used}, of {len(keys)} pages.")
        key, value = (np.concatenate([x[at] for at in used], 1)[:, :columns] for x in (keys, values))
        is_sparse = query.shape[2] > 1 and call.mask is not None
        band = call.sparse_mode, call.before, call.after
        hidden = outside_band(rows, columns, *band) if is_sparse else np.zeros((), bool)
        if masks is not None:
            hidden = hidden | (masks[n % len(masks), :rows, :columns] != 0)
        shift = 0.0 if call.shift is None else call.shift[n % len(call.shift), :, :rows, :columns]
        y[n, :, :rows], lse[n, :, :rows] = attend(query[n, :, :rows] * call.scale, key, value, shift, hidden)
    return call.in_layout(y), lse if call.gives_lse else None


def _delta_rule_outline(
    query: Array, key: Array, value: Array, beta: Array, states: Array, lengths: Array, *rest: Any
) -> tuple[Array, Array]:
    (tokens, key_heads, width), (_, heads, value_width) = query.shape, value.shape
    slots, decay, key_decay, accepted, _ = rest
    fits = query.size and value.size and heads % key_heads == 0 and heads <= _MOST_HEADS
    fits = fits and len(value) == tokens and max(width, value_width) <= _WIDEST_HEAD
    require(fits, f"query {list(query.shape)} does not fit value {list(value.shape)}.")
    require_shape("beta", beta, (tokens, heads))
    require_shape("stateRef", states, (len(states), heads, value_width, width))
    require_shape("ssmStateIndices", slots, (tokens,))
    require_shape("g", decay, (tokens, heads))
    require_shape("gk", key_decay, (tokens, heads, width))
    require_shape("numAcceptedTokens", accepted, lengths.shape)
    return states, value


@combines(
    "RecurrentGatedDeltaRule",
    "query: bf16 @3, key: bf16 @query, value: bf16 @3, beta: bf16, stateRef: bf16 dense @4, "
    "index actualSeqLengths: i32 @1, index ssmStateIndices: i32, g?: f32, gk?: f32, "
    "index numAcceptedTokens?: i32, scaleValue: float, out: bf16",
    outline=_delta_rule_outline,
)
def delta_rule(
    query: Array,
    key: Array,
    value: Array,
    beta: Array,
    states: Array,
    lengths: Array,
    slots: Array,
    decay: Array | None,
    key_decay: Array | None,
    accepted: Array | None,
    scale: float,
) -> tuple[Array, Array]:
    """A sequence starts from the state of its last accepted token, and stores a state after each token."""
    accepted = np.ones_like(lengths) if accepted is None else accepted
    fits = lengths.sum() == len(query) and lengths.max() <= 8 and all((accepted > 0) & (accepted <= lengths))
    require(fits, f"{len(query)} tokens are not sequences of {lengths}, up to 8, with {accepted} accepted.")
    require(slots.min() >= 0, f"ssmStateIndices holds {slots.min()}.")
    query, key = (x.repeat(value.shape[1] // x.shape[1], 1) for x in (query, key))
    logs = np.zeros_like(key) + (0 if decay is None else decay[..., None])
    kept = np.exp(logs if key_decay is None else logs + key_decay)
    stored, y = states.copy(), np.empty_like(value)
    for start, length, taken in zip(lengths.cumsum() - lengths, lengths, accepted, strict=True):
        state = states[slots[start + taken - 1]]
        for t in range(start, start + length):
            state = state * kept[t, :, None]
            surprise = value[t, ..., None] - state @ key[t, ..., None]
            stored[slots[t]] = state = state + beta[t, :, None, None] * surprise * key[t, :, None]
            y[t] = scale * (state @ query[t, ..., None])[..., 0]
    return stored, y
