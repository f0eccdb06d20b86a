"""Runs the Python and shell blocks of pages, in order, as one session per page.

A block that shows a fault says so in a comment, such as `# error[race]`, and must have just those findings.
"""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import jumar

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [
    path for path in sorted(DOCS.iterdir()) if path.stem in ("commands", "device", "fused-operators", "torch")
]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SETS_UP = re.compile(r"pip install|scripts/")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_block_runs_with_the_findings_that_it_names(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    blocks, names = BLOCK.findall(page.read_text(encoding="utf-8")), {}
    assert blocks
    for number, (language, code) in enumerate(blocks):
        if language == "python":
            script = tmp_path / f"block{number}.py"
            script.write_text(code, encoding="utf-8")
            with jumar.capture_findings() as found:
                names = runpy.run_path(str(script), names)
            named = set(re.findall(r"#.*?\b((?:error|warning)\[[\w-]+\])", code))
            assert {f"{each.severity}[{each.kind}]" for each in found} == named, code
        elif not SETS_UP.search(code):
            subprocess.run(["sh", "-ec", code], check=True, timeout=120)
