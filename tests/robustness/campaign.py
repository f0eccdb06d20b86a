"""Runs random kernels in child processes: `python tests/robustness/campaign.py FIRST_SEED COUNT`.

Each must give its model's answer, a finding, or an error at a line of its own.
"""

import collections
import contextlib
import faulthandler
import io
import json
import linecache
import os
import random
import resource
import subprocess
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import fences
import modelled_kernels
import numpy as np
import wild_kernels
from drafts import Draft

import jumar
import jumar.language as pl
from jumar.base import errors
from jumar.codegen.llvm import NAMED_TARGETS, runs_here
from jumar.frontend import source

wild = wild_kernels
FAMILIES = wild.FAMILIES | modelled_kernels.FAMILIES
LARGE = [wild.tile_op, wild.vector_op, wild.global_transfer, wild.tile_transfer, wild.scalar_op, wild.product]
TURNS = [*FAMILIES, *LARGE * 3, *[wild.thread_op] * 2, wild.convolution]
CPUS = [name for name, target in NAMED_TARGETS.items() if runs_here(target)]
DRAFTS_PER_SEED = 40  # the first that compiles is launched
WILDNESS = [0, 0, 0.05, 0.1, 0.1, 0.1, 0.2, 0.2, 0.2, 0.3, 0.3, 0.5, 0.5, 1]
HANG_SECONDS = 60
MEMORY_BYTES = 4 << 30
FILE = "<random kernel>"
FOLDER = Path(__file__).parent


class Fault(Exception):
    pass


def random_bytes(rng, size):
    """Any bits, or small integers of some width."""
    numbers, width = np.random.default_rng(rng.getrandbits(32)), rng.choice([1, 1, 2, 4])
    block = numbers.integers(0, 256 if width == 1 else rng.choice([4, 2000]), 1024).astype(f"u{width}")
    return np.resize(block.view(np.uint8), size)


def check_refusal(error):
    if isinstance(error, errors.CodegenInner | errors.CommonInner | errors.PassInner):
        raise Fault(f"an internal error: {error}")
    if error.location is None or error.location.file != FILE:
        raise Fault(f"an error without the user's line: {error}")
    if error.__cause__ and not isinstance(error.__cause__, ValueError):
        raise Fault("Python's own error came out:\n" + "".join(traceback.format_exception(error.__cause__)))


def expectation(draft, arguments):
    """The arrays as they should end, or the exception that says why there is no answer."""
    given = draft.constants | {
        name: np.copy(x) if name in draft.arrays else x for name, x in arguments.items()
    }
    try:
        draft.model(given)
    except (modelled_kernels.Faulty, modelled_kernels.Unspecified) as verdict:
        return verdict
    return {name: given[name] for name in draft.arrays}


def launch(draft, kernel, scalars):
    """Gives the kind of outcome."""
    rng = draft.rng
    guarded = {name: fences.GuardedArray(*form, rng.random() < 0.6) for name, form in draft.arrays.items()}
    for each in guarded.values():
        each.bytes[:] = random_bytes(rng, each.bytes.size)
    arguments = scalars | {name: each.array for name, each in guarded.items()}
    expected = expectation(draft, arguments) if draft.model else None
    blocks, seed = 1 if draft.model else rng.choice([1, 1, 3]), rng.choice([None, None, 7])
    with jumar.capture_findings() as found, jumar.options(schedule_seed=seed, timeout=HANG_SECONDS / 4):
        try:
            kernel[blocks](**arguments)
        except errors.RuntimeFailure as failure:
            if "timeout" in str(failure) or not found:
                raise Fault(f"a hang: {failure}") from None
    if not all(each.intact for each in guarded.values()):
        raise Fault("a write beside an argument")
    if any(site.file != FILE for finding in found for site in finding.sites):
        raise Fault(f"a finding away from the user's lines: {found}")
    if isinstance(expected, modelled_kernels.Faulty) and not found:
        raise Fault("a faulty launch passed in silence")
    if not isinstance(expected, dict):
        return "launches with a finding" if found else "silent launches"
    if any(finding.severity == "error" for finding in found):
        raise Fault(f"a false alarm: {found[0]}")
    if any(arguments[name].tobytes() != array.tobytes() for name, array in expected.items()):
        raise Fault("a wrong answer")
    return "answers checked"


def try_draft(draft, counts, note):
    """Whether it compiled. `note` is told what is about to run."""
    linecache.cache[FILE] = (0, None, draft.text.splitlines(keepends=True), FILE)
    source._definition.cache_clear()  # drafts share their file name, and some their code
    names = {"pl": pl, "vf": pl.Vf}
    exec(compile(draft.text, FILE, "exec"), names)
    counts["kernels"] += 1
    for wildness in WILDNESS:
        scalars = draft.values(wildness)
        note(f"{draft.text}# {scalars}")
        try:
            counts[launch(draft, names["kernel"], scalars)] += 1
        except errors.PyptoProError as error:
            check_refusal(error)
            counts["refusals"] += 1
            return False
    return True


def try_seed(seed, counts, note):
    rng = random.Random(seed)
    family = TURNS[seed % len(TURNS)]
    subject, oddness = rng.choice(FAMILIES[family]), rng.choice([0, 0.05, 0.1, 0.2, 0.3])
    os.environ["JUMAR_CPU"] = rng.choice(CPUS)
    os.environ["JUMAR_CHECK"] = rng.choice(["error", "error", "off"]) if family in wild.FAMILIES else "error"
    for _ in range(DRAFTS_PER_SEED):
        draft = Draft(rng.getrandbits(64), oddness)
        family(draft, subject)
        if try_draft(draft, counts, note):
            counts[f"compiled: {family.__name__}"] += 1
            return


def serve(seeds, state):
    """The child. `state` always says what it is doing, and what it has found so far."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    fences.install()
    record = {"counts": collections.Counter(), "faults": []}

    def note(doing):
        record.update(seed=seed, doing=doing)
        state.write_text(json.dumps(record))

    for seed in seeds:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                try_seed(seed, record["counts"], note)
        except Exception as error:
            what = str(error) if isinstance(error, Fault) else traceback.format_exc(-4)
            record["faults"].append(f"seed {seed}: {what}\n{record.get('doing')}")
    note("")


def run(first, count):
    """The counts and the faults. A child that dies is replaced."""
    counts, faults, end = collections.Counter(), [], first + count
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state.json")
        while first < end:
            command = [sys.executable, __file__, str(first), str(end - first), str(state)]
            child = subprocess.run(command, stderr=subprocess.PIPE, text=True)
            if not state.exists():
                raise RuntimeError(child.stderr)
            record = json.loads(state.read_text())
            state.unlink()
            counts.update(record["counts"])
            faults += record["faults"]
            if child.returncode:
                ending = f"the process died with {child.returncode}: {child.stderr[-1000:]}"
                faults.append(f"seed {record['seed']}: {ending}\n{record['doing']}")
            first = record["seed"] + 1
    return counts, faults


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    if sys.argv[3:]:
        serve(range(first, first + count), Path(sys.argv[3]))
    else:
        counts, faults = run(first, count)
        print(*faults, json.dumps(counts, indent=1, sort_keys=True), f"{len(faults)} faults", sep="\n\n")
        sys.exit(bool(faults))
