"""Races between torch's streams, copies, graphs and the host. Each faulty program has a fixed twin."""

import gc
import platform

import pytest
import torch
import torch_npu
from helpers.device_kernels import twice
from helpers.verdicts import expect

both_ways = pytest.mark.parametrize("fixed", [False, True], ids=["faulty", "fixed"])


def settled(*shape):
    tensor = torch.ones(shape or (8, 64), device="npu")
    torch.npu.synchronize()
    return tensor


def race_unless(fixed, found, *lines, **words):
    assert found == [] if fixed else expect(found, "race error", *lines, **words)


@both_ways
def test_two_launches_need_a_wait(found, fixed):
    x, y, z, first, second = settled(), settled(), settled(), torch.npu.Stream(), torch.npu.Stream()
    twice[first, 1](x, y, 0, 8)
    if fixed:
        second.wait_stream(first)
    twice[second, 1](y, z, 0, 8)
    race_unless(fixed, found, "twice[first", "twice[second", fix="second.wait_stream(first)")


@both_ways
def test_a_side_stream_waits_for_the_default_one(found, fixed):
    x, side = torch.rand(4, 2, device="npu"), torch.npu.Stream()
    if fixed:
        side.wait_stream(torch.npu.default_stream())
    with torch.npu.stream(side):
        torch.mul(x, 5, out=x)
    race_unless(fixed, found, "torch.rand", "torch.mul", fix="side.wait_stream(torch.npu.default_stream())")


@both_ways
def test_an_event_covers_only_what_came_before_it(found, fixed):
    x, side = settled(), torch.npu.Stream()
    early = torch.npu.current_stream().record_event()
    x.add_(1)
    side.wait_event(torch.npu.current_stream().record_event() if fixed else early)
    with torch.npu.stream(side):
        x.sum()
    race_unless(fixed, found, "x.add_", "x.sum")


def test_order_passes_through_a_third_stream_and_through_the_host(found):
    x, (a, b, c) = settled(), [torch.npu.Stream() for _ in range(3)]
    with torch.npu.stream(a):
        x.add_(1)
    b.wait_stream(a)
    c.wait_stream(b)
    with torch.npu.stream(c):
        x.add_(1)
    c.record_event().synchronize()
    assert (x.cpu() == 3).all() and found == []


@pytest.mark.parametrize(
    ("one", "other", "races"),
    [
        ((slice(0, 4),), (slice(4, 8),), False),
        ((slice(0, 5),), (slice(4, 8),), True),
        ((..., slice(0, None, 2)), (..., slice(1, None, 2)), False),
        ((..., slice(0, None, 2)), (..., slice(1, None, 3)), True),
        ((..., slice(0, 32)), (..., slice(32, 64)), False),
        ((slice(0, None, 2), slice(0, 8)), (3,), False),
    ],
)
def test_streams_may_share_a_tensor_but_not_an_element(found, one, other, races):
    x = settled()
    with torch.npu.stream(torch.npu.Stream()):
        x[one].neg_()
    x[other].abs_()
    race_unless(not races, found, "neg_", "abs_")


@pytest.mark.parametrize("rows", [8, 9])
def test_streams_may_share_the_rows_of_an_nz_tensor(found, rows):
    x = torch_npu.npu_format_cast(settled(20, 40).half(), 29)
    torch.npu.synchronize()
    with torch.npu.stream(torch.npu.Stream()):
        x[:rows].neg_()
    x[8:].abs_()
    race_unless(rows == 8, found, "neg_", "abs_")


@pytest.mark.parametrize("rows", [4, 5])
def test_a_launch_declares_the_rows_that_it_touched(found, rows):
    x, out = settled(), settled()
    twice[torch.npu.Stream(), 1](x, out, 0, rows)
    out[4:].zero_()
    race_unless(rows == 4, found, "twice[", "zero_")


@pytest.mark.parametrize("row", [2, 3])
def test_indexing_declares_the_rows_that_it_picks(found, row):
    x, picks = settled(), torch.tensor([1, 3]).npu()
    with torch.npu.stream(torch.npu.Stream()):
        x.index_fill_(0, picks, 5)
    x[row].sum()
    race_unless(row == 2, found, "index_fill_", "sum")


@both_ways
@pytest.mark.parametrize("read", ["cpu", "item", "tolist", "__bool__"])
def test_the_host_waits_only_for_the_current_stream(found, fixed, read):
    x, side = settled(1), torch.npu.Stream()
    with torch.npu.stream(side):
        x.add_(1)
    if fixed:
        side.synchronize()
    getattr(x, read)()
    race_unless(fixed, found, "x.add_", "getattr", fix="side.synchronize()")


@both_ways
def test_a_download_is_read_after_its_wait(found, fixed):
    on_host = settled().to("cpu", non_blocking=True)
    if fixed:
        torch.npu.current_stream().synchronize()
    assert on_host[0, 0].item() == 1
    race_unless(fixed, found, "non_blocking", "item()", says="The host reads")


@both_ways
def test_a_pinned_source_is_changed_after_its_wait(found, fixed):
    source = torch.ones(64).pin_memory()
    x = source.to("npu", non_blocking=True)
    assert source.sum() == 64
    if fixed:
        torch.npu.current_stream().record_event().synchronize()
    source.numpy()[3] = 7
    assert x.sum().item() == 64
    race_unless(fixed, found, "non_blocking", "= 7", says="The host writes")


def test_the_other_half_of_a_pinned_page_is_the_hosts(found):
    staging = torch.ones(2, 16).pin_memory()
    staging[0].copy_(settled(16) * 2, non_blocking=True)
    staging[1] = 3
    torch.npu.synchronize()
    assert staging[:, 0].tolist() == [2, 3] and found == []


def test_a_pageable_source_may_be_changed_at_once(found):
    source = torch.ones(64)
    x = source.to("npu", non_blocking=True)
    source.zero_()
    assert x.sum().item() == 64 and found == []


@pytest.mark.parametrize("cure", [None, "record_stream", "record a view", "wait", "synchronize", "keep"])
def test_a_block_is_reused_while_another_stream_reads_it(found, cure):
    out, side = settled(), torch.npu.Stream()
    x = settled()
    with torch.npu.stream(side):
        out.copy_(x)
    kept = {
        None: lambda _: None,
        "record_stream": lambda x: x.record_stream(side),
        "record a view": lambda x: x[2:].record_stream(side),
        "wait": lambda _: torch.npu.current_stream().wait_stream(side),
        "synchronize": lambda _: torch.npu.synchronize(),
        "keep": lambda x: x,
    }[cure](x)
    del x
    torch.zeros(8, 64, device="npu")
    del kept
    race_unless(cure, found, "torch.ones", "out.copy_", "torch.zeros", fix="record_stream(side)")


def test_record_stream_orders_nothing(found):
    x, side = torch.ones(4, device="npu"), torch.npu.Stream()
    x.record_stream(side)
    with torch.npu.stream(side):
        x.sum()
    expect(found, "race error", "torch.ones", "x.sum")


def test_a_freed_block_goes_back_only_to_its_own_stream(found):
    out, side, third = settled(), torch.npu.Stream(), torch.npu.Stream()
    with torch.npu.stream(side):
        out.copy_(settled())
    with torch.npu.stream(third):
        torch.zeros(8, 64, device="npu")
    assert found == []


@both_ways
@pytest.mark.parametrize("work", [lambda x, out: twice[1](x, out, 0, 8), lambda x, out: out.add_(x)])
def test_a_graph_needs_its_tensors_alive(found, fixed, work):
    x, out, graph = settled(), settled(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        work(x, out)
    x = x.fill_(1) if fixed else x.clone()
    gc.collect(0)
    graph.replay()
    assert (
        found == [] if fixed else expect(found, "misuse error", "lambda x", "graph.replay", says="has died")
    )


@both_ways
def test_a_replay_is_work_on_its_stream(found, fixed):
    x, graph, side = settled(), torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph):
        x.mul_(2)
    with torch.npu.stream(side):
        graph.replay()
    if fixed:
        torch.npu.current_stream().wait_stream(side)
    assert x.max().item() == 2
    race_unless(fixed, found, "x.mul_", "graph.replay", "x.max")


def test_a_backward_pass_follows_its_forward_one(found):
    x, side = settled().requires_grad_(), torch.npu.Stream()
    with torch.npu.stream(side):
        (x * x).sum().backward()
    torch.npu.current_stream().wait_stream(side)
    assert (x.grad.cpu() == 2).all() and found == []


@both_ways
def test_torchs_own_names_give_the_same_streams(found, fixed):
    x, side, done = settled(), torch.Stream(device="npu"), torch.Event()
    with side:
        assert torch.accelerator.current_stream() is side and isinstance(side, torch.Stream)
        x.add_(1)
        done.record()
    if fixed:
        torch.accelerator.current_stream().wait_event(done)
    x.sum()
    race_unless(fixed, found, "x.add_", "x.sum", fix="wait_stream(side)")
    assert torch.Stream("cpu").device.type == "cpu"


@pytest.mark.parametrize("cure", [None, "wait", "allocate there", "keep"])
def test_a_new_tensor_gets_a_block_that_its_own_stream_still_uses(found, cure):
    x, side = settled(), torch.npu.Stream()
    doubled = x * 2
    if cure != "keep":
        del doubled
    with torch.npu.stream(side if cure == "allocate there" else None):
        fresh = torch.empty_like(x)
    if cure == "wait":
        side.wait_stream(torch.npu.default_stream())
    twice[side, 1](x, fresh, 0, 8)
    race_unless(cure, found, "x * 2", "twice[", fix="side.wait_stream(torch.npu.default_stream())")


def test_elapsed_time_waits(found):
    x, start, end = settled(), torch.npu.Event(True), torch.npu.Event(True)
    start.record()
    on_host = x.to("cpu", non_blocking=True)
    end.record()
    assert start.elapsed_time(end) >= 0 and on_host.sum() == 512 and found == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere a neighbour ends the watch")
@pytest.mark.parametrize("count", [2, 16])
@pytest.mark.parametrize("touch", ["copy", "sum"])
def test_numpy_reads_across_one_pending_element(found, touch, count):
    slots = torch.zeros(16).pin_memory()
    slots[2:3].copy_(settled(1), non_blocking=True)
    getattr(slots.numpy()[:count], touch)()
    race_unless(count == 2, found, "non_blocking", "getattr")


@both_ways
def test_a_stream_that_a_backward_pass_chooses_needs_its_waits(found, fixed):
    x, side = settled().requires_grad_(), torch.npu.Stream()

    def on_side(gradient):
        if fixed:
            side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            gradient.sum()
        torch.npu.current_stream().wait_stream(side)

    x.register_hook(on_side)
    x.exp().sum().backward()
    race_unless(fixed, found, "backward()", "gradient.sum")
