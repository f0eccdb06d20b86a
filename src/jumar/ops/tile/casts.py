"""Conversions and quantisation."""

from __future__ import annotations

from enum import Enum
from functools import partial

from jumar.base.dtypes import (
    BF16,
    FP4E1M2,
    FP4E2M1,
    FP8E4M3FN,
    FP8E5M2,
    FP16,
    FP32,
    HF8,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    UINT32,
    DataType,
)
from jumar.base.enums import Layout, RoundMode
from jumar.base.errors import InvalidArgument, InvalidShape, InvalidType
from jumar.emit import Value
from jumar.emit.convert import convert, round_to_integral
from jumar.ir.builder import current
from jumar.ir.sites import Diagnostic
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.formulas import Formula
from jumar.ops.registry import op
from jumar.ops.tile.constraints import flat_layout, vector_tile
from jumar.ops.tile.control import Conversion
from jumar.ops.tile.mapping import elements, issue_map, per_row, per_row_packed
from jumar.ops.versions import older_only

_op = partial(op, "Conversions", traits=Trait.COMPUTES)
TARGETS = {
    FP32: (FP32, FP16, BF16, FP8E4M3FN, FP8E5M2, HF8, INT16, INT32, INT64),
    FP16: (FP32, HF8, INT8, UINT8, INT16, INT32),
    BF16: (FP32, FP16, FP4E2M1, FP4E1M2, INT32),
    FP8E4M3FN: (FP32,),
    FP8E5M2: (FP32,),
    HF8: (FP32,),
    FP4E2M1: (BF16,),
    FP4E1M2: (BF16,),
    INT8: (FP16, INT16, INT32),
    UINT8: (FP16, UINT16),
    INT16: (FP16, FP32, UINT8, INT32, UINT32),
    INT32: (FP32, UINT8, INT16, UINT16, INT64),
    UINT32: (UINT8, INT16, UINT16),
    INT64: (FP32, INT32),
}
# These keep the low bits. Every other conversion to an integer saturates.
_WRAPPING = {(FP16, INT8), (FP16, UINT8), (FP16, INT16), (FP32, INT16), (INT32, INT16), (INT64, INT32)}
_UNREMARKABLE = (RoundMode.CAST_NONE, RoundMode.CAST_ROUND)  # the default, or no wish at all


class QuantMode(Enum):
    SYM = 0
    ASYM = 1


@_op()
def cast(out: Tile, src: Tile, *, mode: RoundMode | None = None) -> None:
    """Converts to the dtype of `out`. From FP32 to FP32 it rounds to a whole number.

    The default mode is CAST_ROUND, whose ties go away from zero; NumPy and torch use CAST_RINT. FP8 results
    always round as CAST_RINT, and HF8 results as CAST_ROUND.
    """
    vector_tile(out, "out", None, flat_layout(out, src))
    vector_tile(src, "src", TARGETS, out.type.layout)
    if out.dtype not in TARGETS[src.dtype]:
        raise InvalidType(
            f"{checks.subject('src', src)} cannot be converted from {src.dtype} to {out.dtype}",
            hint=f"{src.dtype} converts to {', '.join(map(str, TARGETS[src.dtype]))}: use two casts",
        )
    rounding = _rounding(
        src.dtype, out.dtype, None if mode is None else checks.member(mode, "mode", RoundMode)
    )
    if mode is not None and mode not in (rounding, *_UNREMARKABLE) and _can_round(src.dtype, out.dtype):
        current().report(_replaced(mode, rounding, src.dtype, out.dtype))
    _check_fixed_shapes(out, src)
    issue_map(_conversion(src.dtype, out.dtype, rounding), out, (elements, src))


def _check_fixed_shapes(out: Tile, src: Tile) -> None:
    wanted, given = (list(tile.type.valid_shape or (-1, -1)) for tile in (out, src))
    if min(*wanted, *given) > 0 and any(a > b for a, b in zip(wanted, given, strict=True)):
        older_only(
            InvalidShape, f"a cast from a valid_shape of {given} to {wanted}", "give them one valid_shape"
        )


def _can_round(source: DataType, dtype: DataType) -> bool:
    if dtype.integer:
        return source.floating
    return dtype.bits <= source.bits


def _replaced(mode: RoundMode, rounding: RoundMode, source: DataType, dtype: DataType) -> Diagnostic:
    return Diagnostic(
        "misuse",
        "warning",
        f"A cast from {source} to {dtype} has no {mode.name}, so this one rounds as {rounding.name}.",
        f"Pass mode=pl.RoundMode.{rounding.name}.",
    )


def _rounding(source: DataType, dtype: DataType, mode: RoundMode | None) -> RoundMode:
    if dtype in (FP8E4M3FN, FP8E5M2):
        hint = "leave the mode out, or use pl.RoundMode.CAST_RINT"
        if mode in (RoundMode.CAST_FLOOR, RoundMode.CAST_CEIL, RoundMode.CAST_TRUNC):
            raise InvalidArgument(
                f"{checks.subject('mode')} is {mode.name}, but {dtype} results round only to nearest even",
                hint=hint,
            )
        if mode is not None and mode not in (RoundMode.CAST_NONE, RoundMode.CAST_RINT):
            older_only(InvalidType, f"a cast to {dtype} with {mode.name}", hint)
        return RoundMode.CAST_RINT
    if dtype is HF8 or mode is None:
        return RoundMode.CAST_ROUND
    if mode is RoundMode.CAST_HYBRID or (mode is RoundMode.CAST_ODD and (source, dtype) != (FP32, FP16)):
        return RoundMode.CAST_NONE
    return mode


def _conversion(source: DataType, dtype: DataType, rounding: RoundMode) -> Formula:
    if source is dtype:
        return _ROUNDINGS[rounding]
    if dtype.floating:
        return Conversion(dtype, rounding, True if (source, dtype) == (BF16, FP16) else None)
    return Conversion(dtype, rounding, (source, dtype) not in _WRAPPING)


def _rounder(rounding: RoundMode) -> Formula:
    return lambda value: round_to_integral(value, rounding)


_ROUNDINGS = {rounding: _rounder(rounding) for rounding in RoundMode}


@_op(dtypes={"src": [FP32]})
def quant(
    out: Tile, src: Tile, scale: Tile, *, mode: QuantMode = QuantMode.SYM, offset: Tile | None = None
) -> None:
    """To INT8 as `src * scale`, or with ASYM to UINT8 as `src * scale + offset`.

    `scale` and `offset` hold one FP32 for each row. Results round to nearest even, and saturate.
    """
    shifted = checks.member(mode, "mode", QuantMode) is QuantMode.ASYM
    vector_tile(out, "out", [UINT8 if shifted else INT8])
    sources = [(elements, vector_tile(src, "src")), (per_row_packed, _parameter(scale, "scale"))]
    if shifted and offset is None:
        raise InvalidArgument("quant: mode ASYM requires an offset", hint="pass offset=, a tile like scale")
    if shifted:
        sources.append((per_row_packed, _parameter(offset, "offset")))
    issue_map(_quantise_shifted if shifted else _quantise, out, *sources)


@_op(dtypes={"out": [FP32], "src": [INT8, INT16]})
def dequant(out: Tile, src: Tile, scale: Tile, offset: Tile) -> None:
    """`(src - offset) * scale`, with one FP32 of each for each row."""
    issue_map(
        _dequantise,
        vector_tile(out, "out"),
        (elements, vector_tile(src, "src")),
        (per_row, _parameter(scale, "scale")),
        (per_row, _parameter(offset, "offset")),
    )


def _parameter(value: Tile | None, parameter: str) -> Tile:
    return vector_tile(value, parameter, [FP32], Layout.DN, Layout.ND)


def _quantise(value: Value, scale: Value) -> Value:
    return convert(value * scale, INT8, saturate=True)


def _quantise_shifted(value: Value, scale: Value, offset: Value) -> Value:
    return convert(value * scale + offset, UINT8, saturate=True)


def _dequantise(value: Value, scale: Value, offset: Value) -> Value:
    return (convert(value, FP32) - offset) * scale
