"""The text of `jumar check --map`."""

from __future__ import annotations

from collections.abc import Iterator

from jumar.base.chip import CAPACITY
from jumar.base.enums import CoreKind
from jumar.ir.program import KernelProgram
from jumar.ir.sites import Tables
from jumar.timeline import memory


def memory_map(program: KernelProgram) -> str:
    return "\n".join(line for core in program.cores for line in _core_lines(program.tables, core))


def _core_lines(tables: Tables, core: CoreKind) -> Iterator[str]:
    yield f"  {core.value} core"
    for space, stretches in memory.spaces(tables, core).items():
        free = memory.free_bytes(stretches)
        yield f"    {space.name}: {CAPACITY[space] - free} bytes used, {free} free"
        for start, size, _, description in stretches:
            yield f"      {start:#07x}-{start + size:#07x} {size:>7}  {description}"
    yield from (f"    {line}" for line in memory.sync_ids(tables, core))
