"""Runs artifacts of other systems, whose symbol must be `subject`: other CPUs under qemu, Windows under Wine."""

import ctypes
import os
import struct
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

from lanewise.codegen.llvm.imports import LIBC
from lanewise.runtime import Binder, refusal
from support.tools import missing, need, run

DRIVER = Path(__file__).with_name("driver.c")
PAGE, SLOTS, NO_REGION = 4096, 48, 2**64 - 1

# All that docs/artifacts.md says a Windows object may import, by the DLL that has it, and what the driver needs.
WINDOWS_IMPORTS = {
    "vcomp140": "_vcomp_fork _vcomp_set_num_threads "
    "omp_get_max_threads omp_get_num_threads omp_get_thread_num omp_get_wtime",
    "ucrtbase": " ".join(LIBC),
    "ntdll": "__chkstk",
    "kernel32": "LoadLibraryA GetProcAddress GetStdHandle ReadFile WriteFile VirtualAlloc ExitProcess",
}


class Linux:
    def __init__(self, folder, compiler, emulator, *flags):
        self.folder, self.command = folder, [need(emulator), *flags, folder / "driver"]
        run(need(compiler), "-O1", DRIVER, "-o", folder / "driver")

    def load(self, result):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "kernel.so").write_bytes(result.artifact("library"))
        return _remote(self.command, folder, {}, result.signature, self.slots)

    @staticmethod
    def slots(arguments):
        integers, reals, stack = [], [], []
        for is_real, slot in arguments:
            registers = reals if is_real else integers
            (registers if len(registers) < 8 else stack).append(slot)
        return [*_padded(integers, 8), *_padded(reals, 8), *stack]


def arm_linux(folder, *flags):
    return Linux(folder, "aarch64-linux-gnu-gcc", "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", *flags)


def older_x86(folder, cpu):
    """Only for kernels with at most six integer arguments, which x86-64 passes as aarch64 does."""
    return Linux(folder, "gcc", "qemu-x86_64", "-cpu", cpu)


class Windows:
    def __init__(self, folder):
        self.folder, self.zig = folder, files("ziglang") / "zig"
        self.wine = "/usr/lib/wine/wine64" if Path("/usr/lib/wine/wine64").exists() else missing("wine64")
        self.environment = {
            "WINEPREFIX": str(folder / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,winedbg.exe=",
        }
        for dll, names in WINDOWS_IMPORTS.items():
            (folder / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *names.split()]))
            run(self.zig, "dlltool", "-m", "i386:x86-64", "-d", f"{dll}.def", "-l", f"{dll}.lib", cwd=folder)
        (folder / "floats.c").write_text("int _fltused;")
        run(need("clang"), "--target=x86_64-pc-windows-msvc", "-O1", "-w", "-c", DRIVER, "floats.c", cwd=folder)
        (folder / "wine").mkdir()
        self.server("--persistent=300")  # or it would boot again for each kernel
        self.link("/entry:main", "/subsystem:console", "driver.o", "/out:driver.exe")

    def link(self, *arguments):
        run(self.zig, "lld-link", *arguments, *(f"{dll}.lib" for dll in WINDOWS_IMPORTS), cwd=self.folder)

    def load(self, result):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "kernel.obj").write_bytes(result.artifact("object"))
        self.link("/dll", "/noentry", "/export:subject", folder / "kernel.obj", "floats.o", f"/out:{folder}/kernel.dll")
        command = [self.wine, self.folder / "driver.exe"]
        return _remote(command, folder, self.environment, result.signature, lambda given: [slot for _, slot in given])

    def server(self, order):
        """Only the server of this prefix hears it."""
        subprocess.run(["/usr/lib/wine/wineserver", order], env=os.environ | self.environment, timeout=60)


def _padded(slots, count):
    return [*slots, *[(NO_REGION, 0)] * (count - len(slots))]


def _remote(command, folder, environment, signature, place):
    """The driver ends when its input does, so with the process that loaded it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    driver, binder = subprocess.Popen(command, cwd=folder, env=os.environ | environment, **pipes), Binder(signature)

    def call(*args, **named):
        bound = binder.bind(args, named)
        regions = _regions(bound.arrays.values())
        request = [struct.pack("<Q", len(regions))]
        for start, end in regions:
            request += [struct.pack("<QQ", start % PAGE, end - start), ctypes.string_at(start, end - start)]
        slots = place(_argument(entry, value, regions) for entry, value in zip(signature, bound.values, strict=True))
        driver.stdin.write(b"".join([*request, *(struct.pack("<QQ", *slot) for slot in _padded(slots, SLOTS))]))
        driver.stdin.flush()
        status = driver.stdout.read(8)
        assert status, f"the driver ended with {driver.wait()}"
        for start, end in regions:
            if (content := driver.stdout.read(end - start)) != ctypes.string_at(start, end - start):
                ctypes.memmove(start, content, end - start)
        if code := int.from_bytes(status, "little"):
            raise refusal(code)

    return call


def _regions(arrays):
    """The spans of memory that the arrays cover. Those that overlap here overlap there."""
    regions = []
    for array in sorted(arrays, key=lambda array: array.address):
        reach = sum((extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True))
        end = array.address + (reach + array.itemsize if all(array.shape) else 0)
        if regions and array.address <= regions[-1][1]:
            regions[-1][1] = max(regions[-1][1], end)
        else:
            regions.append([array.address, end])
    return regions


def _argument(entry, value, regions):
    """Whether it goes in a register for floats, and its slot."""
    if entry.kind == "buffer":
        at = next(at for at, (start, end) in enumerate(regions) if start <= value <= end)
        return False, (at, value - regions[at][0])
    if entry.dtype in ("f32", "f64"):
        real = (ctypes.c_float if entry.dtype == "f32" else ctypes.c_double)(value)
        return True, (NO_REGION, int.from_bytes(bytes(real), "little"))
    return False, (NO_REGION, value % 2**64)
