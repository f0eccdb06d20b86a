"""The runtime through pyACL, and what it does with bad input."""

import ctypes
import mmap
from concurrent.futures import ThreadPoolExecutor

import acl
import numpy as np
import pytest

from jumar.acl import Buffer, Device, Event, Stream, Tensor, ops
from jumar.acl.abi.csource import prototype
from jumar.acl.abi.table import functions
from jumar.acl.runtime.memory import CHECKS_PROTECTION, libc, owned
from jumar.device.pages import POISON

H2H, H2D, D2H, D2D = range(4)
INVALID, NN_NULL, NN_INVALID = 100000, 161001, 161002


def ok(result):
    assert result[-1] == 0, acl.get_recent_err_msg()
    return result[0] if len(result) == 2 else result[:-1]


def fails(result, status, words):
    assert (result[-1] if isinstance(result, tuple) else result) == status
    assert words in acl.get_recent_err_msg()


def ones(*shape):
    return Tensor.from_numpy(np.ones(shape, np.float32))


def test_a_whole_pyacl_program(found):
    assert acl.init() == acl.rt.set_device(0) == 0
    context, stream = ok(acl.rt.create_context(0)), ok(acl.rt.create_stream())
    assert ok(acl.rt.get_context()) == context
    data = np.array([1, -2, 3], np.float32).tobytes()
    device, host = ok(acl.rt.malloc(12, 0)), ok(acl.rt.malloc_host(12))
    assert acl.rt.memcpy(device, 12, acl.util.bytes_to_ptr(data), 12, H2D) == 0
    assert acl.rt.memset_async(device + 8, 4, 0, 4, stream) == 0
    tensor = acl.create_tensor([3], 0, [1], 0, 2, [3], device)
    assert ok(acl.get_view_shape(tensor)) == [3]
    size, executor = ok(acl.nn.inplace_neg_get_workspace_size(tensor))
    assert acl.nn.inplace_neg(0, size, executor, stream) == 0
    assert acl.rt.memcpy_async(host, 12, device, 12, D2H, stream) == acl.rt.synchronize_stream(stream) == 0
    assert np.frombuffer(acl.util.ptr_to_bytes(host, 12), np.float32).tolist() == [-1, 2, 0]
    assert acl.util.ptr_to_numpy(host, (3,), 11).tolist() == [-1, 2, 0]
    assert acl.destroy_tensor(tensor) == acl.rt.free(device) == acl.rt.free_host(host) == 0
    assert acl.rt.destroy_stream(stream) == acl.rt.destroy_context(context) == 0
    assert acl.rt.reset_device(0) == acl.finalize() == 0
    assert found == []


def test_the_device_must_be_set_first_and_in_each_thread(found):
    fails(acl.rt.malloc(8, 0), 107002, "Call aclrtSetDevice first")
    fails(acl.init("missing.json"), 100003, "Cannot read missing.json")
    host = np.zeros(8, np.uint8).ctypes.data
    for status in acl.rt.malloc_host(8)[1], acl.rt.get_mem_info(0)[2], acl.rt.memcpy(host, 8, host, 8, H2H):
        assert status == 107002
    with Device(), ThreadPoolExecutor(1) as thread:
        assert thread.submit(acl.rt.get_device).result()[1] == 107002
        assert thread.submit(acl.rt.set_device, 0).result() == 0
        assert thread.submit(acl.rt.get_device).result() == (0, 0)


def test_bad_transfers_change_nothing(device):
    memory, host = Buffer(16), np.full(64, 7, np.uint8)
    to, source = memory.address, host.ctypes.data
    fails(acl.rt.memcpy(to, 8, source, 16, H2D), 107000, "more than destMax")
    fails(acl.rt.memcpy(to + 8, 64, source, 25, H2D), 0, "bytes 8 to 33 of the 16-byte device block")
    fails(acl.rt.memcpy(source, 64, to, 33, D2H), 0, "past its end")
    fails(acl.rt.memcpy(to, 2**64 - 1, source, 2**64 - 1, H2D), 0, "past its end")
    fails(acl.rt.memcpy(to, 16, source, -1, H2D), INVALID, "does not fit size_t")
    fails(acl.rt.memcpy_async(source, 16, to, 16, H2D, 0), 107000, "this copy ACL_MEMCPY_DEVICE_TO_HOST")
    fails(acl.rt.memcpy_async(source, 16, source + 16, 16, H2H, 0), 207000, "both host memory")
    fails(acl.rt.memcpy(to, 16, 0, 16, H2D), INVALID, "src is null")
    fails(acl.rt.memcpy(to, 16, 64, 16, H2D), INVALID, "not readable memory")
    fails(acl.rt.memcpy(to, 16, source, 16, 77), INVALID, "no aclrtMemcpyKind")
    fails(acl.rt.memcpy_async(to, 16, source, 16, H2D, 12345), INVALID, "not an aclrtStream")
    fails(acl.rt.memset(to, 64, 1, 33), 0, "past its end")
    fails(acl.rt.memset(source, 64, 1, 1), 0, "is not device memory")
    fails(acl.rt.malloc(0, 0), INVALID, "size is 0")
    fails(acl.rt.malloc(2**64 - 1, 0), 200000, "more than this host's")
    assert memory.numpy().tobytes() == 2 * POISON and (host == 7).all()
    with pytest.raises(TypeError, match="src must be an integer, not bytes"):
        acl.rt.memcpy(to, 16, b"data", 4, H2D)


def test_failures_are_logged_on_request(device, monkeypatch, capsys):
    acl.rt.malloc(0, 0)
    monkeypatch.setenv("ASCEND_SLOG_PRINT_TO_STDOUT", "1")
    acl.rt.set_device(16)
    assert capsys.readouterr().out == "[ERROR] aclrtSetDevice: There is no device 16, only 0 to 15.\n"


def test_torch_npu_tensors_are_device_memory():
    torch = pytest.importorskip("torch")
    x, host = torch.arange(4.0).npu(), np.zeros(4, np.float32)
    descriptor = acl.create_tensor([4], 0, None, 0, 2, [4], x.data_ptr())
    size, executor = ok(acl.nn.inplace_neg_get_workspace_size(descriptor))
    assert acl.nn.inplace_neg(0, size, executor, torch.npu.current_stream().npu_stream) == 0
    torch.npu.synchronize()
    assert acl.rt.memcpy(host.ctypes.data, 16, x.data_ptr(), 16, D2H) == acl.destroy_tensor(descriptor) == 0
    assert host.tolist() == x.cpu().tolist() == [0, -1, -2, -3]


@pytest.mark.skipif(not CHECKS_PROTECTION, reason="needs Linux 5.14")
def test_a_copy_respects_the_protection_of_host_memory(device):
    memory = Buffer(16)
    constant = np.frombuffer(mmap.mmap(-1, 16, prot=mmap.PROT_READ), np.uint8)
    guard = np.frombuffer(mmap.mmap(-1, 16), np.uint8)
    assert libc.mprotect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(16), 0) == 0
    readable, unreadable = constant.ctypes.data, guard.ctypes.data
    assert acl.rt.memcpy(memory.address, 16, readable, 16, H2D) == 0
    fails(acl.rt.memcpy(readable, 16, memory.address, 16, D2H), INVALID, "not writable")
    fails(acl.rt.memcpy(memory.address, 16, unreadable, 16, H2D), INVALID, "not readable")


def test_relus_const_output_is_an_output(device):
    assert "const aclTensor* out" in prototype(functions["aclnnReluGetWorkspaceSize"])  # as in CANN
    x, out, other = ones(2), ones(2), Buffer(8)
    with ops.relu.prepare(x, out) as executor:
        assert acl.set_output_tensor_addr(executor.handle, 0, out.handle, other.address) == 0
        executor.run()
    assert other.numpy("float32").tolist() == [1, 1]


def test_finalize_needs_no_init(found):
    assert acl.finalize() == 0
    fails(acl.finalize(), 100037, "already finalised")
    assert acl.init() == acl.finalize() == 0


def test_a_stream_ends_with_its_context(device):
    context = ok(acl.rt.create_context(0))
    stream = ok(acl.rt.create_stream())
    assert acl.rt.synchronize_stream_with_timeout(stream, 5) == acl.rt.destroy_context(context) == 0
    fails(acl.rt.synchronize_stream(stream), 107003, "ended with its context")
    assert acl.rt.destroy_stream(stream) == 0


def test_a_result_that_is_too_large_is_not_called_a_mismatch(device):
    x = Tensor([1], "float32")
    column, row = (Tensor(shape, "float32", x.memory, strides=[0, 0]) for shape in ([2**40, 1], [1, 2**40]))
    fails(
        acl.nn.mul_get_workspace_size(column.handle, row.handle, x.handle),
        NN_INVALID,
        f"the result has {[2**40, 2**40]}",
    )


def test_bad_frees_fail_and_warn(device, found):
    address, pinned = ok(acl.rt.malloc(64, 0)), ok(acl.rt.malloc_host(64))
    fails(acl.rt.free(address + 32), INVALID, "points 32 bytes into")
    fails(acl.rt.free(pinned), INVALID, "did not come from aclrtMalloc.")
    assert acl.rt.free(address) == acl.rt.free_host(pinned) == 0
    newer = Buffer(64)
    fails(acl.rt.free(address), INVALID, "already been freed")
    fails(acl.rt.memcpy(newer.address, 64, address, 64, D2D), 0, "has been freed")
    assert [finding.severity for finding in found if "Free" in finding.kernel] == ["warning"] * 3


def test_a_list_destroys_its_members_once(device):
    first, second = (acl.create_tensor([], 0, None, 0, 2, [], 0) for _ in range(2))
    both, again = acl.create_tensor_list([first, second]), acl.create_tensor_list([first])
    fails(acl.destroy_scalar(first), NN_INVALID, "is an aclTensor, not an aclScalar")
    assert acl.destroy_tensor_list(again) == 0
    fails(acl.destroy_tensor(first), NN_INVALID, "already been destroyed")
    fails(acl.destroy_tensor_list(both), NN_INVALID, "destroy only the list")
    assert acl.destroy_tensor(second) == 0


def test_a_null_workspace_costs_the_executor(device):
    half, out = Tensor([4], "float16"), ones(4)
    size, executor = ok(acl.nn.neg_get_workspace_size(half.handle, out.handle))
    assert size > 0  # for the result before its conversion
    fails(acl.nn.neg(0, size, executor, 0), NN_NULL, "workspace is null")
    fails(acl.nn.neg(Buffer(size).address, size, executor, 0), NN_INVALID, "is spent")


def test_an_executor_survives_bad_handles_and_runs_once(device):
    x = ones(4, 4)
    x.init([4, 4], "float32", strides=[1, 4])
    size, executor = ok(acl.nn.inplace_neg_get_workspace_size(x.handle))
    workspace = Buffer(size)
    fails(acl.nn.inplace_neg(workspace.address, size, 0, 0), NN_NULL, "executor is null")
    fails(acl.nn.inplace_exp(workspace.address, size, executor, 0), 0, "came from aclnnInplaceNeg")
    assert acl.nn.inplace_neg(workspace.address, size, executor, 0) == 0
    fails(acl.nn.inplace_neg(workspace.address, size, executor, 0), NN_INVALID, "is spent")
    fails(acl.destroy_acl_op_executor(executor), NN_INVALID, "is spent")
    fails(acl.set_acl_op_executor_repeatable(0), 561103, "executor is null")
    device.synchronize()
    assert (x.numpy() == -1).all()


def test_operands_must_be_live_device_memory(device):
    host, x = np.ones(16, np.float32), ones(2)
    size, executor = ok(acl.nn.inplace_neg_get_workspace_size(x.handle))
    assert acl.set_acl_op_executor_repeatable(executor) == 0
    x.memory.close()
    fails(acl.nn.inplace_neg(0, size, executor, 0), 0, "has been freed")
    assert acl.set_raw_tensor_addr(x.handle, host.ctypes.data) == 0
    fails(acl.nn.inplace_neg(0, size, executor, 0), 0, "is not device memory")
    x.init([1], "float32", Buffer(4))
    fails(acl.nn.inplace_neg(0, size, executor, 0), 0, "changed more than the address")
    x.close()
    fails(acl.nn.inplace_neg(0, size, executor, 0), 0, "destroyed before its executor ran")
    assert (host == 1).all()


def test_a_repeatable_executor_takes_new_addresses(device):
    x, out, other = ones(2), ones(2), Tensor.from_numpy(np.float32([3, 4]))
    with ops.neg.prepare(x, out) as executor:
        executor.run()
        assert out.numpy().tolist() == [-1, -1]
        executor.set_address(0, x, other.memory)
        executor.run()
        assert out.numpy().tolist() == [-3, -4]
        fails(acl.set_output_tensor_addr(executor.handle, 1, out.handle, 0), NN_INVALID, "has 1 output")
        fails(acl.set_input_tensor_addr(executor.handle, 0, other.handle, 0), 0, "none of those")
        fails(acl.set_tensor_addr(0, 0, x.handle, 0), 561103, "executor is null")
        assert x.address == other.address


@pytest.mark.parametrize("waits", [False, True])
def test_reading_a_result_needs_a_synchronisation(device, found, waits):
    x, stream, host = ones(4), Stream(), np.zeros(4, np.float32)
    ops.inplace_neg(x, stream=stream)
    if waits:
        stream.synchronize()
    assert acl.rt.memcpy(host.ctypes.data, 16, x.address, 16, D2H) == 0
    assert [(f.kind, "aclnnInplaceNeg" in f.message) for f in found] == ([] if waits else [("race", True)])


@pytest.mark.parametrize("waits", [False, True])
def test_two_streams_need_an_event(device, found, waits):
    x, y, first, second, event = ones(4), ones(4), Stream(), Stream(), Event()
    ops.inplace_neg(x, stream=first)
    event.record(first)
    if waits:
        second.wait(event)
    ops.abs(x, y, stream=second)
    second.synchronize()
    assert ["aclrtStreamWaitEvent" in finding.hint for finding in found] == ([] if waits else [True])


def test_streams_may_share_a_block_but_not_its_elements(device, found):
    memory, pair = Buffer(64), (Stream(), Stream())
    for column, stream in enumerate(pair):
        ops.inplace_one(Tensor([4], "int32", memory, strides=[2], offset=column), stream=stream)
        ops.inplace_one(Tensor([4], "int32", memory, offset=8 + 4 * column), stream=stream)
    device.synchronize()
    assert (memory.numpy("int32") == 1).all() and found == []


def test_leaks_are_listed_by_line(found):
    with Device():
        for _ in range(3):
            acl.create_int_array([1])
        acl.rt.malloc(100, 0), acl.rt.create_event()
    assert [finding.message.split(" not")[0] for finding in found] == [
        "Leak: 3 aclIntArrays",
        "Leak: 1 aclrtEvent, 1 aclrtMalloc block (100 bytes)",
    ]
    assert "create_int_array" in found[0].sites[0].text


def test_each_device_block_closes_only_its_own(found):
    with Device():
        outer = ones(2)
        with Device():
            inner, stream = ones(2), Stream()
            ops.inplace_neg(inner, stream=stream)
            assert acl.destroy_tensor(inner.handle) == 0
        assert list(owned) == [outer.address]
    fails(acl.finalize(), 100037, "already finalised")
    assert list(owned) == found == []


def test_dropped_objects_give_their_memory_back(device):
    for _ in range(50):
        ops.inplace_neg(ones(4))
    assert len(owned) <= 2
