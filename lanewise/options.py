"""The options of a compile."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

MathMode: TypeAlias = Literal["default", "strict", "fast"]
CxxCompiler: TypeAlias = Literal["gcc", "clang", "clang-cl", "icx", "msvc"]


@dataclass(frozen=True)
class Options:
    math: MathMode = "default"
    sizes: dict[str, int] = field(default_factory=dict)
    bind: dict[str, int] = field(default_factory=dict)
    symbol: str | None = None
    threads: bool = True
    cxx_compiler: CxxCompiler = "gcc"
    cuda_version: str | None = None
