"""Checks a program's pointers against the device's allocations."""

from __future__ import annotations

import ctypes
import mmap

from jumar.acl.abi import notices
from jumar.acl.abi.status import AclError, Fault, null_error
from jumar.device import memory
from jumar.device.copies import Place
from jumar.device.memory import Allocation
from jumar.device.pages import CAPACITY, libc

GRAIN = 32
_ALLOCATE_ALL = "Allocate all the bytes that are used: check the element type."
_MS_ASYNC, _MADV_POPULATE_READ, _MADV_POPULATE_WRITE = 1, 22, 23

libc.msync.argtypes = libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
# Linux before 5.14 tells only whether pages are mapped, and not whether they may be read or written.
CHECKS_PROTECTION = libc.madvise(0, 0, _MADV_POPULATE_READ) == 0

# What aclrtMalloc and aclrtMallocHost have made and nothing has freed, by pointer.
owned: dict[int, Allocation] = {}
# For each range from aclrtReserveMemAddress: where its parts with memory behind them start and end.
mapped: dict[Allocation, dict[int, int]] = {}


def _is_accessible(address: int, size: int, writes: bool) -> bool:
    into_page = address % mmap.PAGESIZE
    pages = address - into_page, size + into_page
    if size > CAPACITY or libc.msync(*pages, _MS_ASYNC):
        return False
    advice = _MADV_POPULATE_WRITE if writes else _MADV_POPULATE_READ
    return not CHECKS_PROTECTION or libc.madvise(*pages, advice) == 0


def memory_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address))


def _block_at(address: int) -> Allocation | None:
    """A view that `jumar.acl` gave of a block is host memory, although the block's own pointer is not."""
    block = memory.find(address)
    return block if block and (not block.fence or 0 <= address - block.pointer < block.fence.size) else None


def is_on_device(address: int, if_both: bool = True) -> bool:
    """An array from `jumar.empty` is both the device's and the host's."""
    block = _block_at(address)
    if block is None or block.is_pinned:
        return False
    return if_both if block.as_seen and not block.fence else True


def whole(address: int, on_device: bool, name: str) -> Allocation:
    """The live block of the host API's own that starts at `address`."""
    allocator = "aclrtMalloc" if on_device else "aclrtMallocHost"
    if not address:
        raise null_error(name)
    block = _block_at(address)
    if block is None or block.is_pinned == on_device or not (block.is_freed or block.pointer in owned):
        raise AclError(f"{name} ({address:#x}) did not come from {allocator}.")
    if block.is_freed:
        raise AclError(f"{name} ({address:#x}) has already been freed.")
    if address != block.pointer:
        raise AclError(f"{name} points {address - block.pointer} bytes into {block}. Pass its start.")
    return block


def on_device(address: int, size: int, name: str) -> tuple[Allocation, int]:
    """The block that holds these bytes, and where in it they start."""
    if not address:
        raise null_error(name)
    block = _block_at(address)
    if block is None or block.is_pinned:
        raise Fault(
            f"{name} ({address:#x}) is not device memory.",
            "Allocate it with aclrtMalloc, and copy host data there with aclrtMemcpy.",
        )
    return block, _within(block, address, size, name)


def on_host(address: int, size: int, name: str, writes: bool = False) -> Place:
    """Checks host memory as far as it is known."""
    if not address:
        raise null_error(name)
    block = _block_at(address)
    if block and block.is_pinned:
        return Place(block, _within(block, address, size, name))
    if is_on_device(address, if_both=False):
        raise Fault(
            f"{name} ({address:#x}) is device memory, where host memory is expected.",
            "Copy it to the host with aclrtMemcpy.",
            passes=False,
        )
    if not _is_accessible(address, size, writes):
        kind = "writable" if writes else "readable"
        raise Fault(
            f"{name}: the {size} bytes at {address:#x} are not {kind} memory of this process.",
            "Check the pointer and the size.",
            passes=False,
        )
    return Place(None, address)


def read_host(address: int, size: int, name: str) -> bytes:
    on_host(address, size, name)
    return bytes(memory_at(address, size))


def _within(block: Allocation, address: int, size: int, name: str) -> int:
    if block.is_freed:
        raise Fault(f"{name} points into {block}, which has been freed.", "Free it after its last use.")
    start = address - block.pointer
    if start + size > block.size:
        raise Fault(
            f"{name} needs bytes {start} to {start + size} of {block}, past its end.",
            _ALLOCATE_ALL,
            kind="out-of-bounds",
        )
    if start + size > block.size - block.slack:
        notices.warn(
            f"{name} needs bytes {start} to {start + size} of {block}, past its end. That is harmless only "
            f"because a 950 rounds each block up to {GRAIN} bytes.",
            _ALLOCATE_ALL,
        )
    if block in mapped:
        reached = start
        for low, high in sorted(mapped[block].items()):
            reached = high if low <= reached < high else reached
        if reached < start + size:
            raise Fault(
                f"{name} needs byte {reached} of {block}, where aclrtMapMem has mapped nothing.",
                "Map all the bytes that are used.",
                kind="out-of-bounds",
            )
    return start
