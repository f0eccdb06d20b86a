"""Marks both sides of each statement that may do more than compute scalars, and each way of a branch."""

from __future__ import annotations

import ast
from dataclasses import replace

from jumar.base.locations import Location
from jumar.emit import Emitter
from jumar.ir.builder import Builder, Call
from jumar.ir.expr import Expr
from jumar.ir.points import Mark, Point, Side, Way
from jumar.ir.program import Inline

_MAY_ACCESS = ast.Call | ast.Subscript
_COMPOUND = ast.If | ast.For | ast.While


def add_mark(builder: Builder, side: Side, node: ast.stmt, location: Location) -> None:
    if _is_recorded(builder) and _is_marked(node):
        _add(builder, side, location)


def add_ways(builder: Builder, condition: Expr | bool, location: Location) -> None:
    """On a branch of their own, as one with an effect treats unwritten data in another way."""
    if not _is_recorded(builder):
        return
    if isinstance(condition, bool):
        _add(builder, "then" if condition else "otherwise", location)
        return
    with builder.aside():
        with builder.when(condition) as branch:
            _add(builder, "then", location)
        with builder.inside(branch.otherwise):
            _add(builder, "otherwise", location)


def _is_recorded(builder: Builder) -> bool:
    return not builder.function_mode and builder.settings.mode == "simd"


def _add(builder: Builder, side: Side | Way, location: Location) -> None:
    with builder.aside():
        builder.call = Call(side, location)
        builder.inline(_pass)
        work = builder.statements[-1]
    assert isinstance(work, Inline)
    point = Point(side, replace(location, caller=None))
    builder.tables.probed.setdefault(Mark, set()).add(Mark(work.site, builder.core, point))


def _is_marked(node: ast.stmt) -> bool:
    has_access = any(isinstance(part, _MAY_ACCESS) for part in ast.walk(node))
    return isinstance(node, _COMPOUND) or (has_access and not isinstance(node, ast.With))


def _pass(e: Emitter) -> None:
    e.call_void("jumar_mark", e.core, e.site)
