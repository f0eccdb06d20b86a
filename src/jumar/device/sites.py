"""The line of the user's Python or C that the device is working for."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Iterator
from enum import Enum
from types import FrameType

# A C return address, or a Python file and line. Either is cheap to take; few are ever looked up.
Site = int | tuple[str, int]


class Dialect(Enum):
    """The interface that the program is calling, in whose words a remedy is given."""

    TORCH = "torch"
    C = "c"
    PYACL = "pyacl"
    OBJECTS = "jumar.acl"


class _Call(threading.local):
    """The host API's call in progress. A call from Python has no return address."""

    function = ""
    return_address = 0


class _LoadedFile(ctypes.Structure):
    _fields_ = [
        ("path", ctypes.c_char_p),
        ("base", ctypes.c_size_t),
        ("symbol", ctypes.c_char_p),
        ("symbol_address", ctypes.c_size_t),
    ]


def _folder_of(file: str) -> str:
    return os.path.dirname(file) + os.sep


class _IsLibrary(dict[str, bool]):
    """By file name: whether its frames merely stand between the user's line and the device."""

    def __init__(self) -> None:
        self.folders: tuple[str, ...] = (_folder_of(os.path.dirname(os.path.abspath(__file__))),)

    def __missing__(self, file: str) -> bool:
        is_standard = file.startswith((_folder_of(os.__file__), "<frozen ")) and "-packages" not in file
        numpy = getattr(sys.modules.get("numpy"), "__file__", None)
        is_numpys = numpy is not None and file.startswith(_folder_of(numpy))
        is_wrapper = os.path.basename(file) == "typing_extensions.py"  # around what torch has deprecated
        self[file] = is_standard or is_numpys or is_wrapper or file.startswith(self.folders)
        return self[file]


call = _Call()
_is_library = _IsLibrary()


def look_past(package_file: str) -> None:
    """No site is in the package whose `__file__` this is."""
    _is_library.folders += (_folder_of(package_file),)
    _is_library.clear()


def user_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        if not _is_library[frame.f_code.co_filename]:
            yield frame
        frame = frame.f_back


def here() -> Site:
    if call.return_address:
        return call.return_address
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_library[frame.f_code.co_filename]:
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else 0


@functools.lru_cache(maxsize=1024)
def _source_line(address: int) -> tuple[str, int] | None:
    """The C line of a call, if the program was compiled with -g and addr2line is installed."""
    import subprocess

    loaded = _LoadedFile()
    if not ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(loaded)):
        return None
    path = os.fsdecode(loaded.path)
    if ".so" not in os.path.basename(path):
        path = os.path.realpath("/proc/self/exe")
    relocated = ctypes.c_uint16.from_address(loaded.base + 16).value == 3  # the ELF header's type is ET_DYN
    command = ["addr2line", "--inlines", "-e", path, hex(address - 1 - loaded.base * relocated)]
    try:
        found = os.fsdecode(subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout)
    except OSError:
        return None
    for place in found.splitlines():
        file, _, line = place.split(" (discriminator")[0].strip().rpartition(":")
        if line.isdecimal() and int(line) and os.path.exists(file) and not _is_system_source(file):
            return file, int(line)
    return None


def _is_system_source(file: str) -> bool:
    return os.path.normpath(file).startswith(("/usr/include/", "/usr/lib/"))


def locate(site: Site) -> tuple[str, int] | None:
    return site if isinstance(site, tuple) else _source_line(site)


def describe(site: Site) -> str:
    found = locate(site)
    return f"{os.path.basename(found[0])}:{found[1]}" if found else "an unknown line (compile with -g)"
