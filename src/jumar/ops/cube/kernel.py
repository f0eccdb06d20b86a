"""The one matrix product: widen and pack both operands, then multiply them in blocks of registers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from jumar.base.dtypes import BOOL, INT64, DataType
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit import Emitter, Pointer, Target, Value
from jumar.emit.emitter import WORD
from jumar.emit.prefetch import CACHE_LINE_BYTES, prefetch_chunk
from jumar.emit.tiles import Plane, aligned
from jumar.ir.records import PACKING_WORDS
from jumar.ops.tile.control import saturate_as_set
from jumar.ops.transfer.matrix import Found, Matrix, Transform, copy

_LEAST_KEPT_BYTES = 4096
_PRODUCTS_PER_PREFETCH = 256  # vectors, so 128 cycles at least


@dataclass(frozen=True, eq=False)
class Factor:
    """An operand, whose lines run along K, and the transform that gives the dtype of the sums."""

    found: Found
    widen: Transform
    most_lines: int
    dtype: DataType
    may_keep: bool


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
    left: Factor,
    right: Factor,
    sizes: tuple[Value, Value, Value],
    most_depth: int,
    start: Start,
) -> None:
    """`sizes` is M, K and N; M and N are multiples of 16. Each sum runs along K in order, on every CPU."""
    rows, depth, columns = sizes
    dtype, block = left.dtype, blocking_for(e.target, left.dtype, right.most_lines)
    padded_depth = aligned(depth, left.found.matrix.plane.strip)
    row_bytes = most_depth * dtype.size + CACHE_LINE_BYTES  # so that rows fall into different cache sets
    left_room = _room(
        e,
        left,
        0,
        (rows, depth, row_bytes),
        (left.most_lines + block.rows) * row_bytes,
        (rows + block.rows) * row_bytes,
    )
    packed_left = _flat(e, left_room.start, dtype, row_bytes)
    with e.when(left_room.is_empty):
        copy(e, packed_left, left.found.matrix, rows, padded_depth, left.widen, whole=True)
        if FRACTAL_LINES % block.rows:
            packed_left.at(rows, 0).fill(0, block.rows * row_bytes)
    line_bytes = block.columns * dtype.size
    panel_bytes = padded_depth * line_bytes
    right_room = _room(
        e,
        right,
        1,
        (columns, depth, line_bytes),
        most_depth * line_bytes,
        columns.ceildiv(block.columns) * panel_bytes,
    )
    column_bytes = right_room.is_kept.select(
        padded_depth * dtype.size, 0
    )  # otherwise one panel serves for all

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

    stretch = _PRODUCTS_PER_PREFETCH // (block.rows * block.vectors)
    with e.loop(0, columns, block.columns) as column:
        panel = _flat(e, right_room.start + column * column_bytes, dtype, line_bytes)
        with e.when(right_room.is_empty):
            _pack_panel(e, panel, right, column, (padded_depth, (columns - column).min(block.columns)))
        with e.loop(0, rows, block.rows) as row:
            places = _places(e, result, block, (row, column), (rows, columns))
            sums = [[e.variable(first_sum(place, first)) for place, first in line] for line in places]
            factors = packed_left.at(row, 0)
            with e.loop(0, depth, stretch) as begin:
                prefetch_chunk(e)
                with e.loop(begin, (begin + stretch).min(depth)) as step:
                    top, left_column = panel.at(step, 0), factors + step * dtype.size
                    vectors = [
                        (top + i * block.lanes * dtype.size).load(dtype, block.lanes)
                        for i in range(block.vectors)
                    ]
                    for i, line in enumerate(sums):
                        factor = (left_column + i * row_bytes).load(dtype).splat(block.lanes)
                        for total, vector in zip(line, vectors, strict=True):
                            total.set(_multiply_add(factor, vector, total.get()))
            for line_places, line in zip(places, sums, strict=True):
                for (place, first), total in zip(line_places, line, strict=True):
                    place.store(last_sum(total.get(), place, first))


def _pack_panel(e: Emitter, panel: Matrix, right: Factor, column: Value, shape: tuple[Value, Value]) -> None:
    def widen(value: Value, line: Value, position: Value) -> Value:
        return right.widen(value, column + line, position)

    matrix, plane = right.found.matrix, right.found.matrix.plane
    e.branch(
        right.found.is_transposed,
        lambda: copy(e, panel, Matrix(matrix.at(0, column), plane.transposed()), *shape, widen, whole=True),
        lambda: copy(e, panel, Matrix(matrix.at(column, 0), plane), *shape, widen, whole=True),
    )


class _Room(NamedTuple):
    start: Pointer
    is_kept: Value  # by the machine, for later products
    is_empty: Value


def _room(
    e: Emitter, factor: Factor, side: int, form: tuple[Value, Value, int], scratch_size: int, size: Value
) -> _Room:
    """For a packed operand: `size` bytes of the machine's, or else scratch bytes."""
    scratch, (matrix, is_constant, is_transposed) = e.scratch(scratch_size), factor.found
    if not factor.may_keep or is_constant.constant == 0:
        return _Room(scratch, e.constant(BOOL, 0), e.constant(BOOL, 1))
    plane, kept, is_empty = matrix.plane, e.variable(0), e.variable(e.constant(BOOL, 1))
    with e.when(is_constant & (size >= _LEAST_KEPT_BYTES)):
        kind = is_transposed.cast(INT64) + 2 * side + 4 * list(DataType).index(plane.dtype)
        key = matrix.pointer.address, plane.stride, plane.line_step, *form, kind
        record = e.scratch(WORD * (PACKING_WORDS + 3))
        e.store_words(record, [*key, side, aligned(size, CACHE_LINE_BYTES), 0])
        kept.set(e.call("jumar_packed", INT64, 0, e.core, record))
        is_empty.set((record + WORD * (PACKING_WORDS + 2)).load(INT64).eq(0))
    is_kept = kept.get().ne(0)
    return _Room(e.pointer_at(is_kept.select(kept.get(), scratch.address)), is_kept, is_empty.get())


def _flat(e: Emitter, start: Pointer, dtype: DataType, line_bytes: int) -> Matrix:
    return Matrix(start, Plane(dtype, False, 0, e.index(line_bytes), e.index(0)))


def _places(
    e: Emitter, result: Matrix, block: Blocking, origin: tuple[Value, Value], shape: tuple[Value, Value]
) -> list[list[tuple[Pointer, Value]]]:
    """Each vector's place and first column. Vectors beyond the result's edge get a place of no account."""
    (row, column), (rows, columns) = origin, shape
    spare = e.scratch(block.rows * result.plane.piece_bytes).address
    tops = []
    for i in range(block.vectors):
        first = column + i * block.lanes
        inside = first < columns
        tops.append((inside.select(result.at(row, first).address, spare), inside.select(first, column)))

    def place(top: Value, line: int) -> Pointer:
        address = top + line * result.plane.piece_bytes
        return e.pointer_at(
            (row + line < rows).select(address, spare) if FRACTAL_LINES % block.rows else address
        )

    return [[(place(top, line), first) for top, first in tops] for line in range(block.rows)]


def _multiply_add(a: Value, b: Value, total: Value) -> Value:
    product = None if a.dtype.floating else a * b
    with a.function.combining():
        return a.intrinsic("fmuladd", b, total) if product is None else product + total
