"""What the machine's checks need to know of a kernel's text."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from jumar import machine
from jumar.base.chip import CAPACITY
from jumar.base.locations import Location
from jumar.codegen.operands import leaves_of
from jumar.ir.expr import Apply, Array, Element, Expr, Var
from jumar.ir.program import Assign, CoreProgram, If, Inline, Issue, KernelProgram, walk
from jumar.ir.sites import Allocation, Tables
from jumar.ir.traits import Trait

_Storage = Var | Array


def check_tables(program: KernelProgram) -> machine.CheckTables:
    sites = program.tables.sites
    heeded = {site for core in program.cores.values() for site in _heeded_sites(core)}
    listeners = [site for site in heeded if Trait.ATOMIC in sites[site].traits]
    return machine.CheckTables.of(listeners, _sharing_tiles(program.tables))


def _heeded_sites(program: CoreProgram) -> set[int]:
    """The instructions with a result that can reach a branch, or an operand of another instruction."""
    sources: dict[_Storage, list[_Storage]] = defaultdict(list)
    pending: list[_Storage] = []
    results: dict[_Storage, int] = {}
    for statement in walk(program.body):
        if isinstance(statement, Assign):
            sources[next(_storage_in(statement.target))] += _storage_in(statement.value)
        elif isinstance(statement, If):
            pending += _storage_in(statement.condition)
        elif isinstance(statement, Inline):
            for result in statement.results:
                sources[result] += _storage_in(*leaves_of(statement.operands))
        elif isinstance(statement, Issue) and statement.work:
            pending += _storage_in(*leaves_of(statement.work.operands))
            results.update(dict.fromkeys(statement.work.results, statement.site))
    heeded = set()
    while pending:
        storage = pending.pop()
        heeded.add(storage)
        pending += sources.pop(storage, ())
    return {site for result, site in results.items() if result in heeded}


def _storage_in(*expressions: Expr) -> Iterator[_Storage]:
    pending, seen = list(expressions), set()
    while pending:
        expression = pending.pop()
        if isinstance(expression, Var):
            yield expression
        elif isinstance(expression, Element):
            yield expression.array
            pending.append(expression.index)
        elif isinstance(expression, Apply) and expression not in seen:
            seen.add(expression)
            pending += expression.arguments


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
