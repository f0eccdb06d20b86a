"""Reading and writing attributes and subscripts."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from jumar.base.dtypes import INT64
from jumar.base.errors import InvalidOperation, InvalidType, NameNotFound, NotSupported, OutOfRange
from jumar.frontend.joins import Edge, MismatchError, join_values
from jumar.frontend.source import text_of
from jumar.frontend.values import is_constant, literal, untyped
from jumar.frontend.walker import Rule, Walker
from jumar.ir.expr import Array, Element, Expr
from jumar.ir.values import Composite, Ptr, Tensor, Tile
from jumar.ops import access
from jumar.ops.checks import describe
from jumar.ops.resources.groups import TileGroup
from jumar.ops.resources.indexing import checked_index
from jumar.ops.resources.slices import slice_tile
from jumar.ops.resources.structs import NamedTuple, Stored
from jumar.ops.structure import VectorFunction

# What kernels may read of each kind of value, and our name for it.
_ATTRIBUTES: dict[type, dict[str, str]] = {
    Tensor: {"shape": "shape", "stride": "strides", "dtype": "dtype", "layout": "layout"},
    Tile: {"shape": "shape", "valid_shape": "valid_shape", "dtype": "dtype"},
    Ptr: {"dtype": "dtype"},
    TileGroup: {"next": "next", "current": "current", "previous": "previous"},
}


def read_attribute(walker: Walker, node: ast.Attribute, owner: object) -> object:
    name = node.attr
    if isinstance(owner, Stored | NamedTuple):
        return owner.read(name)
    public = {"dtype": "dtype"} if isinstance(owner, Expr) else _ATTRIBUTES.get(type(owner))
    if public is not None:
        if name not in public:
            raise InvalidOperation(
                f"{describe(owner)} has no attribute `{name}`", hint=f"it has {', '.join(public)}"
            )
        name = public[name]
    if isinstance(owner, ModuleType):  # so that a removed name is reported at this line
        walker.announce(name, node)
    try:
        value = getattr(owner, name)
    except AttributeError:
        similar = difflib.get_close_matches(name, dir(owner), n=1)
        raise NameNotFound(
            f"`{text_of(node.value)}` has no attribute `{name}`",
            hint=f"did you mean `{similar[0]}`?" if similar else "",
        ) from None
    walker.dependencies.attribute(owner, name)
    return walker.held(literal(value)) if isinstance(owner, Composite) else literal(value)


def read_item(walker: Walker, node: ast.Subscript, owner: object, index: object) -> object:
    if isinstance(owner, Tile | Tensor):
        return _read_memory(walker, node, owner, index if isinstance(index, tuple) else (index,))
    if isinstance(owner, VectorFunction):
        return owner.on(index)
    walker.announce("subscript", node)
    if isinstance(owner, Stored):
        return owner.read_item(_array_index(index))
    if isinstance(owner, list | tuple):
        if not is_constant(index) and _is_shape(walker, node.value):
            raise InvalidType(f"the index of `{text_of(node.value)}` must be a compile-time integer")
        return literal(_sequence_item(walker, owner, index))
    if not hasattr(owner, "__getitem__"):
        hint = "view the memory with pl.make_tensor first" if isinstance(owner, Ptr) else ""
        raise InvalidType(f"{describe(owner)} cannot be indexed", hint=hint)
    if isinstance(owner, dict | str) and not is_constant(index):
        raise InvalidType(f"{describe(owner)} needs a compile-time key", hint="index a list instead")
    return walker.held(literal(owner[untyped(index)]))


def _is_shape(walker: Walker, node: ast.expr) -> bool:
    owner = node.value if isinstance(node, ast.Attribute) else None
    return isinstance(owner, ast.Name) and isinstance(walker.find(owner.id), Tile | Tensor)


def write_attribute(walker: Walker, node: ast.Attribute, owner: object, value: object) -> None:
    if not isinstance(owner, Stored):
        raise InvalidOperation(
            f"cannot assign to `{text_of(node)}`: `{text_of(node.value)}` is immutable in a kernel",
            hint="keep values that change in plain names, or in a pl.struct",
        )
    walker.announce("struct", node)
    owner.write(node.attr, value)


def write_item(walker: Walker, node: ast.Subscript, owner: object, index: object, value: object) -> None:
    indices = index if isinstance(index, tuple) else (index,)
    walker.announce("setval", node, {id(owner): text_of(node.value)})
    if isinstance(owner, Stored):
        owner.write(_array_index(index), value)
    elif any(isinstance(part, slice) for part in indices):
        raise NotSupported("a slice cannot be assigned to", hint="use pl.move, pl.store or pl.expands")
    elif isinstance(owner, Tile | Tensor):
        access.write_element(owner, indices, value)
    elif isinstance(owner, Composite) and hasattr(owner, "__setitem__"):
        owner[index] = value
    else:
        raise InvalidOperation(
            f"cannot assign to `{text_of(node)}`: {describe(owner)} is immutable in a kernel",
            hint="pl.array and pl.struct hold scalars that change",
        )


def _array_index(index: object) -> object:
    if isinstance(index, str):
        raise InvalidType("an index must be an integer; a field is written `value.field`")
    return index


def _read_memory(
    walker: Walker, node: ast.Subscript, owner: Tile | Tensor, indices: tuple[Any, ...]
) -> object:
    sliced = any(isinstance(part, slice) for part in indices)
    walker.announce("slice" if sliced else "getval", node, {id(owner): text_of(node.value)})
    if not sliced:
        return walker.held(access.read_element(owner, indices))
    if isinstance(owner, Tensor):
        raise NotSupported("a tensor cannot be sliced", hint="give offsets to pl.load, or use pl.tensor_view")
    return slice_tile(owner, indices)


def _sequence_item(walker: Walker, items: Sequence[Any], index: Any) -> object:
    index = untyped(index)
    if isinstance(index, slice) and is_constant(index):
        return items[slice(*untyped((index.start, index.stop, index.step)))]
    if not items:
        raise OutOfRange("an empty tuple cannot be indexed")
    if isinstance(index, int) and -len(items) <= index < len(items):
        return items[index]
    position = checked_index(index, len(items), "tuple")
    low, high = INT64.bounds
    if not walker.builder.function_mode and all(type(item) is int and low <= item <= high for item in items):
        return walker.builder.let(Element(INT64, Array(list(items)), position))
    edges = []
    for number in range(len(items)):
        with walker.builder.when(position.eq(number)) as branch:
            edges.append(Edge(branch.then, None, {}))
    try:
        return join_values(edges, items, copies=False)
    except MismatchError as mismatch:
        raise InvalidType(f"a run-time index needs items of the same type, but gives {mismatch}") from None


RULES: dict[type, Rule] = {
    ast.Attribute: lambda walker, node: read_attribute(walker, node, walker.visit(node.value)),
    ast.Subscript: lambda walker, node: read_item(
        walker, node, walker.visit(node.value), walker.visit(node.slice)
    ),
}
