import numpy as np
import pypto_pro.language as pl
import pytest

import jumar


def test_a_removed_name_outside_a_kernel_warns_at_its_line_or_is_rejected():
    with jumar.capture_findings() as found:
        assert pl.TensorLayout.NZ is pl.NZ
    assert [(f.kind, f.hint, f.sites[0].file) for f in found] == [("portability", "Use pl.Layout.", __file__)]
    with jumar.options(strict=True), pytest.raises(NotImplementedError, match="pl.TensorLayout.NZ"):
        assert pl.TensorLayout.NZ


def test_a_removed_name_inside_a_kernel_warns_once():
    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT32]):
        with pl.section_vector():
            pl.init_output(out, size=1, value=7 if pl.TensorLayout.ND == pl.ND else 0)

    out = np.zeros(1, np.int32)
    with jumar.capture_findings() as found:
        kernel[1](out)
        kernel[1](out)
    assert out[0] == 7
    assert [finding.sites[0].line for finding in found] == [kernel.function.__code__.co_firstlineno + 3]


def test_the_builders_of_upstreams_ir_say_that_they_are_not_supported():
    with pytest.raises(NotImplementedError, match=r"pl\.program has been removed"):
        assert pl.program
    assert not hasattr(pl, "no_such_name")
