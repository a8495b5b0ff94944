"""NumPy, and SciPy where that has the call. In f64, the functions for the twelve are also their reference."""

import math
from functools import partial

import numpy as np

from benchmarks.cpu.problem import Prepared, Problem, as_outputs


def prepare(problem: Problem) -> Prepared | None:
    if problem.name not in globals():
        return None
    run = partial(globals()[problem.name], *problem.inputs)
    return Prepared(run, lambda: as_outputs(run()))


def erf(v):
    if v.dtype == np.float64:  # the reference must do without SciPy
        return np.vectorize(math.erf)(v)
    from scipy import special

    return special.erf(v)


def saxpy(a, x, y):
    out = a * x
    out += y
    return out


def bias_gelu(x, bias):
    v = x + bias
    return 0.5 * v * (1 + erf(v * 0.7071067811865476))


def polar(r, t):
    return r * np.cos(t), r * np.sin(t)


def black_scholes(spot, strike, years):
    def cdf(v):
        return 0.5 + 0.5 * erf(v * 0.7071067811865476)

    spread = 0.3 * np.sqrt(years)
    d = (np.log(spot / strike) + 0.065 * years) / spread
    return spot * cdf(d) - strike * np.exp(-0.02 * years) * cdf(d - spread)


def dot(x, y):
    return np.dot(x, y).reshape(1)


def column_sum(x):
    return x.sum(axis=0)


def argmax(x):
    return x.argmax(axis=1)


def softmax(x):
    out = x - x.max(axis=1, keepdims=True)
    np.exp(out, out=out)
    out *= 1 / out.sum(axis=1, keepdims=True)
    return out


def rms_norm(x, weight):
    wide = x.astype(np.promote_types(x.dtype, np.float32))
    wide *= 1 / np.sqrt(np.vecdot(wide, wide)[:, None] / x.shape[1] + 1e-6)
    wide *= weight.astype(wide.dtype)
    return wide.astype(x.dtype)


def transposed(x):
    return np.ascontiguousarray(x.T)


def jacobi(x):
    return 0.2 * (x[1:-1, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[:-2, 1:-1] + x[2:, 1:-1])


matmul = matmul_f64 = one_column = four_rows = small_batch = np.matmul


def transposed_one_column(a, b):
    return a.T @ b


def gram_lower(a):
    from scipy.linalg import blas

    return blas.dsyrk(1.0, a.T, trans=1).T


def eliminate(matrix):
    from scipy.linalg import lapack

    return lapack.dgetrf(matrix)[0]  # the diagonal dominates, so no rows are swapped


def prefix_sum(x):
    return np.cumsum(x, dtype=x.dtype)


def find_first(x):
    return np.argmax(x > 50)


def fir(x, taps):
    return np.correlate(x, taps)


def smooth_rows(x):
    from scipy import signal

    return signal.lfilter(np.float32([0.1]), np.float32([1, -0.9]), x)


def hamming(codes, query):
    return np.bitwise_count(codes ^ query).sum(axis=1)


def normal_equations(a, x):
    return (a @ x) @ a
