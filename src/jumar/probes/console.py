"""pdb, on Python frames that stand for a kernel's."""

from __future__ import annotations

import bdb
import pdb
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from jumar.base.errors import RuntimeFailure
from jumar.base.locations import Location

# Each of these would go on inside Jumar's own Python.
_STEPPING = ("n", "next", "s", "step", "r", "return", "unt", "until", "j", "jump", "b", "break", "tbreak")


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

    disabled: bool = False
    core: str | None = None
    condition: str = ""


def interact(heading: str, frames: Sequence[Frame], filters: Filters) -> None:
    """`frames` begins with the innermost."""
    if filters.condition:
        try:
            if not eval(filters.condition, frames[0].outer_names | frames[0].values):
                return
        except Exception as error:
            heading += f" The condition `{filters.condition}` failed: {type(error).__name__}: {error}"
    run: Callable[[], Any] = partial(_prompt, heading, frames, filters)
    for frame in frames:
        run = _called_from(frame, run)
    run()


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


def _prompt(heading: str, frames: Sequence[Frame], filters: Filters) -> None:
    debugger, tracer = _new_debugger(), sys.gettrace()
    debugger.nosigint = True  # Ctrl-C goes on ending the launch
    debugger.reset()
    debugger.botframe = sys._getframe(len(frames))
    _adapt_commands(debugger, filters)
    debugger.message(heading)
    try:
        debugger.interaction(sys._getframe(1), None)
    finally:
        sys.settrace(tracer)
    if debugger.quitting:
        raise LaunchQuit(
            "the launch was ended from the debugger, and its outputs are incomplete",
            location=frames[0].location,
        )


def _new_debugger() -> Any:
    """pytest puts its own `set_trace` into pdb. Its debugger gives the terminal back while it prompts."""
    under_pytest = getattr(getattr(pdb.set_trace, "__self__", None), "_init_pdb", None)
    return under_pytest("kernel breakpoint") if under_pytest else pdb.Pdb()


def _adapt_commands(debugger: Any, filters: Filters) -> None:
    def refuse(_: str) -> None:
        debugger.error(
            "A kernel is native code, and stops only at breakpoint() and --break lines. Go on with `c`. "
            "To print a variable that is named like a command, use `p`."
        )

    def disable(_: str) -> None:
        """disable: do not stop at this line again in this launch."""
        filters.disabled = True
        debugger.message("This launch will not stop at this line again.")

    def condition(text: str) -> None:
        """condition [EXPRESSION]: stop at this line again only when the expression holds."""
        filters.condition = text
        debugger.message(f"This line will stop {f'when {text}' if text else 'without a condition'}.")

    def core(name: str) -> None:
        """only [CORE]: stop at this line again only on that core, such as AIV3."""
        if not re.fullmatch(r"(AI[CV][0-9]+)?", name.upper()):
            debugger.error("Name a core, such as AIV3 or AIC0.")
            return
        filters.core = name.upper() or None
        debugger.message(f"This line will stop on {filters.core or 'every core'}.")

    commands = dict.fromkeys(_STEPPING, refuse) | {"disable": disable, "condition": condition, "only": core}
    for name, command in commands.items():
        setattr(debugger, f"do_{name}", command)
    listed = [name for name in dir(debugger) if getattr(debugger, name, None) is not refuse]
    debugger.get_names = listed.copy  # what `help` lists
