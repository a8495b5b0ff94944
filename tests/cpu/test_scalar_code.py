"""What keeps loops that cannot take the lanes tight, and divisions off the divider: the code, and its values."""

import re

import numpy as np
import pytest
from support.agree import agree
from support.ulp import elementwise

import lanewise

AVX512 = "cpu:x86-64-v4"
SIZES = [{"N": n} for n in (0, 1, 2, 9, 70)]

NEIGHBOURS = """
def k(at: i64[N], open: u8[N], seen: i64[N]):
    for i in range(N):
        j = at[i] - 1
        if 0 <= j and j < N and open[j] != 0 and seen[j] < 3:
            seen[j] += 1
"""
SKIPPING = """
def k(at: i64[N], seen: i64[N], limit: i64):
    for i in range(N):
        j = at[i]
        if j < 0 or j >= limit:
            continue
        seen[j % N] = seen[j % N] * 3 + j
"""
MOVING = """
def k(at: i64[N], seen: i64[N]):
    for i in range(N):
        j = at[i]
        if 0 <= j and j < N:
            seen[j] = i
            j += 1
            seen[j] = -i
"""
INSERTION = """
def k(a: i32[N]):
    for i in range(1, N):
        key, j = a[i], i - 1
        while j >= 0 and a[j] > key:
            a[j + 1] = a[j]
            j -= 1
        a[j + 1] = key
"""
EDITS = """
def k(above: i64[N], row: i64[N]):
    for j in range(1, N):
        row[j] = min(min(row[j - 1] + 1, above[j] + 1), above[j - 1])
"""
DIVISORS = """
def k(n: i64[N], least: i64[N]):
    for i in range(N):
        d = 2
        while d * d <= min(n[i], 9999) and n[i] % d != 0:
            d += 1
        least[i] = d
"""
ROWS = """
def k(pick: u8[N], table: i32[256, C], x: i32[C]):
    for i in range(N):
        s = i32(0)
        for c in range(C):
            s += table[pick[i], c] * x[c]
        for c in range(C):
            table[pick[i], c] += s
"""
RELOADED = """
def k(x: f64[N], y: f64[N], z: f64[N]):
    for i in range(N):
        y[i] = x[i] * 3
        z[i] = y[i] + 1
"""


def ir_of(source):
    return lanewise.compile(source, target=AVX512, emit=["ir"]).artifacts[0].content.decode()


def applied(source):
    decisions = lanewise.compile(source, target=AVX512, emit=["asm"]).decisions
    return {f"{each.kind}/{each.code}" for each in decisions if each.outcome == "applied"}


def near(rng, count, sizes):
    return rng.integers(-2, sizes["N"] + 3, count)


def test_a_subscript_that_branches_have_tested_needs_no_check_and_one_comparison():
    text = ir_of(NEIGHBOURS)
    assert "BAD_INDEX" not in text
    assert "u64(j) < u64(max(N, 0))" in text
    agree(NEIGHBOURS, sizes=SIZES, fill={"at": near})
    agree(NEIGHBOURS, sizes=SIZES, values=["edges"])


@pytest.mark.parametrize("limit", [-5, 0, 7])
def test_a_test_for_being_outside_a_range(limit):
    assert "u64(j) < u64(max(limit, 0))" in ir_of(SKIPPING)
    agree(SKIPPING, sizes=SIZES, fill={"at": near, "limit": limit})


def test_a_subscript_that_has_changed_since_its_test_is_checked():
    kernel = lanewise.compile(MOVING).load()
    with pytest.raises(lanewise.KernelError, match="index"):
        kernel(np.array([0, 1]), np.zeros(2, np.int64))


def test_a_while_loop_that_counts_down_keeps_its_direction():
    assert re.search(r"for j\S* in range\(0, .*, -1\)", ir_of(INSERTION))
    agree(INSERTION, sizes=SIZES)


def test_a_chain_of_minima_takes_the_carried_value_last():
    assert re.search(r"min\(min\(above.*\), row\S* \+ 1\)", ir_of(EDITS))
    agree(EDITS, sizes=SIZES, values=["random", "edges"])


def test_lanes_do_not_wait_for_each_other_to_divide():
    assert not any(each.startswith("vectorize") for each in applied(DIVISORS))
    agree(DIVISORS, sizes=SIZES, values=["random", "edges"])


@pytest.mark.parametrize("dtype", ["i64", "u64"])
def test_scalar_division_on_both_sides_of_32_bits(dtype):
    source = f"def k(a: {dtype}[1], b: {dtype}[1], q: {dtype}[2]):\n    q[0], q[1] = a[0] // b[0], a[0] % b[0]\n"
    kernel = lanewise.compile(source).load()
    numbers = np.array([0, 1, -1, 7, -7, 2**31 - 1, 2**31, 2**31 + 1, 2**32, 2**32 + 3, -(2**63)]).astype(
        dtype[0] + "8"
    )
    with np.errstate(all="ignore"):
        for a, b in np.stack(np.meshgrid(numbers, numbers)).reshape(2, -1, 1).swapaxes(0, 1):
            kernel(a, b, q := np.zeros(2, a.dtype))
            assert q.tolist() == [*(a // b), *(a % b)]


def test_short_rows_in_a_serial_loop_go_round_the_team():
    assert {"specialize/by-length", "parallelize/reduction"} <= applied(ROWS)
    agree(ROWS, sizes=[{"N": 3, "C": c} for c in (0, 5, 128, 129, 257)])


def test_an_element_that_was_just_stored_is_not_loaded():
    assert not re.search(r"load\(\w+, y\[", ir_of(RELOADED))
    agree(RELOADED, sizes=SIZES)
    agree(RELOADED, sizes=SIZES, aliases={"y": ("x", 0)})


def test_division_by_an_invariant_has_the_bits_of_a_division():
    source = "def k(x: f64[N], by: f64, y: f64[N]):\n    for i in range(N):\n        y[i] = x[i] / by\n"
    assert "arithmetic/reciprocal" in applied(source)
    assert "arithmetic/reciprocal" not in applied(source.replace("x[i] / by", "exp(x[i] / by)"))
    rng, kernel = np.random.default_rng(0), lanewise.compile(source).load()
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 2.0**-800, 1.7976931348623157e308, np.nextafter(2, 0)]
    x = np.concatenate([edges, rng.normal(size=20_000), rng.integers(0, 2**64, 20_000, np.uint64).view(float)])
    with np.errstate(all="ignore"):
        for by in (*edges, 3.0, -3.0, 2.0**-99, 2.0**99, *rng.uniform(0.01, 100, 100)):
            kernel(x, by, y := np.empty_like(x))
            same = (y.view(np.int64) == (x / by).view(np.int64)) | (np.isnan(y) & np.isnan(x / by))
            assert same.all(), by
    np.testing.assert_array_equal(elementwise("a / 6", ["f64"], "f64", "cpu")(x[:999]), x[:999] / 6)
