"""Kernel lines and branches for coverage.py.

Generated code sets a byte at each statement and untaken condition. After the launch, empty Python functions
with the kernel's file and line numbers walk the same paths. So coverage.py's own tracer records them, and
applies its settings and contexts.
"""

from __future__ import annotations

import ast
import ctypes
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress, pairwise
from types import CodeType, FunctionType

from jumar.base.dtypes import UINT8
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.program import Inline
from jumar.ir.sites import Table, Tables
from jumar.probes import session

_ENTRY, _EXIT = -1, -2  # as line numbers
_NO_SITE = -1  # so that findings and traces are those of a run without coverage

Arc = tuple[int, int]


@dataclass(frozen=True)
class Point:
    """The start of a statement, or where its condition has failed. The definition stands for its own end."""

    function: FunctionType
    definition: ast.FunctionDef
    node: ast.stmt
    skips: bool = False


def add_point(point: Point) -> None:
    builder = current()
    number = builder.tables.probed.setdefault(Point, Table[Point]()).number(point)
    table = session.word(builder.settings.probes, session.Word.REACHED)
    builder.add(Inline(_NO_SITE, _set, (table,), {"number": number}))


def _set(e: Emitter, table: Value, *, number: int) -> None:
    """It looks first, so that host threads do not fight over the cache line."""
    byte = e.pointer_at(table) + number
    with e.when(byte.load(UINT8).eq(0), rarely=True):
        byte.store(e.constant(UINT8, 1))


@contextmanager
def measured(tables: Tables) -> Iterator[int]:
    """Run the launch inside this. It gives the address of the bytes."""
    points: Sequence[Point] = tables.probed.get(Point, Table()).entries
    reached = (ctypes.c_uint8 * len(points))()
    try:
        yield ctypes.addressof(reached)
    finally:
        for walk in _walks(tuple(compress(points, bytes(reached)))):
            walk()


@functools.lru_cache(maxsize=256)
def _walks(points: tuple[Point, ...]) -> list[FunctionType]:
    by_function = defaultdict(list)
    for point in points:
        by_function[point.function, point.definition].append(point)
    return [
        _walking(function, path)
        for (function, definition), own in by_function.items()
        for path in _paths(set(_Flow(definition, own).arcs()))
    ]


class _Flow:
    """The jumps between lines that one function has made."""

    def __init__(self, definition: ast.FunctionDef, points: Sequence[Point]) -> None:
        self.definition = definition
        self.started = {point.node for point in points if not point.skips}
        self.skipped = {point.node for point in points if point.skips}

    def arcs(self) -> Iterator[Arc]:
        body = self.definition.body[ast.get_docstring(self.definition) is not None :]
        yield from self._jump(_ENTRY, [*body, self.definition][0])
        yield from self._block(body, self.definition, self.definition, self.definition)

    def _block(
        self, block: list[ast.stmt], after: ast.stmt, loop: ast.stmt, after_loop: ast.stmt
    ) -> Iterator[Arc]:
        for node, following in pairwise([*block, after]):
            if node not in self.started:
                return
            if isinstance(node, ast.If | ast.With | ast.For | ast.While):
                is_loop, otherwise = isinstance(node, ast.For | ast.While), getattr(node, "orelse", [])
                exits = (node, node, following) if is_loop else (following, loop, after_loop)
                yield from self._jump(node.lineno, node.body[0])
                yield from self._block(node.body, *exits)
                if node in self.skipped:
                    yield from self._jump(node.lineno, [*otherwise, following][0])
                    yield from self._block(otherwise, *exits)
            else:
                jumps = {ast.Return: self.definition, ast.Break: after_loop, ast.Continue: loop}
                yield from self._jump(node.lineno, jumps.get(type(node), following))

    def _jump(self, line: int, target: ast.stmt) -> Iterator[Arc]:
        if target in self.started:  # a launch can end at any line
            yield line, _EXIT if target is self.definition else target.lineno


def _paths(arcs: set[Arc]) -> Iterator[list[int]]:
    """Lists of lines that take all of the arcs between them, and no other."""
    before = _neighbours_towards(_ENTRY, arcs)
    after = _neighbours_towards(_EXIT, [(last, first) for first, last in arcs])
    left = {(first, last) for first, last in arcs if first != last}
    while left:
        first, last = max(left)
        path = [*_chain(first, before)][::-1] + [*_chain(last, after)]
        left.difference_update(pairwise(path))
        yield [line for line in path if line > 0]


def _neighbours_towards(root: int, arcs: Iterable[Arc]) -> dict[int, int]:
    """For each line that can be reached from `root`, the one before it on a shortest way."""
    onward = defaultdict(list)
    for first, last in sorted(arcs):
        onward[first].append(last)
    found, queue = {}, [root]
    for line in queue:
        for other in onward[line]:
            if other not in found:
                found[other] = line
                queue.append(other)
    return found


def _chain(line: int | None, neighbours: dict[int, int]) -> Iterator[int]:
    while line is not None:
        yield line
        line = neighbours.get(line)


def _walking(function: FunctionType, path: list[int]) -> FunctionType:
    original, module = function.__code__, ast.parse("def walk(): pass")
    definition = ast.increment_lineno(module, original.co_firstlineno - 1).body[0]
    assert isinstance(definition, ast.FunctionDef)
    lines: list[ast.stmt] = [ast.Pass(lineno=line, end_lineno=line, col_offset=0) for line in path]
    definition.body = lines or definition.body
    constants = compile(module, original.co_filename, "exec").co_consts
    code = next(each for each in constants if isinstance(each, CodeType))
    return FunctionType(code.replace(co_name=original.co_name), function.__globals__)
