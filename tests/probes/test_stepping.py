"""`n`, `s`, `r` and `until`, driven through pdb's standard input."""

import re

import numpy as np
import pytest
from helpers.verdicts import assert_clean, ramp, vec, zeros

import jumar
import jumar.language as pl
from jumar.language import Vf as vf

Floats = pl.Tensor[[4, 64], pl.DT_FP32]


def halved(number):
    half = number // 2
    return half


@pl.vector_function
def plus_one(tile):
    everything = vf.create_mask(pattern=pl.MaskPattern.ALL, dtype=pl.DT_FP32)
    old = vf.load_align(tile, 0)
    new = vf.adds(old, 1.0, everything)
    vf.store_align(tile, new, everything)


@pl.vector_function(mode="simt", max_threads=64)
def negate(tile):
    column = pl.simt.thread_idx().x
    pl.simt.syncthreads()
    tile[0, column] = -tile[0, column]


@pl.jit
def kernel(x: Floats, out: Floats):
    tile = pl.make_tile_group(type=vec(1, 64), addrs=0, mutex_ids=[0]).next()
    with pl.section_vector():
        total = 0
        for row in pl.range(pl.get_block_idx(), 4, pl.get_block_num()):
            pl.load(tile, x, [row, 0])
            if row == 1:
                total = total + halved(row + 9)
            plus_one(tile)
            negate[64](tile)
            pl.store(out, tile, [row, 0])
        total = total + 1


def line(text):
    with open(__file__) as source:
        return next(number for number, each in enumerate(source, 1) if text in each)


@pytest.fixture
def session(typed):
    """Stops at the line with `text`. Gives the text of the line at each stop, and all that pdb printed."""

    def run(text, *commands, core="", blocks=1):
        output = typed(*commands, "disable", "c")
        x, out = ramp(4, 64), zeros(4, 64)
        with jumar.options(breakpoints=[f"test_stepping.py:{line(text)}{core}"]):
            assert_clean(kernel, x, out, blocks=blocks)
        np.testing.assert_array_equal(out, -(x + 1))
        printed = output()
        return [re.split(r"[ (\[]", each)[0] for each in re.findall(r"^-> (.*)", printed, re.M)], printed

    return run


def test_next_follows_branches_and_loops_and_an_empty_line_repeats_it(session):
    lines, printed = session("total = 0", "n", *[""] * 11, "p 'total', total, row")
    first_pass = ["for", "pl.load", "if", "plus_one", "negate", "pl.store"]
    assert lines == ["total", *first_pass, "for", "pl.load", "if", "total", "plus_one", "negate"]
    assert "('total', 5, 1)" in printed


def test_each_step_shows_what_the_line_did(session):
    _, printed = session("plus_one(tile)\n", *["p float(tile[0, 2]), float(out[0, 2])", "n"] * 4)
    assert re.findall(r"\(Pdb\) (\(.*)", printed) == [
        "(3.0, 0.0)",
        "(4.0, 0.0)",
        "(-4.0, 0.0)",
        "(-4.0, -4.0)",
    ]


def test_step_enters_a_helper_and_return_shows_its_result(session):
    lines, printed = session("+ halved(", "s", "p 'number', number", "r", "retval", "n", "p 'total', total")
    assert lines == ["total", "half", "return", "plus_one"]
    assert "('number', 10)" in printed and "--Return--" in printed and "halved()->5" in printed
    assert "('total', 5)" in printed


def test_step_goes_through_a_vector_function_and_one_thread(session):
    commands = [*"ssss", "p float(new[2])", "up", "p 'row', row", "down", *"sssss", "p 'column', column", "s"]
    lines, printed = session("plus_one(tile)\n", *commands)
    inside = ["everything", "old", "new", "vf.store_align", "plus_one", "vf.store_align", "vf.store_align"]
    assert lines == ["plus_one", *inside, "negate", "column", "pl.simt.syncthreads", "tile", "tile"]
    assert "(Pdb) 4.0" in printed and "('row', 0)" in printed and "('column', 0)" in printed


def test_a_step_out_of_a_vector_function_comes_to_the_line_after_its_call(session):
    lines, printed = session("new = vf.adds", "r", "n", "p 'row', row")
    assert lines == ["new", "vf.store_align", "negate"] and "('row', 0)" in printed


def test_next_acts_on_the_frame_that_up_chose(session):
    lines, _ = session("half = number", "up", "n")
    assert lines == ["half", "total", "plus_one"]


def test_until_leaves_a_loop(session):
    commands = ["until 1", f"until {line('pl.store(out')}", "until", "p 'total', total"]
    lines, printed = session("total = 0", *commands)
    assert lines == ["total", "pl.store", "total"] and "('total', 5)" in printed
    assert "a line after this one" in printed


def test_a_breakpoint_on_the_way_ends_a_step(session):
    lines, printed = session("pl.load(tile", "r", "p 'row', row")
    assert lines == ["pl.load", "pl.load"] and "('row', 1)" in printed


def test_steps_stay_on_their_core_and_others_stop_after_its_end(session):
    _, printed = session("total = 0", "r", "p 'total', total", "n", "r", "p 'total', total", blocks=2)
    assert re.findall(r"on (AIV\d)", printed) == ["AIV0", "AIV1"]
    assert re.findall(r"'total', (\d)", printed) == ["1", "6"]


def test_steps_stay_in_their_thread_and_tell_of_breakpoints_that_others_pass(session):
    commands = ["condition column >= 5", "c", "n", "p 'column', column"]
    lines, printed = session("pl.simt.syncthreads()", *commands)
    assert lines == ["pl.simt.syncthreads", "pl.simt.syncthreads", "tile"] and "('column', 5)" in printed
    assert "AIV0, in thread 5." in printed and "passed by AIV0, in thread 6, and by 57 more" in printed


def test_a_call_of_breakpoint_stops_a_step_once(typed):
    @pl.jit
    def twice(out: Floats):
        with pl.section_vector():
            breakpoint()
            breakpoint()
            out[0, 0] = 1.0

    output, out = typed("n", "n", "c"), zeros(4, 64)
    twice[1](out)
    assert re.findall(r"^-> (.*)", output(), re.M) == ["breakpoint()", "breakpoint()", "out[0, 0] = 1.0"]
    assert out[0, 0] == 1
