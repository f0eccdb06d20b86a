"""Warnings about a program's use of the host API, placed at the program's own line."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from types import FrameType

# A C return address, or a Python file and line. Either is cheap to take; few are ever looked up.
Origin = int | tuple[str, int]

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep


class _Call:
    """The call in progress. A call from Python has no return address."""

    function = ""
    return_address = 0


call = _Call()


class _LoadedFile(ctypes.Structure):
    _fields_ = [
        ("path", ctypes.c_char_p),
        ("base", ctypes.c_size_t),
        ("symbol", ctypes.c_char_p),
        ("symbol_address", ctypes.c_size_t),
    ]


def origin() -> Origin:
    if call.return_address:
        return call.return_address
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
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
    command = ["addr2line", "-e", path, hex(address - 1 - loaded.base * relocated)]
    try:
        found = os.fsdecode(subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout)
    except OSError:
        return None
    file, _, line = found.split(" (discriminator")[0].strip().rpartition(":")
    return (file, int(line)) if line.isdecimal() and int(line) and os.path.exists(file) else None


def locate(place: Origin) -> tuple[str, int] | None:
    return place if isinstance(place, tuple) else _source_line(place)


def describe(place: Origin) -> str:
    found = locate(place)
    return f"{os.path.basename(found[0])}:{found[1]}" if found else "an unknown line (compile with -g)"


def warn(message: str, hint: str, kind: str = "misuse", at: Origin | None = None) -> None:
    from jumar import findings
    from jumar.base import options
    from jumar.base.locations import Location

    found = locate(origin() if at is None else at)
    location = Location(*found) if found else None
    findings.add(kind, "warning", message, hint, options.current(), kernel=call.function, location=location)


def begin() -> None:
    """Check the JUMAR_* options, and start the report, which a program without findings leaves too."""
    from jumar.base import options

    if options.current().report:
        from jumar import findings

        findings.begin(options.current())
