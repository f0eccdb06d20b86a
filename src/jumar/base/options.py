"""The settings of a run. One table gives each its command-line flag, its JUMAR_* variable and its parser."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from jumar.base import outputs

LIST_SEPARATOR = ";"
MAX_THREADS = 1024
FIXING_VARIABLE = "JUMAR_FIXING"  # the folder in which `jumar fix` collects a run
FIXING_WAITS = "waits.txt"  # in that folder: the site of each wait of a stream


class OptionError(ValueError):
    """An option has a value that it does not take."""


def default_threads() -> int:
    """The CPUs that this process may use, shared out evenly when pytest-xdist runs several workers."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT") or 1)
    return max(1, cpus // workers)


@dataclasses.dataclass(frozen=True)
class Options:
    """The settings in force for a launch. `SETTINGS` describes each."""

    check: str = "error"
    fail_on: str = "error"
    check_memory: int = 4096
    report: Path | None = None
    trace: Path | None = None
    baseline: Path | None = None
    strict: bool = False
    default_blocks: str = "all"
    chip: str = "950-32"
    threads: int = dataclasses.field(default_factory=default_threads)
    schedule_seed: int | None = None
    timeout: float | None = None
    breakpoints: tuple[str, ...] = ()
    watches: tuple[str, ...] = ()
    why: tuple[str, ...] = ()
    first_nan: bool = False

    @property
    def debugging(self) -> tuple[Any, ...]:
        """What of the debugger's options decides a kernel's code. Empty when none is in use."""
        wanted = self.breakpoints, bool(self.watches), bool(self.why), self.first_nan
        return wanted if any(wanted) else ()


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise OptionError(f"expected {' or '.join(choices)}")
        return text

    return parse


def _switch(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise OptionError("expected 1 or 0")
    return text.lower() in ("1", "true", "yes", "on")


def _file(text: str) -> Path:
    # Absolute, so that the program may change its directory.
    return Path(os.path.abspath(os.path.expanduser(text)))


def _report_file(text: str) -> Path:
    return outputs.named(text, outputs.REPORT)


def _trace_file(text: str) -> Path:
    if not text.endswith((".json", ".html")):
        raise OptionError("expected a file name that ends in .json or .html")
    return outputs.named(text, outputs.trace_kind(text))


def _threads(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MAX_THREADS):
        raise OptionError(f"expected a whole number from 1 to {MAX_THREADS}")
    return int(text)


def _mebibytes(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise OptionError("expected a whole number of MiB above 0")
    return int(text)


def _schedule(text: str) -> int | None:
    if text == "program":
        return None
    seed = re.fullmatch(r"random:([0-9]{1,19})", text)
    if not seed:
        raise OptionError("expected program or random:SEED, such as random:1")
    return int(seed[1])


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise OptionError("expected a number of seconds above 0")


def _list_of(pattern: str, expected: str) -> Callable[[str], tuple[str, ...]]:
    def parse(text: str) -> tuple[str, ...]:
        items = tuple(item.strip() for item in text.split(LIST_SEPARATOR) if item.strip())
        if not all(re.fullmatch(pattern, item) for item in items):
            raise OptionError(f"expected {expected}")
        return items

    return parse


_elements = _list_of(
    r"(\w+\.)?\w+\s*\[\s*-?[0-9]{1,18}\s*(,\s*-?[0-9]{1,18}\s*)*\]",
    "an argument's or a tile's name and one whole number per dimension, such as out[3,17]",
)


@dataclasses.dataclass(frozen=True)
class Setting:
    """How one field of `Options` is spelled and read. A setting without a `metavar` is a switch."""

    name: str
    field: str
    parse: Callable[[str], Any]
    metavar: str | None
    help: str
    repeats: bool = False

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return "JUMAR_" + self.name.upper()

    def read(self, text: str, origin: str) -> Any:
        """The value that `text` stands for; `origin` is what an error calls the place it came from."""
        try:
            return self.parse(text)
        except OptionError as error:
            raise OptionError(f"{origin} cannot be {text!r}: {error}") from None

    def spell(self, value: Any) -> str:
        """The text that `read` turns into `value`."""
        if self.field == "schedule_seed" and not isinstance(value, str):
            return "program" if value is None else f"random:{value}"
        if self.repeats and isinstance(value, list | tuple):
            return LIST_SEPARATOR.join(value)
        return "" if value is None else str(value)


# fmt: off
SETTINGS = (
    Setting("check", "check", _one_of("error", "warn", "off"), "MODE",
            "error (default): print findings and exit 3 if one is an error; warn: only print them; "
            "off: no checks for races or unwritten data"),
    Setting("fail_on", "fail_on", _one_of("error", "warning"), "SEVERITY",
            "error (default) or warning: the mildest finding that fails the run"),
    Setting("check_memory", "check_memory", _mebibytes, "MIB",
            "the memory that a launch's checks for races may take (default: 4096); needing more is an error"),
    Setting("report", "report", _report_file, "FILE", "write the findings as JSON, however the program ends"),
    Setting("baseline", "baseline", _file, "FILE", "an earlier report, whose findings are not raised again"),
    Setting("trace", "trace", _trace_file, "FILE",
            "write an estimated timeline: Chrome trace format (.json) or one page (.html)"),
    Setting("strict", "strict", _switch, None, "reject what only older versions of PyPTO Pro compile"),
    Setting("default_blocks", "default_blocks", _one_of("1", "all"), "1|all",
            "the blocks that kernel(...) without brackets launches (default: all that the chip holds)"),
    Setting("chip", "chip", _one_of("950-32", "950-28"), "CHIP",
            "950-32 (default: 32 cube and 64 vector cores) or 950-28"),
    Setting("threads", "threads", _threads, "N", "host threads (default: the CPUs that the process may use)"),
    Setting("schedule", "schedule_seed", _schedule, "ORDER",
            "program (default), or random:SEED for a legal but hostile order that makes races show"),
    Setting("timeout", "timeout", _seconds, "SECONDS",
            "end a launch that runs longer, and say where each core was"),
    Setting("break", "breakpoints",
            _list_of(r"(?i).+:[0-9]{1,9}(:AI[CV][0-9]+)?", "FILE:LINE[:CORE], such as k.py:12:AIV0"),
            "FILE:LINE[:CORE]", "stop in pdb at this line of a kernel", repeats=True),
    Setting("watch", "watches", _elements, "ELEMENT",
            "print every write to an element of an argument or a tile, such as 'out[3,17]'", repeats=True),
    Setting("why", "why", _elements, "ELEMENT",
            "print the lines and values that produced an element, back to the inputs", repeats=True),
    Setting("first_nan", "first_nan", _switch, None,
            "name the first op that makes a NaN or infinity from finite inputs"),
)
# fmt: on

_VARIABLES = (*(setting.variable for setting in SETTINGS), "PYTEST_XDIST_WORKER_COUNT")
_BY_KEYWORD = {key: setting for setting in SETTINGS for key in (setting.name, setting.field)}
_overrides: ContextVar[tuple[tuple[str, Any], ...]] = ContextVar("jumar_options", default=())


@functools.lru_cache(maxsize=32)
def _resolve(texts: tuple[str | None, ...], overrides: tuple[tuple[str, Any], ...]) -> Options:
    given = zip(SETTINGS, texts, strict=False)
    fields = {setting.field: setting.read(text, setting.variable) for setting, text in given if text}
    return Options(**{**fields, **dict(overrides)})


def current() -> Options:
    """The options in force: the defaults, then the JUMAR_* variables, then the enclosing `override`s."""
    return _resolve(tuple(map(os.environ.get, _VARIABLES)), _overrides.get())


def _checked(keyword: str, value: Any) -> tuple[str, Any]:
    if keyword not in _BY_KEYWORD:
        fields = ", ".join(setting.field for setting in SETTINGS)
        raise TypeError(f"there is no option {keyword!r}; the options are {fields}")
    setting = _BY_KEYWORD[keyword]
    text = setting.spell(value)
    return setting.field, setting.read(text, keyword) if text else getattr(Options(), setting.field)


@contextlib.contextmanager
def override(**fields: Any) -> Iterator[Options]:
    """Change options for the launches that this thread makes inside a `with` block or a decorated function.

    Keywords are the fields of `Options`. None gives a field its default.
    """
    changes = tuple(_checked(keyword, value) for keyword, value in fields.items())
    token = _overrides.set(_overrides.get() + changes)
    try:
        yield current()
    finally:
        _overrides.reset(token)
