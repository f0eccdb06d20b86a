"""Where in the user's text a line can be added."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from jumar.base.locations import Location


@dataclass(frozen=True)
class Block:
    """A loop or branch of the inlined text."""

    start: Location
    lines: range
    is_loop: bool

    def holds(self, location: Location) -> bool:
        return any(
            (place.file, place.caller) == (self.start.file, self.start.caller) and place.line in self.lines
            for place in (location, *location.callers)
        )


def blocks_around(location: Location) -> list[Block]:
    """The loops and branches between this place and its section, outermost first."""
    blocks: list[Block] = []
    for place in (*reversed(location.callers), location):
        for holder in holders(place)[:-1]:
            if isinstance(holder, ast.With):
                blocks.clear()
            elif isinstance(holder, ast.FunctionDef):  # what is around a definition does not run with it
                blocks = [block for block in blocks if block.start.caller != place.caller]
            elif isinstance(holder, ast.For | ast.While | ast.If):
                start = replace(span_of(holder, place.file), caller=place.caller)
                lines = range(holder.lineno, (holder.end_lineno or 0) + 1)
                blocks.append(Block(start, lines, not isinstance(holder, ast.If)))
    return blocks


class Arm(NamedTuple):
    """A loop's body, or one side of a branch."""

    file: str
    caller: Location | None
    line: int
    is_else: bool


def arms(location: Location) -> frozenset[Arm]:
    """Those that hold this place."""
    return frozenset(
        Arm(place.file, place.caller, outer.lineno, inner in outer.orelse)
        for place in (location, *location.callers)
        for outer, inner in pairwise(holders(place))
        if isinstance(outer, ast.For | ast.While | ast.If)
    )


def statement_at(location: Location, text: str | None = None) -> ast.stmt | None:
    """The statement that holds this place, in its file or in `text`. For an `elif`, its `if`."""
    nest = holders(location, text)
    while len(nest) > 1 and _is_elif(nest[-1], nest[-2]):
        nest.pop()
    return nest[-1] if nest else None


def span_of(node: ast.stmt | ast.expr | ast.keyword, file: str) -> Location:
    return Location(file, node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)


def start_of(location: Location) -> Location:
    statement = statement_at(location)
    return replace(location, line=statement.lineno) if statement else location


def keyword_at(call: Location, name: str) -> tuple[Location, str] | None:
    """The span of the call's `name=value`, and the value's text."""
    statement = statement_at(call)
    for node in ast.walk(statement) if statement else ():
        if isinstance(node, ast.Call) and (node.lineno, node.col_offset) == (call.line, call.column):
            for keyword in (keyword for keyword in node.keywords if keyword.arg == name):
                return span_of(keyword, call.file), ast.unparse(keyword.value)
    return None


def end_of_section(location: Location) -> Location | None:
    """The last statement of the section around this place, unless a loop repeats it."""
    for place in (location, *location.callers):
        nest = holders(place)
        section = next((holder for holder in reversed(nest) if isinstance(holder, ast.With)), None)
        if section and isinstance(nest[nest.index(section) - 1], ast.FunctionDef):
            return span_of(section.body[-1], place.file)
    return None


def text_order(location: Location) -> list[int]:
    """Sorts the places of one kernel by their order in its inlined text."""
    return [call.line for call in (*reversed(location.callers), location)]


def share_a_loop(first: Location, second: Location) -> bool:
    return any(
        other.file == place.file and other.line in _loop_around(place)
        for place in (first, *first.callers)
        for other in (second, *second.callers)
    )


def is_repeated_after(condition: Location, other: Location) -> bool:
    """Whether the first place is the condition of a `while` whose body holds the second."""
    nest = holders(condition)
    inner = [holder for place in (other, *other.callers) for holder in holders(place)[:-1]]
    return bool(nest) and isinstance(nest[-1], ast.While) and nest[-1] in inner


def _loop_around(location: Location) -> range:
    """The lines of the outermost loop of its function that holds this place, if any does."""
    loop = None
    for holder in reversed(holders(location)):
        if isinstance(holder, ast.FunctionDef):
            break
        loop = holder if isinstance(holder, ast.For | ast.While) else loop
    return range(loop.lineno, (loop.end_lineno or 0) + 1) if loop else range(0)


def stands_between(sync: Location, first: Location, second: Location) -> bool:
    """Whether every path from `first` to `second` passes the start of the statement at `sync`."""
    around = holders(sync)
    if (sync.file, sync.caller) != (second.file, second.caller) or not around:
        return False
    statement, parent = around[-1], around[-2] if len(around) > 1 else parsed(text_of(sync.file))[0]
    following = [each for each in siblings(statement, [parent]) if each.lineno >= statement.lineno]
    end = next((each for each in holders(second) if each in following), None)
    if end is None or _is_elif(statement, parent):
        return False
    passed = range(statement.lineno, (end.end_lineno or 0) + 1)
    return not any(place.file == sync.file and place.line in passed for place in (first, *first.callers))


def siblings(statement: ast.stmt, nodes: Iterable[ast.AST]) -> list[ast.stmt]:
    """The block that the statement is part of, in one of `nodes`."""
    fields = (items for node in nodes for _, items in ast.iter_fields(node) if isinstance(items, list))
    return next((items for items in fields if statement in items), [statement])


def _is_elif(statement: ast.stmt, outer: ast.AST) -> bool:
    return (
        isinstance(outer, ast.If) and statement in outer.orelse and statement.col_offset == outer.col_offset
    )


def holders(location: Location, text: str | None = None) -> list[ast.stmt]:
    """The statements around the place, outermost first. A place with no column means its line's first."""
    return list(_holders(text_of(location.file) if text is None else text, location.line, location.column))


@functools.lru_cache(maxsize=4096)
def _holders(text: str, line: int, column: int) -> tuple[ast.stmt, ...]:
    _, nodes = parsed(text)
    column = column or min((n.col_offset for n in nodes if n.lineno == line), default=0)
    return tuple(
        node
        for node in nodes
        if (node.lineno, node.col_offset) <= (line, column) < (node.end_lineno or 0, node.end_col_offset or 0)
    )


def text_of(file: str) -> str:
    return "".join(linecache.getlines(file))


@functools.lru_cache(maxsize=16)
def parsed(text: str) -> tuple[ast.Module, list[ast.stmt]]:
    """Also gives all the statements, outermost first."""
    module = ast.Module([], [])
    with contextlib.suppress(SyntaxError, ValueError):  # the file may have changed since it was compiled
        module = ast.parse(text)
    return module, [node for node in ast.walk(module) if isinstance(node, ast.stmt)]
