"""The terminal, the report, baselines, comments and the exit status."""

import json
import runpy

import pytest

import jumar
from jumar import findings
from jumar.base.errors import SanitizerReplayError
from jumar.findings import journal, report


def launch(path):
    with findings.capture() as found:
        runpy.run_path(str(path))["launch"]()
    return found


def edited(path, old, new, **options):
    copy = path.with_name("edited.py")
    copy.write_text(path.read_text(encoding="utf-8").replace(old, new), **{"encoding": "utf-8", **options})
    return copy


def test_an_error_is_printed_once_and_reported_with_its_count(racy, python, tmp_path):
    (tmp_path / "r.json").write_bytes(report.Report(7, launch(racy)).to_bytes())
    code = "import racy; racy.launch(); racy.launch(); print('went on')"
    result = python("-m", "jumar", "run", "--report", "r.json", "-c", code)
    assert (result.returncode, result.stdout) == (3, "went on\n")
    assert result.stderr.count("pl.load(数据, x, [0, 0])") == 1
    assert "| " + "^" * 24 + " writes `数据`" in result.stderr
    assert "jumar: 1 error, 0 warnings" in result.stderr
    document = json.loads((tmp_path / "r.json").read_bytes())
    (finding,) = document["findings"]
    assert (document["version"], document["launches"]) == (1, 2)
    assert [finding[key] for key in ("kind", "severity", "kernel", "count")] == ["race", "error", "copy", 2]
    places = [(site["file"], site["line"], site["core"], site["pipe"]) for site in finding["sites"]]
    assert places == [(str(racy), 11, "AIV0", "MTE2"), (str(racy), 12, "AIV0", "MTE3")]


@pytest.mark.parametrize(
    ("check", "ending", "status", "reported"),
    [
        ("error", "raise SystemExit(0)", 3, 1),
        ("error", "raise SystemExit(7)", 7, 1),
        ("error", "os.kill(os.getpid(), 9)", -9, 1),
        ("warn", "", 0, 1),
        ("off", "", 0, 0),
    ],
)
def test_plain_python_however_it_ends(check, ending, status, reported, racy, python, tmp_path):
    result = python(
        "-c", f"import os, racy; racy.launch(); {ending}", JUMAR_CHECK=check, JUMAR_REPORT="r.json"
    )
    assert result.returncode == status, result.stderr
    assert len(report.read(tmp_path / "r.json").findings) == reported


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_of_a_pool_share_the_report_and_fail_the_run(method, racy, python, tmp_path):
    code = f"import multiprocessing as m, racy; m.get_context({method!r}).Pool(2).map(racy.launch, range(6))"
    assert python("-m", "jumar", "run", "--report", "r.json", "-c", code).returncode == 3
    merged = report.read(tmp_path / "r.json")
    assert (merged.launches, [finding.count for finding in merged.findings]) == (6, [6])


@pytest.mark.parametrize(
    ("comment", "remaining"),
    [
        ("# jumar: ignore[race]", 0),
        ("# 故意 # jumar:ignore[misuse, race]", 0),
        ("# jumar: ignore[misuse]", 1),
    ],
)
def test_a_comment_silences_its_kind(comment, remaining, racy):
    path = edited(
        racy, "x, [0, 0])", f"x,\n            [0, 0])  {comment}", newline="\r\n", encoding="utf-8-sig"
    )
    assert len(launch(path)) == remaining


@pytest.fixture
def baseline(racy, tmp_path):
    path = tmp_path / "baseline.json"
    path.write_text(json.dumps(report.Report(1, launch(racy)).to_json()))
    return path


def test_a_baseline_matches_moved_lines_and_carries_over(racy, baseline):
    moved = edited(racy, "        pl.load(数据, x, [0, 0])", "\n\n        pl.load(  # moved\n数据, x, [0,0])")
    entries = []
    with jumar.options(baseline=baseline), journal.diverted(entries.append):
        runpy.run_path(str(moved))["launch"]()
    assert (entries[0].news.findings, len(entries[0].news.baselined)) == ([], 1)


def test_a_baseline_does_not_cover_other_lines(racy, baseline):
    with jumar.options(baseline=baseline):
        assert len(launch(edited(racy, "数据", "row"))) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "cannot read"),
        ("[1", "not a report"),
        ("{}", "lacks 'version'"),
        ('{"version": 2}', "version 2"),
    ],
)
def test_a_bad_baseline_is_refused(text, words, tmp_path):
    if text:
        (tmp_path / "b.json").write_text(text)
    with jumar.options(baseline=tmp_path / "b.json") as policy, pytest.raises(ValueError, match=words):
        findings.begin(policy)


def test_the_report_never_replaces_the_baseline(baseline):
    with (
        jumar.options(baseline=baseline, report=baseline) as policy,
        pytest.raises(ValueError, match="overwrite"),
    ):
        findings.begin(policy)
    assert report.read(baseline).findings


def test_a_sanitized_kernel_raises(racy):
    with pytest.raises(SanitizerReplayError, match="sync_src") as raised:
        launch(edited(racy, "@pl.jit", "@pl.jit(sanitizer=True)"))
    assert [finding.kind for finding in raised.value.findings] == ["RACE"]
