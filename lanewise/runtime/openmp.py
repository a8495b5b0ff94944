"""Keeps GNU OpenMP usable in a forked child. The `python` artifact holds a copy: use only Python 3.9's own modules.

libgomp keeps a pool of workers for each thread that has run a team. A child has the pool but not the workers, and
would wait for them for ever. So the forking thread's pool is dismissed first, and each side makes a new one when it
needs it. Where that could not be done, calls go round the pool. LLVM's and Intel's runtimes see to forks themselves.
"""

from __future__ import annotations

import ctypes
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PAUSE_SOFT = 1
_FORKED_WITHOUT_EXEC = 0x40  # among the flags in /proc/self/stat

# The runtimes that may have a pool without workers. A call must be made `without_pools` unless this is empty.
orphaned: dict[str, ctypes.CDLL] = {}
_forking = threading.local()
_known_pid = os.getpid()


@contextmanager
def without_pools() -> Iterator[None]:
    """Opens a team of one. A team inside another starts threads of its own, and ends them."""
    runtimes = list(orphaned.values())
    for runtime in runtimes:
        runtime.GOMP_parallel_start(None, None, 1)
    try:
        yield
    finally:
        for runtime in runtimes:
            runtime.GOMP_parallel_end()


def _proc(pid: object, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _mapped(pid: object) -> set[str]:
    """Wheels such as PyTorch's bring their own libgomp, some under another name, and a kernel may be bound to any."""
    lines = (line for line in _proc(pid, "maps").splitlines() if b"/libgomp" in line)
    found = (re.search(rb" (/(?:.*/)?libgomp[^/]*?)(?: \(deleted\))?$", line) for line in lines)
    return {os.fsdecode(match[1]) for match in found if match}


def _loaded() -> dict[str, ctypes.CDLL]:
    runtimes = {}
    for path in _mapped("self"):
        for name in (path, re.sub(r"(\.so\.1)\..*", r"\1", os.path.basename(path))):  # an upgrade replaces the file
            with suppress(OSError):
                runtimes[path] = ctypes.CDLL(name, os.RTLD_NOLOAD)
                break
    return {path: runtime for path, runtime in runtimes.items() if hasattr(runtime, "GOMP_parallel_start")}


def _inherited() -> dict[str, ctypes.CDLL]:
    """The runtimes that may have come through a fork that was made before this module was imported."""
    fields = _proc(os.getpid(), "stat").rpartition(b")")[2].split()
    if not fields or not int(fields[6]) & _FORKED_WITHOUT_EXEC:
        return {}
    parent = os.getppid()
    if _proc(parent, "auxv") != _proc("self", "auxv"):  # the process that forked is gone, or cannot be read
        return _loaded()
    theirs = _mapped(parent)
    return {path: runtime for path, runtime in _loaded().items() if path in theirs}


def _before_fork() -> None:
    if os.getpid() != _known_pid:  # C code forked without telling Python
        _in_child()
    _forking.dismissed = {
        path
        for path, runtime in _loaded().items()
        # Dismissing a pool waits for its workers too. The function came with GCC 9.
        if path not in orphaned
        and hasattr(runtime, "omp_pause_resource_all")
        and runtime.omp_pause_resource_all(_PAUSE_SOFT) == 0
    }


def _in_child() -> None:
    global _known_pid
    _known_pid, dismissed = os.getpid(), vars(_forking).pop("dismissed", ())
    orphaned.update({path: runtime for path, runtime in _loaded().items() if path not in dismissed})


if hasattr(os, "register_at_fork"):
    orphaned.update(_inherited())
    os.register_at_fork(before=_before_fork, after_in_parent=lambda: vars(_forking).clear(), after_in_child=_in_child)
