"""`gemm` and `gemm_mx`: the moves from L1 and the matmuls of one product, in one call."""

from __future__ import annotations

from dataclasses import dataclass, replace

from jumar.base.enums import Layout, MemorySpace
from jumar.base.errors import InvalidArgument, InvalidShape, InvalidType, InvalidVal, NotSupported
from jumar.base.layouts import FRACTAL_LINES
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, as_index, constant_of
from jumar.ir.traits import Trait
from jumar.ir.values import Tile, TileField
from jumar.ops import checks
from jumar.ops.cube.products import MX_DEPTH, MX_GROUP, matmul, matmul_acc, matmul_mx, matmul_mx_acc
from jumar.ops.registry import op
from jumar.ops.resources import set_validshape
from jumar.ops.resources.groups import TileGroup
from jumar.ops.transfer import move, pitch


@dataclass(frozen=True, eq=False)
class _Product:
    """The L1 operands as [M, K] and [K, N], and the extents that take part."""

    left: Tile
    right: Tile
    m: Expr
    k: Expr
    n: Expr


@op("Cube", traits=Trait.CHAINS_PRODUCTS)
def gemm(
    acc: Tile,
    l1a: Tile,
    l1b: Tile,
    /,
    *,
    l0a: Tile | TileGroup,
    l0b: Tile | TileGroup,
    m: Index | None = None,
    n: Index | None = None,
    k: Index | None = None,
    init: bool = True,
    splitn: int | None = None,
    splitk: int | None = None,
    trans_a: bool = False,
    trans_b: bool = False,
    bias: Tile | None = None,
) -> None:
    """`acc = l1a @ l1b + bias`, or `acc += l1a @ l1b` without `init`, staged through `l0a` and `l0b`.

    `m`, `n` and `k` default to the L1 tiles' declared sizes, and stay as the valid shapes of `acc` and the
    staging tiles. `splitk` or `splitn` cuts the product into steps of that size, and a staging group moves
    on for each new part. `trans_a` and `trans_b` take the transpose of an L1 tile.
    """
    product = _checked(acc, l1a, l1b, (m, k, n), (trans_a, trans_b), init, bias)
    if splitn is not None and (splitk is not None or m is not None or bias is not None):
        raise InvalidArgument(f"{checks.subject('splitn')} cannot be combined with splitk, m or bias")
    _narrow(acc, "acc", product.m, product.n, strict=splitn is None)
    depths, columns = _steps(product.k, splitk, "splitk", "k"), _steps(product.n, splitn, "splitn", "n")
    _check_split(l0a, "l0a", 1, splitk)
    _check_split(l0b, "l0b", 0, splitk)
    _check_split(l0b, "l0b", 1, splitn)
    if splitn is not None:
        _check_fixed(acc, "acc", "splitn")
    for depth, k_size in depths:
        left = _stage(l0a, "l0a", product.left, (0, depth), (product.m, k_size))
        for column, n_size in columns:
            right = _stage(l0b, "l0b", product.right, (depth, column), (k_size, n_size))
            result = acc if splitn is None else _strip(acc, column, n_size)
            if init and depth == 0:
                matmul(result, left, right, bias)
            else:
                matmul_acc(result, result, left, right)


@op("Cube")
def gemm_mx(
    acc: Tile,
    l1a: Tile,
    l1b: Tile,
    l1a_scale: Tile,
    l1b_scale: Tile,
    /,
    *,
    l0a: Tile | TileGroup,
    l0b: Tile | TileGroup,
    scale_a: Tile | TileGroup,
    scale_b: Tile | TileGroup,
    m: Index | None = None,
    n: Index | None = None,
    k: Index | None = None,
    init: bool = True,
    trans_a: bool = False,
    trans_b: bool = False,
    bias: Tile | None = None,
) -> None:
    """`gemm` for `matmul_mx`, with no split. The scales pass through `scale_a` and `scale_b`."""
    product = _checked(acc, l1a, l1b, (m, k, n), (trans_a, trans_b), init, bias)
    if (constant_of(product.k) or 0) % MX_DEPTH:
        raise InvalidShape(
            f"{checks.subject('k')} must be a multiple of {MX_DEPTH}, got {constant_of(product.k)}"
        )
    _narrow(acc, "acc", product.m, product.n)
    groups = product.k // MX_GROUP
    left = _stage(l0a, "l0a", product.left, (0, 0), (product.m, product.k))
    left_scales = _stage(scale_a, "scale_a", l1a_scale, (0, 0), (product.m, groups), strict=False)
    right = _stage(l0b, "l0b", product.right, (0, 0), (product.k, product.n))
    right_scales = _stage(scale_b, "scale_b", l1b_scale, (0, 0), (groups, product.n), strict=False)
    if init:
        matmul_mx(acc, left, right, left_scales, right_scales, bias)
    else:
        matmul_mx_acc(acc, acc, left, right, left_scales, right_scales)


def _checked(
    acc: object,
    l1a: object,
    l1b: object,
    extents: tuple[Index | None, Index | None, Index | None],
    flips: tuple[bool, bool],
    init: object,
    bias: object,
) -> _Product:
    builder = current()
    builder.call = replace(builder.call, by_keyword=frozenset())  # its steps get every tile by position
    checks.tile(acc, "acc", MemorySpace.Acc)
    for name, value in {"init": init, "trans_a": flips[0], "trans_b": flips[1]}.items():
        if not isinstance(value, bool):
            raise InvalidType(
                f"{checks.subject(name)} must be a compile-time bool, got {checks.describe(value)}",
                hint="choose between two calls with an `if`",
            )
    if bias is not None and not init:
        raise InvalidArgument(f"{checks.subject('bias')} starts the sums, so it needs init=True")
    left, right = _operand(l1a, "l1a", flips[0]), _operand(l1b, "l1b", flips[1])
    if left.shape[1] != right.shape[0]:
        raise InvalidShape(
            f"{builder.call.op}: l1a as {list(left.shape)} and l1b as {list(right.shape)} disagree on K"
        )
    sizes = []
    for name, given, declared in zip("mkn", extents, (*left.shape, right.shape[1]), strict=True):
        if constant_of(given) is not None:
            checks.constant_integer(given, name, 1, declared)
        sizes.append(checks.integer(declared if given is None else given, name))
    return _Product(left, right, *sizes)


def _operand(value: object, parameter: str, transposed: bool) -> Tile:
    tile = checks.tile(value, parameter, MemorySpace.Mat)
    if not transposed:
        return tile
    _check_fixed(tile, parameter, "a transpose")
    if tile.type.layout is not Layout.NZ:
        raise NotSupported(
            f"{checks.subject(parameter, tile)} can be transposed only as NZ, not {tile.type.layout.name}",
            hint="keep it as NZ, or pl.reinterpret it and pass it as it is",
        )
    return _named(replace(tile, type=replace(tile.type, shape=tile.shape[::-1], layout=Layout.ZN)), tile)


def _check_fixed(tile: Tile, parameter: str, option: str) -> None:
    if constant_of(tile.handle) is None:
        raise NotSupported(
            f"{checks.subject(parameter, tile)} is chosen at run time, which rules out {option}",
            hint="use a group of one tile, or a constant index",
        )


def _check_split(slots: object, parameter: str, axis: int, split: int | None) -> None:
    if split is not None and isinstance(slots, Tile | TileGroup):
        shape = slots.type.shape
        if shape[axis] != constant_of(split):
            raise InvalidVal(
                f"{checks.subject(parameter)} of {list(shape)} does not fit a split of {constant_of(split)}",
                hint=f"give its axis {axis} the size of the split",
            )


def _steps(extent: Expr, split: object, parameter: str, extent_name: str) -> list[tuple[int, Expr]]:
    if split is None:
        return [(0, extent)]
    step, total = checks.constant_integer(split, parameter, 1), checks.constant_integer(extent, extent_name)
    if step % FRACTAL_LINES and parameter == "splitn":
        raise InvalidShape(f"{checks.subject(parameter)} must be a multiple of {FRACTAL_LINES}, got {step}")
    return [(start, as_index(min(step, total - start))) for start in range(0, total, step)]


def _stage(
    slots: object,
    parameter: str,
    source: Tile,
    origin: tuple[int, int],
    shape: tuple[Expr, Expr],
    strict: bool = True,
) -> Tile:
    tile = _named(slots.next(), slots) if isinstance(slots, TileGroup) else checks.tile(slots, parameter)
    _narrow(tile, parameter, *shape, strict=strict)
    move(tile, source, origin)
    return tile


def _narrow(tile: Tile, parameter: str, rows: Expr, columns: Expr, strict: bool = True) -> None:
    if strict and not tile.type.compact and (constant_of(rows), constant_of(columns)) != tile.shape:
        raise InvalidArgument(
            f"{checks.subject(parameter, tile)} is narrowed by this product, so it needs compact=1",
            hint="declare its type with compact=1",
        )
    set_validshape(tile, [rows, columns])


def _strip(acc: Tile, column: int, width: Expr) -> Tile:
    """The accumulator from this column on."""
    builder = current()
    strip_type = replace(acc.type, shape=(acc.shape[0], acc.shape[1] - column), valid_shape=None)
    strip = replace(builder.new_tile(strip_type, 0), mutex_ids=acc.mutex_ids)
    start = acc.field(TileField.ADDRESS) + pitch.packed(acc) * (column * acc.dtype.size)
    values = (start, acc.valid_shape[0], width, acc.field(TileField.LOCKS), pitch.packed(acc))
    for field, value in zip(TileField, values, strict=True):
        builder.assign(strip.field(field), value)
    return _named(strip, acc)


def _named(tile: Tile, after: object) -> Tile:
    builder = current()
    builder.call.names[id(tile)] = builder.name_of(after)
    return tile
