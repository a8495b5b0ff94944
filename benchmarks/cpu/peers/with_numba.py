"""Numba, with prange and fastmath. Constants are f32, as a bare literal would widen the arithmetic. It has no bf16."""

import hashlib
import math
import sys
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location

from numba import njit, prange
from numpy import float32 as f32

from benchmarks.cpu.cases import CACHE
from benchmarks.cpu.problem import Prepared, Problem
from benchmarks.cpu.sets import source_of
from benchmarks.cpu.translate import python_loops
from benchmarks.cpu.translate.plain import PlainLoops

kernel = njit(parallel=True, fastmath=True, error_model="numpy", cache=True)


def prepare(problem: Problem) -> Prepared | None:
    if problem.is_plain:
        return _same_loops(problem)
    if problem.name not in globals():
        return None
    outputs = problem.new_outputs()
    return problem.in_place(partial(globals()[problem.name], *problem.inputs, *outputs), outputs)


def _same_loops(problem: Problem) -> Prepared | None:
    loops = PlainLoops(source_of(problem.name), problem.sizes)
    if loops.has_bf16:
        return None
    text = python_loops.translated(loops)
    # Numba caches only what it finds in a file, and in a module that it can look up.
    path = CACHE / "numba" / f"loops_{hashlib.sha256(text.encode()).hexdigest()}.py"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    spec = spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = module_from_spec(spec)
    spec.loader.exec_module(module)
    outputs = problem.new_outputs()
    return problem.in_place(partial(module.kernel, *problem.with_outputs(outputs), *problem.sizes.values()), outputs)


@kernel
def saxpy(a, x, y, out):
    for i in prange(len(x)):
        out[i] = a * x[i] + y[i]


@njit(fastmath=True, inline="always")
def cdf(v):
    return f32(0.5) + f32(0.5) * math.erf(v * f32(0.7071067811865476))


@kernel
def bias_gelu(x, bias, out):
    for r in prange(len(x)):
        for c in range(len(bias)):
            v = x[r, c] + bias[c]
            out[r, c] = v * cdf(v)


@kernel
def polar(r, t, x, y):
    for i in prange(len(r)):
        x[i], y[i] = r[i] * math.cos(t[i]), r[i] * math.sin(t[i])


@kernel
def black_scholes(spot, strike, years, call):
    for i in prange(len(spot)):
        spread = f32(0.3) * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + f32(0.065) * years[i]) / spread
        call[i] = spot[i] * cdf(d) - strike[i] * math.exp(f32(-0.02) * years[i]) * cdf(d - spread)


@kernel
def dot(x, y, out):
    total = f32(0)
    for i in prange(len(x)):
        total += x[i] * y[i]
    out[0] = total


@kernel
def column_sum(x, out):
    for block in prange((len(out) + 255) // 256):
        totals = out[256 * block : 256 * block + 256]
        totals[:] = 0
        for r in range(len(x)):
            row = x[r, 256 * block : 256 * block + 256]
            for c in range(len(totals)):
                totals[c] += row[c]


@kernel
def argmax(x, out):
    for r in prange(len(x)):
        best, at = f32(-3e38), 0
        for c in range(x.shape[1]):
            if x[r, c] > best:
                best, at = x[r, c], c
        out[r] = at


@njit(fastmath=True, error_model="numpy", inline="always")
def softmax_row(row, out):
    top, total = row[0], f32(0)
    for c in range(len(row)):
        top = max(top, row[c])
    for c in range(len(row)):
        out[c] = math.exp(row[c] - top)
        total += out[c]
    for c in range(len(row)):
        out[c] /= total


@kernel
def softmax(x, out):
    for r in prange(len(x)):
        softmax_row(x[r], out[r])


@kernel
def transposed(x, out):
    for c in prange(len(out)):
        for r in range(len(x)):
            out[c, r] = x[r, c]


@kernel
def jacobi(x, out):
    for r in prange(len(out)):
        for c in range(out.shape[1]):
            out[r, c] = f32(0.2) * (x[r + 1, c + 1] + x[r + 1, c] + x[r + 1, c + 2] + x[r, c + 1] + x[r + 2, c + 1])


@kernel
def matmul(a, b, out):
    for i in prange(len(a)):
        out[i] = 0
        for k in range(len(b)):
            factor = a[i, k]
            for j in range(b.shape[1]):
                out[i, j] += factor * b[k, j]
