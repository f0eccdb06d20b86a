"""An op on loaded rows may wait for the store of its result, and write that straight to global memory."""

import numpy as np
import pytest
from helpers.plans import with_plan
from helpers.verdicts import assert_clean, found, ramp, vec, zeros

import jumar
import jumar.language as pl

pytestmark = pytest.mark.unaudited  # the audit switches it off

ROWS, COLUMNS = 8, 256
BEYOND_THE_CACHES = 17 << 20
Floats = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
Halves = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]


@pytest.fixture(params=[True, False], ids=["deferred", "at once"])
def defers(request, monkeypatch):
    with_plan(monkeypatch, defers=request.param)
    return request.param


def slot(number, dtype=pl.DT_FP32):
    kind = vec(ROWS, COLUMNS, dtype, valid_shape=[-1, -1])
    tile = pl.make_tile_group(type=kind, addrs=[number * 0x4000], mutex_ids=[number])[0]
    pl.set_validshape(tile, [ROWS, COLUMNS])
    return tile


def large(dtype, width, offset):
    """Zeros that start this many bytes into a line of the host's cache."""
    room = np.zeros(BEYOND_THE_CACHES + 64, np.uint8)
    line_bytes = width * np.dtype(dtype).itemsize
    start, size = (offset - room.ctypes.data) % 64, BEYOND_THE_CACHES // line_bytes * line_bytes
    return room[start : start + size].view(dtype).reshape(-1, width)


@pytest.mark.parametrize("waits", [True, False])
def test_the_op_really_waits_for_the_store(waits, monkeypatch):
    """The hook does what no program may: it changes an input in the middle of the launch."""

    @pl.jit
    def triple(x: Floats, out: Floats):
        with pl.section_vector():
            a, b = slot(0), slot(1)
            pl.load(a, x, [0, 0])
            pl.mul(b, a, 3.0)
            pl.system.bar_all()
            pl.printf("multiplied")
            pl.store(out, b, [0, 0])

    x, out = np.ones((ROWS, COLUMNS), np.float32), zeros(ROWS, COLUMNS)
    with_plan(monkeypatch, defers=waits, hook=lambda *_: x.fill(2))
    assert_clean(triple, x, out)
    assert (out == (6 if waits else 3)).all()


def test_a_result_outlives_its_source_tile_its_scalar_and_its_store(defers):
    @pl.jit
    def scale(x: Floats, out: Floats, factor: pl.DT_FP32):
        with pl.section_vector():
            a, b = slot(0), slot(1)
            for step in pl.range(3):
                pl.load(a, x, [step, 0])
                pl.mul(b, a, factor)
                factor = factor + 1.0
                pl.load(a, x, [4, 0])
                pl.store(out, b, [3 * step * ROWS, 0])
                pl.store(out, b, [(3 * step + 1) * ROWS, 0])
                pl.add(b, b, a)
                pl.store(out, b, [(3 * step + 2) * ROWS, 0])

    x, out = ramp(ROWS + 4, COLUMNS), zeros(9 * ROWS, COLUMNS)
    assert_clean(scale, x, out, 2.0)
    scaled = [x[step : step + ROWS] * (2 + step) for step in range(3)]
    np.testing.assert_array_equal(out, np.vstack([part for b in scaled for part in (b, b, b + x[4:])]))


def test_it_saturates_as_was_set_when_it_was_issued(defers):
    @pl.jit
    def square(x: Halves, out: Halves):
        with pl.section_vector():
            a, b, c = slot(0, pl.DT_FP16), slot(1, pl.DT_FP16), slot(2, pl.DT_FP16)
            pl.load(a, x, [0, 0])
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=True)
            pl.mul(b, a, a)
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=False)
            pl.mul(c, a, a)
            pl.store(out, b, [0, 0])
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=True)
            pl.store(out, c, [ROWS, 0])

    out = zeros(2 * ROWS, COLUMNS, dtype=np.float16)
    assert_clean(square, np.full((ROWS, COLUMNS), 300, np.float16), out)
    assert (out[:ROWS] == 65504).all() and np.isposinf(out[ROWS:]).all()


def test_a_store_of_part_of_a_result_and_an_atomic_store(defers):
    @pl.jit
    def negate(x: Floats, part: Floats, total: Floats):
        with pl.section_vector():
            a, b = slot(0), slot(1)
            pl.load(a, x, [0, 0])
            pl.neg(b, a)
            pl.store(total, b, [0, 0], atomic=pl.AtomicType.AtomicAdd)
            pl.abs(b, a)
            pl.set_validshape(b, [5, 128])
            pl.store(part, b, [0, 0])

    x, part, total = -ramp(ROWS, COLUMNS), zeros(ROWS, COLUMNS), np.ones((ROWS, COLUMNS), np.float32)
    assert_clean(negate, x, part, total)
    np.testing.assert_array_equal(part, np.pad(-x[:5, :128], [(0, 3), (0, 128)]))
    np.testing.assert_array_equal(total, 1 - x)


@pytest.mark.parametrize("offset", [0, 16, 4])
@pytest.mark.parametrize("width", [COLUMNS, COLUMNS + 16, COLUMNS + 3])
@pytest.mark.parametrize(
    "source, target", [("float32", "float16"), ("float16", "float32"), ("int32", "uint8"), ("int64", "int32")]
)
def test_a_cast_into_a_tensor_beyond_the_caches(source, target, width, offset):
    names = {"float32": "FP32", "float16": "FP16"}
    wide, narrow = (getattr(pl, f"DT_{names.get(name, name.upper())}") for name in (source, target))

    @pl.jit
    def convert(
        x: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], wide],
        out: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], narrow],
        columns: pl.DT_INT64,
    ):
        with pl.section_vector():
            a, b = slot(0, wide), slot(1, narrow)
            pl.set_validshape(a, [ROWS, columns])
            pl.set_validshape(b, [ROWS, columns])
            pl.load(a, x, [0, 0])
            pl.cast(b, a)
            pl.store(out, b, [1, 0])

    x, out = (ramp(ROWS, COLUMNS) % 251).astype(source), large(target, width, offset)
    for columns in COLUMNS - 24, COLUMNS:
        assert_clean(convert, x, out, columns)
        expected = np.pad(x[:, :columns], [(1, 1), (0, width - columns)])
        np.testing.assert_array_equal(out[: ROWS + 2], expected)


@pytest.mark.parametrize("zero_columns, is_stale", [(0, True), (8, True), (COLUMNS, False)])
def test_what_it_leaves_in_place_goes_stale_unless_all_is_zero(zero_columns, is_stale, defers):
    @pl.jit
    def with_a_tail(x: Floats, out: Floats):
        with pl.section_vector():
            a = slot(0)
            pl.load(a, x, [0, 0])
            pl.relu(a, a)
            pl.store(out, a, [0, 0])
            pl.set_validshape(a, [2, COLUMNS])
            pl.load(a, x, [0, 0])
            pl.set_validshape(a, [ROWS, COLUMNS])
            pl.store(out, a, [ROWS, 0])

    x, out = ramp(ROWS, COLUMNS), zeros(2 * ROWS, COLUMNS)
    x[:, :zero_columns] *= -1
    assert [each.kind for each in found(with_a_tail, x, out)] == ["uninitialized"] * is_stale
    np.testing.assert_array_equal(out, np.vstack([x.clip(0), x[:2], x[2:].clip(0)]))


def test_a_store_that_overtakes_the_op_gets_the_same_bytes_either_way(monkeypatch):
    @pl.jit(auto_mutex=False)
    def unsynchronised(x: Floats, out: Floats):
        with pl.section_vector():
            a, b = slot(0), slot(1)
            for step in pl.range(4):
                pl.load(a, x, [step, 0])
                pl.system.bar_all()
                pl.add(b, a, 1.0)
                pl.store(out, b, [step * ROWS, 0])
                pl.system.bar_all()

    outcomes = set()
    for seed in range(6):
        results = []
        for waits in True, False:
            with_plan(monkeypatch, defers=waits)
            out = zeros(4 * ROWS, COLUMNS)
            with jumar.options(schedule_seed=seed):
                findings = found(unsynchronised, ramp(ROWS + 4, COLUMNS), out)
            assert "race" in {each.kind for each in findings}
            results.append((out.tobytes(), tuple(map(str, findings))))
        assert results[0] == results[1], seed
        outcomes.add(results[0])
    assert len(outcomes) > 1


@pytest.mark.parametrize("factor", [2.0, 0.0])
def test_a_result_under_a_load_of_few_or_no_rows_is_judged_the_same(factor, monkeypatch):
    @pl.jit
    def with_a_tail(x: Floats, out: Floats, factor: pl.DT_FP32, rows: pl.DT_INT64):
        with pl.section_vector():
            a, b = slot(0), slot(1)
            pl.load(a, x, [0, 0])
            pl.mul(b, a, factor)
            pl.store(out, b, [0, 0])
            pl.set_validshape(b, [rows, COLUMNS])
            pl.load(b, x, [0, 0])
            pl.set_validshape(b, [ROWS, COLUMNS])
            pl.store(out, b, [ROWS, 0])

    x = ramp(ROWS, COLUMNS)
    for rows in 0, 3:
        verdicts = []
        for waits in True, False:
            with_plan(monkeypatch, defers=waits)
            out = zeros(2 * ROWS, COLUMNS)
            verdicts.append([str(each) for each in found(with_a_tail, x, out, factor, rows)])
            np.testing.assert_array_equal(out, np.vstack([x * factor, x[:rows], x[rows:] * factor]))
        assert verdicts[0] == verdicts[1], rows
