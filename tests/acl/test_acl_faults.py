"""Faults that a card does not report: an error finding at the call, the card's status, and no write."""

import acl
import numpy as np
import pytest
from helpers.verdicts import expect

from jumar.acl import AclError, Buffer, Device, Event, Stream, Tensor, ops

H2D, D2D = 1, 3
both_ways = pytest.mark.parametrize("fixed", [False, True], ids=["faulty", "fixed"])
pytestmark = pytest.mark.usefixtures("device")


def filled(value, *shape):
    return Tensor.from_numpy(np.full(shape, value, np.float32))


def launch(name, *tensors, between=lambda executor: None, lacking=0, claimed=0):
    size, executor, status = getattr(acl.nn, f"{name}_get_workspace_size")(*(t.handle for t in tensors))
    assert status == 0
    workspace = Buffer(max(size - lacking, 1))
    between(executor)
    status = getattr(acl.nn, name)(workspace.address, size - claimed, executor, 0)  # faulty
    acl.rt.synchronize_stream(0)
    return status


# Each case stores -1 in the 8 elements of `out` when it is fixed.
def index(out, fixed):
    rows = Tensor.from_numpy(np.int64([3 if fixed else 4]))
    return launch("embedding", filled(-1, 4, 8), rows, Tensor([1, 8], "float32", out.memory))


def class_label(out, fixed):
    x, weight, total = filled(1, 8, 2), filled(1, 2), filled(0, 1)
    labels = Tensor.from_numpy(np.full(8, 1 if fixed else 2))
    handles = x.handle, labels.handle, weight.handle, 0, -100, out.handle, total.handle
    size, executor, _ = acl.nn.nllloss_get_workspace_size(*handles)
    return acl.nn.nllloss(0, size, executor, 0)  # faulty


def long_view(out, fixed):
    count = 8 if fixed else 9
    return launch("neg", filled(1, count), Tensor([count], "float32", out.memory))


def freed_input(out, fixed):
    x = filled(1, 8)
    return launch("neg", x, out, between=lambda _: fixed or x.memory.close())


def host_pointer(out, fixed):
    host = np.ones(16, np.float32)
    aligned = host.ctypes.data + -host.ctypes.data % 32
    return launch("neg", filled(1, 8) if fixed else Tensor([8], "float32", aligned), out)


def null_address(out, fixed):
    return launch("neg", filled(1, 8) if fixed else Tensor([8], "float32", 0), out)


def other_card(out, fixed):
    home, _ = acl.rt.get_context()
    with Device(0 if fixed else 1):
        x = filled(1, 8)
        acl.rt.set_context(home)
        return launch("neg", x, out)


def small_workspace(out, fixed):
    return launch("neg", Tensor.from_numpy(np.ones(8, np.float16)), out, lacking=0 if fixed else 32)


def small_workspace_size(out, fixed):
    return launch("neg", Tensor.from_numpy(np.ones(8, np.float16)), out, claimed=0 if fixed else 1)


def destroyed_between_phases(out, fixed):
    x = filled(1, 8)
    return launch("neg", x, out, between=lambda _: fixed or x.close())


def reshaped_between_phases(out, fixed):
    x = filled(1, 8)
    return launch("neg", x, out, between=lambda _: x.init([8 if fixed else 4], "float32"))


def spent_executor(out, fixed):
    x = filled(1, 8)
    size, executor, _ = acl.nn.neg_get_workspace_size(x.handle, out.handle)
    if not fixed:
        acl.destroy_acl_op_executor(executor)
    return acl.nn.neg(0, size, executor, 0)  # faulty


def another_operators_executor(out, fixed):
    x = filled(1, 8)
    size, executor, _ = acl.nn.neg_get_workspace_size(x.handle, out.handle)
    return (acl.nn.neg if fixed else acl.nn.abs)(0, size, executor, 0)  # faulty


def long_copy(out, fixed):
    host = np.full(9, -1, np.float32)
    return acl.rt.memcpy(out.address, 36, host.ctypes.data, 32 if fixed else 36, H2D)  # faulty


def unmapped_host_memory(out, fixed):
    host = np.full(8, -1, np.float32)
    return acl.rt.memcpy(out.address, 32, host.ctypes.data if fixed else 64, 32, H2D)  # faulty


def no_peer_access(out, fixed):
    with Device(1):
        x = filled(-1, 8)
        if fixed:
            acl.rt.device_enable_peer_access(0, 0)
        return acl.rt.memcpy(out.address, 32, x.address, 32, D2D)  # faulty


CASES = [
    (index, "out-of-bounds", 0, "index 4 is outside an axis of 4"),
    (class_label, "out-of-bounds", 0, "index 2 is outside an axis of 2"),
    (long_view, "out-of-bounds", 0, "bytes 0 to 36 of the 32-byte"),
    (freed_input, "misuse", 0, "has been freed"),
    (host_pointer, "misuse", 0, "is not device memory"),
    (null_address, "misuse", 0, "address of self is null"),
    (other_card, "misuse", 0, "self is on npu:1"),
    (small_workspace, "out-of-bounds", 0, "workspace needs bytes"),
    (small_workspace_size, "misuse", 0, "the executor needs"),
    (destroyed_between_phases, "misuse", 0, "destroyed before its executor ran"),
    (reshaped_between_phases, "misuse", 0, "changed more than the address"),
    (spent_executor, "misuse", 161002, "is spent"),
    (another_operators_executor, "misuse", 0, "came from aclnnNeg"),
    (long_copy, "out-of-bounds", 0, "past its end"),
    (unmapped_host_memory, "misuse", 100000, "not readable memory"),
    (no_peer_access, "misuse", 100000, "no peer access"),
]


@both_ways
@pytest.mark.parametrize(("case", "kind", "status", "words"), CASES, ids=[case[0].__name__ for case in CASES])
def test_a_fault(device, found, fixed, case, kind, status, words):
    out = filled(7, 8)
    assert case(out, fixed) == (0 if fixed else status)
    device.synchronize()
    assert out.numpy().tolist() == [-1 if fixed else 7] * 8
    assert found == [] if fixed else expect(found, f"{kind} error", "# faulty", says=words)


@both_ways
def test_a_long_memset(found, fixed):
    out = filled(7, 8)
    assert acl.rt.memset(out.address, 64, 0, 32 if fixed else 33) == 0
    assert out.numpy().tolist() == [0 if fixed else 7] * 8
    assert found == [] if fixed else expect(found, "out-of-bounds error", "acl.rt.memset")


@both_ways
def test_elapsed_time_before_a_wait(found, fixed):
    event, stream = Event(), Stream()
    event.record(stream)
    if fixed:
        event.synchronize()
    assert acl.rt.event_elapsed_time(event.handle, event.handle)[1] == (0 if fixed else 107006)
    assert found == [] if fixed else expect(found, "misuse error", "event_elapsed_time", fix="Synchronize")


@both_ways
@pytest.mark.parametrize(("is_destroyed", "verdict"), [(True, "misuse error"), (False, "misuse warning")])
def test_init_tensor_keeps_its_statuses(found, fixed, is_destroyed, verdict):
    x, stride = filled(1, 8), 1 if fixed or is_destroyed else -1
    if is_destroyed and not fixed:
        x.close()
    assert acl.init_tensor(x.handle, [4], 0, [stride], 0, 2, [8], 0) == (0 if fixed else 161002)
    assert found == [] if fixed else expect(found, verdict, "acl.init_tensor")


def test_a_skipped_launch_spends_its_executor():
    x = Tensor([9], "float32", Buffer(32))
    size, executor, _ = acl.nn.inplace_neg_get_workspace_size(x.handle)
    assert [acl.nn.inplace_neg(0, size, executor, 0) for _ in range(2)] == [0, 161002]


def test_objects_raise_instead(found):
    with pytest.raises(AclError, match="past its end. Allocate all the bytes"):
        ops.inplace_one(Tensor([9], "float32", Buffer(32)))
    assert found == []
