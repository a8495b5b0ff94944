"""Which edits trip the gate, and where: real kernels through the real back ends."""

import re

import pytest
from support.gate import V3, places, recurrence, saxpy

CUDA = "cuda:sm_90"

HEAD = "def k(x: f32[R, C], y: f32[R, C], z: f32[R, C], w: f32[R, C]):\n    for r in range(R):\n"


def inner(statement, variable="c"):
    return f"        for {variable} in range(1, C):\n            {statement}\n".replace("@", variable)


def row(*statements):
    """One nest with a loop for each statement. The k-th loop, from 0, is on line 3 + 2k."""
    return HEAD + "".join(map(inner, statements))


Y, Z, W = "y[r, @] = x[r, @] * 2", "z[r, @] = x[r, @] * 2", "w[r, @] = x[r, @] * 2"


def chained(statement):
    return f"{statement} + {statement[0]}[r, @ - 1]"


def renamed(source, **names):
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), source)


def grid(loops, statement="y[i, j] = x[i, j] + 1"):
    outer, inside = (f"for {name} in range(1, {'R' if name == 'i' else 'C'}):" for name in loops)
    return f"def k(x: f32[R, C], y: f32[R, C]):\n    {outer}\n        {inside}\n            {statement}\n"


def flat(*statements, size="N"):
    loops = (f"    for i in range(1, {size}):\n        {statement}\n" for statement in statements)
    return f"def k(x: f32[{size}], y: f32[{size}], z: f32[{size}]):\n" + "".join(loops)


MIXED = row(Y, chained(Z), W)
DOWN = "y[i, j] = y[i - 1, j] + x[i, j]"

HARMLESS = {
    "comments and blank lines": (MIXED, "# One\n\n" + MIXED.replace(":\n", ":  # two\n\n# three\n")),
    "tabs, CRLF and a BOM": (MIXED, "\ufeff" + MIXED.replace("    ", "\t").replace("\n", "\r\n")),
    "every loop variable renamed": (MIXED, renamed(MIXED, r="zeile", c="größe")),
    "two loop variables swap names": (MIXED, renamed(MIXED, r="c", c="r")),
    "the first of several loops renamed": (MIXED, HEAD + inner(Y, "k") + inner(chained(Z)) + inner(W)),
    "every name changed": (MIXED, renamed(MIXED, r="a", c="b", x="p", y="q", z="s", w="t", R="M", C="N")),
    "loops reordered": (MIXED, row(chained(Z), W, Y)),
    "a recurrence added that costs little": (
        row(Y),
        row(Y) + "    for r in range(1, R):\n        z[r, 0] += z[r - 1, 0]\n",
    ),
    "a vector loop removed": (flat("y[i] = x[i]", "z[i] += z[i - 1]"), flat("z[i] += z[i - 1]")),
    "the arithmetic changed": (MIXED, MIXED.replace("* 2", "* 3 + 1")),
    "loops interchanged": (grid("ij"), grid("ji")),
    "loops interchanged around a dependence": (grid("ij", DOWN), grid("ji", DOWN)),
    "a tail": (flat("y[i] = x[i]", size=1025), flat("y[i] = x[i]", size=1028)),
    "a dependence that costs nothing": (flat("y[i - 1] = x[i]", size=256), flat("y[i - 1] = y[i]", size=256)),
    "too little work for threads": (flat("y[i] = x[i]", size=1 << 24), flat("y[i] = x[i]", size=256)),
}

# Each with the lines of the loops that got worse.
HARMFUL = {
    "a recurrence added in front": (row(Y, W), row(chained(Z), Y, W), {3}),
    "one on the same buffer added in front": (flat("y[i] = x[i]"), flat("y[i] += y[i - 1]", "y[i] = x[i]"), {2}),
    "the first of three loops": (row(Y, Z, W), row(chained(Y), Z, W), {3}),
    "the second of three loops": (row(Y, Z, W), row(Y, chained(Z), W), {5}),
    "the last of three loops": (row(Y, Z, W), row(Y, Z, chained(W)), {7}),
    "and every loop variable renamed": (row(Y, Z, W), renamed(row(Y, chained(Z), W), r="a", c="b"), {5}),
    "and a look-alike added in front": (row(Z), row(Y, chained(Z)), {5}),
    "and the loop before it removed": (row(Y, Z, W), row(chained(Z), W), {3}),
    "while another loop loses its own": (row(Y, chained(Z)), row(chained(Y), Z), {3}),
    "one of two equal loops": (flat("y[i] += x[i]", "y[i] += x[i]"), flat("y[i] += y[i - 1]", "y[i] += x[i]"), {2}),
    "a loop that was fused": (flat("y[i] = x[i]", "z[i] = y[i]"), flat("y[i] = x[i]", "z[i] = y[i] + z[i - 1]"), {4}),
    "the inner loop, though the outer takes over": (grid("ij"), grid("ij", "y[i, j] = y[i, j - 1] + x[i, j]"), {3}),
    "the outer loop, though the inner takes over": (grid("ij"), grid("ij", DOWN), {2}),
    "a dependence that changes axis": (grid("ij", DOWN), grid("ij", "y[i, j] = y[i, j - 1] + x[i, j]"), {3}),
    "a loop merged into a recurrence": (
        flat("y[i] = x[i]", "z[i] += z[i - 1]"),
        flat("y[i] = x[i]; z[i] += z[i - 1]"),
        {2},
    ),
    "a recurrence split off": (flat("y[i] = x[i]; z[i] = 1"), flat("y[i] = x[i]", "z[i] += z[i - 1]"), {4}),
    "a loop rewritten with every name new": (saxpy(), renamed(recurrence(), i="t", x="u", y="v", a="b", N="M"), {2}),
    "a while loop": (
        saxpy(),
        saxpy().replace("for i in range(1, N)", "i = 1\n    while i < N") + "        i *= 2\n",
        {3},
    ),
}


def loop_lines(findings):
    return {each["line"] for each in findings if each["decision"].endswith((":vectorize", ":parallelize"))}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_edit_passes(gate, name):
    assert gate.edit(*HARMLESS[name]) == []


@pytest.mark.parametrize("name", HARMFUL)
def test_a_new_dependence_fails_at_its_loop(gate, name):
    before, after, lines = HARMFUL[name]
    assert loop_lines(gate.edit(before, after)) == lines


@pytest.mark.parametrize("name", ["every name changed", "loops interchanged", "a vector loop removed"])
def test_a_harmless_edit_passes_on_a_gpu(gate, name):
    assert gate.edit(*HARMLESS[name], CUDA) == []


@pytest.mark.parametrize("name", ["the second of three loops", "a loop that was fused"])
def test_a_new_dependence_fails_on_a_gpu(gate, name):
    before, after, lines = HARMFUL[name]
    assert loop_lines(gate.edit(before, after, CUDA)) == lines


def test_lanes_may_move_within_a_nest(gate):
    before = (
        "def k(x: f32[N, N], y: f32[N, N]):\n for i in range(N):\n  for j in range(W):\n   y[i, j] = exp(x[i, j])\n"
    )
    before = before.replace("N, N", "N, W")
    findings = gate.edit(before, before.replace("W", "2"), verdict=None)
    assert {(each["code"], each["decision"]) for each in findings} == {
        ("changed", "k/i:vectorize"),
        ("moved", "k/i:parallelize"),
    }


def test_a_product_that_loses_its_reduction_fails(gate):
    product = (
        "def k(a: f32[M, K], b: f32[K, N], c: f32[M, N]):\n for i in range(M):\n  for j in range(N):\n   s = 0.0\n"
        "   for t in range(K):\n    s = s + a[i, t] * b[t, j]\n   c[i, j] = s\n"
    )
    assert places(gate.edit(product, product.replace("s = s +", "s = s / 2 +"))) == {
        ("lost-tile", 2),
        ("new-dependence", 5),
    }


def test_a_short_distance_is_narrower(gate):
    (finding,) = gate.edit(*(saxpy(value=f"a * y[i - {far}]").replace("1, N", "8, N") for far in (8, 4)))
    assert (finding["code"], finding["line"]) == ("narrower", 2)
    assert "width 8" in finding["before"] and "width 4" in finding["after"]


def test_an_improvement_passes_and_is_recorded(gate):
    assert places(gate.edit(recurrence(), saxpy(), verdict="improvement")) == {("improved", 2)}
    gate.record("k.lw", "-t", V3)
    assert gate.findings("k.lw", "-t", V3, verdict=None) == []


def test_a_sum_that_loses_its_dot_product_fails(gate):
    source = (
        "def k(a: i8[N], b: i8[N], y: i32[1]):\n s = i32(0)\n for i in range(N):\n"
        "  s += i32(a[i]) * i32(b[i])\n y[0] = s\n"
    )
    findings = gate.edit(source, source.replace("* i32(b[i])", "* (i32(b[i]) << 10)"))
    assert [(each["code"], each["decision"]) for each in findings] == [("missed", "k/i:dot-product")]


def test_a_loop_in_a_helper_is_gated_with_the_kernel_that_calls_it(gate):
    source = """\
def scale(a: f32[K]):
    for i in range(1, K):
        a[i] *= 2
def positive(v: f32):
    assert v > 0
def one(x: f32[R, C]):
    scale(x[0])
def two(x: f32[N]):
    positive(x[0])
"""
    findings = gate.edit(source, source.replace("*= 2", "*= a[i - 1]"))
    assert {(finding["kernel"], finding["line"]) for finding in findings} == {("one", 2)}
