"""Times each edit on one thread, and prints the table of docs/gate-edits.md.

python -m benchmarks.gate [TARGET]
"""

import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

import lanewise
from benchmarks.gate.edits import EDITS, SIZES, Edit
from benchmarks.gate.verdicts import verdict
from lanewise import ir
from lanewise.bench.timing import aligned_copy, median_seconds
from lanewise.interpreter import dtype_of
from lanewise.runtime.extents import evaluate

ROUNDS, SECONDS = 9, 0.02
SLOW, HARMLESS = 2.0, 1.1


def call_of(source: str, target: str) -> Callable[[], None]:
    """Floats lie between 0.5 and 1.5, and integers are indices that are not 0."""
    result, random, arguments = lanewise.compile(source, target=target), np.random.default_rng(0), []
    for each in (each for each in result.signature if each.kind != "size"):
        dtype, shape = dtype_of(ir.TYPES[each.dtype]), [evaluate(extent, SIZES) for extent in each.shape]
        is_float = dtype.kind == "f"
        drawn = random.uniform(0.5, 1.5, shape) if is_float else random.integers(1, SIZES["N"], shape)
        arguments.append(aligned_copy(drawn.astype(dtype)) if shape else dtype.type(0.75 if is_float else 7))
    return partial(result.load(), *arguments)


def slowdown(edit: Edit, target: str) -> float:
    calls = [call_of(source, target) for source in edit.sources]
    rounds = ([median_seconds(call, SECONDS, clock=time.thread_time) for call in calls] for _ in range(ROUNDS))
    return median(after / before for before, after in rounds)


def main(target: str = "cpu:x86-64-v3") -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore", lanewise.CompileWarning)
    rows = sorted(((slowdown(edit, target), verdict(edit, target), edit) for edit in EDITS), key=lambda row: -row[0])
    print("| Kernel | Edit | Times as long | Estimated | Gate |\n|---|---|---|---|---|")
    for timed, found, edit in rows:
        shown = ", ".join(f"`{code}`" for code in found.codes) or "passes"
        print(f"| {edit.kernel} | {edit.name} | {timed:.2f} | {found.growth:.2f} | {shown} |")
    slow = [bool(found.codes) for timed, found, _ in rows if timed >= SLOW]
    harmless = [not found.codes for timed, found, _ in rows if timed <= HARMLESS]
    print(f"\n{sum(slow)} of {len(slow)} edits at {SLOW:g} or more fail,", end=" ")
    print(f"and {sum(harmless)} of {len(harmless)} at {HARMLESS:g} or less pass.")


if __name__ == "__main__":
    main(*sys.argv[1:])
