"""The gate on the decisions of GPU back ends, and on MLIR and LLVM IR."""

import re

from support.gate import V3, places, saxpy, write
from support.service import run_cli
from support.tools import need

CUDA, PVC = "cuda:sm_90", "intel:pvc"

BIAS = """def k(x: f16[R, 1024], bias: f16[1024], y: f16[R, 1024]):
    for r in range(R):
        for c in range(1024):
            y[r, c] = x[r, c] + bias[c]
"""

MLIR = """// func.func @retired(%x: memref<4xf32>)
func.func @twice(%v: f32) -> f32 {
  %w = arith.addf %v, %v : f32
  return %w : f32
}
func.func @k(%x: memref<512xf32>, %y: memref<512xf32>, %z: memref<512xf32>) {
  affine.for %i = 1 to 512 {
    %a = affine.load %x[%i] : memref<512xf32>
    affine.store %a, %y[%i] : memref<512xf32>
  }
  affine.for %i = 1 to 500 {
    %a = affine.load %z[%i] : memref<512xf32>
    %b = func.call @twice(%a) : (f32) -> f32
    affine.store %b, %z[%i] : memref<512xf32>
  }
  return
}
func.func @last(%x: memref<4xf32>) {
  return
}
"""

LLVM = """define void @k(ptr noalias %y, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %loop ]
  %j = add i64 %i, 0
  %from = getelementptr float, ptr %y, i64 %j
  %v = load float, ptr %from
  %w = fmul float %v, %v
  %to = getelementptr float, ptr %y, i64 %i
  store float %w, ptr %to
  %next = add nuw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
"""


def named(findings):
    return [(finding["code"], finding["decision"]) for finding in findings]


def test_a_weaker_alignment_narrows_the_access_of_a_renamed_buffer(gate):
    before = "def k(x: f32[N].align(16), y: f32[N].align(16)):\n    for i in range(N):\n        y[i] = x[i]\n"
    after = before.replace("x", "given").replace("align(16)", "align(8)", 1)
    assert named(gate.edit(before, after, CUDA)) == [("narrower", "k/given:vector-access")]


def test_new_spills_fail(gate):
    def with_live_values(count):
        lines = ["def k(x: f64[N]):", " for i in range(N):", *(f"  v{at} = x[i] + {at}" for at in range(count))]
        lines += ["  for t in range(N):", *(f"   v{at} *= v{(at + 1) % count}" for at in range(count))]
        return "\n".join([*lines, "  x[i] = v0\n"])

    assert named(gate.edit(with_live_values(4), with_live_values(140), CUDA)) == [("spills", "k:registers")]


def test_a_2d_send_that_becomes_a_block_or_scattered_fails(gate):
    need("ocloc")
    tile, finding = gate.edit(BIAS, BIAS.replace("x: f16[R, 1024]", "x: f16[R, 1028]"), PVC)
    assert (tile["code"], finding["code"], finding["line"]) == ("lost-tile", "slower-send", 4)
    assert "2d" in finding["before"] and "block" in finding["after"]
    write("k.lw", BIAS.replace("x[r, c]", "x[r, c * c % 1024]"))
    assert ("slower-send", "k/x:send-hint") in named(gate.findings("k.lw", "-t", PVC))
    write("k.lw", "\n" + BIAS.replace("r,", "row,").replace("for r ", "for row "))
    assert gate.findings("k.lw", "-t", PVC, verdict=None) == []


def test_a_missing_ocloc_is_no_regression_and_no_baseline(tmp_path):
    write(tmp_path / "k.lw", BIAS)
    run = run_cli("check", "k.lw", "-t", PVC, "--update", env={"LANEWISE_OCLOC": "no-ocloc"}, cwd=tmp_path)
    assert (run.returncode, "Install ocloc" in run.stderr) == (2, True)


def test_a_target_that_lacks_a_type_is_recorded_as_such(gate):
    write("k.lw", saxpy().replace("f32", "f64"))
    both = ("k.lw", "-t", V3, "-t", "intel:dg2")
    gate.record(*both)
    assert gate.findings(*both, verdict=None) == []


def test_mlir(gate):
    target = "mlir:x86-64-v3"
    moved = "\ufeff// A comment\n" + MLIR.replace("%i", "%row").replace("  ", "\t").replace("\n", "\r\n")
    assert gate.edit(MLIR, moved, target, "k.mlir", verdict=None) == []
    write("k.mlir", moved.replace("load %z[%row]", "load %z[%row - 1]"))
    assert places(gate.findings("k.mlir", "-t", target)) == {("missed", 12)}


def test_an_mlir_name_is_the_same_once_mlir_has_printed_it_with_escapes(gate):
    typed = re.sub(r"@\w+", '@"größe"', MLIR, count=1)
    assert gate.edit(typed, typed.replace("öß", r"\C3\B6\C3\9F"), V3, "k.mlir", verdict=None) == []


def test_llvm_ir_is_checked_on_cpu_targets_only(gate):
    targets = f"{V3},{CUDA}"
    moved = "; A comment\n" + re.sub(r"%i\b", "%k", LLVM.replace("loop", "body"))
    assert gate.edit(LLVM, moved, targets, "k.ll", verdict=None) == []
    write("k.ll", moved.replace("add i64 %k, 0", "add i64 %k, -1"))
    assert places(gate.findings("k.ll", "-t", targets)) == {("missed", 5)}
