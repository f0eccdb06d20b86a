import pypto_pro.language as pl
import pytest
import torch
import torch_npu

import jumar


@pl.jit(auto_mutex=True)
def double(x: pl.Tensor[[16, 32], pl.DT_FP16], out: pl.Tensor[[16, 32], pl.DT_FP16]):
    tile_type = pl.TileType(shape=[16, 32], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Vec)
    tiles = pl.make_tile_group(type=tile_type, addrs=0, mutex_ids=[0, 1])
    with pl.section_vector():
        source = tiles.next()
        result = tiles.next()
        pl.load(source, x, [0, 0])
        pl.add(result, source, source)
        pl.store(out, result, [0, 0])


@pl.jit()
def count_blocks(out: pl.Tensor[[1], pl.DT_INT64]):
    with pl.section_vector():
        if pl.get_block_idx() == 0:
            out[0] = pl.get_block_num()


@pytest.fixture
def host():
    return torch.arange(16 * 32, dtype=torch.float16).reshape(16, 32)


def test_a_kernel_writes_through_a_view(host):
    both = torch.zeros(2, 16, 32, dtype=torch.float16, device="npu")
    double[1](host.npu(), both[1])
    assert torch.equal(both.cpu(), torch.stack([host * 0, host * 2]))


def test_a_kernel_sees_the_fractals_of_an_nz_tensor(host):
    out = torch.empty_like(host, device="npu")
    double[1](torch_npu.npu_format_cast(host.npu(), 29), out)
    assert torch.equal(out.cpu(), 2 * torch.cat(host.split(16, dim=1)).reshape(16, 32))


@pytest.mark.parametrize(
    ("dtype", "element", "strip"),
    [(torch.int8, pl.DT_INT8, 32), (torch.float16, pl.DT_FP16, 16), (torch.float32, pl.DT_FP32, 8)],
)
def test_torch_and_kernels_agree_on_the_nz_layout(dtype, element, strip):
    @pl.jit(auto_mutex=True)
    def cut(x: pl.Tensor[[32, 64], element, pl.NZ], out: pl.Tensor[[16, strip], element, pl.NZ]):
        kind = pl.TileType(shape=[16, strip], dtype=element, target_memory=pl.MemorySpace.Vec, layout=pl.NZ)
        tiles = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0])
        with pl.section_vector():
            tile = tiles.next()
            pl.load(tile, x, [16, 32])
            pl.store(out, tile, [0, 0])

    values = (torch.arange(32 * 64) % 127).reshape(32, 64).to(dtype)
    out = torch_npu.npu_format_cast(torch.zeros(16, strip, dtype=dtype).npu(), 29, customize_dtype=dtype)
    cut[1](torch_npu.npu_format_cast(values.npu(), 29, customize_dtype=dtype), out)
    assert torch.equal(out.cpu(), values[16:, 32 : 32 + strip])


def test_a_graph_replays_kernels_between_torch_ops(host):
    x, graph = torch.zeros_like(host, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        doubled = torch.empty_like(x)
        double[1](x + 1, doubled)
        result = -doubled
    for values in (host, host / 4):
        x.copy_(values)
        graph.replay()
        assert torch.equal(result.cpu(), -2 * (values + 1))


def test_a_captured_launch_keeps_the_core_limit_of_its_capture():
    out, graph = torch.zeros(1, dtype=torch.int64, device="npu"), torch.npu.NPUGraph()
    with jumar.options(default_blocks="all"), torch.npu.graph(graph):
        with torch.npu.npugraph_ex.scope.limit_core_num(4, 6):
            count_blocks(out)
    assert out.item() == 0
    graph.replay()
    assert out.item() == 6


def test_a_launch_must_fit_the_limit_of_its_stream():
    out, stream = torch.zeros(1, dtype=torch.int64, device="npu"), torch.npu.Stream()
    torch.npu.set_stream_limit(stream, vector_num=5)
    stream.wait_stream(torch.npu.current_stream())
    count_blocks[stream, 5](out)
    stream.synchronize()
    with pytest.raises(RuntimeError):
        count_blocks[stream, 6](out)
    assert out.item() == 5
