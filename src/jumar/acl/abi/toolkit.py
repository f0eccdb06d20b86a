"""The headers and libraries that stand in for a CANN installation, built on first use."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from pathlib import Path

import platformdirs

from jumar.base import outputs

LIBRARY = "libjumar_acl.so"
# The operators are apart, as in CANN, so that a custom one of the same name is not hidden by -lascendcl.
_OPERATORS = "libjumar_opapi.so"
_ALIASES = {
    LIBRARY: ("ascendcl", "acl_rt", "nnopbase", "acl_op_compiler"),
    _OPERATORS: ("opapi", "opapi_math", "opapi_nn", "opapi_transformer"),
}

_CONTENTS = "contents.json"  # the digest of each file, written last
_DRAFT_PREFIX = "building-"
_HERE = Path(__file__).resolve().parent


class ToolkitError(RuntimeError):
    """The C side cannot be built on this machine. The message says what to install."""


def ensure_built() -> Path:
    """The directory for ASCEND_HOME_PATH, with bin/, include/ and lib64/. A damaged one is built again."""
    cache = Path(os.environ.get("JUMAR_CACHE_DIR") or platformdirs.user_cache_dir("jumar")).absolute()
    home = cache / "toolkit" / _fingerprint()
    if not _is_whole(home) or (
        os.access(home.parent, os.W_OK) and any(home.parent.glob(f"{_DRAFT_PREFIX}*"))
    ):
        with outputs.locked(home.parent), outputs.drafts(home.parent, _DRAFT_PREFIX) as scratch:
            if not _is_whole(home):  # unless another process has built it meanwhile
                _populate(scratch)
                _install(scratch, home)
    return home


def _fingerprint() -> str:
    digest = hashlib.sha256(os.fsencode(f"{sys.executable}\0{sys.version}\0{_HERE}"))
    for path in sorted([*_HERE.parent.rglob("*.py"), _HERE / "shim.c"]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _is_whole(home: Path) -> bool:
    try:
        contents = json.loads((home / _CONTENTS).read_bytes())
        return bool(contents) and all(_digest(home / name) == digest for name, digest in contents.items())
    except (OSError, ValueError, AttributeError):
        return False


def _install(scratch: Path, home: Path) -> None:
    names = outputs.files_in(scratch)
    (scratch / _CONTENTS).write_text(json.dumps({str(name): _digest(scratch / name) for name in names}))
    outputs.move([*names, Path(_CONTENTS)], scratch, home)


def _populate(home: Path) -> None:
    from jumar.acl.abi import csource, table

    paths = {
        "JUMAR_PYTHON": sys.executable,
        "JUMAR_LIBPYTHON": str(find_libpython()),
        "JUMAR_PACKAGE_PARENT": str(_HERE.parents[2]),
    }
    functions = list(table.load_all().values())
    operators = [function for function in functions if function.header.startswith("aclnnop/")]
    headers = csource.headers(functions)
    headers.update({Path(op.header).name: csource.bare_header(op.header) for op in operators})
    for name, text in headers.items():
        (home / "include" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "include" / name).write_text(text, encoding="utf-8")
    (home / "lib64").mkdir()
    shim = (_HERE / "shim.c").read_text(encoding="utf-8")
    source = csource.library([function for function in functions if function not in operators], shim, paths)
    _compile(source, home / "lib64" / LIBRARY, home, ["-Wl,-z,nodelete", "-pthread"])
    compile_operators(csource.operator_library(operators, exported=False), home / "lib64" / _OPERATORS, home)
    for library, aliases in _ALIASES.items():
        for alias in aliases:
            (home / "lib64" / f"lib{alias}.so").symlink_to(library)
    _write_npu_smi(home / "bin" / "npu-smi")


def _write_npu_smi(path: Path) -> None:
    import shlex

    path.parent.mkdir()
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m jumar.acl.smi "$@"\n'))
    path.chmod(0o755)


def compile_operators(source: str, target: Path, home: Path) -> None:
    # Optimising a thousand stubs would double the first build, and gain nothing.
    _compile(source, target, home, ["-O0", f"-L{home / 'lib64'}", f"-l:{LIBRARY}", "-Wl,-rpath,$ORIGIN"])


def find_libpython() -> Path:
    import sysconfig

    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    folders = [Path(sysconfig.get_config_var("LIBDIR") or sys.base_prefix), Path(sys.base_prefix, "lib")]
    folders.append(folders[0] / (sysconfig.get_config_var("MULTIARCH") or ""))
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise ToolkitError(
        f"C and C++ programs need Python's shared library, and {name} is not in {folders[0]}. Install it "
        "(on Debian, the package libpython3-dev), or use a Python built with --enable-shared."
    )


def _compile(source: str, target: Path, home: Path, flags: list[str]) -> None:
    import shlex
    import shutil
    import subprocess

    try:
        named = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise ToolkitError(f"CC is not a command: {error}.") from None
    choices = [named] if named else [["cc"], ["gcc"], ["clang"]]
    compiler = next((choice for choice in choices if shutil.which(choice[0])), None)
    if compiler is None:
        raise ToolkitError(
            f"The host API's C libraries need a C compiler, and {choices[0][0]} was not found. "
            "Install gcc or clang, or name a compiler in CC."
        )
    options = ["-O1", "-shared", "-fPIC", f"-Wl,-soname,{target.name}", f"-I{home / 'include'}"]
    command = [*compiler, *options, "-o", str(target), "-x", "c", "-", *flags, "-ldl"]
    built = subprocess.run(command, input=source, capture_output=True, encoding="utf-8", errors="replace")
    if built.returncode:
        raise ToolkitError(f"{compiler[0]} could not build {target.name}:\n{built.stderr}")
