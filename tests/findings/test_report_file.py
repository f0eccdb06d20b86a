"""Keeping the report's file up to date, and reading one that somebody has edited."""

import json
import random

import pytest

import jumar
from jumar import findings
from jumar.findings import journal, report
from jumar.findings.finding import Finding, SourceLine
from jumar.findings.report import Report


def finding(number, severity="error", count=1):
    site = SourceLine("k.py", number, text='数据\n   "count": 5,')
    return Finding("race", severity, "k", count, f"a {severity}", "hint", (site,))


def test_the_file_is_always_the_sum_of_all_that_was_added(tmp_path):
    path, rng = tmp_path / "r.json", random.Random(1)
    launches, counts, errors = 0, {}, set()
    for _ in range(150):
        news = Report(rng.choice([0, 1, 1, 7]))
        launches += news.launches
        for key in ("findings", "baselined"):
            for line in rng.sample(range(5), rng.choice([0, 0, 1, 2])):
                each = finding(line, rng.choice(["warning"] * 5 + ["error"]), rng.choice([1, 3, 40]))
                getattr(news, key).append(each)
                counts[key, line] = counts.get((key, line), 0) + each.count
                errors |= {(key, line)} if each.is_error else set()
        report.append(path, news)
        document = json.loads(path.read_bytes())
        saved = {
            (k, f["sites"][0]["line"]): f for k in ("findings", "baselined") for f in document.get(k, ())
        }
        assert (document["launches"], {key: f["count"] for key, f in saved.items()}) == (launches, counts)
        assert {key for key, f in saved.items() if f["severity"] == "error"} == errors


def test_a_launch_that_adds_no_finding_does_not_go_through_the_earlier_ones(tmp_path, monkeypatch):
    path = tmp_path / "r.json"
    report.append(path, Report(1, [finding(number) for number in range(200)]))
    report.append(path, Report(1, [finding(7)]))
    with monkeypatch.context() as patch:
        patch.delattr(Finding, "from_json")
        patch.delattr(Finding, "to_json")
        for news in [Report(1, [finding(9)])] * 5 + [Report(1)] * 100:
            report.append(path, news)
    saved = report.read(path)
    assert (saved.launches, [each.count for each in saved.findings[6:10]]) == (107, [1, 2, 1, 6])


def test_a_new_finding_does_not_parse_the_earlier_ones_unless_the_file_has_changed(tmp_path, monkeypatch):
    path = tmp_path / "r.json"
    report.append(path, Report(1, [finding(1)], [finding(2)]))
    with monkeypatch.context() as patch:
        patch.delattr(Finding, "from_json")
        for number in 1, 3, 3, 4:
            report.append(path, Report(1, [finding(number)]))
    path.write_bytes(path.read_bytes().replace(b'"launches": 5', b'"launches": 8'))
    report.append(path, Report(1, [finding(5)]))
    expected = Report(9, [finding(1, count=2), finding(3, count=2), finding(4), finding(5)], [finding(2)])
    assert path.read_bytes().decode() == json.dumps(expected.to_json(), indent=1, ensure_ascii=False) + "\n"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"hint":', '"tip":', "it lacks 'hint'"),
        ('"line":', '"row":', "it lacks 'line'"),
        ('"kind": "race"', '"kind": []', "a value in it has the wrong type"),
        ('"sites": [', '"sites": [7,', "a value in it has the wrong type"),
    ],
)
def test_a_damaged_baseline_is_explained(old, new, words, tmp_path):
    (tmp_path / "b.json").write_bytes(Report(1, [finding(1)]).to_bytes().replace(old.encode(), new.encode()))
    with jumar.options(baseline=tmp_path / "b.json") as policy, pytest.raises(ValueError, match=f"{words}$"):
        findings.begin(policy)


WARNS = "from jumar import findings; from jumar.base import options\n" + (
    "def test(): findings.add('misuse', 'warning', 'message', 'hint', options.current())\n"
)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["-c", f"{WARNS}test()"], 0),
        (["--fail-on", "warning", "-c", f"{WARNS}test()"], 3),
        (["--fail-on", "warning", "-m", "pytest", "-p", "jumar.pytest_plugin", "warns.py"], 1),
    ],
)
def test_fail_on_warning(arguments, status, python, tmp_path):
    (tmp_path / "warns.py").write_text(WARNS)
    result = python("-m", "jumar", "run", *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert (result.returncode, "warning[misuse]" in result.stdout + result.stderr) == (status, True)


def test_fail_on_yields_to_the_baseline_and_to_check_warn():
    warning = finding(1, "warning")
    for check, news, failures in [
        ("error", Report(1, [warning]), [warning]),
        ("error", Report(1, [], [warning]), []),
        ("warn", Report(1, [warning]), []),
    ]:
        with jumar.options(check=check, fail_on="warning") as policy:
            assert journal.Entry(news, policy, ()).failures == failures
