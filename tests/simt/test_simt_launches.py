"""Starting SIMT functions, SIMT kernels and AI CPU kernels, and what each may contain."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers.verdicts import assert_clean, assert_only_older, found, ramp, vec, zeros
from thread_runner import run_clean, tensor

import jumar
import jumar.language as pl
from jumar.base import errors, options
from jumar.device import streams

simt = pl.simt
FP32 = pl.DT_FP32
only_here = pytest.mark.filterwarnings("ignore:PyPTO Pro does not compile")


@pl.vector_function(mode="simt")
def record(out, row):
    thread, block, size, grid = simt.thread_idx(), simt.block_idx(), simt.block_dim(), simt.grid_dim()
    values = (*thread, *block, *size, *grid)
    for column in pl.range(12):
        out[row + simt.linear_thread_idx(), column] = values[column]


def coordinates(grid, block):
    every = (np.ndindex(*sizes[::-1]) for sizes in (grid, block))
    blocks, threads = ([place[::-1] for place in places] for places in every)
    return [[*thread, *place, *block, *grid] for place in blocks for thread in threads]


@pl.jit(mode="simt", max_threads=24)
def grid_kernel(out: tensor(144, 12)):
    record(out, simt.this_grid().block_rank() * simt.this_thread_block().size())


@pytest.mark.parametrize(
    ("grid", "block"), [((2, 3, 1), (2, 3, 4)), ((1, 2, 3), (24, 1, 1)), ((72, 1, 1), (1, 2, 1))]
)
def test_the_indices_in_a_kernel(grid, block):
    out = np.zeros((144, 12), np.int32)
    run_clean(grid_kernel, grid, list(block), out)
    assert out.tolist() == coordinates(grid, block)
    out[:] = 0
    grid_kernel[streams.Stream(streams.current_card()), grid, block](out)
    assert out.tolist() == coordinates(grid, block)


def test_in_a_mixed_kernel_each_vector_core_is_a_block():
    @pl.vector_function(mode="simt", max_threads=6)
    def entry(out):
        record(out, simt.block_idx().x * 6)

    @pl.jit
    def kernel(out: tensor(24, 12)):
        with pl.section_cube():
            pl.system.bar_all()
        with pl.section_vector():
            entry[3, 1, 2](out)

    out = np.zeros((24, 12), np.int32)
    assert_clean(kernel, out, blocks=2)
    assert out.tolist() == coordinates((4, 1, 1), (3, 1, 2))


@pl.vector_function(mode="simt")
def collatz_steps(n: pl.DT_INT64) -> pl.DT_INT32:
    steps = 0
    while True:
        if n == 1:
            return steps
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1


@pytest.mark.unaudited
@pytest.mark.parametrize("chosen", [{}, {"check": "off"}, {"schedule": "random:1"}])
def test_each_thread_has_its_own_control_flow(chosen):
    @pl.jit(mode="simt", max_threads=32)
    def kernel(out: tensor(30)):
        i = simt.thread_idx().x
        if i < 30:
            out[i] = collatz_steps(i + 1)

    out = np.zeros(30, np.int32)
    with options.override(**chosen):
        run_clean(kernel, 1, 32, out)
    assert out[[0, 1, 2, 6, 26]].tolist() == [0, 1, 7, 16, 111]


@dataclass
class Tiling:
    weights: "int[4]"


@only_here
def test_threads_see_the_values_of_the_moment_of_their_launch():
    @pl.vector_function(mode="simt", max_threads=8)
    def fill(first, second, scale, weight):
        i = simt.linear_thread_idx()
        tile = first if i % 2 == 0 else second
        if i // 2 < tile.valid_shape[1]:
            tile[0, i // 2] = scale * weight * (i // 2 + 1)

    @pl.jit
    def kernel(out: tensor(4, 8, dtype=FP32), tiling: Tiling):
        group = pl.make_tile_group(type=vec(1, 8, valid_shape=[-1, -1]), addrs=0, mutex_ids=[0, 1])
        with pl.section_vector():
            for turn in pl.range(2):
                pl.set_validshape(group[0], [1, 2 + turn])
                pl.set_validshape(group[1], [1, 4])
                fill[8](group[0], group[1], turn + 0.5, tiling.weights[0])
                pl.store(out, group[0], [2 * turn, 0])
                pl.store(out, group[1], [2 * turn + 1, 0])

    out = zeros(4, 8)
    assert_clean(kernel, out, Tiling([2, 4, 6, 8]))
    assert out[:, :4].tolist() == [[1, 2, 0, 0], [1, 2, 3, 4], [3, 6, 9, 0], [3, 6, 9, 12]]


def test_the_older_spelling_works_except_under_strict():
    @simt.function  # jumar: ignore[portability]
    def twice(x: FP32) -> FP32:
        return 2 * x

    @simt.function(max_threads=8)  # jumar: ignore[portability]
    def entry(x):
        x[simt.thread_idx().x] = twice(x[simt.thread_idx().x])

    @pl.jit
    def kernel(x: tensor(8, dtype=FP32)):
        with pl.section_vector():
            simt.launch(entry, threads=8, args=(x,))

    x = ramp(8)
    assert_only_older(found(kernel, x), "simt.launch")
    np.testing.assert_array_equal(x, 2 * ramp(8))
    with options.override(strict=True), pytest.raises(errors.NotSupported, match="simt.launch"):
        kernel[1](x)


def entry_of(step):
    @pl.vector_function(mode="simt", max_threads=32)
    def entry(x):
        return step(x)

    return entry


def idle(x):
    return None


def too_many(x):
    ENTRIES["idle"][8, 8](x)


def at_run_time(x):
    ENTRIES["idle"][x[0]](x)


def no_brackets(x):
    ENTRIES["idle"](x)


def helper_as_entry(x):
    record[1](x, 0)


def outside(x):
    simt.lane_id()


def nested(x):
    ENTRIES["too_many"][1](x)


def returning(x):
    ENTRIES["outside_value"][1](x)


def outside_value(x):
    return x[0]


def barrier_of_pipes(x):
    pl.system.bar_all()


def pipe_op(x):
    ENTRIES["barrier_of_pipes"][1](x)


def narrow(tile):
    pl.set_validshape(tile, [1, 4])


def changed_tile(x):
    ENTRIES["narrow"][1](pl.make_tile(vec(1, 8, valid_shape=[-1, -1]), addr=0))


def own_grid(x):
    simt.this_grid()


def grid_in_function(x):
    ENTRIES["own_grid"][1](x)


def dynamic_shape(x):
    ENTRIES["idle"][1](pl.make_tensor(x, [x[0]], [1]))


def wrong_annotation(x):
    ENTRIES["collatz_steps"][1](x)


STEPS = idle, too_many, outside_value, barrier_of_pipes, narrow, own_grid, collatz_steps
ENTRIES = {step.__name__: entry_of(step) for step in STEPS}


@only_here
@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (too_many, errors.OutOfRange, "64 threads exceed"),
        (at_run_time, errors.InvalidShape, "compile-time"),
        (no_brackets, errors.InvalidOperation, r"entry\[threads\]"),
        (helper_as_entry, errors.InvalidVal, "not launchable"),
        (outside, errors.InvalidOperation, "only inside a SIMT function"),
        (nested, errors.NotSupported, "nested"),
        (returning, errors.NotSupported, "cannot return a value"),
        (pipe_op, errors.NotSupported, "bar_all is not supported inside a SIMT function"),
        (changed_tile, errors.NotSupported, "set_validshape is not supported inside"),
        (grid_in_function, errors.InvalidOperation, "this_grid"),
        (dynamic_shape, errors.DynamicShapeUnsupported, "static shape"),
        (wrong_annotation, errors.InvalidVal, "annotation"),
    ],
)
def test_misplaced_simt_code_is_rejected_at_its_line(body, error, words):
    @pl.jit
    def kernel(x: tensor(4)):
        with pl.section_vector():
            body(x)

    with pytest.raises(error, match=words) as raised:
        kernel[1](np.zeros(4, np.int32))
    assert raised.value.location.file == __file__


@pytest.mark.parametrize(
    ("items", "words"),
    [
        (1, "wrong items"),
        ((0, 1), "positive"),
        ((True, 1), "positive"),
        (((1, 1, 1, 1), 1), "one to three"),
        ((1, (5, 5)), "max_threads"),
        (((256, 256), 1), "limit is 65535"),
    ],
)
def test_bad_brackets(items, words):
    with pytest.raises(ValueError, match=words):
        grid_kernel[items]
    with pytest.raises(errors.NotSupported, match="grid and a block"):
        grid_kernel()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"mode": "simt"}, "needs max_threads"),
        ({"mode": "simt", "max_threads": 2049}, "2048"),
        ({"max_threads": 1}, "needs mode"),
        ({"mode": "gpu"}, "mode must be"),
        ({"mode": "simt", "max_threads": 1, "sanitizer": True}, "sanitizer"),
        (
            {"mode": "aicpu_kernel", "schedmode": 0, "sk_cap": pl.SkCap.CAP_4_DISABLE_DCCI_ALL},
            "sk_cap, schedmode",
        ),
        ({"sk_cap": 4}, "pl.SkCap"),
    ],
)
def test_bad_options(given, words):
    with pytest.raises(errors.PyptoProError, match=words):
        pl.jit(**given)


@pl.jit(mode="aicpu_kernel", max_threads=1)
def running_totals(x: tensor(pl.DYNAMIC, 2), out: tensor(pl.DYNAMIC), start: pl.DT_INT64 = 0):
    if out is None or pl.numel(out) < pl.numel(x):
        return 3
    for i in pl.range(pl.numel(x)):
        start += pl.getval(x, i)
        out[i] = start


def test_an_ai_cpu_kernel_runs_once_and_its_status_counts():
    x, out = ramp(3, 2, dtype=np.int32), np.zeros(6, np.int32)
    assert_clean(running_totals, x, out, blocks=None)
    assert out.tolist() == [1, 3, 6, 10, 15, 21]
    with options.override(default_blocks="all"):
        running_totals(x, out, start=100)
    assert out[-1] == 121
    with pytest.raises(errors.RuntimeFailure, match=r"status 3(.|\n)*return 3"):
        running_totals[streams.Stream(streams.current_card())](x, None)
    with pytest.raises(errors.InvalidArgument, match="has no blocks"):
        running_totals[2]


def section(x):
    with pl.section_vector():
        pass


def tile(x):
    pl.make_tile(vec(1, 8), addr=0)


@pytest.mark.parametrize(
    ("mode", "body"),
    [("aicpu_kernel", section), ("aicpu_kernel", tile), ("aicpu_kernel", barrier_of_pipes), (None, pl.numel)],
)
def test_the_ai_cpu_and_the_cores_do_not_share_ops(mode, body):
    @pl.jit(mode=mode)
    def kernel(x: tensor(4)):
        body(x)

    with pytest.raises(errors.NotSupported, match="AI CPU|aicpu_kernel"):
        kernel(np.zeros(4, np.int32))


@pytest.mark.parametrize("faulty", [True, False])
def test_a_vector_function_of_tile_ops(faulty):
    @pl.vector_function(mode="simd_tile")
    def shifted_square(tile, shift):
        pl.mul(tile, tile, tile)
        for _ in pl.range(2):
            pl.add(tile, tile, shift)
        if faulty:
            tile[0, 0] = 0.0

    @pl.jit(sk_cap=pl.SkCap.CAP_0_SK_ONLY | pl.SkCap.CAP_1_EARLY_START_WAIT | pl.SkCap.CAP_4_DISABLE_DCCI_ALL)
    def kernel(x: tensor(1, 8, dtype=FP32)):
        tile = pl.make_tile_group(type=vec(1, 8), addrs=0, mutex_ids=[0]).current()
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            shifted_square(tile, 0.5)
            pl.store(x, tile, [0, 0])

    x = ramp(1, 8)
    if faulty:
        with pytest.raises(errors.InvalidOperation, match="does not run on V"):
            kernel[1](x)
    else:
        assert_clean(kernel, x)
        np.testing.assert_array_equal(x, ramp(1, 8) ** 2 + 1)


@pytest.mark.parametrize("other_bins", [1, 2])
def test_two_streams_race_only_on_bins_that_both_update(other_bins):
    @pl.jit(mode="simt", max_threads=64)
    def set_every_other(bins: pl.Tensor[[130], pl.DT_INT32], first: pl.DT_INT32):
        simt.atomic_exch(bins, [first + 2 * simt.thread_idx().x], 1)

    bins = jumar.empty((130,), np.int32)
    with jumar.capture_findings() as captured:
        for first in 0, other_bins:
            set_every_other[streams.Stream(streams.current_card()), 1, 64](bins, first)
    assert [each.kind for each in captured] == ["race"] * (other_bins == 2)
