"""The device, its memory, descriptors, streams and events as Python objects."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import replace
from math import prod
from typing import Any, ClassVar, TypeVar

import numpy as np

from jumar.acl.abi import handles
from jumar.acl.abi.enums import C_ENUMS, DataType, Format
from jumar.acl.abi.status import AclError
from jumar.acl.abi.table import Function, lock
from jumar.acl.descriptors import tensors, views
from jumar.acl.descriptors.tensors import Dims
from jumar.acl.python.pyacl import call
from jumar.acl.runtime import events, library, transfers
from jumar.acl.runtime.memory import owned, whole
from jumar.device import streams, work
from jumar.device.streams import CARDS
from jumar.device.views import of_array

_HOST_TO_DEVICE = C_ENUMS["aclrtMemcpyKind"]["ACL_MEMCPY_HOST_TO_DEVICE"]

Self = TypeVar("Self", bound="Owner")

# What the innermost `with Device():` of this thread has to close.
_opened: ContextVar[weakref.WeakSet[Owner] | None] = ContextVar("jumar_acl_opened", default=None)


class Owner:
    """Owns a handle, until `close()`, the end of its `with` block or its Device's, or garbage collection."""

    _destroy: ClassVar[Function]
    # The collector may run in the middle of any call, so it only notes what to release.
    _dropped: ClassVar[deque[tuple[Function, int]]] = deque()

    def _own(self, handle: int) -> None:
        self.handle = handle
        self._finalizer = weakref.finalize(self, Owner._dropped.append, (self._destroy, handle))
        if (opened := _opened.get()) is not None:
            opened.add(self)
        with lock:
            _release_dropped()

    def close(self) -> None:
        """Release it, unless that has happened already, here or through its handle."""
        if self._finalizer.alive and _exists(self.handle):
            self._destroy(self.handle)
        self._finalizer.detach()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _exists(handle: int) -> bool:
    return handle in owned or handle in handles.live


def _release_dropped() -> None:
    for _ in range(len(Owner._dropped)):
        destroy, handle = Owner._dropped.popleft()
        block = owned.get(handle)
        if block and block.history.is_pending_for(None):
            Owner._dropped.append((destroy, handle))
        elif _exists(handle):
            destroy(handle)


class Device:
    """`with Device():` initialises the library if need be, and at its end closes what was opened inside."""

    # The blocks that are open, in any thread, if one of them initialised the library.
    _keeping_initialized: ClassVar[set[Device]] = set()

    def __init__(self, index: int = 0) -> None:
        self.index = index

    def __enter__(self) -> Device:
        with lock, ExitStack() as scope:
            scope.enter_context(library.context_kept())
            call(library.set_device, self.index)
            if not library.library.initialized:
                library.init()
                Device._keeping_initialized.add(self)
            elif Device._keeping_initialized:
                Device._keeping_initialized.add(self)
            self._scope = scope.pop_all()
        self._token = _opened.set(weakref.WeakSet())
        return self

    def __exit__(self, *exception: object) -> None:
        owners = list(_opened.get() or ())
        _opened.reset(self._token)
        with lock, self._scope:
            self.synchronize()
            for owner in owners:
                owner.close()
            _release_dropped()
            library.reset_device(self.index)
            is_last = Device._keeping_initialized == {self}
            Device._keeping_initialized.discard(self)
            if is_last:
                library.finalize()

    def synchronize(self) -> None:
        CARDS[self.index].synchronize()


class Stream(Owner):
    _destroy = replace(library.destroy_stream, body=library.end_stream)  # whichever context is current

    def __init__(self) -> None:
        self._own(library.create_stream())

    @property
    def device_stream(self) -> streams.Stream:
        """What a kernel launch queues on."""
        with lock:
            return library.find_stream(self.handle)

    def synchronize(self) -> None:
        library.synchronize_stream(self.handle)

    def wait(self, event: Event) -> None:
        events.stream_wait_event(self.handle, event.handle)


class Event(Owner):
    _destroy = events.destroy_event

    def __init__(self) -> None:
        self._own(events.create_event())

    def record(self, stream: Stream) -> None:
        events.record_event(self.handle, stream.handle)

    def synchronize(self) -> None:
        events.synchronize_event(self.handle)

    def milliseconds_since(self, start: Event) -> float:
        """Waits for both."""
        start.synchronize()
        self.synchronize()
        return events.event_elapsed_time(start.handle, self.handle)


class Buffer(Owner):
    """Device memory from aclrtMalloc."""

    _destroy = transfers.free

    def __init__(self, size: int) -> None:
        self._own(call(transfers.malloc, size, 0))
        self.size = size

    @property
    def address(self) -> int:
        return self.handle

    def numpy(self, dtype: Any = np.uint8) -> views.Array:
        """The memory itself, as a flat array."""
        with lock:
            block = whole(self.address, True, "The buffer")
            array = block.array()[: self.size].view(DataType.of(dtype).numpy)
            work.show_to_host(of_array(block, array), "Buffer.numpy", is_tensor=False)
            return array


class Tensor(Owner):
    """An aclTensor. Without `memory` (a Buffer or a device address) it allocates its own.

    `strides` default to row-major, and `storage_shape` to just what the view reaches.
    """

    _destroy = tensors.destroy_tensor

    def __init__(
        self,
        shape: Sequence[int],
        dtype: Any,
        memory: Buffer | int | None = None,
        *,
        strides: Sequence[int] | None = None,
        offset: int = 0,
        format: Format = Format.ND,
        storage_shape: Sequence[int] | None = None,
    ) -> None:
        description = _description(shape, dtype, strides, offset, format, storage_shape)
        self._own(call(tensors.create_tensor, *description, _address(memory)))
        if memory is None:
            memory = Buffer(max(-(-prod(self.storage_shape) * self.dtype.bits // 8), 1))
            tensors.set_raw_tensor_addr(self.handle, memory.address)
        self.memory = memory

    @classmethod
    def from_numpy(cls, array: Any) -> Tensor:
        """A new device tensor with a copy of the array."""
        array = np.asarray(array)
        tensor = cls(array.shape, array.dtype)
        source = np.ascontiguousarray(array, tensor.dtype.numpy)
        transfers.memcpy(tensor.address, source.nbytes, source.ctypes.data, source.nbytes, _HOST_TO_DEVICE)
        return tensor

    def init(
        self,
        shape: Sequence[int],
        dtype: Any,
        memory: Buffer | int | None = None,
        *,
        strides: Sequence[int] | None = None,
        offset: int = 0,
        format: Format = Format.ND,
        storage_shape: Sequence[int] | None = None,
    ) -> None:
        """aclInitTensor: describe something else with this descriptor. Without `memory` it keeps its own."""
        description = _description(shape, dtype, strides, offset, format, storage_shape)
        call(tensors.init_tensor, self.handle, *description, _address(memory))
        self.memory = memory or self.memory

    @property
    def shape(self) -> Dims:
        return tensors.get_view_shape(self.handle)

    @property
    def dtype(self) -> DataType:
        return tensors.get_data_type(self.handle)

    @property
    def strides(self) -> Dims:
        return tensors.get_view_strides(self.handle)

    @property
    def offset(self) -> int:
        return tensors.get_view_offset(self.handle)

    @property
    def format(self) -> Format:
        return tensors.get_format(self.handle)

    @property
    def storage_shape(self) -> Dims:
        return tensors.get_storage_shape(self.handle)

    @property
    def address(self) -> int:
        return tensors.get_raw_tensor_addr(self.handle)

    def numpy(self) -> views.Array:
        """The elements in place, with no copy. The array stays valid after the memory is freed."""
        with lock:
            descriptor = handles.find(self.handle, tensors.Descriptor, "The tensor")
            info = views.describe("the tensor", descriptor.fields)
            if info.format.private:
                raise AclError(f"A tensor in {info.format.c_name} has no strided view. Use Buffer.numpy().")
            array, view = views.view(info, descriptor.address)
            if view:
                work.show_to_host(view, "Tensor.numpy", is_tensor=True)
            return array

    def torch(self) -> Any:
        """The elements in place, as a CPU tensor."""
        import torch

        array = self.numpy()
        if array.dtype.isbuiltin == 1:
            return torch.from_numpy(array)
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def _address(memory: Buffer | int | None) -> int | None:
    return memory.address if isinstance(memory, Buffer) else memory


def _description(
    shape: Sequence[int],
    dtype: Any,
    strides: Sequence[int] | None,
    offset: int,
    format: Format,
    storage: Sequence[int] | None,
) -> tuple[Any, ...]:
    if storage is None and (strides is not None or offset):
        steps = tensors.row_major(tuple(shape)) if strides is None else strides
        storage = [max(offset + 1 + sum((n - 1) * step for n, step in zip(shape, steps, strict=False)), 0)]
    return shape, DataType.of(dtype), strides, offset, format, shape if storage is None else storage
