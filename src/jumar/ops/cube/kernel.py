"""The one matrix product: widen and pack both operands, then multiply them in blocks of registers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from jumar.base.dtypes import DataType
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit import Emitter, Pointer, Target, Value
from jumar.emit.tiles import Plane, aligned
from jumar.ops.tile.control import saturate_as_set
from jumar.ops.transfer.matrix import Matrix, Transform, copy

_CACHE_LINE_BYTES = 64


@dataclass(frozen=True, eq=False)
class Factor:
    """An operand, whose lines run along K, and the transform that gives the dtype of the sums."""

    matrix: Matrix
    widen: Transform
    most_lines: int
    dtype: DataType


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
    padded_depth = aligned(depth, left.matrix.plane.strip)
    row_bytes = most_depth * dtype.size + _CACHE_LINE_BYTES  # so that rows fall into different cache sets
    packed_left = _scratch(e, dtype, left.most_lines + block.rows, row_bytes)
    copy(e, packed_left, left.matrix, rows, padded_depth, left.widen, whole=True)
    if FRACTAL_LINES % block.rows:
        packed_left.at(rows, 0).fill(0, block.rows * row_bytes)
    panel = _scratch(e, dtype, most_depth, block.columns * dtype.size)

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

    with e.loop(0, columns, block.columns) as column:
        part = Matrix(right.matrix.at(column, 0), right.matrix.plane)

        def widen(value: Value, line: Value, position: Value) -> Value:
            return right.widen(value, column + line, position)

        copy(e, panel, part, padded_depth, (columns - column).min(block.columns), widen, whole=True)
        with e.loop(0, rows, block.rows) as row:
            places = _places(e, result, block, (row, column), (rows, columns))
            sums = [[e.variable(first_sum(place, first)) for place, first in line] for line in places]
            factors = packed_left.at(row, 0)
            with e.loop(0, depth) as step:
                vectors = [
                    panel.at(step, i * block.lanes).load(dtype, block.lanes) for i in range(block.vectors)
                ]
                for i, line in enumerate(sums):
                    factor = (factors + step * dtype.size + i * row_bytes).load(dtype).splat(block.lanes)
                    for total, vector in zip(line, vectors, strict=True):
                        total.set(_multiply_add(factor, vector, total.get()))
            for line_places, line in zip(places, sums, strict=True):
                for (place, first), total in zip(line_places, line, strict=True):
                    place.store(last_sum(total.get(), place, first))


def _scratch(e: Emitter, dtype: DataType, lines: int, line_bytes: int) -> Matrix:
    return Matrix(e.scratch(lines * line_bytes), Plane(dtype, False, 0, e.index(line_bytes), e.index(0)))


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
