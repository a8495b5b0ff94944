"""`@lanewise.kernel`."""

# ruff: noqa: F821, UP037
from __future__ import annotations

from math import pi

import numpy as np
import pytest

import lanewise

SCALE = np.float64(0.5)
LOWEST = -float("inf")


def halved(value: f32):
    return value * SCALE


def both(value: f32):
    return halved(value), max(value, LOWEST) * f32(pi)


@lanewise.kernel
def split(x: f32[N], low: f32[N], high: "f32[N]"):
    """Splits each value."""
    for i in range(N):
        low[i], high[i] = both(x[i])


def test_a_kernel_brings_its_helpers_and_constants():
    x = np.arange(19, dtype=np.float32)
    low, high = np.empty_like(x), np.empty_like(x)
    split(x, low, high=high, N=19)
    assert (low == x / 2).all() and (high == x * np.float32(pi)).all()
    assert (split.__name__, split.__doc__) == ("split", "Splits each value.")
    with pytest.raises(lanewise.KernelError, match="must have shape"):
        split(x, low, high[1:])


def test_decisions_have_the_lines_of_the_python_file():
    (vectorized,) = (decision for decision in split.result.decisions if decision.kind == "vectorize")
    assert (vectorized.outcome, vectorized.line) == ("applied", split.__wrapped__.__code__.co_firstlineno + 3)


def test_a_nested_kernel_takes_options_and_its_closure():
    def adder(step):
        renamed = halved

        @lanewise.kernel(
            emit=["library", "cpp"],
            options={"bind": {"N": 3}},
        )
        def add(größe: "f32[N]", self: "f32"):
            for SCALE in range(N):
                größe[SCALE] += step + renamed(self)

        return add

    x = np.zeros(3, np.float32)
    adder(2)(x, self=1.0)
    adder(-7)(x, self=1.0)
    assert x.tolist() == [-4, -4, -4]
    assert b"BAD_SIZE" in adder(1).result.artifact("cpp")


def test_a_fault_is_shown_at_its_place():
    def broken(x: f32[N]):
        for i in range(N):
            x[i] = x[i + 1]

    with pytest.raises(lanewise.CompileError) as caught:
        lanewise.kernel(broken)
    (diagnostic,), line = caught.value.diagnostics, broken.__code__.co_firstlineno + 2
    assert (diagnostic.code, diagnostic.line, diagnostic.column) == ("out-of-bounds", line, 20)
    assert caught.value.__notes__ == [f'in "{__file__}", line {line}: x[i] = x[i + 1]']


def test_a_function_without_a_file_is_refused():
    scope = {}
    exec("def typed_in(x): pass", scope)
    with pytest.raises(lanewise.RequestError, match=r"write it in a \.py file"):
        lanewise.kernel(scope["typed_in"])
    with pytest.raises(lanewise.RequestError, match="written with def"):
        lanewise.kernel(lambda x: x)
