"""What a call from Python costs beyond the kernel: three arrays of one element, beside Numba and a library's add."""

# ruff: noqa: F821
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from timeit import Timer

import numpy as np

import lanewise
from benchmarks.cpu.report import table_head, table_line
from lanewise.bench.timing import median_seconds

CALLS = 500


def add(x: "f32[N]", y: "f32[N]", out: "f32[N]"):
    for i in range(N):
        out[i] = x[i] + y[i]


def add_plain(x, y, out):
    for i in range(len(x)):
        out[i] = x[i] + y[i]


def overhead(rounds: int, duration: float) -> None:
    def nanoseconds(call: Callable[[], object]) -> str:
        out[0] = 0
        call()
        assert out[0] == 2
        run = partial(Timer(call).timeit, CALLS)
        return f"{min(median_seconds(run, duration) for _ in range(rounds)) / CALLS * 1e9:.0f}"

    decorated = lanewise.kernel(cache=False)(add)
    specialized = lanewise.jit(cache=False)(add_plain)
    numba = import_module("numba").njit(nogil=True)(add_plain) if find_spec("numba") else None
    print(table_head(["Python (ns)", "load()", "@kernel", "@jit", "Numba", "Own add"]))
    for library in (np, *([import_module("torch")] if find_spec("torch") else [])):
        x, y, out = (library.ones(1, dtype=library.float32) for _ in range(3))
        peer = numba if library is np else None  # Numba takes no tensor
        kernels = decorated.result.load(), decorated, specialized, peer
        cells = [nanoseconds(partial(kernel, x, y, out)) if kernel else "" for kernel in kernels]
        print(table_line([library.__name__, *cells, nanoseconds(partial(library.add, x, y, out=out))]), flush=True)
