"""Chrome's trace event format, which Perfetto opens. Launches stand back to back, one event a line.

Each launch is also an event of the process "launches", whose `args` hold its `Estimate`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jumar.ir.outcome import Event
from jumar.ir.sites import Tables
from jumar.timeline.estimate import PIPE_ORDER, Estimate, Recording, microseconds, site_label

VERSION = 1
NOTE = "Every time here is an estimate from Jumar's model of the Ascend 950, not a measurement."
_LAUNCHES = 1  # the id of that process, and of its thread
_IDS_PER_CORE = 10
# A reader of version 1 takes no other fields in `estimate`. The rest go in `reasons`, which may be missing.
_TOTALS = ("kernel", "arguments", "blocks", "cycles", "is_complete", "width", "cores", "costs", "has_race")


def head() -> str:
    first = [metadata("process_name", _LAUNCHES, name="launches (estimated)"), _rank(_LAUNCHES, 0)]
    return '{"displayTimeUnit":"ns","traceEvents":[\n' + ",\n".join(map(_encode, first))


def tail(cycles: int) -> str:
    """The last line. It says where the next launch starts."""
    return '\n],"jumar":' + _encode({"version": VERSION, "note": NOTE, "cycles": cycles}) + "}\n"


def start_after(last_line: bytes) -> int:
    return int(json.loads(b'{"":[' + last_line)["jumar"]["cycles"])


def launch_text(recording: Recording, start: int, *, is_repeat: bool, with_events: bool) -> str:
    estimate, trace = recording.estimate, recording.trace
    left_out = trace.dropped + (0 if with_events else len(trace.events))
    args: dict[str, Any] = {"id": estimate.identity, "events_left_out": left_out}
    if not is_repeat:
        fields = estimate.to_json()
        # As text, or Perfetto would list every field.
        args["estimate"] = _encode({name: fields.pop(name) for name in _TOTALS})
        args["reasons"] = _encode(fields)
    launch = {"name": estimate.kernel, "cat": "launch", "pid": _LAUNCHES, "tid": _LAUNCHES, "args": args}
    events = [{**span(start, start + estimate.cycles), **launch}]
    if with_events:
        events += _instructions(recording, start)
    return "".join(",\n" + _encode(event) for event in events)


def read(path: Path) -> list[Estimate]:
    """The file's launches, in order. Raises ValueError if it is not one of ours."""
    try:
        document = json.loads(path.read_bytes())
        if isinstance(document, list):
            raise ValueError("it is a bare list of events, as a profiler writes")
        version = document["jumar"]["version"]
        if version != VERSION:
            raise ValueError(f"it has version {version}, and this Jumar reads version {VERSION}")
        launches = [event["args"] for event in document["traceEvents"] if event.get("cat") == "launch"]
        stored = {
            args["id"]: Estimate.from_json(
                json.loads(args["estimate"]) | json.loads(args.get("reasons", "{}"))
            )
            for args in launches
            if "estimate" in args
        }
        return [stored[args["id"]] for args in launches]
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a trace that --trace FILE.json wrote: {reason}") from None


def span(start: int, end: int) -> dict[str, Any]:
    """Rounds both ends to nanoseconds, so that neighbours never overlap."""
    first, last = (round(microseconds(cycles) * 1000) for cycles in (start, end))
    return {"ph": "X", "ts": first / 1000, "dur": (last - first) / 1000}


def metadata(kind: str, pid: int, tid: int = 0, **args: Any) -> dict[str, Any]:
    return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}


def _rank(pid: int, rank: int) -> dict[str, Any]:
    return metadata("process_sort_index", pid, sort_index=rank)


def _encode(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _instructions(recording: Recording, start: int) -> Iterator[dict[str, Any]]:
    sites = [
        {"file": site.location.file, "line": site.location.line, "source": site.location.text.strip()}
        for site in recording.tables.sites.entries
    ]
    named: set[int] = set()
    for event in sorted(recording.trace.events, key=lambda event: event.start):
        place, pipe = event.place, event.place.pipe.name
        # Thread ids are unique across processes, as Perfetto expects.
        pid = (2 * int(place.core[3:]) + place.core.startswith("AIV") + 1) * _IDS_PER_CORE
        tid = pid + 1 + PIPE_ORDER.index(pipe)
        if pid not in named:
            yield from (metadata("process_name", pid, name=place.core), _rank(pid, 1 + place.block))
        if tid not in named:
            yield metadata("thread_name", pid, tid, name=pipe)
            named |= {pid, tid}
        yield {
            **span(start + event.start, start + event.end),
            "name": recording.tables.sites[place.site].op,
            "cat": "critical" if event.is_critical else "op",
            "pid": pid,
            "tid": tid,
            "args": {**sites[place.site], **_particulars(event, recording.tables)},
        }


def _particulars(event: Event, tables: Tables) -> dict[str, Any]:
    args: dict[str, Any] = {"cycles": event.end - event.start}
    if event.gm_bytes:
        args.update(gm_bytes=event.gm_bytes, in_l2=bool(event.is_cached))
    if event.stall:
        args["stall_cycles"] = event.stall
        if event.cause_site >= 0:
            args["waited_for"] = site_label(tables.sites[event.cause_site])
    return args
