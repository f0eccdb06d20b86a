"""Breaks kernels one line at a time, and checks that each break that matters gets a finding.

    jumar run scripts/mutate.py examples
    jumar run scripts/mutate.py --per-kernel 6 path/to/tests --json mutants.json

Each argument is a script, a test file or a folder of those. At the first launch of each kernel, every mutant
of it runs on that launch's arguments, in a forked process. A mutant lacks one sync, one fill, one
`set_validshape` or one group's mutexes, or has one tile declaration moved by half a tile. It is

    error      if it has an error that the kernel has not, or hangs;
    warning    if it has only a new warning;
    UNSTEADY   if which of these holds depends on the schedule or the junk;
    rejected   if it does not compile;
    MISSED     if it has no finding, though its results vary with the schedule or the junk left on chip;
    different  if its results are always the same, but not the kernel's, so a test of the numbers fails;
    harmless   if its results are always the kernel's;
    unjudged   if they are under the default schedule, and the kernel's own vary, as float atomics do.

The exit status is 1 if a mutant is missed or unsteady.
"""

import argparse
import contextlib
import hashlib
import json
import os
import pickle
import random
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

import jumar
from jumar import machine
from jumar.base.chip import ALIGNMENT, CAPACITY
from jumar.base.errors import PyptoProError, RuntimeFailure
from jumar.frontend import calls
from jumar.ops.registry import op_of
from jumar.runtime.jit import Kernel
from jumar.runtime.launch import Launch

DELETED = {
    "sync": (
        *("system.sync_", "system.bar_", "system.set_cross_core", "system.wait_cross_core"),
        *("system.mutex_", "system.dcci", "vf.mem_bar", "simt.syncthreads", "simt.threadfence"),
    ),
    "fill": ("expands", "fillpad", "fill_index", "init_output"),
    "set_validshape": ("set_validshape",),
}
JUNK = 0xC1, 0x00, 0x3C, 0x7B  # bytes, of which each makes a finite float
FAILURES = "MISSED", "UNSTEADY"
TIMEOUT = 20  # seconds; a mutant that polls for ever counts as hanging
call_op, launch = calls._call_op, Kernel._launch


class Mutant(NamedTuple):
    change: str
    file: str
    line: int


class Result(NamedTuple):
    digest: str
    findings: dict  # kinds, by identity


def mutants_of(op, invocation, place):
    name = op.name if op else ""
    changes = [change for change, names in DELETED.items() if name.startswith(names)]
    if name in ("make_tile", "make_tile_group"):
        changes.append("address")
    if name == "make_tile_group" and invocation.keywords.get("mutex_ids"):
        changes.append("mutexes")
    return [Mutant(change, place.file, place.line) for change in changes]


def move(invocation):
    """Half a tile down, where a neighbour is likeliest to lie, or else up. Of a list, the last address."""
    keywords = invocation.keywords
    tile = keywords.get("type") or invocation.arguments[0]
    key = "addr" if "addr" in keywords else "addrs"
    *others, address = keywords[key] if isinstance(keywords[key], list | tuple) else [keywords[key]]
    unit = ALIGNMENT.get(tile.space, 32)
    step = max(unit, tile.size // 2 // unit * unit)
    address = address - step if address >= step else min(address + step, CAPACITY[tile.space] - tile.size)
    keywords[key] = [*others, address] if others else address


def drop_mutexes(invocation):
    ids = invocation.keywords.pop("mutex_ids")
    if not isinstance(ids, str):
        invocation.keywords["depth"] = len(ids)


@contextlib.contextmanager
def compiling(kernel, mutant, seen):
    """The kernel is compiled afresh, as `mutant` unless that is None. `seen` gets all that it could be."""

    def call(walker, function, invocation):
        here = mutants_of(op_of(function), invocation, walker.location(invocation.node))
        seen.update(here)
        if mutant in here and mutant.change in DELETED:
            return None
        if mutant in here:
            (move if mutant.change == "address" else drop_mutexes)(invocation)
        return call_op(walker, function, invocation)

    kernel._variants.clear()
    with mock.patch.object(calls, "_call_op", call):
        yield


def forked(work):
    """The result of `work`, with none of its effects."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer)


def bytes_of(argument):
    if hasattr(argument, "untyped_storage"):
        return argument.cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8).numpy().tobytes()
    return argument.tobytes() if isinstance(argument, np.ndarray) else b""


class Trial:
    """One launch, with the means to repeat it."""

    def __init__(self, kernel, request, constants, arguments, keywords):
        self.kernel, self.start = kernel, lambda: launch(kernel, request, constants, *arguments, **keywords)
        self.arguments = [*arguments, *keywords.values()]

    def results(self, mutant, tries):
        """Under the default schedule and then `tries` others, or none if it does not compile. And `seen`."""

        def work():
            seen = set()
            with (
                compiling(self.kernel, mutant, seen),
                jumar.options(check="warn", threads=1, timeout=TIMEOUT),
            ):
                try:
                    with mock.patch.object(Launch, "submit"):
                        self.start()
                except PyptoProError:
                    return [], seen
                return [forked(partial(self.run, seed)) for seed in (None, *range(1, tries + 1))], seen

        return forked(work)

    def run(self, seed):
        poison = 0xFF if seed is None else JUNK[seed % len(JUNK)]
        with (
            mock.patch.object(machine, "Plan", partial(machine.Plan, poison=poison)),
            jumar.options(schedule_seed=seed),
            jumar.capture_findings() as found,
        ):
            try:
                self.start()
            except RuntimeFailure:
                return Result("", {"hang": "hang"})
            digest = hashlib.sha1(b"".join(map(bytes_of, self.arguments))).hexdigest()
        return Result(digest, {finding.identity: f"{finding.kind} {finding.severity}" for finding in found})


def news(result, original):
    return {kind for identity, kind in result.findings.items() if original.findings.get(identity) != kind}


def verdict_of(kinds):
    return "error" if any("warning" not in kind for kind in kinds) else "warning" if kinds else "none"


def judge(results, originals):
    if not results:
        return "rejected", ""
    found = [news(result, originals[0]) for result in results]
    if len(verdicts := {verdict_of(kinds) for kinds in found}) > 1:
        return "UNSTEADY", ", ".join(sorted(verdicts))
    if len({result.digest for result in originals}) > 1:
        effect = "unjudged" if results[0].digest == originals[0].digest else "different"
    elif len({result.digest for result in results}) > 1:
        effect = "MISSED"
    else:
        effect = "harmless" if results[0].digest == originals[0].digest else "different"
    if found[0]:
        return verdicts.pop(), f"{', '.join(sorted(found[0]))}; otherwise {effect.lower()}"
    return effect, ""


def mutate(trial, settings):
    originals, seen = trial.results(None, settings.tries)
    if not originals or not originals[0].digest:
        return
    mutants = sorted(seen)
    if settings.per_kernel and len(mutants) > settings.per_kernel:
        mutants = sorted(random.Random(trial.kernel.name).sample(mutants, settings.per_kernel))
    for mutant in mutants:
        verdict, detail = judge(trial.results(mutant, settings.tries)[0], originals)
        yield {"kernel": trial.kernel.name, **mutant._asdict(), "verdict": verdict, "detail": detail}


def run_programs(paths):
    files = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    tests = [str(file) for file in files if file.name.startswith("test_")]
    if tests:
        pytest.main(["-q", "--noconftest", "-p", "no:cacheprovider", "--import-mode=importlib", *tests])
    for file in files:
        if not file.name.startswith(("test_", "conftest")):
            with mock.patch.object(sys, "argv", [str(file)]):
                # runpy would replace this module, whose classes the forks pickle.
                exec(
                    compile(file.read_bytes(), file, "exec"), {"__name__": "__main__", "__file__": str(file)}
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--per-kernel", type=int, help="try a seeded sample of this many mutants of each")
    parser.add_argument("--kernels-per-file", type=int, default=sys.maxsize, help="mutate only the first few")
    parser.add_argument("--tries", type=int, default=4, help="schedules, each with its own junk (default: 4)")
    parser.add_argument("--json", type=Path, help="list every mutant here")
    settings = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # torch's pool of threads would hang in a fork
    records, done, per_file = [], set(), Counter()

    def mutating_launch(kernel, request, constants, /, *arguments, **keywords):
        file = kernel.function.__code__.co_filename
        if kernel not in done and per_file[file] < settings.kernels_per_file:
            done.add(kernel)
            per_file[file] += 1
            records.extend(mutate(Trial(kernel, request, constants, arguments, keywords), settings))
            if settings.json:
                settings.json.write_text(json.dumps(records, indent=1))
        with jumar.options(check="warn"):
            launch(kernel, request, constants, *arguments, **keywords)

    with mock.patch.object(Kernel, "_launch", mutating_launch):
        run_programs(settings.paths)
    for record in records:
        if record["verdict"] in (*FAILURES, "different"):
            print("{verdict}: {change} at {file}:{line}, in {kernel}".format(**record))
    counts = Counter((record["change"], record["verdict"]) for record in records)
    verdicts = "error", "warning", "rejected", "harmless", "different", "unjudged", *FAILURES
    print(
        f"{len(records)} mutants of {len(done)} kernels\n{'':15}", *(f"{verdict:>9}" for verdict in verdicts)
    )
    for change in sorted({change for change, _ in counts}):
        print(f"{change:15}", *(f"{counts[change, verdict]:9}" for verdict in verdicts))
    return int(any(record["verdict"] in FAILURES for record in records))


if __name__ == "__main__":
    sys.exit(main())
