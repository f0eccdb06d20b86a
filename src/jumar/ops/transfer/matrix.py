"""The one copy between layouts, which every transfer and the matmul's packing use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from jumar.base.dtypes import BOOL, UINT8
from jumar.base.enums import Space
from jumar.base.layouts import FRACTAL_LINES
from jumar.emit import Emitter, Number, Pointer, TileRef, Value
from jumar.emit.function import QUICK_SHUFFLE_BYTES
from jumar.emit.operands import MemoryRef
from jumar.emit.prefetch import CACHE_LINE_BYTES
from jumar.emit.tiles import Plane, aligned, bytes_of
from jumar.ir.records import PIECE_BYTES, Access, CopyFlag
from jumar.ops import formulas
from jumar.ops.loaded import LEAST_MACHINE_COPY
from jumar.ops.tile.control import compute_floats_as_set

# Changes elements on their way. It is also told the line and the first position that they come from.
Transform = Callable[[Value, Value, Value], Value]

_BAND_LINES = 4  # rows a power of two apart share a cache set, which has few ways
LONGEST_SIDE = 1 << 20  # beyond every memory, and small enough that no size overflows


@dataclass(frozen=True, eq=False)
class Matrix:
    """A plane in host memory. If it `accumulates`, a store adds to what is there."""

    pointer: Pointer
    plane: Plane
    accumulates: bool = False

    def at(self, line: Number, position: Number) -> Pointer:
        return self.pointer + self.plane.offset(line, position)

    def load(self, place: Pointer, lanes: int, mask: Value | None = None) -> Value:
        dtype = self.plane.dtype
        if dtype.bits >= 8:
            return place.load(dtype, lanes, mask)
        pairs = place.load(UINT8, lanes // 2)
        return _interleave(pairs & 15, pairs >> 4, range(lanes // 2)).bitcast(dtype)

    def store(self, place: Pointer, value: Value, mask: Value | None = None) -> None:
        if self.accumulates:
            terms = self.load(place, value.lanes, mask), value.bitcast(self.plane.dtype)
            value = compute_floats_as_set(cast(Emitter, value.function), formulas.add, *terms)
        if self.plane.dtype.bits < 8:
            codes = value.bits()
            value = codes.shuffle(range(0, codes.lanes, 2)) | codes.shuffle(range(1, codes.lanes, 2)) << 4
        place.store(value, mask)

    def as_bytes(self) -> Matrix:
        return replace(self, plane=replace(self.plane, dtype=UINT8, strip=self.plane.piece_bytes))


class Found(NamedTuple):
    matrix: Matrix
    is_constant: Value  # it lies in global memory that the launch cannot change
    is_transposed: Value  # its lines are the plane's positions


def valid_shape(tile: TileRef) -> tuple[Value, Value]:
    return tile.rows.clamp(0, LONGEST_SIDE), tile.columns.clamp(0, LONGEST_SIDE)


def open_matrix(
    e: Emitter, memory: MemoryRef, access: Access, plane: Plane, rows: Number, columns: Number, **options: Any
) -> Matrix:
    """Declares an access to the plane's first rows and columns."""
    window = e.access(memory, access, plane.region(rows, columns), **options)
    plane = replace(plane, start=e.index(0), stride=window.strides[0])
    return Matrix(window.pointer, plane, access is Access.ATOMIC)


def open_anywhere(
    e: Emitter, tile: TileRef, plane: Plane, rows: Value, columns: Value, *, or_transposed: bool
) -> Found:
    """Declares a read of a fractal tile, which a deferred copy may have left where it came from."""
    never = e.constant(BOOL, 0)
    if e.tables.has_breakpoints or not _has_pieces(plane):  # with probes, every copy is made
        return Found(open_matrix(e, tile, Access.READ, plane, rows, columns), never, never)
    region = plane.region(rows, columns)
    region = replace(region, repeats=(*region.repeats, (1, PIECE_BYTES)))
    window = e.access(tile, Access.READ, region, flags=CopyFlag.TRANSPOSED * or_transposed, anywhere=~never)
    plane = replace(plane, start=e.index(0), stride=window.strides[0], piece_stride=window.strides[1])
    is_transposed = e.answered(CopyFlag.FOUND_TRANSPOSED) if or_transposed else never
    return Found(Matrix(window.pointer, plane), e.answered(CopyFlag.DEFERRED), is_transposed)


def transfer(
    e: Emitter,
    target: tuple[MemoryRef, Plane],
    source: tuple[MemoryRef, Plane],
    shape: Sequence[Value],
    written: Sequence[Value],
    *,
    flags: Number = 0,
    whole: bool = False,
) -> Matrix:
    """Declares a copy, and makes it unless the machine does, now or later. `flags` are the write's."""
    into, out_of = target[1], source[1]
    read_flags: Number = 0
    by_machine = _is_for_the_machine(e, target, source, shape)
    if by_machine.constant != 0:
        copying = by_machine.select(int(CopyFlag.COPY), 0)
        read_flags = copying | by_machine.select(int(CopyFlag.BY_LINES) * (not out_of.strip), 0)
        flags = copying | flags | by_machine.select(int(CopyFlag.BY_LINES) * (not into.strip), 0)
        flags |= int(CopyFlag.TRANSPOSED) * (into.by_columns != out_of.by_columns)
    origin = open_matrix(e, source[0], Access.READ, out_of, *shape, flags=read_flags)
    destination = open_matrix(e, target[0], Access.WRITE, into, *written, flags=flags)
    with e.when(~e.answered(CopyFlag.DEFERRED)) if by_machine.constant != 0 else nullcontext():
        copy(e, destination, origin, shape[0], shape[1], whole=whole)
    return destination


def _is_for_the_machine(
    e: Emitter, target: tuple[MemoryRef, Plane], source: tuple[MemoryRef, Plane], shape: Sequence[Value]
) -> Value:
    """The machine copies whole pieces into L1 and L0, and whole lines between UB and global memory."""
    (memory, into), (origin, out_of) = target, source
    lines, positions = out_of.oriented(*shape)
    if _has_pieces(into) and _has_pieces(out_of):
        if into.strip and memory.space not in (Space.UB, Space.GM):
            return (positions % into.strip).eq(0)
        is_flat = not into.strip and not out_of.strip and into.by_columns == out_of.by_columns
        if is_flat and {memory.space, origin.space} == {Space.UB, Space.GM}:
            return lines * bytes_of(positions, into.dtype) >= LEAST_MACHINE_COPY
    return e.constant(BOOL, 0)


def _has_pieces(plane: Plane) -> bool:
    return plane.dtype.bits >= 8 and plane.piece_bytes in (0, PIECE_BYTES)


def copy(
    e: Emitter,
    target: Matrix,
    source: Matrix,
    rows: Value,
    columns: Value,
    transform: Transform | None = None,
    *,
    whole: bool = False,
) -> None:
    """Copies rows by columns elements, neither negative. Zeros fill up a fractal target's last strip.

    `whole` promises that both sizes fill whole fractals, which saves the code for ragged edges.
    """
    lines, positions = source.plane.oriented(rows, columns)
    if target.plane.by_columns != source.plane.by_columns:
        _transpose(e, target, source, lines, positions, transform or _unchanged, whole)
    elif transform or target.accumulates:
        _copy_vectors(e, target, source, lines, positions, transform or _unchanged, whole)
    elif target.plane.strip == source.plane.strip:
        _copy_runs(e, target, source, rows, columns)
    elif source.plane.dtype.bits < 8:
        size = bytes_of(positions, source.plane.dtype)
        _copy_vectors(e, target.as_bytes(), source.as_bytes(), lines, size, _unchanged, whole)
    else:
        _copy_vectors(e, target, source, lines, positions, _unchanged, whole)


def _unchanged(value: Value, _line: Value, _position: Value) -> Value:
    return value


def _copy_runs(e: Emitter, target: Matrix, source: Matrix, rows: Value, columns: Value) -> None:
    region = source.plane.region(rows, columns)
    run, count = e.index(region.run), e.index(region.repeats[0][0])
    dense = target.plane.stride.eq(run) & source.plane.stride.eq(run)
    size, destination, origin = dense.select(run * count, run), target.at(0, 0), source.at(0, 0)
    with e.loop(0, dense.select(1, count)) as index:
        (destination + index * target.plane.stride).copy_from(origin + index * source.plane.stride, size)


def _copy_vectors(
    e: Emitter,
    target: Matrix,
    source: Matrix,
    lines: Value,
    positions: Value,
    transform: Transform,
    whole: bool,
) -> None:
    """Goes down bands of a few lines, so that both sides use each cache line while it is near."""
    strips = [plane.strip for plane in (target.plane, source.plane) if plane.strip]
    lanes = min([*strips, CACHE_LINE_BYTES // target.plane.dtype.size])
    steps = [side.plane.line_step for side in (target, source)]

    def band(first: Value, position: Value, mask: Value | None) -> None:
        destination, origin = target.at(first, position), source.at(first, position)

        def move(line: Value) -> None:
            value = transform(source.load(origin + line * steps[1], lanes, mask), first + line, position)
            target.store(destination + line * steps[0], value, None if target.plane.strip else mask)

        if mask is None and (whole or (lines.constant or 1) % _BAND_LINES == 0):
            for number in range(_BAND_LINES):
                move(e.index(number))
        else:
            with e.loop(0, (lines - first).min(_BAND_LINES)) as line:
                move(line)

    full = positions if whole else positions // lanes * lanes
    with e.loop(0, lines, _BAND_LINES) as first:
        with e.loop(0, full, lanes) as position:
            band(first, position, None)
        if not whole:
            with e.loop(full, aligned(positions, target.plane.strip or 1), lanes) as position:
                band(first, position, e.first_lanes(positions - position, lanes))


def _transpose(
    e: Emitter,
    target: Matrix,
    source: Matrix,
    lines: Value,
    positions: Value,
    transform: Transform,
    whole: bool,
) -> None:
    """The source's lines are the target's positions. Squares go through registers, edges one by one."""
    strips = [plane.strip for plane in (target.plane, source.plane) if plane.strip]
    dtype = target.plane.dtype
    side = min(
        [*strips, FRACTAL_LINES, e.lanes(dtype) if dtype.size > 2 else QUICK_SHUFFLE_BYTES // dtype.size]
    )
    steps = [matrix.plane.line_step for matrix in (target, source)]
    full_lines, full_positions = lines // side * side, positions // side * side
    with e.loop(0, full_positions, side) as position, e.loop(0, full_lines, side) as line:
        destination, origin = target.at(position, line), source.at(line, position)
        square = [
            transform(source.load(origin + steps[1] * i, side), line + i, position) for i in range(side)
        ]
        for i, vector in enumerate(_transposed(square)):
            target.store(destination + steps[0] * i, vector)
    if whole or source.plane.dtype.bits < 8:
        return
    with e.loop(0, positions) as position:
        first = (position < full_positions).select(full_lines, 0)
        with e.loop(first, lines) as line:
            value = transform(source.load(source.at(line, position), 0), line, position)
            target.store(target.at(position, line), value)
        with e.loop(lines, aligned(lines, target.plane.strip or 1)) as line:
            target.at(position, line).store(e.constant(target.plane.dtype, 0))


def _transposed(square: list[Value]) -> list[Value]:
    """Each round of perfect shuffles rotates the bits of (line, position) by one."""
    half = len(square) // 2
    for _ in range(half.bit_length()):
        square = [
            _interleave(square[i], square[i + half], range(start, start + half))
            for i in range(half)
            for start in (0, half)
        ]
    return square


def _interleave(first: Value, second: Value, lanes: range) -> Value:
    return first.shuffle([lane + shift for lane in lanes for shift in (0, first.lanes)], second)
