"""The tensors that a kernel reaches through a list descriptor (`pl.dynamic_input_ptr`)."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator

from jumar.base.dtypes import INT64
from jumar.device import memory
from jumar.device.arrays import HostArray


def listed_allocations(descriptor: HostArray) -> Iterator[tuple[int, HostArray]]:
    """Each listed tensor's position, and its allocation as an array of bytes.

    An address in no live device allocation is left out, so the kernel's use of it is out of bounds.
    """
    length = (descriptor.storage_address + descriptor.storage_size - descriptor.address) // INT64.size
    if not descriptor.address or length < 2:
        return
    words = (ctypes.c_int64 * length).from_address(descriptor.address)
    first, count = max(words[0], 0) // INT64.size, max(words[1] >> 32, 0)
    for position, address in enumerate(words[first : first + count]):
        block = memory.find(address)
        if block and not block.is_freed and not block.is_pinned:
            start, size = block.address, block.size
            yield (
                position,
                HostArray(block.owner, start, start, size, (size,), "uint8", True, True, None, 1, block),
            )
