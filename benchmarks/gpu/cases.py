"""The inputs of the twelve kernels, at sizes that fill a large card, and the kernels' forms in PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from benchmarks.cpu.peers import with_inductor

N = 128_000_000


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def uniform(low: float, high: float, count: int) -> torch.Tensor:
    return torch.empty(count, device="cuda").uniform_(low, high)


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
}

_ONE_CALL = {"saxpy": lambda a, x, y: torch.add(y, x, alpha=a), "dot": torch.dot}


def for_inductor(name: str) -> Callable[..., Any]:
    return getattr(with_inductor, name)


def eager(name: str) -> Callable[..., Any]:
    return _ONE_CALL.get(name) or for_inductor(name)
