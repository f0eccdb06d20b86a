import os
import subprocess
from pathlib import Path

import pytest

from jumar import acl, findings
from jumar.acl.abi import handles, toolkit
from jumar.acl.runtime import library, memory, transfers
from jumar.device import streams

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture
def found(monkeypatch):
    """The test's findings. It starts as a process would that has used neither the host API nor torch."""
    monkeypatch.setattr(streams.framework, "sets_cards", False)

    def reset():
        handles.live.clear()
        for card in streams.CARDS:
            card.synchronize()
        for block in list(memory.owned.values()):
            transfers.release(block)
        vars(library.library).clear()
        library.library.__init__()
        streams.current.card = None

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

    def compile_client(source, *flags, compiler=None):
        source = CLIENTS / source
        program = tmp_path_factory.mktemp("client") / source.stem
        is_c = source.suffix == ".c" and compiler != "c++"
        compiler = ["cc", "-std=c11"] if is_c else ["c++", "-std=c++17"]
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
