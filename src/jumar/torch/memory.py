"""Tensors over the device's allocations. An npu tensor and a CPU tensor can stand for the same bytes."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import torch

from jumar.device import copies, memory, streams
from jumar.device.copies import Place
from jumar.device.memory import Allocation
from jumar.device.sites import Site
from jumar.device.streams import CARD_COUNT, CARDS, Card, Stream

if TYPE_CHECKING:
    from jumar.torch.formats import Fractals

CPU, META = torch.device("cpu"), torch.device("meta")
CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_storage_at: Callable[[int, torch.device, int], torch.UntypedStorage]
_storage_at = torch._C._construct_storage_from_data_pointer  # type: ignore[assignment]
_set_storage = torch.ops.aten.set_.source_Storage_storage_offset.redispatch
_view_dtype = torch.ops.aten.view.dtype.redispatch
_DLPACK_DEVICE_OFFSET = 8  # DLTensor: a data pointer, then the device's type and index
_DLPACK_OUTSIDE_DEVICE = 12


def card_of(device: torch.device) -> Card:
    if device.index is None:
        return streams.current_card()
    if device.index >= CARD_COUNT:
        raise RuntimeError(f"There is no {device}: the cards are npu:0 to npu:{CARD_COUNT - 1}.")
    return CARDS[device.index]


@functools.cache
def device_of(card: Card) -> torch.device:
    return torch.device("npu", card.index)


class Backing:
    """The bytes of a storage. It keeps them valid, but does not keep the storage, or its allocation, live."""

    fractals: Fractals | None = None  # None: row-major
    # A CPU tensor over the bytes, for reading only: an op that writes it could move its storage.
    result: torch.Tensor | None = None

    def __init__(self, allocation: Allocation, size: int, start: int = 0) -> None:
        self.allocation = allocation
        self.start = start
        self.size = size

    @functools.cached_property
    def host_storage(self) -> torch.UntypedStorage:
        """It cannot be resized, so the bytes never move."""
        return _storage_at(self.allocation.address + self.start, CPU, self.size)


def backing_of(storage: torch.UntypedStorage) -> Backing:
    # torch keeps a storage's attributes for as long as any tensor uses the storage.
    attributes = storage.__dict__
    if "_jumar_backing" not in attributes:  # torch made it: a slice of one of ours, or an empty one
        address, size = storage.data_ptr(), storage.nbytes()
        allocation = memory.find(address) or Allocation(None, address, size, card_of(storage.device), None, 0)
        attributes["_jumar_backing"] = Backing(allocation, size, address - allocation.address)
    backing: Backing = attributes["_jumar_backing"]
    return backing


def storage_over(backing: Backing) -> torch.UntypedStorage:
    """The storage whose death frees the allocation."""
    allocation = backing.allocation
    device = device_of(allocation.card) if allocation.card else CPU
    storage = _storage_at(allocation.address, device, allocation.size)
    storage.__dict__.update(_jumar_backing=backing, _jumar_lease=memory.Lease(allocation))
    return storage


def new_storage(size: int, card: Card) -> torch.UntypedStorage:
    """It is unwritten, and belongs to the card's current stream."""
    try:
        allocation = memory.allocate(size, card, streams.current.streams[card.index])
    except MemoryError as error:
        raise torch.OutOfMemoryError(f"NPU out of memory. {error}") from None
    return storage_over(Backing(allocation, size))


def adopt(result: torch.Tensor, stream: Stream, site: Site) -> Backing:
    """Moves the storage of a CPU tensor that nothing else uses to the device."""
    storage = result.untyped_storage()
    size = storage.nbytes()
    backing = Backing(memory.adopt(storage, storage.data_ptr(), size, stream.card, stream, site), size)
    backing.result = result
    return backing


@functools.cache
def _seed_tensor(index: int) -> torch.Tensor:
    """A few bytes on npu:`index`. torch makes such a tensor only from a DLPack capsule that says so."""
    capsule = torch.utils.dlpack.to_dlpack(torch.zeros(16, dtype=torch.uint8, device=CPU))
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    (ctypes.c_int32 * 2).from_address(address + _DLPACK_DEVICE_OFFSET)[:] = [_DLPACK_OUTSIDE_DEVICE, index]
    with torch.inference_mode(False):
        return torch.utils.dlpack.from_dlpack(capsule)


def point_at(tensor: torch.Tensor, storage: torch.UntypedStorage, like: torch.Tensor) -> torch.Tensor:
    """Make `tensor` a view of `storage` with the offset, shape and strides of `like`."""
    _set_storage(CPU_KEYS, tensor, storage, like.storage_offset(), like.shape, like.stride())
    if like.is_conj() or like.is_neg():
        torch._C._set_conj(tensor, like.is_conj())
        torch._C._set_neg(tensor, like.is_neg())
    return tensor


def device_view(storage: torch.UntypedStorage, like: torch.Tensor) -> torch.Tensor:
    """A new npu tensor over a device storage, with the type and geometry of `like`."""
    index = storage.device.index
    if index == 0:
        tensor = torch._C._acc.create_empty_tensor((0,), like.dtype)
    else:
        tensor = _view_dtype(CPU_KEYS, _seed_tensor(index), like.dtype)
    return point_at(tensor, storage, like)


def empty_as(like: torch.Tensor, card: Card) -> torch.Tensor:
    """An unwritten tensor with the type and geometry of a meta tensor."""
    return device_view(new_storage(like.untyped_storage().nbytes(), card), like)


def empty(factory: Callable[..., torch.Tensor], *sizes: Sequence[int], **options: object) -> torch.Tensor:
    """`factory` is aten's `empty` or `empty_strided`."""
    device = options["device"]
    assert isinstance(device, torch.device)
    return empty_as(factory(*sizes, **{**options, "device": META, "pin_memory": None}), card_of(device))


def resize(
    tensor: torch.Tensor, size: Sequence[int], memory_format: torch.memory_format | None = None
) -> torch.Tensor:
    """`Tensor.resize_`. A tensor that outgrows its storage gets a new one, with the old bytes first."""
    if tuple(size) == tensor.shape and memory_format is None:
        return tensor
    layout = torch.empty(size, dtype=tensor.dtype, device=META, memory_format=memory_format)
    needed = (tensor.storage_offset() + layout.numel()) * tensor.element_size()
    storage, card = tensor.untyped_storage(), card_of(tensor.device)
    if needed > storage.nbytes():
        old, storage = backing_of(storage), new_storage(needed, card)
        if old.size:
            target, source = Place(backing_of(storage).allocation, 0), Place(old.allocation, old.start)
            copies.copy("resize_", streams.current.streams[card.index], target, source, old.size)
    return _set_storage(CPU_KEYS, tensor, storage, tensor.storage_offset(), size, layout.stride())


def clear(tensor: torch.Tensor) -> torch.Tensor:
    """`Tensor.set_()` with no arguments."""
    return _set_storage(CPU_KEYS, tensor, new_storage(0, card_of(tensor.device)), 0, (0,), (1,))
