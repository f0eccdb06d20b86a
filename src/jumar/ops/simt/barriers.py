"""Barriers and fences between threads."""

from __future__ import annotations

from jumar.base.dtypes import INT32
from jumar.emit import Emitter
from jumar.ir.builder import current
from jumar.ir.threads import Stop
from jumar.ops import checks
from jumar.ops.simt.state import function, latest_inline, meet, simt_op

_barrier = simt_op("SIMT")


@_barrier
def syncthreads() -> None:
    """Waits for every thread of the block. All of them must reach this call, equally often."""
    meet(Stop.BLOCK)


@_barrier
def threadfence_block() -> None:
    """A thread of this block that sees one of this thread's later atomics also sees its earlier accesses."""
    function()
    current().inline(_fence, beyond_block=False)


@_barrier
def threadfence() -> None:
    """Like `threadfence_block`, for the threads of every block."""
    fences = function().device_fences
    current().inline(_fence, beyond_block=True)
    fences.append(latest_inline())


@_barrier
def nop(n: int) -> None:
    """Idles for about `n` cycles on the chip. It orders nothing, and here it takes no time."""
    function()
    checks.constant_integer(n, "n", 0, INT32.bounds[1])


def _fence(e: Emitter, *, beyond_block: bool) -> None:
    if e.checks:
        e.call_void("jumar_thread_fence", e.core, e.index(int(beyond_block)))
