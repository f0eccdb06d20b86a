"""Signatures, error classes, and what becomes of calls that are out of date."""

import importlib
import inspect
import warnings

import numpy as np
import pypto_pro.language as pl
import pytest
from helpers.verdicts import assert_clean, vec, zeros
from pypto_pro import _errors as errors

import jumar

Square = pl.Tensor[[16, 16], pl.DT_FP32]


@pytest.mark.parametrize(
    "declaration",
    [
        "array(size, /, *, dtype)",
        "astype(x, dtype, /)",
        "axpy(out, src, alpha, /)",
        "const(value, dtype, /)",
        "init_output(tensor, *, offset=0, size, value=0)",
        "load(dst_tile, src_tensor, /, offsets, *, order=None, l2_cache_mode=None)",
        "make_list_tensor_desc(addrs, shape=None)",
        "reinterpret(tile, /, *, dtype=None, shape=None, layout=None)",
        "set_ctrl_spr(start_bit, end_bit, value, /)",
        "set_saturation_flag(*, mode, enable)",
        "set_validshape(tile, /, shape)",
    ],
)
def test_signature(declaration):
    name = declaration.partition("(")[0]
    parameters = inspect.signature(getattr(pl, name)).parameters.values()
    assert f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}" == declaration


@pytest.mark.parametrize(
    ("builtin", "names"),
    [
        (TypeError, "InvalidType"),
        (ValueError, "InvalidArgument InvalidOperation InvalidShape InvalidVal OutOfRange"),
        (ValueError, "InvalidFormat InvalidTile CommonExternal"),
        (NotImplementedError, "NotSupported DynamicShapeUnsupported"),
        (RuntimeError, "RuntimeFailure CommonInner PassInner CodegenInner"),
        (KeyError, "KeyNotFound"),
        (NameError, "NameNotFound"),
        (OSError, "BadFd"),
        (UserWarning, "CapacityUnknown CheckSkipped MutexMismatch"),
    ],
)
def test_each_error_is_also_a_builtin(builtin, names):
    base = errors.PyptoProWarning if builtin is UserWarning else errors.PyptoProError
    for name in names.split():
        assert {builtin, base} <= set(getattr(errors, name).__mro__)


def test_other_chips_and_several_cards_say_that_they_are_not_supported():
    with pytest.raises(errors.NotSupported, match="models the Ascend 950"):
        pl.jit(arch="9201")
    with pytest.raises(errors.NotSupported, match="not supported yet"):
        assert pl.distribute
    with pytest.raises(errors.NotSupported, match="not supported yet"):
        importlib.import_module("pypto_pro.language.distribute")


@pytest.mark.parametrize(
    ("strict", "ids", "expected"), [(True, [1], [errors.MutexMismatch]), (True, [0], []), (False, [1], [])]
)
def test_strict_warns_of_overlapping_tiles_without_a_common_mutex(strict, ids, expected):
    @pl.jit
    def kernel():
        with pl.section_vector():
            pl.make_tile_group(type=vec(8, 8), addrs=0, mutex_ids=[0])
            pl.make_tile_group(type=vec(8, 8), addrs=224, mutex_ids=ids)

    with jumar.options(strict=strict), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", errors.PyptoProWarning)
        kernel[1]()
    assert [warning.category for warning in caught] == expected


def test_small_names():
    @pl.inline
    def doubled(value):
        return pl.constexpr(2) * value  # jumar: ignore[portability]

    @pl.jit
    def kernel(x: pl.Tensor[[1], pl.DT_INT16], out: pl.Tensor[[3], pl.DT_FP32]):
        with pl.section_vector():
            out[0] = doubled(x[0])
            out[1] = pl.ceil(x[0] / 2)
            out[2] = pl.floor(x[0] / 2)

    out = zeros(3)
    assert_clean(kernel, np.array([2**16 - 3], np.uint16), out)
    assert out.tolist() == [-6, -1, -2]


def test_a_huge_launch_fails_as_a_launch_does():
    @pl.jit
    def kernel(out: Square):
        pass

    with pytest.raises(RuntimeError, match="Kernel launch failed"):
        kernel[1 << 32](zeros(16, 16))
