"""The runtime functions that allocate, copy and fill memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from jumar.acl.abi import notices
from jumar.acl.abi.enums import C_ENUMS
from jumar.acl.abi.status import AclError, Fault, Status
from jumar.acl.runtime import memory
from jumar.acl.runtime.library import current_context, find_stream, library, rt
from jumar.device import copies, host_access, sites, streams
from jumar.device import memory as allocator
from jumar.device.copies import Place
from jumar.device.history import Work
from jumar.device.memory import Allocation
from jumar.device.pages import CAPACITY
from jumar.device.streams import Card
from jumar.ir.outcome import Footprint

# Whether (destination, source) are on the device, by aclrtMemcpyKind; None is either.
_SIDES = {0: (False, False), 1: (True, False), 2: (False, True), 3: (True, True), 4: (None, None)}
_SIDES |= {5: _SIDES[1], 6: _SIDES[3], 7: _SIDES[3]}  # through a buffer; within a card; between cards
_KINDS = list(C_ENUMS["aclrtMemcpyKind"])
_COPY = "void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind"
_FILL = "void* devPtr, size_t maxCount, int32_t value, size_t count"


@contextmanager
def allocating(size: int) -> Iterator[None]:
    if size == 0:
        raise AclError("size is 0. Allocate at least one byte; an empty tensor needs no address.")
    try:
        yield
    except MemoryError as error:
        raise AclError(str(error), Status.ACL_ERROR_BAD_ALLOC) from None
    host_access.watch()


def _allocate(size: int, card: Card | None) -> int:
    slack = -size % memory.GRAIN if card else 0
    with allocating(size):
        block = allocator.allocate_fenced(size + slack, card) if card else allocator.allocate_pinned(size)
    block.slack = slack
    memory.owned[block.pointer] = block
    return block.pointer


@rt("aclError aclrtMalloc(out void** devPtr, size_t size, aclrtMemMallocPolicy policy)")
def malloc(size: int, policy: int = 0) -> int:
    return _allocate(size, current_context().card)


rt("aclError aclrtMallocAlign32(out void** devPtr, size_t size, aclrtMemMallocPolicy policy)")(malloc.body)


@rt("aclError aclrtMallocHost(out void** hostPtr, size_t size)")
def malloc_host(size: int) -> int:
    current_context()
    return _allocate(size, None)


def release(block: Allocation) -> None:
    del memory.owned[block.pointer]
    allocator.free(block, quarantine=True)


def check_unused(block: Allocation, low: int, high: int) -> None:
    """A card gives memory up at once, and reports success, whatever is queued."""
    if rivals := block.history.rivals(None, Footprint(low, high), True):
        from jumar.device import races

        races.report_free(Work(sites.call.function, sites.here(), None, 0), block, rivals)


def _free(on_device: bool, name: str, address: int) -> None:
    block = memory.whole(address, on_device, name)
    check_unused(block, 0, block.size)
    release(block)


free = rt("aclError aclrtFree(void* devPtr)")(partial(_free, True, "devPtr"))
free_host = rt("aclError aclrtFreeHost(void* hostPtr)")(partial(_free, False, "hostPtr"))


@rt("aclError aclrtGetMemInfo(aclrtMemAttr attr, out size_t* free, out size_t* total)")
def get_mem_info(attribute: int) -> tuple[int, int]:
    return max(CAPACITY - current_context().card.bytes_in_use, 0), CAPACITY


def _place(address: int, size: int, name: str, on_device: bool | None = None, writes: bool = True) -> Place:
    if memory.is_on_device(address, if_both=on_device is not False):
        return Place(*memory.on_device(address, size, name))
    return memory.on_host(address, size, name, writes)


def _check_count(count: int, limit: int, name: str) -> None:
    if count > limit:
        raise AclError(f"count ({count}) is more than {name} ({limit}).", Status.ACL_ERROR_RT_PARAM_INVALID)


def _check_kind(kind: int, target: Place, source: Place, is_async: bool) -> None:
    sides = target.is_on_device, source.is_on_device
    if is_async and not any(sides):
        raise AclError(
            "dst and src are both host memory, and a stream cannot copy that. Use aclrtMemcpy.",
            Status.ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
        )
    if _SIDES[kind] not in (sides, (None, None)):
        right = next(_KINDS[number] for number, each in _SIDES.items() if each == sides)
        message = f"kind is {_KINDS[kind]}, but dst and src make this copy {right}."
        # A stream cannot look up the program's own memory, and takes it for whatever kind says.
        if is_async and not (target.allocation and source.allocation) and not all(_SIDES[kind]):
            raise AclError(message, Status.ACL_ERROR_RT_PARAM_INVALID)
        notices.warn(message, "The addresses decide, as on a card. Check their order, and correct kind.")


def _check_peers(target: Place, source: Place) -> None:
    """torch opens the way between its own cards."""
    to, origin = (place.allocation and place.allocation.card for place in (target, source))
    if to and origin and to is not origin and not streams.framework.sets_cards:
        if not {(origin, to), (to, origin)} & library.peers:
            raise Fault(
                f"dst is on device {to.index} and src on device {origin.index}, with no peer access.",
                "Call aclrtDeviceEnablePeerAccess first.",
                passes=False,
            )


def _copy(dst: int, limit: int, src: int, count: int, kind: int, stream: int | None = None) -> None:
    if not count:
        return
    if kind not in _SIDES:
        raise AclError(f"kind is {kind}, which is no aclrtMemcpyKind.")
    _check_count(count, limit, "destMax")
    current_context()
    queue = None if stream is None else find_stream(stream)
    to_device, from_device = _SIDES[kind]
    places = _place(dst, count, "dst", to_device), _place(src, count, "src", from_device, writes=False)
    _check_kind(kind, *places, is_async=queue is not None)
    _check_peers(*places)
    copies.copy("aclrtMemcpyAsync" if queue else "aclrtMemcpy", queue, *places, count)


def _fill(address: int, limit: int, value: int, count: int, stream: int | None = None) -> None:
    if not count:
        return
    _check_count(count, limit, "maxCount")
    current_context()
    queue = None if stream is None else find_stream(stream)
    # Pinned memory may be filled too, but no other host memory.
    if allocator.find(address):
        place = _place(address, count, "devPtr")
    else:
        place = Place(*memory.on_device(address, count, "devPtr"))
    copies.fill("aclrtMemsetAsync" if queue else "aclrtMemset", queue, place, value & 0xFF, count)


memcpy = rt(f"aclError aclrtMemcpy({_COPY})")(_copy)
memcpy_async = rt(f"aclError aclrtMemcpyAsync({_COPY}, aclrtStream stream)")(_copy)
memset = rt(f"aclError aclrtMemset({_FILL})")(_fill)
memset_async = rt(f"aclError aclrtMemsetAsync({_FILL}, aclrtStream stream)")(_fill)
