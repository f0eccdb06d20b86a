"""Tensors that NumPy cannot view in place: 4-bit types, HiFloat8, and matrices in FRACTAL_NZ."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from jumar.acl.abi.enums import DataType, Format
from jumar.acl.descriptors.tensors import Dims, row_major
from jumar.acl.descriptors.views import Array, TensorInfo
from jumar.acl.operators.promotion import convert
from jumar.acl.operators.shapes import require
from jumar.base import dtypes
from jumar.base.layouts import FRACTAL_LINES, padded_matrix

CODED_TYPES = {
    DataType.HIFLOAT8: dtypes.HF8,
    DataType.INT4: dtypes.INT4,
    DataType.FLOAT4_E2M1: dtypes.FP4E2M1,
    DataType.FLOAT4_E1M2: dtypes.FP4E1M2,
}
_HIF8_NAN, _HIF8_INFINITY = 0x80, 1.5 * 2**15  # where infinity stands when rounding


def _is_packed(info: TensorInfo) -> bool:
    return info.format.is_nz or info.dtype in CODED_TYPES


def plain_type(dtype: DataType) -> DataType:
    """The type in which a meaning sees these values."""
    return DataType.INT8 if dtype is DataType.INT4 else DataType.FLOAT if dtype in CODED_TYPES else dtype


def fractal_shape(shape: Dims, dtype: DataType, format: Format = Format.FRACTAL_NZ) -> Dims:
    """The storage of matrices in NZ: strips of columns, each cut into fractals of 16 rows."""
    require(
        len(shape) >= 2, f"A tensor in {format.c_name} needs two dimensions, not the shape {list(shape)}."
    )
    named = format.name.partition("_C0_")[2]
    width = int(named) if named else max(256 // dtype.bits, 16)
    rows, columns = padded_matrix(shape[-2], shape[-1], width)
    return *shape[:-2], columns // width, rows // FRACTAL_LINES, FRACTAL_LINES, width


def in_nz(info: TensorInfo) -> TensorInfo:
    storage = fractal_shape(info.shape, info.dtype)
    return replace(info, strides=row_major(info.shape), format=Format.FRACTAL_NZ, storage_shape=storage)


def is_transposed(info: TensorInfo) -> bool:
    return len(info.shape) >= 2 and info.strides[-2] == 1 and info.strides[-1] != 1


def _fractals(info: TensorInfo) -> Dims:
    shape = (*info.shape[:-2], *info.shape[:-3:-1]) if is_transposed(info) else info.shape
    return fractal_shape(shape, info.dtype, info.format)


def stored(info: TensorInfo) -> TensorInfo:
    """What to view of the tensor's memory."""
    if not _is_packed(info):
        return info
    count = info.size and (prod(_fractals(info)) if info.format.is_nz else info.reach)
    first, end = info.offset * info.dtype.bits // 8, -(-(info.offset + count) * info.dtype.bits // 8)
    return TensorInfo.dense(info.name, (end - first if count else 0,), DataType.UINT8, first)


def _elements(info: TensorInfo, raw: Array) -> Array:
    """The stored elements, or their codes, in a row."""
    if info.dtype.bits == 4:
        return np.stack([raw & 15, raw >> 4], -1).reshape(-1)
    return raw if info.dtype in CODED_TYPES else raw.view(info.dtype.numpy)


def _arranged(info: TensorInfo, elements: Array) -> Array:
    """The elements of a row in the tensor's shape. Only a tensor that is not in NZ gives a view."""
    elements = elements[info.offset % 2 :] if info.dtype.bits == 4 else elements
    if not info.format.is_nz:
        steps = [step * elements.itemsize * (n > 1) for n, step in zip(info.shape, info.strides, strict=True)]
        return as_strided(elements, info.shape, steps)
    *batch, strips, fractals, rows, width = shape = _fractals(info)
    matrices = np.moveaxis(elements[: prod(shape)].reshape(shape), -4, -2)
    matrices = matrices.reshape(*batch, fractals * rows, strips * width)
    matrices = matrices.swapaxes(-1, -2) if is_transposed(info) else matrices
    return matrices[..., : info.shape[-2], : info.shape[-1]]


@cache
def values_of(dtype: DataType) -> Array:
    from jumar.emit.formats import decode

    return np.array(
        [decode(code, CODED_TYPES[dtype]) for code in range(2**dtype.bits)], plain_type(dtype).numpy
    )


def load(info: TensorInfo, raw: Array) -> Array:
    """The tensor's values, from the view that `stored` asked for."""
    return unpack(info, raw) if _is_packed(info) else raw


def unpack(info: TensorInfo, raw: Array) -> Array:
    """The tensor's values, from its bytes."""
    if not info.size:
        return np.empty(info.shape, plain_type(info.dtype).numpy)
    elements = _arranged(info, _elements(info, raw))
    return values_of(info.dtype)[elements, ...] if info.dtype in CODED_TYPES else elements


def encode(values: Array, dtype: DataType) -> Array:
    """The nearest codes. On a tie, HiFloat8 goes away from zero and the others to the even code."""
    if dtype is DataType.INT4:
        return values.view(np.uint8) & 15
    sign = 1 << (dtype.bits - 1)
    sizes = np.minimum(values_of(dtype)[:sign], _HIF8_INFINITY)
    order = np.argsort(sizes)
    midpoints = (sizes[order][:-1] + sizes[order][1:]) / 2
    below, above = (order[np.searchsorted(midpoints, abs(values), side)] for side in ("left", "right"))
    if dtype is DataType.HIFLOAT8:
        return np.where(np.isnan(values), _HIF8_NAN, above | sign * ((values < 0) & (above != 0)))
    return np.where(np.isnan(values), 0, np.where(below % 2, above, below) | sign * np.signbit(values))


def store(info: TensorInfo, raw: Array, result: ArrayLike) -> None:
    """Round a result to the tensor's type, and write it."""
    with np.errstate(all="ignore"):
        values = convert(result, plain_type(info.dtype))
    if not _is_packed(info):
        raw[...] = values
    elif info.size:
        elements = _elements(info, raw)
        places = _arranged(info, np.arange(elements.size))
        if info.format.is_nz:
            elements.view(np.uint8)[:] = 0  # the padding
        elements[places] = encode(values, info.dtype) if info.dtype in CODED_TYPES else values
        if info.dtype.bits == 4:
            raw[:] = elements[::2] | elements[1::2] << 4
