"""Finds the kernels of a file and compiles their variants, without running any."""

from __future__ import annotations

import ast
import itertools
import linecache
import os
import sys
import tokenize
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jumar import codegen
from jumar.base import dtypes, options
from jumar.base.errors import CommonExternal, OutOfRange, PyptoProError
from jumar.base.locations import Location
from jumar.device import streams
from jumar.device.graphs import Graph
from jumar.ir.program import KernelProgram
from jumar.runtime.jit import Kernel, collected_kernels
from jumar.runtime.parameters import TensorParameter

MAX_KEY_COMBINATIONS = 1 << 16
# A kernel does not say which dtypes it is meant for, so it has to compile for just one of these.
_LIKELY_DTYPES = (dtypes.FP16, dtypes.BF16, dtypes.FP32, dtypes.INT32, dtypes.INT8, dtypes.FP8E4M3FN)
_MOST_DTYPE_CHOICES = len(_LIKELY_DTYPES) ** 3


@dataclass
class Variant:
    kernel: str
    constants: dict[str, Any]
    program: KernelProgram | None = None
    error: PyptoProError | None = None


@dataclass
class Survey:
    variants: list[Variant] = field(default_factory=list)
    errors: list[PyptoProError] = field(default_factory=list)  # of the file itself
    skipped: list[str] = field(default_factory=list)


def survey(path: Path) -> Survey:
    result, file = Survey(), os.path.abspath(path)
    try:
        with tokenize.open(file) as source:
            tree = ast.parse(source.read(), file)
    except (OSError, SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None)
        result.errors.append(CommonExternal(str(error), location=Location(file, line) if line else None))
        return result
    with _as_module(file) as module:
        kernels = [k for k in _load(tree, module, result) if k.function.__globals__ is vars(module)]
        for kernel in kernels:
            _compile_variants(kernel, result)
    made = {kernel.function.__name__ for kernel in kernels}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node not in tree.body and node.name not in made:
            if any(ast.unparse(decorator).split("(")[0].endswith("jit") for decorator in node.decorator_list):
                result.skipped.append(f"{node.name}: no statement at the top of the file calls its factory")
    return result


@contextmanager
def _as_module(file: str) -> Iterator[types.ModuleType]:
    module = types.ModuleType(f"jumar_checked_{Path(file).stem}")
    module.__file__ = file
    linecache.checkcache(file)
    sys.modules[module.__name__] = module
    sys.path.insert(0, os.path.dirname(file))
    try:
        yield module
    finally:
        sys.path.remove(os.path.dirname(file))
        del sys.modules[module.__name__]


def _load(tree: ast.Module, module: types.ModuleType, result: Survey) -> list[Kernel]:
    """Runs the top-level statements. Launches are only recorded, so the checks after one may well fail."""
    import __future__

    lazy = any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)
    flags, file = __future__.annotations.compiler_flag * lazy, str(module.__file__)
    kernels: list[Kernel] = []
    collecting = collected_kernels.set(kernels)
    launches = Graph(streams.resolve(None))
    try:
        for statement in tree.body:
            code = compile(ast.Module([statement], []), file, "exec", flags, dont_inherit=True)
            try:
                with redirect_stdout(None):
                    exec(code, vars(module))
            except (Exception, SystemExit) as error:
                if isinstance(error, PyptoProError) or launches.is_empty:
                    result.errors.append(_located(error, file))
                    if isinstance(error, ImportError):
                        break
    finally:
        launches.end()
        collected_kernels.reset(collecting)
    return kernels


def _located(error: BaseException, file: str) -> PyptoProError:
    located = (
        error if isinstance(error, PyptoProError) else CommonExternal(f"{type(error).__name__}: {error}")
    )
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    located.location = located.location or Location(file, lines[-1] or 1)
    return located


def _compile_variants(kernel: Kernel, result: Survey) -> None:
    schema = kernel.tiling_key
    if schema and schema.combinations > MAX_KEY_COMBINATIONS:
        message = f"{schema.name} has {schema.combinations} combinations; the limit is {MAX_KEY_COMBINATIONS}"
        where = Location(kernel.function.__code__.co_filename, kernel.function.__code__.co_firstlineno)
        result.errors.append(OutOfRange(message, hint="move some fields to the tiling data", location=where))
        return
    for key in schema.legal_keys() if schema else [{}]:
        variants = _first_that_compiles(kernel, key)
        if not variants:
            result.skipped.append(f"{kernel.name}: its pl.STATIC sizes are known only from a launch")
            return
        result.variants += variants


def _first_that_compiles(kernel: Kernel, key: dict[str, int]) -> list[Variant]:
    names = list(dict.fromkeys((kernel.datatype or {}).values()))
    first: list[Variant] = []
    for choice in itertools.islice(itertools.product(_LIKELY_DTYPES, repeat=len(names)), _MOST_DTYPE_CHOICES):
        variants = list(_compile(kernel, {**key, **dict(zip(names, choice, strict=True))}))
        if not any(variant.error for variant in variants):
            return variants
        first = first or variants
    return first


def _compile(kernel: Kernel, constants: dict[str, Any]) -> Iterator[Variant]:
    try:
        parameters = kernel.signature(constants).parameters
        specialises = any(isinstance(p, TensorParameter) and p.specialises for p in parameters)
        for static_shapes in kernel.static_shapes_seen if specialises else [{}]:
            program = kernel.build(constants, static_shapes, options.current())
            codegen.generate(program, codegen.current_target(), checks=True)
            yield Variant(kernel.name, constants, program)
    except PyptoProError as error:
        yield Variant(kernel.name, constants, error=error)
