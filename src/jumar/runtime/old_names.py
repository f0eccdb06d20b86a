"""Finds the older names of `pl`, `vf` and `pl.simt`. Some are used outside kernels, where no op is called."""

from __future__ import annotations

import functools
import sys
from enum import Enum
from types import SimpleNamespace

from jumar import findings
from jumar.base import errors, options
from jumar.base.enums import Layout
from jumar.base.locations import Location
from jumar.ir.builder import active
from jumar.ops import older, versions
from jumar.ops.structure import vector_function
from jumar.runtime.jit import jit

_ALIASES = {
    "TensorLayout": Layout,
    "kernel": jit,
    "simt.function": functools.partial(vector_function, mode="simt"),
}

parser = SimpleNamespace(diagnostics=errors, ParserError=errors.ParserError)


class FunctionType(Enum):
    """The kinds of function in PyPTO Pro's own IR. No op takes one."""

    Opaque = 0
    Orchestration = 1
    InCore = 2
    Helper = 3
    SimtVF = 4
    SimtCallee = 5


def look_up(prefix: str, attribute: str) -> object:
    """With its `prefix`, such as "vf.", the `__getattr__` of one of the language's modules."""
    name = prefix + attribute
    if name in older.NAMES:
        return older.NAMES[name]
    if name == "distribute":
        raise errors.NotSupported("pl.distribute is not supported yet: Jumar simulates a single card")
    if name in older.DROPPED_NAMES:
        raise errors.NotSupported(
            f"pl.{name} has been removed from the language", hint=older.DROPPED_NAMES[name]
        )
    if name not in _ALIASES:
        raise AttributeError(f"module 'pypto_pro.language' has no attribute {name!r}")
    if active():
        older.note(name)
    else:
        user, chosen = sys._getframe(1), options.current()
        where = Location(user.f_code.co_filename, user.f_lineno)
        notice = versions.notice_of(
            errors.NotSupported, f"`{name}`", older.SPELLINGS[name], where, strict=chosen.strict
        )
        findings.add(findings.PORTABILITY, "warning", notice.message, notice.hint, chosen, location=where)
    return _ALIASES[name]
