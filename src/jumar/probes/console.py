"""pdb, on Python frames that stand for a kernel's."""

from __future__ import annotations

import bdb
import math
import pdb
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from jumar.base.errors import RuntimeFailure
from jumar.base.locations import Location
from jumar.probes import session
from jumar.probes.stepping import Goal

# These would act on Jumar's own Python.
_REFUSED = ("j", "jump", "b", "break", "tbreak")


class LaunchQuit(RuntimeFailure, bdb.BdbQuit):
    """The user left the debugger with `quit`."""


@dataclass(frozen=True)
class Frame:
    function: FunctionType
    location: Location
    values: dict[str, Any]

    @property
    def outer_names(self) -> dict[str, Any]:
        return {"np": np, **self.function.__globals__}


@dataclass
class Filters:
    """When the launch stops at one line again."""

    line: int
    disabled: bool = False
    core: str | None = None
    condition: str = ""

    def judge(self, frame: Frame) -> tuple[bool, list[str]]:
        """Whether the condition lets the launch stop, and what went wrong with it."""
        try:
            return bool(eval(self.condition or "True", frame.outer_names | frame.values)), []
        except Exception as error:
            return True, [f"The condition `{self.condition}` failed: {type(error).__name__}: {error}"]


class Console:
    """That of one launch, so that an empty line repeats the last step."""

    def __init__(self) -> None:
        self.debugger = debugger = _new_debugger()
        debugger.nosigint = True  # Ctrl-C goes on ending the launch
        self.filters = Filters(0)  # those of the latest breakpoint
        self.goal: Goal | None = None
        self.returning_depth = 0
        commands = dict.fromkeys(_REFUSED, self._refuse) | {
            **dict.fromkeys(("n", "next"), self._next),
            **dict.fromkeys(("s", "step"), self._step),
            **dict.fromkeys(("r", "return"), self._return),
            **dict.fromkeys(("unt", "until"), self._until),
            **{"disable": self._disable, "condition": self._condition, "only": self._only},
        }
        for name, command in commands.items():
            setattr(debugger, f"do_{name}", command)
        listed = [name for name in dir(debugger) if name.removeprefix("do_") not in _REFUSED]
        debugger.get_names = listed.copy  # what `help` lists

    def interact(
        self, remarks: Sequence[str], frames: Sequence[Frame], filters: Filters | None, returns: bool
    ) -> Goal | None:
        """`frames` begins with the innermost. It gives where the user wants to step to."""
        self.filters, self.goal, self.returning_depth = filters or self.filters, None, len(frames) * returns
        run: Callable[[], Any] = partial(self._prompt, remarks, len(frames))
        for frame in frames:
            run = _called_from(frame, run)
        run()
        if self.debugger.quitting:
            raise LaunchQuit(
                "the launch was ended from the debugger, and its outputs are incomplete",
                location=frames[0].location,
            )
        if self.returning_depth == 1:
            self.end_step()
        return self.goal

    def end_step(self) -> None:
        """There is no line left to step to. pytest takes the terminal back only at a `continue`."""
        if self.goal:
            self.goal = None
            with _tracer_kept():
                self.debugger.botframe = sys._getframe()
                self.debugger.do_continue("")

    def _prompt(self, remarks: Sequence[str], depth: int) -> None:
        self.debugger.reset()
        self.debugger.botframe = sys._getframe(depth)
        if remarks:
            self.debugger.message(" ".join(remarks))
        with _tracer_kept():
            self.debugger.interaction(sys._getframe(1), None)

    def _aim(self, line: float) -> bool:
        """In the frame that `up` and `down` have chosen. True ends the prompt."""
        depth = self.debugger.curindex + 1
        if depth == self.returning_depth:
            depth, line = depth - 1, line if line == math.inf else 0
        self.goal = Goal(depth, line)
        return True

    def _next(self, _: str) -> bool:
        """n(ext): go on to this core's next line in this function, or to its return."""
        return self._aim(0)

    def _step(self, _: str) -> bool:
        """s(tep): go on to this core's next line, also in a helper, a vector function or SIMT code."""
        self.goal = Goal()
        return True

    def _return(self, _: str) -> bool:
        """r(eturn): go on until this function returns on this core."""
        return self._aim(math.inf)

    def _until(self, text: str) -> bool:
        """unt(il) [LINE]: go on to a later line of this function, or to LINE or later, or to its return."""
        line = self.debugger.curframe.f_lineno
        if text and not (text.isdecimal() and int(text) > line):
            self.debugger.error(f"Give the number of a line after this one, which is {line}.")
            return False
        return self._aim(int(text or line + 1))

    def _refuse(self, _: str) -> None:
        self.debugger.error(
            "A kernel cannot jump, and gets breakpoints only from breakpoint() and --break. "
            "Try `until LINE`. To print a variable that is named like a command, use `p`."
        )

    def _disable(self, _: str) -> None:
        """disable: do not stop at this breakpoint again in this launch."""
        self.filters.disabled = True
        self.debugger.message(f"This launch will not stop at line {self.filters.line} again.")

    def _condition(self, text: str) -> None:
        """condition [EXPRESSION]: stop at this breakpoint again only when the expression holds."""
        self.filters.condition = text
        when = f"when {text}" if text else "every time"
        self.debugger.message(f"Line {self.filters.line} will stop {when}.")

    def _only(self, name: str) -> None:
        """only [CORE]: stop at this breakpoint again only on that core, such as AIV3."""
        if not re.fullmatch(r"(AI[CV][0-9]+)?", name.upper()):
            self.debugger.error("Name a core, such as AIV3 or AIC0.")
            return
        self.filters.core = name.upper() or None
        self.debugger.message(f"Line {self.filters.line} will stop on {self.filters.core or 'every core'}.")


def current() -> Console:
    launch = session.current()
    if Console not in launch.notes:
        launch.notes[Console] = console = Console()
        launch.endings.callback(console.end_step)
    return launch.notes[Console]


@contextmanager
def _tracer_kept() -> Iterator[None]:
    tracer = sys.gettrace()
    try:
        yield
    finally:
        sys.settrace(tracer)


def _called_from(frame: Frame, callee: Callable[[], Any]) -> Callable[[], Any]:
    """The call, made from a frame with the user's file, line and names. It adds no other frame."""
    original = frame.function.__code__
    text = "\n" * (frame.location.line - original.co_firstlineno) + "'callee'.__call__()"
    code = compile(text, original.co_filename, "exec")
    code = code.replace(
        co_name=original.co_name,
        co_firstlineno=original.co_firstlineno,
        co_consts=tuple(callee if constant == "callee" else constant for constant in code.co_consts),
    )
    return partial(exec, code, frame.outer_names, frame.values)


def _new_debugger() -> Any:
    """pytest puts its own `set_trace` into pdb. Its debugger gives the terminal back while it prompts."""
    under_pytest = getattr(getattr(pdb.set_trace, "__self__", None), "_init_pdb", None)
    return under_pytest("kernel breakpoint") if under_pytest else pdb.Pdb()
