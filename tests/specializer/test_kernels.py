"""The kernel's text leaves the compiler free to do what it would for one written by hand."""

import numpy as np
import pytest
from support.jitted import agrees

import lanewise

rng = np.random.default_rng(0)
POINTS = rng.random((21, 3))


def compiled(function, *args):
    """The kernel's source, and what was done to it."""
    variant = agrees(function, *args)._variants_for(args).usual(args)
    decisions = variant.result.decisions
    return variant.translation.source, {f"{each.kind}/{each.code}" for each in decisions if each.outcome == "applied"}


def test_counting_into_a_new_array_is_a_histogram():
    def histogram(x, bins):
        counts = np.zeros(bins, np.int64)
        for value in x:
            at = int(value * bins)
            if 0 <= at < bins:
                counts[at] += 1
        return counts

    assert "privatize/histogram" in compiled(histogram, rng.normal(size=5000), 10)[1]


def test_a_small_array_that_iterations_share_becomes_variables():
    def energy(points):
        r, total = np.empty(3), 0.0
        for i in range(len(points)):
            for j in range(i):
                for k in range(3):
                    r[k] = points[i, k] - points[j, k - 1]
                total += np.dot(r, r)
        return total

    source, done = compiled(energy, POINTS)
    assert "zeros" not in source
    assert "parallelize/reduction" in done


def test_a_small_array_stays_in_memory_if_data_picks_its_elements():
    def largest(points):
        counts = np.zeros(3)
        for point in points:
            counts[np.argmax(point)] += 1
        return counts[0] - counts[2]

    assert "zeros" in compiled(largest, POINTS)[0]


def test_a_short_loop_stays_if_only_data_keeps_it_in_bounds():
    def shifted(points):
        total = points[0, 0]
        for point in points:
            total += 1
            for k in range(3):
                if point[k] > 2:
                    total += point[k + 1]
        return total

    assert "range(3)" in compiled(shifted, POINTS)[0]


def test_a_short_window_of_a_large_call_leaves_the_lanes_to_the_loop_around_it():
    def rolling_max(x, window):
        out = np.zeros(len(x))
        for i in range(window, len(x)):
            highest = x[i]
            for j in range(i - window, i):
                highest = max(highest, x[j])
            out[i] = highest
        return out

    for x, window, is_outer in [(rng.random(5000), 5, True), (rng.random(50), 5, False)]:
        function = agrees(rolling_max, x, window)
        variant = function._variants_for((x, window)).usual((x, window))
        assert bool(variant.translation.arguments.short_sizes()) == is_outer
        lanes = [each for each in variant.result.decisions if each.kind == "vectorize" and each.outcome == "applied"]
        assert not is_outer or [each.id.count("/") for each in lanes] == [1]
        agrees(function, rng.random(700), 300)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_sorts_and_medians_of_every_short_length(dtype):
    @lanewise.jit
    def ordered(x):
        return np.sort(x), np.argsort(x, kind="stable"), np.median(x)

    for length in [*range(5, 40), 1000]:
        for values in (3, 1000):
            x = rng.integers(0, values, length).astype(dtype)
            agrees(ordered, x)
    if dtype != "i2":
        agrees(ordered, np.where(x < 99, np.nan, x))


def test_only_a_call_that_may_have_to_start_again_looks_ahead():
    def picked(x, y, out):
        for i in range(len(x)):
            if x[i] > 0.5:
                out[i] = y[i]

    def lagging(x, y, out):
        for i in range(len(x)):
            out[i] += y[3 - i]
            if x[i] > 0.5:
                out[i] = y[i]

    args = np.arange(9.0), rng.random(9), np.zeros(9)
    for function, looks_ahead in [(picked, False), (lagging, True)]:
        translation = lanewise.jit(function)._variants_for(args).usual(args).translation
        result = lanewise.compile(translation.source, options=translation.options, emit=["ir"])
        assert (b".dry" in result.artifacts[0].content) == looks_ahead
        agrees(function, *args)
    with pytest.raises(IndexError):
        lanewise.jit(picked)(args[0], np.zeros(5), np.zeros(9))


@pytest.mark.parametrize("shape", [(5, 7), (0, 3), (3, 0), (-2, -3), (-2, 3)])
def test_a_flattened_loop_becomes_a_nest(shape):
    def table(rows, columns):
        out = np.zeros((9, 9))
        for at in range(rows * columns):
            i, j = at // columns, at % columns
            out[i, j] = at + 0.5 * j
        return out

    source, done = compiled(table, *shape)
    assert min(shape) < 0 or ("//" not in source and "parallelize/independent" in done)
