"""The kernels that are timed: their sizes, their inputs, and how close a result must be."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
KERNELS = ROOT / "benchmarks" / "kernels"
CACHE = ROOT / "build" / "benchmarks"

Sizes = dict[str, int]


class Draw:
    """Seeded inputs."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def normal(self, *shape: int, dtype: Any = np.float32) -> np.ndarray:
        return self.rng.standard_normal(shape, np.float32).astype(dtype, copy=False)

    def uniform(self, low: float, high: float, *shape: int, dtype: Any = np.float32) -> np.ndarray:
        return self.rng.uniform(low, high, shape).astype(dtype)


class Case(NamedTuple):
    sizes: Sizes
    inputs: Callable[..., Sequence[Any]]  # of a Draw and the sizes; in the kernel's order, and its outputs follow
    tolerance: float = 1e-5  # of an element's error, relative to its own size plus the result's mean size
    output: Any = np.float32


BF16 = ml_dtypes.bfloat16

SPEED_SET = {
    "saxpy": Case({"N": 16_000_000}, lambda d, N: (np.float32(1.5), d.normal(N), d.normal(N))),
    "bias_gelu": Case({"R": 512, "C": 3072}, lambda d, R, C: (d.normal(R, C), d.normal(C))),
    "polar": Case({"N": 1_000_000}, lambda d, N: (d.uniform(0, 10, N), d.uniform(-10, 10, N))),
    "black_scholes": Case(
        {"N": 1_000_000}, lambda d, N: (d.uniform(5, 30, N), d.uniform(1, 100, N), d.uniform(0.25, 10, N)), 1e-4
    ),
    "dot": Case({"N": 1_000_000}, lambda d, N: (d.uniform(0, 1, N), d.uniform(0, 1, N)), 1e-3),
    "column_sum": Case({"R": 2000, "C": 1000}, lambda d, R, C: (d.normal(R, C),), 1e-4),
    "argmax": Case({"R": 256, "C": 8000}, lambda d, R, C: (d.normal(R, C),), 0, np.int64),
    "softmax": Case({"R": 1024, "C": 1000}, lambda d, R, C: (d.normal(R, C),)),
    "rms_norm": Case(
        {"R": 512, "C": 4096}, lambda d, R, C: (d.normal(R, C, dtype=BF16), d.normal(C, dtype=BF16)), 2**-7, BF16
    ),
    "transposed": Case({"R": 1500, "C": 1100}, lambda d, R, C: (d.normal(R, C),), 0),
    "jacobi": Case({"R": 1000, "C": 1000}, lambda d, R, C: (d.normal(R + 2, C + 2),)),
    "matmul": Case({"M": 1000, "K": 1000, "N": 1000}, lambda d, M, K, N: (d.normal(M, K), d.normal(K, N)), 1e-4),
}

EXTRA_SET = {
    "layer_norm": Case({"R": 1024, "C": 1024}, lambda d, R, C: (d.normal(R, C), d.normal(C), d.normal(C))),
    "rope": Case(
        {"T": 512, "H": 16, "D": 64},
        lambda d, T, H, D: (d.normal(T, H, 2 * D), d.uniform(-1, 1, T, D), d.uniform(-1, 1, T, D)),
    ),
    "int8_dot": Case(
        {"R": 4096, "K": 1024},
        lambda d, R, K: (d.uniform(-128, 128, R, K, dtype=np.int8), d.uniform(-128, 128, K, dtype=np.int8)),
        tolerance=0,
        output=np.int32,
    ),
    "blur": Case(
        {"R": 1080, "C": 1920}, lambda d, R, C: (d.uniform(0, 256, R + 2, C + 2, dtype=np.uint8),), 0, np.uint8
    ),
    "nbody": Case({"N": 2000}, lambda d, N: (d.normal(3, N), d.uniform(0.5, 2, N)), 1e-4),
    "attention_row": Case(
        {"H": 16, "T": 1024, "D": 64}, lambda d, H, T, D: (d.normal(H, D), d.normal(H, T, D), d.normal(H, T, D)), 1e-4
    ),
}

MATMUL_SET = {
    "matmul": SPEED_SET["matmul"],
    "matmul_f64": Case(
        SPEED_SET["matmul"].sizes,
        lambda d, M, K, N: (d.normal(M, K, dtype=np.float64), d.normal(K, N, dtype=np.float64)),
        tolerance=1e-12,
        output=np.float64,
    ),
}

SETS = {"speed": SPEED_SET, "extra": EXTRA_SET, "matmul": MATMUL_SET}
CASES = SPEED_SET | EXTRA_SET | MATMUL_SET


def source_of(name: str) -> str:
    return (KERNELS / f"{name}.lw").read_text(encoding="utf-8")


def scaled(sizes: Sizes, scale: str) -> Sizes:
    """`scale` is a factor for every size, or `odd`."""
    return {name: size | 1 if scale == "odd" else max(round(size * float(scale)), 1) for name, size in sizes.items()}
