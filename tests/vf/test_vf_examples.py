import runpy
from pathlib import Path

import pytest

from jumar import findings


@pytest.mark.unaudited
@pytest.mark.parametrize(
    ("name", "kernels"), [("softmax_vf", 1), ("add_rms_norm_quant", 1), ("flash_attention", 2)]
)
def test_the_examples_are_right_in_a_hostile_order_and_in_todays_language(name, kernels, capsys, monkeypatch):
    monkeypatch.setenv("JUMAR_SCHEDULE", "random:1")
    monkeypatch.setenv("JUMAR_STRICT", "1")
    with findings.capture() as found:
        runpy.run_path(f"{Path(__file__).parents[2]}/examples/{name}.py", run_name="__main__")
    assert not found
    assert capsys.readouterr().out.count("matches NumPy") == kernels
