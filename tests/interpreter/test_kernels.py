"""Whole kernels on the interpreter."""

import numpy as np
import pytest
from support.agree import parsed
from support.corpus import CORPUS

from lanewise import ir
from lanewise.errors import KernelError
from lanewise.interpreter import call, evaluate, interpret
from lanewise.ir import build, walk
from lanewise.status import Status


def run(source, **arguments):
    return interpret(parsed(source), arguments)


def test_loops_jumps_and_branches():
    source = """
def k(out: i32[N]):
    for i in range(N - 1, -1, -2):
        if i == 5:
            continue
        for j in range(100):
            if j > i:
                break
            out[i] += j
"""
    out = np.zeros(8, np.int32)
    assert run(source, out=out, N=8) is Status.OK
    assert out.tolist() == [0, 1, 0, 6, 0, 0, 0, 28]


def test_a_local_buffer():
    a, b, out = np.uint8([0, 1, 2, 3]), np.uint8([1, 2, 0, 3, 3]), np.zeros(1, np.int32)
    assert run(CORPUS["edit_distance"], a=a, b=b, out=out, M=4, N=5) is Status.OK
    assert out[0] == 3


def test_views_share_their_buffers_memory():
    x, out = np.arange(24, dtype=np.float32).reshape(3, 8), np.zeros((4, 3, 8), np.float32)
    assert run(CORPUS["heads"], x=x, out=out, T=3, D=8) is Status.OK
    assert (out[:, :, :2] == x.reshape(3, 4, 2).transpose(1, 0, 2) + np.arange(4)[:, None, None]).all()
    assert not out[:, :, 2:].any()


def test_strided_and_overlapping_arguments_run_in_order():
    source = "def k(x: i32[N].strides(S), y: i32[N].strides(S)):\n    for i in range(N):\n        y[i] = x[i] + 1\n"
    memory = np.zeros(8, np.int32)
    assert run(source, x=memory[:-2:2], y=memory[2::2], N=3, S=2) is Status.OK
    assert memory.tolist() == [0, 0, 1, 0, 2, 0, 3, 0]


@pytest.mark.parametrize(
    ("row", "column", "status"),
    [(1, 2, Status.OK), (0, 3, Status.OUT_OF_BOUNDS), (1, -1, Status.OUT_OF_BOUNDS), (2, 0, Status.OUT_OF_BOUNDS)],
)
def test_each_axis_is_checked(row, column, status):
    x = np.zeros((2, 3), np.float32)
    assert run("def k(r: i32, c: i32, x: f32[2, 3]):\n    x[r, c] = 1\n", r=row, c=column, x=x) is status
    assert x.sum() == (status is Status.OK)


def test_a_guard_protects_the_access_behind_it():
    out = np.zeros((1, 2), np.float32)
    assert run(CORPUS["clamped_blur"], image=np.float32([[8, 16]]), out=out, H=1, W=2) is Status.OK
    assert out.tolist() == [[7, 11]]


@pytest.mark.parametrize(
    ("annotation", "statement", "status"),
    [
        ("f32[N]", "assert N % 2 == 0", Status.ASSERTION_FAILED),
        ("f32[N]", "v = expand_shape(x, [[0, 1]], (2, -1))", Status.BAD_VIEW),
        ("f32[N]", "t = zeros(f32, N - 4)", Status.BAD_SIZE),
        ("f32[N].align(8)", "pass", Status.MISALIGNED),
    ],
)
def test_refusals(annotation, statement, status):
    x = np.zeros(2, np.float64).view(np.float32)[1:]
    assert run(f"def k(x: {annotation}):\n    {statement}\n    x[0] = 1\n", x=x, N=3) is status
    assert not x.any()


def test_a_negative_size_is_refused():
    assert run(CORPUS["reverse"], x=np.zeros(0), N=-1) is Status.BAD_SIZE


@pytest.mark.parametrize("x", [np.zeros(4, np.float32), np.zeros(3), np.zeros(8)[::2]])
def test_an_array_that_does_not_fit_is_an_error(x):
    with pytest.raises(KernelError, match="x must"):
        run(CORPUS["reverse"], x=x, N=4)


def test_calling_a_helper():
    (divisor,) = walk.callees(parsed(CORPUS["common_divisor"]).body)
    assert [call(divisor, 12, 18), call(divisor, 0, 5), call(divisor, -1, 10)] == [6, 5, 5]
    turned = walk.callees(parsed(CORPUS["rotary"]).body)[-1]
    assert call(turned, 2, 3, 0) == (2, 3)


def test_evaluating_addresses_and_loads():
    buffer, x = build.dense_buffer("x", ir.I64, [ir.Var("N", ir.I64)]), np.int64([5, 7])
    assert evaluate(build.add(ir.Address(buffer), build.load(buffer, build.ONE)), {"x": x}) == x.ctypes.data + 7


def test_vector_code_is_turned_away():
    with pytest.raises(ValueError, match="lowered"):
        evaluate(ir.Const(1, ir.I32.widened(4)), {})
