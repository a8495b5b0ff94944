"""Prints the table in docs/math.md: `PYTHONPATH=tests python tools/measure_ulp.py [STEP [FUNCTION ...]]`.

It tries every STEP-th f32 (by default every one, which takes hours), and seeded samples of the rest.
"""

import sys

import numpy as np
from support.ulp import BINARY_INPUTS, REALS, REFERENCES, WIDER, elementwise, ulp_errors, unary_inputs

TARGETS = ("cpu", "cpu:x86-64-v2")
CHUNK = 1 << 15


def swept(name: str, step: int) -> list[float]:
    functions = [elementwise(f"{name}(a)", ["f32"], "f32", target) for target in TARGETS]
    worst = [0.0] * len(TARGETS)
    offsets = np.arange(CHUNK, dtype=np.uint32) * np.uint32(step)
    for start in range(0, 1 << 32, CHUNK * step):
        x = (offsets + np.uint32(start)).view(np.float32)
        exact = REFERENCES[name](x.astype(np.float64))
        worst = [max(so_far, ulp_errors(run(x), exact).max()) for so_far, run in zip(worst, functions, strict=True)]
    return worst


def sampled(name: str, real: str) -> list[float]:
    rng, count = np.random.default_rng(0), 20_000 if name.startswith("erf") else 300_000
    if name in BINARY_INPUTS:
        inputs, reference, formula = (
            BINARY_INPUTS[name](rng, REALS[real], 3 * count),
            getattr(np, name),
            f"{name}(a, b)",
        )
    else:
        inputs, reference, formula = [unary_inputs(rng, REALS[real], count)], REFERENCES[name], f"{name}(a)"
    exact = reference(*(x.astype(WIDER[x.dtype]) for x in inputs))
    functions = (elementwise(formula, [real] * len(inputs), real, target) for target in TARGETS)
    return [ulp_errors(run(*inputs), exact).max() for run in functions]


@np.errstate(all="ignore")
def main(step: str = "1", *names: str) -> None:
    print("| Function | `f32` | `f32`, no FMA | `f64` | `f64`, no FMA |\n|---|--:|--:|--:|--:|")
    for name in names or (*REFERENCES, *BINARY_INPUTS):
        errors = [*(sampled(name, "f32") if name in BINARY_INPUTS else swept(name, int(step))), *sampled(name, "f64")]
        print(f"| `{name}` | {' | '.join(f'{error:.2f}' for error in errors)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
