"""Links an object file into a shared library, with the lld in the `ziglang` wheel."""

import subprocess
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from lanewise.llvm.codegen import assemble
from lanewise.llvm.targets import Target

OPENMP_IMPORTS = ("GOMP_parallel", "omp_get_max_threads", "omp_get_num_threads", "omp_get_thread_num")


def link(object_file: bytes, soname: str, target: Target) -> bytes:
    uses_openmp = any(name.encode() in object_file for name in OPENMP_IMPORTS)
    return _shared({"kernel.o": object_file, **({"gomp.so": _openmp_stub(target)} if uses_openmp else {})}, soname)


@cache
def _openmp_stub(target: Target) -> bytes:
    """Stands in for libgomp at link time, so that linking needs nothing of the target's system."""
    functions = (f".globl {name}\n.type {name},@function\n{name}:\nret\n" for name in OPENMP_IMPORTS)
    return _shared({"stub.o": assemble("".join(functions), target)}, "libgomp.so.1")


def _shared(inputs: dict[str, bytes], soname: str) -> bytes:
    flags = ("-shared", "-z", "noexecstack", "--no-dependent-libraries", "--threads=1", "-soname", soname)
    with TemporaryDirectory() as folder:
        for name, content in inputs.items():
            Path(folder, name).write_bytes(content)
        command = [str(files("ziglang") / "zig"), "ld.lld", *flags, *inputs, "-o", "library.so"]
        finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, env={})
        if finished.returncode:
            raise RuntimeError(f"the linker failed: {finished.stderr}")
        return Path(folder, "library.so").read_bytes()
