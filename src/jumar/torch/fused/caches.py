"""Writing rows into caches of keys and values, and reading them back."""

from __future__ import annotations

import itertools

import torch
from torch import Tensor

from jumar.torch.formats import fractals_of
from jumar.torch.fused.layers import HALVES
from jumar.torch.fused.library import composite, kernel, require, require_shape, require_tensor
from jumar.torch.fused.steering import peek, placed, steered

INDEX_TYPES = (torch.int32, torch.int64)
_STRIP_BYTES = 32
_LATENT_WIDTH, _ROPE_WIDTH = 512, 64
_CACHE_MODES = ("Norm", "PA", "PA_BNSD", "PA_NZ", "PA_BLK_BNSD", "PA_BLK_NZ")


def _bits(tensor: Tensor) -> Tensor:
    """torch's indexing lacks some types."""
    return tensor.view(getattr(torch, f"int{8 * tensor.itemsize}"))


@steered
def _put(target: Tensor, places: Tensor, rows: Tensor, skips: bool) -> None:
    found = peek("a scatter", places)
    kept = (found >= 0).all(1) if skips else torch.ones(len(found), dtype=torch.bool, device="cpu")
    if not kept.all():
        found, rows = found[kept], _bits(rows)[placed(kept.nonzero()[:, 0], rows)]
    for axis, column in enumerate(found.T):
        outside = column[(column < 0) | (column >= target.shape[axis])].tolist()
        require(
            not outside, f"An index reaches {outside[:1]} of an axis that has {target.shape[axis]} places."
        )
    _bits(target).index_put_([placed(column, target) for column in found.T], _bits(rows))


@kernel("_put_rows(Tensor(a!) target, Tensor places, Tensor rows, bool skips) -> ()")
def put_rows(target: Tensor, places: Tensor, rows: Tensor, skips: bool) -> None:
    """Each row of `places` indexes the leading axes of `target`. With `skips`, a negative one is padding."""
    require(rows.dtype == target.dtype, f"{rows.dtype} values cannot go into a {target.dtype} tensor.")
    _put(target, places, rows, skips)


@composite("npu_scatter_nd_update_(Tensor(a!) self, Tensor indices, Tensor updates) -> Tensor(a!)")
def scatter_nd_update_(x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    require_tensor("indices", indices, range(2, 9), *INDEX_TYPES)
    depth = indices.shape[-1]
    require(0 < depth <= x.dim(), f"indices has {depth} coordinates, and input {x.dim()} dimensions.")
    require_shape("updates", updates, (*indices.shape[:-1], *x.shape[depth:]))
    torch.ops.npu._put_rows(x, indices.flatten(0, -2), updates.flatten(0, indices.dim() - 2), False)
    return x


@composite("npu_scatter_nd_update(Tensor self, Tensor indices, Tensor updates) -> Tensor")
def scatter_nd_update(x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return scatter_nd_update_(x.clone(), indices, updates)


def _put_slots(pages: Tensor, slots: Tensor, rows: Tensor) -> None:
    """`pages` is [page, place, ...], and a slot counts places through all pages."""
    places = torch.stack([slots.div(pages.shape[1], rounding_mode="floor"), slots % pages.shape[1]], 1)
    torch.ops.npu._put_rows(pages, places, rows.reshape(slots.shape[0], *pages.shape[2:]), True)


@composite(
    "npu_scatter_pa_kv_cache(Tensor key, Tensor value, Tensor(a!) key_cache, Tensor(b!) value_cache, "
    "Tensor slot_mapping, *, Tensor? compress_lens=None, Tensor? compress_seq_offsets=None, "
    "Tensor? seq_lens=None, str? cache_mode='PA_NZ') -> ()"
)
def scatter_pa_kv_cache(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    cache_mode: str | None,
) -> None:
    require(cache_mode in (None, "Norm", "PA_NZ"), f"cache_mode is {cache_mode!r}, not 'Norm' or 'PA_NZ'.")
    require_tensor("slot_mapping", slot_mapping, [1], *INDEX_TYPES)
    pairs = []
    for name, rows, cache in ("key", key, key_cache), ("value", value, value_cache):
        require_tensor(name, rows, [3], key.dtype)
        require_tensor(f"{name}_cache", cache, [4], key.dtype)
        require_shape(name, rows, (slot_mapping.shape[0], key.shape[1], rows.shape[2]))
        pages, row = cache, rows.shape[1:]
        if cache_mode == "PA_NZ":
            strip = _STRIP_BYTES // cache.itemsize
            pages, row = cache.transpose(1, 2), torch.Size([rows.shape[1] * rows.shape[2] // strip, strip])
        require(
            pages.shape[2:] == row,
            f"As {cache_mode!r}, {name}_cache {list(cache.shape)} does not fit {name} {list(rows.shape)}.",
        )
        pairs.append((pages, rows))
    for pages, rows in pairs:
        _put_slots(pages, slot_mapping, rows)


def slots_of(table: Tensor, count: int, pages: Tensor) -> tuple[Tensor, Tensor]:
    """The page and the place of a sequence's first tokens, on the device. `table` is its row, on the CPU."""
    available, size = pages.shape[:2]
    require(0 <= count <= len(table) * size, f"{count} tokens do not fit {len(table)} pages of {size}.")
    tokens = torch.arange(count, device="cpu")
    used = table[tokens // size]
    outside = used[(used < 0) | (used >= available)].tolist()
    require(not outside, f"The block table names the page {outside[:1]}, but the cache has {available}.")
    return placed(used, pages), placed(tokens % size, pages)


@steered
def _gather(
    tables: Tensor, lengths: Tensor, offsets: Tensor | None, are_sums: bool, pages: Tensor, out: Tensor
) -> None:
    name, size = "npu_gather_pa_kv_cache", pages.shape[1]
    counts = (peek(name, lengths).diff() if are_sums else peek(name, lengths)).tolist()
    skipped = [0] * len(counts) if offsets is None else (peek(name, offsets) // size).tolist()
    require(sum(counts) <= len(out), f"The sequences have {sum(counts)} tokens, and the output {len(out)}.")
    for table, count, first, end in zip(tables, counts, skipped, itertools.accumulate(counts), strict=True):
        used = peek(name, table[first : first + -(-count // size)])
        rows = _bits(pages)[slots_of(used, count, pages)]
        _bits(out)[end - count : end] = rows.reshape(count, *out.shape[1:])


@kernel(
    "npu_gather_pa_kv_cache(Tensor key_cache, Tensor value_cache, Tensor block_tables, Tensor seq_lens, "
    "Tensor(a!) key, Tensor(b!) value, *, Tensor? seq_offset=None, bool is_seq_lens_cumsum=False) -> ()"
)
def gather_pa_kv_cache(
    key_cache: Tensor,
    value_cache: Tensor,
    block_tables: Tensor,
    seq_lens: Tensor,
    key: Tensor,
    value: Tensor,
    seq_offset: Tensor | None,
    is_seq_lens_cumsum: bool,
) -> None:
    require_tensor("block_tables", block_tables, [2], *INDEX_TYPES)
    require_tensor("seq_lens", seq_lens, [1], *INDEX_TYPES)
    require_shape("seq_lens", seq_lens, [block_tables.shape[0] + int(is_seq_lens_cumsum)])
    if seq_offset is not None:
        require_shape("seq_offset", seq_offset, block_tables.shape[:1])
    for name, out, cache in ("key", key, key_cache), ("value", value, value_cache):
        require_tensor(f"{name}_cache", cache, [4], out.dtype)
        pages = cache.transpose(1, 2) if not cache.is_meta and fractals_of(cache) else cache
        if not cache.is_meta:
            require_shape(name, out.flatten(1), (len(out), pages.shape[2] * pages.shape[3]))
        _gather(block_tables, seq_lens, seq_offset, is_seq_lens_cumsum, pages, out)


def _put_strips(cache: Tensor, slots: Tensor, rows: Tensor) -> None:
    """A page of [place, 1, width], with any strides, holds in row-major order [strip, place, 32 bytes]."""
    size, strip = cache.shape[1], _STRIP_BYTES // cache.itemsize
    count = cache.shape[3] // strip
    numbers = torch.arange(count, device=slots.device) * size + slots[:, None] % size
    pages = slots.div(size, rounding_mode="floor")[:, None].expand_as(numbers)
    places = torch.stack([pages, numbers // count, numbers % count], 2).flatten(0, 1)
    strips = cache[:, :, 0].unflatten(2, (count, strip))
    torch.ops.npu._put_rows(strips, places, rows.reshape(places.shape[0], strip), True)


def _store_tokens(cache: Tensor, index: Tensor, rows: Tensor, mode: str) -> None:
    """`rows` is [batch, position, width]."""
    (batch, length, width), size = rows.shape, cache.shape[1]
    if mode == "Norm":
        require_shape("A cache", cache, (batch, 1, cache.shape[2], width))
        require_shape("index", index, (batch, length))
        sequences = torch.arange(batch, device=index.device)[:, None].expand(batch, length)
        places = torch.stack([sequences, index], 2).flatten(0, 1)
        return torch.ops.npu._put_rows(cache[:, 0], places, rows.flatten(0, 1), True)
    require_shape("A cache", cache, (cache.shape[0], size, 1, width))
    if "BLK" in mode:
        blocks = (length + size - 1) // size
        require_shape("index", index, [batch * blocks])
        tokens = torch.arange(length, device=index.device)
        starts = index.view(batch, blocks)[:, tokens // size]
        index = torch.where(starts < 0, starts, starts + tokens % size).flatten()
    require_shape("index", index, [batch * length])
    (_put_strips if mode.endswith("NZ") else _put_slots)(cache, index, rows)


@composite(
    "npu_kv_rmsnorm_rope_cache(Tensor kv, Tensor gamma, Tensor cos, Tensor sin, Tensor index, "
    "Tensor(a!) k_cache, Tensor(b!) ckv_cache, *, Tensor? k_rope_scale=None, Tensor? c_kv_scale=None, "
    "Tensor? k_rope_offset=None, Tensor? c_kv_offset=None, Tensor? v=None, float epsilon=1e-5, "
    "str cache_mode='Norm', bool is_output_kv=False) -> (Tensor(a!), Tensor(b!), Tensor, Tensor)"
)
def kv_rmsnorm_rope_cache(
    kv: Tensor,
    gamma: Tensor,
    cos: Tensor,
    sin: Tensor,
    index: Tensor,
    k_cache: Tensor,
    ckv_cache: Tensor,
    k_rope_scale: Tensor | None,
    c_kv_scale: Tensor | None,
    epsilon: float,
    cache_mode: str,
    is_output_kv: bool,
) -> tuple[Tensor, ...]:
    require(cache_mode in _CACHE_MODES, f"cache_mode is {cache_mode!r}, not one of {_CACHE_MODES}.")
    require_tensor("kv", kv, [4], *HALVES)
    require_tensor("index", index, (1, 2), torch.int64)
    for name, operand, rank in ("gamma", gamma, 1), ("cos", cos, 4), ("sin", sin, 4):
        require_tensor(name, operand, [rank], kv.dtype)
    require_shape("kv", kv, (kv.shape[0], 1, kv.shape[2], _LATENT_WIDTH + _ROPE_WIDTH))
    npu, (latent, position) = torch.ops.npu, kv.float().split([_LATENT_WIDTH, _ROPE_WIDTH], -1)
    turned = npu.npu_rotary_mul(position, cos.float(), sin.float(), "interleave-half")
    normed = npu.npu_rms_norm(latent, gamma.float(), epsilon)[0]
    for cache, rows, scale in (k_cache, turned, k_rope_scale), (ckv_cache, normed, c_kv_scale):
        stored = (
            rows.to(kv.dtype) if scale is None else npu.npu_quantize(rows, scale, None, torch.int8, -1, False)
        )
        require_tensor("A cache", cache, [4], stored.dtype)
        _store_tokens(cache, index, stored[:, 0], cache_mode)
    gives_rows = is_output_kv and cache_mode != "Norm"
    rest = (each.to(kv.dtype) if gives_rows else kv.new_empty(each.shape) for each in (turned, normed))
    return k_cache, ckv_cache, *rest
