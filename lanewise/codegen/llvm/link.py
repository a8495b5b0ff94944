"""Links an object file into a shared library."""

from collections.abc import Sequence
from functools import cache

from lanewise.codegen.llvm.binutils import run_tool
from lanewise.codegen.llvm.codegen import assemble
from lanewise.codegen.llvm.imports import LIBC, OPENMP, imports_of, undefined_symbols
from lanewise.codegen.llvm.shared_object import shared_object
from lanewise.codegen.llvm.targets import Target

_LIBGOMP = "libgomp.so.1"


def link(object_file: bytes, soname: str, target: Target) -> bytes:
    uses_openmp = not set(imports_of(object_file)).isdisjoint(OPENMP)
    if target.is_x86:
        return shared_object(object_file, soname, [_LIBGOMP] * uses_openmp)
    return _shared({"kernel.o": object_file, **({"gomp.so": _openmp_stub(target)} if uses_openmp else {})}, soname)


def link_foreign(object_file: bytes, soname: str, target: Target, needed: Sequence[str] = ()) -> bytes:
    """For code that came as LLVM IR. It may import anything, and its own symbols are never taken from elsewhere."""
    may_use_libm = not set(undefined_symbols(object_file)) <= set(LIBC)
    stubs = {name: _empty_stub(name, target) for name in (*["libm.so.6"] * may_use_libm, *needed)}
    return _shared({"kernel.o": object_file, **stubs}, soname, "-Bsymbolic", "--eh-frame-hdr")


@cache
def _empty_stub(soname: str, target: Target) -> bytes:
    return _shared({"stub.o": assemble("", target)}, soname)


@cache
def _openmp_stub(target: Target) -> bytes:
    """Stands in for libgomp at link time, so that linking needs nothing of the target's system."""
    functions = (f".globl {name}\n.type {name},@function\n{name}:\nret\n" for name in OPENMP)
    return _shared({"stub.o": assemble("".join(functions), target)}, _LIBGOMP)


def _shared(inputs: dict[str, bytes], soname: str, *more: str) -> bytes:
    flags = ("-shared", "-z", "noexecstack", "--no-dependent-libraries", "--threads=1", "-soname", soname)
    return run_tool("ld.lld", (*flags, *more), inputs)
