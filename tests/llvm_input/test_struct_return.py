"""Calls that return a struct: one loop for each condition."""

import numpy as np

import lanewise

PAIR = "{ float, float }"
# The code that is expected, and the call's type, callee and attributes, with any other use of its result.
CALLS = [
    ("equal-members", PAIR, "@halves", "#1", ""),
    ("equal-members", PAIR, "@llvm.sincos.f32", "", ""),
    ("mixed-members", "{ float, i32 }", "@mixed", "#0", ""),
    ("packed-struct", "<{ float, float }>", "@packed", "#0", ""),
    ("named-struct", "%pair", "@named", "#0", ""),
    ("nested-members", "{ float, [2 x float] }", "@nested", "#0", ""),
    ("non-extractvalue-use", PAIR, "@halves", "#1", f"store {PAIR} %r.K, ptr %spare"),
    ("no-vector-variant", PAIR, "@plain", "#0", ""),
]
LOOP = """
loop.K:
  %i.K = phi i64 [ 0, %before.K ], [ %next.K, %loop.K ]
  %from.K = getelementptr inbounds float, ptr %x, i64 %i.K
  %value.K = load float, ptr %from.K
  %r.K = call {type} {callee}(float %value.K) {attributes}
  %first.K = extractvalue {type} %r.K, 0
  {use}
  %to.K = getelementptr inbounds [64 x float], ptr %y, i64 K, i64 %i.K
  store float %first.K, ptr %to.K
  %next.K = add nuw i64 %i.K, 1
  %done.K = icmp eq i64 %next.K, %n
  br i1 %done.K, label %after.K, label %loop.K
after.K:
  br label %before.NEXT
before.NEXT:
"""
HALVES = """
%pair = type { float, float }
define { float, float } @halves(float %x) {
  %half = fmul float %x, 0.5
  %r = insertvalue { float, float } zeroinitializer, float %half, 0
  ret { float, float } %r
}
define { <4 x float>, <4 x float> } @halves4(<4 x float> %x) {
  %half = fmul <4 x float> %x, splat (float 0.5)
  %r = insertvalue { <4 x float>, <4 x float> } zeroinitializer, <4 x float> %half, 0
  ret { <4 x float>, <4 x float> } %r
}
attributes #0 = { nounwind willreturn memory(none) }
attributes #1 = { nounwind willreturn memory(none) "vector-function-abi-variant"="_ZGV_LLVM_N4v_halves(halves4)" }
"""


def module(calls):
    loops = "".join(
        LOOP.format(type=type_, callee=callee, attributes=attributes, use=use)
        .replace("NEXT", str(at + 1))
        .replace("K", str(at))
        for at, (_, type_, callee, attributes, use) in enumerate(calls)
    )
    declared = "".join(f"declare {type_} {callee}(float)\n" for _, type_, callee, *_ in calls if callee != "@halves")
    heading = (
        "define void @f(ptr noalias %x, ptr noalias %y, ptr noalias %spare, i64 %n) {\nbefore.0:\n  br label %loop.0\n"
    )
    for at in range(1, len(calls)):
        loops = loops.replace(f"before.{at}:\n", f"before.{at}:\n  br label %loop.{at}\n")
    return f"{heading}{loops}  ret void\n}}\n{declared}{HALVES}"


def test_the_code_names_the_condition_that_failed():
    source = "%pair = type { float, float }\n" + module(CALLS).replace("%pair = type { float, float }", "")
    result = lanewise.compile(source, language="llvm", emit=["object"], cache=False)
    decisions = [decision for decision in result.decisions if decision.kind == "struct-return"]
    assert [(each.code, f"@{each.subject}") for each in decisions] == [(code, callee) for code, _, callee, *_ in CALLS]
    assert [each.outcome for each in decisions] == ["applied"] * 2 + ["missed"] * 6
    assert decisions[0].details["type"] == "{<4 x float>, <4 x float>}"
    assert all(f"%r.{at} = call" in source.splitlines()[each.line - 1] for at, each in enumerate(decisions))
    assert len({each.id for each in decisions}) == len(CALLS)
    assert {each.message.split("`")[1] for each in result.warnings[1:]} == {
        "mixed",
        "packed",
        "named",
        "nested",
        "plain",
    }


def test_the_variants_compute_what_the_functions_do():
    x, y = np.linspace(-50, 50, 61, dtype=np.float32), np.zeros((2, 64), np.float32)
    lanewise.compile(module(CALLS[:2]), language="llvm", cache=False).load()(x, y, x.copy(), 61)
    np.testing.assert_allclose(y[:, :61], [x / 2, np.sin(np.float64(x))], rtol=5e-7)
