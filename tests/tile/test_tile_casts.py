import ml_dtypes
import numpy as np
import pytest
from tile_runner import AREA, BF16, F16, F32, VALID, Given, check, partly, random, run, run_reporting

from jumar.base.dtypes import FP4E1M2, FP4E2M1, HF8
from jumar.base.errors import InvalidArgument, InvalidType

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
TARGETS = {
    F32: [F16, BF16, E4M3, E5M2, np.int16, np.int32, np.int64],
    F16: [F32, np.int8, np.uint8, np.int16, np.int32],
    BF16: [F32, F16, np.int32],
    E4M3: [F32],
    E5M2: [F32],
    np.int8: [F16, np.int16, np.int32],
    np.uint8: [F16, np.uint16],
    np.int16: [F16, F32, np.uint8, np.int32, np.uint32],
    np.int32: [F32, np.uint8, np.int16, np.uint16, np.int64],
    np.uint32: [np.uint8, np.int16, np.uint16],
    np.int64: [F32, np.int32],
}


def cast_row(values, source, dtype, options="", before=""):
    a, out = np.resize(np.array(values, source), (1, 32)), np.zeros((1, 32), dtype)
    run(f"{before}pl.cast(out, a{options})", out=out, a=a)
    return out[0, : len(values)].tolist()


@pytest.mark.parametrize(
    ("source", "dtype"), [(source, dtype) for source in TARGETS for dtype in TARGETS[source]]
)
def test_each_documented_cast(source, dtype):
    unsigned = "u" in (np.dtype(source).kind, np.dtype(dtype).kind)
    a = random(source, low=0 if unsigned else -100)
    exact = a.astype(np.float64)
    expected = np.rint(exact) if np.dtype(dtype).kind in "iu" else exact
    check("pl.cast(out, a, mode=pl.RoundMode.CAST_RINT)", expected[AREA], partly(random(dtype, seed=1)), a=a)


@pytest.mark.parametrize(
    ("mode", "whole", "half"),
    [
        (None, [3, -3, 2], [2050, -2050, 2052]),
        ("NONE", [2, -2, 1], [2048, -2048, 2052]),
        ("FLOOR", [2, -3, 1], [2048, -2050, 2050]),
        ("CEIL", [3, -2, 2], [2050, -2048, 2052]),
        ("TRUNC", [2, -2, 1], [2048, -2048, 2050]),
    ],
)
def test_rounding_modes(mode, whole, half):
    options = f", mode=pl.RoundMode.CAST_{mode}" if mode else ""
    assert cast_row([2.5, -2.5, 1.7], F32, np.int32, options) == whole
    assert cast_row([2049, -2049, 2051], F32, F16, options) == half


def test_only_fp16_rounds_to_odd():
    odd = ", mode=pl.RoundMode.CAST_ODD"
    assert cast_row([2049, -2049, 2051], F32, F16, odd) == [2050, -2050, 2050]
    assert cast_row([2.5], F16, F32, odd) == [2.5]
    out = np.zeros((1, 32), np.int32)
    [finding] = run_reporting(f"pl.cast(out, a{odd})", out=out, a=np.full((1, 32), 2.5, F32))
    assert finding.severity == "warning" and "has no CAST_ODD" in finding.message and (out == 2).all()


def test_fp32_to_fp32_rounds_to_a_whole_number():
    assert cast_row([2.5, -0.7, 1e20], F32, F32) == [3, -1, F32(1e20)]


@pytest.mark.parametrize(
    ("source", "dtype", "values", "expected"),
    [
        (F32, np.int32, [3e9, -3e9, np.nan], [2**31 - 1, -(2**31), 0]),
        (np.int32, np.uint8, [300, -1], [255, 0]),
        (np.int16, np.uint32, [-1], [0]),
        (F16, np.uint8, [257, -1], [1, 255]),
        (np.int32, np.int16, [65537], [1]),
        (BF16, F16, [1e9], [65504]),
        (F32, F16, [1e9], [np.inf]),
    ],
)
def test_what_becomes_of_a_number_that_does_not_fit(source, dtype, values, expected):
    assert cast_row(values, source, dtype) == expected


def test_float_saturation_follows_its_flags():
    on = "pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=True); "
    keep_nan = "pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT8, enable=False); "
    assert cast_row([1e9, np.nan], F32, F16, before=on) == [65504, 0]
    assert str(cast_row([1e9, np.nan], F32, E4M3, before=on + keep_nan)) == "[448.0, nan]"


def test_fp32_narrows_in_place():
    a = random(F32, (8, 64))
    expected = a.astype(F16)
    alias = (
        "pl.make_tile(pl.TileType(shape=[8, 64], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Vec), addr=0)"
    )
    run(f"half = {alias}; pl.cast(half, a, mode=pl.RoundMode.CAST_RINT)", a=a)
    assert np.array_equal(a[:4].view(F16).reshape(8, 64), expected)


@pytest.mark.parametrize("source", [F32, F16])
def test_hif8_both_ways(source):
    a = np.resize(np.array([1, 1.0625, -2, 16, 18, 32768, 2.0**-22, 0], source), (1, 32))
    codes, back = np.zeros((1, 32), np.uint8), np.zeros((1, 32), F32)
    run("pl.cast(codes, a); pl.cast(back, codes)", a=a, codes=Given(codes, dtype=HF8), back=back)
    assert codes[0, :8].tolist() == [0x08, 0x09, 0x90, 0x40, 0x41, 0x6E, 0x01, 0]
    assert back[0, :8].tolist() == [1, 1.125, -2, 16, 20, 32768, 2.0**-22, 0]


@pytest.mark.parametrize(
    ("dtype", "ladder"), [(FP4E2M1, [0, 0.5, 1, 1.5, 2, 3, 4, 6]), (FP4E1M2, np.arange(8) / 4)]
)
def test_fp4_packs_two_to_a_byte_low_nibble_first(dtype, ladder):
    codes, packed = random(np.uint8, (8, 192), 0, 16), random(np.uint8, (8, 96))
    a = np.concatenate([ladder, np.negative(ladder)]).astype(BF16)[codes]
    expected = packed.copy()
    expected[:5, :73] = (codes[:, 0::2] | codes[:, 1::2] << 4)[:5, :73]
    out = Given(random(BF16, (8, 192)), (5, 146))
    given = Given(packed, (5, 146), dtype=dtype)
    check("pl.cast(packed, a); pl.cast(out, packed)", a[:5, :146], out, np.s_[:5, :146], a=a, packed=given)
    assert np.array_equal(packed, expected)


def test_a_cast_that_the_chip_lacks_is_refused():
    with pytest.raises(InvalidType, match="from DT_FP32 to DT_INT8"):
        cast_row([1], F32, np.int8)
    with pytest.raises(InvalidArgument, match="nearest even"):
        cast_row([1], F32, E4M3, ", mode=pl.RoundMode.CAST_FLOOR")


def test_quantisation():
    a, scale, offset = random(F32), random(F32, (8, 1), 0.5, 2), random(F32, (8, 1), 100, 150)
    symmetric = np.rint(a * scale).clip(-128, 127)
    check("pl.quant(out, a, scale)", symmetric[AREA], partly(random(np.int8)), a=a, scale=scale)
    code, shifted = (
        "pl.quant(out, a, scale, mode=pl.QuantMode.ASYM{})",
        np.rint(a * scale + offset).clip(0, 255),
    )
    check(
        code.format(", offset=offset"),
        shifted[AREA],
        partly(random(np.uint8)),
        a=a,
        scale=scale,
        offset=offset,
    )
    with pytest.raises(InvalidArgument, match="requires an offset"):
        run(code.format(""), out=random(np.uint8), a=a, scale=scale)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_dequantisation(dtype):
    a, scale, offset = random(dtype), random(F32, (8, 1), seed=1), random(F32, (8, 1), seed=2)
    out = Given(random(F32), VALID)
    check(
        "pl.dequant(out, a, scale, offset)",
        ((a - offset) * scale)[AREA],
        out,
        a=a,
        scale=scale,
        offset=offset,
    )
