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
import loops  # noqa: E402
import pypto_pro.language as pl  # noqa: E402
from add import add  # noqa: E402
from add_rms_norm_quant import add_rms_norm_quant  # noqa: E402
from matmul import matmul  # noqa: E402
from softmax_vf import softmax  # noqa: E402


@dataclass
class Launcher:
    kernel: Callable[..., None]
    arrays: list  # the inputs, and then the outputs

    def __call__(self):
        self.kernel(*self.arrays)


@dataclass
class Work:
    """Both functions write an output that exists already, where torch has a way to."""

    kernel: Launcher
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
    limit: float | None  # of its time over torch's, or for one of `LOOPS` over its time without checks
    make: Callable[..., Work]  # takes `scale`, which multiplies the rows and so the work


def launcher(kernel, *tensors):
    return Launcher(kernel, [tensor.numpy() for tensor in tensors])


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


def quantisation_work(scale=1):
    x, residual = torch.randn(2, int(8192 * scale), 1024).half()
    gamma = torch.rand(1, 1024).half() + 0.5
    total, quantised = torch.zeros_like(x), torch.zeros(x.shape, dtype=torch.int8)
    scales = torch.zeros(1, len(x))

    def in_steps():
        normed = torch.nn.functional.rms_norm((x + residual).float(), [1024], gamma[0].float(), 1e-6)
        steps = normed.abs().amax(1, keepdim=True) / 127
        normed.div_(steps).round_().to(torch.int8)
        return steps.T

    kernel = launcher(add_rms_norm_quant[64], x, residual, gamma, total, quantised, scales)
    return Work(kernel, in_steps, (x, residual, gamma), scales)


def recurrence_work(scale=1):
    x, fade = torch.randn(int(2048 * scale), 4096), torch.rand(loops.STATE, 4096) * 0.9
    out, expected = torch.zeros_like(x), torch.zeros_like(x)

    def step_by_step():
        state = torch.zeros_like(fade)
        for row, total in zip(x, expected, strict=True):
            torch.sum(state.mul_(fade).add_(row), 0, out=total)
        return expected

    return Work(launcher(loops.recurrence[64], x, fade, out), step_by_step, (x, fade), out)


def copy_work(kernel, rows, scale=1):
    x = torch.randn(int(rows * scale), 8)
    out = torch.zeros_like(x)
    return Work(launcher(kernel[1], x, out), lambda: x, (x,), out)


LOOPS = [
    Job("transfers", "loads and stores of 32 bytes", 1.8, partial(copy_work, loops.copy_by_rows, 1 << 17)),
    Job("scalars", "scalar accesses to tensors", 1.8, partial(copy_work, loops.copy_by_scalars, 1 << 14)),
    Job(
        "tile-scalars",
        "scalar accesses to tiles",
        1.8,
        partial(copy_work, loops.copy_by_tile_scalars, 1 << 14),
    ),
]
JOBS = [
    Job("matmul", "fp16 matmul, 2048 cubed", 1.15, matmul_work),
    Job(
        "attention-tiles",
        "flash attention, tile ops",
        1.2,
        partial(attention_work, flash_attention.attention_with_tiles),
    ),
    Job(
        "attention-vf",
        "flash attention, vector functions",
        1.2,
        partial(attention_work, flash_attention.attention_with_registers),
    ),
    Job("softmax", "fp32 softmax, 16384x512", 1.4, softmax_work),
    Job("add", "fp32 add, 4096x4096", 1.7, add_work),
    Job("fill", "init_output of 256 MB", 1.5, fill_work),
    Job("quantisation", "add + RMSNorm + INT8 quantisation, 8192x1024", None, quantisation_work),
    Job("recurrence", "recurrence of 2 million vector-function calls", None, recurrence_work),
]
