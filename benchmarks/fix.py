"""How well `jumar fix` restores deleted syncs, and how well --minimize undoes a bar_all after every op.

    python benchmarks/fix.py deleted|unlocked|barriers [FILE...]

It works on copies of the files, by default the examples. Files named test_*.py run under pytest.
For each it prints whether the result is clean, and its estimated time as a part of the original's.
"""

import argparse
import ast
import math
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from jumar.cli import run
from jumar.findings import statements
from jumar.findings.edits import Edit
from jumar.fix.rewriting import rewrite
from jumar.fix.runs import Program
from jumar.fix.session import Session
from jumar.fix.sources import Drafts

WITHIN_CORE = r"sync_src|sync_dst|bar_\w+|mutex_lock|mutex_unlock"
EVERY_SYNC = rf"{WITHIN_CORE}|sync_all|set_cross_core|wait_cross_core|mem_bar"
PYTEST = ["-B", "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider"]


def calls(tree, pattern):
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if re.fullmatch(pattern, ast.unparse(node.value.func)):
                yield statements.span_of(node, "")


def deleted(text):
    return rewrite(text, [Edit.at("delete", call) for call in calls(ast.parse(text), rf".*\.({EVERY_SYNC})")])


def unlocked(text):
    """Also without the mutexes that the compiler takes."""
    return re.sub(r"pl\.jit(\(auto_mutex=True\))?$", "pl.jit(auto_mutex=False)", deleted(text), flags=re.M)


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


DAMAGE = {"deleted": deleted, "unlocked": unlocked, "barriers": barriers}


def measure(path, damage, folder):
    """The estimated time as a part of the original's, or else what went wrong."""
    copy, text = folder / path.name, path.read_text()
    runner = PYTEST if path.name.startswith("test_") else []
    command, minimize = [sys.executable, *runner, str(copy)], damage is barriers
    copy.write_text(text)
    original = Program(command, os.environ).run(Drafts())
    if not original.is_clean or not original.cycles:
        return None, "the original is not clean"
    copy.write_text(damage(text))
    session = Session.of(Program(command, os.environ), minimize=minimize)
    session.drafts.write()
    if not session.is_clean:
        return None, "not clean"
    again = Session.of(Program(command, os.environ), minimize=minimize)
    before, after = (sum(run.cycles) / sum(original.cycles) for run in (session.first, session.latest))
    words = f"{before:.3f} -> {after:.3f} in {session.program.runs} runs"
    return after, words + ", but a second fix changes it again" * bool(again.drafts.changed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("damage", choices=DAMAGE)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder to work in, which then holds the results")
    args = parser.parse_args()
    run.switch_on()
    damage, ratios = DAMAGE[args.damage], []
    paths = args.files or sorted(Path(__file__).parents[1].glob("examples/*.py"))
    paths = [path for path in paths if damage(path.read_text()) != path.read_text()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        for path in paths:
            ratio, words = measure(path, damage, folder)
            ratios += [ratio] if ratio else []
            print(f"{path.name:60} {words}", flush=True)
    print(f"{len(ratios)} of {len(paths)} clean; median time {statistics.median(ratios or [math.nan]):.3f}")


if __name__ == "__main__":
    main()
