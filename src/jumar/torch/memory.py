"""Tensors over the device's allocations. An npu tensor and a CPU tensor can stand for the same bytes."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from jumar.device import copies, footprints, memory, streams
from jumar.device.copies import Place
from jumar.device.memory import Allocation
from jumar.device.sites import Site
from jumar.device.streams import CARD_COUNT, CARDS, Card, Stream
from jumar.ir.outcome import Footprint

if TYPE_CHECKING:
    from jumar.torch.formats import Fractals

CPU, META = torch.device("cpu"), torch.device("meta")
CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
Geometry = tuple[Any, tuple[int, ...], tuple[int, ...], torch.dtype]  # offset, shape, strides, type
StandIn = tuple[Geometry, torch.Tensor, Footprint]  # a CPU tensor over some of a storage's bytes

_EMPTY = torch.empty(0, device=CPU)
_storage_at: Callable[[int, torch.device, int], torch.UntypedStorage]
_storage_at = torch._C._construct_storage_from_data_pointer  # type: ignore[assignment]
_set_storage = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed
_create_tensor = torch._C._acc.create_empty_tensor
_view_dtype = torch.ops.aten.view.dtype.redispatch
_CAN_SWAP = hasattr(torch.UntypedStorage, "_swap_data_ptr_")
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
    latest: StandIn | None = None  # the next op mostly wants the same
    format = 2  # if row-major: torch_npu's number for what it is called

    def __init__(self, allocation: Allocation, size: int, start: int = 0) -> None:
        self.allocation = allocation
        self.start = start
        self.size = size

    @functools.cached_property
    def host_storage(self) -> torch.UntypedStorage:
        """It cannot be resized, so the bytes never move."""
        return _storage_at(self.allocation.address + self.start, CPU, self.size)

    def stand_in(self, geometry: Geometry) -> StandIn:
        """For an op that does not resize it, which could move the bytes."""
        latest = self.latest
        if latest is None or latest[0] != geometry:
            offset, shape, strides, dtype = geometry
            if latest and latest[0][3] is dtype:
                host = latest[1].as_strided(shape, strides, offset)
            else:
                host = host_view(self.host_storage, geometry)
            latest = self.latest = geometry, host, footprints.of_view(offset, shape, strides, dtype.itemsize)
        return latest


def host_view(storage: torch.UntypedStorage, geometry: Geometry) -> torch.Tensor:
    return _EMPTY.new_empty(0, dtype=geometry[3]).set_(storage, *geometry[:3])


def backing_of(storage: torch.UntypedStorage) -> Backing:
    # torch keeps a storage's attributes for as long as any tensor uses the storage.
    attributes = storage.__dict__
    if "_jumar_backing" not in attributes:  # torch made it: a slice of one of ours, or an empty one
        address, size = storage.data_ptr(), storage.nbytes()
        allocation = memory.find(address) or Allocation(None, address, size, card_of(storage.device), None, 0)
        attributes["_jumar_backing"] = Backing(allocation, size, address - allocation.address)
    backing: Backing = attributes["_jumar_backing"]
    if backing.allocation.due:
        backing.allocation.settle_poison()
    return backing


def storage_over(backing: Backing) -> torch.UntypedStorage:
    """The storage whose death frees the allocation."""
    allocation = backing.allocation
    device = device_of(allocation.card) if allocation.card else CPU
    storage = _storage_at(allocation.address, device, allocation.size)
    storage.__dict__ = {"_jumar_backing": backing, "_jumar_lease": memory.Lease(allocation)}
    return storage


def borrowed_storage(backing: Backing) -> torch.UntypedStorage:
    """One that keeps the bytes valid, but not the allocation live."""
    assert backing.allocation.card
    address, device = backing.allocation.address + backing.start, device_of(backing.allocation.card)
    storage = _storage_at(address, device, backing.size)
    storage.__dict__.update(_jumar_backing=backing)
    return storage


def new_storage(size: int, card: Card, may_wait: bool = False) -> torch.UntypedStorage:
    """It is unwritten, and belongs to the card's current stream."""
    try:
        allocation = memory.allocate(size, card, streams.current.streams[card.index], may_wait)
    except MemoryError as error:
        raise torch.OutOfMemoryError(f"NPU out of memory. {error}") from None
    return storage_over(Backing(allocation, size))


def adopt(result: torch.Tensor, stream: Stream, site: Site, taken: Sequence[int] = ()) -> Backing:
    """Moves a CPU kernel's result to the device, or a copy of it if its storage's address is `taken`."""
    if result.layout is not torch.strided or result.is_quantized:
        raise NotImplementedError("Jumar's npu device holds only dense tensors: use .cpu() first")
    storage = result.untyped_storage()
    # Autograd's all-zero tensors have no bytes until they are cloned.
    if result._is_zerotensor() or (address := storage.data_ptr()) in taken or result.is_conj():
        return adopt(result.clone(), stream, site)
    size = storage.nbytes()
    backing = Backing(memory.adopt(storage, address, size, stream.card, stream, site), size)
    offset, shape, strides, dtype = result.storage_offset(), result.shape, result.stride(), result.dtype
    footprint = footprints.of_view(offset, shape, strides, dtype.itemsize)
    backing.latest = (offset, shape, strides, dtype), result, footprint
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
    return point_at(_blank(storage.device.index, like.dtype), storage, like)


def _blank(index: int, dtype: torch.dtype) -> torch.Tensor:
    return _view_dtype(CPU_KEYS, _seed_tensor(index), dtype) if index else _create_tensor((1,), dtype)


def tensor_over(backing: Backing, card: Card, geometry: Geometry) -> torch.Tensor:
    """The tensor that owns a new allocation."""
    offset, shape, strides, dtype = geometry
    tensor = _blank(card.index, dtype) if card.index else _create_tensor(shape, dtype)
    storage = storage_over(backing)
    if _CAN_SWAP and not card.index and not offset and tensor.stride() == strides:
        _swap(tensor.untyped_storage(), storage)  # several times as fast as `set_`
    else:
        _set_storage(CPU_KEYS, tensor, storage, offset, shape, strides)
    return tensor


def _swap(storage: Any, other: Any) -> None:
    storage._swap_data_ptr_(other)
    storage.__dict__, other.__dict__ = other.__dict__, storage.__dict__


def empty_as(like: torch.Tensor, card: Card, may_wait: bool = False) -> torch.Tensor:
    """An unwritten tensor with the type and geometry of a meta tensor."""
    return device_view(new_storage(like.untyped_storage().nbytes(), card, may_wait), like)


def empty(factory: Callable[..., torch.Tensor], *sizes: Sequence[int], **options: object) -> torch.Tensor:
    """`factory` is aten's `empty` or `empty_strided`."""
    device = options["device"]
    assert isinstance(device, torch.device)
    like = factory(*sizes, **{**options, "device": META, "pin_memory": None})
    return empty_as(like, card_of(device), may_wait=True)


def resize(
    tensor: torch.Tensor, size: Sequence[int], memory_format: torch.memory_format | None = None
) -> torch.Tensor:
    """`Tensor.resize_`. A tensor that outgrows its storage gets a new one, with the old bytes first."""
    if tuple(size) == tensor.shape and memory_format is None:
        return tensor
    layout = torch.empty(size, dtype=tensor.dtype, device=META, memory_format=memory_format)
    needed = (int(tensor.storage_offset()) + layout.numel()) * tensor.element_size()
    storage, card = tensor.untyped_storage(), card_of(tensor.device)
    if needed > storage.nbytes():
        old, storage = backing_of(storage), new_storage(needed, card)
        _copy_start(backing_of(storage), old, card)
    return _set_storage(CPU_KEYS, tensor, storage, tensor.storage_offset(), size, layout.stride())


def resize_storage(storage: Any, size: int) -> torch.UntypedStorage:
    """`UntypedStorage.resize_`: all its tensors move to a new block, with the old bytes first."""
    if storage.device.type != "npu":
        return torch._C.StorageBase.resize_(storage, size)  # type: ignore[attr-defined, no-any-return]
    if not _CAN_SWAP:
        raise NotImplementedError(f"Jumar cannot resize an npu storage in torch {torch.__version__}.")
    card = card_of(storage.device)
    new = new_storage(size, card)
    _copy_start(backing_of(new), backing_of(storage), card)
    emptied: Any = new_storage(0, card)
    for other in emptied, new:  # torch swaps storages of different sizes only if one is empty
        _swap(storage, other)
    return storage  # type: ignore[no-any-return]


def _copy_start(new: Backing, old: Backing, card: Card) -> None:
    if size := min(new.size, old.size):
        target, source = Place(new.allocation, 0), Place(old.allocation, old.start)
        copies.copy("resize_", streams.current.streams[card.index], target, source, size)


def clear(tensor: torch.Tensor) -> torch.Tensor:
    """`Tensor.set_()` with no arguments."""
    return _set_storage(CPU_KEYS, tensor, new_storage(0, card_of(tensor.device)), 0, (0,), (1,))
