"""MLIR as input: values, signatures and decisions."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from lanewise_mlir.frontend import parse
from support.mlir_input import applied, check, whole
from support.tools import missing

import lanewise
from lanewise import ir, registry
from lanewise.ir import walk
from lanewise.limits import Limits
from lanewise.options import Options
from lanewise.passes.shared import analyse

PROGRAMS = Path(__file__).with_name("programs.mlir").read_text()
EXAMPLES = Path(__file__).parents[2] / "examples" / "mlir"


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def test_a_returned_tensor_is_an_output_and_equal_extents_share_a_size():
    a, b, c = whole(9, 20), whole(20, 35), whole(9, 35)
    result = check(PROGRAMS, "matmul_adds_to_its_init", [a, b, c], [a @ b + c])
    assert [(each.name, each.role, each.shape) for each in result.signature if each.kind == "buffer"] == [
        ("a", "in", ("a_0", "a_1")),
        ("b", "in", ("a_1", "b_1")),
        ("c", "in", ("a_0", "b_1")),
        ("result", "out", ("a_0", "b_1")),
    ]
    assert [decision.code for decision in applied(result, "tile")] == ["contraction"]
    with pytest.raises(lanewise.KernelError, match="shape"):
        result.load()(a, whole(21, 35), c, c.copy())


def test_matmul_on_memrefs_widens_with_sign():
    a, b, c = whole(5, 7, dtype=np.int8) * 14, whole(7, 19, dtype=np.int8), whole(5, 19, dtype=np.int32)
    check(PROGRAMS, "matmul_on_memrefs", [a, b, c], [], changed={2: c + np.int32(a) @ b})


def test_named_operations():
    x, y = whole(3, 5), whole(3)
    sums = np.float32(np.arange(1, 6)) - ((x.T - y) * x.T).sum(1)
    check(PROGRAMS, "named_operations", [x, y], [sums, y @ y, y @ y])
    check(PROGRAMS, "named_softmax", [whole(3, 11, 4)], [softmax(whole(3, 11, 4), 1)])
    x, w = whole(1, 6, 7, 2), whole(2, 3, 2, 4)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 3), (1, 2))[:, ::2, ::2]
    check(PROGRAMS, "convolution", [x, w], [np.einsum("nhwcij,ijcf->nhwf", windows, w)])


def test_a_maxnum_reduction_drops_nan_and_vectorizes():
    x, first = whole(5, 70), np.float32([np.nan, np.nan, 100, -np.inf, np.nan])
    x[0, ::3], x[1], x[3], x[4] = np.nan, np.nan, np.nan, -np.inf
    result = check(PROGRAMS, "row_maxnum", [x, first], [np.fmax(np.fmax.reduce(x, 1), first)])
    assert "max" in [decision.code for decision in applied(result, "reduction")]


def test_a_maxnum_reduction_from_a_constant_drops_nan():
    x = whole(2, 70)
    x[0, ::3], x[1] = np.nan, np.nan
    head, _, _ = (EXAMPLES / "softmax.mlir").read_text().partition("%powers =")
    source = head.replace("-> !matrix {", "-> !column {") + "return %peak : !column }"
    check(source, None, [x], [np.float32([np.nanmax(x[0]), -np.inf])])
    check(source.replace("0xFF800000", "0xFFC00000"), None, [x], [np.float32([np.nanmax(x[0]), np.nan])])


def test_selects_on_one_condition_are_an_argmax():
    x = whole(4, 100)
    result = check(PROGRAMS, "row_argmax", [x], [x.max(1), np.int32(x.argmax(1))])
    assert "argmax" in [decision.code for decision in applied(result, "reduction")]


def test_reshapes_and_slices():
    x = whole(30, 4)
    result = check(PROGRAMS, "reshapes", [x], [x.reshape(2, 5, 3, 4)[1, :, 2, 1::2], 2 * x.ravel()])
    split, *others = applied(result, "view")
    assert [decision.subject for decision in (split, *others)] == ["split", "part", "flat"]
    assert "expand_shape" in PROGRAMS.splitlines()[split.line - 1]
    assert [eval(str(stride), {"x_0": 30}) for stride in split.details["strides"]] == [60, 12, 4, 1]
    with pytest.raises(lanewise.KernelError, match="BAD_VIEW"):
        result.load()(whole(31, 4), whole(5, 2), whole(124))


def test_tensors_through_loops():
    x, square = whole(10), whole(4, 6)
    check(PROGRAMS, "pad_and_concat", [x, 0.5], [np.float32([0.5, 0.5, *x, 0.5, *x])])
    check(PROGRAMS, "tiled", [x], [x * x])
    check(PROGRAMS, "forall", [square], [square[[0, 1, 1, 0]]])


def test_loops_and_branches_that_yield_new_tensors():
    m, x = whole(3, 3), whole(3)
    check(PROGRAMS, "power_steps", [m, x, True], [-m @ m @ m @ x])
    check(PROGRAMS, "power_steps", [m, x, False], [x])


def test_affine():
    x, y = whole(13), np.zeros((13, 3), np.float32)
    after = np.float32([[x[(i - j) // 2] if i >= j and i % 2 else 0 for j in range(3)] for i in range(13)])
    check(PROGRAMS, "affine_loops", [x, y], [x[4::2] @ x[4::2]], changed={1: after})


def test_a_sum_through_two_loops_and_a_branch_is_one_reduction():
    x = whole(6, 50)[:, 3:44]
    result = check(PROGRAMS, "nested_sum", [x], [x[x > 0].sum()])
    assert [decision.code for decision in applied(result, "reduction")] == ["sum"]
    (loop,) = applied(result, "vectorize")
    assert (loop.id, loop.subject) == ("nested_sum/i/j:vectorize", "j")
    assert "scf.for %j" in PROGRAMS.splitlines()[loop.line - 1]


def test_values_change_all_at_once():
    a, b = 0, 3
    for i in range(0, 20, 3):
        a, b = b, a + i
    check(PROGRAMS, "swaps", [np.int32([4, 5]), 20, 3], np.int32([a, b]), changed={0: [5, 4]})
    x, y = abs(whole(2, 37, dtype=np.int32)) * 6
    check(PROGRAMS, "divisors", [x, y], [np.int32(np.gcd(x, y)[[0, *range(3, 37)]].sum() + y[2])])


def test_an_index_from_data_is_checked():
    table, at = np.array([0.1, -2.5, np.inf], ml_dtypes.bfloat16), np.int32([2, 0, 1] * 7)
    kernel = check(PROGRAMS, "lookup", [at], [table[at]]).load()
    with pytest.raises(lanewise.KernelError, match="BAD_INDEX"):
        kernel(at + 1, table[at])


@pytest.mark.parametrize("target", ["mlir", "cuda:sm_90", "intel:pvc"])
def test_every_back_end_takes_it(target):
    if reason := registry.backend(target.partition(":")[0]).unavailable():
        missing(reason)
    x = whole(3, 37)
    result = check((EXAMPLES / "softmax.mlir").read_text(), None, [x], [softmax(x, 1)], target)
    assert [each.role for each in result.signature[:2]] == ["in", "out"]


@pytest.mark.parametrize("name", ["softmax", "matmul"])
def test_the_examples_fuse_into_one_nest(name):
    body = analyse(parse((EXAMPLES / f"{name}.mlir").read_text(), None, Limits()), Options()).kernel.body
    assert [type(stmt) for stmt in body] == [ir.For]
    assert not any(isinstance(stmt, ir.Define) for stmt in walk.statements(body))


def test_files_as_people_save_them():
    text = (EXAMPLES / "softmax.mlir").read_text()
    plain = lanewise.compile(text, language="mlir", cache=False)
    saved = "\ufeff" + text.replace("Softmax", "Größe ((((").replace("  ", "\t").replace("\n", "\r\n")
    other = lanewise.compile(saved, language="mlir", cache=False)
    assert (other.artifacts, other.decisions) == (plain.artifacts, plain.decisions)


def test_a_sum_that_is_made_before_the_condition_keeps_its_accuracy():
    source = """
    func.func @sum(%x: memref<?xf32>, %limit: f32) -> f32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      %r:2 = scf.while (%i = %c0, %total = %zero) : (index, f32) -> (index, f32) {
        %term = memref.load %x[%i] : memref<?xf32>
        %more = arith.addf %total, %term : f32
        %next = arith.addi %i, %c1 : index
        %goes_on = arith.cmpf olt, TESTED, %limit : f32
        scf.condition(%goes_on) %next, %more : index, f32
      } do {
      ^bb0(%j: index, %kept: f32):
        scf.yield %j, %kept : index, f32
      }
      return %r#1 : f32
    }"""
    x = np.float32([*[0.1] * 20_000, 1])
    check(source.replace("TESTED", "%term"), None, [x, 1.0], [np.float32(2001)])
    check(source.replace("TESTED", "%total"), None, [np.ones(9, "f4"), 3.0], [np.float32(4)])
