import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/split_k_matmul.py"


def run(*arguments):
    command = [sys.executable, "-m", "jumar", "run", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("flags, cores", [([], 32), (["--chip", "950-28", "--schedule", "random:1"], 28)])
def test_the_example_is_right_and_silent_without_torch(flags, cores):
    code = (
        f"import runpy, sys; sys.modules['torch'] = None; runpy.run_path({str(EXAMPLE)!r}, None, '__main__')"
    )
    result = run(*flags, "-c", code)
    assert (result.returncode, result.stderr) == (0, "")
    assert f"on {cores} cube and {2 * cores} vector cores matches NumPy" in result.stdout


def test_without_sync_all_the_clearing_races_with_the_adding(tmp_path):
    lines = [line for line in EXAMPLE.read_text().splitlines() if "system.sync_all" not in line]
    (tmp_path / "racy.py").write_text("\n".join(lines))
    result = run("--report", tmp_path / "report.json", tmp_path / "racy.py")
    (race,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    calls = {lines[site["line"] - 1].strip().partition("(")[0] for site in race["sites"]}
    assert (race["kind"], calls) == ("race", {"pl.init_output", "pl.store"})
    assert result.returncode != 0 and "sync_all" in result.stderr


def test_without_init_output_the_workspace_is_unwritten(tmp_path):
    source = EXAMPLE.read_text().replace("pl.init_output(", "pass  # ")
    (tmp_path / "uncleared.py").write_text(source)
    result = run("--report", tmp_path / "report.json", tmp_path / "uncleared.py")
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (finding["kind"], finding["severity"]) == ("uninitialized", "error") and result.returncode != 0
    assert "pl.init_output(workspace, offset=0, size=65536, value=0)" in finding["hint"]
