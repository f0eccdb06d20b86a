"""Prints one row for each of the speed targets. It exits with 1 if a limit is missed.

The rows over an earlier release need `--before`, a Python that has that release. Upstream's tests are not
part of this project, so their row also needs `--suite`. That takes half an hour.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import device
import jobs
import latency
import torch
from kernels import Table, in_turns, with_options

MOST_EMPTY_COST = 1.05
MOST_OVER_BEFORE = 0.7
MOST_SMALL_OP_OVER_BEFORE = 0.5
BESIDE_TORCH = [job for job in jobs.JOBS if job.name != "fill"]
HEAVY_TESTS = "fa/", "lightning_indexer/", "asw", "hf8"
SMALL_OP = f"""
sys.path.insert(0, {str(Path(__file__).parent)!r})
import device
print(device.over_the_cpu(device.SMALL_OPS[{{!r}}]))
"""


def add_row(table, title, ratio, limit=None, detail=""):
    holds = limit is None or ratio <= limit
    table.add(title, Table.judged(f"{ratio:.2f}x", holds), f"{limit}x" if limit else "", detail)


def add_pair(table, title, runs, limit, args):
    """The first over the second."""
    took = in_turns(dict(enumerate(runs)), args.rounds, args.clock)
    add_row(table, title, took[0] / took[1], limit, f"{took[0] * 1e3:.1f} and {took[1] * 1e3:.1f} ms")


def on_device(work, args):
    """The launch into new tensors, making them included, and into tensors that have been written."""
    kernel, tensors = work.kernel.kernel, [torch.from_numpy(each).npu() for each in work.kernel.arrays]
    inputs, outputs = tensors[: len(work.inputs)], tensors[len(work.inputs) :]
    runs = lambda: kernel(*inputs, *map(torch.empty_like, outputs)), partial(kernel, *tensors)
    return [with_options(run, threads=args.threads) for run in runs]


def add_kernels(table, args):
    for job in BESIDE_TORCH:
        work = job.make()
        work.verify()
        checked = with_options(work.kernel, threads=args.threads)
        brief = argparse.Namespace(**{**vars(args), "rounds": 3}) if job.name == "recurrence" else args
        add_pair(table, f"{job.title}, over torch", [checked, work.torch], job.limit, brief)
        if job.limit:
            add_pair(
                table,
                "the same into `torch.empty`, over a written tensor",
                on_device(work, args),
                MOST_EMPTY_COST,
                args,
            )
    for job in jobs.LOOPS:
        work = job.make()
        work.verify()
        runs = [with_options(work.kernel, check=check) for check in ("error", "off")]
        add_pair(table, f"{job.title}, over `--check off`", runs, job.limit, args)
    for name, op in device.SMALL_OPS.items():
        add_row(table, f"`{name}` on the device, over the CPU", device.over_the_cpu(op))


def add_small_ops(table, args, folder):
    for name in device.SMALL_OPS:
        turns = [
            [
                latency.seconds(SMALL_OP.format(name), folder, folder, python)
                for python in (sys.executable, args.before)
            ]
            for _ in range(3)
        ]
        now, before = map(statistics.median, zip(*turns, strict=True))
        title = f"that ratio of `{name}`, over the earlier release's"
        add_row(table, title, now / before, MOST_SMALL_OP_OVER_BEFORE, f"{now:.1f}x and {before:.1f}x")


def add_first_calls(table, args, folder):
    for form in "tiles", "registers":
        program = latency.ATTENTION.format(form) + latency.FIRST_CALL
        pythons = sys.executable, args.before
        turns = [
            [latency.seconds(program, tempfile.mkdtemp(dir=folder), folder, python) for python in pythons]
            for _ in range(8)
        ]
        now, before = map(statistics.median, zip(*turns[1:], strict=True))  # the first writes the bytecode
        title = f"first call of flash attention with {form}, over the earlier release"
        add_row(table, title, now / before, MOST_OVER_BEFORE, f"{now * 1e3:.0f} and {before * 1e3:.0f} ms")


def start_suite(python, files, folder, pipes):
    variables = {
        "JUMAR_CACHE_DIR": tempfile.mkdtemp(dir=folder),
        "PYTHONPATH": str(Path(__file__).parent),
        "LAUNCH_SECONDS_FILE": f"{folder}/seconds",
        "LAUNCH_TURN_PIPES": " ".join(map(str, pipes)),
    }
    jumar = [python, "-m", "jumar", "run", "--check", "warn", "--default-blocks", "1"]
    pytest = [
        "-m",
        "pytest",
        "--noconftest",
        "--import-mode=importlib",
        "-c",
        os.devnull,
        "-p",
        "no:cacheprovider",
    ]
    command = [*jumar, *pytest, "-p", "launch_timer", *files]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, env={**os.environ, **variables}, cwd=folder, pass_fds=pipes, **quiet)


def seconds_in_launches(pythons, files, folder):
    """Launch by launch, of two releases. Each waits on one pipe and wakes the other through the second."""
    (first_waits, wake_first), (second_waits, wake_second) = os.pipe(), os.pipe()
    ends = (first_waits, wake_second), (second_waits, wake_first)
    folders = [tempfile.mkdtemp(dir=folder) for _ in pythons]
    children = [start_suite(python, files, *own) for python, *own in zip(pythons, folders, ends, strict=True)]
    os.write(wake_first, b".")
    for end in *ends[0], *ends[1]:
        os.close(end)
    for child in children:
        child.wait()
    return [list(map(float, Path(each, "seconds").read_text().split())) for each in folders]


def add_suite(table, args, folder):
    files = sorted(str(path) for path in args.suite.resolve().rglob("test_*.py"))
    if args.every > 1:
        files = [file for file in files if not any(part in file for part in HEAVY_TESTS)][:: args.every]
    now, before = seconds_in_launches((sys.executable, args.before), files, folder)
    title = f"time in the launches of {len(files)} of upstream's test files, over the earlier release"
    limit = MOST_OVER_BEFORE if args.every == 1 else None  # light files time the compiler, and little else
    # A test that fails early in one release makes fewer launches there.
    times = f"{sum(now):.1f} s for {len(now)} launches, and {sum(before):.1f} s for {len(before)}"
    add_row(table, title, sum(now) / sum(before), limit, times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument(
        "--cpu-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="for a busy machine, with --threads 1",
    )
    parser.add_argument("--before", metavar="PYTHON")
    parser.add_argument("--suite", metavar="FOLDER", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every nth light test file")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    table = Table("What", "Ratio", "Limit", "Times")
    add_kernels(table, args)
    with tempfile.TemporaryDirectory() as folder:
        if args.before:
            add_small_ops(table, args, folder)
            add_first_calls(table, args, folder)
        if args.before and args.suite:
            add_suite(table, args, folder)
    return int(Table.missed)


if __name__ == "__main__":
    sys.exit(main())
