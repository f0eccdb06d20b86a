"""Kernels given as text, so that tests can vary their syntax."""

import itertools
import linecache
import textwrap

import numpy as np

import jumar.language as pl
from jumar import findings

_numbers = itertools.count()
HEADER = """\
@pl.jit
def kernel(out: pl.Tensor[[16], pl.DT_{result}], a: pl.DT_{left}, b: pl.DT_{right}):
    with pl.section_vector():
"""


def execute(text, **names):
    """Runs the text as a notebook runs a cell, and gives its names."""
    file = f"<cell-{next(_numbers)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = {"pl": pl, "np": np, **names}
    exec(compile(text, file, "exec"), namespace)
    return namespace


def kernel_of(body, *, prelude="", result="INT64", left="INT64", right="INT64", **names):
    header = HEADER.format(result=result, left=left, right=right)
    text = f"{textwrap.dedent(prelude)}\n{header}{textwrap.indent(textwrap.dedent(body), ' ' * 8)}\n"
    return execute(text, **names)["kernel"]


def launch(kernel, a=0, b=0, dtype=np.int64):
    """The output, and the findings."""
    out = np.zeros(16, dtype)
    with findings.capture() as found:
        kernel[1](out, a, b)
    return out.tolist(), found


def outputs(kernel, a=0, b=0, dtype=np.int64):
    out, found = launch(kernel, a, b, dtype)
    assert not found, "\n".join(map(str, found))
    return out
