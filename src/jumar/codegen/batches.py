"""Compiles a kernel's instruction functions: only those that no kernel has had before, on several threads.

LLVM's start costs as much as a small function, so they go in batches, and the cache leads from each function
to the object code of its batch. Batches may share functions, whose symbols are therefore weak.
"""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence

from jumar.base.errors import CodegenInner
from jumar.codegen import cache, llvm
from jumar.emit import Target

_GLOBAL = re.compile(r"@(\w+)")
_INSTRUCTION, _THREAD_PROGRAM = "define i64 ", "define i32 "
_TEXT_PER_THREAD = 8_000  # characters, that take about twice as long as LLVM's start


def compile_functions(definitions: Mapping[str, str], target: Target, threads: int) -> list[bytes]:
    """Object codes that together hold them all. Each definition must be named after its text."""
    names = [name for name, text in definitions.items() if text.startswith(_INSTRUCTION)]
    keys = {name: llvm.key_for(name, target, optimise=True) for name in names}
    batches = {name: (cache.load(key) or b"").decode() for name, key in keys.items()}
    codes = {batch: cache.load(batch) for batch in dict.fromkeys(batches.values()) if batch}
    missing = [name for name in names if not codes.get(batches[name])]
    shares = _share_out({name: len(_module([name], definitions)) for name in missing}, threads)
    texts = [_module(share, definitions) for share in shares]
    made = _at_once(lambda text: llvm.compile_module(text, target, optimise=True), texts)
    for share, text in zip(shares, texts, strict=True):
        batch = llvm.key_for(text, target, optimise=True).encode()
        for name in share:
            cache.store(keys[name], batch)
    return [*filter(None, codes.values()), *made]


def _share_out(sizes: Mapping[str, int], threads: int) -> list[list[str]]:
    """A long job stays with the calling thread, where Ctrl-C can end it."""
    total = sum(sizes.values())
    count = 1 if llvm.is_long(total, optimise=True) else max(1, min(threads, total // _TEXT_PER_THREAD))
    shares: list[list[str]] = [[] for _ in range(count)]
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        min(shares, key=lambda share: sum(map(sizes.__getitem__, share))).append(name)
    return [share for share in shares if share]


def _module(names: Sequence[str], definitions: Mapping[str, str]) -> str:
    def with_all_it_uses(name: str) -> Iterator[str]:
        seen.add(name)
        text = definitions[name]
        for used in _GLOBAL.findall(text):
            if used in definitions and used not in seen:
                yield from with_all_it_uses(used)
        linkage = {_INSTRUCTION: "weak_odr", _THREAD_PROGRAM: "internal"}.get(text[: len(_INSTRUCTION)])
        yield text.replace("define", f"define {linkage}", 1) if linkage else text

    seen: set[str] = set()
    return "\n".join(text for name in names for text in with_all_it_uses(name))


def _at_once(compile_: Callable[[str], bytes], texts: Sequence[str]) -> list[bytes]:
    """What another thread does not finish, or cannot start on as Python exits, is left to this one."""
    codes: dict[str, bytes] = {}

    def try_one(text: str) -> None:
        with contextlib.suppress(CodegenInner):
            codes[text] = compile_(text)

    with llvm.lock, contextlib.ExitStack() as helpers:
        for text in texts[1:]:
            with contextlib.suppress(RuntimeError):
                helper = threading.Thread(target=try_one, args=[text])
                helper.start()
                helpers.callback(helper.join)
        codes.update((text, compile_(text)) for text in texts[:1])
    return [codes.get(text) or compile_(text) for text in texts]
