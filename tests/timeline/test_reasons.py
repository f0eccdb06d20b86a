"""The bound, and the causes: each slow kernel has a twin without the cause, which shows what that saves."""

import re

import numpy as np
import pytest
from timed_kernels import Matrix, arrays, chain, estimate_of, make_stream, many, squashed, tile_group, vec

import jumar
import jumar.language as pl
from jumar.ir import rates

MTE2, V, MTE3 = pl.PipeType.MTE2, pl.PipeType.V, pl.PipeType.MTE3


def cause_of(estimate, kind):
    return next((cause for cause in estimate.causes if cause.kind == kind), None)


def check_twins(slow, fast, kind, text, tolerance=0.03):
    cause = cause_of(slow, kind)
    assert cause.cycles == pytest.approx(slow.cycles - fast.cycles, rel=tolerance)
    assert text in cause.lines[0].text and cause_of(fast, kind) is None
    assert f"({cause.microseconds:,.2f} us)  {cause.name}" in str(slow)
    assert f".py:{cause.lines[0].line}  {cause.lines[0].text}" in str(slow)
    assert slow.bound_cycles <= slow.cycles and fast.bound_cycles <= fast.cycles
    return cause


def test_memory_sets_the_bound_of_a_stream():
    estimate = estimate_of(make_stream(4096, 4)[64], *arrays(64, 65536))
    assert estimate.bound_cycles == -(-2 * 64 * 65536 * 4 // rates.MEMORY_BYTES)
    assert estimate.bound_microseconds < estimate.microseconds < 1.05 * estimate.bound_microseconds
    opening = str(estimate).splitlines()[0]
    assert "limited by memory bandwidth: 1.0" in opening
    assert opening.endswith("times the bound, which memory bandwidth sets") and estimate.causes == []


def test_a_pipe_sets_the_bound_of_arithmetic():
    estimate = estimate_of(many[64], 100)
    assert estimate.bound_cycles == estimate.cycles == 100 * 36
    assert estimate.bound_by == estimate.bottleneck == "vector arithmetic (AIV V)"


def test_short_rows():
    @pl.jit
    def read(x: Matrix, width: pl.DT_INT64):
        kind = pl.TileType(shape=[64, 64], dtype=pl.DT_FP32, valid_shape=[-1, -1])
        tiles = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0, 1])
        with pl.section_vector():
            pl.set_validshape(tiles, [64, width])
            for column in pl.range(0, 1024, 64):
                pl.system.bar_mte2()
                pl.load(tiles.next(), x, [0, column])

    slow, fast = (estimate_of(read[64], np.zeros((64, 1024), np.float32), width) for width in (63, 64))
    assert check_twins(slow, fast, "short-rows", "pl.load", 0.05).lines[0].note == "rows of 252 bytes"


def test_a_single_buffer_under_mutexes():
    slow, fast = (estimate_of(make_stream(256, buffers)[64], *arrays(64, 8192)) for buffers in (1, 2))
    check_twins(slow, fast, "single-buffer", "pl.load")
    assert slow.bottleneck == "a single buffer"


def make_flagged(buffers):
    """With two buffers, it is a ping-pong whose halves are written out."""

    def copy(x, out, tile, column, flag):
        pl.system.sync_dst(set_pipe=MTE3, wait_pipe=MTE2, event_id=flag)
        pl.load(tile, x, [pl.get_block_idx(), column])
        pl.system.sync_src(set_pipe=MTE2, wait_pipe=MTE3, event_id=flag)
        pl.system.sync_dst(set_pipe=MTE2, wait_pipe=MTE3, event_id=flag)
        pl.store(out, tile, [pl.get_block_idx(), column])
        pl.system.sync_src(set_pipe=MTE3, wait_pipe=MTE2, event_id=flag)

    @pl.jit(auto_mutex=False)
    def flagged(x: Matrix, out: Matrix):
        ping, pong = pl.make_tile(vec(256), addr=0), pl.make_tile(vec(256), addr=1024)
        with pl.section_vector():
            for flag in pl.range(buffers):
                pl.system.sync_src(set_pipe=MTE3, wait_pipe=MTE2, event_id=flag)
            for column in pl.range(0, x.shape[1], 256 * buffers):
                copy(x, out, ping, column, 0)
                if buffers == 2:
                    copy(x, out, pong, column + 256, 1)
            for flag in pl.range(buffers):
                pl.system.sync_dst(set_pipe=MTE3, wait_pipe=MTE2, event_id=flag)

    return flagged


def test_a_single_buffer_under_flags():
    slow, fast = (estimate_of(make_flagged(buffers)[64], *arrays(64, 8192)) for buffers in (1, 2))
    assert "called from line" in check_twins(slow, fast, "single-buffer", "pl.load").lines[0].note


def make_fenced(buffers, is_fenced):
    mutex_ids = list(range(buffers))

    @pl.jit
    def fenced(x: Matrix, out: Matrix):
        slots = tile_group(256, mutex_ids)
        with pl.section_vector():
            for column in pl.range(0, x.shape[1], 256):
                tile = slots.next()
                pl.load(tile, x, [pl.get_block_idx(), column])
                pl.exp(tile, tile)
                pl.store(out, tile, [pl.get_block_idx(), column])
                if is_fenced:
                    pl.system.bar_all()

    return fenced


def test_a_barrier_wider_than_needed():
    slow, fast = (estimate_of(make_fenced(2, fence)[64], *arrays(64, 8192)) for fence in (True, False))
    check_twins(slow, fast, "wide-barrier", "bar_all")


def test_a_barrier_that_a_single_buffer_needs_is_not_blamed():
    estimate = estimate_of(make_fenced(1, True)[64], *arrays(64, 8192))
    assert [cause.kind for cause in estimate.causes] == ["single-buffer"]


@pytest.mark.parametrize(("buffers", "blamed"), [(1, 1), (2, 3)])
def test_barriers_between_all_steps_cost_what_mutexes_would_save(buffers, blamed):
    """With one buffer, only the last of the three holds back work that could run."""

    def make(is_fenced):
        source_ids, result_ids = (None, None) if is_fenced else ([0, 1][:buffers], [2, 3][:buffers])

        @pl.jit(auto_mutex=not is_fenced)
        def stepwise(x: Matrix, out: Matrix):
            sources = pl.make_tile_group(type=vec(256), addrs=0, depth=buffers, mutex_ids=source_ids)
            results = pl.make_tile_group(type=vec(256), addrs=0x1000, depth=buffers, mutex_ids=result_ids)
            with pl.section_vector():
                for column in pl.range(0, x.shape[1], 256):
                    source, result = sources.next(), results.next()
                    pl.load(source, x, [pl.get_block_idx(), column])
                    if is_fenced:
                        pl.system.bar_all()
                    pl.exp(result, source)
                    if is_fenced:
                        pl.system.bar_all()
                    pl.store(out, result, [pl.get_block_idx(), column])
                    if is_fenced:
                        pl.system.bar_all()

        return stepwise

    slow, fast = (estimate_of(make(is_fenced)[64], *arrays(64, 8192)) for is_fenced in (True, False))
    assert len(check_twins(slow, fast, "wide-barrier", "bar_all").lines) == blamed


def make_scaled(reloads):
    @pl.jit
    def scaled(x: Matrix, weights: Matrix):
        rows = pl.make_tile_group(type=vec(4096), addrs=0, mutex_ids=[0, 1, 2, 3])
        kept = pl.make_tile_group(type=vec(4096), addrs=0x10000, mutex_ids=[4, 5, 6, 7])
        with pl.section_vector():
            for row in pl.range(x.shape[0]):
                tile, scale = rows.next(), kept.next()
                if reloads or row < 4:
                    pl.load(scale, weights, [0, 0])
                pl.load(tile, x, [row, 0])
                pl.mul(tile, tile, scale)

    return scaled


def test_data_loaded_twice():
    x, weights = np.zeros((200, 4096), np.float32), np.zeros((1, 4096), np.float32)
    slow, fast = (estimate_of(make_scaled(reloads)[1], x, weights) for reloads in (True, False))
    assert check_twins(slow, fast, "loaded-twice", "weights").lines[0].note == "3.26 MB again"


def test_data_that_leaves_the_cache():
    """Both read 144 MiB twice, and the twin does so half by half."""

    @pl.jit
    def reread(x: Matrix, rows_at_once: pl.DT_INT64):
        slots = tile_group(8192, [0, 1, 2, 3])
        with pl.section_vector():
            for first in pl.range(0, 72, rows_at_once):
                for step in pl.range(2 * rows_at_once):
                    tile, row = slots.next(), first + step % rows_at_once
                    pl.load(tile, x, [row * 64 + pl.get_block_idx(), 0])
                    pl.exp(tile, tile)

    x = np.zeros((72 * 64, 8192), np.float32)
    slow, fast = (estimate_of(reread[64], x, rows) for rows in (72, 36))
    assert check_twins(slow, fast, "evicted", "pl.load").lines[0].note == "151 MB again"
    assert slow.cycles < 1.05 * slow.bound_cycles and slow.bottleneck == "data loaded twice"


def test_idle_cores():
    slow, fast = estimate_of(many[16], 400), estimate_of(many[64], 100)
    assert "48 of the chip's 64 AIV cores have no work" in check_twins(slow, fast, "idle-cores", "pl.").advice


def test_unbalanced_cores():
    @pl.jit
    def lopsided(first: pl.DT_INT64, others: pl.DT_INT64):
        tile = pl.make_tile(vec(64), addr=0)
        with pl.section_vector():
            for _ in pl.range(first if pl.get_block_idx() == 0 else others):
                pl.expands(tile, 1.0)

    slow, fast = estimate_of(lopsided[64], 74, 10), estimate_of(lopsided[64], 11, 11)
    assert "AIV0 has more work" in check_twins(slow, fast, "unbalanced-cores", "pl.expands").advice


def test_more_cores_do_not_save_the_latency():
    assert cause_of(estimate_of(chain[1], *arrays()), "idle-cores").cycles == 1777 - 2 * rates.MEMORY_LATENCY


@pytest.mark.parametrize("check", ["error", "off"])
def test_a_vector_function_opens_into_its_lines(check):
    """A pass is 4 + 1 + 1 uses of the two arithmetic ports, and each of two cores makes 250 in 4 calls."""
    with jumar.options(check=check):
        estimate = estimate_of(squashed[2], *arrays(2))
    (call,) = (line for line in estimate.critical_path if line.op == "squash")
    parts = estimate.inside(call)
    assert [(part.op, part.busy) for part in parts] == [
        ("vf.exp", 2 * 250 * 2),
        ("squash", 2 * 4 * rates.VECTOR_START),
        ("vf.muls", 250),
        ("vf.adds", 250),
        ("vf.mem_bar", 2 * 4 * rates.MEMORY_BARRIER),
    ]
    assert sum(part.critical for part in parts) == pytest.approx(call.critical, abs=3)
    assert re.search(r"of it +timed_kernels.py:\d+ +power = vf.exp\(value, full\)", str(estimate))
    assert estimate.inside(estimate.critical_path[-1]) == []


def test_unwritten_data_does_not_make_a_function_count_twice():
    """It runs a second time then, to follow the marks."""
    with jumar.capture_findings():
        marked = estimate_of(squashed[2], jumar.empty((2, 6400), np.float32), arrays(2)[1])
    assert marked.parts == estimate_of(squashed[2], *arrays(2)).parts
