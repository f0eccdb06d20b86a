"""`torch.autocast("npu")`: which ops run in 16 bits, and which in 32. The lists are torch_npu's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from jumar.torch.calls import map_items, tensors_in
from jumar.torch.schemas import overload_named

_KEY = "AutocastPrivateUse1"
_OTHER_OPS = torch.library.Library("_", "IMPL")

_NARROW = """
    _convolution _convolution.deprecated conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d.input
    conv_transpose3d.input convolution prelu addmm addmv addr matmul einsum mm mv linear addbmm baddbmm bmm
    chain_matmul linalg_multi_dot lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell scaled_dot_product_attention
"""
_WIDE = """
    acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan pow.Tensor_Scalar
    pow.Tensor_Tensor pow.Scalar softplus layer_norm native_layer_norm group_norm frobenius_norm.dim
    nuclear_norm nuclear_norm.dim cosine_similarity poisson_nll_loss cosine_embedding_loss nll_loss nll_loss2d
    hinge_embedding_loss kl_div l1_loss smooth_l1_loss huber_loss mse_loss margin_ranking_loss
    multilabel_margin_loss soft_margin_loss triplet_margin_loss multi_margin_loss
    binary_cross_entropy_with_logits dist pdist cdist renorm logsumexp norm.Scalar norm.ScalarOpt_dim
"""
_WIDE_UNLESS_TOLD = """
    prod prod.dim_int softmax.int log_softmax.int cumprod cumsum linalg_vector_norm linalg_matrix_norm
    linalg_matrix_norm.str_ord sum sum.dim_IntList
"""
_WIDEST = "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put tensordot scatter_add"

# From the tensors that may be cast, and the call's `dtype` argument: the type to cast them to.
Policy = Callable[[list[torch.Tensor], object], torch.dtype | None]


def _narrow(tensors: list[torch.Tensor], told: object) -> torch.dtype:
    return torch.get_autocast_dtype("npu")


def _wide(tensors: list[torch.Tensor], told: object) -> torch.dtype | None:
    return None if told else torch.float32


def _widest(tensors: list[torch.Tensor], told: object) -> torch.dtype:
    return torch.float32 if any(each.dtype == torch.float32 for each in tensors) else _narrow(tensors, told)


def _may_be_cast(value: object) -> bool:
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point() and value.dtype != torch.float64
    return is_float and value.device.type == "npu"  # type: ignore[attr-defined]


def _run(name: str, policy: Policy, *args: Any, **kwargs: Any) -> Any:
    given = [*args, *kwargs.values()]
    told = any(isinstance(value, torch.dtype) for value in given)
    dtype = policy(list(filter(_may_be_cast, tensors_in(given))), told)

    def cast(value: Any) -> Any:
        return value.to(dtype) if dtype and _may_be_cast(value) else value

    key = torch._C.DispatchKey.AutocastPrivateUse1  # type: ignore[attr-defined]
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key)):
        return overload_named(name)(
            *map_items(cast, args), **{k: map_items(cast, v) for k, v in kwargs.items()}
        )


def _refuse_cross_entropy(*args: object, **kwargs: object) -> NoReturn:
    raise RuntimeError(
        "binary_cross_entropy and BCELoss are unsafe to autocast. Drop the sigmoid before it, and use "
        "binary_cross_entropy_with_logits or BCEWithLogitsLoss."
    )


def register(library: torch.library.Library) -> None:
    _OTHER_OPS.fallback(torch.library.fallthrough_kernel, _KEY)
    policies: dict[str, Policy] = {_NARROW: _narrow, _WIDE + _WIDE_UNLESS_TOLD: _wide, _WIDEST: _widest}
    for names, policy in policies.items():
        for name in names.split():
            library.impl(name, functools.partial(_run, name, policy), _KEY)
    library.impl("binary_cross_entropy", _refuse_cross_entropy, _KEY)


class autocast(torch.autocast):
    def __init__(
        self, enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("npu", dtype, enabled, cache_enabled)


amp = SimpleNamespace(
    autocast=autocast,
    GradScaler=functools.partial(torch.amp.GradScaler, "npu"),
    custom_fwd=functools.partial(torch.amp.custom_fwd, device_type="npu"),
    custom_bwd=functools.partial(torch.amp.custom_bwd, device_type="npu"),
)
