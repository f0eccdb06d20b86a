"""Switching Jumar on: serve the real stack's packages from `site/`, and give torch its `npu` device."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # `typing` is slow to import, and this module loads at every start of Python.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")
PACKAGES = ("acl", "pypto", "pypto_pro", "torch_npu")


class PackageFinder:
    """Finds our packages ahead of any others of the same name, wherever those are on `sys.path`."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [SITE]) if name in PACKAGES else None


class TorchFinder:
    """Adds the `npu` device right after torch's first import, and then leaves `sys.meta_path`."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name != "torch":
            return None
        others = (finder for finder in sys.meta_path if finder is not cls)
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _TorchLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _TorchLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        # Left on, torch would load the backend of a real torch_npu through its entry point.
        switch = "TORCH_DEVICE_BACKEND_AUTOLOAD"
        before = os.environ.get(switch)
        os.environ[switch] = "0"
        try:
            self._loader.exec_module(module)
        finally:
            os.environ.pop(switch)
            os.environ.update({} if before is None else {switch: before})
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not TorchFinder]
        _add_npu_device()


def _add_npu_device() -> None:
    import warnings

    from jumar.torch import setup

    try:
        setup.register()
    except setup.UnsupportedTorch as error:
        # A program may want torch only for CPU tensors. `import torch_npu` raises the error again.
        warnings.warn(str(error), RuntimeWarning, stacklevel=3)


def _is_ours(module: ModuleType) -> bool:
    return (getattr(module, "__file__", None) or "").startswith(os.path.dirname(SITE))


def prepend(entry: str, search_path: str | None) -> str:
    """A PATH-like value with `entry` first, and only there."""
    rest = [item for item in search_path.split(os.pathsep) if item != entry] if search_path else []
    return os.pathsep.join([entry, *rest])


def begin_run() -> None:
    """Start the report and the trace, and let an error finding in any child process fail this one."""
    from jumar import findings
    from jumar.base import options, outputs

    try:
        findings.begin(options.current())
        if options.current().trace:
            from jumar.runtime import tracing

            tracing.begin(options.current())
    except outputs.OutputError:
        raise
    except ValueError as error:
        raise options.OptionError(str(error)) from None


def install() -> None:
    """Serve `pypto_pro`, `pypto`, `torch_npu`, `acl` and torch's `npu` device from Jumar.

    Call it before importing any of those packages. It holds for this process and the Python processes
    that it starts. Calling it again does nothing.
    """
    if PackageFinder in sys.meta_path:
        return
    for name in PACKAGES:
        if name in sys.modules and not _is_ours(sys.modules[name]):
            raise ImportError(
                f"another {name} is already imported: call jumar.install() before `import {name}` "
                "(in a notebook, restart the kernel first), or start the program with `jumar run`"
            )
    sys.meta_path.insert(0, PackageFinder)
    os.environ["PYTHONPATH"] = prepend(SITE, os.environ.get("PYTHONPATH"))
    if sys.modules.get("torch") is None:
        sys.meta_path.insert(0, TorchFinder)
    else:
        _add_npu_device()
