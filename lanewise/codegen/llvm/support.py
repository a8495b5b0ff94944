"""Code that is the same in every kernel, and so goes through LLVM once in a process."""

from typing import NamedTuple

from lanewise.codegen.llvm.targets import Target


class Support(NamedTuple):
    """`interface` declares what the `definitions` offer; `imports` declare what they call.

    One that `is_inlined` is only written once: LLVM must see it with each kernel.
    """

    interface: str
    definitions: str
    imports: tuple[str, ...] = ()
    is_inlined: bool = False


def support_attributes(target: Target) -> str:
    """Defines `#0`, for support functions that call others. Windows unwinds no frame without a table."""
    return f"attributes #0 = {{ nounwind{' uwtable' * target.is_windows} }}"
