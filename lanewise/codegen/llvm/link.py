"""Links an object file into a shared library. That needs nothing of the target's system."""

from collections.abc import Sequence

from lanewise.codegen.llvm.imports import LIBC, OPENMP, imports_of, undefined_symbols
from lanewise.codegen.llvm.relocations import LinkError
from lanewise.codegen.llvm.shared_object import shared_object
from lanewise.errors import CompileError, Diagnostic


def link(object_file: bytes, soname: str) -> bytes:
    uses_openmp = not set(imports_of(object_file)).isdisjoint(OPENMP)
    return shared_object(object_file, soname, ["libgomp.so.1"] * uses_openmp)


def link_foreign(object_file: bytes, soname: str, needed: Sequence[str] = ()) -> bytes:
    """For code that came as LLVM IR, which may import anything."""
    may_use_libm = not set(undefined_symbols(object_file)) <= set(LIBC)
    try:
        return shared_object(object_file, soname, [*["libm.so.6"] * may_use_libm, *needed])
    except LinkError as error:
        message = f"the code is not position-independent, so it can be an object but no library: {error!s:.300}"
        raise CompileError(Diagnostic(1, 1, "unsupported", message)) from error
