"""Quantising tensors, and multiplying quantised ones."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from jumar.acl.abi.enums import DataType
from jumar.torch.fused.aclnn import aclnn
from jumar.torch.fused.library import kernel, require, require_tensor
from jumar.torch.numbering import Typed, new_typed, number_of, type_numbered, typed

_INT4_PER_WORD, _LARGEST_GROUP = 8, 0xFFFF


def _new_codes(x: Tensor, dtype: DataType) -> Typed:
    """As the operators have it, INT32 stands for eight INT4."""
    if dtype is not DataType.INT32:
        return new_typed(x, x.shape, dtype)
    return new_typed(x, (*x.shape[:-1], x.size(-1) // _INT4_PER_WORD), dtype)


@kernel(
    "npu_quantize(Tensor self, Tensor scales, Tensor? zero_points, int dtype, int axis=1, bool div_mode=True)"
    " -> Tensor"
)
def quantize(
    x: Tensor, scales: Tensor, zero_points: Tensor | None, dtype: int, axis: int, div_mode: bool
) -> Tensor:
    target = type_numbered(dtype)
    if not div_mode:
        y = _new_codes(x, target)
        aclnn("quantisation.AscendQuantV3", x, scales, zero_points, False, "round", target, min(axis, -1), y)
        return y.tensor
    require(dtype != number_of(torch.quint4x2), "torch.quint4x2 needs div_mode=False.")
    y = new_typed(x, x.shape, target)
    aclnn("quantisation.Quantize", x, scales, zero_points, target, axis, y)
    return y.tensor


@kernel(
    "npu_dynamic_quant(Tensor input, *, Tensor? smooth_scales=None, Tensor? group_index=None, "
    "int? dst_type=None, str quant_mode='pertoken', float dst_type_max=0.0) -> (Tensor, Tensor)"
)
def dynamic_quant(
    x: Tensor, smooth_scales: Tensor | None, group_index: Tensor | None, dst_type: int | None
) -> tuple[Tensor, Tensor]:
    require_tensor("input", x, range(2, 9))
    y = _new_codes(x, DataType.INT8 if dst_type is None else type_numbered(dst_type))
    scale = x.new_empty(x.shape[:-1], dtype=torch.float32)
    aclnn("quantisation.DynamicQuantV2", x, smooth_scales, group_index, y.dtype, y, scale, None)
    return y.tensor, scale


@kernel(
    "npu_dynamic_mx_quant(Tensor input, *, int axis=-1, str round_mode='rint', int dst_type=296, "
    "int block_size=32, int? scale_alg=0, float dst_type_max=0.0, float max_low_bound=0.0)"
    " -> (Tensor, Tensor)"
)
def dynamic_mx_quant(
    x: Tensor, axis: int, round_mode: str, dst_type: int, block_size: int, scale_alg: int | None
) -> tuple[Tensor, Tensor]:
    require(block_size > 0, f"block_size is {block_size}, but it must be positive.")
    shape = list(x.shape)
    shape[axis] = (x.size(axis) + 2 * block_size - 1) // (2 * block_size)
    y, scale = new_typed(x, x.shape, type_numbered(dst_type)), new_typed(x, (*shape, 2), DataType.FLOAT8_E8M0)
    aclnn("quantisation.DynamicMxQuant", x, axis, round_mode, y.dtype, block_size, scale_alg or 0, y, scale)
    return y.tensor, scale.tensor


@kernel("npu_convert_weight_to_int4pack(Tensor weight, int inner_k_tiles=0) -> Tensor")
def convert_weight_to_int4pack(weight: Tensor, inner_k_tiles: int) -> Tensor:
    require_tensor("weight", weight, (2, 3))
    packed = weight.new_empty((*weight.shape[:-1], weight.shape[-1] // _INT4_PER_WORD))
    aclnn("experts.ConvertWeightToINT4Pack", weight, packed)
    return packed


def codes_of(matrix: Tensor, number: int | None) -> Typed:
    """An int32 matrix holds INT4."""
    return (
        Typed(matrix, DataType.INT4)
        if matrix.dtype == torch.int32 and number is None
        else typed(matrix, number)
    )


def multiply(
    a: Typed,
    b: Typed,
    scales: tuple[Typed | None, Typed],
    bias: Tensor | None,
    y: Typed,
    offset: Tensor | None = None,
    sizes: int = 0,
) -> None:
    if (a.dtype.bits, b.dtype.bits) not in ((4, 4), (8, 8)):
        raise NotImplementedError(f"Jumar has no quantised product of {a.dtype.name} and {b.dtype.name}.")
    aclnn("quantisation.QuantMatmulV5", a, b, *scales, None, None, offset, None, bias, False, False, sizes, y)


@kernel(
    "npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None, "
    "Tensor? pertoken_scale=None, Tensor? bias=None, int? output_dtype=None, int? x1_dtype=None, "
    "int? x2_dtype=None, int? pertoken_scale_dtype=None, int? scale_dtype=None, int[]? group_sizes=None, "
    "Tensor? y_scale=None) -> Tensor"
)
def quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None,
    pertoken_scale: Tensor | None,
    bias: Tensor | None,
    output_dtype: int | None,
    x1_dtype: int | None,
    x2_dtype: int | None,
    pertoken_scale_dtype: int | None,
    scale_dtype: int | None,
    group_sizes: Sequence[int] | None,
) -> Tensor:
    for name, matrix in ("x1", x1), ("x2", x2):
        require_tensor(name, matrix, range(2, 7))
    sizes = group_sizes or (0, 0, 0)
    fits = len(sizes) == 3 and all(0 <= size <= _LARGEST_GROUP for size in sizes)
    require(fits, f"group_sizes is {group_sizes}, but it must be m, n and k, each up to {_LARGEST_GROUP}.")
    a, b = codes_of(x1, x1_dtype), codes_of(x2, x2_dtype)
    shape = (*torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), a.shape[-2], b.shape[-1])
    y = new_typed(x1, shape, DataType.INT8 if output_dtype is None else type_numbered(output_dtype))
    is_exact = y.dtype is DataType.INT32 or (y.dtype is DataType.BF16 and a.dtype.name.startswith("INT"))
    if scale.dtype == torch.float32 and pertoken_scale is None and not is_exact:
        # The fixpipe scales the result, so the scale loses all but 10 bits of its mantissa.
        words = scale.new_empty(
            torch.broadcast_shapes(scale.shape, getattr(offset, "shape", ())), dtype=torch.int64
        )
        aclnn("quantisation.TransQuantParamV2", scale, offset, words)
        scale, scale_dtype, offset = words, None, None
    by_row = None if pertoken_scale is None else typed(pertoken_scale, pertoken_scale_dtype)
    multiply(
        a, b, (by_row, typed(scale, scale_dtype)), bias, y, offset, sizes[0] << 32 | sizes[1] << 16 | sizes[2]
    )
    return y.tensor
