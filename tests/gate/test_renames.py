"""A kernel is followed through a change of its name."""

from pathlib import Path

import pytest
from lanewise_service.gate.baseline import Entry, Key, Loop
from lanewise_service.gate.renames import follow
from support.gate import V3, saxpy, write
from support.llvm import clang

MLIR = """func.func @NAME(%x: memref<?xf32>, %y: memref<?xf32>, %n: index) {
  affine.for %i = 1 to %n {
    %a = affine.load %x[%i] : memref<?xf32>
    %b = affine.load %y[%i] : memref<?xf32>
    %c = arith.addf %a, %b : f32
    affine.store %c, %y[%i] : memref<?xf32>
  }
  return
}
"""
C = "void NAME(float *restrict x, float *restrict y, long n) { for (long i = 1; i < n; i++) y[i] = x[i] + y[i]; }"
TOTAL = "def NAME(x: i32[N], out: i32[1]):\n    for i in range(N):\n        out[0] ^= x[i]\n"
# For each suffix: a kernel, a small edit, a regression, and another kernel.
CASES = {
    "lw": (saxpy("NAME"), ("a * x[i]", "a * x[i] + 1"), ("a * x[i]", "a * x[i] * y[i - 1]"), TOTAL),
    "mlir": (
        MLIR,
        ("addf", "mulf"),
        ("load %y[%i]", "load %y[%i - 1]"),
        MLIR.replace("%y", "%z").replace("addf", "divf"),
    ),
    "ll": (C, ("+ y", "* y"), ("+ y[i]", "+ y[i - 1]"), "void NAME(int *x, long n) { while (n--) x[n] ^= 5; }"),
}


def put(name, text, kernel):
    text = text.replace("NAME", kernel)
    write(name, clang(text, "-O1") if name.endswith(".ll") else text)


@pytest.mark.parametrize("suffix", CASES)
def test_a_rename_passes_unless_it_hides_a_regression_or_a_loss(gate, suffix):
    text, edit, regression, other = CASES[suffix]

    def codes(text, verdict="regression"):
        put(f"b.{suffix}", text, "after")
        return {each["code"] for each in gate.findings(".", "-t", V3, verdict=verdict)}

    put(f"a.{suffix}", text, "before")
    gate.record(".", "-t", V3)
    Path(f"a.{suffix}").unlink()
    assert codes(text, None) == codes(text.replace(*edit), None) == {"renamed"}
    assert "missed" in codes(text.replace(*regression))
    assert codes(other) == {"vanished"}


def test_all_names_may_change_at_once_and_update_records_the_new_one(gate):
    renamed = saxpy("axpy").replace("x:", "p:").replace("x[", "p[").replace("y:", "q:").replace("y[", "q[")
    (finding,) = gate.edit(saxpy(), renamed, verdict=None)
    assert (finding["code"], finding["kernel"], finding["before"]) == ("renamed", "axpy", "`saxpy`")
    gate.record("k.lw", "-t", V3)
    assert "saxpy" not in Path("lanewise-baseline.json").read_text()


def test_one_new_kernel_stands_for_one_old_one(gate):
    findings = gate.edit(saxpy("first") + saxpy("second"), saxpy("second_one"))
    assert [(each["code"], each["kernel"]) for each in findings] == [("vanished", "first")]


def test_examples_keep_their_numbers_and_a_models_kernels_go_with_it():
    def keys(*names):
        return [Key("m.py", name, V3) for name in names]

    kernel = Entry(loops=(Loop("i", ("y",), shape="1"),))
    old, new = keys("sum", "sum#2", "net", "net > up:mm"), keys("total", "total#2", "model", "model > up:mm")
    entries = (kernel, kernel, Entry(), Entry(loops=(Loop("i", ("out",), shape="2"),)))
    assert follow(*(dict(zip(each, entries, strict=True)) for each in (old, new))) == dict(zip(old, new, strict=True))
