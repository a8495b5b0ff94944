"""LLVM IR from other compilers."""

import subprocess

import lanewise
from support.service import ROOT
from support.tools import need

SOURCES = ROOT / "tests/llvm_input/sources"
# The comment at its top says how its IR was made, since the tests have no rustc.
RUST = SOURCES / "kernels.rs"


def clang(text, *flags, language="c"):
    command = [need("clang-22"), "-S", "-emit-llvm", *flags, f"-x{language}", "-", "-o", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True, timeout=60).stdout


def compiled(source, **request):
    return lanewise.compile(source, language="llvm", cache=False, **{"emit": ["library", "asm"]} | request)


def codes(result):
    return [decision.code for decision in result.decisions if decision.kind == "vectorize"]


def warned(result):
    return [warning.message for warning in result.warnings if warning.code != "no-bounds-checks"]
