"""A custom operator, aclnnPadRows: y is x followed by rows of one value. main.cpp says how to run it."""

from dataclasses import dataclass

import pypto_pro.language as pl

from jumar import acl

WIDTH = 64
MAX_BLOCKS = 8


@dataclass
class PadRowsTiling:
    rows: int
    padded_rows: int
    value: float


@pl.jit(auto_mutex=True)
def pad_rows_kernel(
    x: pl.Tensor[[pl.DYNAMIC, WIDTH], pl.DT_FP32],
    y: pl.Tensor[[pl.DYNAMIC, WIDTH], pl.DT_FP32],
    workspace: pl.Ptr[pl.DT_UINT8],
    tiling: PadRowsTiling,
):
    with pl.section_vector():
        core = pl.get_block_idx()
        cores = pl.get_block_num()
        for row in pl.range(tiling.rows + core, tiling.padded_rows, cores):
            pl.init_output(y, offset=row * WIDTH, size=WIDTH, value=tiling.value)

        # init_output fills through on-chip memory that the loads below reuse.
        pl.system.sync_src(set_pipe=pl.PipeType.MTE3, wait_pipe=pl.PipeType.MTE2, event_id=0)
        pl.system.sync_dst(set_pipe=pl.PipeType.MTE3, wait_pipe=pl.PipeType.MTE2, event_id=0)

        row_type = pl.TileType(shape=[1, WIDTH], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
        tiles = pl.make_tile_group(type=row_type, addrs=0, mutex_ids=[1, 2])
        for row in pl.range(core, tiling.rows, cores):
            tile = tiles.next()
            pl.load(tile, x, [row, 0])
            pl.store(y, tile, [row, 0])


@acl.operator(pad_rows_kernel)
def pad_rows(x: acl.Input, value: float, y: acl.Output) -> acl.Launch:
    if x.shape[1:] != (WIDTH,) or y.shape[1:] != (WIDTH,) or y.shape[0] < x.shape[0]:
        raise ValueError(f"cannot pad {list(x.shape)} to {list(y.shape)}: both need {WIDTH} columns")
    tiling = PadRowsTiling(rows=x.shape[0], padded_rows=y.shape[0], value=value)
    return acl.Launch(blocks=max(1, min(MAX_BLOCKS, y.shape[0])), tiling=tiling, workspace=0)
