import numpy as np
import pytest
from registers import BYTES, assert_same, lanes, run, sample, untouched

import jumar.language as pl
from jumar.language import Vf as vf

U8, U16, U32, U64 = pl.DT_UINT8, pl.DT_UINT16, pl.DT_UINT32, pl.DT_UINT64
BLOCKS = pl.DataCopyMode.DATA_BLOCK_COPY


def data(dtype):
    return sample(dtype, count=BYTES // dtype.size)


def with_zeros(x, ratio):
    return np.pad(x[: 256 // x.itemsize // ratio, None], ((0, 0), (0, ratio - 1)))


LOADS = {
    "NORM": (lambda x, n: x[:n], [U8, U64]),
    "BRC": (lambda x, n: x[:1].repeat(n), [U8, U16, U32]),
    "US": (lambda x, n: x[: n // 2].repeat(2), [U8, U16]),
    "DS": (lambda x, n: x[: 2 * n : 2], [U8, U16]),
    "UNPK": (lambda x, n: with_zeros(x, 2), [U8, U16, U32]),
    "UNPK4": (lambda x, n: with_zeros(x, 4), [U8]),
    "BLK": (lambda x, n: np.tile(x[: n // 8], 8), [U32]),
    "E2B": (lambda x, n: x[:8].repeat(n // 8), [U16, U32]),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, t) for name, (_, types) in LOADS.items() for t in types], ids=str
)
def test_load_distributions(name, dtype):
    generic, width = pl.LoadDist[name], lanes(dtype)
    explicit = pl.LoadDist.__members__.get(f"{name}_B{dtype.bits}", generic)

    @pl.vector_function
    def function(a, b, out, n):
        vf.store(out, vf.load_align(a, n, dist=generic, dtype=dtype))
        vf.store(out + width, vf.load_align(a + n, dist=explicit, dtype=dtype))

    assert_same(run(function, dtype, data(dtype), n=32), [LOADS[name][0](data(dtype)[32:], width)] * 2)


@pytest.mark.parametrize("dtype", [U8, U16, U32])
def test_split_loads_and_interleaved_stores(dtype):
    split, width = pl.LoadDist[f"DINTLV_B{dtype.bits}"], lanes(dtype)

    @pl.vector_function
    def function(a, b, out, n):
        even, odd = vf.load_align(a, dist=split)
        vf.store(out, even)
        vf.store_align(out + width, odd, even, vf.create_mask(dtype=dtype), dist=pl.StoreDist.INTLV)

    x = data(dtype)[: 2 * width]
    assert_same(run(function, dtype, x), np.concatenate([x[::2], x.reshape(-1, 2)[:, ::-1]], axis=None))


STORES = [("NORM", U8, U8), ("NORM", U64, U64), ("NORM_B16", U16, U16), ("PACK", U16, U8), ("PACK", U32, U16)]
STORES += [("PACK_B64", U64, U32), ("PACK4", U32, U8)]


@pytest.mark.parametrize(("name", "dtype", "result"), STORES, ids=str)
def test_stores_write_only_the_active_lanes(name, dtype, result):
    dist, width = pl.StoreDist[name], lanes(dtype)

    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a)
        vf.store_align(out, x, vf.update_mask(n, dtype=dtype), dist=dist)
        vf.store_align(out, x, vf.gt(x, vf.load_align(b), vf.create_mask(dtype=dtype)), width, dist=dist)
        vf.store_align(out + 2 * width, x, vf.create_mask(pattern=pl.MaskPattern.M3, dtype=dtype), dist=dist)

    a, b, old, lane = sample(dtype, 1), sample(dtype, 2), untouched(result, width), np.arange(width)
    expected = [np.where(active, a.astype(old.dtype), old) for active in (lane < 21, a > b, lane % 3 == 0)]
    assert_same(run(function, dtype, a, b, 21, result), [*expected, old])


def test_first_element_ignores_the_mask():
    @pl.vector_function
    def function(a, b, out, n):
        nothing = vf.create_mask(pattern=pl.MaskPattern.ALLF)
        vf.store_align(out + 1, vf.load_align(a), nothing, dist=pl.StoreDist.FIRST_ELEMENT)

    assert_same(run(function, U16, data(U16)), [0xA5A5, data(U16)[0], 0xA5A5])


def test_offsets_count_elements_of_the_tile():
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a, [n, 8], dtype=U8)
        vf.store_align(out, x, vf.create_mask(dtype=U8), [0, 8])

    assert_same(run(function, U32, data(U32), n=2), np.concatenate([untouched(U32, 8), data(U32)[520:584]]))


def test_cursors_move_and_their_pointers_stay():
    @pl.vector_function
    def function(a, b, out, n):
        on = vf.create_mask()
        for row in pl.range(2):
            source = a + row * 512
            for _ in pl.range(n):
                x = vf.load_align(source, 128, post_update=True)
                vf.store_align(out, x, on, 64, post_update=True)
        vf.store_align(out, vf.load_align(a), on, 6 * 64)

    assert_same(run(function, U32, data(U32), n=3), data(U32).reshape(-1, 64)[[0, 2, 4, 8, 10, 12, 0]])


def test_a_loop_may_carry_a_pointer():
    @pl.vector_function
    def function(a, b, out, n):
        for _ in pl.range(n):
            vf.store(out, vf.load(a))
            a, out = a + 3, out + 64

    assert_same(run(function, U32, data(U32), n=3), [data(U32)[start : start + 64] for start in (0, 3, 6)])


def test_address_registers_follow_the_loops():
    @pl.vector_function
    def function(a, b, out, n):
        for row in pl.range(2):
            for part in pl.range(n):
                x = vf.load_align(a, vf.create_addr_reg(64, 256, dtype=U32))
                offset = vf.create_addr_reg(row, 192, part, 64, dtype=U32)  # jumar: ignore[portability]
                vf.store_align(out, x, vf.create_mask(), offset)

    assert_same(run(function, U32, data(U32), n=3), data(U32).reshape(-1, 64)[[0, 4, 8, 1, 5, 9]])


def test_block_copies_move_the_blocks_with_an_active_lane():
    @pl.vector_function
    def function(a, b, out, n):
        chosen = vf.ne(vf.load_align(b), 0, vf.create_mask())
        for _ in pl.range(2):
            x = vf.load_align(
                a, chosen, data_copy_mode=BLOCKS, block_stride=3, repeat_stride=1, post_update=True
            )
            vf.store_align(out, x, vf.update_mask(n), 2, 1, data_copy_mode=BLOCKS, post_update=True)

    b, expected = np.zeros(64, np.uint32), untouched(U32, 128).reshape(8, 2, 8)
    b[[0, 15, 20, 33, 63]] = 1
    expected[:5] = data(U32).reshape(-1, 8)[:15].reshape(5, 3, 8)[:, :2]
    expected[3] = 0
    assert_same(run(function, U32, data(U32), b, 33), expected)


@pytest.mark.parametrize("dtype", [U8, U16, U64])
def test_unaligned_chains(dtype):
    @pl.vector_function
    def function(a, b, out, n):
        source, target = a + 1, out + 3
        loading, storing = vf.load_unalign_init(), vf.unalign_reg_for_store()
        vf.load_unalign_pre(loading, source)
        for _ in pl.range(3):
            x = vf.load_unalign(loading, source, 20)
            vf.store_unalign(target, x, storing, n, post_update=True)
        vf.store_unalign_post(target, storing, 0, post_update=True)
        vf.store(out + 24, vf.load(a + 5), 2)

    x = data(dtype)
    parts = [untouched(dtype, 3), x[1:61].reshape(3, 20)[:, :7], x[5:7], untouched(dtype, 40)]
    assert_same(run(function, dtype, x, n=7), np.concatenate(parts, axis=None))


def test_a_squeezed_stream_and_its_length():
    @pl.vector_function
    def filter_rows(a, out):
        vf.clear_spr()
        carrier = vf.unalign_reg_for_store()
        for row in pl.range(5):
            x = vf.load_align(a, row * 128)
            kept = vf.squeeze(x, vf.lt(x, 20000, vf.create_mask(dtype=U16)))
            vf.squeeze_store_unalign(out, kept, carrier)
        vf.squeeze_store_unalign_post(out, carrier)

    @pl.vector_function
    def append(out, size):
        vf.store(out + size // 2, vf.full(size, dtype=U16), 1)

    def function(a, b, out, n):
        filter_rows(a, out)
        pl.system.bar_all()
        append(out, pl.get_spr())

    x = data(U16)[:640]
    assert_same(run(function, U16, x), [*x[x < 20000], 2 * (x < 20000).sum(), 0xA5A5])


INDEXED = [
    (U8, U16, U16),
    (U16, U16, U16),
    (U16, U32, U32),
    (U32, U32, U32),
    (U64, U32, U64),
    (U64, U64, U64),
]


@pytest.mark.parametrize(("dtype", "index_type", "result"), INDEXED, ids=str)
def test_gather(dtype, index_type, result):
    @pl.vector_function
    def function(a, b, out, n):
        vf.store(out, vf.gather(a, vf.load_align(b, dtype=index_type), vf.update_mask(n, dtype=result)))

    index = sample(index_type) % 500
    index[30:] = np.iinfo(index.dtype).max  # inactive lanes may point anywhere
    out = run(function, dtype, data(dtype), index, 30, result)
    assert_same(out, np.pad(data(dtype)[index[:30]], (0, lanes(result) - 30)))


def test_gather_of_blocks():
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.gather(a, vf.load_align(b), vf.update_mask(n), data_copy_mode=pl.DataCopyMode.DATA_BLOCK_LOAD)
        vf.store(out, x)

    blocks = np.uint32([5, 0, 99, 5, 17, 3, 1, 2])
    assert_same(
        run(function, U32, data(U32), 32 * blocks, 48),
        np.pad(data(U32).reshape(-1, 8)[blocks[:6]], ((0, 2), (0, 0))),
    )


@pytest.mark.parametrize(("dtype", "index_type"), [(U8, U16), (U16, U16), (U32, U32), (U64, U32)], ids=str)
def test_scatter(dtype, index_type):
    made_for = U16 if dtype is U8 else dtype

    @pl.vector_function
    def function(a, b, out, n):
        vf.scatter(
            out, vf.load_align(a), vf.load_align(b, dtype=index_type), vf.update_mask(n, dtype=made_for)
        )

    index, expected = (
        np.random.default_rng(0).permutation(400).astype(f"u{index_type.size}"),
        untouched(dtype, 400),
    )
    expected[index[:30]] = sample(dtype)[:: 2 if dtype is U8 else 1][:30]
    assert_same(run(function, dtype, sample(dtype), index, 30), expected)
