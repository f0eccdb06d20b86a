"""`jumar compare`: sets the estimates of two traces side by side."""

from __future__ import annotations

import argparse
from pathlib import Path

from jumar.base.options import OptionError
from jumar.timeline import chrome
from jumar.timeline.comparison import compare
from jumar.timeline.estimate import Estimate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="A.json", help="a trace that --trace wrote")
    parser.add_argument("after", type=Path, metavar="B.json", help="the trace of the variant")


def main(args: argparse.Namespace) -> int:
    before, after = _launches(args.before), _launches(args.after)
    try:
        text = compare(before, after, (str(args.before), str(args.after)))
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
