"""The MLIR back end against the interpreter, and its text against stock MLIR."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from support.agree import agree
from support.corpus import CORPUS, check_corpus_kernel
from support.random_kernels import check_random_kernel, for_random_kernels
from support.tools import need

import lanewise
from lanewise.analysis import costs
from lanewise.codegen.llvm.targets import TARGETS, host

SAXPY = "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
STOCK_PIPELINE = (
    "--expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-vector-to-llvm --convert-to-llvm"
)


def stock(text, passes=""):
    command = [need("mlir-opt-22"), *passes.split()]
    finished = subprocess.run(command, input=text, capture_output=True, timeout=60)
    assert finished.returncode == 0, finished.stderr.decode()
    return finished.stdout.decode()


def dialects(text):
    return set(re.findall(r"(?:^|= )\s*(\w+)\.\w+", text, re.MULTILINE))


@pytest.fixture
def as_if_large(monkeypatch):
    """Makes small sizes take the paths of large ones: threads, cache blocks and streaming stores."""
    target = TARGETS[host()]
    monkeypatch.setattr(costs, "THREAD_WORK", 0)
    monkeypatch.setitem(TARGETS, host(), replace(target, machine=replace(target.machine, l1=2048, l2=4096, l3=256)))


@pytest.mark.parametrize("name", CORPUS)
def test_corpus(name):
    text = check_corpus_kernel(name, "mlir", values="wide").artifact("mlir")
    assert dialects(text.decode()) <= {"arith", "func", "math", "memref", "scf", "vector"}
    assert dialects(stock(text, f"{STOCK_PIPELINE} --reconcile-unrealized-casts")) == {"llvm"}


@pytest.mark.usefixtures("as_if_large")
@for_random_kernels(16)
def test_random_kernels_as_if_large(case):
    check_random_kernel(case, "mlir")


@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v4", "aarch64"])
def test_other_cpus_need_no_conversion_routines(cpu):
    result = lanewise.compile(CORPUS["conversions"], target=f"mlir:{cpu}", cache=False)
    assert result.artifact("library").startswith(b"\x7fELF")


def test_decisions_quote_the_assembly_and_output_repeats():
    kinds = ["mlir", "mlir-lowered", "llvm", "asm", "library", "header"]
    first, second = (lanewise.compile(SAXPY, target="mlir", emit=kinds, cache=False) for _ in range(2))
    assert first.artifacts == second.artifacts
    assembly = " ".join(first.artifact("asm").decode().split())
    applied = {decision.kind: decision.evidence for decision in first.decisions if decision.outcome == "applied"}
    assert "GOMP_parallel" in applied["parallelize"][0]
    assert any("mul" in line for line in applied["vectorize"])
    assert all(line in assembly for line in applied["vectorize"])
    stock(first.artifact("mlir-lowered"))


def test_without_threads_there_is_no_openmp():
    result = agree(SAXPY, "mlir", options={"threads": False}, sizes=[{"N": 70}])
    assert b"gomp" not in result.artifact("library").lower()
    assert b"scf.parallel" not in result.artifact("mlir")


@pytest.mark.usefixtures("as_if_large")
def test_a_thread_reports_a_bad_index():
    source = "def take(x: f32[M], at: i32[N], y: f32[N]):\n    for i in range(N):\n        y[i] = x[at[i]]\n"
    agree(source, "mlir", sizes=[{"M": 5, "N": 300}], fill={"at": [0] * 299 + [5]}, refused=True)


def test_a_buffer_that_cannot_be_had_is_a_status():
    source = """
def kernel(n: i64, y: f32[2]):
    t = zeros(f32, n, 1024)
    t[n // 2, 1] = y[0]
    y[1] = t[n // 3, 1]
"""
    kernel = lanewise.compile(source, target="mlir", cache=False).load()
    for size in (1 << 36, 1 << 46):
        with pytest.raises(lanewise.KernelError, match="OUT_OF_MEMORY"):
            kernel(size, np.ones(2, np.float32))
    kernel(1, y := np.array([3, 0], np.float32))
    assert y[1] == 3


@pytest.mark.parametrize("cpu", ["x86-64-v3", "znver4"])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_narrow_floats_are_streamed(cpu, dtype):
    source = f"def f(x: f64[N], y: {dtype}[N]):\n    for i in range(N):\n        y[i] = x[i] * 2 + 1\n"
    result = lanewise.compile(source, target=f"mlir:{cpu}", emit=["asm"], cache=False)
    assert b"vmovnt" in result.artifact("asm")


@pytest.mark.usefixtures("as_if_large")
def test_streamed_f16_has_the_right_values():
    source = "def f(x: f32[N], y: f16[N]):\n    for i in range(N):\n        y[i] = x[i] * 2 + 1\n"
    agree(source, target="mlir", sizes=[{"N": 1000}], values="whole")


@pytest.mark.parametrize("dtype", ["u8", "f16"])
def test_narrow_lanes_under_a_mask_go_in_a_loop(dtype):
    source = f"""
def f(x: {dtype}[N, 9], y: {dtype}[N, 9]):
    for i in range(N):
        if x[i, 0] > 0:
            y[i, 1] = x[i, 2] * x[i, 7] + x[i, 4] * x[i, 5]
"""
    llvm = lanewise.compile(source, target="mlir:x86-64-v4", emit=["llvm"], cache=False).artifact("llvm")
    assert b"@lw.gather." in llvm and b"@lw.scatter." in llvm
    assert not re.search(rb"@llvm.masked.(gather|scatter)", llvm)
    agree(source, target="mlir", sizes=[{"N": 3}, {"N": 131}], values="whole")
