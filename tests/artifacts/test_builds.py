"""The examples that put a kernel into another build."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from support.tools import missing, need, run

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_cmake_compiles_a_kernel_as_a_build_step(tmp_path):
    examples, build = shutil.copytree(EXAMPLES, tmp_path / "with a space"), tmp_path / "build"
    run(
        need("cmake"), "-S", examples / "cmake", "-B", build, f"-DLANEWISE={Path(sys.executable).with_name('lanewise')}"
    )
    run("cmake", "--build", build)
    assert run(build / "main") == "12.5 25 37.5 50\n"
    assert "Compiling the kernel" not in run("cmake", "--build", build)

    kernel = examples / "saxpy.lw"
    kernel.write_text(kernel.read_text().replace("a * x[i]", "-a * x[i]"))
    run("cmake", "--build", build)
    assert run(build / "main") == "7.5 15 22.5 30\n"


def test_a_kernel_runs_under_torch_compile(tmp_path):
    need("g++")
    if not find_spec("torch"):
        missing("torch")
    # Inductor's check of the CPU's vector instructions and its precompiled headers take longer than the example.
    settings = {"ATEN_CPU_CAPABILITY": "default", "TORCHINDUCTOR_VEC_ISA_OK": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    settings |= {"TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    assert (
        run(sys.executable, EXAMPLES / "torch_model.py", "inductor", env=os.environ | settings)
        == "it agrees with PyTorch\n"
    )
