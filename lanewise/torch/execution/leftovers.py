"""Gives the system back the memory that a compile leaves, and that running its kernels does not need."""

import ctypes
import mmap
import re
import sys
from functools import cache
from pathlib import Path

_libc = ctypes.CDLL(None)
_READ_ONLY = re.compile(rb"^(\w+)-(\w+) r-.p .*/libllvmlite\.so\n(?:.*\n)*?Anonymous: +(\d+)", re.MULTILINE)


def give_back() -> None:
    """The heap's free pages, and the 60 to 70 MiB of LLVM's code, which the next compile maps again from its file."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
    if sys.platform == "linux" and "llvmlite.binding" in sys.modules:
        for start, stop in _as_in_the_file():
            _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), mmap.MADV_DONTNEED)


@cache
def _as_in_the_file() -> list[tuple[int, int]]:
    """Read-only is not enough: the loader relocates some pages and then protects them."""
    found = _READ_ONLY.findall(Path("/proc/self/smaps").read_bytes())
    return [(int(start, 16), int(stop, 16)) for start, stop, changed in found if not int(changed)]
