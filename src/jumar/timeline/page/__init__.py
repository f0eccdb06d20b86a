"""The self-contained page. Each launch is a block of JSON added at its end, which the scripts here read."""

from __future__ import annotations

import json
import linecache
from collections.abc import Iterator
from importlib import resources
from string import Template
from typing import Any

from jumar.base.chip import CAPACITY
from jumar.ir import rates
from jumar.ir.sites import Site
from jumar.timeline import memory
from jumar.timeline.estimate import PIPE_ORDER, Recording

_SCRIPTS = ("common.js", "chart.js", "source.js", "panels.js", "main.js")
_CONTEXT_LINES = 15


def head() -> str:
    def text(name: str) -> str:
        return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")

    model = {
        "clock": rates.CLOCK_MHZ,
        "latency": rates.MEMORY_LATENCY,
        "pipes": PIPE_ORDER,
        "rates": rates.TABLE,
    }
    script = "\n".join(map(text, _SCRIPTS))
    return Template(text("page.html")).substitute(style=text("page.css"), script=script, model=_encode(model))


def launch_text(recording: Recording, *, is_repeat: bool) -> str:
    data: dict[str, Any] = {"id": recording.estimate.identity}
    data["findings"] = [notice._asdict() for notice in recording.notices]
    if not is_repeat:
        data.update(_launch(recording))
    return f'<script type="application/json" class="launch">{_encode(data)}</script>\n'


def _encode(data: Any) -> str:
    """No text in it can end the element that holds it."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _launch(recording: Recording) -> dict[str, Any]:
    estimate, trace = recording.estimate, recording.trace
    lanes: dict[tuple[int, str, str], int] = {}
    events: list[int] = []  # ten numbers each, which common.js unpacks
    for event in trace.events:
        place = event.place
        lane = lanes.setdefault((place.block, place.core, place.pipe.name), len(lanes))
        events += (lane, place.site, event.start, event.end - event.start, event.stall, event.gm_bytes)
        events += (event.cause, event.cause_site, event.wait_site, event.is_critical + 2 * event.is_cached)
    return {
        **estimate.to_json(),
        "loads": [[*pipe, load] for pipe, load in estimate.loads().items()],
        "dropped": trace.dropped,
        "lanes": list(lanes),
        "events": events,
        "sites": [_site(site) for site in recording.tables.sites.entries],
        "sources": _sources(recording),
        "memory": list(_memory(recording)),
    }


def _site(site: Site) -> dict[str, Any]:
    chain = [[place.file, place.line] for place in (site.location, *site.location.callers)]
    return {"op": site.op, "pipe": site.pipe.name, "chain": chain}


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
                "tiles": [
                    [start, size, tile.name, description, tile.location.file, tile.location.line]
                    for start, size, tile, description in stretches
                    if tile
                ],
            }
            for space, stretches in memory.spaces(recording.tables, core).items()
        ]
        yield {"core": core.value, "spaces": spaces, "ids": memory.sync_ids(recording.tables, core)}
