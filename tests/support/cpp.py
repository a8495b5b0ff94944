"""Builds `cpp` artifacts, many to a run of the compiler, and loads them as `agree` wants."""

import ctypes
import re
import tempfile
from pathlib import Path

import lanewise
from lanewise.runtime import host_callable
from support.tools import need, run

FLAGS = ("-std=c++17", "-ffp-contract=off", "-fopenmp", "-shared", "-fPIC")


def cpp_of(source, target="cpu", **options):
    return lanewise.compile(source, target=target, emit=["cpp"], options=options, cache=False).artifact("cpp").decode()


class Builder:
    """`command` is a compiler and its flags."""

    def __init__(self, folder, *command):
        self.folder, self.command = folder, [need(command[0]), *command[1:], *FLAGS]
        self.libraries = {}

    def build(self, *texts):
        """Most of a build goes on system headers, so files with distinct symbols are built as one."""
        headers = sorted({line for text in texts for line in re.findall("^#include .*\n", text, re.MULTILINE)})
        parts = (f"namespace file{at} {{\n{text}}}\n" for at, text in enumerate(texts))
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "kernels.cpp").write_text(texts[0] if len(texts) == 1 else "".join([*headers, *parts]))
        run(*self.command, folder / "kernels.cpp", "-o", folder / "kernels.so")
        self.libraries |= dict.fromkeys(texts, folder / "kernels.so")

    def library(self, result):
        text = result.artifact("cpp").decode()
        if text not in self.libraries:
            self.build(text)
        return ctypes.CDLL(self.libraries[text])

    def load(self, result):
        return host_callable(self.library(result), result.symbol, result.signature)
