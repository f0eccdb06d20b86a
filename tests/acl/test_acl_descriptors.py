"""aclInitTensor, and operators on the views that it sets."""

from pathlib import Path

import acl as pyacl
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from jumar import acl

FLOAT, ND = 0, 2


def fields(tensor):
    return (
        tensor.shape,
        tensor.dtype,
        tensor.strides,
        tensor.offset,
        tensor.format,
        tensor.storage_shape,
        tensor.address,
    )


@st.composite
def layouts(draw):
    shape = draw(st.lists(st.integers(0, 4), min_size=1, max_size=4))
    strides = draw(st.lists(st.integers(0, 24), min_size=len(shape), max_size=len(shape)))
    return shape, strides, draw(st.integers(0, 40))


@settings(
    max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(layouts(), st.sampled_from(["float16", "float32", "int64", "complex128"]))
def test_random_descriptors_match_numpy_strided_views(device, layout, dtype):
    shape, strides, offset = layout
    capacity = 96
    roomy = np.arange(500).astype(dtype)
    expected = as_strided(roomy[offset:], shape, [stride * roomy.itemsize for stride in strides])
    memory = acl.Buffer(capacity * roomy.itemsize)
    memory.numpy(dtype)[:] = roomy[:capacity]
    view, packed = acl.Tensor([1], "bool"), acl.Tensor(shape, dtype)
    view.init(shape, dtype, memory, strides=strides, offset=offset, storage_shape=[capacity])

    if (expected.real >= capacity).any():
        with pytest.raises(acl.AclError, match="outside its storage shape|past its end"):
            acl.ops.inplace_zero(view)
    else:
        acl.ops.inplace_copy(packed, view)
        np.testing.assert_array_equal(packed.numpy(), expected)
        acl.ops.neg(packed, view)
        expected[...] = -expected.copy()
    np.testing.assert_array_equal(memory.numpy(dtype), roomy[:capacity])


def test_the_documented_example_runs(found):
    page = (Path(__file__).parents[2] / "docs" / "host-api.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert "out" in names and found == []


def test_every_type_and_format_is_kept(device):
    tensor = acl.Tensor([2], "float32")
    for dtype in acl.DataType:
        for format in acl.Format:
            tensor.init([2], dtype, format=format)
            assert (tensor.dtype, tensor.format) == (dtype, format)
    assert pyacl.init_tensor(tensor.handle, [2], 999, None, 0, 999, [2], 0) == 0
    assert pyacl.get_data_type(tensor.handle) == pyacl.get_format(tensor.handle) == (-1, 0)


def test_a_view_may_have_another_rank_than_its_storage(device):
    data = np.arange(200, dtype=np.float32).reshape(10, 20)
    tensor, out = acl.Tensor.from_numpy(data), acl.Tensor([2, 20], "float32")
    tensor.init([2, 5, 20], "float32", strides=[100, 20, 1], storage_shape=[10, 20])
    acl.ops.reduce_sum(tensor, [1], False, "float32", out)
    np.testing.assert_array_equal(out.numpy(), data.reshape(2, 5, 20).sum(1))


def test_rank_0_tensors_are_inputs_and_outputs(device):
    memory = acl.Buffer(12)
    memory.numpy("float32")[:] = [1, 9, 5]
    acl.ops.sqrt(acl.Tensor([], "float32", memory, offset=1), acl.Tensor([], "float32", memory, offset=2))
    assert memory.numpy("float32").tolist() == [1, 9, 3]


def test_4_bit_tensors_are_viewed_as_bytes(device):
    memory = acl.Buffer(5)
    memory.numpy()[:] = range(5)
    assert acl.Tensor([2, 4], acl.DataType.INT4, memory, offset=2).numpy().tolist() == [[1, 2], [3, 4]]
    with pytest.raises(acl.AclError, match="even last axis"):
        acl.Tensor([2, 3], acl.DataType.INT4, memory).numpy()


def test_empty_tensors_need_no_address(device):
    out = acl.Tensor.from_numpy(np.ones((2, 3), np.float32))
    acl.ops.matmul(acl.Tensor([2, 0], "float32", 0), acl.Tensor([0, 3], "float32", 0), out, 0)
    assert not out.numpy().any()


@pytest.mark.parametrize(
    ("shape", "strides", "offset", "storage", "words"),
    [
        ([2, -1], [1, 1], 0, [2], "viewDims is [2, -1]"),
        ([2], [-1], 0, [2], "stride is [-1]"),
        ([2], [1], -1, [2], "offset is -1"),
        ([2], [1], 0, [-2], "storageDims is [-2]"),
        ([2**32, 2**32], [0, 0], 0, [2], "overflows"),
        ([2], [1], 0, [2**32, 2**32], "overflows"),
        ([5], [2**62], 0, [2], "overflow"),
        ([1] * 26, [1] * 26, 0, [1], "the most is 25"),
        ([2, 2], [1], 0, [4], "stride has 1 values"),
    ],
)
def test_a_forbidden_description_changes_nothing(device, shape, strides, offset, storage, words):
    tensor, other = acl.Tensor([3, 2], "int8"), acl.Buffer(64)
    before = fields(tensor)
    assert (
        pyacl.init_tensor(tensor.handle, shape, FLOAT, strides, offset, 0, storage, other.address) == 161002
    )
    assert words in pyacl.get_recent_err_msg()
    assert fields(tensor) == before
    assert pyacl.create_tensor(shape, FLOAT, strides, offset, ND, storage, other.address) == 0


def test_an_ignored_rank_0_shape_is_a_warning(device, found):
    tensor = acl.Tensor([2, 3], "float32")
    before = fields(tensor)
    assert pyacl.init_tensor(tensor.handle, [], FLOAT, None, 0, ND, [], 0) == 0
    assert fields(tensor) == before
    assert [(f.kind, f.severity) for f in found] == [("misuse", "warning")]
    assert "keeps its view shape [2, 3]" in found[0].message and "init_tensor" in found[0].sites[0].text

    assert pyacl.init_tensor(tensor.handle, [], FLOAT, [], 0, ND, [], 0) == 0
    with pytest.raises(acl.AclError, match="kept the old shape"):
        acl.ops.inplace_one(tensor)


@pytest.mark.parametrize(("skew", "warnings"), [(32, 0), (4, 1)])
def test_an_unaligned_address_works_with_a_warning(device, found, skew, warnings):
    memory, tensor = acl.Buffer(64), acl.Tensor([1], "int32")
    memory.numpy()[:] = 0
    tensor.init([1], "int32", memory.address + skew)
    acl.ops.inplace_one(tensor)
    assert memory.numpy().nonzero()[0].tolist() == [skew]
    assert ["32-byte aligned" in finding.message for finding in found] == [True] * warnings


def test_only_a_strided_view_is_held_to_its_storage_shape(device):
    tensor = acl.Tensor([4, 4], "float32")
    tensor.init([4, 4], "float32", storage_shape=[2])
    acl.ops.inplace_one(tensor)
    tensor.init([4, 4], "float32", strides=[1, 4], storage_shape=[15])
    with pytest.raises(acl.AclError, match=r"reaches element 15, outside its storage shape \[15\]") as error:
        acl.ops.inplace_zero(tensor)
    assert error.value.status == 561103
    assert tensor.memory.numpy("float32").all()


def test_views_share_the_memory_and_outlive_it(found):
    torch = pytest.importorskip("torch")
    with acl.Device():
        tensor = acl.Tensor([2, 3], torch.bfloat16, strides=[1, 2])
        as_torch, as_numpy = tensor.torch(), tensor.numpy()
        as_torch[1, 2] = 7
        acl.ops.inplace_muls(tensor, 3)
    assert as_torch.dtype == torch.bfloat16 and as_torch.stride() == (1, 2)
    assert float(as_torch[1, 2]) == float(as_numpy[1, 2]) == 21
    assert found == []
