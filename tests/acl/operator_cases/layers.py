from functools import partial

from . import backward, between, case, gradients, normal, torch, whole

F, aten = torch.nn.functional, torch.ops.aten
X, OTHER, GRAD, UNIT = normal(2, 4, 6), normal(2, 4, 6), normal(2, 4, 6), between(0.05, 0.95, 2, 4, 6)
GAMMA, BETA, WEIGHT, BIAS, SPREAD = normal(6), normal(6), normal(4), normal(4), between(0.5, 2, 4)
EPS = 0.125


def rms_norm(x, gamma, eps):
    axes = tuple(range(-gamma.ndim, 0))
    return F.rms_norm(x, gamma.shape, gamma, eps), (x.square().mean(axes, True) + eps).rsqrt()


def add_rms_norm(order):
    return lambda a, b, *rest: tuple((*rms_norm(a + b, *rest), a + b)[n] for n in order)


def batch_norm(x, weight, bias, mean, variance, training, momentum, eps):
    mean, variance = mean.clone(), variance.clone()
    y, *saved = torch.native_batch_norm(x, weight, bias, mean, variance, training, momentum, eps)
    return mean, variance, y, *(saved if training else [None, None])


def group_norm_silu(x, gamma, beta, groups, eps, activates=True):
    y, mean, rstd = torch.native_group_norm(x, gamma, beta, 2, 4, 6, groups, eps)
    return F.silu(y) if activates else y, mean, rstd


def batch_backward(grad, x, mean, rstd, weight, sums, products, counts):
    mean, rstd, weight, sums, products = (v[:, None] for v in (mean, rstd, weight, sums, products))
    return (grad - sums / counts.sum() - (x - mean) * rstd**2 * products / counts.sum()) * rstd * weight


case("RmsNorm", rms_norm, X, GAMMA, EPS)
case("RmsNorm", rms_norm, X, normal(4, 6), EPS)
case("GemmaRmsNorm", lambda x, gamma, eps: rms_norm(x, gamma + 1, eps), X, GAMMA, EPS)
case("AddRmsNorm", add_rms_norm([0, 1, 2]), X, OTHER, GAMMA, EPS)
case("InplaceAddRmsNorm", add_rms_norm([0, 2, 1]), X, OTHER, GAMMA, EPS)
case("AddRmsNormCast", add_rms_norm([0, 0, 1, 2]), X, OTHER, GAMMA, EPS)
case(
    "RmsNormGrad",
    lambda grad, x, _, gamma: gradients(lambda *a: rms_norm(*a, EPS)[0], grad, x, gamma),
    GRAD,
    X.bfloat16().float(),
    rms_norm(X.bfloat16().float(), GAMMA, EPS)[1],
    GAMMA,
)
case("LayerNorm", torch.native_layer_norm, X, [4, 6], None, None, EPS)
case("LayerNorm", torch.native_layer_norm, X, [6], GAMMA, BETA, EPS)
case(
    "LayerNormWithImplMode", lambda *inputs: torch.native_layer_norm(*inputs[:5]), X, [6], GAMMA, BETA, EPS, 0
)
case(
    "AddLayerNorm",
    lambda a, b, gamma, beta, bias, eps, _: (
        *torch.native_layer_norm(a + b + bias, [6], gamma, beta, eps),
        a + b + bias,
    ),
    X,
    OTHER,
    GAMMA,
    BETA,
    normal(6),
    EPS,
    True,
)
case(
    "DeepNorm",
    lambda x, y, beta, gamma, alpha, eps: (2 * torch.native_layer_norm(alpha * x + y, [6], gamma, beta, eps))[
        1:4
    ],
    X,
    OTHER,
    BETA,
    GAMMA,
    0.25,
    EPS,
)
case(
    "LayerNormBackward",
    aten.native_layer_norm_backward,
    GRAD,
    X,
    [6],
    normal(2, 4, 1),
    between(0.5, 1, 2, 4, 1),
    GAMMA,
    BETA,
    [True, True, False],
)
case("GroupNorm", torch.native_group_norm, X, WEIGHT, BIAS, 2, 4, 6, 2, EPS)
case("GroupNormSilu", group_norm_silu, X, WEIGHT, None, 2, EPS)
case("GroupNormSiluV2", group_norm_silu, X, WEIGHT, BIAS, 4, EPS, False)
case("BatchNorm", batch_norm, X, WEIGHT, BIAS, normal(4), SPREAD, True, 0.25, EPS)
case("BatchNorm", batch_norm, X, None, BIAS, normal(4), SPREAD, False, 0.25, EPS)
case("BatchNormStats", lambda x, eps: (x.mean((0, 2)), (x.var((0, 2), False) + eps).rsqrt()), X, EPS)
case(
    "BatchNormElemt",
    lambda x, w, b, mean, rstd, _: F.batch_norm(x, mean, rstd**-2 - 1e-5, w, b),
    X,
    WEIGHT,
    BIAS,
    normal(4),
    SPREAD,
    EPS,
)
case(
    "BatchNormElemtBackward",
    batch_backward,
    GRAD,
    X,
    BIAS,
    SPREAD,
    WEIGHT,
    normal(4),
    normal(4),
    torch.tensor([5, 7], dtype=torch.int32),
)

CLASSES = whole(0, 4, 2, 3, 2)
for n in range(3):
    grad = normal() if n else GRAD
    for name, function, inputs in (
        ("L1Loss", aten.l1_loss, (X, OTHER, n)),
        ("MseLoss", aten.mse_loss, (X, OTHER, n)),
        ("SmoothL1Loss", aten.smooth_l1_loss, (X, OTHER, n, 1.5)),
        ("SoftMarginLoss", aten.soft_margin_loss, (X, OTHER.sign(), n)),
        ("KlDiv", lambda x, y, n, log: aten.kl_div(x, y, n, log_target=log), (X, UNIT, n, n == 1)),
        ("BinaryCrossEntropy", aten.binary_cross_entropy, (UNIT, UNIT.flip(0), GRAD.abs(), n)),
        (
            "BinaryCrossEntropyWithLogits",
            aten.binary_cross_entropy_with_logits,
            (X, UNIT, GAMMA, BETA.abs(), n),
        ),
    ):
        case(name, function, *inputs)
        case(f"{name}Backward", backward(function), grad, *inputs)
    case(
        "MseLossOut",
        lambda x, y, n: [(x - y) ** 2, ((x - y) ** 2).mean(0), ((x - y) ** 2).sum(0)][n],
        X,
        OTHER,
        n,
    )
    for name, x, target in (("", normal(12, 4), CLASSES.flatten()), ("2d", normal(2, 4, 3, 2), CLASSES)):
        if n:
            case(f"NLLLoss{name}", getattr(aten, f"nll_loss{name}_forward"), x, target, SPREAD, n, 1)
        grad = normal(*(() if n else target.shape))
        case(
            f"NLLLoss{name}Backward",
            getattr(aten, f"nll_loss{name}_backward"),
            grad,
            x,
            target,
            SPREAD,
            n,
            1,
            torch.tensor(3.0),
        )
case(
    "NLLLoss", lambda *inputs: (aten.nll_loss(*inputs), None), normal(12, 4), CLASSES.flatten(), SPREAD, 0, 1
)
case("KlDiv", lambda x, y, *_: F.kl_div(x, y, reduction="batchmean"), X, UNIT, 3, False)
case(
    "SoftmaxCrossEntropyWithLogits",
    lambda x, y: (F.cross_entropy(x, y, reduction="none"), x.softmax(1) - y),
    X[0],
    UNIT[0],
)

IMAGE, VOLUME = normal(2, 4, 7, 6), normal(1, 2, 5, 4, 6)


def convolve(*inputs):
    return aten.convolution(*inputs[:9])


for x, weight, *settings in (
    (X, normal(6, 2, 3), [2], [1], [1], False, [0], 2),
    (IMAGE, normal(6, 4, 3, 2), [2, 1], [1, 0], [1, 2], False, [0, 0], 1),
    (IMAGE, normal(4, 3, 3, 2), [2, 1], [1, 0], [1, 2], True, [1, 1], 2),
    (VOLUME, normal(2, 1, 2, 3, 2), [1, 1, 2], [0, 1, 1], [2, 1, 1], False, [0, 0, 0], 2),
):
    y = aten.convolution(x, weight, None, *settings)
    case("Convolution", convolve, x, weight, normal(y.shape[1]), *settings, 0)
    case(
        "ConvolutionBackward",
        lambda *a: aten.convolution_backward(*a[:11]),
        y / 8,
        x,
        weight,
        [y.shape[1]],
        *settings,
        [True] * 3,
        0,
    )
case(
    "Convolution",
    lambda x, w, *_: F.conv2d(F.pad(x, [0, 3, 1, 2]), w),
    IMAGE,
    normal(2, 4, 3, 3),
    None,
    [1, 1],
    [1, 2, 0, 3],
    [1, 1],
    False,
    [0, 0],
    1,
    0,
)
case(
    "ConvDepthwise2d",
    lambda x, w, _, *rest: F.conv2d(x, w, *rest[:4], 4),
    IMAGE,
    normal(8, 1, 3, 2),
    [3, 2],
    normal(8),
    [1, 2],
    [1, 0],
    [1, 1],
    0,
)
case(
    "ConvTbc",
    lambda x, w, b, pad, _: F.conv1d(x.permute(1, 2, 0), w.permute(2, 1, 0), b, 1, pad).permute(2, 0, 1),
    X,
    normal(2, 6, 4),
    BIAS,
    1,
    0,
)
case("Im2col", F.unfold, IMAGE, [3, 2], [1, 2], [1, 0], [2, 1])
case("Im2col", F.unfold, IMAGE[0], [3, 2], [1, 1], [0, 0], [1, 1])
case(
    "MaxPool",
    lambda x, *_: F.max_pool2d(F.pad(x, [0, 1, 1, 0], value=-99), 3, 2),
    IMAGE,
    [3, 3],
    [2, 2],
    0,
    [1, 0, 0, 1],
    [1, 1],
    0,
)
case("UpsampleNearest2d", F.interpolate, IMAGE, [10, 4])

for rank, x, suffix in ((2, IMAGE, "Indices"), (3, VOLUME, "Argmax")):
    kernel, stride, padding, sizes = ([3, 2, 2][:rank], [2, 1, 3][:rank], [1, 0, 1][:rank], [3, 5, 4][:rank])
    extra = [0] * (rank == 2)  # only the 2d forms take a cubeMathType
    for ceil in (False, True):
        pool, settings = (
            getattr(aten, f"max_pool{rank}d_with_indices"),
            (kernel, stride, padding, [1] * rank, ceil),
        )
        y, indices = pool(x, *settings)
        case(f"MaxPool{rank}dWith{suffix}", pool, x, *settings)
        unpool = partial(
            lambda f, g, x, at, *s: f(g, x, *s, at), getattr(aten, f"max_pool{rank}d_with_indices_backward")
        )
        case(f"MaxPool{rank}dWith{suffix}Backward", unpool, -y, x, indices, *settings)
        for counted, divisor in ((False, 0), (True, 0), (True, 5)):
            pool = partial(lambda f, x, *s: f(x, *s[:5], s[5] or None), getattr(aten, f"avg_pool{rank}d"))
            settings = (kernel, stride, padding, ceil, counted, divisor, *extra)
            case(f"AvgPool{rank}d", pool, x, *settings)
            case(f"AvgPool{rank}dBackward", backward(pool), pool(x, *settings), x, *settings)
    average, largest = (getattr(aten, f"adaptive_{kind}_pool{rank}d") for kind in ("avg", "max"))
    y, indices = largest(x, sizes)
    case(f"AdaptiveAvgPool{rank}d", average, x, sizes)
    case(f"AdaptiveMaxPool{rank}d", largest, x, sizes)
    case(f"AdaptiveAvgPool{rank}dBackward", getattr(aten, f"_adaptive_avg_pool{rank}d_backward"), y, x)
    case(
        f"AdaptiveMaxPool{rank}dBackward", getattr(aten, f"adaptive_max_pool{rank}d_backward"), y, x, indices
    )
