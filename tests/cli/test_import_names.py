import importlib

import pypto
import pypto_pro
import pypto_pro.language as pl
import pytest

import jumar.language
from jumar.base import errors


def test_the_language_is_jumars_own():
    for name in ("load", "jit", "system", "Vf", "DT_FP16"):
        assert vars(pl)[name] is getattr(jumar.language, name)
    assert pypto_pro.DT_FP16 is pl.DT_FP16


@pytest.mark.parametrize(
    "module, name",
    [
        ("pypto_pro._errors", "InvalidShape"),
        ("pypto_pro.language.parser.diagnostics", "ParserTypeError"),
        ("pypto_pro.language.parser.diagnostics._exceptions", "ParserSyntaxError"),
        ("pypto_pro.runtime", "jit"),
        ("pypto_pro.runtime.platform", "get_platform_info"),
        ("pypto_pro.runtime.sanitizer_replay", "SanitizerReplayError"),
        ("pypto_pro.runtime.tilingkey", "TilingKeyField"),
        ("torch_npu.npu", "get_soc_version"),
    ],
)
def test_programs_find_names_where_they_look(module, name):
    assert getattr(importlib.import_module(module), name).__module__.startswith("jumar.")


def test_pypto_options_wraps_functions_and_blocks():
    @pypto.options(pass_options={"enable_slice": False})
    def double(x):
        with pypto.options("inner"):
            return 2 * x

    assert (double(1), double(2), double.__name__) == (2, 4, "double")
    with pytest.raises(TypeError, match="pass_option"):
        pypto.options(pass_option={})


def test_what_is_not_supported_says_so():
    with pytest.raises(AttributeError, match="not classic pypto"):
        _ = pypto.frontend
    with pytest.raises(errors.NotSupported, match="distribute is not supported yet"):
        importlib.import_module("pypto_pro.language.distribute")
