"""Older spellings of the ops that a kernel itself calls."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from jumar.base.enums import MemorySpace, PipeType, SyncCoreType
from jumar.base.errors import InvalidArgument, InvalidType, NotSupported
from jumar.emit import Value
from jumar.ir.expr import Const, Expr, Index, constant_of
from jumar.ir.values import Tensor, Tile, TileType
from jumar.ops import checks, formulas
from jumar.ops.older.spellings import named, older_form, renamed
from jumar.ops.registry import Function
from jumar.ops.resources.tiles import make_tile
from jumar.ops.structure import VectorFunction
from jumar.ops.system import barriers, signals
from jumar.ops.system.enums import SyncAllMode
from jumar.ops.tile import broadcasts, elementwise, reductions
from jumar.ops.tile.constraints import FROM_16_BITS, alike, workspace
from jumar.ops.tile.mapping import elements, issue_map
from jumar.ops.transfer import window

_WORKSPACES = {
    SyncCoreType.AIV_ONLY: [MemorySpace.Vec],
    SyncCoreType.AIC_ONLY: [MemorySpace.Mat],
    SyncCoreType.MIX: [MemorySpace.Vec, MemorySpace.Mat],
}


def _fixed_axis(op: Function, *names: str, body: Function | None = None) -> None:
    """No manual has these names any more, but the newest compiler still takes them."""
    for name in names:
        named(name, functools.partial(body or op, dim=int(name.startswith("col_"))), like=op)


def _extreme(formula: formulas.Formula) -> Function:
    """Under these names, the workspace may have any dtype."""
    return functools.partial(reductions.reduce, formula, types=reductions.ORDERED)


_fixed_axis(elementwise.maximum, "row_max", "col_max", body=_extreme(formulas.maximum))
_fixed_axis(elementwise.minimum, "row_min", "col_min", body=_extreme(formulas.minimum))
_fixed_axis(reductions.sum, "row_sum", "col_sum")
_fixed_axis(reductions.prod, "row_prod", "col_prod")
_fixed_axis(broadcasts.expand_sub, "row_expand_sub", "col_expand_sub")
_fixed_axis(broadcasts.expand_mul, "row_expand_mul", "col_expand_mul")
_fixed_axis(broadcasts.expand_div, "row_expand_div")
renamed("set_stride", "give the strides to pl.make_tensor")(window.set_stride)


@renamed("constexpr", "leave it out: a plain `if` on a constant compiles only one branch")
def _constexpr(value: object) -> object:
    if isinstance(value, Expr) and not isinstance(value, Const):
        raise InvalidType(
            f"constexpr takes a compile-time constant, got {checks.describe(value)} of run time",
            hint="leave constexpr out: a plain `if` works on constants and on run-time values",
        )
    return value


@renamed("addc", "use pl.add twice", like=elementwise.add)
def _addc(out: Tile, a: Tile, b: Tile, c: Tile) -> None:
    alike(out=out, a=a, b=b, c=c)
    checks.dtype(out, "out", FROM_16_BITS)
    issue_map(_add_three, out, (elements, a), (elements, b), (elements, c))


@formulas.arithmetic
def _add_three(a: Value, b: Value, c: Value) -> Value:
    return formulas.add(formulas.add(a, b), c)


@renamed("simt.launch", "write function[threads](arguments)")
def launch(callee: VectorFunction, *, threads: object, args: Sequence[object]) -> Function:
    """Gives the call, for the frontend to make."""
    if not isinstance(callee, VectorFunction) or not isinstance(args, tuple | list):
        raise InvalidType("simt.launch takes a launchable SIMT function, and its arguments as a tuple")
    return functools.partial(callee.on(threads), *args)


@older_form(
    "argmax/argmin(out, src, tmp)",
    "leave out tmp",
    reductions.argmax,
    reductions.argmin,
    keywords=("tmp",),
    when=lambda arguments, _: len(arguments) > 2,
)
def _with_workspace(op: Function, out: Tile, src: Tile, tmp: Tile, *, dim: int = 0) -> None:
    reductions.locate(
        formulas.gt if op is reductions.argmax else formulas.lt, out, src, dim, [workspace(tmp)]
    )


@older_form("make_tile(size=)", "leave it out: the type gives the size", make_tile, keywords=("size",))
def _make_tile(op: Function, tile_type: TileType, /, *, addr: int, size: int) -> Tile:
    checks.constant_integer(size, "size", 1)
    return op(tile_type, addr=addr)


@older_form(
    "mutex_lock(mode=, max_mutex_id=, mutex_ids=)",
    "pass only pipe= and mutex_id=",
    signals.mutex_lock,
    signals.mutex_unlock,
    keywords=("mode", "max_mutex_id", "mutex_ids"),
)
def _mutex(
    op: Function,
    *,
    pipe: PipeType,
    mutex_id: Index,
    mode: int = 0,
    max_mutex_id: int = 2,
    mutex_ids: Sequence[int] | None = None,
) -> None:
    if constant_of(mode) != 0:
        raise NotSupported("Jumar models only mutexes with mode=0", hint="leave mode= out")
    op(pipe=pipe, mutex_id=mutex_id)


@older_form(
    "sync_all(workspaces, mode=)",
    "pass only core_type=",
    barriers.sync_all,
    keywords=("mode", "workspaces"),
    when=lambda arguments, _: bool(arguments),
)
def _sync_all(
    _op: Function,
    workspaces: Sequence[object] | None = None,
    *,
    core_type: SyncCoreType = SyncCoreType.MIX,
    mode: SyncAllMode = SyncAllMode.HARD,
) -> None:
    used_cores: Index = 0
    if checks.member(mode, "mode", SyncAllMode) is SyncAllMode.SOFT:
        used_cores = _used_cores(workspaces, _WORKSPACES[checks.member(core_type, "core_type", SyncCoreType)])
    elif workspaces is not None and workspaces not in ([], ()):
        raise InvalidArgument("a hard sync_all takes no workspace", hint="pass only core_type=")
    barriers.meet(core_type, used_cores)


def _used_cores(workspaces: object, spaces: list[MemorySpace]) -> Index:
    """A soft `sync_all` takes a zeroed tensor, a tile per kind of core and, optionally, this number."""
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
