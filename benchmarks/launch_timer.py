"""A pytest plugin that adds up the time in launches, compiling included, for any release of Jumar."""

import os
import time
from pathlib import Path

from jumar.runtime.jit import Kernel

_launch, _seconds = Kernel._launch, []


def _timed(*arguments, **keywords):
    start = time.perf_counter()
    try:
        return _launch(*arguments, **keywords)
    finally:
        _seconds.append(time.perf_counter() - start)


Kernel._launch = _timed


def pytest_sessionfinish():
    Path(os.environ["LAUNCH_SECONDS_FILE"]).write_text(str(sum(_seconds)))
