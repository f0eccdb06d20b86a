"""Statements that do not branch."""

from __future__ import annotations

import ast

from jumar.base.errors import InvalidShape, InvalidType, NotSupported
from jumar.frontend import calls, members, restrictions
from jumar.frontend.expressions import operate
from jumar.frontend.failures import located
from jumar.frontend.values import is_constant, untyped
from jumar.frontend.walker import Rule, Walker
from jumar.ops.checks import describe
from jumar.ops.resources.structs import ArrayKind, Stored


def bind(walker: Walker, target: ast.expr, value: object) -> None:
    if isinstance(target, ast.Name):
        walker.frame.names[target.id] = walker.held(value, target.id)
    elif isinstance(target, ast.Tuple):
        for part, item in zip(target.elts, _unpacked(walker.held(value), len(target.elts)), strict=True):
            bind(walker, part, item)
    elif isinstance(target, ast.Attribute):
        members.write_attribute(walker, target, walker.visit(target.value), value)
    elif isinstance(target, ast.Subscript):
        members.write_item(walker, target, walker.visit(target.value), walker.visit(target.slice), value)


def _unpacked(value: object, count: int) -> list[object]:
    if isinstance(value, Stored) and isinstance(value.kind, ArrayKind):
        value = [value.read(index) for index in range(value.kind.length)]
    if not isinstance(value, list | tuple):
        raise InvalidType(f"only a tuple can be unpacked, got {describe(value)}")
    if len(value) != count:
        raise InvalidShape(f"cannot unpack {len(value)} items into {count} targets")
    return list(value)


def _value_for(walker: Walker, target: ast.expr, node: ast.expr) -> object:
    """Evaluates the right-hand side. An op there is told the names that its result will get."""
    if not isinstance(node, ast.Call):
        return walker.visit(node)
    parts = target.elts if isinstance(target, ast.Tuple) else [target]
    names = tuple(part.id for part in parts if isinstance(part, ast.Name))
    try:
        return calls.call(walker, node, names)
    except Exception as error:
        failure = located(error, walker.location(node))
    raise failure


def _note_names(walker: Walker, target: ast.expr, node: ast.expr) -> None:
    """Lets a tile from a helper or from `.next()` take the name that it ends up under."""
    if isinstance(target, ast.Name) and isinstance(node, ast.Call):
        place = walker.location(node)
        walker.builder.assigned_names[place.file, place.line, place.column] = target.id
    elif isinstance(target, ast.Tuple) and isinstance(node, ast.Tuple):
        for part, item in zip(target.elts, node.elts, strict=False):
            _note_names(walker, part, item)


def _assign(walker: Walker, node: ast.Assign) -> None:
    restrictions.check_targets(node)
    [target] = node.targets
    _note_names(walker, target, node.value)
    bind(walker, target, _value_for(walker, target, node.value))


def _annotated(walker: Walker, node: ast.AnnAssign) -> None:
    """As in Python, the annotation changes nothing."""
    if not isinstance(node.target, ast.Name):
        raise NotSupported("only a plain name can be annotated in a kernel", hint="leave the annotation out")
    if node.value is None:
        raise NotSupported("an annotated name needs a value in a kernel")
    bind(walker, node.target, _value_for(walker, node.target, node.value))


def _augmented(walker: Walker, node: ast.AugAssign) -> None:
    def updated(old: object) -> object:
        return operate(walker, node, node.op, old, walker.visit(node.value))

    target = node.target
    if isinstance(target, ast.Name):
        bind(walker, target, updated(walker.visit(target)))
        return
    owner = walker.visit(target.value)
    if isinstance(target, ast.Attribute):
        members.write_attribute(walker, target, owner, updated(members.read_attribute(walker, target, owner)))
    else:
        index = walker.held(walker.visit(target.slice))
        members.write_item(
            walker, target, owner, index, updated(members.read_item(walker, target, owner, index))
        )


def _expression(walker: Walker, node: ast.Expr) -> None:
    walker.visit(node.value)


def _assert(walker: Walker, node: ast.Assert) -> None:
    holds = walker.visit(node.test)
    if not is_constant(holds):
        raise NotSupported("`assert` in a kernel checks compile-time values only", hint="use pl.pto_assert")
    if not untyped(holds):
        raise AssertionError(walker.visit(node.msg) if node.msg else ast.unparse(node.test))


RULES: dict[type, Rule] = {
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.Expr: _expression,
    ast.Assert: _assert,
    ast.Pass: lambda _walker, _node: None,
}
