"""Turns users' names into identifiers that are safe in C, C++, CUDA and OpenCL C, and so in LLVM IR and MLIR."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

LONGEST = 100  # symbols also name files

# Families of names that a language, a header or Lanewise's own emitters keep for themselves.
_RESERVED_PREFIX = re.compile(
    r"_[A-Z_]|lw_|lanewise_|LANEWISE_|LW_|omp_|GOMP_|GOACC_|CL_|CLK_|cl_|CUDA|cuda[A-Z]|Py_"
    r"|_mm\d*_|ATOMIC_|CLONE_|FP_FAST_|PTHREAD_|SCHED_"
)
_VECTOR_TYPE = re.compile(r"(u?(char|short|int|long|longlong)|bool|half|float|double|quad)(1|2|3|4|8|16)")


def identifier(name: str) -> str:
    """`name` if it can be a variable or a field; otherwise something close. Two names may meet: see `Names`."""
    text = re.sub(r"[^A-Za-z0-9_]", _spelled, name)
    if not text or text[0].isdigit() or _RESERVED_PREFIX.match(text):
        text = f"v_{text.lstrip('_')}"
    if len(text) > LONGEST:
        text = f"{text[: LONGEST - 9]}_{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    return f"{text}_" if text in _words("keywords.txt") or _VECTOR_TYPE.fullmatch(text) else text


def safe_symbol(name: str) -> str:
    """`name`, unless a function so called would clash with the languages or their libraries."""
    text = identifier(name)
    return f"{name}_kernel" if text in _words("library_names.txt") or text == f"{name}_" else text


class Names:
    """Hands out distinct identifiers within one scope. None starts with `lw_`, which is the emitters' to use.

    It avoids `taken`, and, unless told that hiding them does no harm, the C library's functions.
    """

    def __init__(self, taken: Iterable[str] = (), *, may_hide_library: bool = False) -> None:
        self._taken = set(taken)
        self._library = frozenset() if may_hide_library else _words("library_names.txt")
        self._tries: dict[str, int] = {}
        self._given: dict[object, str] = {}

    def fresh(self, name: str) -> str:
        """An identifier like `name` that has not been handed out."""
        text = stem = identifier(name)
        while text in self._taken or text in self._library:
            self._tries[stem] = self._tries.get(stem, 1) + 1
            text = identifier(f"{stem.rstrip('_')}_{self._tries[stem]}")
        self._taken.add(text)
        return text

    def of(self, key: object, name: str) -> str:
        """The identifier of `key`, such as a variable or a buffer: a fresh one the first time, then the same."""
        if key not in self._given:
            self._given[key] = self.fresh(name)
        return self._given[key]


def _spelled(character: re.Match[str]) -> str:
    return "_" if character[0].isascii() else f"u{ord(character[0]):04x}"


@cache
def _words(file: str) -> frozenset[str]:
    lines = files(__package__).joinpath(file).read_text().splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
