"""What a race's finding says about aliases, loops, helpers and its side effects."""

import numpy as np
import pytest
from helpers.verdicts import MTE2, MTE3, V, assert_clean, expect, flag, found, order, ramp, vec, zeros

import jumar
import jumar.language as pl
from jumar import findings
from jumar.base.errors import RuntimeFailure

Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
TILE = vec(8, 64)


def test_a_loop_that_races_both_ways_gets_both_flags_in_one_finding():
    @pl.jit
    def copy(x: Rows, out: Rows):
        with pl.section_vector():
            tile = pl.make_tile(TILE, addr=0)
            for row in pl.range(0, 16, 8):
                pl.load(tile, x, [row, 0])
                pl.store(out, tile, [row, 0])

    captured = found(copy, ramp(16, 64), zeros(16, 64))
    fix = flag(MTE2, MTE3) + flag(MTE3, MTE2)
    finding = expect(captured, "race error", "pl.load", "pl.store", fix=fix)
    expect(finding.held_back, "race error", "pl.load")


def test_the_race_whose_fix_ends_both_stands_for_both():
    @pl.jit
    def double(x: Rows, out: Rows):
        with pl.section_vector():
            tile = pl.make_tile(TILE, addr=0)
            pl.load(tile, x, [0, 0])
            order(MTE2, V)
            pl.add(tile, tile, tile)
            pl.store(out, tile, [0, 0])

    captured = found(double, ramp(8, 64), zeros(8, 64))
    finding = expect(captured, "race error", "pl.add", "pl.store", fix=flag(V, MTE3))
    expect(finding.held_back, "race error", "pl.load", "pl.store")


def test_tiles_that_overlap_under_different_ids():
    def make(address):
        @pl.jit
        def both(x: Rows):
            with pl.section_vector():
                low = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0]).current()
                high = pl.make_tile_group(type=TILE, addrs=address, mutex_ids=[1]).current()
                pl.load(low, x, [0, 0])
                pl.expands(high, 0.0)

        return both

    says = ["rows 0-1 of `high`", "`low` (0x0-", "`high` (0x600-"]
    expect(
        found(make(0x600), ramp(8, 64)), "race error", "pl.load", "pl.expands", says=says, fix="[0] and [1]"
    )
    assert_clean(make(0x800), ramp(8, 64))


@pl.jit
def shift(x: Rows, out: Rows):
    with pl.section_vector():
        tile = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0]).current()
        pl.load(tile, x, [8 * pl.get_block_idx(), 0])
        pl.store(out, tile, [8 * pl.get_block_idx(), 0])


@pytest.mark.parametrize("threads", [1, 4])
def test_arguments_that_share_memory(threads):
    memory = ramp(32, 64)
    with jumar.options(threads=threads):
        captured = found(shift, memory[:16], memory[2:18], blocks=2)
        assert_clean(shift, memory[:16], memory[16:], blocks=2)
    expect(captured, "race error", "pl.load", "pl.store", says="share this memory")
    assert "rows 6-7 of `out`" in captured[0].message or "rows 8-9 of `x`" in captured[0].message


def test_a_helper_is_named_with_its_caller_and_a_free_id():
    def fetch(tile, x):
        pl.load(tile, x, [0, 0])

    @pl.jit
    def double(x: Rows):
        with pl.section_vector():
            tile = pl.make_tile(TILE, addr=0)
            order(MTE2, V)
            fetch(tile, x)
            pl.add(tile, tile, tile)

    finding = expect(found(double, ramp(8, 64)), "race error", "pl.load", "pl.add", fix="V, event_id=1)")
    assert [call.text for call in finding.sites[0].called_from] == ["fetch(tile, x)"]


def test_unwritten_data_is_an_error_for_scalars_and_a_warning_in_global_memory():
    @pl.jit
    def peek(out: Rows, row: pl.DT_INT32, stored_rows: pl.DT_INT32):
        with pl.section_vector():
            tile = pl.make_tile_group(type=TILE, addrs=0, mutex_ids=[0]).current()
            pl.set_validshape(tile, [2, 64])
            pl.expands(tile, 1.0)
            pl.printf("%f", tile[row, 0])
            pl.set_validshape(tile, [stored_rows, 64])
            pl.store(out, tile, [0, 0])

    out = zeros(8, 64)
    assert_clean(peek, out, 1, 2)
    expect(found(peek, out, 2, 2), "uninitialized error", "tile[row, 0]", says="row 2 of `tile`")
    expect(found(peek, out, 1, 3), "uninitialized warning", "pl.store", says=["64 elements", "`out[2, 0]`"])
    assert np.isnan(out[2]).all()


def test_a_timeout_names_the_loop():
    @pl.jit
    def spin(flags: Rows):
        with pl.section_vector():
            while flags[0, 0] == 0:
                pass

    with jumar.options(timeout=0.05), findings.capture() as captured, pytest.raises(RuntimeFailure):
        spin[2](zeros(1, 64))
    expect(captured, "deadlock error", "while flags", says="timeout")
