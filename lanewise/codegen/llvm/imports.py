"""The symbols that emitted code may take from outside. LLVM can add calls of its own, so each library is checked."""

from lanewise.codegen.llvm import elf

LIBC = ("free", "malloc", "memcpy", "memmove", "memset")
CPU_CHECK = ("getauxval",)  # of the C library too, on Arm
OPENMP = ("GOMP_parallel", "omp_get_max_threads", "omp_get_num_threads", "omp_get_thread_num", "omp_get_wtime")


def undefined_symbols(object_file: bytes) -> list[str]:
    return [symbol.name for symbol in elf.symbols(object_file) if symbol.name and not symbol.section]


def imports_of(object_file: bytes) -> list[str]:
    """The undefined symbols of code that Lanewise wrote. One that is not listed above is our own fault."""
    found = undefined_symbols(object_file)
    if strays := [name for name in found if name not in (*LIBC, *CPU_CHECK, *OPENMP)]:
        raise RuntimeError(f"the code needs {', '.join(strays)}, which a library may not import")
    return found
