"""A tensor on its way to another process: its elements' bytes, and then the kind of each one's mark."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.distributed import ReduceOp

from jumar.device import origins
from jumar.device.history import Work
from jumar.machine.memory import ORIGIN_BITS, MarkKind
from jumar.torch.memory import CPU
from jumar.torch.operands import Operand

Combiner = Callable[[Sequence[torch.Tensor]], torch.Tensor]


def combiner(reduction: ReduceOp) -> Combiner:
    steps = {"SUM": torch.add, "PRODUCT": torch.mul, "MIN": torch.minimum, "MAX": torch.maximum}
    if reduction == ReduceOp.AVG:
        return lambda terms: functools.reduce(torch.add, terms) / len(terms)
    for name, step in steps.items():
        if reduction == getattr(ReduceOp, name):
            return functools.partial(functools.reduce, step)
    raise NotImplementedError(f"Jumar's hccl backend reduces by {', '.join(steps)} and AVG only.")


def size_for(operand: Operand | None) -> int:
    return math.prod(operand.shape) * (operand.dtype.itemsize + 1) if operand else 0


def blank_for(operand: Operand | None) -> torch.Tensor:
    return torch.zeros(size_for(operand), dtype=torch.uint8, device=CPU)


def _opened(operand: Operand, parcel: torch.Tensor) -> tuple[torch.Tensor, np.typing.NDArray[np.uint8]]:
    """Its values and their kinds, in place."""
    data, kinds = parcel.split([len(parcel) - math.prod(operand.shape), math.prod(operand.shape)])
    values = data.view(operand.dtype) if len(data) else data.to(operand.dtype)
    return values.view(operand.shape), kinds.numpy().reshape(operand.shape)


def pack(operand: Operand | None) -> torch.Tensor:
    parcel = blank_for(operand)
    if operand:
        values, kinds = _opened(operand, parcel)
        values.copy_(operand.open({}))
        if operand.view.is_marked():
            kinds[...] = operand.view.load_marks() >> ORIGIN_BITS
    return parcel


def unpack(work: Work, operand: Operand, parcel: torch.Tensor) -> None:
    _store(work, operand, *_opened(operand, parcel.clone()))  # the copy is aligned


def reduce(work: Work, operand: Operand, parcels: Sequence[torch.Tensor], combine: Combiner) -> None:
    terms, kinds = zip(*(_opened(operand, parcel.clone()) for parcel in parcels), strict=True)
    worst, least = np.max(kinds, axis=0), np.min(kinds, axis=0)
    _store(work, operand, combine(terms), np.where((worst > 0) & (least == 0), MarkKind.TAINTED, worst))


def _store(work: Work, operand: Operand, values: torch.Tensor, kinds: np.typing.NDArray[np.integer]) -> None:
    operand.open({}).copy_(values)
    operand.close()
    operand.backing.allocation.was_given = True
    # Where the bytes were allocated is known only in the process that sent them.
    origin = origins.number_of(origins.Origin(0, work.site, work.site))
    marks = np.where(kinds > 0, kinds.astype(np.uint32) << ORIGIN_BITS | origin, 0)
    operand.view.store_marks(marks.astype(np.uint32))
