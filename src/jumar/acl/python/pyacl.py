"""The table in pyACL's conventions, which `import acl` serves.

Names are in snake case; pointers, handles and enumerations are integers; arrays are lists, without their
lengths; outputs come first and the status last.
"""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from jumar.acl.abi.status import AclError
from jumar.acl.abi.table import (
    STATUS_TYPES,
    Function,
    Parameter,
    load_all,
    lock,
    machine_type,
    snake_case,
    wire_kind,
)
from jumar.acl.runtime.memory import memory_at, on_host, read_host
from jumar.device import sites

_RENAMED = {
    "aclrtGetCurrentContext": "aclrtGetContext",
    "aclrtSetCurrentContext": "aclrtSetContext",
    "aclrtGetSocName": "aclGetSocName",
}
_OPTIONAL = {"configPath"}


def _number(name: str, ctype: str, value: Any) -> Any:
    if ctype.removeprefix("const ") in ("float", "double"):
        return float(value)
    try:
        number = 0 if value is None and ctype.endswith(("*", "Stream")) else operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if machine_type(ctype)(number).value != number:
        raise AclError(f"{name} is {number}, which does not fit {ctype}.")
    return number


def _argument(parameter: Parameter, value: Any, given: dict[str, Any]) -> Any:
    if wire_kind(parameter) == "s":
        return None if value is None else os.fsdecode(value)
    if not parameter.length:
        return _number(parameter.name, parameter.ctype, value)
    items = None
    if value is not None:
        items = tuple(_number(parameter.name, parameter.ctype.removesuffix("*"), item) for item in value)
    count = given.setdefault(parameter.length, len(items or ()))
    if items is not None and len(items) != count:
        raise AclError(f"{parameter.name} has {len(items)} values, but the shape has {count}.")
    return items


def _arguments(function: Function, values: Sequence[Any]) -> list[Any]:
    lengths = {p.length for p in function.parameters}
    inputs = [p for p in function.parameters if not p.out]
    named = [p for p in inputs if p.name not in lengths]
    if not values and named and named[0].name in _OPTIONAL:
        values = (None,)
    if len(values) != len(named):
        raise TypeError(
            f"{function.name} takes ({', '.join(p.name for p in named)}), not {len(values)} arguments"
        )
    given: dict[str, Any] = {}
    for parameter, value in zip(named, values, strict=True):
        given[parameter.name] = _argument(parameter, value, given)
    return [given[p.name] for p in inputs]


def call(function: Function, *values: Any) -> Any:
    """Call with Python values, leaving out the lengths of arrays. A failure raises."""
    try:
        arguments = _arguments(function, values)
    except AclError as error:
        raise function.failure(error) from None
    return function(*arguments)


def _with_status(function: Function) -> Callable[..., Any]:
    count = len(function.outputs)

    def wrapper(*values: Any) -> Any:
        with lock:
            sites.call.function = function.name
            try:
                result, status = function.body(*_arguments(function, values)), 0
            except (AclError, MemoryError) as error:
                result, status = (0,) * count if count > 1 else 0, function.status_after(error)
        if function.returns not in STATUS_TYPES:
            return result
        if count == 1:
            return list(result) if isinstance(result, tuple) else result, status
        return (*result, status) if count else status

    wrapper.__name__ = wrapper.__qualname__ = function.name
    return wrapper


def bytes_to_ptr(data: bytes) -> int:
    """The address of the object's own bytes, valid for as long as it lives."""
    return np.frombuffer(data, np.uint8).ctypes.data


def ptr_to_bytes(ptr: int, size: int) -> bytes:
    with lock:
        return read_host(ptr, size, "ptr") if size else b""


def numpy_to_ptr(array: np.ndarray[Any, Any]) -> int:
    if not array.flags.c_contiguous:
        raise ValueError("The array is not contiguous. Use numpy_contiguous_to_ptr, and keep its result.")
    return array.ctypes.data


def numpy_contiguous_to_ptr(array: np.ndarray[Any, Any]) -> tuple[int, np.ndarray[Any, Any]]:
    packed = np.ascontiguousarray(array)
    return packed.ctypes.data, packed


def ptr_to_numpy(ptr: int, shape: Sequence[int], type_number: int) -> np.ndarray[Any, Any]:
    """A view of host memory. `type_number` is NumPy's number for the type, such as 11 for float32."""
    dtype = next((t for t in map(np.dtype, "?bBhHiIlLqQefdFD") if t.num == type_number), None)
    if dtype is None:
        raise ValueError(f"{type_number} is not NumPy's number for a numeric type.")
    size = int(np.prod(shape, dtype=object)) * dtype.itemsize
    with lock:
        block, start = on_host(ptr, size, "ptr")
        data = block.array()[start : start + size] if block else memory_at(ptr, size)
    return np.frombuffer(data, dtype).reshape(shape)


def _modules() -> dict[str, Any]:
    """The contents of `acl`: aclrtX is `rt.x`, aclnnX is `nn.x`, and any other aclX is `x`."""
    top: dict[str, Any] = {name: ModuleType(f"acl.{name}") for name in ("rt", "nn", "util")}
    for name, function in load_all().items():
        if name.startswith("acl"):
            rest = _RENAMED.get(name, name).removeprefix("acl")
            scope = vars(top[rest[:2]]) if rest[0].islower() else top
            scope[snake_case(rest[2:] if rest[0].islower() else rest)] = _with_status(function)
    for helper in (bytes_to_ptr, ptr_to_bytes, numpy_to_ptr, numpy_contiguous_to_ptr, ptr_to_numpy):
        setattr(top["util"], helper.__name__, helper)
    return top


EXPORTS = _modules()
