"""New device memory is unwritten: moving that is silent, and using it is not."""

import copy

import numpy as np
import pytest
import torch
import torch_npu
from helpers.device_kernels import accumulate, twice
from helpers.verdicts import expect

import jumar
import jumar.language as pl

ERROR, WARNING = "uninitialized error", "uninitialized warning"


def ones():
    return torch.ones(8, 64, device="npu")


def with_padding():
    """Rows 0 to 4 hold 2, and the others are unwritten."""
    out = torch.empty(8, 64, device="npu")
    twice[1](ones(), out, 0, 5)
    return out


def lines(finding):
    return " ".join(site.text for site in finding.sites)


@pytest.mark.parametrize("clears", [0, 1])
@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_the_forgotten_init_output(found, library, clears):
    x = ones() if library == "torch" else np.ones((8, 64), np.float32)
    total = torch.empty_like(x) if library == "torch" else jumar.empty((8, 64), np.float32)
    accumulate[1](x, total, clears)
    if clears:
        assert (np.array(total.tolist()) == 1).all() and found == []
    else:
        expect(found, ERROR, "empty", "AtomicAdd", fix="pl.init_output(total, offset=0, size=512, value=0)")


def test_the_hint_names_the_part_that_is_not_cleared(found):
    total = torch.empty(8, 64, device="npu")
    total[:6] = 0
    accumulate[1](ones(), total, 0)
    expect(found, ERROR, "empty", "AtomicAdd", says="rows 6-7", fix="offset=384, size=128")


@pytest.mark.parametrize("make", [np.empty, np.zeros])
def test_a_callers_own_array_counts_as_written(found, make):
    accumulate[1](np.ones((8, 64), np.float32), make((8, 64), np.float32), 0)
    assert found == []


@pytest.mark.parametrize("rows", [6, 8])
def test_what_the_host_changes_in_jumar_empty_is_written(found, rows):
    total = jumar.empty((8, 64), np.float32)
    assert np.isnan(total).all()
    total[:rows] = 0
    accumulate[1](np.ones((8, 64), np.float32), total, 0)
    assert found == [] if rows == 8 else expect(found, ERROR, "empty", "AtomicAdd", says="rows 6-7")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_new_memory_holds_poison(found, dtype):
    assert torch.empty(64, dtype=dtype, device="npu").cpu().isnan().all()


def test_an_output_that_no_kernel_wrote(found):
    out = torch.empty(8, 64, device="npu")
    twice[1](ones(), out, 0, 5)
    out[5:].cpu()
    expect(found, ERROR, "torch.empty", "cpu()", says="All that reaches the host")


def test_an_output_that_is_partly_written_names_its_rows(found):
    with_padding().cpu()
    expect(found, WARNING, "torch.empty", "cpu()", says="rows 5-7")


@pytest.mark.parametrize(
    ("drop", "first"),
    [
        (lambda x: x[:5], 2),
        (lambda x: (x * 3 + 1)[:5], 7),
        (lambda x: x.t().contiguous().t()[:5], 2),
        (lambda x: x.sum(1)[:5], 128),
        (lambda x: (x @ torch.ones(64, 2, device="npu"))[:5], 128),
        (lambda x: x.softmax(1)[:5], 1 / 64),
        (lambda x: torch.cat([x, x])[8:13], 2),
        (lambda x: x[torch.arange(5).npu()], 2),
        (lambda x: torch.where(torch.arange(8).npu()[:, None] < 5, x, 0), 2),
        (lambda x: x.masked_fill(torch.arange(8).npu()[:, None] >= 5, 0).sum(0), 10),
        (lambda x: x.index_fill_(0, torch.tensor([5, 6, 7]).npu(), 0).sum(0), 10),
        (lambda x: x.half().to("npu:1")[:5], 2),
    ],
)
def test_padding_that_is_dropped_is_silent(found, drop, first):
    assert drop(with_padding()).cpu().flatten()[0] == first and found == []


@pytest.mark.parametrize(
    "mix",
    [
        lambda x: x.sum(0),
        lambda x: x.amax(0),
        lambda x: x.cumsum(0),
        lambda x: x.sort(0).values,
        lambda x: x.t() @ torch.ones(8, 2, device="npu"),
        lambda x: torch.cat([x.mean(0) > 0, torch.zeros(9, dtype=torch.bool, device="npu")]),
    ],
)
def test_tainted_data_is_an_error_once_it_reaches_the_host(found, mix):
    result = mix(with_padding())
    assert found == []
    result.cpu()
    expect(found, ERROR, "torch.empty", "lambda x", "cpu()", says="written and unwritten")


@pytest.mark.parametrize("row", [4, 5])
@pytest.mark.parametrize(
    ("use", "role"),
    [
        (lambda x: x[0].item(), "a Python value"),
        (lambda x: bool(x[0] > 0), "a Python value"),
        (lambda x: x.nonzero(), "a shape"),
        (lambda x: ones()[(x > 0).long()], "an index"),
    ],
)
def test_unwritten_data_must_not_steer(found, use, role, row):
    use(with_padding()[row])
    assert found == [] if row == 4 else expect(found, ERROR, "torch.empty", "lambda x", says=role)


@pytest.mark.parametrize("make", [torch.empty, torch.zeros])
@pytest.mark.parametrize(
    "add", [lambda x: x.add_(ones()), lambda x: x.index_add_(0, torch.arange(8).npu(), ones())]
)
def test_an_op_that_accumulates_needs_a_written_start(found, add, make):
    add(make(8, 64, device="npu"))
    assert found == [] if make is torch.zeros else expect(found, ERROR, "make(8", "lambda x", says="adds to")


def test_marks_pass_through_a_second_launch(found):
    out = torch.empty(8, 64, device="npu")
    twice[1](with_padding(), out, 0, 8)
    assert (out[:5].cpu() == 4).all() and found == []
    out[7, 0].item()
    (finding,) = found
    assert all(words in lines(finding) for words in ("torch.empty", "pl.load", "pl.store", "item()"))


def test_a_huge_untouched_tensor_takes_no_memory(found):
    def resident():
        with open("/proc/self/statm") as pages:
            return int(pages.read().split()[1]) * 4096

    before = resident()
    x = torch.empty(1 << 31, dtype=torch.uint8, device="npu")
    x[-4:] = 7
    assert x[-4:].tolist() == [7] * 4 and resident() - before < 1 << 26 and found == []


@pytest.mark.parametrize("kept", [5, 6])
@pytest.mark.parametrize(
    "count",
    [
        lambda x, mask: x * mask,
        lambda x, mask: (x > 0) & mask,
        lambda x, mask: ~((x <= 0) | ~mask),
        lambda x, mask: torch.logical_and(mask, x),
        lambda x, mask: x.bitwise_and_(-mask.int()),
    ],
)
def test_a_mask_drops_unwritten_integers(found, count, kept):
    x = torch.empty(8, dtype=torch.int32, device="npu")
    x[:5] = 1
    total = count(x, torch.arange(8).npu() < kept).sum().item()
    assert (total, found) == (5, []) if kept == 5 else [each.kind for each in found] == ["uninitialized"]


def test_the_padding_of_fractals_is_not_copied_as_data(found):
    x = torch_npu.empty_with_format((5, 20), dtype=torch.half, acl_format=29).fill_(1)
    assert copy.deepcopy(x).cpu().sum() == 100 and found == []


@pl.jit
def fill_start(out: pl.Tensor[[1 << 18], pl.DT_FP32], size: pl.DT_INT64):
    with pl.section_vector():
        pl.init_output(out, offset=0, size=size, value=3.0)


@pytest.mark.parametrize("size", [0, 1000, 1 << 18])
def test_a_large_block_that_is_used_again_holds_poison_where_it_is_not_written(found, size):
    for _ in range(3):
        fill_start[1](torch.empty(1 << 18, device="npu"), 1 << 18)
    out = torch.empty(1 << 18, device="npu")
    if size:
        fill_start[1](out, size)
    on_host = out.cpu()
    assert (on_host[:size] == 3).all() and on_host[size:].isnan().all()
