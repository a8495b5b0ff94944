"""Numba, with prange and fastmath. Constants are f32, as a bare literal would widen the arithmetic. It has no bf16."""

import math
from functools import partial

import numpy as np
from numba import njit, prange
from numpy import float32 as f32

from benchmarks.cpu.problem import Prepared, Problem

kernel = njit(parallel=True, fastmath=True, error_model="numpy", cache=True)


def prepare(problem: Problem) -> Prepared | None:
    if problem.name not in globals():
        return None
    outputs = problem.new_outputs()
    return problem.in_place(partial(globals()[problem.name], *problem.inputs, *outputs), outputs)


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


@kernel
def layer_norm(x, gain, bias, out):
    for r in prange(len(x)):
        total = squares = f32(0)
        for c in range(len(gain)):
            total += x[r, c]
        mean = total / f32(len(gain))
        for c in range(len(gain)):
            squares += (x[r, c] - mean) * (x[r, c] - mean)
        scale = f32(1) / math.sqrt(squares / f32(len(gain)) + f32(1e-5))
        for c in range(len(gain)):
            out[r, c] = (x[r, c] - mean) * scale * gain[c] + bias[c]


@kernel
def rope(x, cosine, sine, out):
    for t in prange(len(x)):
        for h in range(x.shape[1]):
            for d in range(sine.shape[1]):
                even, odd = x[t, h, 2 * d], x[t, h, 2 * d + 1]
                out[t, h, 2 * d] = even * cosine[t, d] - odd * sine[t, d]
                out[t, h, 2 * d + 1] = even * sine[t, d] + odd * cosine[t, d]


@kernel
def int8_dot(rows, query, out):
    for r in prange(len(rows)):
        total = np.int32(0)
        for k in range(len(query)):
            total = np.int32(total + np.int32(rows[r, k]) * np.int32(query[k]))
        out[r] = total


@kernel
def blur(image, out):
    for r in prange(len(out)):
        for c in range(out.shape[1]):
            above = image[r, c] + 2 * image[r, c + 1] + image[r, c + 2]
            level = image[r + 1, c] + 2 * image[r + 1, c + 1] + image[r + 1, c + 2]
            below = image[r + 2, c] + 2 * image[r + 2, c + 1] + image[r + 2, c + 2]
            out[r, c] = (above + 2 * level + below + 8) >> 4


@kernel
def nbody(position, mass, out):
    for i in prange(len(mass)):
        ax = ay = az = f32(0)
        for j in range(len(mass)):
            dx = position[0, j] - position[0, i]
            dy = position[1, j] - position[1, i]
            dz = position[2, j] - position[2, i]
            squared = dx * dx + dy * dy + dz * dz + f32(0.01)
            pull = mass[j] / (squared * math.sqrt(squared))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[0, i], out[1, i], out[2, i] = ax, ay, az


@kernel
def attention_row(query, keys, values, out):
    heads, tokens, depth = keys.shape
    for h in prange(heads):
        scores = np.empty(tokens, f32)
        for t in range(tokens):
            score = f32(0)
            for d in range(depth):
                score += query[h, d] * keys[h, t, d]
            scores[t] = score * f32(depth**-0.5)
        softmax_row(scores, scores)
        out[h] = 0
        for t in range(tokens):
            weight = scores[t]
            for d in range(depth):
                out[h, d] += weight * values[h, t, d]
