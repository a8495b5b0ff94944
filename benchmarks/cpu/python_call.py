"""What a call from Python costs beyond the kernel: three arrays of one element, beside a NumPy function on the same."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from timeit import Timer

import numpy as np

import lanewise
from benchmarks.cpu.report import table_head, table_line
from lanewise.bench.timing import median_seconds

ADD = "def add(x: f32[N], y: f32[N], out: f32[N]):\n    for i in range(N):\n        out[i] = x[i] + y[i]\n"
CALLS = 500


def overhead(rounds: int, duration: float) -> None:
    def nanoseconds(call: Callable[[], object]) -> str:
        run = partial(Timer(call).timeit, CALLS)
        return f"{min(median_seconds(run, duration) for _ in range(rounds)) / CALLS * 1e9:.0f}"

    kernel = lanewise.compile(ADD, cache=False).load()
    print(table_head(["Python (ns)", "Lanewise", "Own add"]))
    for library in (np, *([import_module("torch")] if find_spec("torch") else [])):
        x, y, out = (library.ones(1, dtype=library.float32) for _ in range(3))
        ours = nanoseconds(partial(kernel, x, y, out))
        assert out[0] == 2
        print(table_line([library.__name__, ours, nanoseconds(partial(library.add, x, y, out=out))]), flush=True)
