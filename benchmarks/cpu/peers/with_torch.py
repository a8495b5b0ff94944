"""PyTorch's own operators, where a call or two does the job."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from benchmarks.cpu.cases import BF16
from benchmarks.cpu.problem import Prepared, Problem


def prepare(problem: Problem) -> Prepared | None:
    if problem.name not in globals():
        return None
    run = partial(globals()[problem.name], *map(tensor, problem.inputs))
    return Prepared(run, lambda: [run().double().numpy()])


def tensor(x):
    if not x.ndim:
        return float(x)
    return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16) if x.dtype == BF16 else torch.from_numpy(x)


def conv3x3(x, w):
    return functional.conv2d(x[None], w)


def depthwise(x, w):
    planes = functional.conv2d(x.permute(2, 0, 1)[None], w.permute(2, 0, 1)[:, None], groups=x.shape[2])
    return planes.clamp_(0, 6)[0].permute(1, 2, 0)


def causal_attention(q, k, v):
    return functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True, scale=0.125)


def int8_matmul(a, b):
    return torch._int_mm(a, b.T)


def bf16_linear(x, w):
    return functional.linear(x, w)


def cross_entropy(x, label):
    return functional.cross_entropy(x, label, reduction="none")


def byte_histogram(x):
    return torch.bincount(x, minlength=256)


def nearest_centre(x, centre):
    return torch.addmm((centre * centre).sum(1), x, centre.T, alpha=-2).argmin(1)
