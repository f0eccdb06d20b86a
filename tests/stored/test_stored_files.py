"""What users stored with an earlier release opens, whole, for ever.

Commit eaa9a16 wrote the files in 0.1.0/, which must never be edited or written again. The report, the
baseline and the traces are those of kernels.py there, and exported/ holds examples/host_api/ops.py.
Of trace.html, which only a browser reads, just the lines that tell it from other pages are kept.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jumar import cli
from jumar.acl.abi import toolkit
from jumar.findings import report
from jumar.timeline import chrome

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(HERE / "0.1.0", tmp_path / "stored")


def run(folder, *arguments):
    command = [sys.executable, "-m", "jumar", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=120)


def part_of(loaded, saved):
    """`loaded`, as plain JSON, without the keys that later releases have added."""
    if isinstance(saved, dict):
        return {key: part_of(loaded[key], value) for key, value in saved.items()}
    if isinstance(saved, list):
        return [part_of(*pair) for pair in zip(loaded, saved, strict=True)]
    return loaded


@pytest.mark.parametrize(
    ("name", "found", "held_back"),
    [("baseline.json", ["race", "misuse"], []), ("report.json", ["out-of-bounds"], ["race", "misuse"])],
)
def test_a_report_opens_whole(stored, name, found, held_back):
    saved, loaded = json.loads((stored / name).read_bytes()), report.read(stored / name)
    assert part_of(loaded.to_json(), saved) == saved
    assert [[each.kind for each in part] for part in (loaded.findings, loaded.baselined)] == [
        found,
        held_back,
    ]
    assert all(each.sites[0].text in str(each) for each in loaded.findings + loaded.baselined)


@pytest.mark.parametrize(
    ("name", "arguments", "count"), [("baseline.json", [], 2), ("report.json", ["overrun"], 3)]
)
def test_a_baseline_still_holds_back_its_findings(stored, name, arguments, count):
    flags = ["--default-blocks", "1", "--baseline", name, "--report", "new.json"]
    result = run(stored, "run", *flags, "kernels.py", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    new = report.read(stored / "new.json")
    assert (new.findings, len(new.baselined)) == ([], count)


def test_a_trace_opens_whole(stored, capsys):
    path = stored / "trace.json"
    launches = [e["args"] for e in json.loads(path.read_bytes())["traceEvents"] if e.get("cat") == "launch"]
    estimates = {args["id"]: json.loads(args["estimate"]) for args in launches if "estimate" in args}
    saved, loaded = [estimates[args["id"]] for args in launches], chrome.read(path)
    assert [each.kernel for each in loaded] == ["racy", "racy", "double", "double"]
    assert part_of([each.to_json() for each in loaded], saved) == saved
    assert cli.main(["compare", str(path), str(path)]) == 0
    assert "double: about the same" in capsys.readouterr().out


def test_a_new_run_replaces_the_old_files(stored):
    for trace in ("trace.json", "trace.html"):
        result = run(stored, "run", "--report", "report.json", "--trace", trace, "-c", "")
        assert (result.returncode, result.stderr) == (0, "")
        assert (stored / trace).read_bytes() != (HERE / "0.1.0" / trace).read_bytes()
    assert report.read(stored / "report.json") == report.Report()


def test_a_new_export_replaces_the_old_one(stored):
    shutil.copyfile(stored / "exported/jumar_sources/pad.py", stored / "new.py")
    assert run(stored, "export", "new.py", "-o", "exported").returncode == 0
    assert [path.name for path in (stored / "exported/jumar_sources").iterdir()] == ["new.py"]


@pytest.mark.skipif(
    platform.machine() != "x86_64" or platform.libc_ver()[1] < "2.34",
    reason="the stored library is for x86-64 with glibc 2.34 or later",
)
def test_a_c_program_calls_an_exported_folder_through_its_old_library(stored):
    home, exported = toolkit.ensure_built(), stored / "exported"
    paths = [f"-I{exported}", f"-I{home}/include", f"-L{exported}", f"-L{home}/lib64"]
    source = HERE.parents[1] / "examples/host_api/main.cpp"
    libraries = ["-lcust_opapi", "-lascendcl", "-lnnopbase"]
    subprocess.run(["c++", source, "-o", stored / "pad", *paths, *libraries], check=True)
    environment = {**os.environ, "LD_LIBRARY_PATH": f"{exported}:{home}/lib64"}
    result = subprocess.run([stored / "pad"], env=environment, capture_output=True, text=True, timeout=120)
    padded = "2 rows: 2 2 -1 -1 -1 -1\n5 rows: 5 5 5 5 5 -1\n3 rows: 3 3 3 -1 -1 -1\n"
    assert (result.stdout, result.stderr, result.returncode) == (padded, "", 0)
