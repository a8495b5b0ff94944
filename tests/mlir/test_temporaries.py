"""Local buffers shrink to rows and variables, in any input language."""

import pytest
from support.agree import agree, parsed

from lanewise import ir
from lanewise.ir import walk
from lanewise.options import Options
from lanewise.passes.shared import analyse

HEAD = "def kernel(x: f32[R, C], y: f32[R, C]):\n    t = zeros(f32, R, C)\n"
EACH = "    for r in range(R):\n        for c in range(C):\n            "
SIZES = [{"R": 3, "C": 19}, {"R": 1, "C": 1}, {"R": 2, "C": 0}]

# The statements of each nest, and the rank and zeroing of the buffers that are left.
CASES = {
    "variable": (["t[r, c] = x[r, c] * 2", "y[r, c] = t[r, c] + 1"], []),
    "variable that reads its zero": (["t[r, c] += x[r, c]", "y[r, c] = t[r, c]"], []),
    "row": (["t[r, c] = x[r, c] * 2", "y[r, c] = t[r, C - 1 - c]"], [(1, False)]),
    "row that is partly written": (["if x[r, c] > 0: t[r, c] = 1", "y[r, c] = t[r, C - 1 - c]"], [(1, True)]),
    "row that is read ahead": (["t[r, c] = x[r, c]; y[r, c] = t[r, C - 1 - c]"], [(1, True)]),
    "whole": (["t[r, c] = x[r, c] * 2", "y[r, c] = t[R - 1 - r, c]"], [(2, False)]),
}


def locals_of(source):
    body = analyse(parsed(source), Options()).kernel.body
    return [(len(s.buffer.shape), s.zeroed) for s in walk.statements(body) if isinstance(s, ir.Define)]


@pytest.mark.parametrize("name", CASES)
def test_what_is_left_of_a_temporary(name):
    statements, left = CASES[name]
    source = HEAD + "".join(f"{EACH}{statement}\n" for statement in statements)
    assert locals_of(source) == left
    agree(source, sizes=SIZES, values="whole")


@pytest.mark.parametrize(("more", "left"), [("", []), (" + x[r, c]", [(1, False)])])
def test_a_row_is_kept_in_the_output_unless_that_would_spoil_an_input(more, left):
    source = f"""{HEAD}    s = zeros(f32, R)
{EACH}t[r, c] = x[r, c] * 2; s[r] += t[r, c]
{EACH}y[r, c] = t[r, c] - s[r]{more}
"""
    assert locals_of(source) == left
    result = agree(source, sizes=SIZES, values="whole", aliases={"y": ("x", 0)})
    assert result.signature[1].role == "out"


def test_two_products_keep_their_tiles():
    source = """
def kernel(a: f32[N, N], b: f32[N, N], y: f32[N, N]):
    t = zeros(f32, N, N)
    for i in range(N):
        for j in range(N):
            for k in range(N):
                t[i, j] += a[i, k] * b[k, j]
    for i in range(N):
        for j in range(N):
            for k in range(N):
                y[i, j] += t[i, k] * b[k, j]
"""
    result = agree(source, sizes=[{"N": 9}], values="whole")
    assert [decision.code for decision in result.decisions if decision.kind == "tile"] == ["contraction"] * 2
