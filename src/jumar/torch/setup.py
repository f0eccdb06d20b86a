"""Adding the device to torch, or saying why that cannot be done."""

from __future__ import annotations

import functools
import operator

import torch

_TESTED = "torch>=2.10,<2.15"
RELEASE = torch.__version__.partition("+")[0]

# Private parts of torch that the device is built on.
_NEEDS = (
    "_C._acc.create_empty_tensor",
    "_C._construct_storage_from_data_pointer",
    "_C._dispatch_get_registrations_for_dispatch_key",
    "utils.backend_registration._setup_privateuseone_for_python_backend",
)


class UnsupportedTorch(ImportError):
    """This torch cannot be given an `npu` device."""


def _has(path: str) -> bool:
    try:
        operator.attrgetter(path)(torch)
    except AttributeError:
        return False
    return True


def check_torch() -> None:
    """Raise UnsupportedTorch unless a device written in Python can be added to this torch."""
    missing = [path for path in _NEEDS if not _has(path)]
    if missing:
        raise UnsupportedTorch(
            f"Jumar cannot add the npu device to torch {torch.__version__}, which has no torch.{missing[0]}. "
            f"Install a tested release (pip install '{_TESTED}'), "
            "or pass NumPy arrays to kernels."
        )
    backend = torch._C._get_privateuse1_backend_name()
    if backend != "privateuseone":
        raise UnsupportedTorch(
            f"Jumar cannot add the npu device: torch has room for one outside device, and {backend!r} has "
            "taken it. Call jumar.install() before `import torch`, or start the program with `jumar run`."
        )


@functools.cache
def register() -> None:
    """Add the device to torch, once."""
    check_torch()
    from jumar.torch import backend

    backend.register()
