"""What the machine's checks need to know of a kernel's text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from jumar import machine
from jumar.base.chip import CAPACITY
from jumar.base.locations import Location
from jumar.ir.program import KernelProgram
from jumar.ir.sites import Allocation, Tables
from jumar.runtime.handover_sites import handover_sites


def check_tables(program: KernelProgram) -> machine.CheckTables:
    tables = program.tables
    tables.handovers = handover_sites(program)
    return machine.CheckTables.of(tables.handovers, _sharing_tiles(tables))


def _sharing_tiles(tables: Tables) -> Iterator[machine.SharingTile]:
    """For each operand, those of the tiles that it may be which share bytes with another."""
    declared: dict[Location, list[int]] = defaultdict(list)
    for number in _overlapping(tables.allocations):
        declared[tables.allocations[number].location].append(number)
    spaces = {tables.allocations[number].space for numbers in declared.values() for number in numbers}
    for site, described in enumerate(tables.sites.entries if declared else ()):
        for index, operand in enumerate(described.operands):
            if operand.tile_type is None or operand.tile_type.space not in spaces:
                continue
            if operand.declared_at is None:
                yield machine.SharingTile(site, index, 0, CAPACITY[operand.tile_type.space], -1)
            for location in operand.declared_at or ():
                for number in declared[location]:
                    tile = tables.allocations[number]
                    yield machine.SharingTile(site, index, tile.address, tile.address + tile.size, number)


def _overlapping(tiles: list[Allocation]) -> set[int]:
    found = set()
    ordered = sorted(range(len(tiles)), key=lambda number: (tiles[number].space, tiles[number].address))
    for _, numbers in groupby(ordered, key=lambda number: tiles[number].space):
        reach, furthest = 0, -1
        for number in numbers:
            tile = tiles[number]
            if tile.address < reach:
                found |= {number, furthest}
            reach, furthest = max((reach, furthest), (tile.address + tile.size, number))
    return found
