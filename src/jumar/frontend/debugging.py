"""Where the frontend hands the debugger what only it knows: statements, and the names that are in scope."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from jumar.base.errors import PyptoProError
from jumar.frontend.joins import Partial, PeekedNames, Pending, UnshowableError, settle
from jumar.frontend.source import text_of
from jumar.frontend.walker import Frame, Listener, Moment, Walker
from jumar.ir.builder import Probes
from jumar.ir.program import KernelProgram

Program = TypeVar("Program", bound=KernelProgram)


def is_breakpoint(callee: Any) -> bool:
    set_trace = getattr(sys.modules.get("pdb"), "set_trace", None)
    return callee is builtins.breakpoint or (callee is set_trace and callable(callee))


def add_breakpoint(walker: Walker, node: ast.expr | ast.stmt, requests: Sequence[Any] = ()) -> None:
    from jumar.probes import breakpoints

    walker.announce("breakpoint", node)
    location = walker.location(node)
    levels = [
        breakpoints.Level(frame.function, place, _visible(walker, frame))
        for frame, place in zip(walker.frame.chain, [location, *location.callers], strict=True)
    ]
    breakpoints.add_stop(levels, requests)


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
    if probes.watches or probes.first_nan:
        from jumar.probes import instrument

        instrument.instrument(program, probes)
    return program


def listeners(probes: Probes) -> list[Listener]:
    return [_stop] if probes.breakpoints else []


def _stop(walker: Walker, moment: Moment, node: ast.stmt, _result: Any) -> None:
    from jumar.probes import breakpoints

    if moment is not Moment.BEFORE:
        return
    header = getattr(node, "iter", None) or getattr(node, "test", None) or node
    last_line = node.lineno if isinstance(node, ast.With) else header.end_lineno or node.lineno
    requests = breakpoints.requests_at(walker.location(node).file, node.lineno, last_line)
    if requests:
        add_breakpoint(walker, node, requests)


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
