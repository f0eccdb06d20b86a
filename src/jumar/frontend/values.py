"""What the frontend needs to know about any value."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from enum import Enum
from typing import Any

from jumar.base.dtypes import BOOL, INT64
from jumar.base.errors import InvalidType
from jumar.ir.expr import Const, Expr, Slot
from jumar.ir.values import Composite
from jumar.ops.checks import describe
from jumar.ops.resources.structs import like
from jumar.ops.scalar.arithmetic import truth
from jumar.ops.scalar.types import is_scalar


def is_constant(value: object) -> bool:
    """Whether plain Python can work with the value."""
    if isinstance(value, list | tuple):
        return all(map(is_constant, value))
    if isinstance(value, dict):
        return all(map(is_constant, value.values()))
    if isinstance(value, slice):
        return is_constant((value.start, value.stop, value.step))
    return isinstance(value, Const) or not isinstance(value, Expr | Composite)


def untyped(value: Any) -> Any:
    """A constant as plain Python takes it."""
    if isinstance(value, Const):
        return bool(value.value) if value.dtype is BOOL else value.value
    if type(value) in (list, tuple):
        return type(value)(map(untyped, value))
    return value


def literal(value: object) -> Any:
    """A static size, or a NumPy scalar, as the Python number that it stands for."""
    if isinstance(value, Const):
        return value.value if value.dtype is INT64 else value
    if type(value) is tuple:
        return tuple(map(literal, value))
    if (
        isinstance(value, numbers.Real)
        and type(value) not in (int, float, bool)
        and not isinstance(value, Enum)
    ):
        return int(value) if isinstance(value, numbers.Integral) else float(value)  # type: ignore[call-overload]
    return value


def condition_of(value: Any) -> Expr | bool:
    if is_scalar(value):
        return truth(value)
    if isinstance(value, Expr | Composite):
        raise InvalidType(
            f"a condition must be a scalar, got {describe(value)}",
            hint="compare one element, or test an optional pointer with `is None`",
        )
    return bool(value)


def map_scalars(value: object, change: Callable[[Expr], Expr]) -> Any:
    """Applies `change` to each scalar in the value that is not the same throughout a launch."""
    if isinstance(value, list | tuple):
        return like(value, [map_scalars(item, change) for item in value])
    if isinstance(value, Composite) and not all(map(_is_fixed, value.leaves)):
        return value.with_leaves(map_scalars(value.leaves, change))
    return change(value) if isinstance(value, Expr) and not _is_fixed(value) else value


def _is_fixed(value: Expr) -> bool:
    return isinstance(value, Const) or (isinstance(value, Slot) and isinstance(value.index, int))
