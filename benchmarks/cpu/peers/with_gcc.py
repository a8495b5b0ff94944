"""gcc with fast math, OpenMP and libmvec. The kernels in kernels.c have fixed sizes."""

import ctypes
import hashlib
import platform
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cpu.cases import CACHE, Sizes
from benchmarks.cpu.problem import Missing, Prepared, Problem
from benchmarks.cpu.sets import source_of
from benchmarks.cpu.translate import cpp_loops
from benchmarks.cpu.translate.plain import PlainLoops

SOURCE = Path(__file__).with_name("kernels.c").read_text(encoding="utf-8")
_LOOP_FLAGS = ("-O3", "-march=native", "-ffast-math", "-fopenmp", "-xc++")
_WIDEST = ("-mprefer-vector-width=512",) if platform.machine() == "x86_64" else ()


def prepare(problem: Problem) -> Prepared | None:
    if problem.is_plain:
        return same_loops(problem, ["g++"], "-lgomp")
    if f"KERNEL_{problem.name}\n" not in SOURCE:
        return None
    outputs = problem.new_outputs()
    kernel = cached_library(command(problem.name, problem.sizes), SOURCE).kernel
    return problem.in_place(partial(kernel, *c_arguments([*problem.inputs, *outputs])), outputs)


def same_loops(problem: Problem, compiler: Sequence[str], openmp: str) -> Prepared | None:
    """The kernel's own loops as C++, with sizes known only at the call. `openmp` links the runtime."""
    loops = PlainLoops(source_of(problem.name), problem.sizes)
    if loops.has_bf16:
        return None
    kernel = cached_library(
        [*compiler, *_WIDEST, *_LOOP_FLAGS], cpp_loops.translated(loops), [compiler[0], openmp]
    ).kernel
    outputs = problem.new_outputs()
    arguments = c_arguments([*problem.with_outputs(outputs), *map(np.int64, problem.sizes.values())])
    return problem.in_place(partial(kernel, *arguments), outputs)


def command(name: str, sizes: Sizes, threads: bool = True) -> list[str]:
    # As builtins, sinf and cosf merge into a sincosf, which gcc cannot vectorize.
    flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp" if threads else "-fopenmp-simd", "-fno-builtin-cosf"]
    return ["gcc", *flags, f"-DKERNEL_{name}", *(f"-D{size}={value}L" for size, value in sizes.items()), "-xc"]


def build(compiler: Sequence[str], source: str, library: Path, linker: Sequence[str] = ()) -> None:
    """A `linker` of its own does not see -ffast-math, and so leaves the process its subnormals."""
    if not shutil.which(compiler[0]):
        raise Missing(compiler[0])
    if not linker:
        subprocess.run([*compiler, "-", "-shared", "-fPIC", "-lm", "-o", library], input=source.encode(), check=True)
        return
    compiled = library.with_suffix(".o")
    subprocess.run([*compiler, "-", "-c", "-fPIC", "-o", compiled], input=source.encode(), check=True)
    subprocess.run([linker[0], "-shared", compiled, *linker[1:], "-lm", "-o", library], check=True)
    compiled.unlink()


def cached_library(compiler: Sequence[str], source: str, linker: Sequence[str] = ()) -> ctypes.CDLL:
    library = CACHE / "gcc" / f"{hashlib.sha256(repr((compiler, source)).encode()).hexdigest()}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        build(compiler, source, library, linker)
    return ctypes.CDLL(str(library))


def c_arguments(values: Sequence[Any]) -> list[Any]:
    return [x.ctypes.data_as(ctypes.c_void_p) if x.ndim else np.ctypeslib.as_ctypes_type(x.dtype)(x) for x in values]
