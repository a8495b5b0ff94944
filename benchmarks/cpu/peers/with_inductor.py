"""TorchInductor, through torch.compile with static shapes."""

from functools import partial

import torch
from torch.nn import functional

from benchmarks.cpu.peers.with_torch import tensor
from benchmarks.cpu.problem import Prepared, Problem, as_outputs

torch.set_grad_enabled(False)


def prepare(problem: Problem) -> Prepared | None:
    if problem.name not in globals():
        return None
    run = partial(torch.compile(globals()[problem.name], dynamic=False, fullgraph=True), *map(tensor, problem.inputs))
    return Prepared(run, lambda: [output.double().numpy() for output in as_outputs(run())])


def saxpy(a, x, y):
    return a * x + y


def bias_gelu(x, bias):
    return functional.gelu(x + bias)


def polar(r, t):
    return r * t.cos(), r * t.sin()


def black_scholes(spot, strike, years):
    def cdf(v):
        return 0.5 + 0.5 * torch.erf(v * 0.7071067811865476)

    spread = 0.3 * years.sqrt()
    d = ((spot / strike).log() + 0.065 * years) / spread
    return spot * cdf(d) - strike * (-0.02 * years).exp() * cdf(d - spread)


def dot(x, y):
    return (x * y).sum()


def column_sum(x):
    return x.sum(0)


def argmax(x):
    return x.argmax(1)


def softmax(x):
    return x.softmax(1)


def rms_norm(x, weight):
    return functional.rms_norm(x, weight.shape, weight, 1e-6)


def transposed(x):
    return x.T.contiguous()


def jacobi(x):
    return 0.2 * (x[1:-1, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] + x[:-2, 1:-1] + x[2:, 1:-1])


def matmul(a, b):
    return a @ b
