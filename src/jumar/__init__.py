"""Run Ascend NPU kernels and host programs on any CPU, and find their races.

PYTEST_DONT_REWRITE: `jumar run` imports this package before pytest starts, which pytest would warn about.
"""

from __future__ import annotations

import importlib

# Every process under `jumar env` imports this module at start-up, so it loads nothing until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from jumar.base.options import override as options
    from jumar.compat.hook import install as install
    from jumar.device.arrays import empty as empty
    from jumar.findings import capture as capture_findings
    from jumar.runtime.tracing import capture as capture_estimates
    from jumar.runtime.tuning import tune as tune

__all__ = ["capture_estimates", "capture_findings", "empty", "install", "options", "tune"]
__version__ = "0.1.0"

_HOMES = {
    "capture_estimates": ("jumar.runtime.tracing", "capture"),
    "capture_findings": ("jumar.findings", "capture"),
    "empty": ("jumar.device.arrays", "empty"),
    "install": ("jumar.compat.hook", "install"),
    "options": ("jumar.base.options", "override"),
    "tune": ("jumar.runtime.tuning", "tune"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'jumar' has no attribute {name!r}")
    module, attribute = _HOMES[name]
    return getattr(importlib.import_module(module), attribute)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
