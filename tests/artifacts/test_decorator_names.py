"""`@lanewise.kernel` gives each name the meaning that it has in Python, at the time of the call."""

# ruff: noqa: F821
from __future__ import annotations

import enum
import functools
import math

import numpy as np
import pytest

import lanewise

LENGTH = 5


def run(kernel, value=4.0, dtype=np.float64, length=1):
    x = np.full(length, value, dtype)
    kernel(x)
    return x[0]


def applying(log):
    @lanewise.kernel
    def apply(x: f64[1]):
        x[0] = log(x[0])

    return apply


def scaling(pi):
    @lanewise.kernel
    def scale(x: f64[1]):
        x[0] = f32(x[0]) * pi

    return scale


def plus_one(v: f64):
    return v + 1


def true_exp(v: f64):
    return exp(v)


@pytest.mark.parametrize(
    "function", [math.sqrt, np.sqrt, math.exp, np.log10, np.arcsinh, np.sign, np.rint, np.abs, abs, round, plus_one]
)
def test_a_function_goes_by_its_object(function):
    assert run(applying(function), 6.3) == pytest.approx(function(6.3), rel=1e-15)


@pytest.mark.parametrize(
    "value",
    [math.lgamma, np.sinc, np.max, lambda v: v, functools.partial(plus_one), functools.cache(plus_one), None, math],
)
def test_what_cannot_be_followed_is_refused_where_it_is_used(value):
    with pytest.raises(lanewise.CompileError, match="`log` is ") as caught:
        applying(value)
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.line, diagnostic.column) == (applying.__code__.co_firstlineno + 3, 16)


@pytest.mark.parametrize(
    "number",
    [3, True, 0.1, math.tau, -math.inf, np.float32(0.1), np.float64(0.1), np.float16(0.1), np.uint8(7), np.True_],
)
def test_a_number_computes_as_in_numpy(number):
    assert run(scaling(number), 1.7) == float(np.float32(1.7) * number)


def test_a_subclass_of_a_number_is_followed_unless_it_has_its_own_arithmetic():
    class Odd(float):
        def __rmul__(self, other):
            return 0

    assert run(scaling(enum.IntEnum("Level", "LOW HIGH").HIGH)) == 8
    with pytest.raises(lanewise.CompileError, match="of type Odd"):
        scaling(Odd(2))


def test_own_names_hide_the_languages():
    inf, nan, f32, range, lowest = 1, 20, 300, 4000, -math.inf

    def min(a: f64, b: f64):
        return a + b

    def zeros(a: f64):
        return -a

    @lanewise.kernel
    def own(x: f64[1]):
        x[0] = max(zeros(min(inf + nan, f32 + range)), lowest)

    assert run(own) == -4321


def test_an_own_range_or_type_is_not_taken_for_the_languages():
    f32 = 3

    def range(n: i64):
        return n

    def loops(x: f64[1]):
        for i in range(1):
            x[i] = 0

    def typed(x: f32[1]):
        x[0] = 0

    def local(x: f64[1]):
        x[0] = bitcast(f32, i32(1))

    for function, message in ((loops, "a loop over"), (typed, "not a type"), (local, "not a type")):
        with pytest.raises(lanewise.CompileError, match=message):
            lanewise.kernel(function)


def test_scopes_may_give_one_name_different_objects():
    def adder(step):
        def exp(v: f64):
            return v + step

        return exp

    exp, other, step = adder(100), adder(1000), 0.5

    @lanewise.kernel
    def mixed(x: f64[1]):
        x[0] = exp(x[0]) + other(x[0]) + true_exp(x[0]) + step

    assert run(mixed, 0) == 1101.5


def test_a_variable_does_not_hide_a_function_that_has_another_name():
    from numpy import maximum

    def larger(max: f64):
        return maximum(max, 7)

    @lanewise.kernel
    def clip(x: f64[1]):
        max = maximum(x[0], 5)
        x[0] = max + larger(max)

    def hidden(x: f64[1], max: f64):
        x[0] = maximum(x[0], max)

    assert run(clip) == 12
    with pytest.raises(lanewise.CompileError, match="which a parameter or size hides"):
        lanewise.kernel(hidden)


def test_a_helpers_constant_is_not_the_kernels_size():
    def adder(N):
        def add(v: f64):
            return v + N

        return add

    add = adder(10)

    @lanewise.kernel
    def count(x: f64[N]):
        x[0] = add(N)

    assert run(count, length=3) == 13


def test_a_fault_after_a_renamed_name_keeps_its_place_and_its_words():
    def exp(v: f64):
        return true_exp(v)

    def broken(é: f64[1]):
        é[0] = exp(é[0]) + exp(1, 2)

    with pytest.raises(lanewise.CompileError) as caught:
        lanewise.kernel(broken)
    line = broken.__code__.co_firstlineno + 1
    assert str(caught.value) == f"{line}:28: `exp` takes 1 argument, not 2 [argument-count]"


def test_annotations_see_the_enclosing_function():
    def typed(T, LENGTH):
        @lanewise.kernel
        def double(x: T[LENGTH]):
            x[0] *= 2

        return double

    def helper(f32):
        def same(v: f32):
            return v

        return same

    assert run(typed(np.int16, 2), dtype=np.int16, length=2) == 8
    with pytest.raises(lanewise.KernelError, match="shape"):
        run(typed(np.float64, 2), length=LENGTH)
    with pytest.raises(lanewise.CompileError, match="a function that has returned"):
        applying(helper(np.float64))


def test_a_default_value_is_refused():
    def offset(v: f64, by: f64 = LENGTH):
        return v + by

    with pytest.raises(lanewise.CompileError, match="a default value"):
        applying(offset)


def test_a_wrapper_is_compiled_or_refused():
    @functools.wraps(plus_one)
    def negated(v: f64):
        return -plus_one(v)

    @functools.wraps(plus_one)
    def untyped(*args):
        return -plus_one(*args)

    @functools.wraps(plus_one)
    def narrower(v: f32):
        return plus_one(v)

    assert run(applying(negated)) == -5
    with pytest.raises(lanewise.RequestError, match="a decorator replaced plus_one with untyped"):
        applying(untyped)
    with pytest.raises(lanewise.RequestError, match="a decorator replaced plus_one with narrower"):
        applying(narrower)


def test_a_private_name_in_a_class(monkeypatch):
    monkeypatch.setitem(globals(), "__step", 1)
    monkeypatch.setitem(globals(), "_Kernels__step", 2)

    class Kernels:
        @lanewise.kernel
        def add(x: f64[1]):
            x[0] += __step

    assert run(Kernels.add) == 6


def test_a_global_is_rebound_deleted_and_first_defined(monkeypatch):
    @lanewise.kernel
    def add(x: f64[1]):
        x[0] = abs(x[0]) + LENGTH + floor(pi)

    first = add.result
    assert run(add) == 12
    monkeypatch.setitem(globals(), "LENGTH", 50)
    assert run(add) == 57 and add.result.id != first.id
    monkeypatch.setitem(globals(), "pi", 300)
    assert run(add) == 354
    monkeypatch.setitem(globals(), "abs", plus_one)
    assert run(add) == 355
    monkeypatch.delitem(globals(), "LENGTH")
    for _ in range(2):
        with pytest.raises(lanewise.CompileError, match="`LENGTH` is not defined"):
            run(add)
    monkeypatch.undo()
    assert run(add) == 12 and add.result is first


def test_a_cell_and_a_helper_are_defined_later_and_rebound():
    @lanewise.kernel
    def apply(x: f64[1]):
        x[0] = helper(x[0])

    def helper(v: f64):
        return v * factor

    factor = 2
    assert run(apply) == 8
    factor = 3
    assert run(apply) == 12
    del factor
    with pytest.raises(lanewise.CompileError, match="`factor` is not defined"):
        run(apply)
    helper = plus_one  # noqa: F811
    assert run(apply) == 5


def test_replaced_code_is_followed_or_refused():
    def helper(v: f64):
        return v + 2

    apply = applying(helper)
    helper.__code__ = plus_one.__code__
    assert run(apply) == 5
    helper.__code__ = plus_one.__code__.replace(co_consts=(None, 9))
    with pytest.raises(lanewise.RequestError, match="altered"):
        run(apply)


def test_a_size_stays_a_size_and_a_constant_extent_follows_its_variable(monkeypatch):
    @lanewise.kernel
    def count(x: f64[N + LENGTH]):
        x[0] = N

    monkeypatch.setitem(globals(), "N", 100)
    assert run(count, length=8) == 3
    monkeypatch.setitem(globals(), "LENGTH", 1)
    assert run(count, length=8) == 7
    monkeypatch.delitem(globals(), "LENGTH")
    with pytest.raises(lanewise.CompileError, match="no longer is"):
        run(count, length=8)


def test_a_call_compiles_nothing_while_the_names_hold(monkeypatch):
    apply = applying(plus_one)
    monkeypatch.setattr("lanewise.decorator.resolve", None)
    assert run(apply) == 5


def test_a_kernel_with_an_assert_that_pytest_rewrote():
    @lanewise.kernel
    def even(x: f64[N]):
        assert N % 2 == 0
        x[0] = N

    assert "@pytest_ar" in even.__wrapped__.__code__.co_names
    assert run(even, length=2) == 2
    with pytest.raises(lanewise.KernelError):
        run(even, length=3)
