"""From tile to tile: which route a move takes."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.enums import Layout, MemorySpace, Space
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidShape
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, as_index
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.transfer import convolution, draining, fixpipe, rules, spreading, staging
from jumar.ops.transfer.enums import AccToVecMode, ReluPreMode, STPhase

_STAGES = {
    MemorySpace.Left: staging.to_operand,
    MemorySpace.Right: staging.to_operand,
    MemorySpace.ScaleLeft: staging.to_operand,
    MemorySpace.ScaleRight: staging.to_operand,
    MemorySpace.Bias: staging.to_table,
    MemorySpace.Scaling: staging.to_table,
}
_ROUTES = {
    MemorySpace.Mat: tuple(_STAGES),
    MemorySpace.Vec: (MemorySpace.Vec, MemorySpace.Mat),
    MemorySpace.Acc: (MemorySpace.Vec, MemorySpace.Mat),
}


@op("Data movement")
def move(
    dst_tile: Tile,
    src_tile: Tile,
    /,
    offset: Sequence[Index] | None = None,
    *,
    acc_to_vec_mode: AccToVecMode | None = None,
    relu_pre_mode: ReluPreMode | None = None,
    scale: float | Tile | None = None,
    phase: STPhase | None = None,
) -> None:
    """Copies a tile from L1 to one of the cube's buffers, or from UB or the accumulator to UB or L1.

    Without `offset` the shapes are equal, except that an accumulator moves its valid shape, and ND tiles in
    UB what is valid in both. With it, a smaller destination takes its valid shape from that place in the
    source, and a larger one takes the source there, as in `insert`. Between UB tiles a move can turn ND into
    NZ; from UB to L1 it copies bytes, so NZ [R, C] arrives as ZN [C, R].

    `acc_to_vec_mode` sends an accumulator to one vector core, by default the first, or half of its rows or
    columns to each. `relu_pre_mode`, `scale` and `phase` are as in `store`.
    """
    target, source = _route(dst_tile, src_tile)
    mode = AccToVecMode.SingleModeVec0
    if acc_to_vec_mode is not None:
        mode = checks.member(acc_to_vec_mode, "acc_to_vec_mode", AccToVecMode)
    if (source.space, target.space) != (Space.L0C, Space.UB):
        fixpipe.reject_options(acc_to_vec_mode=acc_to_vec_mode)
    if source.type.extents:
        fixpipe.reject_options(relu_pre_mode=relu_pre_mode, scale=scale, phase=phase)
        matrix, lines = convolution.weights_as_matrix(source)
        if offset is None:
            raise InvalidArgument("move: a convolution's weights need an offset", hint="pass [0, 0] for all")
        origin = _origin(offset, matrix.shape, "source")
        staging.to_operand(checks.tile(target, "dst_tile", MemorySpace.Right), matrix, origin, lines)
        return
    room = _shape_for(target, source)
    larger = room != source.shape and all(a >= b for a, b in zip(room, source.shape, strict=True))
    inserts = larger and offset is not None and source.space is not Space.L1 and acc_to_vec_mode is None
    if inserts or (room == source.shape and _flips(target, source)):
        insert(target, source, offset or (0, 0), relu_pre_mode=relu_pre_mode, scale=scale, phase=phase)
        return
    start = None if offset is None else _origin(offset, source.shape, "source")
    if acc_to_vec_mode is None:
        _check_shapes(target, source, start is not None)
    if source.space is Space.L0C:
        draining.drain(
            target,
            source,
            fixpipe.drain_of(source, target, relu_pre_mode, scale, phase),
            mode,
            read_at=start,
        )
        return
    fixpipe.reject_options(relu_pre_mode=relu_pre_mode, scale=scale, phase=phase)
    if source.space is Space.UB:
        spreading.spread(target, source, read_at=start)
    else:
        _STAGES[target.type.target_memory](target, source, start or [as_index(0)] * 2)


@op("Data movement")
def insert(
    dst_tile: Tile,
    src_tile: Tile,
    /,
    offset: Sequence[Index],
    *,
    relu_pre_mode: ReluPreMode | None = None,
    scale: float | Tile | None = None,
    phase: STPhase | None = None,
) -> None:
    """Copies a UB or Acc tile's valid shape to the place `offset` in a UB or L1 tile.

    An NZ source fills a ZN tile in L1 with its transpose, and `offset` then counts as in the source:
    [column, row] of the destination. `relu_pre_mode`, `scale` and `phase` are as in `store`.
    """
    checks.tile(src_tile, "src_tile", MemorySpace.Vec, MemorySpace.Acc)
    target, source = _route(dst_tile, src_tile)
    origin = _origin(offset, _shape_for(target, source), "destination")
    if source.space is Space.L0C:
        options = fixpipe.drain_of(source, target, relu_pre_mode, scale, phase)
        draining.drain(target, source, options, AccToVecMode.SingleModeVec0, write_at=origin)
    else:
        fixpipe.reject_options(relu_pre_mode=relu_pre_mode, scale=scale, phase=phase)
        spreading.spread(target, source, write_at=origin)


def _route(dst_tile: object, src_tile: object) -> tuple[Tile, Tile]:
    target, source = checks.tile(dst_tile, "dst_tile"), checks.tile(src_tile, "src_tile")
    start, end = source.type.target_memory, target.type.target_memory
    if end not in _ROUTES.get(start, ()):
        routes = "; ".join(
            f"{key.name} to {', '.join(x.name for x in ends)}" for key, ends in _ROUTES.items()
        )
        raise InvalidOperation(
            f"{current().call.op}: unsupported data path from {start.name} to {end.name}",
            hint=f"the chip has these paths: {routes}",
        )
    if target.type.extents:
        rules.layout_in(target, "dst_tile", Layout.NZ, Layout.ZN, hint="fill a convolution tile with pl.load")
    return rules.movable_tile(target, "dst_tile"), rules.movable_tile(source, "src_tile")


def _flips(target: Tile, source: Tile) -> bool:
    layouts = {target.type.layout, source.type.layout}
    return (source.space, target.space) == (Space.UB, Space.L1) and layouts == {Layout.NZ, Layout.ZN}


def _shape_for(target: Tile, source: Tile) -> tuple[int, int]:
    """The destination's shape, on the source's axes."""
    rows, columns = target.shape
    return (columns, rows) if _flips(target, source) else (rows, columns)


def _origin(offset: object, shape: tuple[int, int], whose: str) -> list[Expr]:
    origin = checks.integers(offset, "offset", 2, checks.proper_integer)
    rules.offsets_within(origin, shape, "offset", whose)
    return origin


def _check_shapes(target: Tile, source: Tile, extracts: bool) -> None:
    if extracts and all(a <= b for a, b in zip(target.shape, source.shape, strict=True)):
        return
    plain = all(tile.space is Space.UB and tile.type.layout is Layout.ND for tile in (target, source))
    if target.shape != source.shape and (extracts or not (plain or source.space is Space.L0C)):
        raise InvalidShape(
            f"{checks.subject('dst_tile', target)} has shape {list(target.shape)}, and its source has "
            f"{list(source.shape)}",
            hint="give them one shape, or pass offset= and let one of them fit inside the other",
        )
