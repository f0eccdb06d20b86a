"""Storage formats. A FRACTAL_NZ tensor keeps its logical shape, while its bytes lie in padded fractals."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from jumar.base.chip import BLOCK_BYTES
from jumar.torch import memory

FRACTAL_ROWS = 16


class Format(enum.IntEnum):
    """The formats that Jumar stores, with torch_npu's numbers. All but FRACTAL_NZ are row-major."""

    NCHW = 0
    ND = 2
    FRACTAL_NZ = 29
    NCDHW = 30

    @classmethod
    def _missing_(cls, value: object) -> Format:
        known = ", ".join(f"{member.name} ({member.value})" for member in cls)
        raise NotImplementedError(f"Jumar does not store tensors in format {value!r}; it has {known}")


@dataclass(frozen=True)
class Fractals:
    """The NZ layout of a stack of matrices: strips of columns, one after another, each row by row."""

    batch: int
    rows: int
    columns: int
    itemsize: int

    @classmethod
    def of(cls, shape: Sequence[int], dtype: torch.dtype) -> Fractals:
        if len(shape) < 2:
            raise ValueError(f"FRACTAL_NZ needs at least two dimensions, and the shape is {list(shape)}")
        return cls(math.prod(shape[:-2]), shape[-2], shape[-1], dtype.itemsize)

    @property
    def _byte_shape(self) -> tuple[int, int, int, int]:
        """Matrices, strips, padded rows, and the bytes in a row of a strip."""
        padded_rows = -(-self.rows // FRACTAL_ROWS) * FRACTAL_ROWS
        return self.batch, -(-self.columns * self.itemsize // BLOCK_BYTES), padded_rows, BLOCK_BYTES

    @property
    def nbytes(self) -> int:
        return math.prod(self._byte_shape)

    def _padded(self, storage: torch.UntypedStorage) -> torch.Tensor:
        return _bytes(storage).view(self._byte_shape).transpose(1, 2)

    def _logical(self, storage: torch.UntypedStorage) -> torch.Tensor:
        shape = (self.batch, self.rows, self.columns * self.itemsize)
        return _bytes(storage)[: math.prod(shape)].view(shape)

    def unpack(self, packed: torch.UntypedStorage) -> torch.UntypedStorage:
        """A row-major copy, in a storage of the same size."""
        plain = torch.zeros(self.nbytes, dtype=torch.uint8, device=memory.CPU).untyped_storage()
        rows = self._padded(packed).flatten(2)
        self._logical(plain).copy_(rows[:, : self.rows, : self.columns * self.itemsize])
        return plain

    def pack(self, plain: torch.UntypedStorage, packed: torch.UntypedStorage) -> None:
        """Write row-major bytes into fractals, leaving the padding as it is."""
        fractals = self._padded(packed)
        rows = fractals.flatten(2).clone()
        rows[:, : self.rows, : self.columns * self.itemsize] = self._logical(plain)
        fractals.copy_(rows.view(fractals.shape))


def _bytes(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=memory.CPU).set_(storage)


def fractals_of(storage: torch.UntypedStorage) -> Fractals | None:
    """The layout of a device storage in FRACTAL_NZ, or None for a row-major one."""
    return storage.__dict__.get("_jumar_fractals")


def resize(
    tensor: torch.Tensor, size: Sequence[int], memory_format: torch.memory_format | None = None
) -> torch.Tensor:
    """`Tensor.resize_`. An NZ tensor becomes row-major, since its fractals are cut to its old shape."""
    storage = tensor.untyped_storage()
    if (fractals := fractals_of(storage)) and tuple(size) != tensor.shape:
        plain = fractals.unpack(memory.host_storage(storage))
        memory.point_at(tensor, memory.adopt_storage(plain, tensor.device.index), tensor)
    return memory.resize(tensor, size, memory_format)


def require_npu(tensor: object, function: str) -> None:
    if not (isinstance(tensor, torch.Tensor) and tensor.device.type == "npu"):
        found = f"one on {tensor.device}" if isinstance(tensor, torch.Tensor) else type(tensor).__name__
        raise TypeError(f"{function} needs a tensor on the npu device, not {found}: move it with .npu()")


def empty_with_format(
    size: Sequence[int],
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | str | int = "npu",
    acl_format: int = Format.ND,
) -> torch.Tensor:
    """An uninitialised npu tensor in the given format."""
    if Format(acl_format) is not Format.FRACTAL_NZ:
        return torch.empty(size, dtype=dtype, device=device)
    like = torch.empty(size, dtype=dtype, device="meta")
    fractals = Fractals.of(like.shape, like.dtype)
    storage = torch.UntypedStorage(fractals.nbytes, device=device)
    _bytes(memory.host_storage(storage)).zero_()
    storage.__dict__["_jumar_fractals"] = fractals
    return memory.device_view(storage, like)


def npu_format_cast(tensor: torch.Tensor, acl_format: int) -> torch.Tensor:
    """The same values stored in another format: 2 for ND, 29 for FRACTAL_NZ."""
    require_npu(tensor, "npu_format_cast")
    if Format(acl_format) is get_npu_format(tensor):
        return tensor
    result = empty_with_format(tensor.shape, dtype=tensor.dtype, device=tensor.device, acl_format=acl_format)
    return result.copy_(tensor)


def get_npu_format(tensor: torch.Tensor) -> Format:
    """The format of a tensor's storage: FRACTAL_NZ (29), or ND (2) for any row-major one."""
    require_npu(tensor, "get_npu_format")
    return Format.FRACTAL_NZ if fractals_of(tensor.untyped_storage()) else Format.ND
