"""Marks both sides of each statement that may do more than compute scalars, for `jumar fix`."""

from __future__ import annotations

import ast
from dataclasses import replace

from jumar.base.locations import Location
from jumar.emit import Emitter
from jumar.ir.builder import Builder, Call
from jumar.ir.points import Mark, Point, Side
from jumar.ir.program import Inline

_MAY_ACCESS = ast.Call | ast.Subscript
_COMPOUND = ast.If | ast.For | ast.While


def add_mark(builder: Builder, side: Side, node: ast.stmt, location: Location) -> None:
    if builder.function_mode or builder.settings.mode != "simd" or not _is_marked(node):
        return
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
