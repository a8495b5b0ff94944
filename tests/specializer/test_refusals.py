"""What cannot be compiled is reported at once, at the user's lines."""

import inspect
import math

import numpy as np
import pytest
from support.jitted import agrees

import lanewise

X, BYTES = np.arange(9.0), np.arange(200, 209, dtype=np.uint8)


def faults(function, *args):
    with pytest.raises(lanewise.CompileError) as caught:
        lanewise.jit(function)(*args)
    with open(__file__) as file:
        lines = file.read().splitlines()
    assert all(__file__ in note for note in caught.value.__notes__)
    return [(lines[each.line - 1][each.column - 1 :], each.message) for each in caught.value.diagnostics]


def noisy(x):
    return x + np.random.rand()


def test_all_faults_are_in_one_error():
    def many(x):
        seen = {}
        found = []
        for i in sorted(x):
            found.append(i)
            print(x[0])
        try:
            y = math.gamma(x[0]) + np.fft.fft(x)
        except ValueError:
            y = noisy(x)
        return seen, y

    got = faults(many, X)
    starts = ["np.random.rand()", "{}", "sorted(x)", "found.append", "print(", "try:", "math.gamma", "np.fft.fft"]
    assert [text[: len(start)] for (text, _), start in zip(got, starts, strict=True)] == starts
    assert "a list that changes" in got[3][1]
    assert "`gamma` is not supported" in got[6][1]


def kept_wider(x):
    total = 0.0
    for v in x:
        total += v * v
    return total


def summed(x):
    total = 0
    for v in x:
        total += v
    return total


def compared(x):
    return abs(x[0] - x[1]) > 3


def hashed(x):
    return (x[0] * x[1]) >> 4


def counted(x):
    return (x[0] > 1) + (x[1] > 1)


@pytest.mark.parametrize(
    ("function", "array", "cast"),
    [
        (kept_wider, BYTES, "np.int64("),
        (summed, BYTES, "np.uint8("),
        (compared, BYTES, "np.int64("),
        (hashed, BYTES.astype("u4"), "np.uint32("),
        (counted, X, "int("),
    ],
)
def test_integers_that_numba_would_compute_differently(function, array, cast):
    ((_, message),) = faults(function, array)
    assert cast in message


def test_the_casts_that_are_named_work():
    def squares(x):
        exact, wrapped = 0, 0
        for v in x:
            exact += np.int64(v) * v
            wrapped += np.int64(np.uint8(v * v))
        x[0] = x[1] * x[2]
        return exact, wrapped

    agrees(squares, BYTES)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def growing(x):
    for i in range(3):
        x = np.zeros(len(x) + i)
    return x


@pytest.mark.parametrize(
    ("function", "args", "words"),
    [
        (factorial, (3,), "recursion"),
        (growing, (X,), "known before the loop"),
        (summed, ([1, 2],), "`x` is a list"),
        (summed, (X.astype("f2"),), "float16"),
        (hashed, (X,), "does not take float64"),
        (hashed, (3,), "takes no subscript"),
    ],
)
def test_a_refusal_names_its_cause(function, args, words):
    assert words in faults(function, *args)[0][1]


def test_a_function_needs_its_source():
    namespace = {}
    exec("def f(x):\n    return x", namespace)
    with pytest.raises(lanewise.RequestError, match="source of `f`"):
        lanewise.jit(namespace["f"])(1)


def test_it_looks_like_the_function():
    assert inspect.signature(lanewise.jit(summed)) == inspect.signature(summed)
    assert lanewise.jit(summed).__name__ == "summed"


def test_arguments_go_by_the_users_names():
    @lanewise.jit
    def square(side):
        return side * side

    with pytest.raises(lanewise.KernelError, match=r"^side = \d+ does not fit"):
        square(2**70)
    with pytest.raises(lanewise.CompileError, match="`side` is a matrix"):
        square(np.eye(2).view(np.matrix))


def test_a_callable_that_cannot_be_hashed():
    class Scale:
        __hash__ = None

        def __call__(self, x):
            return 2 * x

    scale = Scale()

    def caller(x):
        return scale(x)

    assert faults(caller, X) == [("scale(x)", "the function `Scale` is not supported")]


def test_a_nest_that_needs_too_many_versions(monkeypatch):
    def nest(x, n):
        for _ in range(n):
            for _ in range(n):
                for _ in range(n):
                    x = x + 1
        return x

    agrees(nest, X, 2)
    monkeypatch.setattr("lanewise.specializer.python.loops._LONGEST", 50)  # the real limit takes seconds to reach
    assert "assign to `name[:]`" in faults(nest, X, 2)[0][1]
