"""The Python end of the C shim: raw words in, a status out, and never an exception."""

from __future__ import annotations

import atexit
import ctypes
import functools
import os
import struct
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jumar.acl.abi.status import AclError, Status, null_error, recent
from jumar.acl.abi.table import (
    STATUS_TYPES,
    Function,
    Parameter,
    functions,
    load_runtime,
    lock,
    machine_type,
    wire_kind,
)
from jumar.acl.runtime.memory import read_host
from jumar.device import sites
from jumar.device.pages import libc

Callback = Callable[..., int]


class _Texts(threading.local):
    """The last string that each function returned, kept alive for the C caller."""

    def __init__(self) -> None:
        self.by_function: dict[str, ctypes.Array[ctypes.c_char]] = {}


_texts = _Texts()


def callback(name: str) -> Callback:
    """What the shim calls for the C function `name`."""
    if name == "jumarCallExported":
        return _call_exported
    load_runtime()
    return _callback(functions[name])


def finish() -> None:
    """Do what Python does when it exits."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        if stream:
            stream.flush()


def _callback(function: Function) -> Callback:
    returns_status = function.returns in STATUS_TYPES
    direct = all(not p.out and (p.is_shape or not p.length) for p in function.parameters)
    body = function.body if direct else _marshalled(function)
    current, name = sites.call, function.name

    def call(return_address: int, *arguments: Any) -> int:
        with lock:
            current.function, current.return_address = name, return_address
            try:
                result = body(*arguments)
                return 0 if returns_status else _as_word(function, result)
            except Exception as error:
                status = function.status_after(error)
                return status if returns_status else 0
            finally:
                current.return_address = 0

    return call


def _as_word(function: Function, result: Any) -> int:
    if isinstance(result, float):
        return struct.unpack("=Q", struct.pack("=d", result))[0]
    if isinstance(result, str):
        text = ctypes.create_string_buffer(result.encode(errors="backslashreplace"))
        _texts.by_function[function.name] = text
        return ctypes.addressof(text)
    return result or 0


def _marshalled(function: Function) -> Callable[..., Any]:
    """The body, with arrays read from the caller's memory and outputs written to it."""
    inputs = [p for p in function.parameters if not p.out]
    outputs = function.outputs

    def body(*arguments: Any) -> Any:
        # A custom operator's input may share its name with an output, such as `executor`.
        given: dict[str, Any] = {}
        addresses: dict[str, int] = {}
        for parameter, value in zip(function.parameters, arguments, strict=True):
            if parameter.out and not value:
                raise null_error(parameter.name)
            (addresses if parameter.out else given)[parameter.name] = value
        result = function.body(*(_read(p, given) if p.length else given[p.name] for p in inputs))
        if outputs:
            for parameter, value in zip(outputs, result if len(outputs) > 1 else [result], strict=True):
                _write(parameter, value, addresses)
        return result

    return body


def _read(parameter: Parameter, given: dict[str, Any]) -> Sequence[Any] | None:
    address, count = given[parameter.name], given[str(parameter.length)]
    if not address or not count:
        return None
    element = machine_type(parameter.ctype.removesuffix("*"))
    data = read_host(address, count * ctypes.sizeof(element), parameter.name)
    return (element * count).from_buffer_copy(data)[:]


def _write(parameter: Parameter, value: Any, addresses: dict[str, int]) -> None:
    if parameter.length:
        ctypes.c_uint64.from_address(addresses[parameter.length]).value = len(value)
        value = _new_array(value)
    machine_type(parameter.ctype.removesuffix("*")).from_address(addresses[parameter.name]).value = value


def _new_array(items: Sequence[int]) -> int:
    """A copy that C++ releases with delete[], or a program without C++'s library with free()."""
    allocate = getattr(libc, "_Znam", libc.malloc)
    allocate.restype, allocate.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    address = allocate(8 * len(items))
    (ctypes.c_int64 * len(items)).from_address(address)[:] = list(items)
    return address


def _text_at(address: int) -> str | None:
    return os.fsdecode(ctypes.string_at(address)) if address else None


@functools.cache
def _operator_callback(library: str | None, name: str) -> Callback:
    """Like `_callback`, for a function whose arguments come as an array of words."""
    if library is None:
        from jumar.acl.operators import builtin

        function = builtin.load(*name.split("."))
    else:
        from jumar.acl.operators import export

        function = export.load(Path(library).parent, name)
    kinds = [wire_kind(parameter) for parameter in function.parameters]
    layout = struct.Struct("=" + "".join({"i": "q", "d": "d"}.get(kind, "Q") for kind in kinds))
    target = _callback(function)

    def call(return_address: int, words: int) -> int:
        given = zip(kinds, layout.unpack(ctypes.string_at(words, layout.size)), strict=True)
        return target(return_address, *(_text_at(word) if kind == "s" else word for kind, word in given))

    return call


def _call_exported(return_address: int, library: str | None, name: str, words: int) -> int:
    try:
        with lock:
            call = _operator_callback(library, name)
    except AclError as error:
        recent.message = f"{name}: {error}"
        print(recent.message, file=sys.stderr)
        return Status.ACLNN_ERR_INNER_FIND_KERNEL_ERROR
    status = call(return_address, words)
    # An error in the user's own Python is shown, as it would be in a Python program.
    if library and status in (Status.ACLNN_ERR_INNER_TILING_ERROR, Status.ACLNN_ERR_RUNTIME_ERROR):
        print(recent.message, file=sys.stderr)
    return status
