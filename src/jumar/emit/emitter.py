"""A function that runs on the machine: it declares its regions, and reports what it finds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jumar.base.dtypes import INT32, INT64
from jumar.base.enums import Space
from jumar.emit import tiles
from jumar.emit.function import Function, Module
from jumar.emit.operands import MemoryRef, PtrRef, Region, TileRef, Window
from jumar.emit.pointer import Pointer
from jumar.emit.value import Number, Value
from jumar.ir.expr import Mode
from jumar.ir.marks import Use
from jumar.ir.records import REGION_RANK, Access, CopyFlag, RegionFlag
from jumar.ir.sites import Diagnostic, Hook, Tables

WORD = 8
_FLAGS_WORD, _REGION_HEAD = 3, 9
_REGION_WORDS = _REGION_HEAD + 2 * REGION_RANK


class Emitter(Function):
    """What an op's body is given. native/abi/instructions.h tells what the machine does with each call."""

    def __init__(
        self, module: Module, tables: Tables, *, checks: bool, mode: Callable[[Mode], Value]
    ) -> None:
        super().__init__(module)
        self.tables = tables
        self.checks = checks  # False under `--check off`
        self.mode = mode  # a mode register as it was at issue; a constant if the kernel never sets it
        self.core = Pointer(self, "%core")
        self.site = Value(self, INT64, 0, "%site")  # a constant in inline code
        self.issued_site = 0  # that of the instruction, which differs between the callers of a function
        self.notes: dict[Any, Any] = {}  # what the inline bodies of one function share
        self.reported: dict[int, Diagnostic] = {}  # by their numbers in the tables
        self.observers: list[Callable[[MemoryRef, Access, Region, Window], None]] = []  # of every `access`
        self._record = self.scratch(WORD * (_REGION_WORDS + 1))  # whole vectors

    def read(self, tile: TileRef, region: Region | None = None) -> Pointer:
        """Declares a read of the region, by default the valid shape, and gives the start of the tile."""
        return self.open(tile, Access.READ, region)

    def write(self, tile: TileRef, region: Region | None = None) -> Pointer:
        return self.open(tile, Access.WRITE, region)

    def update(self, tile: TileRef, region: Region | None = None) -> Pointer:
        return self.open(tile, Access.UPDATE, region)

    def open(self, tile: TileRef, access: Access, region: Region | None = None, **options: Any) -> Pointer:
        region = region or tiles.footprint(tile)
        return self.access(tile, access, region, **options).pointer + -self.index(region.start)

    def access(
        self,
        memory: MemoryRef,
        access: Access,
        region: Region,
        *,
        flags: Number = RegionFlag.NONE,
        vector_core: Number = -1,
        anywhere: Value | None = None,
    ) -> Window:
        """Declares a region. Touch no byte outside it. `vector_core` picks another core's UB.

        Where `anywhere` holds, a tile's bytes may be found elsewhere, and with other strides.
        """
        if anywhere is not None:
            flags = anywhere.select(int(CopyFlag.ANYWHERE), 0) | flags
        self._describe(memory, access, region, flags, vector_core, self.site)
        pointer = self.pointer(self.call_text("jumar_access", "ptr", self.core, self._record))
        with self.when(pointer.address.eq(0), rarely=True):
            self.leave()
        if isinstance(memory, TileRef) and anywhere is None:
            strides = tuple(self.index(stride) for _, stride in region.repeats)
        else:
            first = self._record + WORD * (_REGION_HEAD + REGION_RANK)
            strides = tuple((first + WORD * i).load(INT64) for i in range(len(region.repeats)))
        window = Window(pointer, strides)
        for observer in self.observers:
            observer(memory, access, region, window)
        return window

    def answered(self, flag: CopyFlag) -> Value:
        """Whether the machine has set the flag on the region that was declared just now."""
        return ((self._record + WORD * _FLAGS_WORD).load(INT64) & int(flag)).ne(0)

    def touched(
        self,
        memory: MemoryRef,
        access: Access,
        region: Region,
        *,
        flags: RegionFlag = RegionFlag.NONE,
        vector_core: Number = -1,
        site: Number | None = None,
    ) -> None:
        """Declares a region that the code has confined itself."""
        self._describe(memory, access, region, flags, vector_core, self.site if site is None else site)
        self.call_void("jumar_touched", self.core, self._record)

    def memory(self, space: Space) -> Pointer:
        """The start of an on-chip memory, for code that confines each access itself."""
        return self.pointer(self.call_text("jumar_memory", "ptr", self.core, self.index(int(space))))

    def buffer_bounds(self, memory: PtrRef) -> tuple[Value, Value]:
        """The first and the one-past-last host address that the operand may reach."""
        self.call_void("jumar_buffer_bounds", self.core, memory.buffer, self._record)
        return self._record.load(INT64), (self._record + WORD).load(INT64)

    def report(self, diagnostic: Diagnostic, *values: Number, site: Number | None = None) -> None:
        if self.checks or not diagnostic.is_check:
            number = self.tables.diagnostics.number(diagnostic)
            self.reported[number] = diagnostic
            self._call_with_words("jumar_report", number, values, site)

    def report_if(self, condition: Value, diagnostic: Diagnostic, *values: Number) -> None:
        if condition.constant != 0:
            with self.when(condition, rarely=True):
                self.report(diagnostic, *values)

    def use(self, value: Value, use: Use, site: int | None = None) -> None:
        """It is an error if unwritten data is in this value. Only the function's twin heeds this."""
        site = self.site.constant if site is None else site
        if self.checks and value.constant is None:
            self.line(
                f"; uses {value}, i64 {use.value}, i64 {0 if site is None else site - self.issued_site}"
            )

    def hook(self, hook: Hook, *values: Number) -> Pointer:
        """Calls a Python function at run time. Gives the words, which it may have changed."""
        return self._call_with_words("jumar_hook", self.tables.hooks.number(hook), values, None)

    def stopping(self) -> Value:
        return self.call("jumar_stopping", INT32, 0, self.core).ne(0)

    def leave(self, cycles: Number = 0) -> None:
        """Returns from the instruction's function."""
        self.end_block(f"ret {self.index(cycles)}")

    def store_words(self, place: Pointer, words: Sequence[Number]) -> None:
        for position, word in enumerate(words):
            (place + WORD * position).store(self.index(word).to_word())

    def _call_with_words(
        self, name: str, number: int, words: Sequence[Number], site: Number | None
    ) -> Pointer:
        place = self._record if len(words) <= _REGION_WORDS else self.scratch(WORD * len(words))
        self.store_words(place, words)
        where = self.site if site is None else self.index(site)
        self.call_void(name, self.core, where, self.index(number), place, self.index(len(words)))
        return place

    def _describe(
        self,
        memory: MemoryRef,
        access: Access,
        region: Region,
        flags: Number,
        vector_core: Number,
        site: Number,
    ) -> None:
        owner = vector_core
        if isinstance(memory, PtrRef):
            owner = memory.buffer
            if access is not Access.READ:
                memory.mark_written()
        flags = flags if isinstance(flags, Value) else self.index(int(flags))
        repeats = [*region.repeats, *[(1, 0)] * (REGION_RANK - len(region.repeats))]
        head = [int(memory.space), owner, int(access), flags, site, memory.operand, memory.dtype.size]
        shape = [memory.address + region.start, region.run]
        words = [*head, *shape, *(n for n, _ in repeats), *(s for _, s in repeats)]
        known = [word.constant if isinstance(word, Value) else word for word in words]
        self._record.store(self.vector(INT64, [*(number or 0 for number in known), 0]))
        for position, word in enumerate(words):
            if known[position] is None:
                (self._record + WORD * position).store(self.index(word).to_word())
