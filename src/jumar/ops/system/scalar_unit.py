"""The scalar unit's caches and timing."""

from __future__ import annotations

from collections.abc import Sequence

from jumar.base.dtypes import INT32
from jumar.base.enums import CoreKind, MemorySpace, PipeType
from jumar.base.errors import InvalidType
from jumar.emit import Emitter, Value
from jumar.emit.tiles import byte_offset
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, as_index, constant_of
from jumar.ir.records import Opcode
from jumar.ir.values import Tensor, Tile
from jumar.ops import checks
from jumar.ops.access.extent import strided_offset
from jumar.ops.registry import op
from jumar.ops.system.enums import CacheLine, DcciDst, MemDsb

_control = op("Scalar unit", namespace="system")
_MAX_PRELOAD = {CoreKind.CUBE: 15, CoreKind.VECTOR: 7}


@_control
def dcci(
    target: Tensor | Tile,
    offset: Index | Sequence[Index] | None = None,
    *,
    cache_line: CacheLine = CacheLine.ENTIRE_DATA_CACHE,
    dst: DcciDst = DcciDst.AUTO,
) -> None:
    """Writes the scalar unit's cache back to global memory and empties it: all of it, or one 64-byte line.

    `offset` names the line by an element: one index per dimension of a tensor, or a linear one.
    """
    checks.member(cache_line, "cache_line", CacheLine)
    checks.member(dst, "dst", DcciDst)
    if isinstance(target, Tile):
        checks.tile(target, "target", MemorySpace.Vec)
        checks.integer(0 if offset is None else offset, "offset")
        return
    tensor = checks.tensor(target, "target")
    address = tensor.address + byte_offset(_linear(tensor, offset), tensor.dtype)
    if dst is not DcciDst.CACHELINE_UB:
        current().synchronise(Opcode.CACHE_FLUSH, PipeType.S, cache_line.value, words=[address])


def _linear(tensor: Tensor, offset: object) -> Expr:
    if not isinstance(offset, list | tuple):
        return checks.integer(0 if offset is None else offset, "offset")
    return strided_offset(tensor, checks.integers(offset, "offset", tensor.rank))


@_control
def dsb(*, scope: MemDsb = MemDsb.ALL) -> None:
    """Completes this core's earlier scalar accesses before later ones. In Jumar they are always in order."""
    checks.member(scope, "scope", MemDsb)
    current().require_pipe(PipeType.S)


@_control
def nop(n: int) -> None:
    """Idles the scalar unit for about `n` cycles. A delay orders nothing."""
    current().issue(PipeType.S, _idle, as_index(checks.constant_integer(n, "n", 0, INT32.bounds[1])))


def _idle(_: Emitter, cycles: Value) -> Value:
    return cycles


@_control
def icache_preload(prefetch_len: Index) -> None:
    """Fetches the next `prefetch_len` x 2 KiB of code early. It changes no result."""
    current().require_pipe(PipeType.S)
    if constant_of(checks.integer(prefetch_len, "prefetch_len")) is not None:
        checks.constant_integer(prefetch_len, "prefetch_len", 0, _MAX_PRELOAD[current().core])


@_control
def wait_pre_task_end(*, force: bool = True) -> None:
    """In a fused kernel, waits for the previous part. In Jumar that has always ended."""
    _check_force(force)


@_control
def set_next_task_start(*, force: bool = True) -> None:
    """In a fused kernel, lets the next part start early. In Jumar it starts when this one has ended."""
    _check_force(force)


def _check_force(force: object) -> None:
    if not isinstance(force, bool):
        raise InvalidType(
            f"{checks.subject('force')} must be a compile-time bool, got {checks.describe(force)}"
        )
    current().require_pipe(PipeType.S)
