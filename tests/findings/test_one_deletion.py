"""An everyday kernel that lacks one sync or valid shape gets one finding, and one that lacks two gets two."""

import inspect
import json
import re
import runpy
from itertools import count

import everyday
import numpy as np
import pytest

import jumar
from jumar.fix.rewriting import rewrite

TEXT = inspect.getsource(everyday)
DELETIONS = [
    (name, comment)
    for name in everyday.CASES
    for comment in dict.fromkeys(re.findall(r"  # (.*)", inspect.getsource(getattr(everyday, name).function)))
]


def without(*comments):
    return re.sub(rf"\S.*  # ({'|'.join(comments)})\n", "pass\n", TEXT)


@pytest.fixture
def run(tmp_path):
    numbers = count()

    def launch(text, name):
        path = tmp_path / f"kernels{next(numbers)}.py"
        path.write_text(text)
        blocks, x, y, expected = everyday.CASES[name]
        out = np.zeros_like(expected)
        with jumar.capture_findings() as found:
            runpy.run_path(str(path))[name][blocks](x, y, out)
        assert found or np.array_equal(out, expected)
        return found

    return launch


@pytest.mark.parametrize(("name", "comment"), DELETIONS)
def test_one_deletion_gives_one_finding(name, comment, run):
    text = without(comment)
    [finding] = run(text, name)
    if not comment.startswith("shape"):
        assert finding.is_error and len(finding.edits) == 1 and not run(rewrite(text, finding.edits), name)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("add", "loaded", "added"),
        ("add", "loaded", "stored"),
        ("add", "shape a", "shape c"),
        ("add", "shape c", "stored"),
        ("strips", "shape a", "shape b"),
        ("double_buffered", "read", "stored"),
        ("column_sums", "read", "added"),
        ("matmul", "loaded", "moved"),
        ("matmul_by_steps", "loaded", "used"),
    ],
)
def test_two_give_two(name, first, second, run):
    assert len(run(without(first, second), name)) == 2


def test_two_wrong_offsets_of_one_tile_are_two_findings(run):
    text = TEXT.replace("tile, x, [row, 0]", "tile, x, [row + 1, 0]")
    text = text.replace("out, tile, [row, 0]", "out, tile, [row + 2, 0]")
    assert [finding.kind for finding in run(text, "copy")] == ["out-of-bounds"] * 2


@pytest.mark.parametrize("comment", ["stored", "shape a"])
def test_a_baseline_covers_what_its_findings_hold_back_and_no_more(comment, run, tmp_path):
    text, baseline = without(comment), tmp_path / "known.json"
    [known] = run(text, "add_in_place")
    baseline.write_text(json.dumps({"version": 1, "launches": 1, "findings": [known.to_json()]}))
    with jumar.options(baseline=baseline):
        assert known.held_back and not run(text, "add_in_place")
        [new] = run(text.replace("pl.mul(a, a, b)", "pl.sub(a, a, b)"), "add_in_place")
    assert any("pl.sub" in site.text for site in new.sites)
