"""Places in the user's files."""

from __future__ import annotations

import linecache
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """A span as `ast` gives it (columns count UTF-8 bytes), and the call that inlined it, if any."""

    file: str
    line: int
    column: int = 0
    end_line: int = 0
    end_column: int = 0
    caller: Location | None = None

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).rstrip()

    @property
    def callers(self) -> list[Location]:
        """The inlining calls, innermost first."""
        return [self.caller, *self.caller.callers] if self.caller else []

    def quote(self) -> tuple[str, str]:
        """The line without its indentation, and carets that stand under the span on a terminal."""
        encoded = self.text.encode()
        end = self.end_column if self.end_line == self.line else len(encoded)
        before = encoded[: self.column].decode(errors="ignore").lstrip()
        span = encoded[self.column : end].decode(errors="ignore")
        if not before:
            span = span.lstrip()
        return self.text.strip().replace("\t", " "), " " * _width(before) + "^" * max(1, _width(span))

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def _width(text: str) -> int:
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)
