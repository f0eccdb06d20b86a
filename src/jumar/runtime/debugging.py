"""Hands the run's options to the probes, which a run that uses none never imports."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jumar import machine
from jumar.base.enums import Layout
from jumar.base.options import FIXING_VARIABLE, Options
from jumar.device.arrays import HostArray
from jumar.ir.builder import Probes
from jumar.ir.outcome import Outcome
from jumar.runtime.compiled import CompiledKernel
from jumar.runtime.parameters import PtrParameter, TensorParameter, dense_strides


def wanted(options: Options) -> Probes | None:
    """What decides a kernel's probes, apart from its own `breakpoint()`s."""
    coverage = sys.modules.get("coverage")
    is_measured = hasattr(coverage, "Coverage") and coverage.Coverage.current() is not None  # type: ignore[union-attr]
    is_fixing = FIXING_VARIABLE in os.environ
    if not (is_measured or is_fixing or options.debugging):
        return None
    names = _names(options.watches), _names(options.why)
    return Probes(options.breakpoints, *names, options.first_nan, is_measured, points=is_fixing)


def _names(elements: Sequence[str]) -> frozenset[str]:
    return frozenset(text.partition("[")[0].strip().rpartition(".")[2] for text in elements)


def probes_for(options: Options, argument_words: int) -> Probes:
    return replace(wanted(options) or Probes(), first_word=argument_words)


def runner(
    compiled: CompiledKernel,
    options: Options,
    parameters: Sequence[TensorParameter | PtrParameter],
    arrays: Sequence[HostArray],
) -> Callable[[machine.Plan], Outcome]:
    """In place of `machine.run`. One thread makes the order repeat, and lets pdb have the terminal."""
    from jumar.probes import coverage, launching
    from jumar.probes.elements import Argument
    from jumar.probes.session import Word

    tables = compiled.tables
    has_stops = tables.probed[Probes].steps
    arguments = [Argument(*_described(*pair)) for pair in zip(parameters, arrays, strict=True)]

    def measure(plan: machine.Plan, words: dict[Word, int]) -> Outcome:
        with coverage.measured(tables) as words[Word.REACHED]:
            added = [words.get(word, 0) for word in Word]
            return machine.run(replace(plan, arguments=[*plan.arguments, *added]))

    def run(plan: machine.Plan) -> Outcome:
        if not (options.debugging or has_stops):
            return measure(plan, {})
        buffers = [(buffer.address, buffer.size) for buffer in plan.buffers]
        plan = replace(plan, threads=1, timeout=None if has_stops else plan.timeout, progress=None)
        trail = ctypes.CFUNCTYPE(ctypes.c_int64)(machine.symbols()["jumar_trail"])()
        return launching.debug(
            partial(measure, plan), compiled.name, tables, buffers, arguments, options, trail
        )

    if tables.probed[Probes].points:
        from jumar.runtime import recording

        return partial(recording.run, compiled, Path(os.environ[FIXING_VARIABLE]), options, run)
    return run


def _described(parameter: TensorParameter | PtrParameter, array: HostArray) -> tuple[Any, ...]:
    if isinstance(parameter, TensorParameter):
        dtype, layout = parameter.dtype, parameter.layout
    else:
        dtype, layout = array.dtype or parameter.dtype, Layout.ND
    return parameter.name, array.address, array.shape, dense_strides(array.shape), dtype, layout
