"""The `jumar` command. Each subcommand is a module here with `add_arguments(parser)` and `main(args)`."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence

import jumar
from jumar.base.options import OptionError
from jumar.base.outputs import OutputError

COMMANDS = {
    "run": "run a Python program whose kernels and npu device are served by Jumar",
    "fix": "add the syncs that a program lacks to its source, and check the result",
    "env": 'print the shell commands that switch Jumar on: eval "$(jumar env)"',
    "check": "compile every kernel in some files, with no launch",
    "export": "turn a kernel into an aclnn operator that C and C++ programs call",
    "compare": "compare timelines",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    headline = (jumar.__doc__ or "").partition("\n")[0]
    parser = argparse.ArgumentParser(prog="jumar", description=headline, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"jumar {jumar.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:  # The other commands' modules stay unloaded.
            module = importlib.import_module(f"jumar.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main, parser=command)
    args = parser.parse_args(argv or ["--help"])
    try:
        return args.main(args)
    except (OptionError, OutputError) as error:
        args.parser.exit(2, f"{args.parser.prog}: error: {error}\n")
        raise
