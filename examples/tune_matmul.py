"""Chooses a matmul's tiles by their estimated time. Run it with `jumar run examples/tune_matmul.py`."""

import numpy as np
import pypto_pro.language as pl

import jumar

CORES = 32
Halves = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]
Space = pl.MemorySpace


def slots(shape, memory, address, mutex_ids, dtype=pl.DT_FP16):
    kind = pl.TileType(shape=shape, dtype=dtype, target_memory=memory)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=mutex_ids)


def make_matmul(side, depth, buffers):
    """Each core sums `side` x `side` results, `depth` terms at a time. Both must divide the matrices."""
    ids = [list(range(first, first + buffers)) for first in (0, 2, 4, 6)]

    @pl.jit
    def matmul(a: Halves, b: Halves, out: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]):
        a_l1 = slots([side, depth], Space.Mat, 0, ids[0])
        b_l1 = slots([depth, side], Space.Mat, 0x40000, ids[1])
        a_l0 = slots([side, depth], Space.Left, 0, ids[2])
        b_l0 = slots([depth, side], Space.Right, 0, ids[3])
        sums = slots([side, side], Space.Acc, 0, [8], pl.DT_FP32)
        with pl.section_cube():
            across = out.shape[1] // side
            for index in pl.range(pl.get_block_idx(), out.shape[0] // side * across, CORES):
                row, column, total = index // across * side, index % across * side, sums.next()
                for step in pl.range(0, a.shape[1], depth):
                    wide, tall, left, right = a_l1.next(), b_l1.next(), a_l0.next(), b_l0.next()
                    pl.load(wide, a, [row, step])
                    pl.load(tall, b, [step, column])
                    pl.move(left, wide)
                    pl.move(right, tall)
                    if step == 0:
                        pl.matmul(total, left, right)
                    else:
                        pl.matmul_acc(total, total, left, right)
                pl.store(out, total, [row, column])

    return matmul


def main():
    random = np.random.default_rng(0)
    a = random.standard_normal((1024, 512)).astype(np.float16)
    b = random.standard_normal((512, 512)).astype(np.float16)
    expected = a.astype(np.float32) @ b.astype(np.float32)

    def run(side, depth, buffers):
        out = np.zeros_like(expected)
        make_matmul(side, depth, buffers)[CORES](a, b, out)
        np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-3)

    ranking = jumar.tune(run, side=[64, 128, 256], depth=[64, 128], buffers=[1, 2])
    print(ranking)
    print(f"best: {ranking.best}")


if __name__ == "__main__":
    main()
