import pytest
import torch
import torch_npu

import jumar
from jumar.base.errors import InvalidType
from jumar.device import streams
from jumar.runtime.platform import NpuArch, get_platform_info


@pytest.mark.parametrize("chip, cubes", [("950-32", 32), ("950-28", 28)])
def test_every_query_describes_the_chosen_chip(chip, cubes):
    with jumar.options(chip=chip):
        info, properties = get_platform_info(), torch.npu.get_device_properties()
        assert (info.core_num, info.cube_core_num, info.vector_core_num) == (cubes, cubes, 2 * cubes)
        assert (properties.cube_core_num, properties.vector_core_num) == (cubes, 2 * cubes)
        assert streams.core_limits(None) == (cubes, 2 * cubes)
        assert "Ascend950" in torch.npu.get_device_name()
    assert torch_npu.npu.get_soc_version() == 260
    assert info.arch == NpuArch.DAV_3510 and info.arch == "a5" and str(info.arch) == "3510"


def test_stream_limits_nest_and_override_the_device(monkeypatch):
    monkeypatch.setattr(streams.CARDS[0], "limits", (None, None))
    stream = torch.npu.Stream()
    torch.npu.set_device_limit(0, 4, 6)
    torch.npu.set_stream_limit(stream, vector_num=10)
    assert torch.npu.get_stream_limit(stream) == {"cube_core_num": 4, "vector_core_num": 10}
    with torch.npu.stream(stream):
        with torch.npu.npugraph_ex.scope.limit_core_num(2, 2):
            assert streams.core_limits(None) == (2, 2)
        assert streams.core_limits(None) == (4, 10)
    torch.npu.reset_stream_limit(stream)
    assert streams.core_limits(stream) == streams.core_limits(None) == (4, 6)


@pytest.mark.parametrize("count", [0, 33, 1.5])
def test_a_limit_must_fit_the_chip(count):
    with pytest.raises(ValueError, match="from 1 to 32"):
        torch.npu.set_stream_limit(torch.npu.Stream(), count)


def test_only_streams_take_work():
    with pytest.raises(InvalidType, match="torch.npu.Stream"):
        streams.resolve("stream")


def test_a_graph_runs_at_replay_and_only_then():
    x, count = torch.ones(2, 2).npu(), torch.zeros(1).npu()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        assert torch.npu.is_current_stream_capturing()
        y = (x @ x).max(0).values + torch.full((2,), 0.5, device="npu")
        count += 1
    assert count.item() == 0
    graph.replay()
    assert y.tolist() == [2.5, 2.5]
    x.fill_(3)
    graph.replay()
    assert (y.tolist(), count.item()) == ([18.5, 18.5], 2)


def test_a_stream_that_waits_for_a_capture_joins_it():
    x, side, graph = torch.zeros(1).npu(), torch.npu.Stream(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            x += 1
        torch.npu.current_stream().wait_stream(side)
    assert x.item() == 0 and not side.is_capturing()
    graph.replay()
    assert x.item() == 1


@pytest.mark.parametrize(
    "read", [torch.Tensor.cpu, torch.Tensor.item, torch.nonzero, lambda _: torch.npu.synchronize()]
)
def test_the_host_cannot_read_during_a_capture(read):
    x, graph = torch.ones(1).npu(), torch.npu.NPUGraph()
    with pytest.raises(RuntimeError, match="captured"), torch.npu.graph(graph):
        read(x)
    assert (x + 1).item() == 2
    with pytest.raises(RuntimeError, match="finished capture"):
        graph.replay()


def test_events_measure_time_once_recorded():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    end.record()
    assert start.elapsed_time(end) > 0 > end.elapsed_time(start)
