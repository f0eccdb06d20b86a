"""Where the frontend hands the debugger what only it knows: statements, and the names that are in scope."""

from __future__ import annotations

import ast
import builtins
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from jumar.base.errors import PyptoProError
from jumar.frontend.joins import Partial, PeekedNames, Pending, UnshowableError, settle
from jumar.frontend.source import assigned_names, function_ast, text_of
from jumar.frontend.walker import Frame, Listener, Moment, Walker
from jumar.ir.builder import Probes
from jumar.ir.expr import Expr
from jumar.ir.program import KernelProgram, Statement

if TYPE_CHECKING:
    from jumar.probes.breakpoints import Request

Program = TypeVar("Program", bound=KernelProgram)


def is_breakpoint(callee: Any) -> bool:
    set_trace = getattr(sys.modules.get("pdb"), "set_trace", None)
    return callee is builtins.breakpoint or (callee is set_trace and callable(callee))


@dataclass
class _Stops:
    latest: tuple[ast.AST, Statement] | None = None
    breaks_in_function: bool = False  # in the vector function that is being compiled


def add_breakpoint(walker: Walker, node: ast.expr | ast.stmt, requests: Sequence[Request] = ()) -> None:
    builder = walker.builder
    if not builder.settings.probes.steps:
        builder.tables.probed[_Stops] = True
        return
    statement, aside = builder.state(_Stops).latest or (None, None)
    if not requests and getattr(statement, "value", None) is node and builder.statements[-1] is aside:
        builder.statements.pop()  # the line would stop a step twice
    _add_stop(walker, node, requests, is_call=not requests)
    builder.state(_Stops).breaks_in_function |= bool(builder.function_mode)


def _add_stop(
    walker: Walker,
    node: ast.expr | ast.stmt,
    requests: Sequence[Request] = (),
    result: Any = None,
    **kind: bool,
) -> None:
    from jumar.probes import breakpoints

    location = walker.location(node)
    levels: list[breakpoints.Level] = []
    is_scalar = walker.builder.settings.mode != "simt"
    for frame, place in zip(walker.frame.chain[::-1], [*location.callers[::-1], location], strict=True):
        is_scalar = is_scalar and frame.mode not in ("simd", "simt")
        levels.insert(0, breakpoints.Level(frame.function, place, _visible(walker, frame), is_scalar))
    if kind.get("returns"):
        levels[0].names["__return__"] = result
    with walker.builder.aside():
        walker.announce("breakpoint", node)
        breakpoints.add_stop(levels, requests, **kind)
    walker.builder.state(_Stops).latest = node, walker.builder.statements[-1]


def _visible(walker: Walker, frame: Frame) -> dict[str, Any]:
    """Showing a name reads it, which fails if it has no single type. The kernel is then built without it."""
    builder, names = walker.builder, dict(walker.constants)
    for name, cell in zip(frame.function.__code__.co_freevars, frame.function.__closure__ or (), strict=True):
        with suppress(ValueError):
            names[name] = cell.cell_contents
    for name, binding in frame.names.items():
        if isinstance(binding, Pending) and binding.compute is not None:
            if isinstance(binding, Partial) or name in builder.settings.probes.unshown:
                continue
            builder.state(PeekedNames).add(name)
        try:
            names[name] = settle(binding)
        except PyptoProError:
            raise UnshowableError(name) from None
    return names


def with_probes(build: Callable[[Probes], Program], probes: Probes) -> Program:
    try:
        program = build(probes)
    except UnshowableError as error:
        return with_probes(build, replace(probes, unshown=probes.unshown | {error.message}))
    if _Stops in program.tables.probed:  # it has a breakpoint, and a step from there can end anywhere
        return with_probes(build, replace(probes, steps=True))
    if probes != Probes(first_word=probes.first_word):
        from jumar.probes import instrument

        instrument.instrument(program, probes)
    return program


def listeners(probes: Probes) -> list[Listener]:
    wanted = {
        _mark: probes.points,
        _cover: probes.coverage,
        _stop: probes.breakpoints or probes.steps,
        _name: probes.watches or probes.questions,
    }
    return [listener for listener, is_wanted in wanted.items() if is_wanted]


def _mark(walker: Walker, moment: Moment, node: ast.stmt, _result: object) -> None:
    from jumar.probes import points

    if moment in (Moment.BEFORE, Moment.AFTER):
        points.add_mark(
            walker.builder, "before" if moment is Moment.BEFORE else "after", node, walker.location(node)
        )


def mark_ways(walker: Walker, node: ast.If | ast.IfExp, condition: Expr | bool) -> None:
    if walker.builder.settings.probes.points:
        from jumar.probes import points

        points.add_ways(walker.builder, condition, walker.location(node))


def _cover(walker: Walker, moment: Moment, node: ast.stmt, _result: object) -> None:
    from jumar.probes import coverage

    if moment in (Moment.BEFORE, Moment.SKIPPING, Moment.RETURNING):
        function = walker.frame.function
        definition = function_ast(function)
        node = definition if moment is Moment.RETURNING else node
        with walker.builder.aside():
            coverage.add_point(coverage.Point(function, definition, node, moment is Moment.SKIPPING))


def _stop(walker: Walker, moment: Moment, node: ast.stmt, result: Any) -> None:
    """Before each statement, at a loop's line before each further pass, and as a function returns."""
    from jumar.probes import breakpoints

    builder, loops = walker.builder, walker.frame.loops
    if not builder.function_mode and builder.state(_Stops).breaks_in_function:
        builder.state(_Stops).breaks_in_function = False
        with builder.aside():  # so that a step out of a vector function finds the kernel just after it
            breakpoints.settle()
    steps = builder.settings.probes.steps
    if steps and moment is Moment.ENTERING and not (walker.frame.caller or builder.function_mode):
        with builder.aside():
            breakpoints.add_start()
    if moment is Moment.BEFORE:
        header = getattr(node, "iter", None) or getattr(node, "test", None) or node
        last_line = node.lineno if isinstance(node, ast.With) else header.end_lineno or node.lineno
        if requests := breakpoints.requests_at(walker.location(node).file, node.lineno, last_line):
            add_breakpoint(walker, node, requests)
        elif steps and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            _add_stop(walker, node)
    ends_pass = moment is Moment.AFTER and loops and node is loops[-1].node.body[-1]
    if steps and (ends_pass or (moment is Moment.BEFORE and isinstance(node, ast.Continue))):
        _add_stop(walker, loops[-1].node)
    if steps and moment is Moment.RETURNING:
        _add_stop(walker, node, result=result, returns=True, at_end=not isinstance(node, ast.Return))


def _name(walker: Walker, moment: Moment, node: ast.stmt, _result: object) -> None:
    """Tells the record what the text calls its tiles, registers and scalars."""
    from jumar.probes.trail import naming

    frame, location = walker.frame, walker.location(node)
    if moment is Moment.ENTERING and not frame.caller:
        naming.begin()
    elif moment is Moment.ENTERING or (moment is Moment.AFTER and not hasattr(node, "body")):
        arguments = inspect.signature(frame.chain[-1].function).parameters
        for name in frame.names if moment is Moment.ENTERING else assigned_names(node):
            if name not in arguments:
                naming.name_tile(name, frame.names.get(name))
            if moment is Moment.AFTER:
                naming.name_value(name, frame.names.get(name), location)


def check_for_nan(node: ast.AST, result: Any, values: Sequence[Any], keywords: Mapping[str, Any]) -> None:
    """`values` are the operands of the call or operator at `node`, which has just been compiled."""
    from jumar.probes import nan_lanes

    if isinstance(node, ast.Call):
        parts = [*node.args, *(keyword.value for keyword in node.keywords)]
    else:
        parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    texts = list(map(text_of, parts))
    if len(parts) != len(values) or any(isinstance(part, ast.Starred) for part in parts):
        texts = [f"operand {number + 1}" for number in range(len(values))]
    operands = list(zip(texts, values, strict=True))
    nan_lanes.check_result(result, operands, by_blocks=bool(keywords.get("datablock")))
