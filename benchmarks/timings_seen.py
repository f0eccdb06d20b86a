"""The published timings that the model's parameters were chosen with, for estimate.py."""

from functools import partial

import ml_dtypes
import numpy as np

import jumar.language as pl
from jumar.language import Vf as vf
from jumar.timeline.estimate import microseconds

Space = pl.MemorySpace
ANY = [pl.DYNAMIC, pl.DYNAMIC]
HALVES, FLOATS = pl.Tensor[ANY, pl.DT_FP16], pl.Tensor[ANY, pl.DT_FP32]


def tiles(shape, dtype, space, address, mutex_ids, layout=None):
    kind = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=mutex_ids)


def read(space, rows, columns, *, passes=1, parts=1, width=12288):
    """Each core reads its rows of a matrix, `passes` times for each of `parts` bands of columns."""
    section, cores = (pl.section_vector, 64) if space is Space.Vec else (pl.section_cube, 32)
    own, band = 12288 // cores, 12288 // parts

    @pl.jit(auto_mutex=False)
    def kernel(x: HALVES):
        kind = pl.TileType(shape=[rows, columns], dtype=pl.DT_FP16, target_memory=space, valid_shape=[-1, -1])
        tile = pl.make_tile(kind, addr=0)
        with section():
            for step in pl.range(parts * passes):
                for row in pl.range(0, own, rows):
                    for column in pl.range(step // passes * band, (step // passes + 1) * band, columns):
                        pl.set_validshape(tile, [rows, pl.min(columns, width - column)])
                        pl.load(tile, x, [pl.get_block_idx() * own + row, column])

    kernel[cores](np.zeros((12288, width), np.float16))


def read_shared(space, rows, staggered):
    """Every core reads the whole of one matrix."""
    section, cores = (pl.section_vector, 64) if space is Space.Vec else (pl.section_cube, 32)

    @pl.jit(auto_mutex=False)
    def kernel(x: HALVES):
        tile = pl.make_tile(pl.TileType(shape=[rows, 64], dtype=pl.DT_FP16, target_memory=space), addr=0)
        with section():
            for row in pl.range(0, 8192, rows):
                for column in pl.range(0, 512, 64):
                    pl.load(tile, x, [(row + staggered * pl.get_block_idx() * rows) % 8192, column])

    kernel[cores](np.zeros((8192, 512), np.float16))


def add(cores, length, buffers):
    own = 8192 * 8192 // cores
    x_ids, y_ids, z_ids = (list(range(first, first + buffers)) for first in (0, 2, 4))

    @pl.jit
    def kernel(x: HALVES, y: HALVES, z: HALVES):
        kind = pl.TileType(shape=[1, length], dtype=pl.DT_FP16, target_memory=Space.Vec, valid_shape=[-1, -1])
        xs = pl.make_tile_group(type=kind, addrs=0, mutex_ids=x_ids)
        ys = pl.make_tile_group(type=kind, addrs=4 * length, mutex_ids=y_ids)
        zs = pl.make_tile_group(type=kind, addrs=8 * length, mutex_ids=z_ids)
        with pl.section_vector():
            for start in pl.range(0, own, length):
                a, b, c = xs.next(), ys.next(), zs.next()
                pl.set_validshape(a, [1, pl.min(length, own - start)])
                pl.set_validshape(b, [1, pl.min(length, own - start)])
                pl.set_validshape(c, [1, pl.min(length, own - start)])
                pl.load(a, x, [pl.get_block_idx(), start])
                pl.load(b, y, [pl.get_block_idx(), start])
                pl.add(c, a, b)
                pl.store(z, c, [pl.get_block_idx(), start])

    kernel[cores](*np.zeros((3, cores, own), np.float16))


def gelu_with_tiles(y, x):
    pl.mul(y, x, x)
    pl.mul(y, y, x)
    pl.mul(y, y, 0.044715)
    pl.add(y, x, y)
    pl.mul(y, y, -1.595769)
    pl.exp(y, y)
    pl.add(y, y, 1.0)
    pl.div(y, x, y)


@pl.vector_function
def gelu_with_registers(target, source):
    for start in pl.range(0, 8192, 64):
        live = vf.update_mask(8192 - start, dtype=pl.DT_FP32)
        x = vf.load_align(source, [0, start])
        y = vf.muls(vf.mul(vf.mul(x, x, live), x, live), 0.044715, live)
        y = vf.exp(vf.muls(vf.add(x, y, live), -1.595769, live), live)
        vf.store_align(target, vf.div(x, vf.adds(y, 1.0, live), live), live, [0, start])


def gelu(compute):
    """Double-buffered: the published pipe times add up to more than the launch."""

    @pl.jit
    def kernel(x: FLOATS, y: FLOATS):
        xs = tiles([1, 8192], pl.DT_FP32, Space.Vec, 0, [0, 1])
        ys = tiles([1, 8192], pl.DT_FP32, Space.Vec, 0x10000, [2, 3])
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx(), 8192, 64):
                source, target = xs.next(), ys.next()
                pl.load(source, x, [row, 0])
                compute(target, source)
                pl.store(y, target, [row, 0])

    kernel[64](*np.zeros((2, 8192, 8192), np.float32))


def add_by_element():
    @pl.jit(auto_mutex=False)
    def kernel():
        tile = pl.make_tile(pl.TileType(shape=[3, 4096], dtype=pl.DT_FP16, target_memory=Space.Vec), addr=0)
        with pl.section_vector():
            for step in pl.range(8192 * 8):
                tile[2, step % 4096] = tile[0, step % 4096] + tile[1, step % 4096]

    kernel[1]()


@pl.vector_function
def softmax_pass(tile, updates_masks, combine, reduce, finish):
    full = vf.create_mask(dtype=pl.DT_FP32)
    for row in pl.range(128):
        total = vf.full(0.0, dtype=pl.DT_FP32)
        for start in pl.range(0, 128, 64):
            live = vf.update_mask(128 - start, dtype=pl.DT_FP32) if updates_masks else full
            total = combine(total, vf.load_align(tile, [row, start]), live)
        total = vf.full(reduce(total, full), full)
        for start in pl.range(0, 128, 64):
            live = vf.update_mask(128 - start, dtype=pl.DT_FP32) if updates_masks else full
            vf.store_align(tile, finish(vf.load_align(tile, [row, start]), total, live), live, [row, start])


@pl.vector_function
def softmax_rows(tile, updates_masks):
    softmax_pass(tile, updates_masks, vf.max, vf.reduce_max, vf.exp_sub)
    vf.mem_bar(mode=pl.MemBarMode.VST_VLD)
    softmax_pass(tile, updates_masks, vf.add, vf.reduce_sum, vf.div)


def softmax(updates_masks):
    """Only the vector function was measured."""

    @pl.jit
    def kernel():
        with pl.section_vector():
            softmax_rows(tiles([128, 128], pl.DT_FP32, Space.Vec, 0, [0]).next(), updates_masks)

    kernel[1]()


def matmul(dtype, host_dtype, tile, m, k, n, cores=32):
    """B is stored transposed, and shapes are padded to whole tiles. A load brings `steps` slices of K."""
    rows, depth, columns, steps = tile
    down, across = -(-m // rows), -(-n // columns)
    # Each core has its own rectangle of a 4 x 8 grid where the tiles divide so, and else every 32nd tile.
    is_grid, own_down, own_across = cores == 32 and down % 4 == across % 8 == 0, down // 4, across // 8
    sum_ids = [8, 9] if rows * columns < 256 * 256 else [8]

    @pl.jit
    def kernel(a: pl.Tensor[ANY, dtype], b: pl.Tensor[ANY, dtype], out: HALVES):
        a_l1 = tiles([rows, depth * steps], dtype, Space.Mat, 0, [0, 1])
        b_l1 = tiles([depth * steps, columns], dtype, Space.Mat, 0x40000, [2, 3], pl.ZN)
        a_l0 = tiles([rows, depth], dtype, Space.Left, 0, [4, 5])
        b_l0 = tiles([depth, columns], dtype, Space.Right, 0, [6, 7])
        sums = tiles([rows, columns], pl.DT_FP32, Space.Acc, 0, sum_ids)
        with pl.section_cube():
            for index in pl.range(pl.get_block_idx(), down * across, cores):
                row, column, total = index // across * rows, index % across * columns, sums.next()
                if is_grid:
                    row = (index % 4 * own_down + index // 32 % own_down) * rows
                    column = (index % 32 // 4 * own_across + index // 32 // own_down) * columns
                for start in pl.range(0, k, depth * steps):
                    wide, tall = a_l1.next(), b_l1.next()
                    pl.load(wide, a, [row, start])
                    pl.load(tall, b, [column, start], order=[1, 0])
                    for part in pl.range(0, depth * steps, depth):
                        left, right = a_l0.next(), b_l0.next()
                        pl.move(left, wide, [0, part])
                        pl.move(right, tall, [part, 0])
                        if start + part == 0:
                            pl.matmul(total, left, right)
                        else:
                            pl.matmul_acc(total, total, left, right)
                pl.store(out, total, [row, column])

    m, n = down * rows, across * columns
    kernel[cores](np.zeros((m, k), host_dtype), np.zeros((n, k), host_dtype), np.zeros((m, n), np.float16))


UB, L1 = Space.Vec, Space.Mat
fp16_matmul = partial(matmul, pl.DT_FP16, np.float16)
fp8_matmul = partial(matmul, pl.DT_FP8E5M2, ml_dtypes.float8_e5m2)
MXFP8 = {2048: 38.3, 4096: 187.9, 6144: 602.0, 8192: 1474.9}
MX = {
    (2048, 2048, 2048): 42.5,
    (2048, 4096, 4096): 100.3,
    (4096, 1024, 8192): 122.6,
    (1024, 12288, 4096): 137.7,
    (2048, 8192, 8192): 348.9,
    (2040, 8192, 8100): 377.3,
}
# Each case's launch, and what was measured in microseconds: the whole launch, and some pipes' busy times.
CASES = {
    "read to UB, tile 1 x 64": (partial(read, UB, 1, 64), {"": 884.1}),
    "read to UB, tile 64 x 64": (partial(read, UB, 64, 64), {"": 208.6}),
    "read to UB, tile 64 x 1024": (partial(read, UB, 64, 1024), {"": 188.5}),
    "read to UB, unaligned rows": (partial(read, UB, 64, 1024, width=12287), {"": 192.1}),
    "read to UB, 4 passes": (partial(read, UB, 64, 1024, passes=4), {"": 741.6}),
    "read to UB, 4 passes over each quarter": (partial(read, UB, 64, 1024, passes=4, parts=4), {"": 355.0}),
    "read to UB, all cores the same rows": (partial(read_shared, UB, 128, 0), {"": 342.3}),
    "read to UB, the same rows, staggered": (partial(read_shared, UB, 128, 1), {"": 335.6}),
    "read to L1, tile 64 x 64": (partial(read, L1, 64, 64), {"": 245.1}),
    "read to L1, tile 64 x 256": (partial(read, L1, 64, 256), {"": 190.5}),
    "read to L1, unaligned rows": (partial(read, L1, 64, 256, width=12287), {"": 206.6}),
    "read to L1, 4 passes": (partial(read, L1, 64, 1024, passes=4), {"": 732.8}),
    "read to L1, 4 passes over each quarter": (partial(read, L1, 64, 1024, passes=4, parts=4), {"": 390.3}),
    "read to L1, all cores the same rows": (partial(read_shared, L1, 256, 0), {"": 370.0}),
    "read to L1, the same rows, staggered": (partial(read_shared, L1, 256, 1), {"": 187.4}),
    "add with scalars, 1/1024 of the elements": (add_by_element, {"": 1228475.4 / 1024}),
    "add, 1 core, 8 KB tiles": (partial(add, 1, 4096, 1), {"": 8924.0, "V": 943.4}),
    "add, 64 cores, 8 KB tiles": (partial(add, 64, 4096, 1), {"": 310.5, "V": 15.5}),
    # The published tiles are 42.5 KB, and six of those need more UB than a PyPTO kernel has.
    "add, 64 cores, 41 KB tiles": (partial(add, 64, 20992, 1), {"": 251.7, "V": 11.1}),
    "add, the same, double-buffered": (partial(add, 64, 20992, 2), {"": 247.7}),
    "GELU with tile ops": (partial(gelu, gelu_with_tiles), {"": 351.5, "V": 147.9}),
    "GELU as a vector function": (partial(gelu, gelu_with_registers), {"": 348.9, "V": 66.3}),
    "softmax of 128 x 128, a mask per step": (partial(softmax, True), {"": microseconds(3413)}),
    "softmax, one mask": (partial(softmax, False), {"": microseconds(3424)}),
    # Unrolling leaves the count of instructions, and so the estimate, as it is.
    "softmax, a mask per step, unrolled": (partial(softmax, True), {"": microseconds(2197)}),
    "softmax, one mask, unrolled": (partial(softmax, False), {"": microseconds(1785)}),
    "FP16 matmul 8192 x 8192 x 8192": (
        partial(fp16_matmul, (256, 64, 256, 4), 8192, 8192, 8192),
        {"": 2572.0, "M": 2564.8, "MTE1": 828.0, "MTE2": 1874.3, "FIX": 222.0},
    ),
    "FP16 matmul 5416 x 6144 x 1408": (
        partial(fp16_matmul, (128, 64, 256, 4), 5416, 6144, 1408),
        {"": 323.2},
    ),
    # FP8 with half the depth has the bytes and the cube steps of FP4.
    "MXFP4 matmul 8192 x 8192 x 8192": (
        partial(fp8_matmul, (256, 128, 256, 2), 8192, 4096, 8192),
        {"": 681.1, "M": 640.2, "MTE1": 312.7, "MTE2": 588.7, "FIX": 32.4},
    ),
    **{
        f"MXFP8 matmul {n} x {n} x {n}": (partial(fp8_matmul, (128, 128, 256, 4), n, n, n), {"": time})
        for n, time in MXFP8.items()
    },
    # That sample is named for FP4, but it lists FP8 inputs, and its cube times are those of FP8.
    **{
        f"MX matmul {m} x {k} x {n}": (partial(fp8_matmul, (256, 128, 256, 4), m, k, n), {"": time})
        for (m, k, n), time in MX.items()
    },
}
# Each tuple holds how the names of one kernel's variants start.
VARIANTS = [
    *((f"read to {space}, tile", f"read to {space}, unaligned") for space in ("UB", "L1")),
    *((f"read to {space}, 4 passes",) for space in ("UB", "L1")),
    *((f"read to {space}, all cores", f"read to {space}, the same") for space in ("UB", "L1")),
    ("add, ",),
    ("GELU",),
    ("softmax",),
]
