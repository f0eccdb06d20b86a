"""Kernels of very many short instructions, whose time is the machine's own."""

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

LANES = 64
STATE = 16  # numbers for each channel of the recurrence

Rows = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def vector_tiles(rows, columns, address, mutex_ids):
    kind = pl.TileType(shape=[rows, columns], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=mutex_ids)


@pl.jit
def copy_by_rows(x: Rows, out: Rows):
    """Rows of 32 bytes, one at a time."""
    tiles = vector_tiles(1, 8, 0, [0, 1])
    with pl.section_vector():
        for row in pl.range(x.shape[0]):
            tile = tiles.next()
            pl.load(tile, x, [row, 0])
            pl.store(out, tile, [row, 0])


@pl.jit
def copy_by_scalars(x: Rows, out: Rows):
    with pl.section_vector():
        for row in pl.range(x.shape[0]):
            for column in pl.range(x.shape[1]):
                out[row, column] = x[row, column]


@pl.jit
def copy_by_tile_scalars(x: Rows, out: Rows):
    sources, targets = vector_tiles(256, 8, 0, [0]), vector_tiles(256, 8, 0x2000, [1])
    with pl.section_vector():
        for first in pl.range(0, x.shape[0], 256):
            source, target = sources.next(), targets.next()
            pl.load(source, x, [first, 0])
            for index in pl.range(256 * 8):
                pl.setval(target, index, pl.getval(source, index))
            pl.store(out, target, [first, 0])


@pl.vector_function
def advance(state, inputs, fades, total, step, number):
    on = vf.create_mask(dtype=pl.DT_FP32)
    kept = vf.load_align(state, [number, 0])
    fade = vf.load_align(fades, [number, 0])
    added = vf.load_align(inputs, [step, 0])
    kept = vf.mul(kept, fade, on)
    kept = vf.add(kept, added, on)
    vf.store_align(state, kept, on, [number, 0])
    running = vf.load_align(total, [step, 0])
    running = vf.add(running, kept, on)
    vf.store_align(total, running, on, [step, 0])


@pl.jit
def recurrence(x: Rows, fade: Rows, out: Rows):
    """state[n] = fade[n] * state[n] + x[t], and out[t] = sum(state). A call takes 64 channels."""
    inputs, totals = vector_tiles(8, LANES, 0, [0, 1]), vector_tiles(8, LANES, 0x1000, [2, 3])
    states, fades = vector_tiles(STATE, LANES, 0x2000, [4]), vector_tiles(STATE, LANES, 0x4000, [5])
    with pl.section_vector():
        state, factors = states.next(), fades.next()
        for channel in pl.range(pl.get_block_idx() * LANES, x.shape[1], pl.get_block_num() * LANES):
            pl.load(factors, fade, [0, channel])
            pl.expands(state, 0.0)
            for first in pl.range(0, x.shape[0], 8):
                tile, total = inputs.next(), totals.next()
                pl.load(tile, x, [first, channel])
                pl.expands(total, 0.0)
                for step in pl.range(8):
                    for number in pl.range(STATE):
                        advance(state, tile, factors, total, step, number)
                pl.store(out, total, [first, channel])
