"""The program whose report, baseline and trace are stored beside it. Its lines must stay where they are."""

import sys

import numpy as np
import pypto_pro.language as pl

Row = pl.Tensor[[1, 64], pl.DT_FP32]
ROW = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)


def put(out, 数据):
    pl.store(out, 数据, [0, 0])


@pl.jit(auto_mutex=False)
def racy(x: Row, out: Row):
    with pl.section_vector():
        数据 = pl.make_tile(ROW, addr=0)
        pl.load(数据, x, [0, 0])  # 搬入
        put(out, 数据)


@pl.jit
def double(x: Row, out: Row):
    with pl.section_vector():
        tile = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).next()
        pl.load(tile, x, [0, 0])
        pl.add(tile, tile, tile)
        pl.store(out, tile, [0, 0])


@pl.jit
def overrun(x: Row, out: Row, row: pl.DT_INT32):
    with pl.section_vector():
        tile = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).next()
        pl.load(tile, x, [row, 0])
        pl.store(out, tile, [0, 0])


x, out = np.ones((1, 64), np.float32), np.zeros((1, 64), np.float32)
racy(x, out)
racy(x, out)
double(x, out)
double(np.ones((1, 128), np.float32)[:, ::2], out)
if "overrun" in sys.argv:
    overrun(x, out, 1)
