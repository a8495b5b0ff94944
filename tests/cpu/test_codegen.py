"""How LLVM is run."""

import re
import subprocess
import sys

import pytest

import lanewise
from lanewise.status import Status

ANOTHER_USER = """
from llvmlite import binding
import lanewise

LOOP = '''define void @f(ptr %p, i64 %s, i64 %n) {
  br label %loop
loop:
  %i = phi i64 [0, %0], [%j, %loop]
  %k = mul i64 %i, %s
  %at = getelementptr float, ptr %p, i64 %k
  store float 0.0, ptr %at
  %j = add i64 %i, 1
  %more = icmp slt i64 %j, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}'''
binding.initialize_native_target()
binding.initialize_native_asmprinter()

def code():
    return binding.Target.from_default_triple().create_target_machine(opt=3).emit_object(binding.parse_assembly(LOOP))

before = code()
lanewise.compile("def k(x: f32[N]):\\n    for i in range(N): x[i] = 1", cache=False)
assert code() == before
"""


def test_other_users_of_llvm_get_the_code_that_they_would_have():
    subprocess.run([sys.executable, "-c", ANOTHER_USER], check=True)


def test_an_entry_function_is_optimized_if_it_has_loops_of_the_users():
    helper = "def slow(n: i64):\n    t = 1.0\n    for k in range(n): t = t * 0.5 + 1\n    return t\n"

    def is_optimized(first):
        source = f"{helper}def k(n: i64, x: f32[N]):\n    s = 1.0\n    {first}\n    for i in range(N): x[i] *= s\n"
        lines = lanewise.compile(source, emit=["llvm"], cache=False).artifact("llvm").decode().splitlines()
        return "optnone" not in next(line for line in lines if line.startswith("define internal i32 @lw.kernel"))

    firsts = "s = f32(n)", "s = f32(slow(n))", "for k in range(n): s = s * 0.5 + 1"
    assert list(map(is_optimized, firsts)) == [False, True, True]


@pytest.mark.parametrize("target", ["cpu:x86-64-v3", "cpu:x86-64-v4"])
def test_vectors_spill_to_aligned_slots(target):
    loads = "".join(f"        v{k} = x[i + {k}] * {k}.5\n" for k in range(20))
    stores = "".join(f"        y[{k}, i] = v{k} * v{19 - k}\n" for k in range(20))
    source = f"def k(x: f32[N + 20], y: f32[20, N]):\n    for i in range(N):\n{loads}{stores}"
    listing = lanewise.compile(source, target=target, emit=["asm"]).artifact("asm").decode()
    assert set(re.findall(r"(vmov\w+)\t[yz]mmword ptr \[rsp", listing)) == {"vmovaps"}


@pytest.mark.parametrize("threads", [False, True])
def test_streaming_stores_are_fenced_when_a_check_fails(threads):
    source = (
        "def k(table: f32[V, C], ids: i32[R], y: f32[R, C]):\n"
        "    for r in range(R):\n        for c in range(C): y[r, c] = table[ids[r], c]"
    )
    result = lanewise.compile(source, target="cpu:x86-64-v3", emit=["llvm"], options={"threads": threads})
    streaming = next(each for each in result.artifact("llvm").decode().split("\ndefine ") if "nontemporal" in each)
    (failing,) = re.findall(rf"\[{Status.BAD_INDEX:d}, %([\w.]+)\]", streaming)
    assert re.search(rf"^{failing}:\n.*sfence", streaming, re.MULTILINE)


def test_streaming_stores_are_fenced_before_a_team_that_may_fail():
    source = (
        "def k(x: f32[M], at: i32[N], y: f32[2048], w: f32[N + 2048], z: f32[N]):\n"
        "    for i in range(2048): y[i] = w[i] * 2\n    for j in range(N): z[j] += x[at[j]]"
    )
    text = lanewise.compile(source, target="cpu:x86-64-v3", emit=["llvm"]).artifact("llvm").decode()
    streaming = next(each for each in text.split("\ndefine ") if "nontemporal" in each)
    assert "sfence" in streaming[streaming.rindex("nontemporal") : streaming.rindex("@lw.share")]


def test_no_index_is_worked_out_ahead_of_a_loop_with_very_many_loops_inside():
    def ahead(loops):
        steps = "".join(f"        for i in range(N - {k}): y[r, i] += 1\n" for k in range(1, loops))
        source = f"def k(y: f32[R, N]):\n    for r in range(R):\n{steps}"
        result = lanewise.compile(source, target="cpu:x86-64-v3", emit=["llvm"], options={"threads": False})
        text = result.artifact("llvm").decode()
        return text.partition("define internal i32 @lw.kernel")[2].partition("\nloop.")[0].count("\n")

    assert ahead(70) < ahead(4) < ahead(8)
