"""What a descriptor means: which elements it reaches, and the NumPy view of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from jumar.acl.abi.enums import DataType, Format
from jumar.acl.abi.status import AclError, Fault, Status
from jumar.acl.descriptors.tensors import Dims, Fields, row_major
from jumar.acl.runtime import memory
from jumar.device.views import View, of_array

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as an operator sees it before it runs: everything but its address and data."""

    name: str
    shape: Dims
    dtype: DataType
    strides: Dims
    offset: int
    format: Format
    storage_shape: Dims

    @classmethod
    def dense(cls, name: str, shape: Dims, dtype: DataType, offset: int = 0) -> TensorInfo:
        return cls(name, shape, dtype, row_major(shape), offset, Format.ND, shape)

    @property
    def fields(self) -> Fields:
        return self.shape, self.dtype, self.strides, self.offset, self.format, self.storage_shape

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        return (
            self.size <= 1 or all(n == 1 or stride == step for n, stride, step in axes) or self.format.private
        )

    @property
    def transposed(self) -> TensorInfo:
        shape, strides = ((*axes[:-2], *axes[:-3:-1]) for axes in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    @property
    def reach(self) -> int:
        """The number of elements from the first to the last that the view touches."""
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))


def describe(name: str, fields: Fields, is_matrix: bool = False) -> TensorInfo:
    """Check that the fields make sense together. Only a view that is gathered is held to its storage."""
    shape, dtype, strides, offset, format, storage = fields
    if Format(format).private:
        # Memory holds blocks, so strides only say whether NZ matrices are transposed. Kernels declare an NZ
        # tensor by its logical shape, and the others by the shape of their blocks.
        turned = Format(format).is_nz and len(shape) > 1 and strides[-2:] == (1, shape[-2])
        shape = shape if Format(format).is_nz else storage or shape
        strides = row_major(shape)[:-2] + strides[-2:] if turned else row_major(shape)
    info = TensorInfo(name, shape, DataType(dtype), strides, offset, Format(format), storage)
    if len(strides) != len(shape):
        raise AclError(
            f"{name} has the view shape {list(shape)} but the strides {list(strides)}: aclInitTensor kept "
            "the old shape because it was given none."
        )
    if not info.dtype.bits:
        raise AclError(f"{name} has the data type {dtype}, which operators do not take.")
    if prod(filter(None, shape)) * info.dtype.bits // 8 >= 2**63:
        raise AclError(f"{name} has the shape {list(shape)}, whose size in bytes overflows.")
    is_gathered = not (info.contiguous or (is_matrix and info.transposed.contiguous))
    if is_gathered and offset + info.reach > prod(storage):
        raise AclError(
            f"{name} (view shape {list(shape)}, strides {list(strides)}, offset {offset}) reaches element "
            f"{offset + info.reach - 1}, outside its storage shape {list(storage)}.",
            Status.ACLNN_ERR_INNER_NULLPTR,
        )
    return info


def _as_bytes(info: TensorInfo) -> TensorInfo:
    """Types that NumPy lacks come as uint8, and 4-bit ones two to a byte along the last axis."""
    if info.dtype is DataType.HIFLOAT8:
        return replace(info, dtype=DataType.UINT8)
    if info.dtype.bits != 4:
        return info
    if not info.shape or not info.contiguous or info.shape[-1] % 2 or info.offset % 2:
        raise AclError(f"{info.name} is 4-bit, so it must be contiguous, with an even last axis and offset.")
    shape = (*info.shape[:-1], info.shape[-1] // 2)
    return replace(info, shape=shape, dtype=DataType.UINT8, strides=row_major(shape), offset=info.offset // 2)


def view(info: TensorInfo, address: int) -> tuple[Array, View | None]:
    """The tensor's elements in place, and as the device sees them (none if it is empty)."""
    padded = prod(info.storage_shape) * info.dtype.bits // 8 if info.format.is_nz else 0
    info = _as_bytes(info)
    dtype = info.dtype.numpy
    if not info.size:
        return np.empty(info.shape, dtype), None
    if not address:
        raise Fault(
            f"The address of {info.name} is null.",
            "Give the tensor an address from aclrtMalloc.",
            Status.ACLNN_ERR_PARAM_NULLPTR,
        )
    skipped = info.offset * dtype.itemsize
    size = max(info.reach * dtype.itemsize, padded)
    block, start = memory.on_device(address, skipped + size, f"The address of {info.name}")
    # The stride of an axis of size 1 is arbitrary, and in bytes may not fit NumPy's integers.
    steps = [
        stride * dtype.itemsize * (size > 1) for size, stride in zip(info.shape, info.strides, strict=True)
    ]
    array = np.ndarray(info.shape, dtype, block.array(), start + skipped, None if info.contiguous else steps)
    return array, of_array(block, array)
