"""Findings about flags, events, mutexes and phases that are used against their rules."""

from __future__ import annotations

from typing import NamedTuple

from jumar.base.enums import PipeType
from jumar.findings import pairing
from jumar.findings.edits import Remedy
from jumar.findings.finding import ERROR, MISUSE, WARNING, Finding
from jumar.findings.naming import Names
from jumar.ir.outcome import Misuse, MisuseKind


class _Wording(NamedTuple):
    severity: str
    message: str
    hint: str
    other_note: str = ""


_WORDINGS = {
    MisuseKind.FLAG_LEFT_SET: _Wording(
        WARNING,
        "Flag {id} from {pipe} to {peer} is still set when the kernel ends. On the chip it can let a wait of "
        "the next kernel pass too early.",
        "Each set needs one sync_dst with event_id={id}.",
    ),
    MisuseKind.FLAG_SET_TWICE: _Wording(
        ERROR,
        "Flag {id} from {pipe} to {peer} is set twice with no wait between. What the chip then does is "
        "undefined, and a later bar_all can hang.",
        "Put the matching sync_dst between the two, or give the second another event_id.",
        "sets it first",
    ),
    MisuseKind.EVENT_LEFT_SET: _Wording(
        WARNING,
        "Cross-core event {id} has been set more often than waited for when the kernel ends. On the chip it "
        "can let a wait of the next kernel pass too early.",
        "Match each set_cross_core with one pl.system.wait_cross_core(..., event_id={id}) on the other side.",
    ),
    MisuseKind.EVENT_OVERFLOW: _Wording(
        ERROR,
        "Cross-core event {id} can have more than 15 signals pending, which overflows the chip's counter.",
        "Keep the sender from running ahead: have the receiver signal back, and wait for that.",
    ),
    MisuseKind.EVENT_CLASH: _Wording(
        ERROR,
        "sync_all uses cross-core event {id} itself, and a signal of the kernel's is pending on that id.",
        "Give the kernel's event an id from 0 to 10, or wait for it before the sync_all.",
        "sets the event",
    ),
    MisuseKind.MUTEX_NESTED: _Wording(
        ERROR,
        "Mutex {id} is locked again before it is unlocked, which is undefined on the chip.",
        "Unlock it first, or use another id. Under auto_mutex, each op locks its tiles' ids itself.",
        "locks it first",
    ),
    MisuseKind.MUTEX_NOT_LOCKED: _Wording(
        ERROR,
        "Mutex {id} is unlocked while it is not locked, which is undefined on the chip.",
        "Before the guarded work, add:\n  pl.system.mutex_lock(pipe=pl.PipeType.{pipe}, mutex_id={id})",
    ),
    MisuseKind.MUTEX_LEFT_LOCKED: _Wording(
        ERROR,
        "Mutex {id} is never unlocked, so on the chip the next lock of it hangs.",
        "After the guarded work, add:\n  pl.system.mutex_unlock(pipe=pl.PipeType.{pipe}, mutex_id={id})",
    ),
    MisuseKind.MUTEX_OTHER_PIPE: _Wording(
        ERROR,
        "Mutex {id} is locked on {other_pipe} and unlocked on {pipe}, so the unlock does not wait for the "
        "work that it guards.",
        "Unlock it with pipe=pl.PipeType.{other_pipe}.",
        "locks it",
    ),
    MisuseKind.BAD_ID: _Wording(
        ERROR,
        "{op} gets the id {id} at run time, which is out of range. The instruction was skipped.",
        "Flags have the ids 0 to 7, cross-core events 0 to 15 and mutexes 0 to 31.",
    ),
    MisuseKind.UNPHASED_DRAIN: _Wording(
        ERROR,
        "The {op} has no phase, so it neither waits for the unit flag that the Final matmul sets, nor clears "
        "it. It can read too early, and the next phased matmul into that accumulator hangs.",
        "Give the {op} phase=pl.STPhase.Final, or take phase= off the matmuls.",
        "sets the unit flag",
    ),
}


def describe(misuse: Misuse, names: Names) -> Finding:
    wording = _WORDINGS[misuse.kind]
    is_flag = misuse.kind in pairing.UNAWAITED
    fields = {
        "id": misuse.id,
        "op": names.op(misuse.place),
        "pipe": misuse.place.pipe.name,
        "peer": PipeType(misuse.peer).name if is_flag else "",
        "other_pipe": misuse.other.pipe.name if misuse.other else "",
    }
    other = misuse.other
    earlier = [names.source(other, wording.other_note)] if other and other.site != misuse.place.site else []
    message, hint = wording.message.format(**fields), wording.hint.format(**fields)
    sites = *earlier, names.source(misuse.place)
    remedy = pairing.for_unawaited(misuse, hint, names) if is_flag else Remedy(hint)
    return Finding(
        MISUSE, wording.severity, names.kernel, misuse.count, message, remedy.hint, sites, remedy.edits
    )
