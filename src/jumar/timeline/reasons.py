"""Why a launch takes its time: the lower bound, the causes that the model knows, and the bottleneck."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from jumar.ir import rates
from jumar.ir.outcome import Blame, CauseKind, Saving, Trace
from jumar.ir.sites import Tables
from jumar.timeline.estimate import PIPE_JOBS, Cause, Culprit, Estimate
from jumar.timeline.summary import counted, size

_SMALLEST_CAUSE = 0.03  # of the launch
_LARGE_CAUSE = 0.15
_NEAR_THE_BOUND = 1.25
_BUSY_PIPE = 0.7


class _Wording(NamedTuple):
    kind: str
    name: str
    advice: str
    note: Callable[[Blame], str]


_WORDINGS = {
    CauseKind.SHORT_ROWS: _Wording(
        "short-rows",
        "short rows",
        f"a row of under {rates.CACHE_LINE // 2} bytes costs the L2 cache {rates.CACHE_LINE}; widen the tile",
        lambda blame: f"rows of {blame.bytes} bytes",
    ),
    CauseKind.SINGLE_BUFFER: _Wording(
        "single-buffer",
        "a single buffer",
        "each pass waits until the last is done with the tile; give it a second buffer",
        lambda blame: f"waits {counted(blame.times, 'time')}",
    ),
    CauseKind.WIDE_BARRIER: _Wording(
        "wide-barrier",
        "a barrier wider than needed",
        "it holds back work that does not need it; order only what shares bytes",
        lambda blame: counted(blame.times, "time"),
    ),
    CauseKind.RELOADED: _Wording(
        "loaded-twice",
        "data loaded twice",
        "a core loads what it has loaded before; keep that on chip, or use larger tiles",
        lambda blame: f"{size(blame.bytes)} again",
    ),
    CauseKind.EVICTED: _Wording(
        "evicted",
        "data that leaves the L2 cache",
        f"it is used again after {rates.CACHE_MIB} MiB of other data; work on one part at a time",
        lambda blame: f"{size(blame.bytes)} again",
    ),
}


def explain(estimate: Estimate, trace: Trace, tables: Tables, chip: Mapping[str, int]) -> None:
    """Fills in a complete launch's reasons. `chip`: how many cores of each kind the kernel could use."""
    bound, estimate.bound_by = max(_bounds(estimate, trace, chip))
    estimate.bound_cycles = min(math.ceil(bound), estimate.cycles)
    causes = [_cause(saving, tables) for saving in trace.savings]
    causes += _sharing(estimate, trace, tables, chip)
    large = (cause for cause in causes if estimate.share(cause.cycles) >= _SMALLEST_CAUSE)
    estimate.causes = sorted(large, key=lambda cause: -cause.cycles)
    estimate.bottleneck = _bottleneck(estimate, bound)


def _job(kind: str, pipe: str) -> str:
    return f"{PIPE_JOBS[pipe]} ({kind} {pipe})"


def _bounds(estimate: Estimate, trace: Trace, chip: Mapping[str, int]) -> Iterator[tuple[float, str]]:
    """The cycles that each resource needs for these instructions, were they spread over the whole chip."""
    yield (estimate.gm_bytes - estimate.cached_bytes) / rates.MEMORY_BYTES, "memory bandwidth"
    yield estimate.cached_bytes / rates.CACHE_BYTES, "L2 bandwidth"
    work: Counter[tuple[str, str]] = Counter()
    for total in trace.totals:
        work[total.place.core[:3], total.place.pipe.name] += total.work
    yield from ((cycles / chip[kind], _job(kind, pipe)) for (kind, pipe), cycles in work.items())


def _bottleneck(estimate: Estimate, bound: float) -> str:
    if not estimate.costs:
        return "nothing"
    # First, since a launch at its bound may still move bytes that it need not.
    if estimate.causes and estimate.share(estimate.causes[0].cycles) >= _LARGE_CAUSE:
        return estimate.causes[0].name
    if estimate.cycles <= _NEAR_THE_BOUND * bound:
        return estimate.bound_by
    loads = estimate.loads()
    busiest = max(loads, key=loads.__getitem__)
    if loads[busiest] >= _BUSY_PIPE:
        return _job(*busiest)
    on_transfers = estimate.share(sum(cost.critical for cost in estimate.costs if cost.gm_bytes))
    return "waits for global memory" if on_transfers >= 0.5 else "pipes that wait for each other"


def _culprit(site: int, note: str, tables: Tables) -> Culprit:
    """A helper's line is told from its copies by the line that calls it."""
    location = tables.sites[site].location
    callers = "".join(f", called from line {call.line}" for call in location.callers[-1:])
    return Culprit(site, location.file, location.line, location.text.strip(), note + callers)


def _cause(saving: Saving, tables: Tables) -> Cause:
    kind, name, advice, note = _WORDINGS[saving.kind]
    blames = sorted(saving.blames, key=lambda blame: (-blame.times, -blame.bytes))
    return Cause(kind, name, advice, saving.cycles, [_culprit(b.site, note(b), tables) for b in blames])


def _sharing(estimate: Estimate, trace: Trace, tables: Tables, chip: Mapping[str, int]) -> Iterator[Cause]:
    """One cause for both kinds of core, in the words of the one that loses more."""
    parts = [cause for kind, cores in chip.items() for cause in _uneven(trace, tables, kind, cores)]
    parts = sorted((cause for cause in parts if cause.cycles), key=lambda cause: -cause.cycles)
    # However small the pieces, the path still waits once for each way to or from memory.
    trips = {cost.pipe for cost in estimate.costs if cost.critical and cost.gm_bytes and cost.pipe != "S"}
    floor = max(estimate.bound_cycles or 0, len(trips) * rates.MEMORY_LATENCY)
    if parts:
        cycles = min(sum(cause.cycles for cause in parts), estimate.cycles - floor)
        yield parts[0]._replace(cycles=cycles, lines=[line for cause in parts for line in cause.lines])


def _uneven(trace: Trace, tables: Tables, kind: str, cores: int) -> Iterator[Cause]:
    """Shared evenly, the work of one kind of core would shorten that kind's part of the critical path."""
    own = [total for total in trace.totals if total.place.core.startswith(kind)]
    work: Counter[str] = Counter()
    for total in own:
        work[total.place.core] += total.work
    if not work:
        return
    busiest, most = work.most_common(1)[0]
    mean, waves = work.total() / len(work), math.ceil(len(work) / cores)
    spare = 1 - work.total() / cores / max(most, waves * mean)
    cycles = round(spare * sum(total.critical for total in own))
    heaviest = max((total for total in own if total.place.core == busiest), key=lambda total: total.work)
    lines = [_culprit(heaviest.place.site, f"{counted(heaviest.count, 'time')} on {busiest}", tables)]
    idle = waves * cores - len(work)
    if waves * cores / len(work) >= most / mean:
        when = f" in the last of {waves} waves" * (waves > 1)
        advice = f"{idle} of the chip's {cores} {kind} cores have no work{when}; split it among all of them"
        yield Cause("idle-cores", "idle cores", advice, cycles, lines)
    else:
        advice = f"{busiest} has more work than others; deal out smaller pieces, evenly"
        yield Cause("unbalanced-cores", "unbalanced cores", advice, cycles, lines)
