"""Autocast, and torch.compile with its npugraph_ex backend."""

import pytest
import torch
import torch_npu

from jumar import findings


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_narrows_products_and_widens_sums(dtype):
    layer, x = torch.nn.Linear(4, 4).npu(), torch.ones(2, 4).npu()
    with torch.autocast("npu", dtype):
        y = layer(x)
        assert torch.npu.is_autocast_enabled()
        assert (y.dtype, (y + y).dtype, y.sum(dtype=dtype).dtype) == (dtype,) * 3
        assert {y.softmax(1).dtype, y.exp().dtype, torch.addcmul(y, y, x).dtype} == {torch.float32}
        assert (x.cpu() @ x.cpu().T).dtype == torch.float32
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            torch.nn.functional.binary_cross_entropy(x, x)
    y.sum().backward()
    assert layer(x).dtype == layer.weight.grad.dtype == torch.float32
    assert layer.weight.grad.tolist() == [[2] * 4] * 4


@pytest.mark.filterwarnings("ignore:As on a card")
def test_a_scaler_skips_the_step_that_overflows():
    weight = torch.ones(1, 1, device="npu", requires_grad=True)
    optimiser, scaler = torch.optim.SGD([weight], 0.5), torch.npu.amp.GradScaler()
    for expected in 1, 0.5:
        optimiser.zero_grad()
        with torch.npu.amp.autocast():
            loss = (weight @ torch.ones(1, 1).npu()).sum()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        assert weight.item() == expected


def test_a_compiled_function_is_captured_once_and_replayed(monkeypatch):
    def step(x, gamma, cache, place):
        y = torch_npu.npu_swiglu(torch.ops.npu.npu_rms_norm(x, gamma)[0])
        torch_npu.npu_scatter_nd_update_(cache, place, y)
        return torch_npu.npu_fusion_attention(y[None], y[None], y[None], 1, "BSH")[0] + 1

    captures, begin = [], torch.npu.NPUGraph.capture_begin
    monkeypatch.setattr(torch.npu.NPUGraph, "capture_begin", lambda graph: captures.append(begin(graph)))
    compiled = torch.compile(step, backend="npugraph_ex", fullgraph=True)
    x, gamma, place = torch.ones(2, 8).npu(), torch.ones(8).npu(), torch.tensor([[2], [0]]).npu()
    ours, theirs = torch.zeros(3, 4).npu(), torch.zeros(3, 4).npu()
    with findings.capture() as found:
        results = []
        for given in x, x, torch.ones(2, 8).npu():
            results.append(compiled(given.normal_(), gamma, ours, place))
            assert results[-1].tolist() == step(given, gamma, theirs, place).tolist()
            assert ours.tolist() == theirs.tolist()
        assert len(captures) == 2 and found == []
        results[0].cpu()
    assert [(f.severity, "clone_output" in f.hint) for f in found] == [("warning", True)]


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_a_compiled_function_trains_across_a_graph_break():
    def loss(x):
        with torch.npu.npugraph_ex.scope.limit_core_num(2, 2):
            doubled = x * 2
        return square(doubled)

    square = torch.compile(lambda x: (x * x).sum(), backend="npugraph_ex")
    x = torch.tensor([1.0, 3.0], device="npu", requires_grad=True)
    for _ in range(2):
        torch.compile(loss, backend="npugraph_ex")(x).backward()
    assert x.grad.tolist() == [16, 48]
