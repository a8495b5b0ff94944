"""Registers a kernel as a PyTorch operator, and runs it inside a graph that torch.compile has compiled."""

# Python must not evaluate the kernel's annotations, and a linter does not know the names in them.
# ruff: noqa: F821
from __future__ import annotations

import torch

import lanewise

EPSILON = 1e-6


@lanewise.kernel
def rms_norm_kernel(x: f32[R, C], weight: f32[C], out: f32[R, C]):
    for r in range(R):
        squares = 0.0
        for c in range(C):
            squares += x[r, c] * x[r, c]
        scale = rsqrt(squares / C + EPSILON)
        for c in range(C):
            out[r, c] = x[r, c] * scale * weight[c]


@torch.library.custom_op("example::rms_norm", mutates_args=(), device_types="cpu")
def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    out = x.new_empty(x.shape)
    # A kernel takes no tensor that autograd tracks, and its types say row-major.
    rms_norm_kernel(x.detach().contiguous(), weight.detach().contiguous(), out)
    return out


@rms_norm.register_fake
def _(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """All that torch.compile needs to know of the operator: the shape and type of its result."""
    return x.new_empty(x.shape)


@torch.compile(fullgraph=True, dynamic=True)
def block(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x + rms_norm(x, weight)


for rows, columns in ((64, 100), (3, 777)):
    x, weight = torch.randn(rows, columns), torch.rand(columns)
    expected = x + torch.nn.functional.rms_norm(x, (columns,), weight, EPSILON)
    torch.testing.assert_close(block(x, weight), expected)
print("it agrees with PyTorch")
