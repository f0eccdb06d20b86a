"""Published timings that no parameter of the model was chosen with, for estimate.py.

Whoever fits the model to one of them must move it to timings_seen.py.
"""

from functools import partial

import numpy as np
from timings_seen import ANY, FLOATS, HALVES, UB, fp16_matmul, gelu, tiles

import jumar.language as pl
from jumar.language import Vf as vf

F16, F32 = pl.DT_FP16, pl.DT_FP32
WIDTH = 8192


def scratch(columns, dtype, address):
    return pl.make_tile(pl.TileType(shape=[1, columns], dtype=dtype, target_memory=UB), addr=address)


def column(address):
    kind = pl.TileType(shape=[8, 1], dtype=F32, target_memory=UB, layout=pl.DN, valid_shape=[1, 1])
    return pl.make_tile(kind, addr=address)


def normalise_with_tiles(y, x, gamma, rows):
    values, spare, total = scratch(WIDTH, F32, 0x20000), scratch(WIDTH, F32, 0x28000), column(0x3C000)
    halves = scratch(WIDTH, F16, 0x30000)
    pl.cast(values, x)
    pl.mul(spare, values, values)
    pl.sum(total, spare, scratch(WIDTH, F32, 0x30000))
    pl.expands(spare, 1.0)  # stands for the broadcast of the sum
    pl.mul(spare, spare, 1 / WIDTH)
    pl.add(spare, spare, 1e-6)
    pl.sqrt(spare, spare)
    pl.div(values, values, spare)
    pl.mul(spare, values, gamma)
    pl.mul(spare, spare, 0.5)
    pl.add(spare, spare, 1.0)
    pl.cast(halves, spare)
    pl.cast(y, halves)


@pl.vector_function
def find_roots(roots, x, rows):
    full = vf.create_mask(dtype=F32)
    for row in pl.range(rows):
        total = vf.full(0.0, dtype=F32)
        for start in pl.range(0, WIDTH, 64):
            live = vf.update_mask(WIDTH - start, dtype=F32)
            value = vf.astype(vf.load_align(x, [row, start], dist=pl.LoadDist.UNPK), live, dtype=F32)
            total = vf.add(total, vf.mul(value, value, live), full)
        root = vf.sqrt(vf.adds(vf.muls(vf.reduce_sum(total, full), 1 / WIDTH, full), 1e-6, full), full)
        vf.store_align(roots, root, full, row, dist=pl.StoreDist.FIRST_ELEMENT)


@pl.vector_function
def quantise(y, x, gamma, roots, rows):
    for row in pl.range(rows):
        root = vf.load_align(roots, row, dist=pl.LoadDist.BRC)
        for start in pl.range(0, WIDTH, 64):
            live = vf.update_mask(WIDTH - start, dtype=F32)
            value = vf.astype(vf.load_align(x, [row, start], dist=pl.LoadDist.UNPK), live, dtype=F32)
            value = vf.mul(vf.div(value, root, live), vf.load_align(gamma, start), live)
            half = vf.astype(vf.adds(vf.muls(value, 0.5, live), 1.0, live), live, dtype=F16)
            byte = vf.astype(half, live, dtype=pl.DT_INT8)
            vf.store_align(y, byte, live, [row, start], dist=pl.StoreDist.PACK4)


def normalise_with_registers(y, x, gamma, rows):
    roots = scratch(64, F32, 0x3C000)
    find_roots(roots, x, rows)
    quantise(y, x, gamma, roots, rows)


def rms_norm(compute, cores, *, reloads=False, buffers=1, rows=1):
    own, x_ids, y_ids = 4096 // cores, [0, 1][:buffers], [2, 3][:buffers]

    @pl.jit
    def kernel(x: HALVES, gamma: HALVES, y: pl.Tensor[ANY, pl.DT_INT8]):
        weights, raw = scratch(WIDTH, F32, 0), tiles([1, WIDTH], F16, UB, 0x8000, [4])
        xs = tiles([rows, WIDTH], F16, UB, 0xC000, x_ids)
        ys = tiles([rows, WIDTH], pl.DT_INT8, UB, 0xC000 + 4 * rows * WIDTH, y_ids)
        with pl.section_vector():
            for row in pl.range(0, own, rows):
                source, target, halves = xs.next(), ys.next(), raw.next()
                if reloads or row == 0:
                    pl.load(halves, gamma, [0, 0])
                    pl.cast(weights, halves)
                pl.load(source, x, [pl.get_block_idx() * own + row, 0])
                compute(target, source, weights, rows)
                pl.store(y, target, [pl.get_block_idx() * own + row, 0])

    x, gamma = np.ones((4096, WIDTH), np.float16), np.ones((1, WIDTH), np.float16)
    kernel[cores](x, gamma, np.zeros((4096, WIDTH), np.int8))


@pl.vector_function
def sweep(target, source, lanes, steps):
    for start in pl.range(0, WIDTH, lanes):
        live = vf.update_mask(lanes, dtype=F32)
        x = vf.load_align(source, [0, start])
        if steps & 1:
            y = vf.muls(vf.mul(vf.mul(x, x, live), x, live), 0.044715, live)
            y = vf.exp(vf.muls(vf.add(x, y, live), -1.595769, live), live)
            x = vf.div(x, vf.adds(y, 1.0, live), live)
        if steps & 2:
            y = vf.adds(x, 1.0, live)
            x = vf.exp(vf.adds(vf.muls(vf.mul(y, y, live), -0.5, live), 2.0, live), live)
        vf.store_align(target, x, live, [0, start])


def gelu_and_bell(lanes, is_split):
    """GELU is step 1, and a bell curve of its result step 2."""

    @pl.vector_function
    def compute(target, source):
        sweep(target, source, lanes, 1 if is_split else 3)
        if is_split:
            sweep(target, target, lanes, 2)

    gelu(compute)


@pl.vector_function
def find_peak(result, x, first, count):
    full = vf.create_mask(dtype=F32)
    for row in pl.range(first, first + count):
        peaks = vf.full(-3e38, dtype=F32)
        for start in pl.range(0, 2048, 64):
            peaks = vf.max(peaks, vf.load_align(x, [row, start]), vf.update_mask(2048 - start, dtype=F32))
        vf.store_align(result, vf.reduce_max(peaks, full), full, row, dist=pl.StoreDist.FIRST_ELEMENT)


@pl.vector_function
def exponentiate(y, result, x, first, count):
    full = vf.create_mask(dtype=F32)
    for row in pl.range(first, first + count):
        peak, sums = vf.load_align(result, row, dist=pl.LoadDist.BRC), vf.full(0.0, dtype=F32)
        for start in pl.range(0, 2048, 64):
            live = vf.update_mask(2048 - start, dtype=F32)
            power = vf.exp(vf.sub(vf.load_align(x, [row, start]), peak, live), live)
            vf.store_align(y, power, live, [row, start])
            sums = vf.add(sums, power, live)
        vf.store_align(result, vf.reduce_sum(sums, full), full, row, dist=pl.StoreDist.FIRST_ELEMENT)


@pl.vector_function
def divide(y, result, first, count):
    for row in pl.range(first, first + count):
        total = vf.load_align(result, row, dist=pl.LoadDist.BRC)
        for start in pl.range(0, 2048, 64):
            live = vf.update_mask(2048 - start, dtype=F32)
            vf.store_align(y, vf.div(vf.load_align(y, [row, start]), total, live), live, [row, start])


def softmax(rows, at_once):
    """A tile has `rows` rows, and each of the three vector functions takes `at_once` of them."""

    @pl.jit
    def kernel(x: FLOATS, y: FLOATS):
        xs, ys = tiles([rows, 2048], F32, UB, 0, [0, 1]), tiles([rows, 2048], F32, UB, 0x10000, [2, 3])
        result = scratch(64, F32, 0x20000)
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx() * 8, pl.get_block_idx() * 8 + 8, rows):
                source, target = xs.next(), ys.next()
                pl.load(source, x, [row, 0])
                for first in pl.range(0, rows, at_once):
                    find_peak(result, source, first, at_once)
                    exponentiate(target, result, source, first, at_once)
                    divide(target, result, first, at_once)
                pl.store(y, target, [row, 0])

    kernel[32](*np.zeros((2, 256, 2048), np.float32))


def softmax_with_tiles():
    """Each row's peak and sum pass through the scalar unit."""

    @pl.jit
    def kernel(x: FLOATS, y: FLOATS):
        xs, ys = tiles([2, 2048], F32, UB, 0, [0, 1]), tiles([2, 2048], F32, UB, 0x10000, [2, 3])
        spare, result = scratch(2048, F32, 0x20000), column(0x28000)
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx() * 8, pl.get_block_idx() * 8 + 8, 2):
                source, target = xs.next(), ys.next()
                pl.load(source, x, [row, 0])
                for each in pl.range(2):
                    values, powers = source[each : each + 1, :], target[each : each + 1, :]
                    pl.maximum(result, values, spare, dim=0)
                    pl.add(values, values, -scalar_of(result))
                    pl.exp(powers, values)
                    pl.sum(result, powers, spare)
                    pl.mul(powers, powers, 1.0 / scalar_of(result))
                pl.store(y, target, [row, 0])

    kernel[32](*np.zeros((2, 256, 2048), np.float32))


def scalar_of(tile):
    pl.system.sync_src(set_pipe=pl.PipeType.V, wait_pipe=pl.PipeType.S, event_id=0)
    pl.system.sync_dst(set_pipe=pl.PipeType.V, wait_pipe=pl.PipeType.S, event_id=0)
    return tile[0, 0]


def matmul_on_one_core(tile):
    """Only the first 512 rows run. They already use B again, as the other fifteen parts would."""
    fp16_matmul(tile, 512, 8192, 8192, cores=1)
    return 16


rms_by_tiles = partial(rms_norm, normalise_with_tiles)
rms_by_registers = partial(rms_norm, normalise_with_registers)
# As in timings_seen.py. From Huawei's simulator: hicann/cann-samples, rms_norm_quant_story, steps 0 to 5.
SIMULATED = {
    "RMS norm, 1 core, weights loaded for each row": (partial(rms_by_tiles, 1, reloads=True), {"": 7693}),
    "RMS norm, 1 core": (partial(rms_by_tiles, 1), {"": 6790}),
    "RMS norm, 64 cores": (partial(rms_by_tiles, 64), {"": 113.6}),
    "RMS norm, vector functions": (partial(rms_by_registers, 64), {"": 84.1}),
    "RMS norm, double-buffered": (partial(rms_by_registers, 64, buffers=2), {"": 54.3}),
    # Its text gives both 10 rows and a formula, by which 4 fit.
    "RMS norm, 4 rows a tile": (partial(rms_by_registers, 64, buffers=2, rows=4), {"": 49.0}),
}
# From a 950PR.
CASES = {
    # hicann/cann-samples, softmax_regbase_story, cases 0, 1, 3 and 5.
    "softmax of 256 x 2048, tile ops": (softmax_with_tiles, {"": 10.637, "V": 3.286}),
    "softmax of 256 x 2048, a row at a time": (partial(softmax, 2, 1), {"": 8.584, "V": 2.823}),
    "softmax of 256 x 2048, two rows at a time": (partial(softmax, 2, 2), {"": 7.747, "V": 1.673}),
    "softmax of 256 x 2048, 4 rows a tile": (partial(softmax, 4, 2), {"": 7.476, "V": 1.635}),
    # hicann/asc-devkit, 05_best_practices, gelu_eltwise_high_performance, cases 0 to 2.
    "GELU and a bell, half registers": (partial(gelu_and_bell, 32, False), {"": 334.4, "V": 244.3}),
    "GELU and a bell, whole registers": (partial(gelu_and_bell, 64, False), {"": 324.9, "V": 125.2}),
    "GELU and a bell, two loops": (partial(gelu_and_bell, 64, True), {"": 324.0, "V": 97.2}),
    # Likewise, matmul_high_performance, cases 0, 1, 3, 4 and 5. Its library's buffers are taken to be double.
    "Matmul API, 1 core, tiles of 64": (partial(matmul_on_one_core, (64, 64, 64, 1)), {"": 1096626.4}),
    "Matmul API, 1 core, tiles of 256": (partial(matmul_on_one_core, (256, 64, 256, 1)), {"": 130560.5}),
    "Matmul API, 32 cores": (partial(fp16_matmul, (256, 64, 256, 1), 8192, 8192, 8192), {"": 4332.6}),
    "Matmul API, 2 slices a load": (partial(fp16_matmul, (256, 64, 256, 2), 8192, 8192, 8192), {"": 2668.2}),
    # A timing of its own, but the same kernel here as one that the model has seen.
    "Matmul API, 4 slices a load": (partial(fp16_matmul, (256, 64, 256, 4), 8192, 8192, 8192), {"": 2591.4}),
}
VARIANTS = [("RMS norm",), ("softmax",), ("GELU",), ("Matmul API",)]
