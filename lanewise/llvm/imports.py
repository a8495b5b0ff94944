"""The symbols that emitted code may take from outside. LLVM can add calls of its own, so each library is checked."""

import struct

LIBC = ("free", "malloc", "memcpy", "memmove", "memset")
OPENMP = ("GOMP_parallel", "omp_get_max_threads", "omp_get_num_threads", "omp_get_thread_num")

_SYMBOL_TABLE = 2
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, linked section
_SYMBOL = struct.Struct("<I2xH16x")  # name, section


def undefined_symbols(object_file: bytes) -> list[str]:
    """Those of a 64-bit little-endian ELF object."""
    start, count = struct.unpack_from("<40xQ12xH", object_file)
    sections = list(_SECTION.iter_unpack(object_file[start : start + count * _SECTION.size]))
    _, offset, size, link = next(section for section in sections if section[0] == _SYMBOL_TABLE)
    names = sections[link][1]
    return [
        object_file[names + name : object_file.index(0, names + name)].decode()
        for name, section in _SYMBOL.iter_unpack(object_file[offset : offset + size])
        if name and not section
    ]


def imports_of(object_file: bytes) -> list[str]:
    """The undefined symbols of code that Lanewise wrote. One that is not listed above is our own fault."""
    found = undefined_symbols(object_file)
    if strays := [name for name in found if name not in (*LIBC, *OPENMP)]:
        raise RuntimeError(f"the code needs {', '.join(strays)}, which a library may not import")
    return found
