"""Expressions other than calls, attributes and subscripts."""

from __future__ import annotations

import ast
import contextvars
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from jumar.base.dtypes import BOOL
from jumar.base.errors import InvalidOperation, InvalidType, NotSupported, OutOfRange
from jumar.frontend import choices, debugging, restrictions
from jumar.frontend.joins import Edge, LeftByLoop, MismatchError, join_values
from jumar.frontend.names import ABSENT
from jumar.frontend.values import condition_of, is_constant, literal, untyped
from jumar.frontend.walker import Rule, Walker
from jumar.ir.expr import Apply, Const, Expr
from jumar.ir.program import If
from jumar.ir.traits import Trait
from jumar.ir.values import Composite, Ptr, Tensor, Tile
from jumar.ops.checks import describe, integer
from jumar.ops.resources import addptr
from jumar.ops.scalar import arithmetic, is_scalar, to_dtype
from jumar.ops.simt.selections import mark_as_select
from jumar.ops.structure import Range

MAX_SEQUENCE = 65536

Condition = Expr | bool

_OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.MatMult: ("@", operator.matmul),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
}
_UNARY: dict[type, Callable[..., Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}


def _name(walker: Walker, node: ast.Name) -> object:
    value, binding = walker.lookup(node.id), walker.frame.names.get(node.id)
    if isinstance(binding, LeftByLoop) and not walker.builder.function_mode:
        walker.announce(node.id, node)
        binding.check_assigned()
    return literal(value)


def operate(walker: Walker, node: ast.expr | ast.stmt, kind: ast.AST, left: Any, right: Any) -> Any:
    symbol, function = _OPERATORS[type(kind)]
    if isinstance(left, Expr | Composite) or isinstance(right, Expr | Composite):
        walker.announce(symbol, node, traits=Trait.COMPUTES)
    if is_scalar(left) and is_scalar(right):
        result = arithmetic.binary(function, left, right)
        if walker.builder.settings.probes.first_nan:
            debugging.check_for_nan(node, result, (left, right), {})
        return result
    if function is operator.add and (is_scalar(left) or is_scalar(right)):
        pointer, distance = (right, left) if is_scalar(left) else (left, right)
        if isinstance(pointer, Ptr):
            return addptr(pointer, distance)
        if hasattr(pointer, "advanced"):
            return pointer.advanced(distance)
    left, right = untyped(left), untyped(right)
    _limit_length(function, left, right)
    sequences = isinstance(left, list | tuple) or isinstance(right, list | tuple)
    if is_constant((left, right)) or (sequences and function in (operator.add, operator.mul)):
        return literal(function(left, right))
    return _by_protocol(symbol, function, left, right)


def _limit_length(function: Callable[..., Any], left: object, right: object) -> None:
    for items, other in ((left, right), (right, left)):
        if function in (operator.add, operator.mul) and isinstance(items, Sequence):
            amount = len(other) if isinstance(other, Sequence) else other
            if isinstance(amount, int) and function(len(items), amount) > MAX_SEQUENCE:
                raise OutOfRange(f"a list in a kernel has at most {MAX_SEQUENCE:,} items")


def _by_protocol(symbol: str, function: Callable[..., Any], left: object, right: object) -> Any:
    """Lets a kind of value define an operator of its own."""
    name = function.__name__.strip("_")
    for owner, method, other in ((left, f"__{name}__", right), (right, f"__r{name}__", left)):
        if isinstance(owner, Composite) and hasattr(owner, method):
            result = getattr(owner, method)(other)
            if result is not NotImplemented:
                return result
    hint = "operators work on scalars; for tiles and registers, call an op such as pl.add or vf.add"
    if isinstance(left, Tile) and is_scalar(right) and function is operator.add:
        hint = "`tile + offset` works inside a vector function; elsewhere take a slice, tile[a:b, c:d]"
    raise InvalidType(f"`{symbol}` does not work on {describe(left)} and {describe(right)}", hint=hint)


def _binary(walker: Walker, node: ast.BinOp) -> object:
    return operate(walker, node, node.op, walker.visit(node.left), walker.visit(node.right))


def _unary(walker: Walker, node: ast.UnaryOp) -> object:
    value = walker.visit(node.operand)
    if isinstance(node.op, ast.Not):
        return arithmetic.negation(condition_of(value))
    function = _UNARY[type(node.op)]
    return (
        function(value) if is_constant(value) and not is_scalar(value) else arithmetic.unary(function, value)
    )


def _compare(walker: Walker, node: ast.Compare) -> object:
    values = [walker.visit(part) for part in (node.left, *node.comparators)]
    if len(node.ops) > 1 and not is_constant(values):
        raise NotSupported("run-time comparisons cannot be chained", hint="write `a < b and b < c`")
    results = [_relation(walker, node, *step) for step in zip(node.ops, values, values[1:], strict=False)]
    return results[0] if len(results) == 1 else all(results)


def _relation(walker: Walker, node: ast.Compare, kind: ast.cmpop, left: object, right: object) -> Any:
    if isinstance(kind, ast.Is | ast.IsNot):
        result = _identical(left, right)
        if not is_constant(result) and not (right is None and isinstance(node.left, ast.Name)):
            raise NotSupported(
                "only a plain name on the left can be compared with None at run time",
                hint="assign the pointer or tensor to a name, and write `name is None`",
            )
    elif isinstance(kind, ast.In | ast.NotIn):
        walker.announce("in", node)
        result = _contained(walker.held(left), right)
    else:
        return operate(walker, node, kind, left, right)
    return arithmetic.negation(result) if isinstance(kind, ast.IsNot | ast.NotIn) else result


def _identical(left: object, right: object) -> Condition:
    if left is None or right is None:
        value = right if left is None else left
        if isinstance(value, Expr) and not is_constant(value):
            raise InvalidType(
                "a run-time scalar cannot be compared with None",
                hint="only a pointer or tensor can be absent: pass a flag beside the scalar",
            )
        return arithmetic.truth(value.address.eq(0)) if isinstance(value, Ptr | Tensor) else value is None
    if not is_constant((left, right)):
        raise InvalidType("`is` compares a run-time value only with None", hint="use `==` on scalars")
    return left is right


def _contained(item: Any, container: Any) -> Condition:
    if isinstance(container, Range):
        value, start, stop, step = integer(item, "the left side"), *vars(container).values()
        inside = _any(
            _all(step > 0, value >= start, value < stop), _all(step < 0, value <= start, value > stop)
        )
        return _all(inside, ((value - start) % step).eq(0))
    if is_constant((item, container)):
        return untyped(item) in untyped(container)
    if not is_scalar(item) or not isinstance(container, list | tuple | set | frozenset):
        raise InvalidType(
            f"`in` looks for a scalar in a list or a pl.range, got {describe(item)} and {describe(container)}"
        )
    return _any(*(arithmetic.binary(operator.eq, item, other) for other in container))


def _any(*conditions: object) -> Condition:
    return _combined(operator.or_, True, conditions)


def _all(*conditions: object) -> Condition:
    return _combined(operator.and_, False, conditions)


def _combined(formula: Callable[..., Any], decisive: bool, conditions: Sequence[Any]) -> Condition:
    truths = [arithmetic.truth(condition) for condition in conditions]
    if any(truth is decisive for truth in truths):
        return decisive
    unknown = [truth for truth in truths if isinstance(truth, Expr)]
    return reduce(lambda a, b: Apply(BOOL, formula, (a, b)), unknown) if unknown else not decisive


def _logic(walker: Walker, node: ast.BoolOp) -> object:
    decisive = isinstance(node.op, ast.Or)
    result = walker.visit(node.values[0])
    for operand in node.values[1:]:
        condition = condition_of(result)
        if condition is decisive:
            return condition if is_scalar(result) else result
        if isinstance(condition, Expr):
            result = _short_circuit(walker, condition, decisive, operand)
        else:
            numeric, result = is_scalar(result), walker.visit(operand)
            result = condition_of(result) if numeric and is_scalar(result) else result
    return result


def _short_circuit(walker: Walker, condition: Expr, decisive: bool, operand: ast.expr) -> Condition:
    """The operand is evaluated only when needed, since it may read an element that the left side guards."""
    builder, branch = walker.builder, If(condition, site=walker.branch_site(operand))
    with builder.inside(branch.otherwise if decisive else branch.then):
        other = condition_of(walker.visit(operand))
    if not branch.then and not branch.otherwise:
        return _any(condition, other) if decisive else _all(condition, other)
    builder.add(branch)
    outcomes = [Const(BOOL, decisive), to_dtype(other, BOOL)]
    outcome: Condition = join_values(_arms(branch), outcomes if decisive else outcomes[::-1])
    mark_as_select(branch)
    return outcome


def _arms(branch: If) -> list[Edge]:
    return [Edge(branch.then, None, {}), Edge(branch.otherwise, None, {})]


def _choice(walker: Walker, node: ast.IfExp) -> object:
    condition = condition_of(walker.visit(node.test))
    debugging.mark_ways(walker, node, condition)
    if isinstance(condition, bool):
        return walker.visit(node.body if condition else node.orelse)
    with walker.builder.when(condition) as branch:
        branch.site = walker.branch_site(node.test)
        first = walker.visit(node.body)
    with walker.builder.inside(branch.otherwise):
        second = walker.visit(node.orelse)
    try:
        chosen = join_values(_arms(branch), [first, second])
    except MismatchError as mismatch:
        raise InvalidType(
            f"the branches of this expression have mismatched types: {mismatch}",
            hint="give both one type (0.0 beside a float), or use an `if` statement",
        ) from None
    mark_as_select(branch)
    choices.check([first, second], walker.location(node))
    if walker.builder.function_mode == "simd":
        restrictions.checked_choice(chosen, "a scalar", walker.location(node))
    return chosen


def items_of(walker: Walker, nodes: Sequence[ast.expr]) -> list[Any]:
    items = []
    for node in nodes:
        if not isinstance(node, ast.Starred):
            items.append(walker.visit(node))
            continue
        spread = walker.visit(node.value)
        if not isinstance(spread, list | tuple):
            raise InvalidType(f"`*` unpacks a list or a tuple, got {describe(spread)}")
        items += spread
    return items


def _slice(walker: Walker, node: ast.Slice) -> slice:
    return slice(*(part and walker.visit(part) for part in (node.lower, node.upper, node.step)))


def _plain_python(walker: Walker, node: ast.expr) -> object:
    """Comprehensions and the like have no run-time form, so Python evaluates them."""
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {part.arg for part in ast.walk(node) if isinstance(part, ast.arg)}
    namespace = {}
    for name in dict.fromkeys(name.id for name in names if name.id not in own):
        value = walker.find(name)
        if not is_constant(value):
            raise NotSupported(
                f"this expression is evaluated at compile time, and `{name}` is known only at run time",
                hint="write the items out, or use a pl.range loop; pl.printf formats run-time values",
            )
        if value is not ABSENT:
            namespace[name] = untyped(value)
    code = compile(ast.Expression(node), walker.frame.function.__code__.co_filename, "eval")
    try:
        value = contextvars.Context().run(eval, code, namespace)
        return contextvars.Context().run(list, value) if isinstance(node, ast.GeneratorExp) else value
    except InvalidOperation as error:
        raise NotSupported("an op cannot be called in this expression", hint="write the calls out") from error


RULES: dict[type, Rule] = {
    ast.Constant: lambda _walker, node: node.value,
    ast.Name: _name,
    ast.List: lambda walker, node: items_of(walker, node.elts),
    ast.Tuple: lambda walker, node: tuple(items_of(walker, node.elts)),
    ast.Slice: _slice,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: _logic,
    ast.IfExp: _choice,
    **dict.fromkeys(
        (
            ast.Dict,
            ast.Set,
            ast.JoinedStr,
            ast.Lambda,
            ast.ListComp,
            ast.SetComp,
            ast.DictComp,
            ast.GeneratorExp,
        ),
        _plain_python,
    ),
}
