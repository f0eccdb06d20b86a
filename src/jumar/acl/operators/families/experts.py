"""The products of language models: with weights of 8 and 4 bits, and with one weight for each expert."""

from __future__ import annotations

from typing import Any

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators import packing
from jumar.acl.operators.families.products import product_outline
from jumar.acl.operators.families.quantisation import pack_int4, quantised_product, unpack_int4
from jumar.acl.operators.promotion import widen
from jumar.acl.operators.shapes import blank, require, require_shape
from jumar.acl.operators.table import Tensors, combines

_GROUP_GRAIN, _E8M0_BIAS, _MOST_GROUPS = 32, 127, 128
_NO_GROUPS, _BY_ROWS, _BY_TERMS = -1, 0, 2
_FP4 = (DataType.FLOAT4_E2M1, DataType.FLOAT)
_FP8 = (DataType.FLOAT8_E4M3FN, DataType.HIFLOAT8)


@combines(
    "ConvertWeightToINT4Pack",
    "weight: i32 f32 @2-3, out weightInt4Pack: i4 i32 e2m1 f32",
    header="convert_weight_to_int4_pack",
)
def pack_weight(weight: Array, *, weightInt4Pack: TensorInfo) -> Array:
    """An INT32 output holds eight INT4, and a FLOAT one eight FLOAT4_E2M1. Jumar does not pack into NZ."""
    is_float, dtype = weight.dtype.kind == "f", weightInt4Pack.dtype
    require(is_float == (dtype in _FP4), f"weightInt4Pack is {dtype.c_name}, which does not fit weight.")
    fits = weight.size and weight.shape[-1] % (2 if dtype.bits == 4 else 8) == 0
    require(fits, f"The shape {list(weight.shape)} cannot be packed into {dtype.c_name}.")
    if dtype.bits == 4:
        return weight
    return pack_int4(packing.encode(weight, DataType.FLOAT4_E2M1) if is_float else weight).view(weight.dtype)


def _unpacked(weight: Array, info: TensorInfo) -> Array:
    """32-bit elements hold eight values, along the axis that is dense."""
    if info.dtype.bits != 32:
        return weight
    turn = np.transpose if packing.is_transposed(info) else np.asarray
    codes = turn(unpack_int4(turn(weight).view(np.int32)))
    return packing.values_of(DataType.FLOAT4_E2M1)[codes & 15] if info.dtype is DataType.FLOAT else codes


def _weight_types(tensors: Tensors) -> None:
    """Scales and bias have x's type, but FP4 has e8m0 scales, and bf16 with integers may have an f32 bias.
    Only integers have an offset. A matrix of scales must be transposed if the weight is, and only then.
    """
    (x,), (weight,), (scale,) = tensors["x"], tensors["weight"], tensors["antiquantScale"]
    is_integer = weight.dtype not in _FP4 + _FP8
    powers = [DataType.FLOAT8_E8M0, *[DataType.UINT8] * (weight.dtype is DataType.FLOAT)]
    allowed = {
        "antiquantScale": powers if weight.dtype in _FP4 else [x.dtype],
        "antiquantOffsetOptional": [x.dtype] * is_integer,
        "biasOptional": [x.dtype, *[DataType.FLOAT] * (is_integer and x.dtype is DataType.BF16)],
    }
    for name, types in allowed.items():
        for tensor in tensors[name]:
            given = f"{name} is {tensor.dtype.c_name}"
            require(
                tensor.dtype in types, f"{given}, which does not fit {x.dtype.name} x {weight.dtype.name}."
            )
    if len(scale.shape) == 2 and min(scale.shape) > 1:
        agree = packing.is_transposed(scale) == packing.is_transposed(weight)
        require(agree, "Of weight and antiquantScale, only one is transposed.")


def _weight_outline(
    x: Array,
    codes: Array,
    scale: Array,
    offset: Array | None,
    bias: Array | None,
    *rest: int,
    weight: TensorInfo,
) -> Array:
    group, axis = rest[0], 0 if packing.is_transposed(weight) else 1
    k, n = (
        size * (8 if weight.dtype.bits == 32 and at == axis else 1) for at, size in enumerate(codes.shape)
    )
    require(x.size and codes.size, "x and weight must not be empty.")
    require(weight.dtype.bits != 4 or codes.shape[axis] % 2 == 0, "The dense axis of a 4-bit weight is odd.")
    allowed = (
        [0] if weight.dtype in _FP8 else [_GROUP_GRAIN] if weight.dtype in _FP4 else range(0, k, _GROUP_GRAIN)
    )
    require(
        group in allowed,
        f"antiquantGroupSize is {group}, which {k} terms of {weight.dtype.name} cannot have.",
    )
    require_shape(
        "antiquantScale", scale, *([(-(-k // group), n)] if group else [(1,), (1, 1), (n,), (1, n)])
    )
    require_shape("biasOptional", bias, (n,), (1, n))
    return product_outline(x, blank((k, n)))


_WEIGHT_PRODUCT = (
    "x: f16 bf16 dense @2, matrix weight: i8 i4 i32 e4m3 hif8 e2m1 f32 @2, "
    "matrix antiquantScale: f16 bf16 e8m0 u8 @1-2, "
    "matrix antiquantOffsetOptional?: f16 bf16 @antiquantScale, lacking quantScaleOptional?: any, "
    "lacking quantOffsetOptional?: any, biasOptional?: floats, antiquantGroupSize: int, {}const out y: =x"
)


@combines(
    "WeightQuantBatchMatmulV2",
    _WEIGHT_PRODUCT.format(""),
    outline=_weight_outline,
    check=_weight_types,
    raw=True,
)
@combines(
    "WeightQuantBatchMatmulV3",
    _WEIGHT_PRODUCT.format("innerPrecise: int, "),
    outline=_weight_outline,
    check=_weight_types,
    raw=True,
)
def weight_product(
    x: Array,
    codes: Array,
    scale: Array,
    offset: Array | None,
    bias: Array | None,
    *rest: int,
    weight: TensorInfo,
) -> Array:
    """The weight is restored in x's type. Groups are multiples of 32 below k. Jumar takes no weight in NZ."""
    values, group = _unpacked(codes, weight).astype(np.float32), rest[0]

    def spread(factors: Array) -> Array:
        if not group:
            return factors
        # NumPy is many times faster on operands that lie in the same order.
        repeated = factors.T.repeat(group, 1).T if values.flags.f_contiguous else factors.repeat(group, 0)
        return repeated[: len(values)]

    if offset is not None:
        values = widen((values + spread(widen(offset))).astype(x.dtype))
    factors = np.exp2(scale - np.float32(_E8M0_BIAS)) if scale.dtype == np.uint8 else widen(scale)
    y = widen(x) @ widen((values * spread(factors)).astype(x.dtype))
    return y if bias is None else y + widen(bias)


Matrices = list[Array] | None


def _each_group(listed: Matrices, count: int, name: str, rank: int) -> list[Any]:
    """One tensor for each group, from a list of them or from one that has a further, first axis."""
    if not listed or not listed[0].size and name != "weight":
        return [None] * count
    groups = list(listed[0]) if len(listed) == 1 and listed[0].ndim == rank + 1 else listed
    fits = len(groups) == count and all(group.ndim == rank for group in groups)
    require(fits, f"{name} must hold a tensor of {rank} dimension(s) for each of {count} group(s).")
    return groups


def _group_product(x: Array, weight: Array, vectors: list[Any], out: TensorInfo) -> Array:
    bias, scale, offset, weight_scale, weight_offset = vectors
    product_outline(x, weight)
    for vector in vectors:
        require_shape("A group's bias, scale or offset", vector, weight.shape[1:])
    is_quantised, is_restored = x.dtype == np.int8, x.dtype != weight.dtype
    fits = (scale is not None) == is_quantised and (weight_scale is not None) == is_restored
    require(fits and weight.dtype in (x.dtype, np.int8), "INT8 x needs scale; an INT8 weight antiquantScale.")
    if is_quantised:
        return quantised_product(x, weight, scale, offset, None, bias, False, False, out=out)
    if is_restored:
        weight = (weight + (0 if weight_offset is None else weight_offset)) * weight_scale
    return x @ weight + (0 if bias is None else bias)


@combines(
    "GroupedMatmulV3",
    "x[]: floats i8 @2-6, weight[]: floats i8 @2-3, biasOptional[]?: floats i32, scaleOptional[]?: i64 u64, "
    "offsetOptional[]?: f32, antiquantScaleOptional[]?: f16 bf16, antiquantOffsetOptional[]?: f16 bf16, "
    "index groupListOptional?: i64 @1, splitItem: int64_t, groupType: int64_t, const inout y[]: floats i8",
)
def grouped_product(xs: list[Array], weights: list[Array], *rest: Any, y: TensorInfo) -> list[Array]:
    """groupListOptional holds the groups' ends, along m (groupType 0) or k (2). Rows after the last stay."""
    *listed, ends, split, kind, before = rest
    require(kind in (_NO_GROUPS, _BY_ROWS, _BY_TERMS), f"groupType is {kind}; it must be -1, 0 or 2.")
    require(
        split in (range(2) if kind == _NO_GROUPS else (2, 3)), f"groupType {kind} has no splitItem {split}."
    )
    require(
        xs and before and 0 < len(weights) <= _MOST_GROUPS, f"Each list needs 1 to {_MOST_GROUPS} tensors."
    )
    is_cut = (
        kind != _NO_GROUPS and len(xs) == 1 and (ends is not None or len(weights) > 1 or kind == _BY_TERMS)
    )
    if is_cut:
        require(
            ends is not None and xs[0].ndim == 2, "One x for all groups must be a matrix, with groupList."
        )
        axis = int(kind == _BY_TERMS)
        fits = min(np.diff(ends, prepend=0, append=xs[0].shape[axis])) >= 0
        require(fits, f"groupListOptional is {ends.tolist()}, but must rise to at most {xs[0].shape[axis]}.")
        require_shape("y[0]", before[0], (len(ends),) * axis + (len(xs[0]), weights[0].shape[-1]))
        xs = np.split(xs[0], ends, axis)[:-1]
        weights = np.split(weights[0], ends)[:-1] if axis else weights
    vectors = zip(*(_each_group(each, len(xs), "A bias, scale or offset", 1) for each in listed), strict=True)
    groups = zip(xs, _each_group(weights, len(xs), "weight", 2), vectors, strict=True)
    products = [_group_product(x, weight, list(each), y) for x, weight, each in groups]
    if kind != _BY_ROWS:
        return [np.stack(products)] if kind == _BY_TERMS else products
    done = np.concatenate(products)
    return [np.concatenate([done, before[0][len(done) :]]) if is_cut else done]
