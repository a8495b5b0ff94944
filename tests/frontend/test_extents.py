"""Extents that are not affine, and buffers of rank 0."""

import numpy as np
import pytest
from support.routes import ROUTES, agree_by, same_as_python

import lanewise
from lanewise.errors import CompileError, KernelError
from lanewise.status import Status

HEADS = """
def add(total: f32[()], term: f32):
    total[()] += term

def k(x: f32[T, H * D], scale: f32[H], y: f32[T, H, (D + 1) // 2], rest: f32[D % 4], gain: f32[()], total: f32[()]):
    for t in range(T):
        for h in range(H):
            for d in range(D // 2):
                y[t, h, d] = (x[t, h * D + 2 * d] + x[t, h * D + 2 * d + 1]) * scale[h] * gain[()]
    for d in range(len(rest)):
        rest[d] = d + gain.size + gain.ndim
    for h in range(H):
        add(total, scale[h])
"""


def arguments(tokens, heads, depth):
    shapes = (tokens, heads * depth), heads, (tokens, heads, (depth + 1) // 2), depth % 4, (), ()
    rng = np.random.default_rng(0)
    return [np.array(rng.integers(1, 9, shape), "f4") for shape in shapes]


def test_the_meaning_is_pythons():
    arrays = arguments(2, 3, 5)
    expected = [array.copy() for array in arrays]
    scope = {"T": 2, "H": 3, "D": 5}
    exec("from __future__ import annotations\n" + HEADS, scope)
    kernel = lanewise.compile(HEADS).load()
    for _ in range(3):  # later calls are checked in machine code
        scope["k"](*expected)
        kernel(*arrays)
        for got, wanted in zip(arrays, expected, strict=True):
            np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("route", ROUTES)
def test_each_back_end(route, tmp_path):
    sizes = [dict(zip("THD", each, strict=True)) for each in ((2, 3, 37), (3, 0, 2), (1, 2, 0), (5, 4, 1))]
    agree_by(route, tmp_path, HEADS, sizes=sizes, values="whole")


@pytest.mark.parametrize("target", ["cpu", "mlir", "cuda", "intel"])
def test_a_call_takes_arrays_of_rank_0(target):
    source = "def k(x: f32[N], total: f32[()]):\n    for i in range(N):\n        total[()] += x[i]"
    kernel, total = lanewise.compile(source, target=target).load(emulate=True), np.zeros((), "f4")
    kernel(np.float32([1, 2, 3]), total)
    assert total == 6
    with pytest.raises(KernelError, match="total must have shape"):
        kernel(np.float32([1]), np.zeros(2, "f4"))
    with pytest.raises(KernelError, match="x must have shape"):
        kernel(np.zeros((), "f4"), total)


def test_a_size_that_no_extent_is_linear_in_is_passed_by_name():
    kernel, y = lanewise.compile("def k(y: i64[H // 2, H * H]):\n    y[0, 0] = H").load(), np.zeros((1, 9), "i8")
    with pytest.raises(KernelError, match="do not tell H"):
        kernel(y)
    with pytest.raises(KernelError, match="must have shape"):
        kernel(y, H=2)
    kernel(y, H=3)
    assert y[0, 0] == 3


@pytest.mark.parametrize(
    ("layout", "length"),
    [("[A * B % 7 + 1]", 3), ("[A * B // A // B]", 1), ("[2].strides(A * B % 7 - 1)", 2)],
)
def test_sizes_that_would_wrap_inside_a_formula_are_refused(layout, length):
    kernel = lanewise.compile(f"def k(y: i64{layout}):\n    for i in range(len(y)):\n        y[i] = 1").load()
    with pytest.raises(KernelError) as caught:
        kernel(np.zeros(length, "i8"), A=1 << 32, B=1 << 32)
    assert caught.value.status is Status.BAD_SIZE


def test_a_helper_solves_a_product_of_sizes():
    source = """
def depth(x: i64[H * D], half: i64[D // 2], w: i64[H]):
    return D

def k(x: i64[N], y: i64[M]):
    y[0] = depth(x, x[0:2], y)
"""
    same_as_python(source, {"N": 15, "M": 3}, np.zeros(15, "i8"), np.zeros(3, "i8"), D=5)


@pytest.mark.parametrize(
    ("statement", "code", "column"),
    [
        ("x[0] = s", "not-a-number", 12),
        ("s[0] = 1", "subscript-count", 5),
        ("x[()] = 1", "subscript-count", 5),
        ("x[0] = s[()][()]", "not-a-buffer", 12),
        ("x[0] = len(s)", "bad-axis", 16),
        ("x[0] = s.shape[0]", "bad-axis", 12),
        ("v = transpose(s, ())", "bad-axis", 19),
        ("x[N // 2] = 1", "out-of-bounds", 5),
    ],
)
def test_faults(statement, code, column):
    with pytest.raises(CompileError) as caught:
        lanewise.compile(f"def k(x: f32[N // 2], s: f32[()]):\n    {statement}\n")
    (fault,) = caught.value.diagnostics
    assert (fault.code, fault.line, fault.column) == (code, 2, column)


def test_the_decorator_takes_both():
    @lanewise.kernel
    def k(x: "f32[R * C]", w: "f32[C]", last: "f32[()]"):  # noqa: F821
        last[()] = x[(R - 1) * C] * w[0]  # noqa: F821

    k(np.arange(6, dtype="f4"), np.float32([2, 0]), last := np.zeros((), "f4"))
    assert last == 8


def test_the_header_spells_out_the_extents():
    (header,) = lanewise.compile(HEADS, emit=["header"]).artifacts
    assert b"f32[T, H, (D + 1) // 2]" in header.content
