import subprocess
import sys

HEAD = """
import numpy as np
import pypto_pro.language as pl
from pypto_pro.runtime.tilingkey import TilingKeyField

class Key:
    ROWS = TilingKeyField(bits=2, values=[8, 16, 512, 4096])
    def is_valid(self, key):
        return key != (4096,)
"""
KEYED = """
@pl.jit(tiling_key=Key)
def keyed(x: pl.Tensor[[pl.DYNAMIC, 128], pl.DT_FP32]):
    with pl.section_vector():
        tile = pl.make_tile(pl.TileType(shape=[{rows}, 128], dtype=pl.DT_FP32), addr=0)
        pl.load(tile, x, [0, 0])
"""
MAPPED = """
@pl.jit
def mapped(x: pl.Tensor[[8, 64], pl.DT_FP32]):
    kind = pl.TileType(shape=[8, 64], dtype=pl.DT_FP32)
    with pl.section_vector():
        group = pl.make_tile_group(type=kind, addrs=0x1000, mutex_ids=[3, 4])
        twin = pl.make_tile(kind, addr=0x1800{size})
        pl.load(twin, x, [0, 0])
        pl.system.sync_src(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=5)
        pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=5)
"""
DRIVEN = """
def make(value):
    @pl.jit
    def made(x: pl.Tensor[[pl.STATIC], pl.DT_FP32]):
        with pl.section_vector():
            pl.init_output(x, size=x.shape[0], value=value)
    return made

def never_called():
    @pl.jit
    def unmade(x: pl.Tensor[[4], pl.DT_FP32]): ...

x = np.zeros(4, np.float32)
make(1.0)[1](x)
open(__file__ + ".seen", "w").write(str(x.sum()))
assert x.all()
"""


def check(tmp_path, text, *flags):
    path = tmp_path / "my kernels.py"
    path.write_text(HEAD + text)
    run = subprocess.run(
        [sys.executable, "-m", "jumar", "check", *flags, path], capture_output=True, text=True
    )
    return run.returncode, run.stdout


def test_every_legal_key_is_compiled_and_every_error_listed(tmp_path):
    other = KEYED.format(rows=8).replace("keyed", "other").replace("[0, 0]", "missing")
    status, text = check(tmp_path, KEYED.format(rows="ROWS") + other)
    assert status == 1
    assert "in keyed {'ROWS': 512}\n" in text and "NameNotFound" in text
    assert "2 kernels, 6 variants, 2 errors" in text


def test_the_fixed_file_passes(tmp_path):
    status, text = check(tmp_path, KEYED.format(rows="min(ROWS, 64)"))
    assert (status, text.partition(": ")[2]) == (0, "1 kernel, 3 variants, 0 errors\n")


def test_the_map(tmp_path):
    status, text = check(tmp_path, MAPPED.format(size=""), "--map")
    assert status == 0
    assert "UB: 4096 bytes used, 249856 free" in text and "0x00000-0x01000    4096  free" in text
    assert "mutex 4, aliases twin" in text and "mutex ids: 3, 4" in text and "flag ids MTE2->V: 5" in text


def test_strict_rejects_a_removed_keyword(tmp_path):
    assert check(tmp_path, MAPPED.format(size=", size=2048"))[0] == 0
    status, text = check(tmp_path, MAPPED.format(size=", size=2048"), "--strict")
    assert status == 1 and "does not compile `make_tile(size=)`" in text


def test_a_driver_makes_its_kernels_and_launches_nothing(tmp_path):
    status, text = check(tmp_path, DRIVEN)
    assert status == 0 and "1 kernel, 1 variant" in text and "not checked: unmade" in text
    assert (tmp_path / "my kernels.py.seen").read_text() == "0.0"


def test_a_file_that_is_not_python(tmp_path):
    status, text = check(tmp_path, "def broken(:\n")
    assert status == 1 and "my kernels.py:10" in text
