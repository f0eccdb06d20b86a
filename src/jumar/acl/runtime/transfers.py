"""The runtime functions that allocate, copy and fill memory."""

from __future__ import annotations

from functools import partial

from jumar.acl.abi.status import AclError, Status
from jumar.acl.runtime import memory
from jumar.acl.runtime.library import current_context, find_stream, rt
from jumar.device import copies, host_access
from jumar.device import memory as allocator
from jumar.device.copies import Place
from jumar.device.memory import Allocation
from jumar.device.pages import CAPACITY
from jumar.device.streams import Card

# Whether (destination, source) are on the device, by aclrtMemcpyKind; None leaves it to the address.
_SIDES = {0: (False, False), 1: (True, False), 2: (False, True), 3: (True, True), 4: (None, None)}
_SIDES[5] = _SIDES[1]  # to the device, through a buffer
_COPY = "void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind"
_FILL = "void* devPtr, size_t maxCount, int32_t value, size_t count"


def _allocate(size: int, card: Card | None) -> int:
    if size == 0:
        raise AclError("size is 0. Allocate at least one byte; an empty tensor needs no address.")
    try:
        block = allocator.allocate_fenced(size, card) if card else allocator.allocate_pinned(size)
    except MemoryError as error:
        raise AclError(str(error), Status.ACL_ERROR_BAD_ALLOC) from None
    host_access.watch()
    memory.owned[block.pointer] = block
    return block.pointer


@rt("aclError aclrtMalloc(out void** devPtr, size_t size, aclrtMemMallocPolicy policy)")
def malloc(size: int, policy: int = 0) -> int:
    return _allocate(size, current_context().card)


rt("aclError aclrtMallocAlign32(out void** devPtr, size_t size, aclrtMemMallocPolicy policy)")(malloc.body)


@rt("aclError aclrtMallocHost(out void** hostPtr, size_t size)")
def malloc_host(size: int) -> int:
    return _allocate(size, None)


def release(block: Allocation) -> None:
    del memory.owned[block.pointer]
    allocator.free(block, quarantine=True)


def _free(on_device: bool, name: str, address: int) -> None:
    block = memory.whole(address, on_device, name)
    for access in block.history.pending(None, 0, block.size):
        raise AclError(
            f"{access.work.name} is queued and still needs {block}. Call aclrtSynchronizeStream first."
        )
    release(block)


free = rt("aclError aclrtFree(void* devPtr)")(partial(_free, True, "devPtr"))
free_host = rt("aclError aclrtFreeHost(void* hostPtr)")(partial(_free, False, "hostPtr"))


@rt("aclError aclrtGetMemInfo(aclrtMemAttr attr, out size_t* free, out size_t* total)")
def get_mem_info(attribute: int) -> tuple[int, int]:
    return max(CAPACITY - current_context().card.bytes_in_use, 0), CAPACITY


def _place(address: int, size: int, on_device: bool | None, name: str, writes: bool = True) -> Place:
    if on_device or (on_device is None and memory.is_on_device(address)):
        return Place(*memory.on_device(address, size, name))
    return memory.on_host(address, size, name, writes)


def _copy(dst: int, limit: int, src: int, count: int, kind: int, stream: int | None = None) -> None:
    if kind not in _SIDES:
        raise AclError(f"kind is {kind}, which is no aclrtMemcpyKind.")
    if count > limit:
        raise AclError(f"count ({count}) is more than destMax ({limit}).")
    if count:
        to_device, from_device = _SIDES[kind]
        places = _place(dst, count, to_device, "dst"), _place(src, count, from_device, "src", writes=False)
        if stream is None:
            copies.copy("aclrtMemcpy", None, *places, count)
        else:
            copies.copy("aclrtMemcpyAsync", find_stream(stream), *places, count)


def _fill(address: int, limit: int, value: int, count: int, stream: int | None = None) -> None:
    if count > limit:
        raise AclError(f"count ({count}) is more than maxCount ({limit}).")
    if count:
        # Pinned memory may be filled too, but no other host memory.
        place = _place(address, count, None if allocator.find(address) else True, "devPtr")
        if stream is None:
            copies.fill("aclrtMemset", None, place, value & 0xFF, count)
        else:
            copies.fill("aclrtMemsetAsync", find_stream(stream), place, value & 0xFF, count)


memcpy = rt(f"aclError aclrtMemcpy({_COPY})")(_copy)
memcpy_async = rt(f"aclError aclrtMemcpyAsync({_COPY}, aclrtStream stream)")(_copy)
memset = rt(f"aclError aclrtMemset({_FILL})")(_fill)
memset_async = rt(f"aclError aclrtMemsetAsync({_FILL}, aclrtStream stream)")(_fill)
