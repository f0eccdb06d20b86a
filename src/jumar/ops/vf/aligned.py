"""Loads and stores at aligned addresses."""

from __future__ import annotations

import functools
from typing import Any

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BOOL, FP32, INT32, UINT8, UINT32, DataType
from jumar.base.errors import InvalidArgument
from jumar.emit import Pointer, Value
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr, Var, as_index
from jumar.ir.marks import Use
from jumar.ir.sites import Diagnostic
from jumar.ops import checks
from jumar.ops.vf.distributions import BLOCKS, Distribution, distribution, for_masks
from jumar.ops.vf.enums import DataCopyMode, LoadDist, StoreDist
from jumar.ops.vf.log import Log, narrowed
from jumar.ops.vf.memory import FAMILY, access, address_of, pointer, step_cursor
from jumar.ops.vf.operands import alike, element_type, mask, new_register, option, previous, register, vf_op
from jumar.ops.vf.plan import Kind, Point
from jumar.ops.vf.predicates import MASK_BITS, Mask, mask_of_bits
from jumar.ops.vf.values import Register, TilePointer

# For each bit of a mask, the bit in memory that it comes from.
_MASK_LOADS = {
    "NORM": range(MASK_BITS),
    "US": [bit // 2 for bit in range(MASK_BITS)],
    "DS": range(0, 2 * MASK_BITS, 2),
}
_MASK_STORES = {"NORM": MASK_BITS, "PACK": MASK_BITS // 2}

_MASK_IGNORED = Diagnostic(
    "misuse",
    "warning",
    "{op} ignores its mask when it interleaves, and writes all 512 bytes, although some lanes are inactive.",
    "Leave room for the whole of both registers, or use vf.interleave and then two masked stores.",
    is_check=True,
)


def _by_blocks(data_copy_mode: object) -> bool:
    return option(data_copy_mode, "data_copy_mode", DataCopyMode.NORM) is not DataCopyMode.NORM


@vf_op(FAMILY)
def load_align(
    tile: TilePointer,
    offset: object = None,
    /,
    *,
    dist: LoadDist | None = None,
    dtype: DataType | None = None,
    post_update: bool = False,
    block_stride: object = None,
    repeat_stride: object = None,
    data_copy_mode: DataCopyMode | None = None,
    is_reg: bool = True,
) -> Any:
    """Loads a register, two with a DINTLV distribution, or a mask if `is_reg` is false.

    `offset` counts elements of the tile, or is `[row, column]` or an address register. With `post_update`
    it is how far the tile's cursor moves afterwards. With DATA_BLOCK_COPY, pass a mask in its place: the
    32-byte blocks with an active lane are loaded, `block_stride` blocks apart.
    """
    place, dist = pointer(tile), option(dist, "dist", LoadDist.NORM)
    chosen = element_type(dtype, place.dtype)
    by_blocks = _by_blocks(data_copy_mode)
    if offset is None or dist.name.startswith("DINTLV"):
        reason = "without an offset" if offset is None else "to two registers"
        checks.not_given(
            reason, data_copy_mode=data_copy_mode, block_stride=block_stride, repeat_stride=repeat_stride
        )
    if by_blocks:
        addresses = _block_addresses(place, block_stride, repeat_stride, post_update)
        return load_blocks(place, chosen, addresses, active_blocks(mask(offset, "offset")))
    address = address_of(place, offset, post_update)
    sampled = dist in (LoadDist.US, LoadDist.DS) and dtype is None and not isinstance(previous(), Register)
    if sampled or not is_reg or isinstance(previous(), Mask):
        return _load_mask(place, address, dist)
    results = load_run(place, address, chosen, distribution(dist, chosen), aligned=True)
    return results[0] if len(results) == 1 else results


def load_run(
    place: TilePointer, address: Expr, dtype: DataType, shape: Distribution, *, aligned: bool
) -> tuple[Register, ...]:
    def body(log: Log, point: Point, start: Value) -> Any:
        return shape.arrange(log.run(point, start, shape.size).load(shape.unit, shape.count))

    results = tuple(new_register(dtype) for _ in range(shape.registers))
    values = [result.value for result in results]
    access(Kind.LOAD, place, body, address, results=values, alignment=shape.alignment if aligned else 1)
    return results


def _load_mask(place: TilePointer, address: Expr, dist: LoadDist) -> Mask:
    positions, old = for_masks(dist, _MASK_LOADS), previous()
    data = Var(UINT8, positions[-1] // 8 + 1)

    def body(log: Log, point: Point, start: Value) -> Value:
        return log.run(point, start, data.lanes).load(UINT8, data.lanes)

    access(Kind.LOAD, place, body, address, results=[data], alignment=min(BLOCK_BYTES, data.lanes))
    return mask_of_bits(old.dtype if isinstance(old, Mask) else FP32, data, positions)


def _block_addresses(
    place: TilePointer, block_stride: object, repeat_stride: object, post_update: bool
) -> Expr:
    stride, repeat = (
        checks.integer(0 if blocks is None else blocks, name) * BLOCK_BYTES
        for name, blocks in (("block_stride", block_stride), ("repeat_stride", repeat_stride))
    )

    def spaced(start: Value, step: Value) -> Value:
        return start.function.vector(INT32, range(BLOCKS)) * narrowed(step) + narrowed(start)

    return Apply(
        INT32, spaced, (step_cursor(place, repeat) if post_update else place.address, stride), BLOCKS
    )


def active_blocks(preg: Mask) -> Expr:
    """One BOOL lane per block: whether any of its bits is set."""
    lanes = preg.finest_lanes
    per_block, count = lanes // BLOCKS, preg.leading(lanes)
    if count is not None:
        return Apply(BOOL, lambda n: n.function.first_lanes(n.ceildiv(per_block), BLOCKS), (count,), BLOCKS)
    words = DataType[f"UINT{per_block}"]
    return Apply(BOOL, lambda flags: flags.bitcast(words, BLOCKS).ne(0), (preg.at(lanes),), BLOCKS)


def _block_places(log: Log, point: Point, addresses: Value, active: Value) -> list[Pointer]:
    offsets = log.pieces(point, addresses, active)
    return [log.memory + offsets.lane(block) for block in range(BLOCKS)]


def load_blocks(place: TilePointer, dtype: DataType, addresses: Expr, active: Expr) -> Register:
    def body(log: Log, point: Point, starts: Value, on: Value) -> Value:
        words = BLOCK_BYTES // UINT32.size
        parts = [block.load(UINT32, words) for block in _block_places(log, point, starts, on)]
        while len(parts) > 1:
            parts = [low.concat(high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
        return on.shuffle([word // words for word in range(parts[0].lanes)]).select(parts[0], 0)

    result = new_register(dtype)
    _access_blocks(Kind.LOAD, place, body, addresses, active, results=[result.value])
    return result


_access_blocks = functools.partial(access, alignment=BLOCK_BYTES, piece=BLOCK_BYTES, pieces=BLOCKS)


def _store_blocks(log: Log, point: Point, addresses: Value, active: Value, data: Value) -> None:
    log.e.use(active, Use.INDEX)
    words = BLOCK_BYTES // UINT32.size
    for number, block in enumerate(_block_places(log, point, addresses, active)):
        block.store(data.bitcast(UINT32).part(number * words, words))


@vf_op(FAMILY)
def store_align(
    tile: TilePointer,
    src: Register | Mask,
    /,
    *more: object,
    dist: StoreDist | None = None,
    data_copy_mode: DataCopyMode | None = None,
    block_stride: object = None,
    repeat_stride: object = None,
    post_update: bool = False,
) -> None:
    """Stores the active lanes of a register: `store_align(tile, src, preg, offset=0)`.

    An INTLV distribution takes a second register before `preg`. It and FIRST_ELEMENT ignore the mask.
    A mask is stored without `preg`. `offset`, `post_update` and DATA_BLOCK_COPY are as for `load_align`.
    """
    place, dist = pointer(tile), option(dist, "dist", StoreDist.NORM)
    by_blocks = {
        "data_copy_mode": data_copy_mode,
        "block_stride": block_stride,
        "repeat_stride": repeat_stride,
    }
    if dist.name.startswith("INTLV"):
        checks.not_given("to two registers", post_update=post_update, **by_blocks)
    if isinstance(src, Mask):
        checks.not_given("to a mask", **by_blocks)
        [offset] = _arguments(more[1:] if more and more[0] is None else more, 1)
        flags = src.at(for_masks(dist, _MASK_STORES))
        store_flags(place, address_of(place, offset, post_update), flags, aligned=True)
        return
    source = register(src, "src")
    if _by_blocks(data_copy_mode):
        checks.dtype(source, "src", {dtype for dtype in DataType if dtype.bits < 64})
        preg, *strides = _arguments(more, 3)
        apart, repeat = (
            a if b is None else b for a, b in zip((block_stride, repeat_stride), strides, strict=True)
        )
        addresses = _block_addresses(place, apart, repeat, post_update)
        _access_blocks(Kind.STORE, place, _store_blocks, addresses, active_blocks(mask(preg)), source)
        return
    shape = distribution(dist, source.dtype)
    *others, preg, offset = _arguments(more, shape.registers + 1)
    sources = [source, *(alike(other, "the second register", source) for other in others)]
    address = address_of(place, offset, post_update)
    if others:
        _warn_if_partial(mask(preg), shape.count // 2)
    _store_lanes(place, address, shape, sources, mask(preg) if shape.masked else None)


def _arguments(given: tuple[object, ...], count: int) -> list[Any]:
    if len(given) > count:
        raise InvalidArgument(
            f"vf.store_align takes at most {2 + count} positional arguments here, got {2 + len(given)}",
            hint="two registers need dist=pl.StoreDist.INTLV, and strides need data_copy_mode",
        )
    return [*given, *[None] * (count - len(given))]


def _warn_if_partial(preg: Mask, lanes: int) -> None:
    known = preg.known(lanes)
    partial = Apply(BOOL, lambda flags: ~flags.reduce("and"), (preg.at(lanes),))
    current().report_if(partial if known is None else Const(BOOL, not all(known)), _MASK_IGNORED)


def _store_lanes(
    place: TilePointer, address: Expr, shape: Distribution, sources: list[Register], preg: Mask | None
) -> None:
    count = preg.leading(shape.count) if preg else as_index(shape.count)
    active = preg.at(shape.count) if preg else Const(BOOL, 1)
    size = shape.unit.size

    def body(log: Log, point: Point, start: Value, on: Value, leading: Value | None, *data: Value) -> None:
        if leading is None:
            log.pieces(point, log.e.vector(INT32, range(0, shape.size, size)) + narrowed(start), on)
        target = log.at(start) if leading is None else log.run(point, start, leading * size)
        blend(target, shape.arrange(*data), on)

    piece, pieces = (size, shape.count) if count is None else (0, 1)
    operands = address, active, count, *sources
    access(Kind.STORE, place, body, *operands, alignment=shape.alignment, piece=piece, pieces=pieces)


def blend(target: Pointer, data: Value, active: Value) -> None:
    """Only this instruction uses UB just now, and some CPUs are slow at masked stores."""
    target.store(data if active.constant else active.select(data, target.load(data.dtype, data.lanes)))


def store_flags(place: TilePointer, address: Expr, flags: Expr, *, aligned: bool) -> None:
    size = flags.lanes // 8

    def body(log: Log, point: Point, start: Value, bits: Value) -> None:
        packed = bits.bitcast(UINT8, size)
        log.run(point, start, size).store(packed)

    access(Kind.STORE, place, body, address, flags, alignment=size if aligned else 1)
