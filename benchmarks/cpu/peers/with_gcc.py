"""gcc with fast math, OpenMP, libmvec and fixed sizes."""

import ctypes
import hashlib
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.cpu.cases import CACHE, Sizes
from benchmarks.cpu.problem import Prepared, Problem

SOURCE = Path(__file__).with_name("kernels.c").read_text(encoding="utf-8")


def prepare(problem: Problem) -> Prepared | None:
    if f"KERNEL_{problem.name}\n" not in SOURCE:
        return None
    outputs = problem.new_outputs()
    kernel = cached_library(command(problem.name, problem.sizes), SOURCE).kernel
    return problem.in_place(partial(kernel, *c_arguments([*problem.inputs, *outputs])), outputs)


def command(name: str, sizes: Sizes, threads: bool = True) -> list[str]:
    # As builtins, sinf and cosf merge into a sincosf, which gcc cannot vectorize.
    flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp" if threads else "-fopenmp-simd", "-fno-builtin-cosf"]
    return ["gcc", *flags, f"-DKERNEL_{name}", *(f"-D{size}={value}L" for size, value in sizes.items()), "-xc"]


def build(compiler: Sequence[str], source: str, library: Path) -> None:
    subprocess.run([*compiler, "-", "-shared", "-fPIC", "-lm", "-o", library], input=source.encode(), check=True)


def cached_library(compiler: Sequence[str], source: str) -> ctypes.CDLL:
    library = CACHE / "gcc" / f"{hashlib.sha256(repr((compiler, source)).encode()).hexdigest()}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        build(compiler, source, library)
    return ctypes.CDLL(str(library))


def c_arguments(values: Sequence[Any]) -> list[Any]:
    return [x.ctypes.data_as(ctypes.c_void_p) if x.ndim else ctypes.c_float(x) for x in values]
