"""Residual add, RMSNorm and per-token INT8 quantisation in one vector function.

    total = x + residual                              (FP16)
    normed = total / rms(total) * gamma               (FP32)
    scale = max(abs(normed)) / 127                    (FP32, one for each token)
    quantised = round(normed / scale)                 (INT8)

It takes any number of tokens, of up to 1,024 columns. Run it with `jumar run examples/add_rms_norm_quant.py`.
"""

import numpy as np
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

TOKENS = 8  # per tile
MAX_COLUMNS = 1024
LANES = 64  # FP32 elements in a register
EPSILON = 1e-6
LEAST_SCALE = 1e-30  # a token of zeros must not divide by zero


@pl.vector_function
def normalise(x, residual, gamma, total, quantised, scales, tokens, columns):
    everything = vf.create_mask(dtype=pl.DT_FP32)
    for token in pl.range(tokens):
        squares = vf.full(0.0, dtype=pl.DT_FP32)
        peaks = vf.full(0.0, dtype=pl.DT_FP32)
        for column in pl.range(0, columns, LANES):
            live = vf.update_mask(columns - column, dtype=pl.DT_FP32)
            # UNPK puts 64 FP16 values in every second lane, which is where astype looks for them.
            a = vf.load_align(x, [token, column], dist=pl.LoadDist.UNPK_B16)
            b = vf.load_align(residual, [token, column], dist=pl.LoadDist.UNPK_B16)
            g = vf.load_align(gamma, [0, column], dist=pl.LoadDist.UNPK_B16)
            added = vf.add(a, b, live)
            vf.store_align(total, added, live, [token, column], dist=pl.StoreDist.PACK_B32)

            wide = vf.astype(added, live, dtype=pl.DT_FP32)
            square = vf.mul(wide, wide, live)
            squares = vf.add(squares, square, everything)
            weighted = vf.astype(g, live, dtype=pl.DT_FP32)
            weighted = vf.mul(wide, weighted, live)
            weighted = vf.abs(weighted, live)
            peaks = vf.max(peaks, weighted, everything)

        count = vf.full(columns, dtype=pl.DT_INT32)
        divisor = vf.astype(count, everything, dtype=pl.DT_FP32)
        rms = vf.reduce_sum(squares, everything)
        rms = vf.full(rms, everything)
        rms = vf.div(rms, divisor, everything)
        rms = vf.adds(rms, EPSILON, everything)
        rms = vf.sqrt(rms, everything)

        # The RMS cancels in normed / scale, so only the scale that is stored needs it.
        step = vf.reduce_max(peaks, everything)
        step = vf.full(step, everything)
        step = vf.muls(step, 1 / 127, everything)
        step = vf.maxs(step, LEAST_SCALE, everything)
        scale = vf.div(step, rms, everything)
        vf.store_align(scales, scale, everything, [0, token], dist=pl.StoreDist.FIRST_ELEMENT_B32)

        vf.mem_bar(mode=pl.MemBarMode.VST_VLD)  # the loads below read what was stored in `total`
        for column in pl.range(0, columns, LANES):
            live = vf.update_mask(columns - column, dtype=pl.DT_FP32)
            stored = vf.load_align(total, [token, column], dist=pl.LoadDist.UNPK_B16)
            g = vf.load_align(gamma, [0, column], dist=pl.LoadDist.UNPK_B16)
            y = vf.astype(stored, live, dtype=pl.DT_FP32)
            weights = vf.astype(g, live, dtype=pl.DT_FP32)
            y = vf.mul(y, weights, live)
            y = vf.div(y, step, live)
            # No conversion goes from FP32 to INT8. Rounding first makes the way through FP16 exact.
            y = vf.truncate(y, live, round_mode=pl.VFRoundMode.CAST_RINT)
            half = vf.astype(y, live, dtype=pl.DT_FP16)
            small = vf.astype(half, live, dtype=pl.DT_INT8)
            # Each INT8 is the low quarter of its 32-bit lane, and PACK4 closes the gaps.
            vf.store_align(quantised, small, live, [token, column], dist=pl.StoreDist.PACK4_B32)


def rows_of(dtype, rows=TOKENS, columns=MAX_COLUMNS):
    return pl.TileType(
        shape=[rows, columns], dtype=dtype, target_memory=pl.MemorySpace.Vec, valid_shape=[-1, -1]
    )


HALVES, BYTES = rows_of(pl.DT_FP16), rows_of(pl.DT_INT8)
GAMMA, SCALES = rows_of(pl.DT_FP16, 1), rows_of(pl.DT_FP32, 1, TOKENS)


@pl.jit
def add_rms_norm_quant(
    x: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16],
    residual: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16],
    gamma: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP16],
    total: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16],
    quantised: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_INT8],
    scales: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32],
):
    x_tiles = pl.make_tile_group(type=HALVES, addrs=0x00000, mutex_ids=[0, 1])
    residual_tiles = pl.make_tile_group(type=HALVES, addrs=0x08000, mutex_ids=[2, 3])
    total_tiles = pl.make_tile_group(type=HALVES, addrs=0x10000, mutex_ids=[4, 5])
    quantised_tiles = pl.make_tile_group(type=BYTES, addrs=0x18000, mutex_ids=[6, 7])
    scale_tiles = pl.make_tile_group(type=SCALES, addrs=0x1C000, mutex_ids=[8, 9])
    gamma_tiles = pl.make_tile_group(type=GAMMA, addrs=0x1D000, mutex_ids=[10])

    with pl.section_vector():
        columns = x.shape[1]
        weights = gamma_tiles[0]
        pl.set_validshape(weights, [1, columns])
        pl.load(weights, gamma, [0, 0])
        for token in pl.range(pl.get_block_idx() * TOKENS, x.shape[0], pl.get_block_num() * TOKENS):
            tokens = pl.min(TOKENS, x.shape[0] - token)
            a = x_tiles.next()
            b = residual_tiles.next()
            added = total_tiles.next()
            small = quantised_tiles.next()
            steps = scale_tiles.next()
            pl.set_validshape(a, [tokens, columns])
            pl.set_validshape(b, [tokens, columns])
            pl.set_validshape(added, [tokens, columns])
            pl.set_validshape(small, [tokens, columns])
            pl.set_validshape(steps, [1, tokens])
            pl.load(a, x, [token, 0])
            pl.load(b, residual, [token, 0])
            normalise(a, b, weights, added, small, steps, tokens, columns)
            pl.store(total, added, [token, 0])
            pl.store(quantised, small, [token, 0])
            pl.store(scales, steps, [0, token])


def main():
    random = np.random.default_rng(0)
    x, residual = random.normal(size=(2, 1203, 900)).astype(np.float16)
    gamma = random.uniform(0.5, 1.5, (1, 900)).astype(np.float16)
    residual[7] = -x[7]
    total, quantised = np.empty_like(x), np.empty(x.shape, np.int8)
    scales = np.empty((1, len(x)), np.float32)
    add_rms_norm_quant(x, residual, gamma, total, quantised, scales)

    np.testing.assert_array_equal(total, x + residual)
    wide = total.astype(np.float64)
    normed = wide / np.sqrt((wide**2).mean(axis=1, keepdims=True) + EPSILON) * gamma
    np.testing.assert_allclose(scales[0], abs(normed).max(axis=1) / 127, rtol=1e-5, atol=1e-20)
    assert abs(quantised - normed / scales.T).max() < 0.501
    print(f"add + RMSNorm + INT8 quantisation of {x.shape} matches NumPy")


if __name__ == "__main__":
    main()
