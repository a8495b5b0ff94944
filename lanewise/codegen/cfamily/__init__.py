"""One printer of the lowered IR for C++, CUDA and OpenCL C. A dialect is a subclass of `Printer`.

The output is the common subset of C99 and C++17, and has no undefined behaviour. Run `lanewise.mathlib.expand` first:
the printer knows only machine operations, and the math functions that the dialect's library has.
"""

from lanewise.codegen.cfamily.code import Code, Line, Precedence, Source
from lanewise.codegen.cfamily.printer import Printer

__all__ = ["Code", "Line", "Precedence", "Printer", "Source"]
