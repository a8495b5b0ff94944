"""Filters that run in pieces from a guessed state give the bits that they give in order."""

import textwrap

import numpy as np
import pytest
from support.agree import agree
from support.cpp import Builder

import lanewise

EACH = "s, t = 0.0, 1.0\nfor i in range(N):\n "
FILTERS = {
    "leaky": "for i in range(1, N):\n y[i] = y[i - 1] * a + x[i]",
    "backwards": "for i in range(N - 2, -1, -1):\n y[i] = x[i] - a * y[i + 1]",
    "every other": "for i in range(2, N, 2):\n y[i] = y[i - 2] * a + x[i]",
    "second order": "for i in range(2, N):\n y[i] = y[i - 1] * a - y[i - 2] * (a * 0.5) + x[i]",
    "average": EACH + "s += (1 - a) * (x[i] - s)\n y[i] = s",
    "envelope": EACH + "t = max(t * a, abs(x[i]))\n y[i] = t",
    "last state": EACH + "s = s * a + x[i]\ny[0] = s",
}


def source_of(body):
    return f"def kernel(a: f32, x: f32[N], y: f32[N]):\n{textwrap.indent(body, '    ')}\n"


def is_guessed(result):
    return any(each.kind == "guess" and each.outcome == "applied" for each in result.decisions)


def signals(length):
    noise = np.random.default_rng(length).standard_normal(length).astype("f4")
    at = np.arange(length)
    yield noise
    yield np.where(at < length // 3, -noise * noise, np.float32(-0.0))  # a true state of -0.0 meets a guess of 0.0
    yield np.where(at == length // 3, np.float32("inf"), noise)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("target", ["cpu", "mlir"])
def test_the_bits_are_those_of_the_loop_in_order(name, target):
    result = lanewise.compile(source_of(FILTERS[name]), target=target)
    assert is_guessed(result)
    pieces, in_order = result.load(), lanewise.compile(source_of(FILTERS[name]), options={"schedule": []}).load()
    for length in (1, 385, 512, 513, 514, 1027, 2049, 2200, 9001):
        for a in (0.0, 0.25, 0.75, 0.99, 1.0, -1.0):  # forgotten at once, within a piece, in some pieces, never
            for x in signals(length):
                got, wanted = np.zeros((2, length), "f4")
                pieces(a, x, got)
                in_order(a, x, wanted)
                np.testing.assert_array_equal(got, wanted)
                assert np.array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


def test_the_cpp_agrees(tmp_path):
    load = Builder(tmp_path, "g++", "-O1").load
    agree(source_of(FILTERS["second order"]), sizes=[{"N": 2200}], fill={"a": 0.75}, emit=["cpp"], load=load)


def test_filtering_in_place_runs_in_order():
    agree(source_of(FILTERS["average"]), sizes=[{"N": 2200}], fill={"a": 0.75}, aliases={"y": ("x", 0)})


@pytest.mark.parametrize("update", ["s += x[i]", "t *= x[i]", "s += a * x[i]"])
def test_state_that_never_forgets_is_not_guessed(update):
    assert not is_guessed(lanewise.compile(source_of(f"{EACH}{update}\n y[i] = s - t")))
