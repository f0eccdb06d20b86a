"""Arguments that are not what the kernel takes them for: other strides, or another type."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros

import jumar.language as pl

TILE = vec(8, 8)
Square = pl.Tensor[[8, 8], pl.DT_FP32]


def copy_tile(x, out):
    tile = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0]).current()
    pl.load(tile, x, [0, 0])
    pl.store(out, tile, [0, 0])


@pl.jit
def dense(
    x: Square,
    out: Square,
    unused: Square,
):
    with pl.section_vector():
        copy_tile(x, out)


@pl.jit
def strided(
    x: Square,
    out: pl.Ptr[pl.DT_FP32],
    x_pitch: pl.DT_INT64,
    out_pitch: pl.DT_INT64,
):
    with pl.section_vector():
        copy_tile(pl.make_tensor(x, [8, 8], [x_pitch, 1]), pl.make_tensor(out, [8, 8], [out_pitch, 1]))


@pytest.mark.parametrize("view", [lambda a: a[:8, :8], lambda a: a[:8, :8].copy().T, lambda a: a[::2, 8:]])
def test_a_strided_argument_that_is_taken_for_dense(view):
    x, out = ramp(8, 8), zeros(8, 8)
    expect(
        found(dense, view(ramp(16, 16)), out, x), "misuse error", "x: Square", says="from the wrong places"
    )
    expect(found(dense, x, view(zeros(16, 16)), x), "misuse error", "out: Square", says="not contiguous")
    assert_clean(dense, x, out, view(ramp(16, 16)))


def test_a_view_must_have_the_arguments_strides():
    x, whole = ramp(8, 24)[:, 8:16], zeros(8, 16)
    assert_clean(strided, x, whole[:, :8], 24, 16)
    np.testing.assert_array_equal(whole, np.hstack([x, zeros(8, 8)]))
    expect(found(strided, x, whole[:, :8], 8, 16), "misuse error", "x: Square", says="strides [24, 1]")
    expect(
        found(strided, x, whole[:, :8], 24, 8),
        "misuse error",
        "out: pl.Ptr",
        says="overwrites memory between",
    )


@pytest.mark.parametrize(
    ("tile_type", "warns"), [(pl.DT_FP16, False), (pl.DT_BF16, True), (pl.DT_INT16, True)], ids=str
)
def test_a_transfer_between_two_types_of_one_width(tile_type, warns):
    @pl.jit
    def kernel(x: pl.Tensor[[1, 16], pl.DT_FP16]):
        with pl.section_vector():
            tile = pl.make_tile(vec(1, 16, tile_type), addr=0)
            pl.load(tile, x, [0, 0])

    captured = found(kernel, ramp(1, 16, dtype=np.float16))
    assert bool(captured) == warns
    if warns:
        expect(captured, "misuse warning", "pl.load", says=[str(tile_type), str(pl.DT_FP16)], fix="pl.cast")
