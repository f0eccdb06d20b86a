"""Delete each sync in turn: what a hostile schedule can break is reported, and the hint repairs it."""

import inspect
import re
import runpy
from itertools import count

import numpy as np
import pytest
import synchronised

import jumar
from jumar import findings
from jumar.base.errors import RuntimeFailure
from jumar.fix.rewriting import rewrite

LINES = inspect.getsource(synchronised).splitlines()
SEEDS = range(1, 9)


def sync_groups(name):
    """The line numbers of each barrier, and of each flag or event with all its sets and waits."""
    body, first = inspect.getsourcelines(getattr(synchronised, name).function)
    groups = {}
    for number, line in enumerate(body, first - 1):
        if call := re.search(r"pl\.system\.(\w+)\((.*)\)", line):
            groups.setdefault(re.sub(r"^pipe=[\w.]+", "", call[2]) or number, []).append(number)
    return list(groups.values())


WHOLE = [(name, group) for name in synchronised.CASES for group in sync_groups(name)]
HALVES = [(name, [number]) for name, group in WHOLE if len(group) > 1 for number in group]


@pytest.fixture
def kernel_from(tmp_path):
    numbers = count()

    def load(lines, name):
        path = tmp_path / f"mutant{next(numbers)}.py"
        path.write_text("\n".join(lines))
        return runpy.run_path(str(path))[name]

    return load


def without(numbers):
    return [re.sub(r"pl\..*", "pass", line) if n in numbers else line for n, line in enumerate(LINES)]


def run(kernel, name, seed=None):
    """The output, or None after a hang, and the findings."""
    out = np.full_like(synchronised.X, -1)
    with jumar.options(schedule_seed=seed), findings.capture() as found:
        try:
            kernel[synchronised.CASES[name][0]](synchronised.X, out)
        except RuntimeFailure:
            return None, found
    return out, found


def is_right(out, name):
    return np.array_equal(out, synchronised.CASES[name][1])


@pytest.mark.parametrize("name", synchronised.CASES)
def test_a_correct_kernel_is_right_and_silent_under_every_schedule(name):
    for seed in None, *range(1, 30):
        out, found = run(getattr(synchronised, name), name, seed)
        assert is_right(out, name) and not found, (seed, *map(str, found))


@pytest.mark.parametrize(("name", "numbers"), WHOLE + HALVES, ids=str)
def test_every_deletion_breaks_some_schedule_and_is_an_error_in_the_default_one(name, numbers, kernel_from):
    kernel = kernel_from(without(numbers), name)
    assert any(finding.is_error for finding in run(kernel, name)[1])
    assert not all(is_right(run(kernel, name, seed)[0], name) for seed in range(1, 60))


def test_a_seed_gives_the_same_wrong_numbers_and_the_same_verdict_each_time(kernel_from):
    name, numbers = WHOLE[1]
    kernel = kernel_from(without(numbers), name)
    first, second = ([run(kernel, name, seed) for seed in SEEDS] for _ in range(2))
    assert [out.tobytes() for out, _ in first] == [out.tobytes() for out, _ in second]
    assert len({out.tobytes() for out, _ in first}) > 1
    races = {frozenset(f.identity for f in found if f.kind == "race") for _, found in first}
    assert len(races) == 1


def follow(finding, lines):
    assert finding.edits, finding.hint
    return rewrite("\n".join(lines), finding.edits).split("\n")


@pytest.mark.parametrize(("name", "numbers"), WHOLE, ids=str)
def test_following_the_hints_repairs_the_kernel(name, numbers, kernel_from):
    lines = without(numbers)
    for _ in range(5):
        kernel = kernel_from(lines, name)
        found = run(kernel, name)[1]
        if not found:
            break
        lines = follow(found[0], lines)
    assert not found, found[0]
    assert all(is_right(run(kernel, name, seed)[0], name) for seed in SEEDS)


WITH_IDS = [(name, number) for name, [number] in HALVES]


@pytest.mark.parametrize(("name", "number"), WITH_IDS, ids=str)
def test_a_wrong_id_is_corrected(name, number, kernel_from):
    lines = [
        re.sub(r"event_id=.*\)", "event_id=5)", line) if n == number else line for n, line in enumerate(LINES)
    ]
    found = run(kernel_from(lines, name), name)[1]
    [hang] = [finding for finding in found if finding.kind == "deadlock"]
    assert "The ids do not match" in hang.hint and [edit.action for edit in hang.edits] == ["replace"]
    out, found = run(kernel_from(follow(hang, lines), name), name)
    assert is_right(out, name) and not found
