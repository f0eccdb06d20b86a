"""Split-K matmul: vector cores clear a workspace, then cube cores add their partial products into it.

Run it with `jumar run examples/split_k_matmul.py`. Then delete both `sync_all` lines, or the loop with
`init_output`, and run it again, to see how Jumar reports a race or a workspace that was never cleared.
"""

import numpy as np
import pypto_pro.language as pl
from pypto_pro.runtime.platform import get_platform_info

import jumar

M, N, K = 256, 256, 4096
TILE = 128
SPLITS = 8  # Each tile of the result is the sum of this many products, made on different cores.

TILES_PER_ROW = N // TILE
JOBS = (M // TILE) * TILES_PER_ROW * SPLITS
DEPTH = K // SPLITS


@pl.jit(auto_mutex=True)
def split_k_matmul(
    a: pl.Tensor[[M, K], pl.DT_FP16],
    b: pl.Tensor[[K, N], pl.DT_FP16],
    workspace: pl.Tensor[[M, N], pl.DT_FP32],
):
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), M, pl.get_block_num() * pl.get_subblock_num()):
            pl.init_output(workspace, offset=row * N, size=N, value=0.0)
        pl.system.sync_all(core_type=pl.SyncCoreType.MIX)

    with pl.section_cube():
        l1_type = pl.TileType(shape=[TILE, TILE], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Mat)
        left_type = pl.TileType(shape=[TILE, TILE], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Left)
        right_type = pl.TileType(shape=[TILE, TILE], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Right)
        acc_type = pl.TileType(shape=[TILE, TILE], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Acc)
        # Two tiles in each group, so that loading one overlaps computing on the other.
        a_tiles = pl.make_tile_group(type=l1_type, addrs=0x00000, mutex_ids=[0, 1])
        b_tiles = pl.make_tile_group(type=l1_type, addrs=0x10000, mutex_ids=[2, 3])
        lefts = pl.make_tile_group(type=left_type, addrs=0, mutex_ids=[4, 5])
        rights = pl.make_tile_group(type=right_type, addrs=0, mutex_ids=[6, 7])
        accs = pl.make_tile_group(type=acc_type, addrs=0, mutex_ids=[8, 9])

        # No core may add to the workspace until every core has cleared its rows.
        pl.system.sync_all(core_type=pl.SyncCoreType.MIX)

        for job in pl.range(pl.get_block_idx(), JOBS, pl.get_block_num()):
            top = job // SPLITS // TILES_PER_ROW * TILE
            column = job // SPLITS % TILES_PER_ROW * TILE
            first_k = job % SPLITS * DEPTH
            acc = accs.next()
            for k in pl.range(first_k, first_k + DEPTH, TILE):
                a_tile = a_tiles.next()
                b_tile = b_tiles.next()
                left = lefts.next()
                right = rights.next()
                pl.load(a_tile, a, [top, k])
                pl.load(b_tile, b, [k, column])
                pl.move(left, a_tile)
                pl.move(right, b_tile)
                if k == first_k:
                    pl.matmul(acc, left, right)
                else:
                    pl.matmul_acc(acc, acc, left, right)
            pl.store(workspace, acc, [top, column], atomic=pl.AtomicType.AtomicAdd)


def main():
    rng = np.random.default_rng(0)
    a = rng.standard_normal((M, K)).astype(np.float16)
    b = rng.standard_normal((K, N)).astype(np.float16)
    workspace = jumar.empty((M, N), np.float32)  # New device memory, as from torch.empty.
    blocks = get_platform_info().cube_core_num

    split_k_matmul[None, blocks](a, b, workspace)

    expected = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(workspace, expected, rtol=0, atol=1e-2)
    print(f"{M}x{K} @ {K}x{N} on {blocks} cube and {2 * blocks} vector cores matches NumPy")
    print(f"largest error: {np.abs(workspace - expected).max():.1e}")


if __name__ == "__main__":
    main()
