import linecache
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

import jumar
from jumar.findings import journal
from jumar.findings.finding import merge
from jumar.fix.runs import Run
from jumar.fix.session import Session
from jumar.runtime import recording


class InProcess:
    """Runs a script's drafts in this process, which saves each run the start of Python."""

    def __init__(self, path, monkeypatch):
        self.path, self.monkeypatch, self.runs = path, monkeypatch, 0
        self.original = path.read_bytes()

    def run(self, drafts, seed=None):
        self.runs += 1
        folder = self.path.parent / f"run{len(os.listdir(self.path.parent))}"
        folder.mkdir()
        self.path.write_bytes(drafts.changed[0].data if drafts.changed else self.original)
        linecache.clearcache()
        status, entries = 1, []
        with self.monkeypatch.context() as patch:
            patch.setenv("JUMAR_FIXING", str(folder))
            patch.setattr(recording, "_seen", set())
            patch.setattr(recording, "_kinds", recording.Counter())
            with jumar.options(schedule_seed=seed, threads=1), journal.diverted(entries.append):
                with suppress(AssertionError, RuntimeError):
                    runpy.run_path(str(self.path))
                    status = 0
        self.path.write_bytes(self.original)
        found = merge(finding for entry in entries for finding in entry.news.findings)
        return replace(Run.read(folder, drafts, status, ""), findings=found)


@pytest.fixture
def fixed(tmp_path, monkeypatch):
    """Gives the session for a script, with the resulting `text`."""

    def fix(text, minimize=False):
        folder = tmp_path / f"script{len(os.listdir(tmp_path))}"
        folder.mkdir()
        (folder / "script.py").write_text(text)
        session = Session.of(InProcess(folder / "script.py", monkeypatch), minimize=minimize)
        session.text = session.drafts.changed[0].draft if session.drafts.changed else text
        return session

    return fix


@pytest.fixture
def command(tmp_path):
    def run(*arguments):
        words = [sys.executable, "-m", "jumar", "fix", "--threads", "1", *arguments]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, timeout=120)

    return run
