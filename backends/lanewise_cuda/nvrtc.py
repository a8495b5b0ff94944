"""NVIDIA's run-time compiler and disassembler, neither of which needs a GPU or a driver.

NVRTC is called through ctypes, because several versions of it may be loaded side by side.
"""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from lanewise.errors import LanewiseError, RequestError, UnavailableError, check_not_killed

SEARCH_VARIABLE = "LANEWISE_NVRTC"  # libraries, or folders that hold them, separated as in PATH

_WHEELS = ("nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12")
_DISASSEMBLER_WHEEL = "nvidia-cuda-nvdisasm"
_LIBRARY = re.compile(r"libnvrtc\.so\.\d+")


class Version(NamedTuple):
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> "Version":
        major, minor, *_ = text.split(".")
        return cls(int(major), int(minor))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


class Built(NamedTuple):
    ptx: str
    cubin: bytes
    log: str


class Nvrtc:
    def __init__(self, path: Path) -> None:
        try:
            # It looks for its built-ins by name, which finds them only if they are loaded or on the system's path.
            self._builtins = [ctypes.CDLL(str(each)) for each in path.parent.glob("libnvrtc-builtins.so.*")]
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            raise UnavailableError(f"NVRTC cannot be loaded: {error}") from error
        major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        self._library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        self._library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
        numbers = (ctypes.c_int * count.value)()
        self._library.nvrtcGetSupportedArchs(numbers)
        self.version, self.architectures = Version(major.value, minor.value), tuple(numbers)

    def build(self, source: str, name: str, architecture: str, flags: Sequence[str]) -> Built:
        if number_of(architecture) not in self.architectures:
            known = ", ".join(f"cuda:sm_{number}" for number in self.architectures)
            raise RequestError(f"NVRTC {self.version} cannot build for {architecture}; its targets: {known}")
        # From its cache it gives no log, and so no register counts.
        uncached = ["--no-cache"] if self.version >= (12, 9) else []
        options = [each.encode() for each in (f"--gpu-architecture={architecture}", *uncached, *flags)]
        library, program = self._library, ctypes.c_void_p()
        path = f"/{name}".encode()  # a relative one would put the working directory into the line information
        if library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), path, 0, None, None):
            raise MemoryError("NVRTC could not take the source")
        try:
            failed = library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
            log = self._output(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            if failed:
                errors = [line for line in log.splitlines() if "error" in line] or log.splitlines()
                raise LanewiseError("NVRTC could not build the kernel:\n" + "\n".join(errors[:10]))
            return Built(self._output(program, "PTX").rstrip(b"\0").decode(), self._output(program, "CUBIN"), log)
        finally:
            library.nvrtcDestroyProgram(ctypes.byref(program))

    def _output(self, program: ctypes.c_void_p, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._library[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        content = ctypes.create_string_buffer(size.value)
        self._library[f"nvrtcGet{what}"](program, content)
        return content.raw


def number_of(architecture: str) -> int:
    """90 for `sm_90a`."""
    return int(architecture.removeprefix("sm_").rstrip("af"))


@cache
def _loaded(path: Path) -> Nvrtc:
    return Nvrtc(path)


@cache
def _wheel(*names: str) -> metadata.Distribution | None:
    return next((found for name in names for found in metadata.distributions(name=name)), None)


def _in_wheel(wheel: metadata.Distribution | None, pattern: re.Pattern[str]) -> Path | None:
    return next(
        (Path(str(file.locate())) for file in (wheel and wheel.files) or () if pattern.fullmatch(file.name)), None
    )


def configured() -> list[Nvrtc]:
    """The operator's own copies."""
    return [
        _loaded(path)
        for entry in os.environ.get(SEARCH_VARIABLE, "").split(os.pathsep)
        if entry
        for path in _under(entry)
    ]


@cache
def _under(entry: str) -> list[Path]:
    if Path(entry).is_file():
        return [Path(entry)]
    return sorted(path for path in Path(entry).rglob("libnvrtc.so.*") if _LIBRARY.fullmatch(path.name))


def versions() -> list[str]:
    """Of every copy, the default first. The installed one is not loaded for this."""
    wheel = _wheel(*_WHEELS)
    return [*([wheel.version] if wheel else []), *(str(each.version) for each in configured())]


def choose(wanted: Version | None) -> Nvrtc:
    """The copy of that version if there is one, and otherwise the default."""
    own = configured()
    if matching := [each for each in own if each.version == wanted]:
        return matching[0]
    installed = _in_wheel(_wheel(*_WHEELS), _LIBRARY)
    return _loaded(installed) if installed else own[0]


def disassembler_version() -> dict[str, str]:
    wheel = _wheel(_DISASSEMBLER_WHEEL)
    return {"nvdisasm": wheel.version} if wheel else {}


def disassemble(cubin: bytes) -> bytes:
    program = _in_wheel(_wheel(_DISASSEMBLER_WHEEL), re.compile("nvdisasm")) or shutil.which("nvdisasm")
    if program is None:
        raise UnavailableError(f"`sass` needs nvdisasm; install it with `pip install {_DISASSEMBLER_WHEEL}`")
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        Path(folder, "kernel.cubin").write_bytes(cubin)
        done = subprocess.run([program, "--print-code", "kernel.cubin"], cwd=folder, capture_output=True, check=False)
    check_not_killed("nvdisasm", done.returncode)
    if done.returncode:
        raise LanewiseError(f"nvdisasm failed: {done.stderr.decode(errors='replace')[:1000]}")
    return done.stdout
