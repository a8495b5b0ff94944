"""TorchInductor, through torch.compile with static shapes."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from benchmarks.cpu.cases import BF16
from benchmarks.cpu.problem import Prepared, Problem, as_outputs

torch.set_grad_enabled(False)


def prepare(problem: Problem) -> Prepared | None:
    if problem.name not in globals():
        return None
    run = partial(torch.compile(globals()[problem.name], dynamic=False, fullgraph=True), *map(_tensor, problem.inputs))
    return Prepared(run, lambda: [output.double().numpy() for output in as_outputs(run())])


def _tensor(x):
    if not x.ndim:
        return float(x)
    return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16) if x.dtype == BF16 else torch.from_numpy(x)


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


def layer_norm(x, gain, bias):
    return functional.layer_norm(x, gain.shape, gain, bias, 1e-5)


def rope(x, cosine, sine):
    even, odd, cosine, sine = x[..., 0::2], x[..., 1::2], cosine[:, None], sine[:, None]
    return torch.stack([even * cosine - odd * sine, even * sine + odd * cosine], dim=-1).flatten(2)


def int8_dot(rows, query):
    return (rows.int() * query.int()).sum(1, dtype=torch.int32)


def blur(image):
    wide = image.int()
    across = wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]
    return ((across[:-2] + 2 * across[1:-1] + across[2:] + 8) >> 4).to(torch.uint8)


def nbody(position, mass):
    dx, dy, dz = (axis[None, :] - axis[:, None] for axis in position.unbind())
    pull = mass * (dx * dx + dy * dy + dz * dz + 0.01).rsqrt() ** 3
    return torch.stack([(apart * pull).sum(1) for apart in (dx, dy, dz)])


def attention_row(query, keys, values):
    return functional.scaled_dot_product_attention(query[None, :, None], keys[None], values[None])
