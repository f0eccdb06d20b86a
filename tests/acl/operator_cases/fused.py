"""Fused operators, as chains of torch's."""

from . import between, case, normal, torch, whole
from .quantised import dynamic, to_int8

F = torch.nn.functional
X, Y, GAMMA, SCALES = normal(3, 8), normal(3, 8), normal(8), 2.0 ** whole(-5, -2, 8)
ROWS, NONE = normal(2, 3, 8), [None] * 2


def added_norm(x, y, gamma):
    return F.rms_norm(x + y, [8], gamma, 1e-5)


def twice_dynamic(x, y, gamma, first, second, eps):
    (a, a_scale), (b, b_scale) = (dynamic(added_norm(x, y, gamma), each) for each in (first, second))
    return a, b, x + y, a_scale, b_scale


case(
    "AddRmsNormQuant",
    lambda x, y, gamma, s, t, zero, *_: (
        to_int8(added_norm(x, y, gamma) / s + zero),
        to_int8(added_norm(x, y, gamma) / t),
        x + y,
    ),
    *(X, Y, GAMMA, SCALES, 2 * SCALES, whole(-5, 5, 8, dtype=torch.int32), None, -1, 1e-5, True),
)
case("AddRmsNormDynamicQuant", twice_dynamic, X, Y, GAMMA, SCALES, SCALES.flip(0), 1e-5)
case("Modulate", lambda x, scale, shift: x + x * scale[:, None] + shift, ROWS, normal(2, 8), normal(2, 1, 8))


def adaptive_norm(x, scale, shift, weight, bias, eps):
    y, mean, rstd = torch.native_layer_norm(x, [8], weight, bias, eps)
    return y * (1 + scale) + shift, mean, rstd


case("AdaLayerNormV2", adaptive_norm, ROWS, normal(2, 1, 8), normal(2, 1, 8), GAMMA, normal(8), 1e-5)


def clipped(gate, value):
    gate = gate.clamp(max=2)
    return gate * (1.7 * gate).sigmoid() * (value.clamp(-2, 2) + 1)


case("ClippedSwiglu", lambda x, *_: clipped(*x.chunk(2, 1)), X, None, 1, 1.7, 2.0, 1.0, False, normal(3, 4))
case(
    "ClippedSwiglu",
    lambda x, *rest: torch.cat([clipped(x[:2, ::2], x[:2, 1::2]), rest[-1][2:]]),
    *(X, torch.tensor([1, 1]), -1, 1.7, 2.0, 1.0, True, normal(3, 4)),
)


def dequantised(x, columns, rows, bias, smoothing, *_):
    left, right = ((x + bias[[0, 1, 1]]) * columns[[0, 1, 1]] * rows[:, None]).chunk(2, 1)
    return dynamic(F.silu(left) * right, smoothing[[0, 1, 1]])


OUTPUTS = torch.zeros(3, 4, dtype=torch.int8), torch.zeros(3)
case(
    "DequantSwigluQuant",
    dequantised,
    *(whole(-99, 99, 3, 8, dtype=torch.int32), between(0, 1, 2, 8), between(0, 0.1, 3)),
    *(
        whole(-9, 9, 2, 8, dtype=torch.int32),
        between(1, 2, 2, 4),
        torch.tensor([1, 2]),
        True,
        "dynamic",
        *OUTPUTS,
    ),
)
case(
    "DequantSwigluQuant",
    lambda x, *_: dynamic(x[:, :4].float() * F.silu(x[:, 4:].float()), 1),
    *(X.half(), *[None] * 5, False, "dynamic", *OUTPUTS),
)

WEIGHT = normal(8, 4)
case("FusedMatmul", lambda a, b, bias, *_: (a @ b + bias).relu(), X, WEIGHT, normal(4), None, "relu", 3)
case("FusedMatmul", lambda a, b, _, c, *rest: a @ b * c, ROWS, normal(2, 8, 4), None, normal(3, 4), "mul", 3)
case(
    "FusedMatmul", lambda a, b, bias, c, *_: a @ b + bias + c, X, WEIGHT, normal(1, 4), normal(3, 4), "add", 3
)
for kind, form in (("gelu_erf", "none"), ("gelu_tanh", "tanh")):
    case(
        "FusedMatmul",
        lambda a, b, *_, form=form: F.gelu(a.float() @ b.float(), approximate=form).half(),
        *(X.half(), WEIGHT.half(), *NONE, kind, 0),
    )

# Of the probabilities 0.1, 0.4, 0.2 and 0.3, the first row keeps three and then 7/9 >= 0.7 of those.
case(
    "ApplyTopKTopP",
    lambda x, *_: x.masked_fill(torch.tensor([[1, 0, 1, 0], [1, 0, 0, 0], [1, 0, 1, 1]]).bool(), -torch.inf),
    torch.tensor([0.1, 0.4, 0.2, 0.3]).log().expand(3, 4),
    torch.tensor([0.7, 0.8, 0]),
    torch.tensor([3, 0, 2], dtype=torch.int32),
)

IMAGES, WEIGHTS = normal(2, 4, 3), (normal(4), normal(4))


def group_swish(x, gamma, beta, *_):
    y, mean, rstd = torch.native_group_norm(x, gamma, beta, len(x), 4, 3, 2, 1e-5)
    return y * (1.5 * y).sigmoid(), mean, rstd


case("GroupNormSwish", group_swish, IMAGES, *WEIGHTS, 2, "NCHW", 1e-5, True, 1.5)
case(
    "GroupNormBackward",
    torch.ops.aten.native_group_norm_backward,
    *(normal(2, 4, 3), IMAGES, normal(2, 2), between(0.3, 1, 2, 2), WEIGHTS[0], 2, 4, 3, 2, [True] * 3),
)
for training in (False, True):
    case(
        "BatchNormBackward",
        torch.ops.aten.native_batch_norm_backward,
        *(normal(6, 4), normal(6, 4), *WEIGHTS, between(1, 2, 4), normal(4), between(0.3, 1, 4)),
        *(training, 1e-5, [True] * 3),
    )

TARGET, CLASSES = torch.tensor([1, 5, 7]), between(0.5, 2, 8)
for reduction in ("none", "mean", "sum"):
    case(
        "CrossEntropyLoss",
        lambda x, target, weight, reduction, *_: (
            F.cross_entropy(x, target, weight, ignore_index=5, reduction=reduction, label_smoothing=0.1),
            x.log_softmax(1),
            *NONE,
        ),
        *(X, TARGET, CLASSES, reduction, 5, 0.1, 0.0, False),
    )


def adam_w(weight, mean, square, power1, power2, rate, decay, beta1, beta2, eps, grad, peak, *flags):
    state = [x.clone() for x in (weight, grad, mean, square, peak)]
    settings = {"lr": rate, "weight_decay": decay, "beta1": beta1, "beta2": beta2, "eps": eps}
    numbers = {name: value.item() for name, value in settings.items()}
    lists = [[x] for x in (*state, torch.tensor(2.0))]
    torch._fused_adamw_(
        *lists[:4], lists[4] * flags[0], lists[5], **numbers, amsgrad=flags[0], maximize=flags[1]
    )
    return state[0], state[2], state[3]


for flag in (False, True):
    SETTINGS = torch.tensor([0.5, 0.75, 0.125, 0.25, 0.5, 0.75, 2**-10]).split(1)
    case(
        "ApplyAdamW",
        adam_w,
        X,
        Y,
        between(0, 3, 3, 8),
        *SETTINGS,
        normal(3, 8),
        between(0, 3, 3, 8),
        flag,
        flag,
    )

AT = torch.tensor([2, 0, 2])
for name, how in (("ScatterMax", "amax"), ("ScatterMin", "amin"), ("ScatterMul", "prod")):
    case(
        name,
        lambda x, at, y, _, how=how: x.scatter_reduce(0, at[:, None].expand(3, 8), y, how),
        X,
        AT,
        Y,
        False,
    )
case("TfScatterAdd", lambda x, at, y: x.index_add(0, at, y), X, AT, Y)
case(
    "TfScatterAdd", lambda x, at, y: x.index_put(tuple(at.T), y, True), X, torch.stack([AT, AT], 1), normal(3)
)
case("EmbeddingRenorm", lambda x, *rest: torch.embedding_renorm_(x.clone(), *rest), X, AT, 3.0, 2.0)
case("Unique", lambda x, *_: x.unique(return_inverse=True), whole(0, 4, 2, 5).float(), True, True)
for dim in (None, 1):
    case(
        "UniqueConsecutive",
        lambda x, *_, dim=dim: x.unique_consecutive(True, True, dim),
        *(torch.tensor([[3, 3, 1], [1, 1, 3]]), True, True, dim or 1000),
    )
