"""Starts child.py for one compile, and asks it for each step."""

import json
import os
import re
import selectors
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from subprocess import PIPE
from typing import Any

import llvmlite

from lanewise.errors import CompileError, Diagnostic, check_not_killed
from lanewise_cpu.llvm_input.source import Source


class Llvm:
    def __init__(self, process: subprocess.Popen[bytes], source: Source) -> None:
        self._process, self._source = process, source
        self._said = bytearray()

    def ask(self, step: str, *args: str) -> Any:
        """Raises CompileError if LLVM refuses the IR, or dies of it."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([step, *args]).encode() + b"\n")
            self._process.stdin.flush()
        line = self._line()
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
        return self._said.decode(errors="replace")

    def _line(self) -> bytearray:
        """Reads its stderr meanwhile. In a file, the remarks would be lost unnoticed when the disk is full."""
        assert self._process.stdout and self._process.stderr
        line = bytearray()
        with selectors.PollSelector() as pipes:
            pipes.register(self._process.stdout, selectors.EVENT_READ, line)
            pipes.register(self._process.stderr, selectors.EVENT_READ, self._said)
            # Once the line is whole, all that was said before it is in the pipe.
            while pipes.get_map() and (ready := pipes.select(0 if line.endswith(b"\n") else None)):
                for pipe, _ in ready:
                    pipe.data.extend(chunk := os.read(pipe.fd, 1 << 16))
                    if not chunk:
                        pipes.unregister(pipe.fileobj)
        return line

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
    process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment)
    try:
        yield Llvm(process, source)
    finally:
        process.kill()
        process.communicate()
