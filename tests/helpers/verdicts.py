"""Launching a kernel for its findings, and checking them against the kernel's text."""

import numpy as np
import pytest

import jumar.language as pl
from jumar import findings
from jumar.base.errors import RuntimeFailure

S, V, M, FIX = pl.PipeType.S, pl.PipeType.V, pl.PipeType.M, pl.PipeType.FIX
MTE1, MTE2, MTE3 = pl.PipeType.MTE1, pl.PipeType.MTE2, pl.PipeType.MTE3


def vec(rows, columns, dtype=pl.DT_FP32, **options):
    return pl.TileType(shape=[rows, columns], dtype=dtype, target_memory=pl.MemorySpace.Vec, **options)


def order(setter, waiter):
    pl.system.sync_src(set_pipe=setter, wait_pipe=waiter, event_id=0)
    pl.system.sync_dst(set_pipe=setter, wait_pipe=waiter, event_id=0)


def ramp(*shape, dtype=np.float32):
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def found(kernel, *arguments, blocks=1):
    with findings.capture() as captured:
        kernel[blocks](*arguments)
    return captured


def found_in_hang(kernel, *arguments, blocks=1):
    with findings.capture() as captured, pytest.raises(RuntimeFailure, match="hangs"):
        kernel[blocks](*arguments)
    return captured


def assert_clean(kernel, *arguments, blocks=1):
    captured = found(kernel, *arguments, blocks=blocks)
    assert not captured, "\n\n".join(map(str, captured))


def assert_only_older(captured, *spellings):
    """The findings are one portability warning for each of these, in order."""
    everything = "\n\n".join(map(str, captured)) or "no findings"
    assert [(f.kind, f.severity) for f in captured] == [("portability", "warning")] * len(spellings), (
        everything
    )
    assert all(words in f.message for f, words in zip(captured, spellings, strict=True)), everything


def expect(captured, verdict, *calls, says="", fix="", alone=True):
    """The one finding, such as a "race error", that is on the lines with `calls` and has these words."""

    def matches(finding):
        named = [{call for call in calls if call in site.text} for site in finding.sites]
        return (
            f"{finding.kind} {finding.severity}" == verdict and all(named) and set().union(*named) == {*calls}
        )

    everything = "\n\n".join(map(str, captured)) or "no findings"
    matching = [finding for finding in captured if matches(finding)]
    assert len(matching) == 1 and (len(captured) == 1 or not alone), everything
    for words, text in (says, matching[0].message), (fix, matching[0].hint):
        for part in [words] if isinstance(words, str) else words:
            assert part in text, everything
    return matching[0]


def flag(setter, waiter):
    """A hint's two lines for a pair of pipes, up to the id."""
    pair = f"(set_pipe=pl.PipeType.{setter.name}, wait_pipe=pl.PipeType.{waiter.name}, event_id="
    return [f"pl.system.sync_src{pair}", f"pl.system.sync_dst{pair}"]
