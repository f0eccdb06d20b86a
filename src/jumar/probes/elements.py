"""Single elements of tensors and tiles: from the user's text to their bytes, and back."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jumar.base.dtypes import DataType
from jumar.base.enums import Layout
from jumar.base.errors import InvalidArgument
from jumar.emit.tiles import FRACTAL_LINES, aligned, along_lines, block_elements
from jumar.ir.values import TileType
from jumar.ops.debug.arrays import as_numbers, host_bytes, tensor_offsets, tile_offsets


class Argument(NamedTuple):
    """A tensor or pointer, with the shape that the host gave it."""

    name: str
    address: int
    shape: Sequence[int]
    strides: Sequence[int]
    dtype: DataType
    layout: Layout


class Element(NamedTuple):
    name: str
    index: tuple[int, ...]  # type: ignore[assignment]
    dtype: DataType
    bit: int  # its first, in the host's memory
    is_global: bool = True

    def __str__(self) -> str:
        return f"{self.name}{list(self.index)}"

    @property
    def address(self) -> int:
        return self.bit // 8

    def number(self, code: int) -> np.generic:
        """`code` holds its bytes."""
        return number_of(code >> self.bit % 8 & (1 << width_of(self.dtype)) - 1, self.dtype)

    def code_at(self, address: int) -> int:
        return int.from_bytes(host_bytes(address, self.dtype.size), "little")


def number_of(code: int, dtype: DataType) -> np.generic:
    return as_numbers(np.array([code], f"u{dtype.size}"), dtype)[0]


def width_of(dtype: DataType) -> int:
    """The bits that an element takes in memory."""
    return 4 if dtype.bits == 4 else 8 * dtype.size


class Request(NamedTuple):
    """An element as an option names it."""

    option: str
    text: str

    def __str__(self) -> str:
        return f"{self.option} '{self.text}'"

    def name_in(self, kernel: str) -> str | None:
        wanted, _, name = self.text.partition("[")[0].strip().rpartition(".")
        return name if wanted in ("", kernel) else None

    @property
    def indices(self) -> list[int]:
        return [int(index) for index in self.text[:-1].partition("[")[2].split(",")]

    def fits(self, shape: Sequence[int]) -> bool:
        return len(self.indices) == len(shape) and all(
            -n <= i < n for i, n in zip(self.indices, shape, strict=True)
        )

    def index_in(self, shape: Sequence[int], kernel: str) -> tuple[int, ...]:
        if not self.fits(shape):
            name = self.name_in(kernel)
            raise InvalidArgument(
                f"{self} is not an element of `{name}`, which has the shape {list(shape)} in {kernel}",
                hint=f"give one index per dimension; for another kernel's, write KERNEL.{name}[...]",
            )
        return tuple(index % size for index, size in zip(self.indices, shape, strict=True))

    def among(self, arguments: Sequence[Argument], kernel: str) -> Element | None:
        for each in arguments:
            if each.name == self.name_in(kernel) and each.address:
                index = self.index_in(each.shape, kernel)
                offset = tensor_offsets(each.dtype, each.layout, each.shape, each.strides, index)
                return Element(each.name, index, each.dtype, 8 * each.address + offset * width_of(each.dtype))
        return None


def of_tile(name: str, tile: TileType, address: int, pitch: int, index: tuple[int, ...]) -> Element:
    offset = np.ravel_multi_index(index, tile.extents) if tile.extents else tile_offsets(tile, pitch, *index)
    return Element(name, index, tile.dtype, 8 * address + int(offset) * width_of(tile.dtype), False)


def counted(name: str, dtype: DataType, address: int, bit: int, *, is_global: bool = True) -> Element:
    """The element that holds this bit, by its distance from `address`."""
    number = (bit - 8 * address) // width_of(dtype)
    return Element(name, (number,), dtype, 8 * address + number * width_of(dtype), is_global)


def in_tile(name: str, tile: TileType, address: int, pitch: int, bit: int) -> Element | None:
    flat = counted(f"{name}.flat", tile.dtype, address, bit, is_global=False)
    if tile.extents:  # it is packed to sizes that the record does not hold
        return flat if 0 <= flat.index[0] < math.prod(tile.extents) else None
    numbers = _numbers_by_offset(tile, pitch)
    if not 0 <= flat.index[0] < len(numbers) or numbers[flat.index[0]] < 0:
        return None
    return flat._replace(name=name, index=divmod(int(numbers[flat.index[0]]), tile.shape[1]))


@functools.lru_cache(maxsize=64)
def _numbers_by_offset(tile: TileType, pitch: int) -> NDArray[np.int64]:
    """Where a small pitch lets elements share their bytes, the one whose line lies within it is meant."""
    rows, columns = np.indices(tile.shape).reshape(2, -1)
    order = np.argsort(-along_lines(tile.layout, rows, columns)[0], kind="stable")
    offsets = tile_offsets(tile, pitch, rows, columns)
    numbers = np.full(offsets.max() + 1, -1)
    numbers[offsets[order]] = order
    return numbers


def in_arguments(arguments: Sequence[Argument], dtype: DataType, bit: int) -> Element | None:
    """As the host has it, unless the kernel takes its bytes for elements of another size."""
    for each in arguments:
        is_alike = width_of(each.dtype) == width_of(dtype)
        index = _index_of(each, counted("", each.dtype, each.address, bit).index[0])
        if index is not None and each.address:
            flat = counted(f"{each.name}.view({dtype})", dtype, each.address, bit)
            return flat._replace(name=each.name, index=index) if is_alike else flat
    return None


def _index_of(argument: Argument, offset: int) -> tuple[int, ...] | None:
    shape = list(argument.shape)
    is_fractal = argument.layout is Layout.NZ and len(shape) > 1
    if is_fractal:
        strip = block_elements(argument.dtype)
        shape[-2:] = -(-shape[-1] // strip), aligned(shape[-2], FRACTAL_LINES), strip
    if not 0 <= offset < math.prod(shape):
        return None
    index = tuple(map(int, np.unravel_index(offset, shape or [1])))
    return (*index[:-3], index[-2], index[-3] * shape[-1] + index[-1]) if is_fractal else index
