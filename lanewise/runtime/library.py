"""Loads a shared library with the C ABI."""

import ctypes
import itertools
import os
import platform
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from lanewise.abi.parameters import Parameter
from lanewise.errors import KernelError
from lanewise.result import Result
from lanewise.runtime.loaded import LoadedKernel

_SCALARS: dict[str, Any] = {"bool": ctypes.c_bool, "f32": ctypes.c_float, "f64": ctypes.c_double} | {
    f"{sign}{bits}": getattr(ctypes, f"c_{prefix}int{bits}")
    for sign, prefix in (("i", ""), ("u", "u"))
    for bits in (8, 16, 32, 64)
}

_NOT_LINUX = (
    "the library for {target} is for Linux, so {system} cannot load it, nor run a kernel, a `lanewise.jit` function or "
    "a compiled model. Here Lanewise can compile, report decisions, run `lanewise check` and serve. To run the code, "
    "use Linux, as in a container; `result.save` and `Result.read` take a result there"
)

_opened = itertools.count(1)


def load_library(result: Result, copy: bool = False) -> LoadedKernel:
    """The kernel in a result's `library` artifact, as a callable."""
    if (system := platform.system()) != "Linux":
        raise KernelError(_NOT_LINUX.format(target=result.target, system="a Mac" if system == "Darwin" else system))
    try:
        library = open_library(result.artifact("library"))
    except OSError as error:
        # The loader reports a library for another architecture as a missing file.
        why = "it is for another architecture" if "kernel.so: cannot open" in str(error) else error
        raise KernelError(f"the library for {result.target} cannot be loaded on this machine: {why}") from error
    return host_callable(library, result.symbol, result.signature, copy)


@cache  # a library is never unloaded, since OpenMP's threads may outlive a call
def open_library(content: bytes) -> ctypes.CDLL:
    try:
        with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
            path = Path(folder, "kernel.so")
            path.write_bytes(content)
            return ctypes.CDLL(str(path))
    except OSError as error:  # the folder may be noexec, full or read-only
        with suppress(AttributeError, OSError):
            return _open_in_memory(content)
        if "failed to map segment" in str(error):
            raise OSError(f"{error}; if that folder is mounted noexec, set TMPDIR to another") from error
        raise


def _open_in_memory(content: bytes) -> ctypes.CDLL:
    """The second choice, as the library's path means nothing to a debugger."""
    with open(os.memfd_create("lanewise-kernel"), "wb") as file:
        file.write(content)
        file.flush()
        # dlopen knows a library by its path, and descriptors are reused. So each gets a spelling of its own.
        detour = f"{next(_opened):b}".replace("0", "/").replace("1", "./")
        return ctypes.CDLL(f"/proc/self/fd/{detour}{file.fileno()}")


def host_callable(
    library: ctypes.CDLL, symbol: str, signature: Sequence[Parameter], copy: bool = False
) -> LoadedKernel:
    """Wraps a function with the C ABI."""
    function = library[symbol]
    function.restype = ctypes.c_int32
    function.argtypes = [ctypes.c_void_p if entry.kind == "buffer" else _SCALARS[entry.dtype] for entry in signature]
    return LoadedKernel(function, signature, copy)
