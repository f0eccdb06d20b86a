"""Loads and stores between global memory and UB, and moves inside UB."""

import ml_dtypes
import numpy as np
import pypto_pro.language as pl
import pytest
from helpers.expected import take

ANY = [pl.DYNAMIC, pl.DYNAMIC]


def slot(shape, dtype, address=0, mutex=0):
    return pl.make_tile_group(
        type=pl.TileType(shape=shape, dtype=dtype), addrs=address, mutex_ids=[mutex]
    ).next()


def numbers(shape, dtype):
    return (np.arange(np.prod(shape)) % 101).reshape(shape).astype(dtype)


def nz(matrix):
    """[..., M, N] in the order [..., N / C0, M, C0], under its old shape."""
    *batches, rows, columns = matrix.shape
    strips = matrix.reshape(*batches, rows, -1, 32 // matrix.itemsize)
    return np.ascontiguousarray(strips.swapaxes(-2, -3)).reshape(matrix.shape)


def window_copy(dtype, atomic=pl.AtomicType.AtomicNone):
    @pl.jit
    def kernel(x: pl.Tensor[ANY, dtype], out: pl.Tensor[ANY, dtype], top: pl.DT_INT64, rows: pl.DT_INT64):
        with pl.section_vector():
            tile = slot([8, 64], dtype)
            pl.set_validshape(tile, [rows, 37])
            pl.load(tile, x, [top, 3], l2_cache_mode=pl.TLoadL2Hint.NotAllocDrop)
            pl.store(out, tile, [1, 5], atomic=atomic, l2_cache_mode=pl.TStoreL2Hint.NormalPersistent)

    return kernel


@pytest.mark.parametrize(
    ("dtype", "host"),
    [
        (pl.DT_INT8, np.int8),
        (pl.DT_BF16, ml_dtypes.bfloat16),
        (pl.DT_FP32, np.float32),
        (pl.DT_UINT64, np.uint64),
    ],
)
def test_only_the_valid_window_travels(dtype, host):
    x, out = numbers((10, 41), host), np.full((9, 50), 7, host)
    expected = out.copy()
    expected[1:6, 5:42] = x[2:7, 3:40]
    window_copy(dtype)[1](x, out, 2, 5)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("dtype", "host"),
    [
        (pl.DT_FP32, np.float32),
        (pl.DT_FP16, np.float16),
        (pl.DT_BF16, ml_dtypes.bfloat16),
        (pl.DT_INT16, np.int16),
    ],
)
def test_atomic_stores_of_several_blocks_add_up(dtype, host):
    x, out = (numbers((10, 41), np.int32) % 50).astype(host), np.full((9, 50), 7, host)
    expected = out.astype(np.float32)
    expected[1:6, 5:42] += 3 * x[2:7, 3:40].astype(np.float32)
    window_copy(dtype, pl.AtomicType.AtomicAdd)[3](x, out, 2, 5)
    np.testing.assert_array_equal(out.astype(np.float32), expected)


def test_many_rows_of_any_width():
    @pl.jit
    def kernel(x: pl.Tensor[ANY, pl.DT_INT8], out: pl.Tensor[ANY, pl.DT_INT8]):
        with pl.section_vector():
            tile = slot([24, 160], pl.DT_INT8)
            pl.set_validshape(tile, [x.shape[0], x.shape[1] - 3])
            pl.load(tile, x, [0, 3])
            pl.store(out, tile, [1, 5])

    for rows in (7, 8, 19, 24):
        for columns in (31, 32, 63, 64, 65, 160):
            x, out = numbers((rows, columns + 3), np.int8), np.full((26, 170), -1, np.int8)
            expected = out.copy()
            expected[1 : rows + 1, 5 : columns + 5] = x[:, 3:]
            kernel[1](x, out)
            np.testing.assert_array_equal(out, expected)


def test_an_empty_window_touches_nothing_wherever_it_lies():
    out = np.zeros((9, 50), np.float32)
    window_copy(pl.DT_FP32)[1](numbers((10, 41), np.float32), out, 10**12, 0)
    assert not out.any()


def test_a_window_that_leaves_one_axis_is_reported_and_still_copied(found):
    x, out = numbers((10, 41), np.int32), np.zeros((9, 40), np.int32)
    window_copy(pl.DT_INT32)[1](x, out, 0, 2)
    assert "`out`" in take(found, "out-of-bounds", "5 to 41 on axis 1").message
    np.testing.assert_array_equal(out[2, :2], x[0, 38:40])


def test_order_and_tile_offsets_pick_axes_and_tiles():
    @pl.jit
    def kernel(x: pl.Tensor[[2, 12, 3, 32], pl.DT_FP32], out: pl.Tensor[[8, 2, 48], pl.DT_FP32]):
        with pl.section_vector():
            tile = slot([4, 16], pl.DT_FP32)
            pl.load_tile(tile, x, [1, 2, 1, 1], order=[1, 3])
            pl.store_tile(out, tile, [1, 1, 2], order=[0, 2])

    x, out = numbers((2, 12, 3, 32), np.float32), np.zeros((8, 2, 48), np.float32)
    expected = out.copy()
    expected[4:, 1, 32:] = x[1, 8:, 1, 16:]
    kernel[1](x, out)
    np.testing.assert_array_equal(out, expected)


def test_a_vector_becomes_a_row_or_a_column():
    @pl.jit
    def kernel(
        x: pl.Tensor[[40], pl.DT_FP32],
        row: pl.Tensor[[16], pl.DT_FP32],
        column: pl.Tensor[[16, 1], pl.DT_FP32],
    ):
        with pl.section_vector():
            across = slot([1, 16], pl.DT_FP32)
            down = pl.make_tile_group(
                type=pl.TileType(shape=[16, 1], dtype=pl.DT_FP32, layout=pl.DN), addrs=64, mutex_ids=[1]
            ).next()
            pl.load(across, x, [3])
            pl.load(down, x, [24])
            pl.store(row, across, [0])
            pl.store(column, down, [0, 0])

    x, row, column = numbers((40,), np.float32), np.zeros(16, np.float32), np.zeros((16, 1), np.float32)
    kernel[1](x, row, column)
    np.testing.assert_array_equal(row, x[3:19])
    np.testing.assert_array_equal(column[:, 0], x[24:])


def test_a_strided_line_is_reported_because_the_chip_ignores_the_stride(found):
    @pl.jit
    def kernel(x: pl.Tensor[[4, 8, 2], pl.DT_FP32], out: pl.Tensor[[4, 8], pl.DT_FP32]):
        with pl.section_vector():
            tile = slot([4, 8], pl.DT_FP32)
            pl.load(tile, x, [0, 0, 0], order=[0, 1])
            pl.store(out, tile, [0, 0])

    x, out = numbers((4, 8, 2), np.float32), np.zeros((4, 8), np.float32)
    kernel[1](x, out)
    take(found, "misuse", "stride 2")
    np.testing.assert_array_equal(out, x.reshape(4, 16)[:, :8])


@pytest.mark.parametrize(
    ("pad", "value"), [(pl.TilePad.zero, 0), (pl.TilePad.min, -np.inf), (pl.TilePad.max, np.inf)]
)
def test_a_load_pads_each_row_to_a_whole_block(pad, value):
    @pl.jit
    def kernel(x: pl.Tensor[[2, 11], pl.DT_FP32], out: pl.Tensor[[2, 16], pl.DT_FP32]):
        with pl.section_vector():
            kind = pl.TileType(shape=[2, 32], dtype=pl.DT_FP32, pad=pad)
            tile = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0]).next()
            pl.set_validshape(tile, [2, 11])
            pl.load(tile, x, [0, 0])
            pl.set_validshape(tile, [2, 16])
            pl.store(out, tile, [0, 0])

    x, out = numbers((2, 11), np.float32), np.ones((2, 16), np.float32)
    kernel[1](x, out)
    np.testing.assert_array_equal(out, np.pad(x, [(0, 0), (0, 5)], constant_values=value))


def test_set_stride_changes_the_step_but_not_the_offset():
    @pl.jit
    def kernel(x: pl.Tensor[[16, 8], pl.DT_FP32], out: pl.Tensor[[3, 8], pl.DT_FP32]):
        with pl.section_vector():
            tile = slot([3, 8], pl.DT_FP32)
            pl.set_stride(x, [32, 1])  # jumar: ignore[portability]
            pl.load(tile, x, [1, 0])
            pl.store(out, tile, [0, 0])

    x, out = numbers((16, 8), np.float32), np.zeros((3, 8), np.float32)
    kernel[1](x, out)
    np.testing.assert_array_equal(out, x[1:10:4])


@pytest.mark.parametrize(
    ("dtype", "host"), [(pl.DT_INT8, np.int8), (pl.DT_FP16, np.float16), (pl.DT_FP32, np.float32)]
)
@pytest.mark.parametrize("layout", [pl.NZ, pl.ZN])
def test_a_move_arranges_rows_as_fractals(dtype, host, layout):
    @pl.jit
    def kernel(x: pl.Tensor[[32, 64], dtype], out: pl.Tensor[[32, 64], dtype]):
        with pl.section_vector():
            flat, raw = slot([32, 64], dtype), slot([32, 64], dtype, 0x4000, 1)
            pl.load(flat, x, [0, 0])
            pl.move(pl.reinterpret(raw, layout=layout), flat)  # jumar: ignore[portability]
            pl.store(out, raw, [0, 0])

    x, out = numbers((32, 64), host), np.zeros((32, 64), host)
    kernel[1](x, out)
    np.testing.assert_array_equal(out.ravel(), nz(x if layout is pl.NZ else x.T).ravel())


def test_a_window_of_one_nz_tensor_lands_in_another():
    @pl.jit
    def kernel(x: pl.Tensor[[2, 48, 64], pl.DT_FP16, pl.NZ], out: pl.Tensor[[32, 48], pl.DT_FP16, pl.NZ]):
        with pl.section_vector():
            tile = pl.reinterpret(slot([16, 32], pl.DT_FP16), layout=pl.NZ)
            pl.load(tile, x, [1, 32, 16])
            pl.store(out, tile, [16, 16])

    x, expected = numbers((2, 48, 64), np.float16), np.zeros((32, 48), np.float16)
    out = expected.copy()
    expected[16:, 16:] = x[1, 32:, 16:48]
    kernel[1](nz(x), out)
    np.testing.assert_array_equal(out, nz(expected))


def test_an_offset_extracts_from_a_larger_tile_and_inserts_into_one(found):
    @pl.jit
    def kernel(x: pl.Tensor[[8, 32], pl.DT_INT32], out: pl.Tensor[[8, 32], pl.DT_INT32], row: pl.DT_INT64):
        with pl.section_vector():
            large, small = slot([8, 32], pl.DT_INT32), slot([2, 8], pl.DT_INT32, 0x1000, 1)
            pl.load(large, x, [0, 0])
            pl.move(small, large, [1, 3])
            pl.move(large, small, [row, 20])
            pl.store(out, large, [0, 0])

    x, out = numbers((8, 32), np.int32), np.zeros((8, 32), np.int32)
    expected = x.copy()
    expected[6:, 20:28] = x[1:3, 3:11]
    kernel[1](x, out, 6)
    np.testing.assert_array_equal(out, expected)
    kernel[1](x, out, 7)
    take(found, "out-of-bounds", "overruns `large`")


def test_four_bit_tensors_count_elements_but_older_kernels_count_bytes():
    @pl.jit
    def today(x: pl.Tensor[[4, 192], pl.DT_FP4E2M1], out: pl.Tensor[[2, 64], pl.DT_FP4E2M1]):
        with pl.section_vector():
            tile = slot([2, 64], pl.DT_FP4E2M1)
            pl.load(tile, x, [1, 64])
            pl.store(out, tile, [0, 0])

    @pl.jit
    def older(x: pl.Tensor[[4, 96], pl.DT_FP4E2M1], out: pl.Tensor[[2, 32], pl.DT_FP4E2M1]):
        with pl.section_vector():
            tile = slot([2, 64], pl.DT_FP4E2M1)
            pl.set_stride(x, [192, 1])  # jumar: ignore[portability]
            pl.set_stride(out, [64, 1])  # jumar: ignore[portability]
            pl.load(tile, x, [1, 32])
            pl.store(out, tile, [0, 0])

    x, out = numbers((4, 96), np.uint8), np.zeros((2, 2, 32), np.uint8)
    today[1](x, out[0])
    older[1](x, out[1])
    np.testing.assert_array_equal(out, [x[1:3, 32:64]] * 2)


def test_a_move_between_shapes_in_ub_copies_the_corner_that_they_share():
    @pl.jit
    def kernel(x: pl.Tensor[[32, 64], pl.DT_FP32], out: pl.Tensor[[8, 16], pl.DT_FP32]):
        with pl.section_vector():
            wide, corner = slot([32, 64], pl.DT_FP32), slot([8, 16], pl.DT_FP32, 0x4000, 1)
            pl.load(wide, x, [0, 0])
            pl.move(corner, wide)
            pl.store(out, corner, [0, 0])

    x, out = numbers((32, 64), np.float32), np.zeros((8, 16), np.float32)
    kernel[1](x, out)
    np.testing.assert_array_equal(out, x[:8, :16])
