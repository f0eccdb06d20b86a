"""What the built-in operators refuse, with which status, and odd calls that a card accepts."""

import numpy as np
import pytest

from jumar import acl
from jumar.acl import DataType, Format, ops
from jumar.acl.abi.table import functions

pytestmark = pytest.mark.usefixtures("device")


def half(*shape, **options):
    return acl.Tensor(shape, "float16", **options)


def weight_product(x=None, scale=None, output_scale=None, group=32):
    x, weight, scale = x or half(2, 64), acl.Tensor([64, 8], "int8"), scale or half(2, 8)
    ops.weight_quant_batch_matmul_v2(x, weight, scale, None, output_scale, None, None, group, half(2, 8))


def nhwc():
    return f32(1, 1, 1, 1, format=Format.NHWC)


def nchw():
    return f32(1, 1, 1, 2, format=Format.NCHW)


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
        (lambda: ops.matmul(f32(*[1] * 7), f32(1), f32(*[1] * 6), 0), "7 dimensions"),
        (lambda: ops.matmul(f32(2), f32(2), acl.Tensor([], "float64"), 0), "out is ACL_DOUBLE"),
        (lambda: ops.matmul_weight_nz(f32(2, 2), f32(2, 2), f32(2, 2), 0), "must be in FRACTAL_NZ"),
        (lambda: ops.relu(of("float16"), f32(2)), "must be ACL_FLOAT16, as self is"),
        (lambda: ops.inplace_relu(of("int16")), "ACL_INT16"),
        (lambda: ops.relu(nchw(), f32(1, 1, 1, 2)), "self has ACL_FORMAT_NCHW"),
        (lambda: ops.abs(nchw(), f32(1, 1, 1, 2)), "self has ACL_FORMAT_NCHW"),
        (lambda: ops.abs(of("complex128"), of("float64")), "ACL_COMPLEX128"),
        (lambda: ops.cat([nchw(), f32(1, 1, 1, 2)], 0, f32(2, 1, 1, 2)), "has ACL_FORMAT_NCHW"),
        (lambda: ops.abs(f32(2), of("float16")), "must be ACL_FLOAT"),
        (
            lambda: ops.convolution(nchw(), f32(1, 1, 1, 1), None, [1], [0], [1], False, [0], 1, nchw(), 0),
            "ND",
        ),
        (lambda: ops.exp(of("int32"), f32(2)), "ACL_INT32"),
        (lambda: ops.inplace_neg(of("uint8")), "ACL_UINT8"),
        (lambda: ops.inplace_add(of("uint16"), of("uint16"), 1), "ACL_UINT16"),
        (lambda: ops.inplace_zero(of("uint32")), "ACL_UINT32"),
        (lambda: ops.inplace_fill_scalar(of("float8_e4m3fn"), 1), "ACL_FLOAT8_E4M3FN"),
        (lambda: ops.cast(f32(2), DataType.FLOAT8_E8M0, of(DataType.FLOAT8_E8M0)), "ACL_FLOAT8_E8M0"),
        (lambda: ops.split_tensor(f32(4), 2, 0, [f32(2)]), r"1 tensor\(s\), but there are 2 results"),
        (lambda: ops.global_average_pool(nhwc(), nhwc()), "does not implement"),
        (lambda: ops.tanh(nchw(), f32(1, 1, 1, 2)), "self has ACL_FORMAT_NCHW"),
        (lambda: ops.adaptive_avg_pool2d(f32(1, 2, 2), [1], f32(1, 1, 1)), "must be in ACL_FORMAT_NCL"),
        (lambda: ops.log10(of("float16"), f32(2)), "must be ACL_FLOAT16"),
        (lambda: ops.complex(f32(2), f32(2), of("complex128")), "not a pair"),
        (lambda: ops.layer_norm(f32(2), [2], of("float16"), None, 0.1, f32(2), None, None), "or ACL_FLOAT"),
        (lambda: ops.foreach_copy([of("int32")], [f32(2)]), "cannot convert"),
        (lambda: ops.foreach_mul_scalar_v2([of("float64")], 2, [of("float64")]), "ACL_DOUBLE"),
        (lambda: ops.rms_norm(of("int32"), f32(2), 0.1, of("int32"), f32(1)), "ACL_INT32"),
        (lambda: ops.constant_pad_nd(f32(4, 0), [0, 0, 1, 1], 0, f32(6, 0)), "empty result"),
        (lambda: weight_product(x=half(2, 64, strides=[1, 2])), "must be contiguous"),
        (lambda: weight_product(group=64), "antiquantGroupSize is 64"),
        (lambda: weight_product(scale=half(2, 8, strides=[1, 2])), "only one is transposed"),
        (lambda: weight_product(output_scale=of("uint64")), "does not implement quantScaleOptional"),
    ],
)
def test_what_an_operator_refuses(call, words):
    with pytest.raises(acl.AclError, match=words) as error:
        call()
    assert error.value.status == 161002


@pytest.mark.parametrize("turns_scale", [False, True])
@pytest.mark.parametrize("turns_matrix", [False, True])
def test_mx_scales_lie_as_their_matrix_does(turns_matrix, turns_scale):
    codes = acl.Tensor.from_numpy(np.full(16 * 128, 0x38, np.uint8))  # 1.0
    powers = acl.Tensor.from_numpy(np.full(64, 128, np.uint8))  # 2.0
    a, b = (
        acl.Tensor([16, 128], "float8_e4m3fn", codes.memory, strides=strides)
        for strides in (None, [1, 16] if turns_matrix else None)
    )
    s, t = (
        acl.Tensor([16, 2, 2], DataType.FLOAT8_E8M0, powers.memory, strides=strides)
        for strides in (None, [2, 32, 1] if turns_scale else None)
    )
    out = f32(16, 16)
    arguments = a, b, s, t, *[None] * 5, False, True, 32, out
    if turns_matrix == turns_scale:
        ops.quant_matmul_v5(*arguments)
        assert (out.numpy() == 128 * 4).all()
    else:
        with pytest.raises(acl.AclError, match="Of x2 and x2Scale, only one is a transposed view"):
            ops.quant_matmul_v5(*arguments)


def norm_backward(mask):
    x, moment = f32(1, 2), f32(1, 1)
    ops.layer_norm_backward(x, x, [2], moment, moment, None, None, mask, f32(1, 2), None, None)


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        (lambda: ops.foreach_mul_list([f32(2)], [f32(1)], [f32(2)]), 561002, r"that of x1\[0\]"),
        (lambda: ops.foreach_abs([f32(2), half(2)], [f32(2), half(2)]), 561002, "several types"),
        (lambda: ops.rms_norm(f32(2), f32(3), 0.1, f32(2), f32(1)), 561002, "not the end of the shape"),
        (lambda: ops.rotary_position_embedding(*[f32(1, 1, 1, 6)] * 3, 2, f32(1, 1, 1, 6)), 561002, "Mode 2"),
        (lambda: ops.clamp(f32(2), None, None, f32(2)), 161001, "clipValueMax is null"),
        (lambda: norm_backward([True, True, False]), 161001, "gradWeightOut"),
        (lambda: functions["aclnnSinGetWorkspaceSize"](0, 0), 161001, "self is null"),
        (lambda: functions["aclnnSincGetWorkspaceSize"](0, 0), 561103, "self is null"),
    ],
)
def test_refusals_with_another_status(call, status, words):
    with pytest.raises(acl.AclError, match=words) as error:
        call()
    assert error.value.status == status


def test_an_operator_that_idles_on_no_elements_warns_and_writes_nothing(found):
    out = acl.Tensor.from_numpy(np.float32([7]))
    ops.linalg_vector_norm(f32(1, 0), 2, [1], False, "float32", out)
    assert out.numpy().tolist() == [7]
    assert [(each.severity, "leaves out as it was" in each.message) for each in found] == [("warning", True)]


def test_relu_takes_bytes_and_einsum_any_letters():
    x, out = acl.Tensor.from_numpy(np.uint8([0, 200])), of("uint8")
    ops.relu(x, out)
    assert out.numpy().tolist() == [0, 200]
    x, out = acl.Tensor.from_numpy(np.float32([2, 3])), f32(2, 2)
    ops.einsum([x, x], "i,j->ij", out)
    assert out.numpy().tolist() == [[4, 6], [6, 9]]


def test_an_overrun_into_a_blocks_rounding_succeeds_with_a_warning(found):
    memory = acl.Buffer(12)
    ops.inplace_one(acl.Tensor([8], "float32", memory))
    assert memory.numpy("float32").tolist() == [1, 1, 1]
    assert [(each.severity, "0 to 32 of the 12-byte" in each.message) for each in found] == [
        ("warning", True)
    ]
    with pytest.raises(acl.AclError, match="0 to 36 of the 12-byte"):
        ops.inplace_one(acl.Tensor([9], "float32", memory))
