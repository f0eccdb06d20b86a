"""The machine's own copies between UB and global memory change nothing, whenever it makes them."""

import numpy as np
import pytest
from helpers.plans import with_plan
from helpers.verdicts import found, ramp, zeros

import jumar
import jumar.language as pl
from jumar.language import Vf as vf

pytestmark = pytest.mark.unaudited  # the audit switches them off

ROWS, COLUMNS, SCRIPTS = 12, 96, 150
SIZE = ROWS * COLUMNS * 4
LOAD_A, LOAD_B, LOAD_WIDE, LOAD_DENSE, LOAD_WRITTEN, ADD, SUBTRACT_INTO_B, SCALE_INTO_C, BY_ROW = range(9)
BY_COLUMN, NARROW, SLICED, SUM, REGISTERS, SET, CLEAR, STORE_A, STORE_B, STORE_C, STORE_BACK = range(9, 20)
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def tiles(addresses, rows=ROWS, columns=COLUMNS, dtype=pl.DT_FP32, layout=None):
    kind = pl.TileType(shape=[rows, columns], dtype=dtype, valid_shape=[-1, -1], layout=layout)
    return pl.make_tile_group(type=kind, addrs=addresses, mutex_ids=[0, 1])


def shaped(group, slot, rows, columns):
    tile = group[slot]
    pl.set_validshape(tile, [rows, columns])
    return tile


@pl.vector_function
def double_a_row(target, source, row):
    on = vf.create_mask(dtype=pl.DT_FP32)
    x = vf.load_align(source, [row, 0])
    x = vf.add(x, x, on)
    vf.store_align(target, x, on, [row, 0])


@pl.jit(auto_mutex=False)
def interpret(
    script: pl.Tensor[[pl.DYNAMIC, 7], pl.DT_INT32], x: Matrix, dense: Matrix, out: Matrix, other: Matrix
):
    # The second slots lie across other tiles.
    a_tiles, b_tiles = tiles([0, SIZE + 384]), tiles([SIZE, 32])
    c_tiles, wide = tiles([3 * SIZE, SIZE // 2]), tiles([4 * SIZE, 0], ROWS, 2 * COLUMNS)
    halves = tiles([6 * SIZE, 0], ROWS, COLUMNS, pl.DT_FP16)
    downs, alongs = tiles([7 * SIZE, 64], 16, 1, pl.DT_FP32, pl.DN), tiles([SIZE, 768], 1)
    with pl.section_vector():
        for line in pl.range(script.shape[0]):
            op, slot, rows, columns = script[line, 0], script[line, 1] % 2, script[line, 2], script[line, 3]
            origin, place = [script[line, 4], script[line, 5]], [line * ROWS, 0]
            a, b = shaped(a_tiles, script[line, 1] // 2, rows, columns), shaped(b_tiles, 0, rows, columns)
            c = shaped(c_tiles, slot, rows, columns)
            if op == LOAD_A:
                pl.load(a, x, origin)
            elif op == LOAD_B:
                pl.load(shaped(b_tiles, slot, rows, columns), x, origin)
            elif op == LOAD_WIDE:
                pl.load(shaped(wide, slot, ROWS, 2 * COLUMNS), x, origin)
            elif op == LOAD_DENSE:
                pl.load(a, dense, [origin[0], 0])
            elif op == LOAD_WRITTEN:
                pl.load(a, other, [0, 0])
            elif op == ADD:
                pl.add(a, a, b)
            elif op == SUBTRACT_INTO_B:
                pl.sub(b, a, b)
            elif op == SCALE_INTO_C:
                pl.mul(c, a, 3.0)
            elif op == BY_ROW:
                pl.expand_add(a, a, shaped(downs, slot, rows, 1))
            elif op == BY_COLUMN:
                pl.expand_mul(a, a, shaped(alongs, slot, 1, columns), dim=1)
            elif op == NARROW:
                pl.cast(shaped(halves, slot, rows, columns), a)
                pl.cast(c, halves[slot])
            elif op == SLICED:
                pl.abs(shaped(c_tiles, 0, 8, 64), wide[slot][2:10, 32:96])
            elif op == SUM:
                pl.sum(shaped(downs, slot, rows, 1), a, c)
            elif op == REGISTERS:
                double_a_row(b, a, rows - 1)
            elif op == SET:
                pl.setval(a, columns, 5.0)
            elif op == CLEAR:
                pl.expands(a, 0.0)
            elif op == STORE_A:
                pl.store(out, a, place)
            elif op == STORE_B:
                pl.store(out, b, place)
            elif op == STORE_C:
                pl.store(out, c, place)
            else:
                pl.store(other, a, [0, 0])
            if script[line, 6] != 0:
                pl.system.bar_all()


def random_script(random):
    """Loads, a few ops and stores, with some ragged shapes, overlapping slots and missing barriers."""
    overlapping, ragged, racing = random.choice([0, 0, 0.2, 0.6], 3)
    ops = [LOAD_WIDE, LOAD_A, LOAD_B, SUM]
    for _ in range(5):
        ops += [random.choice([LOAD_A, LOAD_A, LOAD_DENSE, LOAD_WRITTEN]), LOAD_B]
        ops += [*random.integers(STORE_BACK + 1, size=random.integers(4)), STORE_A, STORE_B, STORE_C]
    lines, shape = [], (ROWS, COLUMNS)
    for op in ops:
        if random.random() < ragged / 2:
            shape = (
                random.choice([1, 7, 12, 12]),
                random.choice([64, 70, 88, 96, 104]),
            )  # the last is too wide
        origin = (
            random.choice([0, 0, 1, 8, 20, 20, 20, 29]),
            random.choice([0, 3, 8]),
        )  # 29 runs out of bounds
        lines.append(
            [
                op,
                random.integers(4) * (random.random() < overlapping),
                *shape,
                *origin,
                random.random() >= racing,
            ]
        )
    return np.array(lines, np.int32)


def test_random_scripts_give_the_same_bytes_and_findings(monkeypatch):
    numbers = 0
    for seed in range(SCRIPTS):
        random = np.random.default_rng(seed)
        script, inputs = random_script(random), random.integers(-9, 9, (40, 288)).astype(np.float32)
        results = []
        for defers in True, False:
            with_plan(monkeypatch, defers=defers, habits=defers)
            x, out = inputs.copy(), zeros(len(script) * ROWS, COLUMNS)
            other = x.reshape(-1, COLUMNS) if seed % 7 == 0 else ramp(ROWS, COLUMNS)
            with jumar.options(
                schedule_seed=seed if seed % 2 else None, check="error" if seed % 5 else "off"
            ):
                findings = found(interpret, script, x, inputs.reshape(-1, COLUMNS), out, other)
            results.append((out.tobytes(), other.tobytes(), [str(each) for each in findings]))
        assert results[0] == results[1], seed
        numbers += (np.isfinite(out) & (out != 0)).reshape(len(script), -1).any(axis=1).sum()
    assert numbers > 10 * SCRIPTS  # so not only poison was compared


@pytest.mark.parametrize("defers", [True, False])
def test_an_op_really_reads_the_source(defers, monkeypatch):
    """The hook does what no program may: it changes an input in the middle of the launch."""

    @pl.jit
    def twice(x: Matrix, out: Matrix):
        tile = shaped(tiles([0, SIZE]), 0, ROWS, COLUMNS)
        with pl.section_vector():
            pl.load(tile, x, [0, 8])
            pl.system.bar_all()
            pl.printf("loaded")
            pl.add(tile, tile, tile)
            pl.store(out, tile, [0, 0])

    x, out = np.ones((ROWS, 200), np.float32), zeros(ROWS, COLUMNS)
    with_plan(monkeypatch, defers=defers, hook=lambda *_: x.fill(2))
    assert not found(twice, x, out)
    assert (out == (4 if defers else 2)).all()


@pl.jit
def negate_a_window(x: Matrix, out: Matrix, rows: pl.DT_INT64, columns: pl.DT_INT64, left: pl.DT_INT64):
    group = tiles([0, 0x10000], 20, 512)
    with pl.section_vector():
        tile = shaped(group, 0, rows, columns)
        pl.load(tile, x, [1, left])
        pl.neg(tile, tile)
        pl.store(out, tile, [2, left])


@pytest.mark.parametrize("width", [512, 517])
@pytest.mark.parametrize("height", [30, 8400], ids=["small", "beyond the caches"])
def test_rows_of_any_length_and_alignment(height, width):
    x, out = ramp(30, width), zeros(height, width)
    for rows, columns, left in (20, 512, 0), (19, 100, 3), (20, 64, 16), (9, 65, 1), (20, 30, 5), (1, 512, 0):
        expected = zeros(30, width)
        expected[2 : 2 + rows, left : left + columns] = -x[1 : 1 + rows, left : left + columns]
        out[:30] = 0
        assert not found(negate_a_window, x, out, rows, columns, left)
        np.testing.assert_array_equal(out[:30], expected)
    assert not out[30:].any()
