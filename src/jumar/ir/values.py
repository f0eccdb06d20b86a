"""Tiles, tensors and pointers: a static type plus a few run-time scalars."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from jumar.base.dtypes import INT64, DataType
from jumar.base.enums import Layout, MemorySpace, Space, TilePad
from jumar.base.locations import Location
from jumar.ir.expr import Array, Element, Expr, Index, constant_of

Declarations = frozenset[Location] | None  # every call that may have declared a tile; None: not known


def either(first: Declarations, second: Declarations) -> Declarations:
    return None if first is None or second is None else first | second


class Composite:
    """A value made of expressions. Branches and loops merge two of one `signature` leaf by leaf."""

    @property
    def signature(self) -> Any:
        raise NotImplementedError

    @property
    def leaves(self) -> tuple[Expr, ...]:
        raise NotImplementedError

    def with_leaves(self, leaves: Sequence[Expr]) -> Any:
        raise NotImplementedError

    def merged_with(self, other: Any) -> Any:
        """This value, with static facts that also hold for `other`."""
        return self


@dataclass(frozen=True)
class TileType:
    """A checked tile type, with its defaults filled in. `pl.TileType` makes them."""

    shape: tuple[int, int]
    dtype: DataType
    target_memory: MemorySpace = MemorySpace.Vec
    valid_shape: tuple[int, int] | None = None  # -1: set at run time
    layout: Layout = Layout.ND
    fractal: int | None = None
    pad: TilePad = TilePad.null
    compact: int = 0
    compact_stated: bool = field(default=True, compare=False)
    keeps_pitch: bool = False  # a slice of a fractal tile, whose pitch is in its descriptor
    extents: tuple[int, ...] = ()  # the shape of a convolution tile, which has more than two axes
    valid_extents: tuple[int, ...] = ()

    @property
    def space(self) -> Space:
        return self.target_memory.value

    @property
    def size(self) -> int:
        """Bytes."""
        return (self.shape[0] * self.shape[1] * self.dtype.bits + 7) // 8


class TileField(IntEnum):
    """The slots of a tile's descriptor."""

    ADDRESS = 0
    ROWS = 1
    COLUMNS = 2
    LOCKS = 3  # bit n: mutex n
    PITCH = 4  # for a type with `keeps_pitch`


@dataclass(eq=False)
class Descriptors(Array):
    """Those of one core's tiles. Tiles can take each other's place at run time only within a family."""

    handles: dict[Hashable, list[int]] = field(default_factory=dict)  # by family
    reshapings: list[tuple[Extent, Expr]] = field(default_factory=list)


@dataclass(eq=False)
class Extent(Element):
    """The valid rows or columns in a descriptor. `handle` is None if that is chosen at run time."""

    array: Descriptors
    which: TileField
    family: Hashable
    handle: int | None

    def possible_values(self) -> list[Index]:
        handles = self.array.handles[self.family] if self.handle is None else [self.handle]
        assigned = [
            value
            for target, value in self.array.reshapings
            if target.which is self.which
            and (target.family == self.family if target.handle is None else target.handle in handles)
        ]
        return [*(self.array.initial[handle + self.which] for handle in handles), *assigned]


def family_of(tile_type: TileType) -> Hashable:
    return tile_type.target_memory, tile_type.shape, tile_type.dtype, tile_type.layout


@dataclass(frozen=True, eq=False)
class Tile(Composite):
    """`handle` is the index of the tile's mutable descriptor in `descriptors`."""

    type: TileType
    descriptors: Descriptors = field(repr=False)
    handle: Expr
    family: Hashable  # of the type that the descriptor was made for
    mutex_ids: frozenset[int] = frozenset()  # every id that it may have at run time
    buffers: frozenset[Any] = frozenset()  # every group that it may belong to
    declared_at: Declarations = None

    def field(self, which: TileField) -> Element:
        index = self.handle + int(which)
        if which in (TileField.ROWS, TileField.COLUMNS):
            return Extent(INT64, self.descriptors, index, which, self.family, constant_of(self.handle))
        return Element(INT64, self.descriptors, index)

    @property
    def dtype(self) -> DataType:
        return self.type.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return self.type.shape

    @property
    def space(self) -> Space:
        return self.type.space

    @property
    def valid_shape(self) -> tuple[Expr, Expr]:
        return self.field(TileField.ROWS), self.field(TileField.COLUMNS)

    @property
    def signature(self) -> Any:
        return Tile, replace(self.type, valid_shape=None)

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return (self.handle,)

    def with_leaves(self, leaves: Sequence[Expr]) -> Tile:
        return replace(self, handle=leaves[0])

    def merged_with(self, other: Tile) -> Tile:
        return replace(
            self,
            mutex_ids=self.mutex_ids | other.mutex_ids,
            buffers=self.buffers | other.buffers,
            declared_at=either(self.declared_at, other.declared_at),
        )


@dataclass(frozen=True, eq=False)
class Ptr(Composite):
    """A host address in the launch's buffer number `buffer` (-1: any). Address 0 is an absent argument."""

    dtype: DataType
    buffer: Expr
    address: Expr

    @property
    def signature(self) -> Any:
        return Ptr, self.dtype

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return self.buffer, self.address

    def with_leaves(self, leaves: Sequence[Expr]) -> Ptr:
        return Ptr(self.dtype, *leaves)


@dataclass(frozen=True, eq=False)
class Tensor(Composite):
    """A view of global memory. Sizes and strides are INT64 and count elements; static ones are `Const`."""

    dtype: DataType
    layout: Layout
    buffer: Expr
    address: Expr
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    rings: frozenset[Any] = frozenset()  # the buffer between pipeline stages that it lies in, if any
    rotates: bool = False  # whether it is that buffer's first slot
    arguments: frozenset[int] = frozenset()  # the buffers whose argument, as it was passed, it may be

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def signature(self) -> Any:
        return Tensor, self.dtype, self.layout, self.rank

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return self.buffer, self.address, *self.shape, *self.strides

    def with_leaves(self, leaves: Sequence[Expr]) -> Tensor:
        buffer, address, *sizes = leaves
        shape, strides = tuple(sizes[: self.rank]), tuple(sizes[self.rank :])
        return replace(self, buffer=buffer, address=address, shape=shape, strides=strides)

    def merged_with(self, other: Tensor) -> Tensor:
        return replace(self, arguments=self.arguments | other.arguments)
