"""Runs a GPU back end's source on the CPU, through the same launch description as on a device."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from lanewise.errors import KernelError, LanewiseError, RequestError, UnavailableError
from lanewise.gpu.launcher import Launch, Launcher
from lanewise.runtime import Binder, open_library, refusal
from lanewise.status import Status

Order: TypeAlias = Literal["forward", "backward"]

SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique", "-fno-exceptions", "-w")
_EXACT = ("-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno")
_FAULTS = {1: "its threads do not all reach the same barriers", 2: "there is no memory for its threads' stacks"}
_STALE = 0xA5  # what a fresh workspace holds, so that no kernel gets by on zeros


def translation_unit(launcher: Launcher, dialect: str, source: str) -> str:
    """`dialect` is C++ that defines the device language's keywords and built-ins in terms of fibers.h."""
    subgroup, waiting = launcher.description["subgroup"], launcher.description["cooperative"]
    own = launcher.description.get("subgroups", {})
    entries = (f"LW_EMULATED({name}, {own.get(name, subgroup)}, {int(name in waiting)})" for name in launcher.kernels)
    return "\n".join([files(__package__).joinpath("fibers.h").read_text(), dialect, source, *entries, ""])


def build(unit: str, flags: Sequence[str] = ("-O1",)) -> bytes:
    """A shared library. With SANITIZERS among the flags, the process that loads it must have preloaded libasan."""
    compiler = shutil.which(os.environ.get("CXX") or "g++")
    if compiler is None:
        raise UnavailableError("emulation needs g++ 12 or newer; install it, as with `apt-get install g++`")
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        library = Path(folder, "emulation.so")
        command = [compiler, *_FLAGS, *_EXACT, *flags, "-xc++", "-", "-o", str(library)]
        done = subprocess.run(command, input=unit.encode(), capture_output=True, check=False)
        if done.returncode:
            raise LanewiseError(
                f"{compiler} could not build the emulation:\n{done.stderr.decode(errors='replace')[:3000]}"
            )
        return library.read_bytes()


class Emulator:
    """A kernel as a callable. `launched` holds the launches of its last call."""

    def __init__(self, launcher: Launcher, library: bytes, order: Order = "forward") -> None:
        if order not in ("forward", "backward"):
            raise RequestError(f"order must be 'forward' or 'backward', not {order!r:.80}")
        self.launcher, self.order = launcher, order
        self.launched: list[Launch] = []
        self._binder, self._library = Binder(launcher.signature), open_library(library)

    def __call__(self, /, *args: Any, **named: Any) -> None:
        arguments = self._binder.bind(args, named)
        call, launched = self.launcher.call(arguments.values), list[Launch]()
        try:
            memory = np.full(call.workspace_bytes + 255, _STALE, np.uint8)
        except MemoryError:
            raise refusal(Status.OUT_OF_MEMORY) from None
        status = ctypes.c_int32(0)
        for launch in call.launches(-(-memory.ctypes.data // 256) * 256, ctypes.addressof(status)):
            self.run(launch)
            launched += [launch] if len(launched) < 1000 else []
        self.launched = launched
        if status.value:
            raise refusal(status.value)

    def run(self, launch: Launch) -> None:
        values = [np.array(argument) for argument in launch.arguments]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        entry: Callable[..., int] = self._library[f"lw_run_{launch.kernel}"]
        if fault := entry(pointers, launch.groups, launch.threads, self.order == "backward"):
            raise KernelError(f"{launch.kernel} cannot run: {_FAULTS[fault]}", Status.DEVICE_ERROR)
