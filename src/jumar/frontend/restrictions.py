"""The calls, assignments and branches that Python allows, and PyPTO Pro does not compile."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from functools import partial
from types import FunctionType

from jumar.base.dtypes import BOOL
from jumar.base.errors import InvalidOperation, NotSupported
from jumar.base.locations import Location
from jumar.frontend.joins import Edge, Pending, settle
from jumar.frontend.source import text_of
from jumar.frontend.values import is_constant
from jumar.frontend.walker import Walker
from jumar.ir.builder import Builder
from jumar.ir.expr import Var
from jumar.ir.traits import Trait
from jumar.ops.registry import Op
from jumar.ops.structure import VectorFunction
from jumar.ops.versions import older_only


def check_call(function: FunctionType, node: ast.Call, *, takes_keywords: bool = False) -> None:
    """Of a function whose text is inlined."""
    name = function.__name__
    if any(p.kind is not p.POSITIONAL_OR_KEYWORD for p in inspect.signature(function).parameters.values()):
        raise NotSupported(
            f"{name} cannot be inlined: it has `*` or `/` among its parameters",
            hint="give it only plain parameters, with or without defaults",
        )
    if _unpacks(node) or (node.keywords and not takes_keywords):
        raise NotSupported(
            f"a call of {name} in a kernel cannot have {'' if takes_keywords else 'keywords or '}`*`",
            hint="pass the arguments one by one, by position",
        )


def check_vector_call(walker: Walker, callee: VectorFunction, node: ast.Call) -> None:
    function, where = inspect.unwrap(callee.function), walker.location(node)
    name = function.__name__
    check_call(function, node, takes_keywords=callee.threads is None)
    if function.__defaults__:
        hint = "pass every argument in the call"
        if callee.mode != "simd":
            raise NotSupported(f"the parameters of {name} cannot have defaults", hint=hint)
        older_only(NotSupported, f"the vector function {name} with a default for a parameter", hint, where)
    if callee.mode == "simd" and any(frame.mode == "simd_tile" for frame in walker.frame.chain):
        raise InvalidOperation(
            f'a function with mode="simd_tile" cannot call {name}, which is made of register ops',
            hint="call both from the kernel",
        )
    if callee.threads is not None and walker.pipeline:
        hint = "leave out pipeline=, and order the stages with events"
        older_only(NotSupported, "a SIMT launch in a pipelined kernel", hint, where)


def check_in_vector_function(builder: Builder, result: object) -> None:
    """Of an op that has compiled there, and so is scalar work."""
    is_allowed = Trait.IN_VECTOR_FUNCTIONS in builder.call.traits
    if builder.function_mode == "simd" and not is_allowed and (result is None or not is_constant(result)):
        hint = "do that in the kernel, and pass the result in"
        older_only(NotSupported, f"{builder.call.op} inside a vector function", hint)


def check_in_threads(builder: Builder, op: Op | None) -> None:
    if builder.function_mode == "simt" and Trait.IN_THREADS not in builder.call.traits:
        general = "a thread has only pl.range and pl.simt; do the rest before its launch"
        raise NotSupported(
            f"{builder.call.op} is not supported inside a SIMT function",
            hint=op.in_threads if op and op.in_threads else general,
        )


def check_op_call(op: Op, node: ast.Call, result: object) -> None:
    """A call that gives a constant may unpack its arguments: PyPTO Pro lets Python evaluate it."""
    if _unpacks(node) and (op.literals or result is None or not is_constant(result)):
        raise NotSupported(
            f"a call of {op.name} in a kernel cannot have `*` or `**`", hint="write out each argument"
        )
    for (parameter, hint), argument in zip(op.literals.items(), node.args, strict=False):
        if not _is_literal(argument):
            raise NotSupported(
                f"{op.name}: {parameter} must be written as a literal, not as `{text_of(argument)}`",
                hint=hint,
            )


def _unpacks(node: ast.Call) -> bool:
    return any(isinstance(each, ast.Starred) for each in node.args) or any(
        each.arg is None for each in node.keywords
    )


def _is_literal(node: ast.expr) -> bool:
    match node:
        case ast.UnaryOp(ast.USub(), operand):
            return _is_literal(operand)
        case ast.Constant() | ast.Call(ast.Name("float"), [ast.Constant(str())]):  # infinity has no other
            return True
    return False


def check_targets(node: ast.Assign) -> None:
    first, *others = node.targets
    if others:
        raise NotSupported("an assignment in a kernel has one `=`", hint="write a statement for each target")
    if isinstance(first, ast.List) or (
        isinstance(first, ast.Tuple) and not all(isinstance(part, ast.Name) for part in first.elts)
    ):
        raise NotSupported(
            f"a kernel unpacks only into a tuple of plain names, not into `{text_of(first)}`",
            hint="unpack into names, and assign each element or field in a statement of its own",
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
