import os
import subprocess
import sys

import pytest

RACY = """\
import numpy as np
import pypto_pro.language as pl

ROW = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)


@pl.jit
def copy(x: pl.Tensor[[1, 64], pl.DT_FP32], out: pl.Tensor[[1, 64], pl.DT_FP32]):
    with pl.section_vector():
        数据 = pl.make_tile(ROW, addr=0)
        pl.load(数据, x, [0, 0])
        pl.store(out, 数据, [0, 0])


def launch(*_):
    copy[1](np.ones((1, 64), np.float32), np.ones((1, 64), np.float32))
"""


@pytest.fixture
def racy(tmp_path):
    """A module whose `launch` races between its lines 11 and 12."""
    path = tmp_path / "racy.py"
    path.write_text(RACY, encoding="utf-8")
    return path


@pytest.fixture
def python(tmp_path):
    def run(*arguments, **variables):
        environment = {**os.environ, **variables}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8", timeout=120
        )

    return run
