"""No way of naming an output replaces a file that Jumar did not write, and no failure leaves a mess."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import jumar
from jumar import cli
from jumar.base import outputs
from jumar.findings import report
from jumar.findings.finding import Finding
from jumar.findings.report import Report
from jumar.timeline import chrome, page, profile_files

STORED = Path(__file__).parents[1] / "stored" / "0.1.0"
SCRIPT = "print('ran')\n"
LAUNCH = "import jumar; jumar.install(); import kernels; print('ran')"
FOREIGN = {
    "a.py": SCRIPT,
    "blank.json": "\n",
    "version.json": '{"version": 1, "name": "mine"}',
    "scanner.json": '{"version": 1, "launches": 2, "findings": [{"rule": "E501"}]}',
    "more.json": '{"version": 1, "launches": 2, "findings": [], "notes": "mine"}',
    "deep.json": '{"a":' + "[" * 100_000,
    "chrome.json": '{"displayTimeUnit":"ns","traceEvents":[\n{"ph":"M","name":"process_name","pid":1}]}',
    "npu.json": '[{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Ascend Hardware"}}]',
    "page.html": '<!doctype html>\n<html lang="en">\n<title>Jumar timeline</title>\n<p>My notes',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(os, "execv", lambda *_: pytest.fail("the program ran"))
    shutil.copyfile(STORED / "kernels.py", "kernels.py")
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def refused(folder, capsys):
    """Runs a command that must end with one line and status 2, and change nothing. Gives the line."""

    def run(*arguments):
        before, variables = contents(folder), os.environ.copy()
        with pytest.raises(SystemExit) as ending:
            cli.main(arguments)
        os.environ.clear()
        os.environ.update(variables)
        out, err = capsys.readouterr()
        assert (ending.value.code, out, err.count("\n"), contents(folder)) == (2, "", 1, before)
        return err

    return run


def python(*arguments, stdout=subprocess.PIPE, preexec_fn=None, **variables):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **variables}
    streams = {"stdout": stdout, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.run([sys.executable, *arguments], env=environment, preexec_fn=preexec_fn, **streams)


@pytest.mark.parametrize("name", FOREIGN)
def test_a_users_file_is_never_replaced(name, refused):
    Path(name).write_text(FOREIGN[name])
    Path(f"link-{name}").symlink_to(name)
    for given in (name, f"link-{name}"):
        for option in ["report"] + ["trace"] * (name != "a.py"):
            for command in (["run", f"--{option}", given, "a.py"], ["env", f"--{option}", given]):
                assert f"cannot write the {option}" in refused(*command)
            with pytest.raises(ValueError, match="would be lost"), jumar.options(**{option: given}):
                pass
        with pytest.raises(ValueError, match="would be lost"):
            profile_files.write_trace_view(given, [])
    assert Path(name).read_text() == FOREIGN[name]


def test_one_kind_of_output_does_not_replace_another(refused):
    shutil.copyfile(STORED / "baseline.json", "known.json")
    shutil.copyfile(STORED / "trace.json", "trace.json")
    refused("run", "--report", "trace.json", "kernels.py")
    refused("run", "--report", "new.json", "--trace", "known.json", "kernels.py")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("newdir/", "names a folder"),
        ("newdir/.", "names a folder"),
        ("/dev/null", "not a regular file"),
        ("kernels.py/r.json", "Not a directory"),
        ("loop", "symbolic links"),
        ("new.py", "it is the script"),
    ],
)
def test_a_name_that_cannot_be_a_report(name, words, refused):
    Path("loop").symlink_to("loop")
    assert words in refused("run", "--report", name, "new.py")


@pytest.mark.parametrize(
    "arguments",
    [["-c", LAUNCH], ["-m", "jumar", "run", "a.py"], ["-m", "pytest", "-p", "jumar.pytest_plugin", "a.py"]],
    ids=["python", "jumar", "pytest"],
)
def test_a_variable_is_refused_alike(arguments, folder):
    Path("a.py").write_text(SCRIPT)
    before = contents(folder)
    result = python(*arguments, JUMAR_REPORT="a.py", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    assert contents(folder) == before


def test_the_report_cannot_share_a_file_with_the_programs_output():
    with open("out.txt", "w") as out:
        result = python("-m", "jumar", "run", "--report", "/dev/stdout", "kernels.py", stdout=out)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1) and "open streams" in result.stderr


@pytest.mark.parametrize("room", [10, 500], ids=["at the start", "at a launch"])
def test_a_failed_write_is_one_line_and_leaves_no_draft(room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = python("-m", "jumar", "run", "--report", "r.json", "kernels.py", preexec_fn=limit)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "r.json: File too large\n" in result.stderr
    assert sorted(os.listdir()) == ["kernels.py", "r.json"][: 1 + (room > 10)]
    assert room == 10 or (report.read(Path("r.json")) == Report() and "error[race]" in result.stderr)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("report.json", outputs.REPORT),
        ("trace.json", outputs.trace_kind("t.json")),
        ("trace.html", outputs.trace_kind("t.html")),
    ],
)
def test_our_own_and_empty_files_are_replaced_through_links(name, kind, folder):
    ours = (STORED / name).read_bytes()
    current = {"report.json": Report().to_bytes().decode(), "trace.json": chrome.head()}.get(
        name, page.head()
    )
    target, link = folder / "target", folder / name
    link.symlink_to(target)
    for earlier in (b"", ours, b"\xef\xbb\xbf" + ours.replace(b"\n", b"\r\n"), current.encode()):
        target.write_bytes(earlier)
        target.chmod(0o640)
        outputs.write(link, kind, b"new")
        assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (
            True,
            b"new",
            0o640,
        )


def test_the_profiler_replaces_only_its_own_files(folder):
    shutil.copyfile(STORED / "trace_view.json", "trace_view.json")
    for _ in range(2):
        profile_files.write_all(folder, [])
    assert "racy" not in Path("trace_view.json").read_text()
    Path("kernel_details.csv").write_text("Step Id,Device_id,Name\n")
    with pytest.raises(ValueError, match="would be lost"):
        profile_files.write_all(folder, [])


def test_drafts_spare_the_users_files_and_those_of_a_killed_writer_go(folder):
    Path(".r.json.draft").write_text("mine")
    Path(".jumar-draft-killed").mkdir()
    Path(".jumar-draft-killed/draft").touch()
    report.start(folder / "r.json")
    assert sorted(os.listdir()) == [".r.json.draft", "kernels.py", "r.json"]


@pytest.mark.parametrize(
    "text", ["mine", json.dumps({"version": 1, "launches": 2, "findings": [], "by": "me"}, indent=1)]
)
def test_a_file_that_takes_the_reports_place_during_a_run_is_left_alone(text, folder):
    path = folder / "r.json"
    report.append(path, Report(1))
    path.write_text(text)
    with pytest.raises(ValueError, match="would be lost"):
        report.append(path, Report(1, [Finding("race", "error", "k", 1, "message", "hint")]))
    assert path.read_text() == text
