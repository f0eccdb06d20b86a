"""Deferred copies and kept operands change nothing. Random scripts drive a kernel, with them on and off."""

import numpy as np
import pytest
from helpers.plans import with_plan
from helpers.verdicts import found

import jumar
import jumar.language as pl

pytestmark = pytest.mark.unaudited  # the audit switches them off

SIDE, SCRIPTS = 64, 30
LOAD_A, LOAD_B, LOAD_TRANSPOSED, LOAD_SMALL, MOVE_A, MOVE_B, MOVE_TRANSPOSED, MOVE_PART = range(8)
MOVE_SMALL, MOVE_ACROSS, MULTIPLY, MULTIPLY_SMALL, OVERWRITE, NOTHING = range(8, 14)
Mat, Left, Right = pl.MemorySpace.Mat, pl.MemorySpace.Left, pl.MemorySpace.Right
KINDS = {
    "fp16": (pl.DT_FP16, np.float16, pl.DT_FP32, np.float32, 0),
    "fp16 packed": (pl.DT_FP16, np.float16, pl.DT_FP32, np.float32, 1),
    "fp32": (pl.DT_FP32, np.float32, pl.DT_FP32, np.float32, 0),
    "int8": (pl.DT_INT8, np.int8, pl.DT_INT32, np.int32, 1),
}


def make_kernel(dtype, sum_dtype, compact):
    size = SIDE * SIDE * dtype.size

    def tiles(memory, addresses, side=SIDE, kind=dtype, layout=None):
        shape = pl.TileType(
            shape=[side, side], dtype=kind, target_memory=memory, layout=layout, compact=compact
        )
        return pl.make_tile_group(type=shape, addrs=addresses, mutex_ids=[0, 1])

    def shaped(group, step):
        tile = group[step[0]]
        pl.set_validshape(tile, [step[1], step[2]])
        return tile

    @pl.jit(auto_mutex=False)
    def interpret(
        script: pl.Tensor[[pl.DYNAMIC, 7], pl.DT_INT32],
        x: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], dtype],
        out: pl.Tensor[[pl.DYNAMIC, SIDE], sum_dtype],
        other: pl.Tensor[[pl.DYNAMIC, SIDE], sum_dtype],
    ):
        # Their second slots, and the small tiles, lie across the others.
        a, b = tiles(Mat, [0, size + size // 2]), tiles(Mat, [size, 2 * size])
        flipped = tiles(Mat, [3 * size, size], SIDE, dtype, pl.ZN)
        small = tiles(Mat, [4 * size, 1024], SIDE // 2)
        lefts, rights = tiles(Left, [0, size // 2]), tiles(Right, [0, size])
        small_lefts, small_rights = (
            tiles(Left, [2 * size, 1024], SIDE // 2),
            tiles(Right, [0, 2048], SIDE // 2),
        )
        sums = tiles(pl.MemorySpace.Acc, [0, 0x4000], SIDE, sum_dtype)
        with pl.section_cube():
            for line in pl.range(script.shape[0]):
                op, step = script[line, 0], (script[line, 1], script[line, 2], script[line, 3])
                origin = [script[line, 4], script[line, 5]]
                half = (step[0], (step[1] + 1) // 2, (step[2] + 1) // 2)
                if op == LOAD_A:
                    pl.load(shaped(a, step), x, origin)
                elif op == LOAD_B:
                    pl.load(shaped(b, step), x, origin)
                elif op == LOAD_TRANSPOSED:
                    pl.load(shaped(flipped, step), x, origin, order=[1, 0])
                elif op == LOAD_SMALL:
                    pl.load(shaped(small, half), x, origin)
                elif op == MOVE_A:
                    pl.move(shaped(lefts, step), a[step[0]])
                elif op == MOVE_B:
                    pl.move(shaped(rights, step), b[step[0]])
                elif op == MOVE_TRANSPOSED:
                    pl.move(shaped(rights, step), flipped[step[0]])
                elif op == MOVE_ACROSS:
                    pl.move(shaped(lefts, step), flipped[step[0]])
                elif op == MOVE_PART:
                    corner = [origin[0] % 64 // 32 * 32, origin[1] % 64 // 32 * 32]
                    pl.move(shaped(small_lefts, half), a[step[0]], offset=corner)
                    pl.move(shaped(small_rights, half), b[step[0]], offset=corner)
                elif op == MOVE_SMALL:
                    pl.move(shaped(small_rights, half), small[step[0]])
                elif op == OVERWRITE:
                    pl.store(other, sums[0], [0, 0])
                elif op != NOTHING:
                    if op == MULTIPLY:
                        pl.matmul(sums[0], lefts[step[0]], rights[step[0]])
                    else:
                        pl.matmul(sums[0], small_lefts[step[0]], small_rights[step[0]])
                    pl.system.bar_all()
                    pl.store(out, sums[0], [line * SIDE, 0])
                if script[line, 6] != 0:
                    pl.system.bar_all()

    return interpret


def random_script(random):
    """Mostly whole products from a few places, with some stray ops, ragged shapes and missing barriers."""
    strays, ragged, racing = random.choice([0, 0, 0.15, 0.4], 3)
    places = random.choice([0, 0, 1, 32, 64, 96, 100], (3, 2))  # the last runs out of bounds
    ops = []
    for _ in range(6):
        right = [[LOAD_B, MOVE_B], [LOAD_TRANSPOSED, MOVE_TRANSPOSED]][random.integers(2)]
        chain = [LOAD_A, MOVE_A, *right, MULTIPLY]
        if random.random() < 0.25:
            chain = [LOAD_A, LOAD_B, MOVE_PART, MULTIPLY_SMALL]
        slot = random.integers(2)
        for op in chain:
            ops += [(random.integers(NOTHING + 1), random.integers(2))] * int(random.random() < strays)
            ops.append((op, slot))
    lines = []
    for op, slot in ops:
        shape = random.choice([7, 16, 32, 48, 50, 64], 2) if random.random() < ragged else (SIDE, SIDE)
        lines.append([op, slot, *shape, *places[random.integers(3)], random.random() >= racing])
    return np.array(lines, np.int32)


@pytest.mark.parametrize("kind", KINDS)
def test_random_scripts_give_the_same_bytes_and_findings(kind, monkeypatch):
    dtype, numpy_dtype, sum_dtype, numpy_sum_dtype, compact = KINDS[kind]
    kernel, products = make_kernel(dtype, sum_dtype, compact), 0
    for seed in range(SCRIPTS):
        random = np.random.default_rng(seed)
        script, inputs = random_script(random), random.integers(-9, 9, (160, 160)).astype(numpy_dtype)
        results = []
        for defers in True, False:
            with_plan(monkeypatch, defers=defers, habits=defers, checks=seed % 5 > 0)
            x, out = inputs.copy(), np.zeros((len(script) * SIDE, SIDE), numpy_sum_dtype)
            other = x.view(numpy_sum_dtype).reshape(-1, SIDE)
            other = other if seed % 7 == 0 else other.copy()
            with jumar.options(schedule=f"random:{seed}" if seed % 2 else "program"):
                findings = found(kernel, script, x, out, other)
            results.append((out.tobytes(), other.tobytes(), [str(each) for each in findings]))
        assert results[0] == results[1], seed
        products += (np.isfinite(out) & (out != 0)).reshape(len(script), -1).any(axis=1).sum()
    assert products > 2 * SCRIPTS  # so not only poison was compared


@pytest.mark.parametrize("defers", [True, False])
def test_a_product_really_reads_the_source(defers, monkeypatch):
    """The hook does what no program may: it changes an input in the middle of the launch."""
    Square = pl.Tensor[[16, 16], pl.DT_FP16]

    def tile(memory, dtype=pl.DT_FP16):
        return pl.make_tile(pl.TileType(shape=[16, 16], dtype=dtype, target_memory=memory), addr=0)

    @pl.jit
    def square(x: Square, out: pl.Tensor[[16, 16], pl.DT_FP32]):
        buffer, left, right, total = tile(Mat), tile(Left), tile(Right), tile(pl.MemorySpace.Acc, pl.DT_FP32)
        with pl.section_cube():
            pl.load(buffer, x, [0, 0])
            pl.system.bar_all()
            pl.move(left, buffer)
            pl.move(right, buffer)
            pl.system.bar_all()
            pl.printf("moved")
            pl.matmul(total, left, right)
            pl.system.bar_all()
            pl.store(out, total, [0, 0])

    x, out = np.ones((16, 16), np.float16), np.zeros((16, 16), np.float32)
    with_plan(monkeypatch, defers=defers, hook=lambda *_: x.fill(2))
    assert not found(square, x, out)
    assert (out == (64 if defers else 16)).all()
