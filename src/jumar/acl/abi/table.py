"""The signature table. Headers, C stubs, callbacks and pyACL all derive from it.

A prototype is C, with two marks: `out` before a parameter that the function fills, and `[count]` after
an array. The Python body takes the other parameters, returns the outputs and raises `AclError`.
"""

from __future__ import annotations

import ctypes
import importlib
import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from jumar.acl.abi import notices
from jumar.acl.abi.enums import C_ENUMS
from jumar.acl.abi.status import AclError, Fault, Status, in_family, recent
from jumar.device import sites

Body = Callable[..., Any]

MAX_RANK = 25
STATUS_TYPES = ("aclError", "aclnnStatus")

# The C API has one state per process, and one call at a time works on it.
lock = threading.RLock()

_PARAMETER = re.compile(r"\s*(out )?(.+?)\s*(\w+)(?:\[(\w+)\])?\s*")
_PROTOTYPE = re.compile(r"(.+?)\s*(\w+)\((.*)\)")


class Parameter(NamedTuple):
    ctype: str
    name: str
    out: bool = False
    length: str | None = None
    # For an operator: what it does with this tensor, and whether the pointer may be null.
    reads: bool = True
    writes: bool = False
    is_index: bool = False
    optional: bool = False
    is_matrix: bool = False

    @property
    def is_shape(self) -> bool:
        """Whether the shim itself reads this array, which keeps aclInitTensor cheap."""
        return not self.out and self.length is not None and self.length.endswith("DimsNum")


def parse_parameters(text: str) -> tuple[Parameter, ...]:
    matches = (_PARAMETER.fullmatch(part) for part in text.split(","))
    return tuple(Parameter(m[2], m[3], bool(m[1]), m[4]) for m in matches if m)


@dataclass(frozen=True)
class Function:
    name: str
    returns: str
    parameters: tuple[Parameter, ...]
    header: str
    body: Body
    family: str = ""  # where a built-in operator is defined, so that a program loads only what it calls

    @property
    def outputs(self) -> list[Parameter]:
        """What the body returns values for: an array's length comes with the array."""
        lengths = {p.length for p in self.parameters}
        return [p for p in self.parameters if p.out and p.name not in lengths]

    def __call__(self, *arguments: Any) -> Any:
        """Call from Python: return the outputs or raise."""
        with lock:
            sites.call.function = self.name
            try:
                return self.body(*arguments)
            except (AclError, MemoryError) as error:
                raise self.failure(error) from error.__cause__

    @property
    def releases(self) -> bool:
        return "Destroy" in self.name or "Free" in self.name

    def status_after(self, error: Exception) -> int:
        """What C and pyACL return. A program may ignore that, unlike an exception, so a fault is reported."""
        status = self.failure(error).status
        if not isinstance(error, Fault) or self.releases:
            return int(status)
        # Without its outputs, a call cannot pass for a success.
        error.passes &= not self.outputs and self.returns in STATUS_TYPES
        notices.report(error)
        return 0 if error.passes else int(status)

    def failure(self, error: Exception) -> AclError:
        """Record why the call failed, and give the error as its caller sees it."""
        if isinstance(error, MemoryError):
            error = AclError(f"The host has too little memory. {error}", Status.ACL_ERROR_BAD_ALLOC)
        elif not isinstance(error, AclError):
            error = AclError(f"Internal error in Jumar: {error!r}", Status.ACLNN_ERR_INNER)
        recent.message = f"{self.name}: {error}" + (f" {error.hint}" if isinstance(error, Fault) else "")
        if os.environ.get("ASCEND_SLOG_PRINT_TO_STDOUT") == "1":
            print(f"[ERROR] {recent.message}", flush=True)
        # Hardly any program looks at the status of a clean-up call.
        if self.releases:
            notices.warn(recent.message, "The call failed and released nothing.")
        return AclError(recent.message, in_family(error.status, self.returns))


functions: dict[str, Function] = {}


def parse(prototype: str, header: str, body: Body) -> Function:
    match = _PROTOTYPE.fullmatch(prototype)
    if match is None:
        raise ValueError(f"not a prototype: {prototype}")
    return Function(match[2], match[1], parse_parameters(match[3]), header, body)


def declare(header: str, prototype: str) -> Callable[[Body], Function]:
    """Enter the decorated body in the table."""

    def enter(body: Body) -> Function:
        function = parse(prototype, header, body)
        functions[function.name] = function
        return function

    return enter


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


# The ctypes type of every C type that is neither a pointer nor an enumeration.
_SCALARS: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "int8_t": ctypes.c_int8,
    "uint8_t": ctypes.c_uint8,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "aclFloat16": ctypes.c_uint16,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}


def machine_type(ctype: str) -> Any:
    """The ctypes type of a C type. Handles and other pointers are plain numbers."""
    name = ctype.removeprefix("const ")
    return ctypes.c_int32 if name in C_ENUMS else _SCALARS.get(name, ctypes.c_uint64)


def wire_kind(parameter: Parameter) -> str:
    """How the shim passes an argument: a letter of `Function.kinds` in shim.c."""
    if parameter.is_shape:
        return "a"
    if parameter.ctype.removeprefix("const ") == "char*":
        return "s"
    if parameter.ctype in ("float", "double"):
        return "d"
    return "i" if machine_type(parameter.ctype)(-1).value < 0 else "u"


def load_runtime() -> None:
    for name in ("descriptors.values", "runtime.events", "runtime.transfers", "runtime.virtual"):
        importlib.import_module(f"jumar.acl.{name}")


def load_all() -> dict[str, Function]:
    """The whole table. The operators bring in NumPy, which the rest does without."""
    load_runtime()
    importlib.import_module("jumar.acl.operators.builtin").declare_all()
    return functions
