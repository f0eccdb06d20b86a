"""The debugger's part in a launch."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from jumar.base.options import Options
from jumar.ir.outcome import Outcome
from jumar.ir.sites import Tables
from jumar.probes import breakpoints, nan_origins, watches
from jumar.probes.elements import Argument
from jumar.probes.session import Session, Word
from jumar.probes.stepping import Stepper
from jumar.probes.trail.launching import recorded
from jumar.probes.trail.notes import Notes


def debug(
    run: Callable[[dict[Word, int]], Outcome],
    kernel: str,
    tables: Tables,
    buffers: Sequence[tuple[int, int]],
    arguments: Sequence[Argument],
    options: Options,
    trail: int,
) -> Outcome:
    """`run` adds the words to the launch's arguments, and runs it on this thread alone."""
    session = Session(kernel, buffers, (ctypes.c_uint8 * len(tables.sites.entries))(), trail)
    breakpoints.expect(options.breakpoints)
    watched = session.notes[watches.Watches] = watches.Watches(kernel, options.watches, arguments)
    origins = session.notes[nan_origins.Origins] = nan_origins.Origins(session, tables)
    stepper = session.notes[Stepper] = Stepper()
    words = {
        Word.WATCHED: ctypes.addressof(watched.addresses),
        Word.THRESHOLDS: ctypes.addressof(session.thresholds),
        Word.STEPPING: ctypes.addressof(stepper.core_address),
    }
    with (
        session.activated(),
        recorded(tables, arguments, options) if Notes in tables.probed else nullcontext(),
    ):
        outcome = run(words)
        session.has_strays = bool(outcome.outside)
    watched.conclude()
    if options.first_nan:
        origins.conclude()
    return outcome
