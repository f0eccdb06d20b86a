"""The syntax tree of a function, with the positions that it has in its file."""

from __future__ import annotations

import ast
import inspect
import io
import linecache
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from jumar.base.errors import NotSupported
from jumar.base.locations import Location


def function_ast(function: Callable[..., Any]) -> ast.FunctionDef:
    """The definition, shared between callers: do not change it."""
    function = inspect.unwrap(function)
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)
    return _definition(code, code.co_filename)


@lru_cache(maxsize=4096)
def _definition(code: CodeType, file: str) -> ast.FunctionDef:
    """`file` is part of the key because equal code objects may come from different files."""
    linecache.checkcache(file)
    if file == "<string>" and sys.argv[:1] == ["-c"]:
        _keep(file, io.StringIO(sys.orig_argv[-len(sys.argv)]).readlines())  # just before its arguments
    text = "".join(linecache.getlines(file) or _typed_lines(code))
    location = Location(file, code.co_firstlineno)
    if not text:
        raise NotSupported(
            f"Python keeps no source text for {code.co_name}, which was defined in {file}",
            hint="define kernels and their helpers in a file or a notebook cell, not through exec, "
            "a cell magic such as %%time, standard input or, before Python 3.13, the interactive prompt",
            location=location,
        )
    tree = _parse(text)
    found = [] if tree is None else list(_candidates(tree, code))
    if len(found) > 1:
        raise NotSupported(
            "this line has several lambdas, which cannot be told apart", hint="use `def`", location=location
        )
    if not found:
        raise NotSupported(
            f"{file} has no plain `def {code.co_name}` at this line",
            hint="if the file was edited after it was imported, import it again",
            location=location,
        )
    return found[0]


def _typed_lines(code: CodeType) -> list[str]:
    """Newer Pythons keep what is typed at the prompt by its code, and not under a file name."""
    lines: list[str] = getattr(linecache, "_getlines_from_code", lambda _: [])(code)
    if lines:
        _keep(code.co_filename, lines)
    return lines


def _keep(file: str, lines: list[str]) -> None:
    """So that errors and findings can quote them too."""
    linecache.cache.setdefault(file, (0, None, lines, file))


@lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except SyntaxError:
        return None


def _candidates(node: ast.AST, code: CodeType) -> Iterator[ast.FunctionDef]:
    line = code.co_firstlineno
    for child in ast.iter_child_nodes(node):
        first = min(getattr(part, "lineno", 0) for part in (child, *getattr(child, "decorator_list", ())))
        if not first <= line <= (getattr(child, "end_lineno", None) or line):
            continue
        if first == line and isinstance(child, ast.FunctionDef) and child.name == code.co_name:
            yield child
        elif first == line and isinstance(child, ast.Lambda) and code.co_name == "<lambda>":
            yield _as_definition(child)
        else:
            yield from _candidates(child, code)


def _as_definition(node: ast.Lambda) -> ast.FunctionDef:
    definition = ast.FunctionDef(name="<lambda>", args=node.args, body=[], decorator_list=[])  # type: ignore
    definition.body.append(ast.copy_location(ast.Return(node.body), node.body))
    return ast.copy_location(definition, node)


@lru_cache(maxsize=8192)
def text_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else ast.unparse(node)


@lru_cache(maxsize=4096)
def assigned_names(statement: ast.stmt) -> tuple[str, ...]:
    """The names that the statement, or one inside it, may bind."""
    targets: list[ast.AST] = []
    if isinstance(statement, ast.Assign):
        targets += statement.targets
    elif isinstance(statement, ast.AugAssign | ast.AnnAssign | ast.For):
        targets.append(statement.target)
    names = [
        node.id
        for target in targets
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    for inner in (*getattr(statement, "body", ()), *getattr(statement, "orelse", ())):
        names += assigned_names(inner)
    return tuple(dict.fromkeys(names))
