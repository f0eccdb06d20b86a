"""Groups of tiles that take turns."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from jumar.base.chip import EVENT_COUNT, MUTEX_COUNT
from jumar.base.dtypes import INT64
from jumar.base.enums import Space
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidShape, InvalidType, InvalidVal
from jumar.base.locations import Location
from jumar.ir.builder import current
from jumar.ir.expr import Element, Expr, Index, as_index, choose
from jumar.ir.values import Composite, Declarations, Descriptors, Tile, TileField, TileType, either, family_of
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.resources import mutexes
from jumar.ops.resources.indexing import checked_index
from jumar.ops.resources.tiles import checked_type, declared_name, is_own, place
from jumar.ops.versions import older_only

MAX_DEPTH = 4096


@dataclass(frozen=True)
class Buffer:
    """A group, or a ring in global memory, as declared. It is equal on both kinds of core."""

    name: str
    location: Location
    space: Space
    addresses: tuple[int, ...]
    tile_size: int
    fwd_ids: tuple[int, ...]
    bwd_ids: tuple[int, ...]
    locks: int = 0  # how many mutex ids are listed for each tile
    # August's compiler gives a 4-bit element a byte when it lays slots out from one address.
    spaced_wider_before: bool = False

    @property
    def depth(self) -> int:
        return len(self.addresses)

    @property
    def has_events(self) -> bool:
        return bool(self.fwd_ids or self.bwd_ids)

    def overlaps(self, other: Buffer) -> bool:
        if self.space is Space.GM:
            return False  # its address is known only at run time
        pairs = product(self.addresses, other.addresses)
        return self.space is other.space and any(-self.tile_size < a - b < other.tile_size for a, b in pairs)


class TurnsTaken(list[tuple[Buffer, Location]]):
    """Each `next` so far."""


@dataclass(frozen=True, eq=False)
class TileGroup(Composite):
    """`depth` consecutive descriptors from `first`, and the slot `cursor` that holds the current turn."""

    type: TileType
    depth: int
    descriptors: Descriptors = field(repr=False)
    first: Expr
    cursor: Expr
    mutex_ids: frozenset[int] = frozenset()
    buffers: frozenset[Buffer] = frozenset()
    declared_at: Declarations = None

    def next(self) -> Tile:
        """Moves on by one tile, and returns that one. The first call returns tile 0."""
        if self.depth > 1:
            for buffer in self.buffers:
                current().state(TurnsTaken).append((buffer, current().call.location))
            current().assign(self._turn, choose(self._turn.eq(self.depth - 1), 0, self._turn + 1))
        return self.current()

    def current(self) -> Tile:
        """The tile that `next` returned last."""
        return self.slot(self._turn if self.depth > 1 else 0)

    def previous(self) -> Tile:
        """The tile before the current one."""
        return self.slot(choose(self._turn.eq(0), self.depth - 1, self._turn - 1) if self.depth > 1 else 0)

    def __getitem__(self, index: Index) -> Tile:
        checks.refuse_bool(index, "the index of a tile group")
        return self.slot(checked_index(index, self.depth, "tile group"))

    def slot(self, index: Index) -> Tile:
        handle = current().let(self.first + index * len(TileField))
        family = family_of(self.type)
        return Tile(
            self.type, self.descriptors, handle, family, self.mutex_ids, self.buffers, self.declared_at
        )

    def slots(self) -> list[Tile]:
        return [self.slot(index) for index in range(self.depth)]

    @property
    def _turn(self) -> Element:
        return Element(INT64, self.descriptors, self.cursor)

    @property
    def signature(self) -> Hashable:
        return TileGroup, replace(self.type, valid_shape=None), self.depth

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return self.first, self.cursor

    def with_leaves(self, leaves: Sequence[Expr]) -> TileGroup:
        return replace(self, first=leaves[0], cursor=leaves[1])

    def merged_with(self, other: TileGroup) -> TileGroup:
        return replace(
            self,
            mutex_ids=self.mutex_ids | other.mutex_ids,
            buffers=self.buffers | other.buffers,
            declared_at=either(self.declared_at, other.declared_at),
        )


@op("Resources")
def make_tile_group(
    *,
    type: TileType,
    addrs: int | Sequence[int],
    mutex_ids: str | Sequence[int | Sequence[int]] | None = None,
    depth: int | None = None,
    fwd_ids: Sequence[int] | None = None,
    bwd_ids: Sequence[int] | None = None,
) -> TileGroup:
    """Tiles of one type, one after another from the address `addrs`, or at each address in a list.

    Under auto_mutex, an op on a tile holds the tile's `mutex_ids`: one id or list per tile, or "auto".
    `fwd_ids` and `bwd_ids` are the cross-core events of a buffer between two pipeline stages.
    """
    builder, tile_type, name = current(), checked_type(type, "type"), declared_name()
    automatic = isinstance(mutex_ids, str) and mutex_ids == "auto"
    listed = [] if automatic else _listed_ids(mutex_ids, is_own(tile_type))
    count, locks = _depth(depth, len(listed)), len(listed[0]) if listed else 0
    if (automatic or listed) and not builder.settings.auto_mutex:
        hint = "turn auto_mutex on, or give the group only a depth"
        older_only(InvalidArgument, "mutex_ids with auto_mutex=False", hint)
    if not listed or not is_own(tile_type):
        listed = [()] * count
    addresses = _addresses(addrs, count, tile_type)
    tiles = [
        place(tile_type, address, f"{name}[{slot}]" if count > 1 else name, ids)
        for slot, (address, ids) in enumerate(zip(addresses, listed, strict=True))
    ]
    possible = frozenset(id for ids in listed for id in ids)
    if automatic and is_own(tile_type):
        possible = mutexes.request(tiles)
    cursor = as_index(builder.descriptors.extend([count - 1]))
    if builder.loop_depth:
        builder.assign(Element(INT64, builder.descriptors, cursor), as_index(count - 1))
    events = checked_events(fwd_ids, "fwd_ids"), checked_events(bwd_ids, "bwd_ids")
    buffer = Buffer(name, builder.call.location, tile_type.space, tuple(addresses), tile_type.size, *events)
    is_wider = tile_type.dtype.bits == 4 and count > 1 and not isinstance(addrs, list | tuple)
    buffer = replace(buffer, locks=locks, spaced_wider_before=is_wider)
    return TileGroup(
        tile_type,
        count,
        builder.descriptors,
        tiles[0].handle,
        cursor,
        possible,
        frozenset([buffer]),
        tiles[0].declared_at,
    )


def check_choice(chosen: Tile | TileGroup) -> None:
    """Of what a run-time branch chooses. The card's code takes a fixed number of locks for each op."""
    counts = {buffer.name: buffer.locks for buffer in chosen.buffers if buffer.locks}
    if len(set(counts.values())) > 1:
        listing = ", ".join(f"{count} for {name}" for name, count in sorted(counts.items()))
        raise InvalidOperation(
            f"a run-time branch cannot choose between tiles with different numbers of mutex ids: {listing}",
            hint="give their groups as many ids for each tile",
        )


def _listed_ids(mutex_ids: object, own: bool) -> list[tuple[int, ...]]:
    if mutex_ids is None:
        return []
    if not isinstance(mutex_ids, list | tuple):
        raise (InvalidArgument if isinstance(mutex_ids, str) else InvalidType)(
            f'make_tile_group: mutex_ids must be a list, "auto" or None, got {checks.describe(mutex_ids)}'
        )
    highest = MUTEX_COUNT - 1 if own else None
    listed = [
        tuple(
            checks.constant_integer(id, "each of mutex_ids", 0, highest)
            for id in (entry if isinstance(entry, list | tuple) else [entry])
        )
        for entry in mutex_ids
    ]
    for ids in listed:
        if not ids or len(set(ids)) != len(ids):
            raise InvalidVal(
                f"make_tile_group: one tile's mutex_ids must not be empty or hold duplicates, got {list(ids)}"
            )
        if len(ids) != len(listed[0]):
            raise InvalidArgument("make_tile_group: every tile must have the same mutex ID count")
    return listed


def _depth(depth: object, listed: int) -> int:
    if depth is None and not listed:
        raise InvalidArgument(
            "make_tile_group: depth is required unless mutex_ids lists the tiles", hint="add depth=2, say"
        )
    checks.refuse_bool(depth, "depth")
    count = checks.constant_integer(listed if depth is None else depth, "depth", 1, MAX_DEPTH)
    if listed and listed != count:
        raise InvalidShape(f"make_tile_group: mutex_ids has {listed} entries, but depth is {count}")
    return count


def _addresses(addrs: object, count: int, tile_type: TileType) -> list[int]:
    if not isinstance(addrs, list | tuple):
        base = checks.constant_integer(addrs, "addrs", 0)
        return [base + slot * tile_type.size for slot in range(count)]
    if len(addrs) != count:
        raise InvalidShape(
            f"make_tile_group: addrs has {len(addrs)} entries, but the group has {count} tiles"
        )
    return [checks.constant_integer(address, "each of addrs", 0) for address in addrs]


def checked_events(ids: object, parameter: str) -> tuple[int, ...]:
    if ids is None:
        return ()
    given = checks.integers(ids, parameter)
    return tuple(checks.constant_integer(id, f"each of {parameter}", 0, EVENT_COUNT - 1) for id in given)
