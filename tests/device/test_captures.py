"""What a graph's capture refuses, leaves out and owns."""

import pytest
import torch
import torch_npu  # noqa: F401
from helpers.device_kernels import twice
from helpers.verdicts import expect

both_ways = pytest.mark.parametrize("fixed", [False, True], ids=["faulty", "fixed"])


@pytest.fixture
def x(found):
    return torch.ones(8, 64).npu()


@pytest.fixture
def graph():
    return torch.npu.NPUGraph()


@pytest.mark.parametrize(
    "upload",
    [
        lambda x: torch.tensor([2.0], device="npu"),
        lambda x: x.copy_(torch.zeros(8, 64), non_blocking=True),
        lambda x: x.copy_(torch.zeros(8, 64).pin_memory()),
        lambda x: x[torch.tensor([0, 1])],
    ],
)
def test_a_copy_that_the_host_waits_for_is_refused(x, graph, upload):
    with pytest.raises(RuntimeError, match="107030"), torch.npu.graph(graph):
        upload(x)


def test_scalars_and_pinned_copies_are_captured(found, x, graph):
    with torch.npu.graph(graph):
        x[0] = 3
        y = x * torch.tensor(2.0) + torch.ones(64).pin_memory().to("npu", non_blocking=True)
    graph.replay()
    assert y[:2, 0].tolist() == [7, 3] and found == []


def test_the_host_cannot_wait_for_a_captured_event(graph):
    with pytest.raises(RuntimeError, match="event of a capture"), torch.npu.graph(graph):
        torch.npu.current_stream().record_event().synchronize()


def test_a_side_stream_has_to_come_back(x, graph):
    def capture(waits_last):
        first, second = torch.npu.Stream(), torch.npu.Stream()
        with torch.npu.graph(graph):
            first.wait_stream(torch.npu.current_stream())
            early = first.record_event()
            with torch.npu.stream(first):
                x.add_(1)
            second.wait_event(first.record_event() if waits_last else early)
            torch.npu.current_stream().wait_stream(second)

    with pytest.raises(RuntimeError, match="107025: `first` has work"):
        capture(waits_last=False)
    capture(waits_last=True)
    graph.replay()
    assert x[0, 0].item() == 2


@both_ways
def test_a_launch_on_another_stream_is_left_out(found, x, graph, fixed):
    out, cached = x.clone(), torch.npu.current_stream()
    with torch.npu.graph(graph):
        twice[None if fixed else cached, 1](x, out, 0, 8)
    assert found == [] if fixed else expect(found, "misuse warning", "npu.graph", "twice[", says="runs once")


@both_ways
def test_a_result_is_read_after_a_replay(found, x, graph, fixed):
    with torch.npu.graph(graph):
        y = x + 1
    if fixed:
        graph.replay()
    y.cpu()
    assert found == [] if fixed else expect(found, "uninitialized error", "x + 1", "y.cpu")


@both_ways
def test_a_graph_keeps_its_own_blocks_for_another(found, x, graph, fixed):
    first = torch.npu.NPUGraph()
    with torch.npu.graph(first):
        y = x + 1
    with torch.npu.graph(graph):
        z = y * 2
    del y
    first.replay()
    if not fixed:
        first.reset()
    graph.replay()
    assert z[0, 0].item() == 4
    assert found == [] if fixed else expect(found, "misuse error", "y * 2", "graph.replay")


@pytest.mark.parametrize("cure", [None, "record_stream", "wait"])
def test_a_block_is_reused_within_a_capture(found, x, graph, cure):
    side = torch.npu.Stream()
    with torch.npu.graph(graph):
        main, shared = torch.npu.current_stream(), x + 1
        side.wait_stream(main)
        with torch.npu.stream(side):
            x.copy_(shared)
        if cure:
            main.wait_stream(side) if cure == "wait" else shared.record_stream(side)
        del shared
        torch.zeros_like(x)
        main.wait_stream(side)
    graph.replay()
    lines = "x + 1", "x.copy_", "zeros_like", "graph.replay"
    assert found == [] if cure else expect(found, "race error", *lines, fix="record_stream")


@pytest.mark.skipif(not hasattr(torch.UntypedStorage, "_swap_data_ptr_"), reason="this torch cannot")
def test_a_resized_storage_has_moved(found, x, graph):
    row = x[1]
    with torch.npu.graph(graph):
        x.neg_()
    x.untyped_storage().resize_(4096)
    row.add_(1)
    assert x.untyped_storage().nbytes() == 4096 and x[:3, 0].tolist() == [1, 2, 1] and found == []
    graph.replay()
    expect(found, "misuse error", "x.neg_", "graph.replay")
