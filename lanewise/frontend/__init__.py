"""The front end of the kernel language (docs/language.md): source text in, loop IR out."""

from collections.abc import Mapping

from lanewise.errors import Diagnostic
from lanewise.frontend.module import Library, Module
from lanewise.frontend.signature import kernels_among
from lanewise.frontend.source import Source, error_at_start
from lanewise.ir import Function, Kernel
from lanewise.limits import Limits

__all__ = ["kernel_names", "parse", "parse_library"]

_DEFAULT_LIMITS = Limits()


def parse(
    source: str, entry: str | None = None, limits: Limits = _DEFAULT_LIMITS
) -> tuple[Kernel, tuple[Diagnostic, ...]]:
    """The kernel named `entry`, or else the file's last, and its warnings. Any fault is a `CompileError`."""
    try:
        return Module(Source(source, limits)).compile(entry)
    except RecursionError:
        # Blocks and expressions that are each within the limit can, together, still exhaust a caller's stack.
        raise error_at_start("too-deep", "the source's nesting depth is too great to compile") from None


def kernel_names(source: str, limits: Limits = _DEFAULT_LIMITS) -> list[str]:
    """The kernels of a file, in order. Their bodies are not checked."""
    return kernels_among(Module(Source(source, limits)).definitions)


def parse_library(source: str, constants: Mapping[str, bool | int | float]) -> Mapping[str, Function]:
    """The helpers of a library that ships with Lanewise, each lowered when it is first looked up.

    A library may also use `muladd(a, b, c)`, `quot(a, b)`, `rem(a, b)`, `to_int(i32, x)`, `if rare(condition):` and
    `@cold`, and the side of an `if` that a constant rules out is never read.
    """
    return Library(Module(Source(source, _DEFAULT_LIMITS, trusted=True), constants))
