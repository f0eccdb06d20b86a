from functools import partial

import numpy as np
import pytest
from registers import assert_same, lanes, launch, numpy_type, run, sample

import jumar.language as pl
from jumar.language import Vf as vf
from jumar.ops.vf.casts import TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

F32, F16, U8 = pl.DT_FP32, pl.DT_FP16, pl.DT_UINT8
# Numbers that every type holds, with their codes in the two types that ml_dtypes lacks.
NUMBERS = {pl.DT_HF8: {0.5: 0x18, 1: 0x08, 2: 0x10, 4: 0x20}, pl.DT_FP4E1M2: {0.25: 1, 0.5: 2, 1: 4, 1.5: 6}}


def encoded(values, dtype):
    if dtype in NUMBERS:
        codes = np.uint8([NUMBERS[dtype].get(value, 0) for value in values])
    else:
        codes = np.asarray(values).astype(numpy_type(dtype)).view(f"u{dtype.size}")
    return codes[::2] & 15 | codes[1::2] << 4 if dtype.bits == 4 else codes


def converted(data, source, target, count=256, **options):
    astype = partial(vf.astype, **options)

    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a, dtype=source)
        y = astype(x, vf.update_mask(n, dtype=U8), dtype=target)
        vf.store(out, vf.bit_cast(y, dtype=U8))

    return run(function, U8, data, n=count)[:256]


@pytest.mark.parametrize(
    ("source", "target"), [(s, t) for s, targets in TARGETS.items() for t in targets], ids=str
)
def test_every_conversion_puts_its_elements_where_the_layout_says(source, target):
    numbers = list(NUMBERS.get(source) or NUMBERS.get(target) or [1, 2, 4])
    data = encoded(values := np.random.default_rng(0).choice(numbers, 2048 // source.bits), source)
    ratio = max(source.bits // target.bits, target.bits // source.bits)
    groups = 2048 // max(source.bits, target.bits) // (2 if 4 in (source.bits, target.bits) else 1)
    place = 0 if {source, target} == {F32, pl.DT_INT64} else ratio - 1
    if target.bits >= source.bits:
        expected = encoded(values.reshape(groups, ratio, -1)[:, place].ravel(), target)
    else:
        expected = np.zeros((groups, ratio), f"u{target.size}")
        expected[:, place] = encoded(values, target)
    expected = expected.reshape(groups, -1)
    expected[groups * 3 // 4 :] = 0
    out = converted(data, source, target, 192, layout=pl.CastLayout(place))
    assert_same(out, expected.view(np.uint8))


HALVES = np.float32([0.5, 1.5, 2.5, -0.5, -2.5, 2.25, -2.75])
ROUNDED = {
    "RINT": [0, 2, 2, 0, -2, 2, -3],
    "ROUND": [1, 2, 3, -1, -3, 2, -3],
    "FLOOR": [0, 1, 2, -1, -3, 2, -3],
    "CEIL": [1, 2, 3, 0, -2, 3, -2],
    "TRUNC": [0, 1, 2, 0, -2, 2, -2],
}


@pytest.mark.parametrize("name", ROUNDED)
def test_rounding_modes(name):
    mode = pl.VFRoundMode[f"CAST_{name}"]

    @pl.vector_function
    def function(a, b, out, n):
        vf.store(out, vf.truncate(vf.load_align(a), vf.create_mask(), round_mode=mode))

    assert_same(converted(HALVES, F32, pl.DT_INT32, round_mode=mode).view(np.int32), ROUNDED[name])
    if name != "ROUND":
        assert_same(run(function, F32, HALVES), ROUNDED[name])


def test_fp16_results_round_to_even_by_default_and_to_odd_on_request():
    a = sample(F32)
    assert_same(converted(a, F32, F16).view(np.float16)[::2], a.astype(np.float16))
    odd = converted(np.float32([2048.5, 2050.5, 2052]), F32, F16, round_mode=pl.VFRoundMode.CAST_ODD)
    assert_same(odd.view(np.float16)[::2], [2050, 2050, 2052])


@pytest.mark.parametrize(
    ("mode", "expected"), [(pl.SaturateMode.ON, [255, 0, 7]), (pl.SaturateMode.OFF, [44, 255, 7])]
)
def test_saturation_once_the_kernel_leaves_it_to_each_op(mode, expected):
    @pl.vector_function
    def narrow(a, out):
        x = vf.load_align(a)
        vf.store(out, vf.astype(x, vf.create_mask(), dtype=U8, saturate=mode))  # jumar: ignore[portability]

    def function(a, b, out, n):
        pl.set_ctrl_spr(60, 60, 0)
        narrow(a, out)

    assert_same(run(function, pl.DT_INT32, np.int32([300, -1, 7]), result=U8)[::4], expected)


@pytest.mark.parametrize(("greatest", "bit", "expected"), [(7e4, 1, np.inf), (6e4, 1, 6e4), (7e4, 0, 65504)])
def test_a_saturate_that_the_flags_overrule_is_reported_where_it_matters(greatest, bit, expected):
    @pl.vector_function
    def narrow(a, out):
        vf.store(out, vf.astype(vf.load_align(a), vf.update_mask(2), dtype=F16, saturate=pl.SaturateMode.ON))

    def function(a, b, out, n):
        pl.set_ctrl_spr(60, 60, n)
        narrow(a, out)

    out, found = launch(function, F32, np.float32([1, greatest, 1e9]), n=bit, result=F16)
    assert_same(out[::2], [1, expected, 0])
    assert ["set_ctrl_spr(60, 60, 0)" in finding.hint for finding in found] == [True] * (expected == np.inf)


def test_odd_source_lanes_need_their_own_mask_bits():
    @pl.vector_function
    def function(a, b, out, n):
        x = vf.load_align(a)
        vf.store(out, vf.astype(x, vf.create_mask(dtype=F32), dtype=F32))
        vf.store(out + 64, vf.astype(x, vf.create_mask(dtype=F32), dtype=F32, layout=pl.CastLayout.ONE))

    assert_same(run(function, F16, sample(F16), result=F32), [sample(F16)[::2], np.zeros(lanes(F32))])


def test_muls_cast_rounds_ties_away_from_zero():
    @pl.vector_function
    def function(a, b, out, n):
        vf.store(
            out, vf.muls_cast(vf.load_align(a), 2, vf.update_mask(n), dtype=F16, layout=pl.CastLayout.ONE)
        )

    out = run(function, F32, np.float32([1024.5, -1024.5, 0.75, 9]), n=3, result=F16)
    assert_same(out, [0, 2050, 0, -2050, 0, 1.5, 0, 0])
