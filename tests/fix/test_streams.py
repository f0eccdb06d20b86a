"""`jumar fix` on host code."""

import pytest

pytest.importorskip("torch")

HEAD = """\
import torch

import jumar

jumar.install()
torch.npu.synchronize()  # for what earlier runs in this process left
main, side = torch.npu.current_stream(), torch.npu.Stream()
x = torch.ones(64, device="npu")
"""
FORK_AND_JOIN = f"""{HEAD}\
with torch.npu.stream(side):
    side.wait_stream(main)
    y = x * 2
    z = x + y
main.wait_stream(side)
total = y + z
assert z.cpu().sum() + total.cpu().sum() == 8 * 64
"""


def without_waits(text):
    return "".join(line for line in text.splitlines(keepends=True) if ".wait_stream" not in line)


def test_one_wait_ends_all_the_races_behind_it(fixed):
    session = fixed(without_waits(FORK_AND_JOIN))
    assert session.is_clean and session.text == FORK_AND_JOIN


def test_a_block_that_is_handed_out_again_gets_a_wait(fixed):
    text = f"""{HEAD}\
with torch.npu.stream(side):
    side.wait_stream(main)
    y = x + 1
del x
main.wait_stream(side)
z = torch.zeros(64, device="npu")
assert (y + z).sum().item() == 128
"""
    assert fixed(without_waits(text)).text == text


def test_one_line_that_races_on_several_streams_waits_for_each(fixed):
    text = f"""{HEAD}\
sides, parts = [torch.npu.Stream() for _ in range(3)], []
for number in range(3):
    with torch.npu.stream(sides[number]):
        parts.append(torch.ones(64, device="npu"))
assert torch.cat(parts).sum().item() == 192
"""
    session = fixed(text)
    assert session.is_clean and all(f"main.wait_stream(sides[{n}])" in session.text for n in range(3))


@pytest.mark.parametrize("use", ["(doubled() + 1).sum().item()", "(fetch() + 1).sum().item()"])
def test_a_line_that_calls_what_it_races_with_gets_the_wait_inside_the_call(use, fixed):
    text = f"""{HEAD}\
side.wait_stream(main)
def doubled():
    with torch.npu.stream(side):
        y = x * 2
        torch.npu.default_stream().wait_stream(torch.npu.current_stream())
    return y
def fetch():
    return doubled()
assert {use} == 192
"""
    session = fixed("".join(line for line in text.splitlines(True) if "default_stream" not in line))
    assert session.is_clean and session.text == text


def test_minimize_removes_needless_waits_but_never_the_hosts(fixed):
    clean = FORK_AND_JOIN + "torch.npu.synchronize()\n"
    text = (
        clean.replace("    z =", "    side.wait_stream(\n        main)\n    z =") + "side.wait_stream(main)\n"
    )
    session = fixed(text, minimize=True)
    assert session.is_clean and session.text == clean == fixed(clean, minimize=True).text


def test_minimize_lists_and_keeps_a_wait_beside_a_branch(fixed):
    text = f"{HEAD}side.wait_stream(main)\nif x.ndim > 1:\n    with torch.npu.stream(side):\n        x += 1\n"
    session = fixed(text, minimize=True)
    assert session.text == text and ["branch" in kept.reason for kept in session.kept] == [True]
