"""The sets of kernels, and the peers that each is raced against."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cpu.cases import BF16, KERNELS, Case, Loops, Sizes

TWELVE = {
    "saxpy": Case({"N": 16_000_000}, lambda d, N: (np.float32(1.5), d.normal(N), d.normal(N))),
    "bias_gelu": Case({"R": 512, "C": 3072}, lambda d, R, C: (d.normal(R, C), d.normal(C))),
    "polar": Case({"N": 1_000_000}, lambda d, N: (d.uniform(0, 10, N), d.uniform(-10, 10, N))),
    "black_scholes": Case(
        {"N": 1_000_000}, lambda d, N: (d.uniform(5, 30, N), d.uniform(1, 100, N), d.uniform(0.25, 10, N)), 1e-4
    ),
    "dot": Case({"N": 1_000_000}, lambda d, N: (d.uniform(0, 1, N), d.uniform(0, 1, N)), 1e-3),
    "column_sum": Case({"R": 2000, "C": 1000}, lambda d, R, C: (d.normal(R, C),), 1e-4),
    "argmax": Case({"R": 256, "C": 8000}, lambda d, R, C: (d.normal(R, C),), 0, np.int64),
    "softmax": Case({"R": 1024, "C": 1000}, lambda d, R, C: (d.normal(R, C),)),
    "rms_norm": Case(
        {"R": 512, "C": 4096}, lambda d, R, C: (d.normal(R, C, dtype=BF16), d.normal(C, dtype=BF16)), 2**-7, BF16
    ),
    "transposed": Case({"R": 1500, "C": 1100}, lambda d, R, C: (d.normal(R, C),), 0),
    "jacobi": Case({"R": 1000, "C": 1000}, lambda d, R, C: (d.normal(R + 2, C + 2),)),
    "matmul": Case({"M": 1000, "K": 1000, "N": 1000}, lambda d, M, K, N: (d.normal(M, K), d.normal(K, N)), 1e-4),
}


def _wide(name: str, sizes: Sizes, **fields: Any) -> tuple[str, Loops]:
    return name, Loops(f"wide/{name}", sizes, **fields)


def _loop(name: str, sizes: Sizes | None = None, **fields: Any) -> tuple[str, Loops]:
    return name, Loops(f"loops/{name}", sizes or {"N": 100_000}, threads=False, **fields)


def _spike(length: int, at: int, others: Any = 0) -> np.ndarray:
    return np.where(np.arange(length) == at, 99, others)


# One everyday kernel of each kind.
WIDE = dict(
    [
        _wide("conv3x3", {"F": 64, "C": 64, "H": 56, "W": 56}),
        _wide("depthwise", {"H": 112, "W": 112, "C": 96}),
        _wide("causal_attention", {"H": 8, "S": 512, "D": 64}),
        _wide("q8_matvec", {"R": 4096, "B": 64}),
        _wide("int8_matmul", {"M": 256, "K": 768, "N": 768}),
        _wide("bf16_linear", {"M": 256, "K": 768, "N": 1536}, tolerance=2e-2),
        _wide("cross_entropy", {"R": 128, "C": 32_000}, inputs=lambda d, R, C: {"label": d.integers(0, C, R)}),
        _wide("heat_steps", {"N": 2000}, fixed={"steps": 10}, reset=["out"]),
        _wide("gram_lower", {"N": 700, "K": 500}, inputs=lambda d, N, K: {"out": np.zeros((N, N))}),
        _wide(
            "eliminate", {"N": 700}, inputs=lambda d, N: {"out": d.uniform(0, 1, N, N) + N * np.eye(N)}, reset=["out"]
        ),
        _wide(
            "sparse_matvec",
            {"R": 100_000, "Z": 1_200_000},
            inputs=lambda d, R, Z: {
                "start": np.r_[0, np.sort(d.integers(0, Z, R - 1)), Z],
                "column": d.integers(0, R, Z),
            },
        ),
        _wide(
            "shortest_paths",
            {"N": 500},
            inputs=lambda d, N: {"out": d.integers(1, 1000, N, N) * (1 - np.eye(N))},
            reset=["out"],
        ),
        _wide(
            "escape_time",
            {"H": 300, "W": 400},
            inputs=lambda d, H, W: {"re": np.linspace(-2, 0.6, W), "im": np.linspace(-1.1, 1.1, H)},
            tolerance=2e-2,
        ),
        _wide("prefix_sum", {"N": 1_000_000}),
        _wide("keep_above", {"N": 1_000_000}),
        _wide("find_first", {"N": 1_000_000}, inputs=lambda d, N: {"x": _spike(N, max(N - 77, 0), d.normal(N))}),
        _wide("byte_histogram", {"N": 4_000_000}),
        _wide("luma", {"H": 1080, "W": 1920}),
        _wide("fir", {"N": 500_000, "T": 63}),
        _wide("nearest_centre", {"N": 20_000, "K": 64, "D": 32}, tolerance=2e-2),
        _wide(
            "edit_table",
            {"M": 1500, "N": 1500},
            inputs=lambda d, M, N: {
                "a": d.integers(0, 4, M),
                "b": d.integers(0, 4, N),
                "out": np.add.outer(np.arange(M + 1), np.arange(N + 1)),
            },
        ),
        _wide("smooth_rows", {"R": 256, "C": 8000}),
        _wide("hamming", {"N": 50_000, "W": 16}),
        _wide("planes_from_pixels", {"H": 720, "W": 1280}),
        _wide("normal_equations", {"M": 2000, "N": 2000}),
    ]
)

# Small loops on one thread, each named for the transform that it needs.
LOOPS = dict(
    [
        _loop("branch_merging", reset=["bill"]),
        _loop("compress_expand", fixed={"limit": 0.75}),
        _loop("early_exit", inputs=lambda d, N: {"got": _spike(N, N - 9), "want": d.uniform(-1, 1, N)}),
        _loop("first_order_recurrence", fixed={"gain": 0.75}),
        _loop("gather_cost", inputs=lambda d, N: {"item": d.integers(0, N, N), "price": d.uniform(0, 1, N)}),
        _loop("index_set_splitting", reset=["series"]),
        _loop("induction_variables", fixed={"left": 0.75, "right": 0.75}),
        _loop("nest_distribution", {"L": 500}, reset=["balance", "paid"]),
        _loop("reduction_overhead", fixed={"limit": 0.75}),
        _loop("register_recurrence", fixed={"leak": 0.75}, reset=["level"]),
        _loop("rerolling", {"N": 20_000}, fixed={"gain": 0.75}),
        _loop("runtime_dependence_check", fixed={"lag": 40}, reset=["price"]),
        _loop("runtime_step", fixed={"hop": 1, "gain": 0.75}, reset=["samples"]),
        _loop("scans", inputs=lambda d, N: {"lengths": d.integers(0, 99, N)}),
        _loop(
            "skip_empty_mask",
            inputs=lambda d, N: {"pos": np.where(np.arange(N) % 5000 == 7, 200, 0)},
            reset=["speed", "spin"],
        ),
        _loop("statement_reordering", reset=["stock"]),
        _loop("strided_store", fixed={"phase": 0.75}),
    ]
)

PRODUCTS = {
    "matmul": TWELVE["matmul"],
    "matmul_f64": Case(
        TWELVE["matmul"].sizes,
        lambda d, M, K, N: (d.normal(M, K, dtype=np.float64), d.normal(K, N, dtype=np.float64)),
        tolerance=1e-12,
        output=np.float64,
    ),
    "int8_matmul": WIDE["int8_matmul"],
    "bf16_linear": WIDE["bf16_linear"],
    "one_column": Loops("matmul", {"M": 1000, "K": 1000}, {"N": 1}),
    "transposed_one_column": Loops("matmul_transposed", {"M": 1000, "K": 1000}, {"N": 1}),
    "four_rows": Loops("matmul", {"K": 1000, "N": 1000}, {"M": 4}),
    "small_batch": Loops("matmul_batched", {"B": 2000}, {"M": 16, "K": 16, "N": 16}),
}


class KernelSet(NamedTuple):
    title: str
    cases: Mapping[str, Case | Loops]
    peers: tuple[str, ...]


SETS = {
    "twelve": KernelSet("The twelve", TWELVE, ("numpy", "gcc", "numba", "inductor", "xla", "halide")),
    "wide": KernelSet("The wide set", WIDE, ("gcc", "clang", "numba", "numpy", "torch")),
    "loops": KernelSet("The loops", LOOPS, ("gcc", "clang", "numba")),
    "products": KernelSet("Products", PRODUCTS, ("numpy", "torch")),
}
SCORED = ("twelve", "wide", "loops")
CASES = {name: case for each in SETS.values() for name, case in each.cases.items()}


def source_of(name: str) -> str:
    case = CASES[name]
    return (KERNELS / f"{case.file if isinstance(case, Loops) else name}.lw").read_text(encoding="utf-8")


def options_of(name: str) -> dict[str, object]:
    case = CASES[name]
    return {"threads": False} if isinstance(case, Loops) and not case.threads else {}
