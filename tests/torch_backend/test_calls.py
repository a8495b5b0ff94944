"""Kernels and jit functions, called by a model that `torch.compile` traces."""

# ruff: noqa: F821
import numpy as np
import pytest
import torch
from support.compiled_graphs import assert_close

import lanewise
from lanewise.torch import backend, recording

BACKENDS = pytest.mark.parametrize("compiler", [backend, "eager"])


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()


@lanewise.kernel
def saxpy(a: "f32", x: "f32[N]", y: "f32[N]"):
    for i in range(N):
        y[i] += a * x[i]


loaded = saxpy.result.load()


@lanewise.jit
def centred(x, total, scale=2.0):
    total += x.sum(axis=0)
    return (x[1:] - x.mean()) * scale, x.max(), total


@lanewise.jit
def positive(x):
    return x[x > 0], len(x)


@lanewise.jit
def applied(function, x):
    return function(x)


@lanewise.jit
def squared(n):
    return n * n


def agree(function, compiler, *calls, **keywords):
    compiled = torch.compile(function, backend=compiler, **keywords)
    for args in calls:
        ours, theirs = ([x.clone() if torch.is_tensor(x) else x for x in args] for _ in range(2))
        assert_close((compiled(*ours), ours), (function(*theirs), theirs))


@BACKENDS
@pytest.mark.parametrize(
    "make", [lambda: saxpy, lambda: loaded, lambda: lanewise.compile(saxpy.source, target="cuda:sm_80").load(True)]
)
def test_a_kernel_is_in_the_graph(compiler, make):
    kernel = make()

    def function(a, x, y):
        z = x * 2
        kernel(a, x, y=z)
        kernel(1, z, y[1])
        return z + y

    calls = [(a, torch.randn(n), torch.randn(2, n)) for a, n in ((0.5, 9), (1.5, 20))]
    agree(function, compiler, *calls, fullgraph=True)


@BACKENDS
def test_a_jit_function_is_in_the_graph_for_any_size(compiler):
    def function(x, total):
        y, most, same = centred(x.t().cos(), total, scale=3)
        return y.relu() + most, same * 2

    calls = [(torch.randn(columns, rows), torch.ones(columns)) for rows, columns in ((7, 9), (12, 30))]
    with recording() as report:
        agree(function, compiler, *calls, fullgraph=True, dynamic=True)
    assert len(report.parts) == (compiler is backend) and not report.fallbacks


@BACKENDS
def test_what_only_the_call_can_tell_breaks_the_graph(compiler):
    def function(x):
        kept, count = positive(x.sin() * squared(3))
        for _ in range(2):  # Dynamo gives up on a frame with a break in a loop
            kept = applied(np.sqrt, kept)
            loaded(1.0, x, x)
        return kept * count

    agree(function, compiler, [torch.randn(20)], [torch.randn(20)])


def test_errors_are_those_of_a_plain_call():
    compiled = torch.compile(lambda x, y: loaded(1.0, x * 2, y), backend=backend)
    with pytest.raises(lanewise.KernelError, match="requires grad"):
        compiled(torch.ones(3, requires_grad=True), torch.ones(3))
    with pytest.raises(lanewise.KernelError, match="y must have shape"):
        compiled(torch.ones(3), torch.ones(4))
    with pytest.raises(Exception, match="the data decides"):
        torch.compile(lambda x: positive(x + 1), backend=backend, fullgraph=True)(torch.ones(3))


@lanewise.jit
def pieces(x):
    return x[1:, ::2], x.T, x[::-1], (x + 1)[0], x.sum(), x.size


@lanewise.jit
def reverse(x, out):
    out[:] = x[::-1]


def test_tensors_that_overlap_are_noticed():
    for views in (lambda m: (m[1:], m[:-1]), lambda m: (m.T[:4, :3], m.T[1:5, 1:4]), lambda m: (m[:2], m[2:4])):
        ours, theirs = torch.arange(30.0).view(5, 6), np.arange(30, dtype=np.float32).reshape(5, 6)
        reverse(*views(ours))
        reverse.py_func(*views(theirs))
        assert ours.tolist() == theirs.tolist()


def test_a_jit_function_gives_tensors_for_tensors():
    x = torch.randn(5, 6)[1:]
    results = pieces(x)
    assert_close(results, (x[1:, ::2], x.T, x.flip(0), (x + 1)[0], x.sum(), 24))
    version = x._version
    results[0].zero_()
    assert x._version > version and not x[1:, ::2].any()
    assert type(pieces(x.numpy())[0]) is np.ndarray
