"""How much of a kernel can depend on the way that one of its branches goes."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator

from jumar.base.locations import Location
from jumar.findings import statements

Branch = ast.If | ast.IfExp


def at(place: Location) -> Branch:
    nodes = ast.walk(statements.holders(place)[-1])
    return next(n for n in nodes if isinstance(n, Branch) and statements.span_of(n, place.file) == place)


def does_work(nodes: Iterable[ast.AST]) -> bool:
    """Whether they can do more than compute scalars."""
    return any(isinstance(part, ast.Call | ast.Subscript) for node in nodes for part in ast.walk(node))


def arms(branch: Branch) -> list[ast.stmt] | list[ast.expr]:
    return [*branch.body, *branch.orelse] if isinstance(branch, ast.If) else [branch.body, branch.orelse]


def reaches_beyond(branch: Branch, place: Location) -> bool:
    """Whether it can skip the statements after it, or choose their tiles, slots or ids."""
    nest = statements.holders(place)
    if any(branch in ast.walk(node) for node in ast.walk(nest[-1]) if isinstance(node, ast.Lambda)):
        return True  # it is returned
    function = next(each for each in reversed(nest) if isinstance(each, ast.FunctionDef))
    if isinstance(branch, ast.IfExp):
        return _steers(function, [branch])
    return any(map(_jumps, arms(branch))) or _steers(function, _reads_after(branch, function))


def _jumps(node: ast.AST, jumps: tuple[type, ...] = (ast.Return, ast.Break, ast.Continue)) -> bool:
    inner = (ast.Return,) if isinstance(node, ast.For | ast.While) else jumps
    return isinstance(node, jumps) or any(_jumps(child, inner) for child in ast.iter_child_nodes(node))


def _reads_after(branch: ast.If, function: ast.FunctionDef) -> list[ast.expr]:
    """Where the rest of the function reads what the branch assigns."""
    inside = set(ast.walk(branch))
    return [read for read in _reads(function, _assigned(branch)) if read not in inside]


def _assigned(statement: ast.stmt) -> set[str]:
    targets = (node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store))
    return {ast.unparse(target).partition("[")[0].partition(".")[0] for target in targets}


def _reads(function: ast.FunctionDef, names: Collection[str]) -> list[ast.expr]:
    nodes = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    return [node for node in nodes if node.id in names and isinstance(node.ctx, ast.Load)]


def _steers(function: ast.FunctionDef, values: list[ast.expr]) -> bool:
    """Whether one of the values, or a name that is computed from it, is passed to a call or returned."""
    pending, followed = list(values), set[str]()
    uses = dict(_uses(function, function))
    while pending:
        statement = uses.get(pending.pop())
        if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
            names = _assigned(statement) - followed
            followed |= names
            pending += _reads(function, names)
        elif isinstance(statement, ast.Expr | ast.Return):
            return True
    return False


def _uses(node: ast.AST, statement: ast.stmt) -> Iterator[tuple[ast.AST, ast.stmt]]:
    """Each expression with its statement, but for the lists that give an op its offsets and shapes."""
    yield node, statement
    is_op = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    if isinstance(node, ast.Call) and not is_op:
        statement = ast.Expr(node)  # a helper has its effects wherever it stands
    for child in ast.iter_child_nodes(node):
        if not (is_op and isinstance(child, ast.List)):
            yield from _uses(child, child if isinstance(child, ast.stmt) else statement)
