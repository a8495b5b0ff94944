"""The C++ that runs a translated kernel's threads and checks what they do. It is built once, and kept on disk."""

import ctypes
import hashlib
import os
import platform
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from ctypes import POINTER, c_char, c_char_p, c_uint32, c_uint64, c_void_p
from functools import cache
from importlib.resources import files
from pathlib import Path

from lanewise.gpu import emulation
from lanewise.runtime import open_library
from lanewise.store import data_dir

_HEADERS = ("machine", "races", "memory", "scheduler", "rounding", "collectives")


class Region(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        *((name, c_uint64) for name in ("start", "bytes")),
        *((name, c_uint32) for name in ("space", "writable")),
        ("offset", c_uint64),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        ("entry", c_void_p),
        ("arguments", POINTER(c_void_p)),
        *((name, POINTER(Region)) for name in ("buffers", "variables")),
        *((name, c_uint32) for name in ("buffer_count", "variable_count")),
        *((name, c_uint32) for name in ("blocks", "threads", "warp_size", "backwards")),
        *((name, c_uint32) for name in ("shared_bytes", "local_bytes", "stack_bytes", "grain", "windows")),
        ("fault_line", c_uint32),
        ("fault", c_char * 300),
    )


class Runtime:
    def __init__(self, library: ctypes.CDLL) -> None:
        self.launch = library["lw_launch"]
        self.launch.argtypes, self.launch.restype = [POINTER(Launch)], None
        self.locate = cache(lambda name: ctypes.cast(library[name], c_void_p).value or 0)


@cache
def load(flags: tuple[str, ...]) -> Runtime:
    """`flags` go to the C++ compiler."""
    headers = (files(__name__).joinpath(f"{name}.h").read_text() for name in _HEADERS)
    unit = "\n".join([emulation.header("contexts.h"), *headers])
    return Runtime(open_library(_built(unit, ("-O2", *flags))))


def _built(unit: str, flags: Sequence[str]) -> bytes:
    """The file begins with the digest of the rest, so that a damaged one is built again."""
    recipe = repr((unit, flags, os.environ.get("CXX"), platform.machine(), platform.libc_ver()))
    path = data_dir() / "emulation" / hashlib.sha256(recipe.encode()).hexdigest()
    with suppress(OSError):
        kept = path.read_bytes()
        if hashlib.sha256(kept[32:]).digest() == kept[:32]:
            return kept[32:]
    library = emulation.build(unit, flags)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(library).digest() + library)
        Path(file.name).replace(path)
    return library
