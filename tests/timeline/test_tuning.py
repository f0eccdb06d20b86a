"""`jumar.capture_estimates` and `jumar.tune`."""

import io
import runpy
import sys
from pathlib import Path

import pytest
from timed_kernels import arrays, chain, make_stream, many, racy, stuck

import jumar


def stream(columns, buffers):
    make_stream(columns, buffers)[64](*arrays(64, 8192))


def test_each_capture_gets_the_launches_inside_it(capsys):
    with jumar.capture_estimates() as outer:
        many[64](10)
        with jumar.capture_estimates() as inner:
            chain[1](*arrays())
    many[64](10)
    assert [each.kernel for each in outer] == ["many", "chain"] and inner == outer[1:]
    assert (inner[0].microseconds, inner[0].gm_bytes) == (1777 / 1650, 51200)
    assert [line.op for line in inner[0].critical_path] == ["load", "store", "add"]
    assert repr(inner) == "[<Estimate for chain: 1.08 us>]" and capsys.readouterr().err == ""


def test_the_fastest_wins_and_what_does_not_compile_is_set_aside():
    ranking = jumar.tune(stream, columns=[256, 1024, 65536], buffers=(1, 2))
    assert ranking.best == {"columns": 1024, "buffers": 2}
    assert [tuple(each.choice.values()) for each in ranking] == [(1024, 2), (1024, 1), (256, 2), (256, 1)]
    assert [each.choice["columns"] for each in ranking.set_aside] == [65536, 65536]
    table = str(ranking).splitlines()
    assert table[0].split()[:3] == ["columns", "buffers", "estimate"]
    assert table[1].split()[:3] == ["1024", "2", f"{ranking[0].microseconds:.2f}"]
    assert table[6].startswith("  columns=65536, buffers=1") and "timed_kernels.py:" in table[6]


@pytest.mark.parametrize("check", ["error", "warn", "off"])
def test_a_fault_is_no_way_to_win(check, capsys):
    def run(kernel):
        if kernel:
            kernel[1](*arrays())
        assert kernel is not racy, "the race is the better reason"

    with jumar.options(check=check), jumar.capture_findings() as found:
        ranking = jumar.tune(run, kernel=[racy, stuck, None, chain])
    assert ranking.best == {"kernel": chain} and found == [] and capsys.readouterr().err == ""
    reasons = [each.reason.split(" in ")[0] for each in ranking.set_aside]
    assert reasons == ["error[race]", "error[deadlock]", "it launches no kernel"]


def test_a_wrong_result_is_set_aside_and_a_fault_of_the_script_is_raised():
    def run(count):
        many[64](count)
        assert 1 / count < 0.5, "wrong"

    with pytest.raises(ValueError, match="every one was set aside(.|\n)*count=1  AssertionError: wrong"):
        _ = jumar.tune(run, count=[1]).best
    with pytest.raises(ZeroDivisionError):
        jumar.tune(run, count=[0])


@pytest.mark.parametrize(("values", "error"), [(16, TypeError), ("16", TypeError), ([], ValueError)])
def test_choices_must_be_lists(values, error):
    with pytest.raises(error, match="columns"):
        jumar.tune(stream, columns=values, buffers=[1])


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    jumar.tune(lambda count: many[64](count), count=[1, 2])
    assert "tuning" in terminal.getvalue()


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/tune_matmul.py"), run_name="__main__")
    text = capsys.readouterr().out
    assert "best: {'side': 128, 'depth': 128, 'buffers': 2}" in text
    assert "side=256, depth=128, buffers=2" in text.partition("set aside:")[2]
