"""The runtime functions that allocate, copy and fill memory."""

from __future__ import annotations

import ctypes
from functools import partial

from jumar.acl.abi.status import AclError
from jumar.acl.runtime import streams
from jumar.acl.runtime.library import current_context, find_stream, rt
from jumar.acl.runtime.memory import CAPACITY, Span, heap
from jumar.acl.runtime.streams import Use

# Whether (destination, source) are on the device, by aclrtMemcpyKind; None leaves it to the address.
_SIDES = {0: (False, False), 1: (True, False), 2: (False, True), 3: (True, True), 4: (None, None)}
_SIDES[5] = _SIDES[1]  # to the device, through a buffer
_COPY = "void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind"
_FILL = "void* devPtr, size_t maxCount, int32_t value, size_t count"


@rt("aclError aclrtMalloc(out void** devPtr, size_t size, aclrtMemMallocPolicy policy)")
def malloc(size: int, policy: int = 0) -> int:
    current_context()
    return heap.allocate(size, on_device=True)


rt("aclError aclrtMallocAlign32(out void** devPtr, size_t size, aclrtMemMallocPolicy policy)")(malloc.body)


@rt("aclError aclrtMallocHost(out void** hostPtr, size_t size)")
def malloc_host(size: int) -> int:
    return heap.allocate(size, on_device=False)


def _free(on_device: bool, name: str, address: int) -> None:
    block = heap.whole(address, on_device, name)
    streams.require_idle(block)
    heap.free(block)


free = rt("aclError aclrtFree(void* devPtr)")(partial(_free, True, "devPtr"))
free_host = rt("aclError aclrtFreeHost(void* hostPtr)")(partial(_free, False, "hostPtr"))


@rt("aclError aclrtGetMemInfo(aclrtMemAttr attr, out size_t* free, out size_t* total)")
def get_mem_info(attribute: int) -> tuple[int, int]:
    used = sum(block.size for block in heap.live() if block.on_device)
    return max(CAPACITY - used, 0), CAPACITY


def _span(address: int, size: int, on_device: bool | None, name: str, writes: bool = True) -> Span | None:
    if on_device is None:
        on_device = heap.device_block(address) is not None
    return heap.device_span(address, size, name) if on_device else heap.host_span(address, size, name, writes)


def _order(name: str, stream: int | None, written: Span | None, read: Span | None = None) -> None:
    """Place a transfer on its stream, or, without one, on the host."""
    uses = [Use(span, writes) for span, writes in ((written, True), (read, False)) if span]
    if stream is None:
        streams.warn_of_races(
            name, uses, {}, f"{name} waits for no stream: call aclrtSynchronizeStream first."
        )
    else:
        find_stream(stream).enqueue(f"{name}Async", uses)


def _copy(dst: int, limit: int, src: int, count: int, kind: int, stream: int | None = None) -> None:
    if kind not in _SIDES:
        raise AclError(f"kind is {kind}, which is no aclrtMemcpyKind.")
    if count > limit:
        raise AclError(f"count ({count}) is more than destMax ({limit}).")
    if count:
        to_device, from_device = _SIDES[kind]
        spans = _span(dst, count, to_device, "dst"), _span(src, count, from_device, "src", writes=False)
        _order("aclrtMemcpy", stream, *spans)
        ctypes.memmove(dst, src, count)


def _fill(address: int, limit: int, value: int, count: int, stream: int | None = None) -> None:
    if count > limit:
        raise AclError(f"count ({count}) is more than maxCount ({limit}).")
    if count:
        # aclrtMallocHost's memory may be filled too, but no other host memory.
        _order("aclrtMemset", stream, _span(address, count, None if heap.around(address) else True, "devPtr"))
        ctypes.memset(address, value & 0xFF, count)


memcpy = rt(f"aclError aclrtMemcpy({_COPY})")(_copy)
memcpy_async = rt(f"aclError aclrtMemcpyAsync({_COPY}, aclrtStream stream)")(_copy)
memset = rt(f"aclError aclrtMemset({_FILL})")(_fill)
memset_async = rt(f"aclError aclrtMemsetAsync({_FILL}, aclrtStream stream)")(_fill)
