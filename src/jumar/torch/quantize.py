"""torch_npu's helpers that prepare quantised operands for kernels."""

from __future__ import annotations

import functools

import torch

from jumar.base.dtypes import HF8
from jumar.emit.formats import decode
from jumar.torch.formats import require_npu

hifloat8 = 290  # torch has no such dtype: torch_npu names it by a number and keeps the codes in uint8.

_SCALE_MASK = 0xFFFFE000  # The fixpipe keeps a scale's sign, exponent and 10 bits of mantissa.
_SIGNED_RESULT = 1 << 46
_OFFSET_SHIFT = 37

_HIF8_SIGN = 0x80  # alone, it is NaN
_HIF8_OVERFLOW = 1.5 * 2**15  # where infinity stands when rounding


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
    bits = scale.contiguous().view(torch.int32).to(torch.int64)
    if round_mode:
        bits = bits + 0xFFF + ((bits >> 13) & 1)
    words = (bits & _SCALE_MASK) | _SIGNED_RESULT
    if offset is None:
        return words
    return words | ((offset.round().clamp(-256, 255).to(torch.int64) & 0x1FF) << _OFFSET_SHIFT)


@functools.cache
def _hif8_values() -> torch.Tensor:
    return torch.tensor([decode(code, HF8) for code in range(256)], dtype=torch.float32, device="cpu")


def _encode_hif8(values: torch.Tensor) -> torch.Tensor:
    """Round to the nearest code, and away from zero on a tie."""
    magnitudes, codes = _hif8_values()[:_HIF8_SIGN].clamp(max=_HIF8_OVERFLOW).to(values.device).sort()
    midpoints = (magnitudes[:-1] + magnitudes[1:]) / 2
    nearest = codes[torch.bucketize(values.abs().contiguous(), midpoints, right=True)]
    signed = torch.where((values < 0) & (nearest != 0), nearest | _HIF8_SIGN, nearest)
    return signed.masked_fill(values.isnan(), _HIF8_SIGN).to(torch.uint8)


def _decode_hif8(codes: torch.Tensor) -> torch.Tensor:
    return _hif8_values().to(codes.device)[codes.view(torch.uint8).long()]


def npu_dtype_cast(
    tensor: torch.Tensor, dtype: torch.dtype | int, input_dtype: int | None = None
) -> torch.Tensor:
    """Convert to a torch dtype or to `hifloat8`. `input_dtype=hifloat8` reads uint8 as such codes."""
    require_npu(tensor, "npu_dtype_cast")
    if input_dtype not in (None, hifloat8) or not (dtype == hifloat8 or isinstance(dtype, torch.dtype)):
        raise NotImplementedError("Jumar's npu_dtype_cast converts only between torch's dtypes and hifloat8")
    values = tensor if input_dtype is None else _decode_hif8(tensor)
    return values.to(dtype) if isinstance(dtype, torch.dtype) else _encode_hif8(values.float())
