"""Which of the system's libraries has each symbol that the code imports."""

import re
from functools import cache
from importlib.resources import files

from lanewise.codegen.llvm.imports import undefined_symbols
from lanewise.identifiers import safe_symbol
from lanewise_cpu.llvm_input.module import Module

_LIBRARIES = {
    # The namespaces std, __gnu_cxx and __cxxabiv1 with their tables, the types of the language, `new` and `delete`.
    "libstdc++.so.6": re.compile(
        r"_Z(T[A-Z]|T[hv]\w+?_)?N?K?(S[tabsiod]|9__gnu_cxx|10__cxxabiv1)|_ZTI(PK?)?[a-z]$|_Z(n[wa]|d[la])"
        r"|__cxa_(?!atexit|finalize)|__gxx_personality_v0$|__dynamic_cast$"
    ),
    # Unwinding, and the arithmetic that a CPU lacks, such as __multi3 and __mulsc3.
    "libgcc_s.so.1": re.compile(r"_Unwind_|__gcc_personality_v0$|__[a-z]+([sdt]i|[hsdxt][fc])[234]?$"),
}
_AT_EXIT = """
@__dso_handle = external hidden global i8
declare i32 @__cxa_atexit(ptr, ptr, ptr)
define weak hidden i32 @atexit(ptr %function) nounwind {
  %status = call i32 @__cxa_atexit(ptr %function, ptr null, ptr @__dso_handle)
  ret i32 %status
}
"""


def static_parts(module: Module) -> list[str]:
    """Definitions of what the module takes from libc_nonshared.a, and so cannot import."""
    return [_AT_EXIT] if (function := module.functions.get("atexit")) and not function.blocks else []


def needed(object_file: bytes) -> list[str]:
    """Beside the C library."""
    names = [name for name in undefined_symbols(object_file) if not _is_of_c_library(name)]
    return [library for library, pattern in _LIBRARIES.items() if any(map(pattern.match, names))]


def missing(object_file: bytes) -> list[str]:
    return [
        name
        for name in undefined_symbols(object_file)
        if not (_is_of_c_library(name) or any(pattern.match(name) for pattern in _LIBRARIES.values()))
    ]


def _is_of_c_library(name: str) -> bool:
    """`safe_symbol` knows the names that a program could take. The headers' macros lead to the others."""
    return safe_symbol(name) == f"{name}_kernel" or name.startswith("__isoc23_") or name in _reserved_names()


@cache
def _reserved_names() -> frozenset[str]:
    return frozenset(files(__package__).joinpath("c_library.txt").read_text().partition("\n")[2].split())
