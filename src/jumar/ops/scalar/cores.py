"""Which core is running."""

from __future__ import annotations

from jumar.base.dtypes import INT64
from jumar.base.enums import CoreKind
from jumar.ir.builder import current
from jumar.ir.expr import Expr, Index, Slot
from jumar.ir.records import FrameSlot
from jumar.ops.registry import op


@op("Cores", in_threads="use pl.simt.block_idx().x")
def get_block_idx() -> Expr:
    """The block's number. Vector core `s` of block `b` in a mixed kernel gets `2 * b + s`."""
    block = Slot(INT64, int(FrameSlot.BLOCK))
    return block * 2 + get_subblock_idx() if _is_paired() else block


@op("Cores", in_threads="use pl.simt.grid_dim().x")
def get_block_num() -> Expr:
    """The number of blocks in the launch."""
    current()
    return Slot(INT64, int(FrameSlot.BLOCK_COUNT))


@op("Cores")
def get_subblock_idx() -> Index:
    """0 or 1 on the two vector cores of a mixed kernel's block; 0 elsewhere."""
    return Slot(INT64, int(FrameSlot.SUBBLOCK)) if _is_paired() else 0


@op("Cores")
def get_subblock_num() -> Index:
    """2 on the vector cores of a mixed kernel; 1 elsewhere."""
    return 2 if _is_paired() else 1


def _is_paired() -> bool:
    builder = current()
    return builder.mixed and builder.core is CoreKind.VECTOR
