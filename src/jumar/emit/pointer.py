"""Host addresses in generated code."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from jumar.base.dtypes import BOOL, INT64, UINT8, DataType
from jumar.emit.value import Number, Value, llvm_type, mangled_type

if TYPE_CHECKING:
    from jumar.emit.function import Function


@dataclass(eq=False, slots=True)
class Pointer:
    """Offsets count bytes, and nothing has to be aligned. A mask that is None or all true costs nothing."""

    function: Function
    text: str

    def __str__(self) -> str:
        return f"ptr {self.text}"

    def __add__(self, offset: Number) -> Pointer:
        if (offset.constant if isinstance(offset, Value) else offset) == 0:
            return self
        distance = offset if isinstance(offset, Value) else f"i64 {offset:d}"
        return self.function.pointer(f"getelementptr i8, ptr {self.text}, {distance}")

    @property
    def address(self) -> Value:
        return self.function.define(f"ptrtoint {self} to i64", INT64)

    def load(self, dtype: DataType, lanes: int = 0, mask: Value | None = None, other: Number = 0) -> Value:
        """Lanes that are masked off are not read, and hold `other`."""
        if dtype is BOOL:
            return self.load(UINT8, lanes, mask, 0).ne(0)
        function = self.function
        if mask is None or mask.constant:
            return function.define(f"load {llvm_type(dtype, lanes)}, {self}, align 1", dtype, lanes)
        rest = other.splat(lanes) if isinstance(other, Value) else function.constant(dtype, other, lanes)
        name = f"llvm.masked.load.{mangled_type(dtype, lanes)}.p0"
        return function.call(name, dtype, lanes, f"ptr align 1 {self.text}", mask, rest)

    def store(self, value: Value, mask: Value | None = None) -> None:
        if value.dtype is BOOL:
            value = value.cast(UINT8)
        if mask is None or mask.constant:
            self.function.line(f"store {value}, {self}, align 1")
        else:
            name = f"llvm.masked.store.{mangled_type(value.dtype, value.lanes)}.p0"
            self.function.call_void(name, value, f"ptr align 1 {self.text}", mask)

    def gather(self, dtype: DataType, offsets: Value, mask: Value | None = None) -> Value:
        """One element per byte offset (INT32 or INT64). Lanes that are masked off hold 0."""
        function, lanes = self.function, offsets.lanes
        name = f"llvm.masked.gather.{mangled_type(dtype, lanes)}.v{lanes}p0"
        zeros = function.constant(dtype, 0, lanes)
        return function.call(name, dtype, lanes, self._spread(offsets), self._mask(mask, lanes), zeros)

    def scatter(self, value: Value, offsets: Value, mask: Value | None = None) -> None:
        """Where offsets repeat, the last lane wins."""
        name = f"llvm.masked.scatter.{mangled_type(value.dtype, value.lanes)}.v{value.lanes}p0"
        self.function.call_void(name, value, self._spread(offsets), self._mask(mask, value.lanes))

    def copy_from(self, source: Pointer, size: Number) -> None:
        """The ranges may overlap. The size must not be negative."""
        self.function.call_void("llvm.memmove.p0.p0.i64", self, source, self.function.index(size), "i1 0")

    def fill(self, byte: Number, size: Number) -> None:
        value = byte if isinstance(byte, Value) else self.function.constant(UINT8, byte)
        self.function.call_void("llvm.memset.p0.i64", self, value, self.function.index(size), "i1 0")

    def _spread(self, offsets: Value) -> str:
        pointers = self.function.pointer(f"getelementptr i8, {self}, {offsets}")
        return f"<{offsets.lanes} x ptr> align 1 {pointers.text}"

    def _mask(self, mask: Value | None, lanes: int) -> Value:
        return self.function.constant(BOOL, 1, lanes) if mask is None else mask
