"""Calls: of ops, of functions whose text is inlined, and of plain Python at compile time."""

from __future__ import annotations

import ast
import builtins
import contextvars
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidType, NotSupported, PyptoProError
from jumar.frontend import debugging, restrictions
from jumar.frontend.expressions import items_of
from jumar.frontend.joins import MismatchError, Partial, join_values, settle
from jumar.frontend.names import belongs_to_language, reachable_names
from jumar.frontend.source import function_ast, text_of
from jumar.frontend.values import is_constant, literal, untyped
from jumar.frontend.walker import Frame, Moment, Pipeline, Rule, Walker
from jumar.ir.builder import Call
from jumar.ir.expr import Expr
from jumar.ir.program import Break
from jumar.ir.traits import Trait
from jumar.ir.values import Composite
from jumar.ops import older, scalar, simt, tile_functions
from jumar.ops.checks import describe
from jumar.ops.pipeline import is_stage
from jumar.ops.registry import is_op, op_of
from jumar.ops.resources.structs import frozen
from jumar.ops.structure import VectorFunction

MAX_INLINING_DEPTH = 32

_MUTATORS = frozenset(
    {"append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "update", "add", "setdefault"}
)
_RUN_TIME_FORMS: dict[str, str] = {
    "abs": "use pl.scalar_abs",
    "int": "use pl.astype",
    "float": "use pl.astype",
    "bool": "compare with zero",
    "print": "use pl.printf",
    "range": "use pl.range",
    "ceil": "use pl.scalar_ceil or pl.ceildiv",
    "floor": "use pl.scalar_floor",
}


@dataclass
class Invocation:
    node: ast.Call
    arguments: list[Any]
    keywords: dict[str, Any]
    targets: tuple[str, ...]

    @property
    def values(self) -> list[Any]:
        return [*self.arguments, *self.keywords.values()]


def call(walker: Walker, node: ast.Call, targets: tuple[str, ...] = ()) -> object:
    """`targets` are the names that the result is assigned to."""
    callee = walker.visit(node.func)
    invocation = Invocation(node, items_of(walker, node.args), _keywords(walker, node), targets)
    if callee is older.tiles.launch:
        callee = _call_op(walker, callee, invocation)
        invocation = Invocation(ast.copy_location(ast.Call(node.func, [], []), node), [], {}, targets)
    while isinstance(callee, partial):
        invocation.arguments[:0] = callee.args
        invocation.keywords = callee.keywords | invocation.keywords
        callee = callee.func
    if isinstance(callee, VectorFunction):
        return _call_vector_function(walker, callee, invocation)
    if not callable(callee):
        raise InvalidType(f"`{text_of(node.func)}` is {describe(callee)}, which cannot be called")
    if debugging.is_breakpoint(callee):
        debugging.add_breakpoint(walker, node)
        return None
    if is_op(callee) or belongs_to_language(callee):
        return _call_op(walker, callee, invocation)
    if isinstance(callee, MethodType) and isinstance(callee.__func__, FunctionType):
        invocation.arguments.insert(0, callee.__self__)
        callee = callee.__func__
    if isinstance(callee, FunctionType) and is_stage(callee) and walker.pipeline:
        _call_stage(walker, walker.pipeline, callee, invocation)
        return None
    if isinstance(callee, FunctionType):
        return _call_helper(walker, callee, invocation)
    return _call_builtin(walker, callee, invocation)


def _keywords(walker: Walker, node: ast.Call) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for keyword in node.keywords:
        value = walker.visit(keyword.value)
        given = {keyword.arg: value} if keyword.arg else dict(value)
        for name in given.keys() & keywords.keys():
            raise InvalidArgument(f"the keyword argument `{name}` is given twice")
        keywords.update(given)
    return keywords


def _announce(walker: Walker, name: str, invocation: Invocation, traits: Trait = Trait.NONE) -> None:
    node = invocation.node
    written = [*node.args, *(keyword.value for keyword in node.keywords)]
    names: dict[int, str] = {}
    if len(written) == len(invocation.values):
        _collect_names(names, written, invocation.values)
    previous = tuple(_previous(walker, target) for target in invocation.targets)
    walker.builder.call = Call(
        name, walker.location(node), names, invocation.targets, previous, traits=traits
    )


def _collect_names(names: dict[int, str], nodes: Sequence[ast.expr], values: Sequence[object]) -> None:
    for node, value in zip(nodes, values, strict=False):
        if isinstance(value, Composite | Expr | bool):
            names.setdefault(id(value), text_of(node))
        elif isinstance(node, ast.List | ast.Tuple) and isinstance(value, list | tuple):
            _collect_names(names, node.elts, value)


def _previous(walker: Walker, name: str) -> object:
    """Only register ops keep part of what their target held."""
    binding = walker.frame.names.get(name)
    if not walker.builder.function_mode or isinstance(binding, Partial):
        return None
    try:
        return settle(binding)
    except PyptoProError:
        return None


def _call_op(walker: Walker, function: Callable[..., object], invocation: Invocation) -> object:
    entry = op_of(function)
    name = entry.name if entry else getattr(function, "__name__", "call")
    if any(isinstance(value, dict) for value in invocation.values):
        raise InvalidType(
            f"{name}: Unsupported closure variable type: dict", hint="pass one of the dictionary's values"
        )
    _announce(walker, name, invocation, entry.traits if entry else Trait.NONE)
    restrictions.check_in_threads(walker.builder, entry)
    if entry:
        function = older.rewritten(function, invocation.arguments, invocation.keywords)
    if invocation.keywords:
        by_keyword = frozenset(map(id, invocation.keywords.values())) - set(map(id, invocation.arguments))
        walker.builder.call = replace(walker.builder.call, by_keyword=by_keyword)
    try:
        result = function(*invocation.arguments, **invocation.keywords)
    except TypeError as error:
        if not isinstance(error, PyptoProError):
            _bind(name, function, invocation)
        raise
    if entry:
        restrictions.check_op_call(entry, invocation.node, result)
    restrictions.check_in_vector_function(walker.builder, result)
    result = walker.held(result)
    if walker.builder.settings.probes.first_nan:
        debugging.check_for_nan(invocation.node, result, invocation.values, invocation.keywords)
    return result


def _bind(name: str, function: Callable[..., object], invocation: Invocation) -> dict[str, Any]:
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*invocation.arguments, **invocation.keywords)
    except TypeError as error:
        bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
        raise InvalidArgument(f"{name}: {error}", hint=f"write {name}{inspect.Signature(bare)}") from None
    bound.apply_defaults()
    return dict(bound.arguments)


def _call_builtin(walker: Walker, function: Callable[..., object], invocation: Invocation) -> object:
    name, arguments = getattr(function, "__name__", "call"), invocation.arguments
    if name in _MUTATORS and isinstance(getattr(function, "__self__", None), list | dict | set):
        raise NotSupported(
            f"`{name}` would change a compile-time container, and those are immutable in a kernel",
            hint="build it outside the kernel, or keep scalars that change in a pl.array",
        )
    extreme = function is builtins.min or function is builtins.max
    if extreme and len(arguments) > 1 and not invocation.keywords and all(map(scalar.is_scalar, arguments)):
        _announce(walker, name, invocation)
        return reduce(scalar.min if function is builtins.min else scalar.max, arguments)
    if function is builtins.len and len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        return len(arguments[0])
    if not is_constant(invocation.values):
        raise NotSupported(
            f"`{name}` works only on compile-time values in a kernel",
            hint=_RUN_TIME_FORMS.get(name, "use the language's ops, or a Python function made of them"),
        )
    return _run_natively(function, invocation)


def _run_natively(function: Callable[..., object], invocation: Invocation) -> object:
    """In a context without a builder, so that any op that would add code raises instead."""
    keywords = {name: untyped(value) for name, value in invocation.keywords.items()}
    return literal(contextvars.Context().run(function, *untyped(invocation.arguments), **keywords))


def _call_helper(walker: Walker, function: FunctionType, invocation: Invocation) -> object:
    """A function of constants that uses nothing of the language is plain Python, with all of its syntax."""
    if is_constant(invocation.values) and _is_plain_python(walker, function):
        walker.dependencies.everything_in(function, invocation.values)
        try:
            return _run_natively(function, invocation)
        except InvalidOperation:
            pass  # it reached an op by a route that its names did not show
    function = inspect.unwrap(function)
    parameters = _bind(function.__name__, function, invocation)
    if not is_constant(invocation.values):
        _check_helper(walker, function, invocation.node)
    result = _inline(walker, function, parameters, invocation.node)
    if result is None or not is_constant(result):  # PyPTO Pro lets Python evaluate the others
        _check_helper(walker, function, invocation.node)
    return result


def _check_helper(walker: Walker, function: FunctionType, node: ast.Call) -> None:
    if walker.builder.function_mode == "simd":
        raise InvalidOperation(
            f"a vector function cannot call the plain function {function.__name__}",
            hint="make it a vector function, or write it out",
        )
    restrictions.check_call(function, node)


def _is_plain_python(walker: Walker, function: FunctionType) -> bool:
    return not any(
        name in walker.constants
        or name == "vf"
        or belongs_to_language(value)
        or isinstance(value, VectorFunction)
        for _, name, value in reachable_names(function)
    )


def _call_stage(walker: Walker, pipeline: Pipeline, function: FunctionType, invocation: Invocation) -> None:
    parameters = _bind(function.__name__, function, invocation)
    restrictions.check_call(function, invocation.node)

    def run(arguments: list[object]) -> object:
        return _inline(walker, function, dict(zip(parameters, arguments, strict=True)), invocation.node)

    pipeline.call_stage(
        walker, invocation.node, function.__name__, walker.held(list(parameters.values())), run
    )


def _call_vector_function(walker: Walker, callee: VectorFunction, invocation: Invocation) -> object:
    from jumar.ops.vf import call as vector_call

    function = inspect.unwrap(callee.function)
    restrictions.check_vector_call(walker, callee, invocation.node)
    parameters = _bind(function.__name__, function, invocation)
    _announce(walker, function.__name__, invocation)
    outer_call = walker.builder.call
    arguments = frozen(walker.held(list(parameters.values())))  # the function runs later than its call

    def inline(entered: list[Any]) -> Any:
        named = dict(zip(parameters, entered, strict=True))
        return _inline(walker, function, named, invocation.node, callee.mode)

    if callee.mode == "simt":
        return simt.calls.call(callee, dict(zip(parameters, arguments, strict=True)), inline)
    if callee.mode == "simd_tile":
        return tile_functions.call(arguments, inline)
    with vector_call.vector_function(arguments) as entered:
        inline(entered)
        walker.builder.call = outer_call
    return None


def _inline(
    walker: Walker,
    function: FunctionType,
    parameters: dict[str, object],
    node: ast.Call,
    mode: str | None = None,
) -> object:
    caller = walker.frame
    chain = caller.chain
    if any(frame.function is function for frame in chain):
        raise NotSupported(
            f"{function.__name__} calls itself, and recursion cannot be inlined", hint="use a loop"
        )
    if len(chain) > MAX_INLINING_DEPTH:
        raise NotSupported(f"helpers are nested more than {MAX_INLINING_DEPTH} deep")
    names = {name: walker.held(value, name) for name, value in parameters.items()}
    walker.frame = Frame(function, names, caller, walker.location(node), mode)
    try:
        return run_body(walker)
    finally:
        walker.frame = caller


def run_body(walker: Walker) -> object:
    """Compiles the function of the current frame, and returns its result."""
    frame, builder = walker.frame, walker.builder
    body, definition = frame.scope.body, function_ast(frame.function)
    with builder.inside(body):
        walker.reach(Moment.ENTERING, definition)
        if not walker.run(definition.body):
            walker.reach(Moment.RETURNING, definition)
            frame.returns.append((walker.edge(Break(frame.scope)), None))
    edges, results = [edge for edge, _ in frame.returns], [result for _, result in frame.returns]
    if len(edges) == 1 and edges[0].statements is body:
        builder.statements.extend(body[:-1])  # its only return comes last, so it needs no scope
        return results[0]
    builder.add(frame.scope)
    try:
        return join_values(edges, results) if edges else None
    except MismatchError as mismatch:
        raise InvalidType(
            f"{frame.function.__name__} returns {mismatch}", hint="return one type on every path"
        ) from None


RULES: dict[type, Rule] = {ast.Call: call}
