"""`--first-nan` for registers and scalars. Generated code judges each lane, and Python only describes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar.base.chip import BLOCK_BYTES, REGISTER_BYTES
from jumar.base.dtypes import FP32, UINT8, DataType
from jumar.emit import Emitter, Value
from jumar.emit.convert import convert
from jumar.emit.formats import format_of
from jumar.ir.builder import current
from jumar.ir.expr import Apply, Const, Expr, Var
from jumar.ir.sites import HookCall
from jumar.ir.traits import Trait
from jumar.ops.vf.enums import MergeMode
from jumar.ops.vf.predicates import Mask
from jumar.ops.vf.values import Register
from jumar.probes import nan_origins, session
from jumar.probes.nan_origins import Urgency, described, grades
from jumar.probes.views import from_word, words_of


def can_be_nan(dtype: DataType) -> bool:
    return dtype.floating and dtype.bits >= 8


def _magnitude(value: Value) -> tuple[Value, int]:
    """The bits without the sign, and those of infinity."""
    value = convert(value, FP32) if value.dtype.bits == 8 else value
    return value.bits() & ((1 << (value.dtype.bits - 1)) - 1), format_of(value.dtype).overflow


def is_not_finite(value: Value) -> Value:
    magnitude, infinity = _magnitude(value)
    return magnitude >= infinity


def _grades(value: Value) -> Value:
    if not can_be_nan(value.dtype):
        return value.function.constant(UINT8, 0, value.lanes)
    magnitude, infinity = _magnitude(value)
    return (magnitude >= infinity).cast(UINT8) + (magnitude > infinity).cast(UINT8)


def check_result(result: Any, operands: Sequence[tuple[str, Any]], *, by_blocks: bool = False) -> None:
    """Follows the op or operator that the builder's call names. Each operand comes with its text."""
    builder = current()
    traits, targets = builder.call.traits, builder.call.targets
    if not (
        isinstance(result, Register | Apply | Var) and can_be_nan(result.dtype) and Trait.COMPUTES in traits
    ):
        return
    if Trait.READS_TARGET in traits or any(value is MergeMode.MERGING for _, value in operands):
        if not any(isinstance(old, Register) for old in builder.call.previous):
            return  # it reads a register that was never written
        operands = [*operands, *zip(targets, builder.call.previous, strict=True)]
    inputs = [(name, number) for name, value in operands if (number := _number(value)) is not None]
    if not inputs:
        return
    sums = bool(traits & (Trait.SUMS_LANES | Trait.SUMS_PAIRS))
    masks = [value.at(result.lanes) for _, value in operands if isinstance(value, Mask) and sums]
    joined = 1
    if sums:
        joined = (
            2
            if Trait.SUMS_PAIRS in traits
            else (BLOCK_BYTES if by_blocks else REGISTER_BYTES) // result.dtype.size
        )
    check = Check(targets[0] if targets else "the result", tuple(name for name, _ in inputs), joined)
    builder.inline(check, _number(result), [number for _, number in inputs], masks)


def _number(value: Any) -> Expr | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and not hasattr(value, "name"):
        return Const(FP32, float(value))
    return value.value if isinstance(value, Register) else value if isinstance(value, Expr) else None


@dataclass(frozen=True)
class Check:
    """An op that does nothing. Its probe is added with the others, which is when its loops are known."""

    target: str
    names: tuple[str, ...]
    joined: int  # how many lanes are added up into one

    def __call__(self, *_: Any) -> None:
        return

    def sources(self, lanes: int, input_lanes: int) -> tuple[int, list[int]]:
        """How many neighbouring lanes of an input make one of the result, and which group makes each."""
        if self.joined > 1:
            return self.joined, [min(lane, input_lanes // self.joined - 1) for lane in range(lanes)]
        width = max(1, input_lanes // lanes)
        return width, [lane * input_lanes // lanes // width for lane in range(lanes)]

    @contextmanager
    def probe(self, e: Emitter, operands: Sequence[Any], context: session.Context) -> Iterator[None]:
        yield
        result, inputs, masks = operands
        with e.when(_any(is_not_finite(result)), rarely=True):
            inputs = [masks[0].select(each, 0) if masks else each for each in inputs]
            worst = e.constant(UINT8, 0, result.lanes)
            for each in inputs:
                worst = worst.max(self._spread(_grades(each), result.lanes))
            threshold = (context.thresholds + e.site).load(UINT8)
            is_news = (_grades(result) > worst) & (int(Urgency.FROM_FINITE) - worst > threshold)
            with e.when(_any(is_news), rarely=True):
                values = [result, worst, *inputs]
                types = tuple((value.dtype, value.lanes) for value in values)
                e.hook(_Teller(self, types, context.loop_names), *words_of(e, values), *context.loop_indices)

    def _spread(self, graded: Value, lanes: int) -> Value:
        if not graded.lanes:
            return graded
        width, groups = self.sources(lanes, graded.lanes)
        for _ in range(width.bit_length() - 1):
            graded = graded.shuffle(range(0, graded.lanes, 2)).max(graded.shuffle(range(1, graded.lanes, 2)))
        return graded.shuffle(groups)


def _any(flags: Value) -> Value:
    return flags.reduce("or") if flags.lanes else flags


@dataclass(frozen=True)
class _Teller:
    check: Check
    types: tuple[tuple[DataType, int], ...]
    loop_names: tuple[str, ...]

    def __call__(self, call: HookCall) -> None:
        words = iter(call.values[:])
        result, worst, *inputs = (np.atleast_1d(from_word(next(words), *each)) for each in self.types)
        urgency, (lane,) = nan_origins.most_urgent(grades(result), worst.astype(np.int8))
        texts = [
            self._behind(*pair, lane, result.size) for pair in zip(self.check.names, inputs, strict=True)
        ]
        target = f"{self.check.target}[{lane}]" if result.size > 1 else self.check.target
        actor = session.actor(call.core, self.loop_names, words)
        nan_origins.current().tell(call, urgency, actor, described(target, result[lane]), texts)

    def _behind(self, name: str, values: Any, lane: int, lanes: int) -> str:
        if values.size == 1:
            return described(name, values)
        width, groups = self.check.sources(lanes, values.size)
        first = groups[lane] * width
        return described(f"{name}[{first}{f':{first + width}' if width > 1 else ''}]", values[first:][:width])
