"""Kernels for the timeline's tests, and a way to get a launch's estimate."""

import numpy as np

import jumar
import jumar.language as pl
from jumar.language import Vf as vf

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def vec(columns):
    return pl.TileType(shape=[1, columns], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)


def order(setter, waiter):
    pl.system.sync_src(set_pipe=setter, wait_pipe=waiter, event_id=0)
    pl.system.sync_dst(set_pipe=setter, wait_pipe=waiter, event_id=0)


def arrays(rows=1, columns=6400):
    return np.zeros((2, rows, columns), np.float32)


def estimate_of(launch, *arguments):
    with jumar.capture_estimates() as estimates:
        launch(*arguments)
    return estimates[0]


@pl.jit
def chain(x: Matrix, out: Matrix):
    tile = pl.make_tile(vec(6400), addr=0)
    with pl.section_vector():
        pl.load(tile, x, [pl.get_block_idx(), 0])
        order(pl.PipeType.MTE2, pl.PipeType.V)
        pl.add(tile, tile, tile)  # </script><img src=x onerror="window.hacked=1"> 中文 <!--
        order(pl.PipeType.V, pl.PipeType.MTE3)
        pl.store(out, tile, [pl.get_block_idx(), 0])


@pl.jit
def racy(x: Matrix, out: Matrix):
    tile = pl.make_tile(vec(6400), addr=0)
    with pl.section_vector():
        pl.load(tile, x, [0, 0])
        pl.store(out, tile, [0, 0])


@pl.jit
def stuck(x: Matrix, out: Matrix):
    tile = pl.make_tile(vec(6400), addr=0)
    with pl.section_vector():
        pl.load(tile, x, [0, 0])
        pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.MTE3, event_id=0)
        pl.store(out, tile, [0, 0])


@pl.jit
def many(count: pl.DT_INT64):
    tile = pl.make_tile(vec(64), addr=0)
    with pl.section_vector():
        for _ in pl.range(count):
            pl.expands(tile, 1.0)


def tile_group(columns, mutex_ids):
    return pl.make_tile_group(type=vec(columns), addrs=0, mutex_ids=mutex_ids)


def make_stream(columns, buffers):
    mutex_ids = list(range(buffers))

    @pl.jit
    def stream(x: Matrix, out: Matrix):
        slots = tile_group(columns, mutex_ids)
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
                for column in pl.range(0, x.shape[1], columns):
                    tile = slots.next()
                    pl.load(tile, x, [row, column])
                    pl.exp(tile, tile)
                    pl.store(out, tile, [row, column])

    return stream


@pl.vector_function
def squash(tile, registers):
    full = vf.create_mask(dtype=pl.DT_FP32)
    for start in pl.range(0, 64 * registers, 64):
        value = vf.load_align(tile, [0, start])
        power = vf.exp(value, full)
        value = vf.muls(power, 0.5, full)
        vf.store_align(tile, vf.adds(value, 1.0, full), full, [0, start])
    vf.mem_bar(mode=pl.MemBarMode.VST_VLD)


@pl.jit
def squashed(x: Matrix, out: Matrix):
    """Its calls of `squash` take 25, 50, 75 and 100 registers."""
    slots = tile_group(6400, [0])
    with pl.section_vector():
        tile = slots.next()
        pl.load(tile, x, [pl.get_block_idx(), 0])
        for step in pl.range(1, 5):
            squash(tile, 25 * step)
        pl.store(out, tile, [pl.get_block_idx(), 0])
