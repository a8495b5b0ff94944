"""Chains of views, against NumPy."""

import itertools
import math
import random

import numpy as np
import pytest

from lanewise import ir
from lanewise.errors import CompileError
from lanewise.frontend import parse
from lanewise.interpreter import evaluate, interpret
from lanewise.ir import walk
from lanewise.ir.views import view_decisions
from lanewise.status import Status


def grouped(rng, count, groups):
    cuts = [0, *sorted(rng.sample(range(1, count), groups - 1)), count]
    return [list(range(start, stop)) for start, stop in itertools.pairwise(cuts)]


# Each step gives its text, and NumPy's view or None if it must be refused. `spell` writes a number.
def transposing(rng, array, spell):
    order = rng.sample(range(array.ndim), array.ndim)
    return f"transpose(v, {order})", array.transpose(order)


def slicing(rng, array, spell):
    parts, texts, inside = [], [], True
    for axis, extent in enumerate(array.shape):
        start, stop, step = rng.randint(0, extent // 2), rng.randint(extent // 3, extent), rng.choice([1, 1, 2, 3])
        stop += rng.random() < 0.1
        if axis and rng.random() < 0.2:
            part, text, fits = start, spell(start), start < extent
        elif rng.random() < 0.4:
            part, text, fits = slice(None), ":", True
        else:
            part, text, fits = slice(start, stop, step), f"{spell(start)}:{spell(stop)}:{step}", stop <= extent
        parts, texts, inside = [*parts, part], [*texts, text], inside and fits
    return f"v[{', '.join(texts)}]", array[tuple(parts)] if inside else None


def expanding(rng, array, spell):
    axis = rng.randrange(array.ndim)
    factor = rng.choice([size for size in range(1, 7) if array.shape[axis] % size == 0] + [0, 2])
    pair = rng.sample([-1, factor], 2)
    groups = [[at] if at < axis else [at + 1] if at > axis else [at, at + 1] for at in range(array.ndim)]
    texts = [f"v.shape[{at}]" for at in range(array.ndim)]
    texts[axis : axis + 1] = ["-1" if size == -1 else spell(size) for size in pair]
    text = f"expand_shape(v, {groups}, ({', '.join(texts)}))"
    if not factor or array.shape[axis] % factor:
        return text, None
    pair[pair.index(-1)] = array.shape[axis] // factor
    return text, array.reshape(*array.shape[:axis], *pair, *array.shape[axis + 1 :])


def collapsing(rng, array, spell):
    groups = grouped(rng, array.ndim, rng.randint(1, array.ndim))
    merged = array.reshape([math.prod(array.shape[axis] for axis in group) for group in groups])
    return f"collapse_shape(v, {groups})", merged if not merged.size or np.shares_memory(merged, array) else None


@pytest.mark.parametrize("seed", range(8))
def test_a_chain_folds_to_the_elements_that_numpy_picks(seed):
    rng = random.Random(seed)
    for _ in range(50):
        rows, columns = rng.choice([0, 1, 4, 6, 6]), rng.choice([1, 4, 12, 12])
        sizes = {"R": rows, "C": columns, "LD": columns + rng.choice([0, 0, 3]), "one": 1}
        x = view = np.arange(rows * sizes["LD"]).reshape(rows, sizes["LD"])[:, :columns]
        shape = rng.choice(["R, C", f"R, {columns}", f"{rows}, {columns}"])
        source = f"def k(x: i64[{shape}].strides(LD, 1), one: i64):\n    v = x\n"
        for _ in range(rng.randint(1, 5)):
            step = rng.choice([transposing, slicing, expanding, collapsing])
            text, view = step(rng, view, lambda number: rng.choice([f"{number}", f"{number} * one"]))
            source += f"    v = {text}\n"
            if view is None:
                break
        check_chain(source, sizes | {"x": x}, view)


def check_chain(source, values, wanted):
    try:
        kernel, _ = parse(source)
    except CompileError as error:
        assert wanted is None and error.diagnostics[0].code == "bad-view", source
        return
    assert interpret(kernel, values) is (Status.BAD_VIEW if wanted is None else Status.OK), source
    if wanted is not None:
        for stmt in kernel.body:
            if isinstance(stmt, ir.Assign):
                values[stmt.target.name] = evaluate(stmt.value, values)
        offset, *axes = (evaluate(part, values) for part in walk.layout(kernel.body[-1].buffer))
        assert tuple(axes[: wanted.ndim]) == wanted.shape, source
        assert np.array_equal(offset + np.tensordot(axes[wanted.ndim :], np.indices(wanted.shape), 1), wanted), source


@pytest.mark.parametrize(
    ("maker", "status"),
    [("expand_shape(x, [[0, 1]], (a, a))", Status.BAD_VIEW), ("zeros(f32, a, a)", Status.BAD_SIZE)],
)
@pytest.mark.parametrize(("a", "size"), [(1 << 32, 0), (-2, 4)])
def test_extents_whose_product_only_looks_right_are_refused(maker, status, a, size):
    kernel, _ = parse(f"def k(x: f32[N], a: i64):\n    v = {maker}")
    assert interpret(kernel, {"x": np.zeros(size, np.float32), "a": a, "N": size}) is status


def test_decisions_give_layouts_in_the_authors_names():
    kernel, _ = parse(
        """
def k(x: f32[R, 12], at: i64[R]):
    half = R // 2
    v = collapse_shape(expand_shape(x[:half, :], [[0], [1, 2]], (-1, 3, 4)), [[0, 1], [2]])
    for r in range(R):
        x[r, 0] = 1
    for r in range(R):
        w = x[r, 2:10:2]
        w = x[at[r], :]
"""
    )
    assert [(found.id, found.line, found.details) for found in view_decisions(kernel)] == [
        ("k/v:view", 4, {"offset": 0, "sizes": ["R // 2 * 3", 4], "strides": [4, 1]}),
        ("k/w:view", 8, {"offset": "r * 12 + 2", "sizes": [4], "strides": [2]}),
        ("k/w#2:view", 9, {"offset": "at[r] * 12", "sizes": [12], "strides": [1]}),
    ]
