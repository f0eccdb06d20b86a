import numpy as np
import pytest
from tile_runner import AREA, BF16, F16, F32, VALID, Given, check, partly, random, run, run_reporting

from jumar.base.errors import InvalidType
from jumar.ops import older

ROWS, COLUMNS = VALID
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "maximum": np.max, "minimum": np.min}
OLDER = "  # jumar: ignore[portability]"
BROADCASTS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "expdif": lambda a, b: np.exp(a - b),
}


def line(dtype, dim, seed=1, **limits):
    """A tile with one element for each row or column of the others, and the part of it that is used."""
    return random(dtype, (1, 160) if dim else (32, 1), seed=seed, **limits), np.s_[
        :1, :COLUMNS
    ] if dim else np.s_[:ROWS]


@pytest.mark.parametrize(
    ("name", "dtype", "dim"),
    [
        *((name, F32, dim) for name in REDUCTIONS for dim in (0, 1)),
        *(("sum", dtype, 0) for dtype in (F16, np.int16, np.uint64)),
        *(("sum", dtype, 1) for dtype in (BF16, np.int8)),
        *(("maximum", dtype, 0) for dtype in (F16, np.int8)),
        ("minimum", np.uint32, 0),
        ("minimum", np.int64, 1),
        ("prod", np.int32, 0),
    ],
)
def test_reduction(name, dtype, dim):
    floating = np.dtype(dtype).kind not in "iu"
    a = random(dtype, low=0.9, high=1.1) if floating else random(dtype) | 1
    out, area = line(dtype, dim)
    expected = REDUCTIONS[name](a[AREA].astype(np.float64 if floating else dtype), 1 - dim, keepdims=True)
    tolerance = {F32: 3e-6, F16: 2e-3, BF16: 2e-2}.get(dtype, 0) if name in ("sum", "prod") else 0
    check(
        f"pl.{name}(out, a, a, dim={dim}){OLDER}", expected.astype(dtype), out, area, tolerance, a=partly(a)
    )


def test_sums_are_taken_in_the_order_of_the_chip():
    a = random(F32)
    tree = np.pad(a[:6, :COLUMNS], [(0, 0), (0, 192 - COLUMNS)]).reshape(6, 3, 64)
    while tree.shape[2] > 1:
        tree = tree[..., 0::2] + tree[..., 1::2]
    rows, columns = random(F32, (8, 1)), random(F32, (1, 160))
    run(
        "pl.sum(rows, a, a); pl.sum(columns, a, a, dim=1)",
        rows=rows,
        columns=columns,
        a=Given(a, (6, COLUMNS)),
    )
    assert np.array_equal(rows[:6], tree[:, 0] + tree[:, 1] + tree[:, 2])
    assert np.array_equal(columns[0, :COLUMNS], (a[0] + (a[1] + a[2]) + (a[3] + a[4]) + a[5])[:COLUMNS])


def test_a_row_maximum_keeps_nan_and_may_fill_the_first_column_of_a_wide_tile():
    a, out = random(F32, high=-1), random(F32, (8, 8))
    a[1, 100] = a[2, COLUMNS] = np.nan
    expected = out.copy()
    expected[:ROWS, 0] = a[AREA].max(1)
    run("pl.maximum(out, a, a, dim=0)", out=out, a=partly(a))
    assert np.array_equal(out, expected, equal_nan=True)


def test_a_result_with_too_few_rows_is_reported():
    (found,) = run_reporting("pl.sum(out, a, a)", out=random(F32, (8, 1)), a=random(F32, (9, 8)))
    assert (found.kind, found.severity) == ("out-of-bounds", "error")


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize(("dtype", "dim"), [(F32, 0), (F16, 0), (BF16, 1), (np.uint8, 1)])
def test_the_first_extreme_is_found(name, dtype, dim):
    a = random(np.uint8, low=0, high=9).astype(dtype)
    if dtype is F32:
        a[2, [30, 40]] = np.nan
    out, area = line(np.int32, dim)
    expected = getattr(np, name)(a[AREA].astype(F32), 1 - dim, keepdims=True)
    check(f"pl.{name}(out, a{', a' * dim}, dim={dim}){OLDER}", expected, out, area, a=partly(a))


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, F32) for name in BROADCASTS), ("sub", F16), ("mul", BF16), ("max", np.int8), ("add", np.int64)],
)
def test_broadcast(name, dtype, dim):
    a, (vector, area) = random(dtype, low=-9, high=9), line(dtype, dim, low=1, high=9)
    expected = BROADCASTS[name](a[AREA], vector[area])
    code, tolerance = f"pl.expand_{name}(out, a, vector, dim={dim})", 3e-7 * (name == "expdif")
    check(code, expected, partly(random(dtype)), tolerance=tolerance, a=a, vector=vector)


def test_a_row_major_operand_repeats_its_block_along_each_row():
    a, blocks = random(F16), random(F16, (8, 16), seed=1)
    check(
        "pl.expand_add(out, a, blocks)",
        (a + np.tile(blocks, 10))[AREA],
        partly(random(F16)),
        a=a,
        blocks=blocks,
    )


def test_a_broadcast_operand_has_the_results_dtype():
    with pytest.raises(InvalidType, match="DT_FP16"):
        run("pl.expand_add(a, a, column)", a=random(F32), column=random(F16, (16, 1)))


@pytest.mark.parametrize("old", sorted(older.NAMES.keys() - older.SPELLINGS.keys()))
def test_every_old_name_has_its_own_axis_and_meaning(old):
    dim, name = int(old.startswith("col")), old.rpartition("_")[2]
    a, (vector, area) = random(F32, low=0.9, high=1.1), line(F32, dim, low=1, high=2)
    if "expand" in old:
        code, expected = f"pl.{old}(out, a, vector)", BROADCASTS[name](a[AREA], vector[area])
        check(code, expected, partly(random(F32)), tolerance=3e-7, a=a, vector=vector)
    else:
        expected = getattr(np, name)(a[AREA], 1 - dim, keepdims=True)
        check(f"pl.{old}(out, a, a)", expected, vector, area, 3e-6, a=partly(a))
