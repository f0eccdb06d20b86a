"""Tells from the program's text whether two accesses to one tensor are meant for different elements."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Hashable, Mapping

from jumar.ir.builder import memory_operands
from jumar.ir.expr import Apply, Const, Expr, Var
from jumar.ir.program import Inline
from jumar.ir.values import Tensor, Tile

_Sum = Counter[Hashable]  # the factor of each term; None is the constant's


def are_apart(first: Inline, second: Inline, definitions: Mapping[Var, Expr]) -> bool:
    """Their offsets differ by a run-time value, as two blocks' do, or by more than the lower one covers."""
    one, other = _access(first), _access(second)
    if one is None or other is None or one[0].dtype != other[0].dtype:
        return False
    if any(_terms(one[0].address - other[0].address, definitions).values()):
        return False
    distance = _terms(other[1] - one[1], definitions)
    constant = distance.pop(None, 0)
    length = one[2] if constant > 0 else other[2]
    return any(distance.values()) or (length is not None and abs(constant) >= length)


def _access(work: Inline) -> tuple[Tensor, Expr, int | None] | None:
    """Its tensor, the offset of its first element, and how many it covers if they lie in one row."""
    memory = list(memory_operands(work.operands))
    tensors = [each for each in memory if isinstance(each, Tensor)]
    tiles = [each for each in memory if isinstance(each, Tile)]
    match work.operands:
        case [Tensor() as tensor, Expr() as offset, *_] if not tiles:
            return tensor, offset, 1
        case [_, _, [[Expr(), *_] as offsets, strides], *_] if tensors and tiles:
            terms = [offset * stride for offset, stride in zip(offsets, strides, strict=True)]
            rows, columns = tiles[0].type.shape
            return tensors[0], sum(terms[1:], terms[0]), columns if rows == 1 else None
    return None


def _terms(expression: Expr, definitions: Mapping[Var, Expr]) -> _Sum:
    if isinstance(expression, Const):
        return Counter({None: int(expression.value)})
    if isinstance(expression, Var) and expression in definitions:
        return _terms(definitions[expression], definitions)
    if not isinstance(expression, Apply):
        return Counter({expression: 1})
    formula, parts = expression.formula, [_terms(each, definitions) for each in expression.arguments]
    if formula in (operator.add, operator.sub):
        (parts[0].update if formula is operator.add else parts[0].subtract)(parts[1])
        return parts[0]
    if formula is operator.mul:
        product: _Sum = Counter()
        for left, factor in parts[0].items():
            for right, other in parts[1].items():
                term = right if left is None else left if right is None else frozenset([(left,), (right,)])
                product[term] += factor * other
        return product
    arguments = tuple(frozenset(item for item in part.items() if item[1]) for part in parts)
    return Counter({(getattr(formula, "__code__", formula), arguments): 1})
