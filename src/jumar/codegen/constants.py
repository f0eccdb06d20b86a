"""The integers of a core's program that turn out never to vary, such as a valid shape that no line sets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from jumar.base.dtypes import BOOL, INT64
from jumar.emit import Function, Module, Target
from jumar.ir.expr import INDEX_FORMULAS, Apply, Const, Expr, Var, constant_of
from jumar.ir.program import Assign, Statement, walk
from jumar.ir.values import Extent


class Constants:
    def __init__(self, body: list[Statement], target: Target) -> None:
        self._folder = Function(Module(target))
        self._known: dict[Hashable, int | None] = {}
        for each in walk(body):
            if isinstance(each, Assign) and isinstance(each.target, Var) and not each.target.mutable:
                self._known[each.target] = None if each.target in self._known else self.of(each.value)

    def of(self, expression: Expr) -> int | None:
        if expression.dtype not in (INT64, BOOL) or expression.lanes:
            return None
        if isinstance(expression, Var):
            return self._known.get(expression)
        if isinstance(expression, Const):
            return int(expression.value)
        if isinstance(expression, Extent):
            key = expression.which, expression.family, expression.handle
            if key not in self._known:
                self._known[key] = agreed(map(constant_of, expression.possible_values()))
            return self._known[key]
        if isinstance(expression, Apply) and expression.formula in INDEX_FORMULAS:
            values = []
            for argument in expression.arguments:
                if (number := self.of(argument)) is None:
                    return None
                values.append(self._folder.constant(argument.dtype, number))
            return expression.formula(*values).constant
        return None


def agreed(numbers: Iterable[int | None]) -> int | None:
    distinct = set(numbers)
    return distinct.pop() if len(distinct) == 1 else None
