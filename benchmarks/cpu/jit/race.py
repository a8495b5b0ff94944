"""Times each function under both decorators. Each has a fresh process, so its first call finds nothing warm."""

from collections.abc import Sequence
from compileall import compile_dir
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cpu.contestant import Contestant
from benchmarks.cpu.jit import side
from benchmarks.cpu.problem import Missing
from benchmarks.cpu.report import table_head, table_line


class _Side(Contestant):
    serve = staticmethod(side.serve)


class Times(NamedTuple):
    """In seconds."""

    call: float
    first_call: float
    with_import: float


def against_numba(names: Sequence[str], rounds: int, duration: float) -> None:
    if missing := next((package for package in ("numba", "scipy") if not find_spec(package)), None):
        raise Missing(missing)
    for package in ("lanewise", "lanewise_cpu"):  # as pip has done for Numba
        compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    print(table_head(["Function (ms)", "Lanewise", "Numba", "Speed", "First call", "Numba's", "Share", "With import"]))
    ratios = {}
    for name in names:
        ours, theirs = _race(name, rounds, duration)
        speed, share, whole = ratios[name] = theirs.call / ours.call, *np.divide(ours[1:], theirs[1:])
        calls = f"{ours.call * 1e3:.3g}", f"{theirs.call * 1e3:.3g}", f"{speed:.2f}x"
        firsts = f"{ours.first_call * 1e3:.0f}", f"{theirs.first_call * 1e3:.0f}", f"{share:.2f}", f"{whole:.2f}"
        print(table_line([name, *calls, *firsts]), flush=True)
    speeds, shares, wholes = zip(*ratios.values(), strict=True)
    for title, of_speeds, of_shares in (("Geometric mean", geometric_mean, geometric_mean), ("Worst", min, max)):
        firsts = f"{of_shares(shares):.2f}", f"{of_shares(wholes):.2f}"
        print(table_line([title, "", "", f"{of_speeds(speeds):.2f}x", "", "", *firsts]))


def _race(name: str, rounds: int, duration: float) -> list[Times]:
    with ExitStack() as stack:
        sides, firsts = [], []
        for decorator in (side.lanewise_decorator, side.numba_decorator):
            sides.append(stack.enter_context(closing(_Side(name, decorator))))
            firsts.append(sides[-1].ask(None))
        try:
            check(name, firsts[0].result, firsts[1].result)
        except AssertionError:  # fastmath may drop a test for NaN, so Numba without it decides
            with closing(_Side(name, side.reference_decorator)) as reference:
                check(name, firsts[0].result, reference.ask(None).result)
        turns = [[each.time(duration) for each in sides] for _ in range(rounds)]
    best = map(min, zip(*turns, strict=True))
    return [
        Times(call, first.calling, first.importing + first.calling) for call, first in zip(best, firsts, strict=True)
    ]


def check(name: str, ours: Any, theirs: Any) -> None:
    """Integers are equal, and floats agree in half of their digits."""
    for got, wanted in zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]:
        wanted = np.asarray(wanted)
        tolerance = np.finfo(wanted.dtype).eps ** 0.5 if wanted.dtype.kind in "fc" else 0
        np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=name, strict=bool(wanted.ndim))
