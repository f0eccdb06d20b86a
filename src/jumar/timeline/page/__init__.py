"""The self-contained page. Each launch is a block of JSON added at its end, which the scripts here read."""

from __future__ import annotations

import json
import linecache
from collections.abc import Iterator
from dataclasses import asdict
from importlib import resources
from string import Template
from typing import Any

from jumar.base.chip import CAPACITY
from jumar.base.locations import Location
from jumar.ir import rates
from jumar.ir.records import Opcode
from jumar.ir.sites import Site
from jumar.timeline import memory
from jumar.timeline.estimate import PIPE_JOBS, Notice, Recording
from jumar.timeline.summary import verdict

_SCRIPTS = "common launch chart painter source selection findings panels address main".split()
_CONTEXT_LINES = 15


def head() -> str:
    def text(name: str) -> str:
        return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")

    model = {
        "clock": rates.CLOCK_MHZ,
        "latency": rates.MEMORY_LATENCY,
        "pipes": PIPE_JOBS,
        "rates": rates.TABLE,
    }
    script = "\n".join(text(f"{name}.js") for name in _SCRIPTS)
    return Template(text("page.html")).substitute(style=text("page.css"), script=script, model=_encode(model))


def launch_text(recording: Recording, *, is_repeat: bool) -> str:
    data: dict[str, Any] = {"id": recording.estimate.identity}
    data["findings"] = [_finding(notice) for notice in recording.notices]
    if not is_repeat:
        data.update(_launch(recording))
    return f'<script type="application/json" class="launch">{_encode(data)}</script>\n'


def _encode(data: Any) -> str:
    """No text in it can end the element that holds it."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _finding(notice: Notice) -> dict[str, Any]:
    places = [each and {**asdict(each), "pipe": each.pipe.name} for each in notice.instructions]
    return {**notice.finding, "instructions": places, "shares_fix": notice.shares_fix}


def _launch(recording: Recording) -> dict[str, Any]:
    estimate, trace = recording.estimate, recording.trace
    lanes: dict[tuple[int, str, str], int] = {}
    events: list[int] = []  # twelve numbers each, which launch.js unpacks
    for event in trace.events:
        place = event.place
        lane = lanes.setdefault((place.block, place.core, place.pipe.name), len(lanes))
        events += (lane, place.site, place.order, event.start, event.end - event.start, event.stall)
        events += (event.gm_bytes, event.cause, event.cause_site, event.wait_site, event.signal_site)
        events.append(event.is_critical + 2 * event.is_cached)
    return {
        **estimate.to_json(),
        "loads": [[*pipe, load] for pipe, load in estimate.loads().items()],
        "verdict": verdict(estimate),
        "dropped": trace.dropped,
        "lanes": list(lanes),
        "events": events,
        "sites": [_site(site) for site in recording.tables.sites.entries],
        "sources": _sources(recording),
        "memory": list(_memory(recording)),
    }


def _chain(location: Location) -> list[tuple[str, int]]:
    return [(place.file, place.line) for place in (location, *location.callers)]


def _site(site: Site) -> dict[str, Any]:
    chain = _chain(site.location)
    return {"op": site.op, "pipe": site.pipe.name, "chain": chain, "is_sync": site.opcode is not Opcode.DATA}


def _sources(recording: Recording) -> list[dict[str, Any]]:
    """The stretch of each file that the kernel uses; the rest of the script stays out of the page."""
    tables = recording.tables
    places = [each.location for each in tables.sites.entries] + [each.location for each in tables.allocations]
    numbers: dict[str, set[int]] = {}
    for place in places:
        for each in (*reversed(place.callers), place):
            numbers.setdefault(each.file, set()).add(each.line)
    return [{"file": file, "lines": _lines_near(file, used)} for file, used in numbers.items()]


def _lines_near(file: str, used: set[int]) -> list[tuple[int, str]]:
    near = {number + offset for number in used for offset in range(-_CONTEXT_LINES, _CONTEXT_LINES // 3)}
    lines = ((number, linecache.getline(file, number)) for number in sorted(near))
    return [(number, text.rstrip()) for number, text in lines if text]


def _memory(recording: Recording) -> Iterator[dict[str, Any]]:
    for core in recording.kinds:
        spaces = [
            {
                "name": space.name,
                "capacity": CAPACITY[space],
                "free": memory.free_bytes(stretches),
                "stretches": [
                    [start, size, description, tile and _chain(tile.location)[-1]]
                    for start, size, tile, description in stretches
                ],
            }
            for space, stretches in memory.spaces(recording.tables, core).items()
        ]
        yield {"core": core.value, "spaces": spaces, "ids": memory.sync_ids(recording.tables, core)}
