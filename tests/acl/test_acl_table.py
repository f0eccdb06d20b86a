"""Every built-in operator against its cases: in each float type, on strided views, and on no elements."""

import importlib
import pkgutil

import operator_cases
import pytest
from operator_cases import CASES, SAME, torch

from jumar import acl
from jumar.acl import Format
from jumar.acl.abi.table import snake_case
from jumar.acl.operators import table
from jumar.acl.operators.executors import Flow

for module in pkgutil.iter_modules(operator_cases.__path__):
    importlib.import_module(f"operator_cases.{module.name}")

ENTRIES = table.load_all()
IN_OTHER_TESTS = {
    "aclnnTransMatmulWeight",
    "aclnnMatmulWeightNz",
    "aclnnBatchMatMulWeightNz",
    "aclnnNpuFormatCast",
}
NEED_ELEMENTS = {"aclnnEinsum", "aclnnFusedMatmul"}
TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 2e-2}


def cases_of(name):
    return CASES.get(name) or CASES.get(name.replace("Inplace", "", 1), [])


def each(function, value):
    """Apply to a tensor, or to each in a list."""
    if isinstance(value, list):
        return [each(function, item) for item in value]
    return function(value) if torch.is_tensor(value) else value


def takes(argument, dtype):
    return acl.DataType.of(dtype) in argument.types


def upload(values, strided, named_axes):
    """A strided tensor is column-major, with gaps and an offset."""
    steps = [2 * max(torch.Size(values.shape[:axis]).numel(), 1) for axis in range(values.ndim)]
    options = {"strides": steps, "offset": 3} if strided else {}
    format = Format[["NCL", "NCHW", "NCDHW"][values.ndim - 3] if named_axes and values.ndim > 2 else "ND"]
    tensor = acl.Tensor(values.shape, values.dtype, format=format, **options)
    if values.numel():
        tensor.torch().copy_(values)
    return tensor


def run(entry, inputs, expected, dtype, strided):
    """Call the operator with its float32 tensors in `dtype`, where they may be, and compare the outputs."""

    def typed(argument, values):
        return values.to(dtype) if values.dtype is torch.float32 and takes(argument, dtype) else values

    def output(argument, values):
        room = (inputs[0].numel() * values.ndim**2,) if entry.resizes else values.shape
        return upload(
            torch.full(room, 7).to(typed(argument, values).dtype),
            strided and not (entry.resizes or argument.dense),
            named,
        )

    given, named = {}, any(Format.NCHW in a.formats and Format.ND not in a.formats for a in entry.arguments)
    for argument, value in zip(entry.inputs, inputs, strict=True):
        given[argument.name] = each(
            lambda x, a=argument: upload(typed(a, x), strided and not a.dense, named), value
        )
    for argument, values in zip(entry.outputs, expected, strict=True):
        if argument.name not in given:
            kind = (
                torch.float32 if takes(argument, torch.float32) or takes(argument, torch.half) else torch.long
            )
            stand_in = None if argument.parameter.optional else torch.zeros((), dtype=kind)
            given[argument.name] = each(
                lambda x, a=argument: output(a, x), stand_in if values is None else values
            )
    arguments = [dtype if given.get(a.name) is SAME else given.get(a.name) for a in entry.arguments]
    getattr(acl.ops, snake_case(entry.name.removeprefix("aclnn")))(*arguments)
    for argument, values in zip(entry.outputs, expected, strict=True):
        results = given[argument.name]
        pairs = zip(results, values, strict=True) if isinstance(values, list) else [(results, values)]
        for result, answer in pairs:
            if answer is not None:
                compare(result, answer, dtype)


def compare(result, answer, dtype):
    assert result.shape == answer.shape
    if answer.numel():
        found = result.torch()
        wide = (
            torch.complex128
            if found.is_complex()
            else torch.float64
            if found.is_floating_point()
            else torch.int64
        )
        tolerance = max(TOLERANCES.get(dtype, 0), TOLERANCES.get(found.dtype, 2e-5)) * (
            wide is not torch.int64
        )
        answer = answer.to(found.dtype).to(wide)
        torch.testing.assert_close(found.to(wide), answer, rtol=tolerance, atol=tolerance, equal_nan=True)


def answer_for(entry, answer, inputs):
    expected = answer(*(torch.float32 if value is SAME else value for value in inputs))
    return expected if len(entry.outputs) > 1 else [expected]


def fits_in_place(entry, inputs, expected):
    return not entry.self_ref or (
        inputs[0].shape == expected[0].shape and torch.can_cast(expected[0].dtype, inputs[0].dtype)
    )


def float_types(entry, inputs):
    first = [a for a, x in zip(entry.inputs, inputs, strict=True) if a.is_tensor and holds_floats(x)][:1]
    types = [torch.float32, torch.float16, torch.bfloat16]
    return [dtype for dtype in types if takes(first[0], dtype)] if first else types[:1]


def holds_floats(value):
    return any(
        getattr(x, "dtype", None) is torch.float32 for x in (value if isinstance(value, list) else [value])
    )


def reshapings(entry):
    """Ways to make other inputs of a case: with no elements, of rank 0, and of integers."""
    if entry.name not in NEED_ELEMENTS:
        yield lambda x: x[:0] if x.ndim > 2 else x
    if entry.flow is Flow.EACH:
        yield lambda x: x.flatten()[0]
        if takes(next(a for a in entry.inputs if a.is_tensor), torch.int32):
            yield lambda x: (3 * x.nan_to_num(1, 2, 3)).to(torch.int32) | 1 if holds_floats(x) else x


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("name", sorted(ENTRIES.keys() - IN_OTHER_TESTS))
def test_an_operator_gives_the_independent_answer(device, found, name):
    entry, ran = ENTRIES[name], False
    for answer, inputs in cases_of(name):
        types = float_types(entry, inputs)
        for position, dtype in enumerate(types):
            rounded = [
                each(lambda x, t=dtype, a=a: x.to(t).float() if holds_floats(x) and takes(a, t) else x, value)
                for a, value in zip(entry.inputs, inputs, strict=True)
            ]
            expected = answer_for(entry, answer, rounded)
            if fits_in_place(entry, inputs, expected):
                run(entry, rounded, expected, dtype, strided=position == 0)
                ran = True
        for reshape in reshapings(entry):
            changed = [each(reshape, value) for value in rounded]
            try:
                expected = answer_for(entry, answer, changed)
            except (RuntimeError, IndexError, ValueError):
                continue  # torch has no answer for such inputs
            if fits_in_place(entry, changed, expected) and differs(changed, rounded):
                run(entry, changed, expected, types[0], strided=False)
    assert ran, "add a case in operator_cases"
    assert found == []


def differs(first, second):
    def kinds(inputs):
        return [each(lambda x: (x.shape, x.dtype), value) for value in inputs]

    return kinds(first) != kinds(second)


def test_every_case_has_its_operator():
    assert CASES.keys() <= ENTRIES.keys()
