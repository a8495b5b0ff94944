"""Runs a GPU back end's code on the CPU, through the same launch description as on a device."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from lanewise.errors import KernelError, LanewiseError, RequestError, UnavailableError
from lanewise.gpu.launcher import Launch, Launcher
from lanewise.result import Reloadable
from lanewise.runtime import ArrayView, Binder, open_library, refusal
from lanewise.runtime.tracing import is_traced, traced_call
from lanewise.status import Status

Order: TypeAlias = Literal["forward", "backward"]

SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-gnu-unique", "-fno-exceptions", "-w")
_EXACT = ("-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno")
_FAULTS = {1: "its threads do not all reach the same barriers", 2: "there is no memory for its threads' stacks"}
_STALE = 0xA5  # what a fresh workspace holds, so that no kernel gets by on zeros


class Region(NamedTuple):
    """A span of global memory."""

    name: str
    start: int
    size: int
    writable: bool

    @staticmethod
    def of(name: str, array: ArrayView, writable: bool) -> "Region":
        """From an array's lowest byte to its highest."""
        if not all(array.shape):
            return Region(name, array.address, 0, writable)
        reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
        start = array.address + sum(min(reach, 0) for reach in reaches)
        return Region(name, start, sum(map(abs, reaches)) + array.itemsize, writable)


ALL_MEMORY = (Region("the address space", 0, 1 << 56, True),)


def header(name: str) -> str:
    return files(__package__).joinpath(name).read_text()


def translation_unit(launcher: Launcher, dialect: str, source: str) -> str:
    """`dialect` is C++ that defines the device language's keywords and built-ins in terms of fibers.h."""
    subgroup, waiting = launcher.description["subgroup"], launcher.description["cooperative"]
    own = launcher.description.get("subgroups", {})
    entries = (f"LW_EMULATED({name}, {own.get(name, subgroup)}, {int(name in waiting)})" for name in launcher.kernels)
    return "\n".join([header("contexts.h"), header("fibers.h"), dialect, source, *entries, ""])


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


class Emulator(Reloadable, ABC):
    """A kernel as a callable. `launched` holds the launches of its last call."""

    def __init__(self, launcher: Launcher, order: Order) -> None:
        if order not in ("forward", "backward"):
            raise RequestError(f"order must be 'forward' or 'backward', not {order!r:.80}")
        self.launcher, self.order = launcher, order
        self.launched: list[Launch] = []
        self._binder = Binder(launcher.signature)
        self._outputs = {entry.name for entry in launcher.signature if entry.is_output}

    def __call__(self, /, *args: Any, **named: Any) -> None:
        if is_traced():
            traced_call(self, *args, **named)
            return
        arguments = self._binder.bind(args, named)
        call, launched = self.launcher.call(arguments.values), list[Launch]()
        try:
            scratch = np.full(call.workspace_bytes + 255, _STALE, np.uint8)
        except MemoryError:
            raise refusal(Status.OUT_OF_MEMORY) from None
        status, workspace = ctypes.c_int32(0), -(-scratch.ctypes.data // 256) * 256
        memory = [
            *(Region.of(name, array, name in self._outputs) for name, array in arguments.arrays.items()),
            Region("the workspace", workspace, call.workspace_bytes, True),
            Region("the status word", ctypes.addressof(status), ctypes.sizeof(status), True),
        ]
        for launch in call.launches(workspace, ctypes.addressof(status)):
            self.run(launch, memory)
            launched += [launch] if len(launched) < 1000 else []
        self.launched = launched
        if status.value:
            raise refusal(status.value)

    @abstractmethod
    def run(self, launch: Launch, memory: Sequence[Region] = ALL_MEMORY) -> None:
        """`memory` is what the launch may touch."""


class SourceEmulator(Emulator):
    """Runs a library that was built from `translation_unit`. Only the sanitizers check its accesses."""

    def __init__(self, launcher: Launcher, library: bytes, order: Order = "forward") -> None:
        super().__init__(launcher, order)
        self._library = open_library(library)

    def run(self, launch: Launch, memory: Sequence[Region] = ALL_MEMORY) -> None:
        values = [np.array(argument) for argument in launch.arguments]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        entry: Callable[..., int] = self._library[f"lw_run_{launch.kernel}"]
        if fault := entry(pointers, launch.groups, launch.threads, self.order == "backward"):
            raise KernelError(f"{launch.kernel} cannot run: {_FAULTS[fault]}", Status.DEVICE_ERROR)
