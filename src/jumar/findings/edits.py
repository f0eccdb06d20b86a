"""Changes to the user's text that end a finding. The hint is worded from them, and `jumar fix` makes them."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from jumar.base.locations import Location
from jumar.findings import statements

Action = Literal["before", "after", "replace", "delete"]


@dataclass(frozen=True)
class Edit:
    """Adds `code` before or after the statement at a place, deletes that statement, or replaces a span.

    Positions are those of `ast`. The code calls the language `pl`, whatever the file does.
    """

    action: Action
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    code: tuple[str, ...]  # lines, without indentation

    @staticmethod
    def at(action: Action, place: Location, *code: str) -> Edit:
        return Edit(action, place.file, place.line, place.column, place.end_line, place.end_column, code)

    @property
    def location(self) -> Location:
        return Location(self.file, self.line, self.column, self.end_line, self.end_column)

    def words(self, line_at: Callable[[Location], str]) -> str:
        if self.action == "replace":
            return f"on {line_at(self.location)}, write:{self._listing()}"
        line = line_at(statements.start_of(self.location))
        if self.action == "delete":
            return f"delete {line}."
        statement = statements.statement_at(self.location)
        if self.action == "after" and isinstance(statement, ast.For | ast.While | ast.If):
            line = f"the whole {'branch' if isinstance(statement, ast.If) else 'loop'} of {line}"
        return f"{self.action} {line}, add:{self._listing()}"

    def _listing(self) -> str:
        return "".join(f"\n  {line}" for line in self.code)


@dataclass(frozen=True)
class Remedy:
    """A hint, and the edits that it asks for. They belong together: all are made, or none."""

    hint: str
    edits: tuple[Edit, ...] = ()

    def noting(self, *notes: str) -> Remedy:
        return Remedy("\n".join([self.hint, *filter(None, notes)]), self.edits)


def _line_and_file(location: Location) -> str:
    return f"line {location.line} of {os.path.basename(location.file)}"


def remedy(*parts: str | Edit | Remedy, line_at: Callable[[Location], str] = _line_and_file) -> Remedy:
    """Joins prose, edits and other remedies. An edit that follows a sentence gets a capital."""
    hint, edits = "", list[Edit]()
    for part in parts:
        if isinstance(part, Edit):
            part = Remedy(part.words(line_at), (part,))
        elif isinstance(part, str):
            part = Remedy(part)
        starts_sentence = bool(part.edits) and hint.endswith((". ", "\n"))
        hint += part.hint[0].upper() + part.hint[1:] if starts_sentence else part.hint
        edits += part.edits
    return Remedy(hint, tuple(edits))


def system_call(name: str, **arguments: object) -> str:
    """A call of `pl.system`. Members of the language's enums are spelled out."""
    spelled = (
        f"{key}=pl.{type(value).__name__}.{value.name}" if isinstance(value, Enum) else f"{key}={value}"
        for key, value in arguments.items()
    )
    return f"pl.system.{name}({', '.join(spelled)})"
