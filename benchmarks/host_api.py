"""What the host API costs a C program: aclInitTensor's time and memory, and a whole small client.

Run it with `python benchmarks/host_api.py`. It exits with 1 if a figure is over its limit.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jumar.acl.abi import toolkit

CALLS, BATCHES, RUNS = 1_000_000, 100, 7

CLIENT = r"""
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include "acl/acl.h"
#include "aclnnop/aclnn_mul.h"

#define CHECK(call) if (call) return puts(aclGetRecentErrMsg()), 1

static long resident_kib(void) {
    long pages = 0;
    FILE* statm = fopen("/proc/self/statm", "r");
    if (fscanf(statm, "%*ld %ld", &pages) != 1) pages = 0;
    fclose(statm);
    return pages * sysconf(_SC_PAGESIZE) / 1024;
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

int main(int argc, char** argv) {
    int64_t view[] = {2, 5, 20}, stride[] = {100, 20, 1}, storage[] = {10, 20};
    float values[200] = {3};
    void* memory;
    aclrtStream stream;
    aclOpExecutor* executor;
    uint64_t size;
    CHECK(aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
    CHECK(aclrtMalloc(&memory, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
    CHECK(aclrtMemcpy(memory, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE));
    aclTensor* x = aclCreateTensor(view, 3, ACL_FLOAT, stride, 0, ACL_FORMAT_ND, storage, 2, memory);
    for (int batch = 0; argc > 1 && batch < BATCHES; batch++) {
        double start = cpu_seconds();
        for (int i = 0; i < CALLS / BATCHES; i++)
            CHECK(aclInitTensor(x, view, 3, ACL_FLOAT, stride, i, ACL_FORMAT_ND, storage, 2, memory));
        printf("%f %ld\n", (cpu_seconds() - start) * 1e6 / (CALLS / BATCHES), resident_kib());
    }
    CHECK(aclInitTensor(x, view, 3, ACL_FLOAT, stride, 0, ACL_FORMAT_ND, storage, 2, memory));
    CHECK(aclnnInplaceMulGetWorkspaceSize(x, x, &size, &executor));
    CHECK(aclnnInplaceMul(NULL, size, executor, stream) || aclrtSynchronizeStream(stream));
    CHECK(aclrtMemcpy(values, sizeof values, memory, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST));
    CHECK(aclDestroyTensor(x) || aclrtFree(memory) || aclrtDestroyStream(stream));
    CHECK(aclrtResetDevice(0) || aclFinalize());
    return values[0] != 9;
}
"""


def build(program: Path) -> None:
    home = toolkit.ensure_built()
    sizes = [f"-DCALLS={CALLS}", f"-DBATCHES={BATCHES}"]
    paths = [f"-I{home}/include", f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64"]
    command = ["cc", "-O2", *sizes, "-o", str(program), "-x", "c", "-", *paths, "-lascendcl", "-lopapi"]
    subprocess.run(command, input=CLIENT, text=True, check=True)


def children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run_seconds(program: Path) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), children_cpu_seconds()
    subprocess.run([program], check=True)
    return time.perf_counter() - wall, children_cpu_seconds() - cpu


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "client")
        build(program)
        output = subprocess.run([program, "loop"], capture_output=True, text=True, check=True).stdout
        wall, cpu = sorted(run_seconds(program) for _ in range(RUNS))[RUNS // 2]
    batches = [[float(word) for word in line.split()] for line in output.splitlines()]
    figures = [
        ("aclInitTensor, CPU µs per call (median batch)", sorted(b[0] for b in batches)[BATCHES // 2], 5),
        (f"memory growth over {CALLS:,} calls, KiB", batches[-1][1] - batches[0][1], 256),
        (f"whole small client, seconds (median; {cpu:.2f} of CPU)", wall, 0.5),
    ]
    for name, value, limit in figures:
        print(f"{name:<56}{value:8.2f}   limit {limit}{'' if value <= limit else '   OVER'}")
    return int(any(value > limit for _, value, limit in figures))


if __name__ == "__main__":
    sys.exit(main())
