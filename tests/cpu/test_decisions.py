"""What the CPU back end decides, that the values are right when it does, and that the code bears it out."""

import pytest
from lanewise_cpu import compiler
from support.agree import agree

import lanewise
from lanewise.codegen.llvm.listing import Listing
from lanewise.codegen.llvm.targets import TARGETS
from lanewise.cpu import pipeline
from lanewise.ir import Region
from lanewise.mathlib import expand

AVX2 = "cpu:x86-64-v3"
HEAD = "def kernel(at: i32[N], x: f32[N], y: f32[2 * N + 9], a: f32[R, C], b: f32[C, R], out: f32[R]):\n"


def source_of(body):
    return HEAD + "".join(f"    {line}\n" for line in body.split("; "))


def by_id(result):
    return {decision.id.removeprefix("kernel/"): decision for decision in result.decisions}


def decisions_of(body, **options):
    return by_id(lanewise.compile(source_of(body), target=AVX2, options=options, emit=["asm"], cache=False))


@pytest.mark.parametrize(
    ("body", "id_", "code"),
    [
        ("for i in range(N): y[i] = x[i]", "i:vectorize", "contiguous"),
        ("for i in range(N): y[i] = x[N - 1 - i]", "i:vectorize", "reversed"),
        ("for i in range(N): x[i] = y[2 * i] + y[2 * i + 1]", "i:vectorize", "strided"),
        ("for i in range(N): y[2 * i], y[2 * i + 1] = x[i], -x[i]", "i:vectorize", "strided"),
        ("for i in range(N): y[i] = x[at[i] % N] * 2", "i:vectorize", "gathered"),
        ("for i in range(N): y[at[i] % N] = x[i] * 2", "i:vectorize", "gathered"),
        ("for i in range(N): x[i] = y[2 * i] + y[2 * i + 1]", "i:shuffle", "small-stride"),
        ("for i in range(N): y[i] = x[i] * sqrt(f32(R))", "i:hoist", "invariant"),
        ("for i in range(N): y[i] = x[i]", "i/y:streaming-store", "beyond-cache"),
        ("for i in range(N): y[i] = x[i]; for i in range(N): x[i] = y[i] + 1", "i#2:fuse", "shared-buffer"),
        ("for r in range(R):;   for c in range(C): b[c, r] = a[r, c]", "r:tile", "transpose"),
        ("for c in range(C):;   for r in range(R): out[r] += b[c, r]", "c:interchange", "accumulate-inside"),
        ("for r in range(R):;   for c in range(C): out[r] += b[c, r]", "r:interchange", "along-rows"),
        ("for r in range(R):;   for c in range(C): out[r] += b[c, r]", "r/c:parallelize", "reduction"),
        ("for r in range(R):;   for i in range(N): out[r] += x[i] * r", "r:unroll-and-jam", "shared-loads"),
        ("for i in range(N):;   for j in range(3): x[i] += y[i + j]", "i/j:unroll", "short-loop"),
        ("for i in range(N): x[i], y[i] = sincos(x[i])", "sincos:struct-return", "equal-members"),
    ],
)
def test_applied_and_right(body, id_, code):
    sizes = [{"N": 37, "R": 19, "C": 35}, {"N": 3, "R": 133, "C": 9}]
    decision = by_id(agree(source_of(body), sizes=sizes, values="whole"))[id_]
    assert (decision.outcome, decision.code) == ("applied", code)


@pytest.mark.parametrize(
    ("body", "id_", "code", "named"),
    [
        (
            "for i in range(1, N):;   y[i] = y[i - 1] + 1",
            "i:vectorize",
            "dependence",
            "y[i - 1] on line 3 reads what the previous iteration wrote",
        ),
        ("for i in range(N): y[i] = y[i + 1]", "i:parallelize", "dependence", "overwrites what the previous"),
        ("for i in range(N): y[at[i]] += 1", "i:vectorize", "unknown-dependence", "y[at[i]]"),
        ("t = 0.0; for i in range(N):;   t += x[i];   y[i] = t", "i:vectorize", "carried-variable", "`t`"),
        ("for i in range(N):;   if y[i] > 0: break;   y[i + 1] = x[i]", "i:vectorize", "early-exit", "line 3"),
        ("for r in range(R):;   for c in range(C): a[r, c] = 1", "r:vectorize", "lanes-elsewhere", "`c` on line 3"),
        ("for i in range(N):;   t = zeros(f32, 2);   y[i] = t[i % 2]", "i:vectorize", "local-buffer", "`t`"),
        ("while y[0] > 1: y[0] /= 2", "while:vectorize", "while-loop", "`while`"),
        ("for i in range(9): y[i] = 1", "i:parallelize", "too-small", "cycles"),
        ("y[0], y[1] = sincos(y[2])", "sincos:struct-return", "scalar-call", "`sincos`"),
    ],
)
def test_missed_names_its_blocker(body, id_, code, named):
    decision = decisions_of(body)[id_]
    assert (decision.outcome, decision.code) == ("missed", code)
    assert named in decision.reason


@pytest.mark.parametrize(
    "body", ["y[i] = x[i] * sqrt(2.0)", "y[i] = x[i] * f32(i)", "y[i] = a[0, i % C] + b[i % C, 0]"]
)
def test_nothing_is_said_to_be_hoisted_or_shuffled_that_is_not(body):
    assert not {"i:hoist", "i:shuffle"} & decisions_of(f"for i in range(N): {body}").keys()


@pytest.mark.parametrize("body", ["if x[i] > 0: x[i] = exp(y[2 * i])", "x[i] = exp(y[2 * i]) if x[i] > 0 else 0"])
@pytest.mark.parametrize(("dtype", "is_shuffled"), [("f32", True), ("bf16", False)])
def test_under_a_condition_only_wide_elements_are_shuffled(body, dtype, is_shuffled):
    source = source_of(f"for i in range(N):;   {body}").replace("y: f32", f"y: {dtype}")
    found = by_id(lanewise.compile(source, target="cpu:x86-64-v3"))
    assert found["i:vectorize"].code == "strided" and ("i:shuffle" in found) == is_shuffled


def test_register_tiles_name_the_sizes_that_they_are_used_at():
    nest = "for r in range(R):;   for c in range(C):;     for i in range(N): a[r, c] += "
    assert "guard" not in decisions_of(nest + "y[(i + r) % N] * x[(i + c) % N]")["r:tile"].details
    source = (
        "def kernel(a: f32[M, K], b: f32[K, N], c: f32[M, N]):\n    for i in range(M):\n        for k in range(K):\n"
    )
    source += "            for j in range(N): c[i, j] += a[i, k] * b[k, j]"
    result = lanewise.compile(source, target=AVX2, cache=False)
    guard, sizes = by_id(result)["i:tile"].details["guard"], ((3, 7, 99), (4, 6, 99), (4, 7, 99), (4, 6, 9))
    assert [eval(guard, dict(zip("MNK", each, strict=True))) for each in sizes] == [False, False, True, True]


def test_narrow_products_are_summed_in_pairs():
    source = "def kernel(x: i8[N], y: i8[N], out: i32[1]):\n    for i in range(N): out[0] += i32(x[i]) * i32(y[i])"
    result = lanewise.compile(source, target=AVX2, emit=["asm"], cache=False)
    assert b"vpmaddwd" in result.artifact("asm")
    assert [each.details["lanes"] for each in result.decisions if each.kind == "reduction"] == [8]


def test_a_short_distance_narrows_the_width():
    widths = [
        decisions_of(f"for i in range(N): y[i + {d}] = y[i] * 2")["i:vectorize"].details["width"] for d in (3, 7, 9)
    ]
    assert widths == [2, 4, 8]


def test_without_threads_nothing_of_openmp_is_left():
    request = {"options": {"threads": False}, "cache": False}
    result = lanewise.compile(source_of("for i in range(N): y[i] = x[i]"), **request)
    assert by_id(result)["i:parallelize"].code == "threads-off"
    assert b"gomp" not in result.artifact("library").lower()


def test_ids_survive_moved_lines():
    body = "for r in range(R):;   for c in range(C): a[r, c] = 1;   for c in range(C): b[c, r] = out[r]"
    assert (
        decisions_of(body).keys() == decisions_of("pass; pass; " + body).keys() >= {"r/c:vectorize", "r/c#2:vectorize"}
    )


NEIGHBOURS = "for i in range(N): x[i] = sqrt(x[i]); for i in range(1, N): y[i] = y[i] / 3"


def test_evidence_is_the_loops_own():
    found = decisions_of(NEIGHBOURS)
    first, second = (" ".join(found[id_].evidence) for id_ in ("i:vectorize", "i#2:vectorize"))
    assert "vsqrtps" in first and "vdivps" not in first
    assert "vdivps" in second and "vsqrtps" not in second


def with_body(monkeypatch, change):
    """Changes the lowered code behind the log's back."""

    def lower(program, machine):
        lowered = pipeline.lower(program, machine)
        return lowered.with_body(change(program, lowered))

    monkeypatch.setattr(compiler, "lower", lower)


def test_an_applied_decision_whose_code_is_absent_is_missed(monkeypatch):
    def second_left_scalar(program, lowered):
        body = lowered.kernel.body
        first_team = next(at for at, stmt in enumerate(body) if isinstance(stmt, Region))
        return (*body[: first_team + 1], program.kernel.body[-1])

    with_body(monkeypatch, second_left_scalar)
    found = decisions_of(NEIGHBOURS)
    assert found["i:vectorize"].outcome == "applied"
    assert (found["i#2:vectorize"].outcome, found["i#2:vectorize"].code) == ("missed", "not-in-code")
    assert not found["i#2:vectorize"].evidence


def test_a_team_that_is_not_started_is_missed(monkeypatch):
    with_body(monkeypatch, lambda program, lowered: program.kernel.body)
    assert decisions_of("for i in range(N): y[i] = x[i]")["i:parallelize"].code == "not-in-code"


def test_scalar_code_in_a_vector_region_is_no_evidence(monkeypatch):
    def mislabelled(program, lowered):
        scalar = expand(program.kernel.body, TARGETS["x86-64-v3"].machine.features)
        return (Region(lowered.lanes["i"].tag, scalar),)

    with_body(monkeypatch, mislabelled)
    found = decisions_of("for i in range(N): y[i] = max(-abs(x[i]), floor(x[i])) if x[i] > 1 else f64(at[i])")
    assert found["i:vectorize"].code == "not-in-code"


@pytest.mark.parametrize(
    "instruction", ["vmovaps\tymm1, ymm0", "vxorps\txmm0, xmm0, xmm0", "vaddss\txmm0, xmm0, xmm1", "fadd\ts0, s0, s1"]
)
def test_instructions_that_scalar_code_has_too(instruction):
    assert not Listing(f"\t.loc\t1 2 0\n\t{instruction}\n").vector(1)


def test_lanes_stay_with_an_inner_loop_whose_bounds_differ_for_each_row():
    source = (
        "def kernel(p: i64[N], q: i64[N], y: i64[N]):\n    for r in range(N):\n        t = 0\n"
        "        for i in range(p[r], q[r], 2): t += i\n        y[r] = t"
    )
    assert by_id(lanewise.compile(source, target=AVX2))["r/i:vectorize"].outcome == "applied"
