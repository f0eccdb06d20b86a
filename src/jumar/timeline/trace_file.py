"""The file of `--trace`. Every process of a run adds each launch at once, so it is whole however they end."""

from __future__ import annotations

import os
from pathlib import Path
from typing import BinaryIO

from jumar.base import outputs
from jumar.timeline import chrome, page
from jumar.timeline.estimate import Recording

MOST_EVENTS = 100_000
_EVENTS_WHEN_FULL = 2_000
_FULL_BYTES = {".json": 100 << 20, ".html": 30 << 20}
_BYTES_FOR_REPEATS = 10 << 20  # beyond this, a launch that the file already holds gets no events
_LONGEST_TAIL = 512
_written: dict[Path, set[str]] = {}  # the identities of this process's launches


def start(path: Path) -> None:
    outputs.start(path, outputs.trace_kind(path), lambda: _empty(path))
    _written.setdefault(path, set())


def event_limit(path: Path) -> int:
    is_full = path.exists() and path.stat().st_size > _FULL_BYTES[path.suffix]
    return _EVENTS_WHEN_FULL if is_full else MOST_EVENTS


def append(path: Path, recording: Recording) -> int:
    """Gives the launch's number among the different ones of this process, from 1, or 0 for a repeat."""
    start(path)
    kind = outputs.trace_kind(path)
    with outputs.editing(path, kind) as target:
        outputs.check(path, kind)
        if not (target.exists() and target.stat().st_size):  # it was deleted or emptied meanwhile
            _written[path].clear()
            outputs.replace(target, _empty(path))
        is_repeat = recording.estimate.identity in _written[path]
        with target.open("a+b", buffering=0) as file:
            if path.suffix == ".html":
                _replace_tail(file, b"", page.launch_text(recording, is_repeat=is_repeat))
            else:
                _append_json(file, path, recording, is_repeat)
        _written[path].add(recording.estimate.identity)
    return 0 if is_repeat else len(_written[path])


def _empty(path: Path) -> bytes:
    return (page.head() if path.suffix == ".html" else chrome.head() + chrome.tail(0)).encode()


def _append_json(file: BinaryIO, path: Path, recording: Recording, is_repeat: bool) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - _LONGEST_TAIL))
    ending = file.read()
    tail = ending[ending.rfind(b"\n", 0, -1) :]
    try:
        begin = chrome.start_after(tail)
    except (KeyError, TypeError, ValueError):
        raise outputs.trace_kind(path).refusal(path, "something else has changed it") from None
    with_events = not is_repeat or size < _BYTES_FOR_REPEATS
    text = chrome.launch_text(recording, begin, is_repeat=is_repeat, with_events=with_events)
    _replace_tail(file, tail, text + chrome.tail(begin + recording.estimate.cycles))


def _replace_tail(file: BinaryIO, tail: bytes, text: str) -> None:
    """Leaves the file as it was if the disk fills up, or on Ctrl-C."""
    position = file.seek(0, os.SEEK_END) - len(tail)
    rest = memoryview(text.encode())
    file.truncate(position)
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except BaseException:
        file.truncate(position)
        file.write(tail)
        raise
