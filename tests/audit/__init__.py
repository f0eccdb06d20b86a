"""What every test of an op also proves: its regions are exact, and it compiles for every kind of CPU."""

import functools
import zlib

import pytest

from audit.regions import RegionAudit
from jumar import codegen, machine
from jumar.codegen import instruction
from jumar.codegen.llvm import NAMED_TARGETS, runs_here
from jumar.runtime.launch import Launch

OP_FOLDERS = {"access", "cube", "numbers", "simt", "tile", "transfer", "vf"}
CROSS_TARGETS = ("x86-64-v4", "x86-64-v3", "aarch64")
QUICK_SHARE = 12


def add_options(parser):
    parser.addoption(
        "--all-targets",
        action="store_true",
        help="compile every op test, not just a share, for AVX-512, AVX2 and aarch64, and run the AVX2 code",
    )


@functools.cache
def region_audit():
    return RegionAudit(machine.symbols())


@pytest.fixture(autouse=True)
def audited(request, monkeypatch):
    if request.path.parent.name not in OP_FOLDERS or request.node.get_closest_marker("unaudited"):
        yield
        return
    if (
        request.config.getoption("--all-targets")
        or zlib.crc32(request.node.nodeid.encode()) % QUICK_SHARE == 0
    ):
        compile_for_every_target(monkeypatch)
    faults = audit_regions(monkeypatch)
    yield
    assert not faults, "\n".join(dict.fromkeys(faults))


def audit_regions(monkeypatch):
    """Gives the list to which the faults of later launches are added."""
    audit, run_launch, run_plan = region_audit(), Launch.run, machine.run

    def run(launch, work):
        with monkeypatch.context() as patch:
            patch.setattr(machine, "run", lambda plan: audit.launch(run_plan, plan, launch.compiled.tables))
            return run_launch(launch, work)

    monkeypatch.setattr(machine, "symbols", lambda: audit.symbols)
    monkeypatch.setattr(Launch, "run", run)
    audit.faults.clear()
    return audit.faults


def compile_for_every_target(monkeypatch):
    generate = codegen.generate

    def generate_all(program, target, **options):
        for name in CROSS_TARGETS:
            text = generate(program, NAMED_TARGETS[name], **options)
            codegen.compile_module(text.instructions, NAMED_TARGETS[name], optimise=True)
            codegen.compile_module(text.programs, NAMED_TARGETS[name], optimise=False)
        text = generate(program, target, **options)
        with monkeypatch.context() as patch:
            patch.setattr(instruction, "_portable", {})
            assert generate(program, target, **options) == text, "another kernel's function does not fit"
        return text

    monkeypatch.setattr(codegen, "generate", generate_all)
    if runs_here(NAMED_TARGETS["x86-64-v3"]):
        monkeypatch.setenv("JUMAR_CPU", "x86-64-v3")
