"""The calls, branches and returns that only Jumar compiles."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from functools import partial
from types import FunctionType
from typing import Any

from jumar.base.dtypes import BOOL
from jumar.base.errors import InvalidOperation, NotSupported
from jumar.base.locations import Location
from jumar.frontend.joins import Edge, Pending, settle
from jumar.frontend.walker import Walker
from jumar.ir.expr import Var
from jumar.ops.portability import reject


def check_call(walker: Walker, function: FunctionType, node: ast.Call) -> None:
    """Of a function whose text is inlined."""
    name, where = function.__name__, walker.location(node)
    if any(p.kind is not p.POSITIONAL_OR_KEYWORD for p in inspect.signature(function).parameters.values()):
        hint = "give it only plain parameters, with or without defaults"
        reject(NotSupported, f"a call of {name}, which has `*` or `/` among its parameters", hint, where)
    elif node.keywords or any(isinstance(argument, ast.Starred) for argument in node.args):
        hint = "pass the arguments one by one, by position"
        reject(NotSupported, f"keywords or `*` in a call of {name}", hint, where)


def check_helper(walker: Walker, function: FunctionType, node: ast.Call) -> None:
    if walker.builder.function_mode == "simd":
        what = f"a call of the plain function {function.__name__} from a vector function"
        reject(InvalidOperation, what, "make it a vector function, or write it out", walker.location(node))
    check_call(walker, function, node)


def check_return(walker: Walker, node: ast.Return) -> None:
    if walker.frame.mode == "simd":
        hint = "use `if` to skip the rest, and leave results in a tile"
        reject(InvalidOperation, "`return` in a vector function", hint, walker.location(node))


def check_choices(walker: Walker, node: ast.If, edges: Sequence[Edge]) -> None:
    """A run-time `if` in a vector function. A name is judged when it is read, since only then is it known."""
    names, where = walker.frame.names, walker.location(node)
    for name, binding in names.items():
        if type(binding) is Pending and all(binding is not edge.names.get(name) for edge in edges):
            names[name] = Pending(partial(checked_choice, binding, f"`{name}`", where))


def checked_choice(chosen: Any, subject: str, where: Location) -> Any:
    value = settle(chosen)
    if isinstance(value, Var) and not value.lanes and value.dtype is not BOOL:
        what = f"a branch in a vector function that chooses {subject} at run time"
        hint = "compute it with pl.min and pl.max, or choose it in the kernel and pass it in"
        reject(NotSupported, what, hint, where)
    return value
