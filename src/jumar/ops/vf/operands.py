"""Checks the operands of vf ops, and adds the statements that compute their results."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from enum import Enum
from functools import partial
from typing import Any, TypeVar, cast

from jumar.base import dtypes as dt
from jumar.base.dtypes import BOOL, DataType
from jumar.base.enums import RoundMode
from jumar.base.errors import InvalidArgument, InvalidType, OutOfRange
from jumar.emit import Emitter, Number, Value
from jumar.emit.convert import convert
from jumar.emit.formats import largest, lowest
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr, Var, constant_of
from jumar.ir.marks import JUNK
from jumar.ir.records import POISON_BYTE
from jumar.ir.sites import Diagnostic
from jumar.ir.traits import Trait
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.tile.control import compute_as_set
from jumar.ops.versions import older_only
from jumar.ops.vf.enums import MergeMode
from jumar.ops.vf.predicates import Mask, mask_of_flags
from jumar.ops.vf.state import vector_function
from jumar.ops.vf.values import Register, held_as, lanes_of

Member = TypeVar("Member", bound=Enum)

FLOATS = frozenset({dt.FP16, dt.FP32})
ALL_FLOATS = FLOATS | {dt.BF16}
SIGNED = frozenset({dt.INT8, dt.INT16, dt.INT32, dt.INT64})
INTEGERS = SIGNED | {dt.UINT8, dt.UINT16, dt.UINT32, dt.UINT64}
WIDE_INTEGERS = INTEGERS - {dt.INT8, dt.UINT8}
NUMBERS = INTEGERS | ALL_FLOATS
ANY_TYPE = frozenset(DataType) - {dt.FP64}

vf_op = partial(op, namespace="vf", shared=Trait.IN_VECTOR_FUNCTIONS)

_UNSEEDED = Diagnostic(
    "uninitialized",
    "error",
    "{op} reads the register that it is assigned to, which has no value yet.",
    "Give that same name a value first, with vf.full or vf.load_align.",
    is_check=True,
)


def register(value: object, parameter: str, allowed: Collection[DataType] = ANY_TYPE) -> Register:
    vector_function()
    if not isinstance(value, Register):
        raise InvalidType(
            f"{checks.subject(parameter)} must be a data register, got {checks.describe(value)}",
            hint="load one with vf.load_align, or spread a scalar over one with vf.full",
        )
    checks.dtype(value, parameter, allowed)
    return value


def alike(value: object, parameter: str, first: Register) -> Register:
    """A register of the first operand's type."""
    other = register(value, parameter)
    checks.same_dtype(**{"the first operand": first, parameter: other})
    return other


def as_wide(value: object, parameter: str, first: Register) -> Register:
    """A register of the first operand's width, seen as its type."""
    other = register(value, parameter)
    checks.same_width(**{"the first operand": first, parameter: other})
    return viewed_as(other, first.dtype)


def mask(value: object, parameter: str = "preg") -> Mask:
    vector_function()
    if not isinstance(value, Mask):
        raise InvalidType(
            f"{checks.subject(parameter)} must be a mask register, got {checks.describe(value)}",
            hint="make one with vf.create_mask, vf.update_mask or a comparison such as vf.gt",
        )
    return value


def scalar(value: object, parameter: str, dtype: DataType) -> Expr:
    """A constant or run-time scalar, converted as C converts it."""
    number = constant_of(value)
    if number is not None and dtype.floating:
        return Const(dtype, float(number))
    if number is not None:
        if not -(1 << (dtype.bits - 1)) <= number < 1 << dtype.bits:
            raise OutOfRange(f"{checks.subject(parameter)} is {number}, which does not fit {dtype}")
        return Const(dtype, dtype.wrap(int(number)))
    if not isinstance(value, Expr) or value.lanes:
        raise InvalidType(f"{checks.subject(parameter)} must be a scalar, got {checks.describe(value)}")
    return Apply(dtype, partial(convert, dtype=dtype, rounding=RoundMode.CAST_NONE), (value,))


def element(value: object, parameter: str, dtype: DataType) -> Expr:
    """A scalar that stands for an element. The newest compiler takes no constant outside the type's range."""
    converted, number = scalar(value, parameter, dtype), constant_of(value)
    if number is not None and math.isfinite(number) and not lowest(dtype) <= number <= largest(dtype):
        hint = 'write the infinity as float("inf")' if dtype.floating else f"write {constant_of(converted)}"
        older_only(OutOfRange, f"the scalar {number}, which is beyond the range of {dtype}", hint)
    return converted


def option(value: object, parameter: str, default: Member) -> Member:
    return default if value is None else checks.member(value, parameter, type(default))


def element_type(
    value: object, default: DataType | None, allowed: Collection[DataType] = ANY_TYPE
) -> DataType:
    """The `dtype` argument, which is required if it has no default."""
    dtype = default if value is None else value
    if not isinstance(dtype, DataType) or dtype not in allowed:
        names = ", ".join(str(member) for member in DataType if member in allowed)
        raise InvalidType(
            f"{checks.subject('dtype')} cannot be {checks.describe(dtype)}", hint=f"pass one of {names}"
        )
    return dtype


def zeroing_only(mode: MergeMode | None, parameter: str = "mode") -> None:
    if option(mode, parameter, MergeMode.ZEROING) is MergeMode.MERGING:
        raise InvalidArgument(
            f"{checks.subject(parameter)} cannot be MERGING: this op only supports ZEROING",
            hint="to keep the inactive lanes, follow it with vf.select(result, old, preg)",
        )


def previous() -> Any:
    """What the name that gets the result holds now."""
    held = current().call.previous
    return held[0] if held else None


def destination(dtype: DataType, merging: Mask | None = None) -> Register:
    """The old value of the register that gets the result. It may have none only if a mask is `merging`."""
    old = previous()
    if isinstance(old, Register):
        return viewed_as(old, dtype)
    current().report_if(Const(BOOL, merging is None), _UNSEEDED)
    junk: Expr = Const(dt.UINT8, POISON_BYTE)
    if merging is not None and not all(merging.known(lanes_of(dtype)) or [False]):
        junk = Var(dt.UINT8)
        current().inline(_junk, merging.at(lanes_of(dtype)), results=[junk])
        vector_function().has_junk = True
    return viewed_as(compute(dt.UINT8, lambda byte: byte, junk), dtype)


def _junk(e: Emitter, active: Value) -> list[Value]:
    byte = e.variable(e.constant(dt.UINT8, POISON_BYTE))
    if e.checks:
        with e.when(~active.reduce("and"), rarely=True):
            byte.set(e.call(JUNK, dt.UINT16, 0, e.core, e.site).cast(dt.UINT8))
    return [byte.get()]


def viewed_as(source: Register, dtype: DataType) -> Register:
    if source.dtype is dtype:
        return source
    held = held_as(dtype)
    return Register(dtype, Apply(held, partial(Value.bitcast, dtype=held), (source.value,), lanes_of(dtype)))


def new_register(dtype: DataType) -> Register:
    return Register(dtype, Var(held_as(dtype), lanes_of(dtype)))


def evaluate(formula: Callable[..., Any], *operands: object, results: Sequence[Expr]) -> None:
    """Sets the variables to `formula` of the operands' values. It may give a register in any type."""
    vector_function()
    variables = [result for result in results if isinstance(result, Var)]

    def body(_: Emitter, *values: object) -> list[Value]:
        return fitted(formula(*values), variables)

    current().inline(body, *map(expression_of, operands), results=variables)


def expression_of(operand: object) -> Any:
    return operand.value if isinstance(operand, Register) else operand


def fitted(returned: Any, variables: Sequence[Var]) -> list[Value]:
    values = [returned] if isinstance(returned, Value) else returned or []
    return [
        value.splat(variable.lanes).bitcast(variable.dtype, variable.lanes)
        for value, variable in zip(values, variables, strict=True)
    ]


def compute(dtype: DataType, formula: Callable[..., Value], *operands: object) -> Register:
    result = new_register(dtype)
    evaluate(formula, *operands, results=[result.value])
    return result


def compute_two(dtype: DataType, formula: Callable[..., Any], *operands: object) -> tuple[Register, Register]:
    first, second = new_register(dtype), new_register(dtype)
    evaluate(formula, *operands, results=[first.value, second.value])
    return first, second


def compute_mask(dtype: DataType, lanes: int, formula: Callable[..., Value], *operands: object) -> Mask:
    flags = Var(BOOL, lanes)
    evaluate(formula, *operands, results=[flags])
    return mask_of_flags(dtype, flags)


def lanewise(
    dtype: DataType, formula: Callable[..., Value], preg: Mask, mode: MergeMode | None, *operands: object
) -> Register:
    """`formula` in the active lanes. The others are zero."""
    on, count = mask(preg).at(lanes_of(dtype)), mask(preg).leading(lanes_of(dtype))
    zeroing_only(mode)

    def masked(on: Value, count: Value | None, *values: Value) -> Value:
        return select_lanes(on, count, compute_as_set(emitter_of(on), formula, *values), 0)

    return compute(dtype, masked, on, count, *operands)


def select_lanes(on: Value, count: Value | None, active: Value, others: Number) -> Value:
    """`count` is from `Mask.leading`. Mostly it takes in all lanes, and a branch then costs less."""
    e = emitter_of(on)
    if count is None or count.constant is not None or e.target.has_mask_registers:
        return on.select(active, others)
    result = e.variable(active.splat(on.lanes))
    with e.when(count < on.lanes, rarely=True):
        result.set(on.select(active, others))
    return result.get()


def emitter_of(value: Value) -> Emitter:
    return cast(Emitter, value.function)
