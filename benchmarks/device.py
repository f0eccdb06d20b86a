"""The cost of the device's book-keeping, in CPU time. Exits with 1 if a limit is missed."""

import resource
import statistics
import sys
import time
import timeit
from pathlib import Path

import jumar

jumar.install()
sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))

import add  # noqa: E402
import torch  # noqa: E402
import torch_npu  # noqa: E402, F401

SMALL_OPS = {"a + b": lambda a, b: a + b, "a.mul_(b)": lambda a, b: a.mul_(b), "a @ b": lambda a, b: a @ b}
LAUNCHES, PARTS = 100_000, 10


def peak_mebibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def over_the_cpu(op):
    """The median of 31 turns, on 8 by 8 floats."""
    on_cpu = torch.ones(8, 8), torch.ones(8, 8)
    on_device = [each.npu() for each in on_cpu]

    def seconds(operands):
        return timeit.timeit(lambda: op(*operands), timer=time.thread_time, number=300)

    return statistics.median(seconds(on_device) / seconds(on_cpu) for _ in range(31))


def two_streams():
    """Each launch reads the other stream's result, and the host never waits."""
    streams = torch.npu.Stream(), torch.npu.Stream()
    zero, *tensors = torch.zeros(3, 8, 64, device="npu")
    torch.npu.synchronize()
    seconds, memory = [], []
    for _ in range(PARTS):
        start = time.process_time()
        for turn in range(LAUNCHES // PARTS):
            this, other = turn % 2, 1 - turn % 2
            streams[this].wait_stream(streams[other])
            add.add[streams[this], 1](tensors[other], zero, tensors[this])
        seconds.append(time.process_time() - start)
        memory.append(peak_mebibytes())
    return min(seconds[-2:]) / min(seconds[:2]), memory[-1] - memory[0]


def untouched():
    torch.empty(1 << 26, dtype=torch.uint8, device="npu")  # all large blocks share one file of poison
    before, start = peak_mebibytes(), time.process_time()
    torch.empty(8 << 30, dtype=torch.uint8, device="npu")
    return (time.process_time() - start) * 1000, peak_mebibytes() - before


def main():
    for name, op in SMALL_OPS.items():
        print(f"`{name}` over the same on the CPU: {over_the_cpu(op):.1f}x", flush=True)
    titles = [
        ("an untouched 8 GiB tensor, ms", 20),
        ("its memory, MiB", 1),
        (f"time per launch after {LAUNCHES:,} on two streams, over the first", 1.2),
        ("memory growth over those, MiB", 1),
    ]
    figures = [*untouched(), *two_streams()]
    for (title, limit), figure in zip(titles, figures, strict=True):
        print(f"{title}: {figure:.2f} (limit {limit})")
    return any(figure > limit for (_, limit), figure in zip(titles, figures, strict=True))


if __name__ == "__main__":
    sys.exit(main())
