"""Integer operands for which the chip's result is undefined: a zero divisor, and a shift beyond the width."""

from __future__ import annotations

from typing import TypeVar

from jumar.base.dtypes import DataType
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Expr
from jumar.ir.sites import Diagnostic
from jumar.ops import formulas
from jumar.ops.formulas import Formula

_Operand = TypeVar("_Operand", Expr, Value)

_BY_ZERO = Diagnostic(
    "misuse",
    "error",
    "This divides integers by zero, which the chip leaves undefined.",
    "Test the divisor first.",
)
_SHIFT_TOO_FAR = Diagnostic(
    "misuse",
    "error",
    "The shift count is outside 0 to {0}, where the language defines it.",
    "Keep the count below the width of the tile's type.",
)
_SOME_BY_ZERO = Diagnostic(
    "misuse",
    "warning",
    "Some of the integer divisors are zero, and the chip leaves those results undefined.",
    "Unless they are dropped, replace the zeros first, or narrow the op to the other elements.",
    is_check=True,
)
_SOME_SHIFTS_TOO_FAR = Diagnostic(
    "misuse",
    "warning",
    "Some of the shift counts are outside 0 to {0}, and the language leaves those results undefined.",
    "Unless they are dropped, keep each count below the width of the tile's type.",
    is_check=True,
)
# For one scalar operand, and for one in each element.
_DIAGNOSTICS: dict[Formula, tuple[Diagnostic, Diagnostic]] = {
    **dict.fromkeys((formulas.div, formulas.rem), (_BY_ZERO, _SOME_BY_ZERO)),
    **dict.fromkeys((formulas.shift_left, formulas.shift_right), (_SHIFT_TOO_FAR, _SOME_SHIFTS_TOO_FAR)),
}


def can_be_undefined(formula: Formula, dtype: DataType) -> bool:
    return dtype.integer and formula in _DIAGNOSTICS


def check_scalar(formula: Formula, dtype: DataType, operand: Expr) -> None:
    """`operand` is the formula's second, for all elements."""
    if can_be_undefined(formula, dtype):
        current().report_if(_is_undefined(formula, dtype, operand), _DIAGNOSTICS[formula][0], dtype.bits - 1)


def check_lanes(e: Emitter, formula: Formula, operand: Value, active: Value | None) -> None:
    """Padding is left alone: whatever is computed from it counts as unwritten already."""
    if e.checks and can_be_undefined(formula, operand.dtype):
        lanes = _is_undefined(formula, operand.dtype, operand).where_written()
        lanes = lanes if active is None else lanes & active
        e.report_if(lanes.reduce("or"), _DIAGNOSTICS[formula][1], operand.dtype.bits - 1)


def check_divisor(divisor: Expr) -> None:
    """For `//` and `%` on scalars."""
    builder = current()
    if builder.function_mode:
        builder.inline(_check_divisor, divisor)
    else:
        builder.report_if(divisor.eq(0), _BY_ZERO)


def _check_divisor(e: Emitter, divisor: Value) -> None:
    if e.checks:
        e.report_if(divisor.eq(0).where_written(), _BY_ZERO)


def _is_undefined(formula: Formula, dtype: DataType, operand: _Operand) -> _Operand:
    if formula in (formulas.div, formulas.rem):
        return operand.eq(0)
    return (operand < 0) | (operand >= dtype.bits)
