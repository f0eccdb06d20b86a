from __future__ import annotations

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pypto_pro.language as pl
import pytest
import torch
from pypto_pro import _errors as errors
from pypto_pro.runtime.tilingkey import TilingKeyField

import jumar


@pl.jit
def fill(
    out: pl.Tensor[[4, pl.DYNAMIC], pl.DT_FP32],
    value: pl.DT_FP32,
    start: pl.DT_INT8 = 0,
):
    with pl.section_vector():
        pl.init_output(out, offset=start, size=4 * out.shape[1] - start, value=value)


def test_positional_keyword_and_default_arguments():
    out = np.zeros((4, 8), np.float32)
    fill[1](out, 1.5)
    fill[1](start=np.int64(30), value=2, out=out)
    assert out.ravel().tolist() == [1.5] * 30 + [2.0] * 2


def test_dlpack_and_npu_tensors_are_written_in_place():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    array, tensor = np.zeros((4, 8), np.float32), torch.zeros(4, 8, device="npu")
    fill[1](Foreign(array), 3.0)
    fill[None, 1](tensor, 4.0)
    assert (array == 3).all() and (tensor.cpu() == 4).all()


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("make", "rest", "error", "words", "line"),
    [
        (lambda: np.zeros((4, 8), np.float16), (1.0,), TypeError, "declared DT_FP32.*float16", "out:"),
        (lambda: np.zeros((4, 8), ">f4"), (1.0,), TypeError, "astype", "out:"),
        (lambda: np.zeros((5, 8), np.float32), (1.0,), ValueError, "axis 0 is declared 4", "out:"),
        (lambda: np.zeros(32, np.float32), (1.0,), ValueError, "rank mismatch", "out:"),
        (lambda: np.zeros((4, 0), np.float32), (1.0,), ValueError, "must be positive", "out:"),
        (lambda: torch.zeros(4, 8), (1.0,), TypeError, r"on the cpu device(.|\n)*\.npu\(\)", "out:"),
        (lambda: read_only(np.zeros((4, 8), np.float32)), (1.0,), ValueError, "read-only", "out:"),
        (lambda: [[0.0] * 8] * 4, (1.0,), TypeError, "expected a tensor, got list", "out:"),
        (lambda: np.zeros((4, 8), np.float32), ("1",), TypeError, "pass a Python float", "value:"),
        (lambda: np.zeros((4, 8), np.float32), (1.0, 0.5), TypeError, "pass a Python int", "start:"),
        (lambda: np.zeros((4, 8), np.float32), (1.0, 128), errors.OutOfRange, "-128 to 127", "start:"),
        (lambda: np.zeros((4, 8), np.float32), (), TypeError, "takes 3 arguments", "def fill"),
        (lambda: np.zeros((4, 8), np.float32), (1.0, 0, 0), TypeError, "too many", "def fill"),
    ],
)
def test_a_bad_argument_is_refused_at_its_line_and_nothing_is_written(make, rest, error, words, line):
    out = make()
    with pytest.raises(error, match=words) as raised:
        fill[1](out, *rest)
    assert raised.value.location.text.strip().startswith(line)
    assert not np.asarray(out).any()


@pytest.mark.parametrize("items", [0, -1, 2.0, True, "2", (None, 0), (None, 1, {}), 1 << 20, ()])
def test_bad_brackets(items):
    with pytest.raises(ValueError, match="hint"):
        fill[items]


def test_a_strided_argument_is_taken_as_dense_with_an_error():
    whole = np.zeros((4, 16), np.float32)
    with jumar.capture_findings() as found:
        fill[1](whole[:, :8], 1.0)
    assert whole.ravel().tolist() == [1.0] * 32 + [0.0] * 32
    assert [(f.kind, f.severity) for f in found] == [("misuse", "error")]
    assert "not contiguous" in found[0].message


@pl.jit
def count_blocks(out: pl.Tensor[[128, 8], pl.DT_INT64]):
    with pl.section_vector():
        pl.init_output(out, offset=pl.get_block_idx() * 8, size=8, value=pl.get_block_num())


@pytest.mark.parametrize(
    ("chosen", "blocks"),
    [({}, 64), ({"default_blocks": "1"}, 1), ({"chip": "950-28"}, 56)],
)
def test_default_blocks(chosen, blocks):
    out = np.zeros((128, 8), np.int64)
    with jumar.options(**chosen):
        count_blocks(out)
    assert out[:, 0].tolist() == [blocks] * blocks + [0] * (128 - blocks)


def test_more_blocks_than_cores_run_in_waves_with_a_warning():
    out = np.zeros((128, 8), np.int64)
    with jumar.capture_findings() as found:
        count_blocks[128](out)
    assert (out == 128).all()
    assert [f.severity for f in found] == ["warning"] and "at most 64" in found[0].hint


def test_static_sizes_are_compiled_once_each():
    @pl.jit
    def measure(x: pl.Tensor[[pl.DYNAMIC, pl.STATIC, ...], pl.DT_INT64]):
        with pl.section_vector():
            pl.init_output(x, size=1, value=x.shape[0] * 100 + x.shape[1] * 10 + x.shape[2])

    for shape in [(1, 2, 3), (4, 2, 3), (4, 2, 5)]:
        x = np.zeros(shape, np.int64)
        measure[1](x)
        assert x.flat[0] == int("".join(map(str, shape)))
    assert measure.static_shapes_seen == [{"x": (None, 2, 3)}, {"x": (None, 2, 5)}]


@dataclass
class Tiling:
    index: int
    scale: float
    negate: bool
    table: int[3]


@pl.jit
def look_up(out: pl.Tensor[[1], pl.DT_FP32], tiling: Tiling):
    with pl.section_vector():
        value = tiling.table[tiling.index] * tiling.scale
        pl.init_output(out, size=1, value=-value if tiling.negate else value)


def test_tiling_data_is_read_at_run_time():
    out = np.zeros(1, np.float32)
    for tiling, expected in [(Tiling(2, 0.5, False, [1, 2, 7]), 3.5), (Tiling(0, 2, True, (3, 0, 0)), -6)]:
        look_up[1](out, tiling)
        assert out[0] == expected


def test_bad_tiling_data():
    out = np.zeros(1, np.float32)
    with pytest.raises(ValueError, match="field table: expected a sequence of 3"):
        look_up[1](out, Tiling(0, 1.0, False, [1, 2]))
    with pytest.raises(TypeError, match="expected a Tiling"):
        look_up[1](out, 3)
    with jumar.capture_findings() as found:
        look_up[1](out, Tiling(1 << 40, 1.0, False, [1, 2, 3]))
    assert [f.kind for f in found] == ["out-of-bounds"]


class Key:
    TENS = TilingKeyField(bits=1, values=[1, 2])
    ONES = TilingKeyField(bits=2, values=[3, 4, 5])

    def is_valid(self, key):
        return key != (2, 5)


@pl.jit(tiling_key=Key, datatype={"out": "element"})
def keyed(out: pl.Tensor[[2], element]):  # noqa: F821
    with pl.section_vector():
        pl.init_output(out, size=2, value=TENS * 10 + ONES)  # noqa: F821


@pytest.mark.parametrize(("dtype", "array_type"), [(pl.DT_BF16, ml_dtypes.bfloat16), (pl.DT_UINT8, np.uint8)])
def test_tiling_and_datatype_keys_are_constants(dtype, array_type):
    out = np.zeros(2, array_type)
    for key in keyed.tiling_key.legal_keys():
        keyed[None, 1, key, {"out": dtype}](out)
        assert out.tolist() == [key["TENS"] * 10 + key["ONES"]] * 2


@pytest.mark.parametrize(
    ("key", "words"),
    [({"TENS": 2, "ONES": 5}, "is_valid"), ({"TENS": 3, "ONES": 3}, "cannot be 3"), ({"TENS": 1}, "fields")],
)
def test_bad_tiling_keys(key, words):
    with pytest.raises(ValueError, match=words):
        keyed[None, 1, key, {"out": pl.DT_FP32}]


def test_a_keyed_kernel_needs_brackets():
    with pytest.raises(errors.NotSupported, match=r"keyed\[stream, blocks, tiling_key, datatype\]"):
        keyed(np.zeros(2, np.float32))


@pytest.mark.parametrize(
    "fields", [[], [(1, [1, 2, 3])], [(0, [1])], [(2, [1, 1])], [(2, [0.5])], [(40, [0]), (25, [0])]]
)
def test_bad_tiling_key_classes(fields):
    members = {f"F{n}": TilingKeyField(bits=bits, values=values) for n, (bits, values) in enumerate(fields)}
    with pytest.raises(ValueError, match="Bad"):
        pl.jit(tiling_key=type("Bad", (), members))


def test_kernels_of_one_factory_keep_their_own_values():
    def make(size, value):
        @pl.jit
        def kernel(out: pl.Tensor[[size], pl.DT_INT32]):
            with pl.section_vector():
                pl.init_output(out, size=out.shape[0], value=value)

        return kernel

    for size, value in [(3, 7), (3, 8), (5, 7)]:
        out = np.zeros(size, np.int32)
        make(size, value)[1](out)
        assert out.tolist() == [value] * size


def test_an_absent_tensor_is_none_in_the_kernel():
    @pl.jit
    def has_bias(bias: pl.Ptr[pl.DT_FP32], out: pl.Tensor[[1], pl.DT_INT32]):
        with pl.section_vector():
            pl.init_output(out, size=1, value=1 if bias is None else 2)

    out = np.zeros(1, np.int32)
    for bias, expected in [(None, 1), (np.zeros(3, np.float32), 2)]:
        has_bias[1](bias, out)
        assert out[0] == expected


def test_an_ordinary_function_passes_through_jit():
    assert pl.jit()(lambda x: x + 1)(2) == 3
