"""Command-line flags for the run options, and the variables that pass them on to other processes."""

from __future__ import annotations

import argparse
from collections.abc import Collection

from jumar.base import options


def add_option_flags(parser: argparse.ArgumentParser, only: Collection[str] | None = None) -> None:
    """Give the parser a flag for each option, or for those named in `only`."""
    group = parser.add_argument_group("run options", "Each is also a variable: --check is JUMAR_CHECK.")
    for setting in options.SETTINGS:
        if only is not None and setting.name not in only:
            continue
        flag, name = setting.flag, setting.variable
        if setting.metavar is None:
            group.add_argument(flag, dest=name, action="store_const", const="1", help=setting.help)
        else:
            action = "append" if setting.repeats else "store"
            group.add_argument(flag, dest=name, action=action, metavar=setting.metavar, help=setting.help)


def option_variables(args: argparse.Namespace) -> dict[str, str]:
    """The JUMAR_* variables that stand for the flags given. Raises OptionError for a bad value."""
    variables = {}
    for setting in options.SETTINGS:
        given = getattr(args, setting.variable, None)
        if given is not None:
            variables[setting.variable] = setting.spell(setting.read(setting.spell(given), setting.flag))
    return variables
