"""How well `jumar fix` restores deleted syncs, and how well --minimize undoes a bar_all after every op.

    python benchmarks/fix.py deleted|barriers [FILE...]

It works on copies of the files, by default the examples. Files named test_*.py run in one pytest session.
For each it prints whether the result is clean, and its estimated time as a part of the original's.
"""

import argparse
import ast
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from jumar.cli import run
from jumar.findings import statements
from jumar.findings.edits import Edit
from jumar.fix.rewriting import rewrite
from jumar.fix.runs import Program
from jumar.fix.session import Session

WITHIN_CORE = r"sync_src|sync_dst|bar_\w+|mutex_lock|mutex_unlock"
EVERY_SYNC = rf"{WITHIN_CORE}|sync_all|set_cross_core|wait_cross_core|mem_bar"
PLUGIN = """
import json, os, pytest
from jumar.runtime import tracing

def note(file, cycles, failed):
    with open(os.environ["NOTES"], "a") as notes:
        print(json.dumps([os.path.basename(file), cycles, failed]), file=notes)

def note_launch(estimate):
    note(os.environ["PYTEST_CURRENT_TEST"].split("::")[0], estimate.cycles, 0)

tracing.watchers.append(note_launch)

def pytest_runtest_logreport(report):
    note(report.location[0], 0, report.failed)
"""


def calls(tree, pattern):
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if re.fullmatch(pattern, ast.unparse(node.value.func)):
                yield statements.span_of(node, "")


def deleted(text):
    return rewrite(text, [Edit.at("delete", call) for call in calls(ast.parse(text), rf".*\.({EVERY_SYNC})")])


def barriers(text):
    """The barriers take the place of the file's own syncs within a core."""
    tree = ast.parse(text)
    edits = [Edit.at("delete", call) for call in calls(tree, rf".*\.({WITHIN_CORE})")]
    functions = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    on_v = {
        name
        for name, node in functions.items()
        if re.search("vector_f|simt", ast.unparse(node.decorator_list))
    }
    ops = "|".join([r"pl\.(?!set_validshape)\w+|pl\.simt\.launch", *(rf"{name}(\[.*\])?" for name in on_v)])
    places = {call for name, node in functions.items() if name not in on_v for call in calls(node, ops)}
    return rewrite(text, edits + [Edit.at("after", place, "pl.system.bar_all()") for place in places])


def as_test(path):
    """An example becomes a test of its `main`."""
    text = path.read_text()
    if path.name.startswith("test_"):
        return path.name, text
    return f"test_{path.name}", f"{text}\n\ndef test_main():\n    main()\n"


def measure(command, folder):
    """Each file's estimated cycles, and its failed tests. An error finding fails its test."""
    notes, cycles, failures = folder / "notes", Counter(), Counter()
    notes.write_text("")
    subprocess.run([*command, "-p", "timed"], env={**os.environ, "NOTES": str(notes)}, capture_output=True)
    for name, time, failed in map(json.loads, notes.read_text().splitlines()):
        cycles[name] += time
        failures[name] += failed
    return cycles, failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("damage", choices=["deleted", "barriers"])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder to work in, which then holds the results")
    args = parser.parse_args()
    texts = dict(map(as_test, args.files or sorted(Path(__file__).parents[1].glob("examples/*.py"))))
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        os.chdir(folder)
        run.switch_on()
        Path("timed.py").write_text(PLUGIN)
        command = [
            sys.executable,
            "-B",
            "-m",
            "pytest",
            "-q",
            "--noconftest",
            "-p",
            "no:cacheprovider",
            *texts,
        ]
        for name, text in texts.items():
            Path(name).write_text(text)
        original, faulty = measure(command, folder)
        for name, text in texts.items():
            Path(name).write_text(globals()[args.damage](text))
        session = Session.of(Program(command, os.environ), minimize=args.damage == "barriers")
        session.drafts.write()
        cycles, failures = measure(command, folder)
    ratios = {name: cycles[name] / original[name] for name in texts if not failures[name] and original[name]}
    for name in texts:
        result = f"{ratios[name]:.3f}" if name in ratios else "not clean"
        print(f"{name:60} {result}{' (the original is not clean)' * bool(faulty[name])}")
    print(f"{len(ratios)} of {len(texts)} clean; median time {statistics.median(ratios.values()):.3f}")
    print(f"{session.program.runs} runs; clean under hostile schedules too: {session.is_clean}")


if __name__ == "__main__":
    main()
