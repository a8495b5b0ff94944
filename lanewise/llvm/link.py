"""Links an object file into a shared library."""

from functools import cache

from lanewise.llvm.binutils import run_tool
from lanewise.llvm.codegen import assemble
from lanewise.llvm.imports import OPENMP, imports_of
from lanewise.llvm.targets import Target


def link(object_file: bytes, soname: str, target: Target) -> bytes:
    uses_openmp = not set(imports_of(object_file)).isdisjoint(OPENMP)
    return _shared({"kernel.o": object_file, **({"gomp.so": _openmp_stub(target)} if uses_openmp else {})}, soname)


@cache
def _openmp_stub(target: Target) -> bytes:
    """Stands in for libgomp at link time, so that linking needs nothing of the target's system."""
    functions = (f".globl {name}\n.type {name},@function\n{name}:\nret\n" for name in OPENMP)
    return _shared({"stub.o": assemble("".join(functions), target)}, "libgomp.so.1")


def _shared(inputs: dict[str, bytes], soname: str) -> bytes:
    flags = ("-shared", "-z", "noexecstack", "--no-dependent-libraries", "--threads=1", "-soname", soname)
    return run_tool("ld.lld", flags, inputs)
