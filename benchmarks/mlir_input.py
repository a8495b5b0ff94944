"""Times kernels given as linalg against the same kernels in Lanewise's language: python -m benchmarks.mlir_input"""

import time
from pathlib import Path

import numpy as np

import lanewise

ROOT = Path(__file__).parents[1]
ROUNDS, CALLS = 30, 3

MATMUL = """
func.func @matmul(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %out: memref<?x?xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%out : memref<?x?xf32>)
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%out : memref<?x?xf32>)
  return
}
"""
SOFTMAX = (ROOT / "examples/mlir/softmax.mlir").read_text()

OWN = {name: (ROOT / f"benchmarks/kernels/{name}.lw").read_text() for name in ("matmul", "softmax")}
DIVIDING = OWN["softmax"].replace("*= scale", "/= total")  # as the MLIR does
ROWS = [(1024, 1000)] * 2

# The MLIR, the kernel that it is timed against, and the shapes of the inputs and the output.
CASES = {
    "linalg.matmul": (MATMUL, OWN["matmul"], [(1024, 1024)] * 3),
    "softmax with maximumf": (SOFTMAX.replace("maxnumf", "maximumf"), DIVIDING, ROWS),
    "softmax with maxnumf": (SOFTMAX, DIVIDING, ROWS),
    "  against a reciprocal": (SOFTMAX, OWN["softmax"], ROWS),
}


def seconds(kernel, arrays):
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        kernel(*arrays)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    for name, (text, peer, shapes) in CASES.items():
        own = lanewise.compile(peer, cache=False).load()
        imported = lanewise.compile(text, language="mlir", cache=False).load()
        arrays = [np.random.default_rng(at).normal(size=shape).astype(np.float32) for at, shape in enumerate(shapes)]
        own(*arrays)
        expected, arrays[-1][:] = arrays[-1].copy(), np.nan
        imported(*arrays)
        np.testing.assert_allclose(arrays[-1], expected, rtol=1e-5, atol=1e-5 * expected.std())
        rounds = [[seconds(kernel, arrays) for kernel in (imported, own)] for _ in range(ROUNDS)]
        from_mlir, from_own = np.min(rounds, axis=0) * 1e3
        print(f"{name:24} {from_mlir:7.3f} ms against {from_own:7.3f} ms: {from_mlir / from_own:.2f}x the time")


if __name__ == "__main__":
    main()
