"""From the machine's trace of a launch to its `Estimate`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from jumar.base.enums import CoreKind
from jumar.ir.outcome import Ending, SiteTime, Trace
from jumar.ir.sites import Tables
from jumar.timeline.estimate import Argument, Core, Cost, Estimate, Part, site_label
from jumar.timeline.reasons import explain

_ENDINGS = {
    Ending.FINISHED: "is too long to time whole",
    Ending.DEADLOCK: "hangs",
    Ending.TRAP: "reaches a trap",
    Ending.TIMEOUT: "runs past its timeout",
}


def estimate_launch(
    kernel: str,
    arguments: list[Argument],
    blocks: int,
    resident_blocks: int,
    kinds: Collection[CoreKind],
    trace: Trace,
    tables: Tables,
    ending: Ending,
) -> Estimate:
    per_block = Counter(name[:3] for name in _core_names(0, kinds))
    width = {kind: count * min(blocks, resident_blocks) for kind, count in per_block.items()}
    cores, costs = _cores(trace, kinds, blocks), _costs(trace, tables)
    estimate = Estimate(kernel, arguments, blocks, trace.cycles, trace.is_complete, width, cores, costs)
    estimate.parts = list(_parts(costs, trace, tables))
    if trace.is_complete:
        explain(estimate, trace, tables, {kind: count * resident_blocks for kind, count in per_block.items()})
    else:
        estimate.ending = _ENDINGS[ending]
    return estimate


def _cores(trace: Trace, kinds: Collection[CoreKind], blocks: int) -> list[Core]:
    """Every core of the launch, idle ones too."""
    totals: dict[str, list[SiteTime]] = {}
    for total in trace.totals:
        totals.setdefault(total.place.core, []).append(total)
    cores = []
    for block in range(blocks):
        for name in _core_names(block, kinds):
            own = totals.get(name, [])
            busy: Counter[str] = Counter()
            for total in own:
                busy[total.place.pipe.name] += total.busy
            end = max((total.end for total in own), default=0)
            cores.append(Core(name, block, end, sum(total.count for total in own), dict(busy)))
    return cores


def _core_names(block: int, kinds: Collection[CoreKind]) -> Iterator[str]:
    if CoreKind.CUBE in kinds:
        yield f"AIC{block}"
    if CoreKind.VECTOR in kinds:
        yield from (f"AIV{block * len(kinds) + half}" for half in range(len(kinds)))


def _costs(trace: Trace, tables: Tables) -> list[Cost]:
    groups: dict[tuple[str, int, str], list[SiteTime]] = {}
    for total in trace.totals:
        groups.setdefault((total.place.core[:3], total.place.site, total.place.pipe.name), []).append(total)
    return [_cost(*key, totals, tables) for key, totals in sorted(groups.items())]


def _cost(kind: str, number: int, pipe: str, totals: list[SiteTime], tables: Tables) -> Cost:
    site = tables.sites[number]
    causes: Counter[int] = Counter()
    for total in totals:
        causes[total.cause_site] += total.stall
    cause = causes.most_common(1)[0][0]
    return Cost(
        number,
        kind,
        pipe,
        site.op,
        site.location.file,
        site.location.line,
        site.location.text.strip(),
        runs=sum(total.count for total in totals),
        busy=sum(total.busy for total in totals),
        stall=sum(total.stall for total in totals),
        critical=sum(total.critical for total in totals),
        gm_bytes=sum(total.gm_bytes for total in totals),
        cached_bytes=sum(total.cached_bytes for total in totals),
        waits_for=site_label(tables.sites[cause]) if cause >= 0 else "being issued",
    )


def _parts(costs: list[Cost], trace: Trace, tables: Tables) -> Iterator[Part]:
    """A call's time on the critical path is shared among its lines as its whole time is."""
    calls: dict[int, dict[tuple[int, str], float]] = defaultdict(lambda: defaultdict(float))
    for call, stretch, times in trace.passes:
        for charge in tables.stretches[stretch] if times else ():
            calls[call][call + charge.offset, charge.port] += times * charge.cycles
    for cost in costs:
        if lines := calls.get(cost.site):
            start = {(cost.site, "start and drain"): cost.busy - sum(lines.values())}
            for (number, port), cycles in (lines | start).items():
                site, critical = tables.sites[number], cost.critical * cycles / cost.busy
                place = site.location.file, site.location.line, site.location.text.strip()
                yield Part(cost.site, number, port, site.op, *place, round(cycles), round(critical))
