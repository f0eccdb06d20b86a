"""The user's files, and their drafts. Nothing here changes a file until `write`."""

from __future__ import annotations

import difflib
import io
import linecache
import os
import signal
import time
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from jumar.base import outputs
from jumar.findings.edits import Edit
from jumar.fix.rewriting import rewrite, split_lines

_SOURCE = outputs.Kind("fix", lambda _file: True)
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Source:
    path: str
    original: str
    draft: str
    encoding: str | None  # None: the text is in no file

    @staticmethod
    def read(path: str) -> Source:
        data = Path(path).read_bytes()
        encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        return Source(path, data.decode(encoding), data.decode(encoding), encoding)

    @property
    def data(self) -> bytes:
        return self.draft.encode(self.encoding or "utf-8")

    @property
    def name(self) -> str:
        return self.path.removeprefix(os.getcwd() + os.sep)

    def diff(self) -> Iterator[str]:
        # Without the tab, `patch` ends a name at its first space.
        name = f"{self.name}\t" if " " in self.name else self.name
        lines = difflib.unified_diff(split_lines(self.original), split_lines(self.draft), name, name)
        return (
            line if line.endswith(("\r", "\n")) else f"{line}\n\\ No newline at end of file\n"
            for line in lines
        )

    def added_lines(self) -> set[int]:
        matcher = difflib.SequenceMatcher(
            None, split_lines(self.original), split_lines(self.draft), autojunk=False
        )
        spans = (
            range(start + 1, end + 1) for tag, _, _, start, end in matcher.get_opcodes() if tag == "insert"
        )
        return set().union(*spans)

    def obstacle(self, since: float) -> str | None:
        """Why the draft must not replace the file."""
        path = Path(self.path)
        if self.encoding is None:
            return "is a notebook cell, or other text that is in no file"
        if _PACKAGE_FOLDERS & set(path.parts):
            return "belongs to an installed package"
        if not path.is_file() or not self._is_as_read(path, since):
            return "has changed since the first run began"
        if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            return "is read-only"
        return None

    def _is_as_read(self, path: Path, since: float) -> bool:
        """The time tells of a change before it was read. A copy or a rename can bring any time along."""
        is_same = path.read_bytes().decode(self.encoding or "utf-8", "replace") == self.original
        return is_same and not since < path.stat().st_mtime <= time.time()


@dataclass(frozen=True)
class Drafts:
    sources: Mapping[str, Source] = field(default_factory=dict)  # by real path

    @property
    def changed(self) -> list[Source]:
        return [source for _, source in sorted(self.sources.items()) if source.draft != source.original]

    def edited(self, edits: Iterable[Edit]) -> Drafts:
        by_file: dict[str, list[Edit]] = defaultdict(list)
        for edit in edits:
            by_file[real_path(edit.file)].append(edit)
        sources = dict(self.sources)
        for path, own in by_file.items():
            cell = "".join(linecache.getlines(path))
            source = sources.get(path) or (
                Source.read(path) if os.path.isfile(path) else Source(path, cell, cell, None)
            )
            sources[path] = replace(source, draft=rewrite(source.draft, own))
        return Drafts(sources)

    def write(self) -> None:
        """Each file changes in one step, and no interrupt comes between two of them."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        try:
            for source in self.changed:
                with outputs.editing(Path(source.path), _SOURCE) as target:
                    outputs.replace(target, source.data)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def real_path(file: str) -> str:
    return os.path.realpath(file) if os.path.isfile(file) else file
