"""Ops that move elements by a fixed pattern."""

from __future__ import annotations

from jumar.base.chip import BLOCK_BYTES
from jumar.base.dtypes import BOOL, FP8E8M0
from jumar.base.enums import PipeType
from jumar.base.errors import InvalidOperation, InvalidShape, InvalidType
from jumar.emit import Emitter, TileRef, Value
from jumar.ir import rates
from jumar.ir.builder import current
from jumar.ir.records import Access
from jumar.ir.values import Tile
from jumar.ops import checks
from jumar.ops.registry import op
from jumar.ops.tile import placement
from jumar.ops.tile.constraints import of_width, vector_tile
from jumar.ops.tile.grid import Area, open_flat, open_grid
from jumar.ops.versions import older_only

_FAMILY = "Rearranging"
_PATTERNS = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}  # (first, step)
_BLOCK = 8
_WHOLE_BYTES = of_width(8, 16, 32, 64)


@op(_FAMILY, dtypes={"src": of_width(8, 16, 32)})
def transpose(out: Tile, src: Tile) -> None:
    """`out[j, i] = src[i, j]` over the valid shape of `src`."""
    checks.same_width(out=vector_tile(out, "out"), src=vector_tile(src, "src"))
    for name, tile in {"out": out, "src": src}.items():
        if any(size * tile.dtype.size % BLOCK_BYTES for size in tile.shape):
            raise InvalidType(
                f"{checks.subject(name, tile)} has shape {list(tile.shape)}, which is not 32-byte aligned",
                hint=f"make both sizes multiples of {BLOCK_BYTES // tile.dtype.size}",
            )
    if out is src:
        raise InvalidOperation("transpose cannot work in place", hint="declare a second tile for the result")
    _check_one_dtype(out, src)
    if out.shape != src.shape[::-1]:
        what = f"transpose from {list(src.shape)} to {list(out.shape)}"
        older_only(InvalidShape, what, f"declare the result with shape={list(src.shape[::-1])}")
    current().issue(PipeType.V, _transpose, out, src)


@op(_FAMILY, dtypes={"src": checks.Narrowed(_WHOLE_BYTES - {BOOL, FP8E8M0}, before=_WHOLE_BYTES)})
def gathermask(out: Tile, src: Tile, *, pattern_mode: int) -> None:
    """Packs chosen columns of `src` into `out`, row after row with no gap.

    `pattern_mode` 1 and 2 take `src[:, 0::2]` and `src[:, 1::2]`; 3 to 6 take `src[:, 0::4]` to
    `src[:, 3::4]`; 7 takes all.
    """
    checks.same_width(out=vector_tile(out, "out"), src=vector_tile(src, "src"))
    _check_one_dtype(out, src)
    first, step = _PATTERNS[checks.constant_integer(pattern_mode, "pattern_mode", 1, len(_PATTERNS))]
    current().issue(PipeType.V, _pick_columns, out, src, first=first, step=step)


def _check_one_dtype(out: Tile, src: Tile) -> None:
    if out.dtype is not src.dtype:
        what = f"{current().call.op} from {src.dtype} to {out.dtype}"
        older_only(InvalidType, what, "give them one dtype, and view the result with pl.reinterpret")


def _pick_columns(e: Emitter, out: TileRef, src: TileRef, *, first: int, step: int) -> Value:
    area = Area.valid(src)
    width = (area.columns - first).ceildiv(step)
    source, target = (
        open_grid(e, src, Access.READ, area),
        open_flat(e, out, Access.WRITE, area.rows * width),
    )
    with e.loop(0, area.rows) as row, e.loop(0, width) as column:
        (target + (row * width + column) * out.dtype.size).store(source.load(row, column * step + first))
    return area.cycles(src.dtype, 2)


def _transpose(e: Emitter, out: TileRef, src: TileRef) -> Value:
    area = Area.valid(src)
    placement.check_apart(e, (out, area.transposed), (src, area))
    source, target = (
        open_grid(e, src, Access.READ, area),
        open_grid(e, out, Access.WRITE, area.transposed),
    )
    rows, columns = area.rows - area.rows % _BLOCK, area.columns - area.columns % _BLOCK
    with e.loop(0, rows, _BLOCK) as row, e.loop(0, columns, _BLOCK) as column:
        lines = _transposed([source.load(row + line, column, _BLOCK).bits() for line in range(_BLOCK)])
        for line, value in enumerate(lines):
            target.store(column + line, row, value)
    with e.loop(0, area.rows) as row, e.loop((row < rows).select(columns, 0), area.columns) as column:
        target.store(column, row, source.load(row, column))
    return area.cycles(src.dtype, rates.TILE_TRANSPOSE)


def _transposed(lines: list[Value]) -> list[Value]:
    """Each pass interleaves the upper half of the lines with the lower half."""
    half = len(lines) // 2
    orders = [
        [start + lane // 2 + lane % 2 * len(lines) for lane in range(len(lines))] for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        lines = [lines[line].shuffle(order, lines[line + half]) for line in range(half) for order in orders]
    return lines
