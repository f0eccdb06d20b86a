"""torch_npu names a data type by a number: torch's own for it, or 256 more than its `aclDataType`."""

from __future__ import annotations

import functools
from typing import NamedTuple

import torch

from jumar.acl.abi.enums import DataType

_OFFSET = 256
NUMBERS = {
    name: _OFFSET + member
    for name, member in {
        **{name: DataType[name.upper()] for name in "int4 int8 int16 int32 int64 uint8 bool".split()},
        **{name: DataType[name.upper()] for name in "float16 hifloat8 float8_e5m2 float8_e4m3fn".split()},
        "bfloat16": DataType.BF16,
        "float32": DataType.FLOAT,
        "float8_e8m0fnu": DataType.FLOAT8_E8M0,
        "float4_e2m1fn_x2": DataType.FLOAT4_E2M1,
        "float4_e1m2fn_x2": DataType.FLOAT4_E1M2,
    }.items()
}
_OWN = {torch.qint8: DataType.INT8, torch.quint8: DataType.UINT8, torch.qint32: DataType.INT32}
_OWN |= {torch.quint4x2: DataType.INT32, torch.float4_e2m1fn_x2: DataType.FLOAT4_E2M1}
_IN_BYTES = (DataType.HIFLOAT8, DataType.FLOAT8_E8M0)


@functools.cache
def type_of(dtype: torch.dtype) -> DataType:
    return _OWN[dtype] if dtype in _OWN else DataType.of(dtype)


def number_of(dtype: torch.dtype | int) -> int:
    return int(torch.ops.aten.add.int(dtype, 0))  # an `int` parameter takes a dtype for its number


@functools.cache
def type_numbered(number: int) -> DataType:
    if number >= _OFFSET:
        return DataType(number - _OFFSET)
    for dtype in vars(torch).values():
        if isinstance(dtype, torch.dtype) and number_of(dtype) == number:
            return type_of(dtype)
    raise RuntimeError(f"{number} is the number of no data type.")


def carrier(dtype: DataType) -> torch.dtype:
    """The torch type that holds such values."""
    held: torch.dtype = getattr(torch, "uint8" if dtype.bits < 8 or dtype in _IN_BYTES else dtype.numpy.name)
    return held


class Typed(NamedTuple):
    """A tensor whose bytes are taken as `dtype`. Narrower values are packed along its dense axis."""

    tensor: torch.Tensor
    dtype: DataType

    @property
    def packing(self) -> tuple[int, int]:
        """The dense axis, and how many values an element holds."""
        tensor, bits = self.tensor, self.dtype.bits
        count = bits and 8 * tensor.itemsize // bits
        if not count or (count > 1 and (bits >= 8 or not tensor.dim())):
            raise RuntimeError(f"A {tensor.dtype} tensor cannot hold {self.dtype.c_name}.")
        is_turned = count > 1 and tensor.dim() > 1 and tensor.stride(-2) == 1 and tensor.stride(-1) != 1
        return tensor.dim() - 1 - bool(is_turned), count

    @property
    def shape(self) -> tuple[int, ...]:
        dense, count = self.packing
        return tuple(size * count if axis == dense else size for axis, size in enumerate(self.tensor.shape))


def typed(tensor: torch.Tensor, number: int | None = None) -> Typed:
    return Typed(tensor, type_of(tensor.dtype) if number is None else type_numbered(number))


def new_typed(like: torch.Tensor, shape: tuple[int, ...], dtype: DataType) -> Typed:
    if dtype.bits == 4:
        shape = (*shape[:-1], shape[-1] // 2)
    return Typed(like.new_empty(shape, dtype=carrier(dtype)), dtype)
