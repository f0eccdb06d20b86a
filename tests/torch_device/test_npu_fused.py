"""torch_npu's fused operators, against their formulas in float64 on the CPU."""

import pytest
import torch
import torch_npu
from torch.nn import functional

from jumar import findings

HALF, BF16 = torch.float16, torch.bfloat16


@pytest.fixture(autouse=True)
def found():
    torch.manual_seed(0)
    with findings.capture() as captured:
        yield captured
    assert captured == []


def npu(value):
    if isinstance(value, list):
        return list(map(npu, value))
    return value.detach().npu() if isinstance(value, torch.Tensor) else value


def described(value):
    if isinstance(value, list | tuple):
        return list(map(described, value))
    return (value.shape, value.dtype) if isinstance(value, torch.Tensor) else value


def meta(value):
    if isinstance(value, list):
        return list(map(meta, value))
    return value.to("meta") if isinstance(value, torch.Tensor) else value


def call(name, *args, **kwargs):
    """On the device, after a check that the meta kernel agrees."""
    function = getattr(torch_npu, name)
    assert function is getattr(torch.ops.npu, name)
    results = function(*map(npu, args), **{key: npu(value) for key, value in kwargs.items()})
    shapes = function(*map(meta, args), **{key: meta(value) for key, value in kwargs.items()})
    assert described(shapes) == described(results)
    return results


def close(result, expected, tolerance=4e-3):
    torch.testing.assert_close(result.cpu().double(), expected.double(), rtol=tolerance, atol=tolerance)


def same(result, expected):
    assert result.cpu().tolist() == (expected.tolist() if isinstance(expected, torch.Tensor) else expected)


def randn(*shape, dtype=HALF):
    return torch.randn(shape).to(dtype)


def codes(*shape, bound=128):
    return torch.randint(-bound, bound, shape, dtype=torch.int8)


def ints(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype)


def rms(x, gamma, eps=1e-6):
    return functional.rms_norm(x.double(), gamma.shape, gamma.double(), eps)


def rotated(x, cos, sin, mode):
    x = x.double()
    if mode == "interleave":
        return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin
    x = torch.cat([x[..., ::2], x[..., 1::2]], -1) if mode == "interleave-half" else x
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def attention(q, k, v, scale, hidden=None, shift=0):
    """[..., head, position, width]. Gives the result and the scores."""
    k, v = (x.double().repeat_interleave(q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    scores = q.double() @ k.mT * scale + shift
    scores = scores if hidden is None else scores.masked_fill(hidden, -torch.inf)
    return scores.softmax(-1) @ v, scores


def above(rows, columns, diagonal=0):
    return torch.ones(rows, columns, dtype=torch.bool).triu(diagonal + 1)


def gradients_agree(fused, formula, *operands):
    ours = [x.npu().requires_grad_() for x in operands]
    theirs = [x.double().requires_grad_() for x in operands]
    expected = formula(*theirs)
    weights = torch.randn(expected.shape)
    result = fused(*ours)
    close(result.detach(), expected.detach(), 1e-4)
    (result * weights.npu()).sum().backward()
    (expected * weights).sum().backward()
    for one, other in zip(ours, theirs, strict=True):
        close(one.grad, other.grad, 1e-4)


def test_norms():
    x, other, gamma = randn(3, 8, 4).mT, randn(3, 4, 8), randn(4, 8)
    y, rstd = call("npu_rms_norm", x, gamma, 1e-2)
    close(y, rms(x, gamma, 1e-2))
    close(rstd, (x.double().square().mean((1, 2), True) + 1e-2).rsqrt(), 1e-6)
    y, rstd, total = call("npu_add_rms_norm", x, other, gamma[0])
    close(y, rms(x.double() + other, gamma[0]))
    same(total, x + other)
    assert rstd.shape == (3, 4, 1)
    assert call("npu_rms_norm", randn(0, 8), gamma[0])[0].shape == (0, 8)
    gradients_agree(lambda *given: torch_npu.npu_rms_norm(*given)[0], rms, x.float(), gamma[0].float())


@pytest.mark.parametrize("dim", [-1, 0])
def test_swiglu(dim):
    def formula(x):
        return functional.silu(x.chunk(2, dim)[0]) * x.chunk(2, dim)[1]

    close(call("npu_swiglu", x := randn(4, 6, dtype=BF16), dim=dim), formula(x.double()), 1e-2)
    gradients_agree(lambda x: torch_npu.npu_swiglu(x, dim), formula, x.float())


@pytest.mark.parametrize("mode", ["half", "interleave", "interleave-half"])
def test_rotary_positions(mode):
    x, cos, sin = torch.randn(5, 2, 8), torch.randn(5, 1, 8), torch.randn(5, 1, 8)
    close(call("npu_rotary_mul", x, cos, sin, mode), rotated(x, cos, sin, mode), 1e-5)
    gradients_agree(
        lambda *xs: torch_npu.npu_rotary_mul(*xs, mode), lambda *xs: rotated(*xs, mode), x, cos, sin
    )


def test_other_rotations():
    x, cos, sin = randn(2, 3, 4, 64), randn(2, 1, 4, 64), randn(2, 1, 4, 64)
    close(call("npu_interleave_rope", x, cos, sin), rotated(x, cos, sin, "interleave-half"))
    matrix = rotated(torch.eye(64), 0, 1, "half").half()
    close(call("npu_rotary_mul", x, cos, sin, rotate=matrix), rotated(x, cos, sin, "half"))


def test_transposed_batch_product():
    x, weight = randn(5, 4, 16), randn(4, 16, 32)
    expected = torch.einsum("mbk,bkn->mbn", x.double(), weight.double())
    close(call("npu_transpose_batchmatmul", x, weight, perm_x1=[1, 0, 2]), expected)
    parts = call("npu_transpose_batchmatmul", x.transpose(0, 1), weight, batch_split_factor=2)
    close(parts, torch.stack(expected.flatten(1).chunk(2, 1)))


def test_quantisers():
    x, scales = torch.tensor([[1.0, -2.5, 300, 0.4] * 2]), torch.tensor([0.5, 1, 1, 0.1] * 2)
    same(call("npu_quantize", x, scales, ints([1] * 8), torch.qint8), [[3, -2, 127, 5] * 2])
    same(call("npu_quantize", x, scales, None, torch.quint4x2, -1, False), [[0x07E007E0]])
    same(call("npu_convert_weight_to_int4pack", ints([[1, -1, 2, 0, 0, 0, 0, 7]])), [[0x700002F1]])
    x, smooth = randn(4, 16), randn(2, 16)
    y, scale = call("npu_dynamic_quant", x, smooth_scales=smooth, group_index=ints([1, 4]))
    smoothed = x.double() * smooth[[0, 1, 1, 1]]
    close(scale, smoothed.abs().amax(1) / 127, 1e-6)
    assert (y.cpu() - smoothed / scale.cpu()[:, None]).abs().max() <= 0.501
    y, scale = call("npu_dynamic_quant", x, dst_type=torch.float8_e4m3fn)
    assert y.dtype == torch.float8_e4m3fn and y.cpu().float().abs().amax(1).tolist() == [448] * 4


def test_microscaling_feeds_the_product():
    x = torch.tensor([[6.0, -1.5] * 16 + [12.0, 1] * 16], dtype=BF16)
    y, scale = call("npu_dynamic_mx_quant", x)
    same(y, [[0xB7] * 16 + [0x17] * 16])
    same(scale, [[[127, 128]]])
    types = dict.fromkeys(["scale_dtype", "pertoken_scale_dtype"], torch_npu.float8_e8m0fnu)
    for dtype in torch_npu.float4_e2m1fn_x2, torch_npu.float8_e4m3fn:
        y, scale = (each.cpu() for each in call("npu_dynamic_mx_quant", x.repeat(3, 2), dst_type=dtype))
        types |= {
            "x1_dtype": dtype,
            "x2_dtype": dtype,
            "output_dtype": torch.float32,
            "group_sizes": [1, 1, 32],
        }
        product = call("npu_quant_matmul", y, y.T, scale.transpose(0, 1), pertoken_scale=scale, **types)
        same(product, [[2 * 16 * (36 + 2.25 + 144 + 1)] * 3] * 3)


def test_quantised_products():
    a, b, bias = codes(2, 3, 32), codes(32, 16), codes(16).int()
    scale, by_row, exact = torch.rand(16) / 100, torch.rand(3), a.double() @ b.double()
    y = call("npu_quant_matmul", a, b, scale, pertoken_scale=by_row, bias=bias, output_dtype=HALF)
    close(y, (exact + bias) * scale * by_row[:, None])
    same(call("npu_quant_matmul", a, b, scale, output_dtype=torch.int32), exact)
    cut = (scale.view(torch.int32) & -0x2000).view(torch.float32)
    same(call("npu_quant_matmul", a, b, scale / 8), (exact * cut / 8).round().clamp(-128, 127))
    in_nz = torch_npu.npu_format_cast(b.npu(), 29)
    close(torch_npu.npu_quant_matmul(a.npu(), in_nz, scale.npu(), output_dtype=BF16), exact * scale, 1e-2)
    a, b = codes(3, 32, bound=8).int(), codes(16, 32, bound=8).int()
    packed = [torch_npu.npu_convert_weight_to_int4pack(x.npu()).cpu() for x in (a, b)]
    close(call("npu_quant_matmul", packed[0], packed[1].T, torch.ones(1), output_dtype=HALF), a @ b.T)


@pytest.mark.parametrize(("kind", "listed"), [(0, [2, 2, 5]), (1, [2, 0, 3]), (2, [[0, 2], [2, 3], [1, 0]])])
def test_grouped_products(kind, listed):
    owners, settings = [0, 0, 2, 2, 2], {"group_list": ints(listed, torch.int64), "group_list_type": kind}
    settings |= {"split_item": 2, "group_type": 0}

    def each(x, weights):
        return torch.einsum("mk,mkn->mn", x.double(), weights.double()[owners])

    x, weights, bias = randn(5, 32), randn(3, 32, 8), randn(3, 8)
    close(
        call("npu_grouped_matmul", [x], [weights], bias=[bias], **settings)[0],
        each(x, weights) + bias[owners],
    )
    a, b, scale, by_row = codes(5, 32), codes(3, 32, 8), torch.rand(3, 8) / 999, torch.rand(5)
    scales = {"scale": [scale], "per_token_scale": [by_row], "output_dtype": HALF, "act_type": 5}
    (y,) = call("npu_grouped_matmul", [a], [b], **scales, **settings)
    close(y, functional.silu(each(a, b) * scale[owners] * by_row[:, None]))
    (y,) = call("npu_grouped_matmul", [x], [b], antiquant_scale=[scale.half()], **settings)
    close(y, each(x, b * scale.half()[:, None].double()))


def test_other_groupings(found):
    xs, weights = [randn(2, 4), randn(3, 4)], [randn(4, 6), randn(4, 6)]
    expected = [x.double() @ weight.double() for x, weight in zip(xs, weights, strict=True)]
    for given in (xs, {"group_type": -1}), ([torch.cat(xs)], {"group_list": [2, 5]}):
        for y, wanted in zip(
            call("npu_grouped_matmul", given[0], weights, **given[1]), expected, strict=True
        ):
            close(y, wanted)
    close(call("npu_grouped_matmul", xs, weights, split_item=3, group_type=0)[0], torch.cat(expected))
    settings = {"group_list": ints([1, 1], torch.int64), "split_item": 2}
    (y,) = call("npu_grouped_matmul", xs[:1], weights[:1], group_type=2, **settings)
    close(y, torch.stack([xs[0][:, :1].double() @ weights[0][:1].double(), torch.zeros(2, 6)]))
    (y,) = call("npu_grouped_matmul", xs[:1], weights, group_type=0, **settings)
    y[1, 0].item()
    assert [finding.kind for finding in found] == ["uninitialized"]  # no group has that row
    found.clear()


def test_routing_and_back():
    x, choices, probs = randn(3, 8), ints([[2, 0], [1, 2], [2, 3]]), torch.rand(3, 2)
    settings = {"expert_num": 4, "expert_tokens_num_flag": True}
    rows, index, sums, _ = call("npu_moe_init_routing_v2", x, choices, **settings)
    same(rows, x[[0, 1, 0, 1, 2, 2]])
    same(index, [2, 0, 1, 3, 4, 5])
    same(sums, [1, 2, 5, 6])
    close(call("npu_moe_token_unpermute", rows.cpu(), index.cpu(), probs), x * probs.sum(1, True))
    some = {"active_expert_range": [1, 3], "expert_tokens_num_type": 2, "quant_mode": 1}
    rows, index, pairs, scales = call("npu_moe_init_routing_v2", x, choices, **settings, **some)
    same(index, [1, -1, 0, 2, 3, -1])
    same(pairs, [[1, 1], [2, 3], [0, 0], [0, 0]])
    close(rows[:4] * scales[:4, None], x[[1, 0, 1, 2]], 2e-2)
    padded = {"drop_pad_mode": 1, "expert_capacity": 2, "expert_tokens_num_type": 1}
    rows, index, counts, _ = call("npu_moe_init_routing_v2", x, choices, **settings, **padded)
    same(rows.flatten(0, 1), torch.cat([x, torch.zeros(1, 8)])[[0, 3, 1, 3, 0, 1, 2, 3]])
    same(index, [4, 0, 2, 5, -1, 6])
    same(counts, [1, 1, 3, 1])
    rows, index, _, scales = call(
        "npu_moe_init_routing_v2", x, choices, expert_num=4, quant_mode=3, row_idx_type=1
    )
    same(index, [1, 2, 0, 3, 4, 5])
    close(rows.cpu().float() * scales.cpu().float()[:, :1], x[[0, 1, 0, 1, 2, 2]], 0.13)


def test_scatter_by_coordinates():
    x = torch.zeros(2, 3, 2).npu()
    assert torch_npu.npu_scatter_nd_update_(x, ints([[1, 2], [0, 0]]).npu(), torch.eye(2).npu() + 1) is x
    same(x.flatten(), [1, 2] + [0] * 8 + [2, 1])
    for index in -1, 2:
        with pytest.raises(RuntimeError, match="an axis that has 2 places"):
            torch_npu.npu_scatter_nd_update_(x, ints([[index]]).npu(), x[:1].clone())


def test_a_paged_cache_gives_back_what_was_put():
    key, value, slots = randn(4, 2, 16), randn(4, 2, 32), ints([9, -1, 4, 5])
    caches = [torch.empty(3, 4, 2, width, dtype=HALF, device="npu") for width in (16, 32)]
    torch_npu.npu_scatter_pa_kv_cache(key.npu(), value.npu(), *caches, slots.npu(), cache_mode="Norm")
    same(caches[0][2, 1], key[0])
    outs = [torch.empty(2, 2, width, dtype=HALF, device="npu") for width in (16, 32)]
    where = {"seq_offset": ints([4]).npu(), "is_seq_lens_cumsum": True}
    torch_npu.npu_gather_pa_kv_cache(*caches, ints([[0, 1]]).npu(), ints([0, 2]).npu(), *outs, **where)
    same(torch.cat(outs, -1), torch.cat([key, value], -1)[2:])
    caches = [torch.zeros(3, strips, 4, 16, dtype=HALF, device="npu") for strips in (2, 4)]
    torch_npu.npu_scatter_pa_kv_cache(key.npu(), value.npu(), *caches, slots.npu())
    same(caches[1][2, :, 1].flatten(), value[0].flatten())
    assert not caches[1][2, :, 3].any()


@pytest.mark.parametrize(
    ("mode", "index", "slots"),
    [
        ("Norm", [[1, 0], [3, 2]], [1, 0, 7, 6]),
        ("PA", [5, 0, 2, 3], [5, 0, 2, 3]),
        ("PA_NZ", [5, 0, 2, 3], [5, 0, 2, 3]),
        ("PA_BLK_BNSD", [4, 0], [4, 5, 0, 1]),
    ],
)
def test_the_latent_cache(mode, index, slots):
    kv, gamma, cos, sin = randn(2, 1, 2, 576), randn(512), randn(2, 1, 2, 64), randn(2, 1, 2, 64)
    caches = [torch.zeros(2, *((1, 4) if mode == "Norm" else (4, 1)), n, dtype=HALF) for n in (64, 512)]
    index = ints(index, torch.int64)
    results = call(
        "npu_kv_rmsnorm_rope_cache", kv, gamma, cos, sin, index, *caches, cache_mode=mode, is_output_kv=True
    )
    expected = rotated(kv[..., 512:], cos, sin, "interleave-half"), rms(kv[..., :512], gamma, 1e-5)
    for cache, rows, wanted in zip(results[:2], results[2:], expected, strict=True):
        stored = cache.view(2, -1, 4, 16).transpose(1, 2) if mode == "PA_NZ" else cache
        close(stored.reshape(8, -1)[slots], wanted.reshape(4, -1))
        if mode != "Norm":
            close(rows, wanted)


@pytest.mark.parametrize("mode", ["PA_NZ", "PA_BLK_NZ"])
@pytest.mark.parametrize("slots", [[], [4, -1, 0]])
def test_a_strided_latent_cache_in_strips(mode, slots):
    count = len(slots)
    kv, gamma, cos = randn(count, 1, 1, 576), randn(512), randn(count, 1, 1, 64)
    joined = torch.zeros(2, 4, 1, 576, dtype=HALF).npu()
    caches = joined.split([64, 512], -1)
    operands = npu([kv, gamma, cos, cos, ints(slots, torch.int64)])
    torch_npu.npu_kv_rmsnorm_rope_cache(*operands, *caches, cache_mode=mode)
    expected = rotated(kv[..., 512:], cos, cos, "interleave-half"), rms(kv[..., :512], gamma, 1e-5)
    for cache, rows in zip(caches, expected, strict=True):
        wanted = torch.zeros(8, cache.shape[3], dtype=torch.float64)
        wanted[slots[::2]] = rows[::2, 0, 0]
        close(cache.cpu().reshape(2, -1, 4, 16).transpose(1, 2).reshape(8, -1), wanted)


def test_paged_attention_of_no_sequences():
    query, cache, table = npu([randn(0, 2, 16), randn(3, 16, 1, 16), ints([]).view(0, 2)])
    out = torch.empty_like(query)
    assert torch_npu._npu_paged_attention(query, cache, cache, 1, 2, 0.5, table, ints([]), out) is None


def test_a_refused_rank_names_the_right_ones():
    with pytest.raises(RuntimeError, match="input has 0 dimensions, but it must have 1 to 8"):
        call("npu_rms_norm", torch.ones(()), torch.ones(()))


@pytest.mark.parametrize("layout", ["BNSD", "BSND", "BSH", "BNSD_BSND"])
def test_attention_for_inference(layout):
    def laid(x, name):
        return x if name == "BNSD" else x.transpose(1, 2).flatten(2) if name == "BSH" else x.transpose(1, 2)

    q, k, v, shift = randn(2, 4, 3, 16), randn(2, 2, 6, 16), randn(2, 2, 6, 16), randn(1, 4, 3, 6)
    settings = {"num_heads": 4, "num_key_value_heads": 2, "scale": 0.25, "input_layout": layout}
    settings |= {"atten_mask": above(2048, 2048), "sparse_mode": 3, "actual_seq_lengths_kv": [6, 4]}
    operands = [laid(x, layout.split("_")[0]) for x in (q, k, v)]
    y, lse = call(
        "npu_fused_infer_attention_score", *operands, pse_shift=shift, softmax_lse_flag=True, **settings
    )
    expected, scores = attention(q, k, v, 0.25, torch.stack([above(3, 6, 3), above(3, 6, 1)])[:, None], shift)
    close(y, laid(expected, layout.split("_")[-1]))
    close(lse, scores.logsumexp(-1, True), 1e-5)


def test_attention_on_a_paged_cache():
    q, rope, table, lengths = randn(3, 2, 16), randn(3, 2, 8), ints([[2, 0], [1, -1]]), [20, 5]
    k, v, k_rope = randn(3, 16, 1, 16), randn(3, 16, 1, 16), randn(3, 16, 1, 8)

    def expected(q, k, rows):
        for own, pages, length in zip(rows, ([2, 0], [1]), lengths, strict=True):
            keys, values = (x[pages].flatten(0, 1)[:length].transpose(0, 1) for x in (k, v))
            yield attention(q[own].transpose(0, 1), keys, values, 0.5)[0].transpose(0, 1)

    settings = {
        "num_heads": 2,
        "num_key_value_heads": 1,
        "scale": 0.5,
        "input_layout": "TND",
        "block_size": 16,
    }
    settings |= {"actual_seq_lengths": [2, 3], "actual_seq_lengths_kv": lengths, "block_table": table.npu()}
    settings |= {"query_rope": rope.npu(), "key_rope": k_rope.transpose(1, 2).npu()}
    operands = q.npu(), k.flatten(2).npu(), v.flatten(2).npu()
    workspace = torch_npu._npu_fused_infer_attention_score_get_max_workspace(*operands, **settings)
    out = [torch.empty_like(operands[0]), torch.empty(1, device="npu")]
    torch_npu.npu_fused_infer_attention_score.out(*operands, **settings, workspace=workspace, out=out)
    close(
        out[0], torch.cat(list(expected(torch.cat([q, rope], -1), torch.cat([k, k_rope], -1), ([0, 1], [2]))))
    )
    torch_npu._npu_paged_attention(
        q[:2].npu(), k.npu(), v.npu(), 1, 2, 0.5, table.npu(), ints(lengths), out[0][:2]
    )
    close(out[0][:2], torch.cat(list(expected(q, k, ([0], [1])))))


def test_attention_for_training():
    q, k, v, pse = (
        torch.randn(2, 4, 3, 8),
        torch.randn(2, 2, 5, 8),
        torch.randn(2, 2, 5, 8),
        torch.randn(2, 4, 1, 5),
    )
    mask = above(3, 5)

    def fused(*operands):
        laid = (x.permute(2, 0, 1, 3).flatten(2) for x in operands)
        y = torch_npu.npu_fusion_attention(*laid, 4, "SBH", pse.npu(), atten_mask=mask.npu(), scale=0.5)[0]
        return y.unflatten(2, (4, 8)).permute(1, 2, 0, 3)

    gradients_agree(fused, lambda *operands: attention(*operands, 0.5, mask, pse * 0.5)[0], q, k, v)
    _, peak, total, *_, count = call("npu_fusion_attention", q, k, v, 4, "BNSD")
    scores = attention(q, k, v, 1)[1]
    close(peak, scores.amax(-1, True).expand(2, 4, 3, 8), 1e-5)
    close(peak + total.log(), scores.logsumexp(-1, True).expand(2, 4, 3, 8), 1e-5)
    assert count == scores.numel()


def test_training_on_packed_sequences():
    settings = {"actual_seq_qlen": [2, 5, 0], "actual_seq_kvlen": [2, 5, 0], "sparse_mode": 2}

    def fused(*operands):
        return torch_npu.npu_fusion_attention(
            *operands, 2, "TND", atten_mask=above(2048, 2048).npu(), **settings
        )[0]

    def formula(*operands):
        hidden = above(5, 5) | ~torch.block_diag(torch.ones(2, 2), torch.ones(3, 3)).bool()
        return attention(*(x.transpose(0, 1) for x in operands), 1, hidden)[0].transpose(0, 1)

    gradients_agree(fused, formula, *torch.randn(3, 5, 2, 8))


def test_what_a_card_refuses_or_jumar_lacks_is_named():
    x = torch.ones(2, 8).npu()
    with pytest.raises(RuntimeError, match="npu_dynamic_quant: x is ACL_FLOAT, which"):
        torch_npu.npu_dynamic_quant(x)
    with pytest.raises(RuntimeError, match="not on cpu and npu:0"):
        torch_npu.npu_rms_norm(x, torch.ones(8))
    with pytest.raises(NotImplementedError, match="does not implement keep_prob"):
        torch_npu.npu_fusion_attention(x[None], x[None], x[None], 1, "BSH", keep_prob=0.9)
    with pytest.raises(NotImplementedError, match="npu_add_rms_norm has no backward pass"):
        torch_npu.npu_add_rms_norm(x.clone().requires_grad_(), x, x[0])[0].sum().backward()


def test_fused_operators_are_ordered_like_any_work(found):
    x, side = torch.ones(2, 8).npu(), torch.npu.Stream()
    cache, places = torch.zeros(2, 8).npu(), ints([[0], [1]]).npu()
    torch.npu.synchronize()
    y = torch_npu.npu_swiglu(x)
    torch_npu.npu_scatter_nd_update_(cache, places[:1], x[:1])
    with torch.npu.stream(side):
        torch_npu.npu_scatter_nd_update_(cache, places[1:], x[1:])
        assert found == []
        torch_npu.npu_swiglu(y)
    torch.npu.synchronize()
    assert [finding.kind for finding in found] == ["race"]
    assert all("npu_swiglu" in site.text for site in found.pop().sites)


def test_a_graph_reads_the_indices_at_each_replay():
    x, cache, place = torch.ones(1, 4).npu(), torch.zeros(3, 2).npu(), ints([[0]]).npu()
    with torch.npu.graph(graph := torch.npu.NPUGraph()):
        torch_npu.npu_scatter_nd_update_(cache, place, torch_npu.npu_swiglu(x))
    place.fill_(2)
    graph.replay()
    close(cache, torch.tensor([[0, 0], [0, 0], [0.7311, 0.7311]]))
