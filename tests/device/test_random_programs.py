"""Seeded programs of streams, events, copies, frees and launches, against a brute-force oracle.

The oracle keeps no clocks: each step holds the set of all the steps before it, and the set of its elements.
"""

import random

import numpy as np
import pytest
import torch
import torch_npu  # noqa: F401
from helpers.device_kernels import twice

STREAMS, TENSORS, EVENTS, STEPS = 3, 3, 2, 40
ELEMENTS = np.arange(8 * 64).reshape(8, 64)
PARTS = ["[:4, :32]", "[4:, :32]", "[::2, 32:]", "[1::2, 1::2]", "[2:6, ::2]", "[4:, 32:]"]


class Oracle:
    def __init__(self):
        self.before = [set() for _ in range(STREAMS)]  # the steps that precede each stream's next one
        self.host, self.events = set(), [set() for _ in range(EVENTS)]
        self.accesses = {}  # by block: (step, stream, elements, writes)
        self.rivals = {}  # by step: the earlier ones that it races with

    def known(self, stream):
        return self.host if stream is None else self.before[stream] | self.host

    def touch(self, step, stream, block, elements, writes):
        elements, known = set(np.ravel(elements)), self.known(stream)
        for other, _, its_elements, its_writes in self.accesses.setdefault(block, []):
            if other != step and other not in known and (writes or its_writes) and elements & its_elements:
                self.rivals.setdefault(step, set()).add(other)
        if stream is not None:
            self.accesses[block].append((step, stream, elements, writes))
            self.before[stream].add(step)


def random_step(rng, oracle, step, blocks):
    """One line of the program. The oracle is told what it does."""
    s, other = rng.sample(range(STREAMS), 2)
    a, b = rng.sample(range(TENSORS), 2)
    event, one, two = rng.randrange(EVENTS), rng.choice(PARTS), rng.choice(PARTS)
    first, second = (eval(f"ELEMENTS{part}") for part in (one, two))
    kind = rng.choices(range(12), [2, 2, 1, 1, 1, 1, 1, 6, 2, 2, 2, 1])[0]
    if kind == 0:
        row, count = rng.randrange(7), rng.randint(1, 2)
        oracle.touch(step, s, blocks[a], ELEMENTS[row : row + count], False)
        oracle.touch(step, s, blocks[b], ELEMENTS[row : row + count], True)
        return f"twice[s[{s}], 1](t[{a}], t[{b}], {row}, {count})"
    if kind == 1:
        oracle.touch(step, s, blocks[a], first, False)
        oracle.touch(step, s, blocks[b], second, True)
        return f"with on(s[{s}]): t[{b}]{two}.copy_(t[{a}]{one})"
    if kind == 2:
        oracle.touch(step, s, blocks[a], first, False)
        oracle.host |= oracle.before[s]
        return f"with on(s[{s}]): t[{a}]{one}.cpu()"
    if kind in (3, 4):
        row, is_upload = rng.randrange(2), kind == 3
        oracle.touch(step, s, blocks[a], ELEMENTS[row], is_upload)
        oracle.touch(step, s, "pinned", ELEMENTS[row], not is_upload)
        target, source = (f"t[{a}]", "pinned")[:: 1 if is_upload else -1]
        return f"with on(s[{s}]): {target}[{row}].copy_({source}[{row}], non_blocking=True)"
    if kind == 5:
        row, writes = rng.randrange(2), rng.random() < 0.5
        oracle.touch(step, None, "pinned", ELEMENTS[row, 5], writes)
        return f"staging[{row}, 5]{' = 1' * writes}"
    if kind == 6:
        return replacement(rng, oracle, step, blocks, a)
    if kind == 7:
        oracle.before[s] |= oracle.before[other]
        return f"s[{s}].wait_stream(s[{other}])"
    if kind == 8:
        oracle.events[event] = set(oracle.before[s])
        return f"e[{event}].record(s[{s}])"
    if kind == 9:
        oracle.before[s] |= oracle.events[event]
        return f"s[{s}].wait_event(e[{event}])"
    oracle.host |= oracle.before[s] if kind == 10 else oracle.events[event]
    return f"s[{s}].synchronize()" if kind == 10 else f"e[{event}].synchronize()"


def replacement(rng, oracle, step, blocks, index):
    """Tensor `index` dies, and its stream makes another: in the same block, unless that was recorded."""
    recorded = rng.random() < 0.5
    if recorded:
        blocks[index] = step
    oracle.touch(step, index, blocks[index], ELEMENTS, True)
    record = f"[t[{index}].record_stream(each) for each in s]; " * recorded
    return f"with on(s[{index}]): {record}t[{index}] = None; t[{index}] = torch.zeros(8, 64, device='npu')"


def racy_program(seed):
    """It ends at its first race, and in most of them a step that would race is left out."""
    rng, oracle, lines = random.Random(seed), Oracle(), []
    blocks = [f"t{index}" for index in range(TENSORS)]
    while len(lines) < STEPS:
        saved = [*blocks], [set(each) for each in oracle.before], set(oracle.host)
        line = random_step(rng, oracle, len(lines) + 1, blocks)
        if not oracle.rivals or rng.random() < 0.1:
            lines.append(line)
            if oracle.rivals:
                break
        else:
            blocks[:], oracle.before, oracle.host = saved
            oracle.rivals.clear()
            for accesses in oracle.accesses.values():
                accesses[:] = [each for each in accesses if each[0] <= len(lines)]
    return lines, oracle.rivals


def run(lines, path):
    streams, tensors = [torch.npu.Stream() for _ in range(STREAMS)], []
    for stream in streams:
        with torch.npu.stream(stream):
            tensors.append(torch.zeros(8, 64, device="npu"))
    torch.npu.synchronize()
    pinned = torch.zeros(2, 64).pin_memory()
    names = {"s": streams, "t": tensors, "e": [torch.npu.Event() for _ in range(EVENTS)], "pinned": pinned}
    names |= {"staging": pinned.numpy(), "on": torch.npu.stream, "twice": twice, "torch": torch}
    path.write_text("\n".join(lines) + "\n")
    exec(compile(path.read_text(), str(path), "exec"), names)
    torch.npu.synchronize()


@pytest.mark.parametrize("batch", range(3))
def test_the_device_agrees_with_the_oracle(found, tmp_path, batch):
    verdicts = []
    for seed in range(batch * 100, batch * 100 + 100):
        (lines, rivals), path = racy_program(seed), tmp_path / f"program{seed}.py"
        found.clear()
        run(lines, path)
        story = "\n".join([f"seed {seed}", *lines, str(rivals), *map(str, found)])
        assert bool(found) == bool(rivals), story
        for finding in found:
            named = {site.line for site in finding.sites if site.file == str(path)}
            assert finding.kind == "race" and len(lines) in named and named & rivals[len(lines)], story
        verdicts.append(bool(rivals))
    assert 20 < sum(verdicts) < 80
