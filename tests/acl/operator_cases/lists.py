from . import between, case, torch

A, B, C = ([between(0.2, 0.9, 2, 3), between(0.2, 0.9, 4)] for _ in range(3))
ONE, EACH = torch.tensor([1.5]), [0.5, 2.0]


def foreach(name):
    return getattr(torch, f"_foreach_{name.lower()}")


def answer(function):
    """torch takes numbers where these operators take a tensor of them."""

    def number(x):
        return x if not torch.is_tensor(x) else x.item() if x.numel() == 1 else x.tolist()

    return lambda *inputs: list(function(*map(number, inputs)))


for name in "Abs Neg Sign Reciprocal Sqrt Exp Expm1 Log Log2 Log10 Log1p Erf Erfc Sigmoid".split():
    case(f"Foreach{name}", answer(foreach(name)), A)
for name in "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh".split():
    case(f"Foreach{name}", answer(foreach(name)), A)
for name in "Add Sub Mul Div Maximum Minimum Pow".split():
    case(f"Foreach{name}ScalarV2", answer(foreach(name)), A, 0.5)
    case(f"Foreach{name}ScalarList", answer(foreach(name)), A, EACH)
for name in "Mul Div Maximum Minimum Pow".split():
    case(f"Foreach{name}List", answer(foreach(name)), A, B)
for name in "Addcmul Addcdiv".split():
    case(f"Foreach{name}Scalar", answer(foreach(name)), A, B, C, ONE)
    case(f"Foreach{name}ScalarV2", answer(foreach(name)), A, B, C, 0.5)
    case(f"Foreach{name}List Foreach{name}ScalarList", answer(foreach(name)), A, B, C, torch.tensor(EACH))

add = answer(lambda a, b, alpha: torch._foreach_add(a, b, alpha=alpha))
sub = answer(lambda a, b, alpha: torch._foreach_sub(a, b, alpha=alpha))
case("ForeachAddList ForeachAddListInplace", add, A, B, ONE)
case("ForeachAddListV2", add, A, B, 0.5)
case("ForeachSubListInplace", sub, A, B, ONE)
case("ForeachSubListV2", sub, A, B, 0.5)
case("ForeachAddScalar", answer(torch._foreach_add), A, ONE)
case("ForeachSubScalarInplace", answer(torch._foreach_sub), A, ONE)
case("ForeachMulScalar ForeachMulScalarInplace", answer(torch._foreach_mul), A, ONE)
case("ForeachDivScalar", answer(torch._foreach_div), A, ONE)
case("ForeachMulListInplace", answer(torch._foreach_mul), A, B)
case("ForeachDivListInplace", answer(torch._foreach_div), A, B)
case("ForeachLogInplace", answer(torch._foreach_log), A)
case("ForeachACosInplace", answer(torch._foreach_acos), A)
case("ForeachPowScalarAndTensor", answer(torch._foreach_pow), 2.5, A)
case("ForeachLerpList", answer(torch._foreach_lerp), A, B, C)
case("ForeachLerpScalar", answer(torch._foreach_lerp), A, B, 0.25)
for given, order in ((1, 1), (2, 2), (3, 2), (float("inf"), float("inf"))):
    case("ForeachNorm", lambda xs, _, order=order: list(torch._foreach_norm(xs, order)), A, given)
case("ForeachCopy", list, A)
case("ForeachZeroInplace", lambda xs: [0 * x for x in xs], A)
for grads, found in ((A, 0.0), ([A[0], A[1] / 0], 1.0)):
    case(
        "ForeachNonFiniteCheckAndUnscale",
        lambda xs, _, scale, found=found: ([x * scale for x in xs], torch.tensor([found])),
        *(grads, torch.zeros(1), ONE),
    )
