"""Conversions. A narrow element sits in the part of the wide lane that `layout` names."""

from __future__ import annotations

from jumar.base.dtypes import (
    BF16,
    FP4E1M2,
    FP4E2M1,
    FP8E4M3FN,
    FP8E5M2,
    FP8E8M0,
    FP16,
    FP32,
    HF8,
    INT4,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    UINT32,
    DataType,
    integer_type,
)
from jumar.base.enums import RoundMode
from jumar.base.errors import InvalidArgument, NotSupported
from jumar.emit import Value
from jumar.emit.convert import convert, round_to_integral
from jumar.ir.sites import Diagnostic
from jumar.ir.traits import Trait
from jumar.ops import checks, formulas
from jumar.ops.tile.control import always_saturates, conversion_saturates, convert_as_set
from jumar.ops.versions import NEWEST, OLDER, keeps_older_meaning, older_only
from jumar.ops.vf import operands
from jumar.ops.vf.arithmetic import flushed_exp
from jumar.ops.vf.enums import CastLayout, MergeMode, SaturateMode, VFRoundMode
from jumar.ops.vf.operands import (
    ALL_FLOATS,
    FLOATS,
    alike,
    compute,
    element_type,
    lanewise,
    mask,
    option,
    register,
    vf_op,
    viewed_as,
    zeroing_only,
)
from jumar.ops.vf.predicates import MASK_BITS, Mask
from jumar.ops.vf.values import Register, lanes_of

FAMILY = "Vector functions: conversions"

TARGETS = {
    INT4: (INT16, FP16, BF16),
    INT8: (INT16, INT32, FP16),
    UINT8: (UINT16, UINT32, FP16),
    INT16: (INT4, UINT8, INT32, UINT32, FP16, FP32),
    UINT16: (UINT8, UINT32),
    INT32: (UINT8, INT16, UINT16, INT64, FP32),
    UINT32: (UINT8, INT16, UINT16),
    INT64: (INT32, FP32),
    FP4E2M1: (BF16,),
    FP4E1M2: (BF16,),
    FP8E8M0: (BF16,),
    FP8E5M2: (FP32,),
    FP8E4M3FN: (FP32,),
    HF8: (FP16, FP32),
    FP16: (INT4, INT8, UINT8, INT16, INT32, HF8, BF16, FP32),
    BF16: (INT32, FP4E2M1, FP4E1M2, FP8E8M0, FP16, FP32),
    FP32: (INT16, INT32, INT64, HF8, FP8E5M2, FP8E4M3FN, FP16, BF16),
}
_DEFAULT_CHANGED = (
    f"Without round_mode, vf.truncate rounds toward zero in {OLDER}, as it does here, and to the nearest "
    f"even number in {NEWEST}."
)
_OVERRULED = Diagnostic(
    "misuse",
    "warning",
    "This result is not what saturate= asks for: the saturation flags decide while bit 60 of CTRL is set.",
    "Before the vector function, call pl.set_ctrl_spr(60, 60, 0), or pl.set_saturation_flag.",
    is_check=True,
)
_UNSATURATED = {(INT16, FP16), (INT32, FP32), (FP16, BF16)}
_R = VFRoundMode
COMMON_ROUNDINGS = (_R.CAST_RINT, _R.CAST_ROUND, _R.CAST_FLOOR, _R.CAST_CEIL, _R.CAST_TRUNC)


def _is_exact(source: DataType, target: DataType) -> bool:
    return target.bits > source.bits and (target.floating or source.integer)


def _saturates(saturate: SaturateMode | None, source: DataType, target: DataType) -> bool:
    """Conversions from 32 to 8 bits always do. Those that cannot overflow, and those to FP4, never do."""
    always = (source.bits, target.bits) == (32, 8)
    saturates = (
        option(saturate, "saturate", SaturateMode.ON if always else SaturateMode.OFF) is SaturateMode.ON
    )
    never = (
        _is_exact(source, target)
        or (target.floating and target.bits == 4)
        or (source, target) in _UNSATURATED
    )
    if always and not saturates and target.integer:
        older_only(NotSupported, f"saturate=OFF from {source} to {target}", "leave it out")
    elif (always and not saturates) or (never and saturates):
        raise InvalidArgument(
            f"{checks.subject('saturate')} cannot be {saturate} from {source} to {target}",
            hint="leave it out",
        )
    return saturates


def roundings(source: DataType, target: DataType) -> tuple[VFRoundMode, ...]:
    """Those that the conversion takes. The first is its default."""
    if target is HF8:
        return _R.CAST_ROUND, _R.CAST_HYBRID
    if target in (FP8E5M2, FP8E4M3FN) or _is_exact(source, target) or (source.integer and target.integer):
        return (_R.CAST_RINT,)
    return (*COMMON_ROUNDINGS, _R.CAST_ODD) if (source, target) == (FP32, FP16) else COMMON_ROUNDINGS


def _rounding(round_mode: VFRoundMode | None, allowed: tuple[VFRoundMode, ...]) -> RoundMode:
    chosen = option(round_mode, "round_mode", allowed[0])
    if chosen not in allowed:
        raise InvalidArgument(
            f"{checks.subject('round_mode')} {chosen.name} is not supported for this conversion",
            hint=f"use one of {', '.join(mode.name for mode in allowed)}",
        )
    return RoundMode[chosen.name]


def _part(layout: CastLayout | None, parts: int) -> int:
    part = option(layout, "layout", CastLayout.ZERO)
    if part.value >= parts:
        names = ", ".join(member.name for member in CastLayout if member.value < parts)
        raise InvalidArgument(
            f"{checks.subject('layout')} {part.name} does not apply to this conversion", hint=f"use {names}"
        )
    return part.value


def _taken(narrow: Value, ratio: int, part: int) -> Value:
    """One lane of every `ratio`."""
    if ratio == 1:
        return narrow
    bits = 8 * narrow.dtype.size
    wide = narrow.bitcast(integer_type(bits * ratio))
    return (wide >> part * bits).cast(integer_type(bits)).bitcast(narrow.dtype)


def _placed(narrow: Value, ratio: int, part: int) -> Value:
    """With zeros in between."""
    bits = 8 * narrow.dtype.size
    return narrow if ratio == 1 else narrow.bits().cast(integer_type(bits * ratio)) << part * bits


def _nibbles(pairs: Value, dtype: DataType) -> Value:
    wide = pairs.cast(UINT16)
    return (wide & 0xF | (wide & 0xF0) << 4).bitcast(dtype)


def _pairs(nibbles: Value) -> Value:
    wide = nibbles.bitcast(UINT16)
    return (wide | wide >> 4).cast(UINT8)


@vf_op(FAMILY, traits=Trait.COMPUTES)
def astype(
    src: Register,
    preg: Mask,
    /,
    *,
    dtype: DataType | None = None,
    layout: CastLayout | None = None,
    round_mode: VFRoundMode | None = None,
    saturate: SaturateMode | None = None,
    mode: MergeMode | None = None,
) -> Register:
    """Converts as many elements as the wider type has lanes. The mask covers the lanes of `src`.

    `saturate` counts only while bit 60 of the control register is clear.
    """
    zeroing_only(mode)
    source = register(src, "src", TARGETS)
    target = element_type(dtype, None, TARGETS[source.dtype])
    rounding = _rounding(round_mode, roundings(source.dtype, target))
    saturates = _saturates(saturate, source.dtype, target)
    has_nibbles = 4 in (source.dtype.bits, target.bits)
    asks = saturate is not None and not has_nibbles and not always_saturates(source.dtype, target)
    widening, narrowing = max(1, target.bits // source.dtype.bits), max(1, source.dtype.bits // target.bits)
    part = _part(layout, 1 if {source.dtype, target} == {FP32, INT64} else widening * narrowing)
    # 4-bit elements go in pairs, under one bit of the mask.
    step = source.dtype.size * widening * (2 if target.bits == 4 else 1)
    first = part * source.dtype.size if widening > 1 else 0

    def converted(value: Value, active: Value) -> Value:
        value = _taken(value, widening, part)
        if source.dtype.bits == 4:
            value = _nibbles(value, source.dtype)
        e, given = operands.emitter_of(value), value
        value = convert_as_set(e, given, target, rounding, saturates)
        if e.checks and asks:
            overruled = conversion_saturates(e, target, saturates).ne(saturates)
            if overruled.constant != 0:
                differs = value.bits().ne(convert(given, target, rounding, saturates).bits()) & active
                e.report_if(overruled & differs.reduce("or"), _OVERRULED)
        if target.bits == 4:
            value = _pairs(value)
        elif source.dtype.bits == 4:
            value = value.bitcast(UINT32)
        return _placed(active.select(value, 0), narrowing, part)

    return compute(target, converted, source, mask(preg).bits(range(first, MASK_BITS, step)))


@vf_op(FAMILY)
def bit_cast(src: Register, /, *, dtype: DataType) -> Register:
    """The same 256 bytes, seen as another type."""
    return viewed_as(register(src, "src"), element_type(dtype, None))


@vf_op(FAMILY, traits=Trait.COMPUTES, dtypes=ALL_FLOATS)
def truncate(
    src: Register, preg: Mask, /, *, round_mode: VFRoundMode | None = None, mode: MergeMode | None = None
) -> Register:
    """Rounds to whole numbers of the same float type.

    Without `round_mode`, older releases round toward zero and today's to the nearest even number. Jumar
    warns and does the former, or under `--strict` does the latter.
    """
    source = register(src, "src")
    hint = "Pass round_mode=pl.VFRoundMode.CAST_TRUNC or CAST_RINT."
    if round_mode is None and keeps_older_meaning(_DEFAULT_CHANGED, hint):
        round_mode = VFRoundMode.CAST_TRUNC
    rounding = _rounding(round_mode, tuple(mode for mode in COMMON_ROUNDINGS if mode is not _R.CAST_ROUND))
    return lanewise(source.dtype, lambda x: round_to_integral(x, rounding), preg, mode, source)


@vf_op(FAMILY, traits=Trait.COMPUTES | Trait.SPECIAL_PORT, dtypes=FLOATS)
def exp_sub(
    src0: Register,
    src1: Register,
    preg: Mask,
    /,
    *,
    layout: CastLayout | None = None,
    dtype: DataType | None = None,
) -> Register:
    """e ** (src0 - src1) in FP32. Of FP16 registers it takes the lanes that `layout` names."""
    first = register(src0, "src0")
    target, ratio = element_type(dtype, FP32, [FP32]), FP32.size // first.dtype.size
    part = _part(layout, 2)

    def power(*values: Value) -> Value:
        a, b = (formulas.widen(_taken(value, ratio, part)) for value in values)
        return flushed_exp(a - b)

    return lanewise(target, power, preg, None, first, alike(src1, "src1", first))


@vf_op(FAMILY, traits=Trait.COMPUTES, dtypes=[FP32])
def muls_cast(
    src: Register,
    scalar: object,
    preg: Mask,
    /,
    *,
    dtype: DataType | None = None,
    layout: CastLayout | None = None,
) -> Register:
    """src * scalar, from FP32 to FP16, with ties rounded away from zero."""
    source, target = register(src, "src"), element_type(dtype, None, [FP16])
    part = _part(layout, 2)

    def scaled(value: Value, factor: Value, active: Value) -> Value:
        return _placed(active.select(convert(value * factor, target, RoundMode.CAST_ROUND), 0), 2, part)

    factor = operands.element(scalar, "scalar", FP32)
    return compute(target, scaled, source, factor, mask(preg).at(lanes_of(FP32)))
