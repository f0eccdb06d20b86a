"""Quantisation, and products of quantised matrices. An INT32 tensor of quantised values holds eight INT4."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from jumar.acl.abi.enums import DataType
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.families.products import product_outline
from jumar.acl.operators.promotion import category
from jumar.acl.operators.shapes import axis_of, require, require_shape
from jumar.acl.operators.table import combines

_RANGES = {
    DataType.INT4: (-8, 7),
    DataType.INT8: (-128, 127),
    DataType.UINT8: (0, 255),
    DataType.INT32: (-(2**31), 2**31 - 1),
    DataType.FLOAT8_E4M3FN: (-448, 448),
    DataType.FLOAT8_E5M2: (-57344, 57344),
    DataType.HIFLOAT8: (-32768, 32768),
    DataType.FLOAT4_E2M1: (-6, 6),
    DataType.FLOAT4_E1M2: (-1.75, 1.75),
}
# For the microscaling types: the bits of mantissa, and the least normal exponent.
_GRIDS = {
    DataType.FLOAT8_E4M3FN: (3, -6),
    DataType.FLOAT8_E5M2: (2, -14),
    DataType.FLOAT4_E2M1: (1, 0),
    DataType.FLOAT4_E1M2: (2, 0),
}
_NIBBLES = np.arange(0, 32, 4, dtype=np.int32)
_SCALE_MASK, _SIGNED_RESULT, _OFFSET_SHIFT = 0xFFFFE000, 1 << 46, 37
_MX_BLOCK, _MX_LEAST = 32, -127
_MX_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "rint": np.rint,
    "floor": np.floor,
    "round": lambda v: np.trunc(v + np.copysign(0.5, v)),
}


def _saturated(values: Array, dtype: DataType, rounding: np.ufunc = np.rint) -> Array:
    """Floats are left for the output to round."""
    clipped = np.clip(values.astype(np.float64), *_RANGES[dtype])
    return clipped if category(dtype) > 1 else rounding(np.nan_to_num(clipped)).astype(np.int32)


def _element_type(out: TensorInfo) -> DataType:
    return DataType.INT4 if out.dtype is DataType.INT32 else out.dtype


def quantised(values: Array, out: TensorInfo, rounding: np.ufunc = np.rint) -> Array:
    codes = _saturated(values, _element_type(out), rounding)
    require(out.dtype.bits != 4 or codes.shape[-1] % 2 == 0, f"The last axis of {list(codes.shape)} is odd.")
    return pack_int4(codes) if out.dtype is DataType.INT32 else codes


def pack_int4(codes: Array) -> Array:
    codes = codes.astype(np.int32)
    require(codes.shape[-1] % 8 == 0, f"The last axis of {list(codes.shape)} must be a multiple of 8.")
    return np.bitwise_or.reduce(
        (codes.reshape(*codes.shape[:-1], codes.shape[-1] // 8, 8) & 15) << _NIBBLES, -1
    )


def unpack_int4(x: Array) -> Array:
    if x.dtype != np.int32:
        return x
    return (x[..., None] << (28 - _NIBBLES) >> 28).reshape(*x.shape[:-1], 8 * x.shape[-1])


def _require_type(name: str, code: int, out: TensorInfo) -> None:
    require(out.dtype == code, f"{name} is {DataType(code).c_name}, but {out.name} is {out.dtype.c_name}.")


def _along(vector: Array | None, x: Array, dim: int) -> Array | int:
    """One value, or one for each position along an axis of x, shaped to broadcast. An absent one is 0."""
    if vector is None or vector.size == 1:
        return 0 if vector is None else vector.reshape(())
    axis = axis_of(dim, x)
    require(vector.size == x.shape[axis], f"{vector.size} values do not fit an axis of {x.shape[axis]}.")
    return vector.reshape(-1, *[1] * (x.ndim - axis - 1))


@combines(
    "Quantize",
    "x: floats, scales: floats @1, zeroPoints?: bf16 f32 i8 u8 i32 @1, dtype: DataType, axis: int32_t, "
    "out: i8 u8 i32 fp8 hif8",
)
def quantize(
    x: Array, scales: Array, zeros: Array | None, dtype: DataType, axis: int, *, out: TensorInfo
) -> Array:
    _require_type("dtype", dtype, out)
    return _saturated(x / _along(scales, x, axis) + np.float32(_along(zeros, x, axis)), dtype)


@combines(
    "AscendQuantV3",
    "x: floats, scale: =x, offset?: =scale @scale, sqrtMode: bool, roundMode: str, dstType: int32_t, "
    "axis: int32_t, const out y: i8 i32 fp8 hif8 i4",
)
def scale_and_round(
    x: Array,
    scale: Array,
    offset: Array | None,
    squares: bool,
    mode: str,
    dtype: int,
    axis: int,
    *,
    y: TensorInfo,
) -> Array:
    _require_type("dstType", dtype, y)
    roundings = {"round": np.rint, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
    modes = list(roundings) if category(y.dtype) == 1 else ["round"]
    require(mode in modes, f"roundMode is {mode!r}; for {y.dtype.c_name}, Jumar has {', '.join(modes)}.")
    require(axis_of(axis, x) >= x.ndim - 2, f"axis is {axis}; it must be one of the last two.")
    scaled = x * _along(scale, x, axis) * (_along(scale, x, axis) if squares else 1)
    return quantised(scaled + _along(offset, x, axis), y, roundings[mode])


@combines(
    "AscendAntiQuant",
    "x: i8 i32 fp8 hif8 i4, scale: bf16 f32, offset?: =scale @scale, dstType: int64_t, sqrtMode: bool, "
    "const out y: f16 bf16",
)
def dequantize(
    x: Array, scale: Array, offset: Array | None, dtype: int, squares: bool, *, y: TensorInfo
) -> Array:
    _require_type("dstType", dtype, y)
    x = unpack_int4(np.atleast_1d(x) if x.dtype == np.int32 else x).astype(np.float32)
    by_row = scale.shape[-1:] != x.shape[-1:] and x.ndim > 1
    axis = -2 if by_row else -1
    return (x + _along(offset, x, axis)) * _along(scale, x, axis) ** (2 if squares else 1)


@combines(
    "DynamicQuant",
    "x: f16 bf16 @2-8, smoothScalesOptional?: =x @1, const yOut: i8 i32 fp8 hif8 i4, const scaleOut: f32",
)
def dynamic_quantize(x: Array, smoothing: Array | None, *, yOut: TensorInfo) -> tuple[Array, Array]:
    """Each row is scaled so that its largest size is the type's."""
    require_shape("smoothScalesOptional", smoothing, x.shape[-1:])
    x = x if smoothing is None else x * smoothing
    scale = abs(x).max(-1, initial=0) / _RANGES[_element_type(yOut)][1]
    return quantised(np.where(x == 0, 0, x / scale[..., None]), yOut), scale


@combines(
    "DynamicQuantV2",
    "x: f16 bf16 @2-8, smoothScalesOptional?: =x @1-2, index groupIndexOptional?: i32 @1, "
    "dstType: int64_t, const yOut: i8 i32 fp8 hif8 i4, const scaleOut: f32, const offsetOut?: f32",
)
def dynamic_quantize_groups(
    x: Array,
    smoothing: Array | None,
    ends: Array | None,
    dtype: int,
    *,
    yOut: TensorInfo,
    offsetOut: TensorInfo | None,
) -> tuple[Array, Array, Array | None]:
    """`ends` says where each group of rows ends. With an offset, a row's range becomes the type's."""
    _require_type("dstType", dtype, yOut)
    if ends is not None:
        require(smoothing is not None, "groupIndexOptional needs smoothScalesOptional.")
        require_shape("smoothScalesOptional", smoothing, (len(ends), x.shape[-1]))
        groups = np.searchsorted(ends, np.arange(np.prod(x.shape[:-1])), "right").reshape(x.shape[:-1])
        smoothing = np.take(np.asarray(smoothing), groups, 0, mode="clip")
    x = x if smoothing is None else x * smoothing
    if offsetOut is None:
        return *dynamic_quantize(x, None, yOut=yOut), None
    low, high = _RANGES[_element_type(yOut)]
    scale = (x.max(-1) - x.min(-1)) / (high - low)
    offset = high - x.max(-1) / scale
    return quantised(x / scale[..., None] + offset[..., None], yOut), scale, offset


@combines(
    "DynamicMxQuant",
    "x: floats @1-7, axis: int64_t, mutable roundModeOptional?: str, dstType: int64_t, blocksize: int64_t, "
    "scaleAlg: int64_t, const yOut: fp8 fp4, const mxscaleOut: e8m0",
)
def microscale(
    x: Array, dim: int, mode: str | None, dtype: int, block: int, algorithm: int, *, yOut: TensorInfo
) -> tuple[Array, Array]:
    """Each block of an axis shares a power of two. The powers lie in pairs, along a new last axis."""
    _require_type("dstType", dtype, yOut)
    is_fp8, axis, mode = yOut.dtype.bits == 8, axis_of(dim, x), mode or "rint"
    require(mode in (["rint"] if is_fp8 else _MX_ROUNDINGS), f"{yOut.dtype.c_name} has no rounding {mode!r}.")
    require(algorithm in range(1 + is_fp8), f"{yOut.dtype.c_name} has no scaleAlg {algorithm}.")
    require(0 < block <= 1024 and block % _MX_BLOCK == 0, f"blocksize is {block}, not 32, 64, ... or 1024.")
    rows, largest = np.moveaxis(x, axis, -1), _RANGES[yOut.dtype][1]
    length, pairs = rows.shape[-1], -(-rows.shape[-1] // (2 * block))
    padded = np.pad(rows, [(0, 0)] * (x.ndim - 1) + [(0, 2 * block * pairs - length)])
    blocks = padded.reshape(*rows.shape[:-1], pairs, 2, block).astype(np.float64)
    peaks = abs(blocks).max(-1)
    if algorithm:
        exponents = np.ceil(np.log2(peaks.astype(np.float32) / np.float32(largest), dtype=np.float64))
    else:
        exponents = np.floor(np.log2(peaks)) - np.floor(np.log2(largest))
    scales = np.where(np.isfinite(peaks), np.exp2(np.maximum(exponents, _MX_LEAST)), np.nan)
    values, (mantissa, least) = blocks / scales[..., None], _GRIDS[yOut.dtype]
    step = np.exp2(np.maximum(np.floor(np.log2(abs(values))), least) - mantissa)
    y = np.clip(_MX_ROUNDINGS[mode](values / step) * step, -largest, largest).reshape(padded.shape)
    return np.moveaxis(y[..., :length], -1, axis), np.moveaxis(scales, -2, axis)


@combines("TransQuantParamV2", "scale: f32 @1-2, offset?: f32 @1-2, const out: i64 u64")
@combines("TransQuantParamV3", "scale: f32 @1-2, offset?: f32 @1-2, roundMode: int64_t, const out: i64 u64")
def pack_scales(scale: Array, offset: Array | None, rounds: int = 0) -> Array:
    """The words that the fixpipe reads: a scale's top 19 bits, and an offset of 9."""
    require(rounds in (0, 1), f"roundMode is {rounds}; it must be 0 (truncate) or 1 (round).")
    bits = scale.view(np.uint32).astype(np.int64)
    words = (bits + rounds * (0xFFF + (bits >> 13 & 1))) & _SCALE_MASK | _SIGNED_RESULT
    if offset is None:
        return words
    return words | (np.clip(np.rint(offset), -256, 255).astype(np.int64) & 0x1FF) << _OFFSET_SHIFT


def _unpack_scales(words: Array) -> tuple[Array, Array]:
    signed = words.astype(np.int64)
    return (signed & _SCALE_MASK).astype(np.uint32).view(np.float32), signed << (55 - _OFFSET_SHIFT) >> 55


def _require_turned_alike(x: TensorInfo, scale: TensorInfo) -> None:
    """The real operator reads a transposed view in place, and its MX scales in the same direction."""
    if len(scale.shape) < 3 or 1 in scale.shape[-3:-1] or x.format.is_nz:
        return
    rows, _, pair = scale.shape[-3:]
    require(
        (scale.strides[-3:-1] == (pair, pair * rows)) == (x.transposed.contiguous and not x.contiguous),
        f"Of {x.name} and {scale.name}, only one is a transposed view.",
    )


def _block_scaled(x: Array, scale: Array, turned: bool, is_mx: bool, sizes: tuple[int, int]) -> Array:
    """A matrix of [rows, k] times the scales of its blocks, which lie as it did before it was `turned`."""
    scale = scale.swapaxes(-2 - is_mx, -1 - is_mx) if turned else scale
    if is_mx:
        scale, sizes = scale.reshape(*scale.shape[:-2], -1), (1, _MX_BLOCK)
    for axis, size in zip((-2, -1), sizes, strict=True):
        size = size or -(-x.shape[axis] // scale.shape[axis])
        scale = scale.take(np.arange(x.shape[axis]) // size, axis)
    return x * scale


@combines(
    "QuantMatmulV4",
    "x1: i8 i32 i4 @2-6 %ND, x2: i8 i32 i4 nz @2-6, scale: bf16 f32 i64 u64 @1, offset?: f32 @1, "
    "pertokenScaleOptional?: f32 @1, bias?: floats i32 @1-3, transposeX1: bool, transposeX2: bool, "
    "const out: f16 bf16 i8 i32",
)
def quantised_product(
    a: Array,
    b: Array,
    scale: Array,
    offset: Array | None,
    row_scale: Array | None,
    bias: Array | None,
    turns_a: bool,
    turns_b: bool,
    *,
    out: TensorInfo,
) -> Array:
    """An integer bias is added before the scales, and any other after them. An offset needs an INT8 out."""
    require(offset is None or out.dtype is DataType.INT8, f"With an offset, {out.name} must be ACL_INT8.")
    require(bias is None or bias.ndim != 2, "bias must have 1 or 3 dimensions.")
    a, b = (unpack_int4(x).swapaxes(-1, -2 if turns else -1) for x, turns in ((a, turns_a), (b, turns_b)))
    product_outline(a, b)
    y = a.astype(np.float64) @ b.astype(np.float64)
    early, late = (0, 0) if bias is None else (bias, 0) if bias.dtype.kind == "i" else (0, bias)
    if out.dtype is DataType.INT32:
        return (y + early).astype(np.int32)
    if scale.dtype.kind != "f":
        scale, packed_offset = _unpack_scales(scale)
        offset = packed_offset if offset is None and out.dtype is DataType.INT8 else offset
    y = (y + early) * _along(scale, y, -1) * (1 if row_scale is None else _along(row_scale, y, -2))
    y = y + late + _along(offset, y, -1)
    return _saturated(y, out.dtype) if out.dtype is DataType.INT8 else y


@combines(
    "QuantMatmulV3",
    "x1: i8 i32 i4 @2-6 %ND, x2: i8 i32 i4 nz @2-6, scale: bf16 f32 i64 u64 @1, offset?: f32 @1, "
    "bias?: bf16 f32 i32 @1-3, transposeX1: bool, transposeX2: bool, const out: f16 bf16 i8 i32",
)
def channel_product(
    a: Array, b: Array, scale: Array, offset: Array | None, bias: Array | None, *turns: bool, out: TensorInfo
) -> Array:
    return quantised_product(a, b, scale, offset, None, bias, *turns, out=out)


@combines(
    "QuantMatmulV5",
    "x1: i8 i32 fp8 hif8 i4 e2m1 @2-6, x2: i8 i32 fp8 hif8 i4 e2m1 nz @2-6, x1Scale?: f32 e8m0 @0-7, "
    "x2Scale: floats i64 u64 e8m0 @0-7, lacking yScale?: any, lacking x1Offset?: any, "
    "x2Offset?: floats @1-2, lacking yOffset?: any, bias?: floats i32 @1-3, transposeX1: bool, "
    "transposeX2: bool, groupSize: int64_t, out: floats i8 i32",
)
@combines(
    "QuantMatmulWeightNz",
    "x1: i8 e4m3 hif8 i4 e2m1 @2-6 %ND, x2: i8 i32 e4m3 hif8 i4 e2m1 nz @2-6, x1Scale?: f32 e8m0, "
    "x2Scale: floats i64 u64 e8m0, lacking yScale?: any, lacking x1Offset?: any, x2Offset?: f32 @1, "
    "lacking yOffset?: any, bias?: floats i32 @1-3, transposeX1: bool, transposeX2: bool, "
    "groupSize: int64_t, out: floats i8 i32",
)
def block_product(
    a: Array,
    b: Array,
    a_scale: Array | None,
    b_scale: Array,
    offset: Array | None,
    bias: Array | None,
    turns_a: bool,
    turns_b: bool,
    sizes: int,
    *,
    x1: TensorInfo,
    x2: TensorInfo,
    x1Scale: TensorInfo | None,
    x2Scale: TensorInfo,
    out: TensorInfo,
) -> Array:
    """Scales of two or more axes belong to blocks, whose m, n and k are 16 bits each of groupSize.

    A matrix and its MX scales are both transposed views, or neither is. Jumar does not implement x2Offset or
    packed scales with blocks.
    """
    if b_scale.ndim <= 1:
        return quantised_product(a, b, b_scale, offset, a_scale, bias, turns_a, turns_b, out=out)
    require(
        offset is None and b_scale.dtype.kind == "f", "With blocks, Jumar has no x2Offset or packed scale."
    )
    m, n, k = (sizes >> shift & 0xFFFF for shift in (32, 16, 0))
    is_mx = x2Scale.dtype is DataType.FLOAT8_E8M0
    for matrix, scale in (x1, x1Scale), (x2, x2Scale):
        if is_mx and scale:
            _require_turned_alike(matrix, scale)
    a, b = (unpack_int4(x).swapaxes(-1, -2 if turns else -1) for x, turns in ((a, turns_a), (b, not turns_b)))
    if a_scale is not None:
        a = _block_scaled(a, a_scale, turns_a, is_mx, (m, k))
    b = _block_scaled(b, b_scale, not turns_b, is_mx, (n, k))
    bias = bias[0] if bias is not None and bias.shape[:-1] == (1,) else bias
    return quantised_product(a, b, np.ones(1), None, None, bias, False, True, out=out)
