"""Norms, activations, rotary positions and plain products."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from jumar.torch.fused.aclnn import aclnn
from jumar.torch.fused.library import kernel, require, require_shape, require_tensor

HALVES = (torch.float16, torch.bfloat16)
ROTARY_MODES = ("half", "interleave", "quarter", "interleave-half")
_ROPE_WIDTH = 64


def _new_rstd(x: Tensor, gamma: Tensor) -> Tensor:
    return x.new_empty((*x.shape[: x.dim() - gamma.dim()], *[1] * gamma.dim()), dtype=torch.float32)


@kernel("npu_rms_norm_backward(Tensor dy, Tensor self, Tensor gamma, Tensor rstd) -> (Tensor, Tensor)")
def rms_norm_backward(dy: Tensor, x: Tensor, gamma: Tensor, rstd: Tensor) -> tuple[Tensor, Tensor]:
    dx, dgamma = x.new_empty(x.shape), gamma.new_empty(gamma.shape, dtype=torch.float32)
    aclnn("norms.RmsNormGrad", dy[None], x[None], rstd[None], gamma, dx[None], dgamma)
    return dx, dgamma


@kernel(
    "npu_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)",
    lambda dy, results, x, gamma, _: torch.ops.npu.npu_rms_norm_backward(dy, x, gamma, results[1]),
)
def rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    require_tensor("input", x, range(1, 9))
    require_tensor("gamma", gamma, range(1, x.dim() + 1), *{x.dtype: 0, torch.float32: 0})
    y, rstd = x.new_empty(x.shape), _new_rstd(x, gamma)
    aclnn("norms.RmsNorm", x, gamma, epsilon, y, rstd)
    return y, rstd


@kernel(
    "npu_add_rms_norm(Tensor x1, Tensor x2, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor, Tensor)"
)
def add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    results = x1.new_empty(x1.shape), _new_rstd(x1, gamma), x1.new_empty(x1.shape)
    aclnn("norms.AddRmsNorm", x1, x2, gamma, epsilon, *results)
    return results


@kernel("npu_swiglu_backward(Tensor grad_output, Tensor self, int dim=-1) -> Tensor")
def swiglu_backward(grad_output: Tensor, x: Tensor, dim: int) -> Tensor:
    dx = x.new_empty(x.shape)
    aclnn("gradients.SwiGluGrad", grad_output, x, dim, dx)
    return dx


@kernel(
    "npu_swiglu(Tensor self, int dim=-1) -> Tensor",
    lambda dy, _, x, dim: [torch.ops.npu.npu_swiglu_backward(dy, x, dim)],
)
def swiglu(x: Tensor, dim: int) -> Tensor:
    y = x.new_empty(x.narrow(dim, 0, x.size(dim) // 2).shape)
    aclnn("activations.SwiGlu", x, dim, y)
    return y


def _rotary_derivative(
    dy: Tensor, results: object, x: Tensor, cos: Tensor, sin: Tensor, mode: str, matrix: Tensor | None
) -> tuple[Tensor, ...]:
    """The operator is linear in each operand, and the quarter turn's transpose is its negative."""
    if matrix is not None:
        raise NotImplementedError("npu_rotary_mul has no backward pass with `rotate`.")
    rotary, is_regrouped = torch.ops.npu.npu_rotary_mul, mode == "interleave-half"
    dy, x, one, zero = dy.float(), x.float(), *(torch.full_like(cos, n, dtype=torch.float32) for n in (1, 0))
    dx = dy * cos + rotary(dy * sin, zero, -one, "half" if is_regrouped else mode)
    dx = torch.stack(dx.chunk(2, -1), -1).flatten(-2) if is_regrouped else dx
    return dx, *((dy * rotary(x, *unit, mode)).sum_to_size(cos.shape) for unit in ((one, zero), (zero, one)))


@kernel(
    "npu_rotary_mul(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half', Tensor? rotate=None)"
    " -> Tensor",
    _rotary_derivative,
)
def rotary_mul(x: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str, rotate: Tensor | None) -> Tensor:
    require(rotary_mode in ROTARY_MODES, f"rotary_mode is {rotary_mode!r}, not one of {ROTARY_MODES}.")
    require_tensor("input", x, (3, 4), *HALVES, torch.float32)
    for name, factors in ("r1", r1), ("r2", r2):
        require_tensor(name, factors, [x.dim()], x.dtype)
    y = x.new_empty(x.shape)
    if rotate is not None:
        require_shape("rotate", rotate, (x.shape[-1], x.shape[-1]))
        return y.copy_(x.float() * r1 + x.float() @ rotate.float() * r2)
    *operands, out = (each if each.dim() == 4 else each[None] for each in (x, r1, r2, y))
    aclnn("attention.RotaryPositionEmbedding", *operands, ROTARY_MODES.index(rotary_mode), out)
    return y


@kernel("npu_interleave_rope(Tensor x, Tensor cos, Tensor sin) -> Tensor")
def interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    require_tensor("x", x, [4], *HALVES)
    batch, heads, length, _ = x.shape
    require_shape("x", x, (batch, heads, length, _ROPE_WIDTH))
    require_shape("cos", cos, *((n, 1, rows, _ROPE_WIDTH) for n in (batch, 1) for rows in (length, 1)))
    return rotary_mul(x, cos, sin, "interleave-half", None)


@kernel(
    "npu_transpose_batchmatmul(Tensor input, Tensor weight, *, Tensor? bias=None, Tensor? scale=None, "
    "int[]? perm_x1=None, int[]? perm_x2=None, int[]? perm_y=None, int? batch_split_factor=1) -> Tensor"
)
def transpose_batchmatmul(
    x: Tensor,
    weight: Tensor,
    perm_x1: Sequence[int] | None,
    perm_x2: Sequence[int] | None,
    perm_y: Sequence[int] | None,
    batch_split_factor: int | None,
) -> Tensor:
    orders = list(perm_x1 or (0, 1, 2)), list(perm_x2 or (0, 1, 2)), list(perm_y or (1, 0, 2))
    (batch, rows, _), columns = x.permute(orders[0]).shape, weight.permute(orders[1]).shape[2]
    parts = 1 if batch_split_factor is None else batch_split_factor
    y = x.new_empty((parts, rows, batch * columns // parts) if parts > 1 else (rows, batch, columns))
    aclnn("products.TransposeBatchMatMul", x, weight, None, None, *orders, 0, parts, y)
    return y
