"""Which kernels --include and --exclude pick."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from lanewise.errors import RequestError
from lanewise.llvm_text.names import demangled, plain
from lanewise_service.gate.pairing import SEPARATOR


class Selection(NamedTuple):
    """Shell patterns. With no `include`, it has every kernel that is not excluded.

    `is_needed`: it is an error if a pattern of `include` fits nothing. A run on a few files need not use the table's.
    """

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    is_needed: bool = True

    def has(self, kernel: str) -> bool:
        is_included = not self.include or any(_fits(pattern, kernel) for pattern in self.include)
        return is_included and not any(_fits(pattern, kernel) for pattern in self.exclude)

    def require_used(self, kernels: Iterable[str]) -> None:
        """After a misspelling, the gate would otherwise pass what it never looked at."""
        known = set(kernels)
        for pattern in self.include if self.is_needed else ():
            if not any(_fits(pattern, kernel) for kernel in known):
                raise RequestError(f"the pattern {pattern!r} of `include` fits no kernel")


def _fits(pattern: str, kernel: str) -> bool:
    """A jit function's examples and a model's kernels go with it, and a C++ function needs no parameters."""
    owner = demangled(kernel).partition(SEPARATOR)[0]
    name = owner.rpartition("#")[0] if owner.rpartition("#")[2].isdecimal() else owner
    return any(each == pattern or fnmatchcase(each, pattern) for each in (owner, name, plain(name)))
