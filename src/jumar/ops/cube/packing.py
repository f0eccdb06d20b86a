"""Widens a product's operands into the form that its inner loop reads, unless the machine has kept that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from jumar.base.dtypes import BOOL, INT64, DataType
from jumar.emit import Emitter, Pointer, Value
from jumar.emit.emitter import WORD
from jumar.emit.prefetch import CACHE_LINE_BYTES
from jumar.emit.tiles import Plane, aligned
from jumar.ir.records import PACKING_WORDS
from jumar.ops.transfer.matrix import Found, Matrix, Transform, copy

_LEAST_KEPT_BYTES = 4096
_LEFT, _RIGHT = 0, 1


@dataclass(frozen=True, eq=False)
class Factor:
    """An operand, whose lines run along K, and the transform that gives its packed dtype."""

    found: Found
    widen: Transform
    most_lines: int
    dtype: DataType
    kind: Value | None  # numbers the way its bytes are widened; None if scales or a mode have a say


def pack_left(e: Emitter, left: Factor, shape: tuple[Value, Value], most_depth: int) -> Matrix:
    """Row by row."""
    (rows, depth), source = shape, left.found.matrix
    row_bytes = most_depth * left.dtype.size + CACHE_LINE_BYTES  # so that rows fall into different cache sets
    room = _room(e, left, _LEFT, (rows, depth, row_bytes), rows * row_bytes, left.most_lines * row_bytes)
    packed = _flat(e, room.start, left.dtype, row_bytes)
    with e.when(room.is_empty):
        copy(e, packed, source, rows, aligned(depth, source.plane.strip), left.widen, whole=True)
    return packed


def panels_of(
    e: Emitter, right: Factor, shape: tuple[Value, Value], most_depth: int, width: int
) -> Callable[[Value], Matrix]:
    """Gives a function that packs the `width` columns from a given one on, row by row."""
    (depth, columns), source = shape, right.found.matrix
    padded_depth, line_bytes = aligned(depth, source.plane.strip), width * right.dtype.size
    size = columns.ceildiv(width) * padded_depth * line_bytes
    room = _room(e, right, _RIGHT, (columns, depth, line_bytes), size, most_depth * line_bytes)
    column_bytes = room.is_kept.select(padded_depth * right.dtype.size, 0)  # else one panel serves for all

    def panel_at(column: Value) -> Matrix:
        panel = _flat(e, room.start + column * column_bytes, right.dtype, line_bytes)

        def widen(value: Value, line: Value, position: Value) -> Value:
            return right.widen(value, column + line, position)

        def pack(part: Matrix) -> None:
            copy(e, panel, part, padded_depth, (columns - column).min(width), widen, whole=True)

        with e.when(room.is_empty):
            e.branch(
                right.found.is_transposed,
                lambda: pack(Matrix(source.at(0, column), source.plane.transposed())),
                lambda: pack(Matrix(source.at(column, 0), source.plane)),
            )
        return panel

    return panel_at


class _Room(NamedTuple):
    start: Pointer
    is_kept: Value  # by the machine, for later products
    is_empty: Value


def _room(
    e: Emitter, factor: Factor, side: int, form: tuple[Value, Value, int], size: Value, scratch_size: int
) -> _Room:
    """`size` bytes of the machine's, or else scratch bytes. `form` is what else decides the packed bytes."""
    scratch, (matrix, is_constant, is_transposed) = e.scratch(scratch_size), factor.found
    if factor.kind is None or is_constant.constant == 0:
        return _Room(scratch, e.constant(BOOL, 0), e.constant(BOOL, 1))
    plane, kept, is_empty = matrix.plane, e.variable(0), e.variable(e.constant(BOOL, 1))
    with e.when(is_constant & (size >= _LEAST_KEPT_BYTES)):
        kind = is_transposed.cast(INT64) + 2 * side + 4 * factor.kind
        key = matrix.pointer.address, plane.stride, plane.line_step, *form, kind
        record = e.scratch(WORD * (PACKING_WORDS + 3))
        e.store_words(record, [*key, side, aligned(size, CACHE_LINE_BYTES), 0])
        kept.set(e.call("jumar_packed", INT64, 0, e.core, record))
        is_empty.set((record + WORD * (PACKING_WORDS + 2)).load(INT64).eq(0))
    is_kept = kept.get().ne(0)
    return _Room(e.pointer_at(is_kept.select(kept.get(), scratch.address)), is_kept, is_empty.get())


def _flat(e: Emitter, start: Pointer, dtype: DataType, line_bytes: int) -> Matrix:
    return Matrix(start, Plane(dtype, False, 0, e.index(line_bytes), e.index(0)))
