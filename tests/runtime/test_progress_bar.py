import contextlib
import io
import sys

import numpy as np
import pypto_pro.language as pl
import pytest

import jumar
from jumar.base.errors import RuntimeFailure
from jumar.runtime import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pl.jit
def last_block_spins(out: pl.Tensor[[16], pl.DT_INT32]):
    with pl.section_vector():
        while pl.get_block_idx() == 2 and out[0] == 0:
            pass


@pytest.mark.parametrize(
    ("stream", "quiet_seconds", "shown"),
    [(Terminal, 0, True), (Terminal, 1000, False), (io.StringIO, 0, False)],
)
def test_a_bar_shows_only_for_a_long_launch_on_a_terminal(stream, quiet_seconds, shown, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setenv("TERM", "xterm")
    with contextlib.redirect_stderr(stream()), jumar.capture_findings(), jumar.options(timeout=1):
        with pytest.raises(RuntimeFailure):
            last_block_spins[3](np.zeros(16, np.int32))
        text = sys.stderr.getvalue()
    assert ("last_block_spins" in text and "2/3" in text) if shown else text == ""
