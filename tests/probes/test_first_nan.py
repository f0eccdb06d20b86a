"""--first-nan."""

import math

import numpy as np
import pytest
from helpers.verdicts import FIX, MTE1, MTE2, MTE3, M, V, found, order, vec, zeros

import jumar
import jumar.language as pl
from jumar.language import Vf as vf

Floats = pl.Tensor[[4, 64], pl.DT_FP32]
NOTHING = "made a NaN or infinity from finite inputs"


@pytest.fixture
def search(capsys):
    """Gives what a launch prints, once it has shown that the search changes no result."""

    def run(kernel, *arguments):
        plain = [np.copy(each) for each in arguments]
        found(kernel, *plain)
        with jumar.options(first_nan=True):
            found(kernel, *arguments)
        for first, second in zip(plain, arguments, strict=True):
            assert first.tobytes() == np.asarray(second).tobytes()
        return capsys.readouterr().err

    return run


def ones(**changes):
    """With an element for each keyword such as at_2_5."""
    x = np.ones((4, 64), np.float32)
    for place, value in changes.items():
        x[tuple(map(int, place.split("_")[1:]))] = value
    return x


def on_tiles(work):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        a, b = pl.make_tile(vec(4, 64), addr=0), pl.make_tile(vec(4, 64), addr=0x1000)
        with pl.section_vector():
            pl.load(a, x, [0, 0])
            order(MTE2, V)
            work(a, b)
            order(V, MTE3)
            pl.store(out, a, [0, 0])

    return kernel


def test_it_names_the_op_that_overflows_and_not_those_that_pass_it_on(search):
    def work(a, b):
        for step in pl.range(3):  # noqa: B007
            pl.exp(a, a)
            pl.add(b, a, a)

    text = search(on_tiles(work), ones(at_2_5=2), zeros(4, 64))
    heading, line, call, result, source = text.splitlines()
    assert heading == "jumar: first NaN or infinity from finite inputs: exp in kernel on AIV0 (step=2)"
    assert line.endswith(": pl.exp(a, a)") and call.endswith("work(a, b)")
    assert result == "  gives a[2, 5] = inf"
    assert source.startswith("  from  a[2, 5] = ")
    assert float(source.split()[-1]) == pytest.approx(math.exp(math.exp(2)))


def test_fills_poison_and_bad_arguments_are_not_origins(search):
    def work(a, b):
        pl.mul(b, b, a)
        pl.expands(b, -math.inf)
        pl.add(b, b, a)
        pl.adds(a, a, -math.inf)

    assert NOTHING in search(on_tiles(work), ones(at_0_0=np.nan), zeros(4, 64))


def test_an_origin_is_found_beside_elements_that_were_bad_already(search):
    text = search(
        on_tiles(lambda a, b: pl.log(b, a)), ones(at_0_0=np.nan, at_0_1=np.inf, at_3_7=-2), zeros(4, 64)
    )
    assert "gives b[3, 7] = nan\n  from  a[3, 7] = -2.0" in text


def test_a_masked_row_less_its_maximum_is_told_apart(search):
    def work(a, b):
        peaks = pl.make_tile(vec(8, 1, valid_shape=[4, 1]), addr=0x2000)
        pl.maximum(peaks, a, b, dim=0)
        pl.expand_sub(a, a, peaks)
        pl.div(a, a, a)

    x = ones(at_0_3=-np.inf)
    x[1] = -np.inf
    first, second = search(on_tiles(work), x, zeros(4, 64)).split("jumar: ")[1:]
    assert first.startswith("first NaN from infinities: expand_sub")
    assert "gives a[1, 0] = nan\n  from  a[1, 0] = -inf\n  from  peaks[1, 0] = -inf" in first
    assert second.startswith("first NaN or infinity from finite inputs: div") and "a[0, 0] = 0.0" in second


@pytest.mark.parametrize(
    ("dim", "shape", "valid", "expected"),
    [(0, (8, 1), [4, 1], "sums[2, 0] = inf\n  from  a[2, :] = 64 values from 1.0 to 3e+38"),
     (1, (1, 64), [1, 64], "sums[0, 9] = inf\n  from  a[:, 9] = 1.0, 1.0, 3e+38, 3e+38")],
)  # fmt: skip
def test_a_sum_depends_on_its_row_or_column(search, dim, shape, valid, expected):
    def work(a, b):
        sums = pl.make_tile(vec(*shape, valid_shape=valid), addr=0x2000)
        pl.sum(sums, a, b, dim=dim)

    assert expected in search(
        on_tiles(work), ones(at_0_0=np.inf, at_2_8=3e38, at_2_9=3e38, at_3_9=3e38), zeros(4, 64)
    )


def test_a_narrowing_cast_and_a_scalar_operand(search):
    def work(a, b):
        halves = pl.make_tile(vec(4, 64, pl.DT_FP16), addr=0x2000)
        pl.cast(halves, a)
        pl.muls(b, a, 1e35)

    text = search(on_tiles(work), ones(at_1_63=70000), zeros(4, 64))
    assert "gives halves[1, 63] = inf\n  from  a[1, 63] = 70000.0" in text
    assert "another NaN or infinity from finite inputs: muls" in text and "the scalar = 1e+35" in text


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (1, NOTHING),
        (1e3, f"gives [17, 18] of the window in out = inf\n  from  total[17, 18] = {np.float32(2000046)!s}"),
        (
            1e20,
            "total[17, 18] = inf\n  from  left[17, :] = 24 values from 1.0 to 1e+20\n  from  right[:, 18]",
        ),
    ],
)
def test_products_and_their_conversion(search, size, expected):
    def tile(memory, address, rows, columns):
        kind = pl.TileType(
            shape=[32, 32], dtype=pl.DT_FP32, target_memory=memory, valid_shape=[rows, columns]
        )
        return pl.make_tile(kind, addr=address)

    Square = pl.Tensor[[32, 32], pl.DT_FP32]

    @pl.jit
    def product(a: Square, b: Square, out: pl.Tensor[[32, 32], pl.DT_FP16]):
        a1, b1 = tile(pl.MemorySpace.Mat, 0, 20, 24), tile(pl.MemorySpace.Mat, 0x1000, 24, 19)
        left, right = tile(pl.MemorySpace.Left, 0, 20, 24), tile(pl.MemorySpace.Right, 0, 24, 19)
        total = tile(pl.MemorySpace.Acc, 0, 20, 19)
        with pl.section_cube():
            pl.load(a1, a, [0, 0])
            pl.load(b1, b, [0, 0])
            order(MTE2, MTE1)
            pl.move(left, a1)
            pl.move(right, b1)
            order(MTE1, M)
            pl.matmul(total, left, right)
            pl.system.bar_m()
            pl.matmul_acc(total, total, left, right)
            order(M, FIX)
            pl.store(out, total, [0, 0])

    a, b = np.ones((2, 32, 32), np.float32)
    a[17, 3], b[3, 18], a[0, 0], b[0, 1] = size, size, np.nan, np.inf
    assert expected in search(product, a, b, zeros(32, 32, dtype=np.float16))


def test_an_atomic_store_that_overflows(search):
    @pl.jit
    def adds(x: Floats, out: Floats):
        tile = pl.make_tile(vec(4, 64), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            order(MTE2, MTE3)
            pl.store(out, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)

    text = search(adds, ones(at_3_1=3e38), ones(at_3_1=2e38))
    assert "tile[3, 1] = 3e+38\n  from  out[3, 1] = 2e+38" in text


@pl.vector_function
def normalise(a, b):
    everything = vf.create_mask(dtype=pl.DT_FP32)
    live = vf.update_mask(60, dtype=pl.DT_FP32)
    floor = vf.full(-math.inf, dtype=pl.DT_FP32)
    unwritten = vf.load_align(b, 0)
    unwritten = vf.add(unwritten, floor, everything)
    for row in pl.range(4):
        x = vf.load_align(a, [row, 0])
        masked = vf.select(x, floor, live)
        weights = vf.exp(masked, everything)
        total = vf.reduce_sum(x, live)
        total = vf.full(total, everything)
        y = vf.div(weights, total, live)
        narrow = vf.astype(y, everything, dtype=pl.DT_FP16, saturate=pl.SaturateMode.OFF)  # noqa: F841
        vf.store_align(a, y, everything, [row, 0])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"at_1_61": 1000}, [NOTHING]),
        ({"at_2_9": 100}, ["vf.exp in kernel on AIV0 (row=2)", ": weights = vf.exp(", "masked[9] = 100.0"]),
        ({"at_1_0": -59}, ["vf.div", "(row=1)", "y[0] = inf", "total[0] = 0.0"]),
        (
            {"at_0_1": -3e38, "at_0_2": -3e38, "at_0_63": np.nan},
            ["vf.reduce_sum", "total[0] = -inf", "x[0:64]"],
        ),
        ({"at_3_5": 20}, ["vf.astype", "narrow[10] = inf\n  from  y[5] = "]),
    ],
)
def test_a_vector_function_names_its_own_line_and_lane(search, changes, expected):
    text = search(NORMALISE, ones(**changes), zeros(4, 64))
    assert text.count("jumar: ") == 1 and all(words in text for words in expected), text


NORMALISE = on_tiles(normalise)


def test_an_accumulator_that_was_never_written_is_not_an_input(search):
    @pl.vector_function
    def unseeded(a, b):
        everything = vf.create_mask(dtype=pl.DT_FP32)
        x = vf.load_align(a, 0)
        total = vf.mul_add_dst(x, x, everything)
        vf.store_align(a, total, everything, 0)

    assert NOTHING in search(on_tiles(unseeded), ones(), zeros(4, 64))


def test_scalar_arithmetic(search):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            for i in pl.range(4):
                x[i, 1] = 2.0 / (x[i, 0] + 1.0)

    text = search(kernel, ones(at_0_0=np.nan, at_2_0=-1))
    assert (
        "/ in kernel on AIV0 (i=2)" in text and "the result = inf" in text and "x[i, 0] + 1.0 = 0.0" in text
    )


def test_simt_math(search):
    @pl.vector_function(mode="simt", max_threads=64)
    def roots(x):
        mine = pl.simt.linear_thread_idx()
        x[2, mine] = pl.simt.warp_shfl(x[0, mine], 2)
        root = pl.simt.sqrt(x[0, mine])
        x[1, mine] = root

    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            roots[64](x)

    text = search(kernel, ones(at_0_2=np.nan, at_0_40=-4))
    assert (
        "simt.sqrt in kernel on AIV0 (thread=40)" in text and "root = nan\n  from  x[0, mine] = -4.0" in text
    )
