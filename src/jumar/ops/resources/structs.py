"""Mutable scalars in a core's own storage (structs and arrays), and tuples with named fields."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Union

from jumar.base.dtypes import INT64, DataType
from jumar.base.errors import (
    InvalidArgument,
    InvalidOperation,
    InvalidShape,
    InvalidType,
    InvalidVal,
    NotSupported,
    OutOfRange,
)
from jumar.ir.builder import current
from jumar.ir.expr import Array, Element, Expr, Index, as_index
from jumar.ir.program import Statement
from jumar.ir.sites import Diagnostic
from jumar.ir.values import Composite
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.resources.indexing import checked_index
from jumar.ops.scalar.types import dtype_of, is_scalar, is_storage_only, promoted, to_dtype
from jumar.ops.versions import older_only

MAX_SCALARS = 65536  # in all the structs and arrays of one core
_UNWRITTEN = Diagnostic(
    "uninitialized",
    "error",
    "Element {0} of this array is read before it is written. On the chip it holds any value.",
    "Assign the element first: pl.array clears nothing.",
    is_check=True,
)

_NAME_IN_QUOTES = 'write it in quotes: "Name"'
# On the card, the names of a struct become C++ names as they stand. Python reserves the other words too.
_RESERVED_IN_CPP = frozenset(
    """
    auto bool char char8_t char16_t char32_t double float int long short signed unsigned void wchar_t
    const consteval constexpr constinit explicit export extern friend inline mutable register static
    thread_local virtual volatile private protected public concept enum namespace requires struct template
    typedef typename union using case catch default do goto switch throw co_await co_return co_yield
    const_cast dynamic_cast reinterpret_cast static_cast alignas alignof asm decltype delete new noexcept
    operator sizeof static_assert typeid false nullptr this true and_eq bitand bitor compl not_eq or_eq xor
    xor_eq
    """.split()  # noqa: SIM905
)

Kind = Union[DataType, "StructKind", "ArrayKind"]


@dataclass(frozen=True)
class StructKind:
    name: str
    fields: tuple[tuple[str, Kind], ...]

    @cached_property
    def dtypes(self) -> tuple[DataType, ...]:
        return tuple(dtype for _, kind in self.fields for dtype in _dtypes(kind))


@dataclass(frozen=True)
class ArrayKind:
    item: Kind
    length: int

    @cached_property
    def dtypes(self) -> tuple[DataType, ...]:
        return _dtypes(self.item) * self.length


@dataclass(frozen=True, eq=False)
class Stored(Composite):
    """A struct or an array: consecutive slots of `storage` from `base`. Names for it share those slots.

    Where paths meet, structs and arrays of structs are copied, as they are in upstream's C++.
    """

    kind: StructKind | ArrayKind
    storage: Array = field(repr=False)
    base: Expr
    loop_depth: int = 0  # at its declaration
    written: Array | None = field(default=None, repr=False)  # of `pl.array`: a flag for each slot

    @property
    def is_copied(self) -> bool:
        return isinstance(self.kind, StructKind) or not isinstance(self.kind.item, DataType)

    def blank(self) -> Stored:
        """Another one of the same kind, which holds nothing yet."""
        return _allocate(self.kind)

    def copying(self, source: Stored) -> list[Statement]:
        """Statements that fill it from `source`."""
        builder, statements = current(), list[Statement]()
        with builder.inside(statements), builder.loop(0, len(self.kind.dtypes)) as slot:
            word = Element(INT64, source.storage, source.base + slot)
            builder.assign(Element(INT64, self.storage, self.base + slot), word)
        return statements

    def elements(self) -> list[Element]:
        """Every scalar, in the order of declaration. They can be read and assigned."""
        return [Element(dtype, self.storage, self.base + n) for n, dtype in enumerate(self.kind.dtypes)]

    def member(self, key: object) -> Element | Stored:
        """The field with this name, or the item with this index."""
        kind, offset = self._field(key) if isinstance(key, str) else self._item(key)
        position = current().let(self.base + offset)
        if isinstance(kind, DataType):
            return Element(kind, self.storage, position)
        return replace(self, kind=kind, base=position)

    def read(self, key: object) -> Expr | Stored:
        member = self.member(key)
        return current().let(member) if isinstance(member, Element) else member

    def read_item(self, index: object) -> Expr | Stored:
        """Like `read`, but an element that was never written is a finding."""
        builder, item = current(), self.member(index)
        if not isinstance(item, Element):
            return item
        if self.written:
            builder.report_if(
                Element(INT64, self.written, item.index).eq(0), _UNWRITTEN, item.index - self.base
            )
        return builder.let(item)

    def write(self, key: object, value: object) -> None:
        target = self.member(key)
        _store(target, value)
        if self.written and isinstance(target, Element):
            current().assign(Element(INT64, self.written, target.index), as_index(1))

    def _field(self, name: str) -> tuple[Kind, Index]:
        if isinstance(self.kind, ArrayKind):
            raise InvalidOperation(f"an array has no attribute `{name}`", hint="index it, as in items[i]")
        offset = 0
        for known, kind in self.kind.fields:
            if known == name:
                return kind, offset
            offset += len(_dtypes(kind))
        names = ", ".join(known for known, _ in self.kind.fields)
        raise InvalidOperation(f"struct {self.kind.name} has no field `{name}`", hint=f"it has {names}")

    def _item(self, index: object) -> tuple[Kind, Index]:
        if isinstance(self.kind, StructKind):
            raise InvalidOperation(
                f"struct {self.kind.name} cannot be indexed", hint="name one of its fields"
            )
        container = "struct array" if isinstance(self.kind.item, StructKind) else "scalar array"
        position = checked_index(index, self.kind.length, container)
        return self.kind.item, position * len(_dtypes(self.kind.item))

    @property
    def signature(self) -> Hashable:
        return Stored, self.kind, self.written is None

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return (self.base,)

    def with_leaves(self, leaves: Sequence[Expr]) -> Stored:
        return replace(self, base=leaves[0])

    def merged_with(self, other: Stored) -> Stored:
        return replace(self, loop_depth=max(self.loop_depth, other.loop_depth))


class NamedTuple(tuple[Any, ...]):
    """An immutable tuple whose items also have names."""

    names: tuple[str, ...]

    def __new__(cls, fields: dict[str, object]) -> NamedTuple:
        instance = super().__new__(cls, fields.values())
        instance.names = tuple(fields)
        return instance

    def _make(self, items: Sequence[object]) -> NamedTuple:
        """As on Python's named tuples: the same fields, with other items."""
        return NamedTuple(dict(zip(self.names, items, strict=True)))

    def read(self, name: str) -> Any:
        if name not in self.names:
            raise InvalidOperation(f"the tuple has no field `{name}`", hint=f"it has {', '.join(self.names)}")
        return self[self.names.index(name)]


def like(original: Sequence[object], items: Sequence[object]) -> Sequence[Any]:
    """The items, in a sequence of the same sort as `original`."""
    if hasattr(original, "_make"):
        return original._make(items)
    return list(items) if isinstance(original, list) else tuple(items)


def frozen(value: object) -> Any:
    """The value with each struct or array in it replaced by a tuple of what it holds now."""
    if isinstance(value, Stored) and isinstance(value.kind, StructKind):
        return NamedTuple({name: frozen(value.read(name)) for name, _ in value.kind.fields})
    if isinstance(value, Stored) and isinstance(value.kind, ArrayKind):
        return tuple(frozen(value.read(index)) for index in range(value.kind.length))
    return like(value, [frozen(item) for item in value]) if isinstance(value, list | tuple) else value


@op("Resources")
def make_tuple(**fields: object) -> Any:
    """Bundles any values under field names. It is immutable, and costs nothing at run time."""
    if not fields:
        raise InvalidArgument("make_tuple needs at least one keyword argument: field=value")
    return NamedTuple(fields)


@op("Resources", literals={"name": _NAME_IN_QUOTES})
def struct(name: str, /, **fields: object) -> Any:
    """Mutable scalars, and lists of scalars, under field names. Each keeps the type of its first value."""
    instance = _allocate(_struct_kind(name, fields))
    _store(instance, NamedTuple(fields))
    return instance


@op("Resources", literals={"size": "write the number", "name": _NAME_IN_QUOTES})
def struct_array(size: int, name: str, /, **fields: object) -> Any:
    """`size` structs with the same first values, which a run-time index can choose from.

    `size` and `name` are written as literals.
    """
    length = checks.constant_integer(size, "size", 1, MAX_SCALARS)
    return _filled(ArrayKind(_struct_kind(name, fields), length), NamedTuple(fields))


@op("Resources")
def array(size: int, /, *, dtype: DataType) -> Any:
    """`size` mutable scalars, each of which must be written before it is read. Names for it share them."""
    builder = current()
    if not isinstance(dtype, DataType) or is_storage_only(dtype):
        raise InvalidType(f"array: dtype must be a type that scalars have, got {checks.describe(dtype)}")
    if builder.function_mode and builder.settings.mode != "simt":
        raise InvalidOperation("an array cannot be declared in a vector function", hint="use plain names")
    length = checks.constant_integer(size, "size", 1, MAX_SCALARS)
    instance, written = _filled(ArrayKind(dtype, length), 0), builder.state(_Written)
    written.extend([0] * (len(instance.storage.initial) - len(written.initial)))
    with builder.loop(0, length if builder.loop_depth else 0) as slot:
        builder.assign(Element(INT64, written, instance.base + slot), as_index(0))
    return replace(instance, written=written)


def _dtypes(kind: Kind) -> tuple[DataType, ...]:
    return (kind,) if isinstance(kind, DataType) else kind.dtypes


def _struct_kind(name: object, fields: dict[str, object]) -> StructKind:
    if not isinstance(name, str) or not name.isidentifier():
        raise InvalidArgument(
            f"a struct's name must be a string that is an identifier, got {checks.describe(name)}",
            hint='write pl.struct("Name", field=0)',
        )
    if not fields:
        raise InvalidArgument(f"struct {name} needs at least one keyword argument: field=value")
    for word in (name, *fields):
        if word in _RESERVED_IN_CPP:
            raise InvalidOperation(
                f"`{word}` is a C++ keyword, so it cannot name a struct or a field", hint=f"use `{word}_`"
            )
    return StructKind(name, tuple((key, _kind_of(key, value)) for key, value in fields.items()))


def _kind_of(name: str, value: object) -> Kind:
    if isinstance(value, Stored):
        if value.is_copied:
            older_only(NotSupported, f"a struct as the field `{name}`", "bundle structs with pl.make_tuple")
        return value.kind
    if is_scalar(value):
        return dtype_of(value)
    items = value if isinstance(value, list | tuple) and not isinstance(value, NamedTuple) else ()
    if not items or not all(map(is_scalar, items)):
        raise InvalidType(
            f"field `{name}` must be a scalar or a non-empty list of scalars, got {checks.describe(value)}",
            hint="pl.make_tuple bundles tiles and tensors",
        )
    first, *others = dict.fromkeys(map(dtype_of, items))
    if others:
        older_only(InvalidVal, f"{first} and {others[0]} in the field `{name}`", "give its items one type")
    return ArrayKind(reduce(promoted, others, first), len(items))


class _Storage(Array):
    """The scalars of all structs and arrays."""


class _Written(Array):
    """For each of those, whether it has been assigned."""


def _allocate(kind: StructKind | ArrayKind) -> Stored:
    storage = current().state(_Storage)
    count = kind.length * len(_dtypes(kind.item)) if isinstance(kind, ArrayKind) else len(kind.dtypes)
    if len(storage.initial) + count > MAX_SCALARS:
        raise OutOfRange(f"the structs and arrays of a kernel hold at most {MAX_SCALARS} scalars in all")
    return Stored(kind, storage, as_index(storage.extend([0] * count)), current().loop_depth)


def _filled(kind: ArrayKind, item: object) -> Stored:
    builder, instance = current(), _allocate(kind)
    values = list(_flattened(kind.item, item))
    with builder.loop(0, kind.length * len(values), len(values)) as offset:
        for position, value in enumerate(values):
            builder.assign(Element(value.dtype, instance.storage, instance.base + offset + position), value)
    return instance


def _store(target: Element | Stored, value: object) -> None:
    places = target.elements() if isinstance(target, Stored) else [target]
    values = list(_flattened(target.kind if isinstance(target, Stored) else target.dtype, value))
    for place, scalar in zip(places, values, strict=True):
        current().assign(place, scalar)


def _flattened(kind: Kind, value: object) -> Iterator[Expr]:
    if isinstance(kind, DataType):
        yield to_dtype(value, kind)
        return
    if isinstance(value, Stored) and value.kind == kind:
        yield from map(current().let, value.elements())
        return
    kinds = [kind.item] * kind.length if isinstance(kind, ArrayKind) else [each for _, each in kind.fields]
    if not isinstance(value, list | tuple):
        raise InvalidType(f"expected {len(kinds)} values of the declared types, got {checks.describe(value)}")
    if len(value) != len(kinds):
        raise InvalidShape(f"the field expects {len(kinds)} elements, got {len(value)}")
    for each, item in zip(kinds, value, strict=True):
        yield from _flattened(each, item)
