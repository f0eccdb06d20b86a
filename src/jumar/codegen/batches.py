"""Compiles a kernel on several threads: its programs, and the functions that no kernel has had before.

LLVM's start costs as much as a small function, so functions go in batches, and the cache leads from each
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
_PROGRAM_SPEED = 10  # LLVM gets through a program's text this many times as fast as through a function's


def compile_kernel(
    definitions: Mapping[str, str], programs: str, target: Target, threads: int
) -> list[bytes]:
    """Object codes that together hold it all. Each definition must be named after its text."""
    names = [name for name, text in definitions.items() if text.startswith(_INSTRUCTION)]
    keys = {name: llvm.key_for(name, target, optimise=True) for name in names}
    batches = {name: (cache.load(key) or b"").decode() for name, key in keys.items()}
    codes = {batch: cache.load(batch) for batch in dict.fromkeys(batches.values()) if batch}
    sizes = {name: len(_module([name], definitions)) for name in names if not codes.get(batches[name])}
    own, *others = _share_out(sizes, len(programs) // _PROGRAM_SPEED, threads)

    def compile_share(share: Sequence[str]) -> bytes:
        text = _module(share, definitions)
        code = llvm.compile_module(text, target, optimise=True)
        batch = llvm.key_for(text, target, optimise=True).encode()
        for name in share:
            cache.store(keys[name], batch)
        return code

    with _meanwhile(compile_share, [share for share in others if share]) as made:
        made.append(llvm.compile_module(programs, target, optimise=False))
        if own:
            made.append(compile_share(own))
    return [*filter(None, codes.values()), *made]


def _share_out(sizes: Mapping[str, int], other_work: int, threads: int) -> list[list[str]]:
    """The first share is the calling thread's. A long job stays with that, where Ctrl-C can end it."""
    count = 1 if llvm.is_long(sum(sizes.values()), optimise=True) else threads
    shares: list[list[str]] = [[] for _ in range(count)]
    loads = [other_work, *[0] * (count - 1)]
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        lightest = loads.index(min(loads))
        shares[lightest].append(name)
        loads[lightest] += sizes[name]
    return shares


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


@contextlib.contextmanager
def _meanwhile(compile_: Callable[[Sequence[str]], bytes], shares: list[list[str]]) -> Iterator[list[bytes]]:
    """Gives a list, to which it adds each share's code at the end.

    What another thread does not finish, or cannot start on as Python exits, is left to this one.
    """
    codes: dict[int, bytes] = {}
    made: list[bytes] = []

    def try_one(number: int) -> None:
        with contextlib.suppress(CodegenInner):
            codes[number] = compile_(shares[number])

    with llvm.lock, contextlib.ExitStack() as helpers:
        for number in range(len(shares)):
            with contextlib.suppress(RuntimeError):
                helper = threading.Thread(target=try_one, args=[number])
                helper.start()
                helpers.callback(helper.join)
        yield made
    made += [codes.get(number) or compile_(share) for number, share in enumerate(shares)]
