"""Barriers: of one pipe, of one core, and of all cores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jumar.base.enums import CoreKind, MemorySpace, PipeType, SyncCoreType
from jumar.base.errors import InvalidArgument
from jumar.ir.builder import current
from jumar.ir.expr import Index
from jumar.ir.records import Opcode
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks, removed
from jumar.ops.registry import op
from jumar.ops.system.enums import SyncAllMode

synchronisation = op("Synchronisation", namespace="system")

_TAKING_PART = {
    SyncCoreType.AIV_ONLY: {CoreKind.VECTOR: MemorySpace.Vec},
    SyncCoreType.AIC_ONLY: {CoreKind.CUBE: MemorySpace.Mat},
    SyncCoreType.MIX: {CoreKind.VECTOR: MemorySpace.Vec, CoreKind.CUBE: MemorySpace.Mat},
}


@synchronisation
def bar_all() -> None:
    """Waits until every pipe of this core has finished its earlier work. Other cores are not affected."""
    current().synchronise(Opcode.BARRIER, PipeType.ALL)


@synchronisation
def bar_m() -> None:
    """Lets earlier matmuls end before later ones start. It does not order M with other pipes."""
    current().synchronise(Opcode.BARRIER, PipeType.M)


@synchronisation
def bar_fix() -> None:
    """Lets earlier work on FIX end before later work on FIX starts. It orders no other pipe."""
    current().synchronise(Opcode.BARRIER, PipeType.FIX)


@synchronisation
def bar_mte1() -> None:
    """Lets earlier moves out of L1 end before later ones start. It orders no other pipe."""
    current().synchronise(Opcode.BARRIER, PipeType.MTE1)


@synchronisation
def bar_mte2() -> None:
    """Lets earlier loads end before later loads start. It orders no other pipe."""
    current().synchronise(Opcode.BARRIER, PipeType.MTE2)


@synchronisation
def bar_mte3() -> None:
    """Lets earlier stores end before later stores start. It orders no other pipe."""
    current().synchronise(Opcode.BARRIER, PipeType.MTE3)


@synchronisation
def sync_all(
    workspaces: Sequence[Any] | None = None,
    *,
    core_type: SyncCoreType = SyncCoreType.MIX,
    mode: SyncAllMode | None = None,
) -> None:
    """Waits until every core of `core_type` has finished its earlier work and reached a `sync_all`.

    MIX needs the call in both sections, and a core of another type passes over it. `mode` and `workspaces`
    are removed from the language: SOFT takes a zeroed tensor, a tile per kind of core and, optionally, how
    many cores take part.
    """
    builder = current()
    spaces = _TAKING_PART[checks.member(core_type, "core_type", SyncCoreType)]
    used_cores: Index = 0
    if mode is not None:
        checks.member(mode, "mode", SyncAllMode)
        removed.use_of("sync_all(mode=)")
    if mode is SyncAllMode.SOFT:
        used_cores = _check_workspaces(workspaces, list(spaces.values()))
    elif workspaces is not None and workspaces not in ([], ()):
        raise InvalidArgument("a hard sync_all takes no workspace", hint="pass only core_type=")
    if builder.core in spaces:
        builder.synchronise(Opcode.SYNC_ALL, PipeType.S, used_cores, core_type)


def _check_workspaces(workspaces: Any, spaces: list[MemorySpace]) -> Index:
    """Gives the number of cores that take part, or 0 for all."""
    items = workspaces if isinstance(workspaces, list | tuple) else []
    given = {item.type.target_memory for item in items if isinstance(item, Tile)}
    if not any(isinstance(item, Tensor) for item in items) or not given.issuperset(spaces):
        tiles = " and ".join(f"a {space.name} tile" for space in spaces)
        raise InvalidArgument(
            f"a soft sync_all requires a list of workspaces: a tensor and {tiles}",
            hint="or leave out mode=, since a hard sync_all needs none",
        )
    counts = [checks.integer(item, "used_cores") for item in items if not isinstance(item, Tensor | Tile)]
    return counts[-1] if counts else 0
