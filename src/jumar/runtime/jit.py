"""`@pl.jit`, and the kernels that it makes."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, overload

from jumar import codegen, frontend
from jumar.base import options
from jumar.base.dtypes import DataType
from jumar.base.errors import (
    InvalidArgument,
    InvalidOperation,
    InvalidType,
    NotSupported,
    PyptoProError,
    RuntimeFailure,
)
from jumar.device import streams
from jumar.frontend.names import Dependencies
from jumar.frontend.program import BuiltProgram
from jumar.ir.builder import Settings
from jumar.runtime import debugging, parameter_types
from jumar.runtime.compiled import CompiledKernel
from jumar.runtime.launch import Launch
from jumar.runtime.launch_forms import Form, Request, form_for
from jumar.runtime.parameters import Slots
from jumar.runtime.signature import Signature
from jumar.runtime.tiling import DatatypeSchema, TilingKeySchema

_ON_ALL_CORES = "A launch without brackets runs on all {blocks} blocks; `{name}[1](...)` runs on one."
_ARCHITECTURES = ("None", "3510", "a5")

# While it holds a list, every new kernel is added to it.
collected_kernels: ContextVar[list[Kernel] | None] = ContextVar("collected_kernels", default=None)


@dataclass(frozen=True)
class KernelOptions:
    name: str | None
    auto_mutex: bool
    pipeline: Any
    tiling_key: TilingKeySchema | None
    datatype: DatatypeSchema | None
    sanitizer: bool
    form: Form


class Kernel:
    """Launch it as `kernel[blocks](...)` or `kernel[stream, blocks, tiling_key, datatype](...)`.

    It is compiled at its first launch, once for each tiling key, datatype key and set of static sizes.
    """

    def __init__(self, function: Callable[..., Any], chosen: KernelOptions, scope: Mapping[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name = chosen.name or function.__name__
        self.tiling_key = chosen.tiling_key
        self.datatype = chosen.datatype.names if chosen.datatype else None
        self._chosen = chosen
        self._scope = scope
        self._signatures: dict[Hashable, Signature] = {}
        self._variants: dict[Hashable, tuple[Dependencies, CompiledKernel]] = {}
        self.static_shapes_seen: list[dict[str, Any]] = []
        self._check_constant_names()
        if (made := collected_kernels.get()) is not None:
            made.append(self)

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        self._launch(self._chosen.form.bare(self.function.__name__), {}, *arguments, **keywords)

    def __getitem__(self, items: Any) -> Callable[..., None]:
        items = items if isinstance(items, tuple) else (items,)
        request = self._chosen.form.bracketed(self.function.__name__, items)
        schemas = [schema for schema in (self.tiling_key, self._chosen.datatype) if schema]
        constants: dict[str, Any] = {}
        for schema, key in zip(schemas, request.keys, strict=True):
            constants.update(schema.constants(key))
        return functools.partial(self._launch, request, constants)

    def _launch(
        self, request: Request, constants: dict[str, Any], /, *arguments: Any, **keywords: Any
    ) -> None:
        __tracebackhide__ = True  # for pytest
        stream, blocks = request.stream, request.blocks
        try:
            chosen = options.current()
            signature = self.signature(constants)
            binding = signature.bind(arguments, keywords)
            binding.words += request.words
            compiled = self._compiled(constants, binding.static_shapes, chosen)
            remark = ""
            if blocks is None:
                everything = chosen.default_blocks == "all"
                blocks = max(1, compiled.most_blocks(*streams.core_limits(stream))) if everything else 1
                if blocks > 1:
                    remark = _ON_ALL_CORES.format(name=self.function.__name__, blocks=blocks)
            sanitizer, is_grid = self._chosen.sanitizer, self._chosen.form.mode == "simt"
            Launch(compiled, signature, binding, chosen, blocks, sanitizer, is_grid, remark).submit(stream)
        except PyptoProError as error:
            if error.location is None and not isinstance(error, RuntimeFailure | InvalidArgument):
                raise
            # It names the user's lines or arguments, and our lines are noise.
            raise error.with_traceback(None) from error.__cause__

    def signature(self, constants: Mapping[str, Any]) -> Signature:
        key = tuple(constants.values())
        if key not in self._signatures:
            self._signatures[key] = Signature(self.function, {**self._scope, **constants})
        return self._signatures[key]

    def build(
        self, constants: dict[str, Any], static_shapes: dict[str, Any], chosen: options.Options
    ) -> BuiltProgram:
        """The IR of one variant."""
        slots = Slots(static_shapes)
        arguments = {p.name: p.compile_time_value(slots) for p in self.signature(constants).parameters}
        words = slots.words + self._chosen.form.word_count
        return frontend.build_program(
            self.function,
            name=self.name,
            arguments=arguments,
            constants=constants,
            settings=Settings(
                self._chosen.auto_mutex,
                chosen.strict,
                chosen.check != "off",
                self._chosen.form.mode,
                sanitizer=self._chosen.sanitizer,
                probes=debugging.probes_for(chosen, words),
            ),
            argument_words=words,
            pipeline=self._chosen.pipeline,
        )

    def _compiled(
        self, constants: dict[str, Any], static_shapes: dict[str, Any], chosen: options.Options
    ) -> CompiledKernel:
        checks = chosen.check != "off"
        key = *constants.values(), *static_shapes.values(), checks, chosen.strict, debugging.wanted(chosen)
        if not self._is_current(key):
            with codegen.compiling():
                if not self._is_current(key):
                    program = self.build(constants, static_shapes, chosen)
                    compiled = CompiledKernel(program, checks=checks, threads=chosen.threads)
                    self._variants[key] = program.dependencies, compiled
                    if static_shapes not in self.static_shapes_seen:
                        self.static_shapes_seen.append(static_shapes)
        return self._variants[key][1]

    def _is_current(self, key: Hashable) -> bool:
        return key in self._variants and not self._variants[key][0].changed()

    def _check_constant_names(self) -> None:
        parameters = set(inspect.signature(self.function).parameters)
        unknown = sorted(set(self.datatype or ()) - parameters)
        if unknown:
            raise InvalidArgument(f"datatype names {unknown}, which are not parameters of {self.name}")
        fields = set(self.tiling_key.fields if self.tiling_key else ())
        dtype_names = set((self.datatype or {}).values())
        clashes = sorted((fields | dtype_names) & parameters | fields & dtype_names)
        if clashes:
            raise InvalidArgument(
                f"in {self.name}, the names {clashes} conflict",
                hint="give parameters, tiling-key fields and datatype names different names",
            )
        outer = {**self.function.__globals__, **self._scope}
        for field in sorted(fields & outer.keys()):
            if not callable(outer[field]):
                raise InvalidOperation(
                    f"the tiling-key field `{field}` of {self.name} has the name of a variable around it",
                    hint="rename one of them",
                )


def _is_kernel(function: Callable[..., Any]) -> bool:
    for annotation in function.__annotations__.values():
        if isinstance(annotation, parameter_types.Tensor | parameter_types.Ptr | DataType):
            return True
        if isinstance(annotation, str) and any(mark in annotation for mark in ("Tensor[", "Ptr[", "DT_")):
            return True
    return not {"section_vector", "section_cube"}.isdisjoint(function.__code__.co_names)


@overload
def jit(function: Callable[..., Any], /) -> Kernel: ...
@overload
def jit(
    *,
    arch: Any = None,
    auto_mutex: bool = True,
    name: str | None = None,
    pipeline: Any = None,
    tiling_key: type | None = None,
    datatype: dict[str, str] | None = None,
    sanitizer: bool = False,
    mode: str = "simd",
    max_threads: int | None = None,
    sk_cap: Any = None,
    schedmode: int | None = None,
    compile_timeout: float | None = None,
) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    arch: Any = None,
    auto_mutex: bool = True,
    name: str | None = None,
    pipeline: Any = None,
    tiling_key: type | None = None,
    datatype: dict[str, str] | None = None,
    sanitizer: bool = False,
    mode: str = "simd",
    max_threads: int | None = None,
    sk_cap: Any = None,
    schedmode: int | None = None,
    compile_timeout: float | None = None,
) -> Any:
    """Makes a function a kernel. One with no kernel annotations and no section stays an ordinary function.

    With `mode="simt"`, each thread of `kernel[grid, block](...)` runs it. With `mode="aicpu_kernel"`, it is
    scalar code that runs once, and a `return` of anything but 0 fails the launch.

    `auto_mutex` locks the mutex ids of tile groups around each op. `sanitizer` raises from a launch that
    has an error finding. `sk_cap`, `schedmode` and `compile_timeout` steer the chip's toolchain and
    launcher, and change no result.
    """
    if str(arch) not in _ARCHITECTURES:
        raise NotSupported(f"arch={arch!r} is not supported: Jumar models the Ascend 950", hint='use "3510"')
    if schedmode not in (None, 0, 1):
        raise InvalidArgument(f"schedmode must be None, 0 or 1, got {schedmode!r}")
    restricted = {"pipeline": pipeline, "tiling_key": tiling_key, "datatype": datatype, "sk_cap": sk_cap}
    form = form_for(mode, max_threads, restricted | {"sanitizer": sanitizer or None, "schedmode": schedmode})
    key_schema = None if tiling_key is None else TilingKeySchema(tiling_key)
    dtype_schema = None if datatype is None else DatatypeSchema(datatype)
    chosen = KernelOptions(name, auto_mutex, pipeline, key_schema, dtype_schema, sanitizer, form)
    caller = sys._getframe(1)
    # A factory's variables are gone by the first launch, when annotations that are text get evaluated.
    scope = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)

    def decorate(function: Callable[..., Any]) -> Any:
        function = function.function if isinstance(function, Kernel) else function  # the outer one counts
        if not inspect.isfunction(function):
            raise InvalidType(f"pl.jit decorates a function, not a {type(function).__name__}")
        return Kernel(function, chosen, scope) if form.mode != "simd" or _is_kernel(function) else function

    return decorate if function is None else decorate(function)
