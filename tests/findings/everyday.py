"""Everyday kernels, each correct. A comment names the sync or valid shape that its line is part of."""

import numpy as np

import jumar.language as pl

Floats = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
Pipe, Space = pl.PipeType, pl.MemorySpace
VEC, MAT, LEFT, RIGHT, ACC = (
    pl.TileType(shape=[32, 32], dtype=pl.DT_FP32, target_memory=space, valid_shape=[-1, -1])
    for space in (Space.Vec, Space.Mat, Space.Left, Space.Right, Space.Acc)
)
ROW = pl.TileType(shape=[1, 32], dtype=pl.DT_FP32)


def order(first, second):
    pl.system.sync_src(set_pipe=first, wait_pipe=second, event_id=0)
    pl.system.sync_dst(set_pipe=first, wait_pipe=second, event_id=0)


@pl.jit
def copy(x: Floats, y: Floats, out: Floats):
    with pl.section_vector():
        tile = pl.make_tile(VEC, addr=0)
        for row in pl.range(0, x.shape[0], 32):
            pl.set_validshape(tile, [pl.min(32, x.shape[0] - row), 32])  # shape tile
            pl.load(tile, x, [row, 0])
            order(Pipe.MTE2, Pipe.MTE3)  # loaded
            pl.store(out, tile, [row, 0])
            order(Pipe.MTE3, Pipe.MTE2)  # stored


@pl.jit
def add(x: Floats, y: Floats, out: Floats):
    with pl.section_vector():
        a, b, c = pl.make_tile(VEC, addr=0), pl.make_tile(VEC, addr=0x1000), pl.make_tile(VEC, addr=0x2000)
        for row in pl.range(0, x.shape[0], 32):
            rows = pl.min(32, x.shape[0] - row)
            pl.set_validshape(a, [rows, 32])  # shape a
            pl.set_validshape(b, [rows, 32])  # shape b
            pl.set_validshape(c, [rows, 32])  # shape c
            pl.load(a, x, [row, 0])
            pl.load(b, y, [row, 0])
            order(Pipe.MTE2, Pipe.V)  # loaded
            pl.add(c, a, b)
            order(Pipe.V, Pipe.MTE3)  # added
            pl.store(out, c, [row, 0])
            order(Pipe.MTE3, Pipe.MTE2)  # stored


@pl.jit
def add_in_place(x: Floats, y: Floats, out: Floats):
    with pl.section_vector():
        a = pl.make_tile(VEC, addr=0)
        b = pl.make_tile(VEC, addr=0x1000)
        for row in pl.range(32 * pl.get_block_idx(), x.shape[0], 32 * pl.get_block_num()):
            rows = pl.min(32, x.shape[0] - row)
            pl.set_validshape(a, [rows, 32])  # shape a
            pl.set_validshape(b, [rows, 32])  # shape b
            pl.load(a, x, [row, 0])
            pl.load(b, y, [row, 0])
            order(Pipe.MTE2, Pipe.V)  # loaded
            pl.add(a, a, b)
            pl.mul(a, a, b)
            order(Pipe.V, Pipe.MTE3)  # added
            pl.store(out, a, [row, 0])
            order(Pipe.MTE3, Pipe.MTE2)  # stored


@pl.jit
def strips(x: Floats, y: Floats, out: Floats):
    with pl.section_vector():
        a = pl.make_tile_group(type=VEC, addrs=0, mutex_ids=[0]).current()
        b = pl.make_tile_group(type=VEC, addrs=0x1000, mutex_ids=[1]).current()
        c = pl.make_tile_group(type=VEC, addrs=0x2000, mutex_ids=[2]).current()
        for row in pl.range(32 * pl.get_block_idx(), x.shape[0], 32 * pl.get_block_num()):
            for column in pl.range(0, x.shape[1], 32):
                rows, columns = pl.min(32, x.shape[0] - row), pl.min(32, x.shape[1] - column)
                pl.set_validshape(a, [rows, columns])  # shape a
                pl.set_validshape(b, [rows, columns])  # shape b
                pl.set_validshape(c, [rows, columns])  # shape c
                pl.load(a, x, [row, column])
                pl.load(b, y, [row, column])
                pl.add(c, a, b)
                pl.mul(c, c, b)
                pl.store(out, c, [row, column])


@pl.jit
def double_buffered(x: Floats, y: Floats, out: Floats):
    with pl.section_vector():
        lefts = pl.make_tile_group(type=VEC, addrs=0, depth=2)
        rights = pl.make_tile_group(type=VEC, addrs=0x2000, depth=2)
        sums = pl.make_tile_group(type=VEC, addrs=0x4000, depth=2)
        for slot in pl.range(2):
            pl.system.sync_src(set_pipe=Pipe.V, wait_pipe=Pipe.MTE2, event_id=slot)  # read
            pl.system.sync_src(set_pipe=Pipe.MTE3, wait_pipe=Pipe.V, event_id=slot)  # stored
        for step in pl.range((x.shape[0] + 31) // 32):
            a, b, c, rows = lefts.next(), rights.next(), sums.next(), pl.min(32, x.shape[0] - 32 * step)
            pl.set_validshape(a, [rows, 32])  # shape a
            pl.set_validshape(b, [rows, 32])  # shape b
            pl.set_validshape(c, [rows, 32])  # shape c
            pl.system.sync_dst(set_pipe=Pipe.V, wait_pipe=Pipe.MTE2, event_id=step % 2)  # read
            pl.load(a, x, [32 * step, 0])
            pl.load(b, y, [32 * step, 0])
            order(Pipe.MTE2, Pipe.V)  # loaded
            pl.system.sync_dst(set_pipe=Pipe.MTE3, wait_pipe=Pipe.V, event_id=step % 2)  # stored
            pl.add(c, a, b)
            pl.system.sync_src(set_pipe=Pipe.V, wait_pipe=Pipe.MTE2, event_id=step % 2)  # read
            order(Pipe.V, Pipe.MTE3)  # added
            pl.store(out, c, [32 * step, 0])
            pl.system.sync_src(set_pipe=Pipe.MTE3, wait_pipe=Pipe.V, event_id=step % 2)  # stored
        for slot in pl.range(2):
            pl.system.sync_dst(set_pipe=Pipe.V, wait_pipe=Pipe.MTE2, event_id=slot)  # read
            pl.system.sync_dst(set_pipe=Pipe.MTE3, wait_pipe=Pipe.V, event_id=slot)  # stored


@pl.jit
def column_sums(x: Floats, y: Floats, out: Floats):
    with pl.section_vector():
        tile = pl.make_tile(VEC, addr=0)
        spare = pl.make_tile(VEC, addr=0x1000)
        part = pl.make_tile(ROW, addr=0x2000)
        total = pl.make_tile(ROW, addr=0x3000)
        pl.expands(total, 0.0)
        for row in pl.range(0, x.shape[0], 32):
            pl.set_validshape(tile, [pl.min(32, x.shape[0] - row), 32])  # shape tile
            pl.load(tile, x, [row, 0])
            order(Pipe.MTE2, Pipe.V)  # loaded
            pl.sum(part, tile, spare, dim=1)
            pl.add(total, total, part)
            order(Pipe.V, Pipe.MTE2)  # read
        order(Pipe.V, Pipe.MTE3)  # added
        pl.store(out, total, [0, 0])


@pl.jit
def matmul(x: Floats, y: Floats, out: Floats):
    with pl.section_cube():
        a = pl.make_tile(MAT, addr=0)
        b = pl.make_tile(MAT, addr=0x1000)
        left = pl.make_tile(LEFT, addr=0)
        right = pl.make_tile(RIGHT, addr=0)
        acc = pl.make_tile(ACC, addr=0)
        for row in pl.range(0, x.shape[0], 32):
            rows = pl.min(32, x.shape[0] - row)
            pl.set_validshape(a, [rows, 32])  # shape a
            pl.set_validshape(left, [rows, 32])  # shape left
            pl.set_validshape(acc, [rows, 32])  # shape acc
            pl.load(a, x, [row, 0])
            pl.load(b, y, [0, 0])
            order(Pipe.MTE2, Pipe.MTE1)  # loaded
            pl.move(left, a)
            pl.move(right, b)
            order(Pipe.MTE1, Pipe.M)  # moved
            pl.matmul(acc, left, right)
            order(Pipe.M, Pipe.FIX)  # multiplied
            pl.store(out, acc, [row, 0])
            order(Pipe.FIX, Pipe.MTE2)  # stored


@pl.jit
def matmul_by_steps(x: Floats, y: Floats, out: Floats):
    with pl.section_cube():
        a = pl.make_tile(MAT, addr=0)
        b = pl.make_tile(MAT, addr=0x1000)
        left = pl.make_tile(LEFT, addr=0)
        right = pl.make_tile(RIGHT, addr=0)
        acc = pl.make_tile(ACC, addr=0)
        for row in pl.range(0, x.shape[0], 32):
            for k in pl.range(0, x.shape[1], 32):
                pl.load(a, x, [row, k])
                pl.load(b, y, [k, 0])
                order(Pipe.MTE2, Pipe.MTE1)  # loaded
                pl.move(left, a)
                pl.move(right, b)
                order(Pipe.MTE1, Pipe.MTE2)  # read
                order(Pipe.MTE1, Pipe.M)  # moved
                if k == 0:
                    pl.matmul(acc, left, right)
                else:
                    pl.matmul_acc(acc, acc, left, right)
                order(Pipe.M, Pipe.MTE1)  # used
            order(Pipe.M, Pipe.FIX)  # multiplied
            pl.store(out, acc, [row, 0])
            order(Pipe.FIX, Pipe.M)  # stored


def numbers(rows, columns):
    return (np.arange(rows * columns, dtype=np.float32) % 13).reshape(rows, columns)


X, WIDE = numbers(140, 32), numbers(140, 72)
# Each kernel's block count, inputs and right answer.
CASES = {
    "copy": (1, X, X, X),
    "add": (1, X, X, 2 * X),
    "add_in_place": (2, X, X, 2 * X * X),
    "strips": (2, WIDE, WIDE, 2 * WIDE * WIDE),
    "double_buffered": (1, X, X, 2 * X),
    "column_sums": (1, X, X, X.sum(0, keepdims=True)),
    "matmul": (1, X, X[:32], X @ X[:32]),
    "matmul_by_steps": (1, numbers(64, 96), X[:96], numbers(64, 96) @ X[:96]),
}
