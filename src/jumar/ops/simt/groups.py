"""Cooperative groups: handles on a grid, a block, or some lanes of one warp."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from jumar.base.dtypes import BOOL, INT32, INT64, UINT32, UINT64
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidType
from jumar.emit import Value
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr, as_index, choose
from jumar.ir.sites import Diagnostic
from jumar.ir.threads import WARP, Stop
from jumar.ir.values import Composite
from jumar.ops import checks
from jumar.ops.resources.structs import NamedTuple
from jumar.ops.scalar import to_dtype
from jumar.ops.simt import indices, warps
from jumar.ops.simt.indices import lane, lanes_between, thread_number
from jumar.ops.simt.integers import count_bits, zeros
from jumar.ops.simt.operands import alike
from jumar.ops.simt.state import function, meet, simt_op

_FAMILY = "SIMT groups"
_UNEVEN = Diagnostic(
    "misuse",
    "error",
    "A group of {0} threads cannot be cut into tiles of {1}.",
    "Choose a size that divides the parent's, and is smaller if the parent is a tile.",
)
_MISSING = Diagnostic(
    "misuse",
    "error",
    "The group has the lanes {0:#010x}, and only {1:#010x} of them reach this call together.",
    "Call it where every member of the group does, or take pl.simt.coalesced_threads() inside the branch.",
)
_grid, _block = simt_op(_FAMILY, namespace="simt.GridGroup"), simt_op(_FAMILY, namespace="simt.ThreadBlock")
_lanes = simt_op(_FAMILY, namespace="simt.CoalescedGroup")


@dataclass(frozen=True, eq=False)
class _Group(Composite):
    @property
    def signature(self) -> type:
        return type(self)

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def with_leaves(self, leaves: Sequence[Expr]) -> Any:
        return type(self)(*leaves)


class GridGroup(_Group):
    @_grid
    def is_valid(self) -> Expr:
        """True."""
        return Const(BOOL, 1)

    @_grid
    def sync(self) -> None:
        """Waits for every thread of the grid, which may have no more blocks than there are vector cores."""
        meet(Stop.GRID)

    @_grid
    def thread_rank(self) -> Expr:
        """The thread's number in the grid, as UINT64."""
        return to_dtype(function().block_number * _product(function().block) + thread_number(), UINT64)

    @_grid
    def block_rank(self) -> Expr:
        """The block's number in the grid, as UINT64."""
        return to_dtype(function().block_number, UINT64)

    @_grid
    def size(self) -> Expr:
        """The grid's threads, as UINT64."""
        return to_dtype(_product(function().grid + function().block), UINT64)

    @_grid
    def num_blocks(self) -> Expr:
        """The grid's blocks, as UINT64."""
        return to_dtype(_product(function().grid), UINT64)

    @_grid
    def group_dim(self) -> NamedTuple:
        """`grid_dim()`."""
        return indices.grid_dim()

    @_grid
    def block_index(self) -> NamedTuple:
        """`block_idx()`."""
        return indices.block_idx()


class ThreadBlock(_Group):
    @_block
    def sync(self) -> None:
        """`syncthreads()`."""
        meet(Stop.BLOCK)

    @_block
    def thread_rank(self) -> Expr:
        """`linear_thread_idx()`."""
        return indices.linear_thread_idx()

    @_block
    def size(self) -> Expr:
        """The block's threads, as UINT32."""
        return to_dtype(_product(function().block), UINT32)

    @_block
    def group_index(self) -> NamedTuple:
        """`block_idx()`."""
        return indices.block_idx()

    @_block
    def thread_index(self) -> NamedTuple:
        """`thread_idx()`."""
        return indices.thread_idx()

    @_block
    def group_dim(self) -> NamedTuple:
        """`block_dim()`."""
        return indices.block_dim()


@dataclass(frozen=True, eq=False)
class _Lanes(_Group):
    """Members are ranked in the order of their lanes. The fields are UINT32."""

    members: Expr
    place: Expr  # among the groups that its parent was cut into
    siblings: Expr

    @_lanes
    def sync(self) -> None:
        """Waits for the other members, and orders their accesses."""
        meet(Stop.WARP)
        self._require_all()

    @_lanes
    def thread_rank(self) -> Expr:
        """The thread's place among the members, as UINT32."""
        return _count(self.members & lanes_between(0, lane()))

    @_lanes
    def size(self) -> Expr:
        """How many members there are, as UINT32."""
        return _count(self.members)

    @_lanes
    def meta_group_rank(self) -> Expr:
        """The group's place among those that its parent was cut into."""
        return self.place

    @_lanes
    def meta_group_size(self) -> Expr:
        """How many groups its parent was cut into."""
        return self.siblings

    @_lanes
    def shfl(self, value: object, src_rank: object, /) -> Expr:
        """The `value` of the member with the rank `src_rank`, modulo the group's size."""
        return self._shuffle(value, _unsigned(src_rank, "src_rank") % self.size())

    @_lanes
    def shfl_up(self, value: object, delta: object, /) -> Expr:
        """The `value` of the member `delta` ranks below, or the thread's own if there is none."""
        return self._shuffle(value, self.thread_rank() - _unsigned(delta, "delta"))

    @_lanes
    def shfl_down(self, value: object, delta: object, /) -> Expr:
        """The `value` of the member `delta` ranks above, or the thread's own if there is none."""
        return self._shuffle(value, self.thread_rank() + _unsigned(delta, "delta"))

    @_lanes
    def any(self, predicate: object, /) -> Expr:
        """INT32 1 if `predicate` holds for any member, or else 0."""
        return to_dtype(self.voters(predicate).ne(0), INT32)

    @_lanes
    def all(self, predicate: object, /) -> Expr:
        """INT32 1 if `predicate` holds for every member, or else 0."""
        return to_dtype(self.voters(predicate).eq(self.members), INT32)

    @_lanes
    def ballot(self, predicate: object, /) -> Expr:
        """UINT32 with the bit of each rank whose `predicate` holds."""
        return Apply(UINT32, _by_rank, (to_dtype(self.voters(predicate), UINT32), self.members))

    def voters(self, predicate: object) -> Expr:
        """The lanes of the members whose predicate holds."""
        votes = warps.warp_ballot(predicate)
        self._require_all()
        return votes & self.members

    def _shuffle(self, value: object, rank: Expr) -> Expr:
        (operand,) = alike(warps.SHUFFLED, value=value)
        found = current().let(Apply(INT64, _lane_of_rank, (self.members, rank)))
        meet(Stop.WARP, operand)
        self._require_all()
        return warps.offered_by(choose(found < WARP, found, lane()), operand.dtype)

    def _require_all(self) -> None:
        present = warps.active_lanes() & self.members
        current().report_if(present.ne(self.members), _MISSING, self.members, present)


class CoalescedGroup(_Lanes):
    """Any lanes of one warp."""


class ThreadBlockTile(_Lanes):
    """Neighbouring lanes of one warp."""

    @simt_op(_FAMILY, namespace="simt.ThreadBlockTile")
    def shfl_xor(self, value: object, lane_mask: object, /) -> Expr:
        """The `value` of the member whose rank differs in the bits of `lane_mask`."""
        return self._shuffle(value, warps.flipped(self.thread_rank(), _unsigned(lane_mask, "lane_mask")))


_group = simt_op(_FAMILY)


@_group
def this_grid() -> GridGroup:
    """All the threads of a SIMT kernel."""
    if not function().is_kernel:
        raise InvalidOperation(
            'simt.this_grid works only in a kernel with @pl.jit(mode="simt")',
            hint="end the SIMT function here, and call pl.system.sync_all in the kernel",
        )
    return GridGroup()


@_group
def this_thread_block() -> ThreadBlock:
    """All the threads of this block."""
    function()
    return ThreadBlock()


@_group
def coalesced_threads() -> CoalescedGroup:
    """The lanes of this warp that reach this call together."""
    return _made(CoalescedGroup, warps.warp_active_mask(), 0, 1)


@_group
def tiled_partition(parent: ThreadBlock | ThreadBlockTile, size: object, /) -> ThreadBlockTile:
    """The thread's tile of `size` neighbours: 1, 2, 4, 8, 16 or 32. It has a CoalescedGroup's methods too."""
    if not isinstance(parent, ThreadBlock | ThreadBlockTile):
        raise InvalidType(
            f"{checks.subject('parent')} must be a block or a tile, got {checks.describe(parent)}"
        )
    width, whole = warps.checked_width(size, "size"), current().let(as_index(parent.size()))
    uneven = (whole % width).ne(0)
    if isinstance(parent, ThreadBlockTile):
        uneven = uneven | (width >= whole)
    if isinstance(uneven, Const) and uneven.value:
        raise InvalidArgument(f"{checks.subject('size')} must divide the size of the parent group")
    current().report_if(uneven, _UNEVEN, whole, width)
    first = lane() - lane() % width
    members = lanes_between(first, first + width)
    return _made(ThreadBlockTile, members, parent.thread_rank() // width, whole // width)


@_group
def binary_partition(group: ThreadBlockTile | CoalescedGroup, predicate: object, /) -> CoalescedGroup:
    """The members of `group` whose `predicate` is the same as this thread's."""
    if not isinstance(group, _Lanes):
        raise InvalidType(
            f"{checks.subject('group')} must be a tile or a coalesced group, got {checks.describe(group)}"
        )
    voters = current().let(group.voters(predicate))
    voted = (voters & lanes_between(lane(), lane() + 1)).ne(0)
    is_split = voters.ne(0) & voters.ne(group.members)
    members = choose(voted, voters, group.members - voters)
    return _made(CoalescedGroup, members, voted & is_split, choose(is_split, 2, 1))


def _made(kind: Callable[..., Any], *values: object) -> Any:
    return kind(*(current().let(to_dtype(value, UINT32)) for value in values))


def _product(sizes: Sequence[Expr]) -> Expr:
    return math.prod(sizes, start=as_index(1))


def _unsigned(value: object, name: str) -> Expr:
    return as_index(to_dtype(checks.integer(value, name), UINT32))


def _count(bits: Expr) -> Expr:
    return to_dtype(Apply(INT32, count_bits, (bits,)), UINT32)


def _ranks(members: Value) -> Value:
    """For each lane, how many members are below it."""
    below = members.function.vector(UINT32, [(1 << number) - 1 for number in range(WARP)])
    return (below & members).intrinsic("ctpop")


def _lane_of_rank(members: Value, rank: Value) -> Value:
    """WARP if no member has that rank."""
    matching = _ranks(members).eq(rank.bits().min(WARP).cast(UINT32)).bitcast(UINT32, 0)
    return zeros(matching & members, "t").cast(INT64)


def _by_rank(voters: Value, members: Value) -> Value:
    ranks = _ranks(members)
    return voters.bitcast(BOOL, WARP).select(ranks.of(1) << ranks, 0).reduce("or")
