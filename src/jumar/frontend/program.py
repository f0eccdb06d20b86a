"""Compiles a kernel's text once for each kind of core that it has code for."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from jumar.base.enums import CoreKind
from jumar.base.errors import InvalidOperation, InvalidType, PyptoProError
from jumar.base.locations import Location
from jumar.frontend import assignments, calls, control, debugging, expressions, members
from jumar.frontend.failures import located
from jumar.frontend.joins import UnshowableError
from jumar.frontend.names import Dependencies, reachable_names
from jumar.frontend.pipeline.plan import make_plans
from jumar.frontend.pipeline.schedule import Schedule
from jumar.frontend.pipeline.survey import Survey
from jumar.frontend.source import function_ast
from jumar.frontend.walker import Frame, Pipeline, Walker
from jumar.ir.builder import Builder, Call, Probes, Settings
from jumar.ir.program import CoreProgram, KernelProgram
from jumar.ir.sites import Tables
from jumar.ops import aicpu, simt
from jumar.ops.pipeline import PipelineConfig
from jumar.ops.resources import mutexes
from jumar.ops.structure import section_kind

_RULES = expressions.RULES | members.RULES | calls.RULES | assignments.RULES | control.RULES


@dataclass(eq=False)
class BuiltProgram(KernelProgram):
    dependencies: Dependencies = field(default_factory=Dependencies)


@dataclass
class _Compilation:
    kernel: FunctionType
    start: Call
    arguments: dict[str, object]
    constants: dict[str, object]
    settings: Settings
    argument_words: int

    def run(self, config: PipelineConfig | None) -> BuiltProgram:
        def build(probes: Probes) -> BuiltProgram:
            self.settings = replace(self.settings, probes=probes)
            return self._planned(config)

        return debugging.with_probes(build, self.settings.probes)

    def _planned(self, config: PipelineConfig | None) -> BuiltProgram:
        survey = None if config is None else Survey()
        program = self._for_reached_sections(survey)
        if config is None or survey is None:
            return program
        plans = make_plans(survey, config, strict=self.settings.strict)
        program = self._for_cores(set(program.cores), Schedule(plans))[0]
        for plan in plans.values():
            for notice in plan.notices:
                program.tables.notices.number(notice)
        return program

    def _for_reached_sections(self, pipeline: Pipeline | None) -> BuiltProgram:
        """Block numbers depend on which kinds of core there are, and only compiling shows that."""
        if self.settings.mode != "simd":
            return self._for_cores({CoreKind.VECTOR}, None)[0]
        expected = _sections_named(self.kernel) or set(CoreKind)
        try:
            program, found = self._for_cores(expected, pipeline)
        except InvalidOperation:
            # An op outside the sections is fine if constants rule out every section of the other kind.
            for kind in CoreKind if len(expected) > 1 else ():
                try:
                    program, found = self._for_cores({kind}, pipeline)
                except UnshowableError:
                    raise
                except PyptoProError:
                    continue
                if found == {kind}:
                    return program
            raise
        return program if found == expected else self._for_cores(found, pipeline)[0]

    def _for_cores(
        self, kinds: set[CoreKind], pipeline: Pipeline | None
    ) -> tuple[BuiltProgram, set[CoreKind]]:
        """Also gives the kinds that the text turned out to have code for."""
        program, sections = BuiltProgram(self.start.op, {}, Tables(), self.argument_words), set[CoreKind]()
        listeners = debugging.listeners(self.settings.probes)
        for kind in (kind for kind in CoreKind if kind in kinds):
            frame = Frame(self.kernel, dict(self.arguments))
            with self._builder(kind, program, mixed=len(kinds) > 1).activated() as builder:
                walker = Walker(
                    builder,
                    frame,
                    _RULES,
                    self.constants,
                    program.dependencies,
                    sections,
                    pipeline,
                    listeners,
                )
                with self._in_mode():
                    calls.run_body(walker)
                mutexes.assign_requested(builder)
            program.cores[kind] = CoreProgram(builder.statements, builder.modes)
        return program, sections or set(CoreKind)

    def _in_mode(self) -> AbstractContextManager[None]:
        if self.settings.mode == "simt":
            return simt.calls.kernel(self.arguments, self.argument_words)
        return aicpu.kernel() if self.settings.mode == aicpu.MODE else nullcontext()

    def _builder(self, kind: CoreKind, program: BuiltProgram, *, mixed: bool = False) -> Builder:
        return Builder(kind, mixed, program.tables, self.settings, self.start)


def build_program(
    function: Callable[..., Any],
    *,
    name: str,
    arguments: dict[str, object],
    constants: dict[str, object],
    settings: Settings,
    argument_words: int,
    pipeline: object = None,
) -> BuiltProgram:
    """`arguments` holds each parameter's value. `constants` are bare names in the kernel and its helpers."""
    kernel = inspect.unwrap(function)
    start = Call(name, Location(kernel.__code__.co_filename, function_ast(kernel).lineno))
    try:
        if pipeline is not None and not isinstance(pipeline, PipelineConfig):
            raise InvalidType("pipeline must be a pl.pipeline.PipelineConfig")
        if settings.mode != aicpu.MODE and kernel.__annotations__.get("return") not in (None, "None"):
            raise InvalidOperation(
                "a kernel returns no value", hint="annotate it with `-> None`, or not at all"
            )
        program = _Compilation(kernel, start, arguments, constants, settings, argument_words).run(pipeline)
    except (PyptoProError, RecursionError) as error:
        raise located(error, start.location) from error.__cause__
    if settings.strict:
        mutexes.warn_of_mismatches(program.tables.allocations)
    return program


def _sections_named(kernel: FunctionType) -> set[CoreKind]:
    return {kind for _, name, value in reachable_names(kernel) if (kind := section_kind(name, value))}
