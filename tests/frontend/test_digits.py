"""An integer that meets an f32 loses no digits silently on its way into a wider type."""

import numpy as np
import pytest

import lanewise
from lanewise.errors import CompileError
from lanewise.frontend import parse

HEAD = """
def add(t: i64, x: f32): return t + x
def both(t: i64, x: f32): return x, x * t
def same(x: f32): return x
def tenth(d: f64): return d / 10
def count(t: i64): return t + 1
def k(n: i32, t: i64[N], u: u32[N], s: i16[N], x: f32[N], y: f64[N], z: f32[N]):
"""


def source_of(body):
    return HEAD + "".join(f"    {line}\n" for line in body.split("; "))


@pytest.mark.parametrize(
    "body",
    [
        "y[0] = t[0] + x[0]",
        "y[0] = x[0] / n",
        "u[0] = u[0] * x[0]",
        "t[0] += x[0]",
        "y[0] += t[0] * x[0]",
        "y[0] = f64(t[0] + x[0])",
        "t[0] = i64(round((t[0] - 5) * x[0]))",
        "y[0] = t[0] / 1000 + x[0]",
        "y[0] = max(t[0], x[0])",
        "y[0] = fma(t[0], x[0], x[1])",
        "y[0] = t[0] if n else x[0]",
        "y[0] = t[0] or x[0]",
        "v = t[0]; if n: v = x[0]; y[0] = v",
        "n *= x[0]; y[0] = n",
        "a = b = 0.0; for i in range(N):;   y[i] = b;   b = a;   a = t[i] + x[i]",
        "for i in range(t[0], t[1]): y[0] = i + x[0]",
        "d = f64(0); d += t[0] + x[0]; z[0] = d",
        "y[0] = add(t[0], x[0])",
        "z[0], y[0] = both(n, x[0])",
        "y[0] = same(t[0] + x[0])",
        "y[0] = count(t[0]) + x[0]",
        "z[0] = tenth(t[0] + x[0])",
        "y[0], z[0] = sincos(t[0] * x[0])",
    ],
)
def test_the_error_names_the_cast(body):
    with pytest.raises(CompileError, match=r"`f64\(\.\.\.\)`.*`f32\(\.\.\.\)`.*lost-digits"):
        parse(source_of(body))


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("y[0] = f64(t[0]) + x[0]", 1_700_000_050.5),
        ("y[0] = t[0] + f64(x[0])", 1_700_000_050.5),
        ("y[0] = t[0] + 0.5", 1_700_000_050.5),
        ("y[0] = f32(t[0]) + x[0]", 1_700_000_000),
        ("y[0] = same(t[0]) + x[0]", 1_700_000_000),
        ("z[0] = t[0] + x[0]; y[0] = z[0]", 1_700_000_000),
        ("y[0] = s[0] + x[0]", 3.5),
        ("y[0] = i32(s[0]) * 2 + x[0]", 6.5),
        ("y[0] = x[0] / N", 0.25),
        ("for i in range(n): y[0] += i * x[0]", 3),
        ("z[0] = add(t[0], x[0]); y[0] = add(N, x[0])", 2.5),
        ("y[0], z[0] = both(n, x[0])", 0.5),
        ("y[0] = x[0] if t[0] > x[0] else 0", 0.5),
        ("s[0] = min(i32(round(n * x[0])), 127); y[0] = s[0]", 2),
    ],
)
def test_what_keeps_its_digits_or_asks_to_lose_them(body, wanted):
    t, u, s, x = np.full(2, 1_700_000_050), np.zeros(2, "u4"), np.full(2, 3, "i2"), np.full(2, 0.5, "f4")
    y = np.zeros(2)
    lanewise.compile(source_of(body), cache=False).load()(4, t, u, s, x, y, np.zeros(2, "f4"))
    assert y[0] == wanted
