"""Flags between pipes, events between cores, and mutexes. The machine checks run-time ids."""

from __future__ import annotations

from typing import Any

from jumar.base.chip import EVENT_COUNT, FLAG_COUNT, FLAG_PATHS, MUTEX_COUNT
from jumar.base.enums import CoreKind, CrossCoreSyncMode, PipeType
from jumar.base.errors import InvalidArgument, InvalidOperation, NotSupported
from jumar.ir.builder import current
from jumar.ir.expr import Index, constant_of
from jumar.ir.records import Opcode
from jumar.ir.sites import SyncUse
from jumar.ops import checks
from jumar.ops.system.barriers import synchronisation

_ACROSS_KINDS = (CrossCoreSyncMode.INTRA_BLOCK, CrossCoreSyncMode.UNICAST_BLOCK)


@synchronisation
def sync_src(*, set_pipe: PipeType, wait_pipe: PipeType, event_id: Index) -> None:
    """Sets flag `event_id` (0 to 7) for `wait_pipe`, once `set_pipe` has finished its earlier work."""
    _check_path(set_pipe, wait_pipe)
    _signal(Opcode.SET_FLAG, set_pipe, wait_pipe, event_id, "event_id", FLAG_COUNT)


@synchronisation
def sync_dst(*, set_pipe: PipeType, wait_pipe: PipeType, event_id: Index) -> None:
    """Holds back later work on `wait_pipe` until the matching `sync_src` has set the flag, and clears it."""
    _check_path(set_pipe, wait_pipe)
    _signal(Opcode.WAIT_FLAG, wait_pipe, set_pipe, event_id, "event_id", FLAG_COUNT)


@synchronisation
def set_cross_core(
    *, pipe: PipeType, event_id: Index, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK
) -> None:
    """Signals event `event_id` (0 to 15) to other cores, once `pipe` has finished its earlier work.

    INTRA_BLOCK goes between a block's cube core and both its vector cores, UNICAST_BLOCK between the cube
    core and one of them, INTER_SUBBLOCK between the two vector cores, and INTER_BLOCK between all cores of
    the caller's kind.
    """
    _check_event(pipe, sync_mode)
    if pipe is PipeType.S and sync_mode not in _ACROSS_KINDS:
        raise NotSupported(
            f"set_cross_core takes PipeType.S only with INTRA_BLOCK or UNICAST_BLOCK, not {sync_mode.name}",
            hint="name the pipe whose work the other cores wait for",
        )
    _signal(Opcode.SET_EVENT, pipe, sync_mode, event_id, "event_id", EVENT_COUNT)


@synchronisation
def wait_cross_core(
    *, pipe: PipeType, event_id: Index, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK
) -> None:
    """Holds back later work on `pipe` until the other cores have signalled the event, and consumes it."""
    _check_event(pipe, sync_mode)
    _signal(Opcode.WAIT_EVENT, pipe, sync_mode, event_id, "event_id", EVENT_COUNT)


@synchronisation
def mutex_lock(*, pipe: PipeType, mutex_id: Index) -> None:
    """Holds back later work on `pipe` until all earlier locks of `mutex_id` (0 to 31) are unlocked."""
    _signal(Opcode.LOCK, concrete_pipe(pipe, "pipe"), 0, mutex_id, "mutex_id", MUTEX_COUNT)


@synchronisation
def mutex_unlock(*, pipe: PipeType, mutex_id: Index) -> None:
    """Unlocks the mutex once `pipe`, which locked it, has finished its earlier work."""
    _signal(Opcode.UNLOCK, concrete_pipe(pipe, "pipe"), 0, mutex_id, "mutex_id", MUTEX_COUNT)


def concrete_pipe(pipe: Any, parameter: str) -> PipeType:
    if checks.member(pipe, parameter, PipeType) is PipeType.ALL:
        raise InvalidArgument(
            f"{checks.subject(parameter)} must be one concrete pipe, got PipeType.ALL",
            hint="name the pipe, or use pl.system.bar_all() to wait for all of them",
        )
    current().require_pipe(pipe)
    return pipe


def _check_path(setter: PipeType, waiter: PipeType) -> None:
    if concrete_pipe(setter, "set_pipe") is concrete_pipe(waiter, "wait_pipe"):
        in_order = setter in (PipeType.S, PipeType.V)
        raise InvalidOperation(
            f"set_pipe and wait_pipe must differ, and both are {setter.name}",
            hint=f"{setter.name} runs in order and needs no sync"
            if in_order
            else f"use pl.system.bar_{setter.name.lower()}() within one pipe",
        )
    core = current().core
    if waiter not in FLAG_PATHS[core][setter]:
        others = ", ".join(pipe.name for pipe in FLAG_PATHS[core][setter])
        raise NotSupported(
            f"a {core.value} core has no synchronization path from {setter.name} to {waiter.name}",
            hint=f"{setter.name} can signal {others}; or use pl.system.bar_all()",
        )


def _check_event(pipe: PipeType, sync_mode: CrossCoreSyncMode) -> None:
    concrete_pipe(pipe, "pipe")
    if checks.member(sync_mode, "sync_mode", CrossCoreSyncMode) is CrossCoreSyncMode.INTER_SUBBLOCK:
        current().require_core(CoreKind.VECTOR)


def _signal(opcode: Opcode, pipe: PipeType, peer: int, id: Index, parameter: str, count: int) -> None:
    builder, id = current(), checks.proper_integer(id, parameter)
    known = None if constant_of(id) is None else checks.constant_integer(id, parameter, 0, count - 1)
    builder.tables.sync_uses.append(SyncUse(builder.core, opcode, pipe, peer, known, builder.call.location))
    builder.synchronise(opcode, pipe, id, peer)
