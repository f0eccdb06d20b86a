"""Sorts and histograms. A record is 8 bytes: a value, padded to four bytes, and then a UINT32 index."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from jumar.base.dtypes import INT32, INT64, UINT8, UINT16, UINT32, UINT64, DataType
from jumar.base.enums import Layout, PipeType
from jumar.base.errors import InvalidArgument, InvalidShape, OutOfRange
from jumar.emit import Emitter, Pointer, TileRef, Value
from jumar.emit.convert import constant
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.records import Access, RegionFlag
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Tile
from jumar.ops import checks, formulas
from jumar.ops.registry import op
from jumar.ops.tile import placement
from jumar.ops.tile.constraints import IEEE, alike, flag, single_row, vector_tile
from jumar.ops.tile.grid import Area, open_flat, open_grid
from jumar.ops.versions import older_only

_FAMILY = "Sorting"
_RECORD = 8
_GROUP = 32
_LISTS = 4
_BINS = 256
_MOST_RECORDS = 4095  # in a block of mrgsort
_NO_KEY = -(1 << 40)
_TAIL_LEFT = Diagnostic(
    "misuse",
    "error",
    "`{names[1]}` has {0} valid columns, so the last {1} are left unsorted",
    "sort32 takes a multiple of 32 unless it is given tmp, and mrgsort a multiple of 4 * block_len",
)


@op(_FAMILY, dtypes={"src": IEEE, "idx": [UINT32]})
def sort32(dst: Tile, src: Tile, idx: Tile, tmp: Tile | None = None) -> None:
    """Sorts each 32 values of a row, greatest first, into 8-byte records of the value and its `idx`.

    One row of `idx` may serve all rows. A last, shorter group needs `tmp`, and is padded to 32 records.
    """
    alike(dst=dst, src=src)
    padding = [] if tmp is None else [vector_tile(tmp, "tmp")]
    current().issue(PipeType.V, _sort_groups, dst, src, vector_tile(idx, "idx"), padding)


@op(_FAMILY, dtypes=IEEE)
def mrgsort(dst: Tile, src: Tile, *, block_len: int) -> None:
    """Merges each four sorted lists of records, `block_len` elements long, into one."""
    alike(dst=dst, src=src)
    single_row(dst=dst, src=src)
    length = checks.constant_integer(block_len, "block_len", 1, src.shape[1])
    if length * src.dtype.size % _RECORD:
        raise InvalidArgument(
            f"mrgsort: block_len {length} is not a whole number of 8-byte records",
            hint=f"use a multiple of {_RECORD // src.dtype.size}",
        )
    if length * src.dtype.size > _MOST_RECORDS * _RECORD:
        older_only(OutOfRange, f"mrgsort on blocks of over {_MOST_RECORDS} records", "use shorter blocks")
    current().issue(PipeType.V, _merge_blocks, dst, src, length=length)


@op(_FAMILY, dtypes=IEEE)
def mrgsort2(src0: Tile, src1: Tile, dst: Tile, tmp: Tile, *args: Tile, exhausted: bool = False) -> None:
    """Merges two to four sorted lists of records in `tmp`, and copies the valid shape of `dst` from there.

    With `exhausted`, merging stops as soon as one list runs out.
    """
    if len(args) > _LISTS - 2:
        raise InvalidArgument(f"mrgsort2 merges at most {_LISTS} lists", hint="merge them in two steps")
    tiles = {"dst": dst, "tmp": tmp} | {f"src{n}": tile for n, tile in enumerate((src0, src1, *args))}
    alike(**tiles)
    single_row(**tiles)
    current().issue(
        PipeType.V, _merge_lists, dst, tmp, [src0, src1, *args], stop=flag(exhausted, "exhausted")
    )


@op(_FAMILY, dtypes={"dst": [UINT32], "src": [UINT16, UINT32], "idx": [UINT8]})
def histogram(dst: Tile, src: Tile, idx: Tile, *, is_msb: bool) -> None:
    """For each row and each of 256 byte values, how many elements have that byte or a smaller one.

    It counts the highest byte, or with `is_msb=False` the lowest, of the elements whose other bytes equal
    `idx`: a [rows, 1] tile for UINT16, and for UINT32 the first column of three rows, highest byte first.
    """
    vector_tile(dst, "dst")
    vector_tile(src, "src")
    filtered, wide = not flag(is_msb, "is_msb"), src.dtype is UINT32
    layouts = (Layout.ND, Layout.DN) if wide and not filtered else (Layout.ND if wide else Layout.DN,)
    vector_tile(idx, "idx", None, *layouts)
    if dst.shape[1] < _BINS:
        raise InvalidShape(f"{checks.subject('dst', dst)} needs {_BINS} columns, got {dst.shape[1]}")
    if wide and filtered and idx.shape != (3, src.shape[1]):
        raise InvalidShape(f"{checks.subject('idx', idx)} must be [3, {src.shape[1]}], got {list(idx.shape)}")
    current().issue(PipeType.V, _count_bytes, dst, src, idx, filtered=filtered)


def _key(value: Value) -> Value:
    """An INT32 that orders as the float does, with both zeros equal."""
    bits = (formulas.widen(value) + 0.0).bitcast(INT32)
    return bits ^ ((bits >> 31) & INT32.bounds[1])


def _sort_groups(e: Emitter, dst: TileRef, src: TileRef, idx: TileRef, padding: list[TileRef]) -> Value:
    rows, given = Area.valid(dst).rows, Area.valid(src).columns
    groups = given.ceildiv(_GROUP) if padding else given // _GROUP
    area = Area(rows, given.min(groups * _GROUP))
    e.report_if(area.columns < given, _TAIL_LEFT, given, given - area.columns)
    shared = idx.rows.eq(1)
    source = open_grid(e, src, Access.READ, area)
    indices = open_grid(e, idx, Access.READ, Area(shared.select(rows.min(1), rows), area.columns))
    records = Area(rows, groups * (_GROUP * _RECORD // dst.dtype.size))
    with e.when(rows * groups > 1):
        placement.check_apart(e, (dst, records), (src, area))
    target = open_grid(e, dst, Access.WRITE, records, "warning" if padding else "")
    for tmp in padding:
        used = (given % _GROUP).ne(0).select(_GROUP * src.dtype.size // tmp.dtype.size, 0)
        open_flat(e, tmp, Access.WRITE, used, flags=RegionFlag.SCRATCH).fill(0xFF, used * tmp.dtype.size)
    with e.loop(0, rows) as row, e.loop(0, area.columns, _GROUP) as column:
        real = e.first_lanes(area.columns - column, _GROUP)
        values = source.load(row, column, _GROUP, real)
        values = real.select(values, constant(values, -math.inf))
        numbers = indices.at(shared.select(0, row), column).load(UINT32, _GROUP, real, UINT32.bounds[1])
        place = target.at(row) + column * _RECORD
        _store_ranked(e, place, real.select(_key(values), INT32.bounds[0]), values, numbers)
    return records.cycles(dst.dtype, rates.TILE_SORT)


def _store_ranked(e: Emitter, place: Pointer, keys: Value, values: Value, numbers: Value) -> None:
    """A record's rank is how many have a greater key, or an equal one and an earlier position."""
    all_keys, records = e.scratch(_GROUP * INT32.size), e.scratch(_GROUP * _RECORD)
    all_keys.store(keys)
    records.store(values.bits().cast(UINT64) | numbers.cast(UINT64) << 32)
    with e.combining(), e.loop(0, _GROUP) as lane:
        key = (all_keys + lane * INT32.size).load(INT32)
        ahead = (keys > key) | (keys.eq(key) & e.first_lanes(lane, _GROUP))
        rank = ahead.bitcast(UINT32, 0).intrinsic("ctpop").cast(INT64)
        (place + rank * _RECORD).store((records + lane * _RECORD).load(UINT64))


def _merge(
    e: Emitter, target: Pointer, lists: Sequence[tuple[Pointer, Value]], dtype: DataType, stop: bool = False
) -> None:
    """Each list is its start and its size in bytes. Of equal values, the earlier list's comes first."""
    heads = [e.variable(start.address) for start, _ in lists]
    ends = [start.address + size for start, size in lists]
    spare, place = e.scratch(_RECORD), e.variable(target.address)
    spare.fill(0, _RECORD)
    with e.combining(), e.repeat() as done:
        best, chosen, ended = e.index(_NO_KEY), e.index(-1), e.index(0).ne(0)
        source = spare.address
        for number, (head, end) in enumerate(zip(heads, ends, strict=True)):
            left = head.get() < end
            key = _key(e.pointer_at(left.select(head.get(), spare.address)).load(dtype)).cast(INT64)
            wins, ended = left & (key > best), ended | ~left
            best, chosen, source = (
                wins.select(key, best),
                wins.select(number, chosen),
                wins.select(head.get(), source),
            )
        e.jump_unless(~ended if stop else chosen >= 0, done)
        e.pointer_at(place.get()).store(e.pointer_at(source).load(UINT64))
        place.set(place.get() + _RECORD)
        for number, head in enumerate(heads):
            head.set(head.get() + chosen.eq(number).select(_RECORD, 0))


def _merge_blocks(e: Emitter, dst: TileRef, src: TileRef, *, length: int) -> Value:
    given, size = Area.valid(src).columns, length * src.dtype.size
    count = given - given % (_LISTS * length)
    e.report_if(count < given, _TAIL_LEFT, given, given - count)
    placement.check_apart(e, (dst, Area(e.index(1), count)), (src, Area(e.index(1), count)))
    source, target = open_flat(e, src, Access.READ, count), open_flat(e, dst, Access.WRITE, count)
    with e.loop(0, count * src.dtype.size, _LISTS * size) as start:
        _merge(
            e, target + start, [(source + start + n * size, e.index(size)) for n in range(_LISTS)], src.dtype
        )
    return count * src.dtype.size // _RECORD


def _merge_lists(e: Emitter, dst: TileRef, tmp: TileRef, sources: list[TileRef], *, stop: bool) -> Value:
    size = dst.dtype.size
    lists, total = [], e.index(0)
    for tile in sources:
        columns = Area.valid(tile).columns
        count = columns - columns % (_RECORD // size)
        lists.append((open_flat(e, tile, Access.READ, count), count * size))
        total = total + count
    _merge(e, open_flat(e, tmp, Access.WRITE, total, "warning", RegionFlag.SCRATCH), lists, dst.dtype, stop)
    wanted = Area.valid(dst).columns
    merged = open_flat(e, replace(tmp, type=dst.type), Access.READ, wanted)
    open_flat(e, dst, Access.WRITE, wanted).copy_from(merged, wanted * size)
    return total * size // _RECORD


def _prefix_reader(e: Emitter, idx: TileRef, src: TileRef, area: Area) -> Callable[[Value], Value]:
    """A function from a row to the higher bytes that its counted elements have."""
    if src.dtype is UINT16:
        start = open_flat(e, idx, Access.READ, area.rows)
        return lambda row: (start + row).load(UINT8).cast(INT64)
    grid = open_grid(e, idx, Access.READ, Area(e.index(3), e.index(1), (3, 1)))
    high, middle, low = (grid.load(row).cast(INT64) for row in range(3))
    return lambda _row: high << 16 | middle << 8 | low


def _count_bytes(e: Emitter, dst: TileRef, src: TileRef, idx: TileRef, *, filtered: bool) -> Value:
    """The chip puts the rows of bins 256 apart, however wide `dst` is."""
    area, size = Area.valid(src), UINT32.size
    source = open_grid(e, src, Access.READ, area)
    prefix_of = _prefix_reader(e, idx, src, area) if filtered else None
    target, bins = open_flat(e, dst, Access.WRITE, area.rows * _BINS), e.scratch(_BINS * size)
    with e.combining(), e.loop(0, area.rows) as row:
        bins.fill(0, _BINS * size)
        prefix = prefix_of(row) if prefix_of else None
        with e.loop(0, area.columns) as column:
            value = source.load(row, column).cast(INT64)
            place = bins + (value >> (src.dtype.bits - 8) if prefix is None else value & 0xFF) * size
            place.store(place.load(UINT32) + (1 if prefix is None else (value >> 8).eq(prefix).cast(UINT32)))
        total = e.variable(e.constant(UINT32, 0))
        with e.loop(0, _BINS * size, size) as offset:
            total.set(total.get() + (bins + offset).load(UINT32))
            (target + row * (_BINS * size) + offset).store(total.get())
    return area.cycles(src.dtype, rates.TILE_MERGE)
