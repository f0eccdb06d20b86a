"""Kernel files as people save them."""

import runpy

import numpy as np
import pytest
from kernel_text import outputs

from jumar.base import errors

TEXT = """\
# coding: {coding}
from __future__ import annotations
import jumar.language as pl

def make():
    @pl.jit(
        auto_mutex=True,
    )
    def kernel(out: pl.Tensor[[16], pl.DT_INT64], a: pl.DT_INT64, b: pl.DT_INT64):
        '''加一
at column 0'''
# 第一列的注释
        with pl.section_vector():
            结果 = a + {addend}  # 注释
            out[0] = 结果
    return kernel
"""

FORMS = {
    "plain": ("utf-8", lambda text: text.encode()),
    "crlf": ("utf-8", lambda text: text.replace("\n", "\r\n").encode()),
    "bom": ("utf-8", lambda text: text.encode("utf-8-sig")),
    "tabs": ("utf-8", lambda text: text.replace("    ", "\t").encode()),
    "gbk": ("gbk", lambda text: text.encode("gbk")),
    "carriage returns": ("utf-8", lambda text: text.replace("\n", "\r").encode()),
    "other line breaks in a comment": ("utf-8", lambda text: text.replace("第一", "\f\x85\u2028").encode()),
    "no last newline": ("utf-8", lambda text: text.rstrip().encode()),
}


def saved(folder, form, addend):
    coding, encode = FORMS[form]
    path = folder / f"内核 {form}.py"
    path.write_bytes(encode(TEXT.format(coding=coding, addend=addend)))
    return runpy.run_path(str(path))["make"]()


@pytest.mark.parametrize("form", FORMS)
def test_same_result(tmp_path, form):
    assert outputs(saved(tmp_path, form, 1), 4)[0] == 5


@pytest.mark.parametrize("form", FORMS)
def test_right_line_and_carets(tmp_path, form):
    with pytest.raises(errors.NameNotFound) as caught:
        outputs(saved(tmp_path, form, "missing"))
    assert caught.value.location.line == 14
    assert caught.value.location.quote() == ("结果 = a + missing  # 注释", " " * 11 + "^" * 7)


def test_a_combining_accent_takes_no_column(tmp_path):
    with pytest.raises(errors.NameNotFound) as caught:
        outputs(saved(tmp_path, "plain", "cafe\u0301"))
    assert caught.value.location.quote()[1] == " " * 11 + "^" * 4


def test_a_file_that_is_edited_and_run_again_gives_the_new_kernel(tmp_path):
    assert [outputs(saved(tmp_path, "plain", addend))[0] for addend in (1, 20)] == [1, 20]


def test_missing_source_is_named_as_the_cause():
    names = {}
    exec(compile(TEXT.format(coding="utf-8", addend=1), "<no file>", "exec"), names)
    with pytest.raises(errors.NotSupported, match="keeps no source"):
        names["make"]()[1](np.zeros(16, np.int64), 0, 0)
