"""What the built-in operators share: promotion, packed tensors, and refusals."""

import itertools
import sys

import numpy as np
import pytest

from jumar import acl
from jumar.acl import DataType, Format, ops
from jumar.acl.abi.table import functions
from jumar.acl.python.pyacl import EXPORTS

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


def test_overlapping_operands_are_read_before_they_are_written():
    x = upload(torch.arange(8.0))
    ops.inplace_copy(acl.Tensor([4], "float32", x.memory, strides=[2]), acl.Tensor([4], "float32", x.memory))
    assert x.torch().tolist() == [0, 1, 1, 3, 2, 5, 3, 7]


def test_sums_do_not_drift_along_an_outer_axis():
    x = torch.full((200_000, 2), 0.1)
    check("reduce_sum", torch.full((2,), 20_000.0), x, [0], False, torch.float32)


def test_a_tensor_of_rank_0_is_compared_in_its_partners_type():
    check("eq_tensor", torch.tensor([True]), torch.tensor([0.1], dtype=torch.half), torch.tensor(0.1))


def test_a_remainder_rounds_its_scalar_to_the_tensors_type():
    check("remainder_tensor_scalar", torch.tensor([44.0]).bfloat16(), torch.tensor([300.0]).bfloat16(), 257.0)


def test_use_fp16_leaves_bfloat16_alone():
    x = torch.tensor([[2.0**20]], dtype=torch.bfloat16)
    check("mm", x * x, x, x, after=[2])


def test_a_comparison_rounds_its_scalar_to_the_tensors_type():
    check("eq_scalar", torch.tensor([True, False]), torch.tensor([0.1, 0.2], dtype=torch.half), 0.1)


@pytest.mark.parametrize(
    ("dtype", "values", "rounded", "codes"),
    [
        (DataType.FLOAT4_E2M1, [0.25, 0.75, -2.5, 99], [0, 1, -2, 6], [0x20, 0x7C]),
        (DataType.FLOAT4_E1M2, [0.125, 0.4, -1, 9], [0, 0.5, -1, 1.75], [0x20, 0x7C]),
        (DataType.HIFLOAT8, [1.0625, -1, 1e9, np.nan], [1.125, -1, np.inf, np.nan], [0x09, 0x88, 0x6F, 0x80]),
        (DataType.INT4, [1, -1, 7.9, -8], None, [0xF1, 0x87]),
    ],
)
def test_casts_to_and_from_packed_types(dtype, values, rounded, codes):
    packed, back = acl.Tensor([2, 2], dtype), f32(2, 2)
    ops.cast(upload(torch.tensor(values).view(2, 2)), dtype, packed)
    assert packed.memory.numpy().tolist() == codes
    if rounded:
        ops.cast(acl.Tensor([2, 2], dtype, packed.memory, strides=[1, 2]), "float32", back)
        np.testing.assert_array_equal(back.numpy().T.ravel(), rounded)


def in_nz(weight):
    """Converted in place by aclnnTransMatmulWeight, in memory of the size that CANN asks for."""
    shape = EXPORTS["create_int_array"](weight.shape)
    count, status = EXPORTS["nn"].calculate_matmul_weight_size_v2(shape, DataType.of(weight.dtype))
    assert status == EXPORTS["destroy_int_array"](shape) == 0
    tensor = acl.Tensor(weight.shape, weight.dtype, acl.Buffer(count * weight.itemsize))
    tensor.torch().copy_(weight)
    ops.trans_matmul_weight(tensor)
    return tensor


def test_a_weight_in_nz_lies_in_padded_strips():
    weight = sample(torch.int8, 20, 40)
    tensor = in_nz(weight)
    assert (tensor.format, tensor.storage_shape) == (Format.FRACTAL_NZ, (2, 2, 16, 32))
    padded = torch.nn.functional.pad(weight, [0, 24, 0, 12])
    assert tensor.memory.numpy("int8").tolist() == torch.cat(padded.split(32, 1)).flatten().tolist()


def test_products_read_weights_in_nz():
    x, weight = sample(torch.half, 3, 20), sample(torch.half, 20, 40)
    for name in ("matmul", "mm", "matmul_weight_nz"):
        check(name, x @ weight, x, in_nz(weight), after=[0])
    batch = acl.Tensor([1, 20, 40], "float16", in_nz(weight).memory, format=Format.FRACTAL_NZ)
    check("batch_mat_mul_weight_nz", (x @ weight)[None], x[None], batch, after=[0])
    memory = in_nz(weight.T.contiguous()).memory
    turned = acl.Tensor([20, 40], "float16", memory, strides=[1, 20], format=Format.FRACTAL_NZ)
    check("matmul", x @ weight, x, turned, after=[0])


def test_a_format_cast_goes_to_nz_and_back():
    weight = sample(torch.int32, 20, 40)
    source, back = upload(weight), acl.Tensor([20, 40], "int32")
    calculate = functions["aclnnNpuFormatCastCalculateSizeAndFormat"]
    storage, format = calculate(source.handle, Format.FRACTAL_NZ, DataType.FLOAT16)
    assert (storage, format) == ((3, 2, 16, 16), 50)
    packed = acl.Tensor([20, 40], "int32", acl.Buffer(4 * 1536), format=format, storage_shape=storage)
    ops.npu_format_cast(source, packed)
    padded = torch.nn.functional.pad(weight, [0, 8, 0, 12])
    assert packed.memory.numpy("int32").tolist() == torch.cat(padded.split(16, 1)).flatten().tolist()
    ops.npu_format_cast(packed, back)
    assert back.torch().equal(weight)


def test_rows_beyond_the_groups_stay_unwritten(found):
    x, out = upload(torch.ones(3, 4)), f32(3, 2)
    ops.clipped_swiglu(x, upload(torch.tensor([2])), -1, 0.0, 7.0, 1.0, True, out)
    assert acl.Tensor([2, 2], "float32", out.memory).numpy().tolist() == [[1, 1], [1, 1]]
    assert found == []
    out.numpy()
    assert [each.kind for each in found] == ["uninitialized"]


@pytest.mark.parametrize(("row", "races"), [(1, False), (2, True)])
def test_indexing_declares_only_the_rows_that_it_picks(found, row, races):
    cache, new, out = (upload(torch.ones(rows, 3, dtype=torch.half)) for rows in (4, 1, 2))
    written, read = upload(torch.tensor([row])), upload(torch.tensor([0, 2]))
    first, second = acl.Stream(), acl.Stream()
    calls = [
        ops.index_put_impl.prepare(cache, [written], new, True, False),
        ops.embedding.prepare(cache, read, out),
    ]
    for call, stream in zip(calls, (first, second), strict=True):
        call.run(stream)
    first.synchronize()
    second.synchronize()
    assert [each.kind for each in found] == ["race"] * races
    assert cache.numpy()[:, 0].tolist() == [1 + (n == row) for n in range(4)]


def test_a_kept_plan_is_not_taken_for_an_equal_number_of_another_kind():
    x, out = upload(torch.ones(1)), f32(1)
    for zero in (0.0, -0.0):
        ops.divs(x, zero, out)
        assert out.numpy()[0] == np.copysign(np.inf, zero)


def test_an_index_out_of_range_fails_the_launch_and_writes_nothing():
    out = upload(torch.ones(2, 3))
    with pytest.raises(acl.AclError, match="index 4 is outside an axis of 4") as error:
        ops.embedding(upload(torch.zeros(4, 3)), upload(torch.tensor([0, 4])), out)
    assert error.value.status == 361001 and out.numpy().all()


def test_only_a_few_operators_need_torch_and_say_so(monkeypatch):
    x = acl.Tensor.from_numpy(np.float32([0.5]))
    monkeypatch.setitem(sys.modules, "torch", None)
    ops.inplace_erf(x)
    assert x.numpy() == pytest.approx(0.5204999)
    with pytest.raises(acl.AclError, match=r"pip install 'jumar\[torch\]'"):
        ops.inplace_erfinv(x)


def f32(*shape, **options):
    return acl.Tensor(shape, "float32", **options)
