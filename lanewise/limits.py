"""The limits on one compile's input."""

import os
from dataclasses import dataclass

from lanewise.errors import RequestError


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


def setting(name: str, default: int) -> int:
    variable = f"LANEWISE_{name.upper()}"
    text = os.environ.get(variable, "").strip() or str(default)
    if not text.isdecimal() or not int(text):
        raise RequestError(f"{variable} must be a positive whole number, not {text!r}")
    return int(text)
