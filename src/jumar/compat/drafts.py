"""Lets `jumar fix` run edited source and leave the files alone: Python reads drafts in their place."""

from __future__ import annotations

import _io
import io
import json
import linecache
import os
import sys
import tokenize
import traceback
import types
from typing import IO

INDEX = "drafts.json"  # in the run's folder: the draft of each edited file, by the file's real path
_LAUNCHER = "from jumar.compat import drafts; drafts.run_script()"


def install(folder: str) -> None:
    with open(os.path.join(folder, INDEX), encoding="utf-8") as index:
        drafts: dict[str, str] = json.load(index)
    if not drafts:
        return
    stems = tuple(os.path.basename(path).removesuffix("py") for path in drafts)
    open_code, open_source = io.open_code, tokenize.open

    def open_drafted_code(path: str) -> IO[bytes]:
        if path.endswith(".pyc") and os.path.basename(path).startswith(stems):
            raise FileNotFoundError(path)  # it may hold the text that the draft replaces
        return open_code(drafts.get(os.path.realpath(path), path))

    def open_drafted_source(path: str) -> IO[str]:
        return open_source(drafts.get(os.path.realpath(path), path))

    io.open_code = _io.open_code = open_drafted_code  # type: ignore[assignment]
    tokenize.open = open_drafted_source  # type: ignore[assignment]
    linecache.clearcache()
    sys.excepthook = _show_failure
    sys.dont_write_bytecode = True
    script = sys.argv[0] if sys.argv else ""
    if os.path.realpath(script) in drafts:  # Python opens the main script itself, past the functions above
        flags = sys.orig_argv[1 : -len(sys.argv)]
        os.execv(sys.executable, [sys.executable, *flags, "-c", _LAUNCHER, *sys.argv])


def _show_failure(
    kind: type[BaseException], error: BaseException, frames: types.TracebackType | None
) -> None:
    """Python's own hook would quote the files at the drafts' line numbers, and begin with the launcher."""
    launched = frames and frames.tb_next
    if launched and launched.tb_frame.f_code is run_script.__code__:
        frames = launched.tb_next
    traceback.print_exception(kind, error, frames)


def run_script() -> None:
    """Does what `python script.py` does."""
    del sys.argv[0]
    path = os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = path
    with io.open_code(path) as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(main))
