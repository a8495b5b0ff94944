"""Functions as people write them give what Python gives."""

import cmath
import math
from collections import namedtuple

import numpy as np
import pytest
from support.jitted import agrees

rng = np.random.default_rng(0)
X, Y, M, W = rng.random(37), rng.random(37), rng.random((9, 13)), rng.random((13, 7))
F, INTS, BYTES = X.astype("f4"), rng.integers(-20, 20, 37), rng.integers(0, 256, 37).astype("u1")
Z = X + 1j * Y
WEIGHTS, STEPS, SCALE = np.array([0.25, 0.5, 0.25]), [(0, 1), (1, 0), (0, -1), (-1, 0)], np.float32(1.5)
Point = namedtuple("Point", "x y")
CASES = []


def case(*args, **named):
    def add(function):
        CASES.append(pytest.param(function, args, named, id=function.__name__))
        return function

    return add


def gap(u, v, power=2):
    total = 0.0
    for a, b in zip(u, v, strict=False):
        total += (a - b) ** power
    return math.sqrt(total)


def first_above(x, limit):
    for i, value in enumerate(x):
        if value > limit:
            return i
    return -1


def smoothed(x):
    out = np.zeros_like(x)
    out[1:-1] = (x[2:] + x[:-2]) / 2
    return out


def bump(x):
    x[0] += 1
    return x[0]


@case(M)
@case(M.astype("f4")[:, :3].copy())
@case(np.asfortranarray(M))
def helper_on_rows(points):
    n, _ = points.shape
    table = np.zeros((n, n), dtype=points.dtype)
    for i in range(n):
        for j in range(i):
            table[i, j] = table[j, i] = gap(points[i], v=points[j])
    return table


@case(M)
def early_returns(m):
    out = np.empty(len(m), np.int64)
    for r in range(len(m)):
        out[r] = first_above(m[r], 0.9)
    for r in range(m.shape[0]):
        for c in range(m.shape[1]):
            if m[r, c] > 0.98:
                return out, r, c
    return out, -1, -1


@case(X)
def tables(x):
    y = np.zeros_like(x)
    y[0], y[-1] = x[0] * SCALE, x[-1]
    for i in range(1, len(x) - 1):
        for k, w in enumerate(WEIGHTS):
            y[i] += w * x[i + k - 1]
    return y


@case(M)
def neighbours(m):
    out = np.zeros(m.shape)
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            for di, dj in STEPS:
                if not (0 <= i + di < m.shape[0] and 0 <= j + dj < m.shape[1]):
                    continue
                if m[i + di, j + dj] > 0.9:
                    break
                out[i, j] += m[i + di, j + dj] * STEPS[j % 4][0]
            else:
                out[i, j] -= 1
    return out


@case(M, 3)
def overlapping_slices(grid, rounds):
    for _ in range(rounds):
        grid[1:-1, 1:-1] = 0.25 * (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:])
    grid[1:] += grid[:-1]
    grid[:] = grid[::-1, ::-1]
    grid[0] = grid[1] / grid[0, 0]


@case(X, Y, 3)
@case(X, Y, 4)
def swaps(a, b, steps):
    for _ in range(steps):
        for i in range(1, len(a) - 1):
            b[i] = (a[i - 1] + a[i + 1]) / 2
        a, b = b, a
    return a, a.sum()


@case(X, 0)
@case(X, 5)
def rebinding(x, steps):
    v = np.zeros_like(x)
    for _ in range(steps):
        before = x
        v = v - 0.1 * x
        x = smoothed(x) + 0.1 * v
        v += before
    return x, v


@case(X, True)
@case(X, False)
def branches_make_arrays(x, flag):
    if flag:
        y = np.ones(len(x) + 1)
        y[1:] = x
    else:
        y = x
    y[0] = 5
    return y * 2


@case(X)
def values_are_kept(x):
    doubled, first = x * 2, x[0]
    copy = x.copy()
    x[:] = 1
    return doubled, first, copy, x[0] + bump(x) + x[0]


@case(M)
@case(M.astype("f4"))
@case(np.asfortranarray((M * 100).astype("i2")))
def reductions(m):
    centred = m - m.mean(axis=0)
    return (
        centred / np.sqrt((centred * centred).sum(axis=0) / len(m)),
        (m.sum(), m.min(), np.max(m, axis=1, keepdims=True), m.argmax(), np.argmin(m, axis=0), m.std(), m.var(1)),
        ((m > 0.5).any(axis=1), np.all(m > 0), (m > 0.5).sum(axis=(0, 1)), m[:2, :3].prod()),
    )


@case(np.array([1, 7, np.nan, 9, np.nan, 0]))
def nans(x):
    return x.argmax(), x.argmin(), x.max(), max(x[0], x[2]), max(x[2], x[0]), min(x), np.nanmean(x), np.sort(x)


@case(M, W)
def products(m, w):
    return np.maximum(m @ w + 1, 4), m @ w[:, 0], m[0] @ w, np.dot(m[0], m[1]), (m * 2) @ m.T, np.outer(m[0], w[0])


@case(M)
def softmax(m):
    e = np.exp(m - m.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1)[:, None]


@case(F, INTS, BYTES)
def promotion(f, i, b):
    return f * 2.0, f * i, b + b, b / 2, f[0] * 3, i[0] / 2, -b, b > 300, i // 3, i % -3, np.clip(b, -5, 100), f**2


@case(X, INTS)
def selections(x, i):
    x[x > 0.8] = 0
    x[i[:5]] += 1
    return np.where(i > 0, x, -1), x[i], x[x > 0.5], np.where(x > 0.5)[0], np.clip(x, 0.2, 0.7)


@case(X, 3, 9, 2)
@case(X, -5, 100, 1)
@case(X, 30, -40, -3)
def slices(x, start, stop, step):
    return x[start:stop] * 1, x[start:stop:step] * 1, x[-3:], x[:-50] * 1, x[::-2], x[start], x[5:][start - 1]


@case(X)
def periodic(x):
    out = np.empty_like(x)
    for i in range(x.size):
        out[i] = x[i - 1] + x[1:][i - 2]
    return out


@case(X, INTS)
def wraps_while_writing(x, i):
    for at in i:
        x[at] += 1


@case(M)
def shapes(m):
    flat = m.reshape(-1)
    flat[3] = 7
    return m.T.ravel(), m.reshape(13, 9)[1:], m[..., None].shape, m.flatten(), np.concatenate((m, m[:2])), m.ndim


@case(0.4 + 0.3j, 100)
def orbit(c, limit):
    z = 0j
    for n in range(limit):
        z = z * z + c
        if abs(z) > 2:
            return n, z
    return limit, z


@case(Z)
@case(Z.astype("c8"))
def complex_arrays(z):
    z[1:] *= z[:-1].conj()
    return np.exp(z) / (z + 1), z.sum(), np.abs(z), z.real, np.sqrt(-z), z[0] ** 3, cmath.exp(1j * float(z[0].imag))


@case(X, 16)
def histogram(x, count):
    low, high = x.min(), x.max()
    h = np.zeros(count, np.int64)
    for v in x:
        h[min(int((v - low) / (high - low) * count), count - 1)] += 1
    return h


@case(X, 0.01)
def shapes_from_data(x, dt):
    count = 0
    for i in reversed(range(len(x))):
        x[i] += 0.1
        count += x[i] > 0.5
    return np.full(count, 2.5), np.arange(0, 1, dt), np.linspace(0, 1, count)


@case(BYTES)
def checksum(data):
    h, low = 0, np.uint8(0)
    for byte in data:
        h = (h * 31 + int(byte)) % 1000003
        low = np.uint8(low * 3 + byte)
    return h, low, (data[0] >> 4) + 1, (data[0] * data[1]) & 15


@case(0.7, 3, mode="b")
def scalars(x, n, mode="a", scale=None):
    def twice(value):
        return value * 2 + n

    if scale is not None:
        x *= scale
    while n > 0 and x < 100:
        n -= 1
        x = twice(x) if mode in ("b", "c") else x
    return Point(x, n), round(x), divmod(n - 7, 2), math.log1p(x), math.atan2(x, 2), math.floor(x), n or 4, not n


@case(X, INTS)
def library(x, i):
    order = np.argsort(x)
    sums = np.cumsum(i), np.diff(x), np.roll(x, 3), np.bincount(np.abs(i)), np.searchsorted(x[order], x[:5])
    return sums, np.median(x), np.linalg.norm(x), sum(v * v for v in x), np.array([k * 2.0 for k in range(len(x))])


@pytest.mark.parametrize(("function", "args", "named"), CASES)
def test_agrees_with_python(function, args, named):
    agrees(function, *args, **named)
