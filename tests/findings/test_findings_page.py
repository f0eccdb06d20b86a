"""The examples of docs/findings.md."""

import contextlib
import re
import runpy
from pathlib import Path

import pytest

from jumar import findings
from jumar.base.errors import RuntimeFailure

PAGE = (Path(__file__).parents[2] / "docs" / "findings.md").read_text(encoding="utf-8")
PRELUDE, *_, CAPTURING = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
EXAMPLES = dict(re.findall(r"### (\S+)\n.*?```python\n(.*?)```", PAGE, re.DOTALL))


def run(path, *blocks):
    path.write_text("".join([PRELUDE, *blocks]), encoding="utf-8")
    with findings.capture() as found, contextlib.suppress(RuntimeFailure):
        runpy.run_path(str(path))
    return found


@pytest.mark.parametrize("kind", ["race", "deadlock", "out-of-bounds", "uninitialized", "misuse"])
def test_an_example_has_its_finding_only_without_the_fix(kind, tmp_path):
    assert run(tmp_path / "fixed.py", EXAMPLES[kind]) == []
    faulty = re.sub(r".*# fix\n", "", EXAMPLES[kind])
    assert {finding.kind for finding in run(tmp_path / "faulty.py", faulty)} == {kind}


def test_the_sample_is_what_the_terminal_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (finding,) = run(tmp_path / "copy_rows.py", re.sub(r".*# fix\n", "", EXAMPLES["race"]))
    assert f"```text\n{finding}\n```" in PAGE, f"\n{finding}"


def test_capturing(tmp_path):
    assert run(tmp_path / "capturing.py", EXAMPLES["race"], CAPTURING) == []
