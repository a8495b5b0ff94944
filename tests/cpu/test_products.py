"""Products keep their register tiles however they are spelled, or a decision says why not."""

import re

import pytest
from support.agree import agree

import lanewise

AVX2 = "cpu:x86-64-v3"
HEAD = (
    "def k(alpha: f32, a: f32[M, K], at: f32[K, M], b: f32[K, N], bt: f32[N, K], h: f16[M, K], deep: f32[K, L, N],"
    " row: f32[M], c: f32[M, N], d: f32[M, N]):\n for i in range(M):\n"
)


def product(term="a[i, k] * b[k, j]", between="", start="s = 0.0", end="c[i, j] = s", inner=None):
    update = inner or f"s += {term}"
    return f"{HEAD}{between}  for j in range(N):\n   {start}\n   for k in range(K):\n    {update}\n   {end}"


TILED = {
    "plain": product(),
    "a transposed left operand": product("at[k, i] * b[k, j]"),
    "a transposed right operand": product("a[i, k] * bt[j, k]"),
    "both transposed": product("at[k, i] * bt[j, k]"),
    "a converted operand": product("h[i, k] * b[k, j]"),
    "three factors": product("a[i, k] * b[k, j] * alpha"),
    "a statement between the loops": product(between="  w = row[i]\n", end="c[i, j] = s * w"),
    "a factor set between the loops": product("w * a[i, k] * b[k, j]", between="  w = row[i]\n"),
    "a start from the output": product(start="s = c[i, j] * alpha"),
    "two accumulators": product(
        start="s, t = 0.0, 0.0",
        inner="s += a[i, k] * b[k, j]\n    t -= a[i, k] * bt[j, k]",
        end="c[i, j], d[i, j] = s, t",
    ),
    "sums of one operand": product(
        start="s, t, u = 0.0, 1.0, 2.0",
        inner="s += a[i, k] * bt[j, k]\n    t += a[i, k] * a[i, k]\n    u -= bt[j, k]",
        end="c[i, j] = s + t * u",
    ),
    "two depth loops": product(inner="for l in range(L):\n     s += a[i, k] * deep[k, l, j]"),
    "a distance": product(inner="t = a[i, k] - bt[j, k]\n    s += t * t"),
    "a condition": product(inner="if a[i, k] > 0:\n     s += a[i, k] * b[k, j]"),
    "a shortest path": product(start="s = inf", inner="s = min(s, a[i, k] + b[k, j])"),
}
# An ordinary call, with edges; few rows; few columns; two blocks of the depth; no depth at all.
SIZES = [(13, 9, 35), (2, 21, 19), (9, 11, 3), (5, 530, 9), (7, 0, 17)]


def tile_of(result):
    return next(each for each in result.decisions if each.kind == "tile")


@pytest.mark.parametrize("form", TILED)
def test_tiled_and_right(form):
    sizes = [{"M": m, "K": k, "N": n, "L": 2} for m, k, n in SIZES]
    tile = tile_of(agree(TILED[form], sizes=sizes, values="whole"))
    assert (tile.outcome, tile.code) == ("applied", "contraction") and tile.evidence


def test_sums_of_one_operand_are_made_once_and_in_lanes():
    result = lanewise.compile(TILED["sums of one operand"], target=AVX2)
    applied = {(each.kind, each.subject) for each in result.decisions if each.outcome == "applied"}
    assert {("hoist", "t"), ("hoist", "u"), ("reduction", "t"), ("reduction", "u")} <= applied


@pytest.mark.parametrize("form", ["plain", "two accumulators"])
def test_a_tile_keeps_its_accumulators_in_registers(form):
    assembly = lanewise.compile(TILED[form], target=AVX2, emit=["asm"]).artifact("asm").decode()
    loops = re.findall(r"^(\.LBB\w+):.*\n((?:[\t ].*\n)+?)\tj\w+\t\1$", assembly, re.MULTILINE)
    tile = max((body for _, body in loops if "vbroadcastss" in body), key=lambda body: body.count("\tvf"))
    assert tile.count("\tvf") == 12 and "ymmword ptr [rsp" not in tile


@pytest.mark.parametrize(
    ("source", "options", "code"),
    [
        (product(), {"math": "strict"}, "strict-math"),
        (product(), {"bind": {"M": 2}}, "too-small"),
        (product("exp(a[i, k] * b[k, j])"), {}, "not-profitable"),
        (product(inner="if a[i, k] > 0:\n     s = max(s, a[i, k] * b[k, j])"), {}, "control-flow"),
    ],
)
def test_a_tile_that_is_not_taken_says_why(source, options, code):
    tile = tile_of(lanewise.compile(source, target=AVX2, options=options, emit=["asm"], cache=False))
    assert (tile.outcome, tile.code) == ("missed", code)


@pytest.mark.parametrize("target", [AVX2, "cuda:sm_90"])
def test_a_loop_is_not_fused_with_a_serial_neighbour(target):
    source = (
        "def k(x: f32[N], y: f32[N], o: f32[1]):\n for i in range(N):\n  y[i] = exp(x[i])\n"
        " t = f32(0)\n for i in range(N):\n  t += y[i]\n o[0] = t"
    )
    decisions = lanewise.compile(source, target=target, options={"math": "strict"}, cache=False).decisions
    assert {each.id: each.outcome for each in decisions}["k/i:parallelize"] == "applied"
