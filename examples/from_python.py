"""Compiles a kernel in process, reads its decisions, and calls it on NumPy arrays."""

from pathlib import Path

import numpy as np

import lanewise

result = lanewise.compile(Path(__file__).with_name("layer_norm.lw").read_text())
for decision in result.decisions:
    print(f"line {decision.line}: {decision.kind} {decision.outcome}: {decision.reason}")

x = np.random.default_rng(0).standard_normal((64, 100), np.float32)
y = np.empty_like(x)
result.load()(x, np.ones(100, np.float32), y)

expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
np.testing.assert_allclose(y, expected, atol=1e-5)
print("it agrees with NumPy")
