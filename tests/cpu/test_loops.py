"""Ordinary loops that cannot take the lanes as they stand: what is decided for each, and its values."""

import textwrap
from functools import partial

import numpy as np
import pytest
from support.agree import agree
from support.cpp import Builder, cpp_of

import lanewise

AVX2 = "cpu:x86-64-v3"
SIZES = [{"N": n} for n in (0, 1, 2, 9, 64, 65, 200, 1100)]
PARAMETERS = {
    "x": "f32[N]",
    "y": "f32[N]",
    "z": "f32[N]",
    "w": "f32[5]",
    "pairs": "f32[2 * N]",
    "both": "f32[2 * N]",
    "counts": "i32[N]",
    "sums": "i32[N]",
    "text": "u8[N]",
    "copy": "u8[N]",
    "bins": "i64[256]",
    "found": "i64[2]",
    "hop": "i64",
    "divisor": "i32",
    "spaced": "f32[N].strides(S)",
}


def mostly_zeros(rng, count, _):
    return (rng.integers(0, 150, count) == 0) * rng.integers(1, 9, count)


def source_of(body):
    used = compile(body, "", "exec").co_names
    parameters = ", ".join(f"{name}: {kind}" for name, kind in PARAMETERS.items() if name in used)
    return f"def kernel({parameters}):\n{textwrap.indent(body, '    ')}\n"


EACH = "for i in range(N):\n "
# The loop, and the decisions that it must get besides the lanes.
LOOPS = {
    "a search": ("at = -1\n" + EACH + "if counts[i] != 0:\n  at = i\n  break\nfound[0] = at", "speculate/search"),
    "a search from the end": (
        "for i in range(N - 1, -1, -1):\n if counts[i]:\n  found[0] = i\n  break",
        "speculate/search",
    ),
    "a copy up to a mark": (
        "i = 0\nwhile i < N and counts[i] == 0:\n y[i] = x[i]\n i += 1\nfound[0] = i",
        "speculate/search",
    ),
    "an argmin by index": ("at = 0\n" + EACH + "if x[i] < x[at]: at = i\nfound[0] = at", "speculate/state"),
    "an argmax where NaN wins": (
        "best, at = -inf, 0\n"
        + EACH
        + "if x[i] > best or (isnan(x[i]) and not isnan(best)): best, at = x[i], i\nfound[0] = at",
        "speculate/state",
    ),
    "clamped edges": (EACH + "y[i] = x[max(i - 1, 0)] + x[min(i + 2, N - 1)]", "peel/edges"),
    "a ring": (EACH + "y[i] = x[(i + hop) % N] - x[(i - 1) % N]", "peel/edges"),
    "padded taps": (
        EACH + "s = 0.0\n for k in range(5):\n  if 0 <= i + k - 2 < N: s = max(s, w[k] * x[i + k - 2])\n y[i] = s",
        "peel/edges",
    ),
    "an element that the loop passes": (EACH + "y[i] = y[i] - y[N // 2]", "peel/crossing"),
    "an element that the call picks": ("for i in range(2, N):\n y[i] += y[hop]", "peel/crossing"),
    "a mirror": (EACH + "y[i] = y[N - 1 - i] + x[i]", "peel/crossing"),
    "a load that a store overtakes": ("for i in range(N - 1):\n y[i] = x[i]\n z[i] = y[i + 1]", "reorder/loads"),
    "a store that comes too late": (
        "for i in range(1, N):\n z[i] = y[i - 1]\n if x[i] > 0: y[i] = x[i]",
        "reorder/statements",
    ),
    "the value before": ("last = 0.0\n" + EACH + "y[i] = x[i] - last\n last = x[i]", "carry/previous"),
    "a running maximum": ("top = -inf\n" + EACH + "top = max(top, x[i])\n y[i] = top", "carry/scan"),
    "a prefix sum in memory": (
        "for i in range(1, N):\n sums[i] = sums[i - 1] + counts[i]",
        "carry/scan forward/recurrence",
    ),
    "a compress": ("n = 0\n" + EACH + "if x[i] > 0:\n  y[n] = x[i]\n  n += 1\nfound[0] = n", "carry/scan"),
    "two increments": ("n = 0\n" + EACH + "pairs[n] = x[i]\n n += 1\n pairs[n] = -x[i]\n n += 1", ""),
    "a step that the call gives": ("for i in range(0, N, hop):\n y[i] *= 2", "specialize/unit-stride"),
    "a stride that the call gives": (EACH + "y[i] = spaced[i] + 1", "specialize/unit-stride"),
    "a distance that the call gives": ("for i in range(N - hop):\n y[i + hop] = y[i] + 1", ""),
    "a complex square": (
        EACH + "a, b = pairs[2 * i], pairs[2 * i + 1]\n both[2 * i] = a * a - b * b\n both[2 * i + 1] = a * b + b * a",
        "shuffle/small-stride",
    ),
    "nested branches": (
        EACH + "if x[i] < -1: y[i] += 1\n elif x[i] < 1: y[i] += x[i]\n else: y[i] -= 2",
        "",
    ),
    "a blend of bytes": (
        EACH + "copy[i] = u8((i32(text[i]) * divisor + i32(copy[i]) * (256 - divisor)) >> 8)",
        "arithmetic/narrow",
    ),
    "a quotient": (EACH + "sums[i] = sums[i] // divisor + sums[i] % divisor", "arithmetic/reciprocal"),
    "a count of bits": (
        EACH + "v, n = sums[i], i32(0)\n while v:\n  v &= v - 1\n  n += 1\n sums[i] = n",
        "arithmetic/popcount",
    ),
}
# These stay scalar.
SERIAL = {
    "a filter": ("for i in range(2, N):\n y[i] = y[i - 1] * 0.5 - y[i - 2] + x[i]", "forward/recurrence"),
    "a filter with a costly input": (
        "for i in range(1, N):\n y[i] = y[i - 1] * 0.5 + x[i] / 3 / 7",
        "distribute/recurrence hoist/precomputed",
    ),
    "a filter with a neighbour": (
        "for i in range(1, N):\n y[i] = y[i - 1] - x[i]\n z[i] = y[i] / x[i] + 1",
        "distribute/recurrence",
    ),
    "a histogram": (EACH + "bins[text[i]] += 1", "privatize/histogram parallelize/reduction"),
}
CASES = LOOPS | SERIAL
FILL = {"counts": mostly_zeros, "hop": lambda rng, count, _: rng.choice([1, 1, 2, 7, 40], count)}


def applied(source, target=AVX2, **options):
    decisions = lanewise.compile(source, target=target, options=options, emit=["asm"]).decisions
    return {f"{each.kind}/{each.code}": each for each in decisions if each.outcome == "applied"}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("target", [AVX2, "cpu:x86-64-v4"])
def test_the_decisions(name, target):
    body, wanted = CASES[name]
    found = applied(source_of(body), target)
    assert set(wanted.split()) <= found.keys()
    assert any(each.kind == "vectorize" for each in found.values()) == (name in LOOPS)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("target", ["cpu", "mlir"])
def test_the_values(name, target):
    agree(source_of(CASES[name][0]), target, sizes=SIZES, values=("whole", "edges"), fill=FILL)


def test_the_values_of_the_cpp(tmp_path):
    builder, sources = Builder(tmp_path, "g++", "-O1"), [source_of(body) for body, _ in CASES.values()]
    builder.build(*(cpp_of(source, symbol=f"case{at}") for at, source in enumerate(sources)))
    for at, source in enumerate(sources):
        check = partial(agree, sizes=SIZES, values="whole", fill=FILL, emit=["cpp"], load=builder.load)
        check(source, options={"symbol": f"case{at}"})


@pytest.mark.parametrize(
    ("name", "aliases"),
    [("a store that comes too late", {"z": ("x", 0)}), ("a copy up to a mark", {"y": ("x", 0)})],
)
def test_with_one_array_for_two_parameters(name, aliases):
    agree(source_of(CASES[name][0]), sizes=SIZES[3:], fill=FILL, aliases=aliases)


@pytest.mark.parametrize("step", [1, 3])
def test_a_search_may_have_a_range_too_long_to_count(step):
    source = source_of(f"for i in range(-hop, hop, {step}):\n if i + hop == 99:\n  found[0] = 7\n  break")
    found = np.zeros(2, "i8")
    lanewise.compile(source, options={"schedule": [{"step": "speculate", "loop": "i"}]}).load()(found, 2**62 + 5)
    assert found[0] == 7


@pytest.mark.parametrize("place", [3, 70, 199])
def test_a_bad_subscript_counts_only_before_the_search_ends(place):
    source = source_of(EACH + "if x[counts[i]] > 0:\n  found[0] = i\n  break")
    kernel, (x, counts), found = lanewise.compile(source).load(), np.zeros((2, 200), "i4"), np.zeros(2, "i8")
    x, counts[place] = x.astype("f4"), 1 << 30
    with pytest.raises(lanewise.KernelError, match="BAD_INDEX"):
        kernel(x, counts, found)
    x[5], counts[place - 1] = 1, 5
    kernel(x, counts, found)
    assert found[0] == place - 1


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16", "u16", "i32", "u32"])
def test_division_by_a_reciprocal_is_exact(dtype):
    source = f"def kernel(a: {dtype}[N], d: {dtype}, q: {dtype}[N], r: {dtype}[N]):\n"
    source += "    for i in range(N):\n        q[i], r[i] = a[i] // d, a[i] % d\n"
    kind = np.dtype(f"{dtype[0]}{int(dtype[1:]) // 8}")
    kernel, (low, high) = lanewise.compile(source).load(), (np.iinfo(kind).min, np.iinfo(kind).max)
    for divisor in (each for each in (0, 1, -1, 3, -3, 7, 49, 127, low, low + 1, high - 1, high) if low <= each):
        near = [at + gap for at in (low, 0, high) for gap in range(-70, 70)]
        near += [at // (divisor or 1) * divisor + gap for at in (low, high // 2, high) for gap in (-1, 0, 1)]
        a = np.array([each for each in near if low <= each <= high], kind)
        q, r = np.empty((2, len(a)), kind)
        kernel(a, divisor, q, r)
        with np.errstate(all="ignore"):
            assert (q.tolist(), r.tolist()) == tuple(each.tolist() for each in np.divmod(a, kind.type(divisor)))


NESTS = {
    "merge/short-rows": "for r in range(R):\n for c in range(C):\n  b[r, c] = a[r, c] * 2",
    "hoist/precomputed": "for r in range(R):\n for c in range(C):\n  t = v[c] + 1\n  b[r, c] = a[r, c] + t / 3 / 5",
    "distribute/nest": "for c in range(1, min(R, C)):\n for r in range(1, R):\n  a[r, c] += a[r - 1, c]\n"
    " for r in range(C):\n  b[c, r] -= b[c - 1, r]",
}


@pytest.mark.parametrize("decision", NESTS)
def test_nests(decision):
    source = "def kernel(a: f32[R, C], b: f32[R, C], v: f32[C]):\n" + textwrap.indent(NESTS[decision], "    ")
    assert decision in applied(source)
    agree(source, sizes=[{"R": r, "C": c} for r, c in ((0, 3), (3, 0), (1, 1), (37, 3), (20, 21), (3, 256))])


@pytest.mark.parametrize("operand", ["b[k, min(j + 1, N - 1)]", "b[k, j] * (w[k] / 3 / 5)"])
def test_a_product_keeps_its_tiles(operand):
    source = f"""def product(a: f32[M, K], b: f32[K, N], w: f32[K], c: f32[M, N]):
    for i in range(M):
        for j in range(N):
            s = w[0]
            for k in range(K):
                s += a[i, k] * ({operand})
            c[i, j] = s
"""
    assert "tile/contraction" in applied(source)


@pytest.mark.parametrize("target", [AVX2, "cpu:x86-64-v4"])
@pytest.mark.parametrize("length", [16, 24, 32])
def test_a_bound_length_keeps_its_whole_vectors(target, length):
    source = """def scores(q: f32[D], k: f32[T, D], p: f32[T]):
    for j in range(T):
        s = 0.0
        for d in range(D):
            s += q[d] * k[j, d]
        p[j] = s / sqrt(D)
"""
    assert applied(source, target, bind={"D": length})["vectorize/contiguous"].subject == "d"


def test_what_a_search_sets_is_not_said_to_be_in_lanes():
    decisions = lanewise.compile(source_of(LOOPS["a search"][0]), target=AVX2).decisions
    assert [(each.outcome, each.code) for each in decisions if each.kind == "reduction"] == [("missed", "rare-event")]


def test_a_fast_path_s_decision_has_its_guard():
    found = applied(source_of(EACH + "y[i * hop] += x[i]"))
    assert found["parallelize/independent"].details["guard"] == "hop == 1"


@pytest.mark.parametrize("order", ["N - 1, weight[i] - 1, -1", "weight[i], N"])
def test_a_distance_that_is_loaded(order):
    source = f"""def knapsack(weight: i32[M], best: i32[N]):
    for i in range(M):
        for c in range({order}):
            best[c] = max(best[c], best[c - weight[i]] + i32(i))
"""
    assert any(each.kind == "vectorize" and "weight[i]" in each.details["guard"] for each in applied(source).values())
    agree(source, sizes=[{"M": 6, "N": n} for n in (0, 9, 130)], fill={"weight": [3, 0, 40, 1, 200, 70]})


def test_a_distance_is_not_loaded_for_a_loop_that_never_runs():
    source = "def k(hop: i64[M], y: f32[N], at: i64):\n for i in range(N - 50):\n  y[i + hop[at]] = y[i] + 1"
    y = np.zeros(50, "f4")
    lanewise.compile(source).load()(np.zeros(0, "i8"), y, 1 << 40)
    assert not y.any()


def test_a_small_window_is_folded_as_one_row():
    source = "def k(x: i32[R, 7, 7], y: i32[R]):\n for r in range(R):\n  for i in range(7):\n   for j in range(7):\n"
    source += "    y[r] += x[r, i, j]"
    assert applied(source)["vectorize/contiguous"].subject == "j"
    agree(source, sizes=[{"R": 3}])


def test_short_sparse_rows_have_a_scalar_copy():
    source = "def k(start: i32[R + 1], column: i32[Z], x: f64[R], y: f64[R]):\n for r in range(R):\n"
    source += "  for p in range(start[r], start[r + 1]):\n   y[r] += x[column[p]]"
    assert "specialize/by-length" in applied(source)
    agree(source, sizes=[{"R": 4, "Z": 170}], fill={"start": [0, 0, 5, 53, 170], "column": [3, 0, 1, 2, 1]})


def test_a_counted_while_under_another_loop_s_lanes_is_not_in_their_way():
    body = EACH + "n, v = 0, x[i]\n while n < 100 and v < 4:\n  n, v = n + 1, v * v + 0.3\n sums[i] = n"
    decisions = lanewise.compile(source_of(body), target=AVX2).decisions
    assert [each.code for each in decisions if each.subject == "while"] == ["lanes-elsewhere"]


@pytest.mark.parametrize(
    "test", ["x[i] < x[at]", "x[i] > best or (isnan(x[i]) and not isnan(best))", "x[i] > best and z[i] > best"]
)
def test_a_search_does_not_pack_its_masks(test):
    source = source_of(f"best, at = z[0], 0\n{EACH}if {test}:\n  best, at = x[i], i\nfound[0] = at\ny[0] = best")
    assert "speculate/state" in applied(source)
    assert b"vpack" not in lanewise.compile(source, target=AVX2, emit=["asm"]).artifact("asm")
    agree(source, sizes=SIZES[1:], values=("whole", "edges"))


SPARSE = """def sparse(start: i32[R + 1], column: i32[Z], value: f32[Z], x: f32[R], out: f32[R]):
    for r in range(R):
        total = 0.0
        for p in range(start[r], start[r + 1]):
            total += value[p] * x[column[p]]
        out[r] = total
"""


def test_short_sparse_rows_stay_scalar_where_gathers_are_slow():
    fill = {"start": [0, 0, 3, 51, 100, 171], "column": [4, 0, 2, 1]}
    agree(SPARSE, "cpu:x86-64-v3", sizes=[{"R": 5, "Z": 171}], fill=fill)
    for target, is_special in (("x86-64-v3", True), ("icelake-server", True), ("sapphirerapids", False)):
        kinds = {
            each.id for each in lanewise.compile(SPARSE, target=f"cpu:{target}").decisions if each.outcome == "applied"
        }
        assert "sparse/r/p:vectorize" in kinds
        assert ("sparse/r/p:specialize" in kinds) == is_special
