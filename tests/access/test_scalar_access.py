"""Single elements, scalar atomics and SSBUF."""

import ml_dtypes
import numpy as np
import pytest
from helpers.verdicts import MTE2, MTE3, S, assert_clean, expect, flag, found, order, ramp, vec, zeros

import jumar.language as pl
from jumar.base import errors

Floats = pl.Tensor[[4, 8], pl.DT_FP32]
TILE = vec(4, 8)


@pytest.mark.parametrize(
    "dtype", [pl.DT_INT8, pl.DT_UINT16, pl.DT_INT32, pl.DT_UINT64, pl.DT_FP16, pl.DT_BF16, pl.DT_FP32]
)
def test_subscripts_transpose_a_tensor(dtype):
    @pl.jit
    def transpose(x: pl.Tensor[[3, pl.DYNAMIC], dtype], out: pl.Tensor[[5, 3], dtype]):
        with pl.section_vector():
            for row in pl.range(3):
                for column in pl.range(5):
                    out[column, row] = x[row, column]

    array_type = getattr(ml_dtypes, dtype.array_name, dtype.array_name)
    x, out = ramp(3, 5, dtype=array_type), zeros(5, 3, dtype=array_type)
    assert_clean(transpose, x, out)
    np.testing.assert_array_equal(out, x.T)


def test_integers_are_read_as_64_bits():
    @pl.jit
    def square(
        x: pl.Tensor[[1], pl.DT_INT8], y: pl.Tensor[[1], pl.DT_UINT8], out: pl.Tensor[[1], pl.DT_INT32]
    ):
        with pl.section_vector():
            pl.setval(out, 0, pl.getval(x, 0) * pl.getval(y, 0))

    out = zeros(1, dtype=np.int32)
    assert_clean(square, np.array([-100], np.int8), np.array([200], np.uint8), out)
    assert out[0] == -20000


def test_a_tile_element_needs_flags_to_and_from_s():
    def make(before, after):
        @pl.jit
        def patch(x: Floats, out: Floats):
            with pl.section_vector():
                tile = pl.make_tile(TILE, addr=0)
                pl.load(tile, x, [0, 0])
                if before:
                    order(MTE2, S)
                else:
                    order(MTE2, MTE3)
                tile[0, 1] = pl.getval(tile, 31)
                if after:
                    order(S, MTE3)
                pl.store(out, tile, [0, 0])

        return patch

    x, out = ramp(4, 8), zeros(4, 8)
    expect(
        found(make(False, True), x, out), "race error", "pl.load", "getval", fix=flag(MTE2, S), alone=False
    )
    expect(found(make(True, False), x, out), "race warning", "tile[0, 1]", "pl.store", fix=flag(S, MTE3))
    assert_clean(make(True, True), x, out)
    assert out[0, :3].tolist() == [1, 32, 3]


def test_indices_are_checked_per_dimension_and_stray_writes_are_dropped():
    @pl.jit
    def poke(out: Floats, row: pl.DT_INT64, column: pl.DT_INT64):
        with pl.section_vector():
            out[row, column] = 1.0

    out = zeros(4, 8)
    expect(found(poke, out, 0, 8), "out-of-bounds error", "out[row", says="8 is outside dimension 1 of `out`")
    assert out[1, 0] == 1
    for row in -1, 4, 2**59:
        expect(found(poke, out, row, 0), "out-of-bounds error", "out[row", says="dimension 0")
    assert np.count_nonzero(out) == 1


@pytest.mark.parametrize(("column", "error"), [(-1, errors.InvalidVal), (8, errors.OutOfRange)])
def test_a_constant_index_outside_the_shape_is_rejected(column, error):
    @pl.jit
    def poke(out: Floats):
        out[0, column] = 1.0

    with pytest.raises(error, match="axis 1"):
        poke[1](zeros(4, 8))


def test_a_subscript_ignores_strides_and_says_so():
    @pl.jit
    def peek(x: pl.Ptr[pl.DT_FP32], out: Floats, pitch: pl.DT_INT64):
        with pl.section_vector():
            view = pl.make_tensor(x, [4, 4], [pitch, 1])
            out[0, 0] = view[1, 2]
            out[0, 1] = pl.getval(view, 3 * pitch + 3)

    out = zeros(4, 8)
    assert_clean(peek, ramp(32), out, 4)
    expect(found(peek, ramp(32), out, 8), "misuse error", "view[1, 2]", says="element 6, and not element 10")
    assert out[0, :2].tolist() == [7, 28]


def test_linear_offsets_are_checked():
    @pl.jit
    def poke(offset: pl.DT_INT64):
        with pl.section_vector():
            pl.setval(pl.make_tile(TILE, addr=0), offset, 1.0)

    assert_clean(poke, 31)
    expect(found(poke, 32), "out-of-bounds error", "setval", says="32 elements")


def test_wrong_subscripts_and_containers_are_rejected():
    @pl.jit
    def one_index(x: Floats):
        x[1] = 0.0

    @pl.jit
    def tiny(x: pl.Tensor[[4], pl.DT_FP8E5M2]):
        pl.getval(x, 0)

    with pytest.raises(errors.InvalidShape, match="rank 2"):
        one_index[1](zeros(4, 8))
    with pytest.raises(errors.InvalidType, match="storage-only"):
        tiny[1](zeros(4, dtype=ml_dtypes.float8_e5m2))


def test_each_atomic_returns_the_old_value_and_leaves_the_new():
    @pl.jit
    def update(state: pl.Tensor[[16], pl.DT_UINT32], old: pl.Tensor[[16], pl.DT_UINT32]):
        with pl.section_vector():
            old[0] = pl.atomic_add(state, 0, 5)
            old[1] = pl.atomic_sub(state, 1, 13)
            old[2] = pl.atomic_max(state, 2, 4_000_000_000)
            old[3] = pl.atomic_min(state, 3, 5)
            old[4] = pl.atomic_and(state, 4, 5)
            old[5] = pl.atomic_or(state, 5, 5)
            old[6] = pl.atomic_xor(state, 6, 5)
            old[7] = pl.atomic_inc(state, 7, 13)
            old[8] = pl.atomic_inc(state, 8, 12)
            old[9] = pl.atomic_dec(state, 9, 12)
            old[10] = pl.atomic_dec(state, 10, 3)
            old[11] = pl.atomic_exch(state, 11, 5)
            old[12] = pl.atomic_cas(state, 12, 12, 5)
            old[13] = pl.atomic_cas(state, 13, 11, 5)
            old[14] = pl.atomic_load(state, 14)
            pl.atomic_store(state, 15, 5)

    state, old = np.full(16, 12, np.uint32), zeros(16, dtype=np.uint32)
    assert_clean(update, state, old)
    assert old.tolist() == [12] * 15 + [0]
    assert state.tolist() == [17, 2**32 - 1, 4_000_000_000, 5, 4, 13, 9, 13, 0, 11, 3, 5, 5, 12, 12, 5]


@pytest.mark.unaudited
@pytest.mark.parametrize("dtype", [pl.DT_INT32, pl.DT_INT64, pl.DT_UINT64, pl.DT_FP32])
def test_atomics_of_many_cores_lose_nothing(dtype):
    @pl.jit
    def count(total: pl.Tensor[[1], dtype]):
        with pl.section_vector():
            for _ in pl.range(500):
                pl.atomic_add(total, 0, 1)

    total = zeros(1, dtype=dtype.array_name)
    assert_clean(count, total, blocks=16)
    assert total[0] == 8000


def test_atomics_take_only_their_own_types():
    @pl.jit
    def fraction(x: pl.Tensor[[1], pl.DT_INT32]):
        pl.atomic_add(x, 0, 0.5)

    @pl.jit
    def signed(x: pl.Tensor[[1], pl.DT_INT32]):
        pl.atomic_inc(x, 0, 4)

    for kernel in fraction, signed:
        with pytest.raises(errors.InvalidType, match="DT_INT32"):
            kernel[1](zeros(1, dtype=np.int32))


def test_a_struct_crosses_ssbuf():
    def make(synced):
        @pl.jit
        def pass_on(out: Floats, offset: pl.DT_INT32):
            note = pl.struct("Note", scale=0.0, count=0)
            with pl.section_vector():
                if pl.get_subblock_idx() == 0:
                    note.scale = 0.5
                    note.count = -6
                    pl.ssbuf_store(note, offset)
                if synced:
                    pl.system.set_cross_core(pipe=S, event_id=0)
            with pl.section_cube():
                if synced:
                    pl.system.wait_cross_core(pipe=S, event_id=0)
                pl.ssbuf_load(note, offset)
                out[0, 0] = note.scale * note.count

        return pass_on

    out = zeros(4, 8)
    assert_clean(make(True), out, 3056)
    assert out[0, 0] == -3
    captured = found(make(False), out, 0)
    expect(
        captured, "race error", "ssbuf_store", "ssbuf_load", says="SSBUF", fix="set_cross_core", alone=False
    )
    expect(found(make(True), out, 3064), "out-of-bounds error", "ssbuf_store", says="3,072", alone=False)
