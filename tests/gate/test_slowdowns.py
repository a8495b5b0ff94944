"""Edits that slow a kernel without taking its lanes or threads."""

import json
from pathlib import Path

import pytest
from support.gate import V3, places, saxpy, write
from support.tools import need

from benchmarks.gate.edits import EDITS, KERNELS
from benchmarks.gate.verdicts import verdict

TABLE = Path(__file__).parents[2] / "docs" / "gate-edits.md"
PRODUCT = KERNELS["product"].lstrip()
HALVES = (
    PRODUCT.replace("a: f32", "a: f16")
    .replace("b: f32", "b: f16")
    .replace("a[i, t] * b[t, j]", "f32(a[i, t]) * f32(b[t, j])")
)


def codes(findings):
    return {finding["code"] for finding in findings}


def test_the_published_verdicts_hold():
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in TABLE.read_text().splitlines()]
    published = {(row[0], row[1]): row[4] != "passes" for row in rows if row and row[0] in KERNELS}
    assert {(edit.kernel, edit.name): bool(verdict(edit, V3).codes) for edit in EDITS} == published


@pytest.mark.parametrize(
    ("value", "code", "said"),
    [
        ("a * x[i * i % N]", "worse-access", "[gathered]"),
        ("a * f32(i32(x[i]) ** i32(y[i]))", "lane-by-lane", "lane by lane: call"),
        ("a * x[i] ** y[i]", "slower", "times the cycles, and 2 is allowed"),
    ],
)
def test_a_finding_says_what_got_slower(gate, value, code, said):
    (finding,) = gate.edit(saxpy(), saxpy(value=value))
    assert (finding["code"], finding["line"]) == (code, 2) and said in finding["after"] + finding["reason"]


def test_one_loop_that_gets_much_slower_fails_though_the_call_does_not_double(gate):
    before = saxpy(value="x[i]") + "    for i in range(1, N):\n        x[i] = min(x[i - 1] + 1, x[i])\n"
    (finding,) = gate.edit(before, before.replace("+= x[i]", "+= sin(x[i]) * exp(x[i])"))
    assert (finding["code"], finding["line"]) == ("slower", 2) and "An element is estimated" in finding["reason"]


def test_a_fixed_size_that_becomes_a_name_is_compared_for_each_element(gate):
    fixed = "def k(y: f32[5, C]):\n    for r in range(5):\n        for c in range(C):\n            y[r, c] *= 2\n"
    assert gate.edit(fixed, fixed.replace("5", "R")) == []
    assert codes(gate.edit(fixed, fixed.replace("5", "R").replace("*= 2", "**= 2.4"))) == {"slower"}
    assert codes(gate.edit(fixed, fixed.replace("5", "50"))) == {"slower"}


def test_a_stride_fails_on_a_gpu_where_the_access_was_narrow_already(gate):
    shifted = "def k(x: f32[33 * N + 1], y: f32[N]):\n    for i in range(N):\n        y[i] = x[i + 1]\n"
    assert codes(gate.edit(shifted, shifted.replace("x[i", "x[33 * i"), "cuda:sm_90")) == {"worse-access"}


def test_a_capped_while_may_become_a_for(gate):
    head = "def k(x: f32[N], y: f32[N]):\n for i in range(N):\n  r = x[i]\n"
    far, step, end = "abs(r * r - x[i]) > 1e-4", "   r = 0.5 * (r + x[i] / r)\n", "  y[i] = r\n"
    before = f"{head}  n = 0\n  while {far} and n < 50:\n{step}   n += 1\n{end}"
    assert gate.edit(before, f"{head}  for n in range(50):\n   if not {far}: break\n{step}{end}") == []


@pytest.mark.parametrize("target", [V3, "cpu:aarch64", "mlir:x86-64-v3", "cuda:sm_90"])
def test_a_lost_tile_and_a_new_serial_loop_fail(gate, target):
    assert "lost-tile" in codes(gate.edit(PRODUCT, PRODUCT.replace("range(K)", "range(min(K, K + j))"), target))
    serial = saxpy() + "    for i in range(1, N):\n        y[i] *= y[i - 1] + x[i]\n"
    assert places(gate.edit(saxpy(), serial, target)) == {("serial-loop", 4)}


@pytest.mark.parametrize(("target", "kind"), [("cuda:sm_90", "tensor-core"), ("intel:pvc", "dpas")])
def test_lost_matrix_instructions_fail_under_any_names(gate, target, kind):
    if target.startswith("intel"):
        need("ocloc")
    assert gate.edit(HALVES, HALVES.replace("t]", "d]").replace("[t", "[d").replace("for t", "for d"), target) == []
    findings = gate.edit(HALVES, PRODUCT.replace("t]", "d]").replace("[t", "[d").replace("for t", "for d"), target)
    assert any(each["code"] == "missed" and each["decision"].endswith(kind) for each in findings)


def test_a_baseline_of_the_first_format_compares_on_what_it_holds(gate):
    def as_first_format(source):
        write("k.lw", source)
        gate.record("k.lw", "-t", V3)
        stored = json.loads(Path("lanewise-baseline.json").read_text()) | {"format": 1}
        for targets in stored["files"]["k.lw"].values():
            kept = ("id", "kind", "subject", "outcome", "code", "width")
            decisions = [each for each in targets[V3]["decisions"] if each["kind"] != "tile"]
            targets[V3]["decisions"] = [{name: each[name] for name in kept if name in each} for each in decisions]
        write("lanewise-baseline.json", json.dumps(stored))

    as_first_format(PRODUCT)
    assert gate.findings("k.lw", "-t", V3) == []
    write("k.lw", PRODUCT.replace("range(K)", "range(min(K, K + j))"))
    assert codes(gate.findings("k.lw", "-t", V3)) == {"lost-tile"}
    as_first_format(saxpy(value="f32(i32(x[i]) ** i32(y[i]))"))
    assert gate.findings("k.lw", "-t", V3) == []
