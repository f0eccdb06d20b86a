"""What `dump_data` prints. It needs NumPy, which is slow to import, so it is loaded on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar.base.dtypes import DataType
from jumar.base.enums import Layout
from jumar.base.errors import InvalidShape
from jumar.ir.sites import HookCall
from jumar.ir.values import TileType
from jumar.ops.debug.arrays import Place, gather, tensor_offsets, tile_offsets

_MAX_ELEMENTS = 1 << 24
_TENSOR_RANK = 5  # a tensor's heading shows this many dimensions


@dataclass(frozen=True)
class TileDump:
    title: str
    type: TileType

    def __call__(self, call: HookCall) -> None:
        address, low, high, rows, columns, strip_lines, *window = call.values
        tile, (height, width) = self.type, self.type.shape
        offsets = tile_offsets(tile, strip_lines, *_indices(tile.shape, window[:2], window[2:]))
        facts = f"shape=[{height},{width}], valid=[{rows},{columns}], Layout: {tile.layout.name}"
        lines = [f"{self.title}=== [dump_tile] dtype: {tile.dtype.array_name}, {facts} ==="]
        print(*lines, *map(_row, _gather(offsets, tile.dtype, address, low, high)), sep="\n", flush=True)


@dataclass(frozen=True)
class TensorDump:
    title: str
    dtype: DataType
    layout: Layout

    def __call__(self, call: HookCall) -> None:
        address, low, high, *words = call.values
        shape, strides, starts, sizes = np.reshape(words, (4, -1)).tolist()
        offsets = tensor_offsets(self.dtype, self.layout, shape, strides, _indices(shape, starts, sizes))
        values = _gather(offsets, self.dtype, address, low, high)
        values = values.reshape((1,) * (_TENSOR_RANK - values.ndim) + values.shape)
        facts = f"Layout: {self.layout.name}, shape=[{','.join(map(str, values.shape))}]"
        lines = [f"{self.title}=== [dump_tensor] dtype: {self.dtype.array_name}, {facts} ==="]
        for batch in np.ndindex(values.shape[:-2]) if values.size else ():
            lines += [f"  Batch {list(batch)}:", *map(_row, values[batch])]
        print(*lines, sep="\n", flush=True)


def _indices(shape: Sequence[int], starts: Sequence[int], sizes: Sequence[int]) -> Sequence[Any]:
    """One broadcastable array per dimension, for the part of the window that is inside the shape."""
    axes = [range(max(0, a), min(full, a + n)) for full, a, n in zip(shape, starts, sizes, strict=True)]
    if math.prod(max(1, len(axis)) for axis in axes) > _MAX_ELEMENTS:
        raise InvalidShape(
            f"dump_data prints at most {_MAX_ELEMENTS:,} elements", hint="pass offsets and shapes"
        )
    return np.ix_(*(np.arange(axis.start, axis.stop) for axis in axes))


def _gather(offsets: object, dtype: DataType, address: int, low: int, high: int) -> Any:
    shown = DataType.UINT8 if dtype is DataType.HF8 else dtype
    values = gather(offsets, shown, Place(address, low, high))
    return values.astype(np.float32) if shown.floating else values


def _row(values: Any) -> str:
    return " ".join(f"{value:f}" if isinstance(value, float) else f"{value:d}" for value in values.tolist())
