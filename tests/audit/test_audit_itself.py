import numpy as np
import pypto_pro.language as pl
import pytest

from audit import audit_regions
from jumar.base.dtypes import INT64
from jumar.emit import Region
from jumar.ir.builder import current
from jumar.ir.records import Access
from jumar.ops import registry


def copy_word(emitter, tensor, *, source, target):
    read = emitter.access(tensor, Access.READ, Region(0, 8)).pointer
    written = emitter.access(tensor, Access.WRITE, Region(16, 8)).pointer
    (written + target).store((read + source).load(INT64))


@pytest.mark.parametrize(
    ("source", "target", "fault"),
    [(0, 0, ""), (8, 0, "depends on an undeclared"), (0, 8, "wrote an undeclared")],
)
def test_a_body_that_strays_is_caught(monkeypatch, source, target, fault):
    faults = audit_regions(monkeypatch)
    monkeypatch.setattr(registry, "OPS", {})

    @registry.op("Test")
    def stray(tensor):
        current().issue(pl.PipeType.MTE3, copy_word, tensor, source=source, target=target)

    @pl.jit
    def kernel(words: pl.Tensor[[4], pl.DT_INT64]):
        with pl.section_vector():
            stray(words)

    kernel[1](np.arange(1, 5))
    assert all(fault in found for found in faults) and bool(faults) == bool(fault)
