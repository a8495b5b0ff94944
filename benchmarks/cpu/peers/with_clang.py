"""The newest clang on the path, with fast math, LLVM's OpenMP and libmvec, on the kernel's own loops."""

import ctypes.util
import shutil

from benchmarks.cpu.peers.with_gcc import same_loops
from benchmarks.cpu.problem import Missing, Prepared, Problem

_NAMES = [*(f"clang++-{version}" for version in range(40, 15, -1)), "clang++"]


def prepare(problem: Problem) -> Prepared | None:
    if not problem.is_plain:
        return None
    if not (compiler := next(filter(shutil.which, _NAMES), None)):
        raise Missing("clang++")
    if not (openmp := ctypes.util.find_library("omp")):
        raise Missing("libomp")
    return same_loops(problem, [compiler, "-std=c++17", "-fveclib=libmvec"], f"-l:{openmp}")
