"""`--first-nan` for instructions. Generated code scans each result; Python judges one that is not finite."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from jumar.base.chip import CAPACITY
from jumar.base.dtypes import BOOL, UINT8, DataType
from jumar.base.enums import Layout, PipeType, Space
from jumar.base.layouts import block_elements
from jumar.emit import Emitter, Region, TileRef, Value, Variable, Window
from jumar.emit.operands import MemoryRef
from jumar.emit.tiles import SCALE_LAYOUTS, along_lines, strip_of
from jumar.ir.builder import memory_operands
from jumar.ir.program import Inline
from jumar.ir.records import Access
from jumar.ir.sites import HookCall, Site
from jumar.ir.traits import Trait
from jumar.ir.values import Tile
from jumar.ops.debug.arrays import as_numbers, host_bytes
from jumar.ops.tile.mapping import Uniform
from jumar.probes import nan_origins, session
from jumar.probes.nan_lanes import can_be_nan, is_not_finite
from jumar.probes.nan_origins import Urgency, described, grades
from jumar.probes.views import from_word

_MOST_BYTES = CAPACITY[Space.L0C]  # a larger result is out of bounds
_WORDS = 6  # of an `_Opened`


def probe_for(work: Inline, site: Site) -> _Probe | None:
    operands = list(memory_operands(work.operands))
    converts = site.pipe is PipeType.FIX and len({operand.dtype for operand in operands}) > 1
    is_atomic = work.options.get("access") is Access.ATOMIC or Trait.ATOMIC in site.traits
    has_scale = site.pipe is PipeType.FIX and any(getattr(each, "lanes", None) == 0 for each in work.operands)
    computes = Trait.COMPUTES in site.traits and bool(operands)
    if not (computes or site.pipe is PipeType.M or converts or has_scale or is_atomic):
        return None
    scalars = tuple(each.dtype for each in work.options.get("patterns", ()) if isinstance(each, Uniform))
    types = tuple(each.type if isinstance(each, Tile) else None for each in operands)
    return _Probe(types, scalars, site.pipe is PipeType.M)


@dataclass(frozen=True)
class _Opened:
    """A region that the op declares, as a matrix. Its words: address, run, count, stride, rows, columns."""

    operand: int
    access: Access
    dtype: DataType
    strip: int
    by_columns: bool
    is_flat: bool  # the op takes the operand's elements in a row, whatever its shape

    def in_memory(self, words: Sequence[int]) -> Any:
        address, run, count, stride = words[:4]
        run, count = (run, count) if run > 0 and count > 0 else (0, 0)
        reach = max(count - 1, 0) * stride
        data = host_bytes(address + min(reach, 0), abs(reach) + run) if run else np.zeros(0, np.uint8)
        return np.ndarray((count, run), np.uint8, data, -min(reach, 0), (stride, 1))

    def matrix(self, words: Sequence[int]) -> Any:
        data, (rows, columns) = np.array(self.in_memory(words), order="C"), words[4:]
        if self.dtype.bits < 8:
            data = np.stack([data & 0xF, data >> 4], -1).reshape(len(data), 2 * data.shape[1])
        values = as_numbers(data.view(f"u{self.dtype.size}"), self.dtype)
        if self.strip and values.size:
            lines = values.shape[1] // self.strip
            values = values.reshape(-1, lines, self.strip).swapaxes(0, 1).reshape(lines, -1)
        values = values.T if self.by_columns else values
        return values[:rows, :columns] if self.strip and min(rows, columns) >= 0 else values


@dataclass(frozen=True)
class _Probe:
    types: tuple[Any, ...]  # of the op's tiles, with None for its tensors
    scalars: tuple[DataType, ...]  # of the operands that are passed as words
    is_product: bool

    @contextmanager
    def __call__(self, e: Emitter, operands: Sequence[Any], context: session.Context) -> Iterator[None]:
        opened: list[_Opened] = []
        words: list[list[Variable]] = []
        backups: dict[int, Any] = {}

        def observe(memory: MemoryRef, access: Access, region: Region, window: Window) -> None:
            if len(region.repeats) > 1 or (access is not Access.READ and not can_be_nan(memory.dtype)):
                return
            run, count = e.index(region.run), e.index(region.repeats[0][0] if region.repeats else 1)
            stride = window.strides[0] if window.strides else e.index(0)
            valid = [memory.rows, memory.columns] if isinstance(memory, TileRef) else [e.index(-1)] * 2
            if access is not Access.READ:
                count = ((run > 0) & (run * count <= _MOST_BYTES)).select(count, 0)
                backups[len(opened)] = backup = e.scratch(_MOST_BYTES)
                with e.loop(0, count) as line:  # the result may overwrite an input
                    (backup + line * run).copy_from(window.pointer + line * stride, run)
            with e.at_entry():
                words.append([e.variable(0) for _ in range(_WORDS)])
            values = window.pointer.address, run, count, stride, *valid
            for variable, value in zip(words[-1], values, strict=True):
                variable.set(value)
            opened.append(self._opened(memory, access, region))

        e.observers.append(observe)
        yield
        scalars = self._scalars(operands)
        for result, backup in backups.items():
            threshold = (context.thresholds + e.site).load(UINT8)
            with e.when(threshold < int(Urgency.FROM_FINITE)):
                with e.when(_scan(e, opened[result].dtype, words[result]), rarely=True):
                    dtypes = tuple(scalar.dtype for scalar in scalars)
                    judge = _Judge(tuple(opened), result, dtypes, self.is_product, context.loop_names)
                    regions = [variable.get() for region in words for variable in region]
                    e.hook(judge, backup.address, *regions, *scalars, *context.loop_indices)

    def _opened(self, memory: MemoryRef, access: Access, region: Region) -> _Opened:
        declared, dtype = self.types[memory.operand], memory.dtype
        if not isinstance(memory, TileRef):
            strip = block_elements(dtype) if getattr(memory, "layout", None) is Layout.NZ else 0
            return _Opened(memory.operand, access, dtype, strip if region.repeats else 0, False, False)
        reshaped = memory.shape not in (declared.shape, declared.shape[::-1])
        if reshaped or not region.repeats or declared.layout in SCALE_LAYOUTS:
            return _Opened(memory.operand, access, dtype, 0, False, True)
        by_columns = along_lines(declared.layout, False, True)[0]
        return _Opened(memory.operand, access, dtype, strip_of(declared), by_columns, False)

    def _scalars(self, operands: Sequence[Any]) -> list[Value]:
        items = [item for each in operands for item in (each if isinstance(each, list) else [each])]
        values = [item for item in items if isinstance(item, Value)]
        typed = [word.from_word(dtype) for word, dtype in zip(values, self.scalars, strict=False)]
        return typed or [value for value in values if value.dtype.floating]


def _scan(e: Emitter, dtype: DataType, words: list[Variable]) -> Value:
    address, run, count, stride = (variable.get() for variable in words[:4])
    lanes, is_dense = e.target.vector_bytes // max(dtype.size, 2), run.eq(stride) & (count > 0)
    found = e.variable(e.constant(BOOL, 0))
    with e.loop(0, is_dense.select(1, count)) as line:
        start = e.pointer_at(address + line * stride)

        def step(position: Value, mask: Value | None) -> None:
            values = (start + position * dtype.size).load(dtype, lanes, mask)
            with e.when(is_not_finite(values).reduce("or"), rarely=True):
                found.set(1)

        e.chunks(is_dense.select(run * count, run) // dtype.size, lanes, step)
    return found.get()


@dataclass(frozen=True)
class _Input:
    """On each axis, an element of the result depends on the same position of `values`, or on all of them."""

    name: str
    values: Any
    whole: tuple[bool, bool]

    def worst(self, shape: tuple[int, int]) -> Any:
        worst = grades(self.values).max(tuple(np.flatnonzero(self.whole)), keepdims=True)
        sizes = [1 if whole else full for whole, full in zip(self.whole, shape, strict=True)]
        worst = worst[: sizes[0], : sizes[1]]
        missing = [(0, full - size) for size, full in zip(worst.shape, sizes, strict=True)]
        return worst if list(worst.shape) == sizes else np.pad(worst, missing)

    def behind(self, index: tuple[int, ...]) -> str:
        """Empty where a partial op's operand does not reach."""
        parts = [
            slice(None) if whole else slice(i, i + 1) for i, whole in zip(index, self.whole, strict=True)
        ]
        sizes = zip(index, self.whole, self.values.shape, strict=True)
        subscript = ", ".join(("0" if size == 1 else ":") if whole else str(i) for i, whole, size in sizes)
        values = self.values[tuple(parts)]
        return described(f"{self.name}[{subscript}]", values) if values.size else ""


def _related(name: str, values: Any, is_flat: bool, shape: tuple[int, int]) -> _Input:
    """The shapes tell element-wise ops, broadcasts and reductions apart."""
    if is_flat and values.size % shape[0] == 0:
        return _Input(name, values.reshape(shape[0], -1), (False, True))
    rows, columns = (
        is_flat or 1 in sizes and sizes[0] != sizes[1] for sizes in zip(values.shape, shape, strict=True)
    )
    return _Input(name, values, (rows, columns))


@dataclass(frozen=True)
class _Judge:
    opened: tuple[_Opened, ...]
    result: int
    scalars: tuple[DataType, ...]
    is_product: bool
    loop_names: tuple[str, ...]

    def __call__(self, call: HookCall) -> None:
        words = iter(call.values[:])
        backup, regions = next(words), [list(islice(words, _WORDS)) for _ in self.opened]
        scalars = [from_word(next(words), dtype) for dtype in self.scalars]
        target = self.opened[self.result]
        result = target.matrix(regions[self.result])
        with _restored(target.in_memory(regions[self.result]), backup):
            read = [
                (each, each.matrix(region))
                for each, region in zip(self.opened, regions, strict=True)
                if each.access is not Access.WRITE
            ]
        names = [operand.name for operand in call.site.operands]
        if self.is_product:
            result, inputs = _product(result, read, names)
        else:
            inputs = [
                _related(names[each.operand], m, each.is_flat, result.shape) for each, m in read if m.size
            ]
        if not inputs or not result.size:
            return
        worst = np.full(result.shape, grades(np.array(scalars, np.float64)).max(initial=0))
        for each in inputs:
            np.maximum(worst, each.worst(result.shape), out=worst)
        urgency, index = nan_origins.most_urgent(grades(result), worst)
        if urgency:
            texts = [*(each.behind(index) for each in inputs), *(described("the scalar", x) for x in scalars)]
            name = names[target.operand]
            is_window = call.site.operands[target.operand].tile_type is None
            element = f"{list(index)} of the window in {name}" if is_window else f"{name}{list(index)}"
            actor = session.actor(call.core, self.loop_names, words)
            made = described(element, result[index])
            nan_origins.current().tell(call, urgency, actor, made, filter(None, texts))


def _product(
    result: Any, read: Sequence[tuple[_Opened, Any]], names: Sequence[str]
) -> tuple[Any, list[_Input]]:
    """The operands are the result, the left and right factors, and then any bias and MX scales."""
    matrices = {each.operand: matrix for each, matrix in read}
    left, right = matrices.pop(1), matrices.pop(2)
    inputs = [_Input(names[1], left, (False, True)), _Input(names[2], right[: left.shape[1]], (True, False))]
    for operand, matrix in matrices.items():
        is_scale = any(each.operand == operand and each.dtype.bits == 8 for each, _ in read)
        inputs.append(_Input(names[operand], matrix, (operand > 0, is_scale)))
    return result[: len(left), : right.shape[1]], [each for each in inputs if each.values.size]


@contextmanager
def _restored(memory: Any, backup: int) -> Iterator[None]:
    """Puts back what the result overwrote, for as long as the inputs are read."""
    result = memory.copy()
    memory[...] = host_bytes(backup, memory.size).reshape(memory.shape)
    try:
        yield
    finally:
        memory[...] = result
