"""Barriers: of one pipe, of one core, and of all cores."""

from __future__ import annotations

from jumar.base.enums import CoreKind, PipeType, SyncCoreType
from jumar.ir.builder import current
from jumar.ir.expr import Index
from jumar.ir.records import Opcode
from jumar.ops import checks
from jumar.ops.registry import op

synchronisation = op("Synchronisation", namespace="system")

_TAKING_PART = {
    SyncCoreType.AIV_ONLY: {CoreKind.VECTOR},
    SyncCoreType.AIC_ONLY: {CoreKind.CUBE},
    SyncCoreType.MIX: {CoreKind.VECTOR, CoreKind.CUBE},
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
def sync_all(*, core_type: SyncCoreType = SyncCoreType.MIX) -> None:
    """Waits until every core of `core_type` has finished its earlier work and reached a `sync_all`.

    MIX needs the call in both sections, and a core of another type passes over it.
    """
    meet(core_type, 0)


def meet(core_type: SyncCoreType, used_cores: Index) -> None:
    """`used_cores` is how many take part, or 0 for all."""
    builder = current()
    if builder.core in _TAKING_PART[checks.member(core_type, "core_type", SyncCoreType)]:
        builder.synchronise(Opcode.SYNC_ALL, PipeType.S, used_cores, core_type)
