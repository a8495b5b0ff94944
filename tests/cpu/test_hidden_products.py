"""Whole nests as people write them, at sizes that span several blocks. Integers make every order give the same bits."""

import json
import re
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


@pytest.mark.parametrize("columns", ["i, M", "M - i", "min(M, 0), i - 70"])
def test_blocks_of_rows_that_have_no_column(columns):
    source = "def kernel(a: i32[K, N], b: i32[K, N + M], c: i32[N, N + M]):\n for i in range(N):\n"
    source += f"  for j in range({columns}):\n   for k in range(K):\n    c[i, j] += a[k, i] * b[k, j]"
    result = agree(source, sizes=[{"K": 2, "N": 140, "M": 9}], values="whole")
    assert any(each.code == "contraction" for each in result.decisions)


def test_a_padded_sum_keeps_a_negative_zero():
    source = "def kernel(a: f32[N, N], b: f32[N, N], c: f32[N, N]):\n for i in range(N):\n  for j in range(N):\n"
    source += "   for k in range(N):\n    if a[i, k] != 0:\n     c[i, j] += a[i, k] * b[k, j]"
    result, c = lanewise.compile(source), np.full((20, 20), -0.0, "f4")
    result.load()(np.zeros_like(c), np.ones_like(c), c)
    assert any(each.kind == "pad" for each in result.decisions) and np.signbit(c).all()


def test_a_call_shortens_blocks_that_would_not_fit_their_room():
    source = source_of(NESTS["attention"][0])
    planned = lanewise.compile(source, options={"threads": False}, emit=["schedule"])
    split, *others = json.loads(planned.artifact("schedule"))
    assert split["room"] > 0
    agree(source, options={"schedule": [split | {"room": 1000}, *others]}, sizes=[{"N": 23}], values="whole")


def test_a_total_beside_checks_that_run_ahead():
    source = "def kernel(x: i32[N], y: i32[N, N], n: i32):\n s = 1\n for k in range(n):\n  for j in range(N):\n"
    source += "   if j == N - 2:\n    break\n   y[k, j] = x[k]\n  s ^= 100"
    agree(source, sizes=[{"N": 9}], fill={"n": 5})


def test_reasons_name_only_what_the_author_wrote():
    reasons = {each.id: each.reason for each in lanewise.compile(source_of(NESTS["LU by pivots"][0])).decisions}
    assert reasons["kernel/k:vectorize"] == reasons["kernel/k:parallelize"]
    columns = source_of("for k in range(N):\n    for j in range(N):\n        c[0, j] += a[k, j]")
    assert not any(re.search(r"\.s\d", each.reason) for each in lanewise.compile(columns).decisions)
