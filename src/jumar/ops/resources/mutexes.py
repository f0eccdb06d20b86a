"""Chooses the ids of groups with `mutex_ids="auto"`, once all of a core's tiles are known."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import replace
from itertools import combinations

from jumar.base.chip import MUTEX_COUNT
from jumar.base.errors import InvalidTile, MutexMismatch
from jumar.ir.builder import Builder, current
from jumar.ir.expr import constant_of
from jumar.ir.sites import Allocation
from jumar.ir.values import Tile, TileField

ANY_ID = frozenset(range(MUTEX_COUNT))


class _Requests(dict[int, int]):
    """For the number of each allocation that wants ids, its tile's handle."""


def request(tiles: list[Tile]) -> frozenset[int]:
    """Asks for ids for the tiles that were placed last. Returns those that they may get."""
    builder = current()
    first = len(builder.tables.allocations) - len(tiles)
    requests = builder.state(_Requests)
    requests.update({first + slot: int(constant_of(tile.handle) or 0) for slot, tile in enumerate(tiles)})
    return ANY_ID


def assign_requested(builder: Builder) -> None:
    """Tiles that share bytes share an id, and the others get different ones while any are left."""
    requests = builder.state(_Requests)
    allocations = builder.tables.allocations
    settled = [tile for tile in allocations if tile.core is builder.core and tile.mutex_ids]
    uses = Counter(id for tile in settled for id in tile.mutex_ids)
    for number in sorted(requests, key=lambda number: allocations[number].size):
        tile = allocations[number]
        ids = _inherited_ids(tile, settled) or {min(ANY_ID, key=lambda id: (uses[id], id))}
        uses.update(ids)
        allocations[number] = replace(tile, mutex_ids=tuple(sorted(ids)))
        settled.append(allocations[number])
        builder.descriptors.initial[requests[number] + TileField.LOCKS] = sum(1 << id for id in ids)


def _inherited_ids(tile: Allocation, settled: list[Allocation]) -> set[int]:
    """All the ids of the tiles within this one; failing that, those of the smallest tile around it."""
    overlapping = [other for other in settled if tile.overlaps(other)]
    for other in overlapping:
        if not _within(tile, other) and not _within(other, tile):
            raise InvalidTile(
                f'{tile.name} has mutex_ids="auto" and partially overlaps {other.name}',
                hint="move one of them, or list the mutex ids of both",
                location=tile.location,
            )
    inner = {id for other in overlapping if _within(other, tile) for id in other.mutex_ids}
    if inner or not overlapping:
        return inner
    return set(min(overlapping, key=lambda other: other.size).mutex_ids)


def warn_of_mismatches(allocations: list[Allocation]) -> None:
    """Today's upstream warns of tiles that share bytes and no id, whether or not they race."""
    for first, second in combinations([tile for tile in allocations if tile.mutex_ids], 2):
        if first.overlaps(second) and set(first.mutex_ids).isdisjoint(second.mutex_ids):
            message = f"{second.name} overlaps {first.name}, and they share no mutex id"
            warnings.warn_explicit(message, MutexMismatch, second.location.file, second.location.line)


def _within(inner: Allocation, outer: Allocation) -> bool:
    return outer.address <= inner.address and inner.address + inner.size <= outer.address + outer.size
