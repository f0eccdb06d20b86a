"""Lays a finding out for reading."""

from __future__ import annotations

import os
import sys
import textwrap
from collections.abc import Hashable, Iterable, Iterator, Sequence

from jumar.findings.finding import PORTABILITY, RACE, Finding, SourceLine, counted

_WIDTH = 110
_GUTTER = "        | "
_Line = list[tuple[str, str]]  # pieces of text, each with its style


def by_fix(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Groups the races that the same added lines end, and equal notices. The first stands for its group."""
    groups: dict[Hashable, list[Finding]] = {}
    for number, finding in enumerate(findings):
        adds_lines = finding.kind == RACE and finding.edits
        files = frozenset(site.file for site in finding.sites)
        key = (finding.kernel, finding.severity, files, finding.hint) if adds_lines else number
        if finding.kind == PORTABILITY:
            key = finding.kernel, finding.severity, files, finding.message + finding.hint
        groups.setdefault(key, []).append(finding)
    return list(groups.values())


def plain_text(finding: Finding, *alike: Finding) -> str:
    return "\n".join("".join(text for text, _ in line) for line in _lines(finding, alike))


def show(finding: Finding, *alike: Finding) -> None:
    """Prints a group of `by_fix` on standard error, in colour if that is a terminal."""
    from rich.console import Console
    from rich.text import Text

    sys.stdout.flush()
    text = Text("\n").join(Text.assemble(*line) for line in _lines(finding, alike))
    Console(stderr=True, soft_wrap=True).print(text, end="\n\n")


def headline(finding: Finding, *alike: Finding) -> str:
    """A group of `by_fix` in one line."""
    where = f" at {_places(finding)}" if finding.sites else ""
    more = f", and {len(alike):,} more with the same fix" if alike else ""
    return f"{finding.severity}[{finding.kind}]{_subject(finding)}{where}{more}"


def tally(findings: Sequence[Finding]) -> str:
    errors = sum(finding.is_error for finding in findings)
    return f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"


def _subject(finding: Finding) -> str:
    return f" in {finding.kernel}" if finding.kernel else ""


def _place(site: SourceLine) -> str:
    return f"{site.file.removeprefix(os.getcwd() + os.sep)}:{site.line}"


def _places(finding: Finding) -> str:
    return ", ".join(dict.fromkeys(_place(site) for site in finding.sites))


def _lines(finding: Finding, alike: Sequence[Finding]) -> Iterator[_Line]:
    colour = "bold red" if finding.is_error else "bold yellow"
    repeats = f" ({finding.count:,} times)" if finding.count > 1 else ""
    yield [(f"{finding.severity}[{finding.kind}]", colour), (_subject(finding), "bold"), (repeats, "dim")]
    for line in _wrap(finding.message, "  ", "  "):
        yield [(line, "")]
    for site in dict.fromkeys(finding.sites):
        yield from _site_lines(site, colour)
    for line in _wrap(finding.hint, "  fix: ", "       "):
        yield [(line, "green")]
    if alike:
        noun = "more race" if finding.kind == RACE else "more warning"
        yield [(f"  The same fix ends {counted(len(alike), noun)}:", "")]
        yield from ([(f"    {_places(other)}", "dim")] for other in alike)


def _site_lines(site: SourceLine, colour: str) -> Iterator[_Line]:
    doer = " ".join(part for part in (site.core, site.pipe) if part)
    yield [("  --> ", "dim"), (_place(site), "cyan"), (f"  [{doer}]" if doer else "", "dim")]
    if site.text:
        first, *rest = site.text.split("\n")
        yield [(f"  {site.line:>5} | ", "dim"), (first, "")]
        for number, text in enumerate(rest, site.line + 1):
            yield [(f"  {number:>5} |     ", "dim"), (text, "")]
    marks = site.marks if site.text and "\n" not in site.text else ""
    remark, room = " ".join(filter(None, [marks, site.note])), _WIDTH - len(_GUTTER)
    for line in [remark] if len(remark) <= room else [marks, *textwrap.wrap(site.note, room)]:
        if line:
            yield [(_GUTTER, "dim"), (line, colour)]
    for call in site.called_from:
        yield [(f"        called from {_place(call)}: {' '.join(call.text.splitlines())}", "dim")]


def _wrap(text: str, first_indent: str, indent: str) -> Iterator[str]:
    """Wraps prose. Indented lines are code to copy, and stay whole."""
    for paragraph in text.splitlines():
        if paragraph.startswith(" "):
            yield indent + paragraph
        else:
            yield from textwrap.wrap(
                paragraph,
                _WIDTH,
                initial_indent=first_indent,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
        first_indent = indent
