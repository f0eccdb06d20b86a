"""Inputs for every built-in operator, each with an answer that shares no code with it: mostly torch's.

`case(names, answer, *inputs)` gives the operator's inputs in order. The answer takes the same, and returns
the outputs in order. Every module here is loaded, and an aclnnInplace… form uses the cases of its operator.
"""

from collections import defaultdict

import pytest

torch = pytest.importorskip("torch")

CASES = defaultdict(list)
SAME = object()  # stands for the data type that the case runs in
_generator = torch.Generator().manual_seed(0)


def case(names, answer, *inputs):
    for name in names.split():
        CASES[f"aclnn{name}"].append((answer, inputs))


def normal(*shape):
    return 2 * torch.randn(shape, generator=_generator)


def between(low, high, *shape):
    return low + (high - low) * torch.rand(shape, generator=_generator)


def whole(low, high, *shape, dtype=torch.int64):
    return torch.randint(low, high, shape, generator=_generator, dtype=dtype)


def gradients(function, grad, *inputs):
    """By autograd, for each input."""
    leaves = [x.clone().requires_grad_() for x in inputs]
    found = torch.autograd.grad(function(*leaves), leaves, grad)
    return found if len(found) > 1 else found[0]


def backward(function):
    """The answer of an operator that takes a gradient, the forward input, and the forward settings."""
    return lambda grad, x, *settings: gradients(lambda x: function(x, *settings), grad, x)
