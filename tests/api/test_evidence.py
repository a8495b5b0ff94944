"""Each piece of evidence is the instruction that its decision claims, and says where it stands."""

import re

import pytest
from support.tools import need

import lanewise

MIXED = """
def mixed(x: f32[N], y: f32[N], z: f32[N], total: f32[1]):
    for i in range(N):
        y[i] = x[i] * 2
    s = 0.0
    for i in range(N):
        s += y[N - 1 - i] * 2
    for i in range(N):
        z[i] = x[i] * s
    total[0] = s
"""
PRODUCT = """
def product(a: f16[M, K], b: f16[K, N], c: f32[M, N]):
    for i in range(M):
        for j in range(N):
            s = f32(0)
            for k in range(K):
                s += f32(a[i, k]) * f32(b[k, j])
            c[i, j] = s
"""


@pytest.mark.parametrize(
    ("source", "target", "kind"),
    [
        *((MIXED, target, "asm") for target in ("cpu:x86-64-multi", "cpu:aarch64", "mlir:x86-64-v3", "intel:pvc")),
        (MIXED, "cuda:sm_90", "ptx"),
        (PRODUCT, "cuda:sm_90", "ptx"),
    ],
    ids=lambda value: value.split("(")[0].split()[-1],
)
def test_positions_lead_to_the_quoted_instructions(source, target, kind, tmp_path):
    if target.startswith("intel"):
        need("ocloc")
    lanewise.compile(source, target=target, emit=[kind]).save(tmp_path)
    result = lanewise.Result.read(tmp_path)
    lines = [" ".join(line.split()) for line in result.artifact(kind).decode().split("\n")]
    quoted = [pair for each in result.decisions for pair in zip(each.evidence, each.positions, strict=True)]
    assert len(quoted) > 2
    for text, position in quoted:
        assert position["artifact"] == kind and lines[position["line"] - 1].startswith(text)


def test_loops_with_the_same_instructions_have_positions_of_their_own():
    source = (
        "def twice(x: f32[N], y: f32[M]):\n"
        "    for i in range(N):\n        x[i] = x[i] + x[i]\n"
        "    for i in range(M):\n        y[i] = y[i] + y[i]\n"
    )
    decisions = lanewise.compile(source, target="cpu:x86-64-v3", emit=["asm"]).decisions
    first, second = ({at["line"] for at in each.positions} for each in decisions if each.kind == "vectorize")
    assert first and second and first.isdisjoint(second)


@pytest.mark.parametrize(
    ("body", "kind", "x86", "arm"),
    [
        ("y[i] = x[2 * i] + x[2 * i + 1]", "shuffle", "vshufps|vperm|vunpck", "uzp|ld2"),
        ("s += n[i]; n[i] = s", "carry", "vpslldq|vperm|vpshuf", "ext|zip|dup"),
        ("n[i] = n[i] // d", "arithmetic", "vmulp|vfn?madd|vpmul", "fmul|fmla|[su]mul"),
        ("y[i] = x[n[i] % N]", "vectorize", "vinsertps|vpinsr|gather", r"ld1|mov v"),
    ],
)
def test_evidence_is_the_instruction_that_is_claimed(body, kind, x86, arm):
    source = f"def k(d: i32, x: f32[2 * N], y: f32[N], n: i32[N]):\n    s = i32(0)\n    for i in range(N): {body}\n"
    for target, pattern in (("cpu:x86-64-v3", x86), ("cpu:aarch64", arm)):
        decision = next(each for each in lanewise.compile(source, target=target).decisions if each.kind == kind)
        assert re.search(pattern, decision.evidence[0]), decision


def test_a_reduction_is_borne_out_too():
    [reduction] = [
        each for each in lanewise.compile(MIXED, target="cpu:x86-64-v3").decisions if each.kind == "reduction"
    ]
    assert any(each.startswith(("vaddps", "vfmadd")) for each in reduction.evidence)
