import os
import subprocess
import sys
from pathlib import Path

import pytest

from jumar import acl, findings
from jumar.acl.abi import handles, toolkit
from jumar.acl.runtime import library
from jumar.acl.runtime.memory import TORCH_MEMORY, heap

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture
def found(monkeypatch):
    """The test's findings. It starts as a process would that has used neither the host API nor torch."""
    monkeypatch.delitem(sys.modules, TORCH_MEMORY, raising=False)

    def reset():
        handles.live.clear()
        for block in heap.live():
            heap.free(block)
        vars(library.library).clear()

    reset()
    with findings.capture() as captured:
        yield captured
    reset()


@pytest.fixture
def device(found):
    with acl.Device() as opened:
        yield opened


@pytest.fixture(scope="session")
def home():
    return toolkit.ensure_built()


@pytest.fixture(scope="session")
def build(home, tmp_path_factory):
    """Compile a client as users do, and give a function that runs it."""

    def compile_client(source, *flags):
        source = CLIENTS / source
        program = tmp_path_factory.mktemp("client") / source.stem
        compiler = ["cc", "-std=c11"] if source.suffix == ".c" else ["c++", "-std=c++17"]
        paths = [f"-I{home}/include", f"-L{home}/lib64"]
        libraries = ["-lascendcl", "-lnnopbase", "-lopapi", "-pthread"]
        options = ["-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        subprocess.run([*compiler, *options, source, "-o", program, *flags, *paths, *libraries], check=True)

        def run(*arguments, **variables):
            environment = {**os.environ, "LD_LIBRARY_PATH": f"{home}/lib64", **variables}
            return subprocess.run(
                [program, *arguments], env=environment, capture_output=True, encoding="utf-8", timeout=120
            )

        return run

    return compile_client
