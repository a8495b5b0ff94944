"""What a call takes, what it gives back, and how it fails."""

import types

import numpy as np
import pytest
from support.jitted import agrees, assert_same

import lanewise

rng = np.random.default_rng(0)
GAIN, TABLE, OFFSETS = 2.0, np.arange(5.0), [1, 2]
settings = types.SimpleNamespace(bias=1)


@lanewise.jit
def axpy(a, x, y, shift=0, *, power=1):
    y[...] = a * x**power + y + shift
    return y


@pytest.mark.parametrize(
    "view",
    [
        lambda m: m,
        lambda m: m.T,
        lambda m: m[::2, 1:],
        lambda m: m[::-1, ::-3],
        lambda m: m.T[1:, ::-1],
        lambda m: m[:1],
        lambda m: m[:0],
        lambda m: m[2, 3, ...],
        lambda m: m.view("c16")[::-1, ::2],
    ],
)
def test_views_are_written_in_place(view):
    x, ours = rng.random((12, 18)), rng.random((12, 18))
    theirs, target = ours.copy(), view(ours)
    assert axpy(2, view(x), target) is target
    axpy.py_func(2, view(x), view(theirs))
    assert_same(ours, theirs)


def test_defaults_and_keywords():
    x, y = rng.random(9), rng.random(9)
    agrees(axpy, 2, x, y, 3)
    agrees(axpy, 2, x, y, power=2)
    agrees(axpy, 2, x, y, power=3, shift=1.5)
    with pytest.raises(TypeError, match="missing a required argument: 'y'"):
        axpy(2, x)


def test_other_libraries_arrays():
    torch = pytest.importorskip("torch")

    class Column:
        def __array__(self, dtype=None, copy=None):
            return TABLE

    y = torch.nn.Parameter(torch.ones(5, dtype=torch.float64))
    with torch.no_grad():
        assert axpy(2, Column(), y) is y
        axpy(1, memoryview(TABLE), y)
    assert y.tolist() == [1, 4, 7, 10, 13]
    m = torch.ones(6, 7).T
    before = m._version
    axpy(1, torch.ones(6), m)
    assert m._version > before
    assert (m == 2).all()


@lanewise.jit
def shifted(x, y):
    doubled = x * 2
    y[1:] = x[:-1]
    for i in range(1, len(x)):
        y[i] += x[i - 1]
    return doubled


@pytest.mark.parametrize(
    "views", [lambda m: (m, m), lambda m: (m[:-2], m[2:]), lambda m: (m, m[::-1]), lambda m: (m[::2], m[1::2])]
)
def test_arguments_that_overlap(views):
    ours = rng.random(20)
    theirs = ours.copy()
    assert_same(shifted(*views(ours)), shifted.py_func(*views(theirs)))
    assert_same(ours, theirs)


def test_a_returned_view_shares_memory():
    @lanewise.jit
    def tail(m, k):
        return m[k:, ::-2].T

    m = rng.random((8, 9))
    assert_same(tail(m, 3), m[3:, ::-2].T)
    assert np.shares_memory(tail(m, 3), m)


def test_globals_are_followed(monkeypatch):
    @lanewise.jit
    def scaled(i):
        return GAIN * TABLE[i] + OFFSETS[1] + settings.bias

    assert scaled(2) == 7
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert scaled(2) == 9
    monkeypatch.setitem(globals(), "TABLE", np.ones(7))
    monkeypatch.setitem(globals(), "OFFSETS", [0, 0])
    assert scaled(6) == 4
    TABLE[6], OFFSETS[1] = 2, 10
    assert scaled(6) == 17
    monkeypatch.setattr(settings, "bias", 0)
    assert scaled(6) == 16


def test_array_expressions_need_no_temporaries():
    @lanewise.jit
    def spread(x, y):
        gap = np.where(x > y, x - y, np.exp(y) * 2)
        return (gap * gap).sum(axis=1).max() + np.clip(gap, 0, 1).mean()

    args = rng.random((50, 60)), rng.random(60)
    agrees(spread, *args)
    source = spread._variants_for(args).usual(args).translation.source
    assert "zeros(f64, X_N_1, " not in source


@lanewise.jit
def checked(x, y, at):
    if len(x) > 50:
        raise RuntimeError(f"{len(x)} is more than {50:.1f} {{items}}")
    assert at != 7, "not seven"
    return (x + y)[at] + x[1:][at] + x[:at].max()


@pytest.mark.parametrize(
    ("lengths", "at", "error", "message"),
    [
        ((60, 60), 1, RuntimeError, r"^60 is more than 50.0 \{items\}"),
        ((9, 9), 7, AssertionError, "not seven"),
        ((9, 10), 1, ValueError, "broadcast"),
        ((9, 9), 8, IndexError, "out of bounds"),
        ((9, 9), -9, IndexError, "out of bounds"),
        ((9, 9), 0, ValueError, "empty"),
    ],
)
def test_failures_are_pythons(lengths, at, error, message):
    args = *map(np.ones, lengths), at
    with pytest.raises(error):
        checked.py_func(*args)
    with pytest.raises(error, match=message) as caught:
        checked(*args)
    assert __file__ in caught.value.__notes__[0]


def test_an_index_from_data_is_checked():
    @lanewise.jit
    def counts(indices, out):
        for at in indices:
            out[at] += 1

    agrees(counts, np.array([0, -1, 3, -6, 2]), np.zeros(6))
    for wrong in (6, -7):
        with pytest.raises(IndexError):
            counts(np.array([0, 1, 2, 3, wrong]), np.zeros(6))


def test_an_index_that_wraps_under_a_condition_on_data():
    @lanewise.jit
    def filled(m):
        for i in range(m.shape[0]):
            for j in range(m.shape[1]):
                m[i, j] += 1
                if m[i, j] > 1.5:
                    m[i, j] = m[i - 1, j]
                if m[i, j] < 1.2:
                    continue
                m[i, j] -= m[i, j - 1]

    agrees(filled, rng.random((6, 7)))


def test_an_extent_that_turns_out_to_be_one_is_stretched():
    @lanewise.jit
    def added(x, k):
        return x[:k] + x

    agrees(added, rng.random(8), 8)
    agrees(added, rng.random(8), 1)


def test_a_read_only_array_is_not_written():
    y = np.ones(9)
    y.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        axpy(1, y, y)


def test_a_variable_that_no_iteration_set():
    @lanewise.jit
    def last(n):
        for i in range(n):
            square = i * i
        return square

    assert last(4) == 9
    with pytest.raises(UnboundLocalError, match="square"):
        last(0)
