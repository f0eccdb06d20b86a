"""A finding, as users and reports see it."""

from __future__ import annotations

import functools
import json
import linecache
import re
from collections.abc import Hashable, Iterable
from dataclasses import MISSING, asdict, dataclass, fields, replace
from typing import Any

from jumar.base.locations import Location
from jumar.findings.edits import Edit

ERROR, WARNING = "error", "warning"
RACE, DEADLOCK, OUT_OF_BOUNDS = "race", "deadlock", "out-of-bounds"
UNINITIALIZED, MISUSE, PORTABILITY = "uninitialized", "misuse", "portability"

_IGNORE = re.compile(r"#\s*jumar:\s*ignore(?:\s*\[([^\]]*)\]|\s*$)", re.MULTILINE)
_COMPOUND = re.compile(r"(def|for|while)\b")  # whose span takes in a whole body
_COMMENT = re.compile(r"#.*")


@dataclass(frozen=True)
class SourceLine:
    """One of the places that a finding is about. It keeps its text, so a report needs no source files."""

    file: str
    line: int
    core: str | None = None
    pipe: str | None = None
    note: str = ""  # what happens here
    text: str = ""  # all the lines of the call
    marks: str = ""  # carets for the first of them
    called_from: tuple[SourceLine, ...] = ()  # the calls that inlined it, innermost first

    @staticmethod
    def at(
        location: Location, core: str | None = None, pipe: str | None = None, note: str = ""
    ) -> SourceLine:
        first, marks = location.quote()
        numbers = () if _COMPOUND.match(first) else range(location.line + 1, location.end_line + 1)
        text = "\n".join([first, *(linecache.getline(location.file, n).strip() for n in numbers)])
        callers = tuple(SourceLine.at(replace(call, caller=None)) for call in location.callers)
        marks = marks if location.end_line else ""
        return SourceLine(location.file, location.line, core, pipe, note, text, marks, callers)

    @staticmethod
    def from_json(entry: dict[str, Any]) -> SourceLine:
        callers = tuple(SourceLine.from_json(call) for call in entry.get("called_from", ()))
        return SourceLine(**{**_fields_of(SourceLine, entry), "called_from": callers})

    def ignores(self, kind: str) -> bool:
        """Whether a `# jumar: ignore[...]` on this call, or on one that inlined it, covers `kind`."""
        for match in _IGNORE.finditer(self.text):
            if match[1] is None or kind in re.split(r"[\s,]+", match[1]):
                return True
        return any(call.ignores(kind) for call in self.called_from)


@dataclass(frozen=True)
class Finding:
    """A fault in a kernel or a host program.

    `kind` is race, deadlock, out-of-bounds, uninitialized, misuse or portability, and `severity` error or
    warning. `count` is how often it occurred, over all cores and loop passes. `str()` gives the full report.
    `edits` are the changes to the source that the hint asks for, if it can name them. `held_back` are the
    findings that may follow from this one.
    """

    kind: str
    severity: str
    kernel: str | None
    count: int
    message: str
    hint: str
    sites: tuple[SourceLine, ...] = ()
    edits: tuple[Edit, ...] = ()
    held_back: tuple[Finding, ...] = ()

    @property
    def is_error(self) -> bool:
        return self.severity == ERROR

    @property
    def is_ignored(self) -> bool:
        return any(site.ignores(self.kind) for site in self.sites)

    @functools.cached_property
    def identity(self) -> Hashable:
        """What the repeats of a finding have in common within one run."""
        lines = frozenset((site.file, site.line) for site in self.sites)
        return self.kind, self.kernel, lines or self.message

    @functools.cached_property
    def in_report(self) -> bytes:
        """Its lines in the file."""
        text = json.dumps(self.to_json(), indent=1, ensure_ascii=False)
        return ("  " + text.replace("\n", "\n  ")).encode(errors="backslashreplace")

    @property
    def fingerprint(self) -> Hashable:
        """Like `identity`, but it survives moving, reindenting and commenting the lines."""
        texts = frozenset("".join(_COMMENT.sub("", site.text).split()) for site in self.sites)
        return self.kind, self.kernel, texts or self.message

    def holding(self, effects: Iterable[Finding]) -> Finding:
        """With these held back too, and whatever they hold back. Each is kept once."""
        held = {each.identity: each for each in self.held_back}
        for effect in effects:
            for each in replace(effect, held_back=()), *effect.held_back:
                held.setdefault(each.identity, each)
        held.pop(self.identity, None)
        return replace(self, held_back=tuple(held.values()))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(entry: dict[str, Any]) -> Finding:
        sites = tuple(SourceLine.from_json(site) for site in entry["sites"])
        edits = tuple(
            Edit(**{**_fields_of(Edit, edit), "code": tuple(edit["code"])}) for edit in entry.get("edits", ())
        )
        held_back = tuple(Finding.from_json(each) for each in entry.get("held_back", ()))
        nested = {"sites": sites, "edits": edits, "held_back": held_back}
        return Finding(**{**_fields_of(Finding, entry), **nested})

    def __str__(self) -> str:
        from jumar.findings.terminal import plain_text

        return plain_text(self)


def _fields_of(kind: type, entry: dict[str, Any]) -> dict[str, Any]:
    """People add keys of their own to a baseline, such as why a finding is accepted."""
    required = [field.name for field in fields(kind) if field.default is field.default_factory is MISSING]
    return {field.name: entry[field.name] for field in fields(kind) if field.name in (*entry, *required)}


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding per identity, in the words of its first error, or else of its first warning."""
    merged: dict[Hashable, Finding] = {}
    for finding in findings:
        earlier = merged.get(finding.identity)
        if earlier:
            kept = finding if finding.is_error and not earlier.is_error else earlier
            held_back = earlier.held_back + finding.held_back
            finding = replace(kept, count=earlier.count + finding.count).holding(held_back)
        merged[finding.identity] = finding
    return list(merged.values())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
