"""Widths, promotion and rounding of scalars, at run time and when folded."""

import math

import ml_dtypes
import numpy as np
import pytest
from kernel_text import kernel_of, launch, outputs

import jumar.language as pl

INTEGER_FORMS = [
    "a + b",
    "a - b",
    "a * b",
    "a // b",
    "a % b",
    "a & b",
    "a | b",
    "a ^ b",
    "-a",
    "~a",
    "a << 3",
]
INTEGER_FORMS += ["a >> 1", "min(a, b)", "max(a, b, 1)", "(a < b) + (a != b)", "not a"]
FLOAT_FORMS = ["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "-a", "min(a, b)", "a > b", "a == b"]


def stores(forms):
    return "\n".join(f"out[{n}] = {form}" for n, form in enumerate(forms))


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (7, -2), (-7, -2), (0, 5), (2**40, 3)])
def test_integers_follow_python_whether_folded_or_not(a, b):
    expected = [int(eval(form, {"a": a, "b": b})) for form in INTEGER_FORMS]
    assert outputs(kernel_of(stores(INTEGER_FORMS)), a, b) == expected
    assert outputs(kernel_of(f"a, b = {a}, {b}\n{stores(INTEGER_FORMS)}")) == expected


@pytest.mark.parametrize(("a", "b"), [(7.5, 2.0), (-7.5, 2.0), (7.5, -2.0), (1.0, 0.1), (6.0, 3.0)])
def test_floats_follow_numpy_in_fp32(a, b):
    kernel = kernel_of(stores(FLOAT_FORMS), result="FP32", left="FP32", right="FP32")
    expected = [float(eval(form, {"a": np.float32(a), "b": np.float32(b)})) for form in FLOAT_FORMS]
    assert outputs(kernel, a, b, np.float32)[: len(expected)] == expected


@pytest.mark.parametrize(
    ("left", "right", "form", "dtype"),
    [
        ("INT8", "INT32", "a + b", pl.DT_INT32),
        ("UINT32", "INT32", "a + b", pl.DT_UINT32),
        ("INT32", "UINT32", "a + b", pl.DT_INT32),
        ("INT8", "INT8", "a + 1", pl.DT_INT64),
        ("BOOL", "BOOL", "a + b", pl.DT_INT64),
        ("INT32", "INT32", "a / b", pl.DT_FP32),
        ("INT64", "FP32", "a * b", pl.DT_FP32),
        ("FP32", "FP32", "pl.astype(a, pl.DT_FP16) * pl.astype(b, pl.DT_FP16)", pl.DT_FP16),
        ("FP32", "INT8", "pl.astype(a, pl.DT_FP16) * b", pl.DT_FP32),
        ("INT16", "INT32", "a if a else b", pl.DT_INT32),
        ("INT8", "FP32", "a and b", pl.DT_BOOL),
        ("INT16", "INT16", "pl.ceildiv(a, b)", pl.DT_INT16),
    ],
)
def test_promotion(left, right, form, dtype):
    kernel = kernel_of(f"out[0] = ({form}).dtype == wanted", left=left, right=right, wanted=dtype)
    one = {"BOOL": True, "FP32": 1.0}
    assert outputs(kernel, one.get(left, 1), one.get(right, 1))[0] == 1


def test_narrow_integers_wrap():
    kernel = kernel_of("out[0] = a * b; out[1] = pl.astype(a * 3, pl.DT_UINT8)", left="INT8", right="INT8")
    assert outputs(kernel, 100, 3)[:2] == [44, 44]


def test_bf16_rounds_after_each_operation():
    body = """
        x, y = pl.astype(a, pl.DT_BF16), pl.astype(b, pl.DT_BF16)
        out[0] = x + y + y
        x, y = pl.const(256.0, pl.DT_BF16), pl.const(1.0, pl.DT_BF16)
        out[1] = x + y + y
        out[2] = pl.const(0.1, pl.DT_BF16)
    """
    kernel = kernel_of(body, result="FP32", left="FP32", right="FP32")
    assert outputs(kernel, 256.0, 1.0, np.float32)[:3] == [256, 256, float(ml_dtypes.bfloat16(0.1))]


@pytest.mark.parametrize(("a", "b"), [(-2.5, -7), (2.5, 7), (3.0, 6)])
def test_scalar_functions(a, b):
    forms = [
        "pl.scalar_abs(a)",
        "pl.scalar_abs(b)",
        "pl.scalar_ceil(a)",
        "pl.scalar_floor(a)",
        "pl.ceildiv(b, 3)",
    ]
    forms += ["pl.ceildiv(b, -3)", "pl.ceildiv(a, 2)", "pl.astype(a, pl.DT_INT32)", "pl.scalar_ceil(b)"]
    expected = [abs(a), abs(b), math.ceil(a), math.floor(a), math.ceil(b / 3)]
    expected += [math.ceil(b / -3), math.ceil(a / 2), int(a), b]
    for start in ("", f"a, b = {a}, {b}\n"):
        kernel = kernel_of(start + stores(forms), result="FP32", left="FP32")
        assert outputs(kernel, a, b, np.float32)[: len(forms)] == expected


def test_a_literal_beyond_int64_is_unsigned():
    kernel = kernel_of("out[0] = ((1 << 64) - 1) // a", result="UINT64", left="INT32")
    assert outputs(kernel, 2, dtype=np.uint64)[0] == 2**63 - 1


def test_a_run_time_zero_divisor_is_an_error():
    kernel = kernel_of("out[0] = a // b")
    _, [finding] = launch(kernel, 1, 0)
    assert (finding.kind, finding.severity, finding.sites[0].text.strip()) == (
        "misuse",
        "error",
        "out[0] = a // b",
    )
    assert outputs(kernel, -(2**63), -1)[0] == -(2**63)


def test_floor_division_of_floats_has_pythons_zeros_and_infinities():
    kernel = kernel_of(stores(["a // b", "a % b"]), result="FP32", left="FP32", right="FP32")
    for a in (0.0, -0.0, 6.0, -6.0, 0.5, -0.5):
        for b in (3.0, -3.0, math.inf, -math.inf):
            assert repr(outputs(kernel, a, b, np.float32)[:2]) == repr([a // b, a % b]), (a, b)


def test_a_nan_argument_keeps_its_bits():
    bits = np.array([0x7FC12345, 0xFFC00001], np.uint32)
    kernel = kernel_of(stores("ab"), result="FP32", left="FP32", right="FP32")
    out = np.zeros(16, np.float32)
    kernel[1](out, *bits.view(np.float32).tolist())
    np.testing.assert_array_equal(out.view(np.uint32)[:2], bits)


@pytest.mark.parametrize(
    ("left", "right", "a", "b"),
    [("INT8", "UINT8", -3, 250), ("UINT16", "INT8", 65530, -3), ("INT32", "UINT32", -3, 4_000_000_000)],
)
def test_a_branch_keeps_both_a_signed_and_an_unsigned_value(left, right, a, b):
    body = """
        for n in pl.range(2):
            chosen = a
            if n:
                chosen = b
            out[n] = chosen
            out[n + 2] = b if n else a
    """
    assert outputs(kernel_of(body, left=left, right=right), a, b)[:4] == [a, b, a, b]
