"""What the back end returns, and what it needs."""

import ctypes
import json
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from lanewise_cuda import nvrtc
from support.gpu_cases import PATHS
from support.tools import need

import lanewise
from lanewise.errors import LanewiseError
from lanewise.gpu.launcher import Launch, Launcher
from lanewise.status import Status

KERNELS = Path(__file__).parents[2] / "benchmarks" / "kernels"
TWELVE = "saxpy bias_gelu polar black_scholes dot column_sum argmax softmax rms_norm transposed jacobi matmul"
SAXPY = (KERNELS / "saxpy.lw").read_text()


def compiled(source, target="cuda:sm_90", **request):
    return lanewise.compile(source, target=target, **request)


def in_wheel(wheel, name):
    return next(file.locate() for file in metadata.files(wheel) if re.fullmatch(name, file.name))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90", "sm_100"])
@pytest.mark.parametrize("name", TWELVE.split())
def test_the_benchmark_kernels_build_wide_and_without_spills(name, architecture):
    result = compiled((KERNELS / f"{name}.lw").read_text(), f"cuda:{architecture}", cache=False)
    (registers,) = (each for each in result.decisions if each.kind == "registers")
    assert list(registers.details["kernels"]) == list(Launcher(result.artifact("launch")).kernels)
    assert (registers.outcome, registers.details["spill_bytes"]) == ("applied", 0)
    accesses = [each for each in result.decisions if each.kind == "vector-access"]
    assert accesses[0].outcome == "applied"
    assert all(each.code != "not-in-code" for each in accesses)


def test_the_same_request_gives_the_same_bytes(tmp_path):
    source = PATHS["whole_array"].source
    script = """
import sys, lanewise
print(*(each.sha256 for each in lanewise.compile(sys.argv[1], target="cuda:sm_90", cache=False).artifacts))
"""
    elsewhere = subprocess.check_output([sys.executable, "-c", script, source], text=True, cwd=tmp_path)
    assert elsewhere.split() == [each.sha256 for each in compiled(source).artifacts]


@pytest.mark.parametrize(("math", "fuses"), [("default", False), ("strict", False), ("fast", True)])
def test_only_fast_math_fuses_outside_sums(math, fuses):
    result = compiled(SAXPY, emit=["sass"], options={"math": math})
    assert (b"FFMA" in result.artifact("sass"), b"LDG.E.128" in result.artifact("sass")) == (fuses, True)


@pytest.mark.parametrize(("math", "fuses"), [("default", True), ("strict", False)])
def test_a_sum_fuses_its_product_unless_strict(math, fuses):
    result = compiled((KERNELS / "dot.lw").read_text(), options={"math": math})
    assert (b"fma.rn.f32" in result.artifact("ptx")) == fuses


def test_a_serial_kernel_says_why_it_is_slow():
    result = compiled("def k(x: f32[N]):\n    for i in range(1, N):\n        x[i] += x[i - 1]\n")
    (decision,) = (each for each in result.decisions if each.kind == "parallelize")
    assert (decision.id, decision.outcome, decision.code) == ("k/i:parallelize", "missed", "dependence")
    assert "x[i - 1]" in decision.reason
    assert "One thread runs all of it" in decision.reason


def test_nvcc_builds_the_source_and_its_host_function(tmp_path):
    source = """
def main(threadIdx: f16[R, C], größe: f32, int: bool, at: i64[R], out: bf16[R]):
    for blockIdx in range(R):
        float = 0.0
        for min in range(C // 3):
            float = max(float, threadIdx[at[blockIdx], min] * größe)
        out[blockIdx] = float if int else 0
"""
    (tmp_path / "k.cu").write_bytes(compiled(source).artifact("cuda"))
    nvcc = in_wheel("nvidia-cuda-nvcc", "nvcc")
    need("g++")
    subprocess.run([nvcc, "-arch=sm_90", "-std=c++17", "-c", "k.cu"], cwd=tmp_path, check=True)
    assert b"main_kernel_workspace_bytes" in (tmp_path / "k.o").read_bytes()


def test_the_host_function_launches_as_the_description_does(tmp_path):
    need("g++")
    result = compiled(PATHS["normalized"].source)
    (tmp_path / "k.cu").write_bytes(result.artifact("cuda"))
    nvcc, stand_in = in_wheel("nvidia-cuda-nvcc", "nvcc"), Path(__file__).with_name("runtime_stand_in.cpp")
    subprocess.run([nvcc, "-arch=compute_90", "-std=c++17", "-Xcompiler=-fPIC", "-c", "k.cu"], cwd=tmp_path, check=True)
    subprocess.run(["g++", "-shared", "-fPIC", "k.o", stand_in, "-o", "k.so"], cwd=tmp_path, check=True)
    library, emulator = ctypes.CDLL(tmp_path / "k.so"), result.load(emulate=True)

    @ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint, ctypes.POINTER(ctypes.c_void_p))
    def on_launch(name, groups, threads, places):
        count = len(emulator.launcher.kernels[name.decode()])  # each is a pointer or a size
        values = [np.uint64(ctypes.c_uint64.from_address(place).value) for place in places[:count]]
        emulator.run(Launch(name.decode(), groups, threads, tuple(values)))

    ctypes.c_void_p.in_dll(library, "on_launch").value = ctypes.cast(on_launch, ctypes.c_void_p).value
    library.k_workspace_bytes.restype = ctypes.c_int64
    x, out, status = np.arange(120.0).reshape(3, 40), np.zeros((3, 37)), ctypes.c_int32(9)

    def arguments(*sizes):
        return [ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(out.ctypes.data), *map(ctypes.c_int64, sizes)]

    workspace = np.empty(library.k_workspace_bytes(*arguments(3, 37, 40)) + 256, "u1")
    rest = (None, ctypes.c_void_p(workspace.ctypes.data + -workspace.ctypes.data % 256), ctypes.byref(status))
    assert (library.k(*arguments(3, 37, 40), *rest), status.value) == (0, 0)
    np.testing.assert_array_equal(out, x[:, :37] * (1 / x[2, 36]))
    assert library.k(*arguments(-1, 37, 40), *rest) == Status.BAD_SIZE
    assert library.k_workspace_bytes(*arguments(-1, 37, 40)) == -Status.BAD_SIZE


def test_launching_needs_nothing_of_the_compiler(tmp_path):
    compiled(SAXPY).save(tmp_path)
    script = """
import os, sys
os.environ["CUDA_VISIBLE_DEVICES"] = ""
sys.modules.update(dict.fromkeys(["islpy", "llvmlite", "ml_dtypes", "pydantic", "cupy", "lanewise.ir"]))
from lanewise.result import Result
from lanewise.gpu.launcher import Launch, Launcher
result = Result.read(sys.argv[1])
print(*Launcher(result.artifact("launch")).call([2.0, 256, 1 << 20, 2 << 20, 5000]).launches(0, 0))
result.load()
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "kernel='saxpy_map0_x4', groups=5, threads=128" in done.stdout
    assert "UnavailableError: there is no usable CUDA device" in done.stderr


def test_a_later_launch_format_is_refused():
    description = json.loads(compiled(SAXPY).artifact("launch")) | {"format": 2}
    with pytest.raises(LanewiseError, match="format 2"):
        Launcher(json.dumps(description).encode())


def test_a_configured_nvrtc_builds_its_own_version(tmp_path, monkeypatch):
    """The stand-in says that it is 12.6, and leaves all else to the installed library."""
    real = in_wheel("nvidia-cuda-nvrtc", r"libnvrtc\.so\.\d+")
    nvrtc.choose(None)
    shim = 'extern "C" int nvrtcVersion(int* major, int* minor) { *major = 12; *minor = 6; return 0; }'
    command = [
        need("g++"),
        "-shared",
        "-fPIC",
        "-xc++",
        "-",
        "-xnone",
        "-Wl,--no-as-needed",
        real,
        "-o",
        "libnvrtc.so.12",
    ]
    subprocess.run(command, input=shim, text=True, cwd=tmp_path, check=True)
    monkeypatch.setenv("LANEWISE_NVRTC", str(tmp_path))
    assert nvrtc.versions()[1:] == ["12.6"]
    assert not compiled(SAXPY, options={"cuda_version": "12.6"}, cache=False).warnings
    assert compiled(SAXPY, options={"cuda_version": "12.7"}, cache=False).warnings
