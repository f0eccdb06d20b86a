"""The documented formulas, in torch, and hand-worked values."""

from . import between, case, normal, torch, whole

INT8 = torch.int8
X, SCALES = (normal(4, 8) * 20).bfloat16().float(), torch.tensor([0.25, 0.5, 1, 2, 4, 0.125, 0.5, 8])
A, B = whole(-128, 128, 3, 4, 16, dtype=INT8), whole(-128, 128, 16, 8, dtype=INT8)
BIAS, ROWS = whole(-999, 999, 8, dtype=torch.int32), between(0.001, 0.01, 4)
# The nibbles 1, -1, 7, -8, 0, 2, -2 and 3, from the lowest.
NIBBLES, WORD = torch.tensor([[1.0, -1, 7, -8, 0, 2, -2, 3]]), torch.tensor([[0x3E2087F1]], dtype=torch.int32)


def to_int8(x):
    return x.round().clamp(-128, 127).to(INT8)


def dynamic(x, smoothing):
    scale = (x * smoothing).abs().amax(-1) / 127
    return to_int8(x * smoothing / scale[:, None]), scale


def asymmetric(x, smoothing, ends, _):
    x = x * smoothing[[0, 1, 1, 1]]
    scale = (x.amax(-1) - x.amin(-1)) / 255
    offset = 127 - x.amax(-1) / scale
    return to_int8(x / scale[:, None] + offset[:, None]), scale, offset


def microscaled(x, dim, mode, dtype, block, algorithm):
    blocks = x.movedim(dim, -1).unflatten(-1, (-1, 2, 32))
    peaks = blocks.abs().amax(-1, True)
    scales = 2 ** ((peaks / 448).log2().ceil() if algorithm else peaks.log2().floor() - 8)
    y = (blocks / scales).clamp(-448, 448).flatten(-3).movedim(-1, dim)
    return y.to(torch.float8_e4m3fn), scales[..., 0].movedim(-2, dim % x.ndim).to(torch.float8_e8m0fnu)


def product(a, b):
    return a.float() @ b.float()


case("Quantize", lambda x, scales, zeros, *_: to_int8(x / scales + zeros), X, SCALES, BIAS // 99, INT8, 1)
case(
    "AscendQuantV3",
    lambda x, s, o, *_: to_int8((x * s * s + o).floor()),
    X,
    SCALES,
    -SCALES,
    True,
    "floor",
    2,
    -1,
)
case("AscendQuantV3", lambda *_: WORD, NIBBLES, torch.ones(1), None, False, "round", 3, -1)
case("AscendAntiQuant", lambda x, s, o, *_: ((x + o) * s).half(), B, SCALES, -SCALES, 1, False)
case("AscendAntiQuant", lambda *_: (4 * NIBBLES).half(), WORD, torch.tensor([2.0]), None, 1, True)
case("DynamicQuant", dynamic, X, SCALES)
case(
    "DynamicQuantV2",
    asymmetric,
    X,
    torch.stack([SCALES, SCALES.flip(0)]),
    torch.tensor([1, 4], dtype=torch.int32),
    2,
)
case("DynamicMxQuant", microscaled, normal(3, 128), -1, None, 36, 32, 0)
case("DynamicMxQuant", microscaled, normal(64, 3), 0, "rint", 36, 32, 1)
case(
    "TransQuantParamV2",
    lambda *_: torch.tensor([0x7FA03F800000]),
    torch.tensor([1.0009]),
    torch.tensor([-3.2]),
)
case("TransQuantParamV3", lambda *_: torch.tensor([0x40003F802000]), torch.tensor([1.0009]), None, 1)
case(
    "QuantMatmulV3",
    lambda a, b, *rest: to_int8((product(a, b) + BIAS) / 512 - 3),
    A,
    B,
    torch.tensor([0x7FA03B000000]),
    None,
    BIAS,
    False,
    False,
)
case(
    "QuantMatmulV3",
    lambda *_: torch.tensor([[132]], dtype=torch.int32),
    WORD,
    WORD,
    torch.ones(1),
    None,
    None,
    False,
    True,
)
case(
    "QuantMatmulV4",
    lambda a, b, s, _, rows, bias, *turns: (product(a.mT, b.T) * s * rows[:, None] + bias).half(),
    A.mT,
    B.T,
    SCALES,
    None,
    ROWS,
    normal(8),
    True,
    True,
)
case(
    "QuantMatmulV5 QuantMatmulWeightNz",
    lambda a, b, rows, s, *_: (product(a, b) + BIAS) * s * rows[:, None],
    A,
    B,
    ROWS,
    SCALES,
    None,
    BIAS,
    False,
    False,
    0,
)

LEFT, RIGHT = normal(4, 64).to(torch.float8_e4m3fn), normal(64, 8).to(torch.float8_e4m3fn)
POWERS = [(2.0 ** whole(-3, 3, *shape)).to(torch.float8_e8m0fnu) for shape in ((4, 1, 2), (1, 8, 2))]
case(
    "QuantMatmulV5",
    lambda a, b, s, t, *_: product(
        a.float() * s.float()[:, 0].repeat_interleave(32, 1),
        b.float() * t.float()[0].T.repeat_interleave(32, 0),
    ),
    LEFT,
    RIGHT,
    *POWERS,
    None,
    None,
    False,
    False,
    0,
)
case(
    "QuantMatmulV5",
    lambda a, b, s, t, *_: product(
        a.float() * s.repeat_interleave(32, 1), b.float() * t.kron(torch.ones(32, 4))
    ),
    LEFT,
    RIGHT,
    between(1, 2, 4, 2),
    between(1, 2, 2, 2),
    None,
    None,
    False,
    False,
    1 << 32 | 4 << 16 | 32,
)
