"""breakpoint() and --break, driven through pdb's standard input."""

# ruff: noqa: F841 - only the debugger reads some of the kernels' names

import bdb
import inspect
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
from helpers.verdicts import FIX, MTE1, MTE2, MTE3, M, V, assert_clean, expect, found, order, ramp, vec, zeros

import jumar
import jumar.language as pl
from jumar.base import errors
from jumar.language import Vf as vf

Floats = pl.Tensor[[pl.DYNAMIC, 16], pl.DT_FP32]


def line_of(function, text):
    lines, first = inspect.getsourcelines(getattr(function, "function", function))
    return f"test_breakpoints.py:{first + next(n for n, line in enumerate(lines) if text in line)}"


def double(tile, step):
    factor = 2.0
    pl.muls(tile, tile, factor)
    return step


@pl.jit
def doubled(x: Floats, out: Floats):
    tiles = pl.make_tile_group(type=vec(4, 16, valid_shape=[-1, -1]), addrs=0, mutex_ids=[0, 1])
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx() * 4, x.shape[0], pl.get_block_num() * 4):
            tile = tiles.next()
            pl.set_validshape(tile, [pl.min(4, x.shape[0] - row), 16])
            pl.load(tile, x, [row, 0])
            double(tile, row // 4)
            pl.store(
                out, tile, [row, 0],
            )  # fmt: skip


def run_doubled(*breakpoints, rows=10, blocks=1, **options):
    x, out = ramp(rows, 16), zeros(rows, 16)
    with jumar.options(breakpoints=breakpoints, **options):
        assert_clean(doubled, x, out, blocks=blocks)
    np.testing.assert_array_equal(out, 2 * x)
    return x


@pytest.mark.parametrize("schedule", ["program", "random:3"])
def test_tiles_and_tensors_hold_what_program_order_gives(stops, schedule):
    x = run_doubled(line_of(doubled, "out, tile, [row"), schedule=schedule)
    assert [names["row"] for names in stops] == [0, 4, 8]
    for names in stops:
        row = names["row"]
        np.testing.assert_array_equal(names["tile"], 2 * x[row : row + 4], strict=True)
        np.testing.assert_array_equal(names["out"], np.where(np.arange(10)[:, None] < row, 2 * x, 0))
    assert np.isnan(stops[0]["tiles"][1]).all()


def test_a_helper_shows_its_own_line_and_its_callers(typed):
    output = typed("where", "p factor, step", "up", "p row", "longlist", "jump 3", "disable", "c")
    run_doubled(line_of(double, "pl.muls") + ":aiv2", blocks=3)
    text = output()
    assert text.count("Stopped in kernel doubled, on AIV2.") == 1
    assert (
        ")double()\n-> pl.muls(tile, tile, factor)" in text
        and ")doubled()\n-> double(tile, row // 4)" in text
    )
    assert "(2.0, 2)" in text and "(Pdb) 8\n" in text and "def doubled(" in text
    assert "cannot jump" in text and "jumar/" not in text.replace(__file__, "")


def test_help_lists_the_commands_that_work_in_a_kernel(typed):
    output = typed("help", "help only", "disable", "c")
    run_doubled(line_of(doubled, "pl.load"), rows=4, blocks=1)
    text = output()
    assert {"only", "condition", "where", "step"} <= set(text.partition("only [CORE]")[0].split())
    assert "only on that core" in text and not {"jump", "tbreak"} & set(text.split())


@pytest.mark.parametrize(
    ("command", "rows"),
    [("disable", [0]), ("condition row > 12", [0, 16, 20]), ("only AIV1", [0, 4, 12, 20])],
)
def test_later_stops_can_be_filtered(typed, command, rows):
    output = typed(command, *["p 'at', row", "c"] * 6)
    run_doubled(line_of(doubled, "pl.load"), rows=24, blocks=2)
    shown = [line.partition("('at', ")[2] for line in output().splitlines() if "('at', " in line]
    assert sorted(int(text[:-1]) for text in shown) == rows


@pytest.mark.parametrize("keys", [["q"], []])
def test_quitting_ends_the_launch_and_the_next_one_works(typed, keys):
    typed(*keys)
    x, out = ramp(8, 16), zeros(8, 16)
    with (
        jumar.options(breakpoints=[line_of(doubled, "pl.load")]),
        pytest.raises(bdb.BdbQuit, match="incomplete"),
    ):
        doubled[2](x, out)
    assert not out.any()
    run_doubled()


def test_a_breakpoint_hides_no_race(stops):
    @pl.jit
    def unordered(x: Floats, out: Floats):
        tile = pl.make_tile(vec(4, 16), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            breakpoint()
            pl.store(out, tile, [0, 0])

    expect(found(unordered, ramp(4, 16), zeros(4, 16)), "race error", "pl.load", "pl.store")
    np.testing.assert_array_equal(stops[0]["tile"], ramp(4, 16))


@pytest.mark.parametrize("schedule", ["program", "random:1"])
def test_a_wait_that_a_later_line_ends_does_not_hang(typed, schedule):
    @pl.jit
    def waits_first(x: Floats, out: Floats):
        tile = pl.make_tile(vec(4, 16), addr=0)
        with pl.section_vector():
            pl.system.sync_dst(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)
            pl.store(out, tile, [0, 0])
            breakpoint()
            pl.load(tile, x, [0, 0])
            pl.system.sync_src(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)

    output, out = typed("c"), zeros(4, 16)
    with jumar.options(schedule=schedule):
        assert_clean(waits_first, ramp(4, 16), out)
    np.testing.assert_array_equal(out, ramp(4, 16))
    assert "still waiting (2 of them)" in output()


def test_a_stop_gives_up_on_a_core_that_polls_for_it(typed):
    @pl.jit
    def polled(flag: pl.Tensor[[16], pl.DT_INT32]):
        with pl.section_cube():
            while pl.atomic_load(flag, 0) == 0:
                pass
            pl.system.set_cross_core(pipe=FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=V, event_id=0)
            breakpoint()
            pl.atomic_add(flag, 0, 1)

    output, flag = typed("c", "c"), zeros(16, dtype=np.int32)
    assert_clean(polled, flag)
    assert flag[0] == 2 and "still waiting" in output()


def test_fractal_tiles_are_in_logical_order(stops):
    def kind(memory, dtype=pl.DT_BF16, **options):
        return pl.TileType(shape=[64, 64], dtype=dtype, target_memory=memory, valid_shape=[-1, -1], **options)

    Halves = pl.Tensor[[64, 64], pl.DT_BF16]

    @pl.jit
    def product(a: Halves, b: Halves):
        a1 = pl.make_tile(kind(pl.MemorySpace.Mat), addr=0)
        b1 = pl.make_tile(kind(pl.MemorySpace.Mat, layout=pl.ZN), addr=0x2000)
        left, right = (
            pl.make_tile(kind(pl.MemorySpace.Left), addr=0),
            pl.make_tile(kind(pl.MemorySpace.Right), addr=0),
        )
        total = pl.make_tile(kind(pl.MemorySpace.Acc, pl.DT_FP32), addr=0)
        with pl.section_cube():
            pl.set_validshape(a1, [20, 40])
            pl.set_validshape(left, [20, 40])
            pl.set_validshape(b1, [40, 35])
            pl.set_validshape(right, [40, 35])
            pl.set_validshape(total, [20, 35])
            pl.load(a1, a, [0, 0])
            pl.load(b1, b, [0, 0], order=[1, 0])
            order(MTE2, MTE1)
            pl.move(left, a1)
            pl.move(right, b1)
            order(MTE1, M)
            pl.matmul(total, left, right)
            breakpoint()

    a, b = np.random.default_rng(0).integers(-8, 8, (2, 64, 64)).astype(ml_dtypes.bfloat16)
    assert_clean(product, a, b)
    first, second = a[:20, :40], b.T[:40, :35]
    expected = {"a1": first, "left": first, "b1": second, "right": second}
    for name, values in (expected | {"total": first.astype(np.float32) @ second.astype(np.float32)}).items():
        np.testing.assert_array_equal(stops[0][name], values, name, strict=True)


def test_scale_tiles_are_in_logical_order(stops):
    def kind(shape, layout):
        return pl.TileType(shape=shape, dtype=pl.DT_FP8E8M0, target_memory=pl.MemorySpace.Mat, layout=layout)

    @pl.jit
    def scales(a: pl.Tensor[[32, 3, 2], pl.DT_FP8E8M0], b: pl.Tensor[[3, 32, 2], pl.DT_FP8E8M0]):
        for_a, for_b = (
            pl.make_tile(kind([32, 6], pl.ZZ), addr=0),
            pl.make_tile(kind([6, 32], pl.NN), addr=1024),
        )
        with pl.section_cube():
            pl.load(for_a, a, [0, 0, 0])
            pl.load(for_b, b, [0, 0, 0])
            breakpoint()

    a, b = ramp(32, 3, 2, dtype=np.uint8), ramp(3, 32, 2, dtype=np.uint8)
    assert_clean(scales, a, b)
    np.testing.assert_array_equal(stops[0]["for_a"].view(np.uint8), a.reshape(32, 6))
    np.testing.assert_array_equal(stops[0]["for_b"].view(np.uint8), b.transpose(0, 2, 1).reshape(6, 32))


@dataclass
class Tiling:
    scale: float
    sizes: "int[2]"


def test_every_kind_of_value_is_shown(stops):
    limit = 7

    @pl.jit
    def kinds(
        x: Floats,
        fractal: pl.Tensor[[16, 16], pl.DT_FP32, pl.NZ],
        nibbles: pl.Tensor[[1, 4], pl.DT_INT4],
        absent: pl.Ptr[pl.DT_FP32],
        big: pl.DT_UINT64,
        tiling: Tiling,
    ):
        with pl.section_vector():
            pointer = pl.addptr(pl.make_ptr(x), 60)
            beyond = pl.make_tensor(pointer, [2, 2], [3, 1])
            column = pl.make_tile(vec(8, 2, layout=pl.DN), addr=0)
            pl.load(column, x, [0, 0], order=[1, 0])
            state = pl.struct("State", count=limit, ratio=0.5)
            state.count = state.count + 1
            pair = (tiling.scale * 2, big > 0)
            breakpoint()

    x, blocked = ramp(4, 16), ramp(16, 2, 8).transpose(1, 0, 2).reshape(16, 16)
    assert_clean(kinds, x, blocked, np.array([[0x21, 0xF7]], np.uint8), None, 2**64 - 1, Tiling(1.5, [3, 4]))
    (names,) = stops
    np.testing.assert_array_equal(names["fractal"], ramp(16, 16))
    np.testing.assert_array_equal(names["pointer"], [61, 62, 63, 64])
    np.testing.assert_array_equal(names["beyond"], [[61, 62], [64, np.nan]])
    np.testing.assert_array_equal(names["column"], x[:2, :8].T)
    assert names["nibbles"].tolist() == [[1, 2, 7, -1]] and names["absent"] is None
    assert vars(names["state"]) == {"count": 8, "ratio": 0.5} and names["tiling"].sizes == [3, 4]
    assert (names["pair"], names["big"], names["limit"]) == ((3.0, True), 2**64 - 1, 7)


def test_names_without_one_type_do_not_stop_the_kernel_compiling(stops):
    @pl.jit
    def reuses_names(x: Floats):
        with pl.section_vector():
            total, scratch = 0, 0
            for i in pl.range(3):
                breakpoint()
                scratch = x
                total = total + scratch.shape[0]
                either = x
                if i == 1:
                    either = 1.5
                    only_sometimes = either
                breakpoint()

    assert_clean(reuses_names, ramp(4, 16))
    assert [names["total"] for names in stops] == [0, 4, 4, 8, 8, 12]
    assert not {"scratch"} & set(stops[2]) and not {"either", "only_sometimes"} & set(stops[3])


def test_a_real_type_error_in_a_loop_is_still_raised():
    @pl.jit
    def wrong(x: Floats):
        with pl.section_vector():
            value = 0
            for _ in pl.range(3):
                breakpoint()
                pl.printf("%d", value)
                value = x

    with pytest.raises(errors.InvalidVal, match="Inconsistent types"):
        wrong[1](ramp(4, 16))


def test_registers_and_masks_are_arrays(stops):
    @pl.vector_function
    def squares(tile):
        for part in pl.range(2):
            live = vf.update_mask(70 - 64 * part, dtype=pl.DT_FP32)
            value = vf.load_align(tile, part * 64)
            square = vf.mul(value, value, live)
            rest = tile + 120
            breakpoint()
            vf.store_align(tile, square, live, part * 64)

    @pl.jit
    def kernel(x: Floats):
        tile = pl.make_tile(vec(8, 16), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            order(MTE2, V)
            squares(tile)

    x = ramp(8, 16)
    assert_clean(kernel, x)
    second, flat = stops[1], x.ravel()
    assert second["part"] == 1 and second["live"].tolist() == [True] * 6 + [False] * 58
    np.testing.assert_array_equal(second["square"], [*flat[64:70] ** 2, *[0] * 58])
    np.testing.assert_array_equal(second["tile"], [*x[:4] ** 2, *x[4:]])
    np.testing.assert_array_equal(second["rest"], flat[120:])


def test_each_simt_thread_stops(stops):
    @pl.vector_function(mode="simt", max_threads=32)
    def visit(x):
        mine = pl.simt.linear_thread_idx()
        value = x[0, mine]
        breakpoint()
        x[1, mine] = value

    @pl.jit
    def kernel(x: pl.Tensor[[2, 16], pl.DT_FP32]):
        with pl.section_vector():
            visit[3](x)

    assert_clean(kernel, ramp(2, 16))
    assert [(names["mine"], names["value"]) for names in stops] == [(0, 1), (1, 2), (2, 3)]


def test_pythonbreakpoint_0_switches_it_off(stops, monkeypatch):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            breakpoint()
            x[0, 0] = 5.0

    monkeypatch.setenv("PYTHONBREAKPOINT", "0")
    x = zeros(1, 16)
    assert_clean(kernel, x)
    assert not stops and x[0, 0] == 5
