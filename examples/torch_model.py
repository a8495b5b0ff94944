"""Compiles a PyTorch model with Lanewise. One of its layers calls a kernel that is written by hand."""

# Python must not evaluate the kernel's annotations, and a linter does not know the names in them.
# ruff: noqa: F821
from __future__ import annotations

import sys

import torch

import lanewise

EPSILON = 1e-6


@lanewise.kernel
def rms_norm(x: f32[R, C], weight: f32[C], out: f32[R, C]):
    for r in range(R):
        squares = 0.0
        for c in range(C):
            squares += x[r, c] * x[r, c]
        scale = rsqrt(squares / C + EPSILON)
        for c in range(C):
            out[r, c] = x[r, c] * scale * weight[c]


class Block(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.linear = torch.nn.Parameter(torch.rand(width)), torch.nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normed = torch.empty_like(x)
        rms_norm(x, self.weight, normed)
        return x + self.linear(normed)


block = Block(100)
compiled = torch.compile(block, backend=sys.argv[1] if sys.argv[1:] else "lanewise", fullgraph=True, dynamic=True)
with torch.no_grad():  # a kernel has no derivative
    for rows in (64, 3):
        x = torch.randn(rows, 100)
        expected = x + block.linear(torch.nn.functional.rms_norm(x, (100,), block.weight, EPSILON))
        torch.testing.assert_close(compiled(x), expected)
print("it agrees with PyTorch")
