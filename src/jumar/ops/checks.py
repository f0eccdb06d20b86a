"""Compile-time checks that ops share. Messages name the op and the argument as the user wrote them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from enum import Enum
from typing import Any, TypeVar

from jumar.base.dtypes import DataType
from jumar.base.enums import MemorySpace, PipeType
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidShape, InvalidType, OutOfRange
from jumar.emit.formats import decode, encode
from jumar.ir.builder import current
from jumar.ir.expr import Expr, as_index, constant_of
from jumar.ir.traits import Trait
from jumar.ir.values import Ptr, Tensor, Tile
from jumar.ops.versions import older_only

Member = TypeVar("Member", bound=Enum)


def subject(parameter: str, value: object = None) -> str:
    """Such as "load: dst_tile (`buffer`)"."""
    call = current().call
    written = call.names.get(id(value), parameter) if isinstance(value, Tile | Tensor | Ptr) else parameter
    return f"{call.op}: {parameter}" + (f" (`{written}`)" if written != parameter else "")


def describe(value: object) -> str:
    if isinstance(value, Tile):
        return f"a {list(value.shape)} {value.dtype} tile in {value.type.target_memory.name}"
    if isinstance(value, Tensor | Ptr):
        return f"a {value.dtype} {type(value).__name__}"
    if isinstance(value, Expr):
        return f"a {value.dtype} {'register' if value.lanes else 'scalar'}"
    if value is None or isinstance(value, int | float | str | Enum):
        return str(value) if isinstance(value, Enum) else repr(value)
    return f"a {type(value).__name__}"


def tile(value: object, parameter: str, *spaces: MemorySpace) -> Tile:
    """The argument, if it is a tile in one of `spaces` (none: in any)."""
    if not isinstance(value, Tile):
        if current().function_mode == "simd" and Trait.IN_VECTOR_FUNCTIONS not in current().call.traits:
            current().require_pipe(PipeType.V)
        hint = "pass a tile from pl.make_tile, or one slot of a group: group.next() or group[i]"
        raise InvalidType(f"{subject(parameter, value)} must be a Tile, got {describe(value)}", hint=hint)
    if spaces and value.type.target_memory not in spaces:
        allowed = " or ".join(space.name for space in spaces)
        raise InvalidOperation(
            f"{subject(parameter, value)} must be in {allowed} memory, got {describe(value)}",
            hint=f"declare it with target_memory=pl.MemorySpace.{spaces[0].name}",
        )
    return value


def tensor(value: object, parameter: str) -> Tensor:
    if not isinstance(value, Tensor):
        hint = "pass a pl.Tensor parameter, or a view from pl.make_tensor"
        raise InvalidType(f"{subject(parameter, value)} must be a Tensor, got {describe(value)}", hint=hint)
    return value


class Narrowed(frozenset[DataType]):
    """The types that the newest PyPTO Pro takes, where older versions took `before`."""

    before: Collection[DataType]

    def __new__(cls, now: Collection[DataType], *, before: Collection[DataType]) -> Narrowed:
        types = super().__new__(cls, now)
        types.before = before
        return types


def dtype(value: Any, parameter: str, allowed: Collection[DataType]) -> DataType:
    """The element type of a tile, tensor or register, if it is allowed."""
    if value.dtype not in allowed:
        hint = "use one of " + ", ".join(str(member) for member in DataType if member in allowed)
        if not (isinstance(allowed, Narrowed) and value.dtype in allowed.before):
            raise InvalidType(f"{subject(parameter, value)} has unsupported dtype {value.dtype}", hint=hint)
        older_only(InvalidType, f"{current().call.op} with {value.dtype} as `{parameter}`", hint)
    return value.dtype


def same_width(**operands: Any) -> None:
    (first_name, first), *others = operands.items()
    for name, other in others:
        if other.dtype.bits != first.dtype.bits:
            raise InvalidType(
                f"{subject(name, other)} has dtype {other.dtype}, not as wide as the {first.dtype} of "
                f"{first_name}",
                hint="give them one dtype",
            )


def not_given(reason: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise InvalidArgument(f"{subject(name)} does not apply {reason}", hint="leave it out")


def same_dtype(**operands: Any) -> DataType:
    (first_name, first), *others = operands.items()
    for name, other in others:
        if other.dtype is not first.dtype:
            raise InvalidType(
                f"{subject(name, other)} has dtype {other.dtype}, but {first_name} has {first.dtype}",
                hint="give them one dtype, or convert one of them first",
            )
    return first.dtype


def member(value: object, parameter: str, enum: type[Member]) -> Member:
    if not isinstance(value, enum):
        raise InvalidArgument(
            f"{subject(parameter)} must be a pl.{enum.__name__}, got {describe(value)}",
            hint=f"use one of {', '.join(enum.__members__)}",
        )
    return value


def constant_integer(value: object, parameter: str, low: int | None = None, high: int | None = None) -> int:
    """A compile-time integer within the inclusive bounds."""
    number = constant_of(value)
    if not isinstance(number, int):
        raise InvalidType(
            f"{subject(parameter)} must be a compile-time integer, got {describe(value)}",
            hint="use a literal, or a name that is bound to a constant",
        )
    if (low is not None and number < low) or (high is not None and number > high):
        bounds = f"[{'-inf' if low is None else low}, {'inf' if high is None else high}]"
        raise OutOfRange(f"{subject(parameter)} must be in {bounds}, got {number}")
    return number


def integer(value: object, parameter: str) -> Expr:
    """A constant or run-time integer, as INT64."""
    if isinstance(value, int) or (isinstance(value, Expr) and not value.dtype.floating and not value.lanes):
        return as_index(value)
    raise InvalidType(
        f"{subject(parameter)} must be an integer scalar, got {describe(value)}",
        hint="use integer arithmetic: `//` divides integers, while `/` gives a float",
    )


def float_range(value: object, dtype: DataType) -> None:
    """Of a constant that is to become an element."""
    number = constant_of(value)
    if (
        dtype.floating
        and number
        and math.isfinite(number)
        and math.isinf(decode(encode(number, dtype), dtype))
    ):
        what = f"the scalar {number}, which is beyond the range of {dtype}"
        older_only(OutOfRange, what, 'write float("inf") or float("-inf")')


def is_bool(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, Expr) and value.dtype is DataType.BOOL)


def refuse_bool(value: object, parameter: str) -> None:
    if is_bool(value):
        raise InvalidType(f"{subject(parameter)} must be an integer, not a bool")


def proper_integer(value: object, parameter: str) -> Expr:
    """As `integer`, where the newest compiler takes no bool."""
    if is_bool(value):
        older_only(InvalidType, f"a bool as {parameter}", "write `1 if condition else 0`")
    return integer(value, parameter)


def integers(
    values: object, parameter: str, count: int | None = None, each: Callable[[object, str], Expr] = integer
) -> list[Expr]:
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise InvalidType(f"{subject(parameter)} must be a list of integers, got {describe(values)}")
    if count is not None and len(values) != count:
        raise InvalidShape(f"{subject(parameter)} must have {count} elements, got {len(values)}")
    return [each(value, f"{parameter}[{position}]") for position, value in enumerate(values)]
