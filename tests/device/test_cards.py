"""npu:0 to npu:15 are separate cards."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch_npu  # noqa: F401
from helpers.device_kernels import twice
from helpers.verdicts import expect

import jumar.language as pl
from jumar.base.errors import RuntimeFailure


def test_there_are_sixteen(found):
    assert torch.npu.device_count() == 16
    assert (torch.ones(2, device="npu:15") + 1).device == torch.device("npu:15")
    with pytest.raises(RuntimeError, match="npu:0 to npu:15"):
        torch.ones(2, device="npu:16")


def test_each_counts_its_own_memory(found):
    before = [torch.npu.memory_allocated(index) for index in (2, 3)]
    x = torch.ones(256, device="npu:3")
    assert [torch.npu.memory_allocated(index) for index in (2, 3)] == [before[0], before[1] + x.nbytes]


def test_an_op_stays_on_one_card(found):
    x, y = torch.ones(2, device="npu:0"), torch.ones(2, device="npu:1")
    with pytest.raises(RuntimeError, match="npu:0 and npu:1"):
        x + y
    assert (x.to("npu:1") + y).tolist() == [2, 2] and found == []


def test_a_launch_stays_on_one_card(found):
    x, out = torch.ones(8, 64, device="npu:1"), torch.zeros(8, 64, device="npu:1")
    with pytest.raises(RuntimeFailure, match="is on npu:1, and the launch's stream is on npu:0"):
        twice[1](x, out, 0, 8)
    assert not out.any()
    with torch.npu.device(1):
        twice[1](x, out, 0, 8)
    assert (out.cpu() == 2).all() and found == []


@pytest.mark.parametrize("waits", [False, True])
def test_a_copy_between_cards_waits_only_for_their_current_streams(found, waits):
    x, side = torch.ones(2, device="npu:1"), torch.npu.Stream("npu:1")
    torch.npu.synchronize(1)
    with torch.npu.stream(side):
        x.add_(1)
    torch.npu.synchronize(1 if waits else 0)
    assert (x.to("npu:0") + 1).tolist() == [3, 3]
    assert found == [] if waits else expect(found, "race error", "x.add_", "x.to")


def test_collectives_across_three_processes(tmp_path):
    command = [sys.executable, "-m", "jumar", "run", Path(__file__).with_name("ranks.py"), tmp_path / "meet"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert result.stdout.endswith("done\n") and result.returncode == 0, result.stderr


def test_a_listed_tensor_is_on_the_launchs_card(found):
    @pl.jit
    def first(descriptor: pl.Ptr[pl.DT_INT64], out: pl.Tensor[[1], pl.DT_INT64]):
        with pl.section_vector():
            out[0] = pl.make_tensor(pl.dynamic_input_ptr(descriptor, 0), [1])[0]

    far, out = torch.tensor([7], device="npu:1"), torch.tensor([0]).npu()
    with pytest.raises(RuntimeFailure, match="on npu:1, and the launch's stream is on npu:0"):
        first[1](pl.make_list_tensor_desc([far.data_ptr()], [[1]]).npu(), out)
