"""The functions that are defined in plain Python agree with those that they stand in for."""

import math

import numpy as np
import pytest
from support.jitted import agrees

import lanewise

X = np.sin(np.arange(11.0) ** 2) * 3
M = np.cos(np.arange(30.0) ** 2).reshape(5, 6)
HOLES = np.where((M > 0.6) | (np.arange(6) == 2), np.nan, M)
COUNTS = np.arange(11, dtype=np.uint8) * 7 % 5


def integers(n, p):
    return pow(n, p - 2, p), pow(n, 2), math.isqrt(p), math.isqrt(n * n - 1), p.bit_length(), (-n).bit_length()


def missing(a):
    return np.nanmax(a), np.nanmin(a, 0), np.nanstd(a), np.nanvar(a, 0, ddof=1), np.nan_to_num(a / 0, neginf=-1)


def order_statistics(x):
    return np.percentile(x, 5), np.quantile(x, (0, 0.6, 1)), np.histogram(x, 4), np.histogram(x, (0, 1, 3))


def tables(x):
    knots = np.array([0.0, 1.0, 2.5])
    return np.interp(x, knots, knots**2, right=9), np.interp(1, knots, (4, 5, 6)), np.digitize(x, knots[::-1], True)


def moments(m):
    return np.cov(m), np.cov(m[0]), np.corrcoef(m[0], m[1]), np.average(m, 1, m[0] ** 2), np.average(m, weights=m + 2)


def norms(m, p):
    return np.linalg.norm(m[0], 1), np.linalg.norm(m, np.inf, 1), np.linalg.norm(m, "fro"), np.linalg.norm(m[1], p)


def systems(m):
    return np.linalg.solve(m[:, :5] + 4 * np.eye(5)[::-1], m[:, 5]), np.linalg.solve(np.eye(5) * 2, m)


def convolutions(x):
    return np.convolve(x, x[:4]), np.convolve(x[:4], x, "same"), np.convolve(x, x[:3], mode="valid")


def rearranged(m, counts):
    repeated = m.repeat(2, 1), np.repeat(counts, counts), np.tile(m[0], (2, 3)), m.take([1, -1], 1)
    return repeated, np.diag(m, 2), np.diag(counts, -1), np.triu(m, 1), np.tril(m)


def ufunc_methods(m):
    return np.maximum.accumulate(m), np.add.accumulate(m, 1), np.subtract.outer(m[0], m), np.sinc(np.rint(m) / 3)


def comprehensions(m):
    a, b = map(np.radians, (m[0], m[1]))
    nested = np.array([[m[i] @ m[j] for j in range(len(m))] for i in range(len(m))[::-2]])
    return a - b, nested, np.array([row * 2 for row in m]), sum(map(abs, m[0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("function", "args"),
    [
        (integers, (17, 1_000_003)),
        (integers, (2**31 + 1, 2**63 - 25)),
        (missing, (HOLES,)),
        (order_statistics, (X.astype(np.float32),)),
        (order_statistics, (COUNTS,)),
        (tables, (X,)),
        (moments, (M,)),
        (norms, (M, 3)),
        (systems, (M,)),
        (convolutions, (X,)),
        (rearranged, (M, COUNTS)),
        (ufunc_methods, (M,)),
        (comprehensions, (M,)),
    ],
)
def test_agrees(function, args):
    agrees(function, *args)


def test_lgamma():
    @lanewise.jit
    def each(x):
        return np.array([math.lgamma(value) for value in x])

    x = np.array([1, 2, 1e-300, 0.3, 1.5, 7, 15.9, 171.5, 1e300, -0.5, -20.25, np.inf])
    np.testing.assert_allclose(each(x), [math.lgamma(value) for value in x], rtol=1e-14, atol=2e-14)


def test_a_form_that_is_lacking_is_refused_at_the_users_line():
    def spectral(m):
        return np.linalg.norm(m, 2)

    with pytest.raises(lanewise.CompileError, match="norms of a matrix") as caught:
        lanewise.jit(spectral)(M)
    assert __file__ in caught.value.__notes__[0]


@pytest.mark.parametrize(("k", "message"), [(0, "got 0 of 11"), (1, "got 1.0"), (2, "got 2!")])
def test_messages_are_formatted_in_any_of_pythons_ways(k, message):
    def check(x, k):
        doubled = x * 2
        del doubled
        if k == 0:
            raise ValueError("got %d of %s" % (k, len(x)))  # noqa: UP031
        if k == 1:
            raise ValueError("got {:.1f}".format(k))  # noqa: UP032
        raise ValueError("got " + str(k) + "!")

    with pytest.raises(ValueError) as caught:
        lanewise.jit(check)(X, k)
    assert caught.value.args == (message,)
