"""Removed names that programs use outside kernels too, where no compiler is there to see them."""

from __future__ import annotations

import sys
from enum import Enum
from types import SimpleNamespace
from typing import Any

from jumar.base import errors, options
from jumar.base.enums import Layout
from jumar.base.locations import Location
from jumar.ir.builder import active
from jumar.ops import removed
from jumar.runtime.jit import Kernel, jit

_STILL_WORKING = {"TensorLayout": Layout, "kernel": jit, "KernelDef": Kernel}
_IR_BUILDERS = ("function", "program", "parse", "loads", "parse_program", "loads_program")

parser = SimpleNamespace(diagnostics=errors, ParserError=errors.ParserError)


class FunctionType(Enum):
    """The kinds of function in PyPTO Pro's own IR. No op takes one."""

    Opaque = 0
    Orchestration = 1
    InCore = 2
    Helper = 3
    SimtVF = 4
    SimtCallee = 5


def look_up(name: str) -> Any:
    """The language module's `__getattr__`."""
    if name == "distribute":
        raise errors.NotSupported("pl.distribute is not supported yet: Jumar simulates a single card")
    if name in _IR_BUILDERS:
        raise errors.NotSupported(
            f"pl.{name} has been removed, and is not supported: it built PyPTO Pro's own IR",
            hint="write a @pl.jit kernel, and plain functions for its helpers",
        )
    if name not in _STILL_WORKING:
        raise AttributeError(f"module 'pypto_pro.language' has no attribute {name!r}")
    if active():
        removed.use_of(name)
    else:
        user = sys._getframe(1)
        removed.announce(
            name, Location(user.f_code.co_filename, user.f_lineno), strict=options.current().strict
        )
    return _STILL_WORKING[name]
