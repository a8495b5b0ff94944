"""A 1,000-element kernel called from C, beside gcc's single-threaded loop."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import lanewise
from benchmarks.cpu.peers import with_gcc
from benchmarks.cpu.problem import Problem
from benchmarks.cpu.report import table_head, table_line
from benchmarks.cpu.sets import source_of
from lanewise.bench.timing import aligned_copy, median_seconds
from lanewise.runtime.library import open_library

KERNELS = ("saxpy", "dot", "polar", "black_scholes")
ELEMENTS, CALLS = 1000, 2000
C_TYPES = {ctypes.c_void_p: "void *", ctypes.c_float: "float", ctypes.c_int64: "long"}


def _repeated(function: Any, arguments: Sequence[Any]) -> Callable[[], object]:
    params = ", ".join(f"{C_TYPES[type(value)]} a{at}" for at, value in enumerate(arguments))
    call = f"kernel({', '.join(f'a{at}' for at in range(len(arguments)))})"
    source = f"void repeat(void (*kernel)({params}), {params}) {{ for (int i = 0; i < {CALLS}; i++) {call}; }}"
    return partial(with_gcc.cached_library(["gcc", "-O2", "-xc"], source).repeat, function, *arguments)


def against_gcc(rounds: int, duration: float) -> None:
    print(table_head(["Call (ns)", "Lanewise", "gcc", "Extra"]))
    for name in KERNELS:
        problem = Problem.make(name, {"N": ELEMENTS})
        outputs = problem.new_outputs()
        arguments = with_gcc.c_arguments([*(aligned_copy(x) if x.ndim else x for x in problem.inputs), *outputs])
        result = lanewise.compile(source_of(name), cache=False)
        runs = (
            _repeated(open_library(result.artifact("library"))[result.symbol], [*arguments, ctypes.c_int64(ELEMENTS)]),
            _repeated(
                with_gcc.cached_library(with_gcc.command(name, problem.sizes, threads=False), with_gcc.SOURCE).kernel,
                arguments,
            ),
        )
        for run in runs:
            problem.check(problem.in_place(run, outputs).results())
        turns = [[median_seconds(run, duration) / CALLS * 1e9 for run in runs] for _ in range(rounds)]
        ours, theirs = map(min, zip(*turns, strict=True))
        print(table_line([name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours - theirs:+.0f}"]), flush=True)
