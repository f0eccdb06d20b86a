"""`jumar env`: the variables that switch Jumar on for a shell."""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys

from jumar.cli import flags
from jumar.compat import hook


def python_variables() -> dict[str, str]:
    return {"PYTHONPATH": hook.prepend(hook.SITE, os.environ.get("PYTHONPATH"))}


def toolkit_variables() -> dict[str, str]:
    """Where C programs find the host API's headers, libraries and npu-smi, which are built on first use."""
    from jumar.acl.abi import toolkit

    home = toolkit.ensure_built()
    return {
        "ASCEND_HOME_PATH": str(home),
        "ASCEND_TOOLKIT_HOME": str(home),
        "PATH": hook.prepend(str(home / "bin"), os.environ.get("PATH", os.defpath)),
        "LD_LIBRARY_PATH": hook.prepend(str(home / "lib64"), os.environ.get("LD_LIBRARY_PATH")),
    }


TOOLKIT_ERRORS = (ImportError, OSError, RuntimeError, subprocess.SubprocessError)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_option_flags(parser)


def main(args: argparse.Namespace) -> int:
    variables = {**flags.option_variables(args), **python_variables()}
    try:
        variables.update(toolkit_variables())
    except TOOLKIT_ERRORS as error:
        print(f"jumar env: Python programs will work, but not C or C++ ones: {error}", file=sys.stderr)
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")
    return 0
