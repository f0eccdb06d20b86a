"""Hands a launch's timing to whoever asked for it. A run that does not ask never loads `jumar.timeline`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from jumar import findings, machine
from jumar.base.chip import CHIPS
from jumar.base.options import Options
from jumar.findings import terminal
from jumar.findings.finding import RACE
from jumar.ir.outcome import Trace
from jumar.runtime.compiled import CompiledKernel

if TYPE_CHECKING:
    from jumar.timeline.estimate import Estimate

_FULL_SUMMARIES = 10  # later launches get one line each
# The profilers that are recording. Each is called with the estimate of every launch, of any thread.
watchers: list[Callable[[Estimate], None]] = []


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
    return machine.Timing(max_events=0) if watchers else None


def publish(
    compiled: CompiledKernel,
    blocks: int,
    arguments: Sequence[findings.Argument],
    trace: Trace,
    found: Sequence[findings.Finding | Exception],
    options: Options,
) -> None:
    """`found` holds the launch's findings, or else the exception that ends it."""
    from jumar.timeline import summary, trace_file
    from jumar.timeline.estimate import Argument, Notice, Recording, estimate_launch

    chip, kinds = CHIPS[options.chip], list(compiled.programs)
    resident = compiled.most_blocks(chip.cube_cores, chip.vector_cores)
    shapes = [Argument(each.name, list(each.shape), str(each.dtype)) for each in arguments]
    estimate = estimate_launch(compiled.name, shapes, blocks, resident, kinds, trace, compiled.tables)
    judged = [each for each in found if isinstance(each, findings.Finding)]
    estimate.has_race = any(each.kind == RACE and each.is_error for each in judged)
    for watcher in list(watchers):
        watcher(estimate)
    if options.trace:
        notices = [Notice("error", str(each)) for each in found if isinstance(each, Exception)]
        for group in terminal.by_fix(judged):
            places = dict.fromkeys((site.file, site.line) for each in group for site in each.sites)
            notices.append(Notice(group[0].severity, terminal.plain_text(*group), list(places)))
        number = trace_file.append(options.trace, Recording(estimate, trace, compiled.tables, kinds, notices))
        if number:
            full = f"{summary.summary(estimate)}\n  timeline: {options.trace}\n"
            sys.stdout.flush()
            print(full if number <= _FULL_SUMMARIES else summary.headline(estimate), file=sys.stderr)
