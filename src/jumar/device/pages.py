"""The host memory that stands for device memory."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
from collections import deque

from jumar.machine.memory import fill_words

CAPACITY = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
# A NaN as any float of 16 bits or more. Unlike all ones, it is nothing that the host would write itself.
POISON = bytes.fromhex("e5ffd3ffc9fffbff")
NO_ACCESS, READ_ONLY, READ_WRITE = 0, mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE

_ALIGNMENT = 64
_LARGE = 1 << 20
_POISON_FILE_BYTES = 4 << 20
_LARGEST_SPARE, _MOST_SPARES = 256 << 20, 4
_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def round_up(size: int, grain: int) -> int:
    return -(-size // grain) * grain


def _map(address: int, size: int, protection: int, flags: int, file: int = -1) -> int:
    start: int = libc.mmap(address, size, protection, flags | mmap.MAP_PRIVATE | _MAP_NORESERVE, file, 0)
    if start == -1:
        raise MemoryError(f"Cannot allocate {size:,} bytes: {os.strerror(ctypes.get_errno())}.")
    return start


class Mapping:
    """Whole pages, which cost nothing until they are touched."""

    size = 0
    _unmap = libc.munmap  # at exit, the module's names may be gone first

    def __init__(self, size: int, protection: int = READ_WRITE) -> None:
        pages = round_up(max(size, 1), mmap.PAGESIZE)
        self.address = _map(0, pages, protection, mmap.MAP_ANONYMOUS)
        self.size = pages

    def __del__(self) -> None:
        if self.size:
            self._unmap(self.address, self.size)


def protect(address: int, size: int, protection: int) -> None:
    into_page = address % mmap.PAGESIZE
    libc.mprotect(address - into_page, size + into_page, protection)


@functools.cache
def _poison_file() -> int:
    import tempfile  # conda's Pythons have no os.memfd_create

    with tempfile.TemporaryFile() as file:
        file.write(POISON * (_POISON_FILE_BYTES // len(POISON)))
        return os.dup(file.fileno())


class Poisoned:
    """New memory. A large block maps one file of poison over and over, so only a write makes a page."""

    # Those of large blocks that were used: filling their pages again is faster than making them.
    _spares: deque[Mapping] = deque(maxlen=_MOST_SPARES)

    def __init__(self, size: int, may_wait: bool = False) -> None:
        """With `may_wait`, pages that are used again may be left `is_due`, for the caller to `fill`."""
        self.was_used = self.is_due = False
        self._pages: bytearray | Mapping
        if size < _LARGE:
            self._pages = bytearray(POISON) * ((size + _ALIGNMENT) // len(POISON) + 1)
            self.address = round_up(ctypes.addressof(ctypes.c_char.from_buffer(self._pages)), _ALIGNMENT)
        else:
            self._pages = self._spare(round_up(size, _LARGE)) or self._fresh(round_up(size, _LARGE))
            self.address = self._pages.address
            if self.is_due and not may_wait:
                self.fill(size)

    def fill(self, size: int) -> None:
        fill_words(self.address, -(-size // len(POISON)), int.from_bytes(POISON, "little"))

    def __del__(self) -> None:
        if self.was_used and isinstance(self._pages, Mapping) and self._pages.size <= _LARGEST_SPARE:
            self._spares.append(self._pages)

    def _spare(self, size: int) -> Mapping | None:
        for pages in self._spares.copy():
            if pages.size == size:
                try:
                    self._spares.remove(pages)
                except ValueError:  # another thread was first
                    continue
                self.is_due = True
                return pages
        return None

    @staticmethod
    def _fresh(size: int) -> Mapping:
        if size > CAPACITY:
            raise MemoryError(f"{size:,} bytes are more than this host's {CAPACITY:,}.")
        pages = Mapping(size, NO_ACCESS)
        for start in range(0, size, _POISON_FILE_BYTES):
            length = min(_POISON_FILE_BYTES, size - start)
            _map(pages.address + start, length, READ_WRITE, _MAP_FIXED, _poison_file())
        return pages
