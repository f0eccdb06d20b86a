import numpy as np
import pytest
from tile_runner import AREA, BF16, F16, F32, SHAPE, VALID, Given, check, partly, random, run, run_reporting

import jumar.language as pl
from jumar.base.errors import InvalidArgument, InvalidOperation, InvalidShape

ROWS, COLUMNS = VALID


@pytest.mark.parametrize(
    ("dtype", "value"), [(F32, -np.inf), (F16, 0.1), (BF16, 3), (np.int8, -128), (np.uint64, 2**64 - 1)]
)
def test_expands(dtype, value):
    text = "float('-inf')" if value == -np.inf else value
    check(f"pl.expands(out, {text})", np.array(value, dtype), partly(random(dtype)))


def test_a_scalar_too_large_for_fp16_is_infinite():
    check("pl.expands(out, -1e9)  # jumar: ignore[portability]", -np.inf, partly(random(F16)))


@pytest.mark.parametrize("dtype", [np.int16, np.uint32])
def test_fill_index(dtype):
    check(
        "pl.fill_index(out, seven)", np.arange(7, 52), Given(random(dtype, (1, 64)), (1, 45)), np.s_[0, :45]
    )


@pytest.mark.parametrize(
    ("dtype", "pad", "value"),
    [(F32, "min", -np.inf), (F16, "max", np.inf), (np.int8, "min", -128), (BF16, "zero", 0)],
)
@pytest.mark.parametrize(("mode", "shape"), [("NORMAL", SHAPE), ("EXPAND", (10, 192))])
def test_fillpad(dtype, pad, value, mode, shape):
    a, expected = random(dtype), np.full(shape, value, dtype)
    expected[AREA] = a[AREA]
    out = Given(random(dtype, shape, seed=1), (7, 150), f"pad=pl.TilePad.{pad}")
    check(f"pl.fillpad(out, a, mode=pl.FillPadMode.{mode})", expected[:7], out, np.s_[:7], a=partly(a))


def test_fillpad_zeroes_whole_bytes_of_nibbles():
    a, out = (
        random(np.uint8, (8, 32)),
        Given(random(np.uint8, (8, 32)), None, "pad=pl.TilePad.zero", pl.DT_FP4E2M1),
    )
    expected = np.pad(a[:5, :20], [(0, 3), (0, 12)])
    check("pl.fillpad(out, a)", expected, out, np.s_[:], a=Given(a, (5, 40), dtype=pl.DT_FP4E2M1))


def test_fillpad_in_place_needs_one_address():
    a = random(F32)
    expected = np.pad(a[AREA], [(0, 3), (0, 13)])
    padded = (
        "pl.TileType(shape=[8, 160], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec, pad=pl.TilePad.zero)"
    )
    code = f"whole = pl.make_tile({padded}, addr={{}}); pl.fillpad(whole, a, mode=pl.FillPadMode.INPLACE)"
    run(code.format(0), a=partly(a))
    assert np.array_equal(a, expected)
    (found,) = run_reporting(code.format(0x8000), a=partly(a))
    assert found.kind == "misuse"


def test_fillpad_needs_a_pad_value_and_a_fitting_shape():
    with pytest.raises(InvalidArgument, match="TilePad.null"):
        run("pl.fillpad(out, a)", out=random(F32), a=random(F32))
    with pytest.raises(InvalidShape, match="EXPAND"):
        run(
            "pl.fillpad(out, a)",
            out=Given(random(F32, (9, 160)), options="pad=pl.TilePad.zero"),
            a=random(F32),
        )


def test_l1_tiles_are_filled_and_padded():
    def square(space, dtype=pl.DT_FP16):
        return pl.TileType(shape=[32, 32], dtype=dtype, target_memory=space, valid_shape=[-1, -1])

    @pl.jit()
    def kernel(out: pl.Tensor[[32, 32], pl.DT_FP32]):
        with pl.section_cube():
            a = pl.make_tile(square(pl.MemorySpace.Mat), addr=0)
            b = pl.make_tile(square(pl.MemorySpace.Mat), addr=0x800)
            left = pl.make_tile(square(pl.MemorySpace.Left), addr=0)
            right = pl.make_tile(square(pl.MemorySpace.Right), addr=0)
            total = pl.make_tile(square(pl.MemorySpace.Acc, pl.DT_FP32), addr=0)
            pl.expands(a, 1.5)
            pl.expands(b, 2)
            pl.system.bar_all()
            pl.set_validshape(a, [5, 16])
            pl.fillpad(a, a)
            pl.set_validshape(a, [32, 32])
            pl.system.bar_all()
            pl.move(left, a)
            pl.move(right, b)
            pl.system.bar_all()
            pl.matmul(total, left, right)
            pl.system.bar_all()
            pl.store(out, total, [0, 0])

    out = np.ones((32, 32), F32)
    kernel[1](out)
    assert (out[:5] == 1.5 * 2 * 16).all() and (out[5:] == 0).all()


@pytest.mark.parametrize("dtype", [F32, F16, np.int8])
def test_transpose(dtype):
    a = random(dtype, (32, 64))
    out = random(dtype, (64, 32), seed=1)
    check("pl.transpose(out, a)", a[:21, :43].T, out, np.s_[:43, :21], a=Given(a, (21, 43)))


def test_transpose_is_not_in_place():
    with pytest.raises(InvalidOperation, match="in place"):
        run("pl.transpose(a, a)", a=random(F32, (8, 8)))


@pytest.mark.parametrize(
    ("pattern", "columns"),
    list(enumerate([np.s_[0::2], np.s_[1::2], *(np.s_[n::4] for n in range(4)), np.s_[:]], 1)),
)
def test_gathermask_packs_the_chosen_columns(pattern, columns):
    dtype = [np.uint8, F16, F32, np.int64][pattern % 4]
    a = random(dtype)
    expected = a[AREA][:, columns].ravel()
    code = f"pl.gathermask(out, a, pattern_mode={pattern})"
    check(code, expected, random(dtype, (1, 768), seed=1), np.s_[0, : expected.size], a=partly(a))


@pytest.mark.parametrize(
    ("dtype", "index_type"),
    [(F32, np.int32), (F16, np.uint32), (BF16, np.int16), (np.int8, np.uint16), (np.int64, np.int32)],
)
def test_gather(dtype, index_type):
    a, indices = random(dtype), random(index_type, low=0, high=1280)
    check(
        "pl.gather(out, a, indices)",
        a.ravel()[indices][AREA],
        partly(random(dtype, seed=1)),
        a=a,
        indices=indices,
    )


def test_gatherb():
    a, offsets = random(F16), random(np.uint32, (8, 16), 0, 80) * 32
    expected = a.reshape(80, 16)[offsets // 32].reshape(8, -1)
    check("pl.gatherb(out, a, offsets)", expected[AREA], partly(random(F16, seed=1)), a=a, offsets=offsets)


@pytest.mark.parametrize(("dtype", "index_type"), [(F32, np.uint32), (F16, np.int16), (np.uint8, np.uint16)])
def test_scatter_zeroes_what_it_does_not_write(dtype, index_type):
    a, indices = random(dtype), np.random.default_rng(0).permutation(1280).astype(index_type).reshape(SHAPE)
    expected = np.zeros(SHAPE, dtype)
    expected.ravel()[indices[AREA]] = a[AREA]
    check(
        "pl.scatter(out, a, indices)", expected, random(dtype, seed=1), np.s_[:], a=a, indices=partly(indices)
    )


def test_scattered_values_that_collide():
    a, indices = random(F32), np.arange(1280, dtype=np.int32).reshape(SHAPE)
    indices[3, 2] = 7
    [finding] = run_reporting("pl.scatter(out, a, indices)", out=random(F32), a=a, indices=indices)
    assert (finding.kind, finding.severity) == (
        "misuse",
        "warning",
    ) and "element 7 of `out`" in finding.message
    a[3, 2] = a[0, 7]
    assert not run_reporting("pl.scatter(out, a, indices)", out=random(F32), a=a, indices=indices)


@pytest.mark.parametrize("name", ["gather", "gatherb", "scatter"])
@pytest.mark.parametrize("index", [5120, -1, 2**31 - 1])
def test_an_index_outside_the_tile_is_reported(name, index):
    indices = np.zeros(SHAPE, np.int32)
    indices[3, 2] = index
    found = run_reporting(f"pl.{name}(out, a, indices)", out=random(F32), a=random(F32), indices=indices)
    (error,) = [finding for finding in found if finding.severity == "error"]
    assert error.kind == "out-of-bounds"
    assert f"[3, 2]` is {index}," in error.message


@pytest.mark.parametrize(("dtype", "mode"), [(np.int16, 4), (np.uint8, 0), (F16, 4), (F32, 0), (np.int32, 4)])
def test_gather_lists_the_positions_that_match(dtype, mode):
    a, limits = random(dtype, (2, 128), 0, 9), np.resize(np.array([5, 3], np.uint16), (1, 16))
    out, counts = np.zeros((2, 128), np.uint32), np.zeros((1, 8), np.uint32)
    run(
        f"pl.gather(out, a, limits, counts, a, cmp_mode={mode}, offset=16)",
        out=out,
        a=a,
        limits=limits,
        counts=counts,
    )
    values = np.rint(a) if dtype is F32 else a
    for row in range(2):
        (found,) = np.nonzero(values[row] > limits[0, row] if mode else values[row] == limits[0, row])
        assert counts[0, row] == 4 * len(found) > 0
        assert out[row].tolist() == [*(found + 16 + 128 * row), *[0] * (128 - len(found))]


def test_more_matches_than_room_are_reported():
    tiles = {name: np.zeros((1, 16), np.uint32) for name in ("out", "limits", "counts")}
    (found,) = run_reporting(
        "pl.gather(out, a, limits, counts, a, cmp_mode=0)", a=np.zeros((1, 32), np.int32), **tiles
    )
    assert found.kind == "out-of-bounds" and "32 matches" in found.message
