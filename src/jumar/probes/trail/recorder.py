"""Makes each function of a kernel log what a reader of its text cannot know.

The text is cut into segments, which run from start to end with no other function of ours in between. Each
pass through a segment appends to three logs: itself, the range of each store, and its lines' fields.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto

import numpy as np

from jumar.base.dtypes import BOOL, INT32, INT64, UINT64
from jumar.emit import Module, Pointer, Target, Value
from jumar.emit.emitter import WORD
from jumar.emit.function import Function
from jumar.emit.listing import (
    KEEP_ADDRESS,
    OPENERS,
    Operand,
    Statement,
    element_of,
    is_shared_address,
    lanes_of,
    parse,
    reached,
    variables_of,
)

# Positions are the low halves of the logs' cursors.
PASS = np.dtype([("segment", "u4"), ("stores", "u4"), ("fields", "u4")])
STORE = np.dtype([("address", "u8"), ("size", "u4"), ("owner", "u4")])

ISSUE, NOTE = "jumar_issue", "; note"
_RUN_OTHERS = (ISSUE, "jumar_threads_run")
_FLOAT_BITS = {"half": 16, "float": 32, "double": 64, "ptr": 64}
_BRANCH = re.compile(r"br i1 (%\S+), label %then\w+, label %(\w+)")
_BODY = "{\nentry:\n"


class Log(IntEnum):
    """`jumar_trail` has the cursor of each, and then where each must stop."""

    PASSES = 0
    STORES = 1
    FIELDS = 2


class Field(Enum):
    """A note's fields are numbered instead."""

    SOURCE = auto()  # the address of a load, or of each of its lanes
    TARGET = auto()
    MASK = auto()
    VALUE = auto()  # only where it may be an element of the user's
    CHOICE = auto()  # a condition, a lane's number or a shift's count
    SIZE = auto()
    COPY = auto()  # where in the log the bytes of a memmove are


def width_of(type_: str) -> int:
    """The bits of one lane."""
    element = element_of(type_)
    return _FLOAT_BITS.get(element) or int(element[1:])


def bits_of(type_: str) -> int:
    return width_of(type_) * max(lanes_of(type_), 1)


@dataclass(eq=False)
class Routine:
    """One LLVM function."""

    variables: set[str]
    exposed: set[str]  # the pointers that may lead to a tile, a tensor or a warp's offers
    definitions: dict[str, Line] = field(default_factory=dict)
    assignments: dict[str, list[Line]] = field(default_factory=dict)  # by variable
    entry: Line = field(init=False)  # its fields are the parameters


@dataclass(eq=False)
class Segment:
    number: int
    routine: Routine
    size: int = 0  # of its fields
    stores: list[Line] = field(default_factory=list)
    length: int = 0


@dataclass(eq=False)
class Line:
    statement: Statement
    segment: Segment
    index: int
    guards: tuple[str, ...]  # the conditions of the branches that it stands in
    fields: dict[Field | int | str, tuple[int, int]] = field(default_factory=dict)  # offset and bits
    # Of an access to memory:
    source: Operand | None = None
    target: Operand | None = None
    stored: Operand | None = None
    mask: Operand | None = None


@dataclass(eq=False)
class Code:
    """The segments of one kernel."""

    segments: list[Segment] = field(default_factory=list)
    notes: list[tuple[int, Line]] = field(default_factory=list)  # by the note's number
    issues: list[Line] = field(default_factory=list)

    def rewrite(self, definitions: dict[str, str]) -> None:
        module = Module(Target("", "", ""))
        for name, text in definitions.items():
            heading, found, body = text.partition(_BODY)
            if found:
                definitions[name] = heading + _Rewriter(module, self, heading, body[:-1]).body_text()
        definitions.update(module.definitions)


def position(function: Function) -> Value:
    """The cursor of the passes, which is just after the current one."""
    return function.pointer(function.call_text("jumar_trail", "ptr")).load(INT64)


class _Rewriter(Function):
    def __init__(self, module: Module, code: Code, heading: str, body: str) -> None:
        super().__init__(module)
        self.code = code
        statements = [parse(line) for line in body.splitlines()]
        opened = (each.result for each in statements if each.detail in OPENERS or is_shared_address(each))
        self.routine = Routine(variables_of(statements), reached(statements, opened, KEEP_ADDRESS))
        self.cursors = self.pointer(self.call_text("jumar_trail", "ptr"))
        self.segment: Segment | None = None
        self.guards: list[tuple[str, str]] = []  # each condition, and the label at which it ends
        self.routine.entry = entry = self._add(Statement(""))
        for parameter in re.findall(r"ptr (?:noalias )?(%\w+)", heading):
            self._keep(entry, parameter, Operand("ptr", parameter))
        for statement in statements:
            self._write(statement)

    def fresh(self, prefix: str) -> str:
        return f"{super().fresh(prefix)}.trail"

    def _write(self, statement: Statement) -> None:
        if statement.opcode == "alloca":
            return self.entry.append(statement.line)
        if statement.opcode in ("", "br", "ret", "switch"):
            self._end_segment()
            self._follow_branches(statement.line)
        elif statement.opcode == NOTE:
            self._end_segment()
            line = self._add(statement)
            self.code.notes.append((int(statement.operands[0].text), line))
            for number, operand in enumerate(statement.operands[1:]):
                self._keep(line, number, operand)
            return None
        elif not statement.opcode.startswith(";"):
            return self._write_computing(self._add(statement))
        return self.line(statement.line)

    def _follow_branches(self, text: str) -> None:
        """A branch that is seldom taken only picks a slower way to the same values."""
        if branch := _BRANCH.fullmatch(text):
            self.guards.append((branch[1], branch[2]))
        elif self.guards and text == f"{self.guards[-1][1]}:":
            condition, label = self.guards.pop()
            if label.startswith("else"):  # the other side ends where this one has jumped to
                self.guards.append((condition, self.lines[-1].removeprefix("br label %")))

    def _write_computing(self, line: Line) -> None:
        statement, routine = line.statement, self.routine
        name, operands = statement.detail.removeprefix("llvm.") or statement.opcode, statement.operands
        if statement.result:
            routine.definitions[statement.result] = line
        if name == "store" and operands[1].text in routine.variables:
            routine.assignments.setdefault(operands[1].text, []).append(line)
        elif name == "store" or name.startswith(("masked.store", "masked.scatter")):
            line.stored, line.target, line.mask = *operands[:2], operands[2] if operands[2:] else None
        elif name.startswith("memset"):
            line.target, line.stored = operands[:2]
        elif name.startswith("memmove"):
            line.target, line.source = operands[:2]
            if line.target.text in routine.exposed or line.source.text in routine.exposed:
                self._copy(line, Pointer(self, line.source.text), self._value(operands[2]))
        elif statement.source and statement.source.text not in routine.variables:
            line.source, line.mask = statement.source, operands[1] if operands[1:] else None
        elif name == "select":
            self._keep(line, Field.CHOICE, operands[0])
        elif name in ("insertelement", "extractelement", "shl", "lshr", "ashr") and "%" in operands[-1].text:
            self._keep(line, Field.CHOICE, operands[-1])
        elif name == ISSUE:
            self._keep(line, Field.TARGET, operands[1])
            self.code.issues.append(line)
        self.line(statement.line)
        self._keep_access(line)
        if name in _RUN_OTHERS:
            self._end_segment()

    def _keep_access(self, line: Line) -> None:
        statement, pointer = line.statement, line.target or line.source
        kept = {Field.SOURCE: line.source, Field.TARGET: line.target, Field.MASK: line.mask}
        if statement.detail.startswith("llvm.mem"):
            kept[Field.SIZE] = statement.operands[2]
        if pointer and pointer.text in self.routine.exposed:
            kept[Field.VALUE] = line.stored or (
                Operand(statement.type, statement.result) if statement.result else None
            )
        for key, operand in kept.items():
            if operand:
                self._keep(line, key, operand)
        if line.target:
            low, size = self._range(line, line.target)
            place = self.stores + STORE.itemsize * len(line.segment.stores)
            place.store(low)
            (place + WORD).store(size.min(INT32.bounds[1]).cast(INT32))
            (place + WORD + INT32.size).store(self.owner)
            line.segment.stores.append(line)

    def _range(self, line: Line, target: Operand) -> tuple[Value, Value]:
        lanes = lanes_of(target.type)
        addresses = self.define(
            f"ptrtoint {' '.join(target)} to {f'<{lanes} x i64>' if lanes else 'i64'}", UINT64, lanes
        )
        if Field.SIZE in line.fields or not line.stored:
            return addresses, self._value(line.statement.operands[2])
        if not (lanes and line.mask):
            return addresses, self.index(-(-bits_of(line.stored.type) // 8))
        mask = Value(self, BOOL, lanes, line.mask.text)
        low, high = mask.select(addresses, -1).reduce("umin"), mask.select(addresses, 0).reduce("umax")
        return low, high - low + width_of(line.stored.type) // 8

    def _value(self, operand: Operand) -> Value:
        return Value(self, INT64, 0, operand.text)

    def _copy(self, line: Line, source: Pointer, size: Value) -> None:
        start, end = self._take(Log.FIELDS, size)
        self.pointer_at(start).copy_from(source, end - start)
        self._keep(line, Field.COPY, Operand("i64", start.text))

    def _keep(self, line: Line, key: Field | int | str, operand: Operand) -> None:
        segment, bits = line.segment, bits_of(operand.type)
        line.fields[key] = segment.size, bits
        self.line(f"store {' '.join(operand)}, {self.fields + segment.size}, align 1")
        segment.size += -(-bits // 8)

    def _add(self, statement: Statement) -> Line:
        if self.segment is None:
            self.segment = Segment(len(self.code.segments), self.routine)
            self.code.segments.append(self.segment)
            self._begin_pass(self.segment)
        self.segment.length += 1
        return Line(statement, self.segment, self.segment.length, tuple(each for each, _ in self.guards))

    def _begin_pass(self, segment: Segment) -> None:
        """The sizes are not known yet, so `_end_segment` defines them here."""
        self.sizes = [Value(self, INT64, 0, self.fresh("%size")) for _ in range(2)]
        self.sizes_at = len(self.lines)
        own, _ = self._take(Log.PASSES, self.index(PASS.itemsize))
        stores, fields = (
            self._take(log, size)[0] for log, size in zip((Log.STORES, Log.FIELDS), self.sizes, strict=True)
        )
        self.owner, self.stores, self.fields = (
            own.cast(INT32),
            self.pointer_at(stores),
            self.pointer_at(fields),
        )
        for number, word in enumerate((self.index(segment.number), stores, fields)):
            (self.pointer_at(own) + INT32.size * number).store(word.cast(INT32))

    def _end_segment(self) -> None:
        if self.segment:
            sizes = STORE.itemsize * len(self.segment.stores), self.segment.size
            pairs = zip(self.sizes, sizes, strict=True)
            self.lines[self.sizes_at : self.sizes_at] = [
                f"{name.text} = add i64 0, {size}" for name, size in pairs
            ]
        self.segment = None

    def _take(self, log: Log, size: Value) -> tuple[Value, Value]:
        """A full log stays where it is. There is room behind it for any one pass."""
        cursor = self.cursors + WORD * log
        start = cursor.load(INT64)
        end = (start + size).intrinsic("smin", (cursor + WORD * len(Log)).load(INT64))
        cursor.store(end)
        return start, end
