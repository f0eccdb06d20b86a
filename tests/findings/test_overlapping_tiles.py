"""Tiles on the same bytes: a slip of the address is named, and sharing on purpose is silent."""

import numpy as np
import pytest
from helpers.verdicts import MTE2, V, assert_clean, expect, found, order, ramp, vec, zeros

import jumar.language as pl
from jumar.language import Vf as vf

ROW, HALF = vec(1, 64), vec(1, 32)
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


def locked(tile_type, address, mutex):
    return pl.make_tile_group(type=tile_type, addrs=address, mutex_ids=[mutex]).current()


@pytest.mark.parametrize("scratch_at", [0x0, 0xE0, 0x100])
def test_a_scratch_tile_on_a_table(scratch_at):
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            table = pl.make_tile(ROW, addr=0)
            scratch = pl.make_tile(ROW, addr=scratch_at)
            rows = pl.make_tile_group(type=ROW, addrs=0x200, mutex_ids=[0, 1])
            pl.expands(table, 2.0)
            for index in pl.range(4):
                row = rows.next()
                pl.load(row, x, [index, 0])
                pl.mul(row, row, table)
                pl.sub(row, row, table)
                pl.mul(scratch, row, row)
                pl.add(row, row, scratch)
                pl.store(out, row, [index, 0])

    x, out = ramp(4, 64), zeros(4, 64)
    captured = found(kernel, x, out)
    is_right = np.array_equal(out, (2 * x - 2) * (2 * x - 1))
    assert is_right == (not captured) == (scratch_at == 0x100)
    if captured:
        says = "`table` (0x0-0xff", f"`scratch` ({scratch_at:#x}-", "overlap in UB"
        calls = "pl.mul(scratch", "pl.mul(row, row, table)"
        expect(
            captured,
            "misuse warning",
            *calls,
            says=says,
            fix="Move `scratch` to bytes of its own, such as at 0x100",
        )


@pytest.mark.parametrize("sharing", ["in turn", "halves", "patched", "view", "in place", "swapped"])
def test_sharing_on_purpose(sharing):
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            first = pl.make_tile(ROW, addr=0)
            second = pl.make_tile(ROW, addr=0)
            low, high = pl.make_tile(HALF, addr=0), pl.make_tile(HALF, addr=128)
            row = locked(ROW, 0x200, 0)
            one, other = first, second
            for index in pl.range(3):
                pl.load(row, x, [index, 0])
                if sharing == "in turn":
                    pl.add(first, row, 1.0)
                    pl.add(row, first, 0.0)
                    pl.add(second, row, 1.0)
                    pl.add(row, second, 0.0)
                elif sharing == "halves":
                    pl.expands(low, 1.0)
                    pl.expands(high, 1.0)
                    pl.add(first, first, 1.0)
                    pl.add(row, row, first)
                elif sharing == "patched":
                    pl.expands(first, 2.0)
                    pl.expands(high, 2.0)
                    pl.add(row, row, first)
                elif sharing == "view":
                    pl.add(first, row, 2.0)
                    pl.add(row, second, 0.0)
                elif sharing == "in place":
                    pl.add(first, row, 1.0)
                    pl.add(second, second, 1.0)
                    pl.add(row, first, 0.0)
                else:
                    pl.add(first, row, 0.0)
                    pl.add(second, row, 0.0)
                    pl.add(one, row, 2.0)
                    pl.add(row, first, 0.0)
                    one, other = other, one
                pl.store(out, row, [index, 0])

    x, out = ramp(3, 64), zeros(3, 64)
    assert_clean(kernel, x, out)
    np.testing.assert_array_equal(out, x + 2)


@pytest.mark.parametrize("is_synced", [False, True])
def test_a_race_names_the_overlap_first_and_offers_no_sync(is_synced):
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            weights = locked(ROW, 0, 0)
            bias = pl.make_tile(ROW, addr=128)
            pl.load(weights, x, [0, 0])
            if is_synced:
                order(MTE2, V)
            pl.expands(bias, 1.0)
            pl.add(weights, weights, bias)
            pl.store(out, weights, [0, 0])

    captured = found(kernel, ramp(1, 64), zeros(1, 64))
    assert [finding.kind for finding in captured] == ["misuse"] + ["race"] * (not is_synced)
    for finding in captured:
        assert finding.message.startswith("`weights` (0x0-0xff") and finding.hint.startswith("Move `bias`")
        assert not finding.edits and "sync_src" not in finding.hint


def test_tiles_that_take_turns_still_get_their_sync():
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            first = locked(ROW, 0, 0)
            second = pl.make_tile(ROW, addr=0)
            pl.load(first, x, [0, 0])
            pl.store(out, first, [0, 0])
            pl.expands(second, 1.0)

    captured = found(kernel, ramp(1, 64), zeros(1, 64))
    race = expect(
        captured, "race error", "pl.store", "pl.expands", fix=["Move `second`", "sync_src"], alone=False
    )
    assert race.message.startswith("`first` (0x0-0xff") and race.edits


@pytest.mark.parametrize("has_barrier", [False, True])
@pytest.mark.parametrize("scratch_at", [0, 128])
def test_inside_a_vector_function(has_barrier, scratch_at):
    @pl.vector_function
    def copy(source, scratch, target):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        nothing = vf.full(0.0, dtype=pl.DT_FP32)
        vf.store_align(scratch, nothing, mask)
        if has_barrier:
            vf.mem_bar(mode=pl.MemBarMode.VST_VLD)
        value = vf.load_align(source, 0)
        vf.store_align(target, value, mask)

    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            source = locked(ROW, 0, 0)
            scratch = pl.make_tile(ROW, addr=scratch_at)
            target = locked(ROW, 1024, 1)
            pl.load(source, x, [0, 0])
            copy(source, scratch, target)
            pl.store(out, target, [0, 0])

    (finding,) = found(kernel, ramp(1, 64), zeros(1, 64))
    assert finding.message.startswith("`source` (0x0-0xff") and "`scratch`" in finding.message
    assert "mem_bar" not in finding.hint and not finding.edits


def test_a_scratch_tile_inside_another_that_is_read_only_later():
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            table, scratch = pl.make_tile(ROW, addr=0), pl.make_tile(HALF, addr=128)
            row = locked(ROW, 0x200, 0)
            pl.expands(table, 1.0)
            pl.expands(scratch, 2.0)
            pl.add(row, table, 0.0)
            pl.add(row[:, :32], row[:, :32], scratch)
            pl.store(out, row, [0, 0])

    expect(found(kernel, ramp(4, 64), zeros(4, 64)), "misuse warning", "expands(scratch", "add(row, table")


@pytest.mark.parametrize("view_at", [0, 32])
def test_a_view_that_misses_its_tile(view_at):
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            total, view = pl.make_tile(ROW, addr=0), pl.make_tile(ROW, addr=view_at)
            row = locked(ROW, 0x200, 0)
            pl.expands(total, 4.0)
            pl.sqrt(view, view)
            pl.add(row, total, 0.0)
            pl.store(out, row, [0, 0])

    if view_at:
        expect(found(kernel, zeros(4, 64), zeros(4, 64)), "misuse warning", "pl.sqrt", "pl.add")
    else:
        assert not found(kernel, zeros(4, 64), zeros(4, 64))


@pytest.mark.parametrize("result_at", [0, 128, 256])
def test_a_result_that_starts_inside_its_source(result_at):
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            source = locked(vec(8, 8), 0, 0)
            result = locked(vec(8, 8, pad=pl.TilePad.zero), result_at, 0)
            pl.load(source, x, [0, 0])
            pl.fillpad(result, source)
            pl.store(out, result, [0, 0])

    x, out = ramp(8, 64), zeros(8, 64)
    captured = found(kernel, x, out)
    assert np.array_equal(out[:, :8], x[:, :8]) == (not captured) == (result_at != 128)
    if captured:
        expect(captured, "misuse warning", "pl.fillpad", says=["overlap in UB", "while it overwrites"])


@pytest.mark.parametrize("op", ["sort32", "mrgsort2"])
def test_the_tmp_of_a_sort_inside_a_live_tile(op):
    def sorting(tmp_at):
        @pl.jit
        def kernel(x: Rows, out: pl.Tensor[[2, 64], pl.DT_FP32]):
            with pl.section_vector():
                kept, values = locked(vec(2, 64), 0, 0), locked(ROW, 0x1000, 1)
                tmp, records = pl.make_tile(ROW, addr=tmp_at), pl.make_tile(ROW, addr=0x2000)
                positions = pl.make_tile(vec(1, 32, pl.DT_UINT32), addr=0x3000)
                pl.expands(kept, 1.0)
                pl.fill_index(positions, 0)
                pl.load(values, x, [0, 0])
                if op == "sort32":
                    pl.sort32(records, values[:, :20], positions, tmp)
                else:
                    pl.mrgsort2(values[:, :32], values[:, 32:], records, tmp)
                pl.abs(kept, kept)
                pl.store(out, kept, [0, 0])

        return kernel

    out = zeros(2, 64)
    captured = found(sorting(0x100), ramp(1, 64), out)
    expect(captured, "misuse warning", op, "pl.abs", says="overlap")
    assert (out[1] != 1).any()
    assert_clean(sorting(0x200), ramp(1, 64), out)
    assert (out == 1).all()
