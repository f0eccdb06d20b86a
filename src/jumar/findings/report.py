"""The JSON report, which all the processes of a run add to, and which a later run reads as its baseline."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jumar.base import outputs
from jumar.findings.finding import Finding, merge

VERSION = 1
# The numbers that grow, as `Report.to_bytes` lays them out. No string in JSON holds a line end.
_NUMBER = re.compile(rb'\n(?: "launches"|   "count"): ([0-9]+),')
_LONGEST_NUMBER = 64
_LAUNCHES_OFFSET = len(f'{{\n "version": {VERSION},')


@dataclass
class Report:
    launches: int = 0
    findings: list[Finding] = field(default_factory=list)
    baselined: list[Finding] = field(default_factory=list)  # kept, so that this can be the next baseline

    def extend(self, other: Report) -> None:
        self.launches += other.launches
        if other.findings:
            self.findings = merge(self.findings + other.findings)
        if other.baselined:
            self.baselined = merge(self.baselined + other.baselined)

    def entries(self) -> Iterator[tuple[bool, Finding]]:
        """In the file's order, each with whether it is baselined."""
        yield from ((False, finding) for finding in self.findings)
        yield from ((True, finding) for finding in self.baselined)

    def to_bytes(self) -> bytes:
        """`to_json`, indented by one space a level."""
        fields = [b' "version": %d' % VERSION, b' "launches": %d' % self.launches]
        fields.append(b' "findings": ' + _listed(self.findings))
        if self.baselined:
            fields.append(b' "baselined": ' + _listed(self.baselined))
        return b"{\n%b\n}\n" % b",\n".join(fields)

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        baselined = {"baselined": [finding.to_json() for finding in self.baselined]} if self.baselined else {}
        return {"version": VERSION, "launches": self.launches, "findings": findings, **baselined}

    @staticmethod
    def from_json(document: dict[str, Any]) -> Report:
        if document["version"] != VERSION:
            raise ValueError(
                f"it has version {document['version']!r}, and this Jumar reads version {VERSION}"
            )
        findings = [Finding.from_json(entry) for entry in document["findings"]]
        baselined = [Finding.from_json(entry) for entry in document.get("baselined", ())]
        return Report(document["launches"], findings, baselined)


def _listed(findings: list[Finding]) -> bytes:
    return b"[\n%b\n ]" % b",\n".join(each.in_report for each in findings) if findings else b"[]"


# The file that this process last rewrote: what it put there, and what it has counted in place since.
_rewritten: dict[Path, tuple[Report, Report]] = {}


def _remembered(path: Path) -> Report | None:
    """The file's contents, unless others have changed it. Parsing it for each new finding takes too long."""
    if path not in _rewritten or not path.is_file():
        return None
    whole, counted = _rewritten[path]
    expected = replace(whole)
    expected.extend(counted)
    return expected if path.read_bytes() == expected.to_bytes() else None


def read(path: Path) -> Report:
    try:
        return Report.from_json(json.loads(path.read_bytes()))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}; write it with --report first") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise _not_a_report(path, error) from None


def _not_a_report(path: Path, error: Exception) -> ValueError:
    reason = error if isinstance(error, ValueError) else "a value in it has the wrong type"
    if isinstance(error, KeyError):
        reason = f"it lacks {error}"
    return ValueError(f"{path} is not a report that --report wrote: {reason}")


def fingerprints(baseline: Path) -> frozenset[Hashable]:
    """Those of the baseline's findings."""
    return _fingerprints(baseline, baseline.stat().st_mtime_ns if baseline.exists() else 0)


@functools.lru_cache(maxsize=4)
def _fingerprints(baseline: Path, _modified: int) -> frozenset[Hashable]:
    report = read(baseline)
    try:
        return frozenset(
            each.fingerprint for _, finding in report.entries() for each in (finding, *finding.held_back)
        )
    except TypeError as error:
        raise _not_a_report(baseline, error) from None


def start(path: Path) -> None:
    outputs.start(path, outputs.REPORT, Report().to_bytes)


def append(path: Path, news: Report) -> None:
    """Brings the file up to date now, so that it is whole however the process ends."""
    start(path)
    with outputs.editing(path, outputs.REPORT) as target:
        if _count_in_place(target, news):
            if target in _rewritten:
                _rewritten[target][1].extend(news)
            return
        report = _remembered(target)
        if report is None:
            outputs.check(path, outputs.REPORT)
            report = read(target) if target.exists() and target.stat().st_size else Report()
        report.extend(news)
        outputs.replace(target, report.to_bytes())
        _rewritten.clear()
        _rewritten[target] = report, Report()


def _count_in_place(path: Path, news: Report) -> bool:
    """If the file already has all these findings, changes only its numbers, which is cheap at any size."""
    try:
        file = open(path, "r+b", buffering=0)
    except FileNotFoundError:
        return False
    with file:
        additions = {_LAUNCHES_OFFSET: news.launches}
        for is_baselined, finding in news.entries():
            status = os.fstat(file.fileno())
            offsets = _count_offsets(path, status.st_ino, status.st_size)
            key = is_baselined, finding.identity, finding.is_error
            offset = offsets.get((*key, finding.identity))
            if offset is None or any((*key, each.identity) not in offsets for each in finding.held_back):
                return False
            additions[offset] = additions.get(offset, 0) + finding.count
        edits = []
        for offset, amount in sorted(additions.items(), reverse=True):
            number = _NUMBER.match(os.pread(file.fileno(), _LONGEST_NUMBER, offset))
            if not number:
                return False
            edits.append((offset + number.start(1), len(number[1]), b"%d" % (int(number[1]) + amount)))
        if all(len(digits) == width for _, width, digits in edits):
            for position, _, digits in edits:
                os.pwrite(file.fileno(), digits, position)
        else:  # a number gains a digit, and moves what follows it
            data = bytearray(file.read())
            for position, width, digits in edits:
                data[position : position + width] = digits
            outputs.replace(path, bytes(data))
    return True


@functools.lru_cache(maxsize=4)
def _count_offsets(path: Path, _inode: int, _size: int) -> dict[Hashable, int]:
    """Where each finding's count stands, by the repeats that would change nothing else."""
    try:
        entries = list((_remembered(path) or read(path)).entries())
    except ValueError:
        return {}
    offsets = [number.start() for number in _NUMBER.finditer(path.read_bytes())][1:]
    return {
        (is_baselined, finding.identity, is_error, each.identity): offset
        for (is_baselined, finding), offset in zip(entries, offsets, strict=False)
        for is_error in {False, finding.is_error}
        for each in (finding, *finding.held_back)
    }
