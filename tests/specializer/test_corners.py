"""Where views, late evaluation, joined paths or NumPy's own rules could give a wrong value."""

import numpy as np
import pytest
from support.jitted import agrees

import lanewise

X, M = np.arange(7.0) * 3 % 5 - 1, np.arange(30.0).reshape(5, 6) % 7
Y, Z = X[::-1] + 0.5, X + 1j * X[::-1]
CASES, FAILURES = [], []


def case(*args, raises=None, match=None):
    def add(function):
        given = (function, args, raises, match) if raises else (function, args)
        (FAILURES if raises else CASES).append(pytest.param(*given, id=function.__name__))
        return function

    return add


def either(condition, x, y):
    if condition:
        return x
    return y


@case(X)
def first_set_by_an_iteration(x):
    total = 0.0
    for i in range(len(x)):
        if i:
            total += x[i] * previous  # noqa: F821
        previous = x[i]  # noqa: F841
    return total


@case(M)
def small_array_made_by_some_iterations(m):
    out = np.zeros((len(m), 3))
    for i in range(len(m)):
        if i % 3 == 0:
            total = np.zeros(3)
        total += m[i, :3]
        out[i] = total
    return out


@case(X, Y)
def two_arrays_shrink(prices, values):
    for _ in range(len(prices) - 1):
        prices = prices[:-1] * 0.5
        values = np.maximum(values[1:] + values[:-1], prices)
    return values[0]


@case(X, Y)
def each_pair_is_swapped_on_its_own(x, y):
    a, b, c, d, e, f, g, h = x, y, x, y, x, y, x, y
    for value in x:
        if value > 0:
            a, b = b, a
        if value > 1:
            c, d = d, c
        if value > 2:
            e, f = f, e
        if value < 0:
            g, h = h, g
    return a[0] + 2 * c[0] + 4 * e[0] + 8 * g[0]


@case(Z)
def halves_are_views(z):
    held, doubled = z.real, z * 2
    z[0] = 9
    z.real[::2] = z.imag[::2]
    doubled.imag += 1
    z.real, z.imag = z.imag, z.real
    return held, doubled.imag, z.imag[1:]


@case(X)
def tuple_is_made_before_its_loop(x):
    s = x[0]
    for _ in range(2):
        for value in (s, s, x[1]):
            s += value
            x[1] += 1
    return s


@case(X, Y, 3)
@case(X, Y, 6)
def operations_on_either_array(x, y, n):
    either(n > 4, x, y)[0] = 5
    (x if n > 5 else y[1:])[1] += 2
    tail = (x if n > 4 else y * 2)[1:]
    tail[0] = 7
    return either(n > 4, x, y.astype(np.float32)).argmax(), either(n > 4, x, y), either(n > 4, x, None) is None


@case(M, M[1:] * 2, True)
@case(M, M[1:] * 2, False)
def loop_over_either_array(x, y, first):
    for i, row in enumerate(either(first, x, y)):
        row[0] = i
        for value in either(i % 2, row, x[0, 2:] + 1):
            row[1] += value


@case(M)
@case(M[:0], raises=TypeError, match="NoneType")
def starts_as_none(m):
    total = None
    for row in m:
        total = row * 1 if total is None else total + row
    return total[0] + total.sum(), sum(m) * 2


@case(M)
def slices_of_one_stretch(m):
    for k in range(3):
        m += m[:, k : k + 1] * m[k : k + 1] / 64


@case(X)
def arrays_shrink_in_loops(x):
    y = x
    for i in range(3):
        x = x[x > i - 1]
    while len(y) > 2:
        y = y[1:] + y[:-1]
    return x, y


@case(X, raises=ValueError, match="largest shape")
def array_grows_in_loop(x):
    for _ in range(3):
        x = np.concatenate((x, x[:1]))
    return x


@case(M)
def ravelled_window_is_a_copy(m):
    window = m[1:4, 1:4].ravel()
    m[1, 1] = 99
    window[1] = -1
    return window


@case(M, 5)
@case(M, 6, raises=ValueError, match="depends on its strides")
def write_reaches_next_iteration(m, width):
    row, total = m[:, :width].ravel(), m[0, 0]
    for _ in range(3):
        total += row[0]
        m[0, 0] += 1
    return total


@case(M, raises=lanewise.CompileError, match="`.flat`")
def write_through_flat(m):
    m.T.flat[3] = 5


@case(M)
def masks_on_later_axes(m):
    m[:, m[0] > 1] += 1
    return m[1:, m[1] > 2], m[[0, 1], m[0] > 4]


@case(M)
def along_axes(m):
    return np.median(m, axis=0), np.argsort(m, kind="stable"), np.concatenate((m, m), axis=None)


@case(M, np.arange(36.0).reshape(3, 6, 2))
def dot_with_a_stack(m, stack):
    return np.dot(m, stack)


@case(M)
def stacks(m):
    rows = np.stack((m, m + 1), axis=1), np.vstack((m, m[0])), np.column_stack((m[:, 0], m))
    return rows, np.hstack((m, m)), np.hstack((m[0], 1)), np.append(m, 1), np.argwhere(m > 2)


@case(M, Z, np.array([np.nan, 2, 1, np.nan, 2]))
def comparisons_and_products(m, z, x):
    return np.inner(m, m[1:]), np.vdot(z, z), np.array_equal(m, m + 0), np.array_equal(m, m.T), np.unique(x)


@case(X, 3)
def bounds_from_a_branch(x, n):
    if n > 2:
        x = x[n:]
    for _ in range(n):
        x = x * 2
    return x, n in range(len(x)), n in range(9, 0, -2), n in range(0, 9, 2), np.mean([2 * value for value in x])


def bump(x):
    x[1] += 1
    return 99


@case(X)
def owner_is_read_before_arguments(x):
    return x[1].clip(0, bump(x))


def twice(items):
    return sum(items) + sum(items)


@case(X, raises=lanewise.CompileError, match="an iterator")
def iterator_is_used_up(x):
    return twice(reversed(x))


@case(X > 0)
def bools(b):
    return b**2, np.clip(b, 0, 1), (1, 2) == [1, 2]


@case(X * 200)
def floats_wrap_in_narrow_integers(x):
    return x.astype(np.uint8), x.astype(np.uint32)


@case(2.675, 0.125, -0.285)
def python_rounds_exactly(a, b, c):
    return round(a, 2), round(b, 2), round(c, 2)


@case(np.array([3, 2**31 + 1, -7]), 35)
@case(np.array([3, 200, 7], np.uint8), 5)
@case(np.array([3]), -1, raises=ValueError, match="negative power")
def integer_powers_are_exact(x, n):
    return x**2, x**3, x**n, 3**n, -(x**4)


@case(3, 0, raises=ZeroDivisionError, match="by zero")
def integer_division(a, b):
    return a // b


@case(np.uint64(2**63), raises=OverflowError, match="uint64")
def large_integer(a):
    return int(a)


@pytest.mark.parametrize(("function", "args"), CASES)
def test_agrees(function, args):
    agrees(function, *args)


@pytest.mark.parametrize(("function", "args", "error", "match"), FAILURES)
def test_fails(function, args, error, match):
    with pytest.raises(error, match=match):
        lanewise.jit(function)(*(each.copy() if isinstance(each, np.ndarray) else each for each in args))
