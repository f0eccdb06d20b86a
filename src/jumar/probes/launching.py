"""The debugger's part in a launch."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jumar.ir.sites import Tables
from jumar.probes import breakpoints, nan_origins, watches
from jumar.probes.session import Session


@contextmanager
def debugged(
    kernel: str,
    tables: Tables,
    buffers: Sequence[tuple[int, int]],
    arguments: Sequence[watches.Argument],
    *,
    breaks: Sequence[str],
    elements: Sequence[str],
    first_nan: bool,
) -> Iterator[list[int]]:
    """Run the launch inside this, on one thread. It gives the words to add to the launch's arguments."""
    session = Session(kernel, buffers, (ctypes.c_uint8 * len(tables.sites.entries))())
    breakpoints.expect(breaks)
    watched = session.notes[watches.Watches] = watches.Watches(kernel, elements, arguments)
    origins = session.notes[nan_origins.Origins] = nan_origins.Origins(session, tables)
    with session.activated():
        yield [ctypes.addressof(watched.addresses), ctypes.addressof(session.thresholds)]
    watched.conclude()
    if first_nan:
        origins.conclude()
