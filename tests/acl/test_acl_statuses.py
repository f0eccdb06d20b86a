"""Contexts, events, copies and mapped memory give the statuses of CANN's runtime."""

import struct

import acl
import numpy as np
import pytest

from jumar.acl import Buffer, Device, Event, Stream, Tensor, ops

H2H, H2D, D2H, D2D = range(4)
SYNC, TIME_LINE, EXTERNAL = 1, 8, 0x20
GRAIN = 2 << 20
ON_CARD_0 = struct.pack("iiiIi4xQ", 0, 0, 4, 0, 1, 0)  # an aclrtPhysicalMemProp


def ok(result):
    assert result[1] == 0, acl.get_recent_err_msg()
    return result[0]


def verdicts(found):
    return [(finding.kind, finding.severity) for finding in found]


def test_a_stream_of_another_context_can_only_be_waited_for(device):
    stream, event, memory = ok(acl.rt.create_stream()), Event(), Buffer(8)
    x = Tensor.from_numpy(np.float32([1]))

    def statuses():
        size, executor, _ = acl.nn.inplace_neg_get_workspace_size(x.handle)
        return [
            acl.rt.memcpy_async(memory.address, 4, x.address, 4, D2D, stream),
            acl.rt.memset_async(memory.address, 8, 0, 8, stream),
            acl.rt.record_event(event.handle, stream),
            acl.rt.stream_wait_event(stream, event.handle),
            acl.nn.inplace_neg(0, size, executor, stream),
            acl.rt.synchronize_stream(stream),
            acl.rt.destroy_stream(stream),
        ]

    with Device(1):
        assert statuses() == [107003] * 4 + [361001, 0, 107003]
    assert statuses() == [0] * 7


def test_event_flags_decide_what_an_event_is_for(device):
    for flag in 0, 0x100, EXTERNAL | SYNC:
        assert acl.rt.create_event_with_flag(flag)[1] == 107000
    timed, plain, external = (ok(acl.rt.create_event_with_flag(f)) for f in (TIME_LINE, SYNC, EXTERNAL))
    assert acl.rt.event_elapsed_time(timed, timed)[1] == 507000
    assert [acl.rt.record_event(event, 0) for event in (timed, plain, external)] == [0, 0, 0]
    assert acl.rt.stream_wait_event(0, timed) == acl.rt.reset_event(timed, 0) == 207000
    assert acl.rt.stream_wait_event(0, plain) == acl.rt.stream_wait_event(0, external) == 0
    assert acl.rt.synchronize_event(external) == 207000
    assert acl.rt.event_elapsed_time(timed, timed)[1] == 107006
    assert acl.rt.synchronize_event(plain) == 0
    assert acl.rt.event_elapsed_time(timed, timed) == (0, 0)
    assert acl.rt.event_elapsed_time(timed, plain)[1] == 107006


def test_event_objects_wait_before_they_measure(device):
    stream, start, end = Stream(), Event(), Event()
    start.record(stream)
    end.record(stream)
    assert end.milliseconds_since(start) >= 0


@pytest.mark.parametrize(("timeout", "status"), [(-2, 107000), (0, 107000), (-1, 0), (1, 0)])
def test_timeouts(device, timeout, status):
    assert acl.rt.synchronize_stream_with_timeout(0, timeout) == status


@pytest.mark.parametrize("kind", [H2H, H2D, D2H, D2D, 4, 6])
def test_the_addresses_decide_the_direction_of_a_copy(device, found, kind):
    memory, host = Buffer(4), np.int32([7])
    assert acl.rt.memcpy(memory.address, 4, host.ctypes.data, 4, kind) == 0
    assert memory.numpy("int32").tolist() == [7]
    assert verdicts(found) == ([] if kind in (H2D, 4) else [("misuse", "warning")])


def test_a_copy_between_cards_needs_peer_access(device):
    source = Tensor.from_numpy(np.int32([5]))
    with Device(1):
        target = Buffer(4)
        assert acl.rt.memcpy(target.address, 4, source.address, 4, D2D) == 100000
        assert acl.rt.device_can_access_peer(1, 0) == (1, 0)
        assert [acl.rt.device_enable_peer_access(peer, 0) for peer in (0, 1, 99)] == [0, 100000, 107001]
        assert acl.rt.memcpy(target.address, 4, source.address, 4, D2D) == 0
        assert target.numpy("int32").tolist() == [5]


@pytest.mark.parametrize("waits", [False, True])
def test_a_free_waits_for_nothing(device, found, waits):
    x, stream = Tensor.from_numpy(np.float32([1])), Stream()
    ops.inplace_neg(x, stream=stream)
    if waits:
        stream.synchronize()
    assert acl.rt.free(x.address) == 0
    assert verdicts(found) == ([] if waits else [("race", "error")])
    for finding in found:
        assert ["inplace_neg" in site.text for site in finding.sites] == [True, False]
        assert "stream.synchronize()" in finding.hint


def test_a_tensor_spans_mappings_and_their_memory_keeps_its_bytes(device, found):
    properties = acl.util.bytes_to_ptr(ON_CARD_0)
    assert acl.rt.mem_get_allocation_granularity(properties, 1) == (GRAIN, 0)
    start = ok(acl.rt.reserve_mem_address(1 << 40, 0, 0, 0))
    first, second = (ok(acl.rt.malloc_physical(GRAIN, properties, 0)) for _ in range(2))
    host, seam = np.arange(16, dtype=np.float32), start + GRAIN - 32
    assert acl.rt.map_mem(start, GRAIN, 0, first, 0) == 0
    assert acl.rt.memcpy(seam, 64, host.ctypes.data, 64, H2D) == 0
    assert verdicts(found) == [("out-of-bounds", "error")] and "has mapped nothing" in found.pop().message
    assert acl.rt.map_mem(start, GRAIN, 0, second, 0) == 100000
    assert acl.rt.map_mem(start + GRAIN, GRAIN, 0, second, 0) == 0
    assert acl.rt.memcpy(seam, 64, host.ctypes.data, 64, H2D) == 0
    ops.inplace_neg(Tensor([16], "float32", seam))
    assert acl.rt.unmap_mem(start) == acl.rt.unmap_mem(start + GRAIN) == 0
    assert acl.rt.map_mem(start, GRAIN, 0, second, 0) == acl.rt.free_physical(second) == 0
    assert acl.rt.memcpy(host.ctypes.data, 4, start, 4, D2H) == 0
    assert host[0] == -8 and found == []
    assert acl.rt.release_mem_address(start) == 100000
    ops.inplace_neg(Tensor([1], "float32", start), stream=Stream())
    assert acl.rt.unmap_mem(start) == acl.rt.free_physical(first) == acl.rt.release_mem_address(start) == 0
    assert verdicts(found) == [("race", "error")]


def test_an_empty_view_may_have_any_storage_shape(device):
    assert acl.create_tensor([1, 4], 0, [8, 1], 0, 2, [-4], 0) == 0
    empty = acl.create_tensor([0, 4], 0, [8, 1], 0, 2, [-4], 0)
    size, executor, status = acl.nn.inplace_neg_get_workspace_size(empty)
    assert status == acl.nn.inplace_neg(0, size, executor, 0) == acl.destroy_tensor(empty) == 0


def test_a_product_reads_a_transposed_matrix_whatever_its_storage_shape(device):
    whole, out = Tensor.from_numpy(np.arange(8, dtype=np.float32)), Tensor([2, 2], "float32")
    second = Tensor([2, 2], "float32", whole.memory, strides=[1, 2], offset=4, storage_shape=[4])
    assert acl.nn.neg_get_workspace_size(second.handle, out.handle)[-1] == 561103
    ops.mm(Tensor.from_numpy(np.eye(2, dtype=np.float32)), second, out, 0)
    assert out.numpy().tolist() == [[4, 6], [5, 7]]
