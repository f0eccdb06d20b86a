"""The vector unit's control and mask registers."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from enum import Enum

from jumar.base.dtypes import FP8E4M3FN, FP8E5M2, FP16, INT64, DataType
from jumar.base.enums import PipeType, RoundMode
from jumar.base.errors import InvalidArgument, InvalidType, NotSupported
from jumar.emit import Emitter, Value
from jumar.emit.convert import convert
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Expr, Index, Mode, as_index, constant_of
from jumar.ir.sites import Diagnostic
from jumar.ops import checks, formulas
from jumar.ops.formulas import Formula
from jumar.ops.registry import op

_FAMILY = "Control registers"


class SaturationFlagMode(Enum):
    """Each value is the mode's bit in CTRL."""

    FLOAT = 48
    FLOAT8 = 50
    INT = 53
    CAST = 59


_GLOBAL_BIT = 60  # set: the flags above decide. Clear: each conversion's own `saturate` does
_RESET = 1 << _GLOBAL_BIT | 1 << 3
_WRITABLE = frozenset({*range(6, 11), 45, 48, 50, 53, 59, 60})
_UNMODELLED = 0b111 << 6 | 1 << 45

CTRL = Mode("ctrl", _RESET | 1 << SaturationFlagMode.FLOAT.value)
MASK_LOW, MASK_HIGH = Mode("mask_low", -1), Mode("mask_high", -1)
MASK_IS_COUNT = Mode("mask_is_count", 0)

_UNMODELLED_HINT = "pass atomic= to pl.store, and cast matmul operands to DT_HF8 yourself"
_UNMODELLED_SET = Diagnostic(
    "misuse", "error", "Jumar does not model CTRL bits 6 to 8 and 45, which this sets", _UNMODELLED_HINT
)


def conversion_saturates(e: Emitter, dtype: DataType, saturate: bool) -> Value:
    """As CTRL says. `saturate` counts only where the kernel has cleared bit 60."""
    ctrl, mode = e.mode(CTRL), SaturationFlagMode.FLOAT if dtype.floating else SaturationFlagMode.CAST
    return _bit(ctrl, _GLOBAL_BIT).select(~_bit(ctrl, mode.value), saturate)


def always_saturates(source: DataType, dtype: DataType) -> bool:
    return source.integer and (dtype.floating or dtype.bits > source.bits)


def convert_as_set(e: Emitter, value: Value, dtype: DataType, rounding: RoundMode, saturate: bool) -> Value:
    if always_saturates(value.dtype, dtype):
        return convert(value, dtype, rounding, saturate=True)
    ctrl, saturating = e.mode(CTRL), conversion_saturates(e, dtype, saturate)
    keeping = saturating & _bit(ctrl, SaturationFlagMode.FLOAT8.value) & (dtype in (FP8E4M3FN, FP8E5M2))
    if saturating.constant is not None:
        return convert(value, dtype, rounding, bool(saturating.constant), keep_nan=bool(keeping.constant))
    result = saturating.select(convert(value, dtype, rounding, True), convert(value, dtype, rounding))
    if keeping.constant is None:
        result = keeping.select(convert(value, dtype, rounding, True, keep_nan=True), result)
    return result


@dataclass(frozen=True)
class Conversion:
    """The formula of a cast. With no `saturate` of its own, CTRL decides."""

    dtype: DataType
    rounding: RoundMode
    saturate: bool | None

    def __call__(self, value: Value) -> Value:
        return convert(value, self.dtype, self.rounding, bool(self.saturate))


def saturate_as_set(e: Emitter, value: Value) -> Value:
    """A float result, made finite if the FLOAT flag is on."""
    ctrl = e.mode(CTRL)
    saturating = _bit(ctrl, _GLOBAL_BIT) & ~_bit(ctrl, SaturationFlagMode.FLOAT.value)
    return value if saturating.constant == 0 else saturating.select(formulas.finite(value), value)


def compute_floats_as_set(e: Emitter, formula: Formula, *operands: Value) -> Value:
    """Of the vector unit's float arithmetic, only that in FP16 heeds the flag."""
    result = formula(*operands)
    return saturate_as_set(e, result) if result.dtype is FP16 and formula in formulas.ARITHMETIC else result


def compute_as_set(e: Emitter, formula: Formula, *operands: Value) -> Value:
    """The formula, saturating as CTRL says: conversions, FP16 arithmetic, and integer add, sub and mul."""
    if isinstance(formula, Conversion) and formula.saturate is None:
        return convert_as_set(e, operands[0], formula.dtype, formula.rounding, saturate=False)
    result = compute_floats_as_set(e, formula, *operands)
    if formula not in (formulas.add, formulas.sub, formulas.mul) or result.dtype.floating:
        return result
    saturating = _bit(e.mode(CTRL), SaturationFlagMode.INT.value)
    if saturating.constant == 0 or result.dtype.bits == 64:
        return result
    wide = DataType.UINT64 if formula is formulas.mul and result.dtype.unsigned else INT64
    exact = formula(*(operand.cast(wide) for operand in operands))
    return saturating.select(convert(exact, result.dtype, saturate=True), result)


@op(_FAMILY)
def set_saturation_flag(*, mode: SaturationFlagMode, enable: bool) -> None:
    """Turns one kind of saturation on or off, for the ops that follow."""
    bit = checks.member(mode, "mode", SaturationFlagMode).value
    if not checks.is_bool(enable) or constant_of(enable) is None:
        raise InvalidType(
            f"{checks.subject('enable')} must be a compile-time bool, got {checks.describe(enable)}",
            hint="write True or False, under an `if` if need be",
        )
    _write_bits(bit, bit, as_index(int(constant_of(enable) == (mode is SaturationFlagMode.INT))))


@op(_FAMILY)
def get_saturation_flag(*, mode: SaturationFlagMode) -> Expr:
    """Whether that kind of saturation is on. A kernel starts with CAST and FLOAT8 on."""
    bit = checks.member(mode, "mode", SaturationFlagMode).value
    return current().let(_read_bits(bit, bit).eq(int(mode is SaturationFlagMode.INT)))


@op(_FAMILY)
def set_ctrl_spr(start_bit: int, end_bit: int, value: Index, /) -> None:
    """Writes the bits from `start_bit` to `end_bit` of CTRL. Bits 6-10, 45, 48, 50, 53, 59 and 60 exist."""
    start, end = _writable_range(start_bit, end_bit)
    word = checks.integer(value, "value")
    unmodelled = ((word * (1 << start)) & (_field(start, end) & _UNMODELLED)).ne(0)
    if constant_of(unmodelled):
        raise NotSupported(_UNMODELLED_SET.message, hint=_UNMODELLED_HINT)
    current().report_if(unmodelled, _UNMODELLED_SET)
    _write_bits(start, end, word)


@op(_FAMILY)
def get_ctrl_spr(start_bit: int, end_bit: int, /) -> Expr:
    """The bits from `start_bit` to `end_bit` of CTRL, as an INT64."""
    return current().let(_read_bits(*_bit_range(start_bit, end_bit)))


@op(_FAMILY)
def reset_ctrl_spr(start_bit: int, end_bit: int, /) -> None:
    """Gives the bits their hardware default. For bit 48 that is 0, although a kernel starts with 1."""
    start, end = _writable_range(start_bit, end_bit)
    _write_bits(start, end, as_index(_RESET >> start))


@op(_FAMILY)
def set_vec_mask(mask_high: Index, mask_low: Index) -> None:
    """Sets the 128-bit mask register, which `vf.get_mask_spr` reads. Tile ops make masks of their own."""
    builder = current()
    builder.require_pipe(PipeType.S)
    builder.assign(builder.mode(MASK_HIGH), checks.integer(mask_high, "mask_high"))
    builder.assign(builder.mode(MASK_LOW), checks.integer(mask_low, "mask_low"))


@op(_FAMILY)
def reset_mask() -> None:
    """Sets every bit of the mask register."""
    set_vec_mask(-1, -1)


@op(_FAMILY)
def set_mask_count() -> None:
    """Makes the mask register a count. Tile ops ignore that, and `vf.get_mask_spr` is then an error."""
    _set_mask_mode(is_count=True)


@op(_FAMILY)
def set_mask_norm() -> None:
    """Makes the mask register a bit per element, as it is at the start."""
    _set_mask_mode(is_count=False)


def _set_mask_mode(*, is_count: bool) -> None:
    builder = current()
    builder.require_pipe(PipeType.S)
    builder.assign(builder.mode(MASK_IS_COUNT), as_index(int(is_count)))


def _bit(word: Value, position: int) -> Value:
    return (word & 1 << position).ne(0)


def _field(start: int, end: int) -> int:
    return (1 << end + 1) - (1 << start)


def _bit_range(start_bit: object, end_bit: object) -> tuple[int, int]:
    start = checks.constant_integer(start_bit, "start_bit", 0, 63)
    return start, checks.constant_integer(end_bit, "end_bit", start, 63)


def _writable_range(start_bit: object, end_bit: object) -> tuple[int, int]:
    start, end = _bit_range(start_bit, end_bit)
    if not _WRITABLE.issuperset(range(start, end + 1)):
        raise InvalidArgument(
            f"{current().call.op}: bits {start} to {end} of CTRL are not all writable",
            hint="use bits within 6 to 10, or one of 45, 48, 50, 53, 59 and 60",
        )
    return start, end


def _read_bits(start: int, end: int) -> Expr:
    builder = current()
    builder.require_pipe(PipeType.S)
    return Apply(INT64, operator.rshift, (builder.mode(CTRL), as_index(start))) & _field(0, end - start)


def _write_bits(start: int, end: int, value: Expr) -> None:
    builder, field = current(), _field(start, end)
    builder.require_pipe(PipeType.S)
    builder.assign(builder.mode(CTRL), (builder.mode(CTRL) & ~field) | ((value * (1 << start)) & field))
