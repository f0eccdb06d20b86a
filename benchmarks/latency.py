"""What a user waits for before any work is done. Each figure comes from fresh processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PREAMBLE = f"""
import sys, time, timeit
sys.path.insert(0, {str(Path(__file__).parent.parent / "examples")!r})
import jumar
jumar.install()
"""
IMPORT = "start = time.perf_counter()\nimport pypto_pro.language\nprint(time.perf_counter() - start)"
TINY = """
import numpy as np, add
x, out = np.ones((2, 8, 64), np.float32)
launch = lambda: add.add[1](x, x, out)
"""
ATTENTION = """
import numpy as np, flash_attention
q, out = np.ones((2, 1, 128, 128), np.float16)
launch = lambda: flash_attention.attention_with_{}[1](q, q, q, out)
"""
FIRST_CALL = "print(timeit.timeit(launch, number=1))"
WARM_CALL = "print(min(timeit.repeat(launch, number=200, repeat=10)) / 200)"

# What is timed, its program, whether the disk cache starts empty, and the limit in seconds.
CASES = [
    ("`import pypto_pro.language`", IMPORT, False, 0.4),
    ("first call of a small kernel", TINY + FIRST_CALL, True, 0.5),
    ("first call of flash attention, tile ops", ATTENTION.format("tiles") + FIRST_CALL, True, 1.5),
    ("the same from the disk cache", ATTENTION.format("tiles") + FIRST_CALL, False, 0.2),
    (
        "first call of flash attention, vector functions",
        ATTENTION.format("registers") + FIRST_CALL,
        True,
        1.5,
    ),
    ("the same from the disk cache", ATTENTION.format("registers") + FIRST_CALL, False, 0.2),
    ("warm launch of a tiny kernel", TINY + WARM_CALL, False, 200e-6),
]


def seconds(program, cache, bytecode, python=sys.executable):
    environment = {**os.environ, "JUMAR_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": bytecode}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return float(subprocess.check_output([python, "-c", PREAMBLE + program], env=environment))


def rows(runs=3):
    with tempfile.TemporaryDirectory() as folder:
        for title, program, cold, limit in CASES:
            seconds(program, f"{folder}/warm", folder)
            caches = [tempfile.mkdtemp(dir=folder) if cold else f"{folder}/warm" for _ in range(runs)]
            yield title, min(seconds(program, cache, folder) for cache in caches), limit
