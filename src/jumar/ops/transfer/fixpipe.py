"""What happens to an accumulator's elements on their way out: ReLU, scale and conversion."""

from __future__ import annotations

from dataclasses import dataclass

from jumar.base.dtypes import BF16, FP8E4M3FN, FP16, FP32, HF8, INT8, INT32, INT64, UINT8, UINT32, DataType
from jumar.base.enums import MemorySpace, RoundMode
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidShape, InvalidType, NotSupported
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit import Emitter, Region, TileRef, Value, formats
from jumar.emit.convert import convert
from jumar.emit.tiles import aligned
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Expr, Index, as_index, constant_of
from jumar.ir.program import UnitFlags
from jumar.ir.records import Access, RegionFlag, UnitFlag
from jumar.ir.values import Tensor, Tile, TileField
from jumar.ops import checks, formulas
from jumar.ops.tile.control import convert_as_set
from jumar.ops.transfer import rules
from jumar.ops.transfer.enums import ReluPreMode, STPhase
from jumar.ops.transfer.matrix import Transform
from jumar.ops.versions import older_only

LINE_BYTES = 64  # of one strip of an accumulator
_MOST_CHANNELS = 512

# The fields of a scale's 64-bit word. The multiplier is an FP32 cut to 10 bits of mantissa.
_MULTIPLIER_BITS = 0xFFFFE000
_OFFSET_SHIFT, _OFFSET_WIDTH = 37, 9
_SIGNED_BIT = 1 << 46

_PLAIN = {FP32: {FP32, FP16, BF16}, INT32: {INT32}}
_SCALED = {FP32: {INT8, UINT8, HF8, FP8E4M3FN, FP16, BF16, FP32}, INT32: {INT8, UINT8, FP16, BF16}}
_DRAINS = {STPhase.Partial: UnitFlag.DRAIN_PARTIAL, STPhase.Final: UnitFlag.DRAIN_FINAL}


@dataclass(frozen=True, eq=False)
class Drain:
    """The checked options of a transfer out of an accumulator."""

    scale: Tile | Expr | None
    relu: bool
    flag: UnitFlag | None

    def locks(self, accumulator: Tile, *others: Tile) -> list[Tile]:
        """Under a phase, the unit flags guard the accumulator instead of its mutex."""
        return [*others] if self.flag else [*others, accumulator]

    def unit_flags(
        self, accumulator: Tile, pitch: Expr, shape: tuple[Expr, Expr], origin: tuple[Index, Index] = (0, 0)
    ) -> UnitFlags | None:
        if self.flag is None:
            return None
        stride = pitch * LINE_BYTES
        start = as_index(origin[1]) // FRACTAL_LINES * stride + as_index(origin[0]) * LINE_BYTES
        rows, columns = (aligned(size, FRACTAL_LINES) for size in shape)
        address = accumulator.field(TileField.ADDRESS)
        return UnitFlags(self.flag, address + start, rows * LINE_BYTES, columns // FRACTAL_LINES, stride)


def drain_of(
    source: Tile, target: Tile | Tensor, relu_pre_mode: object, scale: object, phase: object
) -> Drain:
    checks.dtype(source, "src_tile", _PLAIN)
    mode = ReluPreMode.NoRelu if relu_pre_mode is None else relu_pre_mode
    relu = checks.member(mode, "relu_pre_mode", ReluPreMode) is ReluPreMode.NormalRelu
    flag = None if phase is None else _DRAINS.get(checks.member(phase, "phase", STPhase))
    drain = Drain(_scale_operand(scale, target.dtype), relu, flag)
    allowed = (_PLAIN if scale is None else _SCALED)[source.dtype]
    if isinstance(target, Tensor) and source.dtype is INT32:
        allowed = allowed | {FP16, BF16}
    if target.dtype not in allowed:
        names = ", ".join(str(dtype) for dtype in DataType if dtype in allowed)
        raise InvalidType(
            f"{current().call.op}: a {source.dtype} accumulator cannot be written as {target.dtype} "
            f"{'without' if scale is None else 'with'} a scale",
            hint=f"write one of {names}" + (", or pass scale=" if scale is None else ""),
        )
    return drain


def reject_options(**options: object) -> None:
    hint = "leave it out: it belongs to transfers out of an Acc tile"
    for name, value in options.items():
        if value is ReluPreMode.NoRelu or value is STPhase.Unspecified:
            older_only(NotSupported, f"{current().call.op} with {name}= between these memories", hint)
        elif value is not None:
            raise InvalidArgument(f"{checks.subject(name)} does not apply between these memories", hint=hint)


def _scale_operand(scale: object, dtype: DataType) -> Tile | Expr | None:
    """A Scaling tile, or the word that such a tile would hold for every column."""
    if scale is None:
        return None
    if isinstance(scale, Tile):
        return _channel_scales(scale)
    if isinstance(scale, Tensor):
        raise InvalidType(
            f"{current().call.op}: a scale Tensor is not supported for per-channel quantization",
            hint="load it into a Mat tile, move that to a Scaling tile, and pass the Scaling tile",
        )
    if isinstance(scale, bool):
        older_only(InvalidType, "a bool as scale", "write it as a float")
    number = constant_of(scale)
    if number is not None and (not isinstance(scale, Expr) or scale.dtype is FP32):
        word = as_index(formats.encode(float(number), FP32))
    elif not isinstance(scale, Expr):
        raise InvalidType(
            f"{checks.subject('scale')} must be a number or a Tile, got {checks.describe(scale)}"
        )
    elif scale.dtype in (FP32, INT32, INT64):
        word = Apply(INT64, _low_word, (scale,))
    else:
        raise InvalidType(
            f"{checks.subject('scale')} runtime scalar dtype {scale.dtype.name.lower()} is not supported",
            hint="pass an FP32 scalar, or an INT32 or INT64 that holds an FP32's bits",
        )
    return word | _SIGNED_BIT if dtype is INT8 else word


def _low_word(value: Value) -> Value:
    return value.bits().cast(INT64)


def _channel_scales(tile: Tile) -> Tile:
    subject = f"{current().call.op}: scale tile"
    rows, columns = tile.shape
    if tile.type.target_memory is not MemorySpace.Scaling:
        raise InvalidOperation(
            f"{subject} must be in pl.MemorySpace.Scaling, got {checks.describe(tile)}",
            hint="move it from its Mat tile to a Scaling tile first",
        )
    if rows != 1 or columns % FRACTAL_LINES or columns > _MOST_CHANNELS:
        raise InvalidShape(
            f"{subject} must have shape [1, N] (row == 1), N a multiple of 16 and at most {_MOST_CHANNELS}, "
            f"got {list(tile.shape)}",
            hint="scales apply per column; scale rows on a vector core instead",
        )
    if tile.dtype is not INT64:
        fault = "FP32 is not supported" if tile.dtype is FP32 else f"must be INT64, got {tile.dtype}"
        raise InvalidType(f"{subject} dtype {fault}: encode the scales with torch_npu.npu_trans_quant_param")
    return tile


def epilogue(
    e: Emitter,
    dtype: DataType,
    scale: TileRef | Value | None,
    relu: bool,
    columns: Value,
    first: Value | int = 0,
) -> Transform:
    """The transform that gives `dtype`, for a copy of that many of the accumulator's columns from `first`."""
    if isinstance(scale, TileRef):
        rules.check_window(e, scale, (0, first), (e.index(1), columns))
        region = Region(first * INT64.size, columns * INT64.size)
        table = e.access(scale, Access.READ, region, flags=RegionFlag.ORDERED).pointer

    def transform(value: Value, _row: Value, column: Value) -> Value:
        if relu:
            value = formulas.relu(value)
        if scale is None:
            return _converted(e, value, dtype)
        if isinstance(scale, TileRef):
            mask = e.first_lanes(columns - column, value.lanes) if value.lanes else None
            return _scaled(e, value, (table + column * INT64.size).load(INT64, value.lanes, mask), dtype)
        return _scaled(e, value, scale, dtype)

    return transform


def _converted(e: Emitter, value: Value, dtype: DataType) -> Value:
    return value if value.dtype is dtype else convert_as_set(e, value, dtype, RoundMode.CAST_RINT, False)


def _scaled(e: Emitter, value: Value, words: Value, dtype: DataType) -> Value:
    product = value.cast(FP32) * (words.cast(UINT32) & _MULTIPLIER_BITS).bitcast(FP32)
    if value.dtype is INT32 and dtype is FP16:
        return convert(product, dtype, saturate=True)
    if dtype.floating:
        return _converted(e, product, dtype)
    offset = (words << (64 - _OFFSET_SHIFT - _OFFSET_WIDTH) >> (64 - _OFFSET_WIDTH)).cast(INT32)
    limit = 1 << (_OFFSET_WIDTH - 1)
    rounded = convert(product, INT32, rounding=RoundMode.CAST_RINT, saturate=True).clamp(-limit, limit - 1)
    lowest = (words & _SIGNED_BIT).ne(0).cast(INT32) * INT8.bounds[0]
    return (rounded + offset).clamp(lowest, lowest + UINT8.bounds[1]).cast(dtype)
