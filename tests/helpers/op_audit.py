"""Runs each torch op on the device again, with junk in every byte that it does not declare as read."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

from jumar.ir.records import SPAN_WORDS
from jumar.torch import plain, random
from jumar.torch.calls import Call, tensors_in
from jumar.torch.operands import READS, WRITES


def declared(operands, allocation, role):
    """A mask of the allocation's bytes."""
    mask = np.zeros(allocation.size, bool)
    for operand in operands:
        if operand.backing.allocation is allocation and operand.role & role:
            low, high, spans = operand.narrow() if operand.narrow else operand.use().footprint
            spans = np.frombuffer(spans, np.int64).reshape(-1, SPAN_WORDS).tolist()
            for start, run, *levels in spans or [(0, high - low)]:
                offsets = low + start + np.arange(run)
                for count, stride in zip(levels[::2], levels[1::2], strict=True):
                    offsets = np.add.outer(np.arange(count) * stride, offsets)
                mask[offsets] = True
    return mask


def trial(call, blocks, starts):
    """The op's new tensors, and the blocks' bytes, if they hold `starts` beforehand."""
    for block, start in zip(blocks, starts, strict=True):
        block.array()[:] = start
    args, kwargs = call.on_host()
    with random.same_draws(kwargs.get("generator"), call.schema.is_random):
        value = call.schema.compute(*args, **kwargs)
    own = [operand.host for operand in call.operands]
    fresh = [each for each in tensors_in(value) if not any(each is host for host in own)]
    return [each.clone() for each in fresh], [block.array().copy() for block in blocks]


def faults_of(call):
    blocks = [*{each.backing.allocation: None for each in call.operands if each.backing.size}]
    before = [block.array().copy() for block in blocks]
    reads, writes = ([declared(call.operands, block, role) for block in blocks] for role in (READS, WRITES))
    results, after = trial(call, blocks, before)
    junk = [np.where(read, start, start ^ 0x15) for read, start in zip(reads, before, strict=True)]
    other_results, other_after = trial(call, blocks, junk)
    for block, start in zip(blocks, before, strict=True):
        block.array()[:] = start
    if any((old != new)[~mask].any() for old, new, mask in zip(before, after, writes, strict=True)):
        yield "writes"
    differs = [(one != two)[mask].any() for one, two, mask in zip(after, other_after, writes, strict=True)]
    for one, two in zip(results, other_results, strict=True):
        differs.append(not torch.allclose(one, two, rtol=0, atol=0, equal_nan=True))
    if any(differs):
        yield "reads"


@contextlib.contextmanager
def audited_ops():
    audit, run = SimpleNamespace(ops=set(), faults=[]), Call.run

    def audited_run(call, work):
        for operand in call.operands:
            operand.open({})
        if call.schema.picker:
            call._narrow(call.schema.picker, call.named(*call.on_host()))
        audit.ops.add(name := call.schema.name)
        audit.faults += [f"{name} {verb} bytes that it does not declare" for verb in faults_of(call)]
        return run(call, work)

    with mock.patch.object(Call, "run", audited_run), mock.patch.object(plain, "run", lambda *_: None):
        yield audit
