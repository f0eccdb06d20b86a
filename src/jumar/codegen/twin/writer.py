"""Writes a twin: each statement of the function, and after it what that does to the marks."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from jumar.base.dtypes import BOOL, INT64, UINT8, UINT16
from jumar.codegen.twin.listing import Listing
from jumar.codegen.twin.marks import Mark, regrouped, steered, tainted
from jumar.codegen.twin.rules import Rules, unsigned_of
from jumar.emit import Function, Module, Pointer, Target, Value, Variable
from jumar.emit.emitter import WORD
from jumar.emit.listing import FRAME, OPENERS, Operand, Statement, element_of, is_shared_address, lanes_of
from jumar.emit.value import mangled_type
from jumar.ir.marks import ELEMENT_PLANE_BYTES, JUNK, PLANES, Tag
from jumar.ir.threads import OFFER_WORDS

_MOST_STACK_BYTES = 16 << 10
_GLOBAL = re.compile(r"@(\w+)")
_SHORTCUT = re.compile(r"; shortcut\n.*?; shortcut ends\n", re.DOTALL)


def twin_module(name: str, definitions: Mapping[str, str], target: Target) -> str:
    """A module of its own, in which the twin has the name of the function."""
    names = dict.fromkeys(_GLOBAL.findall(definitions[name]))
    return _twin_module(
        name, tuple((used, definitions[used]) for used in names if used in definitions), target
    )


@functools.lru_cache(maxsize=64)
def _twin_module(name: str, definitions: tuple[tuple[str, str], ...], target: Target) -> str:
    module = Module(target)
    module.definitions.update(definitions)
    heading, _, body = module.definitions[name].partition("{\nentry:\n")
    body = _SHORTCUT.sub("", body.removesuffix("}"))
    module.definitions[name] = heading + _TwinWriter(module, Listing(body)).write()
    return str(module)


@dataclass(frozen=True)
class _Home:
    """Of an address: how far its tags lie after its bytes, and as far again its marked bits."""

    distance: Value
    scratch: str = ""  # the stack bytes that it points into, if that is known
    is_element: bool = False  # a thread's, whose marked bits follow its tags closely


class _TwinWriter(Function):
    def __init__(self, module: Module, listing: Listing) -> None:
        super().__init__(module)
        self.listing = listing
        self.rules = Rules(self)
        self.core = Pointer(self, "%core")
        self.homes = {FRAME: _Home(Value(self, INT64, 0, "%distance"))}
        # What goes with the function's variables.
        self.tags: dict[str, Variable] = {}
        self.marked_bits: dict[str, Variable] = {}
        self.distances: dict[str, Variable] = {}

    def fresh(self, prefix: str) -> str:
        return f"{super().fresh(prefix)}.twin"

    def write(self) -> str:
        previous = ""
        for statement in self.listing.statements:
            if statement.opcode == "alloca":
                self._declare(statement)
                continue
            self.line(self._vetoed(statement) if previous == "; vetoes" else statement.line)
            previous = statement.opcode
            name = (
                ".".join(statement.detail.split(".")[:3]) if statement.opcode == "call" else statement.opcode
            )
            if name in _EFFECTS:
                _EFFECTS[name](self, statement, *statement.operands)
            elif statement.detail in OPENERS:
                distance = self.call("jumar_marks_distance", INT64, 0, self.core)
                is_element = statement.detail == "jumar_thread_access"
                self.homes[statement.result] = _Home(distance, is_element=is_element)
            elif statement.result and not statement.detail.startswith("jumar_thread"):
                self._find_home(statement)
                self.rules.apply(statement)
        return self.body_text()

    def _vetoed(self, statement: Statement) -> str:
        """See `Value.where_written`."""
        [condition] = statement.operands
        kept = self.rules.value(condition) & ~self.rules.mark(condition).is_marked
        return f"{statement.result} = freeze {kept}"

    def _declare(self, statement: Statement) -> None:
        name, listing = statement.result, self.listing
        if name in listing.scratch:
            distance = -(-listing.scratch[name] // 64) * 64
            place = f"alloca [{PLANES * distance} x i8], align 64"
            if distance > _MOST_STACK_BYTES:  # the thread's stack may have room for just the function's own
                number, size = self.index(list(listing.scratch).index(name)), self.index(PLANES * distance)
                place = self.call_text("jumar_marks_scratch", "ptr", number, size)
            self.entry.append(f"{name} = {place}")
            self.homes[name] = _Home(self.index(distance), name)
            return
        self.entry.append(statement.line)
        if name in listing.variables and name in listing.addresses:
            self.distances[name] = self.unset_variable(INT64)
        if name in listing.variables and name in listing.markable:
            lanes, dtype = lanes_of(statement.type), unsigned_of(statement.type)
            self.tags[name] = self.unset_variable(UINT8, lanes)
            if dtype and dtype is not BOOL and element_of(statement.type).startswith("i"):
                self.marked_bits[name] = self.unset_variable(dtype, lanes)

    def _find_home(self, statement: Statement) -> None:
        homes = [self.homes.get(operand.text) for operand in statement.operands]
        if is_shared_address(statement):
            self.homes[statement.result] = _Home(self.index(WORD * OFFER_WORDS))
        elif statement.result not in self.listing.addresses or not any(homes):
            return
        elif statement.opcode == "select":
            distances = (home.distance if home else self.index(0) for home in homes[1:])
            self.homes[statement.result] = _Home(self.rules.value(statement.operands[0]).select(*distances))
        else:
            self.homes[statement.result] = next(home for home in homes if home)

    def _planes(self, pointer: Operand) -> tuple[str, str]:
        """The operands that point to the tags and to the marked bits."""
        home = self.homes[pointer.text]
        onwards = self.index(ELEMENT_PLANE_BYTES) if home.is_element else home.distance
        tags = self.pointer(f"getelementptr i8, {pointer.type} {pointer.text}, {home.distance}").text
        bits = self.pointer(f"getelementptr i8, {pointer.type} {tags}, {onwards}").text
        return tags, bits

    def _by_address(self, mark: Mark, pointer: Operand, type_: str) -> Mark:
        """What a marked address reaches is marked."""
        control = self.rules.mark(pointer)
        if control.terms and self.rules.combining:
            control = tainted(control) if self.homes[pointer.text].scratch else control
        return steered(mark, control, unsigned_of(type_))

    def _load(
        self, statement: Statement, pointer: Operand, mask: Operand | None = None, rest: Operand | None = None
    ) -> None:
        name, rules = pointer.text, self.rules
        if name in self.distances:
            self.homes[statement.result] = _Home(self.distances[name].get())
        if name in self.tags:
            bits = self.marked_bits[name].get() if name in self.marked_bits else None
            rules.marks[statement.result] = Mark.new(self.tags[name].get(), bits)
        dtype, lanes = unsigned_of(statement.type), lanes_of(statement.type)
        if name not in self.homes or dtype is None:
            rules.apply(statement)
            return

        def read(plane: str) -> Value:
            if mask is None:
                return Pointer(self, plane).load(dtype, lanes)
            function = statement.detail.split(".")
            function[3] = mangled_type(dtype, lanes)
            operands = f"{pointer.type} align 1 {plane}", rules.value(mask), self.constant(dtype, 0, lanes)
            return self.call(".".join(function), dtype, lanes, *operands)

        tags, bits = map(read, self._planes(pointer))
        tag = regrouped(tags.bitcast(UINT8, max(1, lanes) * dtype.size), lanes)
        mark = Mark.new(tag, bits if element_of(statement.type).startswith("i") else None)
        if mask and rest and rest.text in rules.marks:
            chosen = rules.value(mask).select
            mark = Mark.new(chosen(tag, rules.mark(rest).tag), chosen(bits, rules.bits(rest)))
        rules.marks[statement.result] = self._by_address(mark, pointer, statement.type)

    def _store(
        self, statement: Statement, value: Operand, pointer: Operand, mask: Operand | None = None
    ) -> None:
        name, rules = pointer.text, self.rules
        if name in self.distances:
            self.distances[name].set(self.homes[value.text].distance if value.text in self.homes else 0)
        if name in self.tags:
            self.tags[name].set(rules.mark(value).tag)
        if name in self.marked_bits:
            self.marked_bits[name].set(rules.bits(value))
        dtype, lanes = unsigned_of(value.type), lanes_of(value.type)
        if name not in self.homes or dtype is None:
            return
        mark = self._by_address(rules.mark(value), pointer, value.type)
        count, bits = max(1, lanes) * dtype.size, mark.bits_as(dtype)
        tags = regrouped(mark.tag, count)
        if mark.bits is not None and dtype.size > 1:
            tags = Mark.of_bits(tags, bits.bitcast(UINT8, count)).tag
        for plane, marks in zip(self._planes(pointer), (tags.bitcast(dtype, lanes), bits), strict=True):
            if mask is None:
                Pointer(self, plane).store(marks)
            else:
                function = statement.detail.split(".")
                function[3] = mangled_type(dtype, lanes)
                self.call_void(
                    ".".join(function), marks, f"{pointer.type} align 1 {plane}", rules.value(mask)
                )
        self._smear(pointer)

    def _smear(self, pointer: Operand) -> None:
        """A store at a marked address might have gone anywhere in its scratch bytes, as in a histogram."""
        home, control = self.homes[pointer.text], self.rules.mark(pointer)
        if home.scratch and control.terms:
            tag = regrouped((tainted(control) if self.rules.combining else control).tag, 0)
            with self.when(Mark.new(tag).is_marked, rarely=True):
                self.call_void(
                    "jumar_marks_smear", Pointer(self, home.scratch), home.distance, tag.cast(INT64)
                )

    def _copy(
        self, _statement: Statement, target: Operand, source: Operand, size: Operand, _: Operand
    ) -> None:
        if target.text not in self.homes:
            return
        count = Value(self, INT64, 0, size.text)
        origins = self._planes(source) if source.text in self.homes else (None, None)
        for plane, origin in zip(self._planes(target), origins, strict=True):
            if origin:
                Pointer(self, plane).copy_from(Pointer(self, origin), count)
            else:
                Pointer(self, plane).fill(0, count)

    def _fill(self, _statement: Statement, target: Operand, byte: Operand, size: Operand, _: Operand) -> None:
        if target.text in self.homes:
            marks = self.rules.mark(byte).tag, self.rules.bits(byte)
            for plane, mark in zip(self._planes(target), marks, strict=True):
                Pointer(self, plane).fill(mark, Value(self, INT64, 0, size.text))

    def _use(self, _statement: Statement, value: Operand, use: Operand, site: Operand) -> None:
        if value.text in self.rules.marks:
            tag = regrouped(self.rules.mark(value).tag, 0)
            with self.when(tag >= Tag.STALE.value, rarely=True):
                self.call_void("jumar_marks_use", self.core, *map(" ".join, (site, use)), tag.cast(INT64))

    def _junk(self, statement: Statement, *_: Operand) -> None:
        tag = Value(self, UINT16, 0, statement.result) >> 8
        self.rules.marks[statement.result] = Mark.new(tag.cast(UINT8))

    def _offset(self, _statement: Statement, value: Operand) -> None:
        mark = self.rules.mark(value)
        self.rules.marks[value.text] = Mark.new(mark.is_marked.select(mark.tag, Tag.CONSTANT.value))

    def _begin_combining(self, _statement: Statement) -> None:
        self.rules.combining += 1

    def _end_combining(self, _statement: Statement) -> None:
        self.rules.combining -= 1


_EFFECTS: dict[str, Callable[..., None]] = {
    **dict.fromkeys(("load", "llvm.masked.load", "llvm.masked.gather"), _TwinWriter._load),
    **dict.fromkeys(("store", "llvm.masked.store", "llvm.masked.scatter"), _TwinWriter._store),
    "llvm.memmove.p0": _TwinWriter._copy,
    "llvm.memset.p0": _TwinWriter._fill,
    JUNK: _TwinWriter._junk,
    "; offset": _TwinWriter._offset,
    "; uses": _TwinWriter._use,
    "; combining": _TwinWriter._begin_combining,
    "; combined": _TwinWriter._end_combining,
}
