"""Where a core keeps its scalar program's state."""

from __future__ import annotations

import struct

from jumar.base.dtypes import INT64, DataType
from jumar.emit import Pointer, Value
from jumar.emit.emitter import WORD
from jumar.ir.expr import Array, Var
from jumar.ir.records import FrameSlot


class Frame:
    """The header, the arguments, and then variables and arrays as they are first used."""

    def __init__(self, argument_words: int) -> None:
        self.readable_slots = FrameSlot.FIRST_ARGUMENT + argument_words
        self._words = [0] * self.readable_slots
        self._starts: dict[Var | Array, int] = {}

    def offset_of(self, storage: Var | Array) -> int:
        if storage not in self._starts:
            self._starts[storage] = WORD * len(self._words)
            self._words += (isinstance(storage, Array) and storage.initial) or [0]
        return self._starts[storage]

    def read_slot(self, start: Pointer, index: Value, dtype: DataType) -> Value:
        return (start + confined(index, self.readable_slots) * WORD).load(dtype)

    def image(self) -> bytes:
        return struct.pack(f"={len(self._words)}q", *map(INT64.wrap, self._words))


def confined(index: Value, count: int) -> Value:
    """A negative index is a huge one without its sign, so one comparison covers both ends."""
    if index.constant is not None and 0 <= index.constant < count:
        return index
    return index.bits().min(max(count - 1, 0)).bitcast(index.dtype)
