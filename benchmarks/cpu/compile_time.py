"""Uncached compiles in a warm process, beside gcc, and how they grow with a kernel's length."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median

import lanewise
from benchmarks.cpu.peers import with_gcc
from benchmarks.cpu.report import table_head, table_line
from benchmarks.cpu.sets import CASES, options_of, source_of

# A kernel's head, and the step that makes it longer.
GROWING = {
    "arithmetic": ("    for i in range(N):\n        v = x[i]\n", "        v = v * x[i] + {k}.5\n        out[i] = v\n"),
    "math calls": ("    for i in range(N):\n        v = x[i]\n", "        v = exp(-v) + {k}.5\n        out[i] = v\n"),
    "accesses": ("    for i in range(N - 999):\n", "        out[i] += x[i + {k}]\n"),
    "loops": ("", "    for i in range(N):\n        out[i] = out[i] * {k}.5 + x[i]\n"),
}


def _milliseconds(actions: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The median of each. They take turns, so that a change in the machine's speed meets them all."""

    def once(action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        return (time.perf_counter() - start) * 1e3

    _, *turns = ([once(action) for action in actions] for _ in range(1 + rounds))
    return list(map(median, zip(*turns, strict=True)))


def _lanewise(source: str, options: Mapping[str, object] | None = None) -> Callable[[], object]:
    return partial(lanewise.compile, source, options=options, cache=False)


def against_gcc(kernels: Sequence[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        gcc = partial(with_gcc.build, source=with_gcc.SOURCE, library=Path(folder, "k"))
        pairs = [
            (_lanewise(source_of(name)), partial(gcc, with_gcc.command(name, CASES[name].sizes))) for name in kernels
        ]
        times = _milliseconds(list(chain(*pairs)), rounds)
    print(table_head(["Compile (ms)", "Lanewise", "gcc", "Ratio"]))
    ours, theirs = times[::2], times[1::2]
    for row in zip(kernels, ours, theirs, strict=True):
        _print(*row)
    _print("Median", median(ours), median(theirs))


def alone(kernels: Sequence[str], rounds: int) -> None:
    compiles = [_lanewise(source_of(name), options_of(name)) for name in kernels]
    times = dict(zip(kernels, _milliseconds(compiles, rounds), strict=True))
    print(table_head(["Compile (ms)", "Lanewise"]))
    for name, taken in (*times.items(), ("Median", median(times.values()))):
        print(table_line([name, f"{taken:.1f}"]))
    slowest = max(times, key=times.__getitem__)
    print(f"\nThe slowest is {slowest}, at {times[slowest]:.0f} ms.")


def growth(rounds: int) -> None:
    print(table_head(["Growth (ms)", "100 steps", "10 steps", "Ratio"]))
    for name, (head, step) in GROWING.items():
        head = "def grown(x: f32[N], out: f32[N]):\n" + head
        sources = (head + "".join(step.format(k=k) for k in range(steps)) for steps in (100, 10))
        _print(name, *_milliseconds(list(map(_lanewise, sources)), rounds))


def _print(name: str, first: float, second: float) -> None:
    print(table_line([name, f"{first:.1f}", f"{second:.1f}", f"{first / second:.2f}"]), flush=True)
