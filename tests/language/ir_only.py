"""Builds the IR of a few lines of a kernel, and generates no code."""

import re
import textwrap

import pytest
from frontend.kernel_text import execute

from jumar.base import options
from jumar.base.errors import PyptoProError

# `Vec[8, 64]:FP16` is a fresh tile, and `GM[8, 64]:FP16` a tensor. Keywords may follow, in brackets.
_OPERAND = re.compile(r"\b([A-Z]\w+)(\[[\d, ]+\]):(\w+)(?:\(([^()]*)\))?")
_REGISTER = re.compile(r"\breg:(\w+)")
_CUBE = re.compile(r"\b(Mat|Left|Right|Acc|Bias|Scaling|ScaleLeft|ScaleRight)\[")


def _declared(match, address=0):
    memory, shape, dtype, more = match.groups("")
    if memory == "GM":
        return f"pl.make_tensor(pl.make_ptr(p, dtype=pl.DT_{dtype}), {shape}, {more})"
    kind = f"shape={shape}, dtype=pl.DT_{dtype}, target_memory=pl.MemorySpace.{memory}, {more}"
    return f"pl.make_tile(pl.TileType({kind}), addr={address})"


def _in_vector_function(lines):
    body = _REGISTER.sub(r"vf.load_align(t, dtype=pl.DT_\1)", f"m = vf.create_mask()\n{lines}")
    return f"@pl.vector_function\ndef function(t, n):\n{textwrap.indent(body, '    ')}\n"


def kernel_text(lines):
    """Lines with `vf.` stand in a vector function, which has a tile `t` and a mask `m`.

    What comes before a line of `--` stands above the kernel.
    """
    before, _, lines = lines.rpartition("--\n")
    addresses = iter(range(0, 1 << 20, 0x4000))
    if "vf." in lines:
        before, lines = before + _in_vector_function(lines), "function(Vec[8, 64]:FP32, n)"
    section = "cube" if _CUBE.search(lines) and "vector:" not in lines else "vector"
    lines = _OPERAND.sub(
        lambda match: _declared(match, next(addresses) if match[1] in ("Vec", "Mat") else 0),
        lines.replace("vector:", ""),
    )
    head = "@pl.jit\ndef kernel(p: pl.Ptr[pl.DT_UINT8], n: pl.DT_INT64):\n"
    return f"{before}{head}    with pl.section_{section}():\n{textwrap.indent(lines, ' ' * 8)}\n"


def notices_of(lines, *, strict=False):
    with options.override(strict=strict) as chosen:
        return execute(kernel_text(lines))["kernel"].build({}, {}, chosen).tables.notices.entries


def variants(case):
    """`a <wrong|right> b` stands for a faulty text and its legal twin."""
    return [re.sub(r"<([^<>|]*)\|([^<>|]*)>", side, case) for side in (r"\1", r"\2")]


def assert_rejected(case, words, *, strict=False):
    faulty, twin = variants(case)
    with pytest.raises(PyptoProError, match=words) as raised:
        notices_of(faulty, strict=strict)
    assert raised.value.location.file.startswith("<cell") and not raised.value.__cause__
    assert notices_of(twin, strict=True) == []


def assert_older_only(case, words):
    [notice] = notices_of(variants(case)[0])
    assert re.search(words, f"{notice.message} {notice.hint}") and "August 2026" in notice.message
    assert_rejected(case, "November 2026 does not compile", strict=True)
