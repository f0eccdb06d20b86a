"""Hands a launch's timing to whoever asked for it. A run that does not ask never loads `jumar.timeline`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING

from jumar import findings, machine
from jumar.base.chip import CHIPS
from jumar.base.options import Options
from jumar.findings import journal, terminal
from jumar.findings.finding import DEADLOCK, RACE
from jumar.ir.outcome import Outcome, Place
from jumar.ir.sites import Tables
from jumar.runtime.compiled import CompiledKernel

if TYPE_CHECKING:
    from jumar.timeline.estimate import Estimate, Notice

_FULL_SUMMARIES = 10  # later launches get one line each
# The profilers that are recording. Each is called with the estimate of every launch, of any thread.
watchers: list[Callable[[Estimate], None]] = []
_captures: ContextVar[tuple[list[Estimate], ...]] = ContextVar("jumar_estimates", default=())


@contextmanager
def capture() -> Iterator[list[Estimate]]:
    """Collects, in a list, the estimate of each launch that this thread makes inside a `with` block."""
    estimates: list[Estimate] = []
    token = _captures.set((*_captures.get(), estimates))
    try:
        yield estimates
    finally:
        _captures.reset(token)


def begin(options: Options) -> None:
    """Starts the run's trace, or joins the parent's. Raises ValueError for a file that cannot be used."""
    if options.trace:
        from jumar.timeline import trace_file

        if options.trace.resolve() in [path.resolve() for path in (options.report, options.baseline) if path]:
            raise ValueError(f"the trace would overwrite the report {options.trace}; name another file")
        trace_file.start(options.trace)


def timing(options: Options) -> machine.Timing | None:
    if options.trace:
        from jumar.timeline import trace_file

        begin(options)
        return machine.Timing(max_events=trace_file.event_limit(options.trace))
    return machine.Timing(max_events=0) if watchers or _captures.get() else None


@contextmanager
def published(
    compiled: CompiledKernel,
    blocks: int,
    arguments: Sequence[findings.Argument],
    outcome: Outcome,
    options: Options,
) -> Iterator[None]:
    """Publishes the launch's timing with the findings of the `with` block, even if that raises."""
    found: list[findings.Finding] = []
    try:
        with journal.overheard(found):
            yield
    finally:
        _publish(compiled, blocks, arguments, outcome, found, options)


def _publish(
    compiled: CompiledKernel,
    blocks: int,
    arguments: Sequence[findings.Argument],
    outcome: Outcome,
    found: Sequence[findings.Finding],
    options: Options,
) -> None:
    from jumar.timeline import summary, trace_file
    from jumar.timeline.estimate import Argument, Recording
    from jumar.timeline.totals import estimate_launch

    trace, tables = outcome.trace, compiled.tables
    assert trace
    chip, kinds = CHIPS[options.chip], list(compiled.programs)
    resident = compiled.most_blocks(chip.cube_cores, chip.vector_cores)
    shapes = [Argument(each.name, list(each.shape), str(each.dtype)) for each in arguments]
    estimate = estimate_launch(compiled.name, shapes, blocks, resident, kinds, trace, tables, outcome.ending)
    estimate.has_race = any(each.kind == RACE and each.is_error for each in found)
    for receive in (*watchers, *(estimates.append for estimates in _captures.get())):
        receive(estimate)
    if options.trace:
        recording = Recording(estimate, trace, tables, kinds, _notices(found, outcome, tables))
        if number := trace_file.append(options.trace, recording):
            full = f"{summary.summary(estimate)}\n  timeline: {options.trace}\n"
            sys.stdout.flush()
            print(full if number <= _FULL_SUMMARIES else summary.headline(estimate), file=sys.stderr)


def _notices(found: Sequence[findings.Finding], outcome: Outcome, tables: Tables) -> list[Notice]:
    from jumar.timeline.estimate import Notice

    return [
        Notice(finding.to_json(), _instructions(finding, outcome, tables), finding is not group[0])
        for group in terminal.by_fix(found)
        for finding in group
    ]


def _instructions(finding: findings.Finding, outcome: Outcome, tables: Tables) -> Sequence[Place | None]:
    """For each site of a race or a deadlock, the instruction that the finding tells of."""

    def is_at(place: Place, site: findings.SourceLine) -> bool:
        told = findings.SourceLine.at(tables.sites[place.site].location, place.core, place.pipe.name)
        return told == replace(site, note="")

    if finding.kind == RACE:
        for race in outcome.races:
            pair = race.first.place, race.second.place
            if all(map(is_at, pair, finding.sites)):
                return pair
        # Otherwise the race lies inside one vector or SIMT function, which reports it.
        for place in (report.place for report in outcome.reports):
            if any(is_at(place, site) for site in finding.sites):
                return [place if site.core == place.core else None for site in finding.sites]
    stuck = [each.place for each in outcome.stuck if finding.kind == DEADLOCK]
    return [next((place for place in stuck if is_at(place, site)), None) for site in finding.sites]
