"""Runs a function of scalars in one thread per element."""

from functools import partial

import ml_dtypes
import numpy as np
from helpers.verdicts import assert_clean, found

import jumar.language as pl
from jumar.base.dtypes import DataType

BF16 = ml_dtypes.bfloat16


def dtype_of(array):
    return next(dtype for dtype in DataType if dtype.array_name == array.dtype.name)


def tensor(*shape, dtype=pl.DT_INT32):
    return pl.Tensor[list(shape), dtype]


def findings_of(kernel, grid, block, *arguments):
    return found(kernel, *arguments, blocks=(grid, block))


def run_clean(kernel, grid, block, *arguments):
    assert_clean(kernel, *arguments, blocks=(grid, block))


def per_thread(function, *columns, result=None, **options):
    """The result of each thread. Its type must be `result`, by default that of the last column."""
    arity, count, call = len(columns), len(columns[0]), partial(function, **options)
    out = np.zeros(count, result or columns[-1].dtype)
    arrays = [*columns, *[columns[0]] * (4 - arity), out]
    first, second, third, fourth, last = (tensor(count, dtype=dtype_of(array)) for array in arrays)

    @pl.jit(mode="simt", max_threads=2048)
    def kernel(a: first, b: second, c: third, d: fourth, out: last):
        i = pl.simt.linear_thread_idx()
        if arity == 1:
            value = call(a[i])
        elif arity == 2:
            value = call(a[i], b[i])
        else:
            value = call(a[i], b[i], c[i]) if arity == 3 else call(a[i], b[i], c[i], d[i])
        assert value.dtype == out.dtype
        out[i] = value

    run_clean(kernel, 1, count, *arrays)
    return out
