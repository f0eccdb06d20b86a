import pytest

from jumar.base.locations import Location
from jumar.findings.edits import Edit
from jumar.fix.rewriting import rewrite

IMPORT = "import pypto_pro.language as pl\n"
CALL = "pl.system.bar_all()"


def edit(action, line, column=0):
    return Edit.at(action, Location("any.py", line + 1, column), *[CALL][: action != "delete"])


@pytest.mark.parametrize(
    ("before", "edits", "after"),
    [
        ("if a:\r\n\tf()  # 注释\r\n", [edit("after", 2)], "if a:\r\n\tf()  # 注释\r\n\t@\r\n"),
        ("if a:\n  f(\n1)", [edit("after", 2)], "if a:\n  f(\n1)\n  @"),
        ("if a: f()\n", [edit("before", 1, 6), edit("after", 1, 6)], "if a: @; f(); @\n"),
        ("数(); g()\n", [edit("before", 1, 7)], "数(); @; g()\n"),
        ("if a:\n f()\nelif b:\n g()\n", [edit("before", 3)], "@\nif a:\n f()\nelif b:\n g()\n"),
        ("for a in b:\n f()\ng()\n", [edit("after", 1), edit("after", 2)], "for a in b:\n f()\n @\n@\ng()\n"),
        ("if a:\n f()\n g()  # why\n", [edit("delete", 2), edit("delete", 3)], "if a:\n pass\n # why\n"),
        ("if a:\n f()\n", [edit("delete", 2), edit("after", 2)], "if a:\n @\n"),
        ("if a:\n f(); g(); h()\n", [edit("delete", 2, 6)], "if a:\n f(); h()\n"),
        ("if a:\n f(); g()\n h()\n", [edit("delete", 2), edit("delete", 2, 6)], "if a:\n h()\n"),
        ("if a: f()\n", [edit("delete", 1, 6)], "if a: pass\n"),
        ("\x0c\nf()\n", [edit("before", 2)], "\x0c\n@\nf()\n"),
    ],
)
def test_an_edit_changes_nothing_else(before, edits, after):
    assert rewrite(IMPORT + before, edits) == IMPORT + after.replace("@", CALL)


@pytest.mark.parametrize(
    ("rest", "registers"),
    [
        ("", "L.Vf"),
        ("mask = L.Vf.create_mask()", "L.Vf"),
        ("V = L.Vf", "V"),
        ("from pypto_pro.language import Vf", "Vf"),
        ("from pypto_pro.language import Vf as reg", "reg"),
        ("from common import *; vf.add()", "vf"),
        ("# vf.add() is Vf as well", "L.Vf"),
    ],
)
def test_the_code_takes_the_names_of_the_file(rest, registers):
    text = f"from pypto_pro import language as L\nf()\n{rest}\n"
    edits = [Edit.at("before", Location("any.py", 2), "vf.mem_bar(mode=pl.MemBarMode.VST_VLD)")]
    assert rewrite(text, edits).splitlines()[1] == f"{registers}.mem_bar(mode=L.MemBarMode.VST_VLD)"


@pytest.mark.parametrize(
    ("first", "lines"),
    [
        ("import torch as T", ["import torch as T", "T.npu.synchronize()"]),
        ("from torch import nn", ["import torch", "from torch import nn", "torch.npu.synchronize()"]),
    ],
)
def test_a_wait_gets_the_files_name_for_torch_or_an_import(first, lines):
    edits = [Edit.at("before", Location("any.py", 2), "torch.npu.synchronize()")]
    assert rewrite(f"{first}\nf()\n", edits).splitlines() == [*lines, "f()"]


def test_an_import_inside_another_function_gives_no_name():
    text = "def a():\n import jumar.language as A\ndef b():\n import jumar.language as B\n f()\n"
    assert rewrite(text, [edit("before", 4)]) == text.replace(" f()", " B.system.bar_all()\n f()")


def test_a_file_that_lacks_the_language_imports_it():
    text = '"""Helpers."""\nfrom pypto_pro.language import load\nload()\n'
    assert rewrite(text, [edit("before", 2)]).splitlines()[1::2] == [IMPORT.strip(), CALL]
