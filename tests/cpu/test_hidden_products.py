"""Whole nests as people write them, at sizes that span several blocks. Integers make every order give the same bits."""

import textwrap

import numpy as np
import pytest
from support.agree import agree

import lanewise

HEAD = "def kernel(a: i64[N, N], b: i64[N, N], c: i64[N, N]):\n"
ATTENTION = """
for i in range(N):
    score = zeros(i64, N)
    for j in range({keys}):
        s = 0
        for d in range(N):
            s += a[i, d] * b[j, d]
        score[j] = s
    total = 0
    for j in range({keys}):
        p = score[j] >> 3
        total += p
        for d in range(N):
            c[i, d] += p * b[j, d]
    for d in range(N):
        c[i, d] ^= total
"""
# Each with the decisions that it must get.
NESTS = {
    "attention": (ATTENTION.format(keys="N"), "interchange/accumulate-inside tile/contraction reduction/sum"),
    "causal attention": (ATTENTION.format(keys="i + 1"), "interchange/accumulate-inside tile/contraction"),
    "a solve": (
        """
        for i in range(N):
            for k in range(i):
                for j in range(N):
                    c[i, j] -= a[i, k] * c[k, j]
        """,
        "tile/contraction parallelize/independent",
    ),
    "a solve, one right-hand side at a time": (
        """
        for j in range(N):
            for i in range(N - 1, -1, -1):
                t = b[i, j]
                for k in range(i + 1, N):
                    t -= a[i, k] * c[k, j]
                c[i, j] = t ^ a[i, i]
        """,
        "tile/contraction parallelize/independent",
    ),
    "Cholesky by rows": (
        """
        for i in range(N):
            for j in range(i + 1):
                s = a[i, j]
                for k in range(j):
                    s -= c[i, k] * c[j, k]
                c[i, j] = s | 1 if i == j else s ^ c[j, j]
        """,
        "tile/factorization parallelize/independent",
    ),
    "Cholesky by pivots": (
        """
        for k in range(N):
            for i in range(k + 1, N):
                c[i, k] ^= c[k, k]
            for i in range(k + 1, N):
                for j in range(k + 1, i + 1):
                    c[i, j] -= c[i, k] * c[j, k]
        """,
        "tile/factorization unroll-and-jam/shared-loads",
    ),
    "LU by rows": (
        """
        for i in range(N):
            for j in range(i):
                for k in range(j):
                    c[i, j] -= c[i, k] * c[k, j]
                c[i, j] ^= c[j, j]
            for j in range(i, N):
                for k in range(i):
                    c[i, j] -= c[i, k] * c[k, j]
        """,
        "tile/factorization distribute/product",
    ),
    "LU by pivots": (
        """
        for k in range(N):
            for i in range(k + 1, N):
                c[i, k] ^= c[k, k]
                for j in range(k + 1, N):
                    c[i, j] -= c[i, k] * c[k, j]
        """,
        "tile/factorization unroll-and-jam/shared-loads",
    ),
}


def source_of(body):
    return HEAD + textwrap.indent(textwrap.dedent(body).strip(), "    ")


@pytest.mark.parametrize("name", NESTS)
def test_blocks_give_the_values_of_plain_loops(name):
    source, wanted = source_of(NESTS[name][0]), NESTS[name][1]
    result, plain = agree(source, sizes=[{"N": 0}, {"N": 9}]), lanewise.compile(source, options={"schedule": []})
    assert set(wanted.split()) <= {f"{x.kind}/{x.code}" for x in result.decisions if x.outcome == "applied"}
    assert not any(each.code == "not-in-code" for each in result.decisions)
    for size in (37, 97, 211):
        got = np.random.default_rng(size).integers(-(2**40), 2**40, (3, size, size))
        expected = got.copy()
        result.load()(*got)
        plain.load()(*expected)
        assert np.array_equal(got, expected)


def test_a_total_beside_the_updates_may_not_read_their_output():
    source = "def kernel(w: i64[N], z: i64[N], y: i64[N], t: i64[1]):\n s = 0\n for k in range(N):\n"
    source += "  s += z[k]\n  for j in range(N):\n   y[j] += w[k]\n t[0] = s"
    agree(source, sizes=[{"N": 9}], aliases={"y": ("z", 0)}, may_refuse=True, refused=None)
