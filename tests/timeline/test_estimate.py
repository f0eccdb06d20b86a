"""The estimate of real kernels, against schedules worked by hand from the table of rates."""

import re
from pathlib import Path

import numpy as np
import pytest
from timed_kernels import Matrix, arrays, chain, estimate_of, make_stream, many, order, vec

import jumar
import jumar.language as pl
from jumar.ir import rates
from jumar.language import Vf as vf

Space = pl.MemorySpace


def by_op(estimate, field):
    return {cost.op: getattr(cost, field) for cost in estimate.costs}


def test_a_chain_on_one_core():
    # 25,600 bytes at 100 a cycle are 256 cycles; 100 registers are 135. Each result then takes 15 cycles to
    # reach the next pipe, and each transfer's 550 more.
    estimate = estimate_of(chain[1], *arrays())
    assert by_op(estimate, "busy") == {"load": 256, "add": 135, "store": 256}
    assert by_op(estimate, "stall") == {"load": 0, "add": 821, "store": 971}
    assert by_op(estimate, "critical") == {"load": 821, "add": 150, "store": 806}
    assert (estimate.cycles, estimate.gm_bytes) == (1777, 51200)
    assert by_op(estimate, "waits_for")["add"].startswith("load at timed_kernels.py:")


def test_cores_share_the_memory():
    # 62 transfers at once get 992 / 62 = 16 bytes a cycle each.
    assert estimate_of(chain[62], *arrays(62)).cycles == 1600 + 565 + 150 + 1600 + 550


def test_the_critical_path_runs_through_every_wave():
    with jumar.capture_findings():
        estimate = estimate_of(many[192], 10)
    assert estimate.cycles == sum(cost.critical for cost in estimate.costs) == 3 * 10 * 36
    assert estimate.loads() == {("AIV", "V"): 1}


@pytest.mark.parametrize(
    ("dtype", "depth", "steps"), [(pl.DT_FP16, 64, 4), (pl.DT_INT8, 128, 4), (pl.DT_FP32, 32, 4)]
)
def test_a_product_through_the_cube(dtype, depth, steps):
    sum_type = pl.DT_INT32 if dtype is pl.DT_INT8 else pl.DT_FP32

    @pl.jit
    def product():
        a = pl.make_tile(pl.TileType(shape=[128, depth], dtype=dtype, target_memory=Space.Mat), addr=0)
        left = pl.make_tile(pl.TileType(shape=[128, depth], dtype=dtype, target_memory=Space.Left), addr=0)
        right = pl.make_tile(pl.TileType(shape=[depth, 64], dtype=dtype, target_memory=Space.Right), addr=0)
        total = pl.make_tile(pl.TileType(shape=[128, 64], dtype=sum_type, target_memory=Space.Acc), addr=0)
        with pl.section_cube():
            pl.move(left, a)
            order(pl.PipeType.MTE1, pl.PipeType.M)
            pl.matmul(total, left, right)

    assert estimate_of(product[1]).cycles == (39 + 16384 // 256) + 15 + (20 + 8 * 4 * steps)


def test_a_vector_function_goes_at_the_pace_of_its_busiest_port():
    @pl.vector_function
    def passes(tile):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        for start in pl.range(0, 6400, 64):
            x = vf.load_align(tile, [0, start])
            vf.store_align(tile, vf.exp(vf.add(vf.mul(x, x, mask), x, mask), mask), mask, [0, start])

    @pl.jit
    def kernel():
        tile = pl.make_tile(vec(6400), addr=0)
        with pl.section_vector():
            passes(tile)

    # Two ports share 1 + 1 + 4 cycles of arithmetic a pass. Making the mask may take one more.
    assert estimate_of(kernel[1]).cycles - (35 + 100 * 3) in (0, 1)


@pytest.mark.parametrize(("columns", "cycles"), [(32, 328), (64, 167), (128, 328)])
def test_a_short_row_costs_a_whole_cache_line(columns, cycles):
    @pl.jit
    def kernel(x: Matrix):
        tile = pl.make_tile(
            pl.TileType(shape=[64, columns], dtype=pl.DT_FP32, target_memory=Space.Vec), addr=0
        )
        with pl.section_vector():
            pl.load(tile, x, [0, 0])

    # The second core finds the rows in the cache.
    estimate = estimate_of(kernel[2], np.zeros((64, 1024), np.float32))
    assert estimate.cores[1].busy == {"MTE2": cycles}


def test_the_l2_cache_holds_what_fits():
    @pl.jit
    def twice(x: Matrix):
        tile = pl.make_tile(vec(32768), addr=0)
        with pl.section_vector():
            for step in pl.range(2 * x.shape[0]):
                pl.load(tile, x, [step % x.shape[0], 0])
                pl.system.bar_mte2()

    for rows, cached in ((1024, 128 << 20), (1025, 0)):
        assert estimate_of(twice[1], np.zeros((rows, 32768), np.float32)).cached_bytes == cached


def test_each_optimisation_moves_the_estimate_its_way():
    def cycles(columns=1024, buffers=1, cores=1):
        return estimate_of(make_stream(columns, buffers)[cores], *arrays(64, 8192)).cycles

    plain = cycles()
    assert 0.45 < cycles(buffers=2) / plain < 0.55
    assert 0.125 < cycles(columns=8192) / plain < 0.25
    assert 0.24 < cycles(cores=4) / plain < 0.26
    assert cycles(8192, 2, 64) > 2 * 64 * 8192 * 4 / rates.MEMORY_BYTES  # no core count beats the memory


@pytest.mark.parametrize("options", [{"threads": 1}, {"schedule": "random:3"}, {"check": "off"}])
def test_the_host_leaves_no_mark(options):
    launch = make_stream(1024, 2)[24]
    expected = estimate_of(launch, *arrays(50, 4096))
    with jumar.options(**options):
        assert estimate_of(launch, *arrays(50, 4096)) == expected


def test_the_manual_lists_the_table_of_rates():
    manual = (Path(__file__).parents[2] / "docs/timeline.md").read_text()
    rows = re.findall(r"^\| ([\d,]+) \| (.+) \| (assumed|published: .+) \|$", manual, re.MULTILINE)
    assert rows == [
        (f"{value:,}", meaning, f"published: {source}" if source else "assumed")
        for value, meaning, source in rates.TABLE
    ]
