"""How the time of a checked launch grows with its work, for scattered accesses, which merge least."""

import sys
import time

import numpy as np

import jumar
import jumar.language as pl

BLOCKS, WIDTH = 64, 8
SMALL, FACTOR, LIMIT, ROUNDS = 100_000, 10, 12, 5
Matrix, Ids = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32], pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]
ADD = pl.AtomicType.AtomicAdd


def move_row(tile, x, out, item, target):
    pl.load(tile, x, [item, 0])
    pl.store(out, tile, [target, 0])


def add_row(tile, x, out, item, target):
    pl.load(tile, x, [item, 0])
    pl.store(out, tile, [target, 0], atomic=ADD)


def move_strip(tile, x, out, item, target):
    pl.load(tile, x, [0, item * WIDTH])
    pl.store(out, tile, [0, target * WIDTH])


def copy_within(tile, x, out, item, target):
    pl.load(tile, out, [target, 0])
    pl.store(out, tile, [1000 + item, 0])


def count(tile, x, out, item, target):
    pl.atomic_add(out, target, 1.0)


# What each item does, the rows of its tile, and how many targets there are if not one for each item.
CASES = {
    "rows to permuted places": (move_row, 1, None),
    "column strips to permuted places": (move_strip, 64, None),
    "atomic stores to 1,000 rows": (add_row, 1, 1000),
    "atomic stores to 8 rows": (add_row, 1, 8),
    "rows gathered within one tensor": (copy_within, 1, 1000),
    "a histogram by scalar atomics": (count, 1, 1000),
}


def kernel_for(step, rows):
    kind = pl.TileType(shape=[rows, WIDTH], dtype=pl.DT_FP32)

    @pl.jit
    def scatter(x: Matrix, ids: Ids, out: Matrix):
        with pl.section_vector():
            tiles = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0, 1])
            for item in pl.range(pl.get_block_idx(), ids.shape[0], pl.get_block_num()):
                step(tiles.next(), x, out, item, pl.getval(ids, item))

    return scatter


def seconds(kernel, rows, targets, items):
    random = np.random.default_rng(0)
    ids = (random.integers(0, targets, items) if targets else random.permutation(items)).astype(np.int32)
    x = np.ones((items + 1000, WIDTH) if rows == 1 else (rows, WIDTH * items), np.float32)
    out = x.copy()
    with jumar.options(threads=1), jumar.capture_findings() as found:
        start = time.process_time()
        kernel[BLOCKS](x, ids, out)
        elapsed = time.process_time() - start
    assert not found, found[0]
    return elapsed


def main():
    print(
        f"| Job on {BLOCKS} blocks | Items | CPU seconds | For {FACTOR} times the items |\n|---|---|---|---|"
    )
    ratios = []
    for name, (step, rows, targets) in CASES.items():
        kernel, small = kernel_for(step, rows), SMALL if rows == 1 else SMALL // FACTOR
        seconds(kernel, rows, targets, BLOCKS)
        pairs = [[seconds(kernel, rows, targets, n) for n in (small, FACTOR * small)] for _ in range(ROUNDS)]
        short, long = np.median(pairs, axis=0)
        ratios.append(long / short)
        print(f"| {name} | {small:,} | {short:.2f} | {ratios[-1]:.1f} times |", flush=True)
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
