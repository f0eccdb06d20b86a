"""The jobs that are timed: each is one of the example kernels, and the same work in torch."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

import jumar

jumar.install()
sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))

import flash_attention  # noqa: E402
import pypto_pro.language as pl  # noqa: E402
from add import add  # noqa: E402
from matmul import matmul  # noqa: E402
from softmax_vf import softmax  # noqa: E402


@dataclass
class Work:
    """Both functions write an output that exists already, where torch has a way to."""

    kernel: Callable[[], None]
    torch: Callable[[], torch.Tensor]
    inputs: tuple
    output: torch.Tensor

    def verify(self):
        self.kernel()
        torch.testing.assert_close(self.output.float(), self.torch(), atol=5e-3, rtol=1e-3)


@dataclass
class Job:
    name: str
    title: str
    limit: float  # of its time over torch's
    make: Callable[..., Work]  # takes `scale`, which multiplies the rows and so the work


def launcher(kernel, *tensors):
    return partial(kernel, *(tensor.numpy() for tensor in tensors))


def matmul_work(scale=1):
    rows = int(2048 * scale)
    a, b = torch.randn(rows, 2048).half(), torch.randn(2048, 2048).half()
    out, expected = torch.zeros(rows, 2048), torch.zeros(rows, 2048)
    return Work(
        launcher(matmul[32], a, b, out), lambda: torch.mm(a.float(), b.float(), out=expected), (a, b), out
    )


def attention_work(kernel, scale=1):
    q, k, v = torch.randn(3, int(4 * scale), 2048, 128).half()
    out = torch.zeros_like(q)

    def fused():  # torch picks its flash attention kernel only for four dimensions
        return torch.nn.functional.scaled_dot_product_attention(*(t.float()[None] for t in (q, k, v)))[0]

    return Work(launcher(kernel[32], q, k, v, out), fused, (q, k, v), out)


def softmax_work(scale=1):
    x = torch.randn(int(16384 * scale), 512)
    out, expected = torch.zeros_like(x), torch.zeros_like(x)
    return Work(launcher(softmax[64], x, out), lambda: torch.softmax(x, 1, out=expected), (x,), out)


def add_work(scale=1):
    x, y = torch.randn(2, int(4096 * scale), 4096)
    out, expected = torch.zeros_like(x), torch.zeros_like(x)
    return Work(launcher(add[64], x, y, out), lambda: torch.add(x, y, out=expected), (x, y), out)


@pl.jit
def clear(out: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]):
    with pl.section_vector():
        share = out.shape[0] // pl.get_block_num()
        pl.init_output(out, offset=pl.get_block_idx() * share, size=share, value=1.5)


def fill_work(scale=1):
    out, expected = torch.zeros(int((64 << 20) * scale)), torch.zeros(int((64 << 20) * scale))
    return Work(launcher(clear[64], out), lambda: expected.fill_(1.5), (), out)


JOBS = [
    Job("matmul", "fp16 matmul, 2048 cubed", 1.5, matmul_work),
    Job(
        "attention-tiles",
        "flash attention, tile ops",
        2.5,
        partial(attention_work, flash_attention.attention_with_tiles),
    ),
    Job(
        "attention-vf",
        "flash attention, vector functions",
        2.5,
        partial(attention_work, flash_attention.attention_with_registers),
    ),
    Job("softmax", "fp32 softmax, 16384x512", 3, softmax_work),
    Job("add", "fp32 add, 4096x4096", 4, add_work),
    Job("fill", "init_output of 256 MB", 1.5, fill_work),
]
