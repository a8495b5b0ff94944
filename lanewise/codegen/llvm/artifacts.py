"""The artifacts that every compile through LLVM has."""

from collections.abc import Callable

from lanewise.codegen.llvm.link import link
from lanewise.codegen.llvm.targets import Target
from lanewise.job import Artifact

Makers = dict[str, Callable[[], Artifact]]


def native_makers(
    symbol: str,
    target: Target,
    llvm: str,
    asm: str,
    object_file: Callable[[], bytes],
    linker: Callable[[bytes, str], bytes] = link,
) -> Makers:
    """By kind. Only what is asked for is assembled and linked."""
    library = f"lib{symbol}.so"
    return {
        "library": lambda: Artifact("library", library, linker(object_file(), library)),
        "object": lambda: Artifact("object", f"{symbol}.{'obj' if target.is_windows else 'o'}", object_file()),
        "llvm": lambda: Artifact("llvm", f"{symbol}.ll", llvm.encode()),
        "asm": lambda: Artifact("asm", f"{symbol}.s", asm.encode()),
    }
