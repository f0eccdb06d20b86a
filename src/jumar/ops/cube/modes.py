"""The cube core's modes. They belong to `pl.system`."""

from __future__ import annotations

from enum import IntEnum

from jumar.base.dtypes import FP32, UINT32
from jumar.base.enums import PipeType
from jumar.base.errors import InvalidType
from jumar.emit import Emitter, Value
from jumar.ir.builder import current
from jumar.ir.expr import Index, Mode, as_index, constant_of
from jumar.ops import checks
from jumar.ops.registry import op


class HF32RoundMode(IntEnum):
    NEAREST_AWAY = 0
    NEAREST_EVEN = 1


_HF32 = Mode("hf32", 0)
_HF32_ROUNDING = Mode("hf32 rounding", HF32RoundMode.NEAREST_EVEN.value)
_DROPPED_BITS = 13


@op("Cube", namespace="system")
def set_mm_layout_transform(*, enabled: bool) -> None:
    """Chooses the direction in which the cube walks its accumulator. It changes no result."""
    if constant_of(enabled) not in (False, True):
        raise InvalidType(
            f"{checks.subject('enabled')} must be True or False, got {checks.describe(enabled)}"
        )


@op("Cube", namespace="system")
def enable_hf32() -> None:
    """Makes later FP32 matmuls round their operands to 10 bits of mantissa."""
    _set(_HF32, 1)


@op("Cube", namespace="system")
def disable_hf32() -> None:
    """Makes later FP32 matmuls use their operands whole, as they do at the start."""
    _set(_HF32, 0)


@op("Cube", namespace="system")
def set_hf32_round_mode(mode: HF32RoundMode | int) -> None:
    """Chooses where a tie goes when an operand is rounded to HF32; at the start, to even."""
    if constant_of(mode) is not None:
        mode = int(checks.constant_integer(mode, "mode", 0, 1))
    _set(_HF32_ROUNDING, checks.integer(mode, "mode") & 1)


def _set(mode: Mode, value: Index) -> None:
    builder = current()
    builder.require_pipe(PipeType.M)
    builder.assign(builder.mode(mode), as_index(value))


def as_operand(e: Emitter, value: Value) -> Value:
    """An FP32 as the cube multiplies it."""
    enabled = e.mode(_HF32).ne(0)
    if enabled.constant == 0:
        return value
    bits = value.bits()
    away = e.mode(_HF32_ROUNDING).eq(HF32RoundMode.NEAREST_AWAY.value).cast(UINT32)
    half = (1 << (_DROPPED_BITS - 1)) - 1 + ((bits >> _DROPPED_BITS & 1) | away)
    rounded = ((bits + half) >> _DROPPED_BITS << _DROPPED_BITS).bitcast(FP32)
    return (value.eq(value) & enabled).select(rounded, value)
