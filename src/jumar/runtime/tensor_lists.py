"""The tensors that a kernel reaches through a list descriptor (`pl.dynamic_input_ptr`)."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator

from jumar.base.dtypes import INT64
from jumar.device.arrays import HostArray


def listed_allocations(descriptor: HostArray) -> Iterator[tuple[int, int, int]]:
    """Each listed tensor's position, and the start and size of its allocation.

    An address in no live device allocation is left out, so the kernel's use of it is out of bounds.
    """
    memory = sys.modules.get("jumar.torch.memory")
    length = (descriptor.storage_address + descriptor.storage_size - descriptor.address) // INT64.size
    if memory is None or not descriptor.address or length < 2:
        return
    words = (ctypes.c_int64 * length).from_address(descriptor.address)
    first, count = max(words[0], 0) // INT64.size, max(words[1] >> 32, 0)
    for position, address in enumerate(words[first : first + count]):
        if block := memory.find_block(address):
            yield position, block[0], block[1]
