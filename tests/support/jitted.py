"""Compares a function under `lanewise.jit` with the same function in plain Python."""

import copy

import numpy as np

import lanewise


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, tuple | list):
        assert len(got) == len(want)
        for a, b in zip(got, want, strict=True):
            assert_same(a, b)
    elif isinstance(want, np.ndarray | np.generic | float | complex):
        got, want = np.asarray(got), np.asarray(want)
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if want.dtype.kind in "fc":
            tolerance = 64 * np.finfo(want.dtype).eps
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got, want)
    else:
        assert got == want


def agrees(function, *args, **named):
    """In what it returns and in what it leaves in its arguments. Gives the compiled function."""
    compiled = function if hasattr(function, "py_func") else lanewise.jit(function)
    theirs, ours = copy.deepcopy(args), copy.deepcopy(args)
    with np.errstate(all="ignore"):
        want = compiled.py_func(*theirs, **named)
    assert_same(compiled(*ours, **named), want)
    assert_same(ours, theirs)
    return compiled
