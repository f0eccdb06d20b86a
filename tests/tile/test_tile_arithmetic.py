import operator

import numpy as np
import pytest
from tile_runner import AREA, BF16, F16, F32, Given, check, partly, random, run, run_reporting

from jumar.base.errors import InvalidArgument, InvalidFormat, InvalidType, NotSupported, OutOfRange

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def quotient(a, b):
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def remainder(a, b):
    if a.dtype.kind == "i":
        return np.fmod(a, b) if a.itemsize == 8 else a % b
    rest = a - np.floor(a / b.astype(F32)) * b
    nearest = rest.astype(a.dtype)
    return np.where(nearest > rest, np.nextafter(nearest, a.dtype.type(0)), nearest)


BINARY = {
    "add": (np.add, [F32, F16, BF16, np.int8, np.uint64]),
    "sub": (np.subtract, [F32, BF16, np.uint16]),
    "mul": (np.multiply, [F32, F16, BF16, np.int16, np.int64]),
    "div": (quotient, [F32, F16, np.int32, np.uint16]),
    "rem": (remainder, [F32, F16, np.int16, np.int64]),
    "maximum": (np.maximum, [F32, BF16, np.int8, np.uint32]),
    "minimum": (np.minimum, [F16, np.uint8, np.int64]),
    "and_": (np.bitwise_and, [np.int8]),
    "or_": (np.bitwise_or, [np.uint16]),
    "xor": (np.bitwise_xor, [np.int32]),
    "shl": (np.left_shift, [np.uint8, np.int64]),
    "shr": (np.right_shift, [np.int16, np.uint32]),
}
UNARY = {
    "neg": (np.negative, [BF16, np.int32]),
    "abs": (np.abs, [F16, np.int8]),
    "relu": (lambda x: np.maximum(x, 0), [F32, np.int32]),
    "not_": (np.invert, [np.uint16]),
    "sqrt": (np.sqrt, [F32, F16]),
    "rsqrt": (lambda x: 1 / np.sqrt(x), [F32, F16]),
    "recip": (lambda x: quotient(np.ones_like(x), x), [F32, F16, np.int16]),
    "exp": (np.exp, [F32, F16]),
    "log": (np.log, [F32, F16]),
}


def cases(table):
    return [(name, dtype) for name, (_, dtypes) in table.items() for dtype in dtypes]


@pytest.mark.parametrize(("name", "dtype"), cases(BINARY))
def test_binary_op_with_a_tile_and_with_a_scalar(name, dtype):
    a, b, tmp = random(dtype), random(dtype, low=1, high=8, seed=1), ", b" * (name == "xor")
    reference, before = BINARY[name][0], a.copy()
    code = f"pl.{name}(out, a, b{tmp}); pl.{name}(a, a, 3{tmp})"
    check(code, reference(a, b)[AREA], partly(random(dtype, seed=2)), a=a, b=b)
    assert a.tolist() == reference(before, np.array(3, dtype)).tolist()


@pytest.mark.parametrize(("name", "dtype"), cases(UNARY))
def test_unary_op(name, dtype):
    a = random(dtype, low=1 if name == "recip" else 0.01 if name in ("sqrt", "rsqrt", "log") else -9, high=9)
    tolerance = 2 * np.finfo(dtype).eps if name in ("exp", "log") else 0
    check(
        f"pl.{name}(out, a)", UNARY[name][0](a)[AREA], partly(random(dtype, seed=1)), tolerance=tolerance, a=a
    )


@pytest.mark.parametrize("dtype", [F32, F16, BF16, np.int16])
def test_a_run_time_scalar_takes_the_tiles_type(dtype):
    a, seven = random(dtype), np.array(7, dtype)
    code = "pl.adds(out, a, seven); pl.muls(out, out, seven); pl.subs(out, out, seven / 2)"
    check(code, ((a + seven) * seven - np.array(3.5).astype(dtype))[AREA], partly(random(dtype, seed=1)), a=a)


def test_operands_may_have_other_row_lengths():
    a = random(F32, (6, 200))
    check("pl.neg(out, a)", -a[AREA], partly(random(F32, seed=1)), a=a)


def test_a_column_is_an_operand_only_where_the_chip_takes_one():
    column = random(F32, (16, 1))
    for code in ("pl.add(out, out, out)", "pl.mul(out, out, 0.5)"):
        with pytest.raises(InvalidFormat, match=r"declare a \[1, 16\] tile at the same address"):
            run(code, out=column)
    fixed = "shape=[16, 1], valid_shape=[11, 1], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec"
    code = f"fixed = pl.make_tile(pl.TileType({fixed}), addr=0); pl.mul(fixed, fixed, 0.5)"
    check(code, column[:11] / 2, column, np.s_[:11])
    check("pl.expands(out, 3)", 3, Given(column, (9, 1)), np.s_[:9])


def test_a_source_smaller_than_the_result_is_reported():
    (found,) = run_reporting("pl.neg(out, small)", out=random(F32), small=random(F32, (7, 160)))
    assert (found.kind, found.severity) == ("out-of-bounds", "warning")
    assert "[8, 160] elements of small" in found.message.replace("`", "")
    run("pl.neg(out, small)", out=Given(random(F32), (7, 160)), small=random(F32, (7, 160)))


def relu(x):
    return np.maximum(x, 0)


FUSED = {  # the result, and what is left in `a`
    "add_relu(out, a, b)": lambda out, a, b: (relu(a + b), a + b),
    "sub_relu(out, a, b)": lambda out, a, b: (relu(a - b), a - b),
    "mul_add_dst(out, a, b)": lambda out, a, b: (a * b + out, a * b),
    "fused_mul_add(out, a, b)": lambda out, a, b: (a * out + b, a * out),
    "fused_mul_add_relu(out, a, b)": lambda out, a, b: (relu(a * out + b), a * out + b),
    "axpy(out, a, 0.75)": lambda out, a, b: (0.75 * a.astype(np.float64) + out, a),
    "addc(out, a, b, a)  # jumar: ignore[portability]": lambda out, a, b: (a + b + a, a),
    "add_relu_cast(out, a, b, target_type=out.dtype)": lambda out, a, b: (relu(a + b), relu(a + b)),
    "sub_relu_cast(out, a, b, target_type=out.dtype)": lambda out, a, b: (relu(a - b), relu(a - b)),
    "mul_cast(out, a, b, target_type=out.dtype)": lambda out, a, b: (a * b, a * b),
}


@pytest.mark.parametrize("call", FUSED)
def test_fused_op(call):
    out, a, b = (random(F16, seed=seed) for seed in range(3))
    result, left = FUSED[call](out, a.copy(), b)
    check(f"pl.{call}", result[AREA], partly(out), a=partly(a), b=b)
    assert np.array_equal(a[AREA], left[AREA])


@pytest.mark.parametrize(
    ("name", "reference"),
    [("add_relu", lambda a, b: relu(a + b)), ("sub_relu", lambda a, b: relu(a - b)), ("mul", np.multiply)],
)
def test_fused_cast(name, reference):
    a, b = random(F32), random(F32, seed=1)
    code = f"pl.{name}_cast(out, a, b, target_type=pl.DT_FP16, mode=pl.RoundMode.CAST_RINT)"
    check(code, reference(a, b)[AREA], partly(random(F16)), a=a, b=b)


def test_axpy_widens_its_source():
    out, a = random(F32), random(F16, seed=1)
    check("pl.axpy(out, a, 0.1)", (float(F16(0.1)) * a.astype(np.float64) + out)[AREA], partly(out), a=a)


@pytest.mark.parametrize(
    ("name", "reference", "dtype"),
    [
        ("add", np.add, F32),
        ("mul", np.multiply, F16),
        ("max", np.maximum, np.int8),
        ("min", np.minimum, np.int64),
    ],
)
@pytest.mark.parametrize("order", ["whole, part", "part, whole"])
def test_partial_op(name, reference, dtype, order):
    whole, part = random(dtype), random(dtype, seed=1)
    expected = whole.copy()
    expected[:3, :70] = reference(whole, part)[:3, :70]
    out = partly(random(dtype, seed=2))
    check(f"pl.part{name}(out, {order})", expected[AREA], out, whole=partly(whole), part=Given(part, (3, 70)))


def test_a_partial_op_needs_one_whole_source():
    a, b = Given(random(F32), (8, 10)), Given(random(F32), (2, 160))
    (found,) = run_reporting("pl.partadd(out, a, b)", out=random(F32), a=a, b=b)
    assert (found.kind, found.severity) == ("misuse", "error")


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("eq", np.int8), ("ne", np.uint16), ("lt", F32), ("le", BF16), ("gt", F16), ("ge", np.int64)],
)
def test_comparison_packs_bits_that_select_reads(name, dtype):
    a, b, masks = (
        random(dtype, low=0, high=4),
        random(dtype, low=0, high=4, seed=1),
        random(np.uint8, (16, 32)),
    )
    holds, against_two = getattr(operator, name)(a, b), getattr(operator, name)(a, np.array(2, dtype))
    code = f"pl.{name}(first, a, b); pl.{name}(second, a, 2); pl.select(out, first, a, b, b)"
    out = partly(random(dtype, seed=2))
    check(code, np.where(holds, a, b)[AREA], out, a=partly(a), b=b, first=masks[:8], second=masks[8:])
    for mask, bits in ((masks[:5], holds), (masks[8:13], against_two)):
        assert np.array_equal(
            np.unpackbits(mask, axis=1, bitorder="little"), np.pad(bits[AREA], [(0, 0), (0, 109)])
        )


def test_select_with_a_scalar():
    a, mask = random(F32), random(np.uint8, (8, 32), 0, 256)
    expected = np.where(np.unpackbits(mask, axis=1, bitorder="little")[:, :160], a, -np.inf)
    check("pl.select(out, mask, a, float('-inf'), a)", expected[AREA], partly(random(F32)), mask=mask, a=a)


def test_integer_saturation_follows_its_flag():
    a, wrapped = random(np.int16, low=-32000, high=32000), random(np.int16)
    flag = "pl.set_saturation_flag(mode=pl.SaturationFlagMode.INT, enable={})"
    code = f"{flag.format(True)}; pl.mul(out, a, 3); {flag.format(False)}; pl.mul(wrapped, a, 3)"
    check(code, (a.astype(int) * 3).clip(-32768, 32767)[AREA], partly(random(np.int16)), a=a, wrapped=wrapped)
    assert np.array_equal(wrapped, a * 3)


SATURATE = "pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable={})"


@pytest.mark.parametrize(
    ("call", "formula", "area"),
    [
        ("pl.mul(out, a, 2000.0)", lambda a: a * 2000, AREA),
        ("pl.log(out, a)", lambda a: np.log(a.astype(F32)), AREA),
        ("pl.partmul(out, a, a)", lambda a: a * a, AREA),
        ("pl.prod(out, a[:3, :2], a, dim=1)", lambda a: a[0, :2] * (a[1, :2] * a[2, :2]), np.s_[0, :2]),
        ("pl.prod(out, a[:5, :2], a)", lambda a: a[:, 0] * a[:, 1], np.s_[:5, 0]),
    ],
)
def test_fp16_arithmetic_saturates_under_the_float_flag(call, formula, area):
    a = random(F16, low=-250, high=250)
    a[0, :2] = 3000, -2000
    plain = formula(a[AREA]).astype(F16)
    assert not np.isfinite(plain).all()
    for condition, expected in ("seven == 7", np.nan_to_num(plain)), ("seven != 7", plain):
        code = f"if {condition}: {SATURATE.format(True)}; {call}"
        check(code, expected, partly(random(F16)), area, 1e-3, a=a)


@pytest.mark.parametrize(("dtype", "call"), [(F32, "pl.add(out, a, a)"), (F16, "pl.maximum(out, a, a)")])
def test_the_float_flag_leaves_other_types_and_choices_alone(dtype, call):
    a = np.full((8, 160), -np.inf, dtype)
    check(f"{SATURATE.format(True)}; {call}", a[AREA], partly(random(dtype)), a=a)


def test_the_control_register_reads_back():
    flags = [
        f"pl.get_saturation_flag(mode=pl.SaturationFlagMode.{mode})"
        for mode in ("FLOAT", "FLOAT8", "INT", "CAST")
    ]
    steps = [f"pl.setval(out, {n}, 1 if {flag} else 0)" for n, flag in enumerate(flags)]
    steps += ["pl.setval(out, 4, pl.get_ctrl_spr(0, 63))", "pl.set_ctrl_spr(9, 10, seven - 5)"]
    steps += [
        "pl.setval(out, 5, pl.get_ctrl_spr(8, 11))",
        "pl.reset_ctrl_spr(48, 48)",
        "pl.set_ctrl_spr(60, 60, 0)",
    ]
    steps += ["pl.setval(out, 6, pl.get_ctrl_spr(0, 63))", "pl.setval(out, 7, pl.get_ctrl_spr(63, 63))"]
    check("; ".join(steps), [0, 1, 0, 1, 0x1001000000000008, 4, 0x408, 0], random(np.int64, (1, 8)), 0)


def test_the_mask_register_does_not_touch_tile_ops():
    a = random(F32)
    code = (
        "pl.set_mask_count(); pl.set_vec_mask(0, seven); pl.neg(out, a); pl.set_mask_norm(); pl.reset_mask()"
    )
    check(code, -a[AREA], partly(random(F32)), a=a)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("pl.add(real, real, whole)", InvalidType, "has dtype DT_INT8, but out has DT_FP32"),
        ("pl.mul(whole, whole, whole)", InvalidType, "unsupported dtype DT_INT8"),
        ("pl.exp(real, 1.0)", InvalidType, "must be a Tile"),
        ("pl.adds(real, real, real)", InvalidType, "must be a scalar"),
        ("pl.and_(whole, whole, 300)", OutOfRange, r"\[-128, 127\], got 300"),
        ("pl.expands(whole, float('inf'))", OutOfRange, "got inf"),
        ("pl.maximum(real, real, real, dim=2)", OutOfRange, "dim"),
        ("pl.mul_cast(real, real, real, target_type=pl.DT_FP16)", InvalidType, "target_type"),
        ("pl.transpose(whole, whole)", InvalidType, "not 32-byte aligned"),
        ("pl.gathermask(real, whole, pattern_mode=1)", InvalidType, "not as wide"),
        ("pl.set_ctrl_spr(47, 48, 0)", InvalidArgument, "not all writable"),
        ("pl.set_ctrl_spr(6, 8, 1)", NotSupported, "atomic="),
    ],
)
def test_a_call_that_cannot_compile_names_its_line(code, error, words):
    with pytest.raises(error, match=words) as caught:
        run(code, real=random(F32), whole=random(np.int8))
    assert caught.value.location.text.strip() == code
