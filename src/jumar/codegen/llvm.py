"""LLVM text to object code, and object code into the process."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import itertools
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jumar.base.errors import CodegenInner, InvalidArgument
from jumar.codegen import assembler, cache
from jumar.emit import Target

_AVX2 = "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+popcnt"
NAMED_TARGETS = {
    "x86-64": Target("x86_64-unknown-linux-gnu", "x86-64", "+sse2"),
    "x86-64-v3": Target("x86_64-unknown-linux-gnu", "x86-64-v3", _AVX2),
    "x86-64-v4": Target(
        "x86_64-unknown-linux-gnu", "x86-64-v4", f"{_AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"
    ),
    "aarch64": Target("aarch64-unknown-linux-gnu", "generic", "+neon"),
}
# Conversions that LLVM leaves to libgcc on some CPUs, which the process may not have loaded.
_LIBGCC_CALLS = re.compile(rb"__(?:extend|trunc)[hsd]f[hsd]f2")

# By optimisation level, the characters of text that take LLVM about a second.
_LONG_TEXT = {0: 4 << 20, 2: 512 << 10}

# One kernel compiles at a time, and a fork waits for it, so that the child inherits no half-done work.
lock = threading.RLock()
_library_numbers = itertools.count()
_held_for_fork = contextlib.ExitStack()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Holds `lock`. A compile's many short-lived objects would set off full collections in vain."""
    with lock:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_collecting:
                gc.enable()


def _before_fork() -> None:
    _held_for_fork.enter_context(lock)
    # Any thread takes llvmlite's own lock when it collects an old kernel.
    if ffi := sys.modules.get("llvmlite.binding.ffi"):
        _held_for_fork.enter_context(ffi.lib._lock)


def _after_fork() -> None:
    _held_for_fork.pop_all().close()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


@functools.cache
def _host_target() -> Target:
    llvm = assembler.binding()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def current_target() -> Target:
    """This CPU, or the lesser one that JUMAR_CPU names."""
    name, host = os.environ.get("JUMAR_CPU"), _host_target()
    if not name:
        return host
    usable = [key for key, target in NAMED_TARGETS.items() if runs_here(target)]
    if name not in usable:
        raise InvalidArgument(f"JUMAR_CPU cannot be {name!r} here", hint=f"use one of {', '.join(usable)}")
    return Target(host.triple, NAMED_TARGETS[name].cpu, NAMED_TARGETS[name].features)


def runs_here(target: Target) -> bool:
    return all(_host_target().has(feature[1:]) for feature in target.features.split(","))


def key_for(text: str, target: Target, *, optimise: bool) -> str:
    return cache.key_of(text, repr(target), repr(optimise), repr(assembler.binding().llvm_version_info))


def is_long(characters: int, *, optimise: bool) -> bool:
    return characters > _LONG_TEXT[2 if optimise else 0]


def compile_module(text: str, target: Target, *, optimise: bool) -> bytes:
    """Object code, from the disk cache if it is there. Hold `lock` if another thread may fork."""
    key = key_for(text, target, optimise=optimise)
    code = cache.load(key)
    if code is None:
        code = _compile(text, target, 2 if optimise else 0)
        cache.store(key, code)
    return code


def _compile(text: str, target: Target, level: int) -> bytes:
    if is_long(len(text), optimise=level > 0):
        return _compile_apart(text, target, level)
    try:
        return assembler.assemble(text, target.triple, target.cpu, target.features, level)
    except RuntimeError as error:
        raise CodegenInner(f"Jumar generated invalid code: {error}", hint="please report this") from None


def _compile_apart(text: str, target: Target, level: int) -> bytes:
    """LLVM cannot be interrupted, so a long job gets a process that Ctrl-C can end."""
    import subprocess

    command = [
        sys.executable,
        "-S",
        assembler.__file__,
        target.triple,
        target.cpu,
        target.features,
        str(level),
    ]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    child = subprocess.run(command, input=text.encode(), capture_output=True, env=environment)
    if child.returncode:
        raise CodegenInner(
            f"LLVM ended with status {child.returncode}: {child.stderr.decode(errors='replace')[-2000:]}",
            hint="unless the machine ran out of memory, please report this",
        )
    return child.stdout


@functools.cache
def _jit() -> Any:
    return assembler.binding().create_lljit_compiler()


class Library:
    """Linked code, which stays loaded while this object lives."""

    def __init__(self, tracker: Any) -> None:
        self._tracker = tracker

    def address_of(self, name: str) -> int:
        return self._tracker[name]


def link(objects: Iterable[bytes], imports: Mapping[str, int], exports: Iterable[str]) -> Library:
    builder = assembler.binding().JITLibraryBuilder().add_current_process()
    imports = dict(imports)
    for code in objects:
        builder.add_object_img(code)
        imports.update(
            (name.decode(), _libgcc_address(name.decode())) for name in _LIBGCC_CALLS.findall(code)
        )
    for name, address in imports.items():
        builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    with lock:
        return Library(builder.link(_jit(), f"kernel{next(_library_numbers)}"))


def _libgcc_address(name: str) -> int:
    return ctypes.cast(ctypes.CDLL("libgcc_s.so.1")[name], ctypes.c_void_p).value or 0
