"""`init_output`: V fills a buffer at UB address 0, and MTE3 stores it again and again, both under mutex 0."""

from __future__ import annotations

import math
from typing import Any

from jumar.base.chip import REGISTER_BYTES
from jumar.base.dtypes import INT32, UINT8, DataType
from jumar.base.enums import CoreKind, PipeType, Space
from jumar.base.errors import InvalidShape, InvalidType, InvalidVal, OutOfRange
from jumar.emit import Emitter, PtrRef, Region, TileRef, Value
from jumar.emit.formats import decode, encode, largest
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, constant_of
from jumar.ir.records import Access, RegionFlag
from jumar.ir.sites import Diagnostic, Site
from jumar.ir.traits import Trait
from jumar.ir.values import Tensor, TileType
from jumar.ops import checks
from jumar.ops.access.elements import FAR, NUMBER_TYPES
from jumar.ops.access.extent import physical_elements
from jumar.ops.registry import op
from jumar.ops.scalar import to_dtype

_BUFFER_BYTES, _WIDE_BUFFER_BYTES = 8192, 512
_POLL_BYTES = 1 << 25  # a fill of gigabytes must hear Ctrl-C
_MUTEX_MASK = 1 << 0

_OUTSIDE = Diagnostic(
    "out-of-bounds",
    "error",
    "init_output fills {1} elements from offset {0}, and `{names[0]}` has {2}.",
    "Keep offset >= 0 and offset + size <= {2}: shorten the last part with size=pl.min(size, {2} - offset).",
)
_EMPTY = Diagnostic(
    "misuse",
    "warning",
    "init_output gets the size {0}, which must be positive. It fills nothing.",
    "Call it only where there is something to fill: put it under `if size > 0:`.",
)
_NO_SECTION = Diagnostic(
    "misuse",
    "warning",
    "init_output stands outside the sections. That compiles only as long as the kernel has no cube section.",
    "Put it inside `with pl.section_vector():`.",
)
_AFTER_TILES = Diagnostic(
    "misuse",
    "warning",
    "init_output overwrites UB from 0x0 to {1:#x} as its buffer, and a tile that is declared before it lies "
    "at {2:#x}.",
    "Call init_output before make_tile and make_tile_group, or place the tile at {3:#x} or above.",
    other_site=0,
)


@op("Data movement", traits=Trait.FILLS_OUTPUT)
def init_output(tensor: Tensor, *, offset: Index = 0, size: Index, value: object = 0) -> None:
    """Sets `size` elements of a tensor, from a linear `offset` on, to `value`, whatever the layout.

    A float goes into an integer tensor truncated toward zero. Call it in a vector section, before tiles are
    declared: it uses the first 8 KiB of UB (512 bytes for 64-bit types). Sync MTE3 to MTE2 before that UB is
    used again, MTE3 to V before a call with another value, and `sync_all` before other cores use the result.
    """
    builder = current()
    builder.require_core(CoreKind.VECTOR)
    if not isinstance(tensor, Tensor):
        raise InvalidVal(
            f"{checks.subject('tensor', tensor)} must be a Tensor, got {checks.describe(tensor)}",
            hint="fill a tile with pl.expands, and view a pointer with pl.make_tensor",
        )
    dtype = checks.dtype(tensor, "tensor", NUMBER_TYPES)
    if isinstance(offset, bool) or isinstance(size, bool):
        raise InvalidType("init_output: offset and size count elements, and cannot be bools")
    start, length = checks.integer(offset, "offset"), checks.integer(size, "size")
    count = physical_elements(tensor)
    _check_constant_range(constant_of(start), constant_of(length), constant_of(count))
    filler = to_dtype(_checked_value(value, dtype), dtype)

    buffer_bytes = _WIDE_BUFFER_BYTES if dtype.size == 8 else _BUFFER_BYTES
    if builder.section is None and builder.settings.mode == "simd":
        builder.report(_NO_SECTION)
    _warn_of_earlier_tiles(buffer_bytes)
    buffer = builder.new_tile(TileType((1, buffer_bytes // dtype.size), dtype), 0)
    builder.issue(PipeType.V, _fill_buffer, buffer, filler, mutex_mask=_MUTEX_MASK)
    builder.issue(PipeType.MTE3, _store_buffer, tensor, buffer, start, length, count, mutex_mask=_MUTEX_MASK)


def _check_constant_range(offset: int | None, size: int | None, count: int | None) -> None:
    if offset is not None and offset < 0:
        raise InvalidShape(f"init_output: offset must be non-negative, got {offset}")
    if size is not None and size <= 0:
        raise InvalidShape(f"init_output: size must be positive, got {size}")
    if offset is not None and size is not None and count is not None and offset + size > count:
        raise InvalidShape(
            f"init_output: offset + size is {offset + size}, which exceeds the tensor's {count} elements",
            hint="offset and size count elements, not bytes",
        )


def _checked_value(value: object, dtype: DataType) -> Any:
    number = constant_of(value)
    if number is None:
        if not isinstance(value, Expr) or value.lanes:
            raise InvalidType(f"init_output: value must be a number, got {checks.describe(value)}")
        return value
    is_finite = isinstance(number, int) or math.isfinite(number)
    low, high = (-largest(dtype), largest(dtype)) if dtype.floating else dtype.bounds
    if dtype.integer and is_finite and low <= math.trunc(number) <= high:
        return math.trunc(number)
    # The usual ways to write a float type's bound, such as -3.4028235e38, lie beyond it and round to it.
    if dtype.floating and (not is_finite or math.isfinite(decode(encode(number, dtype), dtype))):
        return value
    raise OutOfRange(
        f"init_output: value {number} is out of range for {dtype}", hint=f"use one in [{low}, {high}]"
    )


def _warn_of_earlier_tiles(buffer_bytes: int) -> None:
    builder = current()
    for tile in builder.tables.allocations:
        if tile.core is CoreKind.VECTOR and tile.space is Space.UB and tile.address < buffer_bytes:
            declaration = builder.tables.sites.number(Site("make_tile", tile.location))
            builder.inline(_report_tile, declaration, buffer_bytes, tile.address)
            return


def _report_tile(e: Emitter, declaration: int, buffer_bytes: int, address: int) -> None:
    e.report(_AFTER_TILES, declaration, buffer_bytes - 1, address, buffer_bytes)


def _fill_buffer(e: Emitter, buffer: TileRef, value: Value) -> int:
    size = buffer.type.size
    target = e.access(buffer, Access.WRITE, Region(0, size), flags=RegionFlag.UNPROMISED).pointer
    vector = value.splat(e.lanes(value.dtype))
    with e.loop(0, size, e.target.vector_bytes) as position:
        (target + position).store(vector)
    return size // REGISTER_BYTES + rates.VECTOR_START


def _store_buffer(
    e: Emitter, tensor: PtrRef, buffer: TileRef, offset: Value, size: Value, count: Value
) -> Value:
    e.report_if(size <= 0, _EMPTY, size)
    is_outside = (size > 0) & ((offset < 0) | (size > count - offset))
    e.report_if(is_outside, _OUTSIDE, offset, size, count)
    start, total = _bytes_to_fill(e, tensor, offset, size, is_outside)
    chunk = buffer.type.size
    # However little is stored, the language frees the whole buffer only when MTE3 is done.
    source = e.access(buffer, Access.READ, Region(0, chunk), flags=RegionFlag.UNPROMISED).pointer
    flags = RegionFlag.UNIFORM | RegionFlag.UNPROMISED
    target = e.access(tensor, Access.WRITE, Region(start, total), flags=flags).pointer

    # What is in the buffer now decides, because a race may have changed it.
    differs = e.call("memcmp", INT32, 0, source, source + 1, (total.min(chunk) - 1).max(0)).ne(0)
    with e.loop(0, total, _POLL_BYTES) as first:
        end = total.min(first + _POLL_BYTES)

        def copy_chunks() -> None:
            with e.loop(first, end, chunk) as done:
                (target + done).copy_from(source, (end - done).min(chunk))

        e.branch(
            differs | (total < chunk),
            copy_chunks,
            lambda: (target + first).fill(source.load(UINT8), end - first),
        )
        with e.when(end < total), e.when(e.stopping()):
            e.leave()
    return total.ceildiv(chunk)


def _bytes_to_fill(
    e: Emitter, tensor: PtrRef, offset: Value, size: Value, is_outside: Value
) -> tuple[Value, Value]:
    """Once an overrun is reported it is cut to the storage, so that the part inside happens at any size."""
    start = offset.clamp(-FAR, FAR) * tensor.dtype.size
    end = start + size.clamp(0, FAR) * tensor.dtype.size
    low, high = (bound - tensor.address for bound in e.buffer_bounds(tensor))
    start, end = (is_outside.select(edge.clamp(low, high), edge) for edge in (start, end))
    return start, end - start
