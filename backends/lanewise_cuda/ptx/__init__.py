"""Executes PTX on the CPU. See docs/emulation.md.

syntax         reads the text
translate      writes a kernel as LLVM IR for one thread, with `instructions`, `builder` and `layout`
jit            compiles that
runtime        runs the threads, and checks their accesses and barriers
program        puts these together
"""

from lanewise_cuda.ptx.program import Program
from lanewise_cuda.ptx.syntax import PtxError

__all__ = ["Program", "PtxError"]
