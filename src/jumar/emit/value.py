"""Scalars and vectors in SSA form.

FP16, FP32 and FP64 are LLVM floats. The other float types are held as their bit patterns, and 4-bit
types as one element per byte; `jumar.emit.convert` turns them into numbers.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Union

from jumar.base.dtypes import BOOL, FP16, FP32, FP64, INT32, DataType, integer_type
from jumar.base.errors import CodegenInner

if TYPE_CHECKING:
    from jumar.emit.function import Function

NATIVE_FLOATS = {FP16: "half", FP32: "float", FP64: "double"}
_ELEMENTS = {dtype: f"i{8 * dtype.size}" for dtype in DataType} | NATIVE_FLOATS | {BOOL: "i1"}

Number = Union["Value", int, float]  # noqa: UP007


def llvm_type(dtype: DataType, lanes: int = 0) -> str:
    return f"<{lanes} x {_ELEMENTS[dtype]}>" if lanes else _ELEMENTS[dtype]


def mangled_type(dtype: DataType, lanes: int = 0) -> str:
    """The type as it stands in the name of an intrinsic."""
    element = f"f{dtype.bits}" if dtype in NATIVE_FLOATS else _ELEMENTS[dtype]
    return f"v{lanes}{element}" if lanes else element


def _binary(
    fold: Callable[[Any, Any], Any], integer: str, floating: str = "", *, identity: int | None = None
) -> tuple[Callable[[Value, Number], Value], Callable[[Value, Number], Value]]:
    def forward(self: Value, other: Number) -> Value:
        left, right = self.paired(other)
        if left.dtype in NATIVE_FLOATS and floating:
            return left.like(f"{floating} {left}, {right.text}")
        if left.dtype.floating or not integer:
            raise CodegenInner(f"{fold.__name__} is not defined on {left.dtype} values")
        if left.constant is not None and right.constant is not None:
            return left.of(fold(left.constant, right.constant))
        if right.constant is not None:
            neutral = left.dtype.wrap(-1) if fold is operator.and_ else identity
            if right.constant == neutral:
                return left
            if right.constant == 0 and fold in (operator.mul, operator.and_):
                return right
        elif left.constant is not None and fold is not operator.sub:
            return forward(right, left)
        return left.like(f"{integer} {left}, {right.text}")

    return forward, lambda self, other: forward(self.of(other), self)


def _comparison(
    fold: Callable[[Any, Any], bool], name: str, floating: str
) -> Callable[[Value, Number], Value]:
    def compare(self: Value, other: Number) -> Value:
        left, right = self.paired(other)
        if left.dtype in NATIVE_FLOATS:
            return left.like(f"fcmp {floating} {left}, {right.text}", BOOL)
        if left.constant is not None and right.constant is not None:
            return left.function.constant(BOOL, fold(left.constant, right.constant), left.lanes)
        sign = "" if name in ("eq", "ne") else "s" if left.dtype.signed else "u"
        return left.like(f"icmp {sign}{name} {left}, {right.text}", BOOL)

    return compare


class Value:
    """Operators take values of one dtype or Python numbers, and spread a scalar over a vector.

    Integers wrap, `//` and `%` round down as Python's do, and none of them traps. `==` is not
    overloaded: use `eq` and `ne`. `str` gives the typed LLVM operand.
    """

    __slots__ = ("constant", "dtype", "function", "lanes", "text")

    def __init__(
        self, function: Function, dtype: DataType, lanes: int, text: str, constant: int | float | None = None
    ) -> None:
        self.function = function
        self.dtype = dtype
        self.lanes = lanes  # 0 for a scalar
        self.text = text
        self.constant: Any = constant  # the value of every lane, when it is known

    @property
    def type(self) -> str:
        return llvm_type(self.dtype, self.lanes)

    def __str__(self) -> str:
        return f"{llvm_type(self.dtype, self.lanes)} {self.text}"

    def __bool__(self) -> bool:
        raise CodegenInner("a generated value has no truth value: use `when` or `select`")

    def like(self, instruction: str, dtype: DataType | None = None) -> Value:
        """The result of an LLVM instruction, with this value's lanes."""
        return self.function.define(instruction, dtype or self.dtype, self.lanes)

    def of(self, number: Number) -> Value:
        """A Python number in this value's type and lanes."""
        if isinstance(number, Value):
            return number
        return self.function.constant(self.dtype, number, self.lanes)

    def paired(self, other: Number) -> tuple[Value, Value]:
        other = self.of(other)
        if other.dtype is not self.dtype or (self.lanes and other.lanes and self.lanes != other.lanes):
            raise CodegenInner(f"cannot combine {self.dtype} x{self.lanes} with {other.dtype} x{other.lanes}")
        if self.lanes == other.lanes:
            return self, other
        return self.splat(other.lanes), other.splat(self.lanes)

    __add__, __radd__ = _binary(operator.add, "add", "fadd", identity=0)
    __sub__, __rsub__ = _binary(operator.sub, "sub", "fsub", identity=0)
    __mul__, __rmul__ = _binary(operator.mul, "mul", "fmul", identity=1)
    __truediv__, __rtruediv__ = _binary(operator.truediv, "", "fdiv")
    __and__, __rand__ = _binary(operator.and_, "and")
    __or__, __ror__ = _binary(operator.or_, "or", identity=0)
    __xor__, __rxor__ = _binary(operator.xor, "xor", identity=0)
    __lt__, __le__ = _comparison(operator.lt, "lt", "olt"), _comparison(operator.le, "le", "ole")
    __gt__, __ge__ = _comparison(operator.gt, "gt", "ogt"), _comparison(operator.ge, "ge", "oge")
    eq, ne = _comparison(operator.eq, "eq", "oeq"), _comparison(operator.ne, "ne", "une")

    def __neg__(self) -> Value:
        return self.like(f"fneg {self}") if self.dtype in NATIVE_FLOATS else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __lshift__(self, count: Number) -> Value:
        return self._shift(count, "shl", operator.lshift)

    def __rshift__(self, count: Number) -> Value:
        return self._shift(count, "ashr" if self.dtype.signed else "lshr", operator.rshift)

    def _shift(self, count: Number, opcode: str, fold: Callable[[int, int], int]) -> Value:
        """The count is taken modulo the width, because LLVM leaves a larger one undefined."""
        value, count = self.paired(self.of(count) & (8 * self.dtype.size - 1))
        if value.constant is not None and count.constant is not None:
            return value.of(fold(value.constant, count.constant))
        return value if count.constant == 0 else value.like(f"{opcode} {value}, {count.text}")

    def truncated_divmod(self, divisor: Number) -> tuple[Value, Value]:
        """C's quotient and remainder. Dividing by zero gives 0 and the dividend."""
        value, divisor = self.paired(divisor)
        zero = divisor.eq(0)
        negates = divisor.eq(-1) if value.dtype.signed else zero & 0
        safe = (zero | negates).select(1, divisor)
        quotient = value.like(f"{'sdiv' if value.dtype.signed else 'udiv'} {value}, {safe.text}")
        if negates.constant != 0:
            quotient = negates.select(-value, quotient)
        quotient = zero.select(0, quotient)
        return quotient, value - quotient * divisor

    def __floordiv__(self, divisor: Number) -> Value:
        value, divisor = self.paired(divisor)
        known = divisor.constant
        if known and value.constant is not None:
            return value.of(value.constant // known)
        if known and known > 0 and known & (known - 1) == 0:
            return value >> (known.bit_length() - 1)
        quotient, remainder = value.truncated_divmod(divisor)
        if not value.dtype.signed:
            return quotient
        return quotient - (remainder.ne(0) & divisor.ne(0) & ((remainder ^ divisor) < 0)).cast(value.dtype)

    def __mod__(self, divisor: Number) -> Value:
        value, divisor = self.paired(divisor)
        known = divisor.constant
        if known and known > 0 and known & (known - 1) == 0:
            return value & (known - 1)
        return value - value // divisor * divisor

    def __rfloordiv__(self, dividend: Number) -> Value:
        return self.of(dividend) // self

    def ceildiv(self, divisor: int) -> Value:
        return (self + (divisor - 1)) // divisor

    def min(self, other: Number) -> Value:
        """For floats, `other` when either is NaN."""
        return (self < other).select(self, other)

    def max(self, other: Number) -> Value:
        return (self > other).select(self, other)

    def clamp(self, low: Number, high: Number) -> Value:
        return self.min(high).max(low)

    def select(self, if_true: Number, if_false: Number) -> Value:
        """Chooses by this BOOL value. Two Python numbers are taken as INT64."""
        if isinstance(if_true, Value):
            first, second = if_true.paired(if_false)
        else:
            second, first = self.function.index(if_false).paired(if_true)
        first, second = first.splat(self.lanes), second.splat(self.lanes)
        if self.constant is not None:
            return first if self.constant else second
        return first.like(f"select {self}, {first}, {second}")

    def cast(self, dtype: DataType) -> Value:
        """C's conversion between BOOL, integers and native floats, but a float saturates to an integer."""
        source = self.dtype
        if dtype is source:
            return self
        if dtype is BOOL:
            return self.ne(0)
        if any(side.floating and side not in NATIVE_FLOATS for side in (source, dtype)):
            raise CodegenInner(f"{source} to {dtype} needs jumar.emit.convert")
        if source.floating and not dtype.floating:
            name = f"llvm.fpto{'s' if dtype.signed else 'u'}i.sat.{mangled_type(dtype, self.lanes)}"
            return self.function.call(f"{name}.{mangled_type(source, self.lanes)}", dtype, self.lanes, self)
        if source.floating:
            opcode = "fpext" if dtype.bits > source.bits else "fptrunc"
        elif dtype.floating:
            opcode = "sitofp" if source.signed else "uitofp"
        elif self.constant is not None:
            return self.function.constant(dtype, self.constant, self.lanes)
        elif source is BOOL or dtype.size > source.size:
            opcode = "sext" if source.signed else "zext"
        elif dtype.size < source.size:
            opcode = "trunc"
        else:
            return self.bitcast(dtype)
        return self.like(f"{opcode} {self} to {llvm_type(dtype, self.lanes)}", dtype)

    def bitcast(self, dtype: DataType, lanes: int | None = None) -> Value:
        """The same bits. By default a vector gets as many lanes as fit; a BOOL lane is one bit."""
        if lanes is None:
            lanes = self.lanes * self.dtype.size // dtype.size
        target = llvm_type(dtype, lanes)
        if target != self.type:
            return self.function.define(f"bitcast {self} to {target}", dtype, lanes)
        if self.constant is not None and dtype not in NATIVE_FLOATS:
            return self.function.constant(dtype, self.constant, lanes)
        return Value(self.function, dtype, lanes, self.text, self.constant)

    def bits(self) -> Value:
        """The bit patterns, as unsigned integers."""
        return self.bitcast(integer_type(8 * self.dtype.size))

    def splat(self, lanes: int) -> Value:
        """A scalar in every lane. A vector, or 0 lanes, stays as it is."""
        if self.lanes or not lanes:
            return self
        if self.constant is not None:
            return self.function.constant(self.dtype, self.constant, lanes)
        one = self.function.define(f"insertelement <1 x {self.type}> poison, {self}, i32 0", self.dtype, 1)
        mask = f"<{lanes} x i32> zeroinitializer"
        return self.function.define(f"shufflevector {one}, {one.type} poison, {mask}", self.dtype, lanes)

    def lane(self, index: Number) -> Value:
        """A run-time index must be in range."""
        if self.constant is not None:
            return self.function.constant(self.dtype, self.constant)
        return self.function.define(f"extractelement {self}, {self.function.index(index)}", self.dtype)

    def with_lane(self, index: Number, element: Value) -> Value:
        return self.like(f"insertelement {self}, {element}, {self.function.index(index)}")

    def shuffle(self, indices: Sequence[int], other: Value | None = None) -> Value:
        """Picks lanes of this vector followed by `other`."""
        if self.constant is not None and (other is None or other.text == self.text):
            return self.function.constant(self.dtype, self.constant, len(indices))
        mask = self.function.vector(INT32, indices)
        second = other if other is not None else f"{self.type} poison"
        return self.function.define(f"shufflevector {self}, {second}, {mask}", self.dtype, len(indices))

    def part(self, start: int, lanes: int) -> Value:
        return self if lanes == self.lanes else self.shuffle(range(start, start + lanes))

    def concat(self, other: Value) -> Value:
        return self.shuffle(range(2 * self.lanes), other)

    def intrinsic(self, name: str, *others: Number) -> Value:
        """An intrinsic whose arguments and result have one type, such as "sqrt", "fmuladd" or "smax"."""
        lanes = max([self.lanes, *(other.lanes for other in others if isinstance(other, Value))])
        arguments = [self.of(value).splat(lanes) for value in (self, *others)]
        full_name = f"llvm.{name}.{mangled_type(self.dtype, lanes)}"
        return self.function.call(full_name, self.dtype, lanes, *arguments)

    def reduce(self, name: str) -> Value:
        """`llvm.vector.reduce.<name>`, such as "or", "add" or "umax"."""
        if self.constant is not None and name in ("or", "and"):
            return self.lane(0)
        full_name = f"llvm.vector.reduce.{name}.{mangled_type(self.dtype, self.lanes)}"
        return self.function.call(full_name, self.dtype, 0, self)

    def as_written(self) -> Value:
        """The same value, which the function's twin takes to carry no mark of unwritten data."""
        return self if self.constant is not None else self.like(f"freeze {self}")

    def where_written(self) -> Value:
        """This condition, which the function's twin takes to be false where it rests on unwritten data."""
        if self.constant is None:
            self.function.line("; vetoes")
        return self.as_written()

    def as_offset(self) -> Value:
        """The same value, which the twin takes for no written term of a sum: it does not taint padding."""
        self.function.line(f"; offset {self}")
        return self

    def to_word(self) -> Value:
        """A scalar as an INT64: an integer's value, or a float's bit pattern."""
        return (self.bits() if self.dtype.floating else self).cast(DataType.INT64)

    def from_word(self, dtype: DataType) -> Value:
        if dtype.floating:
            return self.cast(integer_type(8 * dtype.size)).bitcast(dtype)
        return self.cast(dtype)
