"""Where a torch, NumPy or DLPack array lies in host memory, and NumPy arrays on new device memory."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from jumar.base import dtypes
from jumar.base.dtypes import DataType
from jumar.base.errors import InvalidType
from jumar.device import host_access, memory
from jumar.device.memory import Allocation

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

# Types that array libraries lack, or long lacked, may come as integers of their size.
_CARRIED_AS_INTEGERS = {dtypes.INT16, dtypes.UINT16, dtypes.UINT32} | {
    dtype for dtype in DataType if dtype.bits == 4 or (dtype.floating and dtype.bits == 8)
}
_NUMPY_NAMES: dict[Any, str] = {}


class HostArray(NamedTuple):
    owner: Any  # keeps the memory alive
    address: int
    storage_address: int
    storage_size: int
    shape: tuple[int, ...]
    dtype_name: str
    contiguous: bool
    writable: bool
    device: str | None  # None: NumPy and DLPack arrays have no device to be wrong
    itemsize: int = 1
    allocation: Allocation | None = None  # None: the memory is the caller's own
    strides: tuple[int, ...] = ()  # in bytes, if it is not contiguous

    @property
    def dtype(self) -> DataType | None:
        return next((dtype for dtype in DataType if dtype.array_name == self.dtype_name), None)

    def holds(self, dtype: DataType) -> bool:
        if dtype.bits == 4:  # two to a byte, unlike ml_dtypes' types of the same names
            return self.dtype_name in ("uint8", "int8", f"{dtype.array_name}_x2")
        if self.dtype_name == dtype.array_name:
            return True
        return dtype in _CARRIED_AS_INTEGERS and self.dtype_name.removeprefix("u") == f"int{dtype.bits}"


ABSENT = HostArray(None, 0, 0, 0, (), "", True, True, None)


def host_array(value: Any) -> HostArray:
    if hasattr(value, "untyped_storage"):
        return _from_torch(value)
    if "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray):
        return _from_numpy(value)
    if not hasattr(value, "__dlpack__"):
        raise InvalidType(
            f"expected a tensor, got {type(value).__name__}",
            hint="pass a torch tensor on the npu device, a NumPy array or a DLPack array",
        )
    import numpy as np

    try:
        return _from_numpy(np.from_dlpack(value))
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidType(f"the array cannot be read through DLPack: {error}") from None


def _from_torch(tensor: Any) -> HostArray:
    storage = tensor.untyped_storage()
    allocation, contiguous = memory.find(storage.data_ptr(), settles=False), tensor.is_contiguous()
    return HostArray(
        # A captured launch keeps the bytes, and like one on a card lets the tensor die.
        allocation.owner if allocation else (tensor, storage),
        tensor.data_ptr(),
        storage.data_ptr(),
        storage.nbytes(),
        tuple(tensor.shape),
        str(tensor.dtype).removeprefix("torch."),
        contiguous,
        True,
        tensor.device.type,
        tensor.element_size(),
        allocation,
        () if contiguous else tuple(stride * tensor.element_size() for stride in tensor.stride()),
    )


def _from_numpy(array: Any) -> HostArray:
    numpy = sys.modules["numpy"]
    dtype = array.dtype
    if dtype.hasobject or not dtype.isnative:
        raise InvalidType(f"a kernel cannot use an array of {dtype.str}", hint="convert it with astype")
    if dtype not in _NUMPY_NAMES:  # NumPy takes microseconds to spell one
        _NUMPY_NAMES[dtype] = dtype.name
    root = array
    while isinstance(root.base, numpy.ndarray):
        root = root.base
    address, flags = array.__array_interface__["data"][0], array.flags
    if root.flags.c_contiguous:
        low = address if root is array else root.__array_interface__["data"][0]
        high = low + root.nbytes
    else:
        low, high = numpy.lib.array_utils.byte_bounds(root)
    name, layout = _NUMPY_NAMES[dtype], (flags.c_contiguous, flags.writeable, None)
    strides = () if flags.c_contiguous else array.strides
    return HostArray(
        array, address, low, high - low, array.shape, name, *layout, dtype.itemsize, memory.find(low), strides
    )


def empty(shape: int | Sequence[int], dtype: DTypeLike = float) -> NDArray[np.generic]:
    """Like `np.empty`, on new device memory: it counts as unwritten until a kernel or the host writes it."""
    import numpy as np

    like = np.broadcast_to(np.empty((), dtype), shape)
    if like.dtype.hasobject or not like.itemsize:
        raise InvalidType(f"device memory cannot hold {like.dtype}", hint="use a numeric dtype")
    allocation = memory.allocate(math.prod(like.shape) * like.itemsize, card=None)
    host_access.expose(allocation, like.itemsize)
    return allocation.array(memory.Lease(allocation)).view(like.dtype).reshape(like.shape)
