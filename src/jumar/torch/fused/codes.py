"""torch_npu's helpers that prepare scales and HiFloat8 operands for kernels."""

from __future__ import annotations

import torch

from jumar.acl.abi.enums import DataType
from jumar.torch.fused.aclnn import aclnn
from jumar.torch.fused.library import composite, kernel
from jumar.torch.numbering import Typed, carrier, type_numbered, type_of, typed


@kernel("npu_trans_quant_param(Tensor scale, Tensor? offset=None, int? round_mode=0) -> Tensor")
def trans_quant_param(
    scale: torch.Tensor, offset: torch.Tensor | None, round_mode: int | None
) -> torch.Tensor:
    """Pack float32 scales, and offsets if given, into the int64 words that the fixpipe reads.

    A scale is cut to its top 19 bits, or rounded to them if `round_mode` is 1. An offset is rounded and
    clamped to -256..255.
    """
    for operand in (scale,) if offset is None else (scale, offset):
        if operand.dtype != torch.float32:
            raise TypeError(
                f"npu_trans_quant_param takes float32, not {operand.dtype}: convert with .float()"
            )
    if round_mode not in (None, 0, 1):
        raise ValueError(f"round_mode must be 0 (truncate) or 1 (round), not {round_mode!r}")
    shape = scale.shape if offset is None else torch.broadcast_shapes(scale.shape, offset.shape)
    words = scale.new_empty(shape, dtype=torch.int64)
    aclnn("PackScales", scale, offset, round_mode or 0, words)
    return words


@kernel("_recode(Tensor self, bool encodes) -> Tensor")
def recode(x: torch.Tensor, encodes: bool) -> torch.Tensor:
    """Between float32 and HiFloat8, which torch lacks, so that its codes are kept in uint8."""
    y = x.new_empty(x.shape, dtype=torch.uint8 if encodes else torch.float32)
    aclnn("Recode", *(Typed(each, DataType.HIFLOAT8) if each.itemsize == 1 else each for each in (x, y)))
    return y


@composite("npu_dtype_cast(Tensor self, int dtype, int? input_dtype=None) -> Tensor")
def dtype_cast(x: torch.Tensor, dtype: int, input_dtype: int | None) -> torch.Tensor:
    source, target = typed(x, input_dtype).dtype, type_numbered(dtype)
    is_plain = source is type_of(x.dtype) and source.bits >= 8
    if not (is_plain or source is DataType.HIFLOAT8) or target.bits < 8 or target is DataType.FLOAT8_E8M0:
        raise NotImplementedError("Jumar converts only between torch's dtypes and hifloat8.")
    x = x if is_plain else torch.ops.npu._recode(x, False)
    return torch.ops.npu._recode(x.float(), True) if target is DataType.HIFLOAT8 else x.to(carrier(target))
