"""A product reads a right operand in place where that already lies in panels."""

import json

import pytest
from support.agree import agree

import lanewise

AVX2 = "cpu:x86-64-v3"  # its tile has 16 columns
EMIT = ["library", "schedule"]


def product(rows="M", depth="K", columns=16, pitch=16, weight="f32"):
    return f"""def k(a: f32[{rows}, {depth}], w: {weight}[3, {depth}, {pitch}], c: f32[{rows}, {3 * columns}]):
    for p in range(3):
        for i in range({rows}):
            for j in range({columns}):
                s = f32(0)
                for k in range({depth}):
                    s += a[i, k] * w[p, k, j]
                c[i, p * {columns} + j] = max(s, 0)
"""


def convolution(run):
    return f"""def k(x: f32[{5 * 5 * run}], w: f32[{3 * run * 16}], y: f32[{2 * 3 * 16}]):
    for h in range(2):
        for i in range(3):
            for j in range(16):
                s = f32(0)
                for r in range(3):
                    for k in range({run}):
                        s += x[(h + r) * {5 * run} + i * {run} + k] * w[r * {run * 16} + k * 16 + j]
                y[h * 48 + i * 16 + j] = s
"""


def steps_of(result):
    return {step["step"]: step for step in json.loads(result.artifact("schedule"))}


def assert_in_place(result):
    steps = steps_of(result)
    assert "stage" not in steps and steps["prefetch"]["over"]
    assert any((each.kind, each.outcome) == ("tile", "applied") and each.evidence for each in result.decisions)


def test_any_size():
    """With edges, one row, blocks of the depth, blocks of rows, and nothing to do."""
    sizes = [{"M": m, "K": k} for m, k in [(13, 9), (1, 5), (2, 530), (200, 2), (7, 0), (0, 3)]]
    assert_in_place(agree(product(), AVX2, sizes=sizes, values="whole", emit=EMIT))


@pytest.mark.parametrize(
    "source",
    [product(2, 40), product(9, 20, 8, 8), product(3, 20, weight="bf16"), convolution(200), convolution(520)],
    ids=["two rows", "a narrow panel", "few rows that convert", "blocks of a window", "blocks of its rows"],
)
def test_known_sizes(source):
    assert_in_place(agree(source, AVX2, sizes=[{}], values="whole", emit=EMIT))


@pytest.mark.parametrize("source", [product(pitch=100), product(weight="bf16")], ids=["not dense", "converted"])
def test_others_are_packed(source):
    assert "stage" in steps_of(lanewise.compile(source, target=AVX2, emit=["schedule"]))


@pytest.mark.parametrize(("rows", "tile"), [(48, 6), (49, 5)])
def test_the_tile_wastes_few_rows(rows, tile):
    assert steps_of(lanewise.compile(product(rows, 64), target=AVX2, emit=["schedule"]))["jam"]["factor"] == tile
