"""The debugger's part in a launch."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jumar.base.options import Options
from jumar.ir.sites import Tables
from jumar.probes import breakpoints, nan_origins, watches
from jumar.probes.session import Session, Word
from jumar.probes.stepping import Stepper


@contextmanager
def debugged(
    kernel: str,
    tables: Tables,
    buffers: Sequence[tuple[int, int]],
    arguments: Sequence[watches.Argument],
    options: Options,
) -> Iterator[dict[Word, int]]:
    """Run the launch inside this, on one thread. It gives the words to add to the launch's arguments."""
    session = Session(kernel, buffers, (ctypes.c_uint8 * len(tables.sites.entries))())
    breakpoints.expect(options.breakpoints)
    watched = session.notes[watches.Watches] = watches.Watches(kernel, options.watches, arguments)
    origins = session.notes[nan_origins.Origins] = nan_origins.Origins(session, tables)
    stepper = session.notes[Stepper] = Stepper()
    with session.activated():
        yield {
            Word.WATCHED: ctypes.addressof(watched.addresses),
            Word.THRESHOLDS: ctypes.addressof(session.thresholds),
            Word.STEPPING: ctypes.addressof(stepper.core_address),
        }
    watched.conclude()
    if options.first_nan:
        origins.conclude()
