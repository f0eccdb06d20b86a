"""torch_npu's helpers that prepare quantised operands for kernels."""

from __future__ import annotations

import torch

from jumar.torch.formats import require_npu
from jumar.torch.fused.aclnn import aclnn
from jumar.torch.numbering import NUMBERS, typed

_HIF8 = NUMBERS["hifloat8"]  # torch has no such dtype, so the codes are kept in uint8


def npu_trans_quant_param(
    scale: torch.Tensor, offset: torch.Tensor | None = None, round_mode: int = 0
) -> torch.Tensor:
    """Pack float32 scales, and offsets if given, into the int64 words that the fixpipe reads.

    A scale is cut to its top 19 bits, or rounded to them if `round_mode` is 1. An offset is rounded and
    clamped to -256..255.
    """
    for operand in (scale,) if offset is None else (scale, offset):
        require_npu(operand, "npu_trans_quant_param")
        if operand.dtype != torch.float32:
            raise TypeError(
                f"npu_trans_quant_param takes float32, not {operand.dtype}: convert with .float()"
            )
    if round_mode not in (0, 1):
        raise ValueError(f"round_mode must be 0 (truncate) or 1 (round), not {round_mode!r}")
    shape = scale.shape if offset is None else torch.broadcast_shapes(scale.shape, offset.shape)
    words = scale.new_empty(shape, dtype=torch.int64)
    aclnn("PackScales", scale, offset, round_mode, words)
    return words


def npu_dtype_cast(
    tensor: torch.Tensor, dtype: torch.dtype | int, input_dtype: int | None = None
) -> torch.Tensor:
    """Convert to a torch dtype or to `hifloat8`. `input_dtype=hifloat8` reads uint8 as such codes."""
    require_npu(tensor, "npu_dtype_cast")
    if input_dtype not in (None, _HIF8) or not (dtype == _HIF8 or isinstance(dtype, torch.dtype)):
        raise NotImplementedError("Jumar's npu_dtype_cast converts only between torch's dtypes and hifloat8")
    values = tensor
    if input_dtype is not None:
        values = tensor.new_empty(tensor.shape, dtype=torch.float32)
        aclnn("Recode", typed(tensor, _HIF8), values)
    if isinstance(dtype, torch.dtype):
        return values.to(dtype)
    codes = tensor.new_empty(tensor.shape, dtype=torch.uint8)
    aclnn("Recode", values.float(), typed(codes, _HIF8))
    return codes
