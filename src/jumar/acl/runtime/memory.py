"""Device and pinned host allocations, and the check of every address against them."""

from __future__ import annotations

import bisect
import ctypes
import mmap
import os
import sys
import weakref
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

from jumar.acl.abi import notices
from jumar.acl.abi.status import AclError, Status, null_error

if TYPE_CHECKING:
    import numpy as np

    from jumar.acl.runtime.streams import History

CAPACITY = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
# Freed blocks keep their addresses for a while, so that a stale pointer does not name a newer block.
_QUARANTINE = 1024
_MS_ASYNC, _MADV_POPULATE_READ, _MADV_POPULATE_WRITE = 1, 22, 23
# Loaded only once a program uses torch's "npu" device.
TORCH_MEMORY = "jumar.torch.memory"

libc = ctypes.CDLL(None)
libc.msync.argtypes = libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
# Linux before 5.14 tells only whether pages are mapped, and not whether they may be read or written.
CHECKS_PROTECTION = libc.madvise(0, 0, _MADV_POPULATE_READ) == 0


def _is_accessible(address: int, size: int, writes: bool) -> bool:
    into_page = address % mmap.PAGESIZE
    pages = address - into_page, size + into_page
    if size > CAPACITY or libc.msync(*pages, _MS_ASYNC):
        return False
    advice = _MADV_POPULATE_WRITE if writes else _MADV_POPULATE_READ
    return not CHECKS_PROTECTION or libc.madvise(*pages, advice) == 0


def memory_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address))


class Block:
    """Memory at a known address. A plain `Block` is a torch tensor's, and torch looks after it."""

    def __init__(self, address: int, size: int, on_device: bool = True) -> None:
        self.address = address
        self.size = size
        self.on_device = on_device
        self.freed = False
        self.history: History = {}

    def __str__(self) -> str:
        return f"the {self.size}-byte {'device' if self.on_device else 'host'} block at {self.address:#x}"

    def array(self) -> np.ndarray[Any, Any]:
        import numpy as np

        return np.frombuffer(memory_at(self.address, self.size), np.uint8)


class Allocation(Block):
    def __init__(self, size: int, on_device: bool) -> None:
        self._pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        self._array: weakref.ref[np.ndarray[Any, Any]] | None = None
        self.origin = notices.origin()
        super().__init__(ctypes.addressof(ctypes.c_char.from_buffer(self._pages)), size, on_device)

    def array(self) -> np.ndarray[Any, Any]:
        """The bytes, as the base of every NumPy view of this block."""
        import numpy as np

        array = self._array() if self._array else None
        if array is None:
            array = np.frombuffer(self._pages, np.uint8)
            self._array = weakref.ref(array)
        return array

    def discard(self) -> None:
        self.freed = True
        self.history.clear()
        viewed = self._array is not None and self._array() is not None
        if not viewed:
            self._pages.madvise(mmap.MADV_DONTNEED)


class Span(NamedTuple):
    """Bytes `start` to `end` of a block. A span that is not `dense` has gaps."""

    block: Block
    start: int
    end: int
    dense: bool = True


class Heap:
    def __init__(self) -> None:
        self._blocks: dict[int, Allocation] = {}
        self._addresses: list[int] = []
        self._freed: deque[Allocation] = deque()

    def live(self) -> list[Allocation]:
        return [block for block in self._blocks.values() if not block.freed]

    def allocate(self, size: int, on_device: bool) -> int:
        if size == 0:
            raise AclError("size is 0. Allocate at least one byte; an empty tensor needs no address.")
        if size > CAPACITY:
            raise AclError(f"{size} bytes are more than this host's {CAPACITY}.", Status.ACL_ERROR_BAD_ALLOC)
        try:
            block = Allocation(size, on_device)
        except OSError as error:
            raise AclError(f"Cannot allocate {size} bytes: {error}.", Status.ACL_ERROR_BAD_ALLOC) from None
        self._blocks[block.address] = block
        bisect.insort(self._addresses, block.address)
        return block.address

    def free(self, block: Allocation) -> None:
        block.discard()
        self._freed.append(block)
        if len(self._freed) > _QUARANTINE:
            address = self._freed.popleft().address
            del self._blocks[address]
            del self._addresses[bisect.bisect_left(self._addresses, address)]

    def around(self, address: int) -> Allocation | None:
        """The block, live or lately freed, whose pages hold `address`."""
        index = bisect.bisect_right(self._addresses, address) - 1
        if index < 0:
            return None
        block = self._blocks[self._addresses[index]]
        mapped = -(-block.size // mmap.PAGESIZE) * mmap.PAGESIZE
        return block if address < block.address + mapped else None

    def device_block(self, address: int) -> Block | None:
        if block := self.around(address):
            return block if block.on_device else None
        torch_memory = sys.modules.get(TORCH_MEMORY)
        found = torch_memory and torch_memory.find_block(address)
        return Block(*found) if found else None

    def whole(self, address: int, on_device: bool, name: str) -> Allocation:
        """The live block that starts at `address`."""
        allocator = "aclrtMalloc" if on_device else "aclrtMallocHost"
        if not address:
            raise null_error(name)
        block = self.around(address)
        if block is None or block.on_device != on_device:
            raise AclError(f"{name} ({address:#x}) did not come from {allocator}.")
        if block.freed:
            raise AclError(f"{name} ({address:#x}) has already been freed.")
        if address != block.address:
            raise AclError(f"{name} points {address - block.address} bytes into {block}. Pass its start.")
        return block

    def device_span(self, address: int, size: int, name: str) -> Span:
        if not address:
            raise null_error(name)
        block = self.device_block(address)
        if block is None:
            raise AclError(
                f"{name} ({address:#x}) is not device memory. Allocate it with aclrtMalloc, "
                "and copy host data there with aclrtMemcpy."
            )
        return _within(block, address, size, name)

    def host_span(self, address: int, size: int, name: str, writes: bool = False) -> Span | None:
        """Check host memory as far as it is known; only aclrtMallocHost's has a span."""
        if not address:
            raise null_error(name)
        block = self.around(address) or self.device_block(address)
        if block is None:
            if not _is_accessible(address, size, writes):
                kind = "writable" if writes else "readable"
                raise AclError(
                    f"{name}: the {size} bytes at {address:#x} are not {kind} memory of this process."
                )
            return None
        if block.on_device:
            raise AclError(f"{name} ({address:#x}) is device memory, where host memory is expected.")
        return _within(block, address, size, name)

    def read_host(self, address: int, size: int, name: str) -> bytes:
        self.host_span(address, size, name)
        return bytes(memory_at(address, size))


def _within(block: Block, address: int, size: int, name: str) -> Span:
    if block.freed:
        raise AclError(f"{name} points into {block}, which has been freed.")
    start = address - block.address
    if start + size > block.size:
        raise AclError(f"{name} needs bytes {start} to {start + size} of {block}, past its end.")
    return Span(block, start, start + size)


heap = Heap()
