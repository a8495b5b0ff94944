"""The estimates of `vectorize` decisions, and what they list as running lane by lane."""

import pytest

import lanewise
from lanewise.codegen.llvm import flow
from lanewise.codegen.llvm.cycles import Estimator
from lanewise.codegen.llvm.listing import Listing

AVX2, ARM = "cpu:x86-64-v3", "cpu:aarch64"
HEAD = "def k(x: f32[N], y: f32[N], p: i32[N], q: i64[N], c: u8[N], w: f32[N, N]):\n"


def loops_of(body, target=AVX2, before="", **options):
    source = before + HEAD + "".join(f"    {line}\n" for line in body.split("; "))
    decisions = lanewise.compile(source, target=target, options=options, emit=["asm"]).decisions
    return [each.details for each in decisions if each.kind == "vectorize"]


def cycles(body, target=AVX2, before="", **options):
    found = loops_of(body, target, before, **options)
    return sum(each["cycles_per_element"] * each["elements"] for each in found if "elements" in each)


@pytest.mark.parametrize(
    ("statement", "target", "listed"),
    [
        ("y[i] = sin(x[i]) + exp(x[i])", AVX2, {}),
        ("y[i] = x[i] * f32(q[0] // N)", AVX2, {}),
        ("y[i] = p[i] ** (p[i] & 3)", AVX2, {"call": "call lw.power_i32"}),
        ("y[i] = p[i] ** (p[i] & 3)", ARM, {"call": "bl lw.power_i32"}),
        ("y[i] = f32(q[i])", AVX2, {"convert": "vcvtsi2ss"}),
        ("y[i] = f32(q[i])", "cpu:x86-64-v4", {}),
        ("c[i] = u8(p[i] > 0)", AVX2, {}),
    ],
)
def test_what_runs_lane_by_lane(statement, target, listed):
    [loop] = loops_of(f"for i in range(N): {statement}", target)
    found = {each["operation"]: each["instruction"] for each in loop["lane_by_lane"]}
    assert found.keys() == listed.keys() and all(found[name].startswith(listed[name]) for name in listed)


@pytest.mark.parametrize(
    ("statement", "operation"), [("q[i] = N // q[i]", "divide"), ("if x[i] > 0: c[i] = u8(p[i])", "store")]
)
@pytest.mark.parametrize("target", [AVX2, ARM])
def test_scalar_divisions_and_byte_stores_are_listed(statement, operation, target):
    schedule = [{"step": "vectorize", "loop": "i", "width": 8}]
    [loop] = loops_of(f"for i in range(N):;  {statement}", target, schedule=schedule)
    assert operation in [each["operation"] for each in loop["lane_by_lane"]]


def test_a_product_is_bound_by_its_multiply_adds():
    source = (
        "def k(a: f32[M, K], b: f32[K, N], c: f32[M, N]):\n"
        " for i in range(M):\n  for j in range(N):\n   for k in range(K):\n    c[i, j] += a[i, k] * b[k, j]\n"
    )
    for target, lanes in ((AVX2, 8), ("mlir:x86-64-v3", 8), ("cpu:x86-64-v4", 16), (ARM, 4)):
        [tile] = [each.details for each in lanewise.compile(source, target=target).decisions if "width" in each.details]
        assert tile["elements"] == 512**3
        assert tile["cycles_per_element"] == pytest.approx(1 / (2 * lanes), rel=0.2)


def test_a_recurrence_is_bound_by_its_latency():
    [loop] = loops_of("for i in range(1, N): y[i] = 1 / y[i - 1] + x[i]", schedule=[{"step": "forward", "loop": "i"}])
    assert loop["cycles_per_element"] == 11 + 4 and "lane_by_lane" not in loop


def test_elements_follow_stated_sizes_and_triangles():
    loops = loops_of("for i in range(N):;  for j in range(i): w[i, j] *= x[j]", sizes={"N": 2001})
    assert loops[-1]["elements"] == 2001 * 2000 // 2


@pytest.mark.parametrize(
    "loops",
    [
        "for i in range(1000, N):",
        "for i in range(max(N - n, 0)):",
        "for i in range(N >> n):",
        "for i in range(at[0]):",
        "for b in range(N // 1024):\n  for i in range(1024 * b, 1024 * b + 1024):",
        "for r in range(N):\n  for i in range(at[r], end[r]):",
        "for i in range(N):\n  if n == 7:",
        "for i in range(1, N):\n  if i % 2 == 0:",
    ],
)
def test_no_guess_hides_a_loop_or_an_arm(loops):
    def total(value):
        source = f"def k(n: i64, at: i64[N], end: i64[N], y: f32[N], w: f32[N, N]):\n {loops}\n   y[i] = {value}\n"
        found = (each.details for each in lanewise.compile(source, target=AVX2, emit=["asm"]).decisions)
        return sum(each["cycles_per_element"] * each["elements"] for each in found if "elements" in each)

    assert total("y[i] ** 2.4") > 2 * total("y[i] * 2.4") > 0


def test_lanes_that_end_at_different_times_make_as_many_passes_as_written():
    along = "for i in range(N):;  s = 0.0;  for j in range(i + 1): s += w[i, j] * x[j];  y[i] = s"
    assert cycles(along.replace("w[i, j]", "w[j, i]")) > cycles(along)


def test_a_deep_nest_of_huge_sizes_has_a_finite_estimate():
    nest = "; ".join(" " * depth + f"for i{depth} in range(N):" for depth in range(18))
    assert 0 < cycles(f"{nest} y[i17] += x[i0]", sizes={"N": 2**62}) < 1e40


def test_a_tail_is_not_listed():
    assert loops_of("for i in range(N):;  for j in range(i): w[i, j] += 1", ARM)[-1]["lane_by_lane"] == []


def test_fused_loops_share_their_cycles():
    apart = cycles("for i in range(N): y[i] = x[i] * 2; for i in range(N): y[i] = sqrt(y[i])")
    assert apart == pytest.approx(cycles("for i in range(N): y[i] = sqrt(x[i] * 2)"), rel=0.1)


def test_a_helpers_loop_counts_as_often_as_it_runs():
    helper = "def root(v: f32):\n    for _ in range({}):\n        v = sqrt(v + 1)\n    return v\n"
    short, long = (cycles("for i in range(N): y[i] = root(x[i])", before=helper.format(n)) for n in (10, 20))
    assert long == pytest.approx(2 * short, rel=0.2)


def test_each_variant_has_its_own_estimate():
    levels = loops_of("for i in range(N): y[i] = exp(x[i])", "cpu:x86-64-multi")[0]["levels"]
    found = [levels[f"x86-64-v{level}"]["cycles_per_element"] for level in (4, 3, 2)]
    assert found == sorted(set(found))


NEST = """f:
\t.loc\t1 2 0
.LBB0_1:
\txor\teax, eax
\tjmp\t.LBB0_3
.LBB0_2:
\tvsqrtps\tymm0, ymmword ptr [rdi + 4*rax]
\tinc\trax
.LBB0_3:
\tcmp\trax, rsi
\tjl\t.LBB0_2
\tdec\trdx
\tjne\t.LBB0_1
\tret
"""


def test_loops_nest_however_they_are_laid_out():
    listing = Listing(NEST)
    [outer] = flow.loops_of(listing.lines, flow.functions(listing.lines)["f"]).inner
    assert [sum(len(block.lines) for block in loop.blocks) for loop in outer.nest()] == [4, 4]
    assert Estimator(listing, is_x86=True).pass_cost(1, lanes=8).cycles == 5.5
