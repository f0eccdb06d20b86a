"""Matrix products on the cube: L0A times L0B into L0C."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

from jumar.base.dtypes import (
    BF16,
    FP4E1M2,
    FP4E2M1,
    FP8E4M3FN,
    FP8E5M2,
    FP8E8M0,
    FP16,
    FP32,
    FP64,
    HF8,
    INT8,
    INT32,
    DataType,
)
from jumar.base.enums import MemorySpace, PipeType, Space
from jumar.base.errors import InvalidShape, InvalidType
from jumar.base.layouts import FRACTAL_LINES, block_elements
from jumar.emit import Emitter, Pointer, Region, TileRef, Value
from jumar.emit.convert import convert
from jumar.emit.tiles import aligned, along_lines, plane_of
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.expr import Expr, as_index
from jumar.ir.program import UnitFlags
from jumar.ir.records import Access, RegionFlag, UnitFlag
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile, TileField
from jumar.ops import checks
from jumar.ops.cube import kernel, modes
from jumar.ops.cube.packing import Factor
from jumar.ops.cube.scale_places import scale_place
from jumar.ops.registry import op
from jumar.ops.transfer import pitch, rules
from jumar.ops.transfer.matrix import open_anywhere, open_matrix
from jumar.ops.versions import older_only


class AccPhase(Enum):
    Unspecified = 0
    Partial = 2
    Final = 3


MX_GROUP = 32  # elements along K that share a scale
MX_DEPTH = 2 * MX_GROUP
_FP8, _FP4 = {FP8E4M3FN, FP8E5M2}, {FP4E2M1, FP4E1M2}
_FAMILIES = ({FP16}, {BF16}, {FP32}, {INT8}, {HF8}, _FP8)  # both operands come from one of these
_FILLS = {AccPhase.Partial: UnitFlag.FILL_PARTIAL, AccPhase.Final: UnitFlag.FILL_FINAL}
_SELF_ORDERING_FRACTALS = 10  # a smaller result can be overtaken by the next matmul

_SLICED_ROWS = Diagnostic(
    "misuse",
    "error",
    "A matmul of {0} rows packs its result, and `{names[0]}` is a slice of a tile with a pitch of {1} rows.",
    "Slice an accumulator that a matmul writes by columns only.",
)
_OTHER_ACCUMULATOR = Diagnostic(
    "misuse",
    "error",
    "`{names[1]}` lies at {1:#x}, but the cube adds to what is in `{names[0]}` at {0:#x}.",
    "Pass one tile as both dst_tile and acc_tile.",
)


@op("Cube")
def matmul(
    dst_tile: Tile,
    lhs_tile: Tile,
    rhs_tile: Tile,
    bias_tile: Tile | None = None,
    /,
    *,
    phase: AccPhase | None = None,
) -> None:
    """`dst = lhs @ rhs`, plus the bias in every row. M and K are `lhs`'s valid shape, and N is `rhs`'s.

    FP16, BF16, FP32, HF8 or any two FP8 types give FP32; INT8 gives INT32. With `phase`, unit flags
    take the place of the accumulator's mutex: `Final` lets a store or move with a phase begin.
    """
    _product(dst_tile, lhs_tile, rhs_tile, phase, bias=bias_tile)


@op("Cube")
def matmul_acc(
    dst_tile: Tile, acc_tile: Tile, lhs_tile: Tile, rhs_tile: Tile, /, *, phase: AccPhase | None = None
) -> None:
    """`dst += lhs @ rhs`, as in `matmul`. `acc_tile` is the same tile as `dst_tile`."""
    _product(
        dst_tile, lhs_tile, rhs_tile, phase, accumulator=checks.tile(acc_tile, "acc_tile", MemorySpace.Acc)
    )


@op("Cube")
def matmul_mx(
    dst_tile: Tile,
    lhs_tile: Tile,
    rhs_tile: Tile,
    /,
    scale_a: Tile,
    scale_b: Tile,
    bias_tile: Tile | None = None,
    *,
    phase: AccPhase | None = None,
) -> None:
    """`matmul` of two FP8 or two FP4 tiles, in which each 32 elements along K share an E8M0 scale.

    K is a multiple of 64. Each scale tile must lie at its data tile's address >> 4, where the cube looks.
    """
    _product(dst_tile, lhs_tile, rhs_tile, phase, bias=bias_tile, scales=(scale_a, scale_b))


@op("Cube")
def matmul_mx_acc(
    dst_tile: Tile,
    acc_tile: Tile,
    lhs_tile: Tile,
    rhs_tile: Tile,
    /,
    scale_a: Tile,
    scale_b: Tile,
    *,
    phase: AccPhase | None = None,
) -> None:
    """`dst += lhs @ rhs`, as in `matmul_mx`. `acc_tile` is the same tile as `dst_tile`."""
    accumulator = checks.tile(acc_tile, "acc_tile", MemorySpace.Acc)
    _product(dst_tile, lhs_tile, rhs_tile, phase, accumulator=accumulator, scales=(scale_a, scale_b))


def _product(
    dst: Tile,
    lhs: Tile,
    rhs: Tile,
    phase: AccPhase | None,
    *,
    accumulator: Tile | None = None,
    bias: Tile | None = None,
    scales: Sequence[Tile] = (),
) -> None:
    builder = current()
    result = rules.movable_tile(dst, "dst_tile", MemorySpace.Acc)
    left = rules.movable_tile(lhs, "lhs_tile", MemorySpace.Left)
    right = rules.movable_tile(rhs, "rhs_tile", MemorySpace.Right)
    builder.require_pipe(PipeType.M)
    _check_dtypes(result, left, right, (_FP8, _FP4) if scales else _FAMILIES)
    if bias is not None:
        _check_bias(checks.tile(bias, "bias_tile", MemorySpace.Bias), result, right if scales else None)
    places = _check_scales(left, right, *scales) if scales else []
    locks = [left, right, *scales, *([] if bias is None else [bias])]
    flag = None if phase is None else _FILLS.get(checks.member(phase, "phase", AccPhase))
    if flag is None:
        locks += [result] if accumulator in (None, result) else [result, accumulator]
    lines, columns = builder.let(pitch.packed(left)), builder.let(pitch.packed(right))
    pitch.check_read(left, lines)
    pitch.check_read(right, columns)
    for scale in scales:
        pitch.check_read(scale, (left.valid_shape[1] + (MX_DEPTH - 1)) // MX_DEPTH)
    address = result.field(TileField.ADDRESS)
    if accumulator is not None:
        _check_accumulator(result, accumulator, scaled=bool(scales))
        pitch.check_read(result, lines)
        if accumulator is not result:
            other = accumulator.field(TileField.ADDRESS)
            builder.report_if(
                address.ne(other), _OTHER_ACCUMULATOR, address, other, about=[result, accumulator]
            )
    if result.type.keeps_pitch:
        needed = pitch.packed(result)
        builder.report_if(lines.ne(needed), _SLICED_ROWS, lines, needed, about=[result])
    pitch.note_write(result, lines)
    size = lines * columns * result.dtype.size
    builder.issue(
        PipeType.M,
        _multiply,
        *(result, left, right, bias, list(scales), places),
        lock=locks,
        unit_flags=UnitFlags(flag, address, size, as_index(1), as_index(0)) if flag else None,
        accumulates=accumulator is not None,
    )


def _check_dtypes(result: Tile, left: Tile, right: Tile, families: Sequence[set[DataType]]) -> None:
    checks.dtype(left, "lhs_tile", set().union(*families))
    checks.dtype(right, "rhs_tile", next(family for family in families if left.dtype in family))
    expected = INT32 if left.dtype is INT8 else FP32
    if result.dtype is not expected:
        raise InvalidType(
            f"{checks.subject('dst_tile', result)} has dtype {result.dtype}, but {left.dtype} operands give "
            f"{expected}",
            hint=f"accumulate in {expected}, and let the store or the move convert it",
        )


def _check_accumulator(result: Tile, accumulator: Tile, *, scaled: bool) -> None:
    checks.same_dtype(dst_tile=result, acc_tile=accumulator)
    if accumulator.shape != result.shape:
        hint = "pass one tile as both dst_tile and acc_tile"
        shapes = f"{list(accumulator.shape)}, where dst_tile has {list(result.shape)}"
        if scaled:
            raise InvalidShape(f"{checks.subject('acc_tile', accumulator)} has shape {shapes}", hint=hint)
        older_only(InvalidType, f"matmul_acc with an acc_tile of shape {shapes}", hint)


def _check_bias(bias: Tile, result: Tile, as_wide_as: Tile | None) -> None:
    checks.same_dtype(dst_tile=result, bias_tile=bias)
    columns = (as_wide_as or bias).shape[1]
    if bias.shape != (1, columns):
        raise InvalidShape(
            f"{checks.subject('bias_tile', bias)} must have shape [1, {columns}], got {list(bias.shape)}"
        )


def _check_scales(left: Tile, right: Tile, scale_a: Tile, scale_b: Tile) -> list[Expr]:
    """Gives the address at which the cube looks for each."""
    (rows, left_depth), (right_depth, columns) = left.shape, right.shape
    if left_depth % MX_DEPTH or right_depth % MX_DEPTH:
        raise InvalidShape(
            f"{current().call.op}: the tiles must be [M, K] @ [K, N] with K a multiple of {MX_DEPTH}, "
            f"got {list(left.shape)} @ {list(right.shape)}"
        )
    for name, scale, space, shape in (
        ("scale_a", scale_a, MemorySpace.ScaleLeft, (rows, left_depth // MX_GROUP)),
        ("scale_b", scale_b, MemorySpace.ScaleRight, (right_depth // MX_GROUP, columns)),
    ):
        checks.dtype(checks.tile(scale, name, space), name, {FP8E8M0})
        if scale.shape != shape:
            raise InvalidShape(
                f"{checks.subject(name, scale)} must have shape {list(shape)}, one scale for each {MX_GROUP} "
                f"elements along K, got {list(scale.shape)}"
            )
    return [scale_place("scale_a", scale_a, left), scale_place("scale_b", scale_b, right)]


def _multiply(
    e: Emitter,
    result: TileRef,
    left: TileRef,
    right: TileRef,
    bias: TileRef | None,
    scales: list[TileRef],
    places: list[Value],
    *,
    accumulates: bool,
) -> Value:
    most_depth = min(left.shape[1], aligned(right.shape[0], block_elements(left.dtype)))
    depth = left.columns.clamp(0, most_depth)
    rows = aligned(left.rows.clamp(0, left.shape[0]), FRACTAL_LINES)
    rows = (depth > 0).select(rows, 0)  # the cube skips a product with no K, and leaves its result unwritten
    columns = aligned(right.columns.clamp(0, right.shape[1]), FRACTAL_LINES)
    rules.check_window(e, right, (0, 0), (left.columns, right.columns))
    rules.check_window(e, result, (0, 0), (left.rows, right.columns))
    factors = [
        _factor(e, tile, lines, depth, (scales[side], places[side]) if scales else None)
        for side, (tile, lines) in enumerate(((left, rows), (right, columns)))
    ]
    if bias is not None:
        rules.check_window(e, bias, (0, 0), (e.index(1), right.columns))
        biases = e.read(bias, Region(0, columns * bias.dtype.size))

    def start(place: Pointer, column: Value, lanes: int) -> Value:
        if bias is not None:
            return (biases + column * bias.dtype.size).load(bias.dtype, lanes).as_offset()
        return place.load(result.dtype, lanes)

    fractals = rows * columns // FRACTAL_LINES**2
    flags = (fractals >= _SELF_ORDERING_FRACTALS).select(int(RegionFlag.ORDERED), 0)
    access = Access.UPDATE if accumulates else Access.WRITE
    plane = replace(plane_of(result), strip=FRACTAL_LINES, stride=rows * FRACTAL_LINES * result.dtype.size)
    sums = open_matrix(e, result, access, plane, rows, columns, flags=flags)
    from_zero = bias is None and not accumulates
    kernel.multiply(e, sums, factors, (rows, depth, columns), most_depth, None if from_zero else start)
    return fractals * depth.ceildiv(block_elements(left.dtype)) * rates.CUBE_STEP + rates.CUBE_START


def _factor(
    e: Emitter, tile: TileRef, lines: Value, depth: Value, scaled_by: tuple[TileRef, Value] | None
) -> Factor:
    plane = plane_of(tile, lines)
    # Packing transposes the right operand, and so undoes what its move did.
    undoes = tile.space is Space.L0B and scaled_by is None and tile.dtype.size > 1
    found = open_anywhere(e, tile, plane, *plane.oriented(lines, depth), or_transposed=undoes)
    dtype = INT32 if tile.dtype is INT8 else FP32
    if scaled_by is not None:
        scale, expected = scaled_by
        dtype = FP64  # a scaled operand can leave FP32's range though its products do not
        e.report_if(scale.address.ne(expected), _misplaced(scale, tile), scale.address, expected)
        pairs = depth.ceildiv(MX_DEPTH)
        scale_plane = plane_of(scale, pairs)
        shape = scale_plane.oriented(pairs, lines)
        scales = open_matrix(e, replace(scale, address=expected), Access.READ, scale_plane, *shape)

    def widen(value: Value, line: Value, position: Value) -> Value:
        if tile.dtype is FP32:
            return modes.as_operand(e, value)
        value = convert(value, dtype)
        if scaled_by is None:
            return value
        code = (scales.at(position // MX_DEPTH, line) + position // MX_GROUP % 2).load(FP8E8M0)
        return value * convert(code, dtype)

    most_lines = aligned(along_lines(tile.type.layout, *tile.shape)[0], FRACTAL_LINES)
    kind = e.index(list(DataType).index(tile.dtype)) if scaled_by is None and tile.dtype is not FP32 else None
    return Factor(found, widen, most_lines, dtype, kind)


def _misplaced(scale: TileRef, data: TileRef) -> Diagnostic:
    return Diagnostic(
        "misuse",
        "error",
        f"`{{names[{scale.operand}]}}` lies at {{0:#x}}, but the cube reads the scales of "
        f"`{{names[{data.operand}]}}` at that tile's address >> 4, which is {{1:#x}}.",
        "List every slot's address in `addrs`, each its data slot's address >> 4.",
    )
