import math

from . import backward, between, case, gradients, normal, torch, whole

F = torch.nn.functional
X, ROW, POSITIVE, UNIT = normal(2, 3, 4), normal(3, 1), between(1.1, 4, 2, 3, 4), between(0.05, 0.95, 2, 3, 4)
GRAD, OTHER, DIVISOR = normal(2, 3, 4), normal(2, 3, 4), torch.tensor([[1.5], [-2.25], [3.0]])
ODD = torch.tensor([-math.inf, -2.5, -0.0, 0.0, 0.5, 1.5, math.inf, math.nan])
BITS, STEPS = whole(-50, 50, 2, 3, 4, dtype=torch.int32), whole(1, 6, 3, 1, dtype=torch.int32)

for name in "Abs Neg Square Exp Exp2 Expm1 Sin Cos Tan Atan Sinh Cosh Tanh Asinh Erf Erfc Sigmoid".split():
    case(name, getattr(torch, name.lower()), X)
for name in "Ceil Floor Trunc Round Sign Signbit Relu IsFinite IsInf IsNegInf IsPosInf Sigmoid Tanh".split():
    case(name, getattr(torch, name.lower()), X)
    case(name, getattr(torch, name.lower()), ODD)
for name in "Sqrt Rsqrt Reciprocal Log Log2 Log10 Log1p Acosh Lgamma Digamma Sinc Frac".split():
    case(name, getattr(torch, name.lower()), POSITIVE)
for name in "Asin Acos Atanh Erfinv".split():
    case(name, getattr(torch, name.lower()), UNIT)
for name in "Selu Silu Mish Hardsigmoid Hardswish LogSigmoid".split():
    case(name, getattr(F, name.lower()), 2 * X)
for name in "Mul Maximum Minimum Atan2 LogAddExp LogAddExp2".split():
    case(name, getattr(torch, name.lower()), X, ROW)
for name, answer in {"Add": torch.add, "Sub": torch.sub, "Rsub": torch.rsub}.items():
    case(name, lambda x, y, alpha, f=answer: f(x, y, alpha=alpha), X, ROW, 2)
    case(f"{name}s", lambda x, y, alpha, f=answer: f(x, y, alpha=alpha), X, 1.5, 3)
for names, answer in {
    "Div Divs": torch.div,
    "FloorDivide FloorDivides": torch.floor_divide,
    "FmodTensor FmodScalar": torch.fmod,
    "RemainderTensorTensor RemainderTensorScalar": torch.remainder,
    "ClampMinTensor ClampMin": torch.clamp_min,
    "ClampMaxTensor ClampMax": torch.clamp_max,
}.items():
    case(names.split()[0], answer, X, DIVISOR)
    case(names.split()[1], answer, X, -2)
for mode, rounding in enumerate([None, "trunc", "floor"]):
    case("DivMod", lambda x, y, _, r=rounding: torch.div(x, y, rounding_mode=r), X, DIVISOR, mode)
    case("DivMods", lambda x, y, _, r=rounding: torch.div(x, y, rounding_mode=r), X, -2, mode)
for name in "Eq Ne Lt Le Gt Ge".split():
    case(f"{name}Tensor", getattr(torch, name.lower()), X.round(), ROW.round())
    case(f"{name}Scalar", getattr(torch, name.lower()), X.round(), 1)
for name in "And Or Xor".split():
    case(f"Logical{name}", getattr(torch, f"logical_{name.lower()}"), X.round(), ROW.round())
    case(f"Bitwise{name}Tensor", getattr(torch, f"bitwise_{name.lower()}"), BITS, STEPS)
    case(f"Bitwise{name}Scalar", getattr(torch, f"bitwise_{name.lower()}"), BITS, 6)

case("Muls", torch.mul, X, 0.3)
case("RemainderScalarTensor", torch.remainder, 7, DIVISOR)
case("Gcd", torch.gcd, BITS, STEPS)
case("AddRelu", lambda x, y, alpha: torch.relu(x + alpha * y), X, ROW, 2)
case("Addcmul", lambda x, a, b, value: torch.addcmul(x, a, b, value=value), X, ROW, OTHER, 2)
case("Addcdiv", lambda x, a, b, value: torch.addcdiv(x, a, b, value=value), X, OTHER, DIVISOR, 0.5)
case("PowTensorTensor", torch.pow, POSITIVE, ROW.clamp(-1, 1))
case("PowTensorTensor", torch.pow, torch.tensor([-1, -1, 1, 2, -3]), torch.tensor([-3, -2, -5, -1, 3]))
case("PowTensorScalar", torch.pow, X, 3)
case("PowScalarTensor", torch.pow, 1.5, X)
case("Lerp", torch.lerp, X, ROW, UNIT)
case("Lerps", torch.lerp, X, OTHER, 0.75)
case("Clamp Hardtanh", torch.clamp, X, -1, 2)
case("Clamp", torch.clamp, ODD, None, 0.25)
case("ClampTensor", torch.clamp, X, ROW, POSITIVE)
case("MaskedScale", lambda x, mask, scale: x * mask * scale, X, (OTHER > 0).to(torch.uint8), 1.5)
case("Complex", torch.complex, X, ROW)
case("Polar", torch.polar, POSITIVE, X)
case("Real", torch.real, torch.complex(X, OTHER))
case("Abs", torch.abs, torch.complex(X, OTHER))
case("AngleV2", torch.angle, torch.complex(X, OTHER))
case("XLogYTensor", torch.xlogy, X.round(), POSITIVE)
case("XLogYScalarOther", torch.xlogy, X, 2.5)
case("XLogYScalarSelf", torch.xlogy, 2.5, POSITIVE)
case("Xlog1py", torch.special.xlog1py, X, POSITIVE)
case("RoundDecimals", lambda x, n: torch.round(x, decimals=n), X, 1)
case("Logit", torch.logit, UNIT, 0.25)
case("NanToNum", torch.nan_to_num, ODD, 1.0, 9.0, -7.0)
case("IsClose", torch.isclose, X, X + UNIT, 0.125, 0.25, False)
case("IsInTensorScalar", lambda x, v, _, invert: torch.isin(x, v, invert=invert), X.round(), 1, False, True)
case("Equal", lambda x, y: torch.tensor([torch.equal(x, y)]), X, X)
case("Equal", lambda x, y: torch.tensor([torch.equal(x, y)]), X, OTHER)
case("LogicalNot", torch.logical_not, X.round())
case("BitwiseNot", torch.bitwise_not, BITS)
case("LeftShift", torch.bitwise_left_shift, BITS, STEPS)
case("LeftShifts", torch.bitwise_left_shift, BITS, 3)
case("RightShift", torch.bitwise_right_shift, BITS, STEPS)
case("SWhere", torch.where, OTHER > 0, X, ROW)
case("InplaceMaskedFillScalar", torch.masked_fill, X, ROW > 0, -math.inf)
case("InplaceMaskedFillTensor", torch.masked_fill, X, ROW > 0, torch.tensor(3.0))


def fast_gelu(x):
    return x / (1 + torch.exp(-1.702 * x))


def swish(x, beta):
    return x * torch.sigmoid(beta * x)


def elu(x, *settings):
    return torch.ops.aten.elu(x, *settings)


def swiglu(x, dim):
    return F.silu(x.chunk(2, dim)[0]) * x.chunk(2, dim)[1]


def geglu(x, dim, approximate, left=False):
    gate = F.gelu(x.chunk(2, dim)[not left], approximate=["none", "tanh"][approximate])
    return gate * x.chunk(2, dim)[left], gate


case("Gelu", lambda x: F.gelu(x, approximate="tanh"), X)
case("GeluV2", lambda x, _: F.gelu(x), X, 0)
case("GeluV2", lambda x, _: F.gelu(x, approximate="tanh"), X, 1)
case("FastGelu", fast_gelu, X)
case("Swish", swish, X, 0.5)
case("Elu", elu, X, 0.5, 2.0, 1.5)
case("Celu", F.celu, X, 0.5)
case("Softplus", F.softplus, X, 2.0, 1.0)
case("SquaredRelu", lambda x: x.relu().square(), X)
case("LeakyRelu", F.leaky_relu, X, 0.2)
case("Hardshrink", F.hardshrink, X, 1.0)
case("Softshrink", F.softshrink, X, 1.0)
case("Shrink", lambda x, t, bias: (x > t) * (x - bias) + (x < -t) * (x + bias), X, 1.0, 0.25)
case("Heaviside", torch.heaviside, X.round(), ROW)
case("Threshold", F.threshold, X, 1, -3)
case("LogSigmoidForward", lambda x: (F.logsigmoid(x), None), X)
case("Prelu", F.prelu, X, normal(3))
case("Glu", F.glu, X, 0)
case("SwiGlu", swiglu, X, -1)
case("GeGlu", geglu, X, -1, 0)
case("GeGluV3", geglu, X, 0, 1, True)
case("GeluMul", lambda x, _: geglu(x, -1, 1, True)[0], X, "tanh")
case("Softmax", torch.softmax, X + 100, 1)
case("LogSoftmax", torch.log_softmax, X + 100, -1)
case("Softmax", torch.softmax, torch.tensor(3.0), 0)

for name in "Silu Mish Hardsigmoid Hardswish".split():
    case(f"{name}Backward", backward(getattr(F, name.lower())), GRAD, 2 * X)
case("HardswishBackward", lambda grad, x: grad * (x / 3 + 0.5), torch.ones(2), torch.tensor([-3.0, 3.0]))
case("HardswishBackwardV2", lambda grad, x: grad * (x / 6 + 0.5), torch.ones(3), torch.tensor([-3.0, 0, 3]))
case("SigmoidBackward", torch.ops.aten.sigmoid_backward, GRAD, UNIT)
case("TanhBackward", torch.ops.aten.tanh_backward, GRAD, UNIT)
case("LogSigmoidBackward", backward(F.logsigmoid), GRAD, X)
case("ThresholdBackward", torch.ops.aten.threshold_backward, GRAD, X, 1)
case("HardshrinkBackward", backward(F.hardshrink), GRAD, X, 1.0)
case("SoftshrinkBackward", backward(F.softshrink), GRAD, X, 1.0)
case("HardtanhBackward", backward(F.hardtanh), GRAD, X, -1.0, 2.0)
case("FastGeluBackward", backward(fast_gelu), GRAD, X)
case("SwishBackward", backward(swish), GRAD, X, 0.5)
case("LeakyReluBackward", torch.ops.aten.leaky_relu_backward, GRAD, X, 0.2, False)
case("GeluBackward", backward(lambda x: F.gelu(x, approximate="tanh")), GRAD, X)
case("GeluBackwardV2", backward(lambda x, _: F.gelu(x)), GRAD, X, "none")
case("EluBackward", torch.ops.aten.elu_backward, GRAD, 0.5, 2.0, 1.5, False, X)
case("EluBackward", torch.ops.aten.elu_backward, GRAD, 0.5, 2.0, 1.5, True, X)
case("SeluBackward", lambda g, y: torch.ops.aten.elu_backward(g, 1.67326324, 1.05070099, 1, True, y), GRAD, X)
case("SoftplusBackward", backward(F.softplus), GRAD, X, 2.0, 1.0)
case("LogitGrad", lambda x, grad, eps: torch.ops.aten.logit_backward(grad, x, eps), UNIT, GRAD, 0.25)
case("SoftmaxBackward", lambda *a: torch._softmax_backward_data(*a, torch.float32), GRAD, UNIT, 1)
case("LogSoftmaxBackward", lambda *a: torch._log_softmax_backward_data(*a, torch.float32), GRAD, -UNIT, 1)
case("GluBackward", backward(F.glu), normal(2, 3, 2), X, 2)
case("SwiGluGrad", backward(swiglu), normal(2, 3, 2), X, -1)
case("PreluBackward", lambda *inputs: gradients(F.prelu, *inputs), GRAD, X, normal(3))
