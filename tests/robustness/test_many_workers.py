"""Local and socket workers of pytest-xdist in one run."""

import json
import os
import re
import subprocess
import sys

from execnet.script import socketserver
from kernel_files import python

SUITE = """\
import json, os, pathlib
import jumar.language as pl
import numpy as np
from jumar.codegen import cache
from jumar.base import options


@pl.jit
def stray(out: pl.Tensor[[4], pl.DT_INT64], index: pl.DT_INT64):
    with pl.section_vector():
        pl.setval(out, index, 1)


def test_stray(worker_id):
    stray[1](np.zeros(4, np.int64), 4)
    facts = [str(cache.directory()), options.current().threads]
    pathlib.Path(f"{worker_id}.json").write_text(json.dumps(facts))
"""


def test_workers_share_the_cache_the_cpus_and_the_report(tmp_path, monkeypatch):
    folder = tmp_path / "a suite"
    folder.mkdir()
    (folder / "test_suite.py").write_text(SUITE)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "cache"))
    command = [sys.executable, "-u", socketserver.__file__, "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = next(filter(None, (re.search(r"'127.0.0.1', (\d+)", line) for line in server.stdout)))[1]
            monkeypatch.setenv("JUMAR_REPORT", "report.json")
            workers = "--dist=each", "--tx=2*popen", f"--tx=socket=127.0.0.1:{port}//chdir={folder}"
            result = python(folder, "-m", "pytest", "-pjumar.pytest_plugin", "-pxdist.plugin", *workers)
        finally:
            server.kill()
    assert "3 failed" in result.stdout, result.stdout + result.stderr
    report = json.loads((folder / "report.json").read_text())
    assert (report["launches"], len(report["findings"])) == (3, 1)
    share = max(1, len(os.sched_getaffinity(0)) // 3)
    facts = [json.loads(path.read_text()) for path in folder.glob("gw*.json")]
    assert facts == [[str(tmp_path / "cache" / "objects"), share]] * 3
    # Three workers leave the entries that one process does, and no drafts.
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "alone"))
    python(folder, "-m", "pytest", "-pjumar.pytest_plugin", "-pxdist.plugin")
    shared, alone = ({path.name for path in tmp_path.glob(f"{name}/*/*/*")} for name in ("cache", "alone"))
    assert shared and shared == alone
