"""Run-time values: scalars, and the registers of vector functions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Union

from jumar.base.dtypes import BOOL, INT64, DataType
from jumar.base.errors import InvalidType


def _arithmetic(formula: Callable[[Any, Any], Any], *, swapped: bool = False) -> Callable[..., Expr]:
    def method(self: Expr, other: Index) -> Expr:
        left, right = (as_index(other), as_index(self)) if swapped else (as_index(self), as_index(other))
        dtype = BOOL if formula in _COMPARISONS else INT64
        if (
            isinstance(left, Const)
            and isinstance(right, Const)
            and (right.value or formula not in _DIVISIONS)
        ):
            return Const(dtype, dtype.wrap(int(formula(left.value, right.value))))
        if isinstance(right, Const) and _IDENTITIES.get(formula) == right.value:
            return left
        return Apply(dtype, _METHODS.get(formula, formula), (left, right))

    return method


def _logic(formula: Callable[[Any, Any], Any]) -> Callable[..., Expr]:
    on_integers = _arithmetic(formula)

    def method(self: Expr, other: Index) -> Expr:
        if isinstance(other, Expr) and self.dtype is other.dtype is BOOL:
            return Apply(BOOL, formula, (self, other))
        return on_integers(self, other)

    return method


_COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_DIVISIONS = {operator.floordiv, operator.mod}
_IDENTITIES: dict[Any, int] = {operator.add: 0, operator.sub: 0, operator.mul: 1, operator.floordiv: 1}
_METHODS: dict[Any, Any] = {operator.eq: lambda a, b: a.eq(b), operator.ne: lambda a, b: a.ne(b)}


class Expr:
    """A pure expression. Mutable storage in it is read when the statement that holds it runs.

    The operators are INT64 index arithmetic, for ops' own use. What the user writes follows the
    language's promotion rules instead (`jumar.ops.scalar`).
    """

    dtype: DataType
    lanes: int = 0  # 0 for a scalar

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, swapped=True)
    __floordiv__, __mod__ = _arithmetic(operator.floordiv), _arithmetic(operator.mod)
    __lt__, __le__ = _arithmetic(operator.lt), _arithmetic(operator.le)
    __gt__, __ge__ = _arithmetic(operator.gt), _arithmetic(operator.ge)
    eq, ne = _arithmetic(operator.eq), _arithmetic(operator.ne)
    __and__, __or__ = _logic(operator.and_), _logic(operator.or_)

    def __bool__(self) -> bool:
        raise InvalidType("this value is known only at run time, and a compile-time constant is needed")


Index = Union[Expr, int]  # noqa: UP007


@dataclass(frozen=True)
class Const(Expr):
    dtype: DataType
    value: int | float


@dataclass(eq=False)
class Var(Expr):
    """Storage for one value. An immutable one is assigned once, at a point that dominates its uses."""

    dtype: DataType
    lanes: int = 0
    mutable: bool = False
    name: str = ""


@dataclass(eq=False)
class Apply(Expr):
    """`formula` takes the arguments as `jumar.emit.Value`s and returns one of type `dtype`."""

    dtype: DataType
    formula: Callable[..., Any]
    arguments: tuple[Expr, ...]
    lanes: int = 0


@dataclass(eq=False)
class Array:
    """Mutable 8-byte slots of one core, holding `initial` (bit patterns) at the start. It may grow."""

    initial: list[int] = field(default_factory=list)

    def extend(self, words: list[int]) -> int:
        """Adds slots, and returns the index of the first."""
        self.initial += words
        return len(self.initial) - len(words)


@dataclass(eq=False)
class Element(Expr):
    """A slot of an array, seen as `dtype`. The index is clamped to the array."""

    dtype: DataType
    array: Array
    index: Expr


@dataclass(frozen=True)
class Slot(Expr):
    """A read-only slot of the core's frame: a `FrameSlot`, or an argument word after those."""

    dtype: DataType
    index: Index


@dataclass(eq=False)
class AddressOf(Expr):
    """The host address of a scalar program's variable or array; with neither, of its frame."""

    variable: Var | Array | None = None
    dtype: DataType = INT64


@dataclass(frozen=True)
class Mode:
    """A per-core INT64 register that the scalar program sets and instructions copy when they are issued."""

    name: str
    initial: int


def _widen(value: Any) -> Any:
    return value.cast(INT64)


def as_index(value: Index) -> Expr:
    """The integer as an INT64 expression."""
    if isinstance(value, int):
        return Const(INT64, INT64.wrap(value))
    if not isinstance(value, Expr) or value.dtype.floating or value.lanes:
        found = value.dtype if isinstance(value, Expr) else type(value).__name__
        raise InvalidType(f"expected an integer scalar, got {found}")
    if value.dtype is INT64:
        return value
    if isinstance(value, Const):
        return Const(INT64, INT64.wrap(int(value.value)))
    return Apply(INT64, _widen, (value,))


def constant_of(value: Any) -> Any:
    """The Python number behind a number or a `Const`; None for anything else."""
    if isinstance(value, Const):
        return value.value
    return value if isinstance(value, int | float) else None


def choose(condition: Expr, if_true: Index, if_false: Index) -> Expr:
    """One of two indices."""
    if isinstance(condition, Const):
        return as_index(if_true if condition.value else if_false)
    return Apply(INT64, _select, (condition, as_index(if_true), as_index(if_false)))


def _select(condition: Any, if_true: Any, if_false: Any) -> Any:
    return condition.select(if_true, if_false)


INDEX_FORMULAS = {*_COMPARISONS, *_DIVISIONS, *_IDENTITIES, *_METHODS.values(), _select}
INDEX_FORMULAS |= {operator.and_, operator.or_}
