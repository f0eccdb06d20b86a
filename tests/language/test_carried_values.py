"""What a loop or a branch does to structs, arrays and views."""

import numpy as np
import pytest
from helpers.verdicts import assert_clean, expect, found, ramp, vec, zeros

import jumar.language as pl
from jumar.base.errors import InvalidOperation, InvalidType

Numbers = pl.Tensor[[8], pl.DT_INT64]
Square = pl.Tensor[[8, 8], pl.DT_FP32]


def numbers(kernel, *scalars):
    out = zeros(8, dtype=np.int64)
    assert_clean(kernel, out, *scalars)
    return out.tolist()


def test_a_struct_of_an_earlier_turn_keeps_its_values():
    @pl.jit
    def kernel(out: Numbers):
        with pl.section_vector():
            previous = pl.struct("Turn", n=-1, pair=[0, 0])
            older = previous
            for n in pl.range(4):
                now = pl.struct("Turn", n=n, pair=[n, n * 10])
                out[n] = previous.n
                out[4 + n] = older.pair[1]
                older, previous = previous, now

    assert numbers(kernel) == [-1, 0, 1, 2, 0, 0, 0, 10]


@pytest.mark.parametrize(("choice", "expected"), [(1, [101, 1, 2]), (0, [102, 1, 2])])
def test_a_struct_that_a_branch_chooses_is_a_copy(choice, expected):
    @pl.jit
    def kernel(out: Numbers, flag: pl.DT_INT64):
        with pl.section_vector():
            first, second = pl.struct("Box", v=1), pl.struct("Box", v=2)
            if flag:
                chosen = first
            else:
                chosen = second
            chosen.v += 100
            out[0] = chosen.v
            out[1] = first.v
            out[2] = second.v

    assert numbers(kernel, choice)[:3] == expected


def test_arrays_are_swapped_without_a_copy():
    @pl.jit
    def kernel(out: Numbers):
        with pl.section_vector():
            first, second = pl.array(2, dtype=pl.DT_INT32), pl.array(2, dtype=pl.DT_INT32)
            front, back = first, second
            for n in pl.range(4):
                front[n // 2] = n + 1
                front, back = back, front
            out[0] = first[0]
            out[1] = first[1]
            out[2] = second[0]
            out[3] = second[1]

    assert numbers(kernel)[:4] == [1, 3, 2, 4]


def test_an_array_declared_in_a_loop_ends_with_its_turn():
    @pl.jit
    def kernel(out: Numbers):
        with pl.section_vector():
            previous = pl.array(1, dtype=pl.DT_INT32)
            for n in pl.range(4):
                now = pl.array(1, dtype=pl.DT_INT32)
                now[0] = n
                out[n] = previous[0]
                previous = now

    with pytest.raises(InvalidOperation, match="cannot be carried"):
        numbers(kernel)


def test_an_array_starts_unwritten_in_every_turn():
    @pl.jit
    def kernel(out: Numbers, written_turns: pl.DT_INT64):
        with pl.section_vector():
            for n in pl.range(2):
                items = pl.array(4, dtype=pl.DT_INT8)
                if n < written_turns:
                    items[3] = n + 255
                out[n] = items[3]

    assert numbers(kernel, 2)[:2] == [-1, 0]
    expect(found(kernel, zeros(8, dtype=np.int64), 1), "uninitialized error", "items[3]", says="Element 3")


@pytest.mark.parametrize("dtype", [pl.DT_FP8E4M3FN, pl.DT_INT4, int])
def test_an_array_holds_only_types_that_scalars_have(dtype):
    @pl.jit
    def kernel(out: Numbers):
        pl.array(4, dtype=dtype)

    with pytest.raises(InvalidType, match="dtype"):
        numbers(kernel)


def test_a_slice_of_an_earlier_turn_keeps_its_place_and_shape():
    @pl.jit
    def kernel(x: Square, out: Square):
        with pl.section_vector():
            tile = pl.make_tile_group(type=vec(8, 8), addrs=0, mutex_ids=[0]).next()
            pl.load(tile, x, [0, 0])
            previous = tile[7:8, :]
            older = previous
            for n in pl.range(5):
                now = tile[n : n + 1, : n + 1]
                pl.store(out, older, [n, 0])
                older, previous = previous, now

    x, out, expected = ramp(8, 8), zeros(8, 8), zeros(8, 8)
    assert_clean(kernel, x, out)
    expected[:2], expected[2:5] = x[7], np.tril(x)[:3]
    np.testing.assert_array_equal(out, expected)


def test_a_carried_tile_from_before_the_loop_stays_itself():
    @pl.jit
    def kernel(out: Numbers):
        with pl.section_vector():
            group = pl.make_tile_group(type=vec(8, 8), addrs=0, mutex_ids=[0, 1])
            tile = group[0]
            for n in pl.range(2):
                pl.set_validshape(tile, [n + 2, 8])
                tile = group[1]
            out[0] = group[0].valid_shape[0]
            out[1] = group[1].valid_shape[0]

    assert numbers(kernel)[:2] == [2, 3]


def test_a_name_from_a_loop_that_did_not_run():
    @pl.jit
    def kernel(out: Numbers, turns: pl.DT_INT64):
        with pl.section_vector():
            for n in pl.range(turns):  # jumar: ignore[portability]
                last = n * 3
            out[0] = last

    assert numbers(kernel, 3)[0] == 6
    expect(found(kernel, zeros(8, dtype=np.int64), 0), "uninitialized error", "= last", says="has not run")
