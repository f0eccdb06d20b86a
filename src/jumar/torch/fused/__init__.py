"""torch_npu's fused operators, as `torch.ops.npu.*`. Importing this package defines them."""

from jumar.torch.fused import caches, codes, experts, groups, inference, layers, quantisation, training  # noqa: F401
from jumar.torch.fused.library import exported

__all__ = ["exported"]
