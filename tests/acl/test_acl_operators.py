"""The built-in operators against torch."""

import itertools

import pytest

from jumar import acl
from jumar.acl import ops

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("device")

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
TYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, *FLOATS, torch.complex64]


def sample(dtype, *shape):
    values = (torch.arange(1, 1 + torch.Size(shape).numel()) * 7 % 11 + 1).reshape(shape)
    if dtype.is_floating_point or dtype.is_complex:
        return (values * (0.37 + 0.2j if dtype.is_complex else 0.37)).to(dtype)
    return (values % 2 if dtype is torch.bool else values).to(dtype)


def upload(value):
    if isinstance(value, list) and value and torch.is_tensor(value[0]):
        return [upload(item) for item in value]
    if not torch.is_tensor(value):
        return value
    tensor = acl.Tensor(value.shape, value.dtype)
    tensor.torch().copy_(value)
    return tensor


def check(name, expected, *arguments, after=()):
    out = acl.Tensor(expected.shape, expected.dtype)
    getattr(ops, name)(*map(upload, arguments), out, *after)
    torch.testing.assert_close(out.torch(), expected, equal_nan=True)


def check_in_place(name, expected, x, *arguments):
    tensor = upload(x)
    getattr(ops, f"inplace_{name}")(tensor, *map(upload, arguments))
    torch.testing.assert_close(tensor.torch(), expected, equal_nan=True)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_binary_operators_broadcast_and_promote(name):
    for first, second in itertools.product(TYPES, TYPES):
        if name == "sub" and torch.bool in (first, second):
            continue
        a, b = sample(first, 2, 1, 3), sample(second, 4, 1)
        check(name, getattr(torch, name)(a, b), a, b, *([1] if name in ("add", "sub") else []))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_scalar_and_in_place_forms(name):
    alpha = {"alpha": 2} if name in ("add", "sub") else {}
    for dtype, scalar in itertools.product([torch.int8, torch.float16, torch.float32], [3, 0.5]):
        x = sample(dtype, 2, 3)
        check(f"{name}s", getattr(torch, name)(x, scalar, **alpha), x, scalar, *alpha.values())
    x, y = sample(torch.float32, 2, 3), sample(torch.int32, 3)
    check_in_place(name, getattr(torch, name)(x, y, **alpha), x, y, *alpha.values())
    check_in_place(f"{name}s", getattr(torch, name)(x, 1.5, **alpha), x, 1.5, *alpha.values())


@pytest.mark.parametrize("name", ["abs", "neg", "exp", "sqrt", "relu"])
def test_unary_operators(name):
    for dtype in [torch.int64, *FLOATS[:3]]:
        x = sample(dtype, 3, 4) - 2
        check(name, getattr(torch, name)(x), x)
    if name != "abs":
        x = torch.tensor([-1.0, 0.0, 200.0, torch.nan, torch.inf])
        check_in_place(name, getattr(torch, name)(x), x)


def test_casts_fills_and_copies():
    for source, target in itertools.product([*TYPES[:-1], torch.float8_e4m3fn, torch.float8_e5m2], repeat=2):
        x = sample(source, 5)
        check("cast", x.to(target), x, target)
    for dtype in TYPES[:-1]:
        x = sample(dtype, 2, 3)
        check_in_place("zero", torch.zeros_like(x), x)
        check_in_place("one", torch.ones_like(x), x)
        check_in_place("fill_scalar", x.clone().fill_(2.75), x, 2.75)
        check_in_place("fill_tensor", x.clone().fill_(5), x, torch.tensor([5]))
        check_in_place("copy", x.clone().copy_(sample(torch.float32, 3)), x, sample(torch.float32, 3))


def test_large_integers_stay_exact():
    x = torch.tensor([2**62 + 1])
    check("add", x + 2, x, torch.tensor([1]), 2)
    check_in_place("fill_scalar", x, torch.tensor([0]), 2**62 + 1)


@pytest.mark.parametrize("dims", [[], [0], [-1, 1]])
@pytest.mark.parametrize("keep", [False, True])
def test_reduce_sum(dims, keep):
    for source, dtype in [(torch.float16,) * 2, (torch.int8, torch.int64), (torch.float32, torch.int32)]:
        x = sample(source, 2, 50, 60) / 16 if source.is_floating_point else sample(source, 2, 50, 60)
        check("reduce_sum", x.sum(dims, keepdim=keep, dtype=dtype), x, dims, keep, dtype)


def test_cat_and_softmax():
    parts = [sample(torch.int32, 2, 3), torch.empty(0), sample(torch.float16, 2, 1)]
    check("cat", torch.cat(parts, -1), parts, -1)
    for dtype, dim in itertools.product(FLOATS, [0, -1]):
        x = sample(dtype, 3, 5) + 100
        check("softmax", x.softmax(dim), x, dim)
    check("softmax", torch.tensor(1.0), torch.tensor(3.0), 0)


@pytest.mark.parametrize(
    ("left", "right"),
    [((3, 4), (4, 5)), ((4,), (4,)), ((4,), (2, 4, 5)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (5, 4, 2))],
)
def test_matmul(left, right):
    for dtype in FLOATS[:3]:
        a, b = sample(dtype, *left), sample(dtype, *right)
        check("matmul", a @ b, a, b, after=[0])
    check("matmul", a.half().float() @ b.half().float(), a, b, after=[2])


def test_overlapping_operands_are_read_before_they_are_written():
    x = upload(torch.arange(8.0))
    ops.inplace_copy(acl.Tensor([4], "float32", x.memory, strides=[2]), acl.Tensor([4], "float32", x.memory))
    assert x.torch().tolist() == [0, 1, 1, 3, 2, 5, 3, 7]


def f32(*shape, **options):
    return acl.Tensor(shape, "float32", **options)


def of(dtype):
    return acl.Tensor([2], dtype)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.mul(f32(2), f32(3), f32(3)), r"\[2\] and \[3\] do not broadcast"),
        (lambda: ops.inplace_mul(f32(3), f32(2, 3)), r"selfRef has the shape \[3\]"),
        (lambda: ops.mul(f32(2), f32(2), of("int32")), "ACL_INT32, which cannot hold the ACL_FLOAT"),
        (lambda: ops.lt_tensor(of("uint32"), of("int8"), f32(2)), "no common type"),
        (lambda: ops.inplace_add(of("int32"), of("int32"), 0.5), "alpha is ACL_DOUBLE"),
        (lambda: ops.cast(f32(2), "int8", f32(2)), "cannot hold the ACL_INT8"),
        (lambda: ops.inplace_neg(of("bool")), "ACL_BOOL, which this operator does not take"),
        (lambda: ops.inplace_one(of(acl.DataType.INT4)), "ACL_INT4"),
        (lambda: ops.inplace_one(f32(2, format=acl.Format.FRACTAL_NZ)), "ACL_FORMAT_FRACTAL_NZ"),
        (lambda: ops.inplace_one(f32(*[1] * 9)), "9 dimensions"),
        (lambda: ops.inplace_fill_tensor(f32(2), f32(2)), r"must be \[\] or \[1\]"),
        (lambda: ops.inplace_neg(f32(0, 2**62)), "size in bytes overflows"),
        (lambda: ops.softmax(f32(2), 1, f32(2)), "dim is 1"),
        (lambda: ops.reduce_sum(f32(2), [0, -1], False, "float32", f32()), "axis twice"),
        (lambda: ops.reduce_sum(f32(2), [0], False, "float8_e5m2", acl.Tensor([], "float8_e5m2")), "E5M2"),
        (lambda: ops.cat([f32(2, 2), f32(2, 3)], 0, f32(4, 2)), "differ outside dim 0"),
        (lambda: ops.cat([], 0, f32(0)), "at least one"),
        (lambda: ops.matmul(f32(2, 3), f32(2, 3), f32(2, 3), 0), "cannot be multiplied"),
        (lambda: ops.matmul(f32(2), f32(2), f32(), 9), "cubeMathType is 9"),
    ],
)
def test_what_an_operator_refuses(call, words):
    with pytest.raises(acl.AclError, match=words) as error:
        call()
    assert error.value.status == 161002
