"""A pytest plugin that adds up the time in launches, compiling included, for any release of Jumar.

Two processes take turns, launch by launch, so that a slow minute of the machine slows both.
"""

import contextlib
import os
import time
from functools import cached_property
from pathlib import Path

from jumar.runtime.jit import Kernel

_launch, _seconds = Kernel._launch, []
_own_turn, _other_turn = map(int, os.environ["LAUNCH_TURN_PIPES"].split())


def _timed(*arguments, **keywords):
    with contextlib.suppress(BrokenPipeError):  # the other has finished
        os.write(_other_turn, b".")
    os.read(_own_turn, 1)
    start = time.perf_counter()
    try:
        return _launch(*arguments, **keywords)
    finally:
        _seconds.append(time.perf_counter() - start)


Kernel._launch = _timed
# The MX tests count variants through this private name, and would stop after their first launch.
Kernel._compiled_by_signature = cached_property(lambda kernel: kernel._variants)
Kernel._compiled_by_signature.__set_name__(Kernel, "_compiled_by_signature")
os.read(_own_turn, 1)


def pytest_sessionfinish():
    Path(os.environ["LAUNCH_SECONDS_FILE"]).write_text(" ".join(map(str, _seconds)))
