"""Writes the PTX in this folder: `pip install triton==3.9.0`, then `python tests/cuda/triton/generate.py`.

Triton needs no GPU for it. The first line of each file says how to launch the kernel.
"""

import json
import re
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def product(a, b, c, M, N, K, TRANSPOSED: tl.constexpr, STEP: tl.constexpr):
    """c = a @ b, or a @ b.T, in tiles of 64 x 64."""
    across = tl.cdiv(N, 64)
    rows = (tl.program_id(0) // across * 64 + tl.arange(0, 64))[:, None]
    columns = (tl.program_id(0) % across * 64 + tl.arange(0, 64))[None, :]
    total = tl.zeros((64, 64), c.dtype.element_ty)
    for start in range(0, K, STEP):
        depth = start + tl.arange(0, STEP)
        left = tl.load(a + rows * K + depth[None, :], (rows < M) & (depth[None, :] < K), 0)
        at = columns * K + depth[:, None] if TRANSPOSED else depth[:, None] * N + columns
        right = tl.load(b + at, (depth[:, None] < K) & (columns < N), 0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


@triton.jit
def softmax(x, y, C, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    at = tl.program_id(0) * C + columns
    row = tl.load(x + at, columns < C, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + at, powers / tl.sum(powers), columns < C)


def write(name, kernel, types, **constants):
    """Each address and size is promised to be a multiple of 16."""
    signature = dict(zip(kernel.arg_names, [*types, *["constexpr"] * len(constants)], strict=True))
    source = ASTSource(kernel, signature, constants, {(at,): [["tt.divisibility", 16]] for at in range(len(types))})
    compiled = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    launch = {"kernel": compiled.name, "threads": 32 * compiled.metadata.num_warps, "shared": compiled.metadata.shared}
    code = re.split(r"\n\s*\.file\b", compiled.asm["ptx"])[0]  # debugging information follows, with this file's path
    lines = (line.partition("//")[0].rstrip() for line in code.splitlines())
    kept = [line for line in lines if line and not re.match(r"\s*\.loc\b|\$L__tmp", line)]
    heading = [f"// {json.dumps(launch)}", f"// Written by Triton {triton.__version__}; see generate.py."]
    Path(__file__).with_name(f"{name}.ptx").write_text("\n".join([*heading, *kept, ""]))


if __name__ == "__main__":
    sizes = ["i32"] * 3
    write("product_f16", product, ["*fp16", "*fp16", "*fp32", *sizes], TRANSPOSED=False, STEP=32)
    write("product_bf16", product, ["*bf16", "*bf16", "*fp32", *sizes], TRANSPOSED=True, STEP=32)
    write("product_i8", product, ["*i8", "*i8", "*i32", *sizes], TRANSPOSED=True, STEP=64)
    write("product_tf32", product, ["*fp32", "*fp32", "*fp32", *sizes], TRANSPOSED=False, STEP=16)
    write("softmax", softmax, ["*fp32", "*fp32", "i32"], WIDTH=1024)
