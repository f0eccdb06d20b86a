"""An audit of what torch ops declare to the device, since a schema can lie."""

import pytest
import torch
import torch.nn.functional as F
import torch_npu  # noqa: F401
from helpers.op_audit import audited_ops


def ramp(*shape):
    """A strided view, with bytes around it that are not its own."""
    wider = torch.Size((*shape[:-1], 2 * shape[-1] + 1))
    return (torch.arange(wider.numel()).view(wider) % 7 + 1.0).npu()[..., 1::2]


def picks(*numbers):
    return torch.tensor(numbers).npu()


CALLS = {
    "batch_norm": lambda: F.batch_norm(ramp(4, 3), ramp(3), ramp(3), training=True),
    "batch_norm in eval": lambda: F.batch_norm(ramp(4, 3), ramp(3), ramp(3)),
    "instance_norm": lambda: F.instance_norm(ramp(2, 3, 4), ramp(3), ramp(3)),
    "update_stats": lambda: torch.batch_norm_update_stats(ramp(4, 3), ramp(3), ramp(3), 0.5),
    "rrelu": lambda: F.rrelu(ramp(4, 3) - 4, training=True),
    "max_norm": lambda: F.embedding(picks(0, 2), ramp(4, 3), max_norm=1.0),
    "out": lambda: torch.add(ramp(4, 3), ramp(3), out=ramp(4, 3)),
    "two outs": lambda: torch.aminmax(ramp(4, 3), dim=0, out=(ramp(3), ramp(3))),
    "addmm_": lambda: ramp(4, 4).addmm_(ramp(4, 3), ramp(3, 4)),
    "copy_": lambda: ramp(4, 3).copy_(ramp(3)),
    "fill_": lambda: ramp(4, 3).fill_(ramp(1)[0]),
    "normal_": lambda: ramp(4, 3).normal_(),
    "bernoulli": lambda: torch.bernoulli(ramp(4, 3) / 8),
    "normal": lambda: torch.normal(ramp(4, 3)),
    "zeros_like": lambda: torch.zeros_like(ramp(4, 3)),
    "foreach": lambda: torch._foreach_add_([ramp(3), ramp(2)], [ramp(3), ramp(2)]),
    "index": lambda: ramp(4, 3)[picks(3, 1), 1:],
    "mask": lambda: ramp(4, 3)[picks(True, False, False, True)],
    "index_put_": lambda: ramp(4, 3).index_put_([picks(3, 1)], ramp(2, 3)),
    "index_select": lambda: ramp(4, 3).index_select(1, picks(2)),
    "index_add_": lambda: ramp(4, 3).index_add_(0, picks(0, 0), ramp(2, 3)),
    "gather": lambda: ramp(4, 3).gather(1, picks([2], [0])),
    "scatter_": lambda: ramp(4, 3).scatter_(0, picks([3, 0]), 9.0),
    "take": lambda: ramp(4, 3).take(picks(7, -1)),
    "put_": lambda: ramp(4, 3).put_(picks(7, 0), ramp(2)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_an_op_touches_only_what_it_declares(found, call):
    with audited_ops() as audit:
        call()
    assert audit.ops and audit.faults == [] and found == []


def test_the_audit_sees_a_schema_that_lies(found, monkeypatch):
    monkeypatch.setattr("jumar.torch.schemas._UNDECLARED_WRITES", {})
    with audited_ops() as audit:
        CALLS["batch_norm"]()
    assert set(audit.faults) == {"native_batch_norm writes bytes that it does not declare"}
