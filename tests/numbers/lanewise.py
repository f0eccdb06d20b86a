"""Compiles a formula on its own, and runs it over NumPy arrays."""

import ctypes

import ml_dtypes
import numpy as np

from jumar import codegen
from jumar.base.dtypes import INT64, DataType
from jumar.emit import Function, Module, Pointer, Value

LANES = 16


def array_type(dtype):
    """Types that ml_dtypes lacks are held as their bytes."""
    return np.dtype(getattr(ml_dtypes, dtype.array_name, None) or getattr(np, dtype.array_name, np.uint8))


def compiled(formula, *dtypes, lanes=LANES):
    function = Function(Module(codegen.current_target()))
    with function.loop(0, Value(function, INT64, 0, "%count"), lanes or 1) as index:
        places = (Pointer(function, f"%in{n}") + index * dtype.size for n, dtype in enumerate(dtypes))
        result = formula(*(place.load(dtype, lanes) for place, dtype in zip(places, dtypes, strict=True)))
        (Pointer(function, "%out") + index * result.dtype.size).store(result)
    function.line("ret void")
    parameters = "".join(f", ptr %in{n}" for n in range(len(dtypes)))
    entry = function.module.add(
        "test", "define void ", f"(i64 %count, ptr %out{parameters}) {function.body_text()}"
    )
    code = codegen.compile_module(str(function.module), function.target, optimise=True)
    library = codegen.link([code], {}, [entry])

    def run(*arrays):
        count = len(arrays[0])
        padded = [np.concatenate([array, np.zeros(LANES, array.dtype)]) for array in arrays]
        out = np.empty(count + LANES, array_type(result.dtype))
        signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * (1 + len(arrays)))
        signature(library.address_of(entry))(count, out.ctypes.data, *(array.ctypes.data for array in padded))
        return out[:count]

    return run


def apply(formula, *arrays, dtype=None, lanes=LANES):
    dtypes = [dtype or next(d for d in DataType if d.array_name == array.dtype.name) for array in arrays]
    return compiled(formula, *dtypes, lanes=lanes)(*arrays)


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def every_value(dtype):
    return np.arange(1 << dtype.bits).astype(f"u{dtype.size}").view(array_type(dtype))


def assert_same_numbers(found, expected, inputs):
    """Equal in every bit, except that any NaN will do for a NaN."""
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    wrong = (bits_of(found) != bits_of(expected)) & ~(np.isnan(found) & np.isnan(expected))
    assert not wrong.any(), list(zip(inputs[wrong][:5], found[wrong], expected[wrong], strict=False))
