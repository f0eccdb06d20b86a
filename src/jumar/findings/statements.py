"""Where in the user's text a line can be added."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
from dataclasses import dataclass, replace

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
        for holder in _holders(place)[:-1]:
            if isinstance(holder, ast.With):
                blocks.clear()
            elif isinstance(holder, ast.FunctionDef):  # what is around a definition does not run with it
                blocks = [block for block in blocks if block.start.caller != place.caller]
            elif isinstance(holder, ast.For | ast.While | ast.If):
                start = replace(place, line=holder.lineno, column=holder.col_offset)
                lines = range(holder.lineno, (holder.end_lineno or 0) + 1)
                blocks.append(Block(start, lines, not isinstance(holder, ast.If)))
    return blocks


def start_of(location: Location) -> Location:
    """The first line of the statement that holds this place. For an `elif`, that of its `if`."""
    holders = _holders(location)
    while len(holders) > 1 and _is_elif(holders[-1], holders[-2]):
        holders.pop()
    return replace(location, line=holders[-1].lineno) if holders else location


def is_repeated_after(condition: Location, other: Location) -> bool:
    """Whether the first place is the condition of a `while` whose body holds the second."""
    holders = _holders(condition)
    inner = [holder for place in (other, *other.callers) for holder in _holders(place)[:-1]]
    return bool(holders) and isinstance(holders[-1], ast.While) and holders[-1] in inner


def loop_around(location: Location) -> range:
    """The lines of the outermost loop of its function that holds this place, if any does."""
    loop = None
    for holder in reversed(_holders(location)):
        if isinstance(holder, ast.FunctionDef):
            break
        loop = holder if isinstance(holder, ast.For | ast.While) else loop
    return range(loop.lineno, (loop.end_lineno or 0) + 1) if loop else range(0)


def stands_between(sync: Location, first: Location, second: Location) -> bool:
    """Whether every path from `first` to `second` passes the start of the statement at `sync`."""
    around = _holders(sync)
    if (sync.file, sync.caller) != (second.file, second.caller) or len(around) < 2:
        return False
    statement, parent = around[-1], around[-2]
    bodies = [items for _, items in ast.iter_fields(parent) if isinstance(items, list) and statement in items]
    following = [each for body in bodies for each in body[body.index(statement) :]]
    end = next((each for each in _holders(second) if each in following), None)
    if end is None or _is_elif(statement, parent):
        return False
    passed = range(statement.lineno, (end.end_lineno or 0) + 1)
    return not any(place.file == sync.file and place.line in passed for place in (first, *first.callers))


def _is_elif(statement: ast.stmt, outer: ast.stmt) -> bool:
    return (
        isinstance(outer, ast.If) and statement in outer.orelse and statement.col_offset == outer.col_offset
    )


def _holders(location: Location) -> list[ast.stmt]:
    """The statements around the place, outermost first."""
    return [
        node
        for node in _statements("".join(linecache.getlines(location.file)))
        if (node.lineno, node.col_offset)
        <= (location.line, location.column)
        < (node.end_lineno or 0, node.end_col_offset or 0)
    ]


@functools.lru_cache(maxsize=16)
def _statements(text: str) -> list[ast.stmt]:
    with contextlib.suppress(SyntaxError, ValueError):  # the file may have changed since it was compiled
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    return []
