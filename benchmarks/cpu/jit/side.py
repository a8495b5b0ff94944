"""One contestant's process. It imports its compiler only under the clock."""

import os
import time
import warnings
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cpu.jit import functions
from benchmarks.cpu.jit.inputs import INPUTS
from lanewise.bench.timing import median_seconds

# One thread's own time is the same on a busy machine. A team's is not, as its threads wait for each other.
CLOCK = time.thread_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter


class FirstCall(NamedTuple):
    result: Any
    importing: float  # seconds, up to having the decorator
    calling: float


def lanewise_decorator() -> Callable[..., Any]:
    from lanewise import jit

    return jit


def numba_decorator(is_fast: bool = True) -> Callable[..., Any]:
    import numba

    warnings.simplefilter("ignore", numba.NumbaPerformanceWarning)  # of functions with nothing to share
    functions.prange = numba.prange
    for name, helper in list(vars(functions).items()):
        if name.startswith("_") and isinstance(helper, FunctionType):
            setattr(functions, name, numba.njit(fastmath=is_fast)(helper))
    return numba.njit(parallel=is_fast, fastmath=is_fast)


def reference_decorator() -> Callable[..., Any]:
    return numba_decorator(is_fast=False)


def arguments_of(name: str) -> tuple[Any, ...]:
    return INPUTS[name](np.random.default_rng(0))


def serve(pipe: Connection, name: str, get_decorator: Callable[[], Callable[..., Any]]) -> None:
    """Answers its first question with the first call, and each duration after that with a time."""
    arguments = arguments_of(name)
    pipe.recv()
    with TemporaryDirectory() as os.environ["LANEWISE_DATA_DIR"]:
        start = CLOCK()
        decorate = get_decorator()
        imported = CLOCK()
        run = partial(decorate(getattr(functions, name)), *arguments)
        first = FirstCall(run(), imported - start, CLOCK() - imported)
    pipe.send(first)
    while True:
        pipe.send(median_seconds(run, pipe.recv(), clock=CLOCK))
