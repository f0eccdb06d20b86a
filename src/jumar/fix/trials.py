"""Syncs that no recording holds: a vector function's barriers, and the waits of streams.

`--minimize` runs the program without all of them, and puts back those that its findings call for. The host's
own waits always stay, as programs also time themselves by them.
"""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from jumar.base.locations import Location
from jumar.findings import statements
from jumar.findings.edits import Edit
from jumar.findings.finding import Finding
from jumar.fix.minimize import is_whole_statement, position
from jumar.fix.replay import in_text
from jumar.fix.runs import Run
from jumar.fix.sources import real_path
from jumar.machine.recording import SITE

_STREAM_WAITS = {"wait_stream", "wait_event"}
_HARMLESS_CALLS = {*_STREAM_WAITS, "current_stream", "default_stream", "record_event"}
_BRANCHES = ast.If | ast.IfExp | ast.Match | ast.Try


def candidates(run: Run) -> dict[Location, str]:
    """Each with the reason to leave it alone, or with none. All the copies of a helper's count as one."""
    run.show_sources()
    found: dict[Location, str] = {}
    for statement, reason in (*_barriers(run), *_stream_waits(run)):
        found[statement] = found.get(statement) or reason
    return {statement: found[statement] for statement in sorted(found, key=position)}


def added_waits(run: Run) -> list[Location]:
    run.show_sources()
    added = {source.path: source.added_lines() for source in run.drafts.changed}
    waits = (wait for wait, _ in _stream_waits(run) if wait.line in added.get(real_path(wait.file), ()))
    return sorted(waits, key=position)


def blanked(syncs: Iterable[Location]) -> list[Edit]:
    """Takes them out, and moves no other line."""
    return [Edit.at("replace", sync, "(" + "\n" * (sync.end_line - sync.line) + ")") for sync in syncs]


def called_for(findings: Iterable[Finding], syncs: Collection[Location]) -> set[Location]:
    """For each race the last sync before its second access, unless one that is chosen stands between."""
    chosen: set[Location] = set()
    for finding in sorted((each for each in findings if each.edits), key=lambda each: each.sites[-1].line):
        first, wanted = finding.sites[0], finding.edits[0]
        near = [sync for sync in syncs if sync.file == wanted.file] or list(syncs)
        alike = [sync for sync in near if _words("".join(wanted.code)) <= _words(_text(sync))] or near
        if not any(first.line < sync.line < wanted.line for sync in chosen.intersection(near)):
            chosen.add(max(alike, key=lambda sync: (sync.line < wanted.line, position(sync))))
    return chosen


def _text(sync: Location) -> str:
    return "".join(linecache.getlines(sync.file)[sync.line - 1 : sync.end_line])


def _words(code: str) -> set[str]:
    """Without the names under which a file imports modules."""
    return set(re.findall(r"\w+", code)) - {"pl", "vf", "torch"}


def _barriers(run: Run) -> Iterator[tuple[Location, str]]:
    launched = {
        sample.sites[site].location
        for sample in run.samples
        for block in sample.blocks
        for tape in block
        for site in set(tape.steps[:, SITE].tolist()) - {-1}
    }
    sites = {site for sample in run.samples for site in sample.sites}
    for site in sites:
        if site.op == "vf.mem_bar" and is_whole_statement(site):
            call = next((call for call in site.location.callers if call in launched), None)
            inside = [each.location for each in sites if call in each.location.callers]
            reason = _unseen_inside(call, inside) if call else "no recorded launch calls its vector function"
            yield in_text(site.location), reason


def _unseen_inside(call: Location, places: Sequence[Location]) -> str:
    """A recording does not show which way a vector function went."""
    chains = [[place, *place.callers] for place in places]
    for function in {_scope(place) for chain in chains for place in chain[: chain.index(call)]}:
        nodes = [node for statement in function for node in ast.walk(statement)]
        if any(isinstance(node, _BRANCHES | ast.While) for node in nodes):
            return "its vector function has a branch"
        names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        names |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        bounds = (part for node in nodes if isinstance(node, ast.For) for part in ast.walk(node.iter))
        if any(isinstance(part, ast.Name) and part.id in names for part in bounds):
            return "its vector function has a loop of varying length"
    return ""


def _scope(place: Location) -> tuple[ast.stmt, ...]:
    """The function around the place, or else the module's statements outside functions and classes."""
    functions = [each for each in statements.holders(place) if isinstance(each, ast.FunctionDef)]
    module, _ = statements.parsed(statements.text_of(place.file))
    top = (node for node in module.body if not isinstance(node, ast.FunctionDef | ast.ClassDef))
    return tuple(functions[-1:] or top)


def _stream_waits(run: Run) -> Iterator[tuple[Location, str]]:
    for (file, line), count in run.waits.items():
        place = Location(file, line)
        nest = statements.holders(place)
        if not nest or not _only_waits(nest[-1]):
            continue
        nodes = [node for statement in _scope(place) for node in ast.walk(statement)]
        reason = ""
        if any(isinstance(node, _BRANCHES) and not _is_main_guard(node) for node in nodes):
            reason = "the host code around it has a branch"
        elif count < 2 and any(isinstance(each, ast.For | ast.While) for each in nest):
            reason = "its loop made one pass"
        elif "elapsed_time" in statements.text_of(file):
            reason = "the file times its streams"
        yield statements.span_of(nest[-1], file), reason


def _only_waits(statement: ast.stmt) -> bool:
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    names = [ast.unparse(call.func).rpartition(".")[2] for call in calls]
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call and names[0] in _STREAM_WAITS and set(names) <= _HARMLESS_CALLS


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
