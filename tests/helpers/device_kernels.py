"""Small kernels on 8 by 64 floats, for tests of the work around a launch."""

import jumar.language as pl

Rows = pl.Tensor[[8, 64], pl.DT_FP32]
TILE = pl.TileType(shape=[8, 64], dtype=pl.DT_FP32, valid_shape=[-1, -1])


def rows_of(count):
    tile = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0]).current()
    pl.set_validshape(tile, [count, 64])
    return tile


@pl.jit
def twice(x: Rows, out: Rows, first: pl.DT_INT64, count: pl.DT_INT64):
    with pl.section_vector():
        tile = rows_of(count)
        pl.load(tile, x, [first, 0])
        pl.add(tile, tile, tile)
        pl.store(out, tile, [first, 0])


@pl.jit
def accumulate(x: Rows, total: Rows, clears: pl.DT_INT64):
    with pl.section_vector():
        if clears:
            pl.init_output(total, offset=0, size=512, value=0)
            pl.system.bar_all()
        tile = rows_of(8)
        pl.load(tile, x, [0, 0])
        pl.store(total, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)
