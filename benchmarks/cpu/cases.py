"""What is known of a kernel that is timed: its sizes, its inputs, and how close a result must be."""

from collections.abc import Callable, Mapping, Sequence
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

    def integers(self, low: int, high: int, *shape: int) -> np.ndarray:
        return self.rng.integers(low, high, shape)

    def anything(self, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
        """Normal floats, or integers from all over their type."""
        if dtype.kind not in "iu":
            return self.normal(*shape, dtype=dtype)
        return self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


class Case(NamedTuple):
    """A kernel that is written again for each peer."""

    sizes: Sizes
    inputs: Callable[..., Sequence[Any]]  # of a Draw and the sizes; in the kernel's order, and its outputs follow
    tolerance: float = 1e-5  # of an element's error, relative to its own size plus the result's mean size
    output: Any = np.float32


class Loops(NamedTuple):
    """A kernel that the compilers among the peers get as the same loops, with threads where it says `# threads`."""

    file: str  # under KERNELS, without the suffix
    sizes: Sizes
    fixed: Mapping[str, float] = {}  # scalars, and sizes that are never scaled
    inputs: Callable[..., Mapping[str, Any]] = lambda d, **_: {}  # of a Draw and the sizes; others hold anything
    reset: Sequence[str] = ()  # buffers that are restored before each call
    tolerance: float | None = None  # of the error's norm, relative to the result's; by default 1e-4, or 0 for integers
    threads: bool = True


BF16 = ml_dtypes.bfloat16


def scaled(sizes: Sizes, scale: str) -> Sizes:
    """`scale` is a factor for every size, or `odd`."""
    return {name: size | 1 if scale == "odd" else max(round(size * float(scale)), 1) for name, size in sizes.items()}
