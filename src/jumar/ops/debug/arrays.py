"""Tiles and tensors as NumPy arrays in logical order. It reads host memory directly, and declares nothing."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jumar.base.dtypes import FP4, FP4E1M2, FP4E2M1, HF4, HF8, DataType
from jumar.base.enums import Layout
from jumar.base.layouts import FRACTAL_LINES, block_elements, in_strips, nz_offset
from jumar.emit.formats import decode
from jumar.emit.tiles import SCALE_LAYOUTS, along_lines, strip_of
from jumar.ir.records import POISON_BYTE
from jumar.ir.values import TileType

_DECODED = (HF8, FP4, FP4E2M1, FP4E1M2)  # NumPy has no type for these, so they become float32


class Place(NamedTuple):
    """A host address, and the first and one-past-last address of the memory that it belongs to."""

    address: int
    low: int
    high: int


def host_bytes(address: int, size: int) -> Any:
    """A view, which must not outlive the hook."""
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def as_numbers(codes: Any, dtype: DataType) -> Any:
    """From unsigned integers that each hold one element's bits."""
    if dtype in _DECODED or (dtype.bits < 8 and dtype is not HF4):
        return _table(dtype)[codes]
    if dtype is HF4:
        return codes
    if hasattr(np, dtype.array_name):
        return codes.view(dtype.array_name)
    import ml_dtypes  # here, since it takes longer to import than all of the language

    return codes.view(getattr(ml_dtypes, dtype.array_name))


@functools.cache
def _table(dtype: DataType) -> Any:
    numbers = [decode(code, dtype) for code in range(1 << dtype.bits)]
    return np.array(numbers, np.float32 if dtype.floating else np.int8)


def tile_offsets(tile: TileType, pitch: int, row: Any, column: Any) -> Any:
    """In elements. `pitch` is the number of lines in each strip of a fractal tile."""
    line, position = along_lines(tile.layout, row, column)
    if tile.layout in SCALE_LAYOUTS:
        return 2 * in_strips(line // 2, position, pitch, FRACTAL_LINES) + line % 2
    if strip := strip_of(tile):
        return in_strips(line, position, pitch, strip)
    return line * along_lines(tile.layout, *tile.shape)[1] + position


def tensor_offsets(
    dtype: DataType, layout: Layout, shape: Sequence[int], strides: Sequence[int], indices: Sequence[Any]
) -> Any:
    """In elements. `indices` has a number or an array for each dimension."""
    if layout is not Layout.NZ or len(shape) < 2:
        return sum(index * stride for index, stride in zip(indices, strides, strict=True))
    return nz_offset(shape, indices, block_elements(dtype))


def gather(offsets: object, dtype: DataType, place: Place) -> Any:
    """A copy of the elements at these offsets. Those that are outside the memory read as poison."""
    offsets, size = np.asarray(offsets, np.int64), dtype.size
    first, skipped = divmod(place.address - place.low, size)
    count = max(0, place.high - place.low - skipped) // size
    positions = first + (offsets // 2 if dtype.bits < 8 else offsets)
    codes = np.full((*offsets.shape, size), POISON_BYTE, np.uint8).view(f"u{size}")[..., 0]
    if count:
        memory = host_bytes(place.low + skipped, count * size).view(codes.dtype)
        np.copyto(codes, memory.take(positions, mode="clip"), where=(positions >= 0) & (positions < count))
    if dtype.bits < 8:
        codes = (codes >> (offsets % 2 * 4) & 0xF).astype(np.uint8)
    return as_numbers(codes, dtype)
