"""The scalar operands of SIMT ops, and ops that are one formula on them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Any

from jumar.base.dtypes import BF16, FP16, FP32, INT64, DataType
from jumar.base.errors import InvalidType, NotSupported
from jumar.emit import Value
from jumar.ir.expr import Apply, Expr
from jumar.ir.traits import Trait
from jumar.ops import checks
from jumar.ops.scalar import dtype_of, is_scalar, to_dtype
from jumar.ops.simt import restrictions
from jumar.ops.simt.state import function, simt_op

MATH = "SIMT math"
HALVES = (FP16, BF16)
FLOATS = (FP32, *HALVES)
ScalarOp = Callable[..., Expr]


class UnsupportedType(NotSupported, InvalidType):
    """Upstream raises the one or the other, depending on the op."""


def require_type(value: Any, name: str, allowed: Collection[DataType], advice: str = "") -> DataType:
    if value.dtype not in allowed:
        names = " or ".join(str(dtype) for dtype in DataType if dtype in allowed)
        raise UnsupportedType(
            f"{checks.subject(name, value)} has unsupported dtype {value.dtype}", hint=f"use {names}{advice}"
        )
    return value.dtype


def alike(allowed: Collection[DataType], **operands: object) -> list[Expr]:
    """Scalars of one allowed type. Literals take the type of the others."""
    function()
    for name, value in operands.items():
        if not is_scalar(value):
            raise InvalidType(
                f"{checks.subject(name, value)} must be a scalar, got {checks.describe(value)}",
                hint="index a tile or a tensor to get one of its elements",
            )
    typed = {name: value for name, value in operands.items() if isinstance(value, Expr)}
    for name, value in typed.items():
        note = "; loop counters, and integers combined with a literal, are DT_INT64"
        require_type(value, name, allowed, ", with pl.simt.cast" + (note if value.dtype is INT64 else ""))
    if typed:
        dtype = checks.same_dtype(**typed)
    else:
        natural = max(map(dtype_of, operands.values()), key=lambda each: each.floating)
        dtype = natural if natural in allowed else next(iter(allowed))
    for name, value in operands.items():
        if isinstance(value, float) and dtype.integer:
            raise InvalidType(f"{checks.subject(name)} must be an integer of type {dtype}, got {value}")
    return [to_dtype(value, dtype) for value in operands.values()]


def math_operands(allowed: Collection[DataType], **operands: object) -> list[Expr]:
    """Like `alike`, for the functions that upstream gives a literal in its own type."""
    converted = alike(allowed, **operands)
    for name, value in operands.items():
        restrictions.check_literal(value, name, converted[0].dtype)
    return converted


def formula_op(
    name: str,
    meaning: str,
    formula: Callable[..., Value],
    allowed: Collection[DataType] = (FP32,),
    parameters: str = "value",
    result: DataType | None = None,
) -> ScalarOp:
    """An op on operands of one type, which is also the result's unless `result` says otherwise."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(each, kind) for each in parameters.split()])

    def apply(*arguments: object, **keywords: object) -> Expr:
        operands = math_operands(allowed, **signature.bind(*arguments, **keywords).arguments)
        return Apply(result or operands[0].dtype, formula, tuple(operands))

    apply.__name__ = apply.__qualname__ = name
    apply.__doc__ = meaning
    apply.__signature__ = signature  # type: ignore[attr-defined]
    return simt_op(MATH, traits=Trait.COMPUTES, dtypes={"": allowed})(apply)


math_op = simt_op(MATH, traits=Trait.COMPUTES)
