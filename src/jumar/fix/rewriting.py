"""Makes edits in a file's text, and leaves all else as it is: comments, indentation and line ends."""

from __future__ import annotations

import ast
import io
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jumar.findings import statements
from jumar.findings.edits import Edit
from jumar.fix.spelling import spell


class _Splice(NamedTuple):
    start: int
    rank: int  # of those at one place: what follows a statement, innermost first, then what precedes the next
    end: int
    text: str


def split_lines(text: str) -> list[str]:
    """As Python counts them: `str.splitlines` would also split at a form feed."""
    return io.StringIO(text, newline="").readlines()


def rewrite(text: str, edits: Iterable[Edit]) -> str:
    """All the edits refer to `text` as it is given. Raises ValueError if one has no statement."""
    rewriter = _Rewriter(text, list(edits))
    for splice in reversed(sorted(rewriter.splices(), key=lambda splice: splice[:2])):
        text = text[: splice.start] + splice.text + text[splice.end :]
    return text


class _Rewriter:
    def __init__(self, text: str, edits: list[Edit]) -> None:
        self.text, self.edits, self.lines = text, edits, split_lines(text)
        self.starts = [0]
        for line in self.lines:
            self.starts.append(self.starts[-1] + len(line))
        self.module, self.nodes = statements.parsed(text)
        self.deleted = list(dict.fromkeys(self._statement(edit) for edit in edits if edit.action == "delete"))

    def splices(self) -> Iterator[_Splice]:
        spelled = [spell(edit, self.module) if edit.code else ([], set()) for edit in self.edits]
        for missing in sorted({each for _, imports in spelled for each in imports}):
            top = next(node for node in self.nodes if not _is_preamble(node))
            first = min(each.lineno for each in (top, *getattr(top, "decorator_list", ())))
            yield _Splice(self.starts[first - 1], 0, self.starts[first - 1], missing + self._newline(first))
        for edit, (code, _) in zip(self.edits, spelled, strict=True):
            if edit.action == "replace":
                start, end = (
                    self._offset(edit.line, edit.column),
                    self._offset(edit.end_line, edit.end_column),
                )
                yield _Splice(start, 0, end, "".join(code))
            elif edit.action != "delete":
                yield (self._before if edit.action == "before" else self._after)(self._statement(edit), code)
        yield from self._deletions()

    def _statement(self, edit: Edit) -> ast.stmt:
        statement = statements.statement_at(edit.location, self.text)
        if statement is None:
            raise ValueError(f"{edit.file} has no statement on line {edit.line}")
        return statement

    def _offset(self, line: int, column: int) -> int:
        return self.starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

    def _span(self, node: ast.stmt) -> tuple[int, int]:
        end = self._offset(node.end_lineno or 0, node.end_col_offset or 0)
        return self._offset(node.lineno, node.col_offset), end

    def _around(self, node: ast.stmt) -> tuple[str, str]:
        """What stands before the statement on its first line, and after it on its last."""
        start, end = self._span(node)
        return self.text[self.starts[node.lineno - 1] : start], self.text[
            end : self.starts[node.end_lineno or 0]
        ]

    def _has_own_lines(self, node: ast.stmt) -> bool:
        head, tail = self._around(node)
        return not head.strip() and (hasattr(node, "body") or bool(re.fullmatch(r"\s*(#.*)?\s*", tail)))

    def _newline(self, line: int) -> str:
        match = re.search(r"\r\n?|\n", self.lines[line - 1] + self.lines[0])
        return match[0] if match else "\n"

    def _block(self, node: ast.stmt, code: list[str]) -> str:
        return "".join(self._around(node)[0] + line + self._newline(node.lineno) for line in code)

    def _before(self, node: ast.stmt, code: list[str]) -> _Splice:
        if self._around(node)[0].strip():
            start = self._span(node)[0]
            return _Splice(start, 1, start, "".join(f"{line}; " for line in code))
        start = self.starts[node.lineno - 1]
        return _Splice(start, 1, start, self._block(node, code))

    def _after(self, node: ast.stmt, code: list[str]) -> _Splice:
        if not self._has_own_lines(node):
            end = self._span(node)[1]
            return _Splice(end, -len(self.text), end, "".join(f"; {line}" for line in code))
        block, end = self._block(node, code), self.starts[node.end_lineno or 0]
        if not self.text[:end].endswith(("\r", "\n")):
            block = self._newline(node.lineno) + block.rstrip()
        return _Splice(end, -node.col_offset, end, block)

    def _deletions(self) -> Iterator[_Splice]:
        """Statements that share a line go together with the semicolons between them."""
        found = (statements.siblings(node, [self.module, *self.nodes]) for node in self.deleted)
        blocks = {id(block): block for block in found}
        anchors = [self._statement(edit) for edit in self.edits if edit.action in ("before", "after")]
        for block in blocks.values():
            needs_pass = set(block) <= set(self.deleted) and not set(block) & set(anchors)
            for line in self._logical_lines(block):
                yield from self._delete_from(
                    line, "pass" if needs_pass and line[0] is block[0] else "", anchors
                )

    def _logical_lines(self, block: list[ast.stmt]) -> list[list[ast.stmt]]:
        lines: list[list[ast.stmt]] = []
        for node in block:
            if not lines or not self._around(node)[0].strip():
                lines.append([])
            lines[-1].append(node)
        return lines

    def _delete_from(self, line: list[ast.stmt], filler: str, anchors: list[ast.stmt]) -> Iterator[_Splice]:
        spans = [self._span(node) for node in line]
        kept = [index for index, node in enumerate(line) if node not in self.deleted]
        head, tail = self._around(line[0])[0], self._around(line[-1])[1]
        if any(node in anchors and not self._has_own_lines(node) for node in line):
            gone = (span for index, span in enumerate(spans) if index not in kept)
            yield from (_Splice(start, 2, end, "pass") for start, end in gone)
        elif kept:
            gaps = (index for index in range(kept[-1]) if index not in kept)
            yield from (_Splice(spans[index][0], 2, spans[index + 1][0], "") for index in gaps)
            yield _Splice(spans[kept[-1]][1], 2, spans[-1][1], "")
        elif filler:
            yield _Splice(spans[0][0], 2, spans[-1][1], filler)
        else:
            comment = head + tail[tail.index("#") :] if "#" in tail else ""
            yield _Splice(spans[0][0] - len(head), 2, spans[-1][1] + len(tail), comment)


def _is_preamble(node: ast.stmt) -> bool:
    """A docstring or a `__future__` import, which must stay first."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")
