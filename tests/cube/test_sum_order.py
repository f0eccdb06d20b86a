"""Each sum runs along K in order, whichever instructions the CPU has for it."""

from dataclasses import replace

import numpy as np
import pypto_pro.language as pl
import pytest
from cube_kit import ANY, HOST, Space, product, stage, tile
from helpers.verdicts import assert_clean, found

from jumar import codegen
from jumar.codegen import llvm
from jumar.ops.cube import pairs

E4M3, E5M2 = pl.DT_FP8E4M3FN, pl.DT_FP8E5M2
Floats = pl.Tensor[ANY, pl.DT_FP32]


def like_vdpbf16ps(a, b, total):
    """As the instruction's manual has it: the upper halves first, and a denormal sum counts as zero."""
    total = pairs.is_denormal(total).select(total.bits() & 1 << 31, total.bits()).bitcast(pl.DT_FP32)
    for x, y in (a & 0xFFFF0000, b & 0xFFFF0000), (a << 16, b << 16):
        total = x.bitcast(pl.DT_FP32).intrinsic("fmuladd", y.bitcast(pl.DT_FP32), total)
    return total


@pytest.fixture(params=["this CPU", "imitated pairs"])
def every_cpu(request, monkeypatch):
    """Few CPUs multiply in pairs. A name of its own keeps the imitation's functions from other tests."""
    if request.param == "imitated pairs":
        imitation = replace(llvm._host_target(), cpu="generic")
        monkeypatch.setattr(llvm, "_host_target", lambda: imitation)
        monkeypatch.setattr(pairs, "is_quick_on", lambda target: target == imitation)
        monkeypatch.setattr(pairs, "multiply_add", like_vdpbf16ps)
        monkeypatch.delenv("JUMAR_CPU", raising=False)


def in_order(start, a, b):
    """FP32 holds each product of these types exactly, so only the sums round."""
    sums, a, b = (each.astype(np.float32) for each in (start, a, b))
    with np.errstate(invalid="ignore"):
        for step in range(a.shape[1]):
            sums = sums + a[:, step, None] * b[step]
    return sums


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[is_number]), np.signbit(expected[is_number]))


def any_finite(shape, dtype, seed):
    codes = np.random.default_rng(seed).integers(256, size=(*shape, dtype.size), dtype=np.uint8)
    values = codes.view(HOST[dtype]).reshape(shape)
    with np.errstate(invalid="ignore"):
        values[~np.isfinite(values.astype(np.float32))] = 0
    return values


def twice_onto_a_bias(left_type, right_type):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, left_type], b: pl.Tensor[ANY, right_type], bias: Floats, out: Floats):
        with pl.section_cube():
            left = stage(tile(Space.Left, [64, 128], left_type, 0), a, 1, 0)
            right = stage(tile(Space.Right, [128, 96], right_type, 2), b, 3, 0x8000)
            offsets = stage(tile(Space.Bias, [1, 96], pl.DT_FP32, 4), bias, 5, 0x10000)
            sums = tile(Space.Acc, [64, 96], pl.DT_FP32, 6)
            pl.set_validshape(sums, [a.shape[0], b.shape[1]])
            pl.matmul(sums, left, right, offsets)
            pl.system.bar_m()
            pl.matmul_acc(sums, sums, left, right)
            pl.store(out, sums, [0, 0])

    def check(a, b, bias):
        out = np.ones((len(a), b.shape[1]), np.float32)
        assert_clean(kernel, a, b, bias, out)
        assert_same_bits(out, in_order(in_order(bias, a, b), a, b))

    return check


@pytest.mark.parametrize("types", [(E4M3, E4M3), (E4M3, E5M2), (E5M2, E5M2), (pl.DT_FP16,) * 2])
def test_sums_that_round_at_every_step(types, every_cpu):
    check = twice_onto_a_bias(*types)
    for seed, (m, k, n) in enumerate([(64, 128, 96), (50, 127, 70), (16, 1, 16), (3, 2, 96), (64, 33, 5)]):
        bias = np.random.default_rng(seed).standard_normal((1, n), np.float32)
        check(any_finite((m, k), types[0], seed), any_finite((k, n), types[1], seed + 9), bias)


@pytest.mark.parametrize("depth", [1, 2, 5])
@pytest.mark.parametrize("start", [-0.0, 1e-45, -1e-39, 2.0**-126, np.inf, np.nan])
def test_a_start_survives_products_that_are_zero(start, depth, every_cpu):
    a, b = np.full((20, depth), -0.0, HOST[E5M2]), np.ones((depth, 40), HOST[E5M2])
    a[3], b[-1, 7], bias = 2.0**-16, np.inf, np.zeros((1, 40), np.float32)
    bias[0, 37] = start
    twice_onto_a_bias(E5M2, E5M2)(a, b, bias)


def test_the_same_bytes_as_other_types_and_depths(every_cpu):
    """The machine keeps packed operands that come again."""

    @pl.jit
    def kernel(a: pl.Tensor[ANY, E4M3], b: pl.Tensor[ANY, E4M3], alias: pl.Tensor[ANY, E5M2], out: Floats):
        with pl.section_cube():
            sums = tile(Space.Acc, [64, 128], pl.DT_FP32, 6)
            for step in pl.range(8):
                left = stage(tile(Space.Left, [64, 128], E4M3, 0), a, 1, 0)
                pl.set_validshape(left, [64, 128 - step % 2])
                pl.matmul(sums, left, stage(tile(Space.Right, [128, 128], E4M3, 2), b, 3, 0x8000))
                pl.store(out, sums, [128 * step, 0])
                pl.matmul(
                    sums, left, stage(tile(Space.Right, [128, 128], E5M2, 4, 0x8000), alias, 5, 0x10000)
                )
                pl.store(out, sums, [128 * step + 64, 0])

    a, alias = any_finite((64, 128), E4M3, 0), any_finite((128, 128), E5M2, 1)
    b, out = alias.view(HOST[E4M3]), np.ones((8, 2, 64, 128), np.float32)
    assert_clean(kernel, a, b, alias, out.reshape(-1, 128))
    for step, side in np.ndindex(8, 2):
        depth = 128 - step % 2
        assert_same_bits(out[step, side], in_order(np.zeros(1), a[:, :depth], (b, alias)[side][:depth]))


@pytest.mark.parametrize("rows, kinds", [(32, []), (16, ["uninitialized"])])
def test_rows_of_8_bit_floats_that_were_never_loaded(rows, kinds, every_cpu):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, E4M3], b: pl.Tensor[ANY, E4M3], out: Floats):
        with pl.section_cube():
            left = stage(tile(Space.Left, [32, 64], E4M3, 0, 0, None, 0), a, 1, 0)
            right = stage(tile(Space.Right, [64, 32], E4M3, 2), b, 3, 0x8000)
            sums = tile(Space.Acc, [32, 32], pl.DT_FP32, 4)
            pl.set_validshape(left, [32, 64])
            pl.matmul(sums, left, right)
            pl.store(out, sums, [0, 0])

    a, b, out = any_finite((rows, 64), E4M3, 0), any_finite((64, 32), E4M3, 1), np.ones((32, 32), np.float32)
    assert [each.kind for each in found(kernel, a, b, out)] == kinds
    assert_same_bits(out[:rows], in_order(np.zeros(1), a, b))


def test_hifloat8(every_cpu):
    """Codes 0x08 to 0x0F are 1 to 1.875, and 0x10 to 0x17 twice that."""

    @pl.jit
    def kernel(a: pl.Tensor[ANY, pl.DT_HF8], b: pl.Tensor[ANY, pl.DT_HF8], out: Floats):
        with pl.section_cube():
            pl.store(out, product(a, b), [0, 0])

    values = np.concatenate([np.arange(8, 16) / 8, np.arange(8, 16) / 4])
    a, b = (
        np.random.default_rng(0).integers(16, size=shape, dtype=np.uint8) for shape in ((40, 63), (63, 64))
    )
    out = np.ones((40, 64), np.float32)
    assert_clean(kernel, a + 8, b + 8, out)
    assert_same_bits(out, in_order(np.zeros(1), values[a], values[b]))


@pytest.mark.parametrize(
    "cpu, dtype, is_paired",
    [("znver4", E4M3, True), ("znver4", pl.DT_FP16, False), ("sapphirerapids", E4M3, False)],
)
def test_which_products_get_the_instruction(cpu, dtype, is_paired, monkeypatch):
    @pl.jit
    def kernel(a: pl.Tensor[ANY, dtype], out: Floats):
        with pl.section_cube():
            pl.store(out, product(a, a), [0, 0])

    wide, generate, texts = llvm.NAMED_TARGETS["x86-64-v4"], codegen.generate, []
    other = replace(wide, cpu=cpu, features=f"{wide.features},+avx512bf16")

    def generate_both(program, target, **options):
        texts.append(generate(program, other, **options).instructions)
        return generate(program, target, **options)

    monkeypatch.setattr(codegen, "generate", generate_both)
    assert_clean(kernel, any_finite((64, 64), dtype, 0), np.ones((64, 64), np.float32))
    assert codegen.compile_module(texts[0], other, optimise=True)
    assert ("dpbf16ps" in texts[0]) == is_paired
