"""The debugger from the command line and under pytest, and its absence from runs that do not ask for it."""

import subprocess
import sys

import pytest
from helpers.verdicts import zeros

import jumar
import jumar.language as pl
from jumar import codegen

PROGRAM = """\
import sys
import numpy as np
import pypto_pro.language as pl

@pl.jit
def square(out: pl.Tensor[[4], pl.DT_INT32]):
    with pl.section_vector():
        for i in pl.range(4):
            # 平方
            out[i] = i * i

def test_square():
    out = np.zeros(4, np.int32)
    square[1](out)
    print("result", out, "jumar.probes" in sys.modules)

if __name__ == "__main__":
    test_square()
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "test_k.py").write_text(PROGRAM, "utf-8-sig", newline="\r\n")

    def run(*arguments, keys=""):
        command = [sys.executable, "-m", "jumar", "run", *arguments]
        return subprocess.run(command, cwd=tmp_path, input=keys, capture_output=True, text=True, timeout=120)

    return run


def test_a_plain_run_does_not_load_the_debugger(run):
    assert run("test_k.py").stdout == "result [0 1 4 9] False\n"


def test_requests_that_never_applied_say_so(run):
    flags = [
        "--break",
        "test_k.py:9",
        "--break",
        "k.py:10",
        "--break",
        "./test_k.py:10:AIC0",
        "--watch",
        "cube.out[9]",
    ]
    result = run(*flags, "test_k.py")
    assert result.returncode == 0 and "result [0 1 4 9]" in result.stdout
    assert sorted(result.stderr.splitlines()) == [
        "jumar: --break ./test_k.py:10:AIC0 never stopped: that line was compiled for a vector core, "
        "but never ran on AIC0",
        "jumar: --break k.py:10 never stopped: no kernel that was launched has a statement on that line",
        "jumar: --break test_k.py:9 never stopped: no kernel that was launched has a statement on that line",
        "jumar: --watch 'cube.out[9]' names no argument or tile of any kernel that was launched; "
        "square has out",
    ]


@pytest.mark.parametrize(("last", "status", "ending"), [("c", 0, "1 passed"), ("q", 2, "Quitting debugger")])
def test_it_prompts_while_pytest_captures(run, last, status, ending):
    keys = f"condition i == 3\nc\np i, out\n{last}\n"
    result = run("--break", "test_k.py:10", "-m", "pytest", "-p", "no:cacheprovider", "test_k.py", keys=keys)
    assert "-> out[i] = i * i" in result.stdout and "(3, array([0, 1, 4, 0]" in result.stdout
    assert result.returncode == status and ending in result.stdout, result.stdout + result.stderr


def test_only_a_run_that_asks_gets_other_code(monkeypatch, capsys):
    @pl.jit
    def kernel(out: pl.Tensor[[4], pl.DT_FP32]):
        with pl.section_vector():
            out[0] = out[1] / 2.0

    texts, generate = [], codegen.generate
    monkeypatch.setattr(codegen, "generate", lambda *a, **k: texts.append(generate(*a, **k)) or texts[-1])
    for options in ({}, {"watches": ["out[0]"]}, {"watches": ["out[1]"]}, {"first_nan": True}, {}):
        with jumar.options(**options):
            kernel[1](zeros(4))
    assert ["jumar_hook" in text.instructions + text.programs for text in texts] == [False, True, True]
    assert capsys.readouterr().err.count("jumar: ") == 3
