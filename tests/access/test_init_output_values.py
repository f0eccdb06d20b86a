"""What init_output writes, and the calls that it rejects."""

import math

import ml_dtypes
import numpy as np
import pytest
from helpers.verdicts import MTE3, V, assert_clean, order, vec

import jumar.language as pl
from jumar.base import errors

CASES = [
    (pl.DT_UINT8, np.uint8, 200),
    (pl.DT_INT8, np.int8, -128),
    (pl.DT_UINT16, np.uint16, 60000),
    (pl.DT_INT16, np.int16, -12345),
    (pl.DT_BF16, ml_dtypes.bfloat16, -3.14159),
    (pl.DT_FP16, np.float16, 0.1),
    (pl.DT_UINT32, np.uint32, 4_000_000_000),
    (pl.DT_INT32, np.int32, -(2**31)),
    (pl.DT_FP32, np.float32, 1e-40),
    (pl.DT_UINT64, np.uint64, 2**64 - 3),
    (pl.DT_INT64, np.int64, -(2**53) - 1),
]


def filler(dtype, value, shape=(pl.DYNAMIC,), layout=pl.ND):
    @pl.jit
    def fill(out: pl.Tensor[list(shape), dtype, layout], offset: pl.DT_INT64, size: pl.DT_INT32):
        with pl.section_vector():
            pl.init_output(out, offset=offset, size=size, value=value)

    return fill


def assert_filled(kernel, out, offset, size, value):
    expected = out.copy()
    expected.reshape(-1)[offset : offset + size] = value
    assert_clean(kernel, out, offset, size)
    assert out.tobytes() == expected.tobytes()


@pytest.mark.parametrize(("dtype", "array_type", "value"), CASES)
def test_every_type_bit_for_bit_around_the_ends_of_chunks(dtype, array_type, value):
    kernel = filler(dtype, value)
    chunk = 64 if dtype.size == 8 else 8192 // dtype.size
    for offset, size in (0, 1), (3, 17), (1, chunk - 1), (0, chunk), (5, chunk + 1), (7, 19993):
        assert_filled(kernel, np.full(20000, 7, array_type), offset, size, value)


@pytest.mark.parametrize(("dtype", "array_type", "value"), CASES)
def test_every_type_counts_physical_elements_of_nz(dtype, array_type, value):
    kernel = filler(dtype, value, (32, 64), pl.NZ)
    assert_filled(kernel, np.full((32, 64), 7, array_type), 19, 1000, value)


@pytest.mark.parametrize(("dtype", "array_type", "value"), CASES)
def test_every_type_from_a_run_time_scalar(dtype, array_type, value):
    @pl.jit
    def spread(out: pl.Tensor[[100], dtype], source: pl.Tensor[[1], dtype]):
        with pl.section_vector():
            pl.init_output(out, size=100, value=source[0])

    out, source = np.zeros(100, array_type), np.array([value], array_type)
    assert_clean(spread, out, source)
    assert out.tobytes() == source.tobytes() * 100


@pytest.mark.parametrize(
    ("dtype", "array_type", "value", "expected"),
    [
        (pl.DT_INT32, np.int32, 2.9, 2),
        (pl.DT_INT32, np.int32, -2.9, -2),
        (pl.DT_UINT8, np.uint8, 255.9, 255),
        (pl.DT_UINT8, np.uint8, -0.9, 0),
        (pl.DT_INT64, np.int64, 1e15 + 1.5, 10**15 + 1),
        (pl.DT_FP16, np.float16, 3, 3.0),
        (pl.DT_FP32, np.float32, -0.0, -0.0),
        (pl.DT_FP16, np.float16, math.inf, math.inf),
        (pl.DT_FP32, np.float32, -3.4028235e38, np.finfo(np.float32).min),
    ],
)
def test_constants_are_converted(dtype, array_type, value, expected):
    assert_filled(filler(dtype, value), np.ones(8, array_type), 0, 8, expected)


def test_a_run_time_float_is_truncated_toward_zero():
    @pl.jit
    def fill(out: pl.Tensor[[8], pl.DT_INT16], value: pl.DT_FP32):
        with pl.section_vector():
            pl.init_output(out, size=8, value=value)

    out = np.zeros(8, np.int16)
    for value, expected in (7.9, 7), (-7.9, -7):
        assert_clean(fill, out, value)
        assert (out == expected).all()


def test_a_whole_matrix_with_the_default_offset_and_value():
    @pl.jit(auto_mutex=True)
    def clear(out: pl.Tensor[[64, 64], pl.DT_FP32]):
        with pl.section_vector():
            pl.init_output(out, size=64 * 64)

    out = np.ones((64, 64), np.float32)
    assert_clean(clear, out)
    assert not out.any()


@pytest.mark.unaudited
def test_a_workspace_piece_by_piece():
    piece = 128 * 128

    @pl.jit(auto_mutex=True)
    def clear(workspace: pl.Tensor[[4096 * 4096], pl.DT_FP32], start: pl.DT_INT32, length: pl.DT_INT32):
        with pl.section_vector():
            for done in pl.range(0, length, piece):
                pl.init_output(workspace, offset=start + done, size=piece, value=0.0)

    assert_filled(clear, np.ones(4096 * 4096, np.float32), 1000, 5 * piece, 0)


def test_typed_constants():
    @pl.jit
    def prepare(sums: pl.Tensor[[1024], pl.DT_FP32], mask: pl.Tensor[[1024], pl.DT_FP32]):
        with pl.section_vector():
            pl.init_output(sums, offset=24, size=sums.shape[0] - 24, value=pl.const(0, pl.DT_FP32))
            order(MTE3, V)
            pl.init_output(mask, offset=0, size=1024, value=pl.const(float("-inf"), pl.DT_FP32))

    sums, mask = np.ones((2, 1024), np.float32)
    assert_clean(prepare, sums, mask)
    assert sums.tolist() == [1] * 24 + [0] * 1000
    assert np.isneginf(mask).all()


@pytest.mark.parametrize(
    ("dtype", "offset", "size", "value", "error", "words"),
    [
        (pl.DT_INT8, -1, 8, 0, errors.InvalidShape, "offset must be non-negative"),
        (pl.DT_INT8, 0, 0, 0, errors.InvalidShape, "size must be positive"),
        (pl.DT_INT8, 1, 64, 0, errors.InvalidShape, "exceeds the tensor's 64 elements"),
        (pl.DT_INT8, 1.0, 8, 0, errors.InvalidType, "offset must be an integer"),
        (pl.DT_INT8, 0, 8.0, 0, errors.InvalidType, "size must be an integer"),
        (pl.DT_INT8, 0, 8, 128, errors.OutOfRange, "128 is out of range"),
        (pl.DT_UINT32, 0, 8, -1, errors.OutOfRange, "-1 is out of range"),
        (pl.DT_INT32, 0, 8, math.nan, errors.OutOfRange, "nan is out of range"),
        (pl.DT_FP16, 0, 8, 70000, errors.OutOfRange, "70000 is out of range"),
        (pl.DT_FP32, 0, 8, 3.4028236e38, errors.OutOfRange, "is out of range"),
        (pl.DT_INT8, 0, 8, "1", errors.InvalidType, "must be a number"),
        (pl.DT_BOOL, 0, 8, 0, errors.InvalidType, "unsupported dtype"),
    ],
)
def test_bad_constants_are_rejected_at_their_line(dtype, offset, size, value, error, words):
    @pl.jit
    def fill(out: pl.Tensor[[64], dtype]):
        with pl.section_vector():
            pl.init_output(out, offset=offset, size=size, value=value)

    out = np.ones(64, dtype.array_name)
    with pytest.raises(error, match=words) as raised:
        fill[1](out)
    assert "pl.init_output(out" in str(raised.value)
    assert out.all()


def test_a_tile_is_rejected():
    row = vec(1, 64)

    @pl.jit
    def fill():
        with pl.section_vector():
            pl.init_output(pl.make_tile(row, addr=0), size=64)

    with pytest.raises(errors.InvalidVal, match="pl.expands"):
        fill[1]()
