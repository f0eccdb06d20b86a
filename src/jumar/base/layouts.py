"""The NZ layout: a matrix is cut into strips of columns, which follow each other, each row by row.

The arithmetic is written so that numbers, NumPy arrays and a kernel's run-time values can all go through it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import DataType

FRACTAL_LINES = 16

Index = TypeVar("Index", bound=Any)


def block_elements(dtype: DataType) -> int:
    """The width of a strip."""
    return 8 * BLOCK_BYTES // dtype.bits


def padded_matrix(rows: Index, columns: Index, strip: int) -> tuple[Index, Index]:
    """The shape that a tensor's matrices take up: whole fractals."""
    return (rows + (FRACTAL_LINES - 1)) // FRACTAL_LINES * FRACTAL_LINES, (
        columns + (strip - 1)
    ) // strip * strip


def in_strips(line: Index, position: Index, pitch: int, strip: int) -> Index:
    """In elements, where each strip has room for `pitch` lines."""
    return (position // strip * pitch + line) * strip + position % strip


def matrix_start(shape: Sequence[Index], indices: Sequence[Index], strip: int) -> Index:
    """In elements: where the matrix that holds this element of an NZ tensor starts."""
    batch = indices[0] * 0
    for index, size in zip(indices[:-2], shape, strict=False):
        batch = batch * size + index
    rows, columns = padded_matrix(shape[-2], shape[-1], strip)
    return batch * rows * columns


def nz_offset(shape: Sequence[Any], indices: Sequence[Index], strip: int) -> Index:
    """In elements: where that element lies."""
    pitch = padded_matrix(shape[-2], shape[-1], strip)[0]
    return matrix_start(shape, indices, strip) + in_strips(indices[-2], indices[-1], pitch, strip)
