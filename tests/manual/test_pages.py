import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import jumar
from jumar.ops import registry

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "README.zh.md",
        "docs/language.md",
        "docs/adding-an-op.md",
        "docs/simt.md",
        "docs/vector-functions.md",
    ],
)
def test_the_examples_of_a_page_run_clean(page, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "OPS", {})
    script = tmp_path / "page.py"
    script.write_text(code_of(page), encoding="utf-8")
    assert "assert" in code_of(page)
    with jumar.capture_findings() as found:
        runpy.run_path(str(script))
    assert found == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+\.\w+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(("package", "page"), [("ops", "ops.md"), ("acl.operators", "operators.md")])
def test_a_reference_is_up_to_date(package, page):
    module = f"jumar.{package}.reference"
    generated = subprocess.check_output([sys.executable, "-X", "utf8", "-m", module])
    assert (ROOT / "docs" / page).read_bytes() == generated, f"python -m {module} > docs/{page}"
