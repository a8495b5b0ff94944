"""NumPy, with SciPy's erf. In f64 these functions are also the reference."""

from functools import partial

import numpy as np
from scipy.special import erf

from benchmarks.cpu.problem import Prepared, Problem, as_outputs


def prepare(problem: Problem) -> Prepared:
    run = partial(globals()[problem.name], *problem.inputs)
    return Prepared(run, lambda: as_outputs(run()))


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


matmul = matmul_f64 = np.matmul


def layer_norm(x, gain, bias):
    out = x - x.mean(axis=1, keepdims=True)
    out *= 1 / np.sqrt(np.vecdot(out, out)[:, None] / x.shape[1] + 1e-5)
    out *= gain
    out += bias
    return out


def rope(x, cosine, sine):
    turn = (cosine + 1j * sine)[:, None]
    return (x.view(turn.dtype) * turn).view(x.dtype)


def int8_dot(rows, query):
    return np.einsum("rk,k->r", rows, query, dtype=np.int32)


def blur(image):
    wide = image.astype(np.uint16)
    across = wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]
    return ((across[:-2] + 2 * across[1:-1] + across[2:] + 8) >> 4).astype(np.uint8)


def nbody(position, mass):
    apart = position[:, None, :] - position[:, :, None]
    squared = np.einsum("aij,aij->ij", apart, apart) + 0.01
    return np.vecdot(apart, mass / (squared * np.sqrt(squared)))


def attention_row(query, keys, values):
    return np.vecmat(softmax(np.matvec(keys, query) * query.shape[1] ** -0.5), values)
