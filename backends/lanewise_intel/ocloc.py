"""Intel's offline compiler, which builds and disassembles for a GPU with none present."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lanewise.errors import KilledError, LanewiseError, UnavailableError, check_not_killed
from lanewise.store import disk
from lanewise_intel.devices import OLDEST_OCLOC, Release

VARIABLE = "LANEWISE_OCLOC"
HOW_TO_INSTALL = (
    "Install ocloc: on Debian 12 or 13, run `docker/unpack-ocloc FOLDER` in Lanewise's clone and set"
    f" {VARIABLE}=FOLDER/ocloc; on a later one, `apt-get install intel-ocloc libigc2 libigdfcl2`"
)

# `-s` names the source in the line tables, which would otherwise hold the temporary folder.
_LINE_TABLES = ("-gline-tables-only", "-s", "/kernel.cl")
# ocloc 22.43 leaves the line tables out of a binary of several kernels. These have it write one file for each.
_KEEP_TABLES = {"IGC_ElfDumpEnable": "1", "IGC_DumpToCurrentDir": "1"}
# Later ones put the tables into the binary, under symbols whose names change from run to run. This leaves them out of
# it, but then there are no such files either.
_NO_TABLES = {"IGC_ZeBinCompatibleDebugging": "0"}
_LIBRARY_FOLDERS = ("/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")


class Built(NamedTuple):
    zebin: bytes
    spirv: bytes
    line_tables: tuple[bytes, ...]  # ELF files, each with the code of one kernel


@dataclass(frozen=True)
class Ocloc:
    program: str
    version: str
    devices: frozenset[str]

    @property
    def release(self) -> Release:
        year, week = re.findall(r"\d+", self.version)[:2]
        return int(year), int(week)

    def build(self, source: str, device: str, options: Sequence[str]) -> Built:
        built = self._build(source, device, options, _KEEP_TABLES)
        if self.release > OLDEST_OCLOC:
            return built._replace(zebin=self._build(source, device, options, _NO_TABLES).zebin)
        return built

    def _build(self, source: str, device: str, options: Sequence[str], settings: Mapping[str, str]) -> Built:
        with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
            Path(folder, "kernel.cl").write_text(source, "ascii")
            arguments = ["-file", "kernel.cl", "-device", device, "--format", "zebin", "-out_dir", "out"]
            arguments += ["-options", " ".join((*options, *_LINE_TABLES))]
            _run(self.program, folder, "compile", *arguments, settings=settings)
            # The files' names vary by version.
            zebin, spirv = (next(Path(folder, "out").glob(f"*.{suffix}")).read_bytes() for suffix in ("bin", "spv"))
            return Built(zebin, spirv, tuple(path.read_bytes() for path in sorted(Path(folder).glob("*.elf"))))

    def disassemble(self, zebin: bytes, device: str) -> dict[str, str]:
        """The text of each kernel, by name."""
        with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
            Path(folder, "kernel.bin").write_bytes(zebin)
            dump = Path(folder, "dump")
            dump.mkdir()
            # Debian 12's ocloc asks for libiga64.so, a name that only the development package has.
            for library in (path for place in _LIBRARY_FOLDERS for path in Path(place).glob("libiga64.so.1")):
                Path(folder, "libiga64.so").symlink_to(library)
                break
            log = _run(self.program, folder, "disasm", "-file", "kernel.bin", "-device", device, "-dump", "dump")
            found = {path.stem.removeprefix(".text."): path.read_text() for path in dump.glob(".text.*.asm")}
        if not found and b".text." in zebin:
            raise UnavailableError(f"ocloc {self.version} cannot disassemble; it needs libiga64: {log[:500]}")
        return found


def find() -> Ocloc | None:
    program = shutil.which(os.environ.get(VARIABLE) or "ocloc")
    return _described(os.path.abspath(program)) if program else None


@cache
def _described(program: str) -> Ocloc | None:
    """A copy that does not run counts as none, so that it cannot take the list of all targets down."""
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        try:
            _run(program, folder, "query", "OCL_DRIVER_VERSION")
            version = re.search(r"\d+(\.\d+)+", Path(folder, "OCL_DRIVER_VERSION").read_text())
            listed = re.search(r"can be: (.*)", _run(program, folder, "compile", "--help", may_fail=True))
        except (OSError, LanewiseError) as error:
            if isinstance(error, KilledError) or disk.is_full(error):  # these pass, so they must not be remembered
                raise
            return None
    return version and listed and Ocloc(program, version[0], frozenset(re.findall(r"[\w-]+", listed[1])))


def _run(
    program: str, folder: str, *arguments: str, may_fail: bool = False, settings: Mapping[str, str] | None = None
) -> str:
    libraries = os.pathsep.join(filter(None, (os.environ.get("LD_LIBRARY_PATH"), folder)))
    done = subprocess.run(
        [program, *arguments],
        cwd=folder,
        env={**os.environ, **(settings or {}), "LD_LIBRARY_PATH": libraries},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    check_not_killed("ocloc", done.returncode)
    disk.try_writing(Path(folder))  # on a full disk, it may leave a file short and not say so
    if done.returncode and not may_fail:
        raise LanewiseError(f"ocloc {arguments[0]} ended with status {done.returncode}:\n{done.stdout[:3000]}")
    return done.stdout
