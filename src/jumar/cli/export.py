"""`jumar export`: headers and a library for the custom operators of a Python file."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", type=Path, metavar="FILE", help="a Python file that uses @acl.operator")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="where the headers and library go"
    )


def main(args: argparse.Namespace) -> int:
    from jumar.acl.abi.status import AclError
    from jumar.acl.abi.toolkit import ToolkitError
    from jumar.acl.operators import export

    try:
        names = export.export(args.script, args.output)
    except (AclError, ToolkitError, OSError) as error:
        print(f"jumar export: {error}", file=sys.stderr)
        return 1
    print(f"Exported {', '.join(names)} to {args.output}")
    return 0
