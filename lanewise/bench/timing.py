import time
from collections.abc import Callable
from statistics import median

import numpy as np
from numpy.typing import NDArray

CACHE_LINE = 64


def median_seconds(
    run: Callable[[], object],
    duration: float,
    reset: Callable[[], object] | None = None,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """Calls `run` for about `duration` seconds. The first quarter of the calls only warm the caches and the threads.

    `reset` comes before each call, and is not timed.
    """
    samples: list[float] = []
    start = now = clock()
    while now - start < duration or (len(samples) < 4 and now - start < 4 * duration):
        if reset:
            reset()
        before = clock()
        run()
        now = clock()
        samples.append(now - before)
    return median(samples[len(samples) // 4 :])


def aligned_bytes(count: int, alignment: int = CACHE_LINE) -> NDArray[np.uint8]:
    memory = np.empty(count + alignment, np.uint8)
    return memory[-memory.ctypes.data % alignment :][:count]


def aligned_copy(array: NDArray[np.generic]) -> NDArray[np.generic]:
    copy = aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
