"""Code for CPUs and systems other than this one, run here through emulators."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.agree import agree
from support.corpus import CORPUS, check_corpus_kernel
from support.foreign import Windows, arm_linux, older_x86
from support.random_kernels import LOOPS, check_random_kernel, for_random_kernels
from support.tools import need, run

import lanewise
from lanewise.analysis import costs
from lanewise.codegen.llvm import codegen
from lanewise.codegen.llvm.link import link
from lanewise.codegen.llvm.targets import TARGETS, host

SUBJECT = {"symbol": "subject"}
LEVELS = ("x86-64-v2", "x86-64-v3", "x86-64-v4")
SAXPY = "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
SAMPLE = ("conversions", "float_corners", "functions", "integer_corners", "quantized_matmul", "statistics")

# More arguments of each kind than there are registers, and a frame of several pages.
CROWDED = f"""
def crowded({", ".join(f"a{k}: {'f32' if k % 2 else 'f64'}, n{k}: {'i8' if k % 2 else 'u16'}" for k in range(9))},
            on: bool, x: f64[N]):
    table = zeros(f64, 4000)
    for i in range(N):
        table[i * 37 % 4000] += {" + ".join(f"a{k} * n{k}" for k in range(9))}
        x[i] = table[i * 74 % 4000] if on else 0.0
"""


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    return arm_linux(tmp_path_factory.mktemp("arm"))


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    system = Windows(tmp_path_factory.mktemp("windows"))
    yield system
    system.server("--kill")


@pytest.fixture
def always_threads(monkeypatch):
    monkeypatch.setattr(costs, "THREAD_WORK", 0)


def widths(result):
    return [decision.details["width"] for decision in result.decisions if decision.kind == "vectorize"]


@pytest.mark.parametrize(
    ("target", "width", "register"),
    [("x86-64-v2", 4, "xmm"), ("x86-64-v3", 8, "ymm"), ("x86-64-v4", 16, "zmm"), ("aarch64", 4, ".4s")],
)
def test_each_cpu_has_its_width(target, width, register):
    result = lanewise.compile(SAXPY, target=f"cpu:{target}", emit=["asm", "library"])
    (vectorized,) = (decision for decision in result.decisions if decision.kind == "vectorize")
    assert widths(result) == [width]
    assert register in vectorized.evidence[0]
    assert result.artifact("library")[18] == (183 if target == "aarch64" else 62)  # ELF's machine numbers


@pytest.mark.parametrize("name", SAMPLE)
def test_aarch64_corpus(arm, name):
    check_corpus_kernel(name, "cpu:aarch64", options=SUBJECT, load=arm.load)


@pytest.mark.usefixtures("always_threads")
@for_random_kernels(20)
def test_aarch64_random_kernels(arm, case):
    check_random_kernel(case, "cpu:aarch64", options=SUBJECT, load=arm.load)


def test_aarch64_calling_convention(arm):
    agree(CROWDED, "cpu:aarch64", sizes=[{"N": 9}], options=SUBJECT, load=arm.load)


@pytest.mark.usefixtures("always_threads")
def test_the_windows_object_links_and_runs(windows):
    settings = {"options": SUBJECT, "load": windows.load}
    result = agree(CROWDED, "cpu:x86-64-windows", sizes=[{"N": 9}], **settings)
    assert [artifact.name for artifact in result.artifacts] == ["subject.obj", "subject.h"]
    agree(CORPUS["statistics"], "cpu:x86-64-windows", sizes=[{"N": 0}, {"N": 131}], **settings)
    agree(CORPUS["layer_norm"], "cpu:x86-64-windows", sizes=[{"R": 5, "C": 19}], **settings)


def test_windows_has_no_library():
    with pytest.raises(lanewise.RequestError, match="emit object"):
        lanewise.compile(SAXPY, target="cpu:x86-64-windows", emit=["library"])


@pytest.fixture
def sixteen_lanes(monkeypatch):
    """The plan for AVX-512, in AVX2's instructions. LLVM splits no intrinsic, so it has no dot products."""
    if TARGETS[host()].cpu not in LEVELS[1:]:
        pytest.skip("needs a CPU with AVX2")
    wide, narrow = TARGETS["x86-64-v4"].machine, TARGETS["x86-64-v3"]
    monkeypatch.setitem(TARGETS, "x86-64-v3", replace(narrow, machine=replace(wide, dots=())))


@pytest.mark.usefixtures("sixteen_lanes")
def test_the_16_lane_plan_runs_here():
    assert widths(agree(SAXPY, "cpu:x86-64-v3")) == [16]
    for name in SAMPLE:
        check_corpus_kernel(name, "cpu:x86-64-v3")


@pytest.mark.usefixtures("sixteen_lanes", "always_threads")
@for_random_kernels(15)
def test_random_kernels_in_16_lanes(case):
    check_random_kernel(case, "cpu:x86-64-v3")


@pytest.mark.usefixtures("sixteen_lanes")
@for_random_kernels(15, LOOPS)
def test_ordinary_loops_in_16_lanes(case):
    check_random_kernel(case, "cpu:x86-64-v3")


def test_one_library_holds_three_levels():
    result = agree(SAXPY, "cpu:x86-64-multi")
    (vectorized,) = (decision for decision in result.decisions if decision.kind == "vectorize")
    levels = vectorized.details["levels"]
    assert [(levels[level]["outcome"], levels[level]["width"]) for level in LEVELS] == [
        ("applied", n) for n in (4, 8, 16)
    ]
    assert "zmm" in vectorized.evidence[0]
    assert "x86-64-v4" in vectorized.details["guard"]


# A sum that is fused, as from x86-64-v3 on, keeps the product's low bit.
FUSED = "def fused(x: f32[N], y: f32[N], out: f32[1]):\n    for i in range(N):\n        out[0] += x[i] * y[i]\n"


@pytest.mark.parametrize(
    ("cpu", "target", "outcome"),
    [("Haswell", "multi", 2**-24), ("Nehalem", "multi", 0), ("core2duo", "multi", None), ("Nehalem", "v3", None)],
)
def test_a_cpu_gets_the_best_level_that_it_runs_or_a_status(tmp_path, cpu, target, outcome):
    result = lanewise.compile(FUSED, target=f"cpu:x86-64-{target}", options=SUBJECT)
    kernel = older_x86(tmp_path, cpu).load(result)
    x, y, out = np.zeros(257, np.float32), np.zeros(257, np.float32), np.zeros(1, np.float32)
    x[0], y[0], x[256], y[256] = -1, 1 + 2**-11, 1 + 2**-12, 1 + 2**-12
    if outcome is None:
        with pytest.raises(lanewise.KernelError, match="UNSUPPORTED_CPU"):
            kernel(x, y, out)
    else:
        kernel(x, y, out)
        assert out[0] == outcome


@pytest.mark.parametrize("options", [{}, {"threads": False}])
def test_an_older_cpu_meets_no_new_instruction_before_its_status(tmp_path, options):
    result = lanewise.compile(SAXPY, target="cpu:x86-64-v3", options=SUBJECT | options)
    x = np.ones(9, np.float32)
    with pytest.raises(lanewise.KernelError, match="UNSUPPORTED_CPU"):
        older_x86(tmp_path, "core2duo").load(result)(2.0, x, x.copy())


@pytest.mark.parametrize("target", [*LEVELS, "aarch64", "x86-64-multi"])
@pytest.mark.parametrize("threads", [True, False])
def test_libraries_import_only_what_the_docs_list(tmp_path, target, threads):
    allowed = {"malloc", "free", "memcpy", "memmove", "memset"}
    openmp = {"GOMP_parallel", "omp_get_max_threads", "omp_get_num_threads", "omp_get_thread_num", "omp_get_wtime"}
    for name in ("conversions", "float_corners") if threads else ("edit_distance",):
        result = lanewise.compile(CORPUS[name], target=f"cpu:{target}", options={"threads": threads})
        (tmp_path / "kernel.so").write_bytes(result.artifact("library"))
        listed = run(need("readelf"), "--wide", "--dynamic", "--dyn-syms", tmp_path / "kernel.so")
        imported = set(re.findall(r" UND (\w+)", listed))
        assert imported <= allowed | (openmp if threads else set())
        assert re.findall(r"NEEDED.*\[(.*)\]", listed) == ["libgomp.so.1"] * bool(imported & openmp)


def test_any_other_import_stops_the_link():
    target = TARGETS["aarch64"]
    with pytest.raises(RuntimeError, match="needs fmaf,"):
        link(codegen.assemble("bl fmaf\nbl memset\n", target), "libk.so")


@pytest.mark.parametrize("name", ["k1", "ax", "offset", "mod", "byte", "rip", "x0"])
def test_a_kernel_may_be_named_like_a_register_or_an_operator(tmp_path, name):
    source = SAXPY.replace("saxpy", name)
    result = agree(source, emit=["library", "asm"], sizes=[{"N": 9}])
    run(need("as"), "-o", tmp_path / "kernel.o", input=result.artifact("asm").decode())
    for target in ("cpu:aarch64", "cpu:x86-64-windows"):
        assert result.symbol.encode() in lanewise.compile(source, target=target, emit=["object"]).artifact("object")
