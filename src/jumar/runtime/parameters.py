"""A kernel's parameters. Each kind says what the compiler sees of it, and turns an argument into words."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import math
import operator
import re
import struct
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any, Protocol

from jumar.base.dtypes import BOOL, FP32, INT64, DataType
from jumar.base.enums import Layout
from jumar.base.errors import InvalidArgument, InvalidShape, InvalidType, InvalidVal, NotSupported, OutOfRange
from jumar.device.arrays import ABSENT, HostArray, host_array
from jumar.emit.formats import encode
from jumar.ir import values
from jumar.ir.builder import current
from jumar.ir.expr import Const, Expr, Index, Slot, as_index, constant_of
from jumar.ir.records import FrameSlot
from jumar.ir.sites import Diagnostic
from jumar.ops.scalar.types import is_storage_only
from jumar.runtime import parameter_types
from jumar.runtime.parameter_types import SizePolicy

MAX_RANK = 16
MAX_TILING_ARRAY = 2048
_PYTHON_SCALARS = {"int": INT64, "float": FP32, "bool": BOOL}
_INDEX_OUTSIDE = Diagnostic(
    "out-of-bounds", "error", "index {0} is outside a tiling array of {1} elements", "keep it below {1}"
)


@dataclass
class Binding:
    """One launch's arguments. `arrays` are in the order of their buffer numbers."""

    words: list[int] = field(default_factory=list)
    arrays: list[HostArray] = field(default_factory=list)
    static_shapes: dict[str, tuple[int | None, ...]] = field(default_factory=dict)


@dataclass
class Slots:
    """Hands out argument words and buffer numbers, in the order in which `bind` fills them."""

    static_shapes: dict[str, tuple[int | None, ...]]
    words: int = 0
    buffers: int = 0

    def take(self, dtype: DataType = INT64, count: int = 1) -> Slot:
        self.words += count
        return Slot(dtype, FrameSlot.FIRST_ARGUMENT + self.words - count)

    def take_buffer(self) -> Expr:
        self.buffers += 1
        return as_index(self.buffers - 1)


class Parameter(Protocol):
    name: str

    def bind(self, argument: Any, binding: Binding) -> None: ...

    def compile_time_value(self, slots: Slots) -> Any: ...


def parameter_for(name: str, annotation: Any) -> Parameter:
    if isinstance(annotation, parameter_types.Tensor):
        return TensorParameter(name, annotation)
    if isinstance(annotation, parameter_types.Ptr):
        return PtrParameter(name, _dtype(annotation.dtype))
    if isinstance(annotation, DataType):
        if is_storage_only(annotation):
            raise NotSupported(
                f"a scalar cannot have the type {annotation}", hint="pass its bits as pl.DT_UINT8"
            )
        return ScalarParameter(name, annotation)
    if annotation in (int, float, bool):
        return ScalarParameter(name, _PYTHON_SCALARS[annotation.__name__])
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return TilingParameter(name, annotation)
    raise InvalidType(
        "its type annotation is missing, or is not one that a kernel can take",
        hint="use pl.Tensor[[shape], dtype], pl.Ptr[dtype], a pl.DT_* scalar type, or a tiling dataclass",
    )


def _dtype(dtype: Any) -> DataType:
    if not isinstance(dtype, DataType):
        raise InvalidType(f"its dtype must be a pl.DT_* type, got {dtype!r}")
    return dtype


@dataclass
class PtrParameter:
    name: str
    dtype: DataType

    def bind(self, argument: Any, binding: Binding) -> None:
        array = ABSENT if argument is None else host_array(argument)
        binding.arrays.append(array)
        binding.words.append(array.address)

    def compile_time_value(self, slots: Slots) -> values.Ptr:
        return values.Ptr(self.dtype, slots.take_buffer(), slots.take())


class TensorParameter:
    """As on the chip, the kernel gets an address and sizes, and takes the memory to be dense."""

    def __init__(self, name: str, annotation: parameter_types.Tensor) -> None:
        self.name = name
        self.dtype = _dtype(annotation.dtype)
        self.layout = annotation.layout or Layout.ND
        if not isinstance(annotation.shape, list | tuple):
            raise InvalidType(f"its shape must be a list, got {annotation.shape!r}")
        self.open_ended = bool(annotation.shape) and annotation.shape[-1] is ...
        self.sizes = tuple(annotation.shape[:-1] if self.open_ended else annotation.shape)
        for size in self.sizes:
            if not isinstance(size, SizePolicy) and not (type(size) is int and 0 < size < 1 << 63):
                raise InvalidType(
                    f"{size!r} cannot be one of its sizes",
                    hint="use a positive integer, pl.DYNAMIC, pl.STATIC or a final `...`",
                )
        self.specialises = self.open_ended or SizePolicy.STATIC in self.sizes
        self.static_shape = tuple(None if isinstance(size, SizePolicy) else size for size in self.sizes)

    def bind(self, argument: Any, binding: Binding) -> None:
        if argument is None:
            if self.specialises:
                raise InvalidArgument("it cannot be None, because its pl.STATIC sizes come from the argument")
            array = ABSENT._replace(shape=tuple(size or 0 for size in self.static_shape))
        else:
            array = self._in_elements(host_array(argument))
            self._check(array)
        shape = array.shape
        if self.specialises or self.dtype.bits < 8:  # older kernels declare a 4-bit row in bytes
            dynamic = [axis for axis, size in enumerate(self.sizes) if size is SizePolicy.DYNAMIC]
            binding.static_shapes[self.name] = tuple(None if a in dynamic else n for a, n in enumerate(shape))
        binding.arrays.append(array)
        binding.words += (array.address, *shape, *dense_strides(shape))

    def _in_elements(self, array: HostArray) -> HostArray:
        """A 4-bit tensor comes with two elements in each byte, and its shape counts the elements."""
        if self.dtype.bits >= 8 or not array.shape:
            return array
        return array._replace(shape=(*array.shape[:-1], 2 * array.shape[-1]))

    def _check(self, array: HostArray) -> None:
        if not array.holds(self.dtype):
            raise InvalidType(
                f"dtype mismatch: it is declared {self.dtype}, and the argument is {array.dtype_name}",
                hint="convert the argument, or change the annotation",
            )
        shape, rank = array.shape, len(self.sizes)
        if not rank <= len(shape) <= (MAX_RANK if self.open_ended else min(rank, MAX_RANK)):
            raise InvalidShape(
                f"rank mismatch: it has {rank} dimensions, and the argument's shape is {list(shape)}",
                hint=f"reshape the argument, or change the annotation (at most {MAX_RANK} dimensions)",
            )
        for axis, declared in enumerate(self.static_shape):
            in_bytes = self.dtype.bits < 8 and axis == len(shape) - 1 and shape[axis] // 2 == declared
            if declared is not None and shape[axis] != declared and not in_bytes:
                raise InvalidShape(
                    f"shape mismatch: axis {axis} is declared {declared}, and the argument is {list(shape)}",
                    hint="pass a tensor of the declared shape, or declare that size pl.DYNAMIC",
                )
        if 0 in shape:
            raise InvalidShape(
                f"every size must be positive, and the argument's shape is {list(shape)}",
                hint="skip the launch when there is nothing to do",
            )

    def compile_time_value(self, slots: Slots) -> values.Tensor:
        known = slots.static_shapes.get(self.name, self.static_shape)
        buffer, address = slots.take_buffer(), slots.take()
        tails = [known[axis + 1 :] for axis in range(len(known))]
        strides = [None if None in tail else math.prod(filter(None, tail)) for tail in tails]
        shape, strides_seen = (tuple(_constant_or(n, slots.take()) for n in row) for row in (known, strides))
        arguments = frozenset([constant_of(buffer)])
        return values.Tensor(
            self.dtype, self.layout, buffer, address, shape, strides_seen, arguments=arguments
        )


def _constant_or(number: int | None, slot: Slot) -> Expr:
    return slot if number is None else as_index(number)


def dense_strides(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides


@dataclass
class ScalarParameter:
    name: str
    dtype: DataType

    def bind(self, argument: Any, binding: Binding) -> None:
        binding.words.append(scalar_word(argument, self.dtype))

    def compile_time_value(self, slots: Slots) -> Expr:
        return slots.take(self.dtype)


def scalar_word(argument: Any, dtype: DataType) -> int:
    if getattr(argument, "ndim", None) == 0:
        argument = argument.item()
    if dtype is DataType.FP32 and isinstance(argument, Real) and math.isnan(argument):
        return int.from_bytes(struct.pack("<f", argument), "little")  # with its sign and payload
    if dtype.floating and isinstance(argument, Real):
        return encode(float(argument), dtype)
    if dtype.floating or not (isinstance(argument, Integral) or type(argument).__name__ == "bool"):
        raise InvalidType(
            f"it is declared {dtype}, and the argument is the {type(argument).__name__} {argument!r:.60}",
            hint=f"pass a Python {'float' if dtype.floating else 'int'}",
        )
    low, high = dtype.bounds
    # A 32-bit pattern, such as a fixpipe scale's, is usually written unsigned.
    if not low <= int(argument) <= (high - low if dtype is DataType.INT32 else high):
        raise OutOfRange(
            f"{argument} does not fit {dtype}, which holds {low} to {high}", hint="use a wider type"
        )
    return dtype.wrap(int(argument))


@dataclass(frozen=True)
class TilingArray:
    """A `T[N]` field, as the kernel sees it."""

    first: Slot
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Index) -> Expr:
        position = as_index(index)
        if isinstance(position, Const) and not 0 <= position.value < self.length:
            raise OutOfRange(f"index {position.value} is outside a tiling array of {self.length} elements")
        if not isinstance(position, Const):
            outside = (position < 0) | (position >= self.length)
            current().report_if(outside, _INDEX_OUTSIDE, position, self.length)
        return Slot(self.first.dtype, position + self.first.index)


class TilingParameter:
    def __init__(self, name: str, tiling_class: type) -> None:
        self.name = name
        self.class_name = tiling_class.__name__
        _check_distinct_fields(tiling_class)
        self.fields = {f.name: _tiling_field(f.name, f.type) for f in dataclasses.fields(tiling_class)}

    def bind(self, argument: Any, binding: Binding) -> None:
        for name, (dtype, length) in self.fields.items():
            if not hasattr(argument, name):
                raise InvalidType(
                    f"expected a {self.class_name}, got a {type(argument).__name__} without {name}"
                )
            value = getattr(argument, name)
            try:
                if length is not None and operator.length_hint(value, -1) != length:
                    raise InvalidShape(f"expected a sequence of {length} elements, got {value!r:.60}")
                binding.words += [scalar_word(item, dtype) for item in ([value] if length is None else value)]
            except (InvalidType, InvalidShape, OutOfRange) as error:
                error.message = f"field {name}: {error.message}"
                raise

    def compile_time_value(self, slots: Slots) -> SimpleNamespace:
        fields = {
            name: slots.take(dtype) if length is None else TilingArray(slots.take(dtype, length), length)
            for name, (dtype, length) in self.fields.items()
        }
        return SimpleNamespace(**fields)


def _check_distinct_fields(tiling_class: type) -> None:
    """Python keeps only the last of a repeated field, so that only the class's text shows it."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(tiling_class))).body[0]
    except (OSError, TypeError, SyntaxError):
        return
    lines = ast.iter_child_nodes(definition)
    names = [ast.unparse(line.target) for line in lines if isinstance(line, ast.AnnAssign)]
    for name in names:
        if names.count(name) > 1:
            raise InvalidVal(f"{tiling_class.__name__} has the field {name} twice", hint="delete one of them")


def _tiling_field(name: str, annotation: Any) -> tuple[DataType, int | None]:
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    match = re.fullmatch(r"(int|float|bool)(?:\[(\d+)\])?", text.strip("'\""))
    if not match:
        raise InvalidType(
            f"the tiling field {name} has the type {text}",
            hint="use int, float, bool, or an array with a literal size such as int[4]",
        )
    length = int(match[2]) if match[2] else None
    if length is not None and not 0 < length <= MAX_TILING_ARRAY:
        raise InvalidVal(f"the tiling array {name} must have 1 to {MAX_TILING_ARRAY} elements, not {length}")
    return _PYTHON_SCALARS[match[1]], length
