"""An op's operands as its body sees them. `operand` is each one's index in the site."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jumar.base.dtypes import DataType
from jumar.base.enums import Layout, Space
from jumar.emit.pointer import Pointer
from jumar.emit.value import Number, Value
from jumar.ir.program import Subprogram
from jumar.ir.values import TileType


@dataclass(frozen=True, eq=False)
class TileRef:
    """`rows` and `columns` are the valid shape. `dataclasses.replace` gives another view of the bytes."""

    type: TileType
    address: Value
    rows: Value
    columns: Value
    operand: int

    @property
    def dtype(self) -> DataType:
        return self.type.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return self.type.shape

    @property
    def space(self) -> Space:
        return self.type.space


@dataclass(frozen=True, eq=False)
class PtrRef:
    dtype: DataType
    buffer: Value
    address: Value
    operand: int
    mark_written: Callable[[], None] = field(repr=False)

    space = Space.GM


@dataclass(frozen=True, eq=False)
class TensorRef(PtrRef):
    """Sizes and strides count elements. Static ones have their `constant`."""

    layout: Layout
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class SubprogramRef:
    """`emit()` writes the statements at the current place or, if threads run them, as `ThreadCode`."""

    subprogram: Subprogram
    emit: Callable[[], Any]


@dataclass(frozen=True, eq=False)
class ThreadCode:
    """What native/abi/threads.h takes to start a block of threads."""

    program: Pointer
    shared: Pointer
    frame_slots: int


@dataclass(frozen=True, eq=False)
class Region:
    """`run` bytes at `start`, counted from the operand's address, repeated by each (count, byte stride)."""

    start: Number
    run: Number
    repeats: tuple[tuple[Number, Number], ...] = ()


@dataclass(frozen=True, eq=False)
class Window:
    """Where a declared region's start is. Step through it by these strides, not by the declared ones."""

    pointer: Pointer
    strides: tuple[Value, ...]


MemoryRef = TileRef | PtrRef
