"""Edits say `pl`, `vf` and `torch`. This gives their code the names that the file has for those."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from jumar.findings.edits import Edit

_LANGUAGE = ("pypto_pro.language", "jumar.language")
_MODULES = {"pl": (_LANGUAGE, "import pypto_pro.language as pl"), "torch": (("torch",), "import torch")}


def spell(edit: Edit, module: ast.Module) -> tuple[list[str], set[str]]:
    """The edit's code, and the imports that the file lacks for it."""
    scope = list(_in_scope(module, edit.line))
    code, imports = list(edit.code), set()
    language = _name_of("pl", _LANGUAGE, scope) or "pl"
    registers = _name_of("vf", tuple(f"{each}.Vf" for each in (language, *_LANGUAGE)), scope)
    code = [re.sub(r"^vf(?=\.)", registers or "pl.Vf", line) for line in code]
    for usual, (targets, statement) in _MODULES.items():
        use, name = re.compile(rf"(?<![\w.]){usual}(?=\.)"), _name_of(usual, targets, scope)
        if name is None and any(map(use.search, code)):
            imports.add(statement)
        code = [use.sub(name or usual, line) for line in code]
    return code, imports


def _in_scope(node: ast.AST, line: int) -> Iterator[ast.AST]:
    """All the nodes but those of functions that do not hold the line."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef) or child.lineno <= line <= (child.end_lineno or 0):
            yield from _in_scope(child, line)


def _name_of(usual: str, targets: tuple[str, ...], scope: list[ast.AST]) -> str | None:
    """The name that is bound to one of `targets`, or else `usual` if that comes from elsewhere."""
    for node in scope:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Attribute):
            if ast.unparse(node.value) in targets:
                return ast.unparse(node.targets[0])
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            if package + alias.name in targets:
                return alias.asname or alias.name
    return usual if any(isinstance(node, ast.Name) and node.id == usual for node in scope) else None
