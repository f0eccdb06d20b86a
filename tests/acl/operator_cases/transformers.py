"""Attention, rotations, and the products of language models."""

from . import between, case, normal, torch, whole
from .quantised import NIBBLES, WORD, to_int8

F = torch.nn.functional
INT8, INT32 = torch.int8, torch.int32


def rotated(x, cos, sin, mode):
    if mode == 1:
        turned = torch.view_as_real(1j * torch.view_as_complex(x.unflatten(-1, (-1, 2)))).flatten(-2)
    elif mode == 3:
        x, turned = x[..., [0, 2, 4, 6, 1, 3, 5, 7]], torch.cat([-x[..., 1::2], x[..., ::2]], -1)
    else:
        a, b, c, d = x.chunk(4, -1)
        turned = torch.cat([-b, a, -d, c] if mode else [-c, -d, a, b], -1)
    return x * cos + turned * sin


for mode in range(4):
    case("RotaryPositionEmbedding", rotated, normal(2, 3, 2, 8), normal(1, 3, 1, 8), normal(1, 3, 1, 8), mode)


def attention_case(query, keys, values, answer, *, layout="BNSD", shift=None, mask=None, **rest):
    """Four query heads share two key heads."""
    lengths = rest.get("rows"), rest.get("columns"), rest.get("pages")
    sparse = *rest.get("band", (2**31 - 1,) * 2), layout, 2, rest.get("mode", 0), 0, rest.get("page", 0)

    def checked(query, keys, values, shift, *_):
        if not query.numel():
            raise ValueError
        return answer(query, keys, values, shift)

    flags = 0, rest.get("lse", False), 0, 0
    case(
        "FusedInferAttentionScoreV2",
        checked,
        query,
        keys,
        values,
        shift,
        mask,
        *lengths,
        4,
        0.3,
        *sparse,
        *flags,
    )


def sdpa(query, key, value, mask=None):
    return F.scaled_dot_product_attention(query, key, value, mask, scale=0.3, enable_gqa=True)


def with_lse(query, keys, values, shift):
    scores = 0.3 * query @ keys[0].repeat_interleave(2, 1).mT + shift
    return sdpa(query, keys[0], values[0], shift), scores.logsumexp(-1, True)


def seeing(allowed):
    return lambda query, keys, values, _: (sdpa(query, keys[0], values[0], allowed), None)


def ragged(query, keys, values, _):
    """BSH, one tensor for each sequence, and only two queries in the second."""
    heads = [
        [x.unflatten(-1, (-1, 8)).transpose(1, 2) for x in each] for each in (query.split(1), keys, values)
    ]
    y = torch.cat([sdpa(*sequence) for sequence in zip(*heads, strict=True)]).transpose(1, 2).flatten(2)
    y[1, 2:] = 0
    return y, None


def paged(query, keys, values, _):
    def sequence(n, pages, length):
        key, value = (
            x[0][pages].flatten(0, 1)[:length].unflatten(1, (2, 8)).transpose(0, 1) for x in (keys, values)
        )
        return sdpa(query[n].transpose(0, 1), key, value).transpose(0, 1)

    return torch.stack([sequence(0, [2, 0], 20), sequence(1, [1], 3)]), None


Q, K, V = normal(2, 4, 3, 8), [normal(2, 2, 5, 8)], [normal(2, 2, 5, 8)]
ONES, TRIANGLE = torch.ones(3, 5, dtype=torch.bool), torch.ones(2048, 2048, dtype=torch.bool).triu(1)
HIDDEN = torch.tensor([[0, 1, 0, 0, 1], [1, 1, 1, 1, 1], [0, 0, 0, 1, 0]], dtype=torch.bool)
attention_case(Q, K, V, with_lse, shift=normal(1, 4, 3, 5), lse=True)
attention_case(Q, K, V, seeing(~HIDDEN), mask=HIDDEN)
attention_case(Q, K, V, seeing(ONES.tril()), mask=TRIANGLE, mode=2)
attention_case(Q, K, V, seeing(ONES.tril(2)), mask=TRIANGLE, mode=3)
attention_case(Q, K, V, seeing(ONES.tril(2).triu(1)), mask=TRIANGLE, mode=4, band=(1, 0))
LISTS = [[normal(1, length, 16) for length in (5, 2)] for _ in "kv"]
attention_case(normal(2, 3, 32), *LISTS, ragged, layout="BSH", rows=[3, 2])
PAGES = torch.tensor([[2, 0], [1, -1]], dtype=INT32)
POOLS = [normal(3, 16, 16)], [normal(3, 16, 16)]
attention_case(normal(2, 1, 4, 8), *POOLS, paged, layout="BSND", columns=[20, 3], pages=PAGES, page=16)


def delta_rule(query, key, value, beta, states, lengths, slots, g, gk, accepted, scale):
    """S <- S diag(a) (I - b k k') + b v k', for tokens 0 and 1 from slot 0, and for token 2 from slot 1."""
    after, y = states.clone(), torch.zeros_like(value)
    for head in range(2):
        for tokens, state in (([0, 1], states[0, head]), ([2], states[1, head])):
            for t in tokens:
                k, b, decay = key[t, 0], beta[t, head], (g[t, head] + gk[t, head]).exp().diag()
                state = state @ decay @ (torch.eye(4) - b * k.outer(k)) + b * value[t, head].outer(k)
                after[slots[t], head], y[t, head] = state, scale * state @ query[t, 0]
    return after, y


case(
    "RecurrentGatedDeltaRule",
    delta_rule,
    *(between(-1, 1, *shape) for shape in [(3, 1, 4), (3, 1, 4), (3, 2, 5)]),
    between(0, 1, 3, 2),
    normal(4, 2, 5, 4),
    *(torch.tensor(values, dtype=INT32) for values in ([2, 1], [3, 0, 1])),
    between(-1, 0, 3, 2),
    between(-1, 0, 3, 2, 4),
    torch.tensor([2, 1], dtype=INT32),
    0.5,
)

# The codes of these values, from the lowest, are 2, 10, 7, 15, 0, 1, 12 and 3.
FP4, FP4_WORD = torch.tensor([[1, -1, 6, -6, 0, 0.5, -2, 1.5]]), torch.tensor([[0x3C10F7A2]], dtype=INT32)
case("ConvertWeightToINT4Pack", lambda x: WORD, NIBBLES.int())
case("ConvertWeightToINT4Pack", lambda x: FP4_WORD.view(torch.float32), FP4)

X, CODES, POWERS = normal(3, 40), whole(-9, 9, 40, 8, dtype=INT8), 2.0 ** whole(-3, 2, 2, 8)
GROUP_OF = [0] * 32 + [1] * 8
for name, more in (("WeightQuantBatchMatmulV2", ()), ("WeightQuantBatchMatmulV3", (0,))):
    case(
        name,
        lambda x, w, scale, offset, bias, *_: x @ ((w + offset[GROUP_OF]) * scale[GROUP_OF]) + bias,
        *(X, CODES, POWERS, whole(-3, 3, 2, 8).float(), normal(8), 32, *more),
    )
    case(
        name,
        lambda x, _, scale, *rest: x @ (NIBBLES * scale),
        normal(3, 1),
        WORD,
        POWERS[0],
        None,
        None,
        0,
        *more,
    )

ENDS, WEIGHTS = torch.tensor([1, 1, 4]), normal(3, 6, 2)
case(
    "GroupedMatmulV3",
    lambda x, w, bias, *rest: [
        torch.cat([x[0][:1] @ w[0][0] + bias[0][0], x[0][1:4] @ w[0][2] + bias[0][2], rest[-1][0][4:]])
    ],
    *([normal(5, 6)], [WEIGHTS], [normal(3, 2)], None, None, None, None, ENDS, 2, 0, [normal(5, 2)]),
)
case(
    "GroupedMatmulV3",
    lambda x, w, *rest: [
        torch.stack([x[0][:, a:b] @ w[0][a:b] for a, b in ((0, 1), (1, 1), (1, 4))]).view_as(rest[-1][0])
    ],
    *([normal(5, 4)], [normal(4, 2)], None, None, None, None, None, ENDS, 3, 2, [normal(3, 5, 2)]),
)
case(
    "GroupedMatmulV3",
    lambda x, w, *_: [a @ b for a, b in zip(x, w, strict=True)],
    *(
        [normal(2, 3), normal(1, 6)],
        [normal(3, 4), normal(6, 2)],
        *[None] * 6,
        0,
        -1,
        [normal(2, 4), normal(1, 2)],
    ),
)
HALVED = torch.full((8,), 0x40003F000000)
case(
    "GroupedMatmulV3",
    lambda x, w, *_: [to_int8(x[0].float() @ w[0].float() / 2)],
    *([CODES.T], [CODES], None, [HALVED], *[None] * 4, 0, -1, [torch.zeros(8, 8, dtype=INT8)]),
)
case(
    "GroupedMatmulV3",
    lambda x, w, *rest: [x[0].float() @ ((w[0] + 1) * POWERS[0])],
    *([X.half()], [CODES], None, None, None, [POWERS[0].half()], [torch.ones(8).half()], None, 0, -1),
    [torch.zeros(3, 8)],
)
