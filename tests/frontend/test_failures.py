"""Asserts, negative powers, unset variables and loops at the ends of i64: Python's value or a failed call."""

import numpy as np
import pytest
from support.agree import parsed
from support.cpp import Builder

import lanewise
from lanewise.errors import KernelError
from lanewise.interpreter import interpret
from lanewise.ir import Check, walk
from lanewise.options import Options
from lanewise.passes.shared import analyse
from lanewise.status import Status

TOP, BOTTOM = 2**63 - 1, -(2**63)
UNSET, POWER, ASSERT = Status.UNSET_VARIABLE, Status.NEGATIVE_POWER, Status.ASSERTION_FAILED
ARTIFACTS = ["cpu", "mlir", "cpp", "cuda", "intel"]
HELPERS = """
def raised(a: i64, b: i64):
    return a ** b

def halved(a: i64):
    assert a >= 0, "a is a count"
    return a // 2

def twice(a: i64, b: i64):
    return raised(a, b), 2 * raised(a, b)

def last_below(a: i64, b: i64):
    for k in range(4):
        if a * k < b:
            found = k
    return found ** (b - 2)

def up(a: i64, b: i64):
    n = 0
    for k in range(a, b, 10):
        if k % 4 == 1:
            continue
        n += k % 7 + 1
    return n

def down(a: i64, b: i64):
    n = 0
    for k in range(a, b, -3):
        n += k % 7 + 1
    for k in range(a, b, -1):
        n += 1
    return n

def leaps(a: i64, b: i64):
    n = 0
    for k in range(a, b, 2 ** 47):
        n += 1
    return n

def first_odd(a: i64, b: i64):
    for k in range(a, b, -1):
        if k % 2:
            return k % 1000
    return 0
"""


def source_of(body):
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    return f"{HELPERS}\ndef kernel(a: i64[N], b: i64[N], y: f64[N], z: f64[1]):\n{lines}"


def loaded(body, route, folder):
    source = source_of(body)

    def interpreted(*arrays):
        if status := interpret(parsed(source), dict(zip("abyz", arrays, strict=True), N=len(arrays[0]))):
            raise KernelError(status.name, status)

    if route == "interpreter":
        return interpreted
    if route == "cpp":
        return Builder(folder, "g++", "-O1").load(lanewise.compile(source, emit=["cpp"], cache=False))
    return lanewise.compile(source, target=route, cache=False).load(emulate=True)


def outcome(kernel, a, b):
    """The outputs, or the status of a call that fails."""
    y, z = np.zeros(len(a)), np.zeros(1)
    try:
        kernel(np.array(a, np.int64), np.array(b, np.int64), y, z)
    except KernelError as error:
        return error.status
    return [*y, *z]


def in_python(body, a, b):
    scope = {"N": len(a)}
    exec("from __future__ import annotations\n" + source_of(body), scope)
    y, z = [0] * len(a), [0]
    scope["kernel"](a, b, y, z)
    return y + z


def each(expression):
    return f"for i in range(N): y[i] = {expression}"


MANY = list(range(2, 39))
SMALL = [value % 5 for value in MANY]
ONE_NEGATIVE = [*SMALL[:-3], -1, 0, 1]
# For each kernel, its calls: the two inputs, and the status if the call must fail.
CASES = {
    each("10 ** -3 * a[i] + (2 << b[i]) ** -1 + (-1) ** (b[i] - 3) + 1 ** -a[i]"): [(MANY, SMALL, None)],
    "assert N < 2 or b[1] > 0; for i in range(N):;   if a[i] > 99: assert False;   y[i] = halved(b[i])": [
        (MANY, SMALL, None),
        (MANY, ONE_NEGATIVE, ASSERT),
        ([*MANY, 100], [*SMALL, 0], ASSERT),
        ([1, 1], [1, 0], ASSERT),
    ],
    "if b[0] > 2: assert N == 1; for i in range(N):;   assert 0.5 * b[i] >= 0;   z[0] += a[i]": [
        (MANY, SMALL, None),
        (MANY, ONE_NEGATIVE, ASSERT),
        (MANY, [3] * len(MANY), ASSERT),
    ],
    each("2 ** -i"): [([0], [0], None), (MANY, SMALL, POWER)],
    each("a[i] ** b[i]"): [(MANY, SMALL, None), (MANY, ONE_NEGATIVE, POWER)],
    each("raised(a[i], b[i]) if b[i] >= 0 else 7"): [(MANY, ONE_NEGATIVE, None)],
    "for i in range(N):;   y[i], t = twice(a[i], b[i]);   z[0] += t": [
        (MANY, SMALL, None),
        (MANY, ONE_NEGATIVE, POWER),
    ],
    each("last_below(a[i], b[i] + 2)"): [(MANY, SMALL, None), (MANY, ONE_NEGATIVE, POWER), ([1, 1], [0, -2], UNSET)],
    "for i in range(N): last = a[i]; z[0] = last + i": [(MANY, SMALL, None), ([], [], UNSET)],
    "for i in range(N):;   if b[i] < 0: last = a[i]; " + each("last"): [
        (MANY, ONE_NEGATIVE, None),
        (MANY, SMALL, UNSET),
    ],
    "top = 2; for i in range(N):;   if b[i] > top:;     top = b[i];     at = i; z[0] = at": [
        (MANY, SMALL, None),
        (MANY, [0] * len(MANY), UNSET),
    ],
    "for i in range(N):;   for j in range(i): last = a[i] - a[j] + i; z[0] = last": [
        (MANY, SMALL, None),
        ([1], [1], UNSET),
    ],
    "for i in range(N):;   for j in range(b[i]): last = a[i] + j;   y[i] = last": [
        (MANY, SMALL, None),
        ([1, 2], [0, 1], UNSET),
    ],
    "for i in range(N):;   if b[i] == 2: continue;   if b[i] == 0: break;   last = a[i]; z[0] = last": [
        (MANY, SMALL, None),
        ([1, 2, 3], [2, 0, 1], UNSET),
    ],
    "i = 0; while i < N:;   last = a[i];   i += 1; z[0] = last if N != 0 else 9; z[0] += last": [
        (MANY, SMALL, None),
        ([], [], UNSET),
    ],
    each("up(a[i], b[i]) + 1000 * down(a[i], b[i])"): [
        ([TOP - k for k in MANY], [TOP - k for k in SMALL], None),
        ([BOTTOM + k for k in MANY], [BOTTOM + k for k in SMALL], None),
    ],
    each("leaps(a[i], b[i])"): [([BOTTOM, -101, TOP - 5], [TOP, TOP, TOP], None)],
    each("first_odd(a[i], b[i])"): [([TOP, TOP - 1, 5], [BOTTOM, -7, BOTTOM], None)],
    "z[0] = up(a[0], b[0]) + 1000 * down(a[0], b[0])": [
        ([TOP - 25], [TOP], None),
        ([BOTTOM + 25], [BOTTOM], None),
        ([BOTTOM], [BOTTOM + 25], None),
    ],
    "for i in range(a[0], b[0]): z[0] += i % 7; for i in range(b[0], a[0], -1): y[0] += i % 5": [
        ([TOP - 37], [TOP], None),
        ([BOTTOM], [BOTTOM + 37], None),
        ([TOP], [BOTTOM], None),
    ],
}


@pytest.mark.parametrize("route", ["interpreter", *ARTIFACTS])
@pytest.mark.parametrize("body", CASES)
def test_a_call_gives_the_value_that_python_does_or_fails(body, route, tmp_path):
    kernel = loaded(body, route, tmp_path)
    for a, b, status in CASES[body]:
        assert outcome(kernel, a, b) == (status or in_python(body, a, b))


@pytest.mark.parametrize("route", ARTIFACTS)
def test_a_range_that_i64_cannot_count_is_refused_rather_than_skipped(route, tmp_path):
    body = "for i in range(a[0], b[0]):;   if 0 <= i < N: y[i] = 1; for i in range(u64(b[1])):;   z[0] = 7;   break"
    kernel, refusals = loaded(body, route, tmp_path), (Status.BAD_INDEX, Status.OUT_OF_BOUNDS)
    assert outcome(kernel, [-2, 0], [1, TOP]) == [1, 0, 7]
    assert outcome(kernel, [-2, 0], [TOP, 1]) in refusals
    assert outcome(kernel, [-2, 0], [1, -1]) in refusals


@pytest.mark.parametrize(
    "body",
    [
        "z[0] = 1; for i in range(N - 3): last = a[i]; z[0] = last",
        "z[0] = 1; for i in range(N):;   for j in range(N - 3): last = a[j]; " + each("last"),
        "z[0] = 1; for i in range(N):;   for j in range(3, i): last = a[j]; z[0] = last",
        "for i in range(N):;   y[i] = 1;   if i % 4 == 3: last = a[i]; z[0] = last",
        "for i in range(N):;   y[i] = 1;   for j in range(N - 3): last = a[j];   y[i] = last",
        each("2 ** (1 - i)"),
        each("raised(2, 1 - i)"),
        each("halved(1 - i)"),
        "for i in range(N):;   y[i] = 1;   if i == 2: assert False",
        "z[0] = 1; assert N > 3",
        "z[0] = 1; assert False",
    ],
)
def test_what_only_sizes_decide_fails_before_anything_is_written(body):
    a, y, z = np.ones(3, np.int64), np.zeros(3), np.zeros(1)
    with pytest.raises(KernelError, match=r"UNSET_VARIABLE|NEGATIVE_POWER|ASSERTION_FAILED"):
        lanewise.compile(source_of(body), cache=False).load()(a, a, y, z)
    assert not y.any() and not z.any()


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(N):;   for j in range(N): last = a[j]; " + each("last"),
        each("2 ** i + 3 ** (b[i] & 7) + 2 ** (N - 1 - i)"),
        "for i in range(N):;   for j in range(max(i - b[i], 0), i): y[i] += 1",
        "for i in range(N):;   for j in range(b[i], b[i] + 3): y[i] += j",
    ],
)
def test_nothing_is_checked_while_running_where_the_entry_can_tell(body):
    program = analyse(parsed(source_of(body)), Options())
    assert not any(isinstance(stmt, Check) for stmt in walk.statements(program.kernel.body))


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "body",
    [
        "for i in range(N):;   last = a[i] * 3;   y[i] = last; z[0] = last",
        "for i in range(b[0], b[1]):;   last = a[i] * 3;   y[i] = last; z[0] = last",
        "for i in range(N):;   if b[i] > 0: last = a[i]; z[0] = last",
        "top = 0; for i in range(N):;   if b[i] > top:;     top = b[i];     last = i; z[0] = last",
        "for i in range(b[0]): last = a[i]; for j in range(N): last += a[j]; z[0] = last",
    ],
)
def test_the_check_of_a_variable_changes_no_loops_plan(body, target):
    def applied(text):
        decisions = lanewise.compile(source_of(text), target=target, cache=False).decisions
        return {decision.id for decision in decisions if decision.outcome == "applied"}

    assert applied(body) >= applied("last = 0; " + body) != set()


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("check", ["assert b[i] >= 0", "if b[i] < 0: assert False", "t = halved(b[i])"])
def test_an_assert_changes_no_loops_plan(check, target):
    def applied(line):
        source = source_of(f"for i in range(N):;   {line};   y[i] = a[i] * 3")
        decisions = lanewise.compile(source, target=target, cache=False).decisions
        return {decision.id for decision in decisions if decision.outcome == "applied"}

    assert applied(check) >= applied("pass") != set()
