"""What a vector function computes with, apart from masks."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from jumar.base.chip import REGISTER_BYTES
from jumar.base.dtypes import UINT8, DataType
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Var
from jumar.ir.program import Statement
from jumar.ir.values import Composite, Tile
from jumar.ops import checks


def lanes_of(dtype: DataType) -> int:
    return REGISTER_BYTES // dtype.size


def held_as(dtype: DataType) -> DataType:
    """The type of a register's lanes. Two 4-bit elements share one."""
    return UINT8 if dtype.bits < 8 or dtype is DataType.BOOL else dtype


@dataclass(frozen=True, eq=False)
class Register(Composite):
    dtype: DataType
    value: Expr

    @property
    def lanes(self) -> int:
        return lanes_of(self.dtype)

    @property
    def signature(self) -> Hashable:
        return Register, self.dtype

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return (self.value,)

    def with_leaves(self, leaves: Sequence[Expr]) -> Register:
        return Register(self.dtype, leaves[0])


@dataclass(frozen=True, eq=False)
class AddressRegister(Composite):
    """A byte offset that follows the enclosing loops."""

    offset: Expr

    @property
    def signature(self) -> Hashable:
        return AddressRegister

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return (self.offset,)

    def with_leaves(self, leaves: Sequence[Expr]) -> AddressRegister:
        return AddressRegister(leaves[0])


@dataclass(eq=False)
class UnalignRegister:
    """Carries the bytes of a partly used block from one unaligned access to the next."""

    held_bytes: Var  # by stores, and not yet written out
    primed: bool = False  # for loads


@dataclass(frozen=True, eq=False)
class TileArgument:
    """A tile that the kernel passed in."""

    tile: Tile
    name: str
    number: int


@dataclass(frozen=True, eq=False)
class TilePointer(Composite):
    """A place in UB. Post-updating accesses move a cursor of their own, and leave the pointer as it is."""

    argument: TileArgument
    address: Expr
    home: list[Statement] = field(repr=False)  # the block on whose entry its cursors start at zero
    certain: bool = True  # False if it may also point into another argument
    cursors: dict[str, Var] = field(default_factory=dict, repr=False)

    @property
    def dtype(self) -> DataType:
        return self.argument.tile.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return self.argument.tile.shape

    @property
    def valid_shape(self) -> tuple[Expr, Expr]:
        return self.argument.tile.valid_shape

    def advanced(self, elements: object) -> TilePointer:
        builder = current()
        address = builder.let(self.address + checks.integer(elements, "the offset") * self.dtype.size)
        return TilePointer(self.argument, address, builder.statements, self.certain)

    @property
    def signature(self) -> Hashable:
        return TilePointer, self.dtype

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return (self.address,)

    def with_leaves(self, leaves: Sequence[Expr]) -> TilePointer:
        return replace(self, address=leaves[0], certain=False)
