"""Code that is the same in every kernel, and so goes through LLVM once in a process."""

from typing import NamedTuple


class Support(NamedTuple):
    """`interface` declares what the `definitions` offer; `imports` declare what they call."""

    interface: str
    definitions: str
    imports: tuple[str, ...] = ()
