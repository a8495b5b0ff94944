"""Numba is no dependency, so these stand-ins have just the attributes of its objects that are read."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.jitted import assert_same

import lanewise


def instance(module, name, **attributes):
    return type(name, (), {"__module__": module, "__call__": None, **attributes})()


def scalar(name):
    return instance("numba.core.types.scalars", "Type", __str__=lambda _: name)


def njit(*signatures):
    """Each signature has the result's type first."""
    declared = [SimpleNamespace(return_type=scalar(x[0]), args=[*map(scalar, x[1:])]) for x in signatures]
    found = {"_can_compile": not signatures, "nopython_signatures": declared}
    return lambda f: instance("numba.core.registry", "CPUDispatcher", py_func=staticmethod(f), **found)


@njit(("int64", "int64"))
def half(n):
    return n / 2


@njit(("float32", "float32"), ("float64", "float64"))
def square(x):
    return x * x


@njit(("uint32", "uint32", "uint32"))
def rotated(x, count):
    return (x << count) | (x >> (32 - count))


def test_a_signature_converts_what_goes_in_and_out():
    @lanewise.jit
    def caller(n, pixels):
        return half(n), square(pixels[0]), square(0.1), rotated(n, 30)

    want = np.int64(3), np.float32(40_000), np.float64(0.1 * 0.1), np.uint32(0xC000_0001)
    assert_same(caller(7, np.full(9, 200, np.uint8)), want)


def test_a_vectorized_helper_broadcasts():
    def larger(a, b):
        if a > b:
            return a
        return b

    found = {"types": ["dd->d"], "_frozen": True, "_dispatcher": SimpleNamespace(py_func=larger)}
    ufunc, uint8 = instance("numba.np.ufunc.dufunc", "DUFunc", **found), scalar("uint8")

    @lanewise.jit
    def caller(x):
        return ufunc(x[:, None], x[::-1]), ufunc(uint8(2), 3), np.zeros(2, uint8)

    x = np.arange(6)
    assert_same(caller(x), (np.maximum(x[:, None], x[::-1]) * 1.0, np.float64(3), np.zeros(2, np.uint8)))


def test_declared_locals_are_not_ignored():
    typed = instance("numba.core.registry", "CPUDispatcher", py_func=staticmethod(half.py_func), locals={"n": "int32"})

    @lanewise.jit
    def caller(n):
        return typed(n)

    with pytest.raises(lanewise.CompileError, match="`locals` of `half`"):
        caller(2.5)
