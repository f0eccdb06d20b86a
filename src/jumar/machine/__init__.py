"""Runs compiled kernels on the model of the chip."""

from jumar.machine.binding import run, symbols
from jumar.machine.plan import Buffer, CheckTables, CoreProgram, Plan, SharingTile, Timing

__all__ = ["Buffer", "CheckTables", "CoreProgram", "Plan", "SharingTile", "Timing", "run", "symbols"]
