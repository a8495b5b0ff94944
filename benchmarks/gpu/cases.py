"""The inputs of the kernels, at sizes that fill a large card, and the kernels' forms in PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from benchmarks.cpu.peers import with_inductor

N, SIDE = 128_000_000, 4096


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def uniform(low: float, high: float, count: int) -> torch.Tensor:
    return torch.empty(count, device="cuda").uniform_(low, high)


def integers(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    low = -128 if dtype.is_signed else 0
    return torch.randint(low, low + 256, shape, device="cuda", dtype=dtype)


INPUTS: dict[str, Callable[[], Sequence[Any]]] = {
    "saxpy": lambda: (1.5, normal(N), normal(N)),
    "bias_gelu": lambda: (normal(65536, 3072), normal(3072)),
    "polar": lambda: (uniform(0, 10, N), uniform(-10, 10, N)),
    "black_scholes": lambda: (uniform(5, 30, N), uniform(1, 100, N), uniform(0.25, 10, N)),
    "dot": lambda: (uniform(0, 1, 2 * N), uniform(0, 1, 2 * N)),
    "column_sum": lambda: (normal(32000, 16000),),
    "argmax": lambda: (normal(65536, 8000),),
    "softmax": lambda: (normal(196608, 1000),),
    "rms_norm": lambda: (normal(98304, 4096, dtype=torch.bfloat16), normal(4096, dtype=torch.bfloat16)),
    "transposed": lambda: (normal(18000, 13200),),
    "jacobi": lambda: (normal(14002, 14002),),
    "matmul": lambda: (normal(4000, 4000), normal(4000, 4000)),
    "matmul_bf16": lambda: normal(2, SIDE, SIDE, dtype=torch.bfloat16).unbind(),
    "matmul_f16": lambda: normal(2, SIDE, SIDE, dtype=torch.float16).unbind(),
    "matmul_deep": lambda: (normal(128, 65536, dtype=torch.bfloat16), normal(65536, 128, dtype=torch.bfloat16)),
    "bf16_linear": lambda: normal(2, SIDE, SIDE, dtype=torch.bfloat16).unbind(),
    "int8_matmul": lambda: integers(torch.int8, 2, SIDE, SIDE).unbind(),
    "softmax_long": lambda: (normal(4, N // 4),),
    "byte_histogram": lambda: (integers(torch.uint8, 4 * N),),
    "prefix_sum": lambda: (integers(torch.int32, N),),
}

_FORMS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("matmul_bf16", "matmul_f16", "matmul_deep"), with_inductor.matmul),
    "bf16_linear": lambda x, w: x @ w.T,
    "int8_matmul": lambda a, b: torch._int_mm(a, b.T),
    "softmax_long": with_inductor.softmax,
    "byte_histogram": lambda x: torch.bincount(x, minlength=256),
    "prefix_sum": lambda x: torch.cumsum(x, 0, dtype=torch.int32),
}
_ONE_CALL = {"saxpy": lambda a, x, y: torch.add(y, x, alpha=a), "dot": torch.dot}


def for_inductor(name: str) -> Callable[..., Any]:
    return _FORMS.get(name) or getattr(with_inductor, name)


def eager(name: str) -> Callable[..., Any]:
    return _ONE_CALL.get(name) or for_inductor(name)


def exact(name: str, inputs: Sequence[Any]) -> Any:
    """The result with every float in f64."""
    return eager(name)(*(x.double() if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs))
