"""The runtime functions that reserve addresses, and map physical memory behind them.

A reserved range is one allocation, so that a tensor may span several mappings. Physical memory is another,
which keeps the bytes while they are not mapped.
"""

from __future__ import annotations

import ctypes
import struct

from jumar.acl.abi.enums import C_ENUMS
from jumar.acl.abi.handles import Resource, find
from jumar.acl.abi.status import AclError, Status
from jumar.acl.runtime import memory
from jumar.acl.runtime.library import current_context, find_card, require_zero, rt
from jumar.acl.runtime.transfers import allocating, check_unused
from jumar.device import memory as allocator
from jumar.device import pages
from jumar.device.copies import Place
from jumar.device.memory import Allocation
from jumar.device.streams import Card

_GRAIN = 2 << 20
_LOCATION = struct.Struct("=12xIi")  # in aclrtPhysicalMemProp


class Physical(Resource):
    c_type = "aclrtDrvMemHandle"

    def __init__(self, block: Allocation) -> None:
        self.block = block


_behind: dict[int, Physical] = {}  # by the pointer at which it is mapped


def _card_in(properties: int) -> Card:
    index, kind = _LOCATION.unpack(memory.read_host(properties, _LOCATION.size, "prop"))
    if kind != C_ENUMS["aclrtMemLocationType"]["ACL_MEM_LOCATION_TYPE_DEVICE"]:
        raise AclError(
            "Jumar has physical memory only at ACL_MEM_LOCATION_TYPE_DEVICE.",
            Status.ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
        )
    return find_card(index)


def _reserved(pointer: int) -> tuple[Allocation, int]:
    block = allocator.find(pointer)
    if block is None or block not in memory.mapped:
        raise AclError(f"virPtr ({pointer:#x}) is in no range from aclrtReserveMemAddress.")
    return block, pointer - block.pointer


def _move(target: Place, source: Place, size: int) -> None:
    """Not work on the device: the same memory only changes its address."""
    assert target.allocation and source.allocation
    target.allocation.open_marks().copy(target.start, source.allocation.open_marks(), source.start, size)
    ctypes.memmove(target.address, source.address, size)


@rt(
    "aclError aclrtMemGetAllocationGranularity"
    "(aclrtPhysicalMemProp* prop, aclrtMemGranularityOptions option, out size_t* granularity)"
)
def granularity(properties: int, option: int) -> int:
    _card_in(properties)
    return _GRAIN


@rt(
    "aclError aclrtReserveMemAddress"
    "(out void** virPtr, size_t size, size_t alignment, void* expectPtr, uint64_t flags)"
)
def reserve(size: int, alignment: int, wanted: int, flags: int) -> int:
    require_zero(alignment=alignment, expectPtr=wanted)
    current_context()
    with allocating(size):
        # Programs reserve more than they could ever map.
        block = allocator.allocate_fenced(min(size, pages.CAPACITY // _GRAIN * _GRAIN), None)
    memory.mapped[block] = {}
    return block.pointer


@rt("aclError aclrtReleaseMemAddress(void* virPtr)")
def release(pointer: int) -> None:
    block, start = _reserved(pointer)
    if start or memory.mapped[block]:
        raise AclError(f"Pass the start of {block}, after aclrtUnmapMem of each of its parts.")
    del memory.mapped[block]
    allocator.free(block, quarantine=True)


@rt(
    "aclError aclrtMallocPhysical"
    "(out aclrtDrvMemHandle* handle, size_t size, const aclrtPhysicalMemProp* prop, uint64_t flags)"
)
def malloc_physical(size: int, properties: int, flags: int) -> int:
    require_zero(flags=flags)
    with allocating(size):
        block = allocator.allocate(pages.round_up(size, _GRAIN), _card_in(properties))
    return Physical(block).register()


@rt("aclError aclrtFreePhysical(aclrtDrvMemHandle handle)")
def free_physical(handle: int) -> None:
    """Memory that is mapped lasts until it is unmapped."""
    physical = find(handle, Physical, "handle")
    physical.release()
    if physical not in _behind.values():
        allocator.free(physical.block)


@rt(
    "aclError aclrtMapMem(void* virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle, uint64_t flags)"
)
def map_memory(pointer: int, size: int, offset: int, handle: int, flags: int) -> None:
    require_zero(offset=offset, flags=flags)
    (block, start), physical = _reserved(pointer), find(handle, Physical, "handle")
    if size != physical.block.size or start % _GRAIN:
        raise AclError(f"Map all {physical.block.size} bytes of handle, at a multiple of {_GRAIN}.")
    parts = memory.mapped[block]
    if start + size > block.size or any(low < start + size and start < high for low, high in parts.items()):
        raise AclError(f"Bytes {start} to {start + size} of {block} are past its end, or mapped already.")
    if physical in _behind.values():
        raise AclError("Jumar maps a handle at one place at a time.", Status.ACL_ERROR_RT_FEATURE_NOT_SUPPORT)
    _move(Place(block, start), Place(physical.block, 0), size)
    parts[start], _behind[pointer] = start + size, physical


@rt("aclError aclrtUnmapMem(void* virPtr)")
def unmap_memory(pointer: int) -> None:
    block, start = _reserved(pointer)
    if pointer not in _behind:
        raise AclError(f"virPtr ({pointer:#x}) is not where aclrtMapMem has mapped a handle.")
    physical, end = _behind.pop(pointer), memory.mapped[block].pop(start)
    check_unused(block, start, end)
    if physical.alive:
        _move(Place(physical.block, 0), Place(block, start), end - start)
    else:
        allocator.free(physical.block)
