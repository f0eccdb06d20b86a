"""`--trace FILE.json`, the terminal summary and `jumar compare`."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from timed_kernels import arrays, chain, make_stream, many, racy, squashed, stuck

import jumar
from jumar import cli
from jumar.base.errors import RuntimeFailure
from jumar.timeline import chrome, trace_file


@pytest.fixture
def trace(tmp_path):
    with jumar.options(trace=tmp_path / "trace.json") as options:
        yield options.trace


def instructions(path):
    return [e for e in json.loads(path.read_bytes())["traceEvents"] if e.get("cat") in ("op", "critical")]


def run(tmp_path, code, *flags):
    (tmp_path / "main.py").write_text(f"import os, signal\nfrom timed_kernels import *\n{code}")
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    command = [sys.executable, "-m", "jumar", "run", *flags, "main.py"]
    return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)


def test_the_events_of_a_chain(trace):
    chain[1](*arrays())
    load, add, store = instructions(trace)
    assert [(e["name"], e["ts"], e["dur"]) for e in (load, add, store)] == [
        ("load", 0, 0.155),
        ("add", 0.498, 0.081),
        ("store", 0.588, 0.156),
    ]
    source = Path(load["args"]["file"]).read_text().splitlines()
    assert load["args"]["source"] == source[load["args"]["line"] - 1].strip()
    assert add["args"]["waited_for"] == f"load at timed_kernels.py:{load['args']['line']}"


def test_several_launches_keep_to_the_trace_event_format(trace):
    for launch in (make_stream(1024, 2)[3], chain[2], chain[2]):
        launch(*arrays(5, 7168))
    events = json.loads(trace.read_bytes())["traceEvents"]
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    threads = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert sorted(processes.values()) == ["AIV0", "AIV1", "AIV2", "launches (estimated)"]
    assert sorted(threads.values()) == sorted(["MTE2", "V", "MTE3"] * 3)
    assert len({tid for _, tid in threads}) == 9
    assert {e["ph"] for e in events} == {"M", "X"}
    tracks = {}
    for event in (e for e in events if e["ph"] == "X"):
        assert type(event["pid"]) is type(event["tid"]) is int and event["ts"] >= 0 and event["dur"] > 0
        start, length = round(event["ts"] * 1000), round(event["dur"] * 1000)
        tracks.setdefault(event["tid"], []).append((start, start + length))
    # Viewers drop slices that overlap on one thread.
    assert all(a[1] <= b[0] for slices in tracks.values() for a, b in itertools.pairwise(slices))
    assert len(instructions(trace)) == 5 * 7 * 3 + 6 + 6
    assert [each.kernel for each in chrome.read(trace)] == ["stream", "chain", "chain"]


@pytest.mark.parametrize(("most", "kept", "cores"), [(25, 20, 2), (7, 7, 1)])
def test_beyond_the_cap_whole_cores_are_kept(trace, monkeypatch, most, kept, cores):
    monkeypatch.setattr(trace_file, "MOST_EVENTS", most)
    many[4](10)
    events = instructions(trace)
    assert (len(events), len({e["pid"] for e in events}), events[0]["cat"]) == (kept, cores, "critical")
    assert chrome.read(trace)[0].instructions == 40


def test_a_deadlock_leaves_what_ran(trace):
    with jumar.capture_findings(), pytest.raises(RuntimeFailure, match="deadlock"):
        stuck[1](*arrays())
    assert [e["name"] for e in instructions(trace)] == ["load"]
    assert not chrome.read(trace)[0].is_complete


def test_a_deleted_file_is_started_again_and_a_changed_one_is_left_alone(trace):
    chain[1](*arrays())
    trace.unlink()
    chain[1](*arrays())
    assert len(chrome.read(trace)) == 1
    trace.write_text("mine\n")
    with pytest.raises(ValueError, match="something other than Jumar's trace"):
        chain[1](*arrays())
    assert trace.read_text() == "mine\n"


def test_the_summary_is_printed_once_for_equal_launches(trace, capsys):
    for _ in range(3):
        make_stream(6400, 1)[4](*arrays(3))
    text = capsys.readouterr().err
    assert text.count("estimate for stream") == 1
    assert "154 kB at" in text and "1.33 times the mean work" in text and "1 of 4 are idle" in text
    assert "store waits for exp at timed_kernels.py:" in text


def test_children_add_to_the_file_and_a_kill_loses_nothing(tmp_path):
    (tmp_path / "t.json").write_text(chrome.head() + chrome.tail(900))
    code = """
import subprocess, sys
chain[1](*arrays())
subprocess.run([sys.executable, "-c", "from timed_kernels import *; many[1](3)"])
chain[1](*arrays())
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert run(tmp_path, code, "--trace", "t.json").returncode == -9
    assert [each.kernel for each in chrome.read(tmp_path / "t.json")] == ["chain", "many", "chain"]


def test_a_run_that_does_not_ask_loads_none_of_this(tmp_path):
    code = (
        "import sys\nchain[1](*arrays())\nprint([name for name in sys.modules if 'jumar.timeline' in name])"
    )
    result = run(tmp_path, code)
    assert (result.stdout, result.stderr) == ("[]\n", "")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--trace", "main.py/t.json"], "cannot write"),
        (["--trace", "t.json", "--report", "t.json"], "overwrite"),
    ],
)
def test_a_bad_file_is_refused_before_the_script_runs(tmp_path, flags, words):
    result = run(tmp_path, "print('ran')", *flags)
    assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


def test_a_race_is_no_way_to_win_a_comparison(tmp_path, capsys):
    paths = [tmp_path / "a.json", tmp_path / "b.json"]
    for kernel, path in zip((chain, racy), paths, strict=True):
        with jumar.options(trace=path), jumar.capture_findings():
            kernel[1](*arrays())
        assert ("it has a race" in capsys.readouterr().err) == (kernel is racy)
    cli.main(["compare", *map(str, paths)])
    text = capsys.readouterr().out
    assert "B has a race" in text and "A has a race" not in text


def test_compare(tmp_path, capsys):
    paths = [tmp_path / "a.json", tmp_path / "b.json"]
    for buffers, path in enumerate(paths, 1):
        with jumar.options(trace=path):
            if buffers == 1:
                many[1](1)
            make_stream(1024, buffers)[1](*arrays(64, 8192))
    a, b = (chrome.read(path)[-1].cycles for path in paths)
    assert cli.main(["compare", *map(str, paths)]) == 0
    text = capsys.readouterr().out
    assert text.startswith("Estimates") and f"stream: B is {a / b:.2f} times as fast" in text
    assert "only in A: many" in text and "us  pl.load(tile, x, [row, column])" in text
    cli.main(["compare", str(paths[1]), str(paths[1])])
    assert "stream: about the same" in capsys.readouterr().out


def test_a_file_gives_back_the_whole_estimate(tmp_path):
    with jumar.options(trace=tmp_path / "trace.json"), jumar.capture_estimates() as estimates:
        squashed[2](*arrays(2))
    assert estimates[0].causes and estimates[0].parts and chrome.read(tmp_path / "trace.json") == estimates


def test_compare_takes_any_number_of_files(tmp_path, capsys):
    paths, cycles = [str(tmp_path / f"{buffers}.json") for buffers in (1, 3, 2)], []
    for buffers, path in zip((1, 3, 2), paths, strict=True):
        with jumar.options(trace=path):
            make_stream(1024, buffers)[1](*arrays(8, 8192))
        cycles.append(chrome.read(Path(path))[0].cycles)
    assert cli.main(["compare", *paths]) == 0
    text = capsys.readouterr().out
    assert f"stream: B is the fastest; it is {cycles[0] / cycles[1]:.2f} times as fast as A" in text
    assert [line.split() for line in text.splitlines() if "blocks" in line] == [["blocks", "1", "1", "1"]]
    assert cli.main(["compare", paths[0]]) == 0
    assert "A is limited by" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:500], "is not a trace"),
        (lambda text: "[]", "a bare list of events"),
        (lambda text: text.replace('"version":1', '"version":2'), "it has version 2"),
        (lambda text: text.replace('\\"cycles\\":1777', '\\"cycles\\":null'), "damaged"),
        (lambda text: chrome.head() + chrome.tail(0), "holds no launch"),
    ],
)
def test_compare_refuses_other_files(trace, capsys, damage, words):
    chain[1](*arrays())
    other = trace.with_name("other.json")
    other.write_text(damage(trace.read_text()))
    with pytest.raises(SystemExit) as exit:
        cli.main(["compare", str(trace), str(other)])
    assert exit.value.code == 2 and words in capsys.readouterr().err
