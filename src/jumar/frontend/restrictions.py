"""The calls and branches that Python allows, and no version of PyPTO Pro compiles."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from functools import partial
from types import FunctionType

from jumar.base.dtypes import BOOL
from jumar.base.errors import NotSupported
from jumar.base.locations import Location
from jumar.frontend.joins import Edge, Pending, settle
from jumar.frontend.walker import Walker
from jumar.ir.expr import Var


def check_call(function: FunctionType, node: ast.Call) -> None:
    """Of a function whose text is inlined."""
    name = function.__name__
    if any(p.kind is not p.POSITIONAL_OR_KEYWORD for p in inspect.signature(function).parameters.values()):
        raise NotSupported(
            f"{name} cannot be inlined: it has `*` or `/` among its parameters",
            hint="give it only plain parameters, with or without defaults",
        )
    if node.keywords or any(isinstance(argument, ast.Starred) for argument in node.args):
        raise NotSupported(
            f"a call of {name} in a kernel cannot have keywords or `*`",
            hint="pass the arguments one by one, by position",
        )


def check_choices(walker: Walker, node: ast.If, edges: Sequence[Edge]) -> None:
    """A run-time `if` in a vector function. A name is judged when it is read, since only then is it known."""
    names, where = walker.frame.names, walker.location(node)
    for name, binding in names.items():
        if type(binding) is Pending and all(binding is not edge.names.get(name) for edge in edges):
            names[name] = Pending(partial(checked_choice, binding, f"`{name}`", where))


def checked_choice(chosen: object, subject: str, where: Location) -> object:
    value = settle(chosen)
    if isinstance(value, Var) and not value.lanes and value.dtype is not BOOL:
        raise NotSupported(
            f"a branch in a vector function cannot choose {subject} at run time",
            hint="compute it with pl.min and pl.max, or choose it in the kernel and pass it in",
            location=where,
        )
    return value
