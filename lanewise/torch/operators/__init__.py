"""The lowerings of PyTorch's operators, and the decompositions that bring a graph down to them."""

from collections.abc import Callable
from functools import cache
from typing import Any

from torch._decomp import core_aten_decompositions, get_decompositions

from lanewise.torch.operators import attention, placement, pointwise, products, reductions, views, windows
from lanewise.torch.operators.rewrites import REWRITES
from lanewise.torch.operators.table import LOWERINGS, aten

__all__ = [
    "LOWERINGS",
    "attention",
    "decompositions",
    "placement",
    "pointwise",
    "products",
    "reductions",
    "views",
    "windows",
]

# Core ATen keeps these whole. They are simplest as the operators that they are made of.
_ALSO_DECOMPOSED = [
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten.native_batch_norm_backward,
    aten.native_group_norm_backward,
    aten.native_layer_norm_backward,
    aten.elu,
    aten.linalg_vector_norm,
    aten.reflection_pad1d,
    aten.reflection_pad2d,
    aten.replication_pad1d,
    aten.replication_pad2d,
    aten.upsample_nearest1d,
    aten.upsample_nearest2d,
    aten.upsample_nearest3d,
    aten.upsample_bilinear2d,
    aten.upsample_bicubic2d,
]


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(core_aten_decompositions()) | get_decompositions(_ALSO_DECOMPOSED)
    return {operator: rule for operator, rule in table.items() if operator not in LOWERINGS} | REWRITES
