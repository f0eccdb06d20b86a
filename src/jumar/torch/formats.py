"""Storage formats. A FRACTAL_NZ tensor keeps its logical shape, while its bytes lie in padded fractals."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from jumar.base import layouts
from jumar.base.chip import BLOCK_BYTES
from jumar.torch import memory
from jumar.torch.numbering import number_of, type_numbered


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
    """The NZ layout of a stack of matrices."""

    shape: tuple[int, ...]
    itemsize: int
    strip: int  # the elements in a row of a fractal

    def __post_init__(self) -> None:
        if len(self.shape) < 2:
            raise ValueError(f"FRACTAL_NZ needs at least two dimensions, and the shape is {list(self.shape)}")

    @property
    def nbytes(self) -> int:
        matrix = layouts.padded_matrix(self.shape[-2], self.shape[-1], self.strip)
        return math.prod((*self.shape[:-2], *matrix, self.itemsize))

    @functools.cached_property
    def order(self) -> np.typing.NDArray[np.int64]:
        """Where each element lies, in elements, by its number in row-major order."""
        return layouts.nz_offset(self.shape, np.indices(self.shape, sparse=True), self.strip).ravel()

    def order_for(self, itemsize: int) -> np.typing.NDArray[np.int64]:
        """Likewise for the storage seen as elements of any size. Those beyond the last stand for the last."""
        if itemsize == self.itemsize and self.order.size * itemsize == self.nbytes:
            return self.order
        if itemsize > self.itemsize:
            order = self.order[:: itemsize // self.itemsize] * self.itemsize // itemsize
        else:
            parts = self.itemsize // itemsize
            order = np.add.outer(self.order * parts, np.arange(parts)).ravel()
        return np.pad(order, (0, self.nbytes // itemsize - order.size), "edge")

    def _elements(self, storage: torch.UntypedStorage) -> np.typing.NDArray[np.void]:
        data = torch.empty(0, dtype=torch.uint8, device=memory.CPU).set_(storage)
        return data.numpy().view(f"V{self.itemsize}")

    def unpack(self, packed: torch.UntypedStorage) -> torch.UntypedStorage:
        """A row-major copy, in a storage of the same size."""
        plain = torch.zeros(self.nbytes, dtype=torch.uint8, device=memory.CPU).untyped_storage()
        self._elements(plain)[: self.order.size] = self._elements(packed)[self.order]
        return plain

    def pack(self, plain: torch.UntypedStorage, packed: torch.UntypedStorage) -> None:
        """Write row-major bytes into fractals, leaving the padding as it is."""
        self._elements(packed)[self.order] = self._elements(plain)[: self.order.size]


def fractals_of(tensor: torch.Tensor) -> Fractals | None:
    """The layout of a tensor's storage in FRACTAL_NZ, or None for a row-major one."""
    return memory.backing_of(tensor.untyped_storage()).fractals


def resize(
    tensor: torch.Tensor, size: Sequence[int], memory_format: torch.memory_format | None = None
) -> torch.Tensor:
    """`Tensor.resize_`. An NZ tensor becomes row-major, since its fractals are cut to its old shape."""
    if (fractals := fractals_of(tensor)) and tuple(size) != tensor.shape:
        plain = tensor.as_strided((math.prod(fractals.shape),), (1,), 0).clone()
        memory.point_at(tensor, plain.untyped_storage(), tensor)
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
        return _named(torch.empty(size, dtype=dtype, device=device), Format(acl_format))
    return _in_fractals(torch.empty(size, dtype=dtype, device=memory.META), device, zeroed=False)


def _named(tensor: torch.Tensor, name: Format) -> torch.Tensor:
    """The row-major formats differ in name alone."""
    memory.backing_of(tensor.untyped_storage()).format = name
    return tensor


def _in_fractals(
    like: torch.Tensor, device: torch.device | str | int, zeroed: bool, partner: int | None = None
) -> torch.Tensor:
    """Rows are cut for a product with the type `partner`, which for the types over 16 bits is float16."""
    bits = min(8 * like.itemsize, 16) if partner is None else max(type_numbered(partner).bits, 8)
    fractals = Fractals(tuple(like.shape), like.itemsize, 8 * BLOCK_BYTES // bits)
    data = torch.empty(fractals.nbytes, dtype=torch.uint8, device=device)
    storage = (data.zero_() if zeroed else data).untyped_storage()
    memory.backing_of(storage).fractals = fractals
    return memory.device_view(storage, like)


def npu_format_cast(
    tensor: torch.Tensor, acl_format: int, customize_dtype: torch.dtype | int | None = None
) -> torch.Tensor:
    """The same values stored in another format: 2 for ND, 29 for FRACTAL_NZ."""
    require_npu(tensor, "npu_format_cast")
    wanted, is_nz = Format(acl_format), fractals_of(tensor) is not None
    if is_nz == (wanted is Format.FRACTAL_NZ):
        return tensor if is_nz else _named(tensor, wanted)
    like = torch.empty(tensor.shape, dtype=tensor.dtype, device=memory.META)
    if not is_nz:
        partner = None if customize_dtype is None else number_of(customize_dtype)
        return _in_fractals(like, tensor.device, zeroed=True, partner=partner).copy_(tensor)
    if not tensor.is_contiguous():
        raise RuntimeError(
            "npu_format_cast does not support a non-contiguous tensor in FRACTAL_NZ. "
            "Cast the whole tensor first, and transpose or slice the result."
        )
    return _named(memory.empty_as(like, memory.card_of(tensor.device)).copy_(tensor), wanted)


def get_npu_format(tensor: torch.Tensor) -> Format:
    """The format of a tensor's storage. A row-major one is ND (2) until it is cast to another."""
    require_npu(tensor, "get_npu_format")
    backing = memory.backing_of(tensor.untyped_storage())
    return Format.FRACTAL_NZ if backing.fractals else Format(backing.format)
