"""Hands the run's options to the debugger, which a run that does not use it never imports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from jumar import machine
from jumar.base.enums import Layout
from jumar.base.options import Options
from jumar.device.arrays import HostArray
from jumar.ir.builder import Probes
from jumar.ir.outcome import Outcome
from jumar.runtime.compiled import CompiledKernel
from jumar.runtime.parameters import PtrParameter, TensorParameter, dense_strides


def wanted(options: Options) -> Probes | None:
    """What decides a kernel's probes, apart from its own `breakpoint()`s."""
    if not options.debugging:
        return None
    return Probes(options.breakpoints, _names(options.watches), first_nan=options.first_nan)


def _names(elements: Sequence[str]) -> frozenset[str]:
    return frozenset(text.partition("[")[0].strip() for text in elements)


def probes_for(options: Options, argument_words: int) -> Probes:
    return replace(wanted(options) or Probes(), first_word=argument_words)


def runner(
    compiled: CompiledKernel,
    options: Options,
    parameters: Sequence[TensorParameter | PtrParameter],
    arrays: Sequence[HostArray],
) -> Callable[[machine.Plan], Outcome]:
    """In place of `machine.run`. One thread makes the order repeat, and lets pdb have the terminal."""
    from jumar.probes.launching import debugged
    from jumar.probes.watches import Argument

    arguments = [Argument(*_described(*pair)) for pair in zip(parameters, arrays, strict=True)]

    def run(plan: machine.Plan) -> Outcome:
        buffers = [(buffer.address, buffer.size) for buffer in plan.buffers]
        with debugged(
            compiled.name,
            compiled.tables,
            buffers,
            arguments,
            breaks=options.breakpoints,
            elements=options.watches,
            first_nan=options.first_nan,
        ) as words:
            added = words if options.watches or options.first_nan else []
            timeout = None if compiled.tables.has_breakpoints else plan.timeout
            return machine.run(
                replace(plan, arguments=[*plan.arguments, *added], threads=1, timeout=timeout, progress=None)
            )

    return run


def _described(parameter: TensorParameter | PtrParameter, array: HostArray) -> tuple[Any, ...]:
    if isinstance(parameter, TensorParameter):
        dtype, layout = parameter.dtype, parameter.layout
    else:
        dtype, layout = array.dtype or parameter.dtype, Layout.ND
    return parameter.name, array.address, array.shape, dense_strides(array.shape), dtype, layout
