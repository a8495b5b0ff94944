"""The limits on one compile's input."""

import os
from dataclasses import dataclass

from lanewise.errors import LimitError, RequestError
from lanewise.llvm_text.debug import without_debug_information

_WITH_DEBUG_INFORMATION = 32  # times ir_source_bytes


@dataclass(frozen=True)
class Limits:
    source_bytes: int = 256 * 1024
    ir_source_bytes: int = 1024 * 1024
    nesting_depth: int = 100
    operations: int = 20_000
    artifact_bytes: int = 32 * 1024 * 1024

    @staticmethod
    def from_environment() -> "Limits":
        """The defaults, but for those that a variable such as LANEWISE_SOURCE_BYTES sets."""
        return Limits(**{name: setting(name, default) for name, default in vars(Limits()).items()})

    def check_source(self, source: str, language: str) -> None:
        """LLVM IR's debug information, often nine tenths of it, is only parsed. So it has a far wider limit."""
        limit = "source_bytes" if language == "lanewise" else "ir_source_bytes"
        size, most, counted = _bytes(source), getattr(self, limit), "bytes"
        if language == "llvm" and most < size <= most * _WITH_DEBUG_INFORMATION:
            size, counted = _bytes(without_debug_information(source)), "bytes without debug information"
        if size > most:
            raise LimitError(f"the source has {size} {counted}; the limit {limit} is {most}", limit)


def _bytes(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def setting(name: str, default: int) -> int:
    variable = f"LANEWISE_{name.upper()}"
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or not int(text):
        raise RequestError(f"{variable} must be a positive whole number, not {text!r}")
    return int(text)
