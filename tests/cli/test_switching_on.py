"""`jumar run`, `jumar env` and `jumar.install()`, each in a process where Jumar starts out switched off."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from jumar.compat.hook import SITE

JUMAR = [sys.executable, "-m", "jumar"]
WHOSE_PYPTO = "import pypto; print(pypto.options.__module__)"
OURS = "jumar.compat.classic\n"


@pytest.fixture
def run(tmp_path):
    def run(*command, **variables):
        environment = {**os.environ, "PYTHONPATH": "", **variables}
        environment.pop("JUMAR_RUN", None)
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def real_pypto(tmp_path):
    (tmp_path / "pypto.py").write_text("def options(): pass")


@pytest.mark.parametrize(
    "ending",
    ["pass", "sys.exit(7)", "raise SystemExit('bye')", "def f(): 1 / 0\nf()", "def (", "os._exit(5)"],
)
@pytest.mark.parametrize("how", [["my script.py"], ["-m", "my script"]], ids=["file", "module"])
def test_run_cannot_be_told_from_python(run, tmp_path, how, ending):
    start = "import os, sys\nprint(__name__, sys.argv, sys.path[0], flush=True)\n"
    (tmp_path / "my script.py").write_text(start + ending)
    arguments = [*how, "--check", "x", "--", "-m", "-h"]
    ours, plain = run(*JUMAR, "run", *arguments), run(sys.executable, *arguments)
    assert (ours.returncode, ours.stdout, ours.stderr) == (plain.returncode, plain.stdout, plain.stderr)


def test_children_inherit_jumar_and_its_options(run, tmp_path):
    show = "from jumar.base.options import current as c; print(c().threads, c().watches, c().trace)"
    child = [sys.executable, "-c", f"{WHOSE_PYPTO}; {show}"]
    parent = f"import subprocess; subprocess.run({child}, cwd='/')"
    flags = ["--threads", "5", "--watch", "a[0]", "--watch", "b[1]", "--trace", "t.json"]
    result = run(*JUMAR, "run", *flags, "-c", parent, JUMAR_THREADS="1")
    assert result.stdout == f"{OURS}5 ('a[0]', 'b[1]') {tmp_path / 't.json'}\n"


@pytest.mark.parametrize(
    "arguments, variables, message",
    [
        (["--chip", "910", "-c", "print(1)"], {}, "--chip cannot be '910': expected 950-32 or 950-28"),
        (["-c", "print(1)"], {"JUMAR_THREADS": "many"}, "JUMAR_THREADS cannot be 'many'"),
        (["--baseline", "none.json", "-c", "print(1)"], {}, "none.json"),
        ([], {}, "name a script"),
    ],
)
def test_run_refuses_bad_options_before_the_program_starts(run, arguments, variables, message):
    result = run(*JUMAR, "run", *arguments, **variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


def test_env_switches_a_shell_on_and_keeps_its_paths_as_text(run):
    switch_on = f'eval "$({shlex.join(JUMAR)} env --check warn)"'
    python = shlex.join([sys.executable, "-c", WHOSE_PYPTO])
    script = f'{switch_on}; {switch_on}; {python}; echo "$JUMAR_CHECK ${{PYTHONPATH#*:}}"'
    assert run("sh", "-c", script, PYTHONPATH="it's $(here)").stdout == f"{OURS}warn it's $(here)\n"


def test_env_serves_python_where_the_c_library_cannot_be_built(run, tmp_path):
    result = run(*JUMAR, "env", JUMAR_CACHE_DIR=str(tmp_path), PATH="", CC="no-such-compiler")
    assert result.returncode == 0 and "export PYTHONPATH=" in result.stdout
    assert "not C or C++" in result.stderr


def test_a_hidden_sitecustomize_still_runs(run, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("import builtins; builtins.MARK = 'ran'")
    assert run(*JUMAR, "run", "-c", "print(MARK)", PYTHONPATH="own").stdout == "ran\n"


def test_a_real_package_is_shadowed_only_when_switched_on(run, real_pypto):
    assert run(sys.executable, "-c", f"import jumar; {WHOSE_PYPTO}").stdout == "pypto\n"
    assert run(sys.executable, "-c", f"import jumar; jumar.install(); {WHOSE_PYPTO}").stdout == OURS


def test_install_after_the_real_package_says_what_to_do(run, real_pypto):
    result = run(sys.executable, "-c", "import pypto, jumar; jumar.install()")
    assert "call jumar.install() before `import pypto`" in result.stderr


def test_install_loads_nothing_heavy(run):
    heavy = "{'numpy', 'torch', 'llvmlite', 'rich'}"
    code = f"import sys, jumar; jumar.install(); jumar.install(); print({heavy} & set(sys.modules))"
    assert run(sys.executable, "-c", code).stdout == "set()\n"


def test_the_language_loads_no_slow_library_before_a_kernel_needs_it(run):
    slow = "{'ml_dtypes', 'scipy', 'torch', 'rich'}"
    code = f"import sys, jumar.language; print({slow} & set(sys.modules))"
    assert run(sys.executable, "-c", code).stdout == "set()\n"


@pytest.mark.parametrize(
    "start",
    [
        "import torch; jumar.install()",
        "jumar.install(); import torch",
        "jumar.install(); import torch_npu, torch",
    ],
)
def test_torch_gets_its_device_in_any_order(run, start):
    code = f"import jumar; {start}; print(torch.ones(1, device='npu') + 1)"
    assert run(sys.executable, "-c", code).stdout == "tensor([2.], device='npu:0')\n"


def test_an_old_torch_still_imports_and_torch_npu_says_what_to_install(run, tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '2.1.0'")
    result = run(*JUMAR, "run", "-c", "import torch; print(torch.__version__); import torch_npu")
    assert result.stdout == "2.1.0\n"
    assert "to torch 2.1.0" in result.stderr.splitlines()[-1] and "pip install" in result.stderr


FINDING_IN_A_POOL = """
import multiprocessing
import pypto_pro.language
from jumar import findings
from jumar.base import options

def work(severity):
    findings.add("misuse", severity, "Something is wrong.", "Mend it.", options.current(), kernel="k")

if __name__ == "__main__":
    import sys
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(work, [sys.argv[1]])
"""


@pytest.mark.parametrize("severity, status", [("error", 3), ("warning", 0)])
@pytest.mark.parametrize("way", ["{jumar} run {flags}", 'eval "$({jumar} env {flags})"; {python}'])
def test_a_workers_finding_reaches_the_report_and_the_exit_status(run, tmp_path, way, severity, status):
    (tmp_path / "pool.py").write_text(FINDING_IN_A_POOL)
    start = way.format(jumar=shlex.join(JUMAR), python=shlex.quote(sys.executable), flags="--report r.json")
    assert run("sh", "-c", f"{start} pool.py {severity}").returncode == status
    findings = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert [finding["severity"] for finding in findings] == [severity]


def test_run_writes_a_report_however_the_program_ends(run, tmp_path):
    assert run(*JUMAR, "run", "--report", "r.json", "-c", "import os; os._exit(9)").returncode == 9
    assert json.loads((tmp_path / "r.json").read_text()) == {"version": 1, "launches": 0, "findings": []}


def test_an_unrelated_program_leaves_the_report_alone(run, tmp_path):
    (tmp_path / "r.json").write_text("kept")
    result = run(sys.executable, "-c", "print(open('r.json').read())", PYTHONPATH=SITE, JUMAR_REPORT="r.json")
    assert result.stdout == "kept\n"


def test_the_backend_of_a_real_torch_npu_is_not_loaded(run, tmp_path):
    metadata = tmp_path / "torch_npu-2.7.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: torch_npu\nVersion: 2.7\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\ntorch_npu = torch_npu:_autoload\n")
    result = run(*JUMAR, "run", "-c", "import torch; print(torch.npu.get_soc_version())")
    assert (result.stdout, result.stderr) == ("260\n", "")
