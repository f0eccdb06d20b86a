"""`jumar compare`: sets the estimates of traces side by side."""

from __future__ import annotations

import argparse
from pathlib import Path

from jumar.base.options import OptionError
from jumar.timeline import chrome
from jumar.timeline.comparison import compare
from jumar.timeline.estimate import Estimate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "traces", type=Path, nargs="+", metavar="FILE.json", help="traces that --trace wrote, the base first"
    )


def main(args: argparse.Namespace) -> int:
    traces = [(str(path), _launches(path)) for path in args.traces]
    try:
        text = compare(traces)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise OptionError(f"one of the traces has been damaged ({error}); write them again") from None
    print(text)
    return 0


def _launches(path: Path) -> list[Estimate]:
    if path.suffix == ".html":
        raise OptionError(f"{path} is a page; write the traces to compare with --trace FILE.json")
    try:
        launches = chrome.read(path)
    except ValueError as error:
        raise OptionError(str(error)) from None
    if not launches:
        raise OptionError(f"{path} holds no launch")
    return launches
