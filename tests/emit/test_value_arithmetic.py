import ctypes
import operator

import numpy as np
import pytest

from jumar import codegen
from jumar.base.dtypes import INT8, UINT8
from jumar.emit import Function, Module, Pointer


def python_answer(formula, a, b, dtype):
    if formula in (operator.floordiv, operator.mod) and b == 0:
        return 0 if formula is operator.floordiv else a
    return dtype.wrap(int(formula(a, b % 8 if formula in (operator.lshift, operator.rshift) else b)))


FORMULAS = "add sub mul floordiv mod and_ or_ xor lshift rshift lt ge".split()


@pytest.mark.parametrize("dtype", [INT8, UINT8])
@pytest.mark.parametrize("name", FORMULAS)
def test_run_time_and_folded_integer_arithmetic_agree_with_python(name, dtype):
    formula, target = getattr(operator, name), codegen.current_target()
    numbers = [dtype.wrap(n) for n in (-128, -7, -2, -1, 0, 1, 2, 4, 7, 127)]
    function = Function(Module(target))
    source, out = Pointer(function, "%source"), Pointer(function, "%out")
    loaded = [(source + position).load(dtype) for position in range(len(numbers))]
    forms = [*loaded, *(function.constant(dtype, number) for number in numbers)]
    for position, (a, b) in enumerate((a, b) for a in forms for b in forms):
        (out + position).store(formula(a, b).cast(dtype))
    function.line("ret void")
    entry = function.module.add("test", "define void ", "(ptr %source, ptr %out) " + function.body_text())
    library = codegen.link(
        [codegen.compile_module(str(function.module), target, optimise=False)], {}, [entry]
    )
    inputs, results = np.array(numbers, dtype.array_name), np.zeros(len(forms) ** 2, dtype.array_name)
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(library.address_of(entry))
    call(inputs.ctypes.data, results.ctypes.data)
    assert results.tolist() == [python_answer(formula, a, b, dtype) for a in numbers * 2 for b in numbers * 2]
