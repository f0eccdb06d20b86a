"""The files that users ask for. Each is written whole, and replaces only a file of its own kind."""

from __future__ import annotations

import fcntl
import functools
import json
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, NamedTuple

_DRAFT_PREFIX = ".jumar-draft-"
_HEAD_BYTES = 2048
_started: set[tuple[str, Path]] = set()


class OutputError(ValueError):
    """A file cannot be written, or must not be. If nobody catches this, it is one line and status 2."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        _spare_tracebacks()


@functools.cache
def _spare_tracebacks() -> None:
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if isinstance(error, OutputError) and not hasattr(sys, "ps1"):
            print(f"jumar: error: {error}", file=sys.stderr)
            sys.exit(2)
        previous(kind, error, traceback)

    sys.excepthook = hook


class Kind(NamedTuple):
    """A kind of file that Jumar writes, and how to tell one that any release wrote."""

    noun: str
    is_ours: Callable[[BinaryIO], bool]

    def refusal(self, path: Path | str, reason: str | None) -> OutputError:
        return OutputError(f"cannot write the {self.noun} to {path}: {reason}")


def begins_with(start: str, *marks: str) -> Callable[[BinaryIO], bool]:
    """Tells a file by its start and by marks near it, whatever an editor did to its spaces and line ends."""

    def is_ours(file: BinaryIO) -> bool:
        head = _squeezed(file.read(_HEAD_BYTES).decode("utf-8-sig", "replace"))
        return head.startswith(_squeezed(start)) and all(_squeezed(mark) in head for mark in marks)

    return is_ours


def _squeezed(text: str) -> str:
    return "".join(text.split())


def has_keys(file: BinaryIO, required: dict[str, type], *optional: str) -> bool:
    """Whether the file is a JSON object with these keys, of these types, and no others."""
    if not begins_with("{")(file):
        return False
    file.seek(0)
    try:
        document = json.load(file)
    except (ValueError, RecursionError):
        return False
    return {key: type(value) for key, value in document.items() if key not in optional} == required


def _is_report(file: BinaryIO) -> bool:
    if not has_keys(file, {"version": int, "launches": int, "findings": list}, "baselined"):
        return False
    file.seek(0)
    keys = {"kind", "severity", "kernel", "sites"}
    return all(isinstance(entry, dict) and keys <= entry.keys() for entry in json.load(file)["findings"])


REPORT = Kind("report", _is_report)
_TRACES = {
    ".json": begins_with('{"displayTimeUnit":"ns","traceEvents":[', '{"name":"launches (estimated)"}'),
    ".html": begins_with("<!doctype html>", "default-src 'none';", "<title>Jumar timeline</title>"),
}


def trace_kind(path: Path | str) -> Kind:
    return Kind("trace", _TRACES[os.fspath(path)[-5:]])


def named(name: str | os.PathLike[str], kind: Kind) -> Path:
    """The checked path for a name that a user gave. It is absolute, so the program may change directory."""
    if os.path.basename(name) in ("", ".", ".."):
        raise kind.refusal(os.fspath(name), "that names a folder; add a file name")
    path = Path(os.path.abspath(os.path.expanduser(name)))
    check(path, kind)
    return path


def check(path: Path, kind: Kind) -> None:
    """Raises OutputError unless `path` is absent, empty, or a file of this kind. Links are followed."""
    with explained(path, kind), suppress(FileNotFoundError):
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise kind.refusal(path, "it is not a regular file")
        if _is_stream(path, status):
            raise kind.refusal(path, "it is one of the program's open streams; name a file of its own")
        if not os.access(path, os.W_OK):
            raise kind.refusal(path, "it is read-only")
        with path.open("rb") as file:
            if status.st_size and not kind.is_ours(file):
                raise kind.refusal(
                    path, f"it holds something other than Jumar's {kind.noun}, which would be lost"
                )


def _is_stream(path: Path, status: os.stat_result) -> bool:
    """Replacing such a file would cut it off from the descriptor that leads to it."""
    for descriptor in range(3):
        with suppress(OSError):
            if os.path.samestat(status, os.fstat(descriptor)):
                return True
    return path.parent.resolve().is_relative_to("/proc")


def write(path: Path, kind: Kind, data: bytes) -> None:
    with editing(path, kind) as target:
        check(path, kind)
        replace(target, data)


def start(path: Path, kind: Kind, empty: Callable[[], bytes]) -> None:
    """Replaces an earlier run's file with an empty one, once per run. Child processes only add to it."""
    if (kind.noun, path) not in _started:
        variable = f"JUMAR_{kind.noun.upper()}_STARTED"
        if os.environ.get(variable) != str(path):
            write(path, kind, empty())
            os.environ[variable] = str(path)
        _started.add((kind.noun, path))


@contextmanager
def editing(path: Path, kind: Kind) -> Iterator[Path]:
    """Gives the file that `path` leads to, for a block that is `locked` and `explained`."""
    with explained(path, kind):
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        with locked(target.parent):
            yield target


@contextmanager
def explained(path: Path, kind: Kind) -> Iterator[None]:
    """Turns OSError into OutputError."""
    try:
        yield
    except OSError as error:
        raise kind.refusal(path, error.strerror) from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be. The lock is on it, because its files are replaced."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if another thread has forked
        os.close(descriptor)


@contextmanager
def drafts(folder: Path, prefix: str = _DRAFT_PREFIX) -> Iterator[Path]:
    """A scratch folder inside a `locked` one. Any other that is there was left by a killed writer."""
    for stale in folder.glob(f"{prefix}*"):
        shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=prefix) as scratch:
        yield Path(scratch)


def replace(target: Path, data: bytes) -> None:
    """Changes a file of a `locked` folder in one step, whatever it holds, and keeps its mode and owner."""
    with drafts(target.parent) as scratch:
        draft = scratch / "draft"
        draft.write_bytes(data)
        with suppress(FileNotFoundError):
            status = target.stat()
            with suppress(OSError):  # only root, as in a container, may give a file away
                os.chown(draft, status.st_uid, status.st_gid)
            draft.chmod(stat.S_IMODE(status.st_mode))
        draft.replace(target)


def files_in(folder: Path) -> list[Path]:
    """The relative paths of the files and links at any depth."""
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]


def move(names: Iterable[Path], source: Path, target: Path) -> None:
    """File by file, so that other files in `target` stay, and programs that have the old ones open run on."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)
