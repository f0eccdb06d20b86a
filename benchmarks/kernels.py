"""Times the example kernels beside torch, as Markdown tables. It exits with 1 if a limit is missed."""

import argparse
import importlib.util
import statistics
import sys
import time
from pathlib import Path

import jobs
import latency
import torch

import jumar

MOST_CHECK_COST = 1.3
MOST_EXTRA_MEGABYTES = 200
SETTLE_SECONDS = 0.02  # torch's idle threads spin for a while, and would slow what runs next


class Table:
    missed = False

    def __init__(self, *headings):
        print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")

    def add(self, *cells):
        print(f"| {' | '.join(cells)} |", flush=True)

    @classmethod
    def judged(cls, text, holds):
        cls.missed |= not holds
        return text if holds else f"{text} (missed)"


def in_turns(functions, rounds, clock):
    """The median time of each."""
    times = {name: [] for name in functions}
    for _ in range(rounds):
        for name, function in functions.items():
            time.sleep(SETTLE_SECONDS)
            start = clock()
            function()
            times[name].append(clock() - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


def with_options(function, **options):
    wrapped = jumar.options(**options)(function)
    wrapped()
    return wrapped


def triton_ratio(job, work, torch_seconds):
    if job.limit is None:
        return "not written"
    if importlib.util.find_spec("triton") is None:
        return "not installed"
    import triton_peer

    work.output.zero_()
    start = time.perf_counter()
    triton_peer.run(job.name, work)
    seconds = time.perf_counter() - start
    torch.testing.assert_close(work.output.float(), work.torch(), atol=5e-3, rtol=1e-3)
    return f"{seconds / torch_seconds:.0f}x"


def speed(chosen, args):
    headings = "Job", "Jumar, ms", "torch, ms", "Over torch", "Checks cost"
    table = Table(*headings, f"{args.threads} threads over 1", "Triton's interpreter over torch")
    for job in chosen:
        work = job.make()
        work.verify()
        runs = {
            "torch": work.torch,
            "checked": with_options(work.kernel, threads=args.threads),
            "unchecked": with_options(work.kernel, threads=args.threads, check="off"),
            "alone": with_options(work.kernel, threads=1),
        }
        took = in_turns(runs, args.rounds, time.process_time if args.cpu_time else time.perf_counter)
        ratio, check_cost = took["checked"] / took["torch"], took["checked"] / took["unchecked"]
        table.add(
            job.title,
            f"{took['checked'] * 1e3:.1f}",
            f"{took['torch'] * 1e3:.1f}",
            Table.judged(f"{ratio:.2f}x", ratio <= (job.limit or ratio)),
            Table.judged(f"{check_cost - 1:+.0%}", check_cost <= MOST_CHECK_COST),
            f"{took['alone'] / took['checked']:.2f}x",
            "skipped" if args.quick else triton_ratio(job, work, took["torch"]),
        )


def megabytes(field):
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def scaling(chosen):
    table = Table("Job", "Time for ten times the work", "Peak memory beyond the arguments, MB")
    for job in chosen:
        small, large = job.make(scale=1), job.make(scale=10)
        small.kernel()
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = megabytes("VmRSS")
        took = in_turns({"small": small.kernel, "large": large.kernel}, 3, time.perf_counter)
        extra = megabytes("VmHWM") - before
        memory = Table.judged(f"{extra:.0f}", extra < MOST_EXTRA_MEGABYTES)
        table.add(job.title, f"{took['large'] / took['small']:.1f}x", memory)


def waits():
    table = Table("Wait", "ms", "Limit, ms")
    for title, seconds, limit in latency.rows():
        table.add(title, Table.judged(f"{seconds * 1e3:.3g}", seconds <= limit), f"{limit * 1e3:g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="JOB", help=", ".join(job.name for job in jobs.JOBS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--quick", action="store_true", help="only the first table, without Triton")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    args = parser.parse_args()
    chosen = [job for job in jobs.JOBS if not args.names or job.name in args.names]
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    speed(chosen, args)
    if not args.quick:
        with jumar.options(threads=args.threads):
            scaling(chosen)
        waits()
    return int(Table.missed)


if __name__ == "__main__":
    sys.exit(main())
