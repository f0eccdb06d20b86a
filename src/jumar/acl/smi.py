"""`npu-smi info`, from which build scripts learn the chip. They go by the real table's lines and columns."""

from __future__ import annotations

import argparse

import jumar
from jumar.device.pages import CAPACITY
from jumar.device.streams import CARD_COUNT
from jumar.runtime.platform import device_name

_WIDTHS = (27, 15, 52)


def _rule(stroke: str) -> str:
    return "+" + "+".join(stroke * width for width in _WIDTHS) + "+"


def _row(*cells: str) -> str:
    return "|" + "|".join(f" {cell}".ljust(width) for cell, width in zip(cells, _WIDTHS, strict=True)) + "|"


def table() -> str:
    """A simulated card has no power, temperature, bus or load."""
    width = sum(_WIDTHS) + len(_WIDTHS) - 1
    lines = [
        f"+{'-' * width}+",
        f"|{f' npu-smi {jumar.__version__}    Version: {jumar.__version__} (simulated by Jumar)':{width}}|",
        _rule("-"),
        _row("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)"),
        _row("Chip", "Bus-Id", "AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)"),
        _rule("="),
    ]
    for card in range(CARD_COUNT):
        lines += [
            _row(f"{card:<5} {device_name().removeprefix('Ascend')}", "OK", f"{'NA':12}{'NA':18}0 / 0"),
            _row("0", "NA", f"{'NA':12}{'0 / 0':18}0 / {CAPACITY >> 20}"),
            _rule("="),
        ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="npu-smi", description="Jumar's npu-smi has only `info`.")
    parser.add_argument("command", choices=["info"])
    parser.parse_args()
    try:
        print(table())
    except ValueError as error:  # a JUMAR_* option
        parser.error(str(error))


if __name__ == "__main__":
    main()
