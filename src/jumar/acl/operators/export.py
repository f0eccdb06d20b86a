"""The directory that `jumar export` writes, and loading operators back from it.

It holds a header per operator, libcust_opapi.so, a manifest, and a copy of the Python sources. The library
reaches Jumar only through `jumarCallExported`, and nothing in the directory names a path outside it.
"""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import jumar
from jumar.acl.abi import csource, toolkit
from jumar.acl.abi.status import AclError
from jumar.acl.abi.table import Function, Parameter, load_all
from jumar.acl.operators.builtin import builtins
from jumar.acl.operators.custom import CustomOperator, describe_failure
from jumar.acl.operators.executors import Operator

VERSION = 1
MANIFEST = "jumar_operators.json"
SOURCES = "jumar_sources"
LIBRARY = "libcust_opapi.so"


def _operators(script: Path) -> list[Operator]:
    """Run the script as a module, with its folder on the path, and give the operators that it holds."""
    jumar.install()
    name = f"jumar_operators_{hashlib.sha256(bytes(script)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, script)
    if spec is None or spec.loader is None:
        raise AclError(f"{script} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(script.parent))
    try:
        spec.loader.exec_module(module)
    except SystemExit as error:
        raise AclError(
            f"{script} exits when imported. Put that under `if __name__ == '__main__':`"
        ) from error
    except Exception as error:
        raise AclError(describe_failure(error, str(script))) from error
    found = {id(v): v.operator for v in vars(module).values() if isinstance(v, CustomOperator)}
    return list(found.values())


def _modules_in(folder: Path) -> dict[str, Path]:
    """The imported modules that were found through `folder`, with their paths inside it."""
    found = {}
    for name, module in list(sys.modules.items()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        top = name.partition(".")[0]
        if top != "jumar" and path.is_relative_to(folder):
            relative = path.relative_to(folder)
            if relative.parts[0].partition(".")[0] == top:
                found[name] = relative
    return found


def _c_functions(operator: Operator) -> tuple[Function, Function]:
    # With the underscore, no Python name is a C++ keyword or one of the fixed parameters.
    # CANN's generated headers make outputs const too.
    parameters = tuple(
        Parameter("const aclTensor*" if p.ctype == "aclTensor*" else p.ctype, f"{p.name}_")
        for p in operator.parameters
    )
    return replace(operator, parameters=parameters).phases()


def _signature(operator: Operator) -> list[str]:
    return [parameter.ctype for parameter in operator.parameters]


def export(script: Path, directory: Path) -> list[str]:
    """Export the operators of `script`, and give their names. Other files in `directory` stay."""
    script = script.resolve()
    if script.is_relative_to((directory / SOURCES).resolve()):
        raise AclError(f"{script} is an exported copy, which this export would replace. Export the original.")
    operators = _operators(script)
    names = [operator.name for operator in operators]
    if not operators:
        raise AclError(
            f"{script} defines no operator. Decorate a planning function with @acl.operator(kernel)."
        )
    if len(set(names)) < len(names):
        raise AclError(f"Two operators have the same C name, among {', '.join(names)}. Rename one.")
    for name in names:
        if name in load_all() and name not in builtins:
            raise AclError(f"{name} is a function of the library itself. Rename the operator.")
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory, prefix=".exporting-") as scratch:
        _write(script, operators, Path(scratch))
        shutil.rmtree(directory / SOURCES, ignore_errors=True)
        for path in Path(scratch).iterdir():
            path.replace(directory / path.name)
    return names


def _write(script: Path, operators: list[Operator], directory: Path) -> None:
    home = toolkit.ensure_built()
    functions = [function for operator in operators for function in _c_functions(operator)]
    for name, text in csource.headers(functions).items():
        (directory / name).write_text(text, encoding="utf-8")
    toolkit.compile_operators(csource.operator_library(functions, exported=True), directory / LIBRARY, home)
    modules = _modules_in(script.parent)
    for relative in {Path(script.name), *modules.values()}:
        (directory / SOURCES / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(script.parent / relative, directory / SOURCES / relative)
    manifest = {
        "version": VERSION,
        "script": script.name,
        "modules": sorted(modules),
        "operators": {operator.name: _signature(operator) for operator in operators},
    }
    (directory / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


@functools.cache
def _load_directory(directory: Path) -> dict[str, Function]:
    manifest = json.loads((directory / MANIFEST).read_bytes())
    if manifest["version"] != VERSION:
        raise AclError(
            f"its format is version {manifest['version']}, from another release of Jumar, and this one reads "
            f"version {VERSION}"
        )
    for name in manifest["modules"]:
        # Two exports may each have a module of the same name.
        if SOURCES in Path(getattr(sys.modules.get(name), "__file__", None) or "").parts:
            del sys.modules[name]
    operators = _operators(directory / SOURCES / manifest["script"])
    if {operator.name: _signature(operator) for operator in operators} != manifest["operators"]:
        raise AclError("the operators in its Python sources no longer match its library")
    return {function.name: function for operator in operators for function in operator.phases()}


def load(directory: Path, name: str) -> Function:
    """The C function `name` of an exported directory."""
    try:
        return _load_directory(directory)[name]
    except (Exception, SystemExit) as error:
        reason = error if isinstance(error, AclError) else f"{type(error).__name__}: {error}"
        raise AclError(
            f"Cannot load {directory}: {reason}. Keep its files together, or export it again."
        ) from error
