"""Python's copies of the machine's numbers and layouts equal those that the C++ compiler sees."""

import re
import subprocess
from pathlib import Path

import pytest

from jumar import machine
from jumar.base import chip
from jumar.base.enums import PipeType, Space
from jumar.ir import outcome, records, sites, threads
from jumar.machine import binding, memory

NATIVE = Path(__file__).parents[2] / "native"
HEADERS = [
    "abi/instructions.h",
    "abi/threads.h",
    "abi/plan.h",
    "abi/outcome.h",
    "device/global_marks.h",
    "device/span_set.h",
]
ENUMS = {
    "Pipe": PipeType,
    "Space": Space,
    "Handover": sites.Handover,
    "MarkKind": memory.MarkKind,
    **{name: getattr(outcome, name) for name in ("Ending", "RaceKind", "MisuseKind")},
    **{
        name: getattr(records, name)
        for name in ("Opcode", "UnitFlag", "Access", "RegionFlag", "CopyFlag", "FrameSlot", "Pause")
    },
    **{
        f"threads::{name}": getattr(threads, name)
        for name in ("ThreadSlot", "SharedSlot", "Stop", "Status", "Kind", "Handed")
    },
}
NUMBERS = {
    "kRegionRank": records.REGION_RANK,
    "kPieceBytes": records.PIECE_BYTES,
    "kStreamAlignment": records.STREAM_ALIGNMENT,
    "kPackingWords": records.PACKING_WORDS,
    "kChunkBytes": records.CHUNK_BYTES,
    "kUpcomingChunks": records.UPCOMING_CHUNKS,
    "kGuardBytes": records.GUARD_BYTES,
    "kOriginBits": memory.ORIGIN_BITS,
    "kMutexes": chip.MUTEX_COUNT,
    "kFlags": chip.FLAG_COUNT,
    "kEvents": chip.EVENT_COUNT,
    "threads::kWarp": threads.WARP,
    "sizeof(PackedSpan)": 8 * records.SPAN_WORDS,
    "sizeof(Buffer)": 8 * len(machine.Buffer._fields),
    "sizeof(Plan)": len(binding._pack(machine.Plan({}), False, 0)),
}


def enumerators(enum):
    text = re.sub(r"//.*", "", "".join((NATIVE / header).read_text() for header in HEADERS))
    body = re.search(rf"enum (?:class )?{enum.rpartition(':')[2]} :[^{{]*{{([^}}]*)}}", text)[1]
    return [item.partition("=")[0].strip() for item in body.split(",") if item.strip()]


def plain(name):
    return re.sub(r"^k(?=[A-Z])|_", "", name).lower()


@pytest.fixture(scope="module")
def in_cpp(tmp_path_factory):
    expressions = [*NUMBERS, *(f"{enum}::{name}" for enum in ENUMS for name in enumerators(enum))]
    lines = [f'#include "{header}"' for header in HEADERS] + ["#include <cstdio>", "using namespace jumar;"]
    lines += ["int main() {", *(f'printf("%ld ", static_cast<long>({each}));' for each in expressions), "}"]
    program = tmp_path_factory.mktemp("abi") / "print"
    command = ["c++", "-std=c++17", f"-I{NATIVE}", "-x", "c++", "-", "-o", program]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    return dict(zip(expressions, map(int, subprocess.check_output([program]).split()), strict=True))


@pytest.mark.parametrize("enum", ENUMS)
def test_an_enum_has_the_same_members(in_cpp, enum):
    ours = {plain(name): int(value) for name, value in ENUMS[enum].__members__.items()}
    if enum == "RegionFlag":
        del ours["none"]
    assert ours == {plain(name): in_cpp[f"{enum}::{name}"] for name in enumerators(enum)}


def test_constants_and_sizes_are_the_same(in_cpp):
    assert NUMBERS == {name: in_cpp[name] for name in NUMBERS}
