"""The one matrix product, of packed operands, in blocks of registers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from jumar.base.dtypes import BOOL, FP32, UINT32, DataType
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit import Emitter, Number, Pointer, Target, Value, Variable
from jumar.emit.prefetch import CACHE_LINE_BYTES, prefetch_chunk, prefetch_line
from jumar.ops.cube import pairs
from jumar.ops.cube.packing import Factor, pack_left, panels_of
from jumar.ops.tile.control import saturate_as_set
from jumar.ops.transfer.matrix import Matrix

_PRODUCTS_PER_PREFETCH = 256  # vectors, so 128 cycles at least
_LAST_ROWS = 4  # of the blocks that finish what blocks of 6 leave


@dataclass(frozen=True)
class Blocking:
    """A block of the result that stays in registers: `rows` by `vectors` vectors of `lanes` columns."""

    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


def blocking_for(target: Target, dtype: DataType, most_columns: int) -> Blocking:
    lanes = target.vector_bytes // dtype.size
    if target.vector_registers < 32:
        return Blocking(6, 2, lanes) if target.vector_bytes > 16 else Blocking(2, 4, lanes)
    vectors = next(
        count for count in (4, 3, 2, 1) if most_columns % (count * lanes) == 0 or most_columns > 256
    )
    return Blocking(4 if vectors > 2 else 8, vectors, lanes)


# Gives the sums that one vector of the result starts from, given its place and its first column.
Start = Callable[[Pointer, Value, int], Value]


def multiply(
    e: Emitter,
    result: Matrix,
    factors: Sequence[Factor],
    sizes: tuple[Value, Value, Value],
    most_depth: int,
    start: Start | None,
) -> None:
    """`sizes` is M, K and N; M and N are multiples of 16. Each sum runs along K in order, on every CPU."""
    if not pairs.can_pair(e, factors[0]):
        return _multiply(e, result, factors, sizes, most_depth, start or _zeros(e, result))
    (rows, depth, columns), remains = sizes, e.variable(e.constant(BOOL, 1))
    with e.shortcut():
        remains.set(_has_denormals(e, result, sizes, start) if start else 0)
        with e.when(~remains.get()):
            both = [pairs.paired(e, each, depth, is_left=each is factors[0]) for each in factors]
            halved = rows, depth.ceildiv(2), columns
            _multiply(e, result, both, halved, (most_depth + 1) // 2, start or _zeros(e, result))
    with e.when(remains.get(), rarely=True):
        _multiply(e, result, factors, sizes, most_depth, start or _zeros(e, result))


def _zeros(e: Emitter, result: Matrix) -> Start:
    return lambda _place, _column, lanes: e.constant(result.plane.dtype, 0, lanes)


def _has_denormals(e: Emitter, result: Matrix, sizes: tuple[Value, Value, Value], start: Start) -> Value:
    found = e.variable(e.constant(BOOL, 0, FRACTAL_LINES))
    with e.loop(0, sizes[2], FRACTAL_LINES) as column, e.loop(0, sizes[0]) as row:
        found.set(found.get() | pairs.is_denormal(start(result.at(row, column), column, FRACTAL_LINES)))
    return found.get().reduce("or")


def _multiply(
    e: Emitter,
    result: Matrix,
    factors: Sequence[Factor],
    sizes: tuple[Value, Value, Value],
    most_depth: int,
    start: Start,
) -> None:
    (left, right), (rows, depth, columns) = factors, sizes
    dtype = FP32 if left.dtype is UINT32 else left.dtype
    block = blocking_for(e.target, dtype, right.most_lines)
    packed_left = pack_left(e, left, (rows, depth), most_depth)
    panel_at = panels_of(e, right, (depth, columns), most_depth, block.columns)
    row_bytes = packed_left.plane.stride

    # Integers saturate. One call's products cannot overflow, so what they add to can come last.
    def first_sum(place: Pointer, first: Value) -> Value:
        return (
            e.constant(dtype, 0, block.lanes)
            if dtype.integer
            else start(place, first, block.lanes).cast(dtype)
        )

    def last_sum(total: Value, place: Pointer, first: Value) -> Value:
        if dtype.integer:
            with e.combining():
                return total.intrinsic("sadd.sat", start(place, first, block.lanes))
        return saturate_as_set(e, total.cast(result.plane.dtype))

    def add_blocks(block: Blocking, panel: Matrix, column: Value, first_row: Number, end: Value) -> None:
        stretch = 1 << (_PRODUCTS_PER_PREFETCH // (block.rows * block.vectors) - 1).bit_length()
        is_even = depth.constant is not None and depth.constant % stretch == 0
        with e.loop(first_row, end, block.rows) as row:
            places = _places(e, result, block, (row, column), columns)
            sums = [[e.variable(first_sum(place, first)) for place, first in line] for line in places]
            for line_places in places:
                for place, _ in line_places[:: CACHE_LINE_BYTES // e.target.vector_bytes]:
                    prefetch_line(place + block.rows * result.plane.piece_bytes)
            corner = packed_left.at(row, 0)
            with e.loop(0, depth, stretch) as begin:
                prefetch_chunk(e)
                top, side = panel.at(begin, 0), corner + begin * dtype.size
                with e.loop(0, stretch if is_even else (depth - begin).min(stretch)) as step:
                    column_at, line_at = side + step * dtype.size, top + step * panel.plane.stride
                    _add_products(sums, left.dtype, column_at, row_bytes, line_at)
            for line_places, line in zip(places, sums, strict=True):
                for (place, first), total in zip(line_places, line, strict=True):
                    place.store(last_sum(total.get(), place, first))

    most_rows = rows - rows % math.lcm(block.rows, _LAST_ROWS) if FRACTAL_LINES % block.rows else rows
    with e.loop(0, columns, block.columns) as column:
        panel = panel_at(column)
        add_blocks(block, panel, column, 0, most_rows)
        if FRACTAL_LINES % block.rows:
            add_blocks(replace(block, rows=_LAST_ROWS), panel, column, most_rows, rows)


def _places(
    e: Emitter, result: Matrix, block: Blocking, origin: tuple[Value, Value], columns: Value
) -> list[list[tuple[Pointer, Value]]]:
    """Each vector's place and first column. Vectors beyond the result's edge get a place of no account."""
    (row, column), line_bytes = origin, result.plane.piece_bytes
    spare, tops = e.scratch(block.rows * line_bytes).address, []
    for offset in range(0, block.columns, block.lanes):
        first = column + offset
        top = result.at(row, first)
        if offset >= FRACTAL_LINES:
            inside = first < columns
            top, first = e.pointer_at(inside.select(top.address, spare)), inside.select(first, column)
        tops.append((top, first))
    return [[(top + line * line_bytes, first) for top, first in tops] for line in range(block.rows)]


def _add_products(
    sums: list[list[Variable]], dtype: DataType, column: Pointer, row_bytes: Value, line: Pointer
) -> None:
    """Of one column of the left operand and one line of the right."""
    lanes = sums[0][0].lanes
    vectors = [(line + i * lanes * dtype.size).load(dtype, lanes) for i in range(len(sums[0]))]
    for i, totals in enumerate(sums):
        factor = (column + row_bytes * i).load(dtype).splat(lanes)
        for total, vector in zip(totals, vectors, strict=True):
            total.set(_multiply_add(factor, vector, total.get()))


def _multiply_add(a: Value, b: Value, total: Value) -> Value:
    if a.dtype is not total.dtype:
        return pairs.multiply_add(a, b, total)
    product = None if a.dtype.floating else a * b
    with a.function.combining():
        return a.intrinsic("fmuladd", b, total) if product is None else product + total
