"""SIMT code means here what it means to PyPTO Pro, and what that cannot compile is rejected."""

import numpy as np
import pytest
from thread_runner import run_clean, tensor

import jumar.language as pl
from jumar.base import errors, options

simt = pl.simt
pytestmark = pytest.mark.filterwarnings("error")


@pl.vector_function(mode="simt")
def same(value):
    return value


def scalar_op(x):
    return pl.max(x, x - 1)


def tuple_argument(x):
    return same((x, 1))[0]


@pl.vector_function(mode="simt")
def pair(x):
    return x, 1


def tuple_result(x):
    return pair(x)[0]


def wide_literal(x):
    return simt.max(x, 0)


def portable(x):
    for _ in pl.range(2):
        x = simt.max(same(x), simt.cast(0, pl.DT_INT32))
    return max(x, x)


def kernel_of(body):
    @pl.jit(mode="simt", max_threads=1)
    def kernel(out: tensor(1), x: pl.DT_INT32):
        out[0] = body(x)

    return kernel


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (scalar_op, errors.NotSupported, "max is not supported(.|\n)*use pl.simt.max"),
        (tuple_argument, errors.InvalidVal, "parameter `value`"),
        (tuple_result, errors.InvalidVal, "helper's result"),
        (wide_literal, errors.InvalidType, r"pl.simt.cast\(0, pl.DT_INT32\)"),
    ],
)
def test_what_no_version_compiles_is_rejected(body, error, words):
    with pytest.raises(error, match=words) as raised:
        kernel_of(body)[1, 1](np.zeros(1, np.int32), 7)
    assert raised.value.location.file == __file__


def test_portable_code_passes_under_strict():
    out = np.zeros(1, np.int32)
    with options.override(strict=True):
        run_clean(kernel_of(portable), 1, 1, out, 7)
    assert out[0] == 7


def test_an_annotation_converts_nothing():
    @pl.vector_function(mode="simt")
    def doubled(n: pl.DT_INT8) -> pl.DT_INT8:
        return n + n

    @pl.vector_function(mode="simt")
    def halved(x: pl.DT_FP16, into: tensor(1, dtype=pl.DT_BF16)):
        into[0] = x * 0.5

    @pl.jit(mode="simt", max_threads=1)
    def kernel(n: tensor(1), x: tensor(1, dtype=pl.DT_FP32)):
        n[0] = doubled(n[0])
        halved(x[0], x)

    n, x = np.int32([1000]), np.float32([1e6 + 1])
    run_clean(kernel, 1, 1, n, x)
    assert (n[0], x[0]) == (2000, 500000.5)
