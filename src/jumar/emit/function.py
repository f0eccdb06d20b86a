"""LLVM functions and modules as text: constants, variables and structured control flow."""

from __future__ import annotations

import ctypes
import hashlib
import math
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from jumar.base.dtypes import BOOL, FP16, FP32, INT32, INT64, DataType, integer_type
from jumar.base.errors import CodegenInner
from jumar.emit.pointer import Pointer
from jumar.emit.value import NATIVE_FLOATS, Number, Value, llvm_type

QUICK_SHUFFLE_BYTES = 16  # CPUs move lanes fastest within groups of this size
_HALF_OVERFLOW = 65520.0
_INT64_LIMIT = 1 << 63
_RARELY = ', !prof !{!"branch_weights", i32 1, i32 100000}'


@dataclass(frozen=True)
class Target:
    """The CPU that code is generated for."""

    triple: str
    cpu: str
    features: str  # as LLVM lists them: "+avx2,-avx512f,..."

    def has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.features},"

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    @property
    def has_mask_registers(self) -> bool:
        return self.has("avx512bw")

    @property
    def vector_registers(self) -> int:
        return 32 if self.has("avx512bw") or not self.triple.startswith("x86") else 16


class Module:
    """Definitions are named after their text, so equal ones are compiled once."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.definitions: dict[str, str] = {}

    def add(self, prefix: str, before_name: str, after_name: str) -> str:
        name = f"{prefix}_{hashlib.sha256(after_name.encode()).hexdigest()[:16]}"
        self.definitions[name] = f"{before_name}@{name}{after_name}"
        return name

    def declare(self, name: str, result: str, parameters: Iterable[str]) -> None:
        self.definitions[name] = f"declare {result} @{name}({', '.join(parameters)})"

    def __str__(self) -> str:
        return "\n".join(self.definitions.values())


@dataclass(frozen=True, eq=False)
class Variable:
    """A mutable local. It becomes a register in instruction functions."""

    place: Pointer
    dtype: DataType
    lanes: int

    def get(self) -> Value:
        instruction = f"load {llvm_type(self.dtype, self.lanes)}, {self.place}"
        return self.place.function.define(instruction, self.dtype, self.lanes)

    def set(self, value: Number) -> None:
        function = self.place.function
        if not isinstance(value, Value):
            value = function.constant(self.dtype, value, self.lanes)
        function.line(f"store {value.splat(self.lanes)}, {self.place}")


class Function:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.target = module.target
        self.entry: list[str] = []
        self.lines: list[str] = []
        self._count = 0

    def body_text(self) -> str:
        return "\n".join(["{", "entry:", *self.entry, *self.lines, "}"])

    def lanes(self, dtype: DataType) -> int:
        """How many elements fill one of the CPU's vector registers."""
        return self.target.vector_bytes // dtype.size

    # Instructions

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def line(self, text: str) -> None:
        self.lines.append(text)

    def define(self, instruction: str, dtype: DataType, lanes: int = 0) -> Value:
        name = self.fresh("%v")
        self.lines.append(f"{name} = {instruction}")
        return Value(self, dtype, lanes, name)

    def pointer(self, instruction: str) -> Pointer:
        name = self.fresh("%p")
        self.lines.append(f"{name} = {instruction}")
        return Pointer(self, name)

    def pointer_at(self, address: Value) -> Pointer:
        return self.pointer(f"inttoptr {address} to ptr")

    def call(self, name: str, dtype: DataType, lanes: int, *arguments: object) -> Value:
        """Calls an intrinsic, or a function of the machine, the C library or this module."""
        return self.define(self.call_text(name, llvm_type(dtype, lanes), *arguments), dtype, lanes)

    def call_void(self, name: str, *arguments: object) -> None:
        self.line(self.call_text(name, "void", *arguments))

    def call_text(self, name: str, result: str, *arguments: object) -> str:
        operands = [str(argument) for argument in arguments]
        if not name.startswith("llvm.") and name not in self.module.definitions:
            self.module.declare(name, result, (operand.split()[0] for operand in operands))
        return f"call {result} @{name}({', '.join(operands)})"

    # Constants and storage

    def constant(self, dtype: DataType, value: int | float, lanes: int = 0) -> Value:
        """For a float type that is held as an integer, `value` is the bit pattern."""
        if dtype is INT64 and type(value) is int and not lanes and -_INT64_LIMIT <= value < _INT64_LIMIT:
            return Value(self, dtype, 0, str(value), value)  # nearly all
        value, text = _literal(dtype, value)
        return Value(self, dtype, lanes, f"splat ({llvm_type(dtype)} {text})" if lanes else text, value)

    def index(self, value: Number) -> Value:
        """A Python integer as an INT64. A value stays as it is."""
        return value if isinstance(value, Value) else self.constant(INT64, value)

    def vector(self, dtype: DataType, values: Iterable[int | float]) -> Value:
        elements = _literals(dtype, values)
        return Value(self, dtype, len(elements), f"<{', '.join(elements)}>")

    def first_lanes(self, count: Number, lanes: int) -> Value:
        """A mask of the lanes below `count`, an INT64 of any size or sign."""
        count = self.index(count).clamp(0, lanes)
        if count.constant in (0, lanes):
            return self.constant(BOOL, bool(count.constant), lanes)
        dtype = INT32 if lanes <= 16 else integer_type(16, signed=True)
        return self.vector(dtype, range(lanes)) < count.cast(dtype)

    def table(self, dtype: DataType, values: Iterable[int | float]) -> Pointer:
        """Read-only data."""
        elements = _literals(dtype, values)
        array = f"[{len(elements)} x {llvm_type(dtype)}] [{', '.join(elements)}]"
        return Pointer(self, "@" + self.module.add("table", "", f" = private constant {array}, align 64"))

    def scratch(self, size: int) -> Pointer:
        """Uninitialised stack bytes. Keep an instruction's total under 2 MB."""
        return self._allocate(f"[{size} x i8], align 64")

    def variable(self, initial: Number) -> Variable:
        value = self.index(initial)
        variable = self.unset_variable(value.dtype, value.lanes)
        variable.set(value)
        return variable

    def unset_variable(self, dtype: DataType, lanes: int = 0) -> Variable:
        return Variable(self._allocate(llvm_type(dtype, lanes)), dtype, lanes)

    def _allocate(self, what: str) -> Pointer:
        name = self.fresh("%s")
        self.entry.append(f"{name} = alloca {what}")
        return Pointer(self, name)

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Emits straight-line code at the start of the function, where it dominates everything."""
        lines, self.lines = self.lines, self.entry
        try:
            yield
        finally:
            self.lines = lines

    @contextmanager
    def combining(self) -> Iterator[None]:
        """Around the steps that join the terms of a reduction, scan, sort or matrix product.

        A result of both written and unwritten terms is tainted. Only the function's twin heeds this.
        """
        self.line("; combining")
        yield
        self.line("; combined")

    @contextmanager
    def shortcut(self) -> Iterator[None]:
        """Around a quicker way to what later code does otherwise. The function's twin leaves it out."""
        self.line("; shortcut")
        yield
        self.line("; shortcut ends")

    # Control flow

    def start(self, label: str) -> None:
        """Falls through into a new block."""
        self.lines += [f"br label %{label}", f"{label}:"]

    def end_block(self, terminator: str) -> None:
        """Ends the block. Whatever is emitted before the next `start` is dead code."""
        self.lines += [terminator, f"{self.fresh('dead')}:"]

    def jump(self, label: str) -> None:
        self.end_block(f"br label %{label}")

    def jump_unless(self, condition: Value, label: str, *, rarely: bool = False) -> None:
        """`rarely` says that the condition seldom holds."""
        then, weights = self.fresh("then"), _RARELY if rarely else ""
        self.lines += [f"br {condition}, label %{then}, label %{label}{weights}", f"{then}:"]

    @contextmanager
    def when(self, condition: Value, *, rarely: bool = False) -> Iterator[None]:
        """Values that are defined inside cannot be used after it: pass them on in variables."""
        if condition.constant:
            yield
            return
        after = self.fresh("after")
        self.jump_unless(condition, after, rarely=rarely)
        yield
        self.start(after)

    def branch(
        self,
        condition: Value,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        *,
        rarely: bool = False,
    ) -> None:
        """A constant condition emits only its own side."""
        if condition.constant is not None:
            (then if condition.constant else otherwise)()
            return
        other, after = self.fresh("else"), self.fresh("after")
        self.jump_unless(condition, other, rarely=rarely)
        then()
        self.lines += [f"br label %{after}", f"{other}:"]
        otherwise()
        self.start(after)

    @contextmanager
    def loop(self, start: Number, stop: Number, step: Number = 1) -> Iterator[Value]:
        """An INT64 counter from `start` while it is below `stop`."""
        first, end, stride = (self.index(each).constant for each in (start, stop, step))
        if first is not None and end is not None and stride is not None and first < end <= first + stride:
            yield self.index(start)  # LLVM takes long over each loop
            return
        counter = self.variable(start)
        with self.repeat() as done:
            if first is not None and end is not None and first >= end:
                self.jump(done)
            index = counter.get()
            self.jump_unless(index < stop, done)
            yield index
            counter.set(index + step)

    @contextmanager
    def repeat(self) -> Iterator[str]:
        """An endless loop. It gives the label to jump to in order to leave it."""
        top, done = self.fresh("loop"), self.fresh("done")
        self.start(top)
        yield done
        self.lines += [f"br label %{top}", f"{done}:"]

    def chunks(self, count: Number, lanes: int, body: Callable[[Value, Value | None], object]) -> None:
        """Calls `body(start, mask)` for whole vectors, with no mask, and then for one masked tail."""
        total = self.index(count).max(0)
        whole = total - total % lanes
        if whole.constant == lanes:
            body(self.index(0), None)
        elif whole.constant != 0:
            with self.loop(0, whole, lanes) as start:
                body(start, None)
        if total.constant is None or total.constant % lanes:
            with self.when(whole < total):
                body(whole, self.first_lanes(total - whole, lanes))


def _literals(dtype: DataType, values: Iterable[int | float]) -> list[str]:
    element = llvm_type(dtype)
    if dtype in (INT32, INT64):  # shuffle masks are most of the text of some ops
        return [f"{element} {value}" for value in values]
    return [f"{element} {_literal(dtype, value)[1]}" for value in values]


def _literal(dtype: DataType, value: int | float) -> tuple[int | float, str]:
    """The number as the type holds it, and its spelling."""
    if dtype is FP16:
        value = math.copysign(math.inf, value) if abs(value) >= _HALF_OVERFLOW else value
        packed = struct.pack(">e", value)
        return struct.unpack(">e", packed)[0], f"0xH{packed.hex()}"
    if dtype in NATIVE_FLOATS:
        value = ctypes.c_float(value).value if dtype is FP32 else float(value)
        return value, f"0x{struct.pack('>d', value).hex()}"
    if isinstance(value, float):
        raise CodegenInner(f"the float {value} cannot be written as a {dtype} constant")
    if dtype is BOOL:
        return value & 1, str(value & 1)
    width = 8 * dtype.size
    value &= (1 << width) - 1
    if dtype.signed and value >> (width - 1):
        value -= 1 << width
    return value, str(value)
