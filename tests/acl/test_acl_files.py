"""`jumar export` spares the user's files, and the toolkit's cache mends itself."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from jumar import cli
from jumar.acl.abi import toolkit

STORED = Path(__file__).parents[1] / "stored" / "0.1.0" / "exported"


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Exports a script, which imports `pad`, into out/."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copytree(STORED / "jumar_sources", "mine")
    yield lambda: cli.main(["export", "mine/ops.py", "-o", "out"])
    sys.modules.pop("pad", None)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def assert_refused(export, capsys):
    before = contents("out")
    with pytest.raises(SystemExit) as ending:
        export()
    assert (ending.value.code, capsys.readouterr().err.count("\n"), contents("out")) == (2, 1, before)


@pytest.mark.parametrize(
    "name",
    [
        "out",
        "out/libcust_opapi.so",
        "out/aclnn_pad_rows.h",
        "out/jumar_operators.json",
        "out/jumar_sources",
        "out/jumar_sources/ops.py",
        "out/jumar_sources/notes.txt",
    ],
)
def test_an_export_replaces_nothing_of_the_users(name, export, capsys):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text('{"version": 1}')
    assert_refused(export, capsys)
    assert Path(name).read_text() == '{"version": 1}'
    assert ("pad" in sys.modules) == name.endswith(".h")  # only the script knows its headers' names


def test_an_export_does_not_reach_through_a_link(export, capsys):
    shutil.copytree(STORED, "out")
    Path("out/jumar_sources").rename("elsewhere")
    Path("out/jumar_sources").symlink_to("../elsewhere")
    assert_refused(export, capsys)
    assert sorted(os.listdir("elsewhere")) == ["ops.py", "pad.py"]


def test_files_that_were_added_to_an_export_stay(export, capsys):
    shutil.copytree(STORED, "out")
    added = ["out/main.cpp", "out/jumar_sources/pad.json", "out/jumar_sources/extra.py"]
    for name in added:
        Path(name).write_text("# mine")
    assert export() == 0
    assert [Path(name).read_text() for name in added] == ["# mine"] * 3
    Path("mine/extra.py").write_text("")
    Path("mine/ops.py").write_text("from pad import pad_rows\nimport extra\n")
    assert_refused(export, capsys)
    del sys.modules["extra"]


@pytest.fixture
def cached(home, tmp_path, monkeypatch):
    """A toolkit in a cache of its own, which is built by copying."""
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(toolkit, "_populate", lambda to: shutil.copytree(home / "lib64", to / "lib64", True))
    return toolkit.ensure_built()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("lib64/libjumar_acl.so", lambda path: path.write_bytes(b"")),
        ("lib64/libjumar_opapi.so", lambda path: path.write_bytes(bytes(path.stat().st_size))),
        ("lib64/libascendcl.so", Path.unlink),
        ("lib64", shutil.rmtree),
        ("contents.json", lambda path: path.write_text("[1]")),
    ],
)
def test_a_damaged_toolkit_is_built_again(name, damage, cached):
    (cached / "notes.txt").write_text("mine")
    whole = contents(cached / "lib64")
    damage(cached / name)
    assert toolkit.ensure_built() == cached
    assert contents(cached / "lib64") == whole and (cached / "notes.txt").exists()


def test_what_a_killed_build_left_is_removed_with_no_new_build(cached, monkeypatch):
    (cached.parent / "building-killed" / "lib64").mkdir(parents=True)
    monkeypatch.delattr(toolkit, "_populate")
    assert [toolkit.ensure_built()] == list(cached.parent.iterdir())
