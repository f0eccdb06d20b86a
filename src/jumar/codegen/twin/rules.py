"""The marks of each LLVM instruction's result, apart from those that touch memory."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable

from jumar.base.dtypes import BOOL, UINT8, DataType, integer_type
from jumar.codegen.twin.marks import Mark, combined, joined, regrouped, steered, tainted
from jumar.emit import Function, Value
from jumar.emit.listing import Operand, Statement, element_of, lanes_of
from jumar.emit.value import NATIVE_FLOATS
from jumar.ir.marks import Tag

_DTYPES = {f"i{bits}": integer_type(bits) for bits in (8, 16, 32, 64)} | {"i1": BOOL}
_DTYPES |= {name: dtype for dtype, name in NATIVE_FLOATS.items()}
_UNIFORM = re.compile(r"(?:splat \(\w+ )?(-?\d+|0xH?[0-9a-f]+)\)?")
# A stale score below the first vanishes in a sum with an additive mask above the second.
_SCORE, _ADDITIVE_MASK = 2.0**32, 2.0**64


def unsigned_of(type_: str) -> DataType | None:
    """The type that holds the marked bits of a lane."""
    dtype = _DTYPES.get(element_of(type_))
    return integer_type(dtype.bits) if dtype and dtype.floating else dtype


def _literal(operand: Operand) -> int | None:
    """The number in every lane, or of a float its pattern, if the operand is such a constant."""
    match = _UNIFORM.fullmatch(operand.text)
    return int(match[1].replace("0xH", "0x"), 0) if match else None


class Rules:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.marks: dict[str, Mark] = {}  # a value that is not here depends on no memory
        self.combining = 0  # how many `Function.combining` blocks are open

    def mark(self, operand: Operand) -> Mark:
        found = self.marks.get(operand.text)
        return found or Mark.new(self.function.constant(UINT8, Tag.CONSTANT.value, lanes_of(operand.type)))

    def value(self, operand: Operand) -> Value:
        return Value(self.function, _DTYPES[element_of(operand.type)], lanes_of(operand.type), operand.text)

    def bits(self, operand: Operand) -> Value:
        return self.mark(operand).bits_as(unsigned_of(operand.type) or UINT8)

    def apply(self, statement: Statement) -> None:
        if not any(operand.text in self.marks for operand in statement.operands):
            return
        name = ".".join(statement.detail.split(".")[:2]) if statement.opcode == "call" else statement.opcode
        is_known = all(element_of(operand.type) in (*_DTYPES, "ptr") for operand in statement.operands)
        rule = _RULES.get(name) if is_known else None
        mark = (rule and rule(self, statement, *statement.operands)) or self._depends_on(*statement.operands)
        if mark.terms:
            self.marks[statement.result] = mark

    def _join(self, first: Mark, second: Mark) -> Mark:
        return (combined if self.combining else joined)(first, second)

    def _depends_on(self, *operands: Operand) -> Mark:
        lanes = max(lanes_of(operand.type) for operand in operands)
        return functools.reduce(self._join, (self.mark(operand).splat(lanes) for operand in operands)).whole

    def _has_bits(self, *operands: Operand) -> bool:
        return any(self.mark(operand).bits is not None for operand in operands)

    def _is_written(self, operand: Operand, number: int) -> Value:
        return ~self.mark(operand).is_marked & self.value(operand).eq(number)

    def _is_stale_below(self, operand: Operand, bound: float) -> Value:
        is_stale = (self.mark(operand).tag & Tag.TAINTED.value).eq(Tag.STALE.value)
        return is_stale & (self.value(operand).intrinsic("fabs") < bound)

    def _unless_hidden(
        self, mark: Mark, first: Operand, second: Operand, hides: Callable[[Operand, Operand], Value | None]
    ) -> Mark:
        """`hides(a, b)` tells where `a` decides the result whatever `b` is."""
        if self.mark(first).terms == self.mark(second).terms:
            return mark
        pairs = [(a, b) for a, b in ((first, second), (second, first)) if b.text in self.marks]
        hidden = [lanes for a, b in pairs if (lanes := hides(a, b)) is not None]
        if not hidden:
            return mark
        return Mark.new(functools.reduce(operator.or_, hidden).select(Tag.CONSTANT.value, mark.tag))

    # Moving

    def _moved(self, move: Callable[..., Value], *sources: Operand) -> Mark:
        tag = move(*(self.mark(source).tag for source in sources))
        return Mark.new(tag, move(*map(self.bits, sources)) if self._has_bits(*sources) else None)

    def shuffle(self, _statement: Statement, first: Operand, second: Operand, order: Operand) -> Mark:
        def move(a: Value, b: Value) -> Value:
            text = f"shufflevector {a}, {b}, {order.type} {order.text}"
            return self.function.define(text, a.dtype, lanes_of(order.type))

        return self._moved(move, first, second)

    def insert(self, _statement: Statement, vector: Operand, element: Operand, index: Operand) -> Mark:
        mark = self._moved(lambda a, b: a.with_lane(self.value(index), b), vector, element)
        return steered(mark, self.mark(index), unsigned_of(vector.type))

    def extract(self, _statement: Statement, vector: Operand, index: Operand) -> Mark:
        mark = self._moved(lambda a: a.lane(self.value(index)), vector)
        return steered(mark, self.mark(index), unsigned_of(vector.type))

    def select(self, _statement: Statement, condition: Operand, first: Operand, second: Operand) -> Mark:
        control, a, b = map(self.mark, (condition, first, second))
        if a.terms | b.terms <= control.terms:
            return control.splat(a.tag.lanes)
        mark = self._moved(self.value(condition).select, first, second)
        return steered(mark, control, unsigned_of(first.type))

    def bitcast(self, statement: Statement, source: Operand) -> Mark | None:
        mark, lanes, dtype = self.mark(source), lanes_of(statement.type), unsigned_of(statement.type)
        if dtype is None:
            return Mark.new(regrouped(mark.tag, lanes))
        if lanes == mark.tag.lanes:
            return mark
        tag = regrouped(mark.tag, lanes)
        if lanes > mark.tag.lanes and mark.bits is None:
            return Mark.new(tag)
        bits = self.bits(source).bitcast(dtype, lanes)
        if lanes < mark.tag.lanes:
            return Mark.new(tag, bits)
        return Mark.of_bits(tag, bits).whole if dtype is BOOL else Mark.of_bits(tag, bits)

    def resize(self, statement: Statement, source: Operand) -> Mark | None:
        mark, dtype = self.mark(source), unsigned_of(statement.type)
        is_whole = mark.bits is None and statement.opcode != "zext"
        if is_whole or dtype in (None, BOOL) or unsigned_of(source.type) is BOOL:
            return None
        bits = self.bits(source)
        bits = bits.like(f"{statement.opcode} {bits} to {statement.type}", dtype)
        return (
            Mark.of_bits(mark.tag, bits) if statement.opcode == "trunc" else Mark(mark.tag, bits, mark.terms)
        )

    def shift(self, statement: Statement, source: Operand, count: Operand) -> Mark | None:
        known = _literal(count)
        if not self._has_bits(source) and (source.text not in self.marks or (known and known % 4)):
            return None
        bits = self.bits(source)
        moved = Mark.of_bits(self.mark(source).tag, bits.like(f"{statement.opcode} {bits}, {count.text}"))
        return steered(moved, self.mark(count), bits.dtype)

    def vouch(self, _statement: Statement, source: Operand) -> Mark:
        return self.mark(Operand(source.type, ""))

    # Computing

    def bitwise(self, statement: Statement, first: Operand, second: Operand) -> Mark | None:
        """A written 0 decides an `and`, and a written 1 an `or`, bit by bit."""
        a, b = self.mark(first), self.mark(second)
        if statement.opcode == "xor" and first == second:
            return self.vouch(statement, first)
        is_flag = unsigned_of(first.type) is BOOL
        stays_whole = statement.opcode == "xor" or a.terms == b.terms or _literal(second) is not None
        if not self._has_bits(first, second) and stays_whole:
            return None
        left, right = self.bits(first), self.bits(second)
        bits = left | right
        if statement.opcode != "xor":
            x, y = (
                self.value(side) if statement.opcode == "and" else ~self.value(side)
                for side in (first, second)
            )
            bits &= (left | x) & (right | y)
        mark = Mark.of_bits(self._join(a, b).tag, bits)
        return mark.whole if is_flag else mark

    def compare(self, statement: Statement, first: Operand, second: Operand) -> Mark | None:
        """Integers that differ in a written bit are unequal."""
        if statement.detail not in ("eq", "ne") or not self._has_bits(first, second):
            return None
        open_bits = self.bits(first) | self.bits(second)
        differs = ((self.value(first) ^ self.value(second)) & ~open_bits).ne(0)
        return Mark.new(differs.select(Tag.WRITTEN.value, self._depends_on(first, second).tag))

    def subtract(self, statement: Statement, first: Operand, second: Operand) -> Mark | None:
        return self.vouch(statement, first) if first == second else None

    def multiply(self, _statement: Statement, first: Operand, second: Operand) -> Mark:
        return self._product(self._depends_on(first, second), first, second)

    def _product(self, mark: Mark, first: Operand, second: Operand) -> Mark:
        """Unwritten floats may be NaN or infinite, so a zero hides only stale ones."""

        def hides(zero: Operand, other: Operand) -> Value | None:
            if _literal(zero):
                return None
            if not self.value(zero).dtype.floating:
                return self._is_written(zero, 0) & self.mark(other).is_marked
            return self._is_written(zero, 0) & self._is_stale_below(other, math.inf)

        return self._unless_hidden(mark, first, second, hides)

    def add(self, _statement: Statement, first: Operand, second: Operand) -> Mark | None:
        def hides(mask: Operand, score: Operand) -> Value | None:
            is_mask = ~self.mark(mask).is_marked & (self.value(mask) < -_ADDITIVE_MASK)
            return is_mask & self._is_stale_below(score, _SCORE)

        is_negative = all((_literal(side) or 0) >> 63 or _literal(side) is None for side in (first, second))
        if self.combining or not is_negative or element_of(first.type) != "float":
            return None
        return self._unless_hidden(self._depends_on(first, second), first, second, hides)

    def multiply_add(self, _statement: Statement, first: Operand, second: Operand, addend: Operand) -> Mark:
        product = self._product(joined(self.mark(first), self.mark(second)), first, second)
        return self._join(product, self.mark(addend))

    def reduce(self, _statement: Statement, source: Operand) -> Mark:
        tag = self.mark(source).tag
        mark = Mark.new(tag.reduce("umax"))
        return tainted(mark, tag.eq(Tag.WRITTEN.value).reduce("or")) if self.combining else mark


# By opcode or intrinsic. Where there is no rule, or it gives None, the result depends on all its operands.
_RULES: dict[str, Callable[..., Mark | None]] = {
    "shufflevector": Rules.shuffle,
    "insertelement": Rules.insert,
    "extractelement": Rules.extract,
    "select": Rules.select,
    "bitcast": Rules.bitcast,
    "freeze": Rules.vouch,
    "icmp": Rules.compare,
    "sub": Rules.subtract,
    "fadd": Rules.add,
    "llvm.vector": Rules.reduce,
    **dict.fromkeys(("trunc", "zext", "sext"), Rules.resize),
    **dict.fromkeys(("shl", "lshr", "ashr"), Rules.shift),
    **dict.fromkeys(("and", "or", "xor"), Rules.bitwise),
    **dict.fromkeys(("mul", "fmul"), Rules.multiply),
    **dict.fromkeys(("llvm.fma", "llvm.fmuladd"), Rules.multiply_add),
}
