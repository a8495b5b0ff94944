"""Starts child.py for one compile, and asks it for each step."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import llvmlite

from lanewise.errors import CompileError, Diagnostic, check_not_killed
from lanewise_cpu.llvm_input.source import Source


class Llvm:
    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes], source: Source) -> None:
        self._process, self._log, self._source = process, log, source

    def ask(self, step: str, *args: str) -> Any:
        """Raises CompileError if LLVM refuses the IR, or dies of it."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([step, *args]).encode() + b"\n")
            self._process.stdin.flush()
        line = self._process.stdout.readline()
        if not line.endswith(b"\n"):
            check_not_killed("LLVM", status := self._process.wait())
            said = [each for each in self.said().splitlines() if each.strip() and not each.startswith("remark:")]
            if step == "canonical" and "Broken module" in "".join(said):  # with debug information, it verifies early
                raise self._source.invalid("\n".join(said))
            reason = re.sub(r"^.*(?=Assertion )", "", " ".join(said[:2])) or f"it ended with status {status}"
            raise CompileError(Diagnostic(1, 1, "llvm-failed", f"LLVM could not compile this module: {reason:.400}"))
        answer = json.loads(line)
        if "error" in answer:
            raise self._error(answer["error"], step == "canonical")
        return answer["result"]

    def said(self) -> str:
        """All that it has written to stderr."""
        return os.pread(self._log.fileno(), os.fstat(self._log.fileno()).st_size, 0).decode(errors="replace")

    def _error(self, said: str, is_users_text: bool) -> CompileError:
        found = re.search(r"<string>:(\d+):(\d+): error: (.*)", said)
        if not is_users_text:
            return CompileError(Diagnostic(1, 1, "llvm-failed", " ".join((found[3] if found else said).split())[:400]))
        if not found:
            return self._source.invalid(said)
        return CompileError(Diagnostic(int(found[1]), int(found[2]), "syntax", found[3][:400]))


@contextmanager
def start(source: Source) -> Iterator[Llvm]:
    command = [sys.executable, "-P", "-S", str(files(__package__) / "child.py")]
    environment = {"PYTHONPATH": str(Path(llvmlite.__file__).parent.parent)}
    environment |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
    with TemporaryFile() as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment)
        try:
            yield Llvm(process, log, source)
        finally:
            process.kill()
            process.communicate()
