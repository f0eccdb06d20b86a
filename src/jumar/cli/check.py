"""`jumar check`: compiles every kernel in some files, and lists all the errors."""

from __future__ import annotations

import argparse
import os
from dataclasses import replace
from pathlib import Path

import jumar
from jumar.cli import flags
from jumar.cli.memory_map import memory_map
from jumar.findings import notices
from jumar.findings.finding import merge
from jumar.runtime.survey import Survey, Variant, survey

_KEYS_SHOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--map", action="store_true", help="print each core's tiles, free bytes and sync ids")
    flags.add_option_flags(parser, only=["strict", "chip"])


def main(args: argparse.Namespace) -> int:
    os.environ.update(flags.option_variables(args))
    jumar.install()
    return int(sum(_print(path, survey(path), args.map) for path in args.files) > 0)


def _print(path: Path, result: Survey, with_map: bool) -> int:
    """Gives the number of errors."""
    errors: dict[str, list[Variant]] = {f"{type(error).__name__}: {error}": [] for error in result.errors}
    maps: dict[str, list[Variant]] = {}
    for variant in result.variants:
        if variant.error:
            errors.setdefault(f"{type(variant.error).__name__}: {variant.error}", []).append(variant)
        elif with_map and variant.program:
            maps.setdefault(memory_map(variant.program), []).append(variant)
    for text, variants in maps.items():
        print(f"{_names(variants)}\n{text}\n")
    for text, variants in errors.items():
        print(f"error: {text}" + (f"\n  in {_names(variants)}" if variants else "") + "\n")
    described = (notices.describe(v.kernel, v.program.tables) for v in result.variants if v.program)
    for warning in merge(each for found in described for each in found if not each.is_ignored):
        print(f"{replace(warning, count=1)}\n")
    for reason in result.skipped:
        print(f"not checked: {reason}")
    kernels = len({variant.kernel for variant in result.variants})
    counts = {"kernel": kernels, "variant": len(result.variants), "error": len(errors)}
    print(f"{path}: " + ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items()))
    return len(errors)


def _names(variants: list[Variant]) -> str:
    names = [f"{v.kernel} {v.constants}" if v.constants else v.kernel for v in variants]
    more = f" and {len(names) - _KEYS_SHOWN} more" if len(names) > _KEYS_SHOWN else ""
    return ", ".join(names[:_KEYS_SHOWN]) + more
