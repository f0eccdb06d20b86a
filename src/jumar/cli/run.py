"""`jumar run`: become the `python` that the user would have started, with Jumar switched on."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys

from jumar.base import options, outputs
from jumar.cli import env, flags
from jumar.compat import hook


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_option_flags(parser)
    add_program_arguments(parser)


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (script.py | -m module | -c code) [arguments]"
    rest = argparse.REMAINDER
    parser.add_argument("-m", nargs=rest, dest="module", help="run a module, as python -m does")
    parser.add_argument("-c", nargs=rest, dest="code", help="run a string, as python -c does")
    parser.add_argument("script", nargs=rest, help="the program and its own arguments")


def python_command(args: argparse.Namespace) -> list[str]:
    # argparse gives what follows a "--" to `script`, even after -m.
    if args.module is not None:
        return [sys.executable, "-m", *args.module, *args.script]
    if args.code is not None:
        return [sys.executable, "-c", *args.code, *args.script]
    if args.script in ([], ["--"]):
        args.parser.error("name a script, or a module after -m")
    return [sys.executable, *args.script[args.script[0] == "--" :]]


def main(args: argparse.Namespace) -> int:
    command = python_command(args)
    os.environ.update(flags.option_variables(args))
    report = options.current().report
    if report and os.path.realpath(command[1]) == os.path.realpath(report):
        raise outputs.REPORT.refusal(report, "it is the script to run")
    hook.begin_run()  # A bad variable, baseline or report file is refused now, not at the first launch.
    switch_on()
    os.execv(sys.executable, command)


def switch_on() -> None:
    """For the processes that this one starts, or becomes."""
    os.environ.update(env.python_variables())
    # Only programs that load libascendcl.so themselves need this, and `jumar env` says why it failed.
    with contextlib.suppress(*env.TOOLKIT_ERRORS):
        os.environ.update(env.toolkit_variables())
