"""Helpers that take buffers, early returns, and a buffer's attributes."""

import numpy as np
import pytest
from support.agree import agree, parsed
from support.routes import ROUTES, agree_by, same_as_python

import lanewise
from lanewise.errors import CompileError, KernelError
from lanewise.frontend import kernel_names, parse
from lanewise.status import Status

HELPERS = """
def dot(a: i64[K], b: i64[K]):
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total

def add(a: i64[K], step: i64):
    if step == 0:
        return
    for i in range(len(a)):
        a[i] += step
        step += 1

def bump(a: i64[K]):
    a[0] += 1
    return a[0]

def find(a: i64[P, Q], wanted: i64):
    rows, columns = a.shape
    for r in range(rows):
        for c in range(columns):
            if a[r, c] == wanted:
                return r, c
            if a[r, c] == 4:
                break
        if r > 5:
            return -2, r
    return -1, a.size

def twice(a: i64[K], b: i64[K]):
    add(a, dot(a, b) % 5)
    return add(b, 1)

def third(a: i64[K]):
    if len(a) < 3:
        return -1
    rest = a[2:]
    return rest[0]

def last_odd(a: i64[K]):
    for i in range(len(a)):
        if a[i] % 2 or i == 0:
            found = a[i]
    return found

def spin(a: i64[K]):
    while True:
        a[0] += 3
        if a[0] % 4 == 0:
            return a[0]
"""
BODIES = {
    "rows and columns": "for r in range(N): y[r] = dot(x[r], x[:, r]) + dot(x.T[r], x[r, :]) + x.T[r, 0]",
    "writes": "for r in range(N): add(x[r], y[r] % 3); twice(y, x[:, 0]); bump(y)",
    "order": "y[1] = y[0] + bump(y) * y[0] + bump(y); y[0] += bump(y); y[y[0] % 2], x[0, 0] = y[0], bump(y)",
    "conditions": "while y[0] < 9 and bump(y) % 5: y[1] += 1 if y[0] < bump(y) < y[0] + 1 else bump(x[1])",
    "search": "for i in range(N):;   r, c = find(x, y[i]);   y[i] = 100 * r + c",
    "short": "y[0] = third(y[0:2]) + third(y) + third(y[0:3]); for r in range(N): y[r] += last_odd(x[r]) + spin(x[r])",
    "return": "if y[0] > 5: return; for r in range(N):;   for c in range(N):;     if x[r, c] == 3: return"
    ";     y[r] += 1;   y[r] *= 2; y[0] = x.ndim + x.shape[-1]",
}


def source_of(*bodies):
    lines = "".join(f"    {line}\n" for body in bodies for line in body.split("; "))
    return f"{HELPERS}\ndef k(x: i64[N, N], y: i64[N]):\n{lines}"


@pytest.mark.parametrize("name", BODIES)
def test_the_meaning_is_pythons(name):
    rng = np.random.default_rng(0)
    for size in (3, 4, 5, 8, 8, 8):
        same_as_python(source_of(BODIES[name]), {"N": size}, rng.integers(0, 9, (size, size)), rng.integers(0, 9, size))


@pytest.mark.parametrize("route", ROUTES)
def test_each_back_end(route, tmp_path):
    agree_by(route, tmp_path, source_of(*BODIES.values()), sizes=[{"N": 3}, {"N": 8}, {"N": 35}], values="whole")


def test_a_call_compiles_as_its_body_would():
    call = """
def dot(a: f32[K], b: f32[K]):
    total = 0.0
    for c in range(K):
        total += a[c] * b[c]
    return total

def k(a: f32[R, C], x: f32[C], y: f32[R]):
    for r in range(R):
        y[r] = dot(a[r], x)
"""
    applied = {(each.kind, each.line) for each in agree(call).decisions if each.outcome == "applied"}
    assert {("vectorize", 4), ("parallelize", 9)} <= applied


def test_sizes_are_solved_from_the_arguments():
    source = """
def sizes(a: f32[3 * H], b: f32[2 * D + 1], c: f32[9 - E].strides(S)):
    return H * 1000 + D * 100 + E * 10 + S

def k(a: f32[A], b: f32[B], c: f32[4, 3], y: i64[1]):
    y[0] = sizes(a, b, c[:, 0])
"""
    kernel, y = lanewise.compile(source).load(), np.zeros(1, "i8")
    kernel(np.zeros(6, "f4"), np.zeros(7, "f4"), np.zeros((4, 3), "f4"), y)
    assert y[0] == 2353
    for a, b in ((7, 7), (6, 6), (6, 0)):
        with pytest.raises(KernelError) as caught:
            kernel(np.zeros(a, "f4"), np.zeros(b, "f4"), np.zeros((4, 3), "f4"), y)
        assert caught.value.status is Status.BAD_VIEW


def test_a_helper_has_its_own_local_buffers_and_takes_tables():
    source = """
PLAIN = (0.1, 0.2, 0.7)

def mirrored(a: f32[K], at: i64):
    t = zeros(f32, K)
    for i in range(K):
        t[K - 1 - i] += a[i]
    return t[at]

def k(x: f32[N], y: f64[N]):
    for i in range(N):
        y[i] = mirrored(PLAIN, i % 3) + mirrored(x, i)
"""
    x, y = np.float32([1, 2, 3, 4]), np.zeros(4)
    agree(source).load()(x, y)
    np.testing.assert_array_equal(y, np.float32([0.7, 0.2, 0.1, 0.7]) + x[::-1])


def test_a_power_keeps_its_type_where_a_size_is_known():
    source = "def f(a: i64[K]):\n    t = a[0] ** (2 - K)\n    return t\ndef k(y: i64[3]):\n    y[0] = f(y)"
    agree(source, refused=True)


def test_the_default_entry_is_the_last_kernel_that_nothing_calls():
    source = "def a(x: f32[N]):\n    b(x)\ndef b(x: f32[N]):\n    x[0] = 1\n"
    assert (kernel_names(source), parsed(source).name, parsed(source, "b").name) == (["a"], "a", "b")


def test_a_helpers_warning_is_given_once():
    source = "def f(a: u8[N], unused: f32):\n    return a[0] - a[1]\ndef k(x: u8[N]):\n    x[0] = f(x, 1) ^ f(x, 2)"
    assert [(each.code, each.line) for each in parse(source)[1]] == [
        ("unused-parameter", 1),
        ("unsigned-subtraction", 2),
    ]


@pytest.mark.parametrize(
    ("helper", "statement", "code", "place"),
    [
        ("a: f64[K]): pass", "f(x)", "bad-argument", (3, 7)),
        ("a: f32[K, K]): pass", "f(x)", "bad-argument", (3, 7)),
        ("a: f32[K], b: f32[K + 1]): pass", "f(x, x)", "bad-argument", (3, 10)),
        ("a: f32[K + 3]): pass", "f(x[0:2])", "bad-argument", (3, 5)),
        ("a: f32[J + K]): pass", "f(x)", "bad-argument", (3, 5)),
        ("a: f32[K]): pass", "f(1.0)", "not-a-buffer", (3, 7)),
        ("a: f32[K]): pass", "f(x, x)", "argument-count", (3, 5)),
        ("a: f32[K]): pass", "x[0] = f(x)", "bad-return", (3, 12)),
        ("a: f32[K]): return a[0]", "f(x)", "unused-value", (3, 5)),
        ("a: f32[K]): return a", "x[0] = f(x)", "not-a-number", (1, 26)),
        ("a: f32[K]): a[0] = N", "f(x)", "unknown-name", (1, 26)),
        ("a: f32[K]): a[K] = 0", "f(x)", "out-of-bounds", (1, 19)),
        ("a: f32[K]): f(a)", "f(x)", "recursion", (1, 19)),
        ("a: f32[K]): pass", "x[0] = x.shape", "not-a-number", (3, 12)),
        ("a: f32[K]): pass", "r, c = x.shape", "tuple-size", (3, 5)),
    ],
)
def test_faults(helper, statement, code, place):
    with pytest.raises(CompileError) as caught:
        lanewise.compile(f"def f({helper}\ndef k(x: f32[N]):\n    {statement}\n")
    (fault,) = caught.value.diagnostics
    assert (fault.code, (fault.line, fault.column)) == (code, place)


@pytest.mark.parametrize("count", [150, 3000])
def test_returns_count_as_nesting(count):
    with pytest.raises(CompileError, match="nest"):
        parse("def k(x: f32[N]):\n" + "    if x[0] > 0: return\n    x[0] += 1\n" * count)


def test_the_decorator_takes_helpers_with_buffers():
    def scale(row: "f32[C]", by: "f32"):  # noqa: F821
        for c in range(C):  # noqa: F821
            row[c] *= by

    @lanewise.kernel
    def k(x: "f32[R, C]"):  # noqa: F821
        for c in range(x.shape[1]):
            scale(x.T[c], c)

    k(x := np.ones((2, 3), "f4"))
    assert x.tolist() == [[0, 1, 2]] * 2
