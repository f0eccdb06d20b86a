"""--why, and --watch of a tile."""

import re

import numpy as np
import pytest
from helpers.verdicts import MTE2, MTE3, V, assert_clean, found, order, ramp, vec, zeros

import jumar
import jumar.language as pl
from jumar.base import errors

Floats = pl.Tensor[[8, 32], pl.DT_FP32]


def chain(capsys):
    """Each value that the answer names, in order."""
    text = capsys.readouterr().err
    return re.findall(r"^[ │├└]+(\w+(?:\[[\d, ]+\])? = [-\w.]+)", text, re.MULTILINE), text


@pl.jit
def less_the_peak(x: Floats, out: Floats):
    rows, scratch = pl.make_tile(vec(4, 32), addr=0), pl.make_tile(vec(4, 32), addr=0x1000)
    peak = pl.make_tile(vec(8, 1, layout=pl.DN), addr=0x2000)
    with pl.section_vector():
        first = 4 * pl.get_block_idx()
        pl.set_validshape(peak, [4, 1])
        pl.load(rows, x, [first, 0])
        order(MTE2, V)
        pl.maximum(peak, rows, scratch, dim=0)
        pl.expand_sub(rows, rows, peak)
        order(V, MTE3)
        pl.store(out, rows, [first, 0])


def test_the_chain_leads_to_the_inputs_and_a_reduction_is_shortened(capsys):
    x, out = ramp(8, 32), zeros(8, 32)
    with jumar.options(why=["out[5,17]"]):
        assert_clean(less_the_peak, x, out, blocks=2)
    values, text = chain(capsys)
    assert values == [
        "out[5, 17] = -14.0",
        "rows[1, 17] = -14.0",
        "rows[1, 17] = 178.0",
        "x[5, 17] = 178.0",
        "peak[1, 0] = 192.0",
        "rows[1, 31] = 192.0",
    ]
    assert "rows[1, 0:32]: 32 values from 161.0 to 192.0" in text
    assert ": pl.expand_sub(rows, rows, peak)" in text and "on AIV1" in text
    np.testing.assert_array_equal(out, x - x.max(1, keepdims=True))


@pytest.mark.parametrize("neighbour", [1.0, -1000.0])
def test_exp_does_not_blame_the_lanes_that_choose_its_way(capsys, neighbour):
    @pl.jit
    def powers(x: Floats, out: Floats):
        tile = pl.make_tile(vec(8, 32), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            order(MTE2, V)
            pl.exp(tile, tile)
            order(V, MTE3)
            pl.store(out, tile, [0, 0])

    x = zeros(8, 32)
    x[5, 18] = neighbour
    with jumar.options(why=["out[5,17]"]):
        assert_clean(powers, x, zeros(8, 32))
    values, text = chain(capsys)
    assert values == ["out[5, 17] = 1.0", "tile[5, 17] = 1.0", "tile[5, 17] = 0.0", "x[5, 17] = 0.0"]
    assert "condition" not in text


def test_the_chain_crosses_launches_but_not_a_change_by_the_host(capsys):
    @pl.jit
    def swap_halves(source: Floats, result: Floats):
        tile = pl.make_tile(vec(4, 32), addr=0)
        with pl.section_vector():
            pl.load(tile, source, [4 * pl.get_block_idx(), 0])
            order(MTE2, MTE3)
            pl.store(result, tile, [4 - 4 * pl.get_block_idx(), 0])

    middle = zeros(8, 32)
    with jumar.options(why=["result[1,17]"]):
        less_the_peak[2](ramp(8, 32), middle)
        swap_halves[2](middle, zeros(8, 32))
        values, text = chain(capsys)
        assert "x[5, 17] = 178.0" in values and "in less_the_peak, 1 launch earlier" in text
        middle[5, 17] = 9
        swap_halves[2](middle, zeros(8, 32))
    assert "source[5, 17] = 9.0: as the host passed it to swap_halves" in chain(capsys)[1]


def test_the_chain_crosses_cores_and_scalars(capsys):
    @pl.jit
    def relay(x: Floats, mailbox: Floats, out: Floats):
        with pl.section_vector():
            tile = pl.make_tile(vec(1, 32), addr=0)
            if pl.get_block_idx() == 1:
                doubled = x[2, 3] * 2.0
                pl.expands(tile, doubled)
                order(V, MTE3)
                pl.store(mailbox, tile, [0, 0])
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            if pl.get_block_idx() == 0:
                pl.load(tile, mailbox, [0, 0])
                order(MTE2, MTE3)
                pl.store(out, tile, [7, 0])

    with jumar.options(why=["out[-1,4]"]):
        assert_clean(relay, ramp(8, 32), zeros(8, 32), zeros(8, 32), blocks=2)
    values, text = chain(capsys)
    assert values[-2:] == ["doubled = 136.0", "x[2, 3] = 68.0"]
    assert "out[7, 4] = 136.0 on AIV0" in text and "mailbox[0, 4] = 136.0 on AIV1" in text


def test_the_chain_follows_registers_lane_by_lane(capsys):
    @pl.vector_function
    def square(tile):
        on = pl.Vf.create_mask(dtype=pl.DT_FP32)
        loaded = pl.Vf.load_align(tile, 64)
        squares = pl.Vf.mul(loaded, loaded, on)
        pl.Vf.store_align(tile, squares, on)

    @pl.jit
    def kernel(x: Floats, out: Floats):
        tile = pl.make_tile(vec(8, 32), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            order(MTE2, V)
            square(tile)
            order(V, MTE3)
            pl.store(out, tile, [0, 0])

    with jumar.options(why=["out[1,2]"]):
        assert_clean(kernel, ramp(8, 32), zeros(8, 32))
    assert chain(capsys)[0][2:] == [
        "squares[34] = 9801.0",
        "loaded[34] = 99.0",
        "tile[3, 2] = 99.0",
        "x[3, 2] = 99.0",
    ]


def test_the_chain_follows_a_simt_thread_and_its_index(capsys):
    @pl.vector_function(mode="simt", max_threads=32)
    def pick(x, places, out):
        mine = pl.simt.linear_thread_idx()
        out[0, mine] = x[1, places[mine]]

    @pl.jit
    def kernel(x: Floats, places: pl.Tensor[[4], pl.DT_INT32], out: Floats):
        with pl.section_vector():
            pick[4](x, places, out)

    with jumar.options(why=["out[0,2]"]):
        assert_clean(kernel, ramp(8, 32), np.array([9, 8, 7, 6], np.int32), zeros(8, 32))
    values, text = chain(capsys)
    assert values == ["out[0, 2] = 40.0", "x[1, 7] = 40.0", "places[2] = 7"]
    assert "thread=2" in text and "as an index" in text


def test_the_chain_ends_at_unwritten_memory_and_the_finding_stays(capsys):
    @pl.jit
    def half_loaded(x: Floats, out: Floats):
        tile = pl.make_tile(vec(8, 32), addr=0)
        with pl.section_vector():
            pl.set_validshape(tile, [4, 32])
            pl.load(tile, x, [0, 0])
            pl.set_validshape(tile, [8, 32])
            order(MTE2, V)
            pl.add(tile, tile, 1.0)
            order(V, MTE3)
            pl.store(out, tile, [0, 0])

    plain = [each.kind for each in found(half_loaded, ramp(8, 32), zeros(8, 32))]
    capsys.readouterr()
    with jumar.options(why=["out[6,0]", "out[1,0]"]):
        assert [each.kind for each in found(half_loaded, ramp(8, 32), zeros(8, 32))] == plain != []
    values, text = chain(capsys)
    assert "tile[6, 0] = nan: nothing in this block had written it" in text
    assert values[-1] == "x[1, 0] = 33.0"


def test_an_element_that_the_launch_leaves_alone(capsys):
    with jumar.options(why=["out[5,17]"]):
        less_the_peak[1](ramp(8, 32), zeros(8, 32))
    assert "out[5, 17] was not written by this launch of less_the_peak" in chain(capsys)[1]


def test_a_watch_of_a_tile_tells_each_write_on_each_core(capsys):
    with jumar.options(watches=["rows[1,17]"]):
        assert_clean(less_the_peak, ramp(8, 32), zeros(8, 32), blocks=2)
    assert re.findall(r"^jumar: rows\[1, 17\] = (.*)", capsys.readouterr().err, re.MULTILINE) == [
        "50.0 (was unwritten), by load in less_the_peak on AIV0",
        "-14.0 (was 50.0), by expand_sub in less_the_peak on AIV0",
        "178.0 (was unwritten), by load in less_the_peak on AIV1",
        "-14.0 (was 178.0), by expand_sub in less_the_peak on AIV1",
    ]


def test_why_takes_a_tile_as_it_was_written_last(capsys):
    with jumar.options(why=["peak[0,0]"]):
        less_the_peak[2](ramp(8, 32), zeros(8, 32))
    assert chain(capsys)[0] == ["peak[0, 0] = 160.0", "rows[0, 31] = 160.0", "x[4, 31] = 160.0"]


@pytest.mark.parametrize("option", ["why", "watches"])
def test_an_element_outside_a_tile_is_refused_before_the_launch(option):
    out = zeros(8, 32)
    with jumar.options(**{option: ["rows[4,0]"]}), pytest.raises(errors.InvalidArgument, match=r"\[4, 32\]"):
        less_the_peak[2](ramp(8, 32), out)
    assert not out.any()
